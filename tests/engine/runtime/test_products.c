/* Product methods, matrix products, convolutions and pools of awkward sizes, against the reference
 * evaluator. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "engine/graph/evaluate.h"
#include "engine/kernels/product_method.h"
#include "tests/support/plans.h"

/* Sizes on either side of the vector, tile, panel and block boundaries. */
static int64_t awkward_width(uint64_t *seed) {
  return RANDOM_CHOICE(seed, 1, 2, 3, 7, 8, 15, 16, 17, 31, 33, 48, 63, 64, 65, 130);
}

static td_node *input_or_weights(td_graph *graph, const td_type *type, uint64_t *seed) {
  return random_between(seed, 0, 2) ? random_weights(graph, type, seed)
                                    : td_build_parameter(graph, type);
}

/* Any of scale, bias, residual and bounds, and at times something that a tile cannot do. */
static td_node *add_epilogue(td_graph *graph, td_node *x, uint64_t *seed) {
  assert_non_null(x);
  int64_t parts = random_between(seed, 0, 31);
  td_type line = {x->type.dtype, 1, {x->type.dims[x->type.rank - 1]}};
  td_node *bias = random_weights(graph, &line, seed);
  graph->store->shares_weights = parts % 4 != 1; /* which keeps the scale out of the weights */
  if (parts % 3 == 1)
    x = td_build_binary(graph, TD_OP_MULTIPLY, x, td_build_broadcast(graph, bias, &x->type, NULL));
  if (parts & 1)
    x = td_build_binary(graph, TD_OP_ADD, x, td_build_broadcast(graph, bias, &x->type, NULL));
  if (parts & 2)
    x = td_build_binary(graph, TD_OP_ADD, td_build_parameter(graph, &x->type), x);
  if (parts & 4)
    x = td_build_binary(graph, TD_OP_MAX, x, td_build_like(graph, x, 0));
  if (parts & 8)
    x = td_build_binary(graph, TD_OP_MIN, td_build_like(graph, x, 6), x);
  if (parts & 16)
    x = td_build_binary(graph, TD_OP_SUBTRACT, td_build_unary(graph, TD_OP_ABS, x),
                        td_build_parameter(graph, &x->type));
  return x;
}

static td_node *build_matrix_product_in(td_graph *graph, uint64_t *seed, td_dtype dtype) {
  int64_t batch = RANDOM_CHOICE(seed, 1, 1, 3);
  int64_t rows = RANDOM_CHOICE(seed, 1, 2, 3, 4, 5, 6, 7, 13, 50, 270);
  int64_t depth = rows < 50 ? RANDOM_CHOICE(seed, 1, 5, 64, 641, 1300) : RANDOM_CHOICE(seed, 1, 9);
  int64_t columns = awkward_width(seed);
  int64_t lhs_summed = random_between(seed, 1, 2);
  int64_t rhs_summed = random_between(seed, 1, 2);
  td_type lhs_type = {dtype, 3, {batch, rows, rows}};
  td_type rhs_type = {dtype, 3, {batch, columns, columns}};
  lhs_type.dims[lhs_summed] = rhs_type.dims[rhs_summed] = depth;
  td_node *lhs = td_build_parameter(graph, &lhs_type);
  td_node *rhs = input_or_weights(graph, &rhs_type, seed);
  td_dot_axes axes = {{1, {0}}, {1, {0}}, {1, {lhs_summed}}, {1, {rhs_summed}}};
  return add_epilogue(graph, td_build_dot(graph, lhs, rhs, &axes), seed);
}

static td_node *build_matrix_product(td_graph *graph, uint64_t *seed) {
  return build_matrix_product_in(graph, seed, TD_F32);
}

/* The input is made large enough for at least one position. */
static td_window_axis random_window(uint64_t *seed, int64_t *input_size) {
  td_window_axis window = {.size = random_between(seed, 1, 3)};
  window.stride = RANDOM_CHOICE(seed, 1, 1, 2, 3);
  window.dilation = RANDOM_CHOICE(seed, 1, 1, 2);
  window.input_dilation = RANDOM_CHOICE(seed, 1, 1, 1, 2);
  window.pad_low = RANDOM_CHOICE(seed, 0, 0, 1, 2, -1);
  window.pad_high = RANDOM_CHOICE(seed, 0, 1, 3);
  *input_size = window.size * window.dilation + random_between(seed, 1, *input_size);
  return window;
}

static td_node *build_convolution_with(td_graph *graph, uint64_t *seed, td_dtype dtype,
                                       int64_t groups, int64_t depth, int64_t width) {
  static const int64_t longest_axis[] = {[1] = 60, [2] = 6, [3] = 1}; /* by the spatial rank */
  int spatial_rank = (int)RANDOM_CHOICE(seed, 1, 2, 2, 3);
  td_type input = {dtype, spatial_rank + 2, {random_between(seed, 1, 2)}};
  td_type weights = input;
  td_convolution convolution = {.groups = groups};
  for (int axis = 0; axis < spatial_rank; axis++) {
    input.dims[axis + 1] = longest_axis[spatial_rank];
    convolution.window[axis] = random_window(seed, &input.dims[axis + 1]);
    weights.dims[axis] = convolution.window[axis].size;
  }
  input.dims[spatial_rank + 1] = groups * depth;
  weights.dims[spatial_rank] = depth;
  weights.dims[spatial_rank + 1] = groups * width;
  td_node *x = td_build_parameter(graph, &input);
  td_node *w = input_or_weights(graph, &weights, seed);
  return add_epilogue(graph, td_build_convolve(graph, x, w, &convolution), seed);
}

static td_node *build_convolution_in(td_graph *graph, uint64_t *seed, td_dtype dtype) {
  int64_t groups = RANDOM_CHOICE(seed, 1, 1, 2);
  int64_t depth = RANDOM_CHOICE(seed, 1, 3, 5, 17, 80);
  return build_convolution_with(graph, seed, dtype, groups, depth,
                                depth > 5 ? RANDOM_CHOICE(seed, 3, 9) : awkward_width(seed));
}

static td_node *build_convolution(td_graph *graph, uint64_t *seed) {
  return build_convolution_in(graph, seed, TD_F32);
}

static td_node *build_product_in_f64(td_graph *graph, uint64_t *seed) {
  int64_t kind = random_between(seed, 0, 6);
  if (kind == 0)
    return build_convolution_with(graph, seed, TD_F64, RANDOM_CHOICE(seed, 2, 9), 1, 1);
  return kind % 2 ? build_matrix_product_in(graph, seed, TD_F64)
                  : build_convolution_in(graph, seed, TD_F64);
}

static void products_in_f64_are_exact_on_tuned_kernels(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < seed_count(80); seed++) {
    plan_summary plan = check_against_reference(build_product_in_f64, seed, 0);
    assert_null(strstr(plan.kernels, "reference"));
  }
}

/* Lines long enough for several strips and runs, with each window that the kernel slides. */
static td_node *build_wide_depthwise(td_graph *graph, uint64_t *seed) {
  int64_t channels = RANDOM_CHOICE(seed, 3, 16, 21);
  td_convolution convolution = {.window = {td_trivial_window, td_trivial_window},
                                .groups = channels};
  convolution.window[1].stride = random_between(seed, 1, 2);
  convolution.window[1].input_dilation = RANDOM_CHOICE(seed, 1, 1, 1, 2);
  convolution.window[0].pad_high = convolution.window[1].pad_low = random_between(seed, 0, 3);
  int64_t length = RANDOM_CHOICE(seed, 9, 17, 150);
  td_node *x = td_build_parameter(graph, F32_TYPE(1, 2, length, channels));
  td_node *w =
      input_or_weights(graph, F32_TYPE(2, RANDOM_CHOICE(seed, 3, 5, 7, 9), 1, channels), seed);
  return add_epilogue(graph, td_build_convolve(graph, x, w, &convolution), seed);
}

static td_node *build_depthwise(td_graph *graph, uint64_t *seed) {
  return build_convolution_with(graph, seed, TD_F32, awkward_width(seed), 1, 1);
}

/* x of a narrow type, at the scale of its whole range, widened as a quantised model would. */
static td_node *widened(td_graph *graph, td_node *x, td_dtype narrow, td_dtype wide) {
  td_node *scaled = td_build_binary(graph, TD_OP_MULTIPLY, x, td_build_like(graph, x, 42));
  x = td_build_convert(graph, td_build_convert(graph, scaled, narrow), wide);
  return wide == TD_I32 ? td_build_binary(graph, TD_OP_SUBTRACT, x, td_build_like(graph, x, 100))
                        : x;
}

static td_node *build_narrow_product(td_graph *graph, uint64_t *seed) {
  td_dtype narrow = (td_dtype)RANDOM_CHOICE(seed, TD_BF16, TD_I8, TD_U8);
  td_dtype wide =
      narrow == TD_BF16 ? TD_F32 : (td_dtype)RANDOM_CHOICE(seed, TD_I32, TD_I32, narrow);
  int64_t groups = wide == TD_I32 ? RANDOM_CHOICE(seed, 1, 1, 5) : 1;
  int64_t depth = RANDOM_CHOICE(seed, 1, 2, 7, 34);
  int64_t columns = groups > 1 ? groups : awkward_width(seed);
  bool convolves = groups > 1 || random_between(seed, 0, 1);
  td_convolution convolution = {.window = {td_trivial_window}, .groups = groups};
  convolution.window[0].pad_low = 1;
  td_node *x =
      widened(graph, td_build_parameter(graph, F32_TYPE(3, 13, groups * depth)), narrow, wide);
  td_node *w =
      widened(graph, input_or_weights(graph, F32_TYPE(3, depth, columns), seed), narrow, wide);
  td_node *sums =
      convolves ? td_build_convolve(graph, x, w, &convolution) : td_build_contract(graph, x, w);
  return td_build_binary(graph, TD_OP_ADD, td_build_convert(graph, sums, TD_F32),
                         td_build_parameter(graph, F32_TYPE(3, convolves ? 12 : 13, columns)));
}

static void narrow_products_are_exact_on_tuned_kernels(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < seed_count(80); seed++) {
    plan_summary plan = check_against_reference(build_narrow_product, seed, 0);
    assert_null(strstr(plan.kernels, "contract"));
    assert_null(strstr(plan.kernels, "convolve"));
  }
}

static td_node *build_winograd(td_graph *graph, uint64_t *seed) {
  td_type input = {TD_F32, 4, {RANDOM_CHOICE(seed, 1, 1, 2)}};
  td_convolution convolution = {.window = {td_trivial_window, td_trivial_window}, .groups = 1};
  for (int axis = 0; axis < 2; axis++) {
    input.dims[1 + axis] = RANDOM_CHOICE(seed, 15, 16, 16, 17, 24);
    convolution.window[axis].pad_low = random_between(seed, -1, 1);
    convolution.window[axis].pad_high = random_between(seed, 1, 2);
  }
  input.dims[3] = RANDOM_CHOICE(seed, 32, 35);
  td_node *x = td_build_parameter(graph, &input);
  td_node *weights =
      random_weights(graph, F32_TYPE(3, 3, input.dims[3], RANDOM_CHOICE(seed, 32, 67)), seed);
  x = add_epilogue(graph, td_build_convolve(graph, x, weights, &convolution), seed);
  /* Sums reach the hundreds, so the tolerance is taken from there, whatever a bound makes of them.
   */
  return td_build_binary(graph, TD_OP_ADD, x, td_build_like(graph, x, 200));
}

/* The last row and column are infinite, and the convolution's padding crops them. */
static td_node *build_cropping_winograd(td_graph *graph, uint64_t *seed) {
  td_convolution convolution = {.window = {td_trivial_window, td_trivial_window}, .groups = 1};
  convolution.window[0].pad_high = convolution.window[1].pad_high = -1;
  td_node *x = td_build_pad(graph, td_build_parameter(graph, F32_TYPE(1, 16, 16, 32)),
                            td_build_float(graph, &(td_type){.dtype = TD_F32}, __builtin_inf()),
                            &(td_padding){.high = {0, 1, 1, 0}});
  return td_build_convolve(graph, x, random_weights(graph, F32_TYPE(3, 3, 32, 32), seed),
                           &convolution);
}

static void winograd_is_within_its_rounding(void **state) {
  (void)state;
  assert_non_null(
      strstr(check_against_reference(build_cropping_winograd, 0, 2e-5).kernels, "winograd"));
  for (uint64_t seed = 0; seed < seed_count(16); seed++)
    assert_memory_equal(check_against_reference(build_winograd, seed, 2e-5).kernels, "winograd", 8);
}

static td_node *build_pool(td_graph *graph, uint64_t *seed) {
  td_scalar_op op = (td_scalar_op)RANDOM_CHOICE(seed, TD_OP_ADD, TD_OP_MAX, TD_OP_MIN);
  td_type type = {RANDOM_CHOICE(seed, TD_F32, TD_F32, TD_I32), 4, {2, 9, 9, 9}};
  td_window_axis window[4] = {td_trivial_window, td_trivial_window, td_trivial_window,
                              td_trivial_window};
  int64_t channel_axis = RANDOM_CHOICE(seed, 1, 3);
  for (int axis = 1; axis < 4; axis++)
    if (axis == channel_axis)
      type.dims[axis] = awkward_width(seed);
    else
      window[axis] = random_window(seed, &type.dims[axis]);
  td_node *x = td_build_parameter(graph, &type);
  td_node *identity = td_build_identity(graph, op, type.dtype);
  return td_build_result(
      graph,
      td_build_window(graph, &x, &identity, 1, window, td_build_combiner(graph, op, type.dtype)),
      0);
}

static td_node *build_reduction(td_graph *graph, uint64_t *seed) {
  td_scalar_op op = (td_scalar_op)RANDOM_CHOICE(seed, TD_OP_ADD, TD_OP_MAX, TD_OP_MIN);
  td_type type = {
      RANDOM_CHOICE(seed, TD_F32, TD_F32, TD_I32, TD_I16), 3, {random_between(seed, 1, 3)}};
  type.dims[1] = awkward_width(seed);
  type.dims[2] = type.dims[1] < 4 ? 4099 : awkward_width(seed);
  td_axes axes = {0};
  for (int64_t axis = 0, chosen = random_between(seed, 1, 7); axis < 3; axis++)
    if (chosen >> axis & 1)
      axes.at[axes.count++] = axis;
  return td_build_reduce_with(graph, op, td_build_parameter(graph, &type), &axes);
}

/* ---- Each method on its own ------------------------------------------------------------------ */

static td_error err;

/* Floats are small whole numbers, whose sums are exact in any order. Integers take their whole
 * range, and their sums wrap. */
static td_tensor random_matrix(td_dtype dtype, size_t rows, size_t columns, uint64_t *seed) {
  td_tensor matrix;
  assert_true(
      td_tensor_alloc(&matrix, &(td_type){dtype, 2, {(int64_t)rows, (int64_t)columns}}, &err));
  td_dtype part = td_dtype_part(dtype);
  for (size_t at = 0; at < td_type_bytes(&matrix.type); at += td_dtype_size(part)) {
    char *element = (char *)matrix.data + at;
    if (td_dtype_is(part, TD_FLOAT))
      td_store_float(part, element, (double)random_between(seed, -9, 9));
    else /* the factor spreads the random bits over all 64 */
      td_store_integer(part, element, (int64_t)(next_random(seed) * 0x9e3779b97f4a7c15U));
  }
  return matrix;
}

enum { INPUTS, WEIGHTS, STORED_SUMS, OPERANDS };

/* One call of a kernel. The weights are a strided view of their tensor. */
typedef struct {
  td_tensor operands[OPERANDS];
  td_matrix weights;
  td_panel_call panel;
} method_case;

static size_t random_size(uint64_t *seed, size_t most) {
  return (size_t)random_between(seed, 1, (int64_t)most);
}

static method_case random_case(const td_product_method *method, uint64_t *seed) {
  method_case c = {0};
  td_panel_call *panel = &c.panel;
  panel->rows = random_size(seed, 2 * method->tile_rows + 1);
  panel->columns = random_size(seed, method->panel_width);
  panel->taps = random_size(seed, 3);
  panel->depth = method->depth_step * random_size(seed, 19);
  panel->subtotal_terms = method->depth_step * random_size(seed, 12);
  panel->resume = random_between(seed, 0, 1);
  size_t terms = panel->taps * panel->depth;
  ptrdiff_t spacing = (ptrdiff_t)RANDOM_CHOICE(seed, 1, 1, 2);
  bool is_transposed = random_between(seed, 0, 1);
  c.operands[INPUTS] = random_matrix(method->inputs, panel->rows, terms, seed);
  c.operands[WEIGHTS] =
      random_matrix(method->weights, terms * panel->columns, (size_t)spacing, seed);
  c.operands[STORED_SUMS] = random_matrix(method->sums, panel->rows, panel->columns, seed);
  c.weights = (td_matrix){.data = c.operands[WEIGHTS].data,
                          .row_stride = spacing * (ptrdiff_t)(is_transposed ? 1 : panel->columns),
                          .column_stride = spacing * (ptrdiff_t)(is_transposed ? terms : 1),
                          .rows = terms,
                          .columns = panel->columns};
  return c;
}

static td_tensor multiply_by_reference(const td_product_method *method, const method_case *c) {
  td_graph *graph = td_graph_create(&err);
  assert_non_null(graph);
  td_node *values[OPERANDS];
  for (size_t i = 0; i < OPERANDS; i++)
    values[i] =
        td_build_convert(graph, td_build_parameter(graph, &c->operands[i].type), method->sums);
  td_type shape = {.rank = 2, .dims = {(int64_t)c->weights.rows, (int64_t)c->weights.columns}};
  td_view view = {.strides = {c->weights.row_stride, c->weights.column_stride}};
  td_node *sums = td_build_contract(graph, values[INPUTS],
                                    td_build_view(graph, values[WEIGHTS], &shape, &view));
  if (c->panel.resume)
    sums = td_build_binary(graph, TD_OP_ADD, sums, values[STORED_SUMS]);
  td_graph_add_result(graph, sums);
  td_tensor expected = {0};
  assert_true(td_graph_ok(graph, &err) &&
              td_evaluate_graph(graph, c->operands, &expected, 0, &err));
  td_graph_destroy(graph);
  return expected;
}

static void multiply_on_unit(const td_product_method *method, td_panel_call *panel) {
  const td_matrix_unit *unit = method->unit;
  void *packed = td_memory_alloc(unit->packed_size(panel->rows, panel->taps * panel->depth), &err);
  assert_non_null(packed);
  unit->acquire();
  unit->pack_inputs(packed, panel);
  panel->packed_inputs = packed;
  method->multiply(panel);
  unit->release();
  td_memory_free(packed);
}

/* Leaves the results in the stored sums. */
static void multiply_by_method(const td_product_method *method, const method_case *c) {
  td_panel_call panel = c->panel;
  size_t width = td_round_up(panel.columns, method->column_step);
  size_t count = c->weights.rows * width;
  size_t input_size = td_dtype_size(method->inputs);
  void *packed = td_memory_alloc(count * td_dtype_size(method->weights), &err);
  void *widened_weights = td_memory_alloc(count * input_size, &err);
  const void **table = td_memory_alloc(panel.taps * panel.rows * sizeof *table, &err);
  assert_true(packed && widened_weights && table);

  method->pack(packed, width, &c->weights);
  td_narrow_block block = {.panel = packed, .width = width, .terms = c->weights.rows};
  if (method->widen)
    method->widen(widened_weights, &block);
  for (size_t tap = 0; tap < panel.taps; tap++)
    for (size_t row = 0; row < panel.rows; row++)
      table[tap * panel.rows + row] =
          (char *)c->operands[INPUTS].data + (row * panel.taps + tap) * panel.depth * input_size;
  panel.inputs = table;
  panel.tap_stride = panel.rows;
  panel.weights = method->widen ? widened_weights : packed;
  panel.out = c->operands[STORED_SUMS].data;
  panel.out_stride = panel.columns;
  if (method->unit)
    multiply_on_unit(method, &panel);
  else
    method->multiply(&panel);

  td_memory_free(packed);
  td_memory_free(widened_weights);
  td_memory_free(table);
}

static void check_method(const td_kernels *kernels, const td_product_method *method,
                         uint64_t seed) {
  uint64_t state = seed;
  method_case c = random_case(method, &state);
  td_tensor expected = multiply_by_reference(method, &c);
  multiply_by_method(method, &c);
  td_dtype part = td_dtype_part(method->sums);
  size_t size = td_dtype_size(part);
  for (size_t i = 0; i < td_type_bytes(&expected.type) / size; i++) {
    const char *got = (char *)c.operands[STORED_SUMS].data + i * size;
    const char *wanted = (char *)expected.data + i * size;
    bool is_equal = td_dtype_is(part, TD_FLOAT)
                        ? td_load_float(part, got) == td_load_float(part, wanted)
                        : td_load_integer(part, got) == td_load_integer(part, wanted);
    if (!is_equal)
      fail_msg("seed %d: element %zu is wrong for \"%s\" on %s", (int)seed, i, method->name,
               kernels->isa);
  }
  td_tensor_free(&expected);
  for (size_t i = 0; i < OPERANDS; i++)
    td_tensor_free(&c.operands[i]);
}

/* On any bits, so with every kind of NaN. What lies between the weights must stay as it is. */
static void check_unpacking(const td_kernels *kernels, const td_product_method *method,
                            uint64_t seed) {
  uint64_t state = seed;
  method_case c = random_case(method, &state);
  const td_matrix *in = &c.weights;
  size_t element_size = td_dtype_size(method->weights);
  size_t size = td_type_bytes(&c.operands[WEIGHTS].type);
  size_t width = td_round_up(in->columns, method->column_step);
  uint8_t *original = c.operands[WEIGHTS].data;
  uint8_t *unpacked = td_memory_alloc(size, &err);
  void *packed = td_memory_alloc(in->rows * width * element_size, &err);
  assert_true(unpacked && packed);
  size_t spacing = (size_t)c.operands[WEIGHTS].type.dims[1];
  for (size_t i = 0; i < size; i++) {
    original[i] = (uint8_t)random_between(&state, 0, 255);
    unpacked[i] = i / element_size % spacing ? original[i] : (uint8_t)~original[i];
  }
  method->pack(packed, width, in);
  method->unpack(
      packed, width,
      &(td_writable_matrix){unpacked, in->row_stride, in->column_stride, in->rows, in->columns});
  if (memcmp(unpacked, original, size) != 0)
    fail_msg("seed %d: \"%s\" unpacks wrongly on %s", (int)seed, method->name, kernels->isa);
  td_memory_free(packed);
  td_memory_free(unpacked);
  for (size_t i = 0; i < OPERANDS; i++)
    td_tensor_free(&c.operands[i]);
}

typedef void method_check(const td_kernels *kernels, const td_product_method *method,
                          uint64_t seed);

/* test_narrow_weights.c has those that take codes. */
static void check_every_method(method_check *check, uint64_t seeds) {
  for (size_t set = 0; td_usable_kernels(set); set++) {
    const td_kernels *kernels = td_usable_kernels(set);
    assert_non_null(kernels->product_methods->name);
    for (const td_product_method *method = kernels->product_methods; method->name; method++)
      for (uint64_t seed = 0; td_method_is_usable(method) && !method->takes_codes && seed < seeds;
           seed++)
        check(kernels, method, seed);
  }
}

static void every_method_agrees_with_the_reference(void **state) {
  (void)state;
  check_every_method(check_method, 150);
}

static void every_method_unpacks_what_it_packed(void **state) {
  (void)state;
  check_every_method(check_unpacking, 30);
}

static bool never(void) {
  return false;
}

static void the_cheapest_method_that_fits_and_runs_is_chosen(void **state) {
  (void)state;
  static const td_product_method methods[] = {{"small tiles", TD_I8, TD_I8, TD_I32, .tile_rows = 1,
                                               .column_step = 1, .depth_step = 1, .cost = 1},
                                              {"large tiles", TD_I8, TD_I8, TD_I32, .tile_rows = 32,
                                               .column_step = 1, .depth_step = 64, .cost = 0.1},
                                              {"absent", TD_I8, TD_I8, TD_I32, .tile_rows = 1,
                                               .column_step = 1, .depth_step = 1,
                                               .is_usable = never},
                                              {.name = NULL}};
  td_product_form form = {TD_I8, TD_I8, TD_I32, .rows = 1, .taps = 1, .depth = 128, .columns = 8};
  assert_string_equal(td_choose_method(methods, &form)->name, "small tiles");
  form.rows = 30;
  assert_string_equal(td_choose_method(methods, &form)->name, "large tiles");
  form.depth = 100;
  assert_string_equal(td_choose_method(methods, &form)->name, "small tiles");
  form.can_pad_depth = true;
  assert_string_equal(td_choose_method(methods, &form)->name, "large tiles");
  form.weights = TD_U8;
  assert_null(td_choose_method(methods, &form));
}

/* ---- A method of another shape --------------------------------------------------------------- */

/* As a matrix unit has: tall tiles, deep steps, and its own order within a step. */
enum { TALL_TILE_ROWS = 32, DEEP_STEP = 16 };

static atomic_size_t tall_tile_calls;

static size_t place_in_panel(size_t width, size_t row, size_t column) {
  return (row / DEEP_STEP * width + column) * DEEP_STEP + row % DEEP_STEP;
}

static void pack_deep_steps(void *panel, size_t width, const td_matrix *weights) {
  const float *from = weights->data;
  for (size_t row = 0; row < weights->rows; row++)
    for (size_t column = 0; column < weights->columns; column++)
      ((float *)panel)[place_in_panel(width, row, column)] =
          from[(ptrdiff_t)row * weights->row_stride + (ptrdiff_t)column * weights->column_stride];
}

static void unpack_deep_steps(const void *panel, size_t width, const td_writable_matrix *weights) {
  float *to = weights->data;
  for (size_t row = 0; row < weights->rows; row++)
    for (size_t column = 0; column < weights->columns; column++)
      to[(ptrdiff_t)row * weights->row_stride + (ptrdiff_t)column * weights->column_stride] =
          ((const float *)panel)[place_in_panel(width, row, column)];
}

static float sum_of_terms(const td_panel_call *call, size_t row, size_t column) {
  const float *weights = call->weights;
  size_t width = td_round_up(call->columns, DEEP_STEP);
  float sum = 0;
  for (size_t tap = 0; tap < call->taps; tap++) {
    const float *inputs = call->inputs[tap * call->tap_stride + row];
    for (size_t k = 0; k < call->depth; k++)
      sum += inputs[call->input_offset + k] *
             weights[place_in_panel(width, tap * call->depth + k, column)];
  }
  return sum;
}

static void multiply_tall_tiles(const td_panel_call *call) {
  const td_epilogue *epilogue = &call->epilogue;
  float *out = call->out;
  tall_tile_calls++;
  for (size_t row = 0; row < call->rows; row++)
    for (size_t column = 0; column < call->columns; column++) {
      size_t at = row * call->out_stride + column;
      float sum = sum_of_terms(call, row, column);
      sum += call->resume ? out[at] : 0;
      sum *= epilogue->scale ? epilogue->scale[column] : 1;
      sum += epilogue->bias ? epilogue->bias[column] : 0;
      sum += epilogue->residual ? epilogue->residual[at] : 0;
      out[at] = epilogue->clamp ? fminf(fmaxf(sum, epilogue->low), epilogue->high) : sum;
    }
}

/* The best kernels, with that method beside the one for f32 and cheaper than it. */
static const td_kernels *kernels_with_tall_tiles(size_t set) {
  static td_product_method methods[3];
  static td_kernels kernels;
  kernels = *td_usable_kernels(0);
  methods[0] = methods[1] = kernels.product_methods[0];
  methods[1].tile_rows = TALL_TILE_ROWS;
  methods[1].panel_width = 3 * DEEP_STEP;
  methods[1].column_step = methods[1].depth_step = DEEP_STEP;
  methods[1].cost = 1e-6;
  methods[1].pack = pack_deep_steps;
  methods[1].unpack = unpack_deep_steps;
  methods[1].multiply = multiply_tall_tiles;
  methods[1].stream = NULL;
  kernels.product_methods = methods;
  return set == 0 ? &kernels : NULL;
}

static td_node *build_deep_product(td_graph *graph, uint64_t *seed) {
  int64_t depth = DEEP_STEP * RANDOM_CHOICE(seed, 1, 3, 45);
  if (random_between(seed, 0, 1))
    return build_convolution_with(graph, seed, TD_F32, RANDOM_CHOICE(seed, 1, 2), depth,
                                  RANDOM_CHOICE(seed, 9, 17));
  td_node *lhs = td_build_parameter(graph, F32_TYPE(RANDOM_CHOICE(seed, 1, 31, 32, 33, 70), depth));
  /* Neither side is so short that the product would be a thin one. */
  td_type *shape = F32_TYPE(depth, RANDOM_CHOICE(seed, 47, 48, 49, 130));
  td_node *rhs = lhs->type.dims[0] > 1 ? input_or_weights(graph, shape, seed)
                                       : random_weights(graph, shape, seed);
  return add_epilogue(graph, td_build_contract(graph, lhs, rhs), seed);
}

static void steps_take_their_geometry_from_the_method(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < seed_count(30); seed++) {
    tall_tile_calls = 0;
    check_on_kernels(kernels_with_tall_tiles, build_deep_product, seed, 0);
    assert_true(tall_tile_calls > 0);
  }
}

static void matches_exactly(void **state) {
  for (uint64_t seed = 0; seed < seed_count(80); seed++)
    check_against_reference(*(graph_builder **)*state, seed, 0);
}

#define PROPERTY(builder)                                            \
  {                                                                  \
#builder, matches_exactly, .initial_state = &(graph_builder *) { \
      builder                                                        \
    }                                                                \
  }

int main(void) {
  const struct CMUnitTest tests[] = {
      PROPERTY(build_matrix_product),
      PROPERTY(build_convolution),
      PROPERTY(build_depthwise),
      PROPERTY(build_wide_depthwise),
      PROPERTY(build_pool),
      PROPERTY(build_reduction),
      cmocka_unit_test(every_method_agrees_with_the_reference),
      cmocka_unit_test(every_method_unpacks_what_it_packed),
      cmocka_unit_test(the_cheapest_method_that_fits_and_runs_is_chosen),
      cmocka_unit_test(steps_take_their_geometry_from_the_method),
      cmocka_unit_test(products_in_f64_are_exact_on_tuned_kernels),
      cmocka_unit_test(narrow_products_are_exact_on_tuned_kernels),
      cmocka_unit_test(winograd_is_within_its_rounding)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
