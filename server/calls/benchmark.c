#include "server/calls/benchmark.h"

#include <stdlib.h>

#include "engine/base/dtype.h"
#include "engine/base/error.h"
#include "engine/formats/elements.h"

/* ---- In the background ----------------------------------------------------------------------- */

/* Floats lie between 0 and 1. Integers are 0, which is valid as an index, a token or a count. */
static bool fill_input(td_tensor *input, td_error *err) {
  td_type type = input->type;
  if (!td_tensor_alloc(input, &type, err))
    return false;
  memset(input->data, 0, td_type_bytes(&type));
  size_t count = td_dtype_is(type.dtype, TD_INEXACT) ? td_tensor_number_count(input) : 0;
  for (size_t i = 0; i < count; i++)
    if (!td_tensor_set_number(input, i, (long double)(i * 37 % 101 + 1) / 102, err))
      return false;
  return true;
}

static bool run_once(td_benchmark *benchmark, bool is_measured, td_error *err) {
  const td_version *version = benchmark->version;
  td_run_options options = {.deadline = &benchmark->deadline,
                            .on_step = is_measured ? td_step_table_record : NULL,
                            .context = &benchmark->steps,
                            .reports_inner_steps = true};
  td_sample sample = {.start_ns = td_now_ns(), .rows = 1, .batch_rows = 1};
  if (!td_version_run(version, benchmark->inputs, benchmark->outputs, &options, err))
    return false;
  sample.end_ns = td_now_ns();
  sample.phase_ns[TD_COMPUTE] = sample.end_ns - sample.start_ns;
  if (is_measured)
    td_statistics_add_success(benchmark->statistics, &sample);
  for (size_t i = 0; i < version->signature.output_count; i++)
    td_tensor_free(&benchmark->outputs[i]);
  return true;
}

/* The first run is not measured, because it may compile a new shape, and finds the caches cold. */
static bool warm_up(td_benchmark *benchmark, td_error *err) {
  for (size_t i = 0; i < benchmark->version->signature.input_count; i++)
    if (!fill_input(&benchmark->inputs[i], err))
      return false;
  return run_once(benchmark, false, err) || td_wrap(err, "on invented inputs");
}

static bool measure(td_benchmark *benchmark, td_error *err) {
  uint64_t start_ns = td_now_ns();
  uint64_t runs = 0;
  do {
    if (!run_once(benchmark, true, err))
      return false;
    runs++;
    benchmark->duration_ns = td_now_ns() - start_ns;
  } while (runs < benchmark->max_runs && benchmark->duration_ns < benchmark->max_duration_ns &&
           !benchmark->should_stop);
  return true;
}

static void run_in_background(uv_work_t *work) {
  td_benchmark *benchmark = work->data;
  if (warm_up(benchmark, &benchmark->error) && measure(benchmark, &benchmark->error))
    benchmark->error = benchmark->steps.error;
  for (size_t i = 0; i < benchmark->version->signature.input_count; i++)
    td_tensor_free(&benchmark->inputs[i]);
}

/* ---- On the loop ----------------------------------------------------------------------------- */

static bool allocate_parts(td_benchmark *benchmark, td_error *err) {
  const td_signature *signature = &benchmark->version->signature;
  benchmark->statistics = td_statistics_create(td_now_ns());
  if (!benchmark->statistics)
    return td_out_of_memory(err);
  benchmark->inputs = TD_NEW(&benchmark->arena, td_tensor, signature->input_count, err);
  benchmark->outputs = TD_NEW(&benchmark->arena, td_tensor, signature->output_count, err);
  return benchmark->inputs && benchmark->outputs;
}

td_benchmark *td_benchmark_create(td_dispatcher *dispatcher, const td_version *version,
                                  td_error *err) {
  if (dispatcher->is_benchmarking) {
    td_fail(err, TD_OVERLOADED, "another benchmark is running");
    return NULL;
  }
  td_benchmark *benchmark = calloc(1, sizeof *benchmark);
  if (!benchmark) {
    td_out_of_memory(err);
    return NULL;
  }
  benchmark->dispatcher = dispatcher;
  benchmark->version = version;
  dispatcher->is_benchmarking = true;
  if (allocate_parts(benchmark, err))
    return benchmark;
  td_benchmark_destroy(benchmark);
  return NULL;
}

void td_benchmark_destroy(td_benchmark *benchmark) {
  benchmark->dispatcher->is_benchmarking = false;
  td_statistics_destroy(benchmark->statistics);
  td_step_table_free(&benchmark->steps);
  td_arena_free(&benchmark->arena);
  free(benchmark);
}

static void after_background_run(uv_work_t *work, int status) {
  (void)status;
  td_benchmark *benchmark = work->data;
  benchmark->on_done(benchmark);
}

void td_benchmark_start(td_benchmark *benchmark) {
  benchmark->background_work.data = benchmark;
  uv_queue_work(benchmark->dispatcher->loop, &benchmark->background_work, run_in_background,
                after_background_run);
}

void td_benchmark_stop(td_benchmark *benchmark) {
  benchmark->should_stop = true;
}

void td_benchmark_cancel(td_benchmark *benchmark) {
  td_cancel(&benchmark->deadline);
}
