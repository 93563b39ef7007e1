/* Applies a formula to a block of elements, a vector at a time. Include this first.
 *
 * A file of kernels is a list of rows,
 *
 *   X(op, operand count, operand type, lane type, result type, pace, formula)
 *
 * which AS_KERNEL makes into functions and AS_ROW into a td_block_kernel each. The formula is of
 * the vectors a, b and c. Operands that are narrower than the lanes come extended as integers of
 * their type would be, and results are truncated. A comparison's mask is stored as booleans.
 */
#ifndef TD_KERNELS_ISA_SWEEP_H
#define TD_KERNELS_ISA_SWEEP_H

/* Has gcc interleave the vectors of one turn of a loop. A function such as exp is one long chain,
 * and the CPU cannot look far enough ahead to overlap several by itself. */
#ifndef __clang__
#pragma GCC optimize("schedule-insns", "sched-pressure")
#endif

#include "engine/base/common.h"
#include "engine/kernels/isa/exports.h"
#include "engine/kernels/isa/simd_lanes.h"

/* How much code a kernel is worth. */
typedef enum {
  RARE,     /* one copy of the formula */
  BRIEF,    /* also a loop over whole vectors */
  BY_SPLAT, /* and one for a splat b, out of which the compiler takes all that depends on b alone */
  LONG,     /* a loop that interleaves several vectors */
  HOT,      /* such a loop for each common arrangement of splats */
} sweep_pace;

typedef td_bits formula_fn(td_bits a, td_bits b, td_bits c);

/* Constants wherever a sweep is inlined. Sizes are in bytes. */
typedef struct {
  formula_fn *formula;
  size_t arity;
  size_t first_size, later_size; /* of the operands' elements */
  size_t lane_size, result_size;
  bool is_signed, gives_booleans;
  bool
      is_packed; /* narrow elements lie side by side in the low bytes, for the formula to convert */
  sweep_pace pace;
} sweep_kind;

/* One row of an input. A splat is read from a vector of copies, with a step of 0, so that one loop
 * serves every arrangement. */
typedef struct {
  const char *data;
  size_t step;
} sweep_input;

TD_INLINE sweep_input open_input(const td_block_call *block, size_t index, size_t row, size_t size,
                                 td_bits *copies) {
  const char *data = td_input_row(block, index, row);
  if (!block->in[index].splat)
    return (sweep_input){data, size};
  *copies = td_load_repeated(data, size);
  return (sweep_input){(const char *)copies, 0};
}

/* A single element is moved without a mask, which would hold up whoever loads it next. */
TD_INLINE td_bits load_elements(const void *from, size_t size, size_t count, size_t lanes) {
  if (count == lanes)
    return td_load_low(from, size * lanes);
  return count == 1 ? td_load_low(from, size) : td_load_some(from, size, count);
}

TD_INLINE void store_elements(void *to, td_bits x, size_t size, size_t count, size_t lanes) {
  if (count == lanes)
    td_store_low(to, x, size * lanes);
  else if (count == 1)
    td_store_low(to, x, size);
  else
    td_store_some(to, x, size, count);
}

TD_INLINE size_t operand_size(sweep_kind kind, size_t index) {
  return index == 0 ? kind.first_size : kind.later_size;
}

/* The inputs of one row. Those that are known to be splats stay in registers. */
typedef struct {
  sweep_input in[3];
  td_bits held[3];
  unsigned is_held; /* a bit for each input */
} sweep_row;

TD_INLINE td_bits load_operand(sweep_kind kind, const sweep_row *row, size_t index, size_t at,
                               size_t count) {
  if (index >= kind.arity)
    return (td_bits){0};
  size_t size = operand_size(kind, index);
  td_bits x = row->is_held >> index & 1
                  ? row->held[index]
                  : load_elements(row->in[index].data + at * row->in[index].step, size, count,
                                  TD_VECTOR_BYTES / kind.lane_size);
  return kind.is_packed ? x : td_extend(x, size, kind.lane_size, kind.is_signed);
}

/* A row's tail takes the same instructions as the rest, so position never changes a bit. */
TD_INLINE td_bits apply(sweep_kind kind, const sweep_row *row, size_t at, size_t count) {
  td_bits x =
      kind.formula(load_operand(kind, row, 0, at, count), load_operand(kind, row, 1, at, count),
                   load_operand(kind, row, 2, at, count));
  if (!kind.is_packed)
    x = td_truncate(x, kind.lane_size, kind.result_size);
  return kind.gives_booleans ? x & 0x01010101 : x;
}

TD_INLINE size_t vectors_per_turn(sweep_pace pace) {
  return pace >= LONG ? TD_PANEL_VECTORS : 1;
}

TD_INLINE void sweep_columns(sweep_kind kind, const sweep_row *row, char *out, size_t columns) {
  size_t lanes = TD_VECTOR_BYTES / kind.lane_size, size = kind.result_size;
  size_t vectors = vectors_per_turn(kind.pace);
  size_t at = 0;
  for (; kind.pace != RARE && at + vectors * lanes <= columns; at += vectors * lanes) {
    td_bits results[TD_PANEL_VECTORS];
    TD_UNROLL
    for (size_t i = 0; i < vectors; i++)
      results[i] = apply(kind, row, at + i * lanes, lanes);
    TD_UNROLL
    for (size_t i = 0; i < vectors; i++)
      td_store_low(out + (at + i * lanes) * size, results[i], size * lanes);
  }
  for (; at < columns; at += lanes) {
    size_t count = td_min(columns - at, lanes);
    store_elements(out + at * size, apply(kind, row, at, count), size, count, lanes);
  }
}

TD_INLINE void open_operand(const td_block_call *block, sweep_kind kind, size_t row_index,
                            size_t index, sweep_row *row, td_bits *copies) {
  if (index >= kind.arity)
    return;
  size_t size = operand_size(kind, index);
  if (row->is_held >> index & 1)
    row->held[index] = td_load_repeated(td_input_row(block, index, row_index), size);
  else
    row->in[index] = open_input(block, index, row_index, size, &copies[index]);
}

TD_INLINE void sweep_holding(const td_block_call *block, sweep_kind kind, unsigned held) {
  td_bits copies[3];
  for (size_t index = 0; index < block->rows; index++) {
    sweep_row row;
    row.is_held = held;
    open_operand(block, kind, index, 0, &row, copies);
    open_operand(block, kind, index, 1, &row, copies);
    open_operand(block, kind, index, 2, &row, copies);
    sweep_columns(kind, &row, td_output_row(block, index), block->columns);
  }
}

TD_INLINE void sweep(const td_block_call *block, sweep_kind kind) {
  bool holds_b = (kind.pace == BY_SPLAT || kind.pace == HOT) && block->in[1].splat;
  if (holds_b && kind.arity == 3 && block->in[2].splat)
    sweep_holding(block, kind, 6);
  else if (holds_b)
    sweep_holding(block, kind, 2);
  else
    sweep_holding(block, kind, 0);
}

/* ---- From rows to kernels -------------------------------------------------------------------- */

/* The types that rows name. Narrow floats and complex numbers are here for their sizes. */
typedef uint8_t BOOL, U8;
typedef uint16_t U16, F16, BF16;
typedef uint32_t U32;
typedef uint64_t U64;
typedef int8_t I8;
typedef int16_t I16;
typedef int32_t I32;
typedef int64_t I64;
typedef float F32, C64[2];
typedef double F64, C128[2];

typedef td_u8_vec U8_LANES;
typedef td_u16_vec U16_LANES;
typedef td_bits U32_LANES;
typedef td_u64_vec U64_LANES;
typedef td_i8_vec I8_LANES;
typedef td_i16_vec I16_LANES;
typedef td_mask I32_LANES;
typedef td_i64_vec I64_LANES;
typedef td_vec F32_LANES, C64_LANES;
typedef td_f64_vec F64_LANES, C128_LANES;

/* What follows the formula are the other fields of a sweep_kind. */
#define DEFINE_SWEEP(name, lanes, expression, ...)                                       \
  TD_INLINE td_bits formula_##name(td_bits x, td_bits y, td_bits z) {                    \
    lanes##_LANES a = (lanes##_LANES)x, b = (lanes##_LANES)y, c = (lanes##_LANES)z;      \
    (void)a, (void)b, (void)c;                                                           \
    return (td_bits)(expression);                                                        \
  }                                                                                      \
  static void name(const td_block_call *block) {                                         \
    sweep(block, (sweep_kind){formula_##name, .lane_size = sizeof(lanes), __VA_ARGS__}); \
  }

#define SWEEP_TYPES(op, count, from, to)                                             \
  .arity = (count), .first_size = TD_OP_##op == TD_OP_SELECT ? 1 : sizeof(from),     \
  .later_size = TD_OP_##op == TD_OP_REDUCE_PRECISION ? sizeof(I32) : sizeof(from),   \
  .result_size = sizeof(to), .is_signed = TD_##from >= TD_I8 && TD_##from <= TD_I64, \
  .gives_booleans = TD_##to == TD_BOOL

#define AS_KERNEL(op, count, from, lanes, to, speed, formula) \
  DEFINE_SWEEP(op##_##from##_##to, lanes, formula, SWEEP_TYPES(op, count, from, to), .pace = speed)

#define AS_PACKED_KERNEL(op, count, from, lanes, to, speed, formula)                 \
  DEFINE_SWEEP(op##_##from##_##to, lanes, formula, SWEEP_TYPES(op, count, from, to), \
               .is_packed = true, .pace = speed)

#define AS_ROW(op, count, from, lanes, to, speed, formula) \
  {TD_OP_##op, TD_##from, TD_##to, op##_##from##_##to},

#define ORDER(X, T)                   \
  X(LT, 2, T, T, BOOL, BRIEF, a < b)  \
  X(LE, 2, T, T, BOOL, BRIEF, a <= b) \
  X(GT, 2, T, T, BOOL, BRIEF, a > b)  \
  X(GE, 2, T, T, BOOL, BRIEF, a >= b)

#define EQUALITY(X, T) X(EQ, 2, T, T, BOOL, BRIEF, a == b) X(NE, 2, T, T, BOOL, BRIEF, a != b)

#endif
