#include "engine/runtime/compiler.h"

#include <pthread.h>
#include <string.h>

#include "engine/base/deadline.h"
#include "engine/base/error.h"
#include "engine/front_ends/program.h"
#include "engine/passes/passes.h"
#include "engine/runtime/engine.h"
#include "engine/runtime/planner.h"

enum {
  DEFAULT_MAX_PLANS = 64,
  MAX_PREFERRED_BATCH_SIZE = 64,
  LARGEST_BATCH_MEMORY = 64 << 20,
};

typedef struct {
  td_type type;
  td_blob *blob; /* NULL for an input that requests bring */
} argument;

struct td_compiler {
  td_arena arena; /* holds this struct too */
  const td_engine *engine;
  td_signature signature;
  const char *file_name;
  td_model_options options;
  size_t *key_bytes; /* for each input: all of it if it gives sizes, else 0 */
  bool is_static;    /* it will only ever have one plan */
  atomic_bool has_loops;

  pthread_mutex_t compile_lock; /* one compile at a time; guards the next four */
  td_program *program;
  argument *arguments;
  size_t argument_count;
  td_constants constants;

  pthread_mutex_t plans_lock;
  td_compiled **plans; /* most recently used first */
  size_t plan_count;
};

td_compiled *td_compiled_retain(td_compiled *compiled) {
  compiled->references++;
  return compiled;
}

void td_compiled_release(td_compiled *compiled) {
  if (compiled && --compiled->references == 0)
    td_graph_destroy(compiled->owner);
}

/* ---- Compiling ------------------------------------------------------------------------------- */

/* A batch pays its fixed costs once: the hand-over, starting each step, and streaming the weights.
 * Past the size at which those are a small share of its time, a larger one only adds latency. */
static size_t find_preferred_batch_size(const td_plan *plan) {
  double fixed_ns = 5000 + 50 * (double)plan->steps.count + (double)plan->weight_bytes / 30;
  double each_ns = 1 - (double)plan->weight_bytes / 40;
  for (size_t i = 0; i < plan->steps.count; i++)
    each_ns += td_step_cost_ns(plan->steps.items[i]);
  double paying = 8 * fixed_ns / (each_ns > 1 ? each_ns : 1);
  size_t requests = paying < MAX_PREFERRED_BATCH_SIZE ? (size_t)paying : MAX_PREFERRED_BATCH_SIZE;
  requests = td_min(requests, LARGEST_BATCH_MEMORY / (td_frame_size(plan, 2, NULL) -
                                                      td_frame_size(plan, 1, NULL) + 1));
  return plan->has_loops ? 1 : td_max(requests, 1);
}

static bool lower(const td_compiler *compiler, const td_tensor *inputs, td_graph *graph,
                  td_error *err) {
  td_node **nodes = TD_NEW(&graph->store->arena, td_node *, compiler->argument_count, err);
  if (!nodes)
    return false;
  for (size_t i = 0, input = 0; i < compiler->argument_count; i++) {
    const argument *given = &compiler->arguments[i];
    if (given->blob) {
      nodes[i] = td_build_blob(graph, &given->type, given->blob);
      continue;
    }
    nodes[i] = td_build_parameter(graph, &inputs[input].type);
    if (compiler->key_bytes[input])
      nodes[i] = td_build_constant(graph, &inputs[input].type, inputs[input].data);
    input++;
  }
  return td_graph_ok(graph, err) && td_program_lower(compiler->program, graph, nodes, err);
}

static void drop_program(td_compiler *compiler) {
  for (size_t i = 0; i < compiler->argument_count; i++)
    td_blob_release(compiler->arguments[i].blob);
  compiler->argument_count = 0;
  td_program_destroy(compiler->program);
  compiler->program = NULL;
}

static const td_plan *make_plan(td_compiler *compiler, const td_tensor *inputs, td_graph *owner,
                                td_error *err) {
  if (compiler->options.reference)
    return lower(compiler, inputs, owner, err) ? td_plan_for_reference(owner, err) : NULL;
  td_target target = {compiler->engine->kernels, compiler->engine->pool, &compiler->constants,
                      td_now_ns() + compiler->options.compile_timeout_ms * 1000000};
  td_graph *graph = td_graph_create(err);
  if (!graph)
    return NULL;
  graph->store->deadline_ns = target.deadline_ns;
  bool lowered = lower(compiler, inputs, graph, err);
  if (compiler->is_static) /* so that each weight can go as soon as it is packed */
    drop_program(compiler);
  const td_plan *plan =
      lowered && td_optimise(graph, target.kernels, compiler->options.round_to_bf16, err)
          ? td_plan_graph(&target, graph, graph->parameters.count, owner, err)
          : NULL;
  td_graph_destroy(graph);
  return plan;
}

static td_compiled *compile(td_compiler *compiler, const td_tensor *inputs, td_error *err) {
  td_graph *owner = td_graph_create(err);
  td_tensor *key =
      owner ? td_arena_alloc(&owner->store->arena, td_compiler_key_size(compiler), 1, err) : NULL;
  if (key)
    td_compiler_copy_key(compiler, inputs, key);
  const td_plan *plan = key ? make_plan(compiler, key, owner, err) : NULL;
  td_compiled *compiled = plan ? TD_NEW(&owner->store->arena, td_compiled, 1, err) : NULL;
  if (!compiled) {
    td_graph_destroy(owner);
    td_compiler_locate(compiler, err);
    return NULL;
  }
  *compiled =
      (td_compiled){plan, key, find_preferred_batch_size(plan), .references = 1, .owner = owner};
  if (plan->has_loops)
    compiler->has_loops = true;
  return compiled;
}

/* ---- The cache of plans ---------------------------------------------------------------------- */

size_t td_compiler_key_size(const td_compiler *compiler) {
  size_t size = 0;
  for (size_t i = 0; i < compiler->signature.input_count; i++)
    size += sizeof(td_tensor) + compiler->key_bytes[i];
  return size;
}

void td_compiler_copy_key(const td_compiler *compiler, const td_tensor *inputs, td_tensor *key) {
  char *values = (char *)(key + compiler->signature.input_count);
  for (size_t i = 0; i < compiler->signature.input_count; values += compiler->key_bytes[i++]) {
    key[i] = (td_tensor){inputs[i].type, compiler->key_bytes[i] ? values : NULL};
    if (compiler->key_bytes[i])
      td_copy_normalised(key[i].type.dtype, values, inputs[i].data, td_type_elements(&key[i].type));
  }
}

/* Only the low bits count in an element of less than a byte. */
static bool same_values(const td_tensor *a, const td_tensor *b, size_t bytes) {
  if (td_dtypes[a->type.dtype].bits >= 8)
    return memcmp(a->data, b->data, bytes) == 0;
  for (size_t i = 0; i < bytes; i++) {
    uint8_t pair[] = {((const uint8_t *)a->data)[i], ((const uint8_t *)b->data)[i]};
    td_copy_normalised(a->type.dtype, pair, pair, 2);
    if (pair[0] != pair[1])
      return false;
  }
  return true;
}

bool td_compiler_same_key(const td_compiler *compiler, const td_tensor *a, const td_tensor *b) {
  for (size_t i = 0; i < compiler->signature.input_count; i++)
    if (!td_same_shape(&a[i].type, &b[i].type) ||
        (compiler->key_bytes[i] && !same_values(&a[i], &b[i], compiler->key_bytes[i])))
      return false;
  return true;
}

/* Overwrites the plan at `vacated`, and moves the ones before it down. */
static void put_first(td_compiler *compiler, size_t vacated, td_compiled *compiled) {
  memmove(compiler->plans + 1, compiler->plans, vacated * sizeof(td_compiled *));
  compiler->plans[0] = compiled;
}

td_compiled *td_compiler_find(td_compiler *compiler, const td_tensor *inputs) {
  td_compiled *found = NULL;
  pthread_mutex_lock(&compiler->plans_lock);
  for (size_t i = 0; !found && i < compiler->plan_count; i++)
    if (td_compiler_same_key(compiler, compiler->plans[i]->key, inputs)) {
      found = td_compiled_retain(compiler->plans[i]);
      put_first(compiler, i, found);
    }
  pthread_mutex_unlock(&compiler->plans_lock);
  return found;
}

static void cache_plan(td_compiler *compiler, td_compiled *compiled) {
  pthread_mutex_lock(&compiler->plans_lock);
  bool full = compiler->plan_count == compiler->options.max_plans;
  compiler->plan_count += !full;
  td_compiled *evicted = full ? compiler->plans[compiler->plan_count - 1] : NULL;
  put_first(compiler, compiler->plan_count - 1, td_compiled_retain(compiled));
  pthread_mutex_unlock(&compiler->plans_lock);
  td_compiled_release(evicted);
}

td_compiled *td_compiler_get(td_compiler *compiler, const td_tensor *inputs, td_error *err) {
  td_compiled *compiled = td_compiler_find(compiler, inputs);
  if (compiled)
    return compiled;
  pthread_mutex_lock(&compiler->compile_lock);
  compiled = td_compiler_find(compiler, inputs); /* another thread may just have made it */
  if (!compiled && (compiled = compile(compiler, inputs, err)))
    cache_plan(compiler, compiled);
  td_constants_trim(&compiler->constants);
  pthread_mutex_unlock(&compiler->compile_lock);
  return compiled;
}

void td_compiler_recent_inputs(td_compiler *compiler, size_t most, td_inputs_visitor *visit,
                               void *context) {
  pthread_mutex_lock(&compiler->plans_lock);
  for (size_t i = 0; most > 0 && i < compiler->plan_count; i++)
    if (compiler->plans[i]->has_served) {
      visit(context, compiler->plans[i]->key);
      most--;
    }
  pthread_mutex_unlock(&compiler->plans_lock);
}

/* ---- Signature and weights ------------------------------------------------------------------- */

static bool check_type(const td_tensor_info *wanted, const td_type *given, const char *role,
                       td_error *err) {
  if (!td_type_check(given, err))
    return td_wrap(err, "%s \"%s\"", role, wanted->name);
  return td_types_compatible(&wanted->type, given) ||
         td_fail(err, TD_INVALID, "%s \"%s\" is %s, but the program takes %s", role, wanted->name,
                 td_type_text(given).text, td_type_text(&wanted->type).text);
}

bool td_compiler_check_inputs(const td_compiler *compiler, const td_tensor *inputs, td_error *err) {
  for (size_t i = 0; i < compiler->signature.input_count; i++)
    if (!check_type(&compiler->signature.inputs[i], &inputs[i].type, "input", err))
      return false;
  return true;
}

static bool copy_text(td_compiler *compiler, const char **text, td_error *err) {
  return !*text || (*text = td_arena_copy(&compiler->arena, *text, strlen(*text), err));
}

/* Leaves out the tensors that weights, which may be NULL, binds. */
static bool copy_infos(td_compiler *compiler, const td_tensor_info **infos, size_t *count,
                       const td_tensor *weights, td_error *err) {
  td_tensor_info *copies = TD_NEW(&compiler->arena, td_tensor_info, *count, err);
  size_t kept = 0;
  for (size_t i = 0; copies && i < *count; i++) {
    if (weights && weights[i].data)
      continue;
    td_tensor_info *copy = &copies[kept++];
    *copy = (*infos)[i];
    if (!copy_text(compiler, &copy->name, err) || !copy_text(compiler, &copy->raw_name, err))
      return false;
  }
  *infos = copies;
  *count = kept;
  return copies != NULL;
}

static bool copy_signature(td_compiler *compiler, const td_tensor *weights, td_error *err) {
  td_signature *signature = &compiler->signature;
  *signature = *td_program_signature(compiler->program);
  compiler->file_name = td_program_file_name(compiler->program);
  return copy_text(compiler, &compiler->file_name, err) &&
         copy_text(compiler, &signature->entry, err) &&
         copy_text(compiler, &signature->dialect, err) &&
         copy_infos(compiler, &signature->inputs, &signature->input_count, weights, err) &&
         copy_infos(compiler, &signature->outputs, &signature->output_count, NULL, err);
}

static const td_tensor *given_weights(const td_model_options *options) {
  return options->moved_weights ? options->moved_weights : options->weights;
}

static td_blob *make_weight_blob(const td_model_options *options, size_t index, td_error *err) {
  const td_tensor weight = given_weights(options)[index];
  size_t size = td_type_bytes(&weight.type);
  td_blob *blob =
      options->moved_weights ? td_blob_adopt(weight.data, size, err) : td_blob_create(size, err);
  if (!blob)
    return NULL;
  if (options->moved_weights)
    options->moved_weights[index].data = NULL;
  td_copy_normalised(weight.type.dtype, blob->data, weight.data, td_type_elements(&weight.type));
  return blob;
}

static bool bind_weights(td_compiler *compiler, const td_model_options *options, td_error *err) {
  const td_signature *signature = td_program_signature(compiler->program);
  const td_tensor *weights = given_weights(options);
  compiler->arguments = TD_NEW(&compiler->arena, argument, signature->input_count, err);
  if (!compiler->arguments)
    return false;
  compiler->argument_count = signature->input_count;
  for (size_t i = 0; weights && i < signature->input_count; i++) {
    const td_type *type = &weights[i].type;
    if (!weights[i].data)
      continue;
    if (!check_type(&signature->inputs[i], type, "weight", err))
      return false;
    compiler->arguments[i] = (argument){*type, make_weight_blob(options, i, err)};
    if (!compiler->arguments[i].blob)
      return false;
  }
  return true;
}

static bool find_size_inputs(td_compiler *compiler, td_error *err) {
  const td_signature *signature = &compiler->signature;
  compiler->key_bytes = TD_NEW(&compiler->arena, size_t, signature->input_count, err);
  for (size_t i = 0, input = 0; compiler->key_bytes && i < compiler->argument_count; i++) {
    if (compiler->arguments[i].blob)
      continue;
    if (td_program_input_is_size(compiler->program, i))
      compiler->key_bytes[input] = td_type_bytes(&signature->inputs[input].type);
    input++;
  }
  return compiler->key_bytes != NULL;
}

static bool compile_if_static(td_compiler *compiler, td_error *err) {
  const td_signature *signature = &compiler->signature;
  td_tensor *inputs = TD_NEW(&compiler->arena, td_tensor, signature->input_count, err);
  if (!inputs)
    return false;
  for (size_t i = 0; i < signature->input_count; i++) {
    inputs[i].type = signature->inputs[i].type;
    if (!td_type_is_static(&inputs[i].type) || compiler->key_bytes[i])
      return true;
  }
  compiler->is_static = true;
  td_compiled *compiled = td_compiler_get(compiler, inputs, err);
  td_compiled_release(compiled);
  drop_program(compiler);
  td_constants_free(&compiler->constants);
  return compiled != NULL;
}

td_compiler *td_compiler_create(const td_engine *engine, td_program *program,
                                const td_model_options *options, td_error *err) {
  td_arena arena = {0};
  td_compiler *compiler = TD_NEW(&arena, td_compiler, 1, err);
  if (!compiler) {
    td_program_destroy(program);
    return NULL;
  }
  *compiler = (td_compiler){
      .arena = arena,
      .engine = engine,
      .options = {.max_plans = options->max_plans ? options->max_plans : DEFAULT_MAX_PLANS,
                  .compile_timeout_ms = td_compile_timeout_ms(options->compile_timeout_ms),
                  .round_to_bf16 = options->round_to_bf16,
                  .reference = options->reference},
      .compile_lock = PTHREAD_MUTEX_INITIALIZER,
      .program = program,
      .plans_lock = PTHREAD_MUTEX_INITIALIZER};
  compiler->plans = TD_NEW(&compiler->arena, td_compiled *, compiler->options.max_plans, err);
  if (compiler->plans && copy_signature(compiler, given_weights(options), err) &&
      bind_weights(compiler, options, err) && find_size_inputs(compiler, err) &&
      compile_if_static(compiler, err))
    return compiler;
  td_compiler_destroy(compiler);
  return NULL;
}

void td_compiler_destroy(td_compiler *compiler) {
  if (!compiler)
    return;
  for (size_t i = 0; i < compiler->plan_count; i++)
    td_compiled_release(compiler->plans[i]);
  drop_program(compiler);
  td_constants_free(&compiler->constants);
  td_arena_free(&compiler->arena);
}

const td_signature *td_compiler_signature(const td_compiler *compiler) {
  return &compiler->signature;
}

bool td_compiler_has_loops(const td_compiler *compiler) {
  return compiler->has_loops;
}

void td_compiler_locate(const td_compiler *compiler, td_error *err) {
  td_error_in_file(err, compiler->file_name);
}
