/* Small values inside loops. Starting a step would take far longer than their arithmetic, so they
 * become instructions of the loop's compact program instead (runtime/linker.h).
 *
 * While planning, such a value is a list of cells, which says where each element lies. So views,
 * concatenation and padding only rearrange lists, and cost nothing at run time. An op is cut into
 * pieces in which its operands lie in a row, and each piece gets a register of its own: a buffer
 * that is written once in an iteration.
 *
 * On failure these functions fill planner->err, and return NULL, false or a cell without a buffer.
 */
#ifndef TD_RUNTIME_STEPS_COMPACT_COMPACT_H
#define TD_RUNTIME_STEPS_COMPACT_COMPACT_H

#include "engine/kernels/instruction.h"
#include "engine/runtime/planner.h"

enum { TD_MOST_CELLS = 128 };

typedef struct {
  td_buffer *buffer;
  size_t offset; /* in bytes */
} td_cell;

/* The elements of a value in row-major order. It lives in planner->temporary. */
typedef struct {
  td_dtype dtype;
  size_t count;
  td_cell *cells;
  td_cell dense; /* where they all lie in order, once something has needed that */
} td_cells;

static inline td_cell td_cell_after(td_cell cell, size_t bytes) {
  return (td_cell){cell.buffer, cell.offset + bytes};
}

/* The index in td_fixed_widths of the widest piece that fits in count elements. */
static inline size_t td_widest_in(size_t count) {
  return td_min((size_t)(63 - __builtin_clzll(count)), TD_WIDTH_COUNT - 1);
}

/* ---- step.c: the instructions, before they have addresses ------------------------------------ */

typedef struct {
  td_instruction_fn *run;
  td_cell out, in[3];
  const void *detail; /* lives as long as the plan */
} td_unlinked;

/* Appends to the plan's last step if that is of instructions, and else adds such a step. */
TD_NODISCARD bool td_emit(td_planner *planner, td_unlinked instruction);

/* Tells the profile what the latest instructions were for. */
void td_count_emitted(td_planner *planner, const td_node *node, double flops, bool is_reference);

/* ---- cells.c: where values lie --------------------------------------------------------------- */

/* Its cells are still to be filled in. */
td_cells *td_new_cells(td_planner *planner, td_dtype dtype, size_t count);

/* Fills in count cells from `first` on with a new register, and returns its start. */
td_cell td_assign_register(td_planner *planner, td_cells *value, size_t first, size_t count);

/* Some cells of a value, or of its dense copy if it has one. They are shared, not copied. */
td_cells td_some_cells(const td_cells *value, size_t first, size_t count);

/* How many elements from `first` on one instruction can take as an operand: they lie in a row, or
 * are all the same cell, or are constants. */
size_t td_run_length(const td_cells *value, size_t first);
bool td_is_one_cell(const td_cells *value);

/* Where the elements lie in order. Registers are moved there if they can be, and the rest copied.
 */
td_cell td_make_dense(td_planner *planner, td_cells *value);

/* The same in a register of just that size, which other steps can read. */
td_buffer *td_store_cells(td_planner *planner, td_cells *value);

/* ---- arithmetic.c ---------------------------------------------------------------------------- */

td_cells *td_emit_elementwise(td_planner *planner, td_scalar_op op, td_cells *const *operands,
                              td_dtype to);

/* Combines the terms of [terms][results], by halves, and then the one initial value. */
td_cells *td_emit_reduction(td_planner *planner, td_scalar_op op, td_cells *source, size_t terms,
                            const td_cells *initial);

bool td_is_small_product(const td_node *contraction);
td_cells *td_emit_product(td_planner *planner, const td_node *contraction, td_cells *left,
                          td_cells *right);

#endif
