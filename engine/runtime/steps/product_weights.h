/* The right side of a product, packed into the panels that its method multiplies. */
#ifndef TD_RUNTIME_STEPS_PRODUCT_WEIGHTS_H
#define TD_RUNTIME_STEPS_PRODUCT_WEIGHTS_H

#include "engine/kernels/product_method.h"
#include "engine/runtime/planner.h"

/* What quantised weights are made of: a parameter for each td_code_stage, and the codes. */
typedef size_t td_weights_plane;
enum { TD_CODES = TD_STAGE_COUNT, TD_PLANE_COUNT };

/* `items` matrices of terms by columns, one after another. Each is its panels, left to right. */
typedef struct {
  const td_product_method *method;
  size_t items, terms, columns;
  size_t padded_columns;            /* a multiple of the method's column_step */
  size_t panel_width;               /* the method's, unless the weights are only looked up */
  size_t element_size, column_size; /* in bytes */
  size_t term_step;                 /* a block starts at a multiple of this */
  td_code_format format;            /* if the method takes codes */
  bool goes_straight_to_tiles;      /* it is never widened, and would gain nothing by streaming */

  /* Only for a stand-in. */
  td_weights_plane plane; /* the one to unpack, if the method takes codes */
  td_dtype is_exact_in;   /* a float type seen to hold all that was packed, with no NaN; or bool */

  const td_buffer *buffer;
  const void *upcoming; /* the next product's constant weights, or NULL */
} td_packed_weights;

/* Packs weights now if they are constant, and else adds a step that does so in each run. weights is
 * [batch..., terms, columns], or [terms, groups * columns]. It may be NULL after a builder failed.
 *
 * packed->method may differ from method, once the weights' values are known. It has the same tiles.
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

/* The geometry of weights of such a shape, except what depends on the format of codes. */
td_packed_weights td_describe_weights(const td_product_method *method, const td_type *weights,
                                      size_t groups);

/* Adds to a key all that the geometry depends on, so that methods that pack alike can share. */
td_fingerprint td_packing_key(const td_packed_weights *packed, td_fingerprint key);

/* What a view of some shape reads of its source for the panel that starts at a column. */
td_matrix td_panel_source(const td_packed_weights *packed, const td_type *shape,
                          const td_view *view, const void *source, size_t item, size_t column);

static inline size_t td_panel_count(const td_packed_weights *packed) {
  return td_divide_up(packed->columns, packed->panel_width);
}

/* The columns of the panel that starts at a column, without its padding and with it. */
static inline size_t td_panel_columns(const td_packed_weights *packed, size_t column) {
  return td_min(packed->columns - column, packed->panel_width);
}

static inline size_t td_padded_panel_columns(const td_packed_weights *packed, size_t column) {
  return td_min(packed->padded_columns - column, packed->panel_width);
}

/* Where that panel starts, in bytes. */
static inline size_t td_panel_offset(const td_packed_weights *packed, size_t item, size_t column) {
  return (item * packed->padded_columns + column) * packed->column_size;
}

/* Some neighbouring terms of the panel that starts at a column. */
typedef struct {
  size_t item, column, first_term, terms;
} td_weights_block;

/* The bytes that so many terms take in so many columns. For codes that is a little less, unless the
 * terms are whole groups. */
static inline size_t td_weights_size(const td_packed_weights *packed, size_t terms,
                                     size_t columns) {
  const td_code_format *format = &packed->format;
  if (!packed->method->takes_codes)
    return terms * columns * packed->element_size;
  size_t headers = td_quotient(terms, format->group_terms) * format->header_size;
  return (headers + terms * format->bits / 8) * columns;
}

/* Where a block starts, in bytes; for codes, just before that. */
static inline size_t td_block_offset(const td_packed_weights *packed, td_weights_block block) {
  return td_panel_offset(packed, block.item, block.column) +
         td_weights_size(packed, block.first_term, td_padded_panel_columns(packed, block.column));
}

/* Runs the method's kernel on a block of panels, and sets the call's weights to do so. scratch has
 * td_widening_size bytes. */
void td_multiply_block(const td_packed_weights *packed, const char *panels, td_weights_block block,
                       td_panel_call *call, void *scratch);

/* Whether so many rows should finish each panel before they start the next. Their inputs stay in
 * the cache anyway, and memory is quicker to deliver weights in the order in which they lie. */
bool td_prefers_whole_panels(const td_packed_weights *packed, size_t rows);

/* 0 unless a call may have to widen its block first. */
size_t td_widening_size(const td_packed_weights *packed);

#endif
