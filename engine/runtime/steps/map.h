/* A group's members as one small vector program, run over blocks that fit the first-level cache.
 * The same program is a step of its own, or the epilogue of a product. */
#ifndef TD_RUNTIME_STEPS_MAP_H
#define TD_RUNTIME_STEPS_MAP_H

#include "engine/runtime/planner.h"
#include "engine/runtime/steps/block.h"

typedef enum {
  TD_MAP_LOAD,   /* from a buffer, in place if its rows allow */
  TD_MAP_SEED,   /* a product's sums: from the region if it has them, else from out */
  TD_MAP_APPLY,  /* a scalar op */
  TD_MAP_SPREAD, /* writes out a value that is repeated along its rows */
  TD_MAP_REDUCE, /* each row of the first input, starting from the second */
} td_map_action;

typedef struct {
  td_map_action action;
  bool per_row; /* it gives a value for each row, rather than for each element */
  size_t element_size;
  size_t inputs[3], input_count; /* earlier instructions */
  size_t out_register;
  td_operation operation;  /* APPLY and REDUCE */
  const td_buffer *buffer; /* LOAD and SEED */
  int64_t offset;
  int64_t *strides;
} td_map_instruction;

typedef struct {
  const td_kernels *kernels;
  TD_LIST(td_map_instruction) program; /* the last instruction writes out */
  const td_buffer *out;
  int rank; /* at least 2 */
  td_strides dims;
  size_t rows, columns; /* every axis but the last, and the last */
  size_t block_elements, block_columns;
  size_t register_size, scratch_size;
  bool uses_reference;
  bool flushes_subnormals; /* it computes part of a softmax */
  double flops, bytes;
} td_map;

/* Compiles members, which end in the group's root, to write out. If seed is not NULL, the caller
 * provides that node's value, and the program's columns are the group's last axis. */
const td_map *td_compile_map(td_planner *planner, const td_group *group, const td_nodes *members,
                             const td_node *seed, td_buffer *out);

/* Replaces chains of instructions by the compound kernels that do the same. */
TD_NODISCARD bool td_join_instructions(td_map *map, td_arena *arena, td_error *err);

typedef struct {
  size_t request;
  size_t first_row, rows, first_column, columns;
  const void *seed; /* its value for just this region, densely, if out does not hold that */
} td_map_region;

/* scratch has the map's scratch_size. A program that reduces needs whole rows. */
void td_run_map(const td_map *map, const td_frame *frame, td_map_region region, char *scratch);

#endif
