/* Sums of runs in f32, as in an embedding bag or a sparse product. A sum stays in registers while
 * consecutive runs have one destination. A weight's product is rounded before it is added, as it
 * would be in a step of its own. */
#include "engine/kernels/isa/indexing_exports.h"
#include "engine/kernels/isa/simd.h"

enum { MOST_VECTORS = 4, FEWEST_LANES = 3 };

TD_INLINE td_vec load_lanes(const float *from, size_t lanes) {
  return lanes == TD_LANES ? td_load(from) : td_load_n(from, lanes);
}

/* Sums some columns of all the runs: so many vectors, each of so many lanes. */
TD_INLINE void sum_vectors(td_moves moves, size_t column, size_t vectors, size_t lanes,
                           bool is_weighted) {
  for (size_t i = 0; i < moves.count;) {
    int32_t destination = moves.to_offsets[i];
    float *to = (float *)moves.to + destination + column;
    td_vec sums[MOST_VECTORS];
    TD_UNROLL
    for (size_t v = 0; v < vectors; v++)
      sums[v] = load_lanes(to + v * TD_LANES, lanes);
    do {
      const float *from = (const float *)moves.from + moves.from_offsets[i] + column;
      TD_UNROLL
      for (size_t v = 0; v < vectors; v++) {
        td_vec term = load_lanes(from + v * TD_LANES, lanes);
        sums[v] += is_weighted ? term * moves.weights[moves.weight_offsets[i]] : term;
      }
      i++;
    } while (i < moves.count && moves.to_offsets[i] == destination);
    TD_UNROLL
    for (size_t v = 0; v < vectors; v++)
      td_store_n(to + v * TD_LANES, sums[v], lanes);
  }
}

TD_INLINE void sum_column(td_moves moves, size_t column, bool is_weighted) {
  const float *from = (const float *)moves.from + column;
  for (size_t i = 0; i < moves.count;) {
    int32_t destination = moves.to_offsets[i];
    float *to = (float *)moves.to + destination + column;
    float sum = *to;
    do {
      float term = from[moves.from_offsets[i]];
      sum += is_weighted ? term * moves.weights[moves.weight_offsets[i]] : term;
      i++;
    } while (i < moves.count && moves.to_offsets[i] == destination);
    *to = sum;
  }
}

TD_INLINE void sum_runs(td_moves moves, bool is_weighted) {
  size_t column = 0;
  for (; moves.width - column >= (size_t)MOST_VECTORS * TD_LANES;
       column += (size_t)MOST_VECTORS * TD_LANES)
    sum_vectors(moves, column, MOST_VECTORS, TD_LANES, is_weighted);
  for (; moves.width - column >= (size_t)2 * TD_LANES; column += (size_t)2 * TD_LANES)
    sum_vectors(moves, column, 2, TD_LANES, is_weighted);
  for (; moves.width - column >= TD_LANES; column += TD_LANES)
    sum_vectors(moves, column, 1, TD_LANES, is_weighted);
  if (TD_LANES > 4 && moves.width - column >= FEWEST_LANES) /* four lanes have no masked loads */
    sum_vectors(moves, column, 1, moves.width - column, is_weighted);
  else
    for (; column < moves.width; column++)
      sum_column(moves, column, is_weighted);
}

/* Judges by the first few runs. Either way the additions are the same, and so are the bits. */
static bool has_repeats(const td_moves *moves) {
  enum { SAMPLE = 16 };
  size_t count = moves->count < SAMPLE ? moves->count : SAMPLE, repeats = 0;
  for (size_t i = 1; i < count; i++)
    repeats += moves->to_offsets[i] == moves->to_offsets[i - 1];
  return 3 * repeats > 2 * count;
}

void TD_PER_ISA(td_sum_runs)(const td_moves *moves) {
  if (moves->weights)
    sum_runs(*moves, true);
  else if (has_repeats(moves) && !(moves->width == 1 && moves->bag_size))
    sum_runs(*moves, false);
  else
    TD_PER_ISA(td_add_runs_f32)(moves);
}
