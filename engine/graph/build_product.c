/* Builders of sums of products: contraction and convolution. */
#include <inttypes.h>
#include <string.h>

#include "engine/graph/intern.h"
#include "engine/graph/view.h"

td_node *td_build_contract(td_graph *graph, td_node *lhs, td_node *rhs) {
  td_node *operands[] = {lhs, rhs};
  if (!td_check_values(graph, operands, 2) || !td_check_same_dtype(graph, lhs, rhs))
    return NULL;
  int last = lhs->type.rank - 1;
  bool fits = last >= 1 && rhs->type.rank == lhs->type.rank &&
              lhs->type.dims[last] == rhs->type.dims[last - 1];
  for (int axis = 0; fits && axis < last - 1; axis++)
    fits = lhs->type.dims[axis] == rhs->type.dims[axis];
  if (!td_require(graph, fits, "cannot multiply %s by %s", td_shape_text(&lhs->type).text,
                  td_shape_text(&rhs->type).text))
    return NULL;
  td_type type = lhs->type;
  type.dims[last] = rhs->type.dims[last];
  if (lhs->type.dims[last] == 0)
    return td_build_integer(graph, &type, 0);
  return td_intern(
      graph,
      &(td_node){.kind = TD_NODE_CONTRACT, .type = type, .operands = operands, .operand_count = 2});
}

/* Finds the axes of one operand of a dot that are neither batched nor summed. */
static bool find_free_axes(td_graph *graph, const td_node *x, const td_axes *batch,
                           const td_axes *summed, td_axes *free_axes) {
  uint32_t taken = 0;
  if (!td_take_axes(graph, "batching dimensions", batch, x->type.rank, &taken) ||
      !td_take_axes(graph, "contracting dimensions", summed, x->type.rank, &taken))
    return false;
  *free_axes = (td_axes){0};
  for (int axis = 0; axis < x->type.rank; axis++)
    if (!(taken >> axis & 1))
      free_axes->at[free_axes->count++] = axis;
  return true;
}

static bool check_paired(td_graph *graph, const char *what, const td_node *lhs, const td_axes *left,
                         const td_node *rhs, const td_axes *right) {
  bool paired = left->count == right->count;
  for (int64_t i = 0; paired && i < left->count; i++)
    paired = lhs->type.dims[left->at[i]] == rhs->type.dims[right->at[i]];
  return td_require(graph, paired, "the %s dimensions of %s and %s do not match", what,
                    td_shape_text(&lhs->type).text, td_shape_text(&rhs->type).text);
}

/* Arranges x as [batch..., rows, columns]. Batch axes of size 1 are left out. */
static td_node *as_matrices(td_graph *graph, td_node *x, const td_axes *batch, const td_axes *rows,
                            const td_axes *columns) {
  const td_axes *groups[] = {batch, rows, columns};
  int64_t permutation[TD_MAX_RANK];
  int64_t *next = permutation;
  td_type shape = {0};
  for (size_t group = 0; group < TD_COUNT_OF(groups); group++) {
    int64_t merged = 1;
    for (int64_t i = 0; i < groups[group]->count; i++) {
      *next = groups[group]->at[i];
      int64_t size = x->type.dims[*next++];
      if (group > 0 || shape.rank == TD_MAX_RANK - 3)
        merged *= size;
      else if (size != 1)
        shape.dims[shape.rank++] = size;
    }
    if (group > 0 || merged != 1)
      shape.dims[shape.rank++] = merged;
  }
  return td_build_reshape(graph, td_build_transpose(graph, x, permutation), &shape);
}

static void append_sizes(td_type *shape, const td_node *x, const td_axes *axes) {
  for (int64_t i = 0; i < axes->count; i++)
    shape->dims[shape->rank++] = x->type.dims[axes->at[i]];
}

td_node *td_build_dot(td_graph *graph, td_node *lhs, td_node *rhs, const td_dot_axes *axes) {
  td_axes lhs_free;
  td_axes rhs_free;
  if (!td_check_values(graph, (td_node *[]){lhs, rhs}, 2) ||
      !find_free_axes(graph, lhs, &axes->lhs_batch, &axes->lhs_summed, &lhs_free) ||
      !find_free_axes(graph, rhs, &axes->rhs_batch, &axes->rhs_summed, &rhs_free) ||
      !check_paired(graph, "batching", lhs, &axes->lhs_batch, rhs, &axes->rhs_batch) ||
      !check_paired(graph, "contracting", lhs, &axes->lhs_summed, rhs, &axes->rhs_summed))
    return NULL;
  if (axes->lhs_batch.count + lhs_free.count + rhs_free.count > TD_MAX_RANK)
    return td_build_fail(graph, TD_LIMIT, "the result's rank is over the limit of %d", TD_MAX_RANK);
  td_type shape = {0};
  append_sizes(&shape, lhs, &axes->lhs_batch);
  append_sizes(&shape, lhs, &lhs_free);
  append_sizes(&shape, rhs, &rhs_free);
  td_node *left = as_matrices(graph, lhs, &axes->lhs_batch, &lhs_free, &axes->lhs_summed);
  td_node *right = as_matrices(graph, rhs, &axes->rhs_batch, &axes->rhs_summed, &rhs_free);
  return td_build_reshape(graph, td_build_contract(graph, left, right), &shape);
}

static bool check_channels(td_graph *graph, const td_type *input, const td_type *weights,
                           int64_t groups) {
  int64_t channels = input->dims[input->rank - 1];
  int64_t per_group = weights->dims[weights->rank - 2];
  int64_t features = weights->dims[weights->rank - 1];
  return td_require(graph, groups > 0 && channels % groups == 0 && features % groups == 0,
                    "%" PRId64 " input and %" PRId64 " output features do not split into %" PRId64
                    " groups",
                    channels, features, groups) &&
         td_require(graph, channels / groups == per_group,
                    "the input has %" PRId64
                    " features in each group, but the kernel takes %" PRId64,
                    channels / groups, per_group);
}

static td_type without_axis(td_type type, int axis) {
  type.rank--;
  memmove(&type.dims[axis], &type.dims[axis + 1], (size_t)(type.rank - axis) * sizeof(int64_t));
  type.dims[type.rank] = 0;
  return type;
}

/* Each position along the first spatial axis becomes an image, with its taps among the channels. */
static td_node *unfold_first_axis(td_graph *graph, td_node *x, const td_window_axis *window,
                                  int64_t positions, int64_t groups) {
  td_padding padding = {.low[1] = window->pad_low,
                        .high[1] = window->pad_high,
                        .interior[1] = window->input_dilation - 1};
  x = td_build_pad(graph, x, td_build_integer(graph, &(td_type){.dtype = x->type.dtype}, 0),
                   &padding);
  if (!x)
    return NULL;
  td_view whole = td_view_in_order(&x->type);
  int64_t slab = (int64_t)td_type_elements(&x->type) / x->type.dims[0] / x->type.dims[1];
  int64_t channels = x->type.dims[x->type.rank - 1];
  td_type taps = {.rank = 6,
                  .dims = {x->type.dims[0], positions, slab / channels, groups, window->size,
                           channels / groups}};
  td_view view = {.strides = {whole.strides[0], positions > 1 ? window->stride * slab : 0, channels,
                              channels / groups, window->size > 1 ? window->dilation * slab : 0,
                              1}};
  td_node *unfolded = td_build_view(graph, x, &taps, &view);
  if (!unfolded)
    return NULL;
  td_type images = without_axis(x->type, 1);
  images.dims[0] *= positions;
  images.dims[images.rank - 1] *= window->size;
  return td_build_reshape(graph, unfolded, &images);
}

static td_node *convolve_without_first_axis(td_graph *graph, td_node *x, td_node *weights,
                                            td_convolution convolution, const td_type *result) {
  if (td_type_elements(result) == 0)
    return td_build_integer(graph, result, 0);
  int spatial_rank = x->type.rank - 2;
  x = unfold_first_axis(graph, x, &convolution.window[0], result->dims[1], convolution.groups);
  int64_t order[TD_MAX_RANK];
  for (int axis = 0; axis < weights->type.rank; axis++)
    order[axis] = axis < spatial_rank ? (axis + 1) % spatial_rank : axis;
  td_type deeper = without_axis(weights->type, 0);
  deeper.dims[deeper.rank - 2] *= weights->type.dims[0];
  weights = td_build_reshape(graph, td_build_transpose(graph, weights, order), &deeper);
  for (int axis = 1; axis < spatial_rank; axis++)
    convolution.window[axis - 1] = convolution.window[axis];
  return td_build_reshape(graph, td_build_convolve(graph, x, weights, &convolution), result);
}

td_node *td_build_convolve(td_graph *graph, td_node *x, td_node *weights,
                           const td_convolution *convolution) {
  td_node *operands[] = {x, weights};
  if (!td_check_values(graph, operands, 2) || !td_check_same_dtype(graph, x, weights) ||
      !td_require(graph, x->type.rank >= 2 && x->type.rank == weights->type.rank,
                  "cannot convolve %s with %s", td_shape_text(&x->type).text,
                  td_shape_text(&weights->type).text) ||
      !check_channels(graph, &x->type, &weights->type, convolution->groups))
    return NULL;
  int spatial_rank = x->type.rank - 2;
  td_type type = x->type;
  td_convolution clean = {.groups = convolution->groups,
                          .is_highest_precision = convolution->is_highest_precision};
  type.dims[type.rank - 1] = weights->type.dims[type.rank - 1];
  for (int axis = 0; axis < spatial_rank; axis++) {
    clean.window[axis] = convolution->window[axis];
    clean.window[axis].size = weights->type.dims[axis];
    if (!td_window_positions(graph, &clean.window[axis], x->type.dims[axis + 1],
                             &type.dims[axis + 1]))
      return NULL;
  }
  if (td_type_elements(&weights->type) == 0 || td_type_elements(&x->type) == 0)
    return td_build_integer(graph, &type, 0);
  if (spatial_rank > TD_MAX_SPATIAL_RANK)
    return convolve_without_first_axis(graph, x, weights, clean, &type);
  return td_intern(graph, &(td_node){.kind = TD_NODE_CONVOLVE,
                                     .type = type,
                                     .operands = operands,
                                     .operand_count = 2,
                                     .convolution = &clean,
                                     .attribute_size = sizeof clean});
}
