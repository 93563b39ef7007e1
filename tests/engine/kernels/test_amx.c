/* The product methods on AMX: over the model on every CPU, and on real tiles if it has them. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "engine/base/common.h"
#include "engine/base/memory.h"
#include "engine/kernels/cpu.h"
#include "tests/support/amx_model.h"
#include "tests/support/plans.h"

#define TD_ISA portable
#include "engine/kernels/isa/amx_exports.h"
#include "engine/kernels/isa/product_exports.h"

/* ---- Tables that choose AMX ------------------------------------------------------------------ */

enum { BF16, BYTES, TYPES };
enum { MOST_METHODS = 64 };

/* What mk/amx.mk builds. */
void td_multiply_amx_bf16_model(const td_panel_call *panel);
void td_multiply_amx_bytes_model(const td_panel_call *panel);
extern const td_matrix_unit td_amx_for_bf16_model, td_amx_for_bytes_model;

/* Short blocks, so that small products are cut up and carried. */
static const td_product_method portable_methods[TYPES + 1] = {
    {"bf16", TD_BF16, TD_BF16, TD_F32, TD_AMX_GEOMETRY(uint16_t),
     .summation = {32, 32, 320, 2, td_carry_sums_f32_portable}, .pack = td_pack_pairs_portable,
     .unpack = td_unpack_pairs_portable, .multiply = td_multiply_amx_bf16_model,
     .unit = &td_amx_for_bf16_model},
    {"bytes", TD_U8, TD_I8, TD_I32, TD_AMX_GEOMETRY(uint8_t), .summation = {320, 320, 320, 0, NULL},
     .pack = td_pack_bytes_portable, .unpack = td_unpack_bytes_portable,
     .multiply = td_multiply_amx_bytes_model, .unit = &td_amx_for_bytes_model},
};

/* Some kernels, whose table of methods starts with the two on AMX. All others cost far more. */
typedef struct {
  td_kernels kernels;
  td_product_method methods[MOST_METHODS];
  bool is_modelled;
} amx_set;

static amx_set sets[3];
static size_t set_count;

static amx_set *add_set(const char *name, const td_product_method *on_amx, bool is_modelled) {
  amx_set *set = &sets[set_count++];
  *set = (amx_set){.kernels = *td_usable_kernels(0), .is_modelled = is_modelled};
  size_t count = 0;
  for (const td_product_method *method = on_amx; method->name; method++)
    if (method->unit) {
      td_product_method *copy = &set->methods[method->inputs == TD_BF16 ? BF16 : BYTES];
      *copy = *method;
      copy->is_usable = NULL;
      count++;
    }
  assert_int_equal(count, TYPES);
  for (const td_product_method *method = set->kernels.product_methods; method->name; method++)
    if (!method->unit) {
      set->methods[count] = *method;
      set->methods[count++].cost *= 1e6;
    }
  set->kernels.isa = name;
  set->kernels.product_methods = set->methods;
  return set;
}

#ifdef __x86_64__
void td_multiply_amx_bf16_model_avx512(const td_panel_call *panel);
void td_multiply_amx_bytes_model_avx512(const td_panel_call *panel);
extern const td_matrix_unit td_amx_for_bf16_model_avx512, td_amx_for_bytes_model_avx512;

static void add_avx512_sets(void) {
  if (!td_cpu_has_avx512())
    return;
  const td_product_method *in_service = td_usable_kernels(0)->product_methods;
  td_product_method *methods = add_set("the model beside AVX-512", in_service, true)->methods;
  methods[BF16].multiply = td_multiply_amx_bf16_model_avx512;
  methods[BF16].unit = &td_amx_for_bf16_model_avx512;
  methods[BYTES].multiply = td_multiply_amx_bytes_model_avx512;
  methods[BYTES].unit = &td_amx_for_bytes_model_avx512;
  if (td_cpu_enable_amx())
    add_set("real tiles", in_service, false);
}
#endif

static int make_sets(void **state) {
  (void)state;
  add_set("the model", portable_methods, true);
#ifdef __x86_64__
  add_avx512_sets();
#endif
  return 0;
}

static const td_kernels *kernels_on_amx(size_t set) {
  return set < set_count ? &sets[set].kernels : NULL;
}

/* ---- The check at start-up ------------------------------------------------------------------- */

static void the_check_passes_sound_tiles_and_no_others(void **state) {
  (void)state;
  for (const amx_set *set = sets; set < sets + set_count; set++) {
    assert_true(td_amx_methods_work(set->methods));
    for (int fault = AMX_SOUND + 1; set->is_modelled && fault < AMX_FAULT_COUNT; fault++) {
      amx_model_fault = (amx_fault)fault;
      bool works = td_amx_methods_work(set->methods);
      amx_model_fault = AMX_SOUND;
      assert_false(works);
    }
  }
}

/* The check must not quietly keep sound tiles off. */
static void amx_is_in_service_exactly_where_there_are_tiles(void **state) {
  (void)state;
  bool has_tiles = !sets[set_count - 1].is_modelled;
  for (size_t i = 0; td_usable_kernels(i); i++)
    for (const td_product_method *method = td_usable_kernels(i)->product_methods; method->name;
         method++)
      assert_true(!method->unit || td_method_is_usable(method) == has_tiles);
}

/* ---- Single calls ---------------------------------------------------------------------------- */

static td_error err;

/* Dense matrices. The product has one tap. */
typedef struct {
  size_t rows, depth, columns;
  uint16_t *inputs, *weights;
  float *sums;
} bf16_product;

static void *allocate(size_t size) {
  void *memory = td_memory_alloc(size, &err);
  assert_non_null(memory);
  return memset(memory, 0xff, size); /* NaN, in bf16 and in f32 */
}

static uint16_t to_bf16(double x) {
  uint16_t bits;
  td_store_float(TD_BF16, &bits, x);
  return bits;
}

static uint16_t *random_fractions(size_t count, uint64_t *seed) {
  uint16_t *values = allocate(count * sizeof *values);
  for (size_t i = 0; i < count; i++)
    values[i] = to_bf16(0.0137 * (double)random_between(seed, -999, 999));
  return values;
}

static bf16_product random_product(size_t rows, size_t depth, size_t columns, uint64_t *seed) {
  bf16_product p = {.rows = rows, .depth = depth, .columns = columns};
  p.inputs = random_fractions(rows * depth, seed);
  p.weights = random_fractions(depth * columns, seed);
  p.sums = allocate(rows * columns * sizeof *p.sums);
  return p;
}

static void free_product(bf16_product *p) {
  td_memory_free(p->inputs);
  td_memory_free(p->weights);
  td_memory_free(p->sums);
}

/* A step's worth of NaN follows the packed weights. */
static void multiply(const amx_set *set, const bf16_product *p) {
  const td_product_method *method = &set->methods[BF16];
  size_t width = td_round_up(p->columns, method->column_step);
  void *weights = allocate(width * (p->depth * sizeof(uint16_t) + TD_AMX_ROW_BYTES));
  void *packed_inputs = allocate(method->unit->packed_size(p->rows, p->depth));
  const void **inputs = allocate(p->rows * sizeof *inputs);
  for (size_t row = 0; row < p->rows; row++)
    inputs[row] = p->inputs + row * p->depth;
  method->pack(weights, width,
               &(td_matrix){p->weights, (ptrdiff_t)p->columns, 1, p->depth, p->columns});
  td_panel_call call = {.rows = p->rows,
                        .columns = p->columns,
                        .taps = 1,
                        .depth = p->depth,
                        .subtotal_terms = p->depth,
                        .inputs = inputs,
                        .packed_inputs = packed_inputs,
                        .weights = weights,
                        .out = p->sums,
                        .out_stride = p->columns};
  method->unit->acquire();
  method->unit->pack_inputs(packed_inputs, &call);
  method->multiply(&call);
  method->unit->release();
  td_memory_free(weights);
  td_memory_free(packed_inputs);
  td_memory_free(inputs);
}

/* Each rounding loses at most 2^-24 of the terms' magnitudes, and a sum meets under 32 of them. */
static void assert_near_exact_sum(const bf16_product *p, size_t row, size_t column) {
  double sum = 0;
  double magnitude = 0;
  for (size_t k = 0; k < p->depth; k++) {
    double term = td_load_float(TD_BF16, &p->inputs[row * p->depth + k]) *
                  td_load_float(TD_BF16, &p->weights[k * p->columns + column]);
    sum += term;
    magnitude += fabs(term);
  }
  double got = p->sums[row * p->columns + column];
  if (isfinite(sum))
    assert_true(fabs(got - sum) <= 0x1p-19 * magnitude);
  else
    assert_true(isnan(sum) ? isnan(got) : got == sum);
}

static void nan_and_infinity_stay_in_their_rows_and_columns(void **state) {
  (void)state;
  static const double specials[] = {NAN, INFINITY, -INFINITY};
  for (uint64_t seed = 0; seed < seed_count(30); seed++) {
    uint64_t random = seed;
    size_t rows = (size_t)RANDOM_CHOICE(&random, 5, 16, 17, 33, 70);
    size_t depth = (size_t)RANDOM_CHOICE(&random, 2, 30, 34, 64, 98);
    bf16_product p = random_product(rows, depth, (size_t)random_between(&random, 4, 64), &random);
    for (size_t i = 0; i < TD_COUNT_OF(specials); i++) {
      size_t k = (size_t)RANDOM_CHOICE(&random, 0, (int64_t)depth / 2, (int64_t)depth - 1);
      p.inputs[next_random(&random) % rows * depth + k] = to_bf16(specials[i]);
      p.weights[k * p.columns + next_random(&random) % p.columns] = to_bf16(specials[i]);
    }
    for (const amx_set *set = sets; set < sets + set_count; set++) {
      multiply(set, &p);
      for (size_t i = 0; i < rows * p.columns; i++)
        assert_near_exact_sum(&p, i / p.columns, i % p.columns);
    }
    free_product(&p);
  }
}

/* Among the others it is read in place if the depth allows, and alone it is copied. */
static void a_row_has_the_same_bits_alone(void **state) {
  (void)state;
  enum { ROWS = 69, COLUMNS = 35 };
  uint64_t seed = 0;
  for (size_t depth = 96; depth <= 98; depth += 2) {
    bf16_product all = random_product(ROWS, depth, COLUMNS, &seed);
    float sums[COLUMNS];
    for (const amx_set *set = sets; set < sets + set_count; set++) {
      multiply(set, &all);
      for (size_t row = 0; row < ROWS; row += 4) {
        multiply(set,
                 &(bf16_product){1, depth, COLUMNS, all.inputs + row * depth, all.weights, sums});
        assert_memory_equal(sums, all.sums + row * COLUMNS, sizeof sums);
      }
    }
    free_product(&all);
  }
}

static void subnormals_count_as_zero(void **state) {
  (void)state;
  static const struct {
    double input, weight, sum;
  } cases[] = {
      {0x1p-127, 0x1p100, 0},
      {0x1p100, 0x1p-127, 0},
      {0x1p-100, 0x1p-27, 0},
      {0x1p-100, 0x1p-26, 0x1p-126},
  };
  for (const amx_set *set = sets; set < sets + set_count; set++)
    for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
      uint16_t inputs[2] = {to_bf16(cases[i].input)};
      uint16_t weights[2] = {to_bf16(cases[i].weight)};
      float sum = NAN;
      multiply(set, &(bf16_product){1, 2, 1, inputs, weights, &sum});
      assert_true(sum == cases[i].sum);
    }
}

/* Whatever their stride, even a negative one or none. */
static void aligned_rows_at_one_stride_are_not_copied(void **state) {
  (void)state;
  static _Alignas(TD_AMX_ROW_BYTES) uint8_t bytes[TD_AMX_ROWS * 3 * TD_AMX_ROW_BYTES];
  static const struct {
    ptrdiff_t first, stride, last_gap;
    bool is_in_place;
  } cases[] = {
      {0, 128, 128, true},  {1024, -64, -64, true}, {64, 0, 0, true},
      {4, 128, 128, false}, {0, 96, 96, false},     {0, 128, 192, false},
  };
  const td_matrix_unit *unit = portable_methods[BYTES].unit;
  td_tile_source *packed = allocate(unit->packed_size(TD_AMX_ROWS, TD_AMX_ROW_BYTES));
  for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
    const void *rows[TD_AMX_ROWS] = {bytes + cases[i].first};
    for (size_t row = 1; row < TD_AMX_ROWS; row++)
      rows[row] = (const uint8_t *)rows[row - 1] +
                  (row + 1 < TD_AMX_ROWS ? cases[i].stride : cases[i].last_gap);
    unit->pack_inputs(
        packed, &(td_panel_call){
                    .rows = TD_AMX_ROWS, .taps = 1, .depth = TD_AMX_ROW_BYTES, .inputs = rows});
    assert_int_equal(packed->first_row == rows[0], cases[i].is_in_place);
  }
  td_memory_free(packed);
}

/* ---- Whole plans ----------------------------------------------------------------------------- */

/* How a program spells a product that AMX can take. */
typedef enum { IN_BF16, IN_INTEGERS, IN_SCALED_BYTES } spelling;

static spelling random_spelling(uint64_t *seed) {
  return (spelling)RANDOM_CHOICE(seed, IN_BF16, IN_BF16, IN_INTEGERS, IN_SCALED_BYTES);
}

/* x, which is at most 3 either way, over all the range of a byte if it is to be one. */
static td_node *narrowed(td_graph *graph, td_node *x, spelling how, td_dtype byte_type) {
  if (how == IN_BF16)
    return td_build_convert(graph, td_build_convert(graph, x, TD_BF16), TD_F32);
  x = td_build_binary(graph, TD_OP_MULTIPLY, x, td_build_like(graph, x, 42));
  if (byte_type == TD_U8)
    x = td_build_binary(graph, TD_OP_ADD, x, td_build_like(graph, x, 128));
  x = td_build_convert(graph, td_build_convert(graph, x, byte_type),
                       how == IN_INTEGERS ? TD_I32 : TD_F32);
  return how == IN_INTEGERS
             ? x
             : td_build_binary(graph, TD_OP_MULTIPLY, x, td_build_like(graph, x, 0.25));
}

static td_node *narrow_input(td_graph *graph, const td_type *type, spelling how, uint64_t *seed) {
  return narrowed(graph, td_build_parameter(graph, type), how,
                  (td_dtype)RANDOM_CHOICE(seed, TD_U8, TD_I8));
}

static td_node *narrow_weights(td_graph *graph, const td_type *type, spelling how, uint64_t *seed) {
  return narrowed(graph, random_weights(graph, type, seed), how, TD_I8);
}

/* Any of bias, residual, a bound, something that needs a vector program, and narrow results. */
static td_node *add_epilogue(td_graph *graph, td_node *x, uint64_t *seed) {
  assert_non_null(x);
  int64_t parts = random_between(seed, 0, 31);
  td_type line = {x->type.dtype, 1, {x->type.dims[x->type.rank - 1]}};
  td_node *bias = td_build_broadcast(graph, random_weights(graph, &line, seed), &x->type, NULL);
  if (parts & 1)
    x = td_build_binary(graph, TD_OP_ADD, x, bias);
  if (parts & 2)
    x = td_build_binary(graph, TD_OP_ADD, td_build_parameter(graph, &x->type), x);
  if (parts & 4)
    x = td_build_binary(graph, TD_OP_MAX, x, td_build_like(graph, x, 0));
  if (parts & 8)
    x = td_build_unary(graph, TD_OP_ABS, x);
  return parts & 16 ? td_build_convert(graph, x, TD_BF16) : x;
}

static int64_t awkward_width(uint64_t *seed) {
  return RANDOM_CHOICE(seed, 17, 24, 32, 33, 48, 49, 64, 65, 80);
}

static td_node *build_contraction(td_graph *graph, uint64_t *seed) {
  spelling how = random_spelling(seed);
  int64_t items = RANDOM_CHOICE(seed, 1, 1, 1, 2);
  int64_t rows = RANDOM_CHOICE(seed, 1, 7, 16, 17, 31, 32, 33, 50, 67, 100);
  int64_t depth =
      rows < 32 ? RANDOM_CHOICE(seed, 20, 62, 128, 300) : RANDOM_CHOICE(seed, 18, 64, 70);
  td_node *x = narrow_input(graph, F32_TYPE(items, rows, depth), how, seed);
  td_type *shape = F32_TYPE(items, depth, awkward_width(seed));
  bool is_packed_in_each_run = how == IN_INTEGERS && rows >= 32 && depth >= 64;
  td_node *w = is_packed_in_each_run ? narrowed(graph, td_build_parameter(graph, shape), how, TD_I8)
                                     : narrow_weights(graph, shape, how, seed);
  return add_epilogue(graph, td_build_contract(graph, x, w), seed);
}

/* Several blocks, with and without a short last step. */
static td_node *build_deep_contraction(td_graph *graph, uint64_t *seed) {
  spelling how = random_between(seed, 0, 1) ? IN_BF16 : IN_INTEGERS;
  int64_t depth = (how == IN_BF16 ? 1 : 2) * RANDOM_CHOICE(seed, 1300, 1344);
  td_node *x = narrow_input(graph, F32_TYPE(RANDOM_CHOICE(seed, 5, 16), depth), how, seed);
  td_node *w = narrow_weights(graph, F32_TYPE(depth, 19), how, seed);
  return add_epilogue(graph, td_build_contract(graph, x, w), seed);
}

static td_node *build_convolution(td_graph *graph, uint64_t *seed) {
  spelling how = random_spelling(seed);
  int64_t groups = RANDOM_CHOICE(seed, 1, 1, 2);
  td_convolution convolution = {.window = {td_trivial_window, td_trivial_window}, .groups = groups};
  for (td_window_axis *window = convolution.window; window < convolution.window + 2; window++) {
    window->size = random_between(seed, 1, 3);
    window->stride = RANDOM_CHOICE(seed, 1, 1, 2);
    window->dilation = RANDOM_CHOICE(seed, 1, 1, 2);
    window->pad_low = random_between(seed, 0, 2);
    window->pad_high = 2 * window->dilation - window->pad_low; /* so that any window fits */
  }
  int64_t depth = RANDOM_CHOICE(seed, 8, 20, 32, 48, 64);
  int64_t width = groups > 1 || depth > 20 ? RANDOM_CHOICE(seed, 9, 17) : awkward_width(seed);
  const td_window_axis *axes = convolution.window;
  td_type *image = F32_TYPE(1, 1, RANDOM_CHOICE(seed, 5, 19, 36), groups * depth);
  td_type *filters = F32_TYPE(axes[0].size, axes[1].size, depth, groups * width);
  td_node *x = narrow_input(graph, image, how, seed);
  td_node *w = narrow_weights(graph, filters, how, seed);
  return add_epilogue(graph, td_build_convolve(graph, x, w, &convolution), seed);
}

/* The value in the middle is just large enough for a chain, and small enough for bf16. */
static td_node *build_chain(td_graph *graph, uint64_t *seed) {
  td_node *x = narrow_input(graph, F32_TYPE(1030, 18), IN_BF16, seed);
  x = td_build_contract(graph, x, narrow_weights(graph, F32_TYPE(18, 192), IN_BF16, seed));
  x = narrowed(graph, td_build_binary(graph, TD_OP_MAX, x, td_build_like(graph, x, 0)), IN_BF16,
               TD_U8);
  return td_build_contract(graph, x, narrow_weights(graph, F32_TYPE(192, 18), IN_BF16, seed));
}

static plan_summary check_on_amx(graph_builder *build, uint64_t seed) {
  amx_model_products = 0;
  plan_summary plan = check_on_kernels(kernels_on_amx, build, seed, 0);
  if (amx_model_products == 0)
    fail_msg("seed %d: \"%s\" did not run on AMX", (int)seed, plan.kernels);
  return plan;
}

static void contractions_are_exact(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < seed_count(60); seed++)
    check_on_amx(build_contraction, seed);
  for (uint64_t seed = 0; seed < seed_count(9); seed++)
    check_on_amx(build_deep_contraction, seed);
}

static void convolutions_are_exact(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < seed_count(60); seed++)
    check_on_amx(build_convolution, seed);
}

static void chains_are_exact(void **state) {
  (void)state;
  assert_non_null(strstr(check_on_amx(build_chain, 0).kernels, "chain"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_check_passes_sound_tiles_and_no_others),
      cmocka_unit_test(amx_is_in_service_exactly_where_there_are_tiles),
      cmocka_unit_test(nan_and_infinity_stay_in_their_rows_and_columns),
      cmocka_unit_test(a_row_has_the_same_bits_alone),
      cmocka_unit_test(subnormals_count_as_zero),
      cmocka_unit_test(aligned_rows_at_one_stride_are_not_copied),
      cmocka_unit_test(contractions_are_exact),
      cmocka_unit_test(convolutions_are_exact),
      cmocka_unit_test(chains_are_exact)};
  return cmocka_run_group_tests(tests, make_sets, NULL);
}
