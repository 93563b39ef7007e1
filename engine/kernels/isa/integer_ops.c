/* Elementwise kernels on integers and booleans. kernels.c says which types stand in for others,
 * such as unsigned for signed wherever the bits come out the same. */
#include "engine/kernels/isa/sweep.h"

#define BITS(T) (8 * (int)sizeof(T))

/* Adds up the bits of neighbouring fields, which double in width until they are `bits` wide. */
TD_INLINE td_u64_vec count_ones(td_u64_vec x, int bits) {
  x -= x >> 1 & 0x5555555555555555;
  x = (x & 0x3333333333333333) + (x >> 2 & 0x3333333333333333);
  x = (x + (x >> 4)) & 0x0f0f0f0f0f0f0f0f;
  TD_UNROLL
  for (int width = 8; width < bits; width *= 2)
    x += x >> width;
  return x & UINT64_MAX / (UINT64_MAX >> (64 - bits)) * 0xff;
}

/* Copies the leading one of each field of `bits` bits into all places below it. */
TD_INLINE td_u64_vec count_leading_zeros(td_u64_vec x, int bits) {
  uint64_t field = UINT64_MAX >> (64 - bits);
  TD_UNROLL
  for (int shift = 1; shift < bits; shift *= 2)
    x |= x >> shift & UINT64_MAX / field * (field >> shift);
  return count_ones(~x, bits);
}

/* By squaring. Under a negative exponent all but 1 and -1 vanish, and those need only its parity.
 * U is the unsigned type of the lanes, and I its signed twin. */
#define DEFINE_POWER(U, I)                                                                     \
  TD_INLINE U##_LANES power_##U(U##_LANES base, U##_LANES exponent, bool is_signed) {          \
    U##_LANES result = (U##_LANES){0} + 1;                                                     \
    if (is_signed) {                                                                           \
      U##_LANES is_negative = (U##_LANES)((I##_LANES)exponent < 0);                            \
      result &= ~is_negative | (U##_LANES)((base == 1) | (base + 1 == 0));                     \
      exponent &= ~is_negative | 1;                                                            \
    }                                                                                          \
    for (; td_any_lane((td_i64_vec)((td_u64_vec)exponent != 0)); exponent >>= 1, base *= base) \
      result = TD_CHOOSE((exponent & 1) != 0, result * base, result);                          \
    return result;                                                                             \
  }
DEFINE_POWER(U32, I32)
DEFINE_POWER(U64, I64)

/* x86 cannot shift bytes by a count for each lane, nor before AVX-512 lanes of 16 bits. */
#ifdef TD_ISA_AVX2
#define NARROW_SHIFTS(X) SHIFTS(X, U8, I8, U32, I32) SHIFTS(X, U16, I16, U32, I32)
#else
#define NARROW_SHIFTS(X) SHIFTS(X, U8, I8, U16, I16) SHIFTS(X, U16, I16, U16, I16)
#endif

/* clang-format off */
/* The unsigned and signed types of the elements, and those of the lanes. */
#define SHIFTS(X, U, I, UL, IL)                                                               \
  X(SHIFT_LEFT, 2, U, UL, U, BRIEF, a << (b & (BITS(U) - 1)) & (UL##_LANES)(b < BITS(U)))     \
  X(SHIFT_RIGHT_LOGICAL, 2, U, UL, U, BRIEF,                                                  \
    a >> (b & (BITS(U) - 1)) & (UL##_LANES)(b < BITS(U)))                                     \
  X(SHIFT_RIGHT_SIGNED, 2, I, IL, I, BRIEF,                                                   \
    a >> ((b | (IL##_LANES)((UL##_LANES)b >= BITS(I))) & (BITS(I) - 1)))

#define RANKING(X, T)                                 \
  ORDER(X, T)                                         \
  X(MAX, 2, T, T, T, BRIEF, TD_CHOOSE(a > b, a, b))   \
  X(MIN, 2, T, T, T, BRIEF, TD_CHOOSE(a < b, a, b))

#define OF_WIDTH(X, U, I)                                                           \
  X(ADD, 2, U, U, U, BRIEF, a + b)                                                  \
  X(SUBTRACT, 2, U, U, U, BRIEF, a - b)                                             \
  X(MULTIPLY, 2, U, U, U, BRIEF, (a * b))                                           \
  X(AND, 2, U, U, U, BRIEF, (a & b))                                                \
  X(OR, 2, U, U, U, BRIEF, a | b)                                                   \
  X(XOR, 2, U, U, U, BRIEF, a ^ b)                                                  \
  X(NOT, 1, U, U, U, BRIEF, ~a)                                                     \
  X(NEGATE, 1, U, U, U, BRIEF, -a)                                                  \
  X(ABS, 1, I, U, I, BRIEF, TD_CHOOSE((I##_LANES)a < 0, -a, a))                     \
  X(SIGN, 1, I, I, I, BRIEF, (a < 0) - (a > 0))                                     \
  X(SIGN, 1, U, U, U, RARE, (a != 0) & 1)                                           \
  X(POPCOUNT, 1, U, U, U, BRIEF, count_ones((td_u64_vec)a, BITS(U)))                \
  X(LEADING_ZEROS, 1, U, U, U, RARE, count_leading_zeros((td_u64_vec)a, BITS(U)))   \
  EQUALITY(X, U) RANKING(X, U) RANKING(X, I)

#define POWERS(X, U, I, LANES)                                  \
  X(POWER, 2, U, LANES, U, RARE, power_##LANES(a, b, false))    \
  X(POWER, 2, I, LANES, I, RARE, power_##LANES(a, b, true))

#define INTEGER_OPS(X)                                                                       \
  OF_WIDTH(X, U32, I32) OF_WIDTH(X, U8, I8) OF_WIDTH(X, U64, I64) OF_WIDTH(X, U16, I16)      \
  SHIFTS(X, U32, I32, U32, I32) SHIFTS(X, U64, I64, U64, I64) NARROW_SHIFTS(X)               \
  POWERS(X, U8, I8, U32) POWERS(X, U16, I16, U32) POWERS(X, U32, I32, U32)                   \
  POWERS(X, U64, I64, U64)                                                                   \
  X(NOT, 1, BOOL, U8, BOOL, BRIEF, ~a)
/* clang-format on */

INTEGER_OPS(AS_KERNEL)

const td_block_kernel TD_PER_ISA(td_integer_ops)[] = {
    {TD_OP_THREEFRY, TD_U64, TD_U64, TD_PER_ISA(td_threefry)}, INTEGER_OPS(AS_ROW){0}};
