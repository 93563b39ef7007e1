/* What the files of the reference evaluator share: one function for each kind of node. */
#ifndef TD_GRAPH_REFERENCE_NODES_H
#define TD_GRAPH_REFERENCE_NODES_H

#include <string.h>

#include "engine/graph/evaluate.h"
#include "engine/graph/reference/closure.h"

/* One node being computed. */
typedef struct {
  const td_node *node;
  const td_tensor *operands, *results;
  td_arena arena; /* freed when the node is done */
  td_timer *timer;
  td_error *err;
} td_evaluation;

TD_NODISCARD bool td_reference_node(const td_node *node, const td_tensor *operands,
                                    const td_tensor *results, td_timer *timer, td_error *err);

/* Apart from control flow and routines, these are called only if the results have elements. */
typedef bool td_reference_fn(td_evaluation *run);

td_reference_fn td_reference_view, td_reference_pad, td_reference_concatenate;
td_reference_fn td_reference_dynamic_slice, td_reference_dynamic_update;
td_reference_fn td_reference_gather, td_reference_scatter;
td_reference_fn td_reference_contract, td_reference_convolve;
td_reference_fn td_reference_reduce, td_reference_window, td_reference_scan, td_reference_sort;

static inline bool td_count_work(td_evaluation *run, size_t work) {
  return td_timer_count(run->timer, work, run->err);
}

static inline td_closure *td_open_body(td_evaluation *run, size_t body) {
  return td_closure_of_body(&run->arena, run->node, body, run->operands, run->timer, run->err);
}

static inline void *td_element_at(const td_tensor *tensor, int64_t offset) {
  return (char *)tensor->data + offset * td_dtypes[tensor->type.dtype].size;
}

static inline void td_copy_element(const td_tensor *to, int64_t to_offset, const td_tensor *from,
                                   int64_t from_offset) {
  memcpy(td_element_at(to, to_offset), td_element_at(from, from_offset),
         td_dtype_size(to->type.dtype));
}

static inline void td_copy_tensor(const td_tensor *to, const td_tensor *from) {
  if (td_type_bytes(&to->type))
    memcpy(to->data, from->data, td_type_bytes(&to->type));
}

static inline int64_t td_strided_offset(int rank, const int64_t *index, const int64_t *strides) {
  int64_t offset = 0;
  for (int axis = 0; axis < rank; axis++)
    offset += index[axis] * strides[axis];
  return offset;
}

/* An element of any integer type as an index. One too large to be signed stays large. */
static inline int64_t td_index_at(const td_tensor *indices, int64_t offset) {
  int64_t index = td_load_integer(indices->type.dtype, td_element_at(indices, offset));
  return index < 0 && td_dtype_is(indices->type.dtype, TD_UNSIGNED) ? INT64_MAX : index;
}

/* The offset of the input element under one tap of the window at position, or -1 if that is
 * padding. The arrays have an entry for each of rank axes. */
int64_t td_window_source(int rank, const td_window_axis *window, const int64_t *dims,
                         const int64_t *position, const int64_t *tap);

/* Combines one element of each of the node's sources into one element of each of its results. */
TD_NODISCARD bool td_combine_into(td_evaluation *run, td_closure *combiner, int64_t result_offset,
                                  const td_tensor *sources, int64_t source_offset);

#endif
