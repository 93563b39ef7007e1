/* Library routines: operations that stay whole in the core graph. They belong to no dialect.
 *
 * These builders behave as those of build.h do: they check their operands, and errors are sticky.
 * Matrices are the last two axes of a tensor, and any axes before those are a batch.
 */
#ifndef TD_GRAPH_ROUTINES_H
#define TD_GRAPH_ROUTINES_H

#include "engine/graph/build.h"

/* ---- Fourier transforms ---------------------------------------------------------------------- */

typedef enum { TD_FFT, TD_INVERSE_FFT, TD_REAL_FFT, TD_INVERSE_REAL_FFT } td_fft_kind;

/* Over the last lengths->count axes. The spectrum of a real signal has length / 2 + 1 elements
 * along the last one. Inverses divide by the length. */
td_node *td_build_fft(td_graph *graph, td_node *x, td_fft_kind kind, const td_axes *lengths);

/* Roughly, for a routine that td_build_fft has made; 0 for any other node. */
double td_fft_flops(const td_node *node);

/* ---- Linear algebra -------------------------------------------------------------------------- */

/* LAPACK's operations for f32, f64 and their complex types, with its names for the results. The
 * status is LAPACK's "info": an i32 for each matrix, 0 on success. A real matrix's eigenvalues come
 * in two parts, w and wi; for a complex matrix wi is 0. */
typedef enum {
  TD_LAPACK_LU,                /* getrf: a -> a, pivots counted from 1, status */
  TD_LAPACK_QR,                /* geqrf: a -> a, tau */
  TD_LAPACK_PIVOTED_QR,        /* geqp3: a, pivots -> a, pivots, tau */
  TD_LAPACK_REFLECT,           /* orgqr, ungqr: a, tau -> q, status */
  TD_LAPACK_MULTIPLY_BY_Q,     /* ormqr, unmqr: a, tau, c -> a, c */
  TD_LAPACK_CHOLESKY,          /* potrf: a -> a, status */
  TD_LAPACK_EIGH,              /* syevd, heevd: a -> vectors, values, status */
  TD_LAPACK_EIG,               /* geev: a -> a, w, wi, complex vl and vr, status */
  TD_LAPACK_SCHUR,             /* gees: a -> t, w, wi, vs, sdim, status */
  TD_LAPACK_HESSENBERG,        /* gehrd: a -> a, tau, status */
  TD_LAPACK_TRIDIAGONALISE,    /* sytrd, hetrd: a -> a, d, e, tau, status */
  TD_LAPACK_SVD,               /* gesdd: a -> a, s, u, vt, status */
  TD_LAPACK_SVD_BY_QR,         /* gesvd: the same */
  TD_LAPACK_TRIANGULAR_SOLVE,  /* trsm: a, b -> x */
  TD_LAPACK_TRIDIAGONAL_SOLVE, /* gtsv: dl, d, du (all of one length), b -> dl, d, du, x, status */
  TD_LAPACK_KIND_COUNT
} td_lapack_kind;

/* LAPACK's letters and numbers. Leave 0 those that an operation does not take. */
typedef struct {
  char triangle;     /* CHOLESKY, EIGH, TRIDIAGONALISE, TRIANGULAR_SOLVE: Lower or Upper */
  char job;          /* EIGH, EIG, SCHUR: Vectors or None; SVD: All, Some, or None and empty ones */
  char left_job;     /* EIG: the same for the left vectors */
  char side;         /* TRIANGULAR_SOLVE, MULTIPLY_BY_Q: Left or Right */
  char transpose;    /* TRIANGULAR_SOLVE: No, Transpose or Conjugate; MULTIPLY_BY_Q: N or C */
  char diagonal;     /* TRIANGULAR_SOLVE: Unit or Not */
  char unused[2];    /* settings may have no padding */
  int32_t low, high; /* HESSENBERG: the rows to reduce, counted from 1 */
} td_lapack_options;

enum { TD_LAPACK_MAX_OPERANDS = 4, TD_LAPACK_MAX_RESULTS = 6 };

size_t td_lapack_operand_count(td_lapack_kind kind);

/* Fills results, and returns how many there are: 0 on failure. */
size_t td_build_lapack(td_graph *graph, td_lapack_kind kind, td_lapack_options options,
                       td_node *const *operands, td_node *results[TD_LAPACK_MAX_RESULTS]);

/* Roughly, for a routine that td_build_lapack has made; 0 for any other node. */
double td_lapack_flops(const td_node *node);

/* These two take narrower floats too. The factor is 0 outside its triangle, and NaN inside it for a
 * matrix that is not positive definite. */
td_node *td_build_cholesky(td_graph *graph, td_node *a, bool lower);
td_node *td_build_triangular_solve(td_graph *graph, td_node *a, td_node *b,
                                   td_lapack_options options);

/* ---- Random numbers -------------------------------------------------------------------------- */

typedef enum { TD_THREE_FRY, TD_PHILOX } td_generator;

/* The same bits as XLA's. state is a vector of 128 bits, or for Philox also of 192. The results,
 * which td_build_result reads, are the next state and a tensor of the given type. */
td_node *td_build_random_bits(td_graph *graph, td_generator generator, td_node *state,
                              const td_type *type);

/* Numbers of the scalars' type from [low, high), or around mean. They depend only on the seed. */
td_node *td_build_random_uniform(td_graph *graph, td_node *low, td_node *high, const td_type *shape,
                                 uint64_t seed);
td_node *td_build_random_normal(td_graph *graph, td_node *mean, td_node *deviation,
                                const td_type *shape, uint64_t seed);

/* ---- Selecting ------------------------------------------------------------------------------- */

/* The k largest, or smallest, elements along the last axis, best first, and the earlier of two
 * equals first. Floats are in IEEE 754's total order. The results, which td_build_result reads, are
 * the values and their i32 indices. */
td_node *td_build_top_k(td_graph *graph, td_node *x, int64_t k, bool largest);

/* A tensor shaped like x and full of the scalar initial. Each window over x picks one element, and
 * source's element for that window is combined into the result at that place. select says whether
 * the first of two scalars stays picked. Windows never pick padding. */
td_node *td_build_select_and_scatter(td_graph *graph, td_node *x, td_node *source, td_node *initial,
                                     const td_window_axis *window, td_graph *select,
                                     td_graph *combiner);

/* ---- Assertions. Each becomes an effect of graph, and fails a run with TD_INVALID. ----------- */

/* Every element of condition must be true. In message, {0} stands for the first of values, which
 * are integer scalars, and so on. */
void td_build_assertion(td_graph *graph, td_node *condition, const char *message,
                        td_node *const *values, size_t value_count);

/* Two floats match if they are equal, both NaN, or finite and within either tolerance. Complex
 * numbers match part by part. Anything else must be equal. */
typedef struct {
  double absolute, relative; /* |actual - expected| <= absolute + relative * |expected| */
  uint64_t ulps;
  uint64_t fewest_ulps; /* by which some part of each element must differ all the same */
} td_tolerance;

void td_build_expectation(td_graph *graph, td_node *actual, td_node *expected,
                          td_tolerance tolerance);

#endif
