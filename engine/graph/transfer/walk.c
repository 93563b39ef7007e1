#include "engine/graph/transfer/walk.h"

#include <stdlib.h>
#include <string.h>

enum {
  BLOCK_BYTES = 32 << 10,
  TASK_BYTES = 128 << 10,
  ROUND_BYTES = 2 << 20,
  LEAST_RUN_BYTES = 8, /* what a run counts for, however short it is */
  CACHE_BYTES = 2 << 20,
  MANY_REPEATS = 64,
};

static const td_view *view_of_stream(const td_transfer *transfer, int stream) {
  return stream < TD_SIDE_COUNT ? &transfer->sides[stream]
                                : &transfer->components[stream - TD_SIDE_COUNT].view;
}

/* ---- Preparing ------------------------------------------------------------------------------- */

/* Adds an innermost axis, or merges it into the one before if they are one in every stream. */
static void push_axis(td_walk *walk, int axis) {
  td_walk_axis inner = {.size = walk->transfer->dims[axis]};
  if (inner.size == 1)
    return;
  bool merges = walk->rank > 0;
  for (int stream = 0; stream < walk->stream_count; stream++) {
    inner.strides[stream] = (int32_t)view_of_stream(walk->transfer, stream)->strides[axis];
    merges =
        merges && walk->axes[walk->rank - 1].strides[stream] == inner.strides[stream] * inner.size;
  }
  if (merges)
    inner.size *= walk->axes[--walk->rank].size;
  walk->axes[walk->rank++] = inner;
}

/* Windows that overlap must each be finished before the next, so their axes go innermost. */
static void list_axes(td_walk *walk) {
  const td_transfer *transfer = walk->transfer;
  uint32_t innermost = transfer->windows_overlap ? transfer->window_axes : 0;
  for (int axis = 0; axis < transfer->rank; axis++)
    if (!(innermost >> axis & 1))
      push_axis(walk, axis);
  for (int axis = 0; axis < transfer->rank; axis++)
    if (innermost >> axis & 1)
      push_axis(walk, axis);
}

static void take_run(td_walk *walk) {
  bool is_run = walk->rank > 0;
  for (int stream = 0; is_run && stream < walk->stream_count; stream++)
    is_run = walk->axes[walk->rank - 1].strides[stream] == (stream == TD_TO || stream == TD_FROM);
  walk->width = is_run ? (size_t)walk->axes[--walk->rank].size : 1;
  if (walk->rank == 0)
    walk->axes[walk->rank++] = (td_walk_axis){.size = 1};
}

/* The axes that a block takes whole stay in walk->axes, past its rank. */
static void cut_blocks(td_walk *walk) {
  size_t room = td_min(TD_BLOCK_RUNS, td_divide_up(BLOCK_BYTES, walk->run_bytes));
  size_t inner = 1;
  while (walk->rank > 1 && inner * (size_t)walk->axes[walk->rank - 1].size <= room)
    inner *= (size_t)walk->axes[--walk->rank].size;
  walk->block_steps = td_min(room / inner, (size_t)walk->axes[walk->rank - 1].size);
  walk->block_runs = walk->block_steps * inner;
}

static size_t blocks_along(const td_walk *walk, int axis) {
  size_t size = (size_t)walk->axes[axis].size;
  return axis == walk->rank - 1 ? td_divide_up(size, walk->block_steps) : size;
}

/* Positions write apart for as long as they differ on outer axes that move through the target. So
 * the blocks fall into series, each of which one task must take in order. Returns their length. */
static size_t count_blocks(td_walk *walk) {
  size_t series = 1;
  bool writes_apart = true;
  walk->blocks = 1;
  for (int axis = 0; axis < walk->rank; axis++) {
    writes_apart &= walk->axes[axis].strides[TD_TO] != 0;
    walk->blocks *= blocks_along(walk, axis);
    series *= writes_apart ? 1 : blocks_along(walk, axis);
  }
  return series;
}

static void cut_tasks(td_walk *walk, size_t series) {
  size_t block_bytes = walk->block_runs * walk->run_bytes;
  walk->blocks_per_task = td_divide_up(TASK_BYTES, series * block_bytes) * series;
  walk->blocks_per_round = td_min(walk->blocks_per_task, td_divide_up(ROUND_BYTES, block_bytes));
  walk->rounds = td_divide_up(walk->blocks_per_task, walk->blocks_per_round);
  walk->tasks = td_divide_up(walk->blocks, walk->blocks_per_task);
}

void td_shorten_rounds(td_walk *walk, size_t factor) {
  walk->blocks_per_round = td_divide_up(walk->blocks_per_round, factor);
  walk->rounds = td_divide_up(walk->blocks_per_task, walk->blocks_per_round);
}

void td_ignore_order(td_walk *walk) {
  cut_tasks(walk, 1);
}

size_t td_prepare_walk(td_walk *walk, const td_transfer *transfer, const td_kernels *kernels) {
  *walk = (td_walk){.transfer = transfer,
                    .kernels = kernels->indexing,
                    .stream_count = TD_SIDE_COUNT + (int)transfer->component_count};
  list_axes(walk);
  take_run(walk);
  walk->run_bytes = td_max(walk->width * td_dtype_size((td_dtype)transfer->dtype), LEAST_RUN_BYTES);
  cut_blocks(walk);
  cut_tasks(walk, count_blocks(walk));
  return (size_t)walk->stream_count * walk->block_runs;
}

/* Fills in the offsets of `count` runs, which are so many steps along an axis and all of those
 * after it. Returns whether they are even. */
static bool fill_pattern(int32_t *pattern, size_t count, const td_walk_axis *axis, size_t steps,
                         int stream) {
  size_t inner = count / steps;
  int32_t stride = axis->strides[stream];
  if (inner == 1) {
    for (size_t step = 0; step < steps; step++)
      pattern[step] = (int32_t)step * stride;
    return true;
  }
  bool is_even = fill_pattern(pattern, inner, axis + 1, (size_t)axis[1].size, stream);
  for (size_t i = inner; i < count; i++)
    pattern[i] = pattern[i - inner] + stride;
  return is_even && (steps == 1 || stride == (int64_t)inner * pattern[1]);
}

/* How many offsets go on from 0 by this step. Those that follow do the same in equal runs, since
 * the first such run spans whole axes. */
static size_t count_in_steps(const int32_t *pattern, size_t count, int32_t step) {
  size_t length = 1;
  while (length < count && pattern[length] == (int32_t)length * step)
    length++;
  return length;
}

/* An index that stays the same for many runs, as the row does in x[rows[:, None], columns], keeps
 * them close together however far it reaches. */
static void find_far_sides(td_walk *walk) {
  const td_transfer *transfer = walk->transfer;
  for (int64_t i = 0; i < transfer->component_count; i++) {
    const td_component *component = &transfer->components[i];
    int64_t reach = llabs((int64_t)component->rule.highest * component->rule.stride);
    walk->is_far[component->side] |= reach * td_dtypes[transfer->dtype].size > CACHE_BYTES &&
                                     walk->repeated[TD_SIDE_COUNT + i] < MANY_REPEATS;
  }
}

void td_prepare_patterns(td_walk *walk, int32_t *patterns) {
  const td_walk_axis *outermost = &walk->axes[walk->rank - 1];
  walk->patterns = patterns;
  for (int stream = 0; stream < walk->stream_count; stream++) {
    int32_t *pattern = patterns + (size_t)stream * walk->block_runs;
    if (fill_pattern(pattern, walk->block_runs, outermost, walk->block_steps, stream))
      walk->even_streams |= 1U << stream;
    if (stream >= TD_SIDE_COUNT)
      walk->consecutive[stream] = count_in_steps(pattern, walk->block_runs, 1);
    if (stream >= TD_SIDE_COUNT || stream == TD_TO)
      walk->repeated[stream] = count_in_steps(pattern, walk->block_runs, 0);
  }
  find_far_sides(walk);
}

/* ---- Walking --------------------------------------------------------------------------------- */

typedef struct {
  const td_walk *walk;
  const void *const *indices;
  int64_t bases[TD_MAX_STREAMS];
  size_t count; /* of the block's runs, before any are skipped; 0 ahead of the first block */
  td_runs runs;
  _Alignas(TD_ALIGNMENT) int32_t loaded[TD_BLOCK_RUNS];
  int32_t offsets[TD_SIDE_COUNT][TD_BLOCK_RUNS];
} walker;

static const int32_t *pattern_of(const td_walk *walk, int stream) {
  return walk->patterns + (size_t)stream * walk->block_runs;
}

/* Finds each stream's offset for the first run of a block. Returns how many runs there are. */
static size_t find_bases(const td_walk *walk, size_t block, int64_t *bases) {
  for (int stream = 0; stream < walk->stream_count; stream++)
    bases[stream] = view_of_stream(walk->transfer, stream)->offset;
  size_t count = walk->block_runs;
  for (int axis = walk->rank - 1; axis >= 0 && block; axis--) {
    size_t along = blocks_along(walk, axis), position = td_remainder(block, along);
    block = td_quotient(block, along);
    if (axis == walk->rank - 1) {
      position *= walk->block_steps;
      size_t left = (size_t)walk->axes[axis].size - position;
      if (left < walk->block_steps)
        count = walk->block_runs / walk->block_steps * left;
    }
    for (int stream = 0; stream < walk->stream_count; stream++)
      bases[stream] += (int64_t)position * walk->axes[axis].strides[stream];
  }
  return count;
}

/* Returns whether the block has the same indices as the one before, as all do in x[:, indices]. */
static bool go_to_block(walker *at, size_t block) {
  int64_t bases[TD_MAX_STREAMS] = {0};
  size_t count = find_bases(at->walk, block, bases);
  bool has_same_indices = count == at->count;
  at->count = count;
  for (int stream = 0; stream < at->walk->stream_count; stream++) {
    if (stream < TD_SIDE_COUNT)
      at->runs.bases[stream] = bases[stream];
    else
      has_same_indices &= bases[stream] == at->bases[stream];
    at->bases[stream] = bases[stream];
  }
  return has_same_indices;
}

static const int32_t *load_indices(walker *at, int index) {
  const td_walk *walk = at->walk;
  int stream = TD_SIDE_COUNT + index;
  td_dtype dtype = (td_dtype)walk->transfer->components[index].dtype;
  const void *first = (const char *)at->indices[index] + at->bases[stream] * td_dtypes[dtype].size;
  size_t consecutive = walk->consecutive[stream], repeated = walk->repeated[stream];
  if (consecutive >= at->count && dtype == TD_I32)
    return first;
  walk->kernels->load_indices(
      &(td_index_load){.count = at->count,
                       .width = td_min(td_max(consecutive, repeated), at->count),
                       .is_repeated = repeated > consecutive,
                       .dtype = dtype,
                       .from = first,
                       .offsets = pattern_of(walk, stream),
                       .indices = at->loaded});
  return at->loaded;
}

/* Moves one side's runs by one component. Returns whether that marked any as outside. */
static bool apply_component(walker *at, int index) {
  const td_transfer *transfer = at->walk->transfer;
  const td_component *component = &transfer->components[index];
  td_locating locating = {.count = at->runs.count,
                          .indices = load_indices(at, index),
                          .offsets = at->runs.offsets[component->side],
                          .moved = at->offsets[component->side],
                          .rule = component->rule,
                          .marks = component->side == TD_TO || transfer->fills};
  at->runs.offsets[component->side] = locating.moved;
  at->runs.is_even[component->side] = false;
  return at->walk->kernels->locate(&locating);
}

/* Drops the runs that lie outside the target, with no branch to mispredict. */
static void skip_outside(walker *at) {
  td_runs all = at->runs;
  size_t kept = 0;
  for (size_t i = 0; i < all.count; i++) {
    int32_t to = all.offsets[TD_TO][i];
    at->offsets[TD_TO][kept] = to;
    at->offsets[TD_FROM][kept] = all.offsets[TD_FROM][i];
    at->offsets[TD_WEIGHTS][kept] = all.offsets[TD_WEIGHTS][i];
    kept += to != TD_OUTSIDE;
  }
  at->runs.count = kept;
  for (int side = 0; side < TD_SIDE_COUNT; side++) {
    at->runs.offsets[side] = at->offsets[side];
    at->runs.is_even[side] = false;
  }
}

/* Starts with the runs where they would be if all indices were 0. */
static void find_offsets(walker *at) {
  const td_transfer *transfer = at->walk->transfer;
  at->runs.count = at->count;
  for (int side = 0; side < TD_SIDE_COUNT; side++) {
    at->runs.offsets[side] = pattern_of(at->walk, side);
    at->runs.is_even[side] = at->walk->even_streams >> side & 1;
  }
  bool has_outside[TD_SIDE_COUNT] = {0};
  for (int i = 0; i < transfer->component_count; i++)
    has_outside[transfer->components[i].side] |= apply_component(at, i);
  at->runs.needs_filler = has_outside[TD_FROM];
  bool is_scattered = at->runs.offsets[TD_TO] != pattern_of(at->walk, TD_TO);
  at->runs.bag_size = is_scattered ? 0 : td_min(at->walk->repeated[TD_TO], at->count);
  if (has_outside[TD_TO])
    skip_outside(at);
}

void td_walk_task(const td_walk *walk, const void *const *indices, size_t round, size_t task,
                  td_visit_fn *visit, const void *context) {
  size_t start = task * walk->blocks_per_task;
  size_t first = start + round * walk->blocks_per_round;
  size_t end =
      td_min(first + walk->blocks_per_round, td_min(start + walk->blocks_per_task, walk->blocks));
  walker at; /* clearing all of it would take longer than a tiny transfer does */
  memset(at.bases, 0, sizeof at.bases);
  at.count = 0;
  at.walk = walk;
  at.indices = indices;
  for (size_t block = first; block < end; block++) {
    if (!go_to_block(&at, block))
      find_offsets(&at);
    visit(walk, &at.runs, context);
  }
}
