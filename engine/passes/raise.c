/* Recognises functions that exporters write out, since one kernel computes each much sooner. */
#include <math.h>

#include "engine/graph/view.h"
#include "engine/passes/rewrite.h"

/* ---- JAX's erfc, of some sixty ops, and its logistic function ----------------------------------
 * Equal expressions are the same node, so these need no pattern matcher. The formula is built again
 * on the suspected argument, and it matches if that gives the very same node. */

typedef struct {
  td_graph *graph;
  td_node *x;
} formula;

static td_node *number(formula f, float value) {
  return td_build_like(f.graph, f.x, value);
}

static td_node *apply(formula f, td_scalar_op op, td_node *a, td_node *b) {
  return td_build_binary(f.graph, op, a, b);
}

static td_node *horner(formula f, td_node *at, const float *coefficients, size_t count) {
  td_node *sum = number(f, coefficients[0]);
  for (size_t i = 1; i < count; i++)
    sum = apply(f, TD_OP_ADD, apply(f, TD_OP_MULTIPLY, sum, at), number(f, coefficients[i]));
  return sum;
}

/* The expansion for f32. Its coefficients are those of the Cephes library. */
static td_node *write_erfc(formula f) {
  static const float below_1[] = {7.85386146e-5F, -8.0101937e-4F, 0.00518832775F, -0.0268538129F,
                                  0.112835854F,   -0.37612626F,   1.12837911F};
  static const float below_2[] = {2.326820e-2F,  -0.138703942F, 0.368742466F,
                                  -0.582473278F, 0.621000468F,  -0.494451523F,
                                  3.404880e-1F,  -0.274112701F, 0.563825965F};
  static const float beyond[] = {-10.477664F,  1.297720e+1F, -7.49551868F,  2.92101908F,
                                 -1.01526523F, 0.42184633F,  -0.282076746F, 0.564189494F};
  td_graph *graph = f.graph;
  td_node *size = td_build_unary(graph, TD_OP_ABS, f.x);
  td_node *square = apply(f, TD_OP_MULTIPLY, f.x, f.x);
  td_node *exponent = td_build_unary(graph, TD_OP_NEGATE, square);
  td_node *inverse_square = apply(f, TD_OP_DIVIDE, number(f, 1), square);
  td_node *envelope = apply(f, TD_OP_MULTIPLY, td_build_unary(graph, TD_OP_EXP, exponent),
                            apply(f, TD_OP_DIVIDE, number(f, 1), size));
  td_node *series = td_build_select(graph, apply(f, TD_OP_LT, size, number(f, 2)),
                                    horner(f, inverse_square, below_2, TD_COUNT_OF(below_2)),
                                    horner(f, inverse_square, beyond, TD_COUNT_OF(beyond)));
  td_node *tail = td_build_select(graph, apply(f, TD_OP_LT, exponent, number(f, -88.7228394F)),
                                  number(f, 0), apply(f, TD_OP_MULTIPLY, envelope, series));
  td_node *far = td_build_select(graph, apply(f, TD_OP_LT, f.x, number(f, 0)),
                                 apply(f, TD_OP_SUBTRACT, number(f, 2), tail), tail);
  td_node *erf = apply(f, TD_OP_MULTIPLY, f.x, horner(f, square, below_1, TD_COUNT_OF(below_1)));
  return td_build_select(graph, apply(f, TD_OP_LT, size, number(f, 1)),
                         apply(f, TD_OP_SUBTRACT, number(f, 1), erf), far);
}

static td_node *write_logistic(formula f) {
  td_node *power = td_build_unary(f.graph, TD_OP_EXP, td_build_unary(f.graph, TD_OP_NEGATE, f.x));
  return apply(f, TD_OP_DIVIDE, number(f, 1), apply(f, TD_OP_ADD, number(f, 1), power));
}

enum { LONGEST_PATH = 4 };

static const struct {
  td_scalar_op op;
  td_node *(*write)(formula f);
  size_t path_length;
  struct {
    td_scalar_op op;
    size_t operand;
  } path[LONGEST_PATH]; /* from the formula's result down to its argument */
} functions[] = {
    {TD_OP_ERFC, write_erfc, 3, {{TD_OP_SELECT, 0}, {TD_OP_LT, 0}, {TD_OP_ABS, 0}}},
    {TD_OP_LOGISTIC,
     write_logistic,
     4,
     {{TD_OP_DIVIDE, 1}, {TD_OP_ADD, 1}, {TD_OP_EXP, 0}, {TD_OP_NEGATE, 0}}},
};

td_node *td_raise_function(td_rewriter *rewriter, td_node *node) {
  for (size_t i = 0; node->type.dtype == TD_F32 && i < TD_COUNT_OF(functions); i++) {
    td_node *x = node;
    for (size_t j = 0; x && j < functions[i].path_length; j++) {
      bool follows = td_is_op(x, functions[i].path[j].op);
      x = follows ? x->operands[functions[i].path[j].operand] : NULL;
    }
    if (x && x->type.dtype == TD_F32 && functions[i].write((formula){rewriter->graph, x}) == node)
      return td_build_unary(rewriter->graph, functions[i].op, x);
  }
  return NULL;
}

/* ---- Activations, whose factors come in any order -------------------------------------------- */

/* Takes one constant factor or divisor off x, if it has one, and multiplies *factor by it. */
static td_node *unscale(td_node *x, double *factor) {
  bool divides = td_is_op(x, TD_OP_DIVIDE);
  for (size_t side = divides; side < 2 && (divides || td_is_op(x, TD_OP_MULTIPLY)); side++) {
    double value;
    if (td_splat_value(x->operands[side], &value)) {
      *factor *= divides ? 1 / value : value;
      return x->operands[1 - side];
    }
  }
  return x;
}

/* The x of erfc(-x / sqrt 2) or of 1 + erf(x / sqrt 2), or NULL. */
static td_node *gelu_argument(td_node *gate) {
  td_node *inner = td_is_op(gate, TD_OP_ERFC) ? gate->operands[0] : NULL;
  double factor = inner ? -M_SQRT2 : M_SQRT2;
  for (size_t side = 0; side < 2 && td_is_op(gate, TD_OP_ADD); side++) {
    double value;
    if (td_is_op(gate->operands[side], TD_OP_ERF) &&
        td_splat_value(gate->operands[1 - side], &value) && value == 1)
      inner = gate->operands[side]->operands[0];
  }
  td_node *x = inner ? unscale(inner, &factor) : NULL;
  return fabs(factor - 1) < 1e-7 ? x : NULL;
}

td_node *td_raise_activation(td_rewriter *rewriter, td_node *node) {
  double outer = 1;
  td_node *product = node->type.dtype == TD_F32 ? unscale(node, &outer) : NULL;
  for (size_t side = 0; product && side < 2 && td_is_op(product, TD_OP_MULTIPLY); side++) {
    td_node *gate = product->operands[side];
    td_node *other = product->operands[1 - side];
    if (product == node && td_is_op(gate, TD_OP_LOGISTIC) && gate->operands[0] == other)
      return td_build_unary(rewriter->graph, TD_OP_SILU, other);
    double factor = outer;
    td_node *x = gelu_argument(unscale(gate, &factor));
    if (x && (other == x || unscale(other, &factor) == x) && factor == 0.5)
      return td_build_unary(rewriter->graph, TD_OP_GELU, x);
  }
  return NULL;
}
