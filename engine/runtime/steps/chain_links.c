/* Finding the groups that are best run as a chain. */
#include "engine/kernels/strip.h"
#include "engine/runtime/steps/chain.h"
#include "engine/runtime/steps/product.h"
#include "engine/runtime/steps/steps.h"

enum {
  LARGE_VALUE = 384 << 10,    /* in bytes; a smaller one stays in the cache anyway */
  CACHED_WEIGHTS = 768 << 10, /* for the whole chain, since every band goes through them all */
  LARGE_IMAGE = 1 << 20,      /* in bytes */
  LARGEST_RING = 1 << 20,
  FEWEST_RINGS = 4, /* in an image's height, since each task starts by filling its ring */
};

static bool can_run_in_bands(const td_group *group) {
  const td_node *product = group->product;
  if (!product)
    return group->has_rows && !td_is_per_row(group, group->root);
  return product->kind == TD_NODE_CONTRACT || td_runs_as_depthwise(product) ||
         (product->convolution->groups == 1 && !td_choose_winograd(product));
}

static size_t constant_weight_bytes(const td_group *group) {
  const td_node *weights = group->product ? group->product->operands[1] : NULL;
  return weights && td_is_constant(weights) ? td_type_bytes(&weights->type) : 0;
}

/* Whether a convolution's input is so large, and its windows reach so little of it at a time, that
 * a ring pays. */
static bool gains_from_ring(const td_node *product) {
  if (!product || !td_runs_as_depthwise(product) || product->type.rank != 4)
    return false;
  const td_window_axis *down = &product->convolution->window[0];
  const int64_t *input = product->operands[0]->type.dims;
  int64_t line_bytes = input[2] * input[3] * (int64_t)sizeof(float);
  if (down->input_dilation > 1 || line_bytes * input[1] < LARGE_IMAGE || down->stride > input[1] ||
      product->type.dims[2] > input[2])
    return false;
  int64_t lines = td_lines_reached(down, TD_STRIP_LINES);
  return lines <= input[1] / FEWEST_RINGS && lines <= LARGEST_RING / line_bytes;
}

static bool should_feed_window(const td_group *group) {
  const td_group *reader = group->reader;
  return reader && group->is_product_input && gains_from_ring(reader->product) &&
         !group->producer && group->product && group->product->kind == TD_NODE_CONVOLVE &&
         can_run_in_bands(group) && constant_weight_bytes(group) <= CACHED_WEIGHTS &&
         td_same_shape(group->shape, &reader->product->operands[0]->type);
}

static bool reads_row_for_row(const td_group *reader, const td_group *source) {
  const td_node *product = reader->product;
  if (source->is_product_input != (product != NULL))
    return false;
  for (int axis = 0; product && product->kind == TD_NODE_CONVOLVE && axis < product->type.rank - 2;
       axis++)
    if (!td_window_is_trivial(&product->convolution->window[axis]))
      return false;
  const td_type *read = product ? &product->operands[0]->type : reader->shape;
  return td_type_elements(read) == td_type_elements(source->shape) &&
         td_row_length(read) == td_row_length(source->shape);
}

/* Whether group, and the chain that ends in it, can go on into its reader with profit. */
static bool should_feed(const td_group *group) {
  const td_group *reader = group->reader;
  bool is_large = td_type_bytes(&group->root->type) >= LARGE_VALUE;
  if (!reader || reader->producer || td_feeds_window(reader) ||
      !(is_large || group->is_fed_through_window) || !can_run_in_bands(group) ||
      !can_run_in_bands(reader) || !reads_row_for_row(reader, group))
    return false;
  size_t stages = 1;
  size_t weights = constant_weight_bytes(reader);
  size_t rows = td_matrix_rows(reader);
  for (const td_group *stage = group; stage; stage = stage->producer) {
    size_t own_rows = td_feeds_window(stage) ? 0 : td_matrix_rows(stage);
    if (rows && own_rows && own_rows != rows)
      return false;
    rows = td_max(rows, own_rows);
    weights += constant_weight_bytes(stage);
    stages++;
  }
  return rows >= 2 * TD_SHORTEST_BAND && weights <= CACHED_WEIGHTS && stages <= TD_MAX_STAGES;
}

/* Windows go first, because they save the largest values. */
void td_link_chains(const td_groups *groups) {
  for (size_t i = 0; i < groups->count; i++)
    if (should_feed_window(groups->items[i])) {
      groups->items[i]->reader->producer = groups->items[i];
      groups->items[i]->reader->is_fed_through_window = true;
    }
  for (size_t i = 0; i < groups->count; i++)
    if (should_feed(groups->items[i]))
      groups->items[i]->reader->producer = groups->items[i];
}
