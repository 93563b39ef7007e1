/* Laying out a thin convolution. Once its input is padded in memory, each term of a sum lies at a
 * fixed offset from the window's corner, so no patches and no pointers are needed.
 *
 * Axes are numbered as in [images, space..., groups, channels or features of a group]. The input is
 * rearranged so that the axis along which vectors run is dense.
 */
#include "engine/graph/product_form.h"
#include "engine/graph/view.h"
#include "engine/passes/products.h"
#include "engine/runtime/steps/steps.h"
#include "engine/runtime/steps/thin_product.h"

/* Where the input's elements lie, by those axes. */
typedef struct {
  td_place place;
  int dense_axis;
  /* A stride along the dense axis takes it apart into phases, each of which is dense: element i is
   * element i / phases of phase i % phases. */
  int64_t phases, phase_stride;
} padded_input;

static const td_window_axis *window_along(const td_node *node, int axis) {
  bool is_spatial = axis > 0 && axis < node->type.rank - 1;
  return is_spatial ? &node->convolution->window[axis - 1] : &td_trivial_window;
}

static td_type with_groups(const td_node *node, td_type type) {
  type.dims[type.rank] = type.dims[type.rank - 1] / node->convolution->groups;
  type.dims[type.rank++ - 1] = node->convolution->groups;
  return type;
}

/* ---- The input ------------------------------------------------------------------------------- */

/* The channels come first, and the dense axis last. */
static void order_axes(int rank, int dense_axis, int64_t *order) {
  for (int i = 0; i < rank; i++) {
    int axis = (i + rank - 2) % rank;
    if (axis != dense_axis)
      *order++ = axis;
  }
  *order = dense_axis;
}

/* Negative padding is left for the offsets of the terms to skip. */
static td_node *pad_in_order(td_graph *graph, const td_node *node, const int64_t *order,
                             int64_t phases) {
  td_type shape = with_groups(node, node->operands[0]->type);
  int last = shape.rank - 1;
  td_padding padding = {0};
  for (int i = 0; i <= last; i++) {
    const td_window_axis *window = window_along(node, (int)order[i]);
    padding.low[i] = td_clamp(window->pad_low, INT64_MAX);
    padding.high[i] = td_clamp(window->pad_high, INT64_MAX);
  }
  int64_t length = padding.low[last] + shape.dims[order[last]] + padding.high[last];
  padding.high[last] += (phases - length % phases) % phases;
  td_node *x = td_build_transpose(graph, td_build_reshape(graph, node->operands[0], &shape), order);
  return td_build_pad(graph, x, td_build_integer(graph, &(td_type){.dtype = shape.dtype}, 0),
                      &padding);
}

/* [..., length] as [..., phases, length / phases]. */
static td_node *take_phases_apart(td_graph *graph, td_node *x, int64_t phases) {
  if (!x)
    return NULL;
  int last = x->type.rank - 1;
  td_type shape = x->type;
  td_view view = td_view_in_order(&shape);
  shape.dims[shape.rank++] = shape.dims[last] / phases;
  shape.dims[last] = view.strides[last + 1] = phases;
  view.strides[last] = 1;
  return td_build_view(graph, x, &shape, &view);
}

/* Fusion has not seen this node, so its steps are added here, ahead of the one being declared. */
static bool store_padded(td_planner *planner, td_node *x) {
  if (x->kind != TD_NODE_PAD || td_plan_is_stored(planner, x) || td_plan_is_folded(planner, x))
    return true;
  td_buffers declared = td_plan_suspend(planner);
  bool ok = td_plan_pad(planner, x);
  planner->touched = declared;
  return ok;
}

static bool read_input(td_planner *planner, const td_node *node, int dense_axis,
                       padded_input *input) {
  int rank = node->type.rank + 1;
  int64_t order[TD_MAX_RANK] = {0};
  order_axes(rank, dense_axis, order);
  int64_t phases = window_along(node, dense_axis)->stride;
  td_node *padded = pad_in_order(planner->graph, node, order, phases);
  td_node *phased = take_phases_apart(planner->graph, padded, phases);
  if (!td_graph_ok(planner->graph, planner->err) || !store_padded(planner, padded))
    return false;
  td_place place = td_plan_read_rows(planner, phased);
  *input = (padded_input){place, dense_axis, phases, place.view.strides[rank - 1]};
  for (int i = 0; i < rank - 1; i++)
    input->place.view.strides[order[i]] = place.view.strides[i];
  input->place.view.strides[dense_axis] = 1;
  return place.buffer != NULL;
}

static int64_t input_offset(const padded_input *input, int axis, int64_t index) {
  if (axis == input->dense_axis)
    return index % input->phases * input->phase_stride + index / input->phases;
  return index * input->place.view.strides[axis];
}

/* ---- The product ----------------------------------------------------------------------------- */

/* The terms go channel by channel, since each channel of the input lies together. */
static bool list_terms(td_planner *planner, const td_node *node, const padded_input *input,
                       const td_view *weights, td_thin_layout *layout) {
  int rank = node->type.rank - 2;
  const int64_t *sizes = node->operands[1]->type.dims;
  ptrdiff_t *in_input = TD_NEW(planner->arena, ptrdiff_t, td_terms_in(node), planner->err);
  ptrdiff_t *in_weights = TD_NEW(planner->arena, ptrdiff_t, td_terms_in(node), planner->err);
  if (!in_input || !in_weights)
    return false;
  layout->operands[TD_THIN_LHS].term_offsets = in_input;
  layout->operands[TD_THIN_RHS].term_offsets = in_weights;
  for (int64_t channel = 0; channel < sizes[rank]; channel++) {
    int64_t tap[TD_MAX_SPATIAL_RANK] = {0};
    do {
      *in_input = input_offset(input, rank + 2, channel);
      *in_weights = channel * weights->strides[rank];
      for (int axis = 0; axis < rank; axis++) {
        const td_window_axis *window = &node->convolution->window[axis];
        int64_t cropped = td_clamp(-window->pad_low, INT64_MAX);
        *in_input += input_offset(input, axis + 1, cropped + tap[axis] * window->dilation);
        *in_weights += tap[axis] * weights->strides[axis];
      }
      in_input++;
      in_weights++;
    } while (td_next_index(rank, sizes, tap));
  }
  return true;
}

static void describe_axes(const td_node *node, const padded_input *input, const td_view *weights,
                          td_thin_layout *layout) {
  td_type shape = with_groups(node, node->type);
  td_view out = td_view_in_order(&shape);
  int features = shape.rank - 1, groups = features - 1;
  layout->rank = shape.rank;
  for (int axis = 0; axis < shape.rank; axis++) {
    td_thin_axis *along = &layout->axes[axis];
    *along = (td_thin_axis){shape.dims[axis], .strides[TD_THIN_OUT] = out.strides[axis]};
    if (axis != features && along->size > 1)
      along->strides[TD_THIN_LHS] = input_offset(input, axis, window_along(node, axis)->stride);
  }
  int64_t feature_stride = weights->strides[node->type.rank - 1];
  layout->axes[features].strides[TD_THIN_RHS] = feature_stride;
  layout->axes[groups].strides[TD_THIN_RHS] = feature_stride * shape.dims[features];
}

bool td_lay_out_thin_convolution(td_planner *planner, const td_node *node, td_thin_layout *layout) {
  int positions = td_longest_position_axis(node);
  int features = node->type.rank, groups = features - 1;
  const td_thin_layout layouts[] = {
      [TD_ALONG_POSITIONS] = {TD_THIN_SCALED_ROWS, true, .row_axis = features,
                              .column_axis = positions},
      [TD_ALONG_GROUPS] = {TD_THIN_COLUMNWISE, .row_axis = positions, .column_axis = groups},
      [TD_ALONG_FEATURES] = {TD_THIN_SCALED_ROWS, .row_axis = positions, .column_axis = features},
  };
  td_vector_axis along = td_choose_vector_axis(node);
  *layout = layouts[along];
  padded_input input;
  if (!read_input(planner, node, along == TD_ALONG_GROUPS ? groups : positions, &input))
    return false;
  td_place weights = along == TD_ALONG_POSITIONS ? td_plan_read(planner, node->operands[1])
                                                 : td_plan_read_rows(planner, node->operands[1]);
  if (!weights.buffer)
    return false;
  layout->operands[TD_THIN_LHS] =
      (td_thin_operand){input.place.buffer, .offset = input.place.view.offset};
  layout->operands[TD_THIN_RHS] = (td_thin_operand){weights.buffer, .offset = weights.view.offset};
  describe_axes(node, &input, &weights.view, layout);
  return list_terms(planner, node, &input, &weights.view, layout);
}
