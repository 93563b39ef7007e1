/* Reductions, windows and scans with any elementwise combiner, folded from the left as the
 * reference evaluator does. So the combiner need obey no law. Many lines advance in step, each in a
 * lane of its own. A line is the terms of one result, or for a scan those of one run of results. */
#include "engine/runtime/steps/accumulate.h"

#include "engine/base/deadline.h"
#include "engine/base/fill.h"
#include "engine/graph/view.h"
#include "engine/passes/combiner.h"
#include "engine/runtime/steps/lanes.h"

enum {
  MOST_TENSORS = TD_MOST_COMBINED + 1, /* the sources, and then one that stands for all results */
  TASK_TERMS = 128,                    /* in each lane */
  PREFETCHED_TERMS = 8,                /* a cache line of f64 */
  TERMS_PER_CLOCK_CHECK = 256,
};

/* Some axes, and the strides of each tensor along them, in elements. */
typedef struct {
  int rank;
  size_t size;
  td_strides dims, strides[MOST_TENSORS];
} index_space;

typedef struct {
  td_step step;
  td_lane_program combiner;
  size_t count; /* of sources, and of results */
  size_t element_sizes[TD_MOST_COMBINED];
  const td_buffer *sources[TD_MOST_COMBINED];
  int64_t offsets[MOST_TENSORS];
  const td_slot *scalars; /* the initial values, and then the combiner's captures */
  const td_slot *results;
  index_space lines, terms;
  bool is_scan;
  size_t task_lines, line_tasks;
} accumulation;

/* Where the lanes' lines start in one tensor. */
typedef struct {
  bool is_dense, is_splat;
  int64_t at[TD_MOST_LANES];
} line_starts;

typedef struct {
  const accumulation *step;
  const td_frame *frame;
  size_t request, lane_count;
  td_lanes lanes;
  line_starts *starts; /* for each tensor */
  /* The combiner may hand on one total as another, so new totals never overwrite the last. */
  char *totals, *next_totals;
} accumulation_task;

/* ---- Running --------------------------------------------------------------------------------- */

static void find_starts(const accumulation_task *task, size_t tensor, size_t first_line) {
  const index_space *lines = &task->step->lines;
  const int64_t *strides = lines->strides[tensor];
  size_t row_length = (size_t)lines->dims[lines->rank - 1];
  line_starts *starts = &task->starts[tensor];
  for (size_t lane = 0; lane < task->lane_count;) {
    size_t line = first_line + lane;
    size_t end = td_min(lane + row_length - td_remainder(line, row_length), task->lane_count);
    int64_t at =
        task->step->offsets[tensor] + td_offset_of(line, lines->rank, lines->dims, strides);
    for (; lane < end; lane++, at += strides[lines->rank - 1])
      starts->at[lane] = at;
  }
  bool is_dense = true, is_splat = true;
  for (size_t lane = 1; lane < task->lane_count; lane++) {
    is_dense &= starts->at[lane] == starts->at[0] + (int64_t)lane;
    is_splat &= starts->at[lane] == starts->at[0];
  }
  starts->is_dense = is_dense;
  starts->is_splat = is_splat && !is_dense;
}

/* Inlined with each size as a constant, so that an element is one move. */
static inline __attribute__((always_inline)) void
gather(char *to, const char *from, const int64_t *at, size_t count, size_t size) {
  for (size_t lane = 0; lane < count; lane++)
    memcpy(to + lane * size, from + at[lane] * (int64_t)size, size);
}

/* Each lane is a stream of its own, and the CPU fetches ahead in only a few. */
static void prefetch_lines(const accumulation_task *task, size_t source, int64_t offset) {
  const accumulation *step = task->step;
  const line_starts *starts = &task->starts[source];
  const char *from = td_address(task->frame, step->sources[source], task->request);
  for (size_t lane = 0; !starts->is_dense && !starts->is_splat && lane < task->lane_count; lane++)
    __builtin_prefetch(from + (starts->at[lane] + offset) * (int64_t)step->element_sizes[source]);
}

/* offset is that of the term from the start of its line. */
static void load_term(const accumulation_task *task, size_t source, int64_t offset) {
  const accumulation *step = task->step;
  const line_starts *starts = &task->starts[source];
  size_t size = step->element_sizes[source], parameter = step->count + source;
  const char *from = td_address(task->frame, step->sources[source], task->request);
  if (starts->is_dense || starts->is_splat) {
    task->lanes.values[parameter] = (td_block_input){
        from + (starts->at[0] + offset) * (int64_t)size, .splat = starts->is_splat};
    return;
  }
  char *to = td_lane_register(&task->lanes, parameter);
  from += offset * (int64_t)size;
  if (size == sizeof(float))
    gather(to, from, starts->at, task->lane_count, sizeof(float));
  else if (size == sizeof(double))
    gather(to, from, starts->at, task->lane_count, sizeof(double));
  else
    gather(to, from, starts->at, task->lane_count, size);
  task->lanes.values[parameter] = (td_block_input){.data = to};
}

static void keep_totals(accumulation_task *task) {
  const accumulation *step = task->step;
  char *totals = task->next_totals;
  for (size_t i = 0; i < step->count; i++) {
    td_block_input result = td_lane_result(&task->lanes, i);
    char *total = totals + i * TD_LANE_REGISTER_BYTES;
    size_t size = step->element_sizes[i];
    memcpy(total, result.data, result.splat ? size : task->lane_count * size);
    if (result.splat)
      td_repeat_start(total, size, task->lane_count * size);
  }
  for (size_t i = 0; i < step->count; i++)
    task->lanes.values[i] = (td_block_input){.data = totals + i * TD_LANE_REGISTER_BYTES};
  task->next_totals = task->totals;
  task->totals = totals;
}

static void store_totals(const accumulation_task *task, int64_t offset) {
  const accumulation *step = task->step;
  const line_starts *starts = &task->starts[step->count];
  for (size_t i = 0; i < step->count; i++) {
    size_t size = step->element_sizes[i];
    const char *total = task->totals + i * TD_LANE_REGISTER_BYTES;
    char *out = td_slot_address(task->frame, &step->results[i], task->request);
    if (starts->is_dense)
      memcpy(out + (starts->at[0] + offset) * (int64_t)size, total, task->lane_count * size);
    else
      for (size_t lane = 0; lane < task->lane_count; lane++)
        td_copy_lane(out + (starts->at[lane] + offset) * (int64_t)size, total + lane * size, size);
  }
}

/* The terms along the last of their axes. Returns false once the deadline has passed. */
static bool combine_row(accumulation_task *task, size_t first_term) {
  const accumulation *step = task->step;
  const index_space *terms = &step->terms;
  int last = terms->rank - 1;
  int64_t offsets[MOST_TENSORS];
  for (size_t i = 0; i <= step->count; i++)
    offsets[i] = td_offset_of(first_term, terms->rank, terms->dims, terms->strides[i]);
  for (int64_t term = 0; term < terms->dims[last]; term++) {
    for (size_t i = 0; i < step->count; i++)
      load_term(task, i, offsets[i] + term * terms->strides[i][last]);
    if (term % PREFETCHED_TERMS == 0 && term + PREFETCHED_TERMS < terms->dims[last])
      for (size_t i = 0; i < step->count; i++)
        prefetch_lines(task, i, offsets[i] + (term + PREFETCHED_TERMS) * terms->strides[i][last]);
    td_run_lanes(&task->lanes, task->lane_count);
    keep_totals(task);
    if (step->is_scan)
      store_totals(task, offsets[step->count] + term * terms->strides[step->count][last]);
    if ((first_term + (size_t)term + 1) % TERMS_PER_CLOCK_CHECK == 0) {
      td_pool_yield();
      if (td_has_passed(task->frame->deadline))
        return false;
    }
  }
  return true;
}

static void load_scalars(const accumulation_task *task) {
  const accumulation *step = task->step;
  for (size_t i = 0; i < step->combiner.parameter_count - step->count; i++) {
    size_t parameter = i < step->count ? i : step->count + i;
    task->lanes.values[parameter] = (td_block_input){
        td_slot_address(task->frame, &step->scalars[i], task->request), .splat = true};
  }
}

static bool combine_lines(accumulation_task *task, size_t first_line) {
  const index_space *terms = &task->step->terms;
  for (size_t tensor = 0; tensor <= task->step->count; tensor++)
    find_starts(task, tensor, first_line);
  load_scalars(task);
  for (size_t term = 0; term < terms->size; term += (size_t)terms->dims[terms->rank - 1])
    if (!combine_row(task, term))
      return false;
  if (!task->step->is_scan)
    store_totals(task, 0);
  return true;
}

static size_t scratch_size(const accumulation *step) {
  return td_lanes_scratch_size(&step->combiner) + 2 * step->count * TD_LANE_REGISTER_BYTES +
         (step->count + 1) * sizeof(line_starts);
}

static void lay_out_scratch(accumulation_task *task, char *scratch) {
  const accumulation *step = task->step;
  task->lanes = td_open_lanes(&step->combiner, scratch);
  task->totals = scratch + td_lanes_scratch_size(&step->combiner);
  task->next_totals = task->totals + step->count * TD_LANE_REGISTER_BYTES;
  task->starts = (line_starts *)(task->next_totals + step->count * TD_LANE_REGISTER_BYTES);
}

static void run_task(void *context, size_t index, size_t thread_index) {
  accumulation_task task = *(const accumulation_task *)context;
  const accumulation *step = task.step;
  size_t line = td_remainder(index, step->line_tasks) * step->task_lines;
  task.request = td_quotient(index, step->line_tasks);
  lay_out_scratch(&task, td_scratch(task.frame, thread_index));
  for (size_t end = td_min(line + step->task_lines, step->lines.size); line < end;
       line += task.lane_count) {
    task.lane_count = td_min(end - line, TD_MOST_LANES);
    if (!combine_lines(&task, line))
      return;
  }
}

static bool run_accumulation(const td_step *base, const td_frame *frame, td_error *err) {
  const accumulation *step = (const accumulation *)base;
  /* Tasks that gave up have left their results unfinished. */
  return td_run_tasks(base, frame, frame->requests * step->line_tasks, run_task,
                      &(accumulation_task){.step = step, .frame = frame}, err) &&
         td_check_deadline(frame, err);
}

/* ---- Planning -------------------------------------------------------------------------------- */

/* Along each axis of the sources, any of the three kinds is a window without padding. */
static td_window_axis window_along(const td_node *node, int axis) {
  if (node->kind == TD_NODE_WINDOW)
    return node->window[axis];
  td_window_axis window = td_trivial_window;
  if (node->kind == TD_NODE_SCAN ? axis == node->scan->axis : td_has_axis(node->axes, axis))
    window.size = node->operands[0]->type.dims[axis];
  return window;
}

static bool can_accumulate(const td_node *node) {
  const td_type *source = &node->operands[0]->type;
  for (int axis = 0; axis < source->rank; axis++) {
    td_window_axis window = window_along(node, axis);
    if (window.pad_low || window.pad_high || window.input_dilation > 1)
      return false;
  }
  return node->result_count <= TD_MOST_COMBINED && td_type_elements(source) > 0 &&
         td_type_elements(node->result_types) > 0 && td_is_elementwise_body(node->bodies[0]);
}

static void merge_axes(index_space *space, size_t tensors) {
  int64_t *strides[MOST_TENSORS];
  for (size_t i = 0; i < tensors; i++)
    strides[i] = space->strides[i];
  space->rank = td_merge_axes(space->rank, space->dims, strides, tensors, false);
  space->size = 1;
  for (int axis = 0; axis < space->rank; axis++)
    space->size *= (size_t)space->dims[axis];
}

/* views has one for each source, and room for that of the results. */
static void describe_axes(accumulation *step, const td_node *node, td_view *views) {
  const td_type *source = &node->operands[0]->type;
  index_space *lines = &step->lines, *terms = &step->terms;
  td_type out = *source;
  for (int axis = 0; axis < source->rank; axis++) {
    td_window_axis window = window_along(node, axis);
    int64_t span = (window.size - 1) * window.dilation + 1;
    terms->dims[axis] = window.size;
    lines->dims[axis] = (source->dims[axis] - span) / window.stride + 1;
    out.dims[axis] = step->is_scan ? source->dims[axis] : lines->dims[axis];
    for (size_t i = 0; i < step->count; i++) {
      int64_t stride = views[i].strides[axis];
      lines->strides[i][axis] = lines->dims[axis] > 1 ? stride * window.stride : 0;
      terms->strides[i][axis] = window.size > 1 ? stride * window.dilation : 0;
    }
  }
  views[step->count] = td_view_in_order(&out);
  for (int axis = 0; axis < source->rank; axis++) {
    lines->strides[step->count][axis] = views[step->count].strides[axis];
    terms->strides[step->count][axis] = step->is_scan ? views[step->count].strides[axis] : 0;
  }
  lines->rank = terms->rank = source->rank;
  merge_axes(lines, step->count + 1);
  merge_axes(terms, step->count + 1);
}

/* A scan's terms have one axis, which merging leaves as the last. */
static void reverse_terms(accumulation *step) {
  int last = step->terms.rank - 1;
  for (size_t i = 0; i <= step->count; i++) {
    step->offsets[i] += (step->terms.dims[last] - 1) * step->terms.strides[i][last];
    step->terms.strides[i][last] = -step->terms.strides[i][last];
  }
}

static bool read_sources(td_planner *planner, accumulation *step, const td_node *node) {
  td_view views[MOST_TENSORS];
  for (size_t i = 0; i < step->count; i++) {
    td_place place = td_plan_read(planner, node->operands[i]);
    if (!place.buffer)
      return false;
    views[i] = place.view;
    step->sources[i] = place.buffer;
    step->offsets[i] = place.view.offset;
    step->element_sizes[i] = td_dtype_size(node->result_types[i].dtype);
    step->step.bytes +=
        (double)(td_type_bytes(&node->operands[i]->type) + td_type_bytes(&node->result_types[i]));
  }
  describe_axes(step, node, views);
  if (step->is_scan && node->scan->reverse)
    reverse_terms(step);
  return true;
}

bool td_plan_accumulation(td_planner *planner, td_node *node) {
  if (!can_accumulate(node))
    return td_plan_reference(planner, node);
  accumulation *step = TD_NEW(planner->arena, accumulation, 1, planner->err);
  if (!step)
    return false;
  step->step = (td_step){.run = run_accumulation, .kernel = "accumulate", .origin = node->origin};
  step->count = node->result_count;
  step->is_scan = node->kind == TD_NODE_SCAN;
  if (!read_sources(planner, step, node))
    return false;
  step->scalars =
      td_plan_read_all(planner, node->operands + step->count, node->operand_count - step->count);
  step->results = td_plan_write_all(planner, node);
  if (!step->scalars || !step->results ||
      !td_compile_lane_program(planner, node->bodies[0], &step->combiner))
    return false;
  step->task_lines = TD_MOST_LANES * td_divide_up(TASK_TERMS, step->terms.size);
  step->line_tasks = td_divide_up(step->lines.size, step->task_lines);
  step->step.is_reference = step->combiner.uses_reference;
  step->step.flops = (double)step->lines.size * (double)step->terms.size *
                     (double)step->combiner.instruction_count;
  td_plan_scratch(planner, scratch_size(step));
  return td_plan_add(planner, &step->step);
}
