/* The top level of a product's long sums, as plain loops that the compiler vectorises. */
#include "engine/base/sum.h"
#include "engine/kernels/isa/product_exports.h"

#define DEFINE_CARRY_SUMS(name, type, carry)                                    \
  void TD_PER_ISA(name)(void *totals, void *sums, size_t count, bool is_last) { \
    for (size_t i = 0; i < count; i++)                                          \
      carry((type *)totals + i, (type *)sums + i);                              \
    for (size_t i = 0; is_last && i < count; i++)                               \
      ((type *)sums)[i] += ((type *)totals)[i];                                 \
  }

DEFINE_CARRY_SUMS(td_carry_sums_f32, float, td_carry_f32)
DEFINE_CARRY_SUMS(td_carry_sums_f64, double, td_carry_f64)

void TD_PER_ISA(td_carry_sums_c64)(void *totals, void *sums, size_t count, bool is_last) {
  TD_PER_ISA(td_carry_sums_f32)(totals, sums, 2 * count, is_last);
}

void TD_PER_ISA(td_carry_sums_c128)(void *totals, void *sums, size_t count, bool is_last) {
  TD_PER_ISA(td_carry_sums_f64)(totals, sums, 2 * count, is_last);
}
