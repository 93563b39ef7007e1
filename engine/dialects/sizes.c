/* Compares the declared sizes of an op's operands and results, passing over the dynamic ones. */
#include "engine/dialects/sizes.h"

#include <inttypes.h>

#include "engine/dialects/length.h"

static td_extent find_extent(td_site *site, const char *role, const td_values *values, size_t index,
                             int64_t axis) {
  td_type shape = index < values->count ? td_open_shape(values->items[index]->type) : (td_type){0};
  if (axis >= 0 && axis < shape.rank)
    return (td_extent){shape.dims[axis], role, index, axis};
  td_build_fail(site->graph, TD_INVALID, "%s %zu has no dimension %" PRId64, role, index, axis);
  return TD_ANY_EXTENT;
}

td_extent td_operand_extent(td_site *site, size_t operand, int64_t axis) {
  return find_extent(site, "operand", &site->op->operands, operand, axis);
}

td_extent td_result_extent(td_site *site, size_t result, int64_t axis) {
  return find_extent(site, "result", &site->op->results, result, axis);
}

static int rank_of(const td_values *values, size_t index) {
  return index < values->count ? values->items[index]->type->shape.rank : 0;
}

int td_operand_rank(const td_site *site, size_t operand) {
  return rank_of(&site->op->operands, operand);
}

static bool is_fixed(td_extent extent) {
  return extent.size != TD_DYNAMIC;
}

#define EXTENT_FORMAT "dimension %" PRId64 " of %s %zu is %" PRId64
#define EXTENT_FIELDS(extent) (extent).axis, (extent).role, (extent).index, (extent).size

td_extent td_match_extents(td_site *site, td_extent a, td_extent b) {
  if (is_fixed(a) && is_fixed(b) && a.size != b.size)
    td_build_fail(site->graph, TD_INVALID, EXTENT_FORMAT ", but " EXTENT_FORMAT, EXTENT_FIELDS(a),
                  EXTENT_FIELDS(b));
  return is_fixed(a) ? a : b;
}

td_extent td_match_or_broadcast(td_site *site, td_extent a, td_extent maybe_one) {
  return maybe_one.size == 1 ? a : td_match_extents(site, a, maybe_one);
}

void td_expect_size(td_site *site, td_extent extent, int64_t size) {
  if (is_fixed(extent) && size != TD_DYNAMIC && extent.size != size)
    td_build_fail(site->graph, TD_INVALID, EXTENT_FORMAT ", but must be %" PRId64,
                  EXTENT_FIELDS(extent), size);
}

void td_expect_at_least(td_site *site, td_extent extent, int64_t size) {
  if (is_fixed(extent) && extent.size < size)
    td_build_fail(site->graph, TD_INVALID, EXTENT_FORMAT ", but must be at least %" PRId64,
                  EXTENT_FIELDS(extent), size);
}

void td_expect_positions(td_site *site, td_extent input, const td_window_axis *window,
                         td_extent output) {
  int64_t positions;
  if (is_fixed(input) && window->size != TD_DYNAMIC &&
      td_window_positions(site->graph, window, input.size, &positions))
    td_expect_size(site, output, positions);
}

void td_expect_groups(td_site *site, td_extent input, td_extent kernel, int64_t groups) {
  int64_t channels;
  if (groups == 1)
    td_match_extents(site, input, kernel);
  else if (is_fixed(kernel) && !__builtin_mul_overflow(kernel.size, groups, &channels))
    td_expect_size(site, input, channels);
}

/* ---- Shared rules ---------------------------------------------------------------------------- */

void td_sizes_alike(td_site *site) {
  const td_op *op = site->op;
  for (int axis = 0; axis < rank_of(&op->results, 0); axis++) {
    td_extent all = TD_ANY_EXTENT;
    for (size_t i = 0; i < op->operands.count; i++)
      if (td_operand_rank(site, i))
        all = td_match_extents(site, all, td_operand_extent(site, i, axis));
    for (size_t i = 0; i < op->results.count; i++)
      all = td_match_extents(site, all, td_result_extent(site, i, axis));
  }
}

void td_sizes_broadcast(td_site *site) {
  int rank = rank_of(&site->op->results, 0);
  for (int back = 1; back <= rank; back++) {
    td_extent all = TD_ANY_EXTENT;
    for (size_t i = 0; i < site->op->operands.count; i++) {
      int axis = td_operand_rank(site, i) - back;
      if (axis >= 0)
        all = td_match_or_broadcast(site, all, td_operand_extent(site, i, axis));
    }
    td_match_extents(site, all, td_result_extent(site, 0, rank - back));
  }
}

void td_sizes_passed_on(td_site *site) {
  for (size_t i = 0; i < site->op->results.count; i++)
    for (int axis = 0; axis < rank_of(&site->op->results, i); axis++)
      td_match_extents(site, td_operand_extent(site, i, axis), td_result_extent(site, i, axis));
}

/* The product of the fixed sizes, or TD_DYNAMIC if that overflows. */
static int64_t count_fixed(const td_type *shape) {
  int64_t product = 1;
  for (int axis = 0; axis < shape->rank; axis++)
    if (shape->dims[axis] != TD_DYNAMIC &&
        __builtin_mul_overflow(product, shape->dims[axis], &product))
      return TD_DYNAMIC;
  return product;
}

static bool can_hold(const td_type *open, const td_type *fixed) {
  int64_t factor = count_fixed(open), count = count_fixed(fixed);
  if (factor == TD_DYNAMIC || count == TD_DYNAMIC)
    return true;
  return factor ? count % factor == 0 : count == 0;
}

void td_sizes_reshaped(td_site *site) {
  td_type from = td_open_shape(site->op->operands.items[0]->type);
  td_type to = td_open_shape(site->op->results.items[0]->type);
  if ((td_type_is_static(&to) && !can_hold(&from, &to)) ||
      (td_type_is_static(&from) && !can_hold(&to, &from)))
    td_build_fail(site->graph, TD_INVALID, "cannot reshape %s into %s at any size",
                  td_shape_text(&from).text, td_shape_text(&to).text);
}

static void add_up_parts(td_site *site, int64_t axis) {
  int64_t total = 0;
  bool is_exact = true;
  for (size_t i = 0; i < site->op->operands.count; i++) {
    td_extent part = td_operand_extent(site, i, axis);
    is_exact &= is_fixed(part);
    if (is_fixed(part) && __builtin_add_overflow(total, part.size, &total))
      return;
  }
  td_extent whole = td_result_extent(site, 0, axis);
  td_expect_size(site, whole, is_exact ? total : TD_DYNAMIC);
  td_expect_at_least(site, whole, total);
}

void td_sizes_concatenated(td_site *site, int64_t axis) {
  for (int other = 0; other < td_operand_rank(site, 0); other++) {
    td_extent all = TD_ANY_EXTENT;
    if (other == axis)
      continue;
    for (size_t i = 0; i < site->op->operands.count; i++)
      all = td_match_extents(site, all, td_operand_extent(site, i, other));
    td_match_extents(site, all, td_result_extent(site, 0, other));
  }
  add_up_parts(site, axis);
}

void td_sizes_transposed(td_site *site, const td_axes *permutation) {
  for (int64_t axis = 0; axis < permutation->count; axis++)
    td_match_extents(site, td_operand_extent(site, 0, permutation->at[axis]),
                     td_result_extent(site, 0, axis));
}

/* Matches the result's axes from *next on with those that an operand of a dot keeps. */
static void match_free_axes(td_site *site, size_t operand, const td_axes *batch,
                            const td_axes *summed, int64_t *next) {
  for (int axis = 0; axis < td_operand_rank(site, operand); axis++)
    if (!td_has_axis(batch, axis) && !td_has_axis(summed, axis))
      td_match_extents(site, td_operand_extent(site, operand, axis),
                       td_result_extent(site, 0, (*next)++));
}

void td_sizes_multiplied(td_site *site, const td_dot_axes *axes) {
  int64_t next = 0;
  for (int64_t i = 0; i < axes->lhs_summed.count; i++)
    td_match_extents(site, td_operand_extent(site, 0, axes->lhs_summed.at[i]),
                     td_operand_extent(site, 1, axes->rhs_summed.at[i]));
  for (; next < axes->lhs_batch.count; next++) {
    td_extent batch = td_match_extents(site, td_operand_extent(site, 0, axes->lhs_batch.at[next]),
                                       td_operand_extent(site, 1, axes->rhs_batch.at[next]));
    td_match_extents(site, batch, td_result_extent(site, 0, next));
  }
  match_free_axes(site, 0, &axes->lhs_batch, &axes->lhs_summed, &next);
  match_free_axes(site, 1, &axes->rhs_batch, &axes->rhs_summed, &next);
}
