/* td_program_read: entry points, tensor names, limits and files of the wrong kind. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "engine/base/common.h"
#include "engine/base/tensor.h"
#include "engine/front_ends/program.h"
#include "model_store/setting_flags.h"

static td_program *read_text(const char *text, const char *entry) {
  td_error err;
  td_program *program =
      td_program_read(text, strlen(text), &(td_program_options){.entry = entry}, &err);
  if (!program)
    fail_msg("%s", err.message);
  return program;
}

static void expect_refusal(const void *bytes, size_t size, td_program_options options,
                           td_status status, const char *part) {
  td_error err;
  assert_null(td_program_read(bytes, size, &options, &err));
  if (err.status != status || !strstr(td_with_flag(&err).message, part))
    fail_msg("wanted status %d with \"%s\", got %d with \"%s\"", status, part, err.status,
             err.message);
  assert_int_equal(td_memory_in_use(), 0);
}

static void refuse_text(const char *text, td_program_options options, td_status status,
                        const char *part) {
  expect_refusal(text, strlen(text), options, status, part);
}

static void expect_names(const td_tensor_info *tensors, size_t count, const char *wanted) {
  char names[300] = "";
  for (size_t i = 0; i < count; i++)
    snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", i ? " " : "",
             tensors[i].name);
  assert_string_equal(names, wanted);
}

static void expect_signature(const char *text, const char *inputs, const char *outputs) {
  td_program *program = read_text(text, NULL);
  const td_signature *signature = td_program_signature(program);
  expect_names(signature->inputs, signature->input_count, inputs);
  expect_names(signature->outputs, signature->output_count, outputs);
  td_program_destroy(program);
}

static void expect_entry(const char *text, const char *asked, const char *wanted) {
  td_program *program = read_text(text, asked);
  assert_string_equal(td_program_signature(program)->entry, wanted);
  td_program_destroy(program);
}

static void entry_is_the_named_one_or_main_or_the_only_public(void **state) {
  (void)state;
  const char *two = "func.func @a() { return } func.func @b() { return }";
  expect_entry(two, "b", "b");
  expect_entry(two, "@a", "a");
  expect_entry("func.func @a() { return } func.func @main() { return }", NULL, "main");
  expect_entry("module { func.func private @a() { return } func.func @b() { return } }", NULL, "b");
  refuse_text(two, (td_program_options){0}, TD_INVALID, "one of @a, @b");
  refuse_text(two, (td_program_options){.entry = "c"}, TD_NOT_FOUND, "the program has @a, @b");
  refuse_text("// nothing\n", (td_program_options){0}, TD_INVALID, "is empty");
  refuse_text("func.func @main(tensor<f32>)", (td_program_options){0}, TD_INVALID, "has no body");
}

static void names_become_dotted_paths(void **state) {
  (void)state;
  expect_signature("#a = loc(\"variables['params'][\\22Dense_0\\22][0].kernel\")\n"
                   "func.func @main(%a: tensor<f32> loc(#a), %b: tensor<f32> loc(#later),"
                   "    %c: tensor<f32> loc(\"a.py\":1:2), %d: tensor<f32> {jax.arg_info = \"d\"})"
                   "  -> (tensor<f32> {jax.result_info = \"result['logits']\"},"
                   "      tensor<f32> {jax.result_info = \"\"}) {"
                   "  return %a, %b : tensor<f32>, tensor<f32> }\n"
                   "#later = loc(\"args[0]\"(#a))",
                   "variables.params.Dense_0.0.kernel args.0 input2 d", "result.logits output1");
}

static void names_never_clash(void **state) {
  (void)state;
  expect_signature(
      "func.func @main(%a: f32 loc(\"x\"), %b: f32 loc(\"x\"), %c: f32 loc(\"input3\"),"
      "  %d: f32, %e: f32 loc(\"input4\"), %f: f32 loc(\"a\\nb\")) { return }",
      "input0 input1 input2 input3 input4 input5", "");
}

static void symbolic_exports_take_names_from_the_wrapped_function(void **state) {
  (void)state;
  expect_signature("func.func @main(%p: tensor<i32> {jax.global_constant = \"_platform_index\"},"
                   "  %x: tensor<?xf32> loc(unknown)) { return }"
                   "func.func private @_wrapped_jax_export_main(%p: tensor<i32>, %n: tensor<i32>,"
                   "  %x: tensor<?xf32> loc(\"images\")) { return }",
                   "images", "");
}

static void tuples_are_flattened_and_tokens_hidden(void **state) {
  (void)state;
  expect_signature(
      "!pair = tuple<tensor<f32>, tuple<!stablehlo.token, tensor<2xi8>>>\n"
      "func.func @main(%t: !stablehlo.token, %x: !pair) -> !pair { return %x : !pair }",
      "input0 input1", "output0 output1");
}

static void only_inputs_that_decide_shapes_are_sizes(void **state) {
  (void)state;
  td_program *program =
      read_text("!v = tensor<1xi32>\n"
                "func.func @main(%x: tensor<8xi32>, %start: !v, %size: !v, %step: !v) {"
                "  %limit = stablehlo.add %start, %size : !v"
                "  %y = stablehlo.real_dynamic_slice %x, %start, %limit, %step"
                "    : (tensor<8xi32>, !v, !v, !v) -> tensor<?xi32>"
                "  return }",
                NULL);
  for (size_t i = 0; i < 4; i++)
    assert_int_equal(td_program_input_is_size(program, i), i >= 2);
  td_program_destroy(program);
}

static void messages_start_with_file_line_and_column(void **state) {
  (void)state;
  td_program_options options = {.file_name = "net.mlir"};
  const char *wanted = "net.mlir:3:8: unsupported op my.op";
  refuse_text("// a\nfunc.func @main() {\n  %x = my.op\n}", options, TD_UNSUPPORTED, wanted);
  refuse_text("\xEF\xBB\xBF// a\r\nfunc.func @main() {\r\n  %x = my.op\r\n}\r\n", options,
              TD_UNSUPPORTED, wanted);
}

static void other_files_are_named(void **state) {
  (void)state;
  static const struct {
    char bytes[64];
    const char *part;
  } files[] = {
      {"\x08\x09\x12\x07pytorch", "an ONNX model; export"},
      {"PK\x03\x04\0\0\x08\x08", "PyTorch .pt"},
      {"\x80\x02\x8a\x0a", "PyTorch checkpoint"},
      {"\x50\0\0\0\0\0\0\0{\"w\":", "safetensors"},
      {"\xff\xfem\0o\0", "UTF-16"},
      {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
  };
  for (size_t i = 0; i < TD_COUNT_OF(files); i++)
    expect_refusal(files[i].bytes, sizeof files[i].bytes, (td_program_options){0}, TD_UNSUPPORTED,
                   files[i].part);
  refuse_text("func.func @main(%x: !torch.vtensor<[1,3],f32>) -> !torch.vtensor<[1,3],f32> {"
              "  %0 = torch.aten.relu %x : !torch.vtensor<[1,3],f32> -> !torch.vtensor<[1,3],f32>"
              "  return %0 : !torch.vtensor<[1,3],f32> }",
              (td_program_options){0}, TD_UNSUPPORTED, "torch dialect; export");
  refuse_text("func.func @main(%x: memref<4xf32>) { return }", (td_program_options){0},
              TD_UNSUPPORTED, "before bufferization");
}

/* Each function calls the next one this many times. The caller frees the text. */
static char *chain_of_calls(int functions, int calls) {
  char *text = NULL;
  size_t size;
  FILE *stream = open_memstream(&text, &size);
  for (int i = 0; i < functions; i++) {
    fprintf(stream, "func.func %s @f%d() {\n", i ? "private" : "", i);
    for (int call = 0; call < calls && i + 1 < functions; call++)
      fprintf(stream, "  call @f%d() : () -> ()\n", i + 1);
    fprintf(stream, "  return\n}\n");
  }
  fclose(stream);
  return text;
}

static void inlining_is_bounded(void **state) {
  (void)state;
  char *deep = chain_of_calls(201, 1), *just_fits = chain_of_calls(200, 1);
  char *exponential = chain_of_calls(60, 2);
  td_program_destroy(read_text(just_fits, NULL));
  refuse_text(deep, (td_program_options){0}, TD_LIMIT, "200 deep (--max-mlir-nesting)");
  refuse_text(exponential, (td_program_options){.max_ops = 5000}, TD_LIMIT,
              "5000 ops after inlining (--max-ops)");
  free(deep);
  free(just_fits);
  free(exponential);
}

static void branching_is_bounded(void **state) {
  (void)state;
  const char *text = "func.func @main(%x: f32) -> f32 { cf.br ^a(%x : f32)\n"
                     "^a(%y: f32): cf.br ^b(%y : f32)\n ^b(%z: f32): return %z : f32 }";
  td_program_destroy(read_text(text, NULL));
  refuse_text(text, (td_program_options){.max_ops = 160}, TD_LIMIT,
              "3 blocks times the 3 values that pass between them is over 10, the limit on ops "
              "divided by 16 (--max-ops)");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(entry_is_the_named_one_or_main_or_the_only_public),
      cmocka_unit_test(names_become_dotted_paths),
      cmocka_unit_test(names_never_clash),
      cmocka_unit_test(symbolic_exports_take_names_from_the_wrapped_function),
      cmocka_unit_test(tuples_are_flattened_and_tokens_hidden),
      cmocka_unit_test(only_inputs_that_decide_shapes_are_sizes),
      cmocka_unit_test(messages_start_with_file_line_and_column),
      cmocka_unit_test(other_files_are_named),
      cmocka_unit_test(inlining_is_bounded),
      cmocka_unit_test(branching_is_bounded),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
