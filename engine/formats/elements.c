/* Reads and writes elements of any type by way of long double, and compares tensors with that. */
#include "engine/formats/elements.h"

#include <math.h>

#include "engine/base/dtype.h"
#include "engine/base/error.h"

size_t td_tensor_number_count(const td_tensor *tensor) {
  return td_type_elements(&tensor->type) * (td_dtype_is(tensor->type.dtype, TD_COMPLEX) ? 2 : 1);
}

static void *number_at(const td_tensor *tensor, size_t index) {
  return (char *)tensor->data + index * td_dtype_size(td_dtype_part(tensor->type.dtype));
}

long double td_tensor_number(const td_tensor *tensor, size_t index) {
  td_dtype dtype = td_dtype_part(tensor->type.dtype);
  if (td_dtype_is(dtype, TD_FLOAT))
    return td_load_float(dtype, number_at(tensor, index));
  int64_t bits = td_load_integer(dtype, number_at(tensor, index));
  return dtype == TD_U64 ? (long double)(uint64_t)bits : (long double)bits;
}

static bool store_number(td_dtype dtype, void *number, long double value) {
  if (td_dtype_is(dtype, TD_FLOAT)) {
    td_store_float(dtype, number, (double)value);
    return !isfinite(value) || isfinite(td_load_float(dtype, number));
  }
  if (value != floorl(value) || value < td_dtype_lowest(dtype) || value > td_dtype_highest(dtype))
    return false;
  td_store_integer(dtype, number, value < 0 ? (int64_t)value : (int64_t)(uint64_t)value);
  return true;
}

bool td_tensor_set_number(td_tensor *tensor, size_t index, long double value, td_error *err) {
  td_dtype dtype = td_dtype_part(tensor->type.dtype);
  return store_number(dtype, number_at(tensor, index), value) ||
         td_fail(err, TD_INVALID, "element %zu is %.10Lg, which does not fit %s", index, value,
                 td_dtype_name(dtype));
}

bool td_tensor_convert(td_tensor *tensor, td_dtype dtype, td_error *err) {
  td_type type = tensor->type;
  if (type.dtype == dtype)
    return true;
  if (td_dtype_is(type.dtype, TD_COMPLEX) != td_dtype_is(dtype, TD_COMPLEX))
    return td_fail(err, TD_INVALID, "cannot convert %s to %s", td_dtype_name(type.dtype),
                   td_dtype_name(dtype));
  type.dtype = dtype;
  td_tensor converted;
  if (!td_tensor_alloc(&converted, &type, err))
    return false;
  for (size_t i = 0, count = td_tensor_number_count(tensor); i < count; i++)
    if (!td_tensor_set_number(&converted, i, td_tensor_number(tensor, i), err)) {
      td_tensor_free(&converted);
      return false;
    }
  td_tensor_free(tensor);
  *tensor = converted;
  return true;
}

static double distance(long double a, long double b) {
  if (a == b || (isnan(a) && isnan(b)))
    return 0;
  return isnan(a - b) ? INFINITY : (double)fabsl(a - b);
}

td_comparison td_tensor_compare(const td_tensor *actual, const td_tensor *expected) {
  td_comparison result = {0};
  long double product = 0, actual_squares = 0, expected_squares = 0;
  for (size_t i = 0, count = td_tensor_number_count(actual); i < count; i++) {
    long double a = td_tensor_number(actual, i), e = td_tensor_number(expected, i);
    if (distance(a, e) > result.largest_error) {
      result.largest_error = distance(a, e);
      result.worst_index = i;
    }
    if (isfinite(e))
      result.largest_expected = fmax(result.largest_expected, (double)fabsl(e));
    if (isfinite(a) && isfinite(e)) {
      product += a * e;
      actual_squares += a * a;
      expected_squares += e * e;
    }
  }
  long double lengths = sqrtl(actual_squares) * sqrtl(expected_squares);
  result.cosine_similarity = lengths > 0 ? (double)(product / lengths) : result.largest_error == 0;
  return result;
}
