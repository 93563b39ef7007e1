/* Builders of constants and elementwise nodes. */
#include <math.h>
#include <string.h>

#include "engine/graph/intern.h"

/* Up to this size a weight is copied into the graph, so that equal constants are the same node. */
enum { SMALL_CONSTANT = 256 };

td_node *td_build_constant(td_graph *graph, const td_type *type, const void *data) {
  if (!td_check_type(graph, type))
    return NULL;
  return td_intern(graph, &(td_node){.kind = TD_NODE_CONSTANT,
                                     .type = *type,
                                     .data = data,
                                     .attribute_size = td_type_bytes(type)});
}

static td_node *copy_weight(td_graph *graph, const td_type *type, td_weight *weight) {
  td_error err;
  td_blob *bytes = td_weight_read(weight, &err);
  td_node *node =
      bytes ? td_build_constant(graph, type, bytes->data) : td_build_fail_with(graph, &err);
  td_blob_release(bytes);
  return node;
}

td_node *td_build_weight(td_graph *graph, const td_type *type, td_weight *weight) {
  size_t size = td_weight_size(weight);
  if (!td_check_type(graph, type) ||
      !td_require(graph, size == td_type_bytes(type), "%s takes %zu bytes, not %zu",
                  td_type_text(type).text, td_type_bytes(type), size))
    return NULL;
  if (size <= SMALL_CONSTANT)
    return copy_weight(graph, type, weight);
  return td_intern(graph, &(td_node){.kind = TD_NODE_CONSTANT, .type = *type, .weight = weight});
}

/* The number comes in both forms, because neither can hold every value of the other. */
static td_node *build_splat(td_graph *graph, const td_type *type, double real, int64_t whole) {
  char element[16] = {0};
  if (td_dtype_is(type->dtype, TD_INEXACT))
    td_store_float(td_dtype_part(type->dtype), element, real);
  else
    td_store_integer(type->dtype, element, type->dtype == TD_BOOL ? real != 0 : whole);
  td_node *scalar = td_build_constant(graph, &(td_type){.dtype = type->dtype}, element);
  return td_build_broadcast(graph, scalar, type, NULL);
}

/* Truncates, and saturates. NaN gives the lowest integer. */
static int64_t to_whole(double value) {
  if (fabs(value) < 0x1p63)
    return (int64_t)value;
  return value > 0 ? INT64_MAX : INT64_MIN;
}

td_node *td_build_float(td_graph *graph, const td_type *type, double value) {
  return build_splat(graph, type, value, to_whole(value));
}

td_node *td_build_integer(td_graph *graph, const td_type *type, int64_t value) {
  return build_splat(graph, type, (double)value, value);
}

td_node *td_build_like(td_graph *graph, const td_node *model, double value) {
  return model ? td_build_float(graph, &model->type, value) : NULL;
}

/* The most extreme value of a float type, which is infinity only if the type has one. */
static double float_extreme(td_dtype dtype, double sign) {
  if (td_dtypes[dtype].specials == TD_SPECIALS_IEEE)
    return sign * INFINITY;
  double extreme = -sign * INFINITY;
  for (unsigned code = 0; code < 1U << td_dtypes[dtype].bits; code++) {
    double value = td_load_float(dtype, &code);
    if (sign * value > sign * extreme)
      extreme = value;
  }
  return extreme;
}

td_node *td_build_identity(td_graph *graph, td_scalar_op op, td_dtype dtype) {
  td_type scalar = {.dtype = dtype};
  if (op != TD_OP_MAX && op != TD_OP_MIN)
    return td_build_integer(graph, &scalar, op == TD_OP_AND ? -1 : op == TD_OP_MULTIPLY);
  if (td_dtype_is(dtype, TD_INEXACT))
    return td_build_float(graph, &scalar,
                          float_extreme(td_dtype_part(dtype), op == TD_OP_MAX ? -1 : 1));
  return td_build_integer(
      graph, &scalar, op == TD_OP_MAX ? td_dtype_lowest(dtype) : (int64_t)td_dtype_highest(dtype));
}

td_node *td_build_iota(td_graph *graph, const td_type *type, int64_t axis) {
  if (!td_check_type(graph, type) || !td_check_axis(graph, "iota", axis, type->rank))
    return NULL;
  td_node *line = td_intern(graph, &(td_node){.kind = TD_NODE_IOTA,
                                              .type = {type->dtype, 1, {type->dims[axis]}},
                                              .axis = &(int64_t){0},
                                              .attribute_size = sizeof axis});
  return td_build_broadcast(graph, line, type, &axis);
}

static bool check_operand_types(td_graph *graph, td_scalar_op op, td_node *const *operands) {
  const td_scalar_op_info *info = &td_scalar_ops[op];
  const td_node *value = operands[op == TD_OP_SELECT];
  if (!td_require(graph, td_dtype_is(value->type.dtype, info->classes), "%s is not defined on %s",
                  info->name, td_dtype_name(value->type.dtype)))
    return false;
  if (op == TD_OP_SELECT)
    return td_require(graph, operands[0]->type.dtype == TD_BOOL, "the condition is %s, not i1",
                      td_dtype_name(operands[0]->type.dtype)) &&
           td_check_same_dtype(graph, value, operands[2]);
  if (op == TD_OP_REDUCE_PRECISION)
    return td_require(graph, operands[1]->type.dtype == TD_I32 && operands[2]->type.dtype == TD_I32,
                      "bit counts must be i32");
  return td_check_same_dtype(graph, value, operands[info->arity - 1]);
}

static bool infer_dtype(td_graph *graph, td_scalar_op op, td_dtype from, td_dtype *to) {
  td_result_rule rule = td_scalar_ops[op].result;
  if (rule == TD_GIVES_CHOSEN)
    return td_require(graph, op != TD_OP_BITCAST || td_dtypes[from].bits == td_dtypes[*to].bits,
                      "cannot reinterpret %s as %s", td_dtype_name(from), td_dtype_name(*to));
  if (rule == TD_GIVES_COMPLEX)
    return td_require(graph, td_dtype_find(TD_COMPLEX, 2 * td_dtypes[from].bits, to),
                      "complex numbers need f32 or f64 parts, not %s", td_dtype_name(from));
  if (rule == TD_GIVES_BOOL)
    *to = TD_BOOL;
  else
    *to = rule == TD_GIVES_PART ? td_dtype_part(from) : from;
  return true;
}

td_node *td_build_elementwise(td_graph *graph, td_scalar_op op, td_node *const *operands,
                              td_dtype dtype) {
  size_t arity = td_scalar_ops[op].arity;
  if (!td_check_values(graph, operands, arity) || !check_operand_types(graph, op, operands) ||
      !infer_dtype(graph, op, operands[op == TD_OP_SELECT]->type.dtype, &dtype))
    return NULL;
  if (td_scalar_ops[op].result == TD_GIVES_CHOSEN && dtype == operands[0]->type.dtype)
    return operands[0];

  td_node *shaped[3];
  td_node draft = {
      .kind = TD_NODE_ELEMENTWISE, .op = op, .operands = shaped, .operand_count = arity};
  for (size_t i = 0; i < arity && draft.type.rank == 0; i++)
    draft.type = operands[i]->type;
  for (size_t i = 0; i < arity; i++) {
    const td_type *type = &operands[i]->type;
    if (!td_require(graph, type->rank == 0 || td_same_shape(type, &draft.type),
                    "shapes differ: %s and %s", td_shape_text(&draft.type).text,
                    td_shape_text(type).text))
      return NULL;
    shaped[i] =
        type->rank ? operands[i] : td_build_broadcast(graph, operands[i], &draft.type, NULL);
  }
  draft.type.dtype = dtype;
  return td_intern(graph, &draft);
}

static td_node *build_with_arity(td_graph *graph, td_scalar_op op, td_node *x, td_node *y,
                                 size_t arity) {
  if (td_scalar_ops[op].arity != arity || td_scalar_ops[op].result == TD_GIVES_CHOSEN)
    return td_build_fail(graph, TD_INTERNAL, "%s was built wrongly", td_scalar_ops[op].name);
  return td_build_elementwise(graph, op, (td_node *[3]){x, y}, TD_BOOL);
}

td_node *td_build_unary(td_graph *graph, td_scalar_op op, td_node *x) {
  return build_with_arity(graph, op, x, NULL, 1);
}

td_node *td_build_binary(td_graph *graph, td_scalar_op op, td_node *x, td_node *y) {
  return build_with_arity(graph, op, x, y, 2);
}

td_node *td_build_select(td_graph *graph, td_node *condition, td_node *if_true, td_node *if_false) {
  return td_build_elementwise(graph, TD_OP_SELECT, (td_node *[]){condition, if_true, if_false},
                              TD_BOOL);
}

td_node *td_build_convert(td_graph *graph, td_node *x, td_dtype dtype) {
  return td_build_elementwise(graph, TD_OP_CONVERT, (td_node *[3]){x}, dtype);
}

td_node *td_build_with_number(td_graph *graph, td_scalar_op op, td_node *x, double number) {
  return td_build_binary(graph, op, x, td_build_like(graph, x, number));
}
