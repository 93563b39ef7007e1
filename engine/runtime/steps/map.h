/* A group's members as one small vector program, run over blocks that fit the first-level cache.
 * The same program is a step of its own, or the epilogue of a product. */
#ifndef TD_RUNTIME_STEPS_MAP_H
#define TD_RUNTIME_STEPS_MAP_H

#include "engine/kernels/reduction_kernels.h"
#include "engine/runtime/planner.h"
#include "engine/runtime/steps/block.h"

typedef enum {
  TD_MAP_LOAD,    /* from a buffer, in place if its rows allow */
  TD_MAP_SEED,    /* a product's sums: from the region if it has them, else from out */
  TD_MAP_APPLY,   /* a scalar op */
  TD_MAP_SPREAD,  /* writes out a value that is repeated along its rows */
  TD_MAP_REDUCE,  /* each row of the first input, starting from the second */
  TD_MAP_FORMULA, /* softmax or a norm, of whole rows */
} td_map_action;

typedef struct {
  td_map_action action;
  bool per_row; /* it gives a value for each row, rather than for each element */
  size_t element_size;
  size_t inputs[3], input_count; /* earlier instructions */
  size_t out_register;
  const td_buffer *out;   /* where its value is stored, if it is; the last always has one */
  td_operation operation; /* APPLY and REDUCE */
  bool is_joined; /* the operation's kernel does several ops, of which op is only the last */
  td_row_formula formula;
  const td_buffer *buffer; /* LOAD and SEED */
  int64_t offset;
  int64_t *strides;
  bool is_periodic; /* its rows are evenly spaced only a period apart */
  bool is_number;   /* all its elements are one known f32: */
  float number;
} td_map_instruction;

/* A value that is read or written in order, from an offset in elements on. */
typedef struct {
  const td_buffer *buffer;
  size_t element_size, offset;
} td_map_stream;

/* How a block lies in the registers. A kernel pays for each row that it starts, so short rows
 * are laid out in one of the other two ways. */
typedef enum {
  TD_BY_ROWS,    /* values are read where they lie, and one for each row is a splat */
  TD_FLAT,       /* every operand is made dense, so that the block is one long row */
  TD_BY_COLUMNS, /* transposed, so that reducing rows is an elementwise op on columns */
} td_map_layout;

typedef struct {
  const td_kernels *kernels;
  TD_LIST(td_map_instruction) program;
  int rank; /* at least 2 */
  td_strides dims;
  size_t rows, columns; /* every axis but the last, and the last */
  td_map_layout layout;
  size_t block_elements, block_columns;
  /* A block's rows run along this axis. Any further axes of rows are short, and a block takes them
   * in: they have `period` rows between them. */
  int long_axis;
  size_t period;
  TD_LIST(td_map_stream) streams; /* to prefetch */
  size_t register_size, scratch_size;
  size_t work_size; /* that formulas need, at the end of the scratch */
  bool uses_reference;
  bool flushes_subnormals; /* it computes part of a softmax */
  double flops, bytes;
} td_map;

/* Compiles members, which end in the group's root, to write out. If seed is not NULL, the caller
 * provides that node's value, and the program's columns are the group's last axis. */
const td_map *td_compile_map(td_planner *planner, const td_group *group, const td_nodes *members,
                             const td_node *seed, td_buffer *out);

/* Replaces instructions by the formulas, and then by the compound kernels, that do the same. */
TD_NODISCARD bool td_join_instructions(td_map *map, td_arena *arena, td_error *err);

/* If an instruction is the result of a formula, makes it compute all of that. uses has a count for
 * each instruction, in which being stored is one use. */
bool td_match_formula(td_map *map, const size_t *uses, size_t index);

typedef struct {
  size_t request;
  size_t first_row, rows, first_column, columns;
  const void *seed; /* its value for just this region, densely, if out does not hold that */
} td_map_region;

/* scratch has the map's scratch_size. A program that reduces needs whole rows. */
void td_run_map(const td_map *map, const td_frame *frame, td_map_region region, char *scratch);

/* One block of a region. */
typedef struct {
  const td_map *map;
  const td_frame *frame;
  td_map_region region;
  size_t outer, row; /* its first row, as an index of the outer axes and of the last but one */
  float *work;
} td_map_block;

/* The block's part of a LOAD or SEED: where it lies if that will do, or else copied into space. */
td_block_input td_load_block(const td_map_block *block, const td_map_instruction *load,
                             void *space);

/* The first lists the streams that are worth prefetching. The second fetches their part of the
 * block after this one, if it is called for each instruction. */
TD_NODISCARD bool td_choose_streams(td_map *map, td_arena *arena, td_error *err);
void td_prefetch_share(const td_map_block *block, size_t instruction);

#endif
