/* Walking over a transfer. Its innermost axis becomes a *run* of elements, if that axis is dense on
 * both sides. The positions that are left are cut into *blocks*, whose indices are turned into
 * offsets together.
 *
 * A walk is made of rounds, one after another, and a round of tasks, in any order and on any
 * threads. Each element of the target takes its updates in the same order however they are run.
 *
 * Threads: a walk is immutable once it is prepared.
 */
#ifndef TD_GRAPH_TRANSFER_WALK_H
#define TD_GRAPH_TRANSFER_WALK_H

#include "engine/graph/transfer/transfer.h"

/* A stream is a side or a component: something that has an offset for each position. */
enum { TD_BLOCK_RUNS = 1024, TD_MAX_STREAMS = TD_SIDE_COUNT + TD_MAX_COMPONENTS };

typedef struct {
  int64_t size;
  int32_t strides[TD_MAX_STREAMS];
} td_walk_axis;

typedef struct {
  const td_transfer *transfer; /* borrowed */
  const td_indexing_kernels *kernels;
  size_t rounds, tasks;
  size_t width;               /* of a run */
  bool is_far[TD_SIDE_COUNT]; /* the side's indices range over more than a core's cache holds */

  /* The rest is private. A block takes all of the axes after `axes`, and part of the last one. */
  int rank, stream_count;
  td_walk_axis axes[TD_MAX_RANK];
  size_t run_bytes;
  size_t block_runs, block_steps; /* in a full block; and its length along the last axis */
  size_t blocks, blocks_per_task, blocks_per_round;
  const int32_t *patterns; /* for each stream, the offsets in a block, from that of its first run */
  uint32_t even_streams;   /* a bit for each whose pattern rises or falls in equal steps */
  size_t consecutive[TD_MAX_STREAMS]; /* how many offsets of each pattern count up from 0 */
  size_t repeated[TD_MAX_STREAMS];    /* and how many stay at 0 */
} td_walk;

/* Prepares a walk but for its patterns, and returns how many offsets those take. */
size_t td_prepare_walk(td_walk *walk, const td_transfer *transfer, const td_kernels *kernels);

/* Keeps tasks short for a visitor that is so many times as slow as a copy. */
void td_shorten_rounds(td_walk *walk, size_t factor);

/* Cuts a prepared walk into tasks that may write to the same elements, for a caller that gives each
 * thread a target of its own. */
void td_ignore_order(td_walk *walk);

/* The walk borrows that memory. */
void td_prepare_patterns(td_walk *walk, int32_t *patterns);

/* The runs of one block that are not skipped. Run i of a side starts at its element
 * bases[side] + offsets[side][i]. */
typedef struct {
  size_t count;
  int64_t bases[TD_SIDE_COUNT];
  const int32_t *offsets[TD_SIDE_COUNT];
  bool is_even[TD_SIDE_COUNT]; /* the side's offsets are sure to be in equal steps */
  size_t bag_size;             /* as in td_moves */
  bool needs_filler;           /* some offsets into the source may be TD_OUTSIDE */
} td_runs;

typedef void td_visit_fn(const td_walk *walk, const td_runs *runs, const void *context);

/* Visits the blocks of one task in order. indices has the data of each component. */
void td_walk_task(const td_walk *walk, const void *const *indices, size_t round, size_t task,
                  td_visit_fn *visit, const void *context);

/* The context of td_move_runs, the visitor that carries a transfer out. */
typedef struct {
  td_move_fn *mover;
  void *target;
  const void *source, *weights;
} td_transfer_data;

td_visit_fn td_move_runs;

#endif
