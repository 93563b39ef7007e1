/* Products of every type in thin, sparse and dilated shapes, against the reference evaluator. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "engine/graph/view.h"
#include "tests/support/plans.h"

static td_dtype any_dtype(uint64_t *seed) {
  return (td_dtype)RANDOM_CHOICE(seed, TD_F32, TD_F32, TD_F32, TD_F64, TD_F64, TD_I32, TD_I64,
                                 TD_U32, TD_U64, TD_I8, TD_U16, TD_BOOL, TD_C64, TD_C128);
}

static td_dtype float_dtype(uint64_t *seed) {
  return (td_dtype)RANDOM_CHOICE(seed, TD_F32, TD_F32, TD_F64);
}

/* An input or a weight. At times two of its axes are swapped, or one is reversed, cut or repeated.
 */
static td_node *operand(td_graph *graph, td_type type, bool may_be_constant, uint64_t *seed) {
  int64_t a = random_between(seed, 0, type.rank - 1), b = random_between(seed, 0, type.rank - 1);
  enum { SWAPPED, REVERSED, CUT, REPEATED };
  int64_t change = RANDOM_CHOICE(seed, SWAPPED, SWAPPED, SWAPPED, REVERSED, CUT, REPEATED, -1, -1);
  td_type stored = type;
  if (change == SWAPPED) {
    stored.dims[a] = type.dims[b];
    stored.dims[b] = type.dims[a];
  }
  stored.dims[a] = change == REPEATED ? 1 : stored.dims[a] + (change == CUT);
  td_node *x = may_be_constant && random_between(seed, 0, 2) == 0
                   ? random_weights(graph, &stored, seed)
                   : td_build_parameter(graph, &stored);
  if (change == REVERSED)
    return td_build_reverse(graph, x, &(td_axes){1, {a}});
  if (change == CUT)
    return td_build_slice_axis(graph, x, a, 1, stored.dims[a]);
  if (change != SWAPPED)
    return td_build_broadcast(graph, x, &type, NULL);
  int64_t order[TD_MAX_RANK];
  for (int axis = 0; axis < type.rank; axis++)
    order[axis] = axis;
  order[a] = b;
  order[b] = a;
  return td_build_transpose(graph, x, order);
}

/* ---- Contractions ---------------------------------------------------------------------------- */

static td_node *contract(td_graph *graph, td_dtype dtype, int64_t items, int64_t rows,
                         int64_t depth, int64_t columns, uint64_t *seed) {
  int64_t outer = items > 1 ? random_between(seed, 1, 2) : 1;
  td_node *lhs = operand(graph, (td_type){dtype, 4, {outer, items, rows, depth}}, false, seed);
  td_node *rhs = operand(graph, (td_type){dtype, 4, {outer, items, depth, columns}}, true, seed);
  return td_build_contract(graph, lhs, rhs);
}

static td_node *build_any_contraction(td_graph *graph, uint64_t *seed) {
  int64_t rows = RANDOM_CHOICE(seed, 1, 2, 3, 7, 20, 37);
  int64_t depth = RANDOM_CHOICE(seed, 1, 3, 16, 33, 70);
  int64_t columns = RANDOM_CHOICE(seed, 1, 2, 5, 17, 40, 70);
  return contract(graph, any_dtype(seed), RANDOM_CHOICE(seed, 1, 1, 2), rows, depth, columns, seed);
}

static td_node *build_tiny_matrices(td_graph *graph, uint64_t *seed) {
  td_dtype dtype = any_dtype(seed);
  int64_t many = RANDOM_CHOICE(seed, 16, 45, 300), few = random_between(seed, 1, 4);
  int64_t depth = RANDOM_CHOICE(seed, 1, 2, 3, 4, 8, 9), columns = random_between(seed, 1, 4);
  return random_between(seed, 0, 2) ? contract(graph, dtype, many, few, depth, columns, seed)
                                    : contract(graph, dtype, few, many, depth, columns, seed);
}

/* Long enough along one axis for several blocks, or for several parts. */
static td_node *build_long_contraction(td_graph *graph, uint64_t *seed) {
  int64_t sizes[] = {random_between(seed, 1, 3), random_between(seed, 1, 3),
                     random_between(seed, 1, 3)};
  int64_t axis = RANDOM_CHOICE(seed, 0, 1, 1, 2);
  sizes[axis] = axis == 1 ? RANDOM_CHOICE(seed, 600, 9001, 40000) : 5003;
  return contract(graph, float_dtype(seed), 1, sizes[0], sizes[1], sizes[2], seed);
}

/* A band around the diagonal, as in resizing. */
static td_node *build_sparse_product(td_graph *graph, uint64_t *seed) {
  td_type *shape = F32_TYPE(random_between(seed, 90, 130), random_between(seed, 90, 130));
  td_node *distance = td_build_binary(graph, TD_OP_SUBTRACT, td_build_iota(graph, shape, 0),
                                      td_build_iota(graph, shape, 1));
  td_node *band =
      td_build_with_number(graph, TD_OP_MIN, td_build_unary(graph, TD_OP_ABS, distance), 3);
  band = td_build_with_number(graph, TD_OP_SUBTRACT, band, 3);
  td_node *x =
      operand(graph, *F32_TYPE(RANDOM_CHOICE(seed, 33, 64, 70), shape->dims[0]), false, seed);
  td_node *y = td_build_contract(graph, x, band);
  return random_between(seed, 0, 1) ? td_build_with_number(graph, TD_OP_MAX, y, 0) : y;
}

/* ---- Convolutions ---------------------------------------------------------------------------- */

typedef struct {
  td_dtype dtype;
  int rank;
  int64_t images, groups, depth, features; /* the last two of one group */
  int64_t sizes[5];                        /* of the input */
  td_window_axis windows[5];
} convolution_case;

static td_node *convolve(td_graph *graph, const convolution_case *c, uint64_t *seed) {
  td_type input = {c->dtype, c->rank + 2, {c->images}};
  td_type weights = input;
  td_convolution convolution = {.groups = c->groups};
  for (int axis = 0; axis < c->rank; axis++) {
    input.dims[axis + 1] = c->sizes[axis];
    weights.dims[axis] = c->windows[axis].size;
    convolution.window[axis] = c->windows[axis];
  }
  input.dims[c->rank + 1] = c->groups * c->depth;
  weights.dims[c->rank] = c->depth;
  weights.dims[c->rank + 1] = c->groups * c->features;
  td_node *x = operand(graph, input, false, seed);
  return td_build_convolve(graph, x, operand(graph, weights, true, seed), &convolution);
}

static td_window_axis random_window(uint64_t *seed, int64_t most_taps) {
  td_window_axis window = {.size = random_between(seed, 1, most_taps), .input_dilation = 1};
  window.stride = RANDOM_CHOICE(seed, 1, 1, 1, 2, 3);
  window.dilation = RANDOM_CHOICE(seed, 1, 1, 1, 2, 3);
  window.pad_low = RANDOM_CHOICE(seed, 0, 0, 1, 2, 5, -1);
  window.pad_high = RANDOM_CHOICE(seed, 0, 0, 1, 4, -1);
  return window;
}

static convolution_case few_channels(uint64_t *seed, td_dtype dtype, int rank) {
  convolution_case c = {dtype, rank, .images = random_between(seed, 1, 2)};
  c.groups = RANDOM_CHOICE(seed, 1, 1, 1, 2, 19);
  c.depth = random_between(seed, 1, 3);
  c.features = c.groups > 2 ? 1 : RANDOM_CHOICE(seed, 1, 1, 3, 5, 33);
  return c;
}

static td_node *build_filter(td_graph *graph, uint64_t *seed) {
  td_dtype dtype = any_dtype(seed);
  convolution_case c = few_channels(seed, dtype, (int)RANDOM_CHOICE(seed, 1, 1, 2, 3));
  int64_t long_axis = random_between(seed, 0, c.rank - 1);
  for (int axis = 0; axis < c.rank; axis++) {
    td_window_axis *window = &c.windows[axis];
    *window = random_window(seed, c.rank == 1 ? 40 : 5 - c.rank);
    c.sizes[axis] = window->size * window->dilation + 2;
    c.sizes[axis] += axis == long_axis ? RANDOM_CHOICE(seed, 9, 30, 90 / c.rank) : 0;
  }
  return convolve(graph, &c, seed);
}

static td_node *build_weight_gradient(td_graph *graph, uint64_t *seed) {
  td_dtype dtype = float_dtype(seed);
  convolution_case c = few_channels(seed, dtype, 2);
  c.images = RANDOM_CHOICE(seed, 1, 3, 6);
  for (int axis = 0; axis < c.rank; axis++) {
    td_window_axis *window = &c.windows[axis];
    *window = random_window(seed, 1);
    window->size = random_between(seed, 8, 15);
    c.sizes[axis] = window->size * window->dilation + 2;
  }
  return convolve(graph, &c, seed);
}

static td_node *build_transposed(td_graph *graph, uint64_t *seed) {
  td_dtype dtype = random_between(seed, 0, 3) ? TD_F32 : any_dtype(seed);
  convolution_case c = few_channels(seed, dtype, (int)RANDOM_CHOICE(seed, 1, 1, 2, 2, 3));
  for (int axis = 0; axis < c.rank; axis++) {
    c.windows[axis] = random_window(seed, 9 / c.rank);
    c.windows[axis].input_dilation = random_between(seed, 1, 6 / c.rank);
    c.sizes[axis] = random_between(seed, 1, 12 / c.rank);
  }
  return convolve(graph, &c, seed);
}

/* ---- Tests ----------------------------------------------------------------------------------- */

typedef struct {
  graph_builder *build;
  uint64_t seeds;
  const char *kernel; /* that many of the plans must have */
} property;

static void is_exact_on_tuned_kernels(void **state) {
  const property *tested = *state;
  uint64_t seeds = seed_count(tested->seeds), with_kernel = 0;
  for (uint64_t seed = 0; seed < seeds; seed++) {
    plan_summary plan = check_against_reference(tested->build, seed, 0);
    assert_null(strstr(plan.kernels, "reference:contract"));
    assert_null(strstr(plan.kernels, "reference:convolve"));
    with_kernel += strstr(plan.kernels, tested->kernel) != NULL;
  }
  assert_true(3 * with_kernel >= seeds);
}

static td_node *build_upsampling(td_graph *graph, uint64_t *seed) {
  td_window_axis window = {5, 1, 1, 4, 4, 4};
  convolution_case c = {TD_F32, 2, 1, 1, 8, 32, {6, 6}, {window, window}};
  return convolve(graph, &c, seed);
}

static void a_transposed_convolution_multiplies_no_holes(void **state) {
  (void)state;
  double with_holes = 2.0 * (25 * 25 * 32) * (5 * 5 * 8);
  assert_true(check_against_reference(build_upsampling, 0, 0).flops < with_holes / 10);
}

static td_node *build_long_dot(td_graph *graph, uint64_t *seed) {
  (void)seed;
  td_node *row = td_build_parameter(graph, F32_TYPE(1, 300000));
  return td_build_contract(graph, row, td_build_parameter(graph, F32_TYPE(300000, 1)));
}

static void a_long_dot_needs_little_memory(void **state) {
  (void)state;
  assert_true(check_against_reference(build_long_dot, 0, 0).arena_size < 4096);
}

/* Three times y = (2 * matrix) @ y, where only y changes. */
static td_node *build_power_iteration(td_graph *graph, uint64_t *seed) {
  (void)seed;
  td_node *matrix = td_build_parameter(graph, F32_TYPE(40, 40));
  td_node *initial[] = {td_build_integer(graph, &(td_type){.dtype = TD_I32}, 0),
                        td_build_parameter(graph, F32_TYPE(40, 1))};
  td_graph *condition = td_build_body(graph), *body = td_build_body(graph);
  td_node *count = td_build_parameter(condition, &initial[0]->type);
  td_build_parameter(condition, &initial[1]->type);
  td_graph_add_result(condition, td_build_with_number(condition, TD_OP_LT, count, 3));
  count = td_build_parameter(body, &initial[0]->type);
  td_node *y = td_build_parameter(body, &initial[1]->type);
  td_graph_add_result(body, td_build_with_number(body, TD_OP_ADD, count, 1));
  td_graph_add_result(
      body, td_build_contract(body, td_build_with_number(body, TD_OP_MULTIPLY, matrix, 2), y));
  return td_build_result(graph, td_build_while(graph, initial, 2, condition, body), 1);
}

static void an_operand_that_never_changes_is_computed_before_its_loop(void **state) {
  (void)state;
  assert_memory_equal(check_against_reference(build_power_iteration, 0, 0).kernels, "map ", 4);
}

#define PROPERTY(builder, ...)                                          \
  {                                                                     \
#builder, is_exact_on_tuned_kernels, .initial_state = &(property) { \
      builder, __VA_ARGS__                                              \
    }                                                                   \
  }

int main(void) {
  const struct CMUnitTest tests[] = {
      PROPERTY(build_any_contraction, 300, "gemm_thin"),
      PROPERTY(build_tiny_matrices, 240, "gemm_thin"),
      PROPERTY(build_long_contraction, 30, "gemm_thin"),
      PROPERTY(build_sparse_product, 9, "sparse"),
      PROPERTY(build_filter, 200, "conv_thin"),
      PROPERTY(build_weight_gradient, 40, "conv_thin"),
      PROPERTY(build_transposed, 300, "conv"),
      cmocka_unit_test(a_transposed_convolution_multiplies_no_holes),
      cmocka_unit_test(an_operand_that_never_changes_is_computed_before_its_loop),
      cmocka_unit_test(a_long_dot_needs_little_memory)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
