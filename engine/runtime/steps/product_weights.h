/* The right side of a product, packed into the panels that its method multiplies. */
#ifndef TD_RUNTIME_STEPS_PRODUCT_WEIGHTS_H
#define TD_RUNTIME_STEPS_PRODUCT_WEIGHTS_H

#include "engine/kernels/product_method.h"
#include "engine/runtime/planner.h"

/* `items` matrices of terms by columns, one after another. Each is its panels, left to right. */
typedef struct {
  const td_product_method *method;
  size_t items, terms, columns;
  size_t padded_columns; /* a multiple of the method's column_step */
  size_t element_size;
  size_t term_step;   /* a block starts at a multiple of this */
  td_block_fn *widen; /* if the method widens its weights */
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

/* Some neighbouring terms of the panel that starts at a column. */
typedef struct {
  size_t item, column, first_term, terms;
} td_weights_block;

/* Where it starts, in bytes. */
static inline size_t td_block_offset(const td_packed_weights *packed, td_weights_block block) {
  return td_panel_offset(packed, block.item, block.column) +
         block.first_term * td_padded_panel_columns(packed, block.column) * packed->element_size;
}

/* The bytes that so many terms take in so many columns. */
static inline size_t td_weights_size(const td_packed_weights *packed, size_t terms,
                                     size_t columns) {
  return terms * columns * packed->element_size;
}

/* Runs the method's kernel on a block of panels, and sets the call's weights to do so. scratch has
 * td_widening_size bytes. */
void td_multiply_block(const td_packed_weights *packed, const char *panels, td_weights_block block,
                       td_panel_call *call, void *scratch);

/* 0 unless each call has to widen its block first. */
size_t td_widening_size(const td_packed_weights *packed);

#endif
