/* A quantised program multiplies floats that are small integers times scales. Where the scales are
 * the same all along each sum, the integers are multiplied instead, and the sums scaled. */
#include <math.h>

#include "engine/graph/view.h"
#include "engine/passes/narrow.h"

enum { MAX_SCALES = 4, SMALL_BITS = 15 };

/* integers times each of scales, all of one shape. integers is NULL for any other value. */
typedef struct {
  td_node *integers;
  td_node *scales[MAX_SCALES];
  size_t scale_count;
} scaled_integers;

static scaled_integers take_apart(td_graph *graph, td_node *x, int search);

static scaled_integers from_view(td_graph *graph, const td_node *view, scaled_integers parts) {
  parts.integers = td_build_view(graph, parts.integers, &view->type, view->view);
  for (size_t i = 0; i < parts.scale_count; i++) {
    parts.scales[i] = td_build_view(graph, parts.scales[i], &view->type, view->view);
    if (!parts.scales[i])
      return (scaled_integers){0};
  }
  return parts;
}

static scaled_integers from_pad(td_graph *graph, const td_node *pad, scaled_integers parts) {
  double filler;
  if (!td_splat_value(pad->operands[1], &filler) || filler != 0)
    return (scaled_integers){0};
  for (size_t i = 0; i < parts.scale_count; i++) {
    if (!td_is_uniform(parts.scales[i], -1))
      return (scaled_integers){0};
    parts.scales[i] = td_build_view(graph, parts.scales[i], &pad->type, &(td_view){0});
    if (!parts.scales[i])
      return (scaled_integers){0};
  }
  td_node *zero = td_build_integer(graph, &(td_type){.dtype = TD_I32}, 0);
  parts.integers = td_build_pad(graph, parts.integers, zero, pad->padding);
  return parts;
}

static scaled_integers from_multiply(td_graph *graph, const td_node *product, int search) {
  for (size_t side = 0; side < 2; side++) {
    scaled_integers parts = take_apart(graph, product->operands[side], search);
    if (parts.integers && parts.scale_count < MAX_SCALES) {
      parts.scales[parts.scale_count++] = product->operands[1 - side];
      return parts;
    }
  }
  return (scaled_integers){0};
}

/* A zero point that is taken off after converting. */
static scaled_integers from_subtract(td_graph *graph, const td_node *difference, int search) {
  scaled_integers left = take_apart(graph, difference->operands[0], search);
  if (!left.integers || left.scale_count)
    return (scaled_integers){0};
  double value;
  scaled_integers right = take_apart(graph, difference->operands[1], search);
  if (td_splat_value(difference->operands[1], &value) && value == trunc(value) &&
      fabs(value) < 1 << SMALL_BITS)
    right = (scaled_integers){.integers = td_build_like(graph, left.integers, value)};
  if (!right.integers || right.scale_count)
    return (scaled_integers){0};
  return (scaled_integers){
      .integers = td_build_binary(graph, TD_OP_SUBTRACT, left.integers, right.integers)};
}

static scaled_integers take_apart(td_graph *graph, td_node *x, int search) {
  if (search == 0)
    return (scaled_integers){0};
  search--;
  if (td_is_op(x, TD_OP_CONVERT) && td_magnitude_bits(x->operands[0]) <= SMALL_BITS)
    return (scaled_integers){.integers = td_build_convert(graph, x->operands[0], TD_I32)};
  if (td_is_op(x, TD_OP_MULTIPLY))
    return from_multiply(graph, x, search);
  if (td_is_op(x, TD_OP_SUBTRACT))
    return from_subtract(graph, x, search);
  if (x->kind != TD_NODE_VIEW && x->kind != TD_NODE_PAD)
    return (scaled_integers){0};
  scaled_integers parts = take_apart(graph, x->operands[0], search);
  if (!parts.integers)
    return parts;
  return x->kind == TD_NODE_VIEW ? from_view(graph, x, parts) : from_pad(graph, x, parts);
}

/* An operand has the rank of its product, and its axes that are not summed keep their places. */
static bool is_even_along_sums(const td_node *product, size_t side, td_node *scale) {
  int last = product->type.rank - 1;
  if (product->kind == TD_NODE_CONVOLVE)
    return td_is_uniform(scale, side ? last : 0);
  return td_as_view(scale).view.strides[last - (int)side] == 0;
}

static bool is_extreme(td_graph *graph, const td_node *scale) {
  if (scale->kind != TD_NODE_CONSTANT)
    return false;
  td_arena holder = {0};
  td_error err;
  const float *factors = td_read_constant(scale, &holder, &err);
  if (!factors)
    td_build_fail_with(graph, &err);
  bool is_modest = factors && td_are_modest_factors(factors, td_type_elements(&scale->type));
  td_arena_free(&holder);
  return !is_modest;
}

/* The product of all the scales, in the shape of the sums; NULL if one cannot be taken out. */
static td_node *gather_scales(td_rewriter *rewriter, const td_node *product,
                              const scaled_integers *sides) {
  td_graph *graph = rewriter->graph;
  td_node *total = td_build_like(graph, product, 1);
  for (size_t side = 2; side-- > 0;) /* weights first, so that their scales fold */
    for (size_t i = 0; total && i < sides[side].scale_count; i++) {
      td_viewed scale = td_as_view(sides[side].scales[i]);
      if (!is_even_along_sums(product, side, sides[side].scales[i]) ||
          is_extreme(graph, scale.source))
        return NULL;
      total = td_build_binary(graph, TD_OP_MULTIPLY, total,
                              td_build_view(graph, scale.source, &product->type, &scale.view));
      total = td_simplify(rewriter, total);
    }
  return total;
}

td_node *td_multiply_before_scaling(td_rewriter *rewriter, const td_node *product) {
  td_graph *graph = rewriter->graph;
  scaled_integers sides[2];
  td_node *integers[2];
  int bits = 0;
  for (size_t side = 2; side-- > 0;) {
    sides[side] = take_apart(graph, product->operands[side], TD_NARROW_SEARCH);
    integers[side] = sides[side].integers;
    if (!integers[side])
      return NULL;
    bits += td_magnitude_bits(integers[side]);
  }
  /* Sums of floats never wrap, so these must not. */
  if (bits > 31 || td_terms_in(product) >= (size_t)1 << (31 - bits))
    return NULL;
  td_node model = *product;
  model.type.dtype = TD_I32;
  td_node *scale = gather_scales(rewriter, product, sides);
  td_node *wide = scale ? td_build_copy(graph, &model, integers, NULL) : NULL;
  td_node *sums = wide ? td_narrow_integers(rewriter, wide) : NULL;
  return sums ? td_build_binary(graph, TD_OP_MULTIPLY, td_build_convert(graph, sums, TD_F32), scale)
              : NULL;
}
