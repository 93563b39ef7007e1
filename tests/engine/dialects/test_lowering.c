/* Runs the programs in programs/ on the reference evaluator. Most check their own results. One with
 * a comment `// refused: TEXT` must be refused as it is read, and one with `// fails: TEXT` only
 * later, with that text and at the line below the comment. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "engine/front_ends/program.h"
#include "engine/graph/build.h"
#include "engine/graph/evaluate.h"

/* Every dynamic size, and every element of every input. */
enum { FILLER = 3, MAX_INPUTS = 4, MAX_FILE = 1 << 16 };

static td_graph *lower(const td_program *program, td_error *err) {
  const td_signature *signature = td_program_signature(program);
  assert_in_range(signature->input_count, 0, MAX_INPUTS);
  td_graph *graph = td_graph_create(err);
  td_node *arguments[MAX_INPUTS];
  for (size_t i = 0; i < signature->input_count; i++) {
    td_type type = signature->inputs[i].type;
    for (int axis = 0; axis < type.rank; axis++)
      if (type.dims[axis] == TD_DYNAMIC)
        type.dims[axis] = FILLER;
    arguments[i] = td_program_input_is_size(program, i) ? td_build_integer(graph, &type, FILLER)
                                                        : td_build_parameter(graph, &type);
  }
  if (td_program_lower(program, graph, arguments, err))
    return graph;
  td_graph_destroy(graph);
  return NULL;
}

static bool run(const td_program *program, td_error *err) {
  td_graph *graph = lower(program, err);
  if (!graph)
    return false;
  assert_int_not_equal(graph->effects.count, 0); /* or the program checks nothing */
  td_tensor inputs[MAX_INPUTS];
  size_t count = graph->parameters.count;
  for (size_t i = 0; i < count; i++)
    assert_true(td_evaluate_constant(
        td_build_integer(graph, &graph->parameters.items[i]->type, FILLER), &inputs[i], 0, err));
  bool ok = td_evaluate_graph(graph, inputs, NULL, 0, err);
  for (size_t i = 0; i < count; i++)
    td_tensor_free(&inputs[i]);
  td_graph_destroy(graph);
  return ok;
}

static unsigned count_lines(const char *start, const char *end) {
  unsigned lines = 0;
  for (; start < end; start++)
    lines += *start == '\n';
  return lines;
}

static void check_program(const char *text, unsigned lines_before) {
  const char *refusal = strstr(text, "// refused: "), *failure = strstr(text, "// fails: ");
  const char *comment = refusal ? refusal : failure;
  td_error err = {0};
  td_program *program = td_program_read(text, strlen(text), NULL, &err);
  bool was_read = program, ok = program && run(program, &err);
  td_program_destroy(program);
  if (!comment) {
    if (!ok)
      fail_msg("line %u: %s", lines_before + err.location.line, err.message);
    return;
  }
  char wanted[200];
  const char *start = strchr(comment, ':') + 2;
  snprintf(wanted, sizeof wanted, "%.*s", (int)strcspn(start, "\n"), start);
  unsigned line = count_lines(text, comment) + 2;
  if (ok || was_read != !refusal || !strstr(err.message, wanted) || err.location.line != line)
    fail_msg("line %u: wanted \"%s\", got \"%s\"", lines_before + line, wanted, err.message);
}

static void check_file(void **state) {
  static const char separator[] = "\n// -----\n";
  static char text[MAX_FILE];
  char path[200];
  snprintf(path, sizeof path, "tests/engine/dialects/programs/%s.mlir", (const char *)*state);
  FILE *file = fopen(path, "r");
  assert_non_null(file);
  size_t size = fread(text, 1, sizeof text, file);
  fclose(file);
  assert_in_range(size, 1, sizeof text - 1);
  text[size] = '\0';

  for (const char *start = text; *start;) {
    const char *end = strstr(start, separator);
    char *program = strndup(start, end ? (size_t)(end - start) : size);
    check_program(program, count_lines(text, start));
    start += strlen(program) + (end ? strlen(separator) : 0);
    free(program);
  }
  assert_int_equal(td_memory_in_use(), 0);
}

/* ---- What a program lowers to, where that decides its speed ---------------------------------- */

static td_graph *lower_text(const char *text) {
  td_error err;
  td_program *program = td_program_read(text, strlen(text), NULL, &err);
  td_graph *graph = program ? lower(program, &err) : NULL;
  if (!graph)
    fail_msg("%s", err.message);
  td_program_destroy(program);
  return graph;
}

static td_node_kind kind_of_running_sum(int initial) {
  char text[600];
  snprintf(text, sizeof text,
           "func.func @main(%%x: tensor<4xi32>) -> tensor<4xi32> {"
           "  %%c = stablehlo.constant dense<%d> : tensor<i32>"
           "  %%y = \"stablehlo.reduce_window\"(%%x, %%c) ({"
           "  ^bb0(%%a: tensor<i32>, %%b: tensor<i32>):"
           "    %%s = stablehlo.add %%a, %%b : tensor<i32> stablehlo.return %%s : tensor<i32>"
           "  }) {padding = dense<[[3, 0]]> : tensor<1x2xi64>, window_dimensions = array<i64: 4>}"
           "  : (tensor<4xi32>, tensor<i32>) -> tensor<4xi32> return %%y : tensor<4xi32> }",
           initial);
  td_graph *graph = lower_text(text);
  td_node_kind kind = graph->results.items[0]->operands[0]->kind;
  td_graph_destroy(graph);
  return kind;
}

static void running_sum_is_a_scan_unless_its_padding_counts(void **state) {
  (void)state;
  assert_int_equal(kind_of_running_sum(0), TD_NODE_SCAN);
  assert_int_equal(kind_of_running_sum(1), TD_NODE_WINDOW);
}

static void unchanged_loop_values_stay_constant(void **state) {
  (void)state;
  td_graph *graph = lower_text(
      "func.func @main(%x: tensor<i1>) -> tensor<i1> {"
      "  %w = stablehlo.constant dense<true> : tensor<i1>"
      "  %y:2 = stablehlo.while(%a = %w, %b = %x) : tensor<i1>, tensor<i1>"
      "  cond { stablehlo.return %b : tensor<i1> }"
      "  do { %c = stablehlo.xor %a, %b : tensor<i1> stablehlo.return %a, %c : tensor<i1>, "
      "tensor<i1> }"
      "  return %y#1 : tensor<i1> }");
  const td_node *loop = graph->results.items[0]->operands[0];
  assert_int_equal(loop->result_count, 1);
  assert_true(td_is_constant(loop->bodies[1]->results.items[0]->operands[0]));
  td_graph_destroy(graph);
}

#define FILE_TEST(stem) \
  { .name = (stem), .test_func = check_file, .initial_state = (stem) }

int main(void) {
  const struct CMUnitTest tests[] = {
      FILE_TEST("elementwise"),
      FILE_TEST("moving"),
      FILE_TEST("sums"),
      FILE_TEST("control"),
      FILE_TEST("errors"),
      FILE_TEST("attributes"),
      FILE_TEST("sizes"),
      FILE_TEST("platforms"),
      FILE_TEST("hbir_errors"),
      FILE_TEST("linalg"),
      FILE_TEST("linalg_errors"),
      FILE_TEST("shapes"),
      FILE_TEST("lengths"),
      FILE_TEST("parallel"),
      cmocka_unit_test(running_sum_is_a_scan_unless_its_padding_counts),
      cmocka_unit_test(unchanged_loop_values_stay_constant),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
