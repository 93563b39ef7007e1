/* Matrix products and convolutions. Channels come last, and all axes before the spatial ones are a
 * batch. A row's variant is its number of spatial axes, or 0 if the weight's rank gives that. */
#include <inttypes.h>

#include "engine/dialects/hbir/hbir.h"
#include "engine/graph/routines/perception.h"
#include "engine/graph/view.h"

enum { INPUT, WEIGHT };

static td_node *working_operand(td_site *site, size_t index) {
  return td_build_convert(site->graph, site->operands[index],
                          td_hbir_float_type(site, site->operands, 2));
}

/* y has its channels last. The bias is that operand, if the op has it. */
static td_node *add_bias(td_site *site, td_node *y, size_t operand) {
  if (!y || operand >= site->operand_count)
    return y;
  td_node *bias = site->operands[operand];
  int64_t channels = y->type.dims[y->type.rank - 1];
  if (bias->type.rank != 1 || bias->type.dims[0] != channels)
    return td_build_fail(site->graph, TD_INVALID,
                         "the bias is %s, but there are %" PRId64 " output channels",
                         td_shape_text(&bias->type).text, channels);
  return td_hbir_apply(site->graph, y, TD_OP_ADD, bias);
}

/* ---- Matrices -------------------------------------------------------------------------------- */

static bool lower_linear(td_site *site) {
  int last = site->operands[INPUT]->type.rank - 1;
  if (site->operands[WEIGHT]->type.rank != 2)
    return td_invalid(site, "the weight must be a matrix of (output, input) channels");
  td_dot_axes axes = {.lhs_summed = {1, {last}}, .rhs_summed = {1, {1}}};
  td_node *y =
      td_build_dot(site->graph, working_operand(site, INPUT), working_operand(site, WEIGHT), &axes);
  if (y)
    td_hbir_keep_length(site, 1U << last);
  return td_give_converted(site, add_bias(site, y, 2));
}

/* As torch.matmul: a vector has only the summed axis, and the batch axes broadcast. */
static bool lower_matmul(td_site *site) {
  td_graph *graph = site->graph;
  td_node *sides[2];
  td_type batch = {0};
  int own_ranks[2];
  for (size_t i = 0; i < 2; i++) {
    td_type leading = site->operands[i]->type;
    own_ranks[i] = leading.rank < 2 ? leading.rank : 2;
    leading.rank -= own_ranks[i];
    if (!td_hbir_join_shapes(graph, &batch, &leading))
      return false;
  }
  for (size_t i = 0; i < 2; i++) {
    const td_type *given = &site->operands[i]->type;
    td_type shape = batch;
    for (int axis = given->rank - own_ranks[i]; axis < given->rank; axis++)
      shape.dims[shape.rank++] = given->dims[axis];
    sides[i] = td_build_broadcast(graph, working_operand(site, i), &shape, NULL);
  }
  td_dot_axes axes = {.lhs_summed = {1, {batch.rank + own_ranks[0] - 1}},
                      .rhs_summed = {1, {batch.rank}}};
  for (; axes.lhs_batch.count < batch.rank; axes.lhs_batch.count++)
    axes.lhs_batch.at[axes.lhs_batch.count] = axes.lhs_batch.count;
  axes.rhs_batch = axes.lhs_batch;
  if (site->operands[1]->type.rank == 2 && own_ranks[0] == 2)
    td_hbir_keep_length(site, 1U << (batch.rank + 1));
  return td_give_converted(site, td_build_dot(graph, sides[0], sides[1], &axes));
}

/* ---- Convolutions ---------------------------------------------------------------------------- */

typedef struct {
  td_node *x, *weight; /* [batch, space..., channels] and [channels, window..., channels] */
  int rank;            /* of the space */
  td_convolution how;
} convolution;

static td_node *move_axis(td_graph *graph, td_node *x, int from, int to) {
  int64_t order[TD_MAX_RANK];
  for (int axis = 0, next = 0; x && axis < x->type.rank; axis++) {
    next += next == from && axis != to;
    order[axis] = axis == to ? from : next++;
  }
  return td_build_transpose(graph, x, order);
}

static bool read_convolution(td_site *site, convolution *read) {
  const td_type *weight = &site->operands[WEIGHT]->type;
  int rank = weight->rank - 2;
  if (site->def->variant ? rank != site->def->variant : rank < 1)
    return td_invalid(site, "the weight %s has the wrong number of axes",
                      td_shape_text(weight).text);
  *read = (convolution){td_hbir_merge_batch(site->graph, working_operand(site, INPUT), rank + 1),
                        working_operand(site, WEIGHT), rank,
                        .how.groups = td_get_integer_or(site, "groupNum", 1)};
  if (!td_hbir_get_windows(site, read->how.window, rank) ||
      !td_require(site->graph, read->how.groups > 0 && weight->dims[0] % read->how.groups == 0,
                  "groupNum %" PRId64 " does not divide the first axis of the weight %s",
                  read->how.groups, td_shape_text(weight).text))
    return false;
  for (int axis = 0; axis < rank; axis++)
    read->how.window[axis].size = weight->dims[1 + axis];
  return td_site_ok(site);
}

static bool give_batch(td_site *site, td_node *y, int spatial_rank) {
  const td_type *input = &site->operands[INPUT]->type;
  int batch_rank = input->rank - spatial_rank - 1;
  td_hbir_keep_length(site, UINT32_MAX << batch_rank);
  return td_give_converted(site, td_hbir_split_batch(site->graph, y, input, batch_rank));
}

static bool lower_convolution(td_site *site) {
  td_graph *graph = site->graph;
  bool is_channels_first = !td_get_integer_or(site, "channelLast", true);
  convolution conv;
  if (!read_convolution(site, &conv))
    return false;
  int last = conv.rank + 1;
  if (is_channels_first) {
    conv.x = move_axis(graph, conv.x, 1, last);
    conv.weight = move_axis(graph, conv.weight, 1, last);
  }
  td_node *y = td_build_convolve(graph, conv.x, move_axis(graph, conv.weight, 0, last), &conv.how);
  y = add_bias(site, y, 2);
  return give_batch(site, is_channels_first ? move_axis(graph, y, last, 1) : y, conv.rank);
}

/* ---- Transposed convolutions. The weight is [input channels, window..., output / groups]. ---- */

/* A plain convolution of the input, dilated by the stride, with the weight reversed. */
static td_node *transpose_by_dilating(td_graph *graph, convolution conv) {
  const td_type *given = &conv.weight->type;
  int64_t groups = conv.how.groups, inputs = given->dims[0] / groups;
  int64_t outputs = given->dims[conv.rank + 1];
  td_type shape = {.rank = conv.rank + 2};
  td_axes space = {0};
  for (int axis = 0; axis < conv.rank; axis++) {
    td_window_axis *window = &conv.how.window[axis];
    int64_t reach = (window->size - 1) * window->dilation;
    *window = (td_window_axis){window->size,
                               1,
                               window->dilation,
                               window->stride,
                               reach - window->pad_low,
                               reach - window->pad_high};
    shape.dims[axis] = window->size;
    space.at[space.count++] = axis;
  }
  shape.dims[conv.rank] = inputs;
  shape.dims[conv.rank + 1] = groups * outputs;
  td_type grouped = {.rank = 4,
                     .dims = {groups, inputs, td_hbir_span(&shape, 0, conv.rank), outputs}};
  td_node *weight = td_build_transpose(graph, td_build_reshape(graph, conv.weight, &grouped),
                                       (int64_t[]){2, 1, 0, 3});
  weight = td_build_reverse(graph, td_build_reshape(graph, weight, &shape), &space);
  return td_build_convolve(graph, conv.x, weight, &conv.how);
}

static bool lower_transposed(td_site *site) {
  convolution conv;
  if (!td_get_integer_or(site, "illegalWeight", true) && td_site_ok(site))
    return td_unsupported(site, "illegalWeight = false marks a weight in a layout that is not "
                                "documented; print the model as it was exported");
  if (!read_convolution(site, &conv))
    return false;
  for (int axis = 0; axis < conv.rank; axis++) {
    const td_window_axis *window = &conv.how.window[axis];
    if (window->size < 1 || window->size > INT32_MAX || conv.x->type.dims[1 + axis] > INT32_MAX)
      return td_invalid(site, "the sizes of the input and the kernel must be from 1 to 2^31 - 1");
  }
  td_node *y = transpose_by_dilating(site->graph, conv);
  return give_batch(site, add_bias(site, y, 2), conv.rank);
}

/* ---- Deformable convolution: sample each tap's pixel, then multiply -------------------------- */

enum { OFFSET = 2, MASK };

/* An operand with `last` numbers for each offset group and tap of each output pixel, viewed as
 * [batch, height, width, kernel height, kernel width, groups, last]. */
static td_node *by_tap(td_site *site, size_t operand, td_type shape, int64_t last) {
  td_graph *graph = site->graph;
  td_node *x = td_hbir_merge_batch(graph, working_operand(site, operand), 3);
  shape.dims[6] = last;
  if (!x || !td_check_type(graph, &shape))
    return NULL;
  const int64_t *size = shape.dims;
  td_type wanted = {.rank = 4, .dims = {size[0], size[1], size[2], td_hbir_span(&shape, 3, 7)}};
  if (!td_require(graph, td_same_shape(&x->type, &wanted), "the %s must be %s, not %s",
                  operand == MASK ? "mask" : "offset", td_shape_text(&wanted).text,
                  td_shape_text(&x->type).text))
    return NULL;
  td_type stored = {.rank = 7,
                    .dims = {size[0], size[1], size[2], size[5], size[3], size[4], last}};
  return td_build_transpose(graph, td_build_reshape(graph, x, &stored),
                            (int64_t[]){0, 1, 2, 4, 5, 3, 6});
}

/* Where the taps of a plain convolution lie, as (x, y) in that same view. */
static td_node *plain_taps(td_graph *graph, td_type shape, const td_convolution *how) {
  td_node *coordinates[2];
  shape.dims[0] = shape.dims[6] = 1;
  for (int axis = 0; axis < 2; axis++) {
    const td_window_axis *window = &how->window[axis];
    td_node *start = td_build_with_number(
        graph, TD_OP_MULTIPLY, td_build_iota(graph, &shape, 1 + axis), (double)window->stride);
    td_node *tap = td_build_with_number(
        graph, TD_OP_MULTIPLY, td_build_iota(graph, &shape, 3 + axis), (double)window->dilation);
    start = td_build_with_number(graph, TD_OP_SUBTRACT, start, (double)window->pad_low);
    coordinates[1 - axis] = td_build_binary(graph, TD_OP_ADD, start, tap);
  }
  return td_build_concatenate(graph, coordinates, 2, 6);
}

static td_node *sample_taps(td_site *site, const convolution *conv, const td_type *shape,
                            bool is_masked) {
  td_graph *graph = site->graph;
  td_node *offsets = td_build_reverse(graph, by_tap(site, OFFSET, *shape, 2), &(td_axes){1, {6}});
  if (!offsets)
    return NULL;
  int64_t groups = shape->dims[5];
  td_type images = conv->x->type;
  td_type points = {.rank = 4, .dims = {shape->dims[0], td_hbir_span(shape, 1, 5), groups, 2}};
  images.dims[images.rank++] = images.dims[3] / groups;
  images.dims[3] = groups;
  td_sampling sampling = {
      .images = td_build_reshape(graph, conv->x, &images),
      .positions = td_build_reshape(
          graph, td_hbir_apply(graph, offsets, TD_OP_ADD, plain_taps(graph, *shape, &conv->how)),
          &points),
      .filler = td_build_integer(graph, &(td_type){.dtype = images.dtype}, 0),
      .interpolation = TD_BILINEAR,
      .scale = {1, 1}};
  points.rank--;
  if (is_masked)
    sampling.factors = td_build_reshape(graph, by_tap(site, MASK, *shape, 1), &points);
  return td_build_sample(graph, &sampling);
}

/* The mask may be left out, and the bias is then told from it by its rank. */
static bool lower_deformable(td_site *site) {
  td_graph *graph = site->graph;
  bool has_mask = site->operand_count > MASK + 1 ||
                  (site->operand_count > MASK && site->operands[MASK]->type.rank != 1);
  bool is_masked = td_get_integer_or(site, "useMask", has_mask);
  int64_t groups = td_get_integer_or(site, "offsetGroupNum", 1);
  convolution conv;
  if (!read_convolution(site, &conv) ||
      !td_require(graph, has_mask || !is_masked, "useMask is set, but there is no mask") ||
      !td_require(graph, groups > 0 && conv.x->type.dims[3] % groups == 0,
                  "offsetGroupNum %" PRId64 " does not divide the input's channels", groups))
    return false;
  const int64_t *input = conv.x->type.dims, *kernel = conv.weight->type.dims;
  td_type shape = {conv.x->type.dtype, 7, {input[0], 0, 0, kernel[1], kernel[2], groups, 2}};
  for (int axis = 0; axis < 2; axis++)
    if (!td_window_positions(graph, &conv.how.window[axis], input[1 + axis], &shape.dims[1 + axis]))
      return false;
  td_node *samples = sample_taps(site, &conv, &shape, is_masked);
  if (!samples)
    return false;
  td_type patches = {.rank = 4,
                     .dims = {td_hbir_span(&shape, 0, 3), kernel[1], kernel[2], input[3]}};
  td_node *weight = move_axis(graph, conv.weight, 0, 3);
  td_convolution whole = {{td_trivial_window, td_trivial_window}, .groups = conv.how.groups};
  td_node *y = td_build_convolve(graph, td_build_reshape(graph, samples, &patches), weight, &whole);
  y = td_build_reshape(
      graph, y, &(td_type){.rank = 4, .dims = {input[0], shape.dims[1], shape.dims[2], kernel[0]}});
  return give_batch(site, add_bias(site, y, MASK + has_mask), 2);
}

/* ---- Correlation, as in FlowNet -------------------------------------------------------------- */

static int64_t get_size(td_site *site, const char *name, int64_t lowest, int64_t absent) {
  int64_t size = td_get_integer_or(site, name, absent);
  bool fits = td_require(site->graph, size >= lowest && size <= INT32_MAX,
                         "%s must be from %" PRId64 " to 2^31 - 1", name, lowest);
  return fits ? size : absent;
}

/* The padded operand as [batch, y, x, dy, dx, channels], moved by step * (d - middle) pixels. */
static td_node *displace(td_site *site, size_t operand, int64_t reach, int64_t width,
                         int64_t step) {
  td_graph *graph = site->graph;
  int64_t pad = get_size(site, "pad", 0, 0);
  td_node *x = td_hbir_merge_batch(graph, working_operand(site, operand), 3);
  if (x)
    x = td_build_pad(graph, x, td_build_integer(graph, &(td_type){.dtype = x->type.dtype}, 0),
                     &(td_padding){.low = {0, pad, pad}, .high = {0, pad, pad}});
  if (!x || !td_require(graph, x->type.dims[1] > 2 * reach && x->type.dims[2] > 2 * reach,
                        "max_d reaches across the whole padded input"))
    return NULL;
  const int64_t *size = x->type.dims;
  td_view pixels = td_view_in_order(&x->type);
  int64_t row = pixels.strides[1], column = pixels.strides[2];
  td_type shape = {
      .rank = 6,
      .dims = {size[0], size[1] - 2 * reach, size[2] - 2 * reach, width, width, size[3]}};
  step = width > 1 ? step : 0;
  td_view view = {(reach - width / 2 * step) * (row + column),
                  {pixels.strides[0], row, column, step * row, step * column, pixels.strides[3]}};
  return td_build_view(graph, x, &shape, &view);
}

static bool lower_correlation(td_site *site) {
  static const char *const modes[] = {"multiply", NULL};
  td_graph *graph = site->graph;
  int64_t kernel = get_size(site, "kernel", 1, 1), reach = get_size(site, "max_d", 0, 1);
  int64_t step = get_size(site, "stride2", 1, 1), width = reach / step * 2 + 1;
  td_get_choice(site, "mode", modes, 0);
  if (!td_check_alike(graph, site->operands, 2) ||
      !td_require(graph, kernel % 2, "kernel must be odd"))
    return false;
  td_node *products = td_build_binary(graph, TD_OP_MULTIPLY, displace(site, 0, reach, width, 0),
                                      displace(site, 1, reach, width, step));
  if (!products)
    return false;
  td_type costs = products->type;
  costs.rank = 4;
  costs.dims[3] = width * width;
  td_node *y = td_build_reshape(
      graph, td_build_reduce_with(graph, TD_OP_ADD, products, &(td_axes){1, {5}}), &costs);
  td_window_axis patch = {kernel, get_size(site, "stride1", 1, 1), 1, 1, 0, 0};
  y = td_hbir_pool(graph, TD_OP_ADD, y,
                   (td_window_axis[]){td_trivial_window, patch, patch, td_trivial_window});
  double terms = (double)(kernel * kernel) * (double)products->type.dims[5];
  return give_batch(site, td_build_with_number(graph, TD_OP_DIVIDE, y, terms), 2);
}

/* ---- Fixed sizes ----------------------------------------------------------------------------- */

static void match_bias(td_site *site, int64_t result_axis) {
  td_extent channels = td_match_extents(site, td_operand_extent(site, WEIGHT, 0),
                                        td_result_extent(site, 0, result_axis));
  if (site->operand_count > 2)
    td_match_extents(site, channels, td_operand_extent(site, 2, 0));
}

static void match_linear(td_site *site) {
  int last = td_operand_rank(site, INPUT) - 1;
  td_sizes_multiplied(site, &(td_dot_axes){.lhs_summed = {1, {last}}, .rhs_summed = {1, {1}}});
  match_bias(site, last);
}

static void match_matmul(td_site *site) {
  int left = td_operand_rank(site, 0), right = td_operand_rank(site, 1);
  int rank = td_result_type(site, 0).rank;
  td_match_extents(site, td_operand_extent(site, 0, left - 1),
                   td_operand_extent(site, 1, right > 1 ? right - 2 : 0));
  if (left < 2 || right < 2)
    return;
  td_match_extents(site, td_operand_extent(site, 0, left - 2), td_result_extent(site, 0, rank - 2));
  td_match_extents(site, td_operand_extent(site, 1, right - 1),
                   td_result_extent(site, 0, rank - 1));
  for (int back = 3; back <= rank; back++) {
    td_extent batch = td_result_extent(site, 0, rank - back);
    for (size_t i = 0; i < 2; i++) {
      int axis = td_operand_rank(site, i) - back;
      if (axis >= 0)
        batch = td_match_or_broadcast(site, batch, td_operand_extent(site, i, axis));
    }
  }
}

static void match_convolution(td_site *site) {
  int rank = td_operand_rank(site, INPUT), space = td_operand_rank(site, WEIGHT) - 2;
  td_window_axis windows[TD_MAX_RANK];
  if (space < 1 || !td_hbir_get_windows(site, windows, space))
    return;
  bool is_last = td_get_integer_or(site, "channelLast", true);
  int channels = is_last ? rank - 1 : rank - space - 1, first = rank - space - is_last;
  td_expect_groups(site, td_operand_extent(site, INPUT, channels),
                   td_operand_extent(site, WEIGHT, is_last ? space + 1 : 1),
                   td_get_integer_or(site, "groupNum", 1));
  match_bias(site, channels);
  for (int axis = 0; axis < space; axis++) {
    windows[axis].size = td_operand_extent(site, WEIGHT, axis + (is_last ? 1 : 2)).size;
    td_expect_positions(site, td_operand_extent(site, INPUT, first + axis), &windows[axis],
                        td_result_extent(site, 0, first + axis));
  }
}

#define WINDOW "stride pad dilation groupNum"

static const td_op_def rows[] = {
    {TD_HBIR("hbir.linear", TD_ANY, 1, lower_linear, "fff? -> f"), .match_sizes = match_linear},
    {TD_HBIR("hbir.matmul", 2, 1, lower_matmul, "ff -> f"), .match_sizes = match_matmul},
    {TD_HBIR("hbir.conv", TD_ANY, 1, lower_convolution, "fff? -> f"),
     .attributes = WINDOW " channelLast", .match_sizes = match_convolution},
    {TD_HBIR("hbir.conv2d", TD_ANY, 1, lower_convolution, "fff? -> f"), .attributes = WINDOW,
     .variant = 2, .match_sizes = match_convolution},
    {TD_HBIR("hbir.conv3d", TD_ANY, 1, lower_convolution, "fff? -> f"), .attributes = WINDOW,
     .variant = 3, .match_sizes = match_convolution},
    {TD_HBIR("hbir.convtranspose", TD_ANY, 1, lower_transposed, "fff? -> f"),
     .attributes = WINDOW " illegalWeight"},
    {TD_HBIR("hbir.conv2dtranspose", TD_ANY, 1, lower_transposed, "fff? -> f"),
     .attributes = WINDOW " illegalWeight", .variant = 2},
    {TD_HBIR("hbir.deform_conv2d", TD_ANY, 1, lower_deformable, "ffff?f? -> f"),
     .attributes = WINDOW " offsetGroupNum useMask", .variant = 2},
    {TD_HBIR("hbir.correlation", 2, 1, lower_correlation, "ff -> f"),
     .attributes = "kernel max_d stride1 stride2 pad mode"},
};

const td_op_table td_hbir_product_ops = TD_OP_TABLE(rows);
