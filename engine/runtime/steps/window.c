/* Pools and scans whose combiner is one scalar op: that op's kernel, applied to shifted blocks. */
#include "engine/base/deadline.h"
#include "engine/runtime/steps/block.h"
#include "engine/runtime/steps/steps.h"

enum { BLOCK_BYTES = 16 << 10, WIDEST_BLOCK = TD_WIDEST_SCAN, TAPS_PER_CLOCK_CHECK = 1024 };

/* One running total of floats would drift, and in the end stop growing. So no total takes more
 * terms than this. A longer sum has levels of subtotals, each of which is a term of the next. */
enum { TERMS_PER_LEVEL = 16 };

/* Tensors are seen as [outer..., rows, columns], where the window leaves the columns alone. A task
 * is one block of the result. A tap is one position in the window. */
typedef struct {
  td_step step;
  td_operation combiner;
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
  } empty_sum;                                    /* -0, which changes no sum */
  bool reverse;                                   /* of a scan */
  void (*scan_sums)(const td_running_sums *sums); /* or NULL, to scan with the combiner */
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

/* ---- Pools ----------------------------------------------------------------------------------- */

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

/* The first row is filled an element at a time, and the rest from it. */
static void fill_level(const window_step *step, const task_block *task, size_t level,
                       const void *element) {
  level_rows rows = find_level(step, task, level);
  size_t size = step->combiner.output_size;
  td_copy_matrix(NULL, &(td_matrix_copy){1, task->block.columns, size, 0, 1, 0, 0}, rows.data,
                 element);
  td_copy_matrix(NULL,
                 &(td_matrix_copy){(size_t)task->rows - 1, task->block.columns, size,
                                   rows.stride / (ptrdiff_t)size, 1, 0, 1},
                 rows.data + rows.stride, rows.data);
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
  if (axis == step->row_axis && step->out_dims[axis] == 1 &&
      window->size == step->source_dims[axis] && window->pad_low == 0 && window->dilation == 1) {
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

/* ---- Scans, as [rows, scanned, columns] ------------------------------------------------------ */

static void scan_sums(const window_step *step, const task_block *task) {
  int64_t length = step->source_dims[1];
  ptrdiff_t columns = (ptrdiff_t)step->columns;
  ptrdiff_t start =
      (task->first_row * length + (step->reverse ? length - 1 : 0)) * task->block.out_stride;
  step->scan_sums(&(td_running_sums){.rows = (size_t)task->rows,
                                     .length = (size_t)length,
                                     .columns = task->block.columns,
                                     .row_stride = length * columns,
                                     .step = step->reverse ? -columns : columns,
                                     .in = task->source + start,
                                     .initial = task->initial,
                                     .out = task->out + start});
}

static void scan_block(void *context, size_t index, size_t thread_index) {
  (void)thread_index;
  const window_job *job = context;
  const window_step *step = job->step;
  task_block task = find_block(job, index);
  if (step->scan_sums) {
    scan_sums(step, &task);
    return;
  }
  int64_t length = step->source_dims[1];
  ptrdiff_t stride = length * task.block.out_stride;
  td_block_input previous = {task.initial, 0, true};
  for (int64_t i = 0; i < length; i++) {
    ptrdiff_t at =
        task.first_row * stride + (step->reverse ? length - 1 - i : i) * task.block.out_stride;
    td_operate(&step->combiner,
               &(td_block_call){.rows = (size_t)task.rows,
                                .columns = task.block.columns,
                                .out = task.out + at,
                                .out_stride = stride,
                                .in = {previous, {task.source + at, stride, false}}});
    previous = (td_block_input){task.out + at, stride, false};
  }
}

/* ---- Planning -------------------------------------------------------------------------------- */

static bool run_blocks(const td_step *base, const td_frame *frame, td_task_fn *task,
                       td_error *err) {
  const window_step *step = (const window_step *)base;
  return td_run_tasks(base, frame,
                      frame->requests * step->outer * step->row_blocks * step->column_blocks, task,
                      &(window_job){step, frame}, err);
}

static bool run_pool(const td_step *step, const td_frame *frame, td_error *err) {
  /* Blocks that gave up have left their results unfinished. */
  return run_blocks(step, frame, pool_block, err) && td_check_deadline(frame, err);
}

static bool run_scan(const td_step *step, const td_frame *frame, td_error *err) {
  return run_blocks(step, frame, scan_block, err);
}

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

static bool is_plain(const td_node *node, td_scalar_op *op) {
  return td_combiner_op(node->bodies[0], op) && td_type_elements(node->result_types) > 0 &&
         td_type_elements(&node->operands[0]->type) > 0;
}

/* Padding holds the initial value, and each result starts from that. So padding can be left out if
 * combining that value again changes nothing. */
static bool can_skip_padding(const td_node *node, td_scalar_op op) {
  const char *initial = td_splat_element(node->operands[1]);
  bool is_zero = initial != NULL;
  for (size_t i = 0; is_zero && i < td_dtype_size(node->result_types->dtype); i++)
    is_zero = initial[i] == 0;
  return op == TD_OP_MAX || op == TD_OP_MIN || op == TD_OP_AND || op == TD_OP_OR ||
         (op == TD_OP_ADD && is_zero);
}

bool td_plan_window(td_planner *planner, td_node *node) {
  const td_type *source = &node->operands[0]->type;
  td_scalar_op op;
  if (!is_plain(node, &op) || source->rank == 0)
    return td_plan_reference(planner, node);
  int last = source->rank - 1;
  bool has_channels = last > 0 && td_window_is_trivial(&node->window[last]);
  window_step step = {.step = {.run = run_pool, .kernel = "pool"},
                      .row_axis = has_channels ? last - 1 : last,
                      .outer = 1,
                      .columns = has_channels ? (size_t)source->dims[last] : 1};
  double taps = 1;
  int64_t stride = 1;
  for (int axis = step.row_axis; axis >= 0; axis--) {
    const td_window_axis *window = &node->window[axis];
    if (window->input_dilation > 1 || window->size > source->dims[axis] * 4 + 64 ||
        ((window->pad_low > 0 || window->pad_high > 0) && !can_skip_padding(node, op)))
      return td_plan_reference(planner, node);
    step.window[axis] = *window;
    step.source_dims[axis] = source->dims[axis];
    step.source_strides[axis] = stride;
    step.out_dims[axis] = node->result_types->dims[axis];
    step.outer *= axis < step.row_axis ? (size_t)step.out_dims[axis] : 1;
    stride *= source->dims[axis];
    taps *= (double)window->size;
  }
  return add_step(planner, node, &step, op, taps);
}

bool td_plan_scan(td_planner *planner, td_node *node) {
  const td_type *type = node->result_types;
  td_scalar_op op;
  if (!is_plain(node, &op))
    return td_plan_reference(planner, node);
  int64_t strides[TD_MAX_RANK];
  td_row_major_strides(type, strides);
  int64_t columns = strides[node->scan->axis];
  int64_t length = type->dims[node->scan->axis];
  window_step step = {.step = {.run = run_scan, .kernel = "scan"},
                      .source_dims = {0, length},
                      .out_dims = {(int64_t)td_type_elements(type) / length / columns},
                      .outer = 1,
                      .columns = (size_t)columns,
                      .reverse = node->scan->reverse};
  if (td_sums_in_subtotals(node)) {
    const td_kernels *kernels = planner->target->kernels;
    if (type->dtype != TD_F32 && type->dtype != TD_F64)
      return td_plan_reference(planner, node);
    step.scan_sums = type->dtype == TD_F32 ? kernels->scan_f32 : kernels->scan_f64;
  }
  return add_step(planner, node, &step, op, 1);
}
