/* Applies a formula to a block of elements, a vector at a time. Include this first.
 *
 * A file of kernels is a list of rows,
 *
 *   X(op, operand count, operand type, lane type, result type, pace, formula)
 *
 * which AS_KERNEL makes into functions and AS_ROW into a td_block_kernel each. The formula is of
 * the vectors a, b and c. Operands that are narrower than the lanes come extended as integers of
 * their type would be, and results are truncated. A comparison's mask is stored as booleans. The
 * pace says how much code the kernel is worth:
 *
 *   RARE      one copy of the formula
 *   LONG      also a loop that interleaves several vectors, for a formula that is one long chain
 *   BRIEF     a loop of two vectors, and a quick way in for a block that fits in one
 *   BY_SPLAT  a loop for a splat b, out of which the compiler takes all that depends on b alone
 *   HOT       a loop for each common arrangement of splats, for the short rows of networks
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

typedef td_bits formula_fn(td_bits a, td_bits b, td_bits c);

/* Constants wherever a sweep is inlined. Sizes are in bytes. */
typedef struct {
  formula_fn *formula;
  size_t arity;
  td_scalar_op op; /* which matters only if its operands differ in type */
  size_t operand_size, lane_size, result_size;
  bool is_signed, gives_booleans;
  bool widens_only_first; /* the other operands are as wide as the lanes */
  bool is_packed;         /* narrow elements lie side by side in the low bytes, to be converted */
} sweep_kind;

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
  if (kind.op == TD_OP_SELECT && index == 0)
    return sizeof(bool);
  if (kind.widens_only_first && index > 0)
    return kind.lane_size;
  return kind.op == TD_OP_REDUCE_PRECISION && index > 0 ? sizeof(int32_t) : kind.operand_size;
}

TD_INLINE size_t lanes_of(sweep_kind kind) {
  return TD_VECTOR_BYTES / kind.lane_size;
}

/* From operands as they lie in memory, to results as they will. */
TD_INLINE td_bits apply(sweep_kind kind, td_bits operands[3]) {
  TD_UNROLL
  for (size_t i = 0; i < 3; i++)
    if (i >= kind.arity)
      operands[i] = (td_bits){0};
    else if (!kind.is_packed)
      operands[i] = td_extend(operands[i], operand_size(kind, i), kind.lane_size, kind.is_signed);
  td_bits x = kind.formula(operands[0], operands[1], operands[2]);
  if (!kind.is_packed)
    x = td_truncate(x, kind.lane_size, kind.result_size);
  return kind.gives_booleans ? x & 0x01010101 : x;
}

enum { INPUT_A = 1, INPUT_B = 1 << 1, INPUT_C = 1 << 2, ANY_INPUT = 7 };

/* The inputs of one row. A splat is read from a vector of copies, with a step of 0, so that one
 * loop serves every arrangement. Those that a loop knows to be splats stay in registers. */
typedef struct {
  const char *data[3];
  size_t steps[3];
  td_bits held[3];
  unsigned is_held, may_be_splat; /* a bit for each input */
} sweep_row;

TD_INLINE void open_row(sweep_row *row, const td_block_call *block, size_t index, sweep_kind kind,
                        td_bits copies[3]) {
  TD_UNROLL
  for (size_t i = 0; i < kind.arity; i++) {
    row->data[i] = td_input_row(block, i, index);
    row->steps[i] = operand_size(kind, i);
    if (row->is_held >> i & 1) {
      row->held[i] = td_load_repeated(row->data[i], operand_size(kind, i));
    } else if (row->may_be_splat >> i & 1 && block->in[i].splat) {
      copies[i] = td_load_repeated(row->data[i], operand_size(kind, i));
      row->data[i] = (const char *)&copies[i];
      row->steps[i] = 0;
    }
  }
}

/* A row's tail takes the same instructions as the rest, so position never changes a bit. */
TD_INLINE td_bits apply_at(sweep_kind kind, const sweep_row *row, size_t at, size_t count) {
  td_bits operands[3];
  TD_UNROLL
  for (size_t i = 0; i < kind.arity; i++)
    operands[i] = row->is_held >> i & 1
                      ? row->held[i]
                      : load_elements(row->data[i] + at * row->steps[i], operand_size(kind, i),
                                      count, lanes_of(kind));
  return apply(kind, operands);
}

/* A turn of the main loop takes so many vectors. With 0 there is only the loop for the tail. */
TD_INLINE void sweep(const td_block_call *block, sweep_kind kind, size_t vectors, unsigned held,
                     unsigned may_be_splats) {
  size_t lanes = lanes_of(kind), size = kind.result_size, columns = block->columns;
  td_bits copies[3];
  for (size_t index = 0; index < block->rows; index++) {
    sweep_row row = {.is_held = held, .may_be_splat = may_be_splats};
    open_row(&row, block, index, kind, copies);
    char *out = td_output_row(block, index);
    size_t at = 0;
    for (; vectors && at + vectors * lanes <= columns; at += vectors * lanes) {
      td_bits results[TD_PANEL_VECTORS];
      TD_UNROLL
      for (size_t i = 0; i < vectors; i++)
        results[i] = apply_at(kind, &row, at + i * lanes, lanes);
      TD_UNROLL
      for (size_t i = 0; i < vectors; i++)
        td_store_low(out + (at + i * lanes) * size, results[i], size * lanes);
    }
    for (; at < columns; at += lanes) {
      size_t count = td_min(columns - at, lanes);
      store_elements(out + at * size, apply_at(kind, &row, at, count), size, count, lanes);
    }
  }
}

/* In a loop of tiny steps, setting up a sweep would cost more than the arithmetic. */
TD_INLINE void apply_once_or(td_block_fn *otherwise, const td_block_call *block, sweep_kind kind) {
  size_t count = block->columns;
  if (block->rows != 1 || count - 1 >= lanes_of(kind)) {
    otherwise(block);
    return;
  }
  td_bits operands[3];
  TD_UNROLL
  for (size_t i = 0; i < kind.arity; i++)
    operands[i] = block->in[i].splat ? td_load_repeated(block->in[i].data, operand_size(kind, i))
                                     : load_elements(block->in[i].data, operand_size(kind, i),
                                                     count, lanes_of(kind));
  store_elements(block->out, apply(kind, operands), kind.result_size, count, lanes_of(kind));
}

TD_INLINE void sweep_holding_b(const td_block_call *block, sweep_kind kind) {
  if (block->in[1].splat)
    sweep(block, kind, 1, INPUT_B, ANY_INPUT);
  else
    sweep(block, kind, 1, 0, ANY_INPUT);
}

TD_INLINE void sweep_by_arrangement(const td_block_call *shared, sweep_kind kind) {
  const td_block_call block = *shared; /* a copy, which the stores cannot be taken to change */
  unsigned splats = td_splats_in(&block, kind.arity);
  if (splats == 0)
    sweep(&block, kind, TD_PANEL_VECTORS, 0, 0);
  else if (splats == INPUT_B)
    sweep(&block, kind, TD_PANEL_VECTORS, INPUT_B, 0);
  else if (kind.arity == 3 && splats == (INPUT_B | INPUT_C))
    sweep(&block, kind, TD_PANEL_VECTORS, INPUT_B | INPUT_C, 0);
  else if (kind.op == TD_OP_SELECT && splats == (INPUT_A | INPUT_B)) /* attention's masked rows */
    sweep(&block, kind, TD_PANEL_VECTORS, INPUT_A | INPUT_B, 0);
  else
    sweep(shared, kind, 2, 0, ANY_INPUT);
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

#define DEFINE_PLAIN(name, call)                 \
  static void name(const td_block_call *block) { \
    call;                                        \
  }

#define DEFINE_QUICK(name, kind, call)                                             \
  static __attribute__((noinline)) void sweep_##name(const td_block_call *block) { \
    call;                                                                          \
  }                                                                                \
  DEFINE_PLAIN(name, apply_once_or(sweep_##name, block, kind))

#define DEFINE_RARE(name, kind) DEFINE_PLAIN(name, sweep(block, kind, 0, 0, ANY_INPUT))
#define DEFINE_LONG(name, kind) \
  DEFINE_PLAIN(name, sweep(block, kind, TD_PANEL_VECTORS, 0, ANY_INPUT))
#define DEFINE_BRIEF(name, kind) DEFINE_QUICK(name, kind, sweep(block, kind, 2, 0, ANY_INPUT))
#define DEFINE_BY_SPLAT(name, kind) DEFINE_PLAIN(name, sweep_holding_b(block, kind))
#define DEFINE_HOT(name, kind) DEFINE_QUICK(name, kind, sweep_by_arrangement(block, kind))

/* What follows the formula are the other fields of a sweep_kind. */
#define DEFINE_SWEEP(name, lanes, pace, expression, ...)                            \
  TD_INLINE td_bits formula_##name(td_bits x, td_bits y, td_bits z) {               \
    lanes##_LANES a = (lanes##_LANES)x, b = (lanes##_LANES)y, c = (lanes##_LANES)z; \
    (void)a, (void)b, (void)c;                                                      \
    return (td_bits)(expression);                                                   \
  }                                                                                 \
  DEFINE_##pace(name, ((sweep_kind){formula_##name, .lane_size = sizeof(lanes), __VA_ARGS__}))

#define SWEEP_TYPES(count, from, to)                                         \
  .arity = (count), .operand_size = sizeof(from), .result_size = sizeof(to), \
  .is_signed = TD_##from >= TD_I8 && TD_##from <= TD_I64, .gives_booleans = TD_##to == TD_BOOL

#define AS_KERNEL(name, count, from, lanes, to, pace, formula)                           \
  DEFINE_SWEEP(name##_##from##_##to, lanes, pace, formula, SWEEP_TYPES(count, from, to), \
               .op = TD_OP_##name)

#define AS_PACKED_KERNEL(name, count, from, lanes, to, pace, formula)                    \
  DEFINE_SWEEP(name##_##from##_##to, lanes, pace, formula, SWEEP_TYPES(count, from, to), \
               .is_packed = true)

#define AS_ROW(op, count, from, lanes, to, pace, formula) \
  {TD_OP_##op, TD_##from, TD_##to, op##_##from##_##to},

#define ORDER(X, T)                   \
  X(LT, 2, T, T, BOOL, BRIEF, a < b)  \
  X(LE, 2, T, T, BOOL, BRIEF, a <= b) \
  X(GT, 2, T, T, BOOL, BRIEF, a > b)  \
  X(GE, 2, T, T, BOOL, BRIEF, a >= b)

#define EQUALITY(X, T) X(EQ, 2, T, T, BOOL, BRIEF, a == b) X(NE, 2, T, T, BOOL, BRIEF, a != b)

#endif
