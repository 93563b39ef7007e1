/* The table of element types, and the encoding and decoding of integers and narrow floats. */
#include "engine/base/dtype.h"

#include <math.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tensord needs a little-endian CPU: files and requests are read as they lie in memory"
#endif

#define WHOLE(spelling, kind, width) \
  { .name = (spelling), .class = (kind), .size = ((width) + 7) / 8, .bits = (width) }
#define FLOAT(spelling, width, exponent, mantissa, bias, specials) \
  { spelling, TD_FLOAT, ((width) + 7) / 8, width, exponent, mantissa, bias, TD_SPECIALS_##specials }

const td_dtype_info td_dtypes[TD_DTYPE_COUNT] = {
    [TD_BOOL] = WHOLE("i1", TD_BOOLEAN, 1),
    [TD_I2] = WHOLE("i2", TD_SIGNED, 2),
    [TD_I4] = WHOLE("i4", TD_SIGNED, 4),
    [TD_I8] = WHOLE("i8", TD_SIGNED, 8),
    [TD_I16] = WHOLE("i16", TD_SIGNED, 16),
    [TD_I32] = WHOLE("i32", TD_SIGNED, 32),
    [TD_I64] = WHOLE("i64", TD_SIGNED, 64),
    [TD_U2] = WHOLE("ui2", TD_UNSIGNED, 2),
    [TD_U4] = WHOLE("ui4", TD_UNSIGNED, 4),
    [TD_U8] = WHOLE("ui8", TD_UNSIGNED, 8),
    [TD_U16] = WHOLE("ui16", TD_UNSIGNED, 16),
    [TD_U32] = WHOLE("ui32", TD_UNSIGNED, 32),
    [TD_U64] = WHOLE("ui64", TD_UNSIGNED, 64),
    [TD_F4E2M1FN] = FLOAT("f4E2M1FN", 4, 2, 1, 1, NONE),
    [TD_F6E2M3FN] = FLOAT("f6E2M3FN", 6, 2, 3, 1, NONE),
    [TD_F6E3M2FN] = FLOAT("f6E3M2FN", 6, 3, 2, 3, NONE),
    [TD_F8E3M4] = FLOAT("f8E3M4", 8, 3, 4, 3, IEEE),
    [TD_F8E4M3] = FLOAT("f8E4M3", 8, 4, 3, 7, IEEE),
    [TD_F8E4M3FN] = FLOAT("f8E4M3FN", 8, 4, 3, 7, NAN_ALL_ONES),
    [TD_F8E4M3FNUZ] = FLOAT("f8E4M3FNUZ", 8, 4, 3, 8, NAN_NEGATIVE_ZERO),
    [TD_F8E4M3B11FNUZ] = FLOAT("f8E4M3B11FNUZ", 8, 4, 3, 11, NAN_NEGATIVE_ZERO),
    [TD_F8E5M2] = FLOAT("f8E5M2", 8, 5, 2, 15, IEEE),
    [TD_F8E5M2FNUZ] = FLOAT("f8E5M2FNUZ", 8, 5, 2, 16, NAN_NEGATIVE_ZERO),
    [TD_F8E8M0FNU] = FLOAT("f8E8M0FNU", 8, 8, 0, 127, NAN_ALL_ONES),
    [TD_BF16] = FLOAT("bf16", 16, 8, 7, 127, IEEE),
    [TD_F16] = FLOAT("f16", 16, 5, 10, 15, IEEE),
    [TD_F32] = FLOAT("f32", 32, 8, 23, 127, IEEE),
    [TD_F64] = FLOAT("f64", 64, 11, 52, 1023, IEEE),
    [TD_C64] = WHOLE("complex<f32>", TD_COMPLEX, 64),
    [TD_C128] = WHOLE("complex<f64>", TD_COMPLEX, 128),
};

const char *td_dtype_name(td_dtype dtype) {
  return td_dtypes[dtype].name;
}

size_t td_dtype_size(td_dtype dtype) {
  return (size_t)td_dtypes[dtype].size;
}

bool td_dtype_find(td_dtype_class class, int bits, td_dtype *dtype) {
  for (td_dtype candidate = 0; candidate < TD_DTYPE_COUNT; candidate++)
    if (td_dtype_is(candidate, class) && td_dtypes[candidate].bits == bits) {
      *dtype = candidate;
      return true;
    }
  return false;
}

/* Keeps the type's bits of value, and fills the rest with its sign or with zeros. */
static int64_t extend(td_dtype dtype, uint64_t value) {
  int spare = 64 - td_dtypes[dtype].bits;
  return td_dtype_is(dtype, TD_SIGNED) ? (int64_t)(value << spare) >> spare
                                       : (int64_t)(value << spare >> spare);
}

/* Each size is spelled out so that the copy compiles to one move. */
static void copy_element(td_dtype dtype, void *to, const void *from) {
  int size = td_dtypes[dtype].size;
  if (size == 4)
    memcpy(to, from, 4);
  else if (size == 8)
    memcpy(to, from, 8);
  else if (size == 2)
    memcpy(to, from, 2);
  else
    memcpy(to, from, 1);
}

int64_t td_load_integer(td_dtype dtype, const void *element) {
  uint64_t value = 0;
  copy_element(dtype, &value, element);
  return extend(dtype, value);
}

void td_store_integer(td_dtype dtype, void *element, int64_t value) {
  value = extend(dtype, (uint64_t)value);
  copy_element(dtype, element, &value);
}

int64_t td_dtype_lowest(td_dtype dtype) {
  return td_dtype_is(dtype, TD_SIGNED) ? -(int64_t)td_dtype_highest(dtype) - 1 : 0;
}

uint64_t td_dtype_highest(td_dtype dtype) {
  return UINT64_MAX >> (64 - td_dtypes[dtype].bits + td_dtype_is(dtype, TD_SIGNED));
}

void td_copy_normalised(td_dtype dtype, void *to, const void *from, size_t count) {
  if (td_dtypes[dtype].bits >= 8) {
    if (count && to != from)
      memcpy(to, from, count * td_dtype_size(dtype));
    return;
  }
  const uint8_t *in = from;
  uint8_t *out = to;
  for (size_t i = 0; i < count; i++)
    out[i] = dtype == TD_BOOL ? in[i] != 0 : (uint8_t)extend(dtype, in[i]);
}

/* ---- Floats of 16 bits and fewer ------------------------------------------------------------- */

static uint32_t sign_bit(const td_dtype_info *format) {
  return 1U << (format->exponent_bits + format->mantissa_bits);
}

/* The encoding of the largest finite number. The one after it is special, if any is. */
static uint32_t largest_code(const td_dtype_info *format) {
  uint32_t all_ones = sign_bit(format) - 1;
  if (format->specials == TD_SPECIALS_IEEE)
    return all_ones - (1U << format->mantissa_bits);
  return all_ones - (format->specials == TD_SPECIALS_NAN_ALL_ONES);
}

static uint32_t nan_code(const td_dtype_info *format) {
  if (format->specials == TD_SPECIALS_IEEE)
    return (largest_code(format) + 1) | 1U << (format->mantissa_bits - 1);
  return largest_code(format) + 1; /* negative zero, in a format that has no other */
}

static double decode_narrow(const td_dtype_info *format, uint32_t code) {
  uint32_t magnitude = code & (sign_bit(format) - 1);
  double sign = code == magnitude ? 1 : -1;
  if (format->specials == TD_SPECIALS_NAN_NEGATIVE_ZERO && code == sign_bit(format))
    return NAN;
  if (magnitude > largest_code(format)) {
    bool infinite = format->specials == TD_SPECIALS_IEEE && magnitude == largest_code(format) + 1;
    return copysign(infinite ? INFINITY : NAN, sign);
  }
  uint32_t one = 1U << format->mantissa_bits;
  int exponent = (int)(magnitude / one);
  if (exponent == 0 && format->mantissa_bits)
    return sign * ldexp(magnitude, 1 - format->bias - format->mantissa_bits);
  return sign * ldexp(one + magnitude % one, exponent - format->bias - format->mantissa_bits);
}

/* The encoding of a finite magnitude, which is above largest_code if it does not fit. */
static uint32_t round_magnitude(const td_dtype_info *format, double magnitude) {
  int lowest_exponent = (format->mantissa_bits != 0) - format->bias;
  int exponent = magnitude < ldexp(1, lowest_exponent) ? lowest_exponent : ilogb(magnitude);
  /* A significand that rounds up to 2 carries into the exponent by itself. */
  int significand = (int)nearbyint(ldexp(magnitude, format->mantissa_bits - exponent));
  int code = (exponent + format->bias - 1) * (1 << format->mantissa_bits) + significand;
  return code < 0 ? 0 : (uint32_t)code;
}

static uint32_t encode_narrow(const td_dtype_info *format, double value) {
  bool has_sign = format->bits > format->exponent_bits + format->mantissa_bits;
  uint32_t sign = has_sign && signbit(value) ? sign_bit(format) : 0;
  if (isnan(value) || (!has_sign && value <= 0))
    return nan_code(format) | sign;
  uint32_t code = isinf(value) ? UINT32_MAX : round_magnitude(format, fabs(value));
  if (code > largest_code(format))
    code = largest_code(format) + (format->specials != TD_SPECIALS_NONE);
  return code == 0 && format->specials == TD_SPECIALS_NAN_NEGATIVE_ZERO ? 0 : code | sign;
}

double td_load_float(td_dtype dtype, const void *element) {
  if (dtype == TD_F32) {
    float value;
    memcpy(&value, element, sizeof value);
    return value;
  }
  if (dtype == TD_F64) {
    double value;
    memcpy(&value, element, sizeof value);
    return value;
  }
  return decode_narrow(&td_dtypes[dtype], (uint32_t)td_load_integer(dtype, element));
}

void td_store_float(td_dtype dtype, void *element, double value) {
  if (dtype == TD_F32)
    memcpy(element, &(float){(float)value}, sizeof(float));
  else if (dtype == TD_F64)
    memcpy(element, &value, sizeof value);
  else
    td_store_integer(dtype, element, encode_narrow(&td_dtypes[dtype], value));
}
