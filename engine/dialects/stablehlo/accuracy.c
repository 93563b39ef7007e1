/* The attributes that say how exactly to compute: precision_config, a dot's algorithm, and a
 * function's result_accuracy. */
#include <math.h>
#include <string.h>

#include "engine/dialects/lowering.h"
#include "engine/dialects/stablehlo/stablehlo.h"

bool td_asks_for_highest_precision(td_site *site) {
  const td_attr *list = td_op_attr(site->op, "precision_config")
                            ? td_get_attr(site, "precision_config", TD_ATTR_LIST)
                            : NULL;
  bool is_highest = false;
  for (size_t i = 0; list && i < list->list.count; i++) {
    const char *word = td_attr_text(list->list.items[i]);
    word = word ? word : "";
    if (strcmp(word, "HIGHEST") == 0)
      is_highest = true;
    else if (strcmp(word, "HIGH") != 0 && strcmp(word, "DEFAULT") != 0)
      return td_invalid_at_any_size(site, "a precision must be DEFAULT, HIGH or HIGHEST, not %.40s",
                                    word);
  }
  return is_highest;
}

/* ---- Dot algorithms -------------------------------------------------------------------------- */

/* tf32 has no td_dtype. It is an f32 with a shorter mantissa. */
enum { TF32_EXPONENT_BITS = 8, TF32_MANTISSA_BITS = 10 };

typedef struct {
  const char *name;
  td_dtype dtype;
  bool is_tf32;
} float_format;

static float_format get_format(td_site *site, const char *path) {
  const td_attr *attr = td_get_attr(site, path, TD_ATTR_TYPE);
  const td_ir_type *type = attr ? attr->type : NULL;
  if (type && type->kind == TD_IR_SCALAR && td_dtype_is(type->shape.dtype, TD_FLOAT))
    return (float_format){type->name, type->shape.dtype, false};
  if (type && !(type->name && strcmp(type->name, "tf32") == 0))
    td_unsupported(site, "unsupported %s %s: it must be a float type", path,
                   td_ir_type_text(type).text);
  return (float_format){"tf32", TD_F32, true};
}

static td_node *round_to(td_graph *graph, td_node *x, float_format format) {
  if (!format.is_tf32)
    return td_build_convert(graph, x, format.dtype);
  td_type count = {.dtype = TD_I32};
  td_node *operands[] = {x->type.dtype == TD_F64 ? x : td_build_convert(graph, x, TD_F32),
                         td_build_integer(graph, &count, TF32_EXPONENT_BITS),
                         td_build_integer(graph, &count, TF32_MANTISSA_BITS)};
  return td_build_elementwise(graph, TD_OP_REDUCE_PRECISION, operands, TD_BOOL);
}

typedef struct {
  float_format sides[2], sum;
  int64_t components[2], products;
} dot_algorithm;

static bool is_plain(const dot_algorithm *algorithm) {
  return algorithm->products == 1 && algorithm->components[0] == 1 && algorithm->components[1] == 1;
}

/* These cut an f32 into narrower parts so that a GPU can approach the f32 product. JAX gives them a
 * component count of 1, and the specification the true one. */
static bool emulates_f32(const dot_algorithm *algorithm) {
  static const struct {
    const char *part;
    int64_t components, products;
  } known[] = {{"bf16", 2, 3}, {"bf16", 3, 6}, {"bf16", 3, 9}, {"tf32", 2, 3}};
  for (size_t i = 0; i < TD_COUNT_OF(known); i++) {
    bool matches = algorithm->products == known[i].products && algorithm->sum.dtype == TD_F32;
    for (size_t side = 0; side < 2; side++) {
      int64_t components = algorithm->components[side];
      matches &= strcmp(algorithm->sides[side].name, known[i].part) == 0 &&
                 (components == 1 || components == known[i].components);
    }
    if (matches)
      return true;
  }
  return false;
}

static bool holds(td_dtype wide, td_dtype narrow) {
  return td_dtypes[wide].exponent_bits >= td_dtypes[narrow].exponent_bits &&
         td_dtypes[wide].mantissa_bits >= td_dtypes[narrow].mantissa_bits;
}

static bool check_algorithm(td_site *site, const dot_algorithm *algorithm) {
  const float_format *sides = algorithm->sides, *sum = &algorithm->sum;
  if (sum->is_tf32 || td_dtypes[sum->dtype].bits < 16 || !holds(sum->dtype, sides[0].dtype) ||
      !holds(sum->dtype, sides[1].dtype))
    return td_unsupported(site,
                          "unsupported algorithm: products of %s and %s cannot be summed in %s",
                          sides[0].name, sides[1].name, sum->name);
  if (!is_plain(algorithm) && !emulates_f32(algorithm))
    return td_unsupported(site,
                          "unsupported algorithm: %lld products of %lld %s and %lld %s components",
                          (long long)algorithm->products, (long long)algorithm->components[0],
                          sides[0].name, (long long)algorithm->components[1], sides[1].name);
  for (size_t side = 0; side < 2; side++)
    if (td_dtype_is(site->operands[side]->type.dtype, TD_COMPLEX))
      return td_unsupported(site, "unsupported algorithm: the operands are complex");
  return true;
}

td_node *td_build_dot_by_algorithm(td_site *site, const td_dot_axes *axes) {
  td_graph *graph = site->graph;
  if (!td_get_attr(site, "algorithm", TD_ATTR_DICTIONARY))
    return NULL;
  dot_algorithm algorithm = {
      .sides = {get_format(site, "algorithm/lhs_precision_type"),
                get_format(site, "algorithm/rhs_precision_type")},
      .sum = get_format(site, "algorithm/accumulation_type"),
      .components = {td_get_integer_or(site, "algorithm/lhs_component_count", 1),
                     td_get_integer_or(site, "algorithm/rhs_component_count", 1)},
      .products = td_get_integer_or(site, "algorithm/num_primitive_operations", 1),
  };
  if (!td_site_ok(site) || !check_algorithm(site, &algorithm))
    return NULL;
  td_node *sides[2];
  for (size_t side = 0; side < 2; side++) {
    td_node *x = site->operands[side];
    x = is_plain(&algorithm) ? round_to(graph, x, algorithm.sides[side]) : x;
    sides[side] = td_build_convert(graph, x, algorithm.sum.dtype);
  }
  return td_build_dot(graph, sides[0], sides[1], axes);
}

/* ---- Functions ------------------------------------------------------------------------------- */

/* How far a result that was computed in double precision may be from the true one, in its own units
 * in the last place. A narrower one has only its final rounding. */
static double worst_ulps(td_dtype dtype) {
  enum { OF_THE_C_LIBRARY = 4 };
  if (dtype == TD_C128)
    return INFINITY;
  return dtype == TD_F64 ? OF_THE_C_LIBRARY : 1;
}

/* An absolute tolerance is enough only for a function whose results lie within 1. */
static bool check_tolerance(td_site *site, td_dtype dtype) {
  td_scalar_op op = (td_scalar_op)site->def->variant;
  bool is_bounded = td_dtype_is(dtype, TD_FLOAT) && (op == TD_OP_SIN || op == TD_OP_COS ||
                                                     op == TD_OP_TANH || op == TD_OP_LOGISTIC);
  double ulps = worst_ulps(dtype);
  double relative = ldexp(ulps, -td_dtypes[td_dtype_part(dtype)].mantissa_bits);
  if (td_get_float_or(site, "result_accuracy/ulps", 0) >= ulps ||
      td_get_float_or(site, "result_accuracy/rtol", 0) >= relative ||
      (is_bounded && td_get_float_or(site, "result_accuracy/atol", 0) >= relative))
    return true;
  if (isinf(ulps))
    return td_unsupported(site, "result_accuracy: no tolerance can be promised in %s",
                          td_dtype_name(dtype));
  return td_unsupported(site,
                        "result_accuracy asks for more than can be promised in %s: allow "
                        "ulps = %g or rtol = %.1e",
                        td_dtype_name(dtype), ulps, 2 * relative);
}

bool td_lower_function(td_site *site) {
  static const char *const modes[] = {"DEFAULT", "HIGHEST", "TOLERANCE", NULL};
  enum { DEFAULT, HIGHEST, TOLERANCE };
  td_node *x = site->operands[0];
  td_dtype dtype = x->type.dtype;
  if (!td_op_attr(site->op, "result_accuracy") || !td_dtype_is(dtype, TD_INEXACT))
    return td_lower_scalar_op(site);
  td_get_attr(site, "result_accuracy", TD_ATTR_DICTIONARY);
  int mode = td_get_choice(site, "result_accuracy/mode", modes, -1);
  if (mode == DEFAULT)
    return td_lower_scalar_op(site);
  if (mode == TOLERANCE && !check_tolerance(site, dtype))
    return false;
  x = td_build_convert(site->graph, x, td_dtype_is(dtype, TD_COMPLEX) ? TD_C128 : TD_F64);
  x = td_build_unary(site->graph, (td_scalar_op)site->def->variant, x);
  return td_give(site, td_build_convert(site->graph, x, dtype));
}
