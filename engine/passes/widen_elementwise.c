/* Restates the elementwise ops that have no kernel of their own in terms of those that do. So the
 * thirty element types need few kernels, and none needs the reference evaluator. */
#include "engine/graph/integer_range.h"
#include "engine/passes/widen.h"

/* ---- Conversions ----------------------------------------------------------------------------- */

/* Clears the low bits of an integer, and sets the next if any of them was set. A later rounding to
 * two bits fewer then gives what it would have given at once. */
static td_node *round_to_odd(td_graph *graph, td_node *x, int dropped_bits) {
  if (!x)
    return NULL;
  td_node *dropped = td_build_integer(graph, &x->type, (INT64_C(1) << dropped_bits) - 1);
  td_node *kept = td_build_integer(graph, &x->type, -(INT64_C(1) << dropped_bits));
  td_node *carry =
      td_build_binary(graph, TD_OP_ADD, td_build_binary(graph, TD_OP_AND, x, dropped), dropped);
  return td_build_binary(graph, TD_OP_AND, td_build_binary(graph, TD_OP_OR, x, carry), kept);
}

static td_node *bitcast(td_graph *graph, td_node *x, td_dtype dtype) {
  return td_build_elementwise(graph, TD_OP_BITCAST, &x, dtype);
}

static td_node *integer_to_odd_f64(td_graph *graph, td_node *x) {
  td_node *nearest = td_build_convert(graph, x, TD_F64);
  if (td_dtypes[x->type.dtype].bits < 64)
    return nearest;
  td_node *is_exact =
      td_build_with_number(graph, TD_OP_LT, td_build_unary(graph, TD_OP_ABS, nearest), 0x1p53);
  return td_build_select(graph, is_exact, nearest,
                         td_build_convert(graph, round_to_odd(graph, x, 11), TD_F64));
}

/* An f32 that rounds to the narrow type as x does. 13 digits are two more than any such type has,
 * and are few enough for the subnormals of f32 to hold where bf16 has its own. */
static td_node *on_way_to_narrow(td_graph *graph, td_node *x, td_dtype narrow) {
  enum { F32_DIGITS = 24, F64_DIGITS = 53, KEPT_DIGITS = 13 };
  td_dtype from = x->type.dtype;
  bool has_wide_range = td_dtypes[narrow].exponent_bits == td_dtypes[TD_F32].exponent_bits;
  /* In the other types, an integer that f32 must round is too large anyway. */
  if (td_dtype_is(from, TD_BITS) && has_wide_range &&
      !td_range_is_within(td_range_of_integers(x), 1 << F32_DIGITS))
    x = integer_to_odd_f64(graph, x);
  else if (from != TD_F64)
    return td_build_convert(graph, x, TD_F32);
  if (narrow == TD_F8E8M0FNU) /* which has no zero, and gives all tiny numbers its smallest */
    x = td_build_select(graph, td_build_with_number(graph, TD_OP_GT, x, 0),
                        td_build_with_number(graph, TD_OP_MAX, x, 0x1p-127), x);
  td_node *odd = round_to_odd(graph, bitcast(graph, x, TD_U64), F64_DIGITS - KEPT_DIGITS);
  return td_build_convert(graph, bitcast(graph, odd, TD_F64), TD_F32);
}

td_node *td_convert_by_kernels(td_rewriter *rewriter, td_node *x, td_dtype dtype) {
  td_graph *graph = rewriter->graph;
  td_dtype from = x ? x->type.dtype : dtype;
  if (from == dtype || rewriter->on_reference ||
      td_find_elementwise(rewriter->kernels, TD_OP_CONVERT, from, dtype))
    return td_build_convert(graph, x, dtype);
  if (td_dtype_is(from, TD_COMPLEX))
    return td_convert_by_kernels(rewriter, td_build_unary(graph, TD_OP_REAL, x), dtype);
  if (td_dtype_is(dtype, TD_COMPLEX)) {
    td_node *real = td_convert_by_kernels(rewriter, x, td_dtype_part(dtype));
    return td_build_binary(graph, TD_OP_COMPLEX, real, td_build_like(graph, real, 0));
  }
  if (td_is_narrow_float(dtype))
    x = on_way_to_narrow(graph, x, dtype);
  else if (td_is_narrow_float(from))
    x = td_build_convert(graph, x, TD_F32);
  return td_build_convert(graph, x, dtype);
}

/* ---- The order of complex numbers: by real parts, and then by imaginary ones ----------------- */

static td_node *compare_parts(td_graph *graph, td_scalar_op op, td_scalar_op part, td_node *z,
                              td_node *w) {
  return td_build_binary(graph, op, td_build_unary(graph, part, z), td_build_unary(graph, part, w));
}

static td_node *compare_complex(td_graph *graph, td_scalar_op op, td_node *z, td_node *w) {
  td_node *tied = compare_parts(graph, TD_OP_EQ, TD_OP_REAL, z, w);
  return td_build_select(graph, tied, compare_parts(graph, op, TD_OP_IMAG, z, w),
                         compare_parts(graph, op, TD_OP_REAL, z, w));
}

/* Of two that have no order, this takes z if it holds a NaN, and otherwise w. */
static td_node *pick_complex(td_graph *graph, td_scalar_op op, td_node *z, td_node *w) {
  td_node *z_wins = compare_complex(graph, op == TD_OP_MAX ? TD_OP_GE : TD_OP_LE, z, w);
  td_node *w_wins = compare_complex(graph, op == TD_OP_MAX ? TD_OP_LT : TD_OP_GT, z, w);
  td_node *z_is_nan = compare_complex(graph, TD_OP_NE, z, z);
  td_node *otherwise = td_build_select(graph, z_is_nan, z, w);
  return td_build_select(graph, z_wins, z, td_build_select(graph, w_wins, w, otherwise));
}

/* ---- The rule -------------------------------------------------------------------------------- */

/* Whether node is the one op of a plain combiner. That is left as it is, so that td_widen_reduction
 * can still recognise it. */
static bool combines_parameters(const td_node *node) {
  return node->type.rank == 0 && node->operand_count == 2 && node->graph && node->graph->parent &&
         node->operands[0]->kind == TD_NODE_PARAMETER &&
         node->operands[1]->kind == TD_NODE_PARAMETER;
}

/* f32 has over twice the digits of the narrow types, so arithmetic rounds as if done in them.
 * f8E8M0FNU needs more range, since it has no zero for a result that vanishes. */
static td_node *compute_wider(td_rewriter *rewriter, const td_node *node) {
  td_dtype dtype = node->operands[0]->type.dtype == TD_F8E8M0FNU ? TD_F64 : TD_F32;
  td_node *operands[3];
  for (size_t i = 0; i < node->operand_count; i++)
    operands[i] = td_widen(rewriter, node->operands[i], dtype);
  td_node *wide = td_build_elementwise(rewriter->graph, node->op, operands, dtype);
  return td_convert_by_kernels(rewriter, wide, node->type.dtype);
}

td_node *td_widen_elementwise(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  td_node *x = node->operands[0];
  td_dtype dtype = x->type.dtype;
  if (node->op == TD_OP_CONVERT)
    return td_convert_by_kernels(rewriter, x, node->type.dtype);
  if (td_depends_on_format(node->op) || (rewriter->on_reference && combines_parameters(node)))
    return NULL;
  if (node->op == TD_OP_IMAG && td_dtype_is(dtype, TD_FLOAT))
    return td_build_like(graph, x, 0);
  if (dtype == TD_BF16 || dtype == TD_F16)
    return compute_wider(rewriter, node);
  if (rewriter->on_reference)
    return NULL;
  if (td_is_narrow_float(dtype) && td_dtypes[dtype].bits == 8)
    return compute_wider(rewriter, node);
  if (td_dtype_is(dtype, TD_COMPLEX) && node->type.dtype == TD_BOOL)
    return compare_complex(graph, node->op, x, node->operands[1]);
  if (td_dtype_is(dtype, TD_COMPLEX) && (node->op == TD_OP_MAX || node->op == TD_OP_MIN))
    return pick_complex(graph, node->op, x, node->operands[1]);
  return NULL;
}
