/* tensord's engine as a contender in the benchmarks. contenders.py has the protocol.
 *
 *   engine ANSWER.npy THREADS ISA PRECISION PROGRAM INPUT.npy...
 */
#include <stdlib.h>
#include <string.h>

#include "engine/formats/file.h"
#include "engine/formats/npy.h"

enum { ANSWER = 1, THREADS, ISA, PRECISION, PROGRAM, FIRST_INPUT, MAX_TENSORS = 16 };

static td_error err;
static double flops;

static void require(bool condition) {
  if (!condition) {
    fprintf(stderr, "%s\n", err.message);
    exit(1);
  }
}

static td_tensor read_tensor(const char *path) {
  td_bytes file;
  td_tensor tensor = {0};
  require(td_file_read(path, SIZE_MAX, &file, &err) &&
          td_npy_read(file.data, file.size, &tensor, &err));
  td_bytes_free(&file);
  return tensor;
}

static td_precision find_precision(const char *name) {
  for (td_precision precision = 0; precision < TD_PRECISION_COUNT; precision++)
    if (strcmp(name, td_precision_names[precision]) == 0)
      return precision;
  fprintf(stderr, "there is no precision %s\n", name);
  exit(2);
}

static td_model *load(td_engine *engine, const char *path, td_precision precision) {
  td_bytes file;
  require(td_file_read(path, SIZE_MAX, &file, &err));
  td_program *program =
      td_program_read(file.data, file.size, &(td_program_options){.consume_bytes = true}, &err);
  require(program);
  td_bytes_free(&file);
  td_model *model =
      td_model_create(engine, program, &(td_model_options){.precision = precision}, &err);
  require(model);
  return model;
}

static void count_flops(void *context, const td_step_report *step) {
  (void)context;
  flops += step->thread == 0 ? step->flops : 0;
}

/* With a path, it saves the outputs there, and counts the arithmetic. */
static void run(td_model *model, const td_tensor *inputs, const char *path) {
  td_tensor outputs[MAX_TENSORS];
  size_t count = td_model_signature(model)->output_count;
  require(td_model_run(model, inputs, outputs,
                       &(td_run_options){.on_step = path ? count_flops : NULL}, &err));
  if (path) {
    FILE *file = td_file_create(path, &err);
    require(file);
    for (size_t i = 0; i < count; i++)
      td_npy_write(&outputs[i], file);
    require(td_file_finish(file, path, &err));
  }
  for (size_t i = 0; i < count; i++)
    td_tensor_free(&outputs[i]);
}

static bool reply_and_wait(double milliseconds) {
  printf("%f %.0f\n", milliseconds, flops);
  return fflush(stdout) == 0 && getchar() != EOF;
}

int main(int count, char **arguments) {
  td_tensor inputs[MAX_TENSORS];
  for (int i = FIRST_INPUT; i < count; i++)
    inputs[i - FIRST_INPUT] = read_tensor(arguments[i]);
  require(reply_and_wait(0));
  uint64_t start = td_now_ns();
  td_engine_options options = {strtoul(arguments[THREADS], NULL, 10),
                               strcmp(arguments[ISA], "best") ? arguments[ISA] : NULL};
  td_engine *engine = td_engine_create(&options, &err);
  require(engine);
  td_model *model = load(engine, arguments[PROGRAM], find_precision(arguments[PRECISION]));
  run(model, inputs, arguments[ANSWER]);
  while (reply_and_wait((double)(td_now_ns() - start) / 1e6)) {
    start = td_now_ns();
    run(model, inputs, NULL);
  }
  td_model_destroy(model);
  td_engine_destroy(engine);
  return 0;
}
