/* Keeps the run-time length of each value whose size depends on data, and checks that every op
 * which uses such a value honours it. */
#include "engine/dialects/length.h"

#include "engine/dialects/lowering.h"

bool td_bounded_axes(const td_ir_type *type, uint32_t *axes) {
  const td_attr *encoding = type->encoding;
  const td_attr *list = encoding && encoding->kind == TD_ATTR_DICTIONARY
                            ? td_find_field(&encoding->fields, "dynamic_dims")
                            : NULL;
  int64_t listed[TD_MAX_RANK], rank = type->shape.rank;
  size_t count = 0;
  *axes = 0;
  if (list && !td_attr_integers(list, listed, TD_MAX_RANK, &count))
    return false;
  for (size_t i = 0; i < count; i++) {
    if (listed[i] < -rank || listed[i] >= rank)
      return false;
    *axes |= 1U << (listed[i] < 0 ? listed[i] + rank : listed[i]);
  }
  return true;
}

td_type td_open_shape(const td_ir_type *type) {
  td_type shape = td_leaf_type(type);
  uint32_t axes;
  td_bounded_axes(type, &axes);
  for (int axis = 0; axis < shape.rank; axis++)
    if (axes >> axis & 1)
      shape.dims[axis] = TD_DYNAMIC;
  return shape;
}

bool td_fits_capacity(const td_type *tensor, const td_ir_type *type) {
  td_type open = td_open_shape(type), full = td_leaf_type(type);
  bool fits = td_types_compatible(tensor, &open);
  for (int axis = 0; fits && axis < full.rank; axis++)
    fits = full.dims[axis] == TD_DYNAMIC || tensor->dims[axis] <= full.dims[axis];
  return fits;
}

static td_length length_of(const td_site *site, const td_value *value) {
  return site->lowering->lengths ? site->lowering->lengths[value->id] : (td_length){0};
}

td_length td_operand_length(const td_site *site, size_t operand) {
  return length_of(site, site->op->operands.items[operand]);
}

void td_take_length(td_site *site, size_t operand) {
  if (site->lowering->lengths)
    site->lowering->lengths[site->op->operands.items[operand]->id].honoured_by = site->op;
}

static bool check_open(td_site *site, const td_ir_type *type, int axis) {
  return (axis < type->shape.rank && td_open_shape(type).dims[axis] == TD_DYNAMIC) ||
         td_invalid(site, "the size of axis %d depends on data, but %s has no dynamic_dims = [%d]",
                    axis, td_ir_type_text(type).text, axis);
}

void td_give_length(td_site *site, size_t result, td_node *count, int axis) {
  td_lowering *lowering = site->lowering;
  const td_value *value = site->op->results.items[result];
  if (!count || !check_open(site, value->type, axis))
    return;
  if (!lowering->lengths)
    lowering->lengths = TD_SITE_NEW(site, td_length, lowering->program->module.value_count);
  if (lowering->lengths)
    lowering->lengths[value->id] = (td_length){count, axis, NULL};
}

/* The op that ends the entry function's first block. */
static const td_op *last_of_entry(const td_site *site) {
  const td_block *block = site->lowering->program->entry->regions.items[0].blocks.items[0];
  return block->ops.count ? block->ops.items[block->ops.count - 1] : NULL;
}

bool td_check_lengths_taken(td_site *site) {
  if (site->def->traits & TD_RETURNS && site->op == last_of_entry(site))
    return true;
  for (size_t i = 0; site->lowering->lengths && i < site->op->operands.count; i++) {
    td_length length = td_operand_length(site, i);
    if (length.count && length.honoured_by != site->op)
      return td_unsupported(site,
                            "the size of axis %d of operand %zu depends on data, which this use "
                            "cannot honour",
                            length.axis, i);
  }
  return true;
}

void td_add_cuts(td_site *site) {
  const td_op *last = last_of_entry(site);
  const td_ir_types *declared = &td_function_type(site->op)->results;
  for (size_t i = 0; site->lowering->lengths && last && i < last->operands.count; i++) {
    td_length length = length_of(site, last->operands.items[i]);
    if (!length.count || !check_open(site, declared->items[i], length.axis))
      continue;
    if (site->lowering->program->base.signature.output_count != declared->count)
      td_unsupported(site, "results whose size depends on data cannot be returned beside tuples");
    td_node *parts[] = {td_build_constant(site->graph, &(td_type){TD_I64, 1, {2}},
                                          (int64_t[]){(int64_t)i, length.axis}),
                        td_build_reshape(site->graph, length.count, &(td_type){TD_I64, 1, {1}})};
    td_graph_add_result(site->graph, td_build_concatenate(site->graph, parts, 2, 0));
  }
}
