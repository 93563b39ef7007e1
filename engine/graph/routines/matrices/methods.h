/* What the builder, the routine and the solvers of linear algebra share. */
#ifndef TD_GRAPH_ROUTINES_MATRICES_METHODS_H
#define TD_GRAPH_ROUTINES_MATRICES_METHODS_H

#include "engine/graph/routines/matrices/operations.h"
#include "engine/graph/routines/routines.h"

/* Sizes are those of one matrix of the batch. */
typedef struct {
  size_t count; /* of matrices */
  size_t operand_bytes[TD_LAPACK_MAX_OPERANDS], result_bytes[TD_LAPACK_MAX_RESULTS];
  double flops;
  int m, n;       /* the main matrix's rows and columns, both at least 1 */
  int reflectors; /* the length of an operand tau */
  int work_count; /* of work, and of real_work */
  int integer_work_count;
  td_dtype dtype;
  td_lapack_kind kind;
  td_lapack_options options;
  bool is_interleaved; /* see td_solver_of_many */
  char unused[3];
} td_matrix_settings;

/* One matrix of the batch. Results start as zeros, or as copies of operands. */
typedef struct {
  td_algebra algebra;
  void *operands[TD_LAPACK_MAX_OPERANDS], *results[TD_LAPACK_MAX_RESULTS];
  void *work, *real_work;
  int *integer_work;
  int status;
} td_matrix_problem;

typedef void td_solver(td_matrix_problem *p, const td_matrix_settings *s);

/* Solves p and the matrices that follow it, up to the interleaved kernels' lanes, and writes all of
 * their results itself. Its work has room for TD_MOST_INTERLEAVED of each operand. */
typedef void td_solver_of_many(td_matrix_problem *p, const td_matrix_settings *s, size_t count);

/* A signature has a word for each operand and result: its element type (x for the matrix's, r for
 * the real part of that, c for its complex type, i for i32, s for the status), then a letter for
 * each axis after the batch.
 *
 *   m, n  the main matrix's size     k  the smaller of them    l  one less than n
 *   a     the side's: m or n         t  the reflectors         w  any size from t
 *   u, v  m and n; both k for the job S, and 0 for the job N
 */
typedef struct {
  td_routine routine; /* first, so that a node's routine leads here */
  td_solver *solve;
  td_solver_of_many *solve_many; /* NULL if there is none */
  bool is_ours;                  /* it keeps matrices by rows, where LAPACK keeps them by columns */
  const char *operands[TD_LAPACK_MAX_OPERANDS], *results[TD_LAPACK_MAX_RESULTS];
  const char *copies; /* for the first few results, the digit of the operand that each starts as */
  size_t main_operand;
  double cost; /* real operations for each element, in each sweep over the matrix */
  double (*work_needed)(double m, double n);                                 /* NULL for none */
  const char *triangles, *jobs, *left_jobs, *sides, *transposes, *diagonals; /* letters allowed */
} td_matrix_method;

bool td_run_matrix_method(const td_routine_call *call, td_error *err);
size_t td_matrix_scratch_size(const td_node *node, size_t threads);

/* In factorise.c. LU's work is a panel of this many columns. */
td_solver td_solve_lu, td_solve_cholesky, td_solve_triangular;
td_solver_of_many td_solve_many_lu, td_solve_many_cholesky, td_solve_many_triangular;
enum { TD_UNBLOCKED_COLUMNS = 16 };

/* In lapack/drivers.c, for all other kinds. */
td_solver td_solve_with_lapack;

#endif
