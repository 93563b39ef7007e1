/* Contractions and convolutions, with the elementwise ops that follow them.
 *
 * There are four ways to run one: as an indirect matrix product (gemm.h), by Winograd's method
 * (winograd.h), as a depthwise convolution (depthwise.c), or on the nonzeros of a constant
 * (sparse_product.c). Those too thin for any of them are in thin_product.h. Each way has a struct
 * of its own, which starts with the td_product that they share. Like all steps, these live in the
 * plan's arena and do not change once they are planned.
 */
#ifndef TD_RUNTIME_STEPS_PRODUCT_H
#define TD_RUNTIME_STEPS_PRODUCT_H

#include "engine/kernels/product_method.h"
#include "engine/passes/winograd_choice.h"
#include "engine/runtime/steps/map.h"

typedef struct td_product_kind td_product_kind;

/* The parts of a dequantiser that each request computes. The others have no buffer. */
typedef struct {
  td_slot excess, scale, row_scale;
  size_t rows_per_scale; /* neighbouring rows that share one, such as an image's pixels */
} td_dequantiser_slots;

typedef struct {
  td_step step;
  const td_product_kind *kind;
  size_t rows;       /* of one matrix of results. A convolution has a row for each pixel */
  size_t terms;      /* that a sum multiplies, on average */
  bool sums_at_once; /* a task makes whole sums, and so writes each result only once */

  const td_buffer *out;
  size_t out_stride;  /* in elements */
  size_t result_size; /* of one element, in bytes */

  /* The kernel applies these three to its sums while they are still in registers. */
  td_dequantiser dequantiser;
  td_epilogue in_registers;  /* its residual is not set, */
  const td_buffer *residual; /* because each run has its own */
  td_dequantiser_slots computed;

  /* Of the ops that are left after those, the kernel applies all by a narrowing, or else none. */
  const td_narrowing *narrowing;
  const td_map *map;
  bool sums_in_scratch; /* either reads the sums there, rather than in out */

  /* The bytes of a thread's scratch that the kind uses. The map's scratch comes after them. */
  size_t own_scratch_size;
} td_product;

/* Some rows of one matrix. */
typedef struct {
  size_t request, item, first_row, rows;
} td_band;

struct td_product_kind {
  /* Of its steps. Without the second, the kernel applies nothing in registers. */
  const char *name, *name_with_epilogue, *name_with_map;
  size_t size; /* of its struct */
  bool can_sum_in_scratch;
  bool can_store_bf16; /* even from operands in f32, though then with no residual */

  /* Sets rows, sums_at_once and the kind's own fields, and declares the operands' buffers. */
  bool (*plan)(td_planner *planner, const td_node *node, td_product *product);
  /* Is called once the epilogue is planned, and returns own_scratch_size. */
  size_t (*lay_out_scratch)(td_product *product);

  bool (*run)(const td_step *step, const td_frame *frame, td_error *err);
  /* Computes one band on the calling thread, for a chain. NULL if the kind cannot. */
  void (*run_band)(const td_product *product, const td_frame *frame, td_band band, char *scratch);
};

extern const td_product_kind td_gemm_kind, td_convolution_kind, td_depthwise_kind, td_winograd_kind;
extern const td_product_kind td_sparse_kind;

/* Whether a contraction's constant has so few nonzeros that it is quicker to take only those. */
bool td_runs_as_sparse(td_planner *planner, const td_node *node);

/* Whether a node is a convolution that the depthwise kernel takes. */
bool td_runs_as_depthwise(const td_node *node);

/* The method that multiplies a node's matrices. Fills planner->err if there is none. */
const td_product_method *td_plan_method(td_planner *planner, const td_node *node);

/* A product that writes out, with its buffers declared, which is not yet added as a step. */
td_product *td_prepare_product(td_planner *planner, const td_group *group, td_buffer *out);

size_t td_product_scratch_size(const td_product *product);

/* Sets the fields from dequantiser to sums_in_scratch, so that the product computes all of group.
 */
TD_NODISCARD bool td_plan_epilogue(td_planner *planner, const td_group *group, td_product *product,
                                   td_buffer *out);

/* For the results that start at a channel, and at an offset in out. */
static inline td_epilogue td_epilogue_at(const td_product *product, const td_frame *frame,
                                         size_t channel, size_t offset) {
  td_epilogue epilogue = product->in_registers;
  if (epilogue.scale)
    epilogue.scale += channel;
  if (epilogue.bias)
    epilogue.bias += channel;
  if (product->residual && !product->narrowing)
    epilogue.residual = (const float *)td_address(frame, product->residual, 0) + offset;
  return epilogue;
}

#endif
