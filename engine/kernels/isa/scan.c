/* Scans, as plain loops that the compiler vectorises along the columns. Each is inlined once for a
 * single column, whose running value can then stay in registers, and once for any number. */
#include <float.h>

#include "engine/base/common.h"
#include "engine/base/sum.h"
#include "engine/kernels/isa/reduction_exports.h"
#include "engine/kernels/isa/simd.h"

/* Below this, columns are quicker one after another than side by side through memory. */
enum { FEW_COLUMNS = 4 };

/* Scans some columns of one row, which start at this offset. */
typedef void columns_fn(const td_running_sums *scan, ptrdiff_t at, size_t columns);

TD_INLINE void scan_rows(const td_running_sums *shared, columns_fn *scan_columns) {
  const td_running_sums scan = *shared;
  for (size_t row = 0; row < scan.rows; row++) {
    ptrdiff_t at = (ptrdiff_t)row * scan.row_stride;
    if (scan.columns > FEW_COLUMNS)
      scan_columns(&scan, at, scan.columns);
    else
      for (size_t column = 0; column < scan.columns; column++)
        scan_columns(&scan, at + (ptrdiff_t)column, 1);
  }
}

/* ---- Sums of floats -------------------------------------------------------------------------- */

#define DEFINE_SUM_COLUMNS(name, type, carry)                                      \
  TD_INLINE void name(const td_running_sums *sums, ptrdiff_t at, size_t columns) { \
    type totals[TD_WIDEST_SCAN], subtotals[TD_WIDEST_SCAN];                        \
    for (size_t column = 0; column < columns; column++) {                          \
      totals[column] = (type)-0.0;                                                 \
      subtotals[column] = *(const type *)sums->initial;                            \
    }                                                                              \
    for (size_t left = sums->length; left;) {                                      \
      size_t terms = td_min(left, TD_SUBTOTAL_TERMS);                              \
      for (left -= terms; terms; terms--, at += sums->step)                        \
        for (size_t column = 0; column < columns; column++) {                      \
          subtotals[column] += ((const type *)sums->in + at)[column];              \
          ((type *)sums->out + at)[column] = totals[column] + subtotals[column];   \
        }                                                                          \
      for (size_t column = 0; left && column < columns; column++)                  \
        carry(&totals[column], &subtotals[column]);                                \
    }                                                                              \
  }

DEFINE_SUM_COLUMNS(sum_columns_f32, float, td_carry_f32)
DEFINE_SUM_COLUMNS(sum_columns_f64, double, td_carry_f64)

static void running_sums_f32(const td_running_sums *sums) {
  scan_rows(sums, sum_columns_f32);
}

static void running_sums_f64(const td_running_sums *sums) {
  scan_rows(sums, sum_columns_f64);
}

/* ---- Products in f64 ------------------------------------------------------------------------- */

/* There is no wider type to multiply in, so what each rounding loses is kept beside the product. */
TD_INLINE void multiply_columns_f64(const td_running_sums *scan, ptrdiff_t at, size_t columns) {
  double products[TD_WIDEST_SCAN], lost[TD_WIDEST_SCAN];
  for (size_t column = 0; column < columns; column++) {
    products[column] = *(const double *)scan->initial;
    lost[column] = 0;
  }
  for (size_t left = scan->length; left; left--, at += scan->step)
    for (size_t column = 0; column < columns; column++) {
      double factor = ((const double *)scan->in + at)[column];
      double product = products[column] * factor;
      lost[column] = fma(lost[column], factor, fma(products[column], factor, -product));
      products[column] = product;
      bool can_correct = (fabs(product) >= DBL_MIN) & (fabs(lost[column]) <= DBL_MAX);
      ((double *)scan->out + at)[column] = can_correct ? product + lost[column] : product;
    }
}

static void multiply_f64(const td_running_sums *scan) {
  scan_rows(scan, multiply_columns_f64);
}

/* ---- Other ops ------------------------------------------------------------------------------- */

/* A NaN stays, and -0 is below 0. */
#define FLOAT_MAX(a, b) ((a) > (b) || isnan(a) || ((a) == (b) && signbit(b)) ? (a) : (b))
#define FLOAT_MIN(a, b) ((a) < (b) || isnan(a) || ((a) == (b) && signbit(a)) ? (a) : (b))

/* op, element type, C type, formula of the running value a and the next element b */
#define PLAIN_SCANS(X)                 \
  X(ADD, U32, uint32_t, a + b)         \
  X(ADD, U64, uint64_t, a + b)         \
  X(MULTIPLY, U32, uint32_t, (a * b))  \
  X(MULTIPLY, U64, uint64_t, (a * b))  \
  X(MULTIPLY, F32, float, (a * b))     \
  X(AND, U32, uint32_t, (a & b))       \
  X(OR, U32, uint32_t, a | b)          \
  X(XOR, U32, uint32_t, a ^ b)         \
  X(MAX, I32, int32_t, a > b ? a : b)  \
  X(MIN, I32, int32_t, a < b ? a : b)  \
  X(MAX, I64, int64_t, a > b ? a : b)  \
  X(MIN, I64, int64_t, a < b ? a : b)  \
  X(MAX, F32, float, FLOAT_MAX(a, b))  \
  X(MIN, F32, float, FLOAT_MIN(a, b))  \
  X(MAX, F64, double, FLOAT_MAX(a, b)) \
  X(MIN, F64, double, FLOAT_MIN(a, b))

#define AS_KERNEL(op, dtype, type, formula)                                                        \
  TD_INLINE void op##_##dtype##_columns(const td_running_sums *scan, ptrdiff_t at, size_t count) { \
    type running[TD_WIDEST_SCAN];                                                                  \
    for (size_t column = 0; column < count; column++)                                              \
      running[column] = *(const type *)scan->initial;                                              \
    for (size_t left = scan->length; left; left--, at += scan->step)                               \
      for (size_t column = 0; column < count; column++) {                                          \
        type a = running[column], b = ((const type *)scan->in + at)[column];                       \
        ((type *)scan->out + at)[column] = running[column] = (formula);                            \
      }                                                                                            \
  }                                                                                                \
  static void op##_##dtype(const td_running_sums *scan) {                                          \
    scan_rows(scan, op##_##dtype##_columns);                                                       \
  }
PLAIN_SCANS(AS_KERNEL)

#define AS_ROW(op, dtype, type, formula) {TD_OP_##op, TD_##dtype, op##_##dtype},
const td_scan_kernel TD_PER_ISA(td_scans)[] = {
    {TD_OP_ADD, TD_F32, running_sums_f32},
    {TD_OP_ADD, TD_F64, running_sums_f64},
    {TD_OP_MULTIPLY, TD_F64, multiply_f64},
    PLAIN_SCANS(AS_ROW){0},
};
