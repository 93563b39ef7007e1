/* Kernels for picking, sorting, scans, and the formulas of vector programs.
 * kernels.h has the rules that all kernels keep. */
#ifndef TD_KERNELS_REDUCTION_KERNELS_H
#define TD_KERNELS_REDUCTION_KERNELS_H

#include "engine/kernels/kernels.h"

/* How the bits of an element of four or eight bytes become its key: a signed integer of the same
 * size, which orders as the elements are meant to. So one kernel serves all types of a size. */
typedef struct {
  int64_t inverted_if_negative; /* bits; a float's magnitude counts downwards below zero */
  int64_t added_if_negative;    /* 1 makes -0 equal to 0 */
  int64_t inverted;             /* bits, for unsigned types and to reverse the order */
  int64_t infinity;             /* a larger magnitude is a NaN, and has the largest key */
} td_ranking;

/* ---- Picking --------------------------------------------------------------------------------- */

/* Finds in each line the element with the largest key, and where in the line it lies. */
typedef struct {
  td_ranking ranking;
  bool takes_last; /* of equal keys */
  size_t lines, length;
  ptrdiff_t stride; /* in elements, from one row to the next */
  const void *in;
  void *values;
  int32_t *positions;
} td_pick_call;

enum { TD_SHORTEST_PICKED_ROW = 16 };

typedef struct {
  void (*in_rows)(const td_pick_call *call);
  void (*in_columns)(const td_pick_call *call);
} td_pick_kernels;

/* ---- Sorting --------------------------------------------------------------------------------- */

/* What is sorted: a key, and the position of the element that has it. */
typedef struct {
  uint32_t position;
  int32_t key;
} td_sort_entry;

enum { TD_FEW_ENTRIES = 128 };

/* ---- Formulas of whole rows, in f32 ---------------------------------------------------------- */

typedef struct td_row_call td_row_call;

typedef struct {
  void (*run)(const td_row_call *call);

  /* Softmax, which may take subnormals as zero. */
  bool zeroes_masked_rows; /* those that are all -inf, and would give NaNs */
  bool gives_bf16;

  /* A norm: x / sqrt(mean(x * x) + epsilon) * in[1] + in[2], where x is in[0] or that less its
   * mean. */
  bool subtracts_mean, has_gain, has_bias;
  bool subtracts_squared_mean; /* the variance is max(0, mean(in[0]^2) - mean(in[0])^2) instead */
  float epsilon;
} td_row_formula;

enum { TD_ROW_WORK = 2048 }; /* floats */

struct td_row_call {
  td_row_formula formula;
  td_block_call block; /* with no splats */
  float *work;         /* aligned room for TD_ROW_WORK floats, and for a row in whole vectors */
};

/* ---- Hardswish, in f32 ----------------------------------------------------------------------- */

/* Its spellings round differently, so each has a kernel with the bits of its ops. */
typedef enum {
  TD_HARDSWISH_DIVIDING_PRODUCT, /* x * clamp(x + 3, 0, 6) / 6 */
  TD_HARDSWISH_SCALING_PRODUCT,  /* x * clamp(x + 3, 0, 6) * (1 / 6) */
  TD_HARDSWISH_DIVIDING_GATE,    /* x * (clamp(x + 3, 0, 6) / 6) */
  TD_HARDSWISH_SCALING_GATE,     /* x * (clamp(x + 3, 0, 6) * (1 / 6)) */
  TD_HARDSWISH_SCALING_INPUT,    /* x * clamp(x * (1 / 6) + 0.5, 0, 1) */
  TD_HARDSWISH_SPELLINGS
} td_hardswish_spelling;

/* ---- The table ------------------------------------------------------------------------------- */

typedef void td_scan_fn(const td_running_sums *scan);

typedef struct {
  td_scalar_op op;
  td_dtype dtype;
  td_scan_fn *run;
} td_scan_kernel;

typedef struct td_reduction_kernels {
  const td_pick_kernels *pick_32, *pick_64;

  /* Sorts up to TD_FEW_ENTRIES by their keys, stably. */
  void (*sort_few)(const td_sort_entry *entries, size_t count, td_sort_entry *sorted);
  /* The keys of elements of four bytes. */
  void (*make_keys)(const td_ranking *ranking, const void *elements, size_t count, int32_t *keys);
  /* The least key in each column of a matrix. */
  void (*least_in_columns)(const int32_t *keys, size_t rows, size_t columns, int32_t *least);
  /* Lists in order the keys that are at most bound, numbered from `first`. Returns how many. */
  size_t (*list_up_to)(const int32_t *keys, size_t count, int32_t bound, size_t first,
                       td_sort_entry *entries);

  const td_scan_kernel *scans; /* ends in a NULL run */

  void (*softmax)(const td_row_call *call);
  void (*normalise)(const td_row_call *call);
  td_block_fn *const *hardswish; /* for each spelling */
} td_reduction_kernels;

/* Floats are in IEEE 754's total order. dtype has four or eight bytes. */
td_ranking td_rank_totally(td_dtype dtype, bool is_reversed);

/* The zeros are equal, and a NaN has the largest key whether or not the order is reversed. */
td_ranking td_rank_by_value(td_dtype dtype, bool is_reversed);

/* NULL if there is no kernel for that op and type. */
td_scan_fn *td_find_scan(const td_kernels *kernels, td_scalar_op op, td_dtype dtype);

#endif
