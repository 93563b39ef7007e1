/* The right side of a product, packed into the panels that its method multiplies. */
#ifndef TD_RUNTIME_STEPS_PRODUCT_WEIGHTS_H
#define TD_RUNTIME_STEPS_PRODUCT_WEIGHTS_H

#include "engine/runtime/planner.h"

/* `items` matrices of terms by columns, one after another. Each is its panels, left to right. */
typedef struct {
  const td_product_method *method;
  size_t items, terms, columns;
  size_t padded_columns; /* a multiple of the method's column_step */
  size_t element_size;
  const td_buffer *buffer;
  const void *upcoming; /* the next product's constant weights, or NULL */
} td_packed_weights;

/* Packs weights now if they are constant, and else adds a step that does so in each run. weights is
 * [batch..., terms, columns], or [terms, groups * columns]. It may be NULL after a builder failed.
 *
 * packed must live as long as the plan, because planning the next product sets its `upcoming`. */
TD_NODISCARD bool td_plan_weights(td_planner *planner, const td_product_method *method,
                                  td_node *weights, size_t groups, td_origin origin,
                                  td_packed_weights *packed);

/* Packs one constant matrix that runs seldom read, so it does not count among the plan's weights.
 */
const void *td_plan_spare_weights(td_planner *planner, const td_product_method *method,
                                  td_node *weights);

/* Undoes the packing of a view of some shape: writes each element where the view reads source. */
void td_unpack_weights(const td_packed_weights *packed, const void *panels, const td_type *shape,
                       const td_view *view, void *source);

/* The columns of the panel that starts at a column, without its padding and with it. */
static inline size_t td_panel_columns(const td_packed_weights *packed, size_t column) {
  return td_min(packed->columns - column, packed->method->panel_width);
}

static inline size_t td_padded_panel_columns(const td_packed_weights *packed, size_t column) {
  return td_min(packed->padded_columns - column, packed->method->panel_width);
}

/* Where that panel starts, in bytes. */
static inline size_t td_panel_offset(const td_packed_weights *packed, size_t item, size_t column) {
  return (item * packed->padded_columns + column) * packed->terms * packed->element_size;
}

#endif
