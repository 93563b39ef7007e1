/* Sorting by i32 keys, as graph/key_order.h describes. Each line's positions are sorted by one key
 * after another, from the last, and the sources are then read in that order. */
#include "engine/runtime/steps/sort.h"

#include <string.h>

#include "engine/graph/key_order.h"
#include "engine/kernels/radix_sort.h"

enum {
  TASK_ELEMENTS = 1 << 11,
  PART_ENTRIES = 1 << 14,      /* of a long line, for one task */
  LONGEST_TASK_LINE = 1 << 17, /* a line that is longer has its parts sorted by several */
};

typedef struct {
  td_step step;
  const td_kernels *kernels;
  const td_slot *sources, *results;
  size_t count, key_count;
  size_t length, stride, lines; /* of the sorted axis; lines are sorted separately */
  size_t task_lines, line_tasks;
  size_t parts;                       /* of a long line */
  const td_buffer *entries, *buckets; /* likewise */
} sort_step;

/* A line that is being sorted. */
typedef struct {
  const sort_step *step;
  const td_frame *frame;
  size_t request, first; /* the offset of its first element */
  td_sort_list list;
  size_t key;          /* that it is being sorted by */
  int byte;            /* of that key, for a long line */
  td_buckets *buckets; /* for each part of one */
} sort_line;

static void load_keys(const sort_line *line, size_t begin, size_t end) {
  const sort_step *step = line->step;
  const int32_t *keys =
      (const int32_t *)td_slot_address(line->frame, &step->sources[line->key], line->request) +
      line->first;
  td_sort_entry *entries = line->list.entries;
  size_t stride = step->stride;
  bool is_in_order = line->key + 1 == step->key_count;
  for (size_t i = begin; i < end; i++) {
    uint32_t position = is_in_order ? (uint32_t)i : entries[i].position;
    entries[i] = (td_sort_entry){position, keys[position * stride]};
  }
}

/* Inlined with each size as a constant, so that an element is one move. */
static inline __attribute__((always_inline)) void
permute(const sort_line *line, size_t begin, size_t end, char *to, const char *from, size_t size) {
  const td_sort_entry *entries = line->list.entries;
  size_t stride = line->step->stride * size;
  to += line->first * size;
  from += line->first * size;
  for (size_t i = begin; i < end; i++)
    memcpy(to + i * stride, from + entries[i].position * stride, size);
}

/* Keys, and the values beside an argsort's indices, are seldom wanted. */
static bool is_read_later(const td_buffer *buffer) {
  return buffer->life.last > buffer->life.first;
}

static void store_results(const sort_line *line, size_t begin, size_t end) {
  const sort_step *step = line->step;
  for (size_t i = 0; i < step->count; i++) {
    if (!is_read_later(step->results[i].buffer))
      continue;
    size_t size = (size_t)td_dtypes[step->sources[i].type.dtype].size;
    const char *from = td_slot_address(line->frame, &step->sources[i], line->request);
    char *to = td_slot_address(line->frame, &step->results[i], line->request);
    if (size == sizeof(int32_t))
      permute(line, begin, end, to, from, sizeof(int32_t));
    else if (size == sizeof(int64_t))
      permute(line, begin, end, to, from, sizeof(int64_t));
    else
      permute(line, begin, end, to, from, size);
  }
}

/* ---- Whole lines in each task ---------------------------------------------------------------- */

static void sort_lines(void *context, size_t task, size_t thread_index) {
  sort_line line = *(const sort_line *)context;
  const sort_step *step = line.step;
  td_sort_entry *entries = (td_sort_entry *)td_scratch(line.frame, thread_index);
  line.list = (td_sort_list){entries, entries + step->length, step->length};
  line.request = td_quotient(task, step->line_tasks);
  size_t first = td_remainder(task, step->line_tasks) * step->task_lines;
  for (size_t index = first; index < td_min(first + step->task_lines, step->lines); index++) {
    line.first = td_start_of_line(index, step->length, step->stride);
    for (line.key = step->key_count; line.key-- > 0;) {
      load_keys(&line, 0, step->length);
      td_sort_by_key(step->kernels, &line.list);
    }
    store_results(&line, 0, step->length);
  }
}

static bool run_sort(const td_step *base, const td_frame *frame, td_error *err) {
  const sort_step *step = (const sort_step *)base;
  return td_run_tasks(base, frame, frame->requests * step->line_tasks, sort_lines,
                      &(sort_line){.step = step, .frame = frame}, err);
}

/* ---- A part of one line in each task --------------------------------------------------------- */

static size_t end_of_part(const sort_line *line, size_t part) {
  return td_min((part + 1) * PART_ENTRIES, line->list.count);
}

static void count_part(void *context, size_t part, size_t thread_index) {
  (void)thread_index;
  const sort_line *line = context;
  size_t begin = part * PART_ENTRIES, end = end_of_part(line, part);
  if (line->byte == 0)
    load_keys(line, begin, end);
  td_count_buckets(line->list.entries + begin, end - begin, line->byte, &line->buckets[part]);
}

static void move_part(void *context, size_t part, size_t thread_index) {
  (void)thread_index;
  const sort_line *line = context;
  size_t begin = part * PART_ENTRIES;
  td_fill_buckets(line->list.entries + begin, end_of_part(line, part) - begin, line->byte,
                  &line->buckets[part], line->list.spare);
}

static void store_part(void *context, size_t part, size_t thread_index) {
  (void)thread_index;
  store_results(context, part * PART_ENTRIES, end_of_part(context, part));
}

static bool run_parts(sort_line *line, td_task_fn *task, td_error *err) {
  return td_run_tasks(&line->step->step, line->frame, line->step->parts, task, line, err);
}

static bool sort_by_byte(sort_line *line, td_error *err) {
  if (!run_parts(line, count_part, err))
    return false;
  if (!td_place_buckets(line->buckets, line->step->parts, line->list.count))
    return true;
  bool ok = run_parts(line, move_part, err);
  td_exchange_with_spare(&line->list);
  return ok;
}

static bool sort_long_line(sort_line *line, td_error *err) {
  for (line->key = line->step->key_count; line->key-- > 0;)
    for (line->byte = 0; line->byte < TD_KEY_BYTES; line->byte++)
      if (!sort_by_byte(line, err))
        return false;
  return run_parts(line, store_part, err);
}

static bool run_long_sort(const td_step *base, const td_frame *frame, td_error *err) {
  const sort_step *step = (const sort_step *)base;
  td_sort_entry *entries = (td_sort_entry *)td_address(frame, step->entries, 0);
  sort_line line = {.step = step,
                    .frame = frame,
                    .list = {entries, entries + step->length, step->length},
                    .buckets = (td_buckets *)td_address(frame, step->buckets, 0)};
  for (; line.request < frame->requests; line.request++)
    for (size_t index = 0; index < step->lines; index++) {
      line.first = td_start_of_line(index, step->length, step->stride);
      if (!sort_long_line(&line, err))
        return false;
    }
  return true;
}

/* ---- Planning -------------------------------------------------------------------------------- */

static bool plan_tasks(td_planner *planner, sort_step *step) {
  size_t list_size = 2 * step->length * sizeof(td_sort_entry);
  if (step->length <= PART_ENTRIES || step->length * step->key_count <= LONGEST_TASK_LINE) {
    step->task_lines = td_divide_up(TASK_ELEMENTS, step->length);
    step->line_tasks = td_divide_up(step->lines, step->task_lines);
    td_plan_scratch(planner, list_size);
    return true;
  }
  step->step.run = run_long_sort;
  step->parts = td_divide_up(step->length, PART_ENTRIES);
  step->entries = td_plan_temporary(planner, list_size);
  step->buckets = td_plan_temporary(planner, step->parts * sizeof(td_buckets));
  return step->entries && step->buckets;
}

bool td_plan_sort(td_planner *planner, td_node *node) {
  const td_type *type = node->result_types;
  size_t elements = td_type_elements(type), key_count = td_count_sort_keys(node);
  size_t length = (size_t)type->dims[*node->axis];
  if (elements == 0)
    return td_plan_reference(planner, node);
  if (key_count == 0 || length > INT32_MAX)
    return td_plan_merge_sort(planner, node);
  sort_step *step = TD_NEW(planner->arena, sort_step, 1, planner->err);
  if (!step)
    return false;
  int64_t strides[TD_MAX_RANK];
  td_row_major_strides(type, strides);
  double passes = (double)(key_count * TD_KEY_BYTES); /* each reads an entry twice, and writes it */
  *step = (sort_step){.step = {run_sort, "sort", node->origin,
                               .bytes = passes * 3 * sizeof(td_sort_entry) * (double)elements},
                      .kernels = planner->target->kernels,
                      .count = node->result_count,
                      .key_count = key_count,
                      .length = length,
                      .stride = (size_t)strides[*node->axis],
                      .lines = elements / length};
  step->sources = td_plan_read_all(planner, node->operands, step->count);
  step->results = td_plan_write_all(planner, node);
  return step->sources && step->results && plan_tasks(planner, step) &&
         td_plan_add(planner, &step->step);
}
