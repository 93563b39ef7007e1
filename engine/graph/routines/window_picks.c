/* Windows pick a line of them at a time: each tap in turn is offered to the whole line. A line runs
 * along one axis. If the last axis holds a few channels, the line takes in all of those too. */
#include "engine/graph/routines/window_picks.h"

#include <string.h>

#include "engine/graph/routines/batch.h"

enum { LONGEST_LINE = 256, SHORT_LINE = 8 };

typedef struct {
  td_window_axis window[TD_MAX_RANK];
  int32_t if_less, if_equal;
} pick_settings;

typedef struct {
  const td_window_axis *window;
  const td_type *x, *picks;
  int64_t x_strides[TD_MAX_RANK], pick_strides[TD_MAX_RANK];
  int rank; /* without an axis of channels */
  int line_axis;
  int64_t channels, longest_line; /* their product is at most LONGEST_LINE */
  int64_t step;                   /* through x, from one window of a line to the next */
  td_offer_fn *offer;
  td_offer model; /* with what all offers share */
} pick_job;

typedef struct {
  const td_routine_call *call;
  const pick_job *job;
  size_t taps;                 /* that it has gone through */
  int64_t starts[TD_MAX_RANK]; /* of the line's first window, in x; negative in the padding */
  int64_t length;
  _Alignas(TD_ALIGNMENT) int32_t picked[LONGEST_LINE + TD_OFFER_SLACK];
  double best[LONGEST_LINE + TD_OFFER_SLACK]; /* or floats */
} window_line;

/* Offers to the windows from first to end, for which the element at offset is the first one's. */
static void offer(window_line *line, int64_t offset, int64_t first, int64_t end) {
  const pick_job *job = line->job;
  bool has_channels = job->channels > 1;
  td_offer offer = job->model;
  offer.count = (size_t)(has_channels ? job->channels : end - first);
  offer.step = has_channels ? 1 : (int32_t)job->step;
  for (int64_t i = first; i < (has_channels ? end : first + 1); i++, offset += job->step) {
    offer.first = (int32_t)offset;
    offer.picked = line->picked + i * job->channels;
    offer.best = (char *)line->best + i * job->channels * td_dtypes[job->x->dtype].size;
    job->offer(&offer);
  }
}

/* How many windows of the line have a tap below limit, if the first has it at place. */
static int64_t windows_below(const window_line *line, int64_t place, int64_t limit) {
  int64_t stride = line->job->window[line->job->line_axis].stride;
  if (place >= limit)
    return 0;
  if (place + (line->length - 1) * stride < limit)
    return line->length;
  return (limit - place - 1) / stride + 1;
}

/* Goes through the taps of this axis and those after it, in row-major order. Returns false if the
 * time is up. */
static bool offer_taps(window_line *line, int axis, int64_t offset, int64_t first, int64_t end) {
  const pick_job *job = line->job;
  if (axis >= job->rank) {
    offer(line, offset, first, end);
    return true;
  }
  const td_window_axis *window = &job->window[axis];
  int64_t size = job->x->dims[axis], start = line->starts[axis];
  int64_t reach = axis == job->line_axis ? (line->length - 1) * window->stride : 0;
  int64_t place = start < -reach ? -reach : start;
  for (; place < start + window->size && place < size; place++) {
    int64_t skipped = 0; /* along this axis, by the windows that have padding here */
    if (axis == job->line_axis) {
      first = windows_below(line, place, 0);
      end = windows_below(line, place, size);
      skipped = first * window->stride;
    }
    int64_t next = offset + td_clamp(place + skipped, size) * job->x_strides[axis];
    if (td_should_give_up(line->call, line->taps++) ||
        (first < end && !offer_taps(line, axis + 1, next, first, end)))
      return false;
  }
  return true;
}

static size_t lines_along(const pick_job *job, int axis) {
  size_t size = (size_t)job->picks->dims[axis];
  return axis == job->line_axis ? td_divide_up(size, (size_t)job->longest_line) : size;
}

static void pick_line(const td_routine_call *call, const void *context, size_t item,
                      size_t thread_index) {
  (void)thread_index;
  const pick_job *job = context;
  window_line line; /* only what a line uses is cleared */
  line.call = call;
  line.job = job;
  line.taps = 0;
  line.length = 0;
  memset(line.starts, 0, sizeof line.starts);
  int32_t *out = call->outputs->data;
  for (int axis = job->rank - 1; axis >= 0; axis--) {
    size_t lines = lines_along(job, axis);
    int64_t position = (int64_t)td_remainder(item, lines);
    item = td_quotient(item, lines);
    if (axis == job->line_axis) {
      position *= job->longest_line;
      line.length = td_clamp(job->picks->dims[axis] - position, job->longest_line);
    }
    line.starts[axis] = position * job->window[axis].stride - job->window[axis].pad_low;
    out += position * job->pick_strides[axis];
  }
  size_t count = (size_t)(line.length * job->channels), entries = count + TD_OFFER_SLACK;
  memset(line.picked, -1, entries * sizeof *line.picked);
  memset(line.best, 0, entries * sizeof *line.best);
  offer_taps(&line, 0, 0, 0, line.length);
  if (job->line_axis == job->rank - 1)
    memcpy(out, line.picked, count * sizeof *out);
  else
    for (int64_t i = 0; i < line.length; i++)
      out[i * job->pick_strides[job->line_axis]] = line.picked[i];
}

/* The last axis, along which memory is nearest, unless it is too short to fill vectors. */
static int choose_line_axis(const td_type *picks) {
  int chosen = picks->rank - 1;
  for (int axis = chosen - 1; axis >= 0 && picks->dims[chosen] < SHORT_LINE; axis--)
    if (picks->dims[axis] > picks->dims[chosen])
      chosen = axis;
  return chosen;
}

/* Whether the last axis is not pooled, and fills vectors but not a line. */
static bool has_few_channels(const pick_job *job) {
  int last = job->x->rank - 1;
  const td_window_axis *window = &job->window[last];
  int64_t size = job->x->dims[last];
  return last > 0 && window->size == 1 && window->stride == 1 && !window->pad_low &&
         !window->pad_high && size >= SHORT_LINE && size <= LONGEST_LINE / 2;
}

static void choose_lines(pick_job *job) {
  bool has_channels = has_few_channels(job);
  job->rank = job->x->rank - has_channels;
  job->line_axis = has_channels ? job->rank - 1 : choose_line_axis(job->picks);
  job->channels = has_channels ? job->x->dims[job->rank] : 1;
  job->longest_line = LONGEST_LINE / job->channels;

  /* A stride that is longer than its axis never leads from one element to another. */
  int64_t stride = td_clamp(job->window[job->line_axis].stride, job->x->dims[job->line_axis]);
  job->step = stride * job->x_strides[job->line_axis];
}

static bool run_window_picks(const td_routine_call *call, td_error *err) {
  const pick_settings *settings = call->settings;
  const td_indexing_kernels *kernels = call->kernels->indexing;
  pick_job job = {.window = settings->window, &call->inputs->type, &call->outputs->type};
  td_row_major_strides(job.x, job.x_strides);
  td_row_major_strides(job.picks, job.pick_strides);
  choose_lines(&job);
  job.offer = job.x->dtype == TD_F32 ? kernels->offer_f32 : kernels->offer_f64;
  job.model =
      (td_offer){.x = call->inputs->data, .preference = {settings->if_less, settings->if_equal}};
  size_t lines = 1;
  size_t cost = (size_t)(td_clamp(job.picks->dims[job.line_axis], job.longest_line) * job.channels);
  for (int axis = 0; axis < job.rank; axis++) {
    lines *= lines_along(&job, axis);
    cost *= (size_t)td_clamp(job.window[axis].size, job.x->dims[axis]);
  }
  return td_for_each_item(call, lines, 4 * cost, pick_line, &job, err);
}

static const td_routine window_picks_routine = {"window_picks", run_window_picks, NULL};

td_node *td_build_window_picks(td_graph *graph, td_node *x, const td_window_axis *window,
                               const td_type *shape, td_preference preference) {
  pick_settings settings = {.if_less = preference.if_less, .if_equal = preference.if_equal};
  memcpy(settings.window, window, (size_t)shape->rank * sizeof *window);
  td_type type = *shape;
  type.dtype = TD_I32;
  td_routine_spec spec = {.routine = &window_picks_routine,
                          .settings = &settings,
                          .settings_size = sizeof settings,
                          .operands = &x,
                          .operand_count = 1,
                          .result_types = &type,
                          .result_count = 1};
  return x ? td_build_result(graph, td_build_routine(graph, &spec), 0) : NULL;
}
