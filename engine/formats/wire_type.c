/* Maps element types to the protocol's datatypes, and converts tensors in both directions. */
#include "engine/formats/wire_type.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/base/error.h"

static const char *const names[TD_DTYPE_COUNT] = {
    [TD_BOOL] = "BOOL",  [TD_I8] = "INT8",   [TD_I16] = "INT16",  [TD_I32] = "INT32",
    [TD_I64] = "INT64",  [TD_U8] = "UINT8",  [TD_U16] = "UINT16", [TD_U32] = "UINT32",
    [TD_U64] = "UINT64", [TD_BF16] = "BF16", [TD_F16] = "FP16",   [TD_F32] = "FP32",
    [TD_F64] = "FP64",
};

static td_dtype carrier(td_dtype dtype) {
  if (names[dtype] || td_dtype_is(dtype, TD_COMPLEX))
    return td_dtype_part(dtype);
  if (td_dtype_is(dtype, TD_FLOAT))
    return TD_F32;
  return td_dtype_is(dtype, TD_SIGNED) ? TD_I8 : TD_U8;
}

static bool is_unnamed_float(td_dtype dtype) {
  return td_dtype_is(dtype, TD_FLOAT) && !names[dtype];
}

const char *td_datatype_name(td_dtype dtype) {
  return names[carrier(dtype)];
}

bool td_datatype_find(const char *name, td_dtype *dtype) {
  for (*dtype = 0; *dtype < TD_DTYPE_COUNT; ++*dtype)
    if (names[*dtype] && strcmp(names[*dtype], name) == 0)
      return true;
  return false;
}

bool td_wire_type(const td_type *type, td_type *wire, td_error *err) {
  bool is_complex = td_dtype_is(type->dtype, TD_COMPLEX);
  if (is_complex && type->rank == TD_MAX_RANK)
    return td_fail(err, TD_UNSUPPORTED, "a complex tensor of rank %d has no wire form", type->rank);
  *wire = *type;
  wire->dtype = carrier(type->dtype);
  if (is_complex)
    wire->dims[wire->rank++] = 2;
  return true;
}

bool td_tensor_to_wire(const td_tensor *tensor, td_tensor *wire, void **copy, td_error *err) {
  *copy = NULL;
  td_type type;
  if (!td_wire_type(&tensor->type, &type, err))
    return false;
  *wire = (td_tensor){type, tensor->data};
  if (!is_unnamed_float(tensor->type.dtype))
    return true;
  if (!td_tensor_alloc(wire, &type, err))
    return false;
  float *wide = *copy = wire->data;
  const uint8_t *narrow = tensor->data;
  for (size_t i = 0, count = td_type_elements(&type); i < count; i++)
    wide[i] = (float)td_load_float(tensor->type.dtype, &narrow[i]);
  return true;
}

static bool narrow_floats(td_tensor *tensor, td_dtype dtype, td_error *err) {
  /* Formats without infinity and NaN saturate instead, from half a step past their last number. */
  const td_dtype_info *format = &td_dtypes[dtype];
  bool saturates = format->specials == TD_SPECIALS_NONE;
  double overflow = ldexp(2 - ldexp(0.5, -format->mantissa_bits),
                          (1 << format->exponent_bits) - 1 - format->bias);
  uint8_t *bytes = tensor->data;
  for (size_t i = 0, count = td_type_elements(&tensor->type); i < count; i++) {
    double value = td_load_float(TD_F32, bytes + i * sizeof(float));
    td_store_float(dtype, &bytes[i], value);
    double stored = td_load_float(dtype, &bytes[i]);
    if (!isnan(value) != !isnan(stored) || !isinf(value) != !isinf(stored) ||
        (saturates && !(fabs(value) < overflow)))
      return td_fail(err, TD_INVALID, "element %zu is %g, which is out of range for %s", i, value,
                     td_dtype_name(dtype));
  }
  return true;
}

static bool check_integers(const td_tensor *tensor, td_dtype dtype, td_error *err) {
  int64_t lowest = td_dtype_lowest(dtype);
  int64_t highest = (int64_t)td_dtype_highest(dtype);
  for (size_t i = 0, count = td_type_elements(&tensor->type); i < count; i++) {
    int64_t value = td_load_integer(tensor->type.dtype, (const char *)tensor->data + i);
    if (value < lowest || value > highest)
      return td_fail(err, TD_INVALID,
                     "element %zu is %" PRId64 ", but %s holds %" PRId64 " to %" PRId64, i, value,
                     td_dtype_name(dtype), lowest, highest);
  }
  return true;
}

bool td_tensor_from_wire(td_tensor *tensor, td_dtype dtype, td_error *err) {
  if (is_unnamed_float(dtype) && !narrow_floats(tensor, dtype, err))
    return false;
  if (td_dtype_is(dtype, TD_INTEGER) && !names[dtype] && !check_integers(tensor, dtype, err))
    return false;
  tensor->type.rank -= td_dtype_is(dtype, TD_COMPLEX);
  tensor->type.dtype = dtype;
  return true;
}
