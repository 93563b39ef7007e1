/* Kernels for gathers and scatters. kernels.h has the rules that all kernels keep.
 *
 * Some turn indices into offsets, and the others move data between those offsets. Offsets count
 * elements, and may be negative.
 */
#ifndef TD_KERNELS_INDEXING_KERNELS_H
#define TD_KERNELS_INDEXING_KERNELS_H

#include "engine/kernels/kernels.h"

/* ---- From indices to offsets ----------------------------------------------------------------- */

enum { TD_OUTSIDE = INT32_MIN }; /* the offset for an index that is out of bounds */

/* Reads integers of any type at their offsets, and saturates them. The offsets come in runs of
 * `width` consecutive ones, or equal ones. */
typedef struct {
  size_t count, width;
  bool is_repeated; /* a run's offsets are equal */
  td_dtype dtype;
  const void *from;
  const int32_t *offsets;
  int32_t *indices;
} td_index_load;

/* What an index means. It is clamped from least to most, and then, if it is negative, has wrap
 * added. It is in bounds if it then lies from 0 to highest, and each unit of it moves by stride. */
typedef struct {
  int32_t least, most, wrap;
  int32_t highest, stride;
} td_index_rule;

/* moved[i] is offsets[i], moved by indices[i]. The two arrays may be the same. */
typedef struct {
  size_t count;
  const int32_t *indices, *offsets;
  int32_t *moved;
  td_index_rule rule;
  bool marks; /* an index out of bounds gives TD_OUTSIDE, which stays; otherwise it is clamped */
} td_locating;

/* ---- Moving runs ----------------------------------------------------------------------------- */

/* For each i in turn, combines the `width` elements at from_offsets[i] into those at to_offsets[i].
 * No run of `to` overlaps `from`. For sum_runs, any two of them are either the same or apart. */
typedef struct {
  size_t count, width;
  void *to;
  const void *from;
  const int32_t *to_offsets, *from_offsets;
  bool is_to_even, is_from_even; /* a hint that those offsets rise or fall in equal steps */
  size_t bag_size; /* if not 0, the runs come in bags of this many, each with one destination */
  const float *weights; /* for sum_runs alone: a factor for each run, or NULL */
  const int32_t *weight_offsets;
} td_moves;

typedef void td_move_fn(const td_moves *moves);

/* A list ends in a NULL run. */
typedef struct {
  td_scalar_op op;
  td_dtype dtype;
  td_move_fn *run;
} td_combining_kernel;

/* ---- Picking an element of each window ------------------------------------------------------- */

/* When the element that a window has picked so far stays picked against a later one. */
typedef struct {
  bool if_less;  /* rather than if greater */
  bool if_equal; /* too */
} td_preference;

enum { TD_OFFER_SLACK = 16 };

/* Offers one element to each of count windows: x[first + i * step] to window i. picked holds the
 * offsets that the windows have picked, or -1, and best is the kernel's own note of their values,
 * which must start as zeros. Both have TD_OFFER_SLACK further entries, set likewise, since a masked
 * store would stall the next offer. */
typedef struct {
  size_t count;
  const void *x;
  int32_t first, step;
  td_preference preference;
  int32_t *picked;
  void *best;
} td_offer;

typedef void td_offer_fn(const td_offer *offer);

/* ---- The table ------------------------------------------------------------------------------- */

typedef struct td_indexing_kernels {
  void (*load_indices)(const td_index_load *load);
  /* Returns whether it marked any offset. */
  bool (*locate)(const td_locating *locating);

  td_move_fn *copy[5]; /* for elements of 1, 2, 4, 8 and 16 bytes */
  const td_combining_kernel *combiners;
  /* Adds in f32, with weights or without, and is quick where neighbours have one destination. */
  td_move_fn *sum_runs;

  td_offer_fn *offer_f32, *offer_f64;
} td_indexing_kernels;

static inline td_move_fn *td_find_copy(const td_kernels *kernels, td_dtype dtype) {
  return kernels->indexing->copy[__builtin_ctzl(td_dtype_size(dtype))];
}

#endif
