#include "engine/runtime/steps/requantise.h"

#include <math.h>

#include "engine/graph/view.h"

enum { LARGEST_ZERO = 1024 };

static bool is_byte(td_dtype dtype) {
  return dtype == TD_U8 || dtype == TD_I8;
}

static bool is_zero_point(double x) {
  return fabs(x) <= LARGEST_ZERO && x == trunc(x);
}

/* ---- The residual ---------------------------------------------------------------------------- */

/* A walk back from the residual, through members that nothing else uses. */
typedef struct {
  const td_group *group;
  td_viewed at;
  size_t members;
} way_back;

/* Goes to the first operand of op. If splat is not NULL, the second must be one, and is given. */
static bool step_back(way_back *way, td_scalar_op op, double *splat) {
  const td_node *node = way->at.source;
  td_viewed operand;
  if (!td_is_op(node, op) || !td_is_member(way->group, node) || !td_only_user(way->group, node) ||
      !td_view_as(node->operands[0], way->group->shape, &operand) ||
      (splat && !td_splat_number(node->operands[1], splat)))
    return false;
  way->at = operand;
  way->members++;
  return true;
}

/* The zero point is taken off in f32 or in i32. */
static bool reaches_bytes(way_back *way, td_requantising *r) {
  step_back(way, TD_OP_MULTIPLY, &r->residual_scale);
  bool has_zero = step_back(way, TD_OP_SUBTRACT, &r->residual_zero);
  if (!step_back(way, TD_OP_CONVERT, NULL))
    return false;
  if (way->at.source->type.dtype == TD_I32) {
    if (!has_zero)
      step_back(way, TD_OP_SUBTRACT, &r->residual_zero);
    step_back(way, TD_OP_CONVERT, NULL);
  }
  return is_byte(way->at.source->type.dtype) && is_zero_point(r->residual_zero);
}

/* False if something else is added. */
static bool take_any_residual(td_epilogue_matcher *m, td_requantising *r) {
  way_back way = {.group = m->group};
  if (!td_take_pairing(m, TD_OP_ADD, &way.at))
    return true;
  if (td_is_member(m->group, way.at.source) && !reaches_bytes(&way, r))
    return false;
  m->taken += way.members;
  r->residual = way.at.source;
  return td_can_be_residual(m->group, &way.at);
}

/* ---- Quantising ------------------------------------------------------------------------------ */

static double take_addend(td_epilogue_matcher *m) {
  double addend;
  if (td_take_splat(m, TD_OP_ADD, &addend))
    return addend;
  return td_take_splat(m, TD_OP_SUBTRACT, &addend) ? -addend : 0;
}

/* Bounds that are whole numbers do the same before rounding as after it. */
static bool take_whole_bounds(td_epilogue_matcher *m, td_requantising *r) {
  double low = -INFINITY, high = INFINITY;
  td_take_splat(m, TD_OP_MAX, &low);
  td_take_splat(m, TD_OP_MIN, &high);
  r->lowest = fmax(r->lowest, low - r->zero);
  r->highest = fmin(r->highest, high - r->zero);
  return low == trunc(low) && high == trunc(high);
}

static bool take_quantising(td_epilogue_matcher *m, td_requantising *r) {
  if (!td_take_splat(m, TD_OP_DIVIDE, &r->divisor))
    td_take_splat(m, TD_OP_MULTIPLY, &r->factor);
  r->shift = take_addend(m);
  if (!take_whole_bounds(m, r) || !td_take_op(m, TD_OP_ROUND_EVEN))
    return false;
  r->zero = take_addend(m);
  if (!take_whole_bounds(m, r) || !td_take_op(m, TD_OP_CONVERT) || !is_byte(m->value->type.dtype))
    return false;
  r->lowest = fmax(r->lowest, (double)td_dtype_lowest(m->value->type.dtype) - r->zero);
  r->highest = fmin(r->highest, (double)td_dtype_highest(m->value->type.dtype) - r->zero);
  return fabs(r->shift) <= LARGEST_ZERO && is_zero_point(r->zero) && r->lowest <= r->highest;
}

/* The narrow pass flips an i8's sign bit, to make it a u8. That adds 128 to the byte. */
static double take_sign_flip(td_epilogue_matcher *m) {
  td_epilogue_matcher next = *m;
  double bits;
  if (m->value->type.dtype != TD_I8 || !td_take_op(&next, TD_OP_BITCAST) ||
      next.value->type.dtype != TD_U8 || !td_take_splat(&next, TD_OP_XOR, &bits) || bits != 128)
    return 0;
  *m = next;
  return 128;
}

/* ---- Folding --------------------------------------------------------------------------------- */

static double in_steps(const td_requantising *r, double x) {
  return x / r->divisor * r->factor;
}

/* Quantising keeps the order of values, so the two clamps are one. */
static double folded_bound(const td_requantising *r, double bound) {
  return fmin(fmax(in_steps(r, bound) + r->shift, r->lowest), r->highest);
}

static double folded_scale(const td_requantising *r, const td_product *product, size_t column) {
  const float *second = product->in_registers.scale;
  return in_steps(r, (double)product->dequantiser.scale[column] * (second ? second[column] : 1));
}

static double folded_bias(const td_requantising *r, const td_product *product, size_t column) {
  const float *bias = product->in_registers.bias;
  return in_steps(r, (bias ? bias[column] : 0) - r->residual_zero * r->residual_scale) + r->shift;
}

/* A program that divides by a round number such as 6 meets exact ties, which a reciprocal might
 * tip. With any other scale its own rounding is as large as that of folding. */
static bool meets_ties(double divisor) {
  enum { ROUND_BITS = 12 };
  int exponent;
  double fraction = frexp(divisor, &exponent);
  return fraction != 0.5 && fmod(ldexp(fraction, ROUND_BITS), 1) == 0;
}

/* Nothing in the kernel may overflow, since that could give a NaN. */
static bool can_fold(const td_requantising *r, const td_product *product) {
  const double largest = 0x1p40;
  bool can = r->divisor > 1 / largest && r->divisor < largest && !meets_ties(r->divisor) &&
             r->factor > 1 / largest && r->factor < largest && r->low <= r->high &&
             fabs(in_steps(r, r->residual_scale)) < largest;
  for (size_t column = 0; can && column < product->out_stride; column++)
    can = fabs(folded_scale(r, product, column)) < largest &&
          fabs(folded_bias(r, product, column)) < largest;
  return can;
}

bool td_find_requantising(td_epilogue_matcher m, const td_product *product,
                          td_requantising *found) {
  td_requantising r = {.residual_scale = 1,
                       .low = -INFINITY,
                       .high = INFINITY,
                       .divisor = 1,
                       .factor = 1,
                       .lowest = -INFINITY,
                       .highest = INFINITY};
  if (!product->dequantiser.scale || !take_any_residual(&m, &r))
    return false;
  td_take_splat(&m, TD_OP_MAX, &r.low);
  td_take_splat(&m, TD_OP_MIN, &r.high);
  if (!take_quantising(&m, &r) || !can_fold(&r, product))
    return false;
  /* The program makes a NaN 0, and the kernel the lowest value. Only a residual can bring one. */
  bool may_be_nan = r.residual && r.residual->type.dtype == TD_F32;
  if (may_be_nan && nearbyint(folded_bound(&r, r.low)) + r.zero != 0)
    return false;
  r.zero += take_sign_flip(&m);
  *found = r;
  return m.taken == m.group->members.count;
}

bool td_fold_requantising(td_planner *planner, const td_requantising *steps, td_dtype results,
                          td_product *product) {
  size_t columns = product->out_stride;
  float *scale = TD_NEW(planner->arena, float, columns, planner->err);
  float *bias = TD_NEW(planner->arena, float, columns, planner->err);
  td_narrowing *narrowing = TD_NEW(planner->arena, td_narrowing, 1, planner->err);
  if (!scale || !bias || !narrowing)
    return false;
  for (size_t column = 0; column < columns; column++) {
    scale[column] = (float)folded_scale(steps, product, column);
    bias[column] = (float)folded_bias(steps, product, column);
  }
  *narrowing = (td_narrowing){.results = results,
                              .residual = steps->residual ? steps->residual->type.dtype : TD_F32,
                              .residual_scale = (float)in_steps(steps, steps->residual_scale),
                              .zero = (int32_t)steps->zero,
                              .has_floor = folded_bound(steps, steps->low) + steps->zero >
                                           (double)td_dtype_lowest(results)};
  product->narrowing = narrowing;
  product->dequantiser.scale = scale;
  product->dequantiser.bias = bias;
  product->in_registers = (td_epilogue){.clamp = true,
                                        .low = (float)folded_bound(steps, steps->low),
                                        .high = (float)folded_bound(steps, steps->high)};
  return true;
}
