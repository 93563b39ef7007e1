/* What the files of the linalg dialect share.
 *
 * Nearly every op is "structured": a nest of loops, a subscript for each axis of each operand, and
 * a scalar body that makes the next value of each output's element. linalg.generic spells those
 * out and a named op has them in its row, but from there both are lowered by the same code.
 */
#ifndef TD_DIALECTS_LINALG_LINALG_H
#define TD_DIALECTS_LINALG_LINALG_H

#include "engine/dialects/nest.h"
#include "engine/dialects/registry.h"
#include "engine/dialects/upstream/arith.h"

/* ---- Syntax ---------------------------------------------------------------------------------- */

/* `ins(operands : types) outs(operands : types)`, of which either may be absent. *inputs is the
 * number of the former. */
TD_NODISCARD bool td_parse_ins_and_outs(td_parser *parser, td_op *op, size_t *inputs);

/* An optional `-> types`, which must have a type for each output. */
TD_NODISCARD bool td_parse_outputs(td_parser *parser, td_op *op, size_t inputs);

/* The form of a named op: maps, attributes, ins, outs and results. */
bool td_parse_named_op(td_parser *parser, td_op *op);

/* ---- Describing a structured op -------------------------------------------------------------- */

/* A set with one bit for each loop. */
typedef uint32_t td_loops;

static inline bool td_has_loop(td_loops set, int64_t loop) {
  return set >> loop & 1;
}

static inline td_axes td_list_loops(td_loops set) {
  td_axes loops = {0};
  for (; set; set &= set - 1)
    td_push_axis(&loops, __builtin_ctz(set));
  return loops;
}

typedef struct {
  td_loops loops; /* those that it depends on */
  td_linear linear;
  const td_affine *expression; /* NULL if linear says it all */
} td_subscript;

/* Runs within the nest. It is given an element of each operand, and yields one for each output. */
typedef bool td_body_fn(td_site *site, td_node *const *elements, td_node **yielded);

/* The operands are the site's: inputs, and then an output for each result. */
typedef struct {
  td_site *site;
  size_t input_count;
  td_subscript **subscripts; /* for each operand, one for each axis */
  td_type shape;             /* its rank is the number of loops; the sizes follow from operands */
  td_body_fn *body;
  td_node *lengths[TD_MAX_RANK]; /* of the loops whose size depends on data; see length.h */
} td_structured;

/* Starts a description with no loops, and every subscript 0. An op that has a region has that for
 * its body, as a named op does in the generic form. */
TD_NODISCARD bool td_start_structured(td_site *site, td_body_fn *body, td_structured *op);

/* Adds step times a loop's index to a subscript, and the loop to the nest if it is new. */
void td_add_to_subscript(td_structured *op, size_t operand, int axis, int loop, int64_t step);

/* These set all subscripts: from the attribute indexing_maps, or each axis to its own loop. */
TD_NODISCARD bool td_index_by_maps(td_structured *op);
TD_NODISCARD bool td_index_alike(td_structured *op);

TD_NODISCARD bool td_check_rank(td_site *site, size_t operand, int rank);

/* Builds the op and gives its results. */
bool td_give_structured(td_structured *op);

/* Finds the lengths of the loops, and gives the results theirs. Afterwards the axes that one loop
 * runs along have the same capacity. */
void td_match_loop_lengths(td_structured *op);

/* The loops that have a length. */
td_loops td_masked_loops(const td_structured *op);

/* The loop, if a subscript is nothing but its index. Otherwise -1. */
int td_bare_loop(const td_subscript *subscript);

/* The element of an input, converted to the output's type. */
td_node *td_cast_element(td_site *site, td_node *element, td_signedness signedness);

/* What the attribute "cast" says. */
td_signedness td_get_cast(td_site *site, td_signedness absent);

/* With allows_empty_rows, a row that is -infinity throughout gives zeros instead of NaN. */
td_node *td_build_softmax(td_graph *graph, td_node *x, int64_t axis, bool allows_empty_rows);

/* ---- Raising --------------------------------------------------------------------------------- */

/* The body, lowered at all points at once. An output element that is visited more than once has no
 * single value to start from, so the body is given a marker for it: a node that stands for the
 * accumulator and is never computed. To raise the body is to match what was built on the marker
 * against the patterns of sums, pools and the like. */
typedef struct {
  const td_structured *op;
  td_graph *graph;
  td_node **elements, **yielded;
  td_node **starts;    /* for each output that only its absent loops revisit; else NULL */
  size_t first_new_id; /* no older node depends on a marker */
} td_lowered_body;

td_node *td_build_marker(td_graph *graph, td_dtype dtype);
bool td_depends_on_marker(const td_lowered_body *lowered, td_node *value);

/* The loops that none of an operand's subscripts depend on. */
td_loops td_absent_loops(const td_structured *op, size_t operand);

/* The nest's shape, with size 1 for these loops. */
td_type td_shape_without(const td_type *shape, td_loops loops);

/* Whether an output's next value is its last one, op a term that depends on no marker. */
bool td_find_accumulation(const td_lowered_body *lowered, size_t output, td_scalar_op *op,
                          td_node **term);

/* Whether making a value at every point of shape would take far more memory than the operands. */
bool td_is_too_wide(const td_structured *op, const td_type *shape);

/* Each of the following returns NULL, without failing, if the body is not what it looks for. Values
 * have the nest's shape, and results have size 1 along the loops in `over`. */

/* The final value of an output that has a start, over its absent loops. */
td_node *td_raise_reduction(const td_lowered_body *lowered, size_t output);

/* The sum of a product: a convolution, or else a contraction. */
td_node *td_raise_product(const td_lowered_body *lowered, td_node *term, td_loops over);

/* A window that slides over one input, and combines its terms with the scalar initial. */
td_node *td_raise_pool(const td_lowered_body *lowered, td_scalar_op op, td_node *term,
                       td_loops over, td_node *initial);

#endif
