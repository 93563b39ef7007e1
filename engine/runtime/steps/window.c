/* Pools whose combiner is one scalar op: that op's kernel, applied to shifted blocks. */
#include <string.h>

#include "engine/base/deadline.h"
#include "engine/graph/window.h"
#include "engine/runtime/steps/accumulate.h"
#include "engine/runtime/steps/block.h"
#include "engine/runtime/steps/steps.h"

enum { BLOCK_BYTES = 16 << 10, WIDEST_BLOCK = 512, TAPS_PER_CLOCK_CHECK = 1024 };

/* Limits on the reductions that share a block: their columns, and their terms. */
enum { NARROW_BLOCK = 128, LONGEST_JOINED = 128 };

/* One running total of floats would drift, and in the end stop growing. So no total takes more
 * terms than this. A longer sum has levels of subtotals, each of which is a term of the next. */
enum { TERMS_PER_LEVEL = 16 };

/* Tensors are seen as [outer..., rows, columns], where the window leaves the columns alone. A task
 * is one block of the result. A tap is one position in the window. */
typedef struct {
  td_step step;
  td_operation combiner;
  void (*add_rows)(float *totals, const td_matrix *rows); /* NULL unless it sums f32 */
  td_slot source, initial;
  const td_buffer *out;
  int row_axis;
  td_window_axis window[TD_MAX_RANK + 1];
  td_strides source_dims, source_strides, out_dims;
  size_t outer, columns;
  size_t block_rows, block_columns, row_blocks, column_blocks;
  size_t levels, level_size; /* of a pool's subtotals, in scratch */
  union {
    double aligned;
    char bytes[2 * sizeof(double)];
  } empty_sum; /* -0, which changes no sum */
} window_step;

typedef struct {
  const window_step *step;
  const td_frame *frame;
} window_job;

typedef struct {
  size_t outer;
  int64_t first_row, rows;
  const char *source, *initial; /* source and out are at the block's first column */
  char *out;
  td_block_call block; /* with its columns and strides filled in */
  const td_deadline *deadline;
  size_t taps;
  bool is_late;
  char *subtotals;
  size_t terms; /* that the lowest level has taken, over all its subtotals */
} task_block;

static task_block find_block(const window_job *job, size_t task) {
  const window_step *step = job->step;
  size_t size = step->combiner.output_size;
  size_t first_column = task % step->column_blocks * step->block_columns;
  task /= step->column_blocks;
  size_t first_row = task % step->row_blocks * step->block_rows;
  task /= step->row_blocks;
  size_t request = task / step->outer;
  ptrdiff_t stride = (ptrdiff_t)(step->columns * size);
  return (task_block){
      .deadline = job->frame->deadline,
      .outer = task % step->outer,
      .first_row = (int64_t)first_row,
      .rows = (int64_t)td_min((size_t)step->out_dims[step->row_axis] - first_row, step->block_rows),
      .source = td_slot_address(job->frame, &step->source, request) + first_column * size,
      .initial = td_slot_address(job->frame, &step->initial, request),
      .out = td_address(job->frame, step->out, request) + first_column * size,
      .block = {.columns = td_min(step->columns - first_column, step->block_columns),
                .out_stride = stride}};
}

/* ---- Running --------------------------------------------------------------------------------- */

/* The rows that one level of a block is combined into. The level above all subtotals is out. */
typedef struct {
  char *data;
  ptrdiff_t stride;
} level_rows;

static level_rows find_level(const window_step *step, const task_block *task, size_t level) {
  if (level == step->levels)
    return (level_rows){task->out, task->block.out_stride};
  return (level_rows){task->subtotals + level * step->level_size,
                      (ptrdiff_t)(task->block.columns * step->combiner.output_size)};
}

/* Each copy doubles what is filled. */
static void fill_run(char *run, size_t bytes, const void *element, size_t size) {
  memcpy(run, element, size);
  for (size_t filled = size; filled < bytes; filled *= 2)
    memcpy(run + filled, run, td_min(filled, bytes - filled));
}

static void fill_level(const window_step *step, const task_block *task, size_t level,
                       const void *element) {
  level_rows rows = find_level(step, task, level);
  size_t size = step->combiner.output_size;
  size_t row_bytes = task->block.columns * size;
  bool is_one_run = rows.stride == (ptrdiff_t)row_bytes;
  fill_run(rows.data, is_one_run ? (size_t)task->rows * row_bytes : row_bytes, element, size);
  for (int64_t row = 1; !is_one_run && row < task->rows; row++)
    memcpy(rows.data + row * rows.stride, rows.data, row_bytes);
}

static void add_to_next_level(const window_step *step, const task_block *task, size_t level) {
  level_rows from = find_level(step, task, level);
  level_rows to = find_level(step, task, level + 1);
  td_operate(&step->combiner, &(td_block_call){.rows = (size_t)task->rows,
                                               .columns = task->block.columns,
                                               .out = to.data,
                                               .out_stride = to.stride,
                                               .in = {{to.data, to.stride, false},
                                                      {from.data, from.stride, false}}});
}

/* Passes on the subtotals that these terms have filled, as a counter carries its digits. */
static void count_terms(const window_step *step, task_block *task, size_t terms) {
  task->terms += terms;
  size_t taken = task->terms;
  for (size_t level = 0; level < step->levels && taken % TERMS_PER_LEVEL == 0; level++) {
    add_to_next_level(step, task, level);
    fill_level(step, task, level, &step->empty_sum);
    taken /= TERMS_PER_LEVEL;
  }
}

/* Combines one tap along the rows axis into those rows for which it is not padding. */
static void combine_tap(const window_step *step, task_block *task, const char *source,
                        int64_t tap) {
  const td_window_axis *window = &step->window[step->row_axis];
  ptrdiff_t stride = task->block.out_stride;
  int64_t at = task->first_row * window->stride + tap * window->dilation - window->pad_low;
  int64_t room = step->source_dims[step->row_axis] - at;
  int64_t first = at < 0 ? (window->stride - 1 - at) / window->stride : 0;
  int64_t end = td_clamp((room + window->stride - 1) / window->stride, task->rows);
  if (first >= end)
    return;
  level_rows into = find_level(step, task, 0);
  td_block_call block = task->block;
  block.rows = (size_t)(end - first);
  block.out = into.data + first * into.stride;
  block.out_stride = into.stride;
  block.in[0] = (td_block_input){block.out, into.stride, false};
  block.in[1] = (td_block_input){source + (at + first * window->stride) * stride,
                                 block.rows > 1 ? window->stride * stride : 0, false};
  td_operate(&step->combiner, &block);
  count_terms(step, task, 1);
}

/* Whether the window is the whole axis, as in a reduction. */
static bool covers_axis(const td_window_axis *window, int64_t length, int64_t positions) {
  return positions == 1 && window->size == length && window->pad_low == 0 && window->dilation == 1;
}

/* For a window that covers the whole rows axis. Each call of the kernel combines as many rows as
 * the current subtotal has room for. */
static void combine_rows(const window_step *step, task_block *task, const char *source,
                         size_t rows) {
  char *total = find_level(step, task, 0).data;
  ptrdiff_t stride = task->block.out_stride;
  for (size_t done = 0, count; done < rows; done += count) {
    size_t room = step->levels ? TERMS_PER_LEVEL - task->terms % TERMS_PER_LEVEL : rows;
    count = td_min(rows - done, room);
    td_block_input next = {source + (ptrdiff_t)done * stride, stride, false};
    td_operate(&step->combiner, &(td_block_call){.rows = count,
                                                 .columns = task->block.columns,
                                                 .out = total,
                                                 .in = {{total, 0, false}, next}});
    count_terms(step, task, count);
  }
}

/* The same for a sum of f32. The kernel makes a subtotal in registers, which is then one term. */
static void sum_rows(const window_step *step, task_block *task, const char *source, size_t rows) {
  float *totals = (float *)find_level(step, task, 0).data;
  td_matrix part = {
      .row_stride = (ptrdiff_t)step->columns, .column_stride = 1, .columns = task->block.columns};
  for (size_t done = 0; done < rows; done += part.rows) {
    part.data = (const float *)source + done * step->columns;
    part.rows = td_min(rows - done, TERMS_PER_LEVEL);
    step->add_rows(totals, &part);
    count_terms(step, task, 1);
  }
}

/* One block under a large window can take minutes, so it looks at the deadline as it goes. */
static void count_tap(task_block *task) {
  task->taps++;
  if (task->taps % TAPS_PER_CLOCK_CHECK != 0)
    return;
  td_pool_yield();
  task->is_late = td_has_passed(task->deadline);
}

static void combine_taps(const window_step *step, task_block *task, const int64_t *position,
                         int axis, const char *source) {
  const td_window_axis *window = &step->window[axis];
  if (axis == step->row_axis &&
      covers_axis(window, step->source_dims[axis], step->out_dims[axis])) {
    if (step->add_rows)
      sum_rows(step, task, source, (size_t)window->size);
    else
      combine_rows(step, task, source, (size_t)window->size);
    return;
  }
  for (int64_t tap = 0; tap < window->size && !task->is_late; tap++) {
    count_tap(task);
    int64_t at = position[axis] * window->stride + tap * window->dilation - window->pad_low;
    if (axis == step->row_axis)
      combine_tap(step, task, source, tap);
    else if (at >= 0 && at < step->source_dims[axis])
      combine_taps(step, task, position, axis + 1,
                   source + at * step->source_strides[axis] * task->block.out_stride);
  }
}

static void pool_block(void *context, size_t index, size_t thread_index) {
  const window_job *job = context;
  const window_step *step = job->step;
  task_block task = find_block(job, index);
  td_strides position = {0};
  size_t rest = task.outer;
  for (int axis = step->row_axis - 1; axis >= 0; axis--) {
    position[axis] = (int64_t)(rest % (size_t)step->out_dims[axis]);
    rest /= (size_t)step->out_dims[axis];
  }
  task.out += ((int64_t)task.outer * step->out_dims[step->row_axis] + task.first_row) *
              task.block.out_stride;
  task.subtotals = step->levels ? td_scratch(job->frame, thread_index) : NULL;
  fill_level(step, &task, step->levels, task.initial);
  for (size_t level = 0; level < step->levels; level++)
    fill_level(step, &task, level, &step->empty_sum);
  combine_taps(step, &task, position, 0, task.source);
  for (size_t level = 0; level < step->levels; level++)
    add_to_next_level(step, &task, level);
}

static bool run_pool(const td_step *base, const td_frame *frame, td_error *err) {
  const window_step *step = (const window_step *)base;
  size_t blocks = frame->requests * step->outer * step->row_blocks * step->column_blocks;
  /* Blocks that gave up have left their results unfinished. */
  return td_run_tasks(base, frame, blocks, pool_block, &(window_job){step, frame}, err) &&
         td_check_deadline(frame, err);
}

/* ---- Planning -------------------------------------------------------------------------------- */

static void plan_subtotals(td_planner *planner, window_step *step, double taps) {
  while (taps > TERMS_PER_LEVEL) {
    step->levels++;
    taps /= TERMS_PER_LEVEL;
  }
  size_t rows = td_min(step->block_rows, (size_t)step->out_dims[step->row_axis]);
  step->level_size =
      td_round_up(rows * step->block_columns * step->combiner.output_size, TD_ALIGNMENT);
  td_plan_scratch(planner, step->levels * step->level_size);
  td_dtype part = td_dtype_part(step->combiner.to);
  for (size_t at = 0; at < step->combiner.output_size; at += td_dtype_size(part))
    td_store_float(part, step->empty_sum.bytes + at, -0.0);
}

/* Completes a step whose axes are described. taps is how many elements go into each result. */
static bool add_step(td_planner *planner, td_node *node, window_step *draft, td_scalar_op op,
                     double taps) {
  const td_type *type = node->result_types;
  draft->combiner = td_operation_for(planner->target->kernels, op, type->dtype, type->dtype);
  if (op == TD_OP_ADD && type->dtype == TD_F32)
    draft->add_rows = planner->target->kernels->add_rows;
  draft->source = td_plan_read_dense(planner, node->operands[0]);
  draft->initial = td_plan_read_dense(planner, node->operands[1]);
  draft->out = td_plan_write(planner, node, 0);
  draft->block_columns = td_min(draft->columns, WIDEST_BLOCK);
  draft->block_rows = td_divide_up(BLOCK_BYTES, draft->block_columns * td_dtype_size(type->dtype));
  draft->column_blocks = td_divide_up(draft->columns, draft->block_columns);
  draft->row_blocks = td_divide_up((size_t)draft->out_dims[draft->row_axis], draft->block_rows);
  if (td_sums_in_subtotals(node))
    plan_subtotals(planner, draft, taps);
  draft->step.origin = node->origin;
  draft->step.is_reference = !draft->combiner.kernel;
  draft->step.flops = taps * (double)td_type_elements(type);
  draft->step.bytes = (double)(td_type_bytes(type) + td_type_bytes(&draft->source.type));
  window_step *step = td_arena_copy(planner->arena, draft, sizeof *draft, planner->err);
  return step && step->source.buffer && step->initial.buffer && step->out &&
         td_plan_add(planner, &step->step);
}

/* Many small reductions that lie end to end are one window, with their length as its stride. A
 * block then has a row for each of them, and not just one. */
static void join_small_reductions(window_step *step) {
  int axis = step->row_axis;
  int64_t length = step->source_dims[axis];
  if (axis == 0 || !covers_axis(&step->window[axis], length, step->out_dims[axis]) ||
      !td_window_is_trivial(&step->window[axis - 1]) || step->columns > NARROW_BLOCK ||
      step->out_dims[axis - 1] < TERMS_PER_LEVEL || length > LONGEST_JOINED)
    return;
  step->row_axis--;
  step->window[axis - 1].size = step->window[axis - 1].stride = length;
  step->source_dims[axis - 1] *= length;
}

static void describe_axes(window_step *step, const td_node *node) {
  const td_type *source = &node->operands[0]->type;
  step->columns = 1;
  step->row_axis = source->rank - 1;
  for (; step->row_axis > 0 && td_window_is_trivial(&node->window[step->row_axis]);
       step->row_axis--)
    step->columns *= (size_t)source->dims[step->row_axis];
  for (int axis = 0; axis <= step->row_axis; axis++) {
    step->window[axis] = node->window[axis];
    step->source_dims[axis] = source->dims[axis];
    step->out_dims[axis] = node->result_types->dims[axis];
  }
  join_small_reductions(step);
  step->outer = 1;
  step->source_strides[step->row_axis] = 1;
  for (int axis = step->row_axis - 1; axis >= 0; axis--) {
    step->source_strides[axis] = step->source_strides[axis + 1] * step->source_dims[axis + 1];
    step->outer *= (size_t)step->out_dims[axis];
  }
}

bool td_plan_window(td_planner *planner, td_node *node) {
  const td_type *source = &node->operands[0]->type;
  td_scalar_op op;
  if (!td_combiner_op(node->bodies[0], &op) || !td_is_pool(node, op))
    return td_plan_accumulation(planner, node);
  window_step step = {.step = {.run = run_pool, .kernel = "pool"}};
  describe_axes(&step, node);
  double taps = 1;
  for (int axis = 0; axis < source->rank; axis++)
    taps *= (double)node->window[axis].size;
  return add_step(planner, node, &step, op, taps);
}
