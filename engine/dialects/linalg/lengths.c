/* The loops of a structured op whose sizes depend on data. They run to their capacity, and the
 * nest's mask tells which points count. */
#include <string.h>

#include "engine/dialects/linalg/linalg.h"
#include "engine/dialects/lowering.h"

/* How deep a maximum of several sizes is searched. */
enum { DEEPEST_MAXIMUM = 4 };

td_loops td_masked_loops(const td_structured *op) {
  td_loops loops = 0;
  for (int loop = 0; loop < op->shape.rank; loop++)
    loops |= (td_loops)(op->lengths[loop] != NULL) << loop;
  return loops;
}

static bool is_maximum_of(td_node *size, const td_node *length, int depth) {
  if (!td_is_op(size, TD_OP_MAX) || depth == DEEPEST_MAXIMUM)
    return false;
  for (int side = 0; side < 2; side++) {
    td_node *operand = td_uncaptured(size->operands[side]);
    if (operand == length || is_maximum_of(operand, length, depth + 1))
      return true;
  }
  return false;
}

/* The tensor that an op reads an element of, if that is what it does. */
static td_padded find_extracted(const td_site *site, const td_op *op) {
  bool is_extract = strcmp(op->name, "tensor.extract") == 0 && op->operands.count &&
                    op->operands.items[0]->type->kind == TD_IR_TENSOR;
  td_node **source = is_extract ? site->lowering->values[op->operands.items[0]->id] : NULL;
  return source ? td_unbundle(*source) : (td_padded){0};
}

/* torch-mlir takes the larger of two sizes to be their broadcast, which is wrong for 0 and 1. Its
 * loop then reads from an empty tensor, which MLIR leaves undefined. Not running it at all gives
 * PyTorch's answer, as when a mask selects nothing. */
static td_node *mend_broadcast(td_site *site, td_node *size) {
  const td_region *body = site->op->regions.count ? site->op->regions.items : NULL;
  const td_block *block = body && body->blocks.count ? body->blocks.items[0] : NULL;
  td_node *mended = size;
  for (size_t i = 0; block && i < block->ops.count; i++) {
    td_padded source = find_extracted(site, block->ops.items[i]);
    for (int axis = 0; axis < TD_MAX_RANK; axis++) {
      td_node *length = source.lengths[axis];
      if (length && is_maximum_of(size, length, 0))
        mended = td_build_select(
            site->graph, td_build_with_number(site->graph, TD_OP_EQ, length, 0), length, mended);
    }
  }
  return mended;
}

static void match_loop(td_structured *op, int loop) {
  td_site *site = op->site;
  td_size size = {0};
  bool is_sized = false;
  for (size_t i = 0; i < site->operand_count; i++)
    for (int axis = 0; axis < site->operands[i]->type.rank; axis++)
      if (td_bare_loop(&op->subscripts[i][axis]) == loop) {
        td_size own = td_take_axis(site, i, axis);
        size = is_sized ? td_same_size(site, size, own) : own;
        is_sized = true;
      }
  if (size.length)
    size.length = mend_broadcast(site, size.length);
  op->lengths[loop] = size.length;
  for (size_t i = 0; i < site->operand_count; i++)
    for (int axis = 0; axis < site->operands[i]->type.rank; axis++)
      if (td_bare_loop(&op->subscripts[i][axis]) == loop)
        td_resize_operand(site, i, axis, size);
}

void td_match_loop_lengths(td_structured *op) {
  td_site *site = op->site;
  memset(op->lengths, 0, sizeof op->lengths);
  if (!td_has_lengths(site))
    return;
  for (int loop = 0; loop < op->shape.rank; loop++)
    match_loop(op, loop);
  for (size_t i = 0; i < site->operand_count; i++) {
    td_padded x = td_take_operand(site, i);
    for (int axis = 0; i >= op->input_count && axis < TD_MAX_RANK; axis++)
      td_give_axis(site, i - op->input_count, axis, x.lengths[axis]);
  }
}
