/* Copies and combines runs of elements between offsets. A run is cut into pieces whose sizes are
 * constants, so that each piece is one move or one vector op. None is masked, since a masked store
 * would stall the next load from the same run. */
#include "engine/kernels/isa/indexing_exports.h"
#include "engine/kernels/isa/simd.h"

enum { LINE = 64, LONG_COPY = 1024 }; /* bytes */
enum { FEW_PIECES = 5 };

/* Combines a piece of at most a line into another. */
typedef void piece_fn(void *to, const void *from, size_t bytes);

TD_INLINE char *run_at(const void *base, const int32_t *offsets, size_t i, size_t size) {
  return (char *)base + offsets[i] * (ptrdiff_t)size;
}

/* For runs that are so many pieces of one size. */
TD_INLINE void move_pieces(td_moves moves, size_t pieces, size_t bytes, size_t size,
                           piece_fn *move) {
  for (size_t i = 0; i < moves.count; i++) {
    char *to = run_at(moves.to, moves.to_offsets, i, size);
    const char *from = run_at(moves.from, moves.from_offsets, i, size);
    for (size_t piece = 0; piece < pieces; piece++)
      move(to + piece * bytes, from + piece * bytes, bytes);
  }
}

/* For any runs: whole lines first, and then a piece for each bit of what is left. */
TD_INLINE void move_mixed_pieces(td_moves moves, size_t size, piece_fn *move) {
  size_t bytes = moves.width * size;
  for (size_t i = 0; i < moves.count; i++) {
    char *to = run_at(moves.to, moves.to_offsets, i, size);
    const char *from = run_at(moves.from, moves.from_offsets, i, size);
    size_t done = 0;
    for (; bytes - done >= LINE; done += LINE)
      move(to + done, from + done, LINE);
    TD_UNROLL
    for (int bit = 5; bit >= 0; bit--) {
      size_t piece = (size_t)1 << bit;
      if (piece >= size && (bytes & piece)) {
        move(to + done, from + done, piece);
        done += piece;
      }
    }
  }
}

/* Single elements are bound by their loads, so a side that moves evenly loads no offsets. */
TD_INLINE void move_elements(td_moves moves, bool is_to_even, bool is_from_even, size_t size,
                             piece_fn *move) {
  char *to = run_at(moves.to, moves.to_offsets, 0, size);
  const char *from = run_at(moves.from, moves.from_offsets, 0, size);
  ptrdiff_t to_step = run_at(moves.to, moves.to_offsets, 1, size) - to;
  ptrdiff_t from_step = run_at(moves.from, moves.from_offsets, 1, size) - from;
#pragma GCC unroll 4
  for (size_t i = 0; i < moves.count; i++)
    move(is_to_even ? to + (ptrdiff_t)i * to_step : run_at(moves.to, moves.to_offsets, i, size),
         is_from_even ? from + (ptrdiff_t)i * from_step
                      : run_at(moves.from, moves.from_offsets, i, size),
         size);
}

typedef union {
  uint8_t bits_8;
  uint16_t bits_16;
  uint32_t bits_32;
  uint64_t bits_64;
  float f32;
  double f64;
  float _Complex c64;
  double _Complex c128;
} any_element;

/* A bag of single elements is combined in a register. */
TD_INLINE void combine_bags(td_moves moves, size_t size, piece_fn *combine) {
  for (size_t first = 0; first < moves.count; first += moves.bag_size) {
    char *to = run_at(moves.to, moves.to_offsets, first, size);
    any_element held;
    memcpy(&held, to, size);
#pragma GCC unroll 4
    for (size_t i = first; i < first + moves.bag_size; i++)
      combine(&held, run_at(moves.from, moves.from_offsets, i, size), size);
    memcpy(to, &held, size);
  }
}

TD_INLINE void combine_runs(td_moves moves, size_t size, piece_fn *combine) {
  size_t bytes = moves.width * size;
  if (moves.width == 1 && moves.bag_size > 1)
    combine_bags(moves, size, combine);
  else if (moves.width == 1 && moves.count > 1 && moves.is_from_even)
    move_elements(moves, false, true, size, combine);
  else if (moves.width == 1 && moves.count > 1)
    move_elements(moves, false, false, size, combine);
  else if (moves.width == 2)
    move_pieces(moves, 2, size, size, combine);
  else if (moves.width == 3)
    move_pieces(moves, 3, size, size, combine);
  else if (bytes % LINE == 0)
    move_pieces(moves, bytes / LINE, LINE, size, combine);
  else if (bytes % (LINE / 2) == 0 && bytes / (LINE / 2) <= FEW_PIECES)
    move_pieces(moves, bytes / (LINE / 2), LINE / 2, size, combine);
  else if (bytes % (LINE / 4) == 0 && bytes / (LINE / 4) <= FEW_PIECES)
    move_pieces(moves, bytes / (LINE / 4), LINE / 4, size, combine);
  else
    move_mixed_pieces(moves, size, combine);
}

/* ---- Copies ---------------------------------------------------------------------------------- */

TD_INLINE void copy_piece(void *to, const void *from, size_t bytes) {
  memcpy(to, from, bytes);
}

/* Copies runs of at least one piece. The last piece may overlap the one before. */
TD_INLINE void copy_pieces(td_moves moves, size_t piece, size_t size) {
  size_t last = moves.width * size - piece;
  for (size_t i = 0; i < moves.count; i++) {
    char *to = run_at(moves.to, moves.to_offsets, i, size);
    const char *from = run_at(moves.from, moves.from_offsets, i, size);
    memcpy(to, from, piece);
    for (size_t done = LINE; piece == LINE && done < last; done += LINE)
      memcpy(to + done, from + done, LINE);
    if (last)
      memcpy(to + last, from + last, piece);
  }
}

TD_INLINE void copy_runs(td_moves moves, size_t size) {
  size_t bytes = moves.width * size;
  bool are_elements = moves.width == 1 && moves.count > 1;
  if (are_elements && moves.is_to_even)
    move_elements(moves, true, false, size, copy_piece);
  else if (are_elements && moves.is_from_even)
    move_elements(moves, false, true, size, copy_piece);
  else if (bytes >= LONG_COPY)
    move_pieces(moves, 1, bytes, size, copy_piece);
  else if (bytes >= LINE)
    copy_pieces(moves, LINE, size);
  else {
    TD_UNROLL
    for (int bit = 5; bit >= 0; bit--)
      if (bytes >> bit == 1 && (size_t)1 << bit >= size)
        copy_pieces(moves, (size_t)1 << bit, size);
  }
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

/* MAX or MIN, from the same choice made both ways round. A choice gives its second operand for a
 * tie or a NaN. So one of the two is the NaN, if there is any, and joining their bits keeps it.
 * Otherwise they differ at most in the sign of a zero, which a maximum clears. */
TD_INLINE float join_f32(float one, float other, bool is_max) {
  uint32_t a, b;
  memcpy(&a, &one, sizeof a);
  memcpy(&b, &other, sizeof b);
  a = (a | b) ^ ((a ^ b) & (uint32_t)is_max << 31);
  memcpy(&one, &a, sizeof a);
  return one;
}

TD_INLINE double join_f64(double one, double other, bool is_max) {
  uint64_t a, b;
  memcpy(&a, &one, sizeof a);
  memcpy(&b, &other, sizeof b);
  a = (a | b) ^ ((a ^ b) & (uint64_t)is_max << 63);
  memcpy(&one, &a, sizeof a);
  return one;
}

/* Defines the kernel `name`, which replaces each element a by an expression of it and of b. */
#define COMBINER(name, type, expression)                                  \
  TD_INLINE void name##_piece(void *to, const void *from, size_t bytes) { \
    TD_AS_VECTORS                                                         \
    for (size_t i = 0; i < bytes / sizeof(type); i++) {                   \
      type a = ((type *)to)[i], b = ((const type *)from)[i];              \
      ((type *)to)[i] = (type)(expression);                               \
    }                                                                     \
  }                                                                       \
  static void name(const td_moves *moves) {                               \
    combine_runs(*moves, sizeof(type), name##_piece);                     \
  }

COMBINER(add_8, uint8_t, a + b)
COMBINER(add_16, uint16_t, a + b)
COMBINER(add_32, uint32_t, a + b)
COMBINER(add_64, uint64_t, a + b)
COMBINER(add_f32, float, a + b)
COMBINER(add_f64, double, a + b)
COMBINER(add_c64, float _Complex, a + b)
COMBINER(add_c128, double _Complex, a + b)
COMBINER(subtract_32, uint32_t, a - b)
COMBINER(subtract_f32, float, a - b)
COMBINER(subtract_f64, double, a - b)
COMBINER(multiply_32, uint32_t, (a * b))
COMBINER(multiply_64, uint64_t, (a * b))
COMBINER(multiply_f32, float, (a * b))
COMBINER(multiply_f64, double, (a * b))
COMBINER(min_u8, uint8_t, a < b ? a : b)
COMBINER(max_u8, uint8_t, a > b ? a : b)
COMBINER(min_i8, int8_t, a < b ? a : b)
COMBINER(max_i8, int8_t, a > b ? a : b)
COMBINER(min_i16, int16_t, a < b ? a : b)
COMBINER(max_i16, int16_t, a > b ? a : b)
COMBINER(min_u16, uint16_t, a < b ? a : b)
COMBINER(max_u16, uint16_t, a > b ? a : b)
COMBINER(min_u32, uint32_t, a < b ? a : b)
COMBINER(max_u32, uint32_t, a > b ? a : b)
COMBINER(min_i32, int32_t, a < b ? a : b)
COMBINER(max_i32, int32_t, a > b ? a : b)
COMBINER(min_i64, int64_t, a < b ? a : b)
COMBINER(max_i64, int64_t, a > b ? a : b)
COMBINER(min_f32, float, join_f32(a < b ? a : b, b < a ? b : a, false))
COMBINER(max_f32, float, join_f32(a > b ? a : b, b > a ? b : a, true))
COMBINER(min_f64, double, join_f64(a < b ? a : b, b < a ? b : a, false))
COMBINER(max_f64, double, join_f64(a > b ? a : b, b > a ? b : a, true))

void TD_PER_ISA(td_add_runs_f32)(const td_moves *moves) {
  add_f32(moves);
}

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
    {TD_OP_SUBTRACT, TD_I32, subtract_32},
    {TD_OP_SUBTRACT, TD_U32, subtract_32},
    {TD_OP_SUBTRACT, TD_F32, subtract_f32},
    {TD_OP_SUBTRACT, TD_F64, subtract_f64},
    {TD_OP_MULTIPLY, TD_I32, multiply_32},
    {TD_OP_MULTIPLY, TD_U32, multiply_32},
    {TD_OP_MULTIPLY, TD_I64, multiply_64},
    {TD_OP_MULTIPLY, TD_U64, multiply_64},
    {TD_OP_MULTIPLY, TD_F32, multiply_f32},
    {TD_OP_MULTIPLY, TD_F64, multiply_f64},
    {TD_OP_MIN, TD_U8, min_u8},
    {TD_OP_MAX, TD_U8, max_u8},
    {TD_OP_MIN, TD_I8, min_i8},
    {TD_OP_MAX, TD_I8, max_i8},
    {TD_OP_MIN, TD_I16, min_i16},
    {TD_OP_MAX, TD_I16, max_i16},
    {TD_OP_MIN, TD_U16, min_u16},
    {TD_OP_MAX, TD_U16, max_u16},
    {TD_OP_MIN, TD_U32, min_u32},
    {TD_OP_MAX, TD_U32, max_u32},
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
    {TD_OP_MULTIPLY, TD_BOOL, min_u8},
    {TD_OP_MAX, TD_BOOL, max_u8},
    {TD_OP_OR, TD_BOOL, max_u8},
    {TD_OP_ADD, TD_BOOL, max_u8},
    {0},
};
