/* Instructions for elementwise ops, reductions and products of small values. */
#include <string.h>

#include "engine/runtime/steps/block.h"
#include "engine/runtime/steps/compact/compact.h"

enum {
  MOST_PIECES = 4,         /* of one op. With more, one call of its block kernel is faster */
  MOST_SCALAR_CALLS = 2,   /* the same for an op that has no kernel of a greater width */
  DEEPEST_PRODUCT = 16,    /* its sums have no subtotals */
  MOST_PRODUCT_TURNS = 512 /* of the kernels' inner loops */
};

/* ---- Elementwise ops ------------------------------------------------------------------------- */

typedef struct {
  td_operation operation;
  size_t count;
  bool splats[3];
} block_detail;

static const td_instruction *call_block_kernel(const td_instruction *self) {
  const block_detail *detail = self->detail;
  td_block_call block = {.rows = 1, .columns = detail->count, .out = self->out};
  for (size_t i = 0; i < TD_COUNT_OF(block.in); i++)
    block.in[i] = (td_block_input){self->in[i], 0, detail->splats[i]};
  td_operate(&detail->operation, &block);
  return td_go_on(self);
}

static bool emit_block_call(td_planner *planner, const td_operation *operation,
                            td_cells *const *operands, td_cells *result) {
  block_detail *detail = TD_NEW(planner->arena, block_detail, 1, planner->err);
  if (!detail)
    return false;
  *detail = (block_detail){.operation = *operation, .count = result->count};
  td_unlinked call = {call_block_kernel, td_assign_register(planner, result, 0, result->count),
                      .detail = detail};
  for (size_t i = 0; i < operation->arity; i++) {
    detail->splats[i] = result->count > 1 && td_is_one_cell(operands[i]);
    call.in[i] = detail->splats[i] ? operands[i]->cells[0] : td_make_dense(planner, operands[i]);
    if (!call.in[i].buffer)
      return false;
  }
  return td_emit(planner, call);
}

/* An op on its way to being cut into pieces. An operand that is marked is read from a dense copy,
 * and so ends no piece. */
typedef struct {
  td_cells *operands[3];
  size_t arity;
  bool is_copied[3];
  bool is_scalar; /* its kernel has only a width of 1 */
} cutter;

/* The width of the piece that starts at `first`. */
static size_t width_at(const cutter *cut, size_t first) {
  size_t count = cut->is_scalar ? 1 : cut->operands[0]->count - first;
  for (size_t i = 0; i < cut->arity; i++)
    if (!cut->is_copied[i])
      count = td_min(count, td_run_length(cut->operands[i], first));
  return td_widest_in(count);
}

static size_t count_pieces(const cutter *cut) {
  size_t pieces = 0;
  for (size_t first = 0; first < cut->operands[0]->count;
       first += (size_t)1 << width_at(cut, first))
    pieces++;
  return pieces;
}

/* Marks the operands that lie in several runs, if those would make too many pieces. Returns whether
 * the pieces are then few enough. */
static bool choose_copies(cutter *cut) {
  if (count_pieces(cut) <= MOST_PIECES)
    return true;
  for (size_t i = 0; i < cut->arity; i++)
    cut->is_copied[i] = td_run_length(cut->operands[i], 0) < cut->operands[i]->count;
  return count_pieces(cut) <= MOST_PIECES;
}

static td_cell operand_of_piece(td_planner *planner, const cutter *cut, size_t index, size_t first,
                                size_t count) {
  td_cells *whole = cut->operands[index];
  if (cut->is_copied[index] || td_is_one_cell(whole)) {
    /* The copy stays with the value, and so serves its other pieces and users too. */
    td_cell dense =
        count > 1 || cut->is_copied[index] ? td_make_dense(planner, whole) : *whole->cells;
    return td_cell_after(dense, cut->is_copied[index] ? first * td_dtype_size(whole->dtype) : 0);
  }
  td_cells part = td_some_cells(whole, first, count);
  return td_make_dense(planner, &part);
}

static bool emit_pieces(td_planner *planner, const td_fixed_op *kernels, const cutter *cut,
                        td_cells *result) {
  for (size_t first = 0, count; first < result->count; first += count) {
    size_t width = width_at(cut, first);
    count = (size_t)1 << width;
    td_unlinked piece = {.run = kernels->run[width]};
    for (size_t i = 0; i < TD_COUNT_OF(piece.in); i++) {
      piece.in[i] = i < cut->arity ? operand_of_piece(planner, cut, i, first, count) : piece.in[0];
      if (!piece.in[i].buffer)
        return false;
    }
    piece.out = td_assign_register(planner, result, first, count);
    if (!td_emit(planner, piece))
      return false;
    piece.out.buffer->written_at = planner->clock; /* it reads all its operands before it writes */
  }
  return true;
}

td_cells *td_emit_elementwise(td_planner *planner, td_scalar_op op, td_cells *const *operands,
                              td_dtype to) {
  const td_kernels *kernels = planner->target->kernels;
  td_dtype from = operands[op == TD_OP_SELECT]->dtype;
  td_cells *result = td_new_cells(planner, to, operands[0]->count);
  if (!result)
    return NULL;
  if (op == TD_OP_BITCAST && td_dtypes[from].bits >= 8) {
    result->cells = operands[0]->cells;
    return result;
  }
  const td_fixed_op *fixed = td_find_fixed_op(kernels->instructions, op, from, to);
  cutter cut = {.arity = td_scalar_ops[op].arity, .is_scalar = fixed && !fixed->run[1]};
  memcpy(cut.operands, operands, cut.arity * sizeof(td_cells *));
  if (fixed && (!cut.is_scalar || result->count <= MOST_SCALAR_CALLS) && choose_copies(&cut))
    return emit_pieces(planner, fixed, &cut, result) ? result : NULL;
  td_operation operation = td_operation_for(kernels, op, from, to);
  return emit_block_call(planner, &operation, operands, result) ? result : NULL;
}

/* ---- Reductions ------------------------------------------------------------------------------ */

/* Combines the first half of the terms with the second. An odd term stays for the next round. */
static td_cells *halve(td_planner *planner, td_scalar_op op, const td_cells *source,
                       size_t results) {
  size_t half = source->count / results / 2 * results;
  size_t odd = source->count - 2 * half;
  td_cells first = td_some_cells(source, 0, half), second = td_some_cells(source, half, half);
  td_cells *combined =
      td_emit_elementwise(planner, op, (td_cells *[]){&first, &second}, first.dtype);
  td_cells *left = combined ? td_new_cells(planner, source->dtype, half + odd) : NULL;
  if (left) {
    memcpy(left->cells, combined->cells, half * sizeof(td_cell));
    memcpy(left->cells + half, source->cells + 2 * half, odd * sizeof(td_cell));
  }
  return left;
}

td_cells *td_emit_reduction(td_planner *planner, td_scalar_op op, td_cells *source, size_t terms,
                            const td_cells *initial) {
  size_t results = source->count / terms;
  td_cells *start = td_new_cells(planner, source->dtype, results);
  while (source && source->count > results)
    source = halve(planner, op, source, results);
  if (!source || !start)
    return NULL;
  for (size_t i = 0; i < results; i++)
    start->cells[i] = initial->cells[0];
  return td_emit_elementwise(planner, op, (td_cells *[]){start, source}, source->dtype);
}

/* ---- Products -------------------------------------------------------------------------------- */

static td_small_product shape_of_product(const td_node *contraction) {
  const td_type *left = &contraction->operands[0]->type;
  return (td_small_product){(size_t)left->dims[left->rank - 2], (size_t)left->dims[left->rank - 1],
                            (size_t)contraction->type.dims[left->rank - 1]};
}

bool td_is_small_product(const td_node *contraction) {
  td_dtype dtype = contraction->type.dtype;
  td_small_product shape = shape_of_product(contraction);
  size_t pieces = (size_t)__builtin_popcountll(shape.columns % TD_WIDEST_PIECE) +
                  shape.columns / TD_WIDEST_PIECE;
  return (dtype == TD_F32 || dtype == TD_F64) && contraction->operands[0]->type.dtype == dtype &&
         contraction->operands[1]->type.dtype == dtype && shape.depth <= DEEPEST_PRODUCT &&
         td_type_elements(&contraction->operands[0]->type) * pieces <= MOST_PRODUCT_TURNS;
}

/* One matrix of a batch, a piece of its columns at a time. */
static bool emit_matrix_product(td_planner *planner, td_dtype dtype, td_unlinked product) {
  const td_instruction_kernels *kernels = planner->target->kernels->instructions;
  const td_small_product *shape = product.detail;
  for (size_t left = shape->columns; left > 0;) {
    size_t width = td_widest_in(left);
    product.run = (dtype == TD_F32 ? kernels->products_f32 : kernels->products_f64)[width];
    if (!td_emit(planner, product))
      return false;
    product.out = td_cell_after(product.out, td_dtype_size(dtype) << width);
    product.in[1] = td_cell_after(product.in[1], td_dtype_size(dtype) << width);
    left -= (size_t)1 << width;
  }
  return true;
}

td_cells *td_emit_product(td_planner *planner, const td_node *contraction, td_cells *left,
                          td_cells *right) {
  td_small_product *shape = TD_NEW(planner->arena, td_small_product, 1, planner->err);
  td_cells *result = td_new_cells(planner, left->dtype, td_type_elements(&contraction->type));
  if (!shape || !result)
    return NULL;
  *shape = shape_of_product(contraction);
  td_unlinked product = {.out = td_assign_register(planner, result, 0, result->count),
                         .in = {td_make_dense(planner, left), td_make_dense(planner, right)},
                         .detail = shape};
  if (!product.in[0].buffer || !product.in[1].buffer)
    return NULL;
  size_t size = td_dtype_size(result->dtype);
  for (size_t done = 0; done < result->count; done += shape->rows * shape->columns) {
    if (!emit_matrix_product(planner, result->dtype, product))
      return NULL;
    product.out = td_cell_after(product.out, shape->rows * shape->columns * size);
    product.in[0] = td_cell_after(product.in[0], shape->rows * shape->depth * size);
    product.in[1] = td_cell_after(product.in[1], shape->depth * shape->columns * size);
  }
  return result;
}
