/* The ways to multiply matrices. Each is a row of the table in isa/product_methods.c.
 *
 * The left side of a product is its inputs, which are read where they lie. The right side is its
 * weights, which are first packed into panels of neighbouring columns. A kernel multiplies some
 * rows by one panel, a tile of a few rows at a time.
 *
 * Methods are immutable, and their functions may run on any thread.
 */
#ifndef TD_KERNELS_PRODUCT_METHOD_H
#define TD_KERNELS_PRODUCT_METHOD_H

#include "engine/base/scalar_op.h"
#include "engine/kernels/code_format.h"
#include "engine/kernels/panel_call.h"

/* A long sum is made in three levels, so that its rounding error does not grow with its length. The
 * kernel adds up one block of the summed axis from subtotals. Each block is added to the stored
 * sums, and every few blocks those are carried into totals without loss.
 *
 * The three lengths are the most terms that a part may have, and are multiples of depth_step. */
typedef struct {
  size_t subtotal_terms;
  size_t thin_subtotal_terms; /* for few rows or columns, where waiting for memory hides the cost */
  size_t block_terms;
  size_t blocks_per_carry;
  /* Moves each sum into its total, but for what rounding would lose. With is_last, it then adds the
   * total back into the sum. NULL if sums are exact. */
  void (*carry)(void *totals, void *sums, size_t count, bool is_last);
} td_summation;

/* What a kernel needs if it runs on a matrix unit, whose loads cannot follow pointers. */
typedef struct {
  /* A thread multiplies between these two, and must not pause there. */
  void (*acquire)(void);
  void (*release)(void);
  /* Lays a call's inputs side by side, once for all the panels that they will meet. It reads only
   * the call's fields from rows to input_offset. */
  void (*pack_inputs)(void *packed, const td_panel_call *panel);
  size_t (*packed_size)(size_t rows, size_t terms); /* in bytes */
} td_matrix_unit;

typedef struct td_product_method {
  const char *name; /* NULL ends a table */
  td_dtype inputs, weights, sums;
  /* The weights are quantised, and lie as code_format.h says. Their type is then i8 whatever their
   * bits, and there is no pack or unpack. */
  bool takes_codes;
  size_t most_rows; /* in one request of a product with one tap; 0 if it takes any product */

  size_t tile_rows;   /* the kernel takes any number of rows, but is fastest on multiples of this */
  size_t panel_width; /* in columns */
  size_t column_step; /* a narrower panel is padded with zeros to a multiple of this */
  size_t depth_step;  /* the terms of one sum that the kernel takes at once */
  td_summation summation;

  bool (*is_usable)(void); /* on this CPU; NULL if it needs no more than its instruction set */
  double cost;             /* the time of a multiplication, where f32's is 1 */

  /* Fills a panel, whose padded width is given. The rows from any multiple of depth_step on start
   * that many times width elements into it; the order within those steps is the method's own. */
  void (*pack)(void *panel, size_t width, const td_matrix *weights);
  /* Gives back the very bits that were packed, and writes nothing else. */
  void (*unpack)(const void *panel, size_t width, const td_writable_matrix *weights);
  void (*multiply)(const td_panel_call *panel);
  /* If the weights are narrower than the inputs: makes the block that multiply takes. */
  void (*widen)(float *out, const td_narrow_block *block);
  /* Does the work of widen and multiply for few rows and one tap, and may be NULL. On floats it
   * takes only whole panels, and gives the same bits. So it does on codes, in subtotals of
   * td_code_subtotal, unless their format can_scale_sums. The call's weights are the block's start.
   */
  void (*stream)(const td_panel_call *panel, const td_narrow_block *block);
  /* For codes: one column of a block that starts at its panel's first term. */
  void (*widen_column)(float *out, const td_narrow_block *block, size_t column);
  const td_matrix_unit *unit; /* NULL for a kernel on vectors */
} td_product_method;

/* What a method is chosen by. The shape is that of one matrix of one request, so that neither the
 * size of a batch nor the number of threads can change the choice. */
typedef struct {
  td_dtype inputs, weights, sums;
  size_t rows, taps, depth, columns;
  bool can_pad_depth; /* the caller will add zeros up to a multiple of the method's depth_step */
  bool has_codes;
} td_product_form;

static inline bool td_method_is_usable(const td_product_method *method) {
  return !method->is_usable || method->is_usable();
}

/* A rough time, only for comparing methods on the same product. */
double td_method_cost(const td_product_method *method, const td_product_form *form);

/* The cheapest method of a table that takes the product and that this CPU runs, or NULL. */
const td_product_method *td_choose_method(const td_product_method *methods,
                                          const td_product_form *form);

#endif
