#include "engine/graph/routines/matrices/operations.h"

#include "engine/base/deadline.h"

/* Costs are in multiplications of f32 within a large product, of which a core does 10^10 or more in
 * a second. */
enum {
  COST_OF_READING = 8, /* an element that is used only once or twice */
  TASK_COST = 1 << 21,
  COST_BETWEEN_PAUSES = 1 << 24,
};

/* The part of the right factor that the tasks of an update read in turn stays in the cache. */
enum { TASK_COLUMNS = 192, TASK_DEPTH = 1024 };

td_algebra td_begin_algebra(const td_routine_call *call, td_pool *pool) {
  return (td_algebra){call->kernels->library, pool, call->deadline,
                      .outer_mode = td_flush_subnormals()};
}

void td_end_algebra(const td_algebra *algebra) {
  td_restore_float_mode(algebra->outer_mode);
}

/* ---- Pausing, and threads -------------------------------------------------------------------- */

static double cost_of(td_submatrix a, size_t uses) {
  static const double weights[] = {[TD_F32] = 1, [TD_F64] = 2, [TD_C64] = 4, [TD_C128] = 8};
  return (double)(a.rows * a.columns) * (double)(uses + COST_OF_READING) * weights[a.dtype];
}

/* The float mode is the thread's, so it is given back wherever the thread may turn to other jobs.
 */
static void note_cost(td_algebra *algebra, double cost) {
  algebra->unchecked_cost += cost;
  if (algebra->unchecked_cost < COST_BETWEEN_PAUSES)
    return;
  td_restore_float_mode(algebra->outer_mode);
  td_pool_yield();
  algebra->outer_mode = td_flush_subnormals();
  algebra->unchecked_cost = 0;
  algebra->is_late = td_has_passed(algebra->deadline);
}

void td_note_work(td_algebra *algebra, td_submatrix a, size_t uses) {
  note_cost(algebra, cost_of(a, uses));
}

/* An operation whose result is cut into blocks, one for each task. */
typedef struct blocks {
  void (*run)(const struct blocks *work, size_t row, size_t column, td_submatrix block);
  const void *operation;
  td_submatrix result;
  size_t columns; /* in a block */
  double cost;    /* of the whole */

  const td_algebra *algebra;
  size_t rows, row_blocks;
} blocks;

static void run_block(void *context, size_t task, size_t thread_index) {
  (void)thread_index;
  const blocks *work = context;
  if (td_has_passed(work->algebra->deadline))
    return;
  size_t row = task % work->row_blocks * work->rows;
  size_t column = task / work->row_blocks * work->columns;
  td_submatrix block =
      td_part_of(work->result, row, column, td_min(work->rows, work->result.rows - row),
                 td_min(work->columns, work->result.columns - column));
  td_float_mode mode = td_flush_subnormals();
  work->run(work, row, column, block);
  td_restore_float_mode(mode);
}

static void run_blocks(td_algebra *algebra, blocks work) {
  size_t column_blocks = td_divide_up(work.result.columns, work.columns);
  double rows = TASK_COST / work.cost * (double)(work.result.rows * column_blocks);
  work.algebra = algebra;
  work.rows = td_round_up((size_t)rows + 1, td_kernels_for(algebra, work.result)->panel_rows);
  work.row_blocks = td_divide_up(work.result.rows, work.rows);
  td_restore_float_mode(algebra->outer_mode);
  td_pool_for(algebra->pool, work.row_blocks * column_blocks, run_block, &work);
  algebra->outer_mode = td_flush_subnormals();
  algebra->is_late = td_has_passed(algebra->deadline);
  note_cost(algebra, work.cost);
}

static bool is_worth_tasks(double cost) {
  return cost >= 2 * TASK_COST;
}

/* ---- Products -------------------------------------------------------------------------------- */

static void run_update(const td_algebra *algebra, const td_matrix_update *update) {
  const td_algebra_kernels *kernels = td_kernels_for(algebra, update->c);
  bool is_vector = update->c.columns == 1 && update->triangle == TD_WHOLE;
  (is_vector ? kernels->update_vector : kernels->update)(update);
}

static void update_block(const blocks *work, size_t row, size_t column, td_submatrix block) {
  td_matrix_update update = *(const td_matrix_update *)work->operation;
  update.c = block;
  update.a = td_rows_of(update.a, row, block.rows);
  update.b = td_columns_of(update.b, column, block.columns);
  update.diagonal += (ptrdiff_t)row - (ptrdiff_t)column;
  run_update(work->algebra, &update);
}

static inline double update_cost(const td_matrix_update *update) {
  return cost_of(update->a, update->c.columns) + cost_of(update->c, 0);
}

/* The kernels want the result's columns dense, or only one of them. */
static bool is_wrong_way_round(td_submatrix c) {
  return c.columns > 1 && (c.rows == 1 || c.row_stride > c.column_stride);
}

static void update_in_tasks(td_algebra *algebra, const td_matrix_update *u) {
  for (size_t k = 0; k < u->a.columns && !algebra->is_late; k += TASK_DEPTH) {
    td_matrix_update part = *u;
    part.a = td_columns_of(u->a, k, td_min(TASK_DEPTH, u->a.columns - k));
    part.b = td_rows_of(u->b, k, part.a.columns);
    run_blocks(algebra,
               (blocks){update_block, &part, u->c, TASK_COLUMNS, .cost = update_cost(&part)});
  }
}

void td_update_matrix(td_algebra *algebra, const td_matrix_update *u) {
  if (!u->c.rows || !u->c.columns || !u->a.columns || algebra->is_late)
    return;
  if (is_wrong_way_round(u->c)) {
    td_update_matrix(algebra, &(td_matrix_update){td_transposed(u->c), td_transposed(u->b),
                                                  td_transposed(u->a), u->factor, -u->triangle,
                                                  -u->diagonal});
    return;
  }
  double cost = update_cost(u);
  if (is_worth_tasks(cost)) {
    update_in_tasks(algebra, u);
  } else {
    run_update(algebra, u);
    note_cost(algebra, cost);
  }
}

/* ---- Triangles ------------------------------------------------------------------------------- */

typedef struct {
  void (*kernel)(const td_submatrix *x, const td_triangular *t);
  const td_triangular *t;
} small_triangle;

static void apply_to_block(const blocks *work, size_t row, size_t column, td_submatrix block) {
  (void)row;
  (void)column;
  const small_triangle *small = work->operation;
  small->kernel(&block, small->t);
}

static void apply_small_triangle(td_algebra *algebra, td_submatrix x, small_triangle small) {
  if (!x.rows || !x.columns || algebra->is_late)
    return;
  double cost = cost_of(x, x.columns);
  if (is_worth_tasks(cost)) {
    run_blocks(algebra, (blocks){apply_to_block, &small, x, TD_LARGEST_TRIANGLE, .cost = cost});
  } else {
    small.kernel(&x, small.t);
    note_cost(algebra, cost);
  }
}

/* Some columns of x, with their square of the triangle. */
typedef struct {
  td_submatrix x;
  td_triangular t;
} half;

/* In x times t, the dependent half's results take a share from the other half, through coupling. */
typedef struct {
  half independent, dependent;
  td_submatrix coupling;
} halves;

static half half_at(td_submatrix x, td_triangular t, size_t first, size_t count) {
  t.matrix = td_part_of(t.matrix, first, first, count, count);
  return (half){td_columns_of(x, first, count), t};
}

static halves split(td_submatrix x, td_triangular t) {
  size_t cut = td_split_point(x.columns), rest = x.columns - cut;
  half left = half_at(x, t, 0, cut), right = half_at(x, t, cut, rest);
  if (t.triangle == TD_UPPER)
    return (halves){left, right, td_part_of(t.matrix, 0, cut, cut, rest)};
  return (halves){right, left, td_part_of(t.matrix, cut, 0, rest, cut)};
}

static void add_share(td_algebra *algebra, const halves *h, double factor) {
  td_update_matrix(algebra, &(td_matrix_update){h->dependent.x, h->independent.x, h->coupling,
                                                .factor = factor});
}

void td_divide_by_triangle(td_algebra *algebra, td_submatrix x, td_triangular t) {
  if (x.columns <= TD_LARGEST_TRIANGLE) {
    small_triangle small = {td_kernels_for(algebra, x)->divide_by_triangle, &t};
    apply_small_triangle(algebra, x, small);
    return;
  }
  halves h = split(x, t);
  td_divide_by_triangle(algebra, h.independent.x, h.independent.t);
  add_share(algebra, &h, -1);
  td_divide_by_triangle(algebra, h.dependent.x, h.dependent.t);
}

void td_multiply_by_triangle(td_algebra *algebra, td_submatrix x, td_triangular t) {
  if (x.columns <= TD_LARGEST_TRIANGLE) {
    small_triangle small = {td_kernels_for(algebra, x)->multiply_by_triangle, &t};
    apply_small_triangle(algebra, x, small);
    return;
  }
  halves h = split(x, t);
  td_multiply_by_triangle(algebra, h.dependent.x, h.dependent.t);
  add_share(algebra, &h, 1);
  td_multiply_by_triangle(algebra, h.independent.x, h.independent.t);
}
