/* HBIR's rules for mixing element types, for broadcasting, and for lengths that depend on data. */
#include <math.h>

#include "engine/dialects/hbir/hbir.h"

/* ---- Element types --------------------------------------------------------------------------- */

/* Booleans, then integers, then floats. */
static int level_of(td_dtype dtype) {
  return td_dtype_is(dtype, TD_FLOAT) ? 2 : dtype != TD_BOOL;
}

static td_dtype promote(td_dtype a, td_dtype b) {
  if (a == b || level_of(a) != level_of(b))
    return level_of(a) > level_of(b) ? a : b;
  td_dtype wider = td_dtypes[a].bits > td_dtypes[b].bits ? a : b, both = TD_I64;
  bool is_tie = td_dtypes[a].bits == td_dtypes[b].bits;
  if (td_dtypes[a].class == td_dtypes[b].class)
    return is_tie ? TD_F32 : wider; /* only floats tie, such as f16 and bf16 */
  if (!is_tie && td_dtype_is(wider, TD_SIGNED))
    return wider;
  td_dtype_find(TD_SIGNED, 2 * td_dtypes[wider].bits, &both);
  return both;
}

/* Python's numbers arrive with rank 0. Such a float does not widen a tensor of floats. */
td_dtype td_hbir_common_type(td_node *const *values, size_t count) {
  td_dtype all = TD_BOOL, tensors = TD_BOOL;
  for (size_t i = 0; i < count; i++) {
    all = promote(all, values[i]->type.dtype);
    if (values[i]->type.rank)
      tensors = promote(tensors, values[i]->type.dtype);
  }
  bool tensors_decide = td_dtype_is(tensors, TD_FLOAT) || tensors == TD_U64;
  return tensors_decide && level_of(all) == level_of(tensors) ? tensors : all;
}

td_dtype td_hbir_working_type(td_site *site, td_node *const *values, size_t count) {
  td_dtype result = td_result_type(site, 0).dtype;
  size_t reachable = 0;
  for (size_t i = 0; i < count; i++)
    reachable += level_of(values[i]->type.dtype) <= level_of(result);
  if (!reachable)
    td_invalid(site, "cannot give %s from %s", td_dtype_name(result),
               td_dtype_name(values[0]->type.dtype));
  td_dtype dtype = promote(td_hbir_common_type(values, count), result);
  return td_dtype_is(dtype, TD_FLOAT) ? promote(dtype, TD_F32) : dtype;
}

td_dtype td_hbir_float_type(td_site *site, td_node *const *values, size_t count) {
  td_dtype dtype = td_hbir_working_type(site, values, count);
  if (td_dtype_is(dtype, TD_FLOAT))
    return dtype;
  return td_dtypes[dtype].bits <= 16 ? TD_F32 : TD_F64;
}

static double largest_float(td_dtype dtype) {
  const td_dtype_info *info = &td_dtypes[dtype];
  return ldexp(2 - ldexp(1, -info->mantissa_bits), (1 << info->exponent_bits) - 2 - info->bias);
}

td_node *td_hbir_saturate(td_graph *graph, td_node *x, td_dtype dtype) {
  if (x && td_dtype_is(dtype, TD_FLOAT)) {
    x = td_build_convert(graph, x, dtype);
    if (td_dtypes[dtype].specials != TD_SPECIALS_IEEE)
      return td_build_fail(graph, TD_UNSUPPORTED, "cannot saturate to %s", td_dtype_name(dtype));
    x = td_build_with_number(graph, TD_OP_MAX, x, -largest_float(dtype));
    return td_build_with_number(graph, TD_OP_MIN, x, largest_float(dtype));
  }
  if (x && td_dtype_is(x->type.dtype, TD_INTEGER) && dtype != TD_BOOL) {
    td_type from = x->type;
    if (td_dtype_lowest(dtype) > td_dtype_lowest(from.dtype))
      x = td_build_binary(graph, TD_OP_MAX, x,
                          td_build_integer(graph, &from, td_dtype_lowest(dtype)));
    if (td_dtype_highest(dtype) < td_dtype_highest(from.dtype))
      x = td_build_binary(graph, TD_OP_MIN, x,
                          td_build_integer(graph, &from, (int64_t)td_dtype_highest(dtype)));
  }
  return td_build_convert(graph, x, dtype);
}

/* ---- Formulas -------------------------------------------------------------------------------- */

bool td_hbir_join_shapes(td_graph *graph, td_type *shape, const td_type *other) {
  const td_type *shorter = shape->rank < other->rank ? shape : other;
  td_type joined = shorter == shape ? *other : *shape;
  for (int axis = 0; axis < shorter->rank; axis++) {
    int64_t size = shorter->dims[axis], *wide = &joined.dims[axis + joined.rank - shorter->rank];
    if (!td_require(graph, size == *wide || size == 1 || *wide == 1,
                    "shapes %s and %s do not broadcast", td_shape_text(shape).text,
                    td_shape_text(other).text))
      return false;
    *wide = *wide == 1 ? size : *wide;
  }
  *shape = joined;
  return true;
}

td_node *td_hbir_apply(td_graph *graph, td_node *x, td_scalar_op op, td_node *y) {
  if (!x)
    return NULL;
  y = td_build_broadcast(graph, td_build_convert(graph, y, x->type.dtype), &x->type, NULL);
  return td_build_binary(graph, op, x, y);
}

int64_t td_hbir_span(const td_type *shape, int first, int end) {
  int64_t span = 1;
  for (int axis = first; axis < end; axis++)
    span *= shape->dims[axis];
  return span;
}

td_node *td_hbir_merge_batch(td_graph *graph, td_node *x, int kept) {
  if (!x || !td_require(graph, x->type.rank >= kept, "%s must have at least %d axes",
                        td_type_text(&x->type).text, kept))
    return NULL;
  int batch_rank = x->type.rank - kept;
  td_type shape = {.rank = kept + 1, .dims = {td_hbir_span(&x->type, 0, batch_rank)}};
  for (int axis = 0; axis < kept; axis++)
    shape.dims[1 + axis] = x->type.dims[batch_rank + axis];
  return td_build_reshape(graph, x, &shape);
}

td_node *td_hbir_split_batch(td_graph *graph, td_node *y, const td_type *model, int count) {
  if (!y || !td_require(graph, count + y->type.rank - 1 <= TD_MAX_RANK,
                        "the result has more than %d axes", TD_MAX_RANK))
    return NULL;
  td_type shape = *model;
  shape.rank = count;
  for (int axis = 1; axis < y->type.rank; axis++)
    shape.dims[shape.rank++] = y->type.dims[axis];
  return td_build_reshape(graph, y, &shape);
}

/* ---- Lengths --------------------------------------------------------------------------------- */

void td_hbir_move_length(td_site *site, size_t operand, int axis) {
  td_node *count = td_operand_length(site, operand).count;
  if (!count || axis < 0)
    return;
  td_take_length(site, operand);
  for (size_t i = 0; i < site->result_count; i++)
    td_give_length(site, i, count, axis);
}

void td_hbir_keep_length(td_site *site, uint32_t worked) {
  int axis = td_operand_length(site, 0).axis;
  td_hbir_move_length(site, 0, worked >> axis & 1 ? -1 : axis);
}

td_length td_hbir_shared_length(td_site *site) {
  td_length shared = {0};
  int rank = 0, from_end = 0;
  for (size_t i = 0; i < site->operand_count; i++) {
    int own_rank = site->operands[i]->type.rank;
    rank = own_rank > rank ? own_rank : rank;
    if (td_operand_length(site, i).count) {
      shared = td_operand_length(site, i);
      from_end = own_rank - shared.axis;
    }
  }
  for (size_t i = 0; shared.count && i < site->operand_count; i++) {
    const td_type *type = &site->operands[i]->type;
    td_length own = td_operand_length(site, i);
    int axis = type->rank - from_end;
    if (own.count ? own.count != shared.count || own.axis != axis
                  : axis >= 0 && type->dims[axis] != 1)
      return (td_length){0};
  }
  for (size_t i = 0; i < site->operand_count; i++)
    td_take_length(site, i);
  shared.axis = rank - from_end;
  return shared;
}

bool td_hbir_give_elements(td_site *site, td_node *y) {
  td_length length = td_hbir_shared_length(site);
  td_give_length(site, 0, length.count, length.axis);
  return td_give_converted(site, y);
}

td_node *td_hbir_fill_past_length(td_site *site, size_t operand, td_node *x, td_node *filler) {
  td_graph *graph = site->graph;
  td_length length = td_operand_length(site, operand);
  if (!x || !length.count)
    return x;
  td_take_length(site, operand);
  td_type places = x->type;
  places.dtype = TD_I64;
  td_node *counts =
      td_build_binary(graph, TD_OP_LT, td_build_iota(graph, &places, length.axis), length.count);
  return td_build_select(graph, counts, x, filler);
}
