/* Integer quotients and remainders. No instruction set divides vectors of integers, so these
 * multiply by a reciprocal in floating point, which for a splat divisor is taken once a row. */
#include "engine/kernels/isa/sweep.h"

#include "engine/kernels/isa/vector_math.h"
#include "engine/kernels/isa/vector_math_f64.h"

/* floor(a / b) is the integer nearest to (a + 1/2) / b - 1/2, with the half taking b's sign. That
 * lies 1 / 2b or more from a tie, which is far more than the roundings add up to, so long as the
 * floats have over 3 digits to spare.
 *
 * These two take the integer in the low half of each lane, and leave the quotient there. They
 * convert by writing the integer into the low digits of a large float. */

TD_INLINE td_bits floor_low_16(td_bits a, td_bits b, bool is_signed) {
  td_bits zero = (td_bits)td_splat(0x1p23F) | (is_signed ? 0x8000U : 0);
  td_vec inverse = 1.0F / ((td_vec)((b & 0xffff) ^ zero) - (td_vec)zero);
  td_vec dividend = (td_vec)((a & 0xffff) ^ zero) - (td_vec)zero;
  return (td_bits)(td_fma(dividend, inverse, 0.5F * td_abs(inverse) - 0.5F) + TD_SHIFTER);
}

TD_INLINE td_u64_vec floor_low_32(td_u64_vec a, td_u64_vec b, bool is_signed) {
  td_u64_vec zero = (td_u64_vec)td_splat_f64(0x1p52) | (is_signed ? 0x80000000U : 0);
  td_f64_vec inverse = 1.0 / ((td_f64_vec)((b & UINT32_MAX) ^ zero) - (td_f64_vec)zero);
  td_f64_vec dividend = (td_f64_vec)((a & UINT32_MAX) ^ zero) - (td_f64_vec)zero;
  return (td_u64_vec)(td_fma_f64(dividend, inverse, 0.5 * td_abs_f64(inverse) - 0.5) +
                      TD_SHIFTER_F64);
}

/* Each of these rounds down, and gives anything for a divisor of 0. */

TD_INLINE td_u16_vec floor_U16(td_u16_vec a, td_u16_vec b, bool is_signed) {
  td_bits even = floor_low_16((td_bits)a, (td_bits)b, is_signed);
  td_bits odd = floor_low_16((td_bits)a >> 16, (td_bits)b >> 16, is_signed);
  return (td_u16_vec)((even & 0xffff) | odd << 16);
}

TD_INLINE td_bits floor_U32(td_bits a, td_bits b, bool is_signed) {
  td_u64_vec even = floor_low_32((td_u64_vec)a, (td_u64_vec)b, is_signed);
  td_u64_vec odd = floor_low_32((td_u64_vec)a >> 32, (td_u64_vec)b >> 32, is_signed);
  return (td_bits)((even & UINT32_MAX) | odd << 32);
}

#ifdef TD_ISA_AVX512
TD_INLINE td_u64_vec estimate_quotient(td_u64_vec a, td_f64_vec inverse) {
  return __builtin_convertvector(__builtin_convertvector(a, td_f64_vec) * inverse, td_u64_vec);
}

/* An estimate is never too large, and is right to 49 bits. After a second, of what the first left
 * over, at most 1 is missing. */
TD_INLINE td_u64_vec divide_64(td_u64_vec a, td_u64_vec b) {
  td_f64_vec inverse = (1 - 0x1p-50) / __builtin_convertvector(b, td_f64_vec);
  td_u64_vec quotient = estimate_quotient(a, inverse);
  quotient += estimate_quotient(a - quotient * b, inverse);
  return quotient - (td_u64_vec)(a - quotient * b >= b);
}
#else
/* Lane by lane, since these sets cannot both convert and multiply lanes of 64 bits. */
TD_INLINE td_u64_vec divide_64(td_u64_vec a, td_u64_vec b) {
  return a / b;
}
#endif

/* If the signs differ, floor(a / b) is -1 - (|a| - 1) / |b|. */
TD_INLINE td_u64_vec floor_U64(td_u64_vec a, td_u64_vec b, bool is_signed) {
  b -= (td_u64_vec)(b == 0);
  if (!is_signed)
    return divide_64(a, b);
  td_u64_vec differs = (td_u64_vec)(((td_i64_vec)(a ^ b) < 0) & (a != 0));
  td_u64_vec dividend = TD_CHOOSE((td_i64_vec)a < 0, -a, a) + differs;
  return divide_64(dividend, TD_CHOOSE((td_i64_vec)b < 0, -b, b)) ^ differs;
}

/* The formulas work on lanes of the unsigned type U, so that they wrap. I is its signed twin. */
#define MAGNITUDE(x, I) TD_CHOOSE((I##_LANES)(x) < 0, -(x), x)
#define WITH_SIGN(x, sign, I) TD_CHOOSE((I##_LANES)(sign) < 0, -(x), x)
#define OF_MAGNITUDES(U, I) floor_##U(MAGNITUDE(a, I), MAGNITUDE(b, I), false)

/* clang-format off */
/* The unsigned and signed types of the elements, and those of the lanes. */
#define OF_WIDTH(X, UE, IE, U, I)                                                                  \
  X(DIVIDE, 2, UE, U, UE, BY_SPLAT, floor_##U(a, b, false) | (U##_LANES)(b == 0))                  \
  X(REMAINDER, 2, UE, U, UE, BY_SPLAT, a - b * floor_##U(a, b, false))                             \
  X(DIVIDE, 2, IE, U, IE, BY_SPLAT,                                                                \
    WITH_SIGN(OF_MAGNITUDES(U, I), a ^ b, I) | (U##_LANES)(b == 0))                                \
  X(REMAINDER, 2, IE, U, IE, BY_SPLAT, a - b * WITH_SIGN(OF_MAGNITUDES(U, I), a ^ b, I))           \
  X(FLOOR_DIVIDE, 2, IE, U, IE, BY_SPLAT,                                                          \
    TD_CHOOSE(b != 0, floor_##U(a, b, true), (U##_LANES)(a != 0) - 1))                             \
  X(FLOOR_REMAINDER, 2, IE, U, IE, BY_SPLAT, a - b * floor_##U(a, b, true))

#define DIVISIONS(X)                                                  \
  OF_WIDTH(X, U32, I32, U32, I32) OF_WIDTH(X, U64, I64, U64, I64)     \
  OF_WIDTH(X, U16, I16, U16, I16) OF_WIDTH(X, U8, I8, U16, I16)
/* clang-format on */

DIVISIONS(AS_KERNEL)

const td_block_kernel TD_PER_ISA(td_divisions)[] = {DIVISIONS(AS_ROW){0}};
