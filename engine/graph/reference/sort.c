/* The reference evaluator's sort. It is a merge sort, which is stable, and stays in bounds even if
 * the comparator is not an order. */
#include "engine/graph/reference/nodes.h"

typedef struct {
  td_evaluation *run;
  td_closure *comparator;
  uint8_t takes_right;
  int64_t *order, *spare; /* offsets of the elements along one line */
  size_t length;
} sorter;

static bool compare(sorter *sort, int64_t left, int64_t right) {
  for (size_t i = 0; i < sort->run->node->result_count; i++) {
    sort->comparator->arguments[2 * i] = td_element_at(&sort->run->operands[i], left);
    sort->comparator->arguments[2 * i + 1] = td_element_at(&sort->run->operands[i], right);
  }
  return td_closure_call(sort->comparator, sort->run->err);
}

/* Merges two neighbouring runs of order into spare. */
static bool merge(sorter *sort, size_t start, size_t width) {
  size_t middle = td_min(start + width, sort->length), end = td_min(middle + width, sort->length);
  for (size_t left = start, right = middle, to = start; to < end; to++) {
    sort->takes_right = left == middle;
    if (left < middle && right < end && !compare(sort, sort->order[right], sort->order[left]))
      return false;
    sort->spare[to] = sort->order[sort->takes_right ? right++ : left++];
  }
  return true;
}

static bool sort_line(sorter *sort, int64_t first, int64_t stride) {
  for (size_t i = 0; i < sort->length; i++)
    sort->order[i] = first + (int64_t)i * stride;
  for (size_t width = 1; width < sort->length; width *= 2) {
    for (size_t start = 0; start < sort->length; start += 2 * width)
      if (!merge(sort, start, width))
        return false;
    memcpy(sort->order, sort->spare, sort->length * sizeof *sort->order);
  }
  const td_evaluation *run = sort->run;
  for (size_t source = 0; source < run->node->result_count; source++)
    for (size_t i = 0; i < sort->length; i++)
      td_copy_element(&run->results[source], first + (int64_t)i * stride, &run->operands[source],
                      sort->order[i]);
  return true;
}

bool td_reference_sort(td_evaluation *run) {
  const td_type *type = &run->results->type;
  int64_t strides[TD_MAX_RANK];
  td_row_major_strides(type, strides);
  int64_t length = type->dims[*run->node->axis], stride = strides[*run->node->axis];
  sorter sort = {
      .run = run,
      .comparator = td_open_body(run, 0),
      .order = TD_NEW(&run->arena, int64_t, (size_t)length, run->err),
      .spare = TD_NEW(&run->arena, int64_t, (size_t)length, run->err),
      .length = (size_t)length,
  };
  if (!sort.comparator || !sort.order || !sort.spare)
    return false;
  sort.comparator->results[0] = &sort.takes_right;
  for (int64_t line = 0, lines = (int64_t)td_type_elements(type) / length; line < lines; line++)
    if (!sort_line(&sort, line / stride * stride * length + line % stride, stride))
      return false;
  return true;
}
