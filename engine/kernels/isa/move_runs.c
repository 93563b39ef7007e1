/* Copies and combines runs of elements between offsets. A run is cut into pieces whose sizes are
 * constants, so that each piece is one move or one vector op. None is masked, since a masked store
 * would stall the next load from the same run. */
#include "engine/kernels/isa/indexing_exports.h"
#include "engine/kernels/isa/simd.h"

enum { LINE = 64, LONG_COPY = 1024 }; /* bytes */

/* Combines one element into another. NULL copies it. */
typedef void element_fn(void *to, const void *from);

TD_INLINE void move_piece(char *restrict to, const char *restrict from, size_t bytes, size_t size,
                          element_fn *combine) {
  if (!combine)
    memcpy(to, from, bytes);
  else
    for (size_t i = 0; i < bytes; i += size)
      combine(to + i, from + i);
}

/* Moves `pieces` pieces of each run, from its byte `first` on. */
TD_INLINE void move_pieces(td_moves moves, size_t first, size_t pieces, size_t bytes, size_t size,
                           element_fn *combine) {
  char *to = (char *)moves.to + first;
  const char *from = (const char *)moves.from + first;
  for (size_t i = 0; i < moves.count; i++) {
    char *target = to + moves.to_offsets[i] * (ptrdiff_t)size;
    const char *source = from + moves.from_offsets[i] * (ptrdiff_t)size;
    for (size_t piece = 0; piece < pieces; piece++)
      move_piece(target + piece * bytes, source + piece * bytes, bytes, size, combine);
  }
}

/* Whole lines first, and then a piece for each bit of what is left. */
TD_INLINE void move_runs(td_moves moves, size_t size, element_fn *combine) {
  size_t bytes = moves.width * size;
  if (bytes >= LINE)
    move_pieces(moves, 0, bytes / LINE, LINE, size, combine);
  TD_UNROLL
  for (int bit = 5; bit >= 0; bit--) {
    size_t piece = (size_t)1 << bit;
    if (piece >= size && (bytes & piece))
      move_pieces(moves, bytes & ~(2 * piece - 1), 1, piece, size, combine);
  }
}

/* ---- Copies ---------------------------------------------------------------------------------- */

TD_INLINE void copy_runs(td_moves moves, size_t size) {
  if (moves.width * size >= LONG_COPY)
    move_pieces(moves, 0, 1, moves.width * size, size, NULL);
  else
    move_runs(moves, size, NULL);
}

void TD_PER_ISA(td_copy_runs_8)(const td_moves *moves) {
  copy_runs(*moves, 1);
}

void TD_PER_ISA(td_copy_runs_16)(const td_moves *moves) {
  copy_runs(*moves, 2);
}

void TD_PER_ISA(td_copy_runs_32)(const td_moves *moves) {
  copy_runs(*moves, 4);
}

void TD_PER_ISA(td_copy_runs_64)(const td_moves *moves) {
  copy_runs(*moves, 8);
}

void TD_PER_ISA(td_copy_runs_128)(const td_moves *moves) {
  copy_runs(*moves, 16);
}

/* ---- Combiners ------------------------------------------------------------------------------- */

/* Each choice gives its second operand for a tie or a NaN, so one of the two is the NaN, if there
 * is any, or else they differ at most in the sign of a zero. Joining their bits keeps a NaN, and
 * makes -0 the lesser. */
TD_INLINE float lesser_f32(float a, float b) {
  union {
    float number;
    uint32_t bits;
  } one = {a < b ? a : b}, other = {b < a ? b : a};
  one.bits |= other.bits;
  return one.number;
}

TD_INLINE double lesser_f64(double a, double b) {
  union {
    double number;
    uint64_t bits;
  } one = {a < b ? a : b}, other = {b < a ? b : a};
  one.bits |= other.bits;
  return one.number;
}

/* Defines the kernel `name`, which replaces each element a by an expression of it and of b. */
#define COMBINER(name, type, expression)                      \
  TD_INLINE void name##_element(void *to, const void *from) { \
    type a = *(type *)to, b = *(const type *)from;            \
    *(type *)to = (type)(expression);                         \
  }                                                           \
  static void name(const td_moves *moves) {                   \
    move_runs(*moves, sizeof(type), name##_element);          \
  }

COMBINER(add_8, uint8_t, a + b)
COMBINER(add_16, uint16_t, a + b)
COMBINER(add_32, uint32_t, a + b)
COMBINER(add_64, uint64_t, a + b)
COMBINER(add_f32, float, a + b)
COMBINER(add_f64, double, a + b)
COMBINER(add_c64, float _Complex, a + b)
COMBINER(add_c128, double _Complex, a + b)
COMBINER(subtract_f32, float, a - b)
COMBINER(multiply_f32, float, (a * b))
COMBINER(multiply_f64, double, (a * b))
COMBINER(min_u8, uint8_t, a < b ? a : b)
COMBINER(max_u8, uint8_t, a > b ? a : b)
COMBINER(min_i32, int32_t, a < b ? a : b)
COMBINER(max_i32, int32_t, a > b ? a : b)
COMBINER(min_i64, int64_t, a < b ? a : b)
COMBINER(max_i64, int64_t, a > b ? a : b)
COMBINER(min_f32, float, lesser_f32(a, b))
COMBINER(max_f32, float, -lesser_f32(-a, -b))
COMBINER(min_f64, double, lesser_f64(a, b))
COMBINER(max_f64, double, -lesser_f64(-a, -b))

const td_combining_kernel TD_PER_ISA(td_run_combiners)[] = {
    {TD_OP_ADD, TD_F32, add_f32},
    {TD_OP_ADD, TD_F64, add_f64},
    {TD_OP_ADD, TD_I8, add_8},
    {TD_OP_ADD, TD_U8, add_8},
    {TD_OP_ADD, TD_I16, add_16},
    {TD_OP_ADD, TD_U16, add_16},
    {TD_OP_ADD, TD_I32, add_32},
    {TD_OP_ADD, TD_U32, add_32},
    {TD_OP_ADD, TD_I64, add_64},
    {TD_OP_ADD, TD_U64, add_64},
    {TD_OP_ADD, TD_C64, add_c64},
    {TD_OP_ADD, TD_C128, add_c128},
    {TD_OP_SUBTRACT, TD_F32, subtract_f32},
    {TD_OP_MULTIPLY, TD_F32, multiply_f32},
    {TD_OP_MULTIPLY, TD_F64, multiply_f64},
    {TD_OP_MIN, TD_U8, min_u8},
    {TD_OP_MAX, TD_U8, max_u8},
    {TD_OP_MIN, TD_I32, min_i32},
    {TD_OP_MAX, TD_I32, max_i32},
    {TD_OP_MIN, TD_I64, min_i64},
    {TD_OP_MAX, TD_I64, max_i64},
    {TD_OP_MIN, TD_F32, min_f32},
    {TD_OP_MAX, TD_F32, max_f32},
    {TD_OP_MIN, TD_F64, min_f64},
    {TD_OP_MAX, TD_F64, max_f64},
    {TD_OP_MIN, TD_BOOL, min_u8},
    {TD_OP_AND, TD_BOOL, min_u8},
    {TD_OP_MAX, TD_BOOL, max_u8},
    {TD_OP_OR, TD_BOOL, max_u8},
    {TD_OP_ADD, TD_BOOL, max_u8},
    {0},
};
