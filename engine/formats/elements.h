/* Tensors' elements as plain numbers: converting them, and comparing two tensors. */
#ifndef TD_FORMATS_ELEMENTS_H
#define TD_FORMATS_ELEMENTS_H

#include "engine/tensord.h"

/* A complex element counts as two numbers. A long double holds any of them exactly. */
size_t td_tensor_number_count(const td_tensor *tensor);
long double td_tensor_number(const td_tensor *tensor, size_t index);

/* Floats are rounded. Fails on a value that is out of range, or a fraction for an integer type. */
TD_NODISCARD bool td_tensor_set_number(td_tensor *tensor, size_t index, long double value,
                                       td_error *err);

/* Replaces a tensor from td_tensor_alloc with one of another element type, by the rules above.
 * On failure the tensor is unchanged. */
TD_NODISCARD bool td_tensor_convert(td_tensor *tensor, td_dtype dtype, td_error *err);

typedef struct {
  double largest_error; /* infinite where only one side is NaN */
  size_t worst_index;
  double largest_expected; /* in magnitude, among the finite numbers */
  double cosine_similarity;
} td_comparison;

/* The tensors must hold equally many numbers, of any types. NaN equals NaN. */
td_comparison td_tensor_compare(const td_tensor *actual, const td_tensor *expected);

/* The largest error as a share of the largest expected value. */
static inline double td_relative_error(const td_comparison *result) {
  return result->largest_error == 0 ? 0 : result->largest_error / result->largest_expected;
}

#endif
