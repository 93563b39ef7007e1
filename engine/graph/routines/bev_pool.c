/* BEVDet's pooling of image features into a bird's-eye view. Each row of the result first gets a
 * linked list of the intervals that add to it. A thread then computes whole rows, so sums have one
 * order and need no locks, whatever the indices are. */
#include <string.h>

#include "engine/base/error.h"
#include "engine/graph/intern.h"
#include "engine/graph/routines/batch.h"
#include "engine/graph/routines/blend.h"
#include "engine/graph/routines/perception.h"

/* Intervals are counted from 1 here, and 0 ends a list. */
typedef struct {
  size_t *first; /* for each row */
  size_t *next;  /* for each interval */
} interval_lists;

static size_t length_of(const td_tensor *tensor) {
  return (size_t)tensor->type.dims[0];
}

/* A negative index wraps round to a huge one, which every check of bounds then refuses. */
static inline size_t index_at(const td_tensor *indices, size_t at) {
  return (size_t)(indices->type.dtype == TD_I32 ? ((const int32_t *)indices->data)[at]
                                                : ((const int64_t *)indices->data)[at]);
}

/* How many of an interval's points exist. */
static size_t points_in(const td_tensor *in, size_t interval) {
  size_t points = length_of(&in[TD_BEV_ROW_INDICES]);
  size_t start = index_at(&in[TD_BEV_STARTS], interval);
  size_t length = index_at(&in[TD_BEV_LENGTHS], interval);
  return start >= points || length > INT64_MAX ? 0 : td_min(length, points - start);
}

static void pool_row(const td_routine_call *call, const void *context, size_t row,
                     size_t thread_index) {
  (void)thread_index;
  const interval_lists *lists = context;
  const td_tensor *in = call->inputs, *features = &in[TD_BEV_FEATURES];
  size_t columns = (size_t)features->type.dims[1];
  size_t row_bytes = columns * td_dtype_size(features->type.dtype);
  td_blend blend = {
      .points = 1, .columns = columns, .out = (char *)call->outputs->data + row * row_bytes};
  td_terms terms;
  terms.dtype = features->type.dtype;
  terms.count = 0;
  for (size_t link = lists->first[row]; link; link = lists->next[link - 1]) {
    size_t start = index_at(&in[TD_BEV_STARTS], link - 1), end = start + points_in(in, link - 1);
    for (size_t point = start; point < end; point++) {
      size_t depth = index_at(&in[TD_BEV_DEPTH_INDICES], point);
      size_t feature = index_at(&in[TD_BEV_FEATURE_INDICES], point);
      if (depth < length_of(&in[TD_BEV_DEPTHS]) && feature < length_of(features))
        td_add_term(&terms, (const char *)features->data + feature * row_bytes,
                    td_real_at(&in[TD_BEV_DEPTHS], depth));
      if (terms.count == TD_BLEND_TERMS) {
        td_blend_terms(call->kernels, &terms, blend);
        blend.resume = true;
      }
    }
  }
  td_blend_terms(call->kernels, &terms, blend);
}

static bool run_bev_pool(const td_routine_call *call, td_error *err) {
  const td_tensor *in = call->inputs;
  size_t rows = length_of(call->outputs), points = length_of(&in[TD_BEV_ROW_INDICES]), covered = 0;
  interval_lists lists = {call->scratch, (size_t *)call->scratch + rows};
  memset(lists.first, 0, rows * sizeof *lists.first);
  for (size_t interval = length_of(&in[TD_BEV_STARTS]); interval-- > 0;) {
    size_t count = points_in(in, interval);
    size_t row =
        count ? index_at(&in[TD_BEV_ROW_INDICES], index_at(&in[TD_BEV_STARTS], interval)) : rows;
    if (row >= rows)
      continue;
    covered += count;
    if (covered > points)
      return td_fail_at(err, TD_INVALID, call->node->origin.location,
                        "%s: the intervals overlap: they cover more than the %zu points there are",
                        call->node->origin.op, points);
    lists.next[interval] = lists.first[row];
    lists.first[row] = interval + 1;
  }
  size_t cost = (1 + covered / td_max(rows, 1)) * (16 + (size_t)call->outputs->type.dims[1]);
  return td_for_each_item(call, rows, cost, pool_row, &lists, err);
}

static size_t interval_lists_size(const td_node *node, size_t threads) {
  (void)threads;
  return (size_t)(node->result_types->dims[0] + node->operands[TD_BEV_STARTS]->type.dims[0]) *
         sizeof(size_t);
}

static const td_routine bev_pool_routine = {"bev_pool", run_bev_pool, interval_lists_size};

static bool check_indices(td_graph *graph, const char *what, td_node *const *lists, size_t count) {
  for (size_t i = 0; i < count; i++) {
    const td_type *type = &lists[i]->type;
    if (!td_require(graph,
                    type->rank == 1 && td_same_shape(type, &lists[0]->type) &&
                        (type->dtype == TD_I32 || type->dtype == TD_I64),
                    "the %s must be vectors of one length, not %s and %s", what,
                    td_shape_text(&lists[0]->type).text, td_shape_text(type).text))
      return false;
  }
  return true;
}

td_node *td_build_bev_pool(td_graph *graph, td_node *const *operands, int64_t rows) {
  if (!td_check_values(graph, operands, TD_BEV_OPERAND_COUNT))
    return NULL;
  const td_type *depths = &operands[TD_BEV_DEPTHS]->type;
  const td_type *features = &operands[TD_BEV_FEATURES]->type;
  td_type type = {features->dtype, 2, {rows, features->dims[1]}};
  if (!td_require(graph,
                  depths->rank == 1 && features->rank == 2 && depths->dtype == features->dtype &&
                      td_can_blend(depths->dtype),
                  "cannot pool %s by %s", td_type_text(features).text, td_type_text(depths).text) ||
      !check_indices(graph, "ranks", operands + TD_BEV_DEPTH_INDICES, 3) ||
      !check_indices(graph, "intervals' starts and lengths", operands + TD_BEV_STARTS, 2))
    return NULL;
  td_routine_spec spec = {&bev_pool_routine, .operands = operands,
                          .operand_count = TD_BEV_OPERAND_COUNT, .result_types = &type,
                          .result_count = 1};
  return td_build_result(graph, td_build_routine(graph, &spec), 0);
}
