/* What MLIR's own dialects share with arith: signless integers, and the syntax of scalar ops.
 *
 * A signless integer is held in a signed type, or in a boolean for i1, and each op says how it is
 * to be read. Errors are sticky, as in build.h.
 */
#ifndef TD_DIALECTS_UPSTREAM_ARITH_H
#define TD_DIALECTS_UPSTREAM_ARITH_H

#include "engine/dialects/sizes.h"

typedef enum { TD_AS_SIGNED, TD_AS_UNSIGNED } td_signedness;

/* An integer's value, in a type that says how it was read. Other types stay as they are. */
td_node *td_read_as(td_graph *graph, td_node *x, td_signedness signedness);

/* Converts between any two types. Integers that do not fit lose their high bits, even in an i1. */
td_node *td_cast_as(td_graph *graph, td_node *x, td_dtype dtype, td_signedness signedness);

td_node *td_binary_as(td_graph *graph, td_scalar_op op, td_node *x, td_node *y,
                      td_signedness signedness);

/* Integer division that rounds down, or else up. */
td_node *td_rounded_quotient(td_graph *graph, td_node *x, td_node *y, bool rounds_down);

/* The MAX or MIN that is NaN only if both operands are. */
td_node *td_ignoring_nan(td_graph *graph, td_scalar_op op, td_node *x, td_node *y);

/* Any float as f32 or f64, whichever is the narrower that holds it. */
td_node *td_widen_float(td_graph *graph, td_node *x);

/* `operands flags dictionary :`, and then one type for all, or `types to type`. */
bool td_parse_alike(td_parser *parser, td_op *op);
bool td_parse_cast(td_parser *parser, td_op *op);

/* The same with the operands' type, for a result that is its booleans or its real parts. */
bool td_parse_test(td_parser *parser, td_op *op);
bool td_parse_part(td_parser *parser, td_op *op);

TD_NODISCARD bool td_add_index_result(td_parser *parser, td_op *op);

/* As td_verify_contract, and refuses a rounding mode other than the usual one. */
bool td_verify_scalar_op(td_site *site);

/* All but the rounding mode only permit a compiler to do something. */
#define TD_SCALAR_FLAGS "fastmath overflowFlags isExact nonNeg roundingmode"

/* The row of an op with one result. takes and gives are a contract's letters. */
#define TD_SCALAR_ROW(...) TD_SCALAR_ROW_WITH(TD_SCALAR_FLAGS, __VA_ARGS__)
#define TD_SCALAR_ROW_WITH(names, name, arity, takes, gives, syntax, lower, variant)              \
  {                                                                                               \
    name, NULL, arity, 1, 0, lower, variant, .parse = (syntax), .verify = td_verify_scalar_op,    \
                                             .contract = takes "+ -> " gives,                     \
                                             .attributes = (names), .match_sizes = td_sizes_alike \
  }

/* The same where all values have one type: with its own function, and as a td_scalar_op. */
#define TD_ALIKE_ROW(name, arity, holds, lower, variant) \
  TD_SCALAR_ROW(name, arity, holds, holds, td_parse_alike, lower, variant)
#define TD_PLAIN_ROW(name, arity, holds, op) \
  TD_ALIKE_ROW(name, arity, holds, td_lower_scalar_op, TD_OP_##op)

/* ---- Lists of indices, in which some are numbers and the others operands --------------------- */

#define TD_IS_OPERAND INT64_MIN

/* `[4, %size]`. The attribute gets the numbers, with TD_IS_OPERAND in each operand's place. */
TD_NODISCARD bool td_parse_index_list(td_parser *parser, td_op *op, const char *attribute);

/* The same between other brackets. */
TD_NODISCARD bool td_parse_indices_in(td_parser *parser, td_op *op, const char *attribute,
                                      const char *opening, const char *closing);

/* Reads a list of count entries as i64 scalars. It takes operands from *next on. */
TD_NODISCARD bool td_get_index_list(td_site *site, const char *attribute, size_t count,
                                    size_t *next, td_node **entries);

/* As td_known_integers, for scalars. */
TD_NODISCARD bool td_known_scalars(td_site *site, td_node *const *scalars, size_t count,
                                   int64_t *integers);

/* ---- Affine expressions ---------------------------------------------------------------------- */

td_node *td_build_affine(td_graph *graph, const td_affine *expression, td_node *const *dimensions,
                         td_node *const *symbols);

#endif
