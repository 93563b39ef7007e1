/* Recognises constants that a program dequantises, as
 *
 *   (convert(codes) - zero point) * scale + minimum
 *
 * with any stage left out, and any views and float conversions in between. The codes are any
 * expression of small integers, so it does not matter how the program unpacks them.
 */
#ifndef TD_GRAPH_QUANTISED_H
#define TD_GRAPH_QUANTISED_H

#include "engine/graph/integer_range.h"
#include "engine/kernels/code_format.h"

enum { TD_MOST_QUANTISED_VIEWS = 8 };

typedef struct {
  td_node *node;     /* NULL for a stage that is left out */
  size_t view_count; /* that lie between it and the whole value */
  bool is_negated;
  td_dtype rounds_to; /* the result of its stage: f32, f16 or bf16 */
} td_quantised_part;

typedef struct {
  const td_node *value;
  const td_node *views[TD_MOST_QUANTISED_VIEWS]; /* the outermost first */
  td_quantised_part codes, parameters[TD_STAGE_COUNT];
  td_integer_range range; /* of the codes, which are at most 256 different ones */
} td_quantised;

/* Whether a value is a constant of floats, and not so small that it may as well be f32. */
bool td_may_hold_codes(const td_node *value);

bool td_find_quantised(const td_node *value, td_quantised *found);

/* A part in the shape of the whole value, not yet negated. It fails as a builder does. */
td_node *td_build_quantised_part(td_graph *graph, const td_quantised *whole,
                                 const td_quantised_part *part);

/* The low byte of each code, in a type of one byte, and computed without a wider copy. */
td_node *td_build_code_bytes(td_graph *graph, td_node *codes);

/* For weights of [batch..., terms, columns]: the largest group of terms within which every
 * parameter is the same by construction, or 0 if the format has no such group. */
size_t td_find_group_terms(td_graph *graph, const td_quantised *whole);

/* Whether a gather takes whole rows along its table's first axis, and lists them in order. */
bool td_gathers_rows(const td_node *gather);

/* Whether a node is such a gather from a quantised table, at indices known only at run time. */
bool td_is_lookup(const td_node *node);

#endif
