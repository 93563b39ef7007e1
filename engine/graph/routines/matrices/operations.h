/* Products and triangular solves of any size, for factorisations to be built from.
 *
 * They cut their work up by its shape alone, spread it over the routine's threads, and pause in
 * between, so the caller may go on on another thread. Once the deadline has passed they do nothing.
 * Any of their matrices may be empty.
 */
#ifndef TD_GRAPH_ROUTINES_MATRICES_OPERATIONS_H
#define TD_GRAPH_ROUTINES_MATRICES_OPERATIONS_H

#include "engine/base/subnormals.h"
#include "engine/graph/graph.h"
#include "engine/kernels/library_kernels.h"

/* What a sequence of operations runs with. It belongs to one task. */
typedef struct {
  const td_library_kernels *kernels;
  td_pool *pool;
  const td_deadline *deadline;
  td_float_mode outer_mode;
  double unchecked_cost; /* of the work since the last chance to pause */
  bool is_late;
} td_algebra;

/* Between these two, subnormals count as zero, as in other products. pool may be NULL. */
td_algebra td_begin_algebra(const td_routine_call *call, td_pool *pool);
void td_end_algebra(const td_algebra *algebra);

static inline const td_algebra_kernels *td_kernels_for(const td_algebra *algebra, td_submatrix a) {
  return algebra->kernels->algebra[a.dtype];
}

/* Tells of work that was done on a by other means, in which each element took part in so many
 * multiplications. It may pause. */
void td_note_work(td_algebra *algebra, td_submatrix a, size_t uses);

void td_update_matrix(td_algebra *algebra, const td_matrix_update *update);

/* x becomes x times the inverse of t, or x times t. For the other side, transpose both. */
void td_divide_by_triangle(td_algebra *algebra, td_submatrix x, td_triangular t);
void td_multiply_by_triangle(td_algebra *algebra, td_submatrix x, td_triangular t);

/* Where to cut so many columns in two, so that the first part is whole vectors. count > 16. */
static inline size_t td_split_point(size_t count) {
  return td_round_up(count / 2, 16);
}

static inline td_triangular td_transposed_triangle(td_triangular t) {
  return (td_triangular){td_transposed(t.matrix), -t.triangle, t.has_unit_diagonal};
}

/* a for the letter N, its transpose for T, and its adjoint for C. */
static inline td_submatrix td_transposed_by_letter(td_submatrix a, char letter) {
  if (letter == 'N')
    return a;
  return letter == 'T' ? td_transposed(a) : td_adjoint(a);
}

/* The triangle that LAPACK's letters for it, its transposition and its diagonal describe. */
static inline td_triangular td_triangle_from_letters(td_submatrix a, char triangle, char transpose,
                                                     char diagonal) {
  bool is_lower = (triangle == 'L') == (transpose == 'N');
  return (td_triangular){td_transposed_by_letter(a, transpose), is_lower ? TD_LOWER : TD_UPPER,
                         diagonal == 'U'};
}

#endif
