/* Scans whose combiner is one scalar op that has a kernel. accumulate.c has the others. */
#include <string.h>

#include "engine/graph/window.h"
#include "engine/kernels/reduction_kernels.h"
#include "engine/runtime/steps/accumulate.h"
#include "engine/runtime/steps/block.h"
#include "engine/runtime/steps/steps.h"

enum {
  TASK_ELEMENTS = 1 << 13,
  SEGMENT_ELEMENTS = 1 << 16,
  MOST_UNCUT_ELEMENTS = 1 << 19, /* in a task */
};

/* The tensor is seen as [rows, length, columns]. A very long axis is cut into segments, which are
 * scanned apart. Each is then combined with the total of those before it. */
typedef struct {
  td_step step;
  td_scan_fn *kernel;
  td_operation combiner;
  td_slot source, initial;
  td_slot neutral; /* what the later segments start from */
  const td_buffer *out;
  const td_buffer *totals; /* [rows, segments, columns] */
  bool reverse;
  size_t rows, length, columns;
  size_t task_rows, task_columns, segment_length;
  size_t row_tasks, column_tasks, segments;
} scan_step;

typedef struct {
  const scan_step *step;
  const td_frame *frame;
} scan_job;

typedef struct {
  size_t request, segment;
  td_running_sums scan;
  char *totals; /* of the task's first row, first segment and first column */
} scan_task;

static scan_task find_task(const scan_job *job, size_t index) {
  const scan_step *step = job->step;
  size_t segment = td_remainder(index, step->segments);
  index = td_quotient(index, step->segments);
  size_t column = td_remainder(index, step->column_tasks) * step->task_columns;
  index = td_quotient(index, step->column_tasks);
  size_t row = td_remainder(index, step->row_tasks) * step->task_rows;
  size_t request = td_quotient(index, step->row_tasks);

  size_t size = step->combiner.output_size;
  size_t done = segment * step->segment_length;
  size_t position = step->reverse ? step->length - 1 - done : done;
  size_t offset = ((row * step->length + position) * step->columns + column) * size;
  ptrdiff_t columns = (ptrdiff_t)step->columns;
  scan_task task = {request, segment,
                    .scan = {.rows = td_min(step->rows - row, step->task_rows),
                             .length = td_min(step->length - done, step->segment_length),
                             .columns = td_min(step->columns - column, step->task_columns),
                             .row_stride = (ptrdiff_t)step->length * columns,
                             .step = step->reverse ? -columns : columns,
                             .in = td_slot_address(job->frame, &step->source, request) + offset,
                             .initial = td_slot_address(
                                 job->frame, segment ? &step->neutral : &step->initial, request),
                             .out = td_address(job->frame, step->out, request) + offset}};
  if (step->totals)
    task.totals = td_address(job->frame, step->totals, request) +
                  (row * step->segments * step->columns + column) * size;
  return task;
}

static char *total_of(const scan_step *step, const scan_task *task, size_t segment) {
  return task->totals + segment * step->columns * step->combiner.output_size;
}

static char *last_result(const scan_step *step, const td_running_sums *scan) {
  return (char *)scan->out +
         (ptrdiff_t)((scan->length - 1) * step->combiner.output_size) * scan->step;
}

static void scan_segment(void *context, size_t index, size_t thread_index) {
  (void)thread_index;
  const scan_step *step = ((const scan_job *)context)->step;
  scan_task task = find_task(context, index);
  step->kernel(&task.scan);
  if (task.totals)
    memcpy(total_of(step, &task, task.segment), last_result(step, &task.scan),
           task.scan.columns * step->combiner.output_size);
}

static void scan_totals(void *context, size_t index, size_t thread_index) {
  (void)thread_index;
  const scan_job *job = context;
  const scan_step *step = job->step;
  scan_task task = find_task(job, index * step->segments);
  step->kernel(
      &(td_running_sums){.rows = 1,
                         .length = step->segments,
                         .columns = task.scan.columns,
                         .step = (ptrdiff_t)step->columns,
                         .in = task.totals,
                         .initial = td_slot_address(job->frame, &step->neutral, task.request),
                         .out = task.totals});
}

static void add_earlier_segments(void *context, size_t index, size_t thread_index) {
  (void)thread_index;
  const scan_step *step = ((const scan_job *)context)->step;
  scan_task task = find_task(context, index);
  if (task.segment == 0)
    return;
  char *out = step->reverse ? last_result(step, &task.scan) : task.scan.out;
  ptrdiff_t stride = (ptrdiff_t)(step->columns * step->combiner.output_size);
  td_block_input earlier = {total_of(step, &task, task.segment - 1), 0, step->columns == 1};
  td_operate(&step->combiner, &(td_block_call){.rows = task.scan.length,
                                               .columns = task.scan.columns,
                                               .out = out,
                                               .out_stride = stride,
                                               .in = {earlier, {out, stride, false}}});
}

static bool run_scan(const td_step *base, const td_frame *frame, td_error *err) {
  const scan_step *step = (const scan_step *)base;
  scan_job job = {step, frame};
  size_t blocks = frame->requests * step->row_tasks * step->column_tasks;
  if (!td_run_tasks(base, frame, blocks * step->segments, scan_segment, &job, err))
    return false;
  return step->segments == 1 ||
         (td_run_tasks(base, frame, blocks, scan_totals, &job, err) &&
          td_run_tasks(base, frame, blocks * step->segments, add_earlier_segments, &job, err));
}

/* ---- Planning -------------------------------------------------------------------------------- */

/* A product of floats is never cut: a segment alone might overflow where the whole does not. */
static void divide_into_tasks(scan_step *step) {
  step->task_columns = td_min(step->columns, TD_WIDEST_SCAN);
  size_t elements = step->length * step->task_columns;
  bool may_cut = step->combiner.op != TD_OP_MULTIPLY || !td_dtype_is(step->combiner.to, TD_FLOAT);
  step->task_rows = td_divide_up(TASK_ELEMENTS, elements);
  step->segment_length = may_cut && elements > MOST_UNCUT_ELEMENTS
                             ? SEGMENT_ELEMENTS / step->task_columns
                             : step->length;
  step->row_tasks = td_divide_up(step->rows, step->task_rows);
  step->column_tasks = td_divide_up(step->columns, step->task_columns);
  step->segments = td_divide_up(step->length, step->segment_length);
}

static bool plan_segments(td_planner *planner, scan_step *step, td_node *initial) {
  td_node *neutral = td_build_neutral(planner->graph, step->combiner.op, initial);
  if (!td_graph_ok(planner->graph, planner->err))
    return false;
  step->neutral = td_plan_read_dense(planner, neutral);
  step->totals = td_plan_temporary(planner, step->rows * step->segments * step->columns *
                                                step->combiner.output_size);
  step->step.is_reference = !step->combiner.kernel;
  return step->neutral.buffer && step->totals;
}

bool td_plan_scan(td_planner *planner, td_node *node) {
  const td_kernels *kernels = planner->target->kernels;
  const td_type *type = node->result_types;
  size_t elements = td_type_elements(type);
  td_scalar_op op;
  if (!td_combiner_op(node->bodies[0], &op) || !td_find_scan(kernels, op, type->dtype) || !elements)
    return td_plan_accumulation(planner, node);
  scan_step *step = TD_NEW(planner->arena, scan_step, 1, planner->err);
  if (!step)
    return false;
  int64_t strides[TD_MAX_RANK];
  td_row_major_strides(type, strides);
  size_t length = (size_t)type->dims[node->scan->axis], columns = (size_t)strides[node->scan->axis];
  *step = (scan_step){.step = {run_scan, "scan", node->origin, .flops = (double)elements,
                               .bytes = 2 * (double)td_type_bytes(type)},
                      .kernel = td_find_scan(kernels, op, type->dtype),
                      .combiner = td_operation_for(kernels, op, type->dtype, type->dtype),
                      .reverse = node->scan->reverse,
                      .rows = elements / length / columns,
                      .length = length,
                      .columns = columns};
  step->source = td_plan_read_dense(planner, node->operands[0]);
  step->initial = td_plan_read_dense(planner, node->operands[1]);
  step->out = td_plan_write(planner, node, 0);
  divide_into_tasks(step);
  return step->source.buffer && step->initial.buffer && step->out &&
         (step->segments == 1 || plan_segments(planner, step, node->operands[1])) &&
         td_plan_add(planner, &step->step);
}
