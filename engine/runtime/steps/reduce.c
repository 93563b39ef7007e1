/* Picks, such as argmax. Any other REDUCE that the passes have left goes to accumulate.c. */
#include <math.h>
#include <string.h>

#include "engine/graph/pick.h"
#include "engine/kernels/reduction_kernels.h"
#include "engine/runtime/steps/accumulate.h"
#include "engine/runtime/steps/block.h"
#include "engine/runtime/steps/steps.h"

enum {
  TASK_ELEMENTS = 1 << 15,
  LONGEST_SEGMENT = 1 << 18, /* elements, over the lines of a task */
  BAND = 64,                 /* lines that the kernel for columns takes at once */
  SHORT_ROW = 40,            /* below which rows are quicker as the columns of their transpose */
};

/* The source is seen as [groups, lines, length], and the results as [groups, lines]. Long lines are
 * cut into segments, and a second round picks among the segments' winners. */
typedef struct {
  td_step step;
  const td_kernels *kernels;
  const td_pick_kernels *pick;
  td_ranking ranking;
  td_pick_rule rule;
  bool revisits_nan; /* the rule does not let the first NaN win, as the kernels do */
  td_slot source;
  size_t element_size;
  const td_buffer *values, *positions;
  const td_buffer *segment_values, *segment_positions; /* [segments, groups, lines] */
  size_t groups, lines, length;
  ptrdiff_t group_stride, line_stride, stride; /* in elements; the last is along a line */
  bool transposes;
  size_t task_groups, task_lines, segment_length;
  size_t group_tasks, line_tasks, segments;
} pick_step;

typedef struct {
  const pick_step *step;
  const td_frame *frame;
} pick_job;

/* Some lines of one group. */
typedef struct {
  size_t request, group, first_line, lines;
} line_range;

static size_t first_result(const pick_step *step, const line_range *range) {
  return range->group * step->lines + range->first_line;
}

static const char *first_element(const pick_job *job, const line_range *range, size_t position) {
  const pick_step *step = job->step;
  ptrdiff_t offset = (ptrdiff_t)range->group * step->group_stride +
                     (ptrdiff_t)range->first_line * step->line_stride +
                     (ptrdiff_t)position * step->stride;
  return td_slot_address(job->frame, &step->source, range->request) +
         offset * (ptrdiff_t)step->element_size;
}

/* A call that writes the range's results, or with `is_partial` its winners in one segment. */
static td_pick_call aim_call(const pick_job *job, const line_range *range, bool is_partial,
                             size_t segment) {
  const pick_step *step = job->step;
  size_t first = segment * step->groups * step->lines + first_result(step, range);
  const td_buffer *values = is_partial ? step->segment_values : step->values;
  const td_buffer *positions = is_partial ? step->segment_positions : step->positions;
  return (td_pick_call){
      .ranking = step->ranking,
      .takes_last = step->rule.takes_position & TD_NEXT_IS_EQUAL,
      .lines = range->lines,
      .values = td_address(job->frame, values, range->request) + first * step->element_size,
      .positions = (int32_t *)td_address(job->frame, positions, range->request) + first};
}

/* ---- Lines that hold a NaN ------------------------------------------------------------------- */

static double load_float(const pick_step *step, const char *element) {
  return step->element_size == sizeof(float) ? *(const float *)element : *(const double *)element;
}

static void follow_rule(const pick_step *step, const char *element, char *value,
                        int32_t *position) {
  double best = step->rule.takes_value & TD_NEXT_IS_GREATER ? -INFINITY : INFINITY;
  *position = 0;
  for (size_t i = 0; i < step->length; i++) {
    double next =
        load_float(step, element + (ptrdiff_t)i * step->stride * (ptrdiff_t)step->element_size);
    td_relation relation = td_relate(best, next);
    if (step->rule.takes_value & relation)
      best = next;
    if (step->rule.takes_position & relation)
      *position = (int32_t)i;
  }
  td_store_float(step->source.type.dtype, value, best);
}

static void revisit_nans(const pick_job *job, line_range range, const td_pick_call *results) {
  const pick_step *step = job->step;
  for (size_t line = 0; line < results->lines; line++, range.first_line++) {
    char *value = (char *)results->values + line * step->element_size;
    if (isnan(load_float(step, value)))
      follow_rule(step, first_element(job, &range, 0), value, &results->positions[line]);
  }
}

/* ---- Running --------------------------------------------------------------------------------- */

static void pick_transposed(const pick_step *step, td_pick_call call, char *scratch) {
  const char *rows = call.in;
  call.in = scratch;
  call.stride = BAND;
  for (size_t first = 0, lines = call.lines; first < lines; first += BAND) {
    call.lines = td_min(lines - first, BAND);
    td_matrix_copy copy = {call.length, call.lines,   step->element_size, BAND,
                           1,           step->stride, step->line_stride};
    td_copy_matrix(step->kernels, &copy, scratch,
                   rows + (ptrdiff_t)first * step->line_stride * (ptrdiff_t)step->element_size);
    step->pick->in_columns(&call);
    call.values = (char *)call.values + call.lines * step->element_size;
    call.positions += call.lines;
  }
}

static void pick_in_segment(const pick_job *job, const line_range *range, size_t segment,
                            char *scratch) {
  const pick_step *step = job->step;
  size_t first = segment * step->segment_length;
  td_pick_call call = aim_call(job, range, step->segments > 1, segment);
  call.in = first_element(job, range, first);
  call.length = segment + 1 < step->segments ? step->segment_length : step->length - first;
  call.stride = step->line_stride == 1 ? step->stride : step->line_stride;
  if (step->transposes)
    pick_transposed(step, call, scratch);
  else if (step->line_stride == 1)
    step->pick->in_columns(&call);
  else
    step->pick->in_rows(&call);
  if (step->revisits_nan && step->segments == 1)
    revisit_nans(job, *range, &call);
}

/* The lines of a task's first group. */
static line_range find_range(const pick_step *step, size_t task) {
  size_t block = td_quotient(task, step->line_tasks);
  size_t first_line = td_remainder(task, step->line_tasks) * step->task_lines;
  return (line_range){.request = td_quotient(block, step->group_tasks),
                      .group = td_remainder(block, step->group_tasks) * step->task_groups,
                      .first_line = first_line,
                      .lines = td_min(step->lines - first_line, step->task_lines)};
}

static void pick_in_segments(void *context, size_t task, size_t thread_index) {
  const pick_job *job = context;
  const pick_step *step = job->step;
  line_range range = find_range(step, td_quotient(task, step->segments));
  for (size_t end = td_min(range.group + step->task_groups, step->groups); range.group < end;
       range.group++)
    pick_in_segment(job, &range, td_remainder(task, step->segments),
                    step->transposes ? td_scratch(job->frame, thread_index) : NULL);
}

/* Lines that are cut have one group to a task. */
static void pick_among_segments(void *context, size_t task, size_t thread_index) {
  (void)thread_index;
  const pick_job *job = context;
  const pick_step *step = job->step;
  line_range range = find_range(step, task);
  td_pick_call winners = aim_call(job, &range, true, 0), call = aim_call(job, &range, false, 0);
  call.in = winners.values;
  call.length = step->segments;
  call.stride = (ptrdiff_t)(step->groups * step->lines);
  step->pick->in_columns(&call);
  for (size_t line = 0; line < call.lines; line++) {
    size_t segment = (size_t)call.positions[line];
    call.positions[line] = (int32_t)(segment * step->segment_length) +
                           winners.positions[segment * (size_t)call.stride + line];
  }
  if (step->revisits_nan)
    revisit_nans(job, range, &call);
}

static bool run_pick(const td_step *base, const td_frame *frame, td_error *err) {
  const pick_step *step = (const pick_step *)base;
  pick_job job = {step, frame};
  size_t tasks = frame->requests * step->group_tasks * step->line_tasks;
  return td_run_tasks(base, frame, tasks * step->segments, pick_in_segments, &job, err) &&
         (step->segments == 1 || td_run_tasks(base, frame, tasks, pick_among_segments, &job, err));
}

/* ---- Planning -------------------------------------------------------------------------------- */

/* Returns false if the kernels cannot read a view like this. */
static bool find_lines(pick_step *step, const td_type *type, const td_view *view, int64_t picked) {
  td_strides dims, strides;
  int rank = 0;
  for (int axis = 0; axis < type->rank; axis++)
    if (axis != picked) {
      dims[rank] = type->dims[axis];
      strides[rank++] = view->strides[axis];
    }
  rank = td_merge_axes(rank, dims, (int64_t *[]){strides}, 1, false);
  step->groups = (size_t)dims[0];
  step->lines = (size_t)dims[1];
  step->length = (size_t)type->dims[picked];
  step->group_stride = strides[0];
  step->line_stride = strides[1];
  step->stride = view->strides[picked];
  size_t shortest_row = step->lines < TD_SHORTEST_PICKED_ROW ? TD_SHORTEST_PICKED_ROW : SHORT_ROW;
  step->transposes = step->line_stride != 1 && step->length < shortest_row;
  return rank == 2 && (step->transposes || step->line_stride == 1 || step->stride == 1);
}

static td_slot read_lines(td_planner *planner, pick_step *step, td_node *x, int64_t axis) {
  td_viewed viewed = td_as_view(x);
  if (find_lines(step, &x->type, &viewed.view, axis))
    return (td_slot){td_plan_read_source(planner, viewed.source),
                     (size_t)viewed.view.offset * step->element_size, x->type};
  td_view in_order = td_view_in_order(&x->type);
  find_lines(step, &x->type, &in_order, axis);
  return td_plan_read_dense(planner, x);
}

static void divide_into_tasks(pick_step *step) {
  size_t fewest_lines = step->line_stride == 1 || step->transposes ? BAND : 1;
  step->task_lines =
      td_min(td_round_up(td_divide_up(TASK_ELEMENTS, step->length), fewest_lines), step->lines);
  step->task_groups = td_divide_up(TASK_ELEMENTS, step->task_lines * step->length);
  step->segments = td_divide_up(step->task_lines * step->length, LONGEST_SEGMENT);
  step->segment_length = step->length / step->segments; /* the last also has what is left over */
  step->group_tasks = td_divide_up(step->groups, step->task_groups);
  step->line_tasks = td_divide_up(step->lines, step->task_lines);
}

static bool plan_segments(td_planner *planner, pick_step *step) {
  size_t winners = step->segments * step->groups * step->lines;
  step->segment_values = td_plan_temporary(planner, winners * step->element_size);
  step->segment_positions = td_plan_temporary(planner, winners * sizeof(int32_t));
  return step->segment_values && step->segment_positions;
}

static bool plan_pick(td_planner *planner, td_node *node, td_pick_rule rule) {
  pick_step *step = TD_NEW(planner->arena, pick_step, 1, planner->err);
  if (!step)
    return false;
  const td_kernels *kernels = planner->target->kernels;
  const td_type *type = &node->operands[0]->type;
  unsigned order = rule.takes_position & (TD_NEXT_IS_LESS | TD_NEXT_IS_GREATER);
  bool is_as_kernels =
      rule.takes_value == (order | TD_NEXT_IS_NAN) && rule.takes_position == rule.takes_value;
  size_t size = td_dtype_size(type->dtype);
  *step = (pick_step){
      .step = {run_pick, "pick", node->origin, .flops = 12 * (double)td_type_elements(type),
               .bytes = (double)td_type_bytes(type)},
      .kernels = kernels,
      .pick = size == sizeof(int32_t) ? kernels->reductions->pick_32 : kernels->reductions->pick_64,
      .ranking = td_rank_by_value(type->dtype, order == TD_NEXT_IS_LESS),
      .rule = rule,
      .revisits_nan = td_dtype_is(type->dtype, TD_FLOAT) && !is_as_kernels,
      .element_size = size};
  step->source = read_lines(planner, step, node->operands[0], node->axes->at[0]);
  step->values = td_plan_write(planner, node, 0);
  step->positions = td_plan_write(planner, node, 1);
  divide_into_tasks(step);
  if (step->transposes)
    td_plan_scratch(planner, BAND * step->length * size);
  return step->source.buffer && step->values && step->positions &&
         (step->segments == 1 || plan_segments(planner, step)) && td_plan_add(planner, &step->step);
}

bool td_plan_reduce(td_planner *planner, td_node *node) {
  td_pick_rule rule;
  bool has_kernel = td_is_pick(planner->graph, node, &rule) &&
                    td_dtypes[node->result_types[0].dtype].bits >= 32 &&
                    node->result_types[1].dtype == TD_I32 &&
                    !((rule.takes_value ^ rule.takes_position) & TD_NEXT_IS_EQUAL);
  return has_kernel ? plan_pick(planner, node, rule) : td_plan_accumulation(planner, node);
}
