/* The arithmetic of strided views. A shape's element type plays no part. */
#ifndef TD_GRAPH_VIEW_H
#define TD_GRAPH_VIEW_H

#include "engine/graph/graph.h"

/* The view that reads a whole tensor of this shape in order. */
td_view td_view_in_order(const td_type *shape);

/* Whether a view reads consecutive elements, from its offset on. */
bool td_view_is_dense(const td_type *shape, const td_view *view);

/* The single view that equals outer applied to the result of inner, if there is one. There is none
 * when an axis of outer runs across axes that inner has pulled apart. */
bool td_view_compose(const td_type *outer_shape, const td_view *outer, const td_type *inner_shape,
                     const td_view *inner, td_view *composed);

/* Whether a view is a reshape and a transpose of all of source_elements. If so, order lists its
 * axes as they lie in the source, outermost first. */
bool td_view_is_permutation(const td_type *shape, const td_view *view, size_t source_elements,
                            int64_t order[TD_MAX_RANK]);

/* The elements from start to start + length of each period of a tensor, in row-major order. A slice
 * along one axis is such a stripe. */
typedef struct {
  int64_t period, start, length;
} td_stripe;

/* Whether a view reads one stripe of source_elements, each element once and in any order. */
bool td_view_is_stripe(const td_type *shape, const td_view *view, size_t source_elements,
                       td_stripe *stripe);

/* Any value as a view: a VIEW node's own, or else the whole of the node. */
typedef struct {
  td_node *source;
  td_view view;
} td_viewed;

td_viewed td_as_view(td_node *node);

/* The first node that is no view, even behind views of views that could not be merged. */
const td_node *td_behind_views(const td_node *value);

/* The one element of a constant in which all are the same by construction, or NULL. */
const void *td_splat_element(const td_node *node);

/* The value of a float constant whose elements are all the same by construction. */
bool td_splat_value(const td_node *node, double *value);

/* Whether a value repeats along every axis but one, which may be -1 for none. */
bool td_is_uniform(td_node *value, int varying_axis);

/* f16 or bf16 if an f32 value was converted from that, behind any views; else its own type. */
td_dtype td_converted_from(const td_node *value);

/* The same, but i8 for a constant that is dequantised from integers (quantised.h). */
td_dtype td_widened_from(const td_node *value);

#endif
