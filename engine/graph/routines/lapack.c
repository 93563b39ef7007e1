/* Linear algebra through LAPACK. It keeps matrices by columns, so the builder transposes them on
 * the way in and out, where the passes can see it. */
#include <lapack.h>
#include <math.h>
#include <string.h>

#include "engine/graph/routines/batch.h"
#include "engine/graph/routines/routines.h"

/* LAPACK reports a bad argument by calling this, and its own version ends the process. The builder
 * passes none, but LAPACK also finds some in its own intermediate values. It then sets a status. */
void xerbla_(const char *routine, const int *argument, size_t routine_length);
void xerbla_(const char *routine, const int *argument, size_t routine_length) {
  (void)routine;
  (void)argument;
  (void)routine_length;
}

/* The triangular solver belongs to BLAS, which has no header for its Fortran interface. */
typedef void trsm_fn(const char *side, const char *triangle, const char *transpose,
                     const char *diagonal, const int *m, const int *n, const void *alpha,
                     const void *a, const int *a_stride, void *b, const int *b_stride,
                     size_t side_length, size_t triangle_length, size_t transpose_length,
                     size_t diagonal_length);
trsm_fn strsm_, dtrsm_, ctrsm_, ztrsm_;

#define CALL_REAL(dtype, name, ...) \
  ((dtype) == TD_F32 ? (void)LAPACK_s##name(__VA_ARGS__) : (void)LAPACK_d##name(__VA_ARGS__))
#define CALL_COMPLEX(dtype, name, ...) \
  ((dtype) == TD_C64 ? (void)LAPACK_c##name(__VA_ARGS__) : (void)LAPACK_z##name(__VA_ARGS__))
#define CALL(dtype, name, ...)                \
  do {                                        \
    if (td_dtype_is(dtype, TD_COMPLEX))       \
      CALL_COMPLEX(dtype, name, __VA_ARGS__); \
    else                                      \
      CALL_REAL(dtype, name, __VA_ARGS__);    \
  } while (0)

enum { MAX_OPERANDS = 4 };

/* A deadline cannot interrupt LAPACK, so the work on one matrix is bounded instead. 2^38 operations
 * take the reference build a minute or two. */
enum { LOG2_MAX_OPERATIONS = 38 };

typedef struct {
  int m, n;       /* the main matrix's rows and columns, both at least 1 */
  int reflectors; /* REFLECT */
  int work_count; /* of each kind of workspace */
  int batch_rank;
  td_dtype dtype;
  td_lapack_kind kind;
  td_lapack_options options;
  char unused[3];
} lapack_settings;

/* One matrix of the batch. Results that LAPACK makes in place start as copies of the operands. */
typedef struct {
  lapack_settings settings;
  void *operands[MAX_OPERANDS], *results[TD_LAPACK_MAX_RESULTS];
  void *work, *real_work;
  int *integer_work;
  int status;
} lapack_problem;

/* ---- Calling LAPACK -------------------------------------------------------------------------- */

static void lu(lapack_problem *p, const lapack_settings *s) {
  CALL(s->dtype, getrf, &s->m, &s->n, p->results[0], &s->m, p->results[1], &p->status);
}

static void qr(lapack_problem *p, const lapack_settings *s) {
  CALL(s->dtype, geqrf, &s->m, &s->n, p->results[0], &s->m, p->results[1], p->work, &s->work_count,
       &p->status);
}

static void reflect(lapack_problem *p, const lapack_settings *s) {
  if (td_dtype_is(s->dtype, TD_COMPLEX))
    CALL_COMPLEX(s->dtype, ungqr, &s->m, &s->n, &s->reflectors, p->results[0], &s->m,
                 p->operands[1], p->work, &s->work_count, &p->status);
  else
    CALL_REAL(s->dtype, orgqr, &s->m, &s->n, &s->reflectors, p->results[0], &s->m, p->operands[1],
              p->work, &s->work_count, &p->status);
}

static void cholesky(lapack_problem *p, const lapack_settings *s) {
  CALL(s->dtype, potrf, &s->options.triangle, &s->n, p->results[0], &s->n, &p->status);
}

/* The iterative routines promise nothing, not even to end, once they meet an infinity or a NaN.
 * Such a matrix gets a status instead. triangle is the part that counts, or 0 for all. */
static bool is_finite_matrix(lapack_problem *p, char triangle) {
  const lapack_settings *s = &p->settings;
  td_dtype part = td_dtype_part(s->dtype);
  size_t size = td_dtype_size(s->dtype);
  const char *element = p->results[0];
  for (int column = 0; column < s->n; column++)
    for (int row = 0; row < s->m; row++, element += size)
      if (!(triangle == 'L' && row < column) && !(triangle == 'U' && row > column))
        p->status |= !isfinite(td_load_float(part, element)) ||
                     !isfinite(td_load_float(part, element + size - td_dtype_size(part)));
  return p->status == 0;
}

static void eigh(lapack_problem *p, const lapack_settings *s) {
  const td_lapack_options *options = &s->options;
  const int *count = &s->work_count;
  if (!is_finite_matrix(p, options->triangle))
    return;
  if (td_dtype_is(s->dtype, TD_COMPLEX))
    CALL_COMPLEX(s->dtype, heevd, &options->job, &options->triangle, &s->n, p->results[0], &s->n,
                 p->results[1], p->work, count, p->real_work, count, p->integer_work, count,
                 &p->status);
  else
    CALL_REAL(s->dtype, syevd, &options->job, &options->triangle, &s->n, p->results[0], &s->n,
              p->results[1], p->work, count, p->integer_work, count, &p->status);
}

static void svd(lapack_problem *p, const lapack_settings *s) {
  int vt_rows = s->options.job == 'S' && s->m < s->n ? s->m : s->n;
  if (!is_finite_matrix(p, 0))
    return;
  if (td_dtype_is(s->dtype, TD_COMPLEX))
    CALL_COMPLEX(s->dtype, gesdd, &s->options.job, &s->m, &s->n, p->results[0], &s->m,
                 p->results[1], p->results[2], &s->m, p->results[3], &vt_rows, p->work,
                 &s->work_count, p->real_work, p->integer_work, &p->status);
  else
    CALL_REAL(s->dtype, gesdd, &s->options.job, &s->m, &s->n, p->results[0], &s->m, p->results[1],
              p->results[2], &s->m, p->results[3], &vt_rows, p->work, &s->work_count,
              p->integer_work, &p->status);
}

static void triangular_solve(lapack_problem *p, const lapack_settings *s) {
  static trsm_fn *const solvers[] = {
      [TD_F32] = strsm_, [TD_F64] = dtrsm_, [TD_C64] = ctrsm_, [TD_C128] = ztrsm_};
  const td_lapack_options *options = &s->options;
  double one[2] = {0};
  td_store_float(td_dtype_part(s->dtype), one, 1);
  solvers[s->dtype](&options->side, &options->triangle, &options->transpose, &options->diagonal,
                    &s->m, &s->n, one, p->operands[0], options->side == 'L' ? &s->m : &s->n,
                    p->results[0], &s->m, 1, 1, 1, 1);
}

static void tridiagonal_solve(lapack_problem *p, const lapack_settings *s) {
  void *below = (char *)p->results[0] + td_dtype_size(s->dtype); /* row 0 has nothing there */
  CALL(s->dtype, gtsv, &s->m, &s->n, below, p->results[1], p->results[2], p->results[3], &s->m,
       &p->status);
}

/* A signature has a word for each operand and result: its element type (x for the matrix's, r for
 * the real part of that, i for i32), then a letter for each axis after the batch.
 *
 *   m, n  the main matrix's size     k  the smaller of them    t  any size up to k
 *   a     the side's: m or n         u  m, and v: n, or both k for the job 'S'
 */
typedef struct {
  void (*solve)(lapack_problem *p, const lapack_settings *s);
  td_routine routine;
  double cost; /* real operations for each element, in each sweep over the matrix */
  const char *operands[MAX_OPERANDS], *results[TD_LAPACK_MAX_RESULTS];
  size_t main_operand, first_in_place, in_place_count;
  const char *triangles, *jobs; /* the letters allowed */
} lapack_method;

static bool run_lapack(const td_routine_call *call, td_error *err);
static size_t lapack_scratch_size(const td_node *node, size_t threads);

#define METHOD(function, operations) \
  .solve = (function), .routine = {#function, run_lapack, lapack_scratch_size}, .cost = (operations)

static const lapack_method methods[TD_LAPACK_KIND_COUNT] = {
    [TD_LAPACK_LU] = {METHOD(lu, 1), {"xmn"}, {"xmn", "ik", "i"}, 0, 0, 1},
    [TD_LAPACK_QR] = {METHOD(qr, 2), {"xmn"}, {"xmn", "xk"}, 0, 0, 1},
    [TD_LAPACK_REFLECT] = {METHOD(reflect, 2), {"xmk", "xt"}, {"xmn"}, 0, 0, 1},
    [TD_LAPACK_CHOLESKY] = {METHOD(cholesky, 0.5), {"xnn"}, {"xnn", "i"}, 0, 0, 1, "LU"},
    [TD_LAPACK_EIGH] = {METHOD(eigh, 4), {"xnn"}, {"xnn", "rn", "i"}, 0, 0, 1, "LU", "VN"},
    [TD_LAPACK_SVD] =
        {METHOD(svd, 8), {"xmn"}, {"xmn", "rk", "xmu", "xvn", "i"}, 0, 0, 1, NULL, "ASN"},
    [TD_LAPACK_TRIANGULAR_SOLVE] =
        {METHOD(triangular_solve, 1), {"xaa", "xmn"}, {"xmn"}, 1, 1, 1, "LU"},
    [TD_LAPACK_TRIDIAGONAL_SOLVE] = {METHOD(tridiagonal_solve, 8),
                                     {"xm", "xm", "xm", "xmn"},
                                     {"xm", "xm", "xm", "xmn", "i"},
                                     3,
                                     0,
                                     4},
};

static size_t work_bytes(const lapack_settings *s, size_t element_size) {
  return td_round_up((size_t)s->work_count * element_size, TD_ALIGNMENT);
}

static size_t bytes_for_each_thread(const lapack_settings *s) {
  return 2 * work_bytes(s, td_dtype_size(s->dtype)) + work_bytes(s, sizeof(int));
}

static size_t lapack_scratch_size(const td_node *node, size_t threads) {
  return threads * bytes_for_each_thread(node->attributes);
}

/* Roughly, for one matrix. */
static double count_operations(const lapack_settings *s) {
  double m = s->m, n = s->n, sweeps = s->options.job == 'A' ? fmax(m, n) : fmin(m, n);
  if (s->kind == TD_LAPACK_TRIANGULAR_SOLVE)
    sweeps = s->options.side == 'L' ? m : n;
  if (s->kind == TD_LAPACK_TRIDIAGONAL_SOLVE)
    sweeps = 1;
  return methods[s->kind].cost * m * n * sweeps * (td_dtype_is(s->dtype, TD_COMPLEX) ? 4 : 1);
}

static void solve_item(const td_routine_call *call, const void *context, size_t item,
                       size_t thread_index) {
  const lapack_settings *s = call->settings;
  const lapack_method *how = &methods[s->kind];
  size_t count = *(const size_t *)context, stride = work_bytes(s, td_dtype_size(s->dtype));
  char *scratch = (char *)call->scratch + thread_index * bytes_for_each_thread(s);
  lapack_problem p = {*s, .work = scratch, .real_work = scratch + stride,
                      .integer_work = (int *)(scratch + 2 * stride)};
  for (size_t i = 0; i < call->node->operand_count; i++)
    p.operands[i] =
        (char *)call->inputs[i].data + td_type_bytes(&call->inputs[i].type) / count * item;
  size_t last = call->node->result_count - 1;
  for (size_t i = 0; i <= last; i++) {
    size_t size = td_type_bytes(&call->outputs[i].type) / count;
    p.results[i] = (char *)call->outputs[i].data + size * item;
    if (i < how->in_place_count)
      memcpy(p.results[i], p.operands[how->first_in_place + i], size);
    else
      memset(p.results[i], 0, size); /* for a job that leaves it alone */
  }
  how->solve(&p, s);
  if (strcmp(how->results[last], "i") == 0)
    memcpy(p.results[last], &p.status, sizeof p.status);
}

static bool run_lapack(const td_routine_call *call, td_error *err) {
  const lapack_settings *s = call->settings;
  td_type batch = call->outputs->type;
  batch.rank = s->batch_rank;
  size_t count = td_type_elements(&batch);
  return td_for_each_item(call, count, (size_t)count_operations(s), solve_item, &count, err);
}

/* ---- Building -------------------------------------------------------------------------------- */

size_t td_lapack_operand_count(td_lapack_kind kind) {
  size_t count = 0;
  while (count < MAX_OPERANDS && methods[kind].operands[count])
    count++;
  return count;
}

/* The type that a word of a signature stands for. */
static td_type type_of(const char *word, const td_type *matrix, const lapack_settings *s) {
  int k = s->m < s->n ? s->m : s->n;
  bool is_economical = s->options.job == 'S';
  const int sizes[] = {['m'] = s->m,
                       ['n'] = s->n,
                       ['k'] = k,
                       ['t'] = s->reflectors < k ? s->reflectors : k,
                       ['a'] = s->options.side == 'L' ? s->m : s->n,
                       ['u'] = is_economical ? k : s->m,
                       ['v'] = is_economical ? k : s->n};
  td_type type = *matrix;
  type.dtype = s->dtype;
  if (*word == 'i')
    type.dtype = TD_I32;
  else if (*word == 'r')
    type.dtype = td_dtype_part(s->dtype);
  for (type.rank = s->batch_rank; *++word; type.rank++)
    type.dims[type.rank] = sizes[(int)*word];
  return type;
}

static bool is_letter_of(char letter, const char *allowed) {
  return allowed ? letter && strchr(allowed, letter) : !letter;
}

static bool are_options_valid(td_lapack_kind kind, td_lapack_options options) {
  bool solves = kind == TD_LAPACK_TRIANGULAR_SOLVE;
  return is_letter_of(options.triangle, methods[kind].triangles) &&
         is_letter_of(options.job, methods[kind].jobs) &&
         is_letter_of(options.side, solves ? "LR" : NULL) &&
         is_letter_of(options.transpose, solves ? "NTC" : NULL) &&
         is_letter_of(options.diagonal, solves ? "UN" : NULL);
}

/* At least what each routine's documentation asks for, with room for blocks of 64 columns. */
static double work_needed(td_lapack_kind kind, double m, double n) {
  double k = fmin(m, n), blocks = 72 * (m + n + 1);
  if (kind == TD_LAPACK_SVD)
    return 5 * k * k + 2 * m * n + blocks;
  if (kind == TD_LAPACK_EIGH)
    return 2 * k * k + blocks;
  return kind == TD_LAPACK_QR || kind == TD_LAPACK_REFLECT ? 64 * n : 1;
}

/* Works out the sizes from the operands, and checks that the operands agree on them. */
static bool measure(td_graph *graph, td_node *const *operands, lapack_settings *s) {
  const lapack_method *how = &methods[s->kind];
  const td_type *matrix = &operands[how->main_operand]->type;
  td_dtype part = td_dtype_part(matrix->dtype);
  if (matrix->rank < 2 || (part != TD_F32 && part != TD_F64))
    return td_build_fail(graph, TD_INVALID, "expected matrices of f32, f64 or complex, not %s",
                         td_type_text(matrix).text);
  double m = (double)matrix->dims[matrix->rank - 2], n = (double)matrix->dims[matrix->rank - 1];
  if (fmax(fmax(m * n, m + n), work_needed(s->kind, m, n)) > INT32_MAX)
    return td_build_fail(graph, TD_LIMIT, "%s is too large for LAPACK's 32-bit sizes",
                         td_type_text(matrix).text);
  s->m = (int)m;
  s->n = (int)n;
  s->work_count = (int)work_needed(s->kind, m, n);
  s->dtype = matrix->dtype;
  s->batch_rank = matrix->rank - 2;
  if (count_operations(s) > ldexp(1, LOG2_MAX_OPERATIONS))
    return td_build_fail(graph, TD_LIMIT, "%s of %s is over the limit of 2^%d operations a matrix",
                         how->routine.name, td_type_text(matrix).text, LOG2_MAX_OPERATIONS);
  if (s->kind == TD_LAPACK_REFLECT && operands[1]->type.rank)
    s->reflectors = (int)fmin((double)operands[1]->type.dims[operands[1]->type.rank - 1], n);
  for (size_t i = 0; i < td_lapack_operand_count(s->kind); i++) {
    td_type expected = type_of(how->operands[i], matrix, s);
    if (!td_same_type(&operands[i]->type, &expected))
      return td_build_fail(graph, TD_INVALID, "operand %zu of %s should be %s, not %s", i,
                           how->routine.name, td_type_text(&expected).text,
                           td_type_text(&operands[i]->type).text);
  }
  return true;
}

/* Leaves vectors and statuses as they are. */
static td_node *transpose_matrices(td_graph *graph, td_node *x, int batch_rank) {
  if (!x || x->type.rank < batch_rank + 2)
    return x;
  int64_t permutation[TD_MAX_RANK];
  for (int axis = 0; axis < x->type.rank; axis++)
    permutation[axis] = axis < batch_rank ? axis : 2 * batch_rank + 1 - axis;
  return td_build_transpose(graph, x, permutation);
}

size_t td_build_lapack(td_graph *graph, td_lapack_kind kind, td_lapack_options options,
                       td_node *const *operands, td_node *results[TD_LAPACK_MAX_RESULTS]) {
  const lapack_method *how = &methods[kind];
  lapack_settings settings = {.kind = kind, .options = options};
  td_node *by_columns[MAX_OPERANDS];
  td_type types[TD_LAPACK_MAX_RESULTS];
  td_routine_spec spec = {
      &how->routine,        &settings, sizeof settings, by_columns, td_lapack_operand_count(kind),
      .result_types = types};
  for (size_t i = 0; i < spec.operand_count; i++)
    if (!operands[i])
      return 0;
  if (!are_options_valid(kind, options)) {
    td_build_fail(graph, TD_INVALID, "%s does not take these options", how->routine.name);
    return 0;
  }
  if (!measure(graph, operands, &settings))
    return 0;
  for (size_t i = 0; i < spec.operand_count; i++)
    by_columns[i] = transpose_matrices(graph, operands[i], settings.batch_rank);

  /* Without elements there is nothing for LAPACK to do, and these zeros are the results. */
  const td_type *matrix = &operands[how->main_operand]->type;
  for (size_t i = 0; i < TD_LAPACK_MAX_RESULTS && how->results[i]; i++) {
    td_type type = type_of(how->results[i], matrix, &settings);
    results[i] = td_build_float(graph, &type, 0);
    td_node *stored = transpose_matrices(graph, results[i], settings.batch_rank);
    if (!stored)
      return 0;
    types[spec.result_count++] = stored->type;
  }
  if (td_type_elements(matrix) == 0)
    return spec.result_count;
  td_node *node = td_build_routine(graph, &spec);
  for (size_t i = 0; i < spec.result_count; i++)
    results[i] = transpose_matrices(graph, td_build_result(graph, node, i), settings.batch_rank);
  return node ? spec.result_count : 0;
}

static td_node *widen(td_graph *graph, td_node *x) {
  bool is_narrow = x && td_dtype_is(x->type.dtype, TD_FLOAT) && td_dtype_size(x->type.dtype) < 4;
  return is_narrow ? td_build_convert(graph, x, TD_F32) : x;
}

td_node *td_build_cholesky(td_graph *graph, td_node *a, bool lower) {
  td_node *wide = widen(graph, a), *results[TD_LAPACK_MAX_RESULTS] = {0};
  td_lapack_options options = {.triangle = lower ? 'L' : 'U'};
  if (!td_build_lapack(graph, TD_LAPACK_CHOLESKY, options, (td_node *[MAX_OPERANDS]){wide},
                       results))
    return NULL;
  td_type indices = a->type;
  indices.dtype = TD_I32;
  int64_t batch_axes[TD_MAX_RANK];
  for (int axis = 0; axis < TD_MAX_RANK; axis++)
    batch_axes[axis] = axis;
  td_node *status = td_build_broadcast(graph, results[1], &indices, batch_axes);
  td_node *failed = td_build_convert(graph, status, TD_BOOL);
  td_node *inside = td_build_binary(graph, lower ? TD_OP_GE : TD_OP_LE,
                                    td_build_iota(graph, &indices, indices.rank - 2),
                                    td_build_iota(graph, &indices, indices.rank - 1));
  td_node *factor = td_build_select(graph, failed, td_build_like(graph, wide, NAN), results[0]);
  factor = td_build_select(graph, inside, factor, td_build_like(graph, wide, 0));
  return td_build_convert(graph, factor, a->type.dtype);
}

td_node *td_build_triangular_solve(td_graph *graph, td_node *a, td_node *b,
                                   td_lapack_options options) {
  if (a && b && a->type.dtype != b->type.dtype)
    return td_build_fail(graph, TD_INVALID, "cannot solve %s against %s",
                         td_type_text(&a->type).text, td_type_text(&b->type).text);
  td_node *operands[MAX_OPERANDS] = {widen(graph, a), widen(graph, b)},
          *results[TD_LAPACK_MAX_RESULTS] = {0};
  if (!b || !td_build_lapack(graph, TD_LAPACK_TRIANGULAR_SOLVE, options, operands, results))
    return NULL;
  return td_build_convert(graph, results[0], b->type.dtype);
}
