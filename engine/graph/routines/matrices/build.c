/* The table of methods for linear algebra, and the builders that check operands against it. LAPACK
 * keeps matrices by columns, so its operands and results are transposed here, where the passes can
 * see it. */
#include <math.h>
#include <string.h>

#include "engine/graph/routines/matrices/methods.h"

/* ---- Workspace, in elements: at least what LAPACK's documentation asks for ------------------- */

static double work_for_panel(double m, double n) {
  return m * fmin(n, TD_UNBLOCKED_COLUMNS);
}

/* For blocks of up to 64 reflectors, with their triangular factor. */
static double work_for_blocks(double m, double n) {
  return 72 * (m + n + 1) + 65 * 64;
}

static double work_for_qr(double m, double n) {
  (void)m;
  return work_for_blocks(0, n);
}

static double work_for_eigh(double m, double n) {
  return 2 * m * n + work_for_blocks(m, n);
}

static double work_for_svd(double m, double n) {
  double k = fmin(m, n);
  return 5 * k * k + 2 * m * n + work_for_blocks(m, n);
}

/* ---- Methods --------------------------------------------------------------------------------- */

#define ROUTINE(name) \
  { name, td_run_matrix_method, td_matrix_scratch_size }
#define OURS(name, solve, solve_many) ROUTINE(name), solve, solve_many, true
#define NETLIB(name) ROUTINE(name), td_solve_with_lapack, NULL, false

/* clang-format off */
static const td_matrix_method methods[TD_LAPACK_KIND_COUNT] = {
    [TD_LAPACK_LU] = {OURS("lu", td_solve_lu, td_solve_many_lu),
        {"xmn"}, {"xmn", "ik", "s"}, "0", .cost = 0.67, work_for_panel},
    [TD_LAPACK_CHOLESKY] = {OURS("cholesky", td_solve_cholesky, td_solve_many_cholesky),
        {"xnn"}, {"xnn", "s"}, "0", .cost = 0.33, .triangles = "LU"},
    [TD_LAPACK_TRIANGULAR_SOLVE] = {
        OURS("triangular_solve", td_solve_triangular, td_solve_many_triangular),
        {"xaa", "xmn"}, {"xmn"}, "1", .main_operand = 1, .cost = 1,
        .triangles = "LU", .sides = "LR", .transposes = "NTC", .diagonals = "UN"},

    [TD_LAPACK_QR] = {NETLIB("qr"),
        {"xmn"}, {"xmn", "xk"}, "0", .cost = 2, work_for_qr},
    [TD_LAPACK_PIVOTED_QR] = {NETLIB("pivoted_qr"),
        {"xmn", "in"}, {"xmn", "in", "xk"}, "01", .cost = 2, work_for_qr},
    [TD_LAPACK_REFLECT] = {NETLIB("reflect"),
        {"xmk", "xt"}, {"xmn", "s"}, "0", .cost = 2, work_for_qr},
    [TD_LAPACK_MULTIPLY_BY_Q] = {NETLIB("multiply_by_q"),
        {"xaw", "xt", "xmn"}, {"xaw", "xmn"}, "02", .main_operand = 2, .cost = 4, work_for_blocks,
        .sides = "LR", .transposes = "NC"},
    [TD_LAPACK_HESSENBERG] = {NETLIB("hessenberg"),
        {"xnn"}, {"xnn", "xl", "s"}, "0", .cost = 3.3, work_for_blocks},
    [TD_LAPACK_TRIDIAGONALISE] = {NETLIB("tridiagonalise"),
        {"xnn"}, {"xnn", "rn", "rl", "xl", "s"}, "0", .cost = 1.3, work_for_blocks,
        .triangles = "LU"},
    [TD_LAPACK_EIGH] = {NETLIB("eigh"),
        {"xnn"}, {"xnn", "rn", "s"}, "0", .cost = 4, work_for_eigh, "LU", "VN"},
    [TD_LAPACK_EIG] = {NETLIB("eig"),
        {"xnn"}, {"xnn", "xn", "xn", "cnn", "cnn", "s"}, "0", .cost = 25, work_for_blocks,
        .jobs = "VN", .left_jobs = "VN"},
    [TD_LAPACK_SCHUR] = {NETLIB("schur"),
        {"xnn"}, {"xnn", "xn", "xn", "xnn", "i", "s"}, "0", .cost = 25, work_for_blocks,
        .jobs = "VN"},
    [TD_LAPACK_SVD] = {NETLIB("svd"),
        {"xmn"}, {"xmn", "rk", "xmu", "xvn", "s"}, "0", .cost = 8, work_for_svd, .jobs = "ASN"},
    [TD_LAPACK_SVD_BY_QR] = {NETLIB("svd_by_qr"),
        {"xmn"}, {"xmn", "rk", "xmu", "xvn", "s"}, "0", .cost = 20, work_for_svd, .jobs = "ASN"},
    [TD_LAPACK_TRIDIAGONAL_SOLVE] = {NETLIB("tridiagonal_solve"),
        {"xm", "xm", "xm", "xmn"}, {"xm", "xm", "xm", "xmn", "s"}, "0123", .main_operand = 3,
        .cost = 8},
};
/* clang-format on */

size_t td_lapack_operand_count(td_lapack_kind kind) {
  size_t count = 0;
  while (count < TD_LAPACK_MAX_OPERANDS && methods[kind].operands[count])
    count++;
  return count;
}

/* ---- Checking -------------------------------------------------------------------------------- */

/* One use of a method, with the sizes that the letters of its signature stand for. */
typedef struct {
  td_lapack_kind kind;
  const td_matrix_method *method;
  td_lapack_options options;
  td_node *const *operands;
  const td_type *matrix; /* the main one */
  int64_t sizes['z' + 1];
} problem;

static bool is_letter_of(char letter, const char *allowed) {
  return allowed ? letter && strchr(allowed, letter) : !letter;
}

static bool are_options_valid(const problem *p) {
  const td_matrix_method *method = p->method;
  td_lapack_options options = p->options;
  int64_t n = p->sizes['n'];
  bool has_rows = options.low >= 1 && options.low <= options.high && options.high <= n;
  return (p->kind != TD_LAPACK_HESSENBERG || has_rows || n == 0) &&
         is_letter_of(options.triangle, method->triangles) &&
         is_letter_of(options.job, method->jobs) &&
         is_letter_of(options.left_job, method->left_jobs) &&
         is_letter_of(options.side, method->sides) &&
         is_letter_of(options.transpose, method->transposes) &&
         is_letter_of(options.diagonal, method->diagonals);
}

static int64_t least(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static int64_t last_size(const td_node *x) {
  return x->type.rank ? x->type.dims[x->type.rank - 1] : 0;
}

static void measure(problem *p) {
  int64_t *sizes = p->sizes;
  int64_t m = p->matrix->dims[p->matrix->rank - 2], n = p->matrix->dims[p->matrix->rank - 1];
  sizes['m'] = sizes['u'] = m;
  sizes['n'] = sizes['v'] = n;
  sizes['k'] = least(m, n);
  sizes['l'] = n > 0 ? n - 1 : 0;
  sizes['a'] = p->options.side == 'R' ? n : m;
  if (p->options.job != 'A')
    sizes['u'] = sizes['v'] = p->options.job == 'S' ? sizes['k'] : 0;
  if (p->kind == TD_LAPACK_REFLECT || p->kind == TD_LAPACK_MULTIPLY_BY_Q) {
    sizes['w'] = last_size(p->operands[0]);
    sizes['t'] = least(last_size(p->operands[1]), least(sizes['a'], sizes['w']));
  }
}

/* The type that a word of a signature stands for. */
static td_type type_of(const problem *p, const char *word) {
  td_type type = *p->matrix;
  td_dtype part = td_dtype_part(type.dtype);
  if (*word == 'i' || *word == 's')
    type.dtype = TD_I32;
  else if (*word == 'r')
    type.dtype = part;
  else if (*word == 'c')
    type.dtype = part == TD_F32 ? TD_C64 : TD_C128;
  for (type.rank -= 2; *++word; type.rank++)
    type.dims[type.rank] = p->sizes[(int)*word];
  return type;
}

/* Roughly, for one matrix. */
static double count_flops(const problem *p) {
  double m = (double)p->sizes['m'], n = (double)p->sizes['n'];
  double sweeps = p->options.job == 'A' ? fmax(m, n) : fmin(m, n);
  if (p->kind == TD_LAPACK_TRIANGULAR_SOLVE)
    sweeps = (double)p->sizes['a'];
  else if (p->kind == TD_LAPACK_MULTIPLY_BY_Q)
    sweeps = (double)p->sizes['t'];
  else if (p->kind == TD_LAPACK_TRIDIAGONAL_SOLVE)
    sweeps = 1;
  return p->method->cost * m * n * sweeps * (td_dtype_is(p->matrix->dtype, TD_COMPLEX) ? 4 : 1);
}

static double count_work(const problem *p) {
  double m = (double)p->sizes['m'], n = (double)p->sizes['n'];
  return p->method->work_needed ? p->method->work_needed(m, n) : 0;
}

static bool check_limits(td_graph *graph, const problem *p) {
  double m = (double)p->sizes['m'], n = (double)p->sizes['n'];
  double reflectors = (double)p->sizes['a'] * (double)p->sizes['w'];
  if (fmax(fmax(m * n, m + n), fmax(reflectors, count_work(p))) > INT32_MAX)
    return td_build_fail(graph, TD_LIMIT, "%s is too large for LAPACK's 32-bit sizes",
                         td_type_text(p->matrix).text);
  return true;
}

/* Works out the sizes from the operands, and checks that the operands agree on them. */
static bool check(td_graph *graph, problem *p) {
  const char *name = p->method->routine.name;
  td_dtype part = td_dtype_part(p->matrix->dtype);
  if (p->matrix->rank < 2 || (part != TD_F32 && part != TD_F64))
    return td_build_fail(graph, TD_INVALID, "expected matrices of f32, f64 or complex, not %s",
                         td_type_text(p->matrix).text);
  measure(p);
  if (!are_options_valid(p))
    return td_build_fail(graph, TD_INVALID, "%s does not take these options", name);
  for (size_t i = 0; i < td_lapack_operand_count(p->kind); i++) {
    td_type expected = type_of(p, p->method->operands[i]);
    if (!td_same_type(&p->operands[i]->type, &expected))
      return td_build_fail(graph, TD_INVALID, "operand %zu of %s should be %s, not %s", i, name,
                           td_type_text(&expected).text, td_type_text(&p->operands[i]->type).text);
  }
  return check_limits(graph, p);
}

/* ---- Building -------------------------------------------------------------------------------- */

/* Between a tensor and the way in which the method keeps it, in either direction. */
static td_node *reorient(td_graph *graph, const problem *p, td_node *x) {
  int rank = p->matrix->rank;
  if (!x || p->method->is_ours || x->type.rank < rank)
    return x;
  int64_t permutation[TD_MAX_RANK];
  for (int axis = 0; axis < rank; axis++)
    permutation[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
  return td_build_transpose(graph, x, permutation);
}

static bool is_worth_interleaving(const td_matrix_method *method, const td_matrix_settings *s) {
  enum { FEWEST = 6, LARGEST = 32 };
  return method->solve_many && !td_dtype_is(s->dtype, TD_COMPLEX) && s->count >= FEWEST &&
         s->m <= LARGEST && s->n <= LARGEST;
}

static td_matrix_settings settings_for(const problem *p) {
  td_matrix_settings s = {.flops = count_flops(p),
                          .m = (int)p->sizes['m'],
                          .n = (int)p->sizes['n'],
                          .reflectors = (int)p->sizes['t'],
                          .work_count = (int)count_work(p),
                          .integer_work_count = p->method->jobs ? 8 * (int)p->sizes['k'] + 8 : 0,
                          .dtype = p->matrix->dtype,
                          .kind = p->kind,
                          .options = p->options};
  s.count = td_type_elements(p->matrix) / (size_t)(s.m * s.n);
  s.is_interleaved = is_worth_interleaving(p->method, &s);
  if (s.is_interleaved)
    s.work_count = TD_MOST_INTERLEAVED * (s.m * s.n + (int)(p->sizes['a'] * p->sizes['a']));
  return s;
}

/* results come as they start, and are replaced. */
static bool build_routine(td_graph *graph, const problem *p, td_node **results, size_t count) {
  td_matrix_settings settings = settings_for(p);
  td_node *operands[TD_LAPACK_MAX_OPERANDS];
  td_type types[TD_LAPACK_MAX_RESULTS];
  td_routine_spec spec = {&p->method->routine,
                          &settings,
                          sizeof settings,
                          operands,
                          td_lapack_operand_count(p->kind),
                          types,
                          .result_count = count};
  for (size_t i = 0; i < spec.operand_count; i++) {
    operands[i] = reorient(graph, p, p->operands[i]);
    settings.operand_bytes[i] = td_type_bytes(&p->operands[i]->type) / settings.count;
  }
  for (size_t i = 0; i < count; i++) {
    const td_node *stored = reorient(graph, p, results[i]);
    if (!stored)
      return false;
    types[i] = stored->type;
    settings.result_bytes[i] = td_type_bytes(&types[i]) / settings.count;
  }
  td_node *node = td_build_routine(graph, &spec);
  for (size_t i = 0; i < count; i++)
    results[i] = reorient(graph, p, td_build_result(graph, node, i));
  return node != NULL;
}

size_t td_build_lapack(td_graph *graph, td_lapack_kind kind, td_lapack_options options,
                       td_node *const *operands, td_node *results[TD_LAPACK_MAX_RESULTS]) {
  const td_matrix_method *method = &methods[kind];
  for (size_t i = 0; i < td_lapack_operand_count(kind); i++)
    if (!operands[i])
      return 0;
  problem p = {kind, method, options, operands, .matrix = &operands[method->main_operand]->type};
  if (!check(graph, &p))
    return 0;
  size_t count = 0;
  for (; count < TD_LAPACK_MAX_RESULTS && method->results[count]; count++) {
    td_type type = type_of(&p, method->results[count]);
    bool is_copy = count < strlen(method->copies);
    results[count] =
        is_copy ? operands[method->copies[count] - '0'] : td_build_float(graph, &type, 0);
  }
  /* Without elements there is nothing to do, and the results stay as they start. */
  return td_type_elements(p.matrix) == 0 || build_routine(graph, &p, results, count) ? count : 0;
}

static td_node *widen(td_graph *graph, td_node *x) {
  bool is_narrow = x && td_dtype_is(x->type.dtype, TD_FLOAT) && td_dtype_size(x->type.dtype) < 4;
  return is_narrow ? td_build_convert(graph, x, TD_F32) : x;
}

td_node *td_build_cholesky(td_graph *graph, td_node *a, bool lower) {
  td_node *wide = widen(graph, a), *results[TD_LAPACK_MAX_RESULTS] = {0};
  td_lapack_options options = {.triangle = lower ? 'L' : 'U'};
  if (!td_build_lapack(graph, TD_LAPACK_CHOLESKY, options,
                       (td_node *[TD_LAPACK_MAX_OPERANDS]){wide}, results))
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
  td_node *operands[TD_LAPACK_MAX_OPERANDS] = {widen(graph, a), widen(graph, b)},
          *results[TD_LAPACK_MAX_RESULTS] = {0};
  if (!b || !td_build_lapack(graph, TD_LAPACK_TRIANGULAR_SOLVE, options, operands, results))
    return NULL;
  return td_build_convert(graph, results[0], b->type.dtype);
}
