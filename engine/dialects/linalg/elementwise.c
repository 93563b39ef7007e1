/* The named ops that make each element of their output once. */
#include "engine/dialects/linalg/linalg.h"

/* ---- The kinds of linalg.elementwise --------------------------------------------------------- */

typedef td_node *kind_fn(td_graph *graph, td_scalar_op op, td_node *const *operands);

static td_node *plain(td_graph *graph, td_scalar_op op, td_node *const *operands) {
  return td_build_elementwise(graph, op, operands, TD_BOOL);
}

static td_node *as_signed(td_graph *graph, td_scalar_op op, td_node *const *operands) {
  return td_binary_as(graph, op, operands[0], operands[1], TD_AS_SIGNED);
}

static td_node *as_unsigned(td_graph *graph, td_scalar_op op, td_node *const *operands) {
  return td_binary_as(graph, op, operands[0], operands[1], TD_AS_UNSIGNED);
}

static td_node *with_itself(td_graph *graph, td_scalar_op op, td_node *const *operands) {
  return td_build_binary(graph, op, operands[0], operands[0]);
}

static td_node *after_one(td_graph *graph, td_scalar_op op, td_node *const *operands) {
  return td_build_binary(graph, op, td_build_like(graph, operands[0], 1), operands[0]);
}

/* word, input count, scalar op, function. The first two are the defaults of elemwise_*. */
/* clang-format off */
#define KINDS(X)                                                                              \
  X(exp, 1, EXP, plain)           X(add, 2, ADD, plain)           X(select, 3, SELECT, plain) \
  X(abs, 1, ABS, plain)           X(acos, 1, ACOS, plain)         X(acosh, 1, ACOSH, plain)   \
  X(asin, 1, ASIN, plain)         X(asinh, 1, ASINH, plain)       X(atan, 1, ATAN, plain)     \
  X(atanh, 1, ATANH, plain)       X(ceil, 1, CEIL, plain)         X(cos, 1, COS, plain)       \
  X(erf, 1, ERF, plain)           X(floor, 1, FLOOR, plain)       X(log, 1, LOG, plain)       \
  X(log10, 1, LOG10, plain)       X(log1p, 1, LOG1P, plain)       X(log2, 1, LOG2, plain)     \
  X(negf, 1, NEGATE, plain)       X(round, 1, ROUND_AWAY, plain)  X(rsqrt, 1, RSQRT, plain)   \
  X(sin, 1, SIN, plain)           X(sqrt, 1, SQRT, plain)         X(tan, 1, TAN, plain)       \
  X(tanh, 1, TANH, plain)         X(sub, 2, SUBTRACT, plain)      X(mul, 2, MULTIPLY, plain)  \
  X(div, 2, DIVIDE, plain)        X(powf, 2, POWER, plain)                                    \
  X(reciprocal, 1, DIVIDE, after_one)          X(square, 1, MULTIPLY, with_itself)            \
  X(max_signed, 2, MAX, as_signed)             X(min_signed, 2, MIN, as_signed)               \
  X(max_unsigned, 2, MAX, as_unsigned)         X(min_unsigned, 2, MIN, as_unsigned)           \
  X(div_unsigned, 2, DIVIDE, as_unsigned)
/* clang-format on */

#define AS_NUMBER(word, ...) KIND_##word,
#define AS_WORD(word, ...) #word,
#define AS_KIND(word, inputs, op, apply) {inputs, TD_OP_##op, apply},

/* The last two are the variants of the ops that take the kind as an attribute. */
enum { KINDS(AS_NUMBER) IN_KIND, IN_FUN };

static const char *const words[] = {KINDS(AS_WORD) NULL};

static const struct {
  size_t inputs;
  td_scalar_op op;
  kind_fn *apply;
} kinds[] = {KINDS(AS_KIND)};

static int get_kind(td_site *site, size_t inputs) {
  if (site->def->variant == IN_KIND)
    return td_get_choice(site, "kind", words, -1);
  if (site->def->variant == IN_FUN)
    return td_get_choice(site, "fun", words, (int)inputs - 1);
  return site->def->variant;
}

/* Only the older elemwise_unary and elemwise_binary convert their inputs. */
static bool apply_kind(td_site *site, td_node *const *elements, td_node **yielded) {
  size_t inputs = site->operand_count - 1;
  int kind = get_kind(site, inputs);
  if (kinds[kind].inputs != inputs)
    return td_invalid(site, "%s takes %zu inputs, not %zu", words[kind], kinds[kind].inputs,
                      inputs);
  td_node *operands[3];
  for (size_t i = 0; i < inputs; i++)
    operands[i] = site->def->variant == IN_FUN
                      ? td_cast_element(site, elements[i], td_get_cast(site, TD_AS_SIGNED))
                      : elements[i];
  *yielded = kinds[kind].apply(site->graph, kinds[kind].op, operands);
  return *yielded != NULL;
}

/* The kind is `kind=#linalg.elementwise_kind<add>`, or later just `<add>`. */
static bool parse_elementwise(td_parser *parser, td_op *op) {
  return td_parse_format(parser, op, "(? kind = ?) $kind") && td_parse_named_op(parser, op);
}

/* ---- Copying and filling --------------------------------------------------------------------- */

static bool copy_element(td_site *site, td_node *const *elements, td_node **yielded) {
  *yielded = td_cast_element(site, elements[0], td_get_cast(site, TD_AS_SIGNED));
  return *yielded != NULL;
}

/* One step of the linear congruential generator that MLIR defines, from a state plus an index. */
static td_node *scramble(td_site *site, td_node *state, int loop) {
  td_graph *graph = site->graph;
  td_node *index = td_build_convert(graph, site->nest->indices[loop], TD_I32);
  td_node *sum = td_build_binary(graph, TD_OP_ADD, index, state);
  td_node *product = td_build_with_number(graph, TD_OP_MULTIPLY, sum, 1103515245);
  return td_build_binary(graph, TD_OP_ADD, product, td_build_like(graph, sum, 12345));
}

static bool random_element(td_site *site, td_node *const *elements, td_node **yielded) {
  td_graph *graph = site->graph;
  if (site->nest->shape.rank != 2)
    return td_invalid(site, "the output must have rank 2");
  td_node *low = elements[0], *high = elements[1];
  td_node *bits =
      td_build_convert(graph, scramble(site, scramble(site, elements[2], 0), 1), TD_F64);
  td_node *unit =
      td_build_binary(graph, TD_OP_MULTIPLY, td_build_binary(graph, TD_OP_SUBTRACT, high, low),
                      td_build_like(graph, low, 2.3283064e-10));
  td_node *units = td_build_binary(graph, TD_OP_ADD, td_build_like(graph, bits, INT32_MAX), bits);
  td_node *number =
      td_build_binary(graph, TD_OP_ADD, td_build_binary(graph, TD_OP_MULTIPLY, units, unit), low);
  *yielded = td_cast_element(site, number, TD_AS_SIGNED);
  return *yielded != NULL;
}

/* ---- The table ------------------------------------------------------------------------------- */

static bool give_elements(td_site *site, td_body_fn *body) {
  td_structured op;
  if (site->result_count != 1)
    return td_invalid(site, "must have 1 result, not %zu", site->result_count);
  return td_start_structured(site, body, &op) &&
         (td_op_attr(site->op, "indexing_maps") ? td_index_by_maps(&op) : td_index_alike(&op)) &&
         td_give_structured(&op);
}

static bool lower_kind(td_site *site) {
  return give_elements(site, apply_kind);
}

static bool lower_copy(td_site *site) {
  return give_elements(site, copy_element);
}

static bool lower_random(td_site *site) {
  return give_elements(site, random_element);
}

#define ROW(name, inputs, lower, variant, names)                         \
  {                                                                      \
    "linalg." name, NULL, (inputs) + 1, TD_ANY, TD_ANY, lower, variant,  \
        .parse = td_parse_named_op, .attributes = "indexing_maps " names \
  }
#define KIND_ROW(word, inputs) ROW(#word, inputs, lower_kind, KIND_##word, "")

static const td_op_def rows[] = {
    {"linalg.elementwise", NULL, TD_ANY, TD_ANY, TD_ANY, lower_kind, IN_KIND,
     .parse = parse_elementwise, .attributes = "indexing_maps kind"},
    ROW("elemwise_unary", 1, lower_kind, IN_FUN, "fun cast"),
    ROW("elemwise_binary", 2, lower_kind, IN_FUN, "fun cast"),
    ROW("copy", 1, lower_copy, 0, "cast"),
    ROW("fill", 1, lower_copy, 0, "cast"),
    ROW("fill_rng_2d", 3, lower_random, 0, ""),
    ROW("max", 2, lower_kind, KIND_max_signed, ""),
    ROW("min", 2, lower_kind, KIND_min_signed, ""),
    KIND_ROW(abs, 1),
    KIND_ROW(add, 2),
    KIND_ROW(ceil, 1),
    KIND_ROW(div, 2),
    KIND_ROW(div_unsigned, 2),
    KIND_ROW(erf, 1),
    KIND_ROW(exp, 1),
    KIND_ROW(floor, 1),
    KIND_ROW(log, 1),
    KIND_ROW(mul, 2),
    KIND_ROW(negf, 1),
    KIND_ROW(powf, 2),
    KIND_ROW(reciprocal, 1),
    KIND_ROW(round, 1),
    KIND_ROW(rsqrt, 1),
    KIND_ROW(select, 3),
    KIND_ROW(sqrt, 1),
    KIND_ROW(square, 1),
    KIND_ROW(sub, 2),
    KIND_ROW(tanh, 1),
};

const td_op_table td_linalg_elementwise_ops = TD_OP_TABLE(rows);
