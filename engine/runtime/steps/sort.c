/* Sorting by the plain order of one source. The expand pass restates other comparators so. */
#include <math.h>
#include <string.h>

#include "engine/runtime/steps/steps.h"

typedef struct {
  uint64_t key;
  size_t position;
} sort_entry;

typedef struct {
  td_step step;
  const td_slot *sources, *results;
  size_t count, key_source;
  bool descending;
  size_t length, stride, lines; /* of the sorted axis; lines are sorted separately */
} sort_step;

typedef struct {
  const sort_step *step;
  const td_frame *frame;
} sort_job;

/* A number whose unsigned order is the element's own. */
static uint64_t sort_key(td_dtype dtype, const void *element) {
  const uint64_t top = UINT64_C(1) << 63;
  if (!td_dtype_is(dtype, TD_FLOAT))
    return (uint64_t)td_load_integer(dtype, element) ^ (td_dtype_is(dtype, TD_SIGNED) ? top : 0);
  double value = td_load_float(dtype, element) + 0.0; /* -0 ties with 0 */
  if (isnan(value))
    return UINT64_MAX;
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits & top ? ~bits : bits | top;
}

static void merge(const sort_entry *from, size_t middle, size_t end, sort_entry *to) {
  for (size_t left = 0, right = middle, out = 0; out < end; out++) {
    bool takes_right = left == middle || (right < end && from[right].key < from[left].key);
    to[out] = from[takes_right ? right : left];
    right += takes_right;
    left += !takes_right;
  }
}

/* Stable. Returns whichever of the two arrays ends up sorted. */
static sort_entry *merge_sort(sort_entry *entries, sort_entry *spare, size_t count) {
  for (size_t width = 1; width < count; width *= 2) {
    for (size_t at = 0; at < count; at += 2 * width)
      merge(entries + at, td_min(width, count - at), td_min(2 * width, count - at), spare + at);
    sort_entry *merged = spare;
    spare = entries;
    entries = merged;
  }
  return entries;
}

static void sort_line(void *context, size_t task, size_t thread_index) {
  const sort_job *job = context;
  const sort_step *step = job->step;
  size_t request = task / step->lines;
  size_t line = task % step->lines;
  size_t first = line / step->stride * step->length * step->stride + line % step->stride;

  const td_slot *keys = &step->sources[step->key_source];
  sort_entry *entries = (sort_entry *)td_scratch(job->frame, thread_index);
  for (size_t i = 0; i < step->length; i++) {
    size_t position = first + i * step->stride;
    uint64_t key = sort_key(keys->type.dtype, td_slot_address(job->frame, keys, request) +
                                                  position * td_dtype_size(keys->type.dtype));
    entries[i] = (sort_entry){step->descending ? ~key : key, position};
  }
  entries = merge_sort(entries, entries + step->length, step->length);

  for (size_t source = 0; source < step->count; source++) {
    size_t size = td_dtype_size(step->sources[source].type.dtype);
    const char *from = td_slot_address(job->frame, &step->sources[source], request);
    char *to = td_slot_address(job->frame, &step->results[source], request);
    for (size_t i = 0; i < step->length; i++)
      memcpy(to + (first + i * step->stride) * size, from + entries[i].position * size, size);
  }
}

static bool run_sort(const td_step *base, const td_frame *frame, td_error *err) {
  const sort_step *step = (const sort_step *)base;
  return td_run_tasks(base, frame, frame->requests * step->lines, sort_line,
                      &(sort_job){step, frame}, err);
}

/* Whether the comparator is < or > between the two parameters of one source. */
static bool find_key(const td_node *node, sort_step *step) {
  const td_node *test = node->bodies[0]->results.items[0];
  if (test->kind != TD_NODE_ELEMENTWISE || (test->op != TD_OP_LT && test->op != TD_OP_GT))
    return false;
  const td_node *left = test->operands[0];
  const td_node *right = test->operands[1];
  if (left->kind != TD_NODE_PARAMETER || right->kind != TD_NODE_PARAMETER ||
      !td_dtype_is(left->type.dtype, TD_ORDERED))
    return false;
  step->key_source = (size_t)*left->index / 2;
  step->descending = (test->op == TD_OP_GT) != (*left->index % 2);
  bool are_of_one_source = (*left->index ^ *right->index) == 1; /* 2n and 2n + 1 */
  return are_of_one_source && step->key_source < node->result_count;
}

bool td_plan_sort(td_planner *planner, td_node *node) {
  const td_type *type = node->result_types;
  size_t elements = td_type_elements(type);
  sort_step *step = TD_NEW(planner->arena, sort_step, 1, planner->err);
  if (!step)
    return false;
  if (!find_key(node, step) || elements == 0)
    return td_plan_reference(planner, node);
  int64_t strides[TD_MAX_RANK];
  td_row_major_strides(type, strides);
  step->count = node->result_count;
  step->length = (size_t)type->dims[*node->axis];
  step->stride = (size_t)strides[*node->axis];
  step->lines = elements / step->length;
  step->step = (td_step){run_sort, "sort", node->origin,
                         .bytes = 2 * sizeof(sort_entry) * (double)elements *
                                  log2((double)step->length + 1)};
  step->sources = td_plan_read_all(planner, node->operands, step->count);
  step->results = td_plan_write_all(planner, node);
  td_plan_scratch(planner, 2 * step->length * sizeof(sort_entry));
  return step->sources && step->results && td_plan_add(planner, &step->step);
}
