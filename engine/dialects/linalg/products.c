/* Recognising contractions, convolutions and pools among reductions. */
#include "engine/dialects/linalg/linalg.h"
#include "engine/graph/view.h"

/* How many ops may lie between an input and a term, such as a widening and a zero point. */
enum { LIFTING_DEPTH = 5 };

/* ---- Between the nest's loops and a tensor's axes -------------------------------------------- */

static void append(td_axes *axes, const td_axes *more) {
  for (int64_t i = 0; i < more->count; i++)
    td_push_axis(axes, more->at[i]);
}

static td_type sizes_of(const td_type *shape, const td_axes *axes) {
  td_type sizes = {.rank = (int)axes->count};
  for (int i = 0; i < sizes.rank; i++)
    sizes.dims[i] = shape->dims[axes->at[i]];
  return sizes;
}

static int64_t volume_of(const td_type *shape, const td_axes *axes) {
  td_type sizes = sizes_of(shape, axes);
  return (int64_t)td_type_elements(&sizes);
}

/* x with only these axes, in this order, and index 0 on the others. */
static td_node *keep_axes(td_graph *graph, td_node *x, const td_axes *axes) {
  if (!x)
    return NULL;
  td_type shape = sizes_of(&x->type, axes);
  td_view in_order = td_view_in_order(&x->type), view = {0};
  for (int i = 0; i < shape.rank; i++)
    view.strides[i] = in_order.strides[axes->at[i]];
  return td_build_view(graph, x, &shape, &view);
}

/* A total whose elements run along these loops, as a value of the nest. */
static td_node *along_loops(const td_lowered_body *lowered, td_node *total, const td_axes *loops,
                            td_loops over) {
  td_type sizes = sizes_of(&lowered->op->shape, loops);
  td_type kept = td_shape_without(&lowered->op->shape, over);
  return td_build_broadcast(lowered->graph, td_build_reshape(lowered->graph, total, &sizes), &kept,
                            loops->at);
}

static td_loops varying_loops(const td_node *value) {
  td_loops loops = 0;
  for (int loop = 0; loop < value->type.rank; loop++)
    loops |= (td_loops)td_varies(value, loop) << loop;
  return loops;
}

/* ---- Inputs that a window slides over -------------------------------------------------------- */

typedef struct {
  size_t input;
  td_node *source; /* the term for each element of the input that is reached */
  /* For each of its axes, the output's loop and the reducing loop that run along it, or -1. */
  int positions[TD_MAX_RANK], taps[TD_MAX_RANK];
  td_window_axis windows[TD_MAX_RANK];
  td_loops loops; /* all of those */
} sliding_input;

/* If value is an elementwise function of this input's element alone, gives that function applied to
 * the whole input. Otherwise NULL. */
static td_node *lift(const td_lowered_body *lowered, td_node *value, size_t input, int depth) {
  td_graph *graph = lowered->graph;
  td_node *once = td_compact(graph, value), *operands[3];
  if (!once)
    return NULL;
  if (td_type_elements(&once->type) == 1)
    return td_build_reshape(graph, once, &(td_type){0});
  if (once == td_compact(graph, lowered->elements[input]))
    return lowered->op->site->operands[input];
  if (once->kind != TD_NODE_ELEMENTWISE || depth == LIFTING_DEPTH)
    return NULL;
  for (size_t i = 0; i < once->operand_count; i++) {
    operands[i] = lift(lowered, once->operands[i], input, depth + 1);
    if (!operands[i])
      return NULL;
  }
  return td_build_elementwise(graph, once->op, operands, once->type.dtype);
}

static bool take_loop(const td_subscript *subscript, td_loops among, int *loop, int64_t *step) {
  td_loops own = subscript->loops & among;
  *loop = own ? __builtin_ctz(own) : -1;
  *step = own ? subscript->linear.steps[*loop] : 1;
  return __builtin_popcount(own) <= 1 && *step > 0 && *step <= TD_MAX_ELEMENTS;
}

/* Whether each subscript is position * stride + tap * dilation + start, and some have both. A loop
 * whose size depends on data may have a capacity that takes it outside the input. */
static bool find_windows(const td_structured *op, td_loops over, sliding_input *found) {
  const td_type *input = &op->site->operands[found->input]->type;
  bool slides = false;
  for (int axis = 0; axis < input->rank; axis++) {
    const td_subscript *subscript = &op->subscripts[found->input][axis];
    td_window_axis *window = &found->windows[axis];
    *window = td_trivial_window;
    if (subscript->expression || subscript->loops & found->loops ||
        !td_linear_fits(&subscript->linear, &op->shape, input->dims[axis]) ||
        !take_loop(subscript, ~over, &found->positions[axis], &window->stride) ||
        !take_loop(subscript, over, &found->taps[axis], &window->dilation))
      return false;
    window->size = found->taps[axis] < 0 ? 1 : op->shape.dims[found->taps[axis]];
    found->loops |= subscript->loops;
    slides |= found->positions[axis] >= 0 && found->taps[axis] >= 0;
  }
  return slides;
}

/* Cuts off what is never reached. A remainder that is less than a stride stays, since cutting it
 * would hide any padding from the passes. An axis with only one loop gets that loop's size. */
static td_node *cut_to_windows(const td_lowered_body *lowered, td_node *whole,
                               sliding_input *found) {
  int64_t starts[TD_MAX_RANK], limits[TD_MAX_RANK], steps[TD_MAX_RANK];
  for (int axis = 0; axis < whole->type.rank; axis++) {
    td_window_axis *window = &found->windows[axis];
    int position = found->positions[axis];
    int64_t count = position < 0 ? 1 : lowered->op->shape.dims[position];
    starts[axis] = lowered->op->subscripts[found->input][axis].linear.constant;
    limits[axis] =
        starts[axis] + (count - 1) * window->stride + (window->size - 1) * window->dilation + 1;
    steps[axis] = 1;
    if (position < 0 || found->taps[axis] < 0) {
      steps[axis] = position < 0 ? window->dilation : window->stride;
      window->stride = window->dilation = 1;
    } else if (whole->type.dims[axis] - limits[axis] < window->stride) {
      limits[axis] = whole->type.dims[axis];
    }
  }
  return td_build_slice(lowered->graph, whole, starts, limits, steps);
}

static bool find_sliding(const td_lowered_body *lowered, td_node *term, td_loops over,
                         sliding_input *found) {
  const td_structured *op = lowered->op;
  td_type reduced = td_shape_without(&op->shape, ~over);
  for (size_t input = 0; input < op->input_count; input++) {
    *found = (sliding_input){.input = input};
    if (!find_windows(op, over, found))
      continue;
    td_type unread = td_shape_without(&reduced, found->loops);
    td_node *lifted = td_type_elements(&unread) == 1 ? lift(lowered, term, input, 0) : NULL;
    if (!lifted)
      continue;
    lifted = td_build_broadcast(lowered->graph, lifted, &op->site->operands[input]->type, NULL);
    found->source = lifted ? cut_to_windows(lowered, lifted, found) : NULL;
    return found->source != NULL;
  }
  return false;
}

/* ---- Pools ----------------------------------------------------------------------------------- */

/* A window is padded with its initial value, so a border of that value need not be made. */
static void absorb_border(td_node *initial, sliding_input *found) {
  const td_node *pad = found->source;
  if (pad->kind != TD_NODE_PAD || pad->operands[1] != initial)
    return;
  for (int axis = 0; axis < pad->type.rank; axis++)
    if (pad->padding->interior[axis] || pad->padding->low[axis] < 0 || pad->padding->high[axis] < 0)
      return;
  for (int axis = 0; axis < pad->type.rank; axis++) {
    found->windows[axis].pad_low = pad->padding->low[axis];
    found->windows[axis].pad_high = pad->padding->high[axis];
  }
  found->source = pad->operands[0];
}

td_node *td_raise_pool(const td_lowered_body *lowered, td_scalar_op op, td_node *term,
                       td_loops over, td_node *initial) {
  td_graph *graph = lowered->graph;
  sliding_input found;
  if (!find_sliding(lowered, term, over, &found))
    return NULL;
  td_axes loops = {0};
  for (int axis = 0; axis < found.source->type.rank; axis++)
    if (found.positions[axis] >= 0)
      td_push_axis(&loops, found.positions[axis]);
  absorb_border(initial, &found);
  td_node *pool = td_build_window(graph, &found.source, &initial, 1, found.windows,
                                  td_build_combiner(graph, op, term->type.dtype));
  return along_loops(lowered, td_build_result(graph, pool, 0), &loops, over);
}

/* ---- Convolutions ---------------------------------------------------------------------------- */

enum { BATCH, SPACE, GROUP, CHANNEL, ROLE_COUNT };

typedef struct {
  td_axes axes[ROLE_COUNT];  /* of the input */
  td_axes loops[ROLE_COUNT]; /* that run along those; for SPACE, the positions */
  td_axes taps, features;    /* loops that only the weights have to themselves */
} convolution_roles;

/* Weights that are all the same vary along no loop, so the subscripts have a say too. */
static td_loops loops_of_weights(const td_lowered_body *lowered, const td_node *weights,
                                 size_t image) {
  td_loops loops = varying_loops(weights);
  for (size_t input = 0; td_splat_element(weights) && input < lowered->op->input_count; input++)
    if (input != image)
      loops |= ~td_absent_loops(lowered->op, input);
  return loops & ((1U << lowered->op->shape.rank) - 1);
}

/* The role of an input's axis that has a position's loop, a tap's loop, or both. */
static int role_of_axis(int position, int tap, bool moves_weights) {
  if (position < 0)
    return CHANNEL;
  if (tap >= 0)
    return SPACE;
  return moves_weights ? GROUP : BATCH;
}

static bool assign_roles(const sliding_input *image, td_loops of_weights, td_loops over,
                         convolution_roles *roles) {
  *roles = (convolution_roles){.features = td_list_loops(of_weights & ~image->loops & ~over)};
  for (int axis = 0; axis < image->source->type.rank; axis++) {
    int position = image->positions[axis], tap = image->taps[axis];
    if (position < 0 && tap < 0)
      continue;
    bool moves_weights = position >= 0 && td_has_loop(of_weights, position);
    int role = role_of_axis(position, tap, moves_weights);
    if (role == SPACE && moves_weights)
      return false;
    if (role == SPACE)
      td_push_axis(&roles->taps, tap);
    td_push_axis(&roles->axes[role], axis);
    td_push_axis(&roles->loops[role], role == CHANNEL ? tap : position);
  }
  return roles->taps.count <= TD_MAX_RANK - 2;
}

/* As [batch, space..., groups * channels]. */
static td_node *arrange_image(td_graph *graph, td_node *source, const convolution_roles *roles) {
  td_axes order = {0};
  for (int role = 0; role < ROLE_COUNT; role++)
    append(&order, &roles->axes[role]);
  td_type shape = {.rank = 1, .dims = {volume_of(&source->type, &roles->axes[BATCH])}};
  for (int64_t i = 0; i < roles->axes[SPACE].count; i++)
    shape.dims[shape.rank++] = source->type.dims[roles->axes[SPACE].at[i]];
  shape.dims[shape.rank++] = volume_of(&source->type, &roles->axes[GROUP]) *
                             volume_of(&source->type, &roles->axes[CHANNEL]);
  return td_build_reshape(graph, keep_axes(graph, source, &order), &shape);
}

/* As [taps..., channels, groups * features]. */
static td_node *arrange_weights(td_graph *graph, td_node *weights, const convolution_roles *roles) {
  const td_type *nest = &weights->type;
  td_axes order = roles->taps;
  append(&order, &roles->loops[CHANNEL]);
  append(&order, &roles->loops[GROUP]);
  append(&order, &roles->features);
  td_type shape = sizes_of(nest, &roles->taps);
  shape.dims[shape.rank++] = volume_of(nest, &roles->loops[CHANNEL]);
  shape.dims[shape.rank++] =
      volume_of(nest, &roles->loops[GROUP]) * volume_of(nest, &roles->features);
  return td_build_reshape(graph, keep_axes(graph, weights, &order), &shape);
}

static td_node *raise_convolution(const td_lowered_body *lowered, td_node *pixels, td_node *weights,
                                  td_loops over) {
  td_graph *graph = lowered->graph;
  sliding_input image;
  convolution_roles roles;
  if (!find_sliding(lowered, pixels, over, &image) ||
      !assign_roles(&image, loops_of_weights(lowered, weights, image.input), over, &roles))
    return NULL;
  td_convolution convolution = {.groups = volume_of(&lowered->op->shape, &roles.loops[GROUP])};
  for (int64_t i = 0; i < roles.taps.count; i++)
    convolution.window[i] = image.windows[roles.axes[SPACE].at[i]];
  td_node *sums = td_build_convolve(graph, arrange_image(graph, image.source, &roles),
                                    arrange_weights(graph, weights, &roles), &convolution);
  td_axes loops = roles.loops[BATCH];
  append(&loops, &roles.loops[SPACE]);
  append(&loops, &roles.loops[GROUP]);
  append(&loops, &roles.features);
  return along_loops(lowered, sums, &loops, over);
}

/* ---- Contractions ---------------------------------------------------------------------------- */

/* Without rows or columns it is a sum of elementwise products, which fuses better as that. */
static td_node *raise_contraction(const td_lowered_body *lowered, td_node *lhs, td_node *rhs,
                                  td_loops over) {
  td_graph *graph = lowered->graph;
  td_loops left = varying_loops(lhs), right = varying_loops(rhs);
  td_axes batch = td_list_loops(left & right & ~over), summed = td_list_loops(over);
  td_axes rows = td_list_loops(left & ~right & ~over);
  td_axes columns = td_list_loops(right & ~left & ~over);
  if (rows.count + columns.count == 0 || !(left & over) || !(right & over))
    return NULL;
  td_axes left_order = batch, right_order = batch, result_order = batch;
  td_dot_axes axes = {0};
  for (int64_t i = 0; i < batch.count; i++)
    td_push_axis(&axes.lhs_batch, i);
  for (int64_t i = 0; i < summed.count; i++)
    td_push_axis(&axes.lhs_summed, batch.count + i);
  axes.rhs_batch = axes.lhs_batch;
  axes.rhs_summed = axes.lhs_summed;
  append(&left_order, &summed);
  append(&left_order, &rows);
  append(&right_order, &summed);
  append(&right_order, &columns);
  append(&result_order, &rows);
  append(&result_order, &columns);
  td_node *sums = td_build_dot(graph, keep_axes(graph, lhs, &left_order),
                               keep_axes(graph, rhs, &right_order), &axes);
  return along_loops(lowered, sums, &result_order, over);
}

td_node *td_raise_product(const td_lowered_body *lowered, td_node *term, td_loops over) {
  td_graph *graph = lowered->graph;
  td_node *once = td_compact(graph, term), *sides[2];
  if (!once || !td_is_op(once, TD_OP_MULTIPLY))
    return NULL;
  for (int i = 0; i < 2; i++) {
    sides[i] = td_build_broadcast(graph, once->operands[i], &lowered->op->shape, NULL);
    if (!sides[i])
      return NULL;
  }
  td_node *sums = raise_convolution(lowered, sides[0], sides[1], over);
  sums = sums ? sums : raise_convolution(lowered, sides[1], sides[0], over);
  return sums ? sums : raise_contraction(lowered, sides[0], sides[1], over);
}
