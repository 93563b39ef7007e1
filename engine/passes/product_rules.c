/* Transposed convolutions, without the holes of their dilated inputs.
 *
 * Along a dilated axis, the taps that meet real elements repeat with some period. The outputs at
 * one place in that period are a phase, and a phase is a plain convolution with some of the taps.
 * Neighbouring phases that read the same inputs are one convolution with more features, so even a
 * layer with few features fills its vectors. The phases are then interleaved.
 */
#include "engine/graph/intern.h"
#include "engine/graph/view.h"
#include "engine/passes/rewrite.h"

enum {
  MOST_CONVOLUTIONS = 1024, /* that one may become; beyond it, the holes are multiplied */
  WIDEST_SEARCH = 4096,     /* the input dilation, where each phase must look for its taps */
  MANY_FEATURES = 32,
  MANY_PERIODS = 32,
};

/* Output `period * phases + phase - skipped` is the one for a period and a phase. */
typedef struct {
  td_window_axis window; /* its low padding has grown by `skipped` */
  int64_t inputs, periods, phases, skipped;
  int64_t tap_step; /* from one of a phase's taps to the next */
} phased_axis;

/* Neighbouring phases with as many taps each, on the same inputs. Each phase's taps are one before
 * those of the phase before. */
typedef struct {
  int64_t phases, first_tap;
  td_window_axis window; /* over the input without its holes; its size may be 0 */
} phase_run;

typedef struct {
  td_graph *graph;
  const td_node *node;
  int rank; /* of the space */
  phased_axis axes[TD_MAX_SPATIAL_RANK];
  phase_run runs[TD_MAX_SPATIAL_RANK]; /* those being built */
} phasing;

/* ---- One axis -------------------------------------------------------------------------------- */

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
  return b ? greatest_common_divisor(b, a % b) : a;
}

static int64_t modulo(int64_t value, int64_t divisor) {
  return (value % divisor + divisor) % divisor;
}

static int64_t divide_up(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

/* As in a transposed convolution. Otherwise, as in resampling by a ratio, no phases share inputs.
 */
static bool has_unit_steps(const td_window_axis *window) {
  return window->stride == 1 && window->dilation == 1;
}

static phased_axis describe_axis(const td_node *node, int axis) {
  td_window_axis window = node->convolution->window[axis];
  int64_t spacing = window.input_dilation;
  int64_t outputs = node->type.dims[axis + 1];
  int64_t phases = spacing / greatest_common_divisor(spacing, window.stride);
  /* Starting a little early lines the phases up on the same inputs, but may add a period. */
  bool is_worth_a_period =
      outputs / spacing >=
      (node->type.dims[node->type.rank - 1] < MANY_FEATURES ? 2 : MANY_PERIODS);
  int64_t skipped =
      has_unit_steps(&window) && is_worth_a_period ? modulo(-1 - window.pad_low, spacing) : 0;
  window.pad_low += skipped;
  return (phased_axis){.window = window,
                       .inputs = node->operands[0]->type.dims[axis + 1],
                       .periods = divide_up(outputs + skipped, phases),
                       .phases = td_clamp(phases, outputs + skipped),
                       .skipped = skipped,
                       .tap_step = spacing / greatest_common_divisor(spacing, window.dilation)};
}

/* Of a window that starts at a place in the dilated input. It is past the window if none meets an
 * element. */
static int64_t find_first_tap(const phased_axis *axis, int64_t start) {
  const td_window_axis *window = &axis->window;
  if (has_unit_steps(window))
    return modulo(-start, window->input_dilation);
  for (int64_t tap = 0; tap < axis->tap_step; tap++)
    if ((start + tap * window->dilation) % window->input_dilation == 0)
      return tap;
  return window->size;
}

static phase_run find_run(const phased_axis *axis, int64_t phase) {
  const td_window_axis *whole = &axis->window;
  int64_t spacing = whole->input_dilation;
  if (spacing == 1)
    return (phase_run){.phases = 1, .window = *whole};
  int64_t start = phase * whole->stride - whole->pad_low;
  phase_run run = {.phases = 1, .first_tap = find_first_tap(axis, start)};
  if (has_unit_steps(whole)) {
    int64_t longer = whole->size % spacing; /* phases whose first tap is below this have one more */
    int64_t last_first_tap = run.first_tap < longer ? 0 : longer;
    run.phases = td_clamp(run.first_tap - last_first_tap + 1, axis->phases - phase);
  }
  if (run.first_tap >= whole->size)
    return run;
  td_window_axis *window = &run.window;
  window->size = divide_up(whole->size - run.first_tap, axis->tap_step);
  window->stride = whole->stride / greatest_common_divisor(spacing, whole->stride);
  window->dilation = whole->dilation / greatest_common_divisor(spacing, whole->dilation);
  window->input_dilation = 1;
  window->pad_low = -(start + run.first_tap * whole->dilation) / spacing;
  int64_t reach = (axis->periods - 1) * window->stride + (window->size - 1) * window->dilation + 1;
  window->pad_high = reach - axis->inputs - window->pad_low;
  return run;
}

/* An upper bound. */
static int64_t count_runs(const phased_axis *axis) {
  if (axis->window.input_dilation == 1 || has_unit_steps(&axis->window))
    return td_clamp(axis->phases, 3);
  return axis->window.input_dilation > WIDEST_SEARCH ? MOST_CONVOLUTIONS + 1 : axis->phases;
}

/* ---- All axes -------------------------------------------------------------------------------- */

/* The current runs' weights, as [taps..., channels, groups * phases... * features]. */
static td_node *select_taps(const phasing *p) {
  td_node *weights = p->node->operands[1];
  int rank = p->rank;
  int64_t groups = p->node->convolution->groups;
  int64_t features = weights->type.dims[rank + 1];
  td_view whole = td_view_in_order(&weights->type);
  td_type split = {.rank = 2 * rank + 3};
  td_type merged = weights->type;
  td_view view = {0};
  for (int axis = 0; axis < rank; axis++) {
    const phase_run *run = &p->runs[axis];
    view.offset += run->first_tap * whole.strides[axis];
    split.dims[axis] = merged.dims[axis] = run->window.size;
    view.strides[axis] = run->window.size > 1 ? p->axes[axis].tap_step * whole.strides[axis] : 0;
    split.dims[rank + 2 + axis] = run->phases;
    view.strides[rank + 2 + axis] = -whole.strides[axis];
    merged.dims[rank + 1] *= run->phases;
  }
  split.dims[rank] = weights->type.dims[rank];
  view.strides[rank] = features;
  split.dims[rank + 1] = groups;
  view.strides[rank + 1] = split.dims[split.rank - 1] = features / groups;
  view.strides[split.rank - 1] = 1;
  return td_build_reshape(p->graph, td_build_view(p->graph, weights, &split, &view), &merged);
}

/* The current runs' outputs, as [images, periods, phases, periods, phases..., groups, features]. */
static td_node *convolve_runs(const phasing *p) {
  const td_type *result = &p->node->type;
  int rank = p->rank;
  td_convolution convolution = *p->node->convolution;
  td_type split = {result->dtype, 2 * rank + 3, {result->dims[0]}};
  int64_t order[TD_MAX_RANK] = {0};
  bool has_taps = true;
  for (int axis = 0; axis < rank; axis++) {
    convolution.window[axis] = p->runs[axis].window;
    has_taps &= p->runs[axis].window.size > 0;
    split.dims[1 + axis] = p->axes[axis].periods;
    split.dims[rank + 2 + axis] = p->runs[axis].phases;
    order[1 + 2 * axis] = 1 + axis;
    order[2 + 2 * axis] = rank + 2 + axis;
  }
  split.dims[rank + 1] = convolution.groups;
  split.dims[split.rank - 1] = result->dims[rank + 1] / convolution.groups;
  order[split.rank - 2] = rank + 1;
  order[split.rank - 1] = split.rank - 1;
  td_node *sums =
      has_taps ? td_build_convolve(p->graph, p->node->operands[0], select_taps(p), &convolution)
               : td_build_integer(p->graph, &split, 0);
  return td_build_transpose(p->graph, td_build_reshape(p->graph, sums, &split), order);
}

/* The same with all the phases of the axes from this one on. */
static td_node *convolve_phases(phasing *p, int axis) {
  if (axis == p->rank)
    return convolve_runs(p);
  const phased_axis *along = &p->axes[axis];
  td_node **parts = td_build_alloc(p->graph, (size_t)count_runs(along), sizeof(td_node *));
  if (!parts)
    return NULL;
  size_t count = 0;
  for (int64_t phase = 0; phase < along->phases; phase += p->runs[axis].phases) {
    p->runs[axis] = find_run(along, phase);
    parts[count++] = convolve_phases(p, axis + 1);
  }
  return td_build_concatenate(p->graph, parts, count, 2 + 2 * axis);
}

static td_node *interleave(const phasing *p, td_node *phases) {
  td_type whole = p->node->type;
  int64_t starts[TD_MAX_RANK] = {0};
  td_type limits = whole;
  for (int axis = 0; axis < p->rank; axis++) {
    whole.dims[axis + 1] = p->axes[axis].periods * p->axes[axis].phases;
    starts[axis + 1] = p->axes[axis].skipped;
    limits.dims[axis + 1] += p->axes[axis].skipped;
  }
  return td_build_slice(p->graph, td_build_reshape(p->graph, phases, &whole), starts, limits.dims,
                        NULL);
}

static td_node *convolve_by_phases(td_rewriter *rewriter, td_node *node) {
  phasing p = {rewriter->graph, node, .rank = node->type.rank - 2};
  bool has_holes = false;
  int64_t convolutions = 1;
  for (int axis = 0; axis < p.rank; axis++) {
    p.axes[axis] = describe_axis(node, axis);
    has_holes |= p.axes[axis].window.input_dilation > 1;
    convolutions *= count_runs(&p.axes[axis]);
  }
  if (!has_holes || convolutions > MOST_CONVOLUTIONS)
    return NULL;
  return interleave(&p, convolve_phases(&p, 0));
}

const td_rule td_product_rules[] = {
    {TD_NODE_CONVOLVE, convolve_by_phases},
    {0},
};
