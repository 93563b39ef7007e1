/* Planning a convolution by Winograd's method, and preparing its weights. */
#include <math.h>

#include "engine/graph/product_form.h"
#include "engine/graph/view.h"
#include "engine/passes/winograd_choice.h"
#include "engine/runtime/steps/gemm.h"
#include "engine/runtime/steps/winograd.h"

/* [point, channel, feature] */
static td_node *transform_weights(td_graph *graph, td_node *weights, size_t size) {
  static const double lines[2][6][3] = {{{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}},
                                        {{1. / 4, 0, 0},
                                         {-1. / 6, -1. / 6, -1. / 6},
                                         {-1. / 6, 1. / 6, -1. / 6},
                                         {1. / 24, 1. / 12, 1. / 6},
                                         {1. / 24, -1. / 12, 1. / 6},
                                         {0, 0, 1}}};
  const double(*line)[3] = lines[size == 4];
  size_t side = size + 2;
  float transform[TD_MOST_POINTS][9];
  for (size_t point = 0; point < side * side; point++)
    for (size_t tap = 0; tap < 9; tap++)
      transform[point][tap] = (float)(line[point / side][tap / 3] * line[point % side][tap % 3]);
  td_node *matrix =
      td_build_constant(graph, &(td_type){TD_F32, 2, {(int64_t)(side * side), 9}}, transform);
  td_type by_tap = {.rank = 3, .dims = {9, weights->type.dims[2], weights->type.dims[3]}};
  return td_build_dot(graph, matrix, td_build_reshape(graph, weights, &by_tap),
                      &(td_dot_axes){.lhs_summed = {1, {1}}, .rhs_summed = {1, {0}}});
}

/* A small weight counts as 2^-40, so that an input near overflow is still seen as huge. One above
 * 2^40, or a NaN, counts as infinite, which makes every square go direct. */
static float as_scale(float weight) {
  return weight <= 0x1p40F ? fmaxf(weight, 0x1p-40F) : INFINITY;
}

/* weights is [tap and channel, feature]. */
static bool measure_weights(td_planner *planner, td_node *weights, td_winograd *winograd) {
  td_graph *graph = planner->graph;
  size_t channels = (size_t)weights->type.dims[0] / TD_WINOGRAD_TAPS;
  td_node *magnitudes = td_build_unary(graph, TD_OP_ABS, weights);
  td_node *rows = td_build_reduce_with(graph, TD_OP_MAX, magnitudes, &(td_axes){1, {1}});
  float *scales = TD_NEW(planner->arena, float, channels, planner->err);
  if (!scales || !td_graph_ok(graph, planner->err))
    return false;
  td_slot slot = td_plan_read_dense(planner, rows);
  if (!slot.buffer)
    return false;
  const float *largest = (const float *)((const char *)slot.buffer->constant + slot.offset);
  for (size_t tap = 0; tap < TD_WINOGRAD_TAPS; tap++)
    for (size_t channel = 0; channel < channels; channel++, largest++) {
      scales[channel] = fmaxf(scales[channel], as_scale(*largest));
      if (*largest != 0)
        winograd->tap_mask[tap] = 1;
    }
  winograd->channel_scales = scales;
  return true;
}

/* Direct squares need the original weights. Undoing the transform would not give them exactly. */
static bool plan_direct_squares(td_planner *planner, const td_product_method *method,
                                td_node *weights, td_winograd *winograd) {
  const int64_t *dims = weights->type.dims;
  td_node *matrix =
      td_build_reshape(planner->graph, weights,
                       &(td_type){.rank = 2, .dims = {TD_WINOGRAD_TAPS * dims[2], dims[3]}});
  if (!td_graph_ok(planner->graph, planner->err) || !measure_weights(planner, matrix, winograd))
    return false;
  winograd->direct_weights = td_plan_spare_weights(planner, method, matrix);
  return winograd->direct_weights != NULL;
}

static bool plan_winograd(td_planner *planner, const td_node *node, td_product *product) {
  td_winograd *winograd = (td_winograd *)product;
  const td_product_method *method = td_plan_method(planner, node);
  if (!method)
    return false;
  td_product_form form = td_form_of_product(node);
  product->rows = form.rows;
  product->sums_at_once = true;
  winograd->kernels = planner->target->kernels;
  winograd->size = td_choose_winograd(node);
  winograd->points = (winograd->size + 2) * (winograd->size + 2);
  winograd->channels = form.depth;
  winograd->features = form.columns;
  winograd->subtotal_terms = td_choose_subtotal(method, form.rows, form.columns, form.depth);
  winograd->patches = td_plan_patches(planner, node, td_plan_read_rows(planner, node->operands[0]));
  if (!winograd->patches)
    return false;
  /* The direct weights come last, since the original may go as soon as they are packed. */
  td_node *transformed = transform_weights(planner->graph, node->operands[1], winograd->size);
  return td_plan_weights(planner, method, transformed, 1, node->origin, &winograd->weights) &&
         plan_direct_squares(planner, method, node->operands[1], winograd);
}

const td_product_kind td_winograd_kind = {
    .name = "winograd",
    .name_with_epilogue = "winograd+epilogue",
    .name_with_map = "winograd+map",
    .size = sizeof(td_winograd),
    .plan = plan_winograd,
    .lay_out_scratch = td_lay_out_winograd_scratch,
    .run = td_run_winograd,
};
