/* The routines that Fourier transforms are made of. Their builders trust their arguments. */
#ifndef TD_GRAPH_ROUTINES_FOURIER_PASSES_H
#define TD_GRAPH_ROUTINES_FOURIER_PASSES_H

#include "engine/graph/build.h"
#include "engine/kernels/library_kernels.h"

/* ---- Tables. They are constants, so a plan computes each once and shares it. ----------------- */

/* Factors a length for td_fft_block. Returns false if it has a prime above TD_LARGEST_RADIX. */
bool td_choose_radices(size_t length, uint8_t radices[TD_MAX_FFT_STAGES], size_t *count);

/* td_fft_block's order, for a length that has radices. */
td_node *td_build_point_order(td_graph *graph, int64_t length);

/* These have a complex type. Each element is exp(-2 pi i k / period), for some k. */
td_node *td_build_roots(td_graph *graph, td_dtype dtype, int64_t count, int64_t period);
/* A matrix, with k = step * row * column. */
td_node *td_build_twiddles(td_graph *graph, td_dtype dtype, int64_t rows, int64_t columns,
                           int64_t step, int64_t period);
/* With k = i * i at index i, and a period of 2 * length. */
td_node *td_build_chirp(td_graph *graph, td_dtype dtype, int64_t length);

/* ---- Passes over the data -------------------------------------------------------------------- */

/* The transforms along the middle axis of [outer, length, inner], counted in complex numbers
 * whatever the operand's own type and shape. length has radices. */
typedef struct {
  int64_t outer, length, inner;
  double scale; /* of the results */
  bool is_inverse;
  bool has_twiddles; /* first multiplies by the root of length * inner at row * column */
  bool transposes;   /* the results lie as [outer, inner, length] */
  char unused;
  td_fft_signal signal; /* complex, unless inner is 1; the two options above need it not to be */
} td_fft_pass;

td_node *td_build_fft_pass(td_graph *graph, td_node *x, td_fft_pass pass, const td_type *result);

/* The same for complex lines of any length, by Bluestein's method. filter is the spectrum of the
 * conjugate chirp, padded to a length that has radices and divided by that length. */
td_node *td_build_chirp_pass(td_graph *graph, td_node *x, td_fft_pass pass, td_node *filter);

/* See td_untangling. It works along the last axis, which gains one point or loses one. */
td_node *td_build_untangling(td_graph *graph, td_node *x, bool is_inverse);

/* A routine with one result. */
td_node *td_build_fourier_routine(td_graph *graph, td_routine_spec spec, const td_type *result);

#endif
