/* A weight of a program with open shapes goes once it is packed, and comes back bit for bit. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "engine/base/error.h"
#include "engine/graph/reference/nodes.h"
#include "engine/graph/view.h"
#include "engine/passes/passes.h"
#include "engine/runtime/planner.h"
#include "tests/support/plans.h"

static td_error err;

/* ---- Running out of memory ------------------------------------------------------------------- */

static _Thread_local size_t charges_until_failure; /* 0 for never */

/* The linker gives these their names. NOLINTBEGIN(*-reserved-identifier,cert-dcl*) */
bool __real_td_budget_charge(size_t size, td_error *error);
bool __wrap_td_budget_charge(size_t size, td_error *error);

bool __wrap_td_budget_charge(size_t size, td_error *error) {
  if (charges_until_failure && --charges_until_failure == 0)
    return td_out_of_memory(error);
  return __real_td_budget_charge(size, error);
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

/* Returns whether the failure has happened. */
static bool stop_failing(void) {
  bool has_failed = charges_until_failure == 0;
  charges_until_failure = 0;
  return has_failed;
}

static int nothing_is_left(void **state) {
  (void)state;
  return td_memory_in_use() != 0;
}

/* ---- Ways to use a weight -------------------------------------------------------------------- */

static td_node *multiply(td_graph *graph, td_node *w) {
  td_type rows = w->type;
  rows.dims[rows.rank - 1] = rows.dims[rows.rank - 2];
  rows.dims[rows.rank - 2] = 3;
  return td_build_contract(graph, td_build_parameter(graph, &rows), w);
}

static td_node *transposed(td_graph *graph, td_node *w) {
  return multiply(graph, td_build_transpose(graph, w, (int64_t[]){1, 0}));
}

static td_node *reversed(td_graph *graph, td_node *w) {
  return multiply(graph, td_build_reverse(graph, w, &(td_axes){2, {0, 1}}));
}

static td_node *by_heads(td_graph *graph, td_node *w) {
  return multiply(graph, td_build_transpose(graph, w, (int64_t[]){1, 0, 2}));
}

static td_node *in_f32(td_graph *graph, td_node *w) {
  return multiply(graph, td_build_convert(graph, w, TD_F32));
}

static td_node *in_i32(td_graph *graph, td_node *w) {
  td_node *x = td_build_parameter(graph, &(td_type){TD_U8, 2, {3, w->type.dims[0]}});
  return td_build_contract(graph, td_build_convert(graph, x, TD_I32),
                           td_build_convert(graph, w, TD_I32));
}

static td_node *through_bf16(td_graph *graph, td_node *w) {
  return in_f32(graph, td_build_convert(graph, w, TD_BF16));
}

static td_node *through_i8(td_graph *graph, td_node *w) {
  return in_f32(graph, td_build_convert(graph, w, TD_I8));
}

static td_node *negated(td_graph *graph, td_node *w) {
  return multiply(graph, td_build_unary(graph, TD_OP_NEGATE, w));
}

static td_node *cropped(td_graph *graph, td_node *w) {
  td_node *zero = td_build_integer(graph, &(td_type){.dtype = TD_F32}, 0);
  return multiply(graph, td_build_pad(graph, w, zero, &(td_padding){.high = {1, -1}}));
}

static td_node *scale(td_graph *graph, td_node *y) {
  return td_build_binary(graph, TD_OP_MULTIPLY, y, td_build_like(graph, y, 0.3));
}

static td_node *scaled(td_graph *graph, td_node *w) {
  return scale(graph, multiply(graph, w));
}

/* Multiplies by three slices of the second axis, each given by its start and its limit. */
static td_node *in_slices(td_graph *graph, td_node *w, const int64_t *bounds) {
  td_node *y = NULL;
  for (size_t i = 0; i < 3; i++) {
    if (y)
      td_graph_add_result(graph, y);
    y = multiply(graph, td_build_slice_axis(graph, w, 1, bounds[2 * i], bounds[2 * i + 1]));
  }
  return y;
}

static td_node *sliced(td_graph *graph, td_node *w) {
  return in_slices(graph, w, (int64_t[]){0, 40, 40, 50, 50, 60});
}

static td_node *sliced_with_a_gap(td_graph *graph, td_node *w) {
  return in_slices(graph, w, (int64_t[]){0, 40, 30, 40, 50, 60});
}

/* The two slices would make a whole, if their elements were of one size. */
static td_node *in_two_types(td_graph *graph, td_node *w) {
  td_node *halves = td_build_weight(graph, &(td_type){TD_F16, 2, {66, 60}}, w->weight);
  td_graph_add_result(graph, multiply(graph, td_build_slice_axis(graph, halves, 1, 0, 30)));
  return multiply(graph, td_build_slice_axis(graph, w, 1, 30, 60));
}

static td_node *first_rows(td_graph *graph, td_node *w) {
  return multiply(graph, td_build_slice_axis(graph, w, 0, 0, w->type.dims[0] - 1));
}

static td_node *tied(td_graph *graph, td_node *w) {
  td_node *start = td_build_parameter(graph, &(td_type){.dtype = TD_I32});
  td_node *row = td_build_dynamic_slice(graph, w, (td_node *[]){start, start},
                                        (int64_t[]){1, w->type.dims[1]});
  return td_build_contract(graph, row, td_build_transpose(graph, w, (int64_t[]){1, 0}));
}

/* With weights as PyTorch keeps them, and a batch norm's scale. */
static td_node *convolve(td_graph *graph, td_node *w, int64_t groups) {
  td_node *x = td_build_parameter(graph, F32_TYPE(1, 18, 18, groups * w->type.dims[1]));
  td_convolution convolution = {.window = {td_trivial_window, td_trivial_window}, .groups = groups};
  w = td_build_transpose(graph, w, (int64_t[]){2, 3, 1, 0});
  return scale(graph, td_build_convolve(graph, x, w, &convolution));
}

static td_node *convolved(td_graph *graph, td_node *w) {
  return convolve(graph, w, 1);
}

static td_node *in_groups(td_graph *graph, td_node *w) {
  return convolve(graph, w, 2);
}

static td_node *depthwise(td_graph *graph, td_node *w) {
  return convolve(graph, w, w->type.dims[0]);
}

typedef struct {
  const char *name;
  td_node *(*build)(td_graph *graph, td_node *w);
  td_type type;
  bool goes;
} weight_use;

static const weight_use uses[] = {
    {"f32", multiply, {TD_F32, 2, {33, 70}}, true},
    {"f64", transposed, {TD_F64, 2, {33, 70}}, true},
    {"f16", in_f32, {TD_F16, 2, {33, 70}}, true},
    {"bf16", transposed, {TD_BF16, 2, {33, 70}}, true},
    {"i8", in_i32, {TD_I8, 2, {32, 70}}, true},
    {"i8 of an odd depth", in_i32, {TD_I8, 2, {33, 70}}, true},
    {"i8 in f32", in_f32, {TD_I8, 2, {33, 70}}, true},
    {"transposed", transposed, {TD_F32, 2, {33, 70}}, true},
    {"reversed", reversed, {TD_F32, 2, {33, 70}}, true},
    {"by heads", by_heads, {TD_F32, 3, {33, 4, 18}}, true},
    {"scaled", scaled, {TD_F32, 2, {33, 70}}, true},
    {"sliced", sliced, {TD_F32, 2, {33, 60}}, true},
    {"sliced f16", sliced, {TD_F16, 2, {33, 60}}, true},
    {"sliced in each head", sliced, {TD_F32, 3, {4, 60, 5}}, true},
    {"tied", tied, {TD_F32, 2, {33, 70}}, true},
    {"convolved", convolved, {TD_F32, 4, {70, 5, 2, 3}}, true},
    {"in groups", in_groups, {TD_F32, 4, {70, 5, 2, 3}}, true},
    {"Winograd", convolved, {TD_F32, 4, {35, 32, 3, 3}}, true},
    {"depthwise", depthwise, {TD_F32, 4, {70, 1, 3, 3}}, true},
    {"rounded", through_bf16, {TD_F32, 2, {33, 70}}, false},
    {"wrapped", through_i8, {TD_I16, 2, {33, 70}}, false},
    {"too wide for f32", in_f32, {TD_I32, 2, {33, 70}}, false},
    {"negated", negated, {TD_F32, 2, {33, 70}}, false},
    {"cropped", cropped, {TD_F32, 2, {33, 70}}, false},
    {"sliced with a gap", sliced_with_a_gap, {TD_F32, 2, {33, 60}}, false},
    {"sliced in two types", in_two_types, {TD_F32, 2, {33, 60}}, false},
    {"all rows but one", first_rows, {TD_F32, 2, {33, 70}}, false},
};

/* ---- Planning and restoring ------------------------------------------------------------------ */

static uint8_t next_byte(uint64_t *seed) {
  return (uint8_t)random_between(seed, 0, 255);
}

/* Any bits, so with every kind of NaN. */
static td_weight *make_weight(const td_type *type) {
  td_blob *bytes = td_blob_create(td_type_bytes(type), &err);
  assert_non_null(bytes);
  uint64_t seed = 1;
  for (size_t i = 0; i < bytes->size; i++)
    ((uint8_t *)bytes->data)[i] = next_byte(&seed);
  td_weight *weight = td_weight_create(bytes, &err);
  td_blob_release(bytes);
  return weight;
}

static void assert_intact(td_weight *weight, const char *name) {
  td_blob *bytes = td_weight_read(weight, &err);
  assert_non_null(bytes);
  uint64_t seed = 1;
  for (size_t i = 0; i < bytes->size; i++)
    if (((uint8_t *)bytes->data)[i] != next_byte(&seed))
      fail_msg("%s: byte %zu has changed", name, i);
  assert_int_equal(bytes->references, td_weight_original(weight) ? 2 : 1);
  td_blob_release(bytes);
}

static void plan_and_forget(const weight_use *use, td_weight *weight, const td_kernels *kernels) {
  td_constants constants = {0};
  td_target target = {.kernels = kernels, .constants = &constants};
  td_graph *graph = td_graph_create(&err), *owner = td_graph_create(&err);
  assert_true(graph && owner);
  graph->store->shares_weights = true;
  td_graph_add_result(graph, use->build(graph, td_build_weight(graph, &use->type, weight)));
  if (!td_optimise(graph, kernels, false, &err) || !td_plan_graph(&target, graph, owner, &err))
    fail_msg("%s: %s", use->name, err.message);
  td_graph_destroy(graph);
  td_graph_destroy(owner);
  td_constants_free(&constants);
}

static void a_weight_goes_only_if_it_can_be_restored(void **state) {
  (void)state;
  for (size_t set = 0; td_usable_kernels(set); set++)
    for (const weight_use *use = uses; use < uses + TD_COUNT_OF(uses); use++) {
      td_weight *weight = make_weight(&use->type);
      plan_and_forget(use, weight, td_usable_kernels(set));
      if ((td_weight_original(weight) == NULL) != use->goes)
        fail_msg("%s on %s: the original %s", use->name, td_usable_kernels(set)->isa,
                 use->goes ? "stays" : "has gone");
      assert_intact(weight, use->name);
      td_weight_release(weight);
    }
}

static bool reads_stripe_once(const td_type *shape, const td_view *view, int64_t elements,
                              td_stripe stripe) {
  int reads[64] = {0};
  int64_t index[TD_MAX_RANK] = {0};
  do
    reads[view->offset + td_strided_offset(shape->rank, index, view->strides)]++;
  while (td_next_index(shape->rank, shape->dims, index));
  bool matches = elements % stripe.period == 0;
  for (int64_t i = 0; i < elements; i++) {
    int64_t place = i % stripe.period - stripe.start;
    matches &= reads[i] == (place >= 0 && place < stripe.length);
  }
  return matches;
}

static void a_stripe_is_just_what_its_view_reads(void **state) {
  (void)state;
  size_t stripes = 0;
  uint64_t seed = 1;
  for (int round = 0; round < 100000; round++) {
    td_type shape = {.rank = 3};
    td_view view = {.offset = random_between(&seed, 0, 2)};
    int64_t last = view.offset;
    for (int axis = 0; axis < shape.rank; axis++) {
      shape.dims[axis] = random_between(&seed, 1, 3);
      view.strides[axis] = random_between(&seed, -8, 8);
      int64_t reach = view.strides[axis] * (shape.dims[axis] - 1);
      view.offset -= reach < 0 ? reach : 0;
      last += reach < 0 ? -reach : reach;
    }
    int64_t elements = last + random_between(&seed, 1, 4);
    td_stripe stripe;
    if (!td_view_is_stripe(&shape, &view, (size_t)elements, &stripe))
      continue;
    assert_true(reads_stripe_once(&shape, &view, elements, stripe));
    stripes++;
  }
  assert_true(stripes > 1000);
}

/* ---- A whole model --------------------------------------------------------------------------- */

/* Multiplies by both halves of w, transposed. Each shape also folds other rows of w, and the absorb
 * pass evaluates one of its numbers. */
static const char program_text[] =
    "func.func @main(%w: tensor<48x24xf32>, %x: tensor<?x24xf32>) -> tensor<?x24xf32> {\n"
    "  %a = stablehlo.slice %w [0:24, 0:24] : (tensor<48x24xf32>) -> tensor<24x24xf32>\n"
    "  %b = stablehlo.slice %w [24:48, 0:24] : (tensor<48x24xf32>) -> tensor<24x24xf32>\n"
    "  %h = stablehlo.dot_general %x, %a, contracting_dims = [1] x [1]\n"
    "      : (tensor<?x24xf32>, tensor<24x24xf32>) -> tensor<?x24xf32>\n"
    "  %y = stablehlo.dot_general %h, %b, contracting_dims = [1] x [1]\n"
    "      : (tensor<?x24xf32>, tensor<24x24xf32>) -> tensor<?x24xf32>\n"
    "  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x24xf32>) -> tensor<i32>\n"
    "  %rows = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>\n"
    "  %columns = stablehlo.constant dense<24> : tensor<1xi32>\n"
    "  %shape = stablehlo.concatenate %rows, %columns, dim = 0\n"
    "      : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>\n"
    "  %one = stablehlo.slice %w [0:1, 0:1] : (tensor<48x24xf32>) -> tensor<1x1xf32>\n"
    "  %scale = stablehlo.dynamic_broadcast_in_dim %one, %shape, dims = [0, 1]\n"
    "      : (tensor<1x1xf32>, tensor<2xi32>) -> tensor<?x24xf32>\n"
    "  %scaled = stablehlo.multiply %y, %scale : tensor<?x24xf32>\n"
    "  %zeros = stablehlo.constant dense<0> : tensor<2xi32>\n"
    "  %ones = stablehlo.constant dense<1> : tensor<2xi32>\n"
    "  %top = stablehlo.real_dynamic_slice %w, %zeros, %shape, %ones\n"
    "      : (tensor<48x24xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<?x24xf32>\n"
    "  %squares = stablehlo.multiply %top, %top : tensor<?x24xf32>\n"
    "  %z = stablehlo.add %scaled, %squares : tensor<?x24xf32>\n"
    "  return %z : tensor<?x24xf32>\n"
    "}\n";

enum { WIDTH = 24, MOST_ROWS = 3 };
static float weights[2 * WIDTH][WIDTH], inputs[MOST_ROWS][WIDTH];

static td_model *create_model(td_engine *engine, bool reference) {
  td_tensor bound[2] = {{{TD_F32, 2, {2L * WIDTH, WIDTH}}, weights}};
  td_program *program = td_program_read(program_text, strlen(program_text), NULL, &err);
  td_model_options options = {.weights = bound, .max_plans = 1, .reference = reference};
  td_model *model = program ? td_model_create(engine, program, &options, &err) : NULL;
  if (!model)
    fail_msg("%s", err.message);
  return model;
}

/* Returns false if memory runs out. A wrong answer fails the test. */
static bool answers(td_model *model, int64_t rows, const td_tensor *expected) {
  td_tensor got;
  if (!td_model_run(model, &(td_tensor){{TD_F32, 2, {rows, WIDTH}}, inputs}, &got, NULL, &err)) {
    assert_int_equal(err.status, TD_NO_MEMORY);
    return false;
  }
  for (int64_t i = 0; i < rows * WIDTH; i++)
    assert_true(((float *)got.data)[i] == ((float *)expected->data)[i]);
  td_tensor_free(&got);
  return true;
}

static td_tensor answer_by_reference(td_engine *engine) {
  uint64_t seed = 1;
  for (int column = 0; column < WIDTH; column++) {
    for (int row = 0; row < 2 * WIDTH; row++)
      weights[row][column] = (float)RANDOM_CHOICE(&seed, -3, -2, 2, 3);
    for (int row = 0; row < MOST_ROWS; row++)
      inputs[row][column] = (float)random_between(&seed, -3, 3);
  }
  td_tensor expected;
  td_model *oracle = create_model(engine, true);
  assert_true(td_model_run(oracle, &(td_tensor){{TD_F32, 2, {MOST_ROWS, WIDTH}}, inputs}, &expected,
                           NULL, &err));
  td_model_destroy(oracle);
  return expected;
}

/* The first compile replaces the weight, and the second restores it. */
static void a_model_is_whole_after_any_allocation_fails(void **state) {
  (void)state;
  td_engine *engine = td_engine_create(&(td_engine_options){.threads = 1}, &err);
  td_tensor expected = answer_by_reference(engine);
  size_t charges = 0;
  for (bool has_failed = true; has_failed;) {
    td_model *model = create_model(engine, false);
    charges_until_failure = ++charges;
    answers(model, 1, &expected);
    answers(model, 2, &expected);
    has_failed = stop_failing();
    for (int64_t rows = MOST_ROWS; rows > 0; rows--)
      assert_true(answers(model, rows, &expected));
    td_model_destroy(model);
  }
  assert_true(charges > 50);
  td_tensor_free(&expected);
  td_engine_destroy(engine);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_teardown(a_weight_goes_only_if_it_can_be_restored, nothing_is_left),
      cmocka_unit_test(a_stripe_is_just_what_its_view_reads),
      cmocka_unit_test_teardown(a_model_is_whole_after_any_allocation_fails, nothing_is_left),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
