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

/* Weights with a scale for each channel mostly come with as many zero points, all of them 0. */
static bool is_all_zeros(td_graph *graph, const td_node *x) {
  while (x->kind == TD_NODE_VIEW || td_is_op(x, TD_OP_CONVERT))
    x = x->operands[0];
  if (x->kind != TD_NODE_CONSTANT)
    return false;
  td_arena holder = {0};
  td_error err;
  const char *bytes = td_read_constant(x, &holder, &err);
  if (!bytes)
    td_build_fail_with(graph, &err);
  bool is_zero = bytes != NULL;
  for (size_t i = 0, size = td_type_bytes(&x->type); is_zero && i < size; i++)
    is_zero = bytes[i] == 0;
  td_arena_free(&holder);
  return is_zero;
}

static scaled_integers from_convert(td_graph *graph, const td_node *conversion) {
  td_node *integers = conversion->operands[0];
  if (td_dtype_is(integers->type.dtype, TD_INTEGER) && td_is_op(integers, TD_OP_SUBTRACT) &&
      is_all_zeros(graph, integers->operands[1]))
    integers = integers->operands[0];
  if (td_magnitude_bits(integers) > SMALL_BITS)
    return (scaled_integers){0};
  return (scaled_integers){.integers = td_build_convert(graph, integers, TD_I32)};
}

/* A zero point that is taken off after converting. */
static scaled_integers from_subtract(td_graph *graph, const td_node *difference, int search) {
  scaled_integers left = take_apart(graph, difference->operands[0], search);
  if (!left.integers || left.scale_count)
    return (scaled_integers){0};
  if (is_all_zeros(graph, difference->operands[1]))
    return left;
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
  if (td_is_op(x, TD_OP_CONVERT))
    return from_convert(graph, x);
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

typedef enum { MODEST, TINY, IMMENSE } scale_size; /* by the most extreme of its factors */

static scale_size size_of(td_graph *graph, const td_node *scale) {
  if (scale->kind != TD_NODE_CONSTANT)
    return MODEST;
  td_arena holder = {0};
  td_error err;
  const float *factors = td_read_constant(scale, &holder, &err);
  if (!factors)
    td_build_fail_with(graph, &err);
  scale_size size = factors ? MODEST : IMMENSE;
  for (size_t i = 0; size != IMMENSE && i < td_type_elements(&scale->type); i++)
    if (!td_are_modest_factors(&factors[i], 1))
      size = fabsf(factors[i]) < 1 ? TINY : IMMENSE;
  td_arena_free(&holder);
  return size;
}

/* The product of one side's scales, in the shape of the sums. It is NULL if one cannot be taken
 * out. */
typedef struct {
  td_node *product;
  scale_size size;
} gathered_scales;

static gathered_scales gather_scales(td_rewriter *rewriter, const td_node *product, size_t side,
                                     const scaled_integers *parts) {
  td_graph *graph = rewriter->graph;
  gathered_scales all = {td_build_like(graph, product, 1), MODEST};
  for (size_t i = 0; all.product && i < parts->scale_count; i++) {
    td_viewed scale = td_as_view(parts->scales[i]);
    all.size = (scale_size)td_max(all.size, size_of(graph, scale.source));
    if (all.size == IMMENSE || !is_even_along_sums(product, side, parts->scales[i]))
      return (gathered_scales){NULL, IMMENSE};
    td_node *factor = td_build_view(graph, scale.source, &product->type, &scale.view);
    all.product =
        td_simplify(rewriter, td_build_binary(graph, TD_OP_MULTIPLY, all.product, factor));
  }
  return all;
}

/* Trained networks have dead channels, whose weights' scales are tiny. Those are applied last and
 * by themselves, since their product with the inputs' might vanish where the results do not. */
static td_node *scale_sums(td_rewriter *rewriter, td_node *sums, const gathered_scales *scales) {
  td_graph *graph = rewriter->graph;
  /* Integers that no method takes are multiplied exactly in f32, and need not go there and back. */
  bool were_f32 = td_is_op(sums, TD_OP_CONVERT) && sums->operands[0]->type.dtype == TD_F32;
  td_node *x = were_f32 ? sums->operands[0] : td_build_convert(graph, sums, TD_F32);
  if (scales[1].size == TINY)
    return td_build_binary(graph, TD_OP_MULTIPLY,
                           td_build_binary(graph, TD_OP_MULTIPLY, x, scales[0].product),
                           scales[1].product);
  td_node *both = td_build_binary(graph, TD_OP_MULTIPLY, scales[1].product, scales[0].product);
  return td_build_binary(graph, TD_OP_MULTIPLY, x, td_simplify(rewriter, both));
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
  gathered_scales scales[2];
  for (size_t side = 0; side < 2; side++)
    scales[side] = gather_scales(rewriter, product, side, &sides[side]);
  if (!scales[0].product || !scales[1].product || scales[0].size != MODEST)
    return NULL;
  td_node *wide = td_build_copy(graph, &model, integers, NULL);
  td_node *sums = wide ? td_narrow_integers(rewriter, wide) : NULL;
  return sums ? scale_sums(rewriter, sums, scales) : NULL;
}
