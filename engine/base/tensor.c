/* Checks, compares and prints tensor types, and allocates tensors. */
#include "engine/base/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/base/memory.h"

bool td_type_check(const td_type *type, td_error *err) {
  if ((unsigned)type->dtype >= TD_DTYPE_COUNT)
    return td_fail(err, TD_INVALID, "%d is not an element type", (int)type->dtype);
  if (type->rank < 0 || type->rank > TD_MAX_RANK)
    return td_fail(err, TD_LIMIT, "rank %d is over the limit of %d", type->rank, TD_MAX_RANK);
  int64_t elements = 1;
  for (int axis = 0; axis < type->rank; axis++) {
    int64_t size = type->dims[axis];
    if (size < 0)
      return td_fail(err, TD_INVALID, "shape %s has a negative size", td_shape_text(type).text);
    if (size && (__builtin_mul_overflow(elements, size, &elements) || elements > TD_MAX_ELEMENTS))
      return td_fail(err, TD_LIMIT, "shape %s is over the limit of 2^48 elements",
                     td_shape_text(type).text);
  }
  return true;
}

size_t td_type_elements(const td_type *type) {
  size_t elements = 1;
  for (int axis = 0; axis < type->rank; axis++)
    elements *= (size_t)type->dims[axis];
  return elements;
}

size_t td_type_bytes(const td_type *type) {
  return td_type_elements(type) * td_dtype_size(type->dtype);
}

bool td_type_is_static(const td_type *type) {
  for (int axis = 0; axis < type->rank; axis++)
    if (type->dims[axis] == TD_DYNAMIC)
      return false;
  return true;
}

bool td_same_shape(const td_type *a, const td_type *b) {
  return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

bool td_same_type(const td_type *a, const td_type *b) {
  return a->dtype == b->dtype && td_same_shape(a, b);
}

bool td_types_compatible(const td_type *a, const td_type *b) {
  if (a->dtype != b->dtype || a->rank != b->rank)
    return false;
  for (int axis = 0; axis < a->rank; axis++)
    if (a->dims[axis] != b->dims[axis] && a->dims[axis] != TD_DYNAMIC &&
        b->dims[axis] != TD_DYNAMIC)
      return false;
  return true;
}

static TD_PRINTF(2, 3) void append(td_short_text *out, const char *format, ...) {
  size_t length = strlen(out->text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(out->text + length, sizeof out->text - length, format, arguments);
  va_end(arguments);
}

td_short_text td_type_text(const td_type *type) {
  td_short_text out = {"tensor<"};
  for (int axis = 0; axis < type->rank; axis++)
    if (type->dims[axis] == TD_DYNAMIC)
      append(&out, "?x");
    else
      append(&out, "%" PRId64 "x", type->dims[axis]);
  append(&out, "%s>", td_dtype_name(type->dtype));
  return out;
}

td_short_text td_shape_text(const td_type *type) {
  td_short_text out = {"["};
  for (int axis = 0; axis < type->rank; axis++)
    append(&out, "%s%" PRId64, axis ? ", " : "", type->dims[axis]);
  append(&out, "]");
  return out;
}

void td_row_major_strides(const td_type *type, int64_t strides[TD_MAX_RANK]) {
  int64_t stride = 1;
  for (int axis = type->rank - 1; axis >= 0; axis--) {
    strides[axis] = stride;
    stride *= type->dims[axis];
  }
}

bool td_next_index(int rank, const int64_t *dims, int64_t *index) {
  for (int axis = rank - 1; axis >= 0; axis--) {
    if (++index[axis] < dims[axis])
      return true;
    index[axis] = 0;
  }
  return false;
}

bool td_tensor_alloc(td_tensor *tensor, const td_type *type, td_error *err) {
  tensor->data = NULL;
  if (!td_type_check(type, err))
    return false;
  tensor->type = *type;
  tensor->data = td_memory_alloc(td_type_bytes(type), err);
  return tensor->data != NULL;
}

void td_tensor_free(td_tensor *tensor) {
  td_memory_free(tensor->data);
  tensor->data = NULL;
}
