/* Sorting with any elementwise comparator. Many merges go on in step, each in a lane of its own.
 *
 * The comparisons are those of the reference evaluator's merge sort. So the two agree, and stay in
 * bounds, even if the comparator is not an order.
 */
#include <math.h>
#include <string.h>

#include "engine/base/deadline.h"
#include "engine/passes/combiner.h"
#include "engine/runtime/steps/lanes.h"
#include "engine/runtime/steps/sort.h"

enum {
  TASK_ELEMENTS = 1 << 11,
  ROUNDS_PER_CLOCK_CHECK = 256,
};

typedef struct {
  td_step step;
  const td_slot *operands, *results;
  size_t result_count;
  td_lane_program comparator;   /* is asked whether the right run's head goes before the left's */
  size_t length, stride, lines; /* of the sorted axis; lines are sorted separately */
  size_t task_lines, line_tasks;
} merge_step;

/* Two neighbouring runs of a task's `order`, as far as they are still to be merged. */
typedef struct {
  size_t left, middle, right, end, out;
} merge;

typedef struct {
  const merge_step *step;
  const td_frame *frame;
  size_t request;
  td_lanes comparisons;
  size_t *order, *merged; /* offsets of the elements of the task's lines */
  merge *lanes;
  size_t lane_count, rounds;
  bool is_late;
} merge_task;

/* ---- Comparing ------------------------------------------------------------------------------- */

/* Each source has two parameters, of which the first takes the right run's head. */
static void load_heads(const merge_task *task, size_t parameter) {
  const td_slot *operand = &task->step->operands[parameter / 2];
  const char *source = td_slot_address(task->frame, operand, task->request);
  size_t size = (size_t)td_dtypes[operand->type.dtype].size;
  char *to = td_lane_register(&task->comparisons, parameter);
  for (size_t lane = 0; lane < task->lane_count; lane++) {
    const merge *runs = &task->lanes[lane];
    size_t head = parameter % 2 ? runs->left : runs->right;
    td_copy_lane(to + lane * size, source + task->order[head] * size, size);
  }
}

static void load_captures(const merge_task *task) {
  const merge_step *step = task->step;
  for (size_t i = 2 * step->result_count; i < step->comparator.parameter_count; i++) {
    const td_slot *capture = &step->operands[i - step->result_count];
    task->comparisons.values[i] =
        (td_block_input){td_slot_address(task->frame, capture, task->request), .splat = true};
  }
}

static const uint8_t *compare_heads(const merge_task *task) {
  const merge_step *step = task->step;
  for (size_t parameter = 0; parameter < 2 * step->result_count; parameter++)
    if (step->comparator.is_read[parameter])
      load_heads(task, parameter);
  td_run_lanes(&task->comparisons, task->lane_count);
  return td_lane_result(&task->comparisons, 0).data;
}

/* ---- Merging --------------------------------------------------------------------------------- */

/* Once a run is empty, the other follows as it is. */
static bool has_finished(const merge_task *task, const merge *runs) {
  if (runs->left < runs->middle && runs->right < runs->end)
    return false;
  size_t rest = runs->left < runs->middle ? runs->left : runs->right;
  memcpy(task->merged + runs->out, task->order + rest, (runs->end - runs->out) * sizeof(size_t));
  return true;
}

/* Moves one element in each lane, and frees the lanes that have finished. */
static void run_round(merge_task *task) {
  const uint8_t *takes_right = compare_heads(task);
  for (size_t lane = task->lane_count; lane-- > 0;) {
    merge *runs = &task->lanes[lane];
    size_t head = runs->left + takes_right[lane] * (runs->right - runs->left);
    task->merged[runs->out++] = task->order[head];
    runs->right += takes_right[lane];
    runs->left += !takes_right[lane];
    if (has_finished(task, runs))
      *runs = task->lanes[--task->lane_count];
  }
  task->rounds++;
  if (task->rounds % ROUNDS_PER_CLOCK_CHECK == 0) {
    td_pool_yield();
    task->is_late = td_has_passed(task->frame->deadline);
  }
}

static void run_until_lanes(merge_task *task, size_t busy) {
  while (task->lane_count > busy && !task->is_late)
    run_round(task);
}

static void merge_runs(merge_task *task, size_t count, size_t width) {
  size_t length = task->step->length;
  for (size_t line_end = length; line_end <= count; line_end += length)
    for (size_t start = line_end - length; start < line_end && !task->is_late; start += 2 * width) {
      size_t middle = td_min(start + width, line_end);
      merge runs = {start, middle, middle, td_min(middle + width, line_end), start};
      if (!has_finished(task, &runs))
        task->lanes[task->lane_count++] = runs;
      run_until_lanes(task, TD_MOST_LANES - 1);
    }
  run_until_lanes(task, 0);
  size_t *merged = task->merged;
  task->merged = task->order;
  task->order = merged;
}

static void store_line(const merge_task *task, const size_t *order, size_t first) {
  const merge_step *step = task->step;
  for (size_t i = 0; i < step->result_count; i++) {
    size_t size = td_dtype_size(step->results[i].type.dtype);
    const char *from = td_slot_address(task->frame, &step->operands[i], task->request);
    char *to = td_slot_address(task->frame, &step->results[i], task->request);
    for (size_t place = 0; place < step->length; place++)
      td_copy_lane(to + (first + place * step->stride) * size, from + order[place] * size, size);
  }
}

static size_t scratch_size(const merge_step *step) {
  return td_lanes_scratch_size(&step->comparator) + TD_MOST_LANES * sizeof(merge) +
         2 * step->task_lines * step->length * sizeof(size_t);
}

static void lay_out_scratch(merge_task *task, char *scratch) {
  const merge_step *step = task->step;
  task->comparisons = td_open_lanes(&step->comparator, scratch);
  task->lanes = (merge *)(scratch + td_lanes_scratch_size(&step->comparator));
  task->order = (size_t *)(task->lanes + TD_MOST_LANES);
  task->merged = task->order + step->task_lines * step->length;
}

static void sort_lines(void *context, size_t index, size_t thread_index) {
  merge_task task = *(const merge_task *)context;
  const merge_step *step = task.step;
  size_t length = step->length;
  size_t first_line = index % step->line_tasks * step->task_lines;
  size_t lines = td_min(step->lines - first_line, step->task_lines);
  task.request = index / step->line_tasks;
  lay_out_scratch(&task, td_scratch(task.frame, thread_index));
  load_captures(&task);
  for (size_t line = 0; line < lines; line++) {
    size_t first = td_start_of_line(first_line + line, length, step->stride);
    for (size_t i = 0; i < length; i++)
      task.order[line * length + i] = first + i * step->stride;
  }
  for (size_t width = 1; width < length; width *= 2)
    merge_runs(&task, lines * length, width);
  for (size_t line = 0; line < lines && !task.is_late; line++)
    store_line(&task, task.order + line * length,
               td_start_of_line(first_line + line, length, step->stride));
}

static bool run_merge_sort(const td_step *base, const td_frame *frame, td_error *err) {
  const merge_step *step = (const merge_step *)base;
  /* Tasks that gave up have left their results unfinished. */
  return td_run_tasks(base, frame, frame->requests * step->line_tasks, sort_lines,
                      &(merge_task){.step = step, .frame = frame}, err) &&
         td_check_deadline(frame, err);
}

/* ---- Planning -------------------------------------------------------------------------------- */

bool td_plan_merge_sort(td_planner *planner, td_node *node) {
  const td_graph *comparator = node->bodies[0];
  if (!td_is_elementwise_body(comparator) ||
      comparator->results.items[0]->kind != TD_NODE_ELEMENTWISE)
    return td_plan_reference(planner, node);
  merge_step *step = TD_NEW(planner->arena, merge_step, 1, planner->err);
  if (!step)
    return false;
  const td_type *type = node->result_types;
  int64_t strides[TD_MAX_RANK];
  td_row_major_strides(type, strides);
  size_t elements = td_type_elements(type), length = (size_t)type->dims[*node->axis];
  double comparisons = (double)elements * log2((double)length);
  *step = (merge_step){.step = {run_merge_sort, "merge_sort", node->origin,
                                .bytes = comparisons * 2 * (sizeof(merge) + sizeof(size_t))},
                       .result_count = node->result_count,
                       .length = length,
                       .stride = (size_t)strides[*node->axis],
                       .lines = elements / length,
                       .task_lines = td_divide_up(TASK_ELEMENTS, length)};
  step->line_tasks = td_divide_up(step->lines, step->task_lines);
  step->operands = td_plan_read_all(planner, node->operands, node->operand_count);
  step->results = td_plan_write_all(planner, node);
  if (!step->operands || !step->results ||
      !td_compile_lane_program(planner, comparator, &step->comparator))
    return false;
  step->step.flops = comparisons * (double)step->comparator.instruction_count;
  step->step.is_reference = step->comparator.uses_reference;
  td_plan_scratch(planner, scratch_size(step));
  return td_plan_add(planner, &step->step);
}
