/* Contractions and convolutions that are too thin to pack, as one product of strided tensors.
 *
 * thin_contraction.c and thin_convolution.c choose a form of kernel and say where everything lies.
 * thin_product.c cuts that up into tasks, and runs it.
 */
#ifndef TD_RUNTIME_STEPS_THIN_PRODUCT_H
#define TD_RUNTIME_STEPS_THIN_PRODUCT_H

#include "engine/kernels/product_kernels.h"
#include "engine/runtime/planner.h"

/* The node's two operands, and its result. */
enum { TD_THIN_LHS, TD_THIN_RHS, TD_THIN_OUT, TD_THIN_TENSORS };

/* An axis of the result. Strides and offsets here are in elements. */
typedef struct {
  int64_t size, strides[TD_THIN_TENSORS];
} td_thin_axis;

typedef struct {
  const td_buffer *buffer;
  int64_t offset;
  int64_t term_stride;           /* where the terms are evenly spaced; otherwise: */
  const ptrdiff_t *term_offsets; /* one for each, in the plan's arena */
} td_thin_operand;

typedef struct {
  td_thin_form form;
  bool is_swapped; /* the kernel's left operand is the node's second */
  td_thin_operand operands[2];
  td_thin_axis axes[TD_MAX_RANK + 1];
  int rank, row_axis, column_axis; /* the kernel's right operand is the same in every row */
} td_thin_layout;

/* These declare the operands' buffers, and may first add steps that rearrange them. */
TD_NODISCARD bool td_lay_out_thin_contraction(td_planner *planner, const td_node *node,
                                              size_t lanes, td_thin_layout *layout);
TD_NODISCARD bool td_lay_out_thin_convolution(td_planner *planner, const td_node *node,
                                              td_thin_layout *layout);

#endif
