/* The kernels that convert, copy, choose or edit encodings. passes/widen_elementwise.c makes every
 * other conversion out of these. */
#include "engine/kernels/isa/sweep.h"

#include "engine/kernels/isa/simd_round_bf16.h"
#include "engine/kernels/isa/vector_math_f64.h"

typedef uint8_t F8E3M4, F8E4M3, F8E4M3FN, F8E4M3FNUZ, F8E4M3B11FNUZ, F8E5M2, F8E5M2FNUZ, F8E8M0FNU;

/* ---- Between integers and floats, which truncate and saturate as in td_saturate ---------------
 */

TD_INLINE td_mask f32_to_i32(td_vec x) {
  return td_saturate(x, -0x1p31F, 0x1.fffffep30F) | ((x >= 0x1p31F) & INT32_MAX);
}

TD_INLINE td_bits f32_to_u32(td_vec x) {
  td_mask is_large = x >= 0x1p31F;
  td_mask low = td_saturate(td_select(is_large, x - 0x1p31F, x), 0, 0x1.fffffep30F);
  return (td_bits)(low | (is_large & INT32_MIN) | (x >= 0x1p32F));
}

/* For types of up to 32 bits, whose lanes' upper halves count for nothing. */
TD_INLINE td_f64_vec saturate_f64(td_f64_vec x, double lowest, double highest) {
  x = td_at_most_f64(td_splat_f64(highest), td_at_least_f64(td_splat_f64(lowest), x));
  x = TD_CHOOSE(x <= highest, x, td_splat_f64(0));
  return td_with_sign_of_f64(td_floor_f64(td_abs_f64(x)), x) + TD_SHIFTER_F64;
}

TD_INLINE td_i64_vec f64_to_i64(td_f64_vec x) {
  td_f64_vec bounded = td_at_least_f64(td_splat_f64(-0x1p63), x);
  td_f64_vec fitting = TD_CHOOSE(x < 0x1p63, bounded, td_splat_f64(0));
  return __builtin_convertvector(fitting, td_i64_vec) | ((td_i64_vec)(x >= 0x1p63) & INT64_MAX);
}

TD_INLINE td_u64_vec f64_to_u64(td_f64_vec x) {
  td_f64_vec fitting = TD_CHOOSE((x > 0) & (x < 0x1p64), x, td_splat_f64(0));
  return __builtin_convertvector(fitting, td_u64_vec) | (td_u64_vec)(x >= 0x1p64);
}

/* For integers of up to 32 bits. */
TD_INLINE td_f64_vec small_to_f64(td_u64_vec x) {
  return (td_f64_vec)(x + (td_u64_vec)td_splat_f64(TD_SHIFTER_F64)) - TD_SHIFTER_F64;
}

/* ---- Ops on the encodings of IEEE formats ---------------------------------------------------- */

typedef struct {
  int exponent_bits, mantissa_bits;
} ieee_format;

TD_INLINE int64_t magnitude_mask(ieee_format format) {
  return INT64_MAX >> (63 - format.exponent_bits - format.mantissa_bits);
}

TD_INLINE int64_t infinity_code(ieee_format format) {
  return magnitude_mask(format) >> format.mantissa_bits << format.mantissa_bits;
}

static td_u64_vec next_after(td_u64_vec x, td_u64_vec toward, ieee_format format) {
  uint64_t mask = (uint64_t)magnitude_mask(format), infinity = (uint64_t)infinity_code(format);
  td_u64_vec size = x & mask, goal = toward & mask;
  td_u64_vec next = TD_CHOOSE(((x ^ toward) > mask) | (size > goal), x - 1, x + 1);
  next = TD_CHOOSE(size == 0, (toward & ~mask) | 1, next);
  next = TD_CHOOSE((x == toward) | ((size | goal) == 0) | (goal > infinity), toward, next);
  return TD_CHOOSE(size > infinity, x, next);
}

/* The counts of bits are i32, which come extended by zeros. */
TD_INLINE td_u64_vec reduce_precision(td_u64_vec x, td_u64_vec exponent_bits,
                                      td_u64_vec mantissa_bits, ieee_format format) {
  uint64_t mask = (uint64_t)magnitude_mask(format), infinity = (uint64_t)infinity_code(format);
  uint64_t mantissa = (uint64_t)format.mantissa_bits, bias = infinity >> (mantissa + 1);
  td_u64_vec zero = {0}, one = zero + 1, size = x & mask;
  td_u64_vec last_kept = one << TD_CHOOSE(mantissa_bits < mantissa, mantissa - mantissa_bits, zero);
  td_u64_vec is_odd = (td_u64_vec)((size & last_kept) != 0) & 1;
  td_u64_vec rounded = (size + ((last_kept - 1 + is_odd) >> 1)) & -last_kept;

  td_i64_vec narrows = (td_i64_vec)(exponent_bits - 1 < (uint64_t)format.exponent_bits - 1);
  td_u64_vec highest = (one << ((exponent_bits - 1) & 15)) - 1, exponent = rounded >> mantissa;
  rounded = TD_CHOOSE(narrows & (exponent > bias + highest), zero + infinity, rounded);
  rounded = TD_CHOOSE(narrows & (exponent <= bias - highest), zero, rounded);
  td_u64_vec for_nan = TD_CHOOSE(mantissa_bits - 1 < INT32_MAX, x, zero + infinity);
  return TD_CHOOSE(size > infinity, for_nan, (x & ~mask) | rounded);
}

/* ---- The rows -------------------------------------------------------------------------------- */

/* clang-format off */
#define COPIES(X, T)                          \
  X(BITCAST, 1, T, T, T, BRIEF, a)            \
  X(CONVERT, 1, T, T, BOOL, BRIEF, a != 0)

#define RESIZES(X, U, I, WIDE)                \
  X(CONVERT, 1, U, WIDE, WIDE, BRIEF, a)      \
  X(CONVERT, 1, I, WIDE, WIDE, BRIEF, a)      \
  X(CONVERT, 1, WIDE, WIDE, U, BRIEF, a)

#define SMALL_INTEGER(X, T, lowest, highest)                                \
  X(CONVERT, 1, T, I32, F32, BRIEF, __builtin_convertvector(a, td_vec))     \
  X(CONVERT, 1, F32, F32, T, BRIEF, td_saturate(a, lowest, highest))        \
  THROUGH_F64(X, T, lowest, highest)

#define THROUGH_F64(X, T, lowest, highest)                                  \
  X(CONVERT, 1, T, U64, F64, BRIEF, small_to_f64(a))                        \
  X(CONVERT, 1, F64, F64, T, RARE, saturate_f64(a, lowest, highest))

#define NARROW_FLOAT(X, T, ...)                                                           \
  X(CONVERT, 1, T, U32, F32, RARE, td_decode_narrow(a, TD_NARROW_FORMAT(__VA_ARGS__)))   \
  X(CONVERT, 1, F32, F32, T, RARE, td_encode_narrow(a, TD_NARROW_FORMAT(__VA_ARGS__)))

#define ENCODINGS(X, T, ...)                                                                    \
  X(NEXT_AFTER, 2, T, U64, T, RARE, next_after(a, b, (ieee_format){__VA_ARGS__}))               \
  X(REDUCE_PRECISION, 3, T, U64, T, RARE, reduce_precision(a, b, c, (ieee_format){__VA_ARGS__}))

#ifdef TD_HAS_F16_CONVERSIONS
#define F16_BY_FORMULA(X)
#define F16_BY_INSTRUCTION(X)                               \
  X(CONVERT, 1, F16, U32, F32, LONG, td_f16_to_f32(a))      \
  X(CONVERT, 1, F32, F32, F16, BRIEF, td_f32_to_f16(a))
#else
#define F16_BY_FORMULA(X) NARROW_FLOAT(X, F16, 5, 10, 15, IEEE)
#define F16_BY_INSTRUCTION(X)
#endif

#define IN_LANES(X)                                                                         \
  X(SELECT, 3, U32, U32, U32, HOT, TD_CHOOSE(a != 0, b, c))                                 \
  X(SELECT, 3, U8, U8, U8, BRIEF, TD_CHOOSE(a != 0, b, c))                                  \
  X(SELECT, 3, U16, U16, U16, BRIEF, TD_CHOOSE(a != 0, b, c))                               \
  X(SELECT, 3, U64, U64, U64, BRIEF, TD_CHOOSE(a != 0, b, c))                               \
  X(SELECT, 3, C128, C128, C128, BRIEF, TD_CHOOSE((td_u64_vec)a != 0, b, c))                \
  X(BITCAST, 1, C128, C128, C128, RARE, a)                                                  \
  COPIES(X, U8) COPIES(X, U16) COPIES(X, U32) COPIES(X, U64)                                \
  RESIZES(X, U8, I8, U16) RESIZES(X, U8, I8, U32) RESIZES(X, U8, I8, U64)                   \
  RESIZES(X, U16, I16, U32) RESIZES(X, U16, I16, U64) RESIZES(X, U32, I32, U64)             \
  SMALL_INTEGER(X, U8, 0, UINT8_MAX) SMALL_INTEGER(X, I8, INT8_MIN, INT8_MAX)               \
  SMALL_INTEGER(X, U16, 0, UINT16_MAX) SMALL_INTEGER(X, I16, INT16_MIN, INT16_MAX)          \
  THROUGH_F64(X, U32, 0, UINT32_MAX) THROUGH_F64(X, I32, INT32_MIN, INT32_MAX)              \
  X(CONVERT, 1, I32, I32, F32, BRIEF, __builtin_convertvector(a, td_vec))                   \
  X(CONVERT, 1, U32, U32, F32, BRIEF, __builtin_convertvector(a, td_vec))                   \
  X(CONVERT, 1, I64, I64, F64, BRIEF, __builtin_convertvector(a, td_f64_vec))               \
  X(CONVERT, 1, U64, U64, F64, BRIEF, __builtin_convertvector(a, td_f64_vec))               \
  X(CONVERT, 1, F32, F32, I32, BRIEF, f32_to_i32(a))                                        \
  X(CONVERT, 1, F32, F32, U32, BRIEF, f32_to_u32(a))                                        \
  X(CONVERT, 1, F64, F64, I64, BRIEF, f64_to_i64(a))                                        \
  X(CONVERT, 1, F64, F64, U64, BRIEF, f64_to_u64(a))                                        \
  X(CONVERT, 1, F32, F32, BOOL, BRIEF, a != 0)                                              \
  X(CONVERT, 1, F64, F64, BOOL, BRIEF, a != 0)                                              \
  X(CONVERT, 1, BF16, U32, F32, LONG, a << 16)                                              \
  F16_BY_FORMULA(X)                                                                         \
  NARROW_FLOAT(X, F8E3M4, 3, 4, 3, IEEE)                                                    \
  NARROW_FLOAT(X, F8E4M3, 4, 3, 7, IEEE)                                                    \
  NARROW_FLOAT(X, F8E4M3FN, 4, 3, 7, NAN_ALL_ONES)                                          \
  NARROW_FLOAT(X, F8E4M3FNUZ, 4, 3, 8, NAN_NEGATIVE_ZERO)                                   \
  NARROW_FLOAT(X, F8E4M3B11FNUZ, 4, 3, 11, NAN_NEGATIVE_ZERO)                               \
  NARROW_FLOAT(X, F8E5M2, 5, 2, 15, IEEE)                                                   \
  NARROW_FLOAT(X, F8E5M2FNUZ, 5, 2, 16, NAN_NEGATIVE_ZERO)                                  \
  X(CONVERT, 1, F8E8M0FNU, U32, F32, RARE, td_decode_exponent(a))                           \
  X(CONVERT, 1, F32, F32, F8E8M0FNU, RARE, td_encode_exponent(a))                           \
  ENCODINGS(X, BF16, 8, 7) ENCODINGS(X, F16, 5, 10)                                         \
  ENCODINGS(X, F32, 8, 23) ENCODINGS(X, F64, 11, 52)

#define PACKED(X)                                                                           \
  F16_BY_INSTRUCTION(X)                                                                     \
  X(CONVERT, 1, F32, F64, F64, BRIEF, td_f32_to_f64((td_vec)a))                             \
  X(CONVERT, 1, F64, F64, F32, BRIEF, td_f64_to_f32(a))                                     \
  X(CONVERT, 1, C64, C128, C128, BRIEF, td_f32_to_f64((td_vec)a))                           \
  X(CONVERT, 1, C128, C128, C64, BRIEF, td_f64_to_f32(a))                                   \
  X(CONVERT, 1, F32, F64, I64, BRIEF, f64_to_i64(td_f32_to_f64((td_vec)a)))                 \
  X(CONVERT, 1, F32, F64, U64, RARE, f64_to_u64(td_f32_to_f64((td_vec)a)))                  \
  X(CONVERT, 1, I64, I64, F32, BRIEF, td_from_half(__builtin_convertvector(a, td_half_vec)))\
  X(CONVERT, 1, U64, U64, F32, RARE, td_from_half(__builtin_convertvector(a, td_half_vec)))
/* clang-format on */

IN_LANES(AS_KERNEL)
PACKED(AS_PACKED_KERNEL)

DEFINE_SWEEP(any_to_bf16, F32, RARE, td_encode_bf16(a), SWEEP_TYPES(1, F32, BF16))

/* Every input of a product in bf16 comes this way, so it takes two vectors at a time. */
static void round_to_bf16(const td_block_call *block) {
  if (block->in[0].splat) {
    any_to_bf16(block);
    return;
  }
  for (size_t row = 0; row < block->rows; row++)
    td_store_row_as_bf16(td_output_row(block, row), td_input_row(block, 0, row), block->columns,
                         NULL);
}

const td_block_kernel TD_PER_ISA(td_conversions)[] = {
    {TD_OP_CONVERT, TD_F32, TD_BF16, round_to_bf16}, IN_LANES(AS_ROW) PACKED(AS_ROW){0}};
