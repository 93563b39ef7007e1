/* CHLO's elementwise ops and constants, and the custom calls that stand for them in VHLO. */
#include <math.h>

#include "engine/dialects/registry.h"

static bool lower_square(td_site *site) {
  td_node *x = site->operands[0];
  return td_give(site, td_build_binary(site->graph, TD_OP_MULTIPLY, x, x));
}

static bool lower_conjugate(td_site *site) {
  td_graph *graph = site->graph;
  td_node *z = site->operands[0];
  if (td_dtype_is(z->type.dtype, TD_FLOAT))
    return td_give(site, z);
  td_node *negated = td_build_unary(graph, TD_OP_NEGATE, td_build_unary(graph, TD_OP_IMAG, z));
  return td_give(
      site, td_build_binary(graph, TD_OP_COMPLEX, td_build_unary(graph, TD_OP_REAL, z), negated));
}

/* variant is the sign of the infinity to look for, or 0 for either. */
static bool lower_is_infinite(td_site *site) {
  td_graph *graph = site->graph;
  td_node *x = site->operands[0];
  if (!td_dtype_is(x->type.dtype, TD_FLOAT))
    return td_invalid(site, "expected floats, not %s", td_type_text(&x->type).text);
  if (td_dtypes[x->type.dtype].specials != TD_SPECIALS_IEEE)
    x = td_build_convert(graph, x, TD_F32); /* which has an infinity to compare with */
  td_node *infinity = td_build_like(graph, x, site->def->variant < 0 ? -INFINITY : INFINITY);
  return td_give(site,
                 td_build_binary(graph, TD_OP_EQ, infinity,
                                 site->def->variant ? x : td_build_unary(graph, TD_OP_ABS, x)));
}

/* ---- Hyperbolic functions -------------------------------------------------------------------- */

/* exp(x) / 2, which stays finite a little longer than exp(x) does. */
static td_node *half_exp(td_graph *graph, td_node *x) {
  return td_build_unary(graph, TD_OP_EXP, td_build_with_number(graph, TD_OP_ADD, x, -M_LN2));
}

/* (e + e / (e + 1)) / 2 with e = expm1(x), in which nothing cancels near 0. */
static td_node *small_sinh(td_graph *graph, td_node *x) {
  td_node *e = td_build_unary(graph, TD_OP_EXPM1, x);
  td_node *ratio = td_build_binary(
      graph, TD_OP_DIVIDE, e, td_build_binary(graph, TD_OP_ADD, e, td_build_like(graph, x, 1)));
  return td_build_binary(graph, TD_OP_MULTIPLY, td_build_binary(graph, TD_OP_ADD, e, ratio),
                         td_build_like(graph, x, 0.5));
}

/* On floats these are XLA's formulas. They stray several ULPs from libm, and programs are checked
 * against XLA. */
static bool lower_hyperbolic(td_site *site) {
  td_graph *graph = site->graph;
  td_dtype dtype = site->operands[0]->type.dtype;
  if (!td_dtype_is(dtype, TD_FLOAT))
    return td_lower_scalar_op(site);
  bool is_sine = site->def->variant == TD_OP_SINH;
  td_node *x = td_build_convert(graph, site->operands[0], dtype == TD_F64 ? TD_F64 : TD_F32);
  td_node *rising = half_exp(graph, x),
          *falling = half_exp(graph, td_build_unary(graph, TD_OP_NEGATE, x));
  td_node *y = td_build_binary(graph, is_sine ? TD_OP_SUBTRACT : TD_OP_ADD, rising, falling);
  if (is_sine) {
    td_node *is_small = td_build_binary(graph, TD_OP_LT, td_build_unary(graph, TD_OP_ABS, x),
                                        td_build_like(graph, x, 1));
    y = td_build_select(graph, is_small, small_sinh(graph, x), y);
  }
  return td_give(site, td_build_convert(graph, y, dtype));
}

/* ---- The high half of a product -------------------------------------------------------------- */

static td_node *with_integer(td_graph *graph, td_scalar_op op, td_node *x, int64_t integer) {
  return x ? td_build_binary(graph, op, x, td_build_integer(graph, &x->type, integer)) : NULL;
}

/* Long multiplication in 32-bit digits. Only the leading digits carry a sign. */
static td_node *high_64_bits(td_graph *graph, td_node *x, td_node *y, td_scalar_op shift) {
  td_node *x_low = with_integer(graph, TD_OP_AND, x, UINT32_MAX);
  td_node *y_low = with_integer(graph, TD_OP_AND, y, UINT32_MAX);
  td_node *x_high = with_integer(graph, shift, x, 32), *y_high = with_integer(graph, shift, y, 32);
  td_node *lowest = td_build_binary(graph, TD_OP_MULTIPLY, x_low, y_low);
  td_node *first =
      td_build_binary(graph, TD_OP_ADD, td_build_binary(graph, TD_OP_MULTIPLY, x_high, y_low),
                      with_integer(graph, TD_OP_SHIFT_RIGHT_LOGICAL, lowest, 32));
  td_node *second =
      td_build_binary(graph, TD_OP_ADD, td_build_binary(graph, TD_OP_MULTIPLY, x_low, y_high),
                      with_integer(graph, TD_OP_AND, first, UINT32_MAX));
  td_node *carry = td_build_binary(graph, TD_OP_ADD, with_integer(graph, shift, first, 32),
                                   with_integer(graph, shift, second, 32));
  return td_build_binary(graph, TD_OP_ADD, td_build_binary(graph, TD_OP_MULTIPLY, x_high, y_high),
                         carry);
}

static bool lower_multiply_high(td_site *site) {
  td_graph *graph = site->graph;
  td_node *x = site->operands[0], *y = site->operands[1];
  td_dtype dtype = x->type.dtype;
  if (!td_dtype_is(dtype, TD_INTEGER) || !td_same_type(&x->type, &y->type))
    return td_invalid(site, "expected integers of one type, not %s and %s",
                      td_type_text(&x->type).text, td_type_text(&y->type).text);
  td_scalar_op shift =
      td_dtype_is(dtype, TD_SIGNED) ? TD_OP_SHIFT_RIGHT_SIGNED : TD_OP_SHIFT_RIGHT_LOGICAL;
  if (td_dtypes[dtype].bits == 64)
    return td_give(site, high_64_bits(graph, x, y, shift));
  td_node *product = td_build_binary(graph, TD_OP_MULTIPLY, td_build_convert(graph, x, TD_I64),
                                     td_build_convert(graph, y, TD_I64));
  return td_give(
      site,
      td_build_convert(graph, with_integer(graph, shift, product, td_dtypes[dtype].bits), dtype));
}

/* ---- Implicit broadcasting ------------------------------------------------------------------- */

/* Where an operand's axes go among rank axes: last, unless broadcast_dimensions places them. */
static bool place_axes(td_site *site, const td_type *type, int rank, int64_t *axes) {
  for (int axis = 0; axis < type->rank; axis++)
    axes[axis] = rank - type->rank + axis;
  if (type->rank < rank && td_op_attr(site->op, "broadcast_dimensions") &&
      !td_get_integers(site, "broadcast_dimensions", axes, (size_t)type->rank))
    return false;
  for (int axis = 0; axis < type->rank; axis++)
    if (!td_check_axis(site->graph, "broadcast dimension", axes[axis], rank))
      return false;
  return true;
}

/* Replaces the site's operands by their broadcasts to one shape. */
static bool broadcast_operands(td_site *site) {
  td_type shape = {0};
  int64_t axes[3][TD_MAX_RANK];
  for (size_t i = 0; i < site->operand_count; i++)
    while (shape.rank < site->operands[i]->type.rank)
      shape.dims[shape.rank++] = 1;
  for (size_t i = 0; i < site->operand_count; i++) {
    const td_type *type = &site->operands[i]->type;
    if (!place_axes(site, type, shape.rank, axes[i]))
      return false;
    for (int axis = 0; axis < type->rank; axis++)
      if (type->dims[axis] != 1)
        shape.dims[axes[i][axis]] = type->dims[axis];
  }
  for (size_t i = 0; i < site->operand_count; i++)
    site->operands[i] = td_build_broadcast(site->graph, site->operands[i], &shape, axes[i]);
  return td_site_ok(site);
}

static bool lower_broadcasting(td_site *site) {
  return broadcast_operands(site) && td_lower_scalar_op(site);
}

/* Not td_lower_as, whose verifier would object to the shapes that the op declares. */
static bool lower_broadcast_compare(td_site *site) {
  return broadcast_operands(site) && td_find_op("stablehlo.", "compare")->lower(site);
}

static void match_broadcasting(td_site *site) {
  if (!td_op_attr(site->op, "broadcast_dimensions"))
    td_sizes_broadcast(site);
}

/* ---- Constants ------------------------------------------------------------------------------- */

static bool lower_constant_like(td_site *site) {
  td_node *value = td_get_constant(site, "value");
  if (value && value->type.rank)
    return td_invalid(site, "the value must be a scalar, not %s", td_type_text(&value->type).text);
  return td_give(site, td_build_broadcast(site->graph, value, &site->operands[0]->type, NULL));
}

#define UNARY_FORMAT "% {} : @operands -> @results"
#define BINARY_FORMAT "% , % {} : @operands -> @results"
#define BROADCASTING_FORMAT "%* {} : @function"

#define UNARY(name, op)                                                                    \
  {                                                                                        \
    "chlo." name, UNARY_FORMAT, 1, 1, 0, td_lower_scalar_op, .variant = TD_OP_##op,        \
                                                             .match_sizes = td_sizes_alike \
  }
#define BINARY(name, op)                                                                    \
  {                                                                                         \
    "chlo." name, BINARY_FORMAT, 2, 1, 0, td_lower_scalar_op, .variant = TD_OP_##op,        \
                                                              .match_sizes = td_sizes_alike \
  }
#define BROADCASTING(name, op)                                                \
  {                                                                           \
    "chlo.broadcast_" name, BROADCASTING_FORMAT, 2, 1, 0, lower_broadcasting, \
        .variant = TD_OP_##op, .attributes = "broadcast_dimensions",          \
        .match_sizes = match_broadcasting                                     \
  }
/* MHLO's op of the same name, and the custom call that stands for it. */
#define MHLO(name, lower, op)                                              \
  {"mhlo." name, "% {} : @same", 1, 1, 0, lower, .variant = TD_OP_##op}, { \
    "@mhlo." name, NULL, 1, 1, 0, lower, .variant = TD_OP_##op             \
  }

static const td_op_def rows[] = {
    UNARY("acos", ACOS),
    UNARY("acosh", ACOSH),
    UNARY("asin", ASIN),
    UNARY("asinh", ASINH),
    UNARY("atan", ATAN),
    UNARY("atanh", ATANH),
    UNARY("bessel_i1e", BESSEL_I1E),
    UNARY("digamma", DIGAMMA),
    UNARY("erf", ERF),
    UNARY("erf_inv", ERF_INV),
    UNARY("erfc", ERFC),
    UNARY("lgamma", LGAMMA),
    UNARY("tan", TAN),
    {"chlo.cosh", UNARY_FORMAT, 1, 1, 0, lower_hyperbolic, .variant = TD_OP_COSH},
    {"chlo.sinh", UNARY_FORMAT, 1, 1, 0, lower_hyperbolic, .variant = TD_OP_SINH},
    {"chlo.conj", UNARY_FORMAT, 1, 1, 0, .lower = lower_conjugate},
    {"chlo.square", UNARY_FORMAT, 1, 1, 0, .lower = lower_square},
    {"chlo.is_inf", UNARY_FORMAT, 1, 1, 0, .lower = lower_is_infinite},
    {"chlo.is_neg_inf", UNARY_FORMAT, 1, 1, 0, .lower = lower_is_infinite, .variant = -1},
    {"chlo.is_pos_inf", UNARY_FORMAT, 1, 1, 0, .lower = lower_is_infinite, .variant = 1},

    BINARY("next_after", NEXT_AFTER),
    BINARY("polygamma", POLYGAMMA),
    BINARY("zeta", ZETA),
    {"chlo.mulhi", BINARY_FORMAT, 2, 1, 0, .lower = lower_multiply_high},

    BROADCASTING("add", ADD),
    BROADCASTING("and", AND),
    BROADCASTING("atan2", ATAN2),
    BROADCASTING("complex", COMPLEX),
    BROADCASTING("divide", DIVIDE),
    BROADCASTING("maximum", MAX),
    BROADCASTING("minimum", MIN),
    BROADCASTING("multiply", MULTIPLY),
    BROADCASTING("next_after", NEXT_AFTER),
    BROADCASTING("or", OR),
    BROADCASTING("polygamma", POLYGAMMA),
    BROADCASTING("power", POWER),
    BROADCASTING("remainder", REMAINDER),
    BROADCASTING("shift_left", SHIFT_LEFT),
    BROADCASTING("shift_right_arithmetic", SHIFT_RIGHT_SIGNED),
    BROADCASTING("shift_right_logical", SHIFT_RIGHT_LOGICAL),
    BROADCASTING("subtract", SUBTRACT),
    BROADCASTING("xor", XOR),
    BROADCASTING("zeta", ZETA),
    {"chlo.broadcast_compare", BROADCASTING_FORMAT, 2, 1, 0, .lower = lower_broadcast_compare,
     .attributes = "broadcast_dimensions comparison_direction compare_type",
     .match_sizes = match_broadcasting},
    {"chlo.broadcast_select", BROADCASTING_FORMAT, 3, 1, 0, lower_broadcasting,
     .variant = TD_OP_SELECT, .match_sizes = match_broadcasting},

    {"chlo.constant", NULL, 0, 1, 0, td_lower_value_attribute, .parse = td_parse_constant,
     .attributes = "value"},
    {"chlo.constant_like", NULL, 1, 1, 0, .lower = lower_constant_like, .attributes = "value"},

    MHLO("acos", td_lower_scalar_op, ACOS),
    MHLO("acosh", td_lower_scalar_op, ACOSH),
    MHLO("asin", td_lower_scalar_op, ASIN),
    MHLO("asinh", td_lower_scalar_op, ASINH),
    MHLO("atanh", td_lower_scalar_op, ATANH),
    MHLO("cosh", lower_hyperbolic, COSH),
    MHLO("erf", td_lower_scalar_op, ERF),
    MHLO("sinh", lower_hyperbolic, SINH),
    /* The op of this name is read as stablehlo.tan. */
    {"@mhlo.tan", NULL, 1, 1, 0, td_lower_scalar_op, .variant = TD_OP_TAN},
};

const td_op_table td_chlo_elementwise_ops = TD_OP_TABLE(rows);
