/* The math and complex dialects. */
#include <math.h>

#include "engine/dialects/registry.h"
#include "engine/dialects/upstream/arith.h"

static td_node *unary(td_site *site, td_scalar_op op) {
  return td_build_unary(site->graph, op, site->operands[0]);
}

/* The first operand, op a number. */
static td_node *against(td_site *site, td_scalar_op op, double number) {
  td_node *x = site->operands[0];
  return td_build_with_number(site->graph, op, x, number);
}

/* ---- Floats ---------------------------------------------------------------------------------- */

static bool lower_exp2(td_site *site) {
  td_node *x = site->operands[0];
  return td_give(site,
                 td_build_binary(site->graph, TD_OP_POWER, td_build_like(site->graph, x, 2), x));
}

static bool lower_truncate(td_site *site) {
  return td_give(site, td_build_select(site->graph, against(site, TD_OP_LT, 0),
                                       unary(site, TD_OP_CEIL), unary(site, TD_OP_FLOOR)));
}

static td_node *copy_sign(td_graph *graph, td_node *x, td_node *model) {
  td_node *wide[3] = {td_widen_float(graph, model)};
  if (!wide[0])
    return NULL;
  td_node *bits = td_build_elementwise(graph, TD_OP_BITCAST, wide,
                                       model->type.dtype == TD_F64 ? TD_I64 : TD_I32);
  td_node *is_negative = td_build_with_number(graph, TD_OP_LT, bits, 0);
  td_node *size = td_build_unary(graph, TD_OP_ABS, x);
  return td_build_select(graph, is_negative, td_build_unary(graph, TD_OP_NEGATE, size), size);
}

static bool lower_copy_sign(td_site *site) {
  return td_give(site, copy_sign(site->graph, site->operands[0], site->operands[1]));
}

static bool parse_mixed(td_parser *parser, td_op *op) {
  return td_parse_format(parser, op, "% , % (? fastmath $fastmath ?) {} : @operands") &&
         td_add_result(parser, op, op->operands.items[0]->type);
}

/* As a float, a large exponent would lose the low bit that decides the sign. */
static bool lower_whole_power(td_site *site) {
  td_graph *graph = site->graph;
  td_node *base = td_build_convert(graph, td_widen_float(graph, site->operands[0]), TD_F64);
  td_node *exponent = td_build_convert(graph, site->operands[1], TD_I64);
  td_node *odd = td_build_with_number(graph, TD_OP_AND, exponent, 1);
  td_node *size = td_build_binary(graph, TD_OP_POWER, td_build_unary(graph, TD_OP_ABS, base),
                                  td_build_convert(graph, exponent, TD_F64));
  td_node *model = td_build_binary(graph, TD_OP_POWER, base, td_build_convert(graph, odd, TD_F64));
  return td_give(
      site, td_build_convert(graph, copy_sign(graph, size, model), site->operands[0]->type.dtype));
}

static bool parse_clamp(td_parser *parser, td_op *op) {
  return td_parse_format(parser, op, "% to [ % , % ]") && td_parse_alike(parser, op);
}

static bool lower_clamp(td_site *site) {
  td_node *capped = td_build_binary(site->graph, TD_OP_MIN, site->operands[0], site->operands[2]);
  return td_give(site, td_build_binary(site->graph, TD_OP_MAX, capped, site->operands[1]));
}

static bool lower_is_nan(td_site *site) {
  return td_give(site,
                 td_build_binary(site->graph, TD_OP_NE, site->operands[0], site->operands[0]));
}

static bool lower_is_infinite(td_site *site) {
  td_node *size = td_widen_float(site->graph, unary(site, TD_OP_ABS));
  return td_give(site, td_build_with_number(site->graph, TD_OP_EQ, size, INFINITY));
}

/* ---- Integers and complex numbers ------------------------------------------------------------ */

static bool lower_trailing_zeros(td_site *site) {
  td_node *below = td_build_binary(site->graph, TD_OP_AND, unary(site, TD_OP_NOT),
                                   against(site, TD_OP_SUBTRACT, 1));
  return td_give(site, td_build_unary(site->graph, TD_OP_POPCOUNT, below));
}

static bool lower_conjugate(td_site *site) {
  td_node *imaginary = td_build_unary(site->graph, TD_OP_NEGATE, unary(site, TD_OP_IMAG));
  return td_give(site,
                 td_build_binary(site->graph, TD_OP_COMPLEX, unary(site, TD_OP_REAL), imaginary));
}

static bool lower_angle(td_site *site) {
  return td_give(site, td_build_binary(site->graph, TD_OP_ATAN2, unary(site, TD_OP_IMAG),
                                       unary(site, TD_OP_REAL)));
}

static bool lower_complex_constant(td_site *site) {
  const td_attr *parts = td_get_attr(site, "value", TD_ATTR_LIST);
  if (!parts || parts->list.count != 2)
    return td_invalid(site, "the value must list two parts");
  return td_give(site, td_build_binary(site->graph, TD_OP_COMPLEX,
                                       td_lower_constant(site, parts->list.items[0]),
                                       td_lower_constant(site, parts->list.items[1])));
}

#define MATH(name, op) TD_PLAIN_ROW("math." name, 1, "f", op)
#define COMPLEX(name, arity, op) TD_PLAIN_ROW("complex." name, arity, "c", op)
#define TEST(name, arity, takes, lower, variant) \
  TD_SCALAR_ROW(name, arity, takes, "b", td_parse_test, lower, variant)
#define PART(name, lower, variant) \
  TD_SCALAR_ROW("complex." name, 1, "c", "f", td_parse_part, lower, variant)

static const td_op_def rows[] = {
    MATH("absf", ABS),
    MATH("acos", ACOS),
    MATH("acosh", ACOSH),
    MATH("asin", ASIN),
    MATH("asinh", ASINH),
    MATH("atan", ATAN),
    MATH("atanh", ATANH),
    MATH("cbrt", CBRT),
    MATH("ceil", CEIL),
    MATH("cos", COS),
    MATH("cosh", COSH),
    MATH("erf", ERF),
    MATH("erfc", ERFC),
    MATH("exp", EXP),
    MATH("expm1", EXPM1),
    MATH("floor", FLOOR),
    MATH("log", LOG),
    MATH("log10", LOG10),
    MATH("log1p", LOG1P),
    MATH("log2", LOG2),
    MATH("round", ROUND_AWAY),
    MATH("roundeven", ROUND_EVEN),
    MATH("rsqrt", RSQRT),
    MATH("sin", SIN),
    MATH("sinh", SINH),
    MATH("sqrt", SQRT),
    MATH("tan", TAN),
    MATH("tanh", TANH),
    TD_PLAIN_ROW("math.atan2", 2, "f", ATAN2),
    TD_PLAIN_ROW("math.fma", 3, "f", FMA),
    TD_PLAIN_ROW("math.powf", 2, "f", POWER),
    TD_ALIKE_ROW("math.copysign", 2, "f", lower_copy_sign, 0),
    TD_ALIKE_ROW("math.exp2", 1, "f", lower_exp2, 0),
    TD_ALIKE_ROW("math.trunc", 1, "f", lower_truncate, 0),
    TD_SCALAR_ROW("math.clampf", 3, "f", "f", parse_clamp, lower_clamp, 0),
    TD_SCALAR_ROW("math.fpowi", 2, "fs", "f", parse_mixed, lower_whole_power, 0),
    TEST("math.isfinite", 1, "f", td_lower_scalar_op, TD_OP_IS_FINITE),
    TEST("math.isinf", 1, "f", lower_is_infinite, 0),
    TEST("math.isnan", 1, "f", lower_is_nan, 0),

    TD_PLAIN_ROW("math.absi", 1, "s", ABS),
    TD_PLAIN_ROW("math.ctlz", 1, "s", LEADING_ZEROS),
    TD_PLAIN_ROW("math.ctpop", 1, "s", POPCOUNT),
    TD_PLAIN_ROW("math.ipowi", 2, "s", POWER),
    TD_ALIKE_ROW("math.cttz", 1, "s", lower_trailing_zeros, 0),

    COMPLEX("add", 2, ADD),
    COMPLEX("cos", 1, COS),
    COMPLEX("div", 2, DIVIDE),
    COMPLEX("exp", 1, EXP),
    COMPLEX("expm1", 1, EXPM1),
    COMPLEX("log", 1, LOG),
    COMPLEX("log1p", 1, LOG1P),
    COMPLEX("mul", 2, MULTIPLY),
    COMPLEX("neg", 1, NEGATE),
    COMPLEX("pow", 2, POWER),
    COMPLEX("rsqrt", 1, RSQRT),
    COMPLEX("sign", 1, SIGN),
    COMPLEX("sin", 1, SIN),
    COMPLEX("sqrt", 1, SQRT),
    COMPLEX("sub", 2, SUBTRACT),
    COMPLEX("tan", 1, TAN),
    COMPLEX("tanh", 1, TANH),
    TD_ALIKE_ROW("complex.conj", 1, "c", lower_conjugate, 0),
    PART("abs", td_lower_scalar_op, TD_OP_ABS),
    PART("angle", lower_angle, 0),
    PART("im", td_lower_scalar_op, TD_OP_IMAG),
    PART("re", td_lower_scalar_op, TD_OP_REAL),
    TEST("complex.eq", 2, "c", td_lower_scalar_op, TD_OP_EQ),
    TEST("complex.neq", 2, "c", td_lower_scalar_op, TD_OP_NE),
    {"complex.constant", "$value {} : @results", 0, 1, 0, .lower = lower_complex_constant},
    {"complex.create", "% , % {} : @results", 2, 1, 0, td_lower_scalar_op,
     .variant = TD_OP_COMPLEX},
};

const td_op_table td_math_ops = TD_OP_TABLE(rows);
