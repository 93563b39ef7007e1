/* Cholesky's and the LU factorisation, and triangular solves, on matrices that lie by rows. Each
 * halves its columns until they are few, which leaves nearly all the work to large products. */
#include <string.h>

#include "engine/graph/routines/matrices/methods.h"

static td_submatrix by_rows(void *data, td_dtype dtype, size_t rows, size_t columns) {
  ptrdiff_t size = td_dtypes[dtype].size;
  return (td_submatrix){data, size * (ptrdiff_t)columns, size, rows, columns, .dtype = dtype};
}

static td_submatrix first_result(const td_matrix_problem *p, const td_matrix_settings *s) {
  return by_rows(p->results[0], s->dtype, (size_t)s->m, (size_t)s->n);
}

/* ---- Triangular solves ----------------------------------------------------------------------- */

/* x is to be divided by t, from the right. */
typedef struct {
  td_submatrix x;
  td_triangular t;
} division;

static size_t triangle_size(const td_matrix_settings *s) {
  return (size_t)(s->options.side == 'L' ? s->m : s->n);
}

static inline division as_division(td_submatrix a, td_submatrix b,
                                   const td_lapack_options *options) {
  td_triangular t =
      td_triangle_from_letters(a, options->triangle, options->transpose, options->diagonal);
  if (options->side == 'L')
    return (division){td_transposed(b), td_transposed_triangle(t)};
  return (division){b, t};
}

void td_solve_triangular(td_matrix_problem *p, const td_matrix_settings *s) {
  td_submatrix a = by_rows(p->operands[0], s->dtype, triangle_size(s), triangle_size(s));
  division d = as_division(a, first_result(p, s), &s->options);
  td_divide_by_triangle(&p->algebra, d.x, d.t);
}

/* ---- Cholesky -------------------------------------------------------------------------------- */

/* Of the lower triangle. Returns the status. */
static int cholesky(td_algebra *algebra, td_submatrix a) {
  if (a.rows <= TD_UNBLOCKED_COLUMNS)
    return td_kernels_for(algebra, a)->cholesky(&a);
  size_t cut = td_split_point(a.rows), rest = a.rows - cut;
  td_submatrix top = td_part_of(a, 0, 0, cut, cut), side = td_part_of(a, cut, 0, rest, cut);
  td_submatrix bottom = td_part_of(a, cut, cut, rest, rest);
  int status = cholesky(algebra, top);
  if (status || algebra->is_late)
    return status;
  td_divide_by_triangle(algebra, side, (td_triangular){td_adjoint(top), TD_UPPER, false});
  td_update_matrix(algebra, &(td_matrix_update){bottom, side, td_adjoint(side), -1, TD_LOWER, 0});
  status = cholesky(algebra, bottom);
  return status ? status + (int)cut : 0;
}

/* The upper factor is the transpose of the transpose's lower one. */
void td_solve_cholesky(td_matrix_problem *p, const td_matrix_settings *s) {
  td_submatrix a = first_result(p, s);
  p->status = cholesky(&p->algebra, s->options.triangle == 'L' ? a : td_transposed(a));
}

/* ---- LU -------------------------------------------------------------------------------------- */

static void swap_rows(td_submatrix a, size_t one, size_t other) {
  char *x = td_rows_of(a, one, 1).data, *y = td_rows_of(a, other, 1).data, held[1024];
  for (size_t done = 0; one != other && done < (size_t)a.row_stride; done += sizeof held) {
    size_t size = td_min(sizeof held, (size_t)a.row_stride - done);
    memcpy(held, x + done, size);
    memcpy(x + done, y + done, size);
    memcpy(y + done, held, size);
  }
}

/* The search for pivots runs down columns, so the panel is factorised in a copy that lies that way.
 * Its rows change places across the whole matrix at once. */
static void lu_of_panel(td_matrix_problem *p, td_submatrix a, size_t first, size_t count) {
  const td_algebra_kernels *kernels = td_kernels_for(&p->algebra, a);
  td_submatrix panel = td_part_of(a, first, first, a.rows - first, count);
  td_submatrix copy = td_transposed(by_rows(p->work, a.dtype, count, panel.rows));
  int32_t *pivots = (int32_t *)p->results[1] + first;
  kernels->copy(&copy, &panel);
  int status = kernels->lu(&copy, pivots);
  if (status && !p->status)
    p->status = status + (int)first;
  for (size_t i = 0; count < a.columns && i < count; i++) {
    pivots[i] += (int32_t)first;
    swap_rows(a, first + i, (size_t)pivots[i] - 1);
  }
  kernels->copy(&panel, &copy);
  td_note_work(&p->algebra, panel, 4 * count);
}

/* Takes the share of some factorised columns out of the next ones. */
static void eliminate(td_algebra *algebra, td_submatrix a, size_t first, size_t done, size_t next) {
  td_submatrix left = td_part_of(a, first, first, a.rows - first, done);
  td_submatrix right = td_part_of(a, first, first + done, a.rows - first, next);
  td_submatrix upper = td_rows_of(right, 0, done);
  td_triangular lower = {td_rows_of(left, 0, done), TD_LOWER, true};
  td_divide_by_triangle(algebra, td_transposed(upper), td_transposed_triangle(lower));
  size_t below = left.rows - done;
  td_update_matrix(algebra,
                   &(td_matrix_update){td_rows_of(right, done, below),
                                       td_rows_of(left, done, below), upper, .factor = -1});
}

static void lu_of_columns(td_matrix_problem *p, td_submatrix a, size_t first, size_t count) {
  if (p->algebra.is_late)
    return;
  if (count <= TD_UNBLOCKED_COLUMNS) {
    lu_of_panel(p, a, first, count);
    return;
  }
  size_t cut = td_split_point(count);
  lu_of_columns(p, a, first, cut);
  eliminate(&p->algebra, a, first, cut, count - cut);
  lu_of_columns(p, a, first + cut, count - cut);
}

void td_solve_lu(td_matrix_problem *p, const td_matrix_settings *s) {
  td_submatrix a = first_result(p, s);
  lu_of_columns(p, a, 0, td_min(a.rows, a.columns));
  if (a.columns > a.rows)
    eliminate(&p->algebra, a, 0, a.rows, a.columns - a.rows);
}

/* ---- Many small matrices --------------------------------------------------------------------- */

static const td_interleaved_kernels *interleaved_kernels(const td_matrix_problem *p,
                                                         td_dtype dtype) {
  return &p->algebra.kernels->algebra[dtype]->interleaved;
}

/* Interleaved matrices, seen as one with a row for each of them. */
static td_submatrix as_lanes(td_submatrix a, size_t count) {
  return (td_submatrix){a.data, td_dtypes[a.dtype].size, a.column_stride,
                        count,  a.rows * a.columns,      .dtype = a.dtype};
}

/* Copies a, and the matrices that follow it, to work. */
static td_submatrix interleave(const td_matrix_problem *p, char *work, td_submatrix a,
                               size_t count) {
  size_t lanes = interleaved_kernels(p, a.dtype)->lanes;
  td_submatrix from = by_rows(a.data, a.dtype, count, a.rows * a.columns);
  a.data = work;
  a.row_stride *= (ptrdiff_t)lanes;
  a.column_stride *= (ptrdiff_t)lanes;
  if (count < lanes)
    memset(work, 0, a.rows * (size_t)a.row_stride);
  td_submatrix to = as_lanes(a, count);
  td_kernels_for(&p->algebra, a)->copy(&to, &from);
  return a;
}

static td_submatrix interleave_main(const td_matrix_problem *p, const td_matrix_settings *s,
                                    size_t operand, size_t count) {
  return interleave(p, p->work, by_rows(p->operands[operand], s->dtype, (size_t)s->m, (size_t)s->n),
                    count);
}

static void give_first_results(const td_matrix_problem *p, td_submatrix a, size_t count) {
  td_submatrix from = as_lanes(a, count), to = by_rows(p->results[0], a.dtype, count, from.columns);
  td_kernels_for(&p->algebra, a)->copy(&to, &from);
}

void td_solve_many_triangular(td_matrix_problem *p, const td_matrix_settings *s, size_t count) {
  td_submatrix b = interleave_main(p, s, 1, count);
  td_submatrix a = by_rows(p->operands[0], s->dtype, triangle_size(s), triangle_size(s));
  a = interleave(p, td_rows_of(b, b.rows, 0).data, a, count);
  division d = as_division(a, b, &s->options);
  interleaved_kernels(p, s->dtype)->divide_by_triangle(&d.x, &d.t);
  give_first_results(p, b, count);
}

void td_solve_many_cholesky(td_matrix_problem *p, const td_matrix_settings *s, size_t count) {
  td_submatrix a = interleave_main(p, s, 0, count);
  td_submatrix lower = s->options.triangle == 'L' ? a : td_transposed(a);
  interleaved_kernels(p, s->dtype)->cholesky(&lower, count, p->results[1]);
  give_first_results(p, a, count);
}

void td_solve_many_lu(td_matrix_problem *p, const td_matrix_settings *s, size_t count) {
  td_submatrix a = interleave_main(p, s, 0, count);
  interleaved_kernels(p, s->dtype)->lu(&a, count, p->results[1], p->results[2]);
  give_first_results(p, a, count);
}
