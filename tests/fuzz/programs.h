/* What the fuzzers of the three kinds of program file do with their bytes: read, verify, compile,
 * run and print them. A program that is refused must be refused with a reason. */
#ifndef TD_TESTS_FUZZ_PROGRAMS_H
#define TD_TESTS_FUZZ_PROGRAMS_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/front_ends/program.h"

enum { MEMORY_BUDGET = 64 << 20, MAX_OPS = 20000, DYNAMIC_SIZE = 3, PRINTED_ELEMENTS = 128 };
enum { TIME_MS = 50, INVENTED_ELEMENTS = 4096 };

static void check_refusal(const td_error *err) {
  if (err->status != TD_OK && err->status != TD_INTERNAL && err->message[0])
    return;
  fprintf(stderr, "refused with status %d: %s\n", err->status, err->message);
  abort();
}

/* Small numbers of both signs, so that indices fall inside and outside. */
static bool invent_input(const td_tensor_info *info, bool is_size, td_tensor *input,
                         td_error *err) {
  td_type type = info->type;
  for (int axis = 0; axis < type.rank; axis++)
    if (type.dims[axis] == TD_DYNAMIC)
      type.dims[axis] = DYNAMIC_SIZE;
  if (!td_tensor_alloc(input, &type, err))
    return false;
  memset(input->data, 0, td_type_bytes(&type));
  size_t step = td_dtype_size(type.dtype);
  for (size_t i = 0; i < td_min(td_type_elements(&type), INVENTED_ELEMENTS); i++)
    if (is_size)
      td_store_integer(type.dtype, (char *)input->data + i * step, DYNAMIC_SIZE);
    else
      memset((char *)input->data + i * step, (int)(i % 4) - 1, i % 3 ? 1 : step);
  return true;
}

/* Takes the program over. */
static void run(td_engine *engine, td_program *program) {
  const td_signature *signature = td_program_signature(program);
  size_t input_count = signature->input_count, count = input_count + signature->output_count;
  td_tensor *tensors = calloc(count + 1, sizeof *tensors);
  td_error err = {0};
  if (!tensors)
    abort();
  bool ok = true;
  for (size_t i = 0; ok && i < input_count; i++)
    ok = invent_input(&signature->inputs[i], td_program_input_is_size(program, i), &tensors[i],
                      &err);
  td_model *model = NULL;
  if (ok)
    model =
        td_model_create(engine, program, &(td_model_options){.compile_timeout_ms = TIME_MS}, &err);
  else
    td_program_destroy(program);
  td_run_options bounded = {.deadline_ns = td_now_ns() + (uint64_t)TIME_MS * 1000000};
  if (!model || !td_model_run(model, tensors, tensors + input_count, &bounded, &err)) {
    check_refusal(&err);
    count = input_count;
  }
  for (size_t i = 0; i < count; i++)
    td_tensor_free(&tensors[i]);
  free(tensors);
  td_model_destroy(model);
}

/* Printing stops when the buffer is full. */
static void print(const uint8_t *bytes, size_t size) {
  static char text[64 << 10];
  FILE *out = fmemopen(text, sizeof text, "w");
  td_error err = {0};
  if (!out)
    return;
  if (!td_program_print(bytes, size, NULL, PRINTED_ELEMENTS, out, &err))
    check_refusal(&err);
  (void)fclose(out);
}

static void try_program(const uint8_t *bytes, size_t size) {
  td_memory_set_budget(MEMORY_BUDGET);
  td_error err = {0};
  static td_engine *engine;
  if (!engine)
    engine = td_engine_create(&(td_engine_options){.threads = 1}, &err);
  if (!engine)
    abort();
  size_t in_use = td_memory_in_use();
  td_program *program =
      td_program_read(bytes, size, &(td_program_options){.max_ops = MAX_OPS}, &err);
  if (program)
    run(engine, program);
  else
    check_refusal(&err);
  print(bytes, size);
  if (td_memory_in_use() != in_use)
    abort();
}

#endif
