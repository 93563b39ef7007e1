#include "engine/passes/winograd_choice.h"

#include <math.h>

#include "engine/base/common.h"
#include "engine/graph/view.h"
#include "engine/kernels/product_times.h"

enum {
  FEWEST_CHANNELS = 32, /* below which the transforms cost more than they save */
  MOST_CHANNELS = 4096, /* above which a sum is too long to be made in one block */
  TRANSFORM_TIME = 24,  /* for one channel of one point, on the way in or out */
};

/* Not for narrow weights, whose transforms would have to be f32. */
static bool can_transform(const td_node *node) {
  if (node->kind != TD_NODE_CONVOLVE || node->type.rank != 4 ||
      td_widened_from(node->operands[1]) != TD_F32 || node->convolution->is_highest_precision ||
      node->convolution->groups != 1)
    return false;
  int64_t channels = node->operands[0]->type.dims[3];
  bool can = node->type.dims[3] >= FEWEST_CHANNELS && channels >= FEWEST_CHANNELS &&
             channels <= MOST_CHANNELS;
  for (int axis = 0; axis < 2; axis++) {
    const td_window_axis *window = &node->convolution->window[axis];
    can &= window->size == 3 && window->stride == 1 && window->dilation == 1 &&
           window->input_dilation == 1;
  }
  return can;
}

static double points_in(size_t size) {
  return (double)((size + 2) * (size + 2));
}

/* Times are for each pair of a channel and a feature. Squares of size 1 are the direct method. */
static double time_to_fetch(size_t size) {
  return points_in(size) * TD_TIME_PER_WEIGHT_BIT * td_dtypes[TD_F32].bits;
}

static double time_with(const td_node *node, size_t size) {
  const int64_t *dims = node->type.dims;
  double points = points_in(size) * (double)dims[0] * (double)td_divide_up((size_t)dims[1], size) *
                  (double)td_divide_up((size_t)dims[2], size);
  double transforms = 1 / (double)node->operands[0]->type.dims[3] + 1 / (double)dims[3];
  return fmax(points, time_to_fetch(size)) + (size > 1 ? points * transforms * TRANSFORM_TIME : 0);
}

/* The method takes more memory, so a slight gain is not worth it. */
size_t td_choose_winograd(const td_node *node) {
  if (!can_transform(node))
    return 0;
  size_t size = time_with(node, 4) < time_with(node, 2) ? 4 : 2;
  return time_with(node, size) < 0.95 * time_with(node, 1) ? size : 0;
}

/* As in td_method_cost, fetching is added: within a network, weights are seldom in the cache. */
double td_winograd_share(const td_node *node) {
  size_t size = td_is_constant(node->operands[1]) ? td_choose_winograd(node) : 0;
  if (!size)
    return 1;
  return (time_with(node, size) + time_to_fetch(size)) / (time_with(node, 1) + time_to_fetch(1));
}
