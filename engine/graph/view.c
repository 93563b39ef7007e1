/* Composes strided views, and tells what they do: read densely, permute axes, or repeat
 * elements. */
#include "engine/graph/view.h"

#include <stdlib.h>

#include "engine/graph/quantised.h"

td_view td_view_in_order(const td_type *shape) {
  td_view view = {0};
  td_row_major_strides(shape, view.strides);
  for (int axis = 0; axis < shape->rank; axis++)
    if (shape->dims[axis] == 1)
      view.strides[axis] = 0;
  return view;
}

bool td_view_is_dense(const td_type *shape, const td_view *view) {
  td_view dense = td_view_in_order(shape);
  for (int axis = 0; axis < shape->rank; axis++)
    if (shape->dims[axis] > 1 && view->strides[axis] != dense.strides[axis])
      return false;
  return true;
}

/* Composing treats a position in the inner view as a mixed-radix number. Its digits are the view's
 * axes, innermost first, with neighbours merged where their strides make them one run. The two
 * views merge into one only if no step of the outer view makes a digit carry into the next. */
typedef struct {
  int64_t base, stride;
  int64_t lowest, highest; /* the values that the digit takes under the outer view */
} digit;

static int split_into_digits(const td_type *shape, const td_view *view, digit *digits) {
  int count = 0;
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    if (shape->dims[axis] == 1)
      continue;
    digit *last = count ? &digits[count - 1] : NULL;
    if (last && view->strides[axis] == last->stride * last->base)
      last->base *= shape->dims[axis];
    else
      digits[count++] = (digit){.base = shape->dims[axis], .stride = view->strides[axis]};
  }
  return count;
}

/* Accounts for moving by distance between `fewest` and `most` times, and returns the distance that
 * one such move covers in the inner view's source. */
static int64_t add_move(digit *digits, int count, int64_t distance, int64_t fewest, int64_t most) {
  int64_t covered = 0;
  for (int i = 0; i < count; i++) {
    int64_t step = distance % digits[i].base; /* negative for a reversed axis */
    distance /= digits[i].base;
    digits[i].lowest += step * (step < 0 ? most : fewest);
    digits[i].highest += step * (step < 0 ? fewest : most);
    covered += step * digits[i].stride;
  }
  return covered;
}

bool td_view_compose(const td_type *outer_shape, const td_view *outer, const td_type *inner_shape,
                     const td_view *inner, td_view *composed) {
  digit digits[TD_MAX_RANK];
  int count = split_into_digits(inner_shape, inner, digits);
  td_view result = {.offset = inner->offset + add_move(digits, count, outer->offset, 1, 1)};
  for (int axis = 0; axis < outer_shape->rank; axis++)
    result.strides[axis] =
        add_move(digits, count, outer->strides[axis], 0, outer_shape->dims[axis] - 1);
  for (int i = 0; i < count; i++)
    if (digits[i].lowest < 0 || digits[i].highest >= digits[i].base)
      return false;
  *composed = result;
  return true;
}

bool td_view_is_permutation(const td_type *shape, const td_view *view, size_t source_elements,
                            int64_t order[TD_MAX_RANK]) {
  /* An axis of size 1 has no place of its own in memory, so it stays where it is. */
  int64_t expected = 1;
  for (int place = shape->rank - 1; place >= 0; place--) {
    int axis = place;
    if (shape->dims[place] != 1)
      for (axis = 0; axis < shape->rank && view->strides[axis] != expected;)
        axis++;
    if (axis == shape->rank)
      return false;
    order[place] = axis;
    expected *= shape->dims[axis];
  }
  return view->offset == 0 && (size_t)expected == source_elements;
}

/* Starting from a stride, takes the axes that continue one another, and sets their sizes in left to
 * 1. Returns the distance that they span together. */
static int64_t take_run(td_type *left, const td_view *view, int64_t span) {
  for (int axis = 0; axis < left->rank; axis++)
    if (left->dims[axis] > 1 && llabs(view->strides[axis]) == span) {
      int64_t size = left->dims[axis];
      left->dims[axis] = 1;
      return take_run(left, view, span * size);
    }
  return span;
}

bool td_view_is_stripe(const td_type *shape, const td_view *view, size_t source_elements,
                       td_stripe *stripe) {
  td_type left = *shape;
  *stripe = (td_stripe){(int64_t)source_elements, view->offset, take_run(&left, view, 1)};
  for (int axis = 0; axis < shape->rank; axis++) {
    int64_t stride = view->strides[axis];
    if (stride < 0)
      stripe->start += stride * (shape->dims[axis] - 1);
    if (left.dims[axis] > 1 && llabs(stride) < stripe->period)
      stripe->period = llabs(stride);
  }
  return stripe->start + stripe->length <= stripe->period &&
         take_run(&left, view, stripe->period) == (int64_t)source_elements &&
         td_type_elements(&left) == 1;
}

td_viewed td_as_view(td_node *node) {
  if (node->kind == TD_NODE_VIEW)
    return (td_viewed){node->operands[0], *node->view};
  return (td_viewed){node, td_view_in_order(&node->type)};
}

const void *td_splat_element(const td_node *node) {
  const td_node *source = node->kind == TD_NODE_VIEW ? node->operands[0] : node;
  bool single = source->kind == TD_NODE_CONSTANT && td_type_elements(&source->type) == 1;
  return single ? source->data : NULL;
}

bool td_splat_value(const td_node *node, double *value) {
  const void *element = td_splat_element(node);
  if (!element || !td_dtype_is(node->type.dtype, TD_FLOAT))
    return false;
  *value = td_load_float(node->type.dtype, element);
  return true;
}

bool td_is_uniform(td_node *value, int varying_axis) {
  td_view view = td_as_view(value).view;
  for (int axis = 0; axis < value->type.rank; axis++)
    if (view.strides[axis] && axis != varying_axis)
      return false;
  return true;
}

const td_node *td_behind_views(const td_node *value) {
  while (value->kind == TD_NODE_VIEW)
    value = value->operands[0];
  return value;
}

td_dtype td_converted_from(const td_node *value) {
  value = td_behind_views(value);
  bool converts = td_is_op(value, TD_OP_CONVERT);
  td_dtype from = converts ? value->operands[0]->type.dtype : value->type.dtype;
  bool widens = value->type.dtype == TD_F32 && (from == TD_F16 || from == TD_BF16);
  return widens ? from : value->type.dtype;
}

td_dtype td_widened_from(const td_node *value) {
  bool is_quantised = value->type.dtype == TD_F32 && td_find_quantised(value, &(td_quantised){0});
  return is_quantised ? TD_I8 : td_converted_from(value);
}
