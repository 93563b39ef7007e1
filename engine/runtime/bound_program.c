#include "engine/runtime/bound_program.h"

#include <string.h>

#include "engine/base/error.h"
#include "engine/graph/build.h"

/* ---- Checking types -------------------------------------------------------------------------- */

static bool check_type(const td_tensor_info *wanted, const td_type *given, const char *role,
                       td_error *err) {
  if (!td_type_check(given, err))
    return td_wrap(err, "%s \"%s\"", role, wanted->name);
  if (!td_types_compatible(&wanted->type, given))
    return td_fail(err, TD_INVALID, "%s \"%s\" is %s, but the program takes %s", role, wanted->name,
                   td_type_text(given).text, td_type_text(&wanted->type).text);
  return true;
}

bool td_check_inputs(const td_bound_program *bound, const td_tensor *inputs, td_error *err) {
  for (size_t i = 0; i < bound->signature.input_count; i++)
    if (!check_type(&bound->signature.inputs[i], &inputs[i].type, "input", err))
      return false;
  return true;
}

/* ---- Weights --------------------------------------------------------------------------------- */

static const td_tensor *given_weights(const td_model_options *options) {
  return options->moved_weights ? options->moved_weights : options->weights;
}

/* Takes over a moved weight, and copies any other. */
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

static bool bind_weights(td_bound_program *bound, const td_model_options *options, td_error *err) {
  const td_signature *whole = td_program_signature(bound->program);
  const td_tensor *given = given_weights(options);
  bound->weights = TD_NEW(&bound->arena, td_bound_weight, whole->input_count, err);
  if (!bound->weights)
    return false;
  for (size_t i = 0; given && i < whole->input_count; i++) {
    if (!given[i].data)
      continue;
    if (!check_type(&whole->inputs[i], &given[i].type, "weight", err))
      return false;
    td_blob *bytes = make_weight_blob(options, i, err);
    bound->weights[i] =
        (td_bound_weight){given[i].type, bytes ? td_weight_create(bytes, err) : NULL};
    td_blob_release(bytes);
    if (!bound->weights[i].weight)
      return false;
  }
  return true;
}

/* earlier has a weight for each fingerprint of a size and the first bytes. */
static bool share_if_equal(td_table *earlier, td_arena *arena, td_weight **weight, td_error *err) {
  enum { HASHED_BYTES = 4 << 10 };
  const void *bytes = td_weight_original(*weight);
  size_t size = td_weight_size(*weight);
  td_fingerprint *key = TD_NEW(arena, td_fingerprint, 1, err);
  if (!key)
    return false;
  td_fingerprint_add(key, size);
  td_fingerprint_add_bytes(key, bytes, td_min(size, HASHED_BYTES));
  td_weight *like = td_table_get(earlier, key, sizeof *key);
  if (!like || td_weight_size(like) != size || memcmp(td_weight_original(like), bytes, size) != 0)
    return td_table_put(earlier, arena, key, sizeof *key, *weight, err);
  td_weight_release(*weight);
  *weight = td_weight_retain(like);
  return true;
}

/* PyTorch's tied embeddings arrive as two equal weights, of which the program reads one. A program
 * with open shapes could never let go of the other, since some shape might read it. */
static bool share_equal_weights(td_bound_program *bound, td_error *err) {
  td_arena arena = {0};
  td_table earlier = {0};
  bool ok = true;
  for (size_t i = 0; ok && i < td_program_signature(bound->program)->input_count; i++)
    if (bound->weights[i].weight)
      ok = share_if_equal(&earlier, &arena, &bound->weights[i].weight, err);
  td_arena_free(&arena);
  return ok;
}

static void release_program_and_weights(td_bound_program *bound) {
  if (!bound->program)
    return;
  for (size_t i = 0; bound->weights && i < td_program_signature(bound->program)->input_count; i++)
    td_weight_release(bound->weights[i].weight);
  td_program_destroy(bound->program);
  bound->program = NULL;
}

/* ---- What requests see ----------------------------------------------------------------------- */

/* Points *text, which may be NULL, at a copy in arena. */
static bool copy_text(td_arena *arena, const char **text, td_error *err) {
  if (!*text)
    return true;
  *text = td_arena_copy(arena, *text, strlen(*text), err);
  return *text != NULL;
}

/* Likewise for a list of tensors, but leaves out those that are bound. weights may be NULL. */
static bool copy_infos(td_arena *arena, const td_tensor_info **infos, size_t *count,
                       const td_bound_weight *weights, td_error *err) {
  td_tensor_info *copies = TD_NEW(arena, td_tensor_info, *count, err);
  if (!copies)
    return false;
  size_t kept = 0;
  for (size_t i = 0; i < *count; i++) {
    if (weights && weights[i].weight)
      continue;
    td_tensor_info *copy = &copies[kept++];
    *copy = (*infos)[i];
    if (!copy_text(arena, &copy->name, err) || !copy_text(arena, &copy->raw_name, err))
      return false;
  }
  *infos = copies;
  *count = kept;
  return true;
}

static bool copy_signature(td_bound_program *bound, td_error *err) {
  td_arena *arena = &bound->arena;
  td_signature *signature = &bound->signature;
  *signature = *td_program_signature(bound->program);
  bound->file_name = td_program_file_name(bound->program);
  return copy_text(arena, &bound->file_name, err) && copy_text(arena, &signature->entry, err) &&
         copy_text(arena, &signature->dialect, err) &&
         copy_infos(arena, &signature->inputs, &signature->input_count, bound->weights, err) &&
         copy_infos(arena, &signature->outputs, &signature->output_count, NULL, err);
}

static bool describe_keys(td_bound_program *bound, td_error *err) {
  const td_signature *whole = td_program_signature(bound->program);
  size_t *value_bytes = TD_NEW(&bound->arena, size_t, bound->signature.input_count, err);
  if (!value_bytes)
    return false;
  bound->is_static = true;
  size_t input = 0;
  for (size_t i = 0; i < whole->input_count; i++) {
    if (bound->weights[i].weight)
      continue;
    const td_type *type = &whole->inputs[i].type;
    if (td_program_input_is_size(bound->program, i))
      value_bytes[input] = td_type_bytes(type);
    if (value_bytes[input] || !td_type_is_static(type))
      bound->is_static = false;
    input++;
  }
  bound->key_layout = (td_plan_key_layout){input, value_bytes};
  return true;
}

bool td_bind_program(td_bound_program *bound, td_program *program, const td_model_options *options,
                     td_error *err) {
  *bound = (td_bound_program){.program = program};
  return bind_weights(bound, options, err) && copy_signature(bound, err) &&
         describe_keys(bound, err) && (bound->is_static || share_equal_weights(bound, err));
}

void td_bound_program_free(td_bound_program *bound) {
  release_program_and_weights(bound);
  td_arena_free(&bound->arena);
}

/* ---- Lowering -------------------------------------------------------------------------------- */

/* An input that gives sizes is lowered as a constant. It still gets a parameter, which nothing
 * reads, so that a plan's parameters are in the order of a request's inputs. */
static td_node *build_input(td_graph *graph, const td_tensor *key_entry) {
  td_node *parameter = td_build_parameter(graph, &key_entry->type);
  return key_entry->data ? td_build_constant(graph, &key_entry->type, key_entry->data) : parameter;
}

bool td_lower_for_key(td_bound_program *bound, const td_tensor *key, td_graph *graph,
                      td_error *err) {
  size_t count = td_program_signature(bound->program)->input_count;
  td_node **arguments = TD_NEW(&graph->store->arena, td_node *, count, err);
  if (!arguments)
    return false;
  graph->store->shares_weights = !bound->is_static;
  size_t input = 0;
  for (size_t i = 0; i < count; i++) {
    const td_bound_weight *given = &bound->weights[i];
    if (given->weight)
      arguments[i] = td_build_weight(graph, &given->type, given->weight);
    else
      arguments[i] = build_input(graph, &key[input++]);
  }
  bool ok = td_graph_ok(graph, err) && td_program_lower(bound->program, graph, arguments, err);
  if (bound->is_static)
    release_program_and_weights(bound);
  return ok;
}
