/* Holds elementwise results to the reference evaluator. For cmocka tests: a mismatch fails the
 * test.
 */
#ifndef TD_TESTS_SUPPORT_ELEMENTS_H
#define TD_TESTS_SUPPORT_ELEMENTS_H

#include "engine/kernels/kernels.h"

/* Whether the builders would make this op. kernel.run plays no part here. */
bool is_well_typed(td_block_kernel kernel);

td_dtype operand_type(td_block_kernel kernel, size_t operand);

/* A mix of special values, everyday ones, ones near the limits of other types, and any bits. */
void fill_with_edges(void *elements, td_dtype dtype, size_t count, uint64_t *seed);

/* The most that a kernel may be from the reference's answer, in units in the last place. */
double allowed_ulps(td_scalar_op op, td_dtype dtype);

/* NaNs all agree. A complex number's last place is that of its larger part. */
bool agrees(td_dtype dtype, const void *got, const void *expected, double ulps);

void check_element(td_block_kernel kernel, const void *const *operands, const void *got,
                   const char *isa);

#endif
