#include "tests/support/elements.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "engine/base/common.h"
#include "engine/graph/evaluate.h"
#include "tests/support/seeded.h"

bool is_well_typed(td_block_kernel kernel) {
  if (!td_dtype_is(kernel.from, td_scalar_ops[kernel.op].classes))
    return false;
  switch (td_scalar_ops[kernel.op].result) {
  case TD_GIVES_SAME:
    return kernel.to == kernel.from && (kernel.op != TD_OP_THREEFRY || kernel.to == TD_U64);
  case TD_GIVES_BOOL:
    return kernel.to == TD_BOOL;
  case TD_GIVES_PART:
    return kernel.to == td_dtype_part(kernel.from);
  case TD_GIVES_COMPLEX:
    return kernel.to != kernel.from && td_dtype_part(kernel.to) == kernel.from;
  default:
    return kernel.to != kernel.from &&
           (kernel.op == TD_OP_CONVERT || td_dtypes[kernel.to].bits == td_dtypes[kernel.from].bits);
  }
}

td_dtype operand_type(td_block_kernel kernel, size_t operand) {
  if (kernel.op == TD_OP_SELECT && operand == 0)
    return TD_BOOL;
  return kernel.op == TD_OP_REDUCE_PRECISION && operand > 0 ? TD_I32 : kernel.from;
}

static uint64_t any_bits(uint64_t *seed) {
  return next_random(seed) << 42 ^ next_random(seed) << 21 ^ next_random(seed);
}

/* A few leading digits, give or take 1: on or beside a power of two, or a narrow float's tie. */
static uint64_t near_a_tie(int bits, uint64_t *seed) {
  uint64_t digits = next_random(seed) & ((UINT64_C(1) << random_between(seed, 1, 12)) - 1);
  return (digits << random_between(seed, 0, bits - 1)) + (uint64_t)random_between(seed, -1, 1);
}

static int64_t edge_integer(int bits, uint64_t *seed) {
  switch (random_between(seed, 0, 4)) {
  case 0:
    return random_between(seed, -3, 3);
  case 1:
    return random_between(seed, -3, 66);
  case 2:
    return (int64_t)(near_a_tie(bits, seed) ^ -(next_random(seed) & 1));
  default:
    return (int64_t)any_bits(seed) >> (next_random(seed) & 1 ? 0 : random_between(seed, 0, 63));
  }
}

static void store_edge_float(td_dtype dtype, void *element, uint64_t *seed) {
  static const double special[] = {0,      1,      0.5,  2,     2.5,  3,      INFINITY, NAN,
                                   1e-42,  1e-310, 88.7, 103,   3e38, 709.9,  744,      1e308,
                                   0x1p31, 0x1p32, M_PI, 65520, 27,   0x1p63, 0x1p64,   M_PI_2};
  double sign = next_random(seed) & 1 ? 1 : -1;
  int64_t kind = random_between(seed, 0, 4);
  if (kind == 0)
    td_store_integer(dtype, element, (int64_t)any_bits(seed));
  else if (kind == 1)
    td_store_float(dtype, element, sign * special[next_random(seed) % TD_COUNT_OF(special)]);
  else if (kind == 2)
    td_store_float(dtype, element,
                   sign * ldexp((double)near_a_tie(40, seed), (int)random_between(seed, -60, 0)));
  else
    td_store_float(dtype, element,
                   sign * (double)random_between(seed, 0, 1100000) / (kind == 3 ? 1e5 : 1e6));
}

void fill_with_edges(void *elements, td_dtype dtype, size_t count, uint64_t *seed) {
  td_dtype part = td_dtype_part(dtype);
  for (size_t at = 0; at < count * td_dtype_size(dtype); at += td_dtype_size(part))
    if (td_dtype_is(part, TD_FLOAT))
      store_edge_float(part, (char *)elements + at, seed);
    else
      td_store_integer(part, (char *)elements + at, edge_integer(td_dtypes[part].bits, seed));
}

/* In f64 these include the C library's own error, which is the greater part for CBRT and ERFC. */
double allowed_ulps(td_scalar_op op, td_dtype dtype) {
  static const struct {
    double f32, f64, complex;
  } ulps[TD_SCALAR_OP_COUNT] = {
      [TD_OP_ABS] = {0, 0, 1},     [TD_OP_SIGN] = {0, 0, 2},    [TD_OP_SQRT] = {0, 0, 2},
      [TD_OP_RSQRT] = {2, 0, 4},   [TD_OP_CBRT] = {1, 4, 0},    [TD_OP_EXP] = {2, 1, 3},
      [TD_OP_EXPM1] = {1, 2, 6},   [TD_OP_LOG] = {1, 1, 2},     [TD_OP_LOG1P] = {1, 1, 4},
      [TD_OP_LOG2] = {1, 1, 0},    [TD_OP_LOG10] = {1, 2, 0},   [TD_OP_LOGISTIC] = {3, 3, 8},
      [TD_OP_SIN] = {1, 1, 4},     [TD_OP_COS] = {1, 1, 4},     [TD_OP_TAN] = {1, 2, 8},
      [TD_OP_ASIN] = {1, 2, 0},    [TD_OP_ACOS] = {1, 2, 0},    [TD_OP_ATAN] = {1, 1, 0},
      [TD_OP_SINH] = {1, 3, 4},    [TD_OP_COSH] = {1, 2, 4},    [TD_OP_TANH] = {2, 3, 8},
      [TD_OP_ASINH] = {1, 2, 0},   [TD_OP_ACOSH] = {1, 2, 0},   [TD_OP_ATANH] = {1, 2, 0},
      [TD_OP_ERF] = {2, 2, 0},     [TD_OP_ERFC] = {6, 5, 0},    [TD_OP_GELU] = {0, 6, 0},
      [TD_OP_SILU] = {0, 4, 0},    [TD_OP_ERF_INV] = {1, 3, 0}, [TD_OP_LGAMMA] = {1, 8, 0},
      [TD_OP_DIGAMMA] = {1, 4, 0}, [TD_OP_POWER] = {1, 1, 1},   [TD_OP_DIVIDE] = {0, 0, 3},
      [TD_OP_ATAN2] = {1, 2, 0},
  };
  if (td_dtype_is(dtype, TD_COMPLEX))
    return ulps[op].complex;
  if (td_is_narrow_float(dtype)) /* rounded twice */
    return ulps[op].f64 > 0 || op == TD_OP_RSQRT || op == TD_OP_FMA;
  if (!td_dtype_is(dtype, TD_FLOAT))
    return 0;
  return dtype == TD_F32 ? ulps[op].f32 : ulps[op].f64;
}

static double last_place(td_dtype dtype, double x) {
  const td_dtype_info *format = &td_dtypes[dtype];
  return ldexp(1, ilogb(fmax(fabs(x), ldexp(1, 1 - format->bias))) - format->mantissa_bits);
}

static bool complex_agrees(td_dtype part, const char *got, const char *expected, double ulps) {
  size_t size = td_dtype_size(part);
  double larger =
      fmax(fabs(td_load_float(part, expected)), fabs(td_load_float(part, expected + size)));
  for (size_t at = 0; at < 2 * size; at += size) {
    double error = fabs(td_load_float(part, got + at) - td_load_float(part, expected + at));
    bool is_near = ulps > 0 && isfinite(larger) && error <= ulps * last_place(part, larger);
    if (!is_near && !agrees(part, got + at, expected + at, ulps))
      return false;
  }
  return true;
}

bool agrees(td_dtype dtype, const void *got, const void *expected, double ulps) {
  if (memcmp(got, expected, td_dtype_size(dtype)) == 0)
    return true;
  if (td_dtype_is(dtype, TD_COMPLEX))
    return complex_agrees(td_dtype_part(dtype), got, expected, ulps);
  if (!td_dtype_is(dtype, TD_FLOAT))
    return false;
  if (isnan(td_load_float(dtype, got)) || isnan(td_load_float(dtype, expected)))
    return isnan(td_load_float(dtype, got)) && isnan(td_load_float(dtype, expected));
  /* Neighbouring floats of one sign have neighbouring encodings. */
  uint64_t a = (uint64_t)td_load_integer(dtype, got);
  uint64_t b = (uint64_t)td_load_integer(dtype, expected);
  return (double)(a > b ? a - b : b - a) <= ulps;
}

/* The functions whose error is small only beside something other than their result. */
static double allowed_error(td_block_kernel kernel, const void *operand) {
  if (!td_dtype_is(kernel.from, TD_FLOAT))
    return 0;
  double x = td_load_float(kernel.from, operand);
  if (kernel.op == TD_OP_GELU || kernel.op == TD_OP_SILU) /* their gates may be subnormal */
    return kernel.from == TD_F64 ? 1e-305 : 3e-7 * fabs(x) + 0x1p-149;
  return kernel.op == TD_OP_DIGAMMA && x < 1 ? 1e-15 * (log(8 - x) + 1 / fabs(x - round(x))) : 0;
}

typedef struct {
  char text[64];
} element_text;

static element_text describe(td_dtype dtype, const char *element) {
  element_text out;
  td_dtype part = td_dtype_part(dtype);
  if (td_dtype_is(dtype, TD_BITS))
    snprintf(out.text, sizeof out.text, "%lld", (long long)td_load_integer(dtype, element));
  else if (part == dtype)
    snprintf(out.text, sizeof out.text, "%.17g", td_load_float(dtype, element));
  else
    snprintf(out.text, sizeof out.text, "%.17g%+.17gi", td_load_float(part, element),
             td_load_float(part, element + td_dtype_size(part)));
  return out;
}

void check_element(td_block_kernel kernel, const void *const *operands, const void *got,
                   const char *isa) {
  _Alignas(16) char expected[16];
  td_evaluate_scalar(kernel.op, kernel.from, kernel.to, operands, expected);
  if (agrees(kernel.to, got, expected, allowed_ulps(kernel.op, kernel.from)))
    return;
  double allowed = allowed_error(kernel, operands[0]);
  if (allowed > 0 &&
      fabs(td_load_float(kernel.to, got) - td_load_float(kernel.to, expected)) <= allowed)
    return;
  size_t last = td_scalar_ops[kernel.op].arity - 1;
  fail_msg("%s from %s to %s on %s: %s, ..., %s gave %s, not %s", td_scalar_ops[kernel.op].name,
           td_dtype_name(kernel.from), td_dtype_name(kernel.to), isa,
           describe(operand_type(kernel, 0), operands[0]).text,
           describe(operand_type(kernel, last), operands[last]).text, describe(kernel.to, got).text,
           describe(kernel.to, expected).text);
}
