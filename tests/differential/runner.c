/* Runs programs for compare.py: on the reference evaluator, and on each instruction set.
 *
 * It reads jobs from standard input: three u64s (the sizes of the text and of the inputs, and the
 * number of requests), the text, then for each input the bytes of all the requests. It answers in
 * lines: "node KIND", "kernel NAME" and "batch SIZE" for what ran, "engine NAME" before the
 * bytes of each request's outputs in turn, and at last "done" or "failed CAUSE". That threads and
 * batching leave every bit alone is checked here. Its one argument, if any, is a precision. */
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/front_ends/program.h"
#include "engine/graph/build.h"

enum { MAX_REQUESTS = 8, MAX_THREADS = 2 };

static const char *const isas[] = {"portable", "avx2", "avx512", "neon"};

typedef struct {
  td_arena arena;
  td_precision precision;
  char *text;
  size_t text_size, requests, output_count;
  td_tensor *inputs[MAX_REQUESTS];
  td_tensor *outputs[MAX_REQUESTS];  /* of the latest run */
  td_tensor *expected[MAX_REQUESTS]; /* of the instruction set's first run */
  td_error err;
} job;

static void *read_bytes(job *work, size_t size) {
  void *bytes = td_arena_alloc(&work->arena, size, 1, &work->err);
  if (!bytes || fread(bytes, 1, size, stdin) != size)
    abort();
  return bytes;
}

static td_tensor *new_tensors(job *work, size_t count) {
  td_tensor *tensors = TD_NEW(&work->arena, td_tensor, count, &work->err);
  if (!tensors)
    abort();
  return tensors;
}

static void read_inputs(job *work, const td_signature *signature, char *bytes) {
  work->output_count = signature->output_count;
  for (size_t request = 0; request < work->requests; request++) {
    work->inputs[request] = new_tensors(work, signature->input_count);
    work->outputs[request] = new_tensors(work, signature->output_count);
    work->expected[request] = new_tensors(work, signature->output_count);
  }
  for (size_t i = 0; i < signature->input_count; i++)
    for (size_t request = 0; request < work->requests; request++) {
      const td_type *type = &signature->inputs[i].type;
      size_t size = td_type_bytes(type);
      work->inputs[request][i] =
          (td_tensor){*type, td_arena_copy(&work->arena, bytes, size, &work->err)};
      bytes += size;
    }
}

static bool print_nodes(job *work, const td_graph *graph) {
  td_nodes nodes;
  if (!td_graph_list(&work->arena, graph, &nodes, &work->err))
    return false;
  for (size_t i = 0; i < nodes.count; i++) {
    printf("node %s\n", td_node_kind_names[nodes.items[i]->kind]);
    for (size_t body = 0; body < nodes.items[i]->body_count; body++)
      if (!print_nodes(work, nodes.items[i]->bodies[body]))
        return false;
  }
  return true;
}

static bool describe(job *work, const td_program *program) {
  const td_signature *signature = td_program_signature(program);
  td_node **parameters = TD_NEW(&work->arena, td_node *, signature->input_count, &work->err);
  td_graph *graph = parameters ? td_graph_create(&work->err) : NULL;
  for (size_t i = 0; graph && i < signature->input_count; i++)
    parameters[i] = td_build_parameter(graph, &signature->inputs[i].type);
  bool ok =
      graph && td_program_lower(program, graph, parameters, &work->err) && print_nodes(work, graph);
  td_graph_destroy(graph);
  return ok;
}

static void print_kernel(void *context, const td_step_report *step) {
  (void)context;
  if (step->thread == 0)
    printf("kernel %s\n", step->kernel);
}

static bool run_singly(job *work, td_model *model, td_tensor **outputs, bool reports) {
  for (size_t request = 0; request < work->requests; request++) {
    td_run_options options = {.on_step = reports && request == 0 ? print_kernel : NULL};
    if (!td_model_run(model, work->inputs[request], outputs[request], &options, &work->err))
      return false;
  }
  return true;
}

static void post(td_request *request) {
  sem_post(request->context);
}

/* The model waits for its batch to fill, so the requests do run together. */
static bool run_together(job *work, td_model *model) {
  td_request requests[MAX_REQUESTS] = {0};
  sem_t finished;
  sem_init(&finished, 0, 0);
  size_t submitted = 0;
  for (; submitted < work->requests; submitted++) {
    requests[submitted] = (td_request){work->inputs[submitted], work->outputs[submitted],
                                       .done = post, .context = &finished};
    if (!td_model_submit(model, &requests[submitted], &work->err))
      break;
  }
  for (size_t i = 0; i < submitted; i++)
    sem_wait(&finished);
  sem_destroy(&finished);
  for (size_t i = 0; i < submitted; i++)
    if (requests[i].error.status != TD_OK)
      return td_fail(&work->err, requests[i].error.status, "%s", requests[i].error.message);
  if (submitted == work->requests)
    printf("batch %zu\n", requests->batch_size);
  return submitted == work->requests;
}

static void free_outputs(job *work, td_tensor **outputs) {
  for (size_t request = 0; request < work->requests; request++)
    for (size_t i = 0; i < work->output_count; i++)
      td_tensor_free(&outputs[request][i]);
}

static bool has_same_bits(job *work) {
  for (size_t request = 0; request < work->requests; request++)
    for (size_t i = 0; i < work->output_count; i++) {
      const td_tensor *expected = &work->expected[request][i];
      if (memcmp(work->outputs[request][i].data, expected->data, td_type_bytes(&expected->type)) !=
          0)
        return td_fail(&work->err, TD_INTERNAL,
                       "output %zu of request %zu has other bits than alone on one thread", i,
                       request);
    }
  free_outputs(work, work->outputs);
  return true;
}

static void print_outputs(job *work, const char *engine) {
  printf("engine %s\n", engine);
  for (size_t request = 0; request < work->requests; request++)
    for (size_t i = 0; i < work->output_count; i++) {
      const td_tensor *output = &work->expected[request][i];
      fwrite(output->data, 1, td_type_bytes(&output->type), stdout);
    }
}

static bool run_on(job *work, td_engine *engine, bool reference) {
  td_model_options options = {.scheduling = {work->requests, .max_queue_delay_us = 10000000},
                              .precision = work->precision,
                              .reference = reference};
  td_program *program = td_program_read(work->text, work->text_size, NULL, &work->err);
  td_model *model = program ? td_model_create(engine, program, &options, &work->err) : NULL;
  const char *name = reference ? "reference" : td_engine_isa(engine), *manner = "alone";
  bool ok = model != NULL;
  if (ok && td_engine_threads(engine) == 1) {
    free_outputs(work, work->expected);
    ok = run_singly(work, model, work->expected, !reference);
    if (ok)
      print_outputs(work, name);
  } else if (ok) {
    ok = run_singly(work, model, work->outputs, false) && has_same_bits(work);
  }
  if (ok && !reference) {
    manner = "batched";
    ok = run_together(work, model) && has_same_bits(work);
  }
  td_model_destroy(model);
  return ok || td_wrap(&work->err, "%s, %zu threads, %s", name, td_engine_threads(engine), manner);
}

static bool run_job(job *work, size_t input_size, td_engine **engines, size_t engine_count) {
  work->text = read_bytes(work, work->text_size);
  char *bytes = read_bytes(work, input_size);
  td_program *program = td_program_read(work->text, work->text_size, NULL, &work->err);
  if (!program)
    return false;
  read_inputs(work, td_program_signature(program), bytes);
  bool ok = describe(work, program) && run_on(work, engines[0], true);
  for (size_t i = 0; ok && i < engine_count; i++)
    ok = run_on(work, engines[i], false);
  free_outputs(work, work->outputs);
  free_outputs(work, work->expected);
  td_program_destroy(program);
  return ok;
}

static td_precision find_precision(const char *name) {
  for (td_precision precision = 0; precision < TD_PRECISION_COUNT; precision++)
    if (strcmp(name, td_precision_names[precision]) == 0)
      return precision;
  abort();
}

int main(int argc, char **argv) {
  td_precision precision = argc > 1 ? find_precision(argv[1]) : TD_PRECISION_F32;
  td_engine *engines[TD_COUNT_OF(isas) * MAX_THREADS];
  size_t count = 0;
  for (size_t i = 0; i < TD_COUNT_OF(engines); i++) {
    td_engine_options options = {1 + i % MAX_THREADS, isas[i / MAX_THREADS]};
    engines[count] = td_engine_create(&options, &(td_error){0});
    count += engines[count] != NULL; /* unless this CPU lacks the instruction set */
  }
  for (uint64_t sizes[3]; count && fread(sizes, sizeof sizes, 1, stdin) == 1; fflush(stdout)) {
    job work = {
        .precision = precision, .text_size = sizes[0], .requests = td_min(sizes[2], MAX_REQUESTS)};
    if (run_job(&work, sizes[1], engines, count))
      puts("done");
    else
      printf("failed line %u: %s\n", work.err.location.line, work.err.message);
    td_arena_free(&work.arena);
  }
  while (count)
    td_engine_destroy(engines[--count]);
  return 0;
}
