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

static td_node *number(formula f, double value) {
  return td_build_like(f.graph, f.x, value);
}

static td_node *apply(formula f, td_scalar_op op, td_node *a, td_node *b) {
  return td_build_binary(f.graph, op, a, b);
}

/* A leading factor of 1 has been simplified away. */
static td_node *horner(formula f, td_node *at, const double *coefficients, size_t count) {
  td_node *sum = number(f, coefficients[0]);
  for (size_t i = 1; i < count; i++) {
    td_node *product = i == 1 && coefficients[0] == 1 ? at : apply(f, TD_OP_MULTIPLY, sum, at);
    sum = apply(f, TD_OP_ADD, product, number(f, coefficients[i]));
  }
  return sum;
}

#define HORNER(f, at, coefficients) horner(f, at, coefficients, TD_COUNT_OF(coefficients))

static td_node *where_below(formula f, td_node *x, double bound, td_node *below, td_node *beyond) {
  return td_build_select(f.graph, apply(f, TD_OP_LT, x, number(f, bound)), below, beyond);
}

/* From erf for small arguments, and erfc for the sizes of the others. */
static td_node *join_erfc(formula f, td_node *erf, td_node *tail) {
  td_node *far = where_below(f, f.x, 0, apply(f, TD_OP_SUBTRACT, number(f, 2), tail), tail);
  return where_below(f, td_build_unary(f.graph, TD_OP_ABS, f.x), 1,
                     apply(f, TD_OP_SUBTRACT, number(f, 1), erf), far);
}

/* The coefficients of both expansions are those of the Cephes library. */
static td_node *write_erfc_f32(formula f) {
  static const double below_1[] = {7.85386146e-5F, -8.0101937e-4F, 0.00518832775F, -0.0268538129F,
                                   0.112835854F,   -0.37612626F,   1.12837911F};
  static const double below_2[] = {2.326820e-2F,  -0.138703942F, 0.368742466F,
                                   -0.582473278F, 0.621000468F,  -0.494451523F,
                                   3.404880e-1F,  -0.274112701F, 0.563825965F};
  static const double beyond[] = {-10.477664F,  1.297720e+1F, -7.49551868F,  2.92101908F,
                                  -1.01526523F, 0.42184633F,  -0.282076746F, 0.564189494F};
  td_graph *graph = f.graph;
  td_node *size = td_build_unary(graph, TD_OP_ABS, f.x);
  td_node *square = apply(f, TD_OP_MULTIPLY, f.x, f.x);
  td_node *exponent = td_build_unary(graph, TD_OP_NEGATE, square);
  td_node *inverse_square = apply(f, TD_OP_DIVIDE, number(f, 1), square);
  td_node *envelope = apply(f, TD_OP_MULTIPLY, td_build_unary(graph, TD_OP_EXP, exponent),
                            apply(f, TD_OP_DIVIDE, number(f, 1), size));
  td_node *series = where_below(f, size, 2, HORNER(f, inverse_square, below_2),
                                HORNER(f, inverse_square, beyond));
  return join_erfc(f, apply(f, TD_OP_MULTIPLY, f.x, HORNER(f, square, below_1)),
                   where_below(f, exponent, -88.7228394F, number(f, 0),
                               apply(f, TD_OP_MULTIPLY, envelope, series)));
}

static td_node *scaled_ratio(formula f, td_node *scale, td_node *numerator, td_node *denominator) {
  return apply(f, TD_OP_DIVIDE, apply(f, TD_OP_MULTIPLY, scale, numerator), denominator);
}

static td_node *write_erfc_f64(formula f) {
  static const double below_1[] = {9.6049737398705161, 90.026019720384269, 2232.0053459468431,
                                   7003.3251411280507, 55592.301301039493};
  static const double below_1_over[] = {1,
                                        33.561714164750313,
                                        521.35794978015269,
                                        4594.3238297098014,
                                        22629.000061389095,
                                        49267.394260863592};
  static const double below_8[] = {2.4619698147353052e-10, 0.56418956483106886, 7.4632105644226989,
                                   48.637197098568137,     196.5208329560771,   526.44519499547732,
                                   934.52852717195765,     1027.5518868951572,  557.53533536939938};
  static const double below_8_over[] = {1,
                                        13.228195115474499,
                                        86.707214088598973,
                                        354.93777888781989,
                                        975.70850174320549,
                                        1823.9091668790973,
                                        2246.3376081871097,
                                        1656.6630919416134,
                                        557.53534081772773};
  static const double beyond[] = {0.56418958354775506, 1.275366707599781,  5.0190504225118051,
                                  6.160210979930536,   7.4097426995044895, 2.9788666537210022};
  static const double beyond_over[] = {1,
                                       2.2605286322011726,
                                       9.3960352493800147,
                                       12.048953980809666,
                                       17.081445074756591,
                                       9.6089680906328585,
                                       3.3690764510008151};
  td_node *size = td_build_unary(f.graph, TD_OP_ABS, f.x);
  td_node *square = apply(f, TD_OP_MULTIPLY, f.x, f.x);
  td_node *exponent = td_build_unary(f.graph, TD_OP_NEGATE, square);
  td_node *envelope = td_build_unary(f.graph, TD_OP_EXP, exponent);
  td_node *tail = where_below(
      f, size, 8,
      scaled_ratio(f, envelope, HORNER(f, size, below_8), HORNER(f, size, below_8_over)),
      scaled_ratio(f, envelope, HORNER(f, size, beyond), HORNER(f, size, beyond_over)));
  return join_erfc(
      f, scaled_ratio(f, f.x, HORNER(f, square, below_1), HORNER(f, square, below_1_over)),
      where_below(f, exponent, -709.78271289338397, number(f, 0), tail));
}

static td_node *write_erfc(formula f) {
  return f.x->type.dtype == TD_F32 ? write_erfc_f32(f) : write_erfc_f64(f);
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
  td_dtype dtype = node->type.dtype;
  for (size_t i = 0; (dtype == TD_F32 || dtype == TD_F64) && i < TD_COUNT_OF(functions); i++) {
    td_node *x = node;
    for (size_t j = 0; x && j < functions[i].path_length; j++) {
      bool follows = td_is_op(x, functions[i].path[j].op);
      x = follows ? x->operands[functions[i].path[j].operand] : NULL;
    }
    if (x && x->type.dtype == dtype && functions[i].write((formula){rewriter->graph, x}) == node)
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

/* The operand of op that is not x, if the other is. */
static td_node *beside(const td_node *node, td_scalar_op op, const td_node *x) {
  for (size_t side = 0; side < 2 && td_is_op(node, op); side++)
    if (node->operands[side] == x)
      return node->operands[1 - side];
  return NULL;
}

static bool is_cube_of(const td_node *cube, const td_node *x) {
  double exponent;
  if (td_is_op(cube, TD_OP_POWER))
    return cube->operands[0] == x && td_splat_value(cube->operands[1], &exponent) && exponent == 3;
  const td_node *square = beside(cube, TD_OP_MULTIPLY, x);
  return square && beside(square, TD_OP_MULTIPLY, x) == x;
}

/* The u of 1 + tanh(u), or NULL. */
static td_node *tanh_argument(const td_node *gate) {
  for (size_t side = 0; side < 2 && td_is_op(gate, TD_OP_ADD); side++) {
    double value;
    if (td_is_op(gate->operands[side], TD_OP_TANH) &&
        td_splat_value(gate->operands[1 - side], &value) && value == 1)
      return gate->operands[side]->operands[0];
  }
  return NULL;
}

/* GELU's approximation x (1 + tanh u) / 2, where u = a (x + b x^3), is x logistic(2 u). With the
 * cubic in Horner's form, compound kernels do that in four passes. */
static td_node *raise_tanh_gelu(td_graph *graph, td_node *gate, td_node *x) {
  double a = 1, b = 1;
  td_node *argument = tanh_argument(gate);
  td_node *cubic = argument ? beside(unscale(argument, &a), TD_OP_ADD, x) : NULL;
  if (!cubic || !is_cube_of(unscale(cubic, &b), x) || fabs(a - sqrt(M_2_PI)) > 1e-4 ||
      fabs(b - 0.044715) > 1e-4)
    return NULL;
  formula f = {graph, x};
  td_node *slope = horner(f, apply(f, TD_OP_MULTIPLY, x, x), (double[]){2 * a * b, 2 * a}, 2);
  td_node *gated = td_build_unary(graph, TD_OP_LOGISTIC, apply(f, TD_OP_MULTIPLY, slope, x));
  return apply(f, TD_OP_MULTIPLY, gated, x);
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
    gate = unscale(gate, &factor);
    td_node *x = factor == 0.5 ? other : unscale(other, &factor);
    if (factor != 0.5)
      continue;
    const td_node *argument = gelu_argument(gate);
    if (argument && argument == x)
      return td_build_unary(rewriter->graph, TD_OP_GELU, x);
    td_node *gelu = raise_tanh_gelu(rewriter->graph, gate, x);
    if (gelu)
      return gelu;
  }
  return NULL;
}
