/* The seam between LAPACK and our kernels. The Makefile links this folder with the reference LAPACK
 * and BLAS into one object, and hides every Fortran name in it. */
#ifndef TD_GRAPH_ROUTINES_LAPACK_BLAS_H
#define TD_GRAPH_ROUTINES_LAPACK_BLAS_H

#include "engine/graph/routines/matrices/methods.h"

/* Calls a solver that calls LAPACK. That may pause and go on on another thread, and is left midway
 * once the deadline has passed. LAPACK holds nothing that would have to be given back. */
void td_run_on_our_blas(td_solver *solve, td_matrix_problem *p, const td_matrix_settings *s);

#endif
