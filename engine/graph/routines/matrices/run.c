/* The routine that applies a method to each matrix of a batch. */
#include <string.h>

#include "engine/graph/routines/batch.h"
#include "engine/graph/routines/matrices/methods.h"

/* In td_for_each_item's measure, where a vector instruction counts as one operation. */
enum {
  FLOPS_PER_OPERATION = 8,
  COST_OF_CALL = 100,
  COST_OF_LAPACK_CALL = 2000,
  COST_OF_GROUP = 1 << 16, /* small matrices are solved in groups of about this */
  COST_OF_LARGE = 1 << 23, /* from here on, a matrix can keep all the threads busy by itself */
};

static const td_matrix_method *method_of(const td_node *node) {
  return (const td_matrix_method *)node->routine;
}

double td_lapack_flops(const td_node *node) {
  if (!node->routine || node->routine->run != td_run_matrix_method)
    return 0;
  const td_matrix_settings *s = node->attributes;
  return s->flops * (double)s->count;
}

static size_t matrix_cost(const td_node *node) {
  const td_matrix_settings *s = node->attributes;
  size_t overhead = method_of(node)->is_ours ? COST_OF_CALL : COST_OF_LAPACK_CALL;
  return (size_t)(s->flops / FLOPS_PER_OPERATION) + overhead;
}

/* Matrices that run side by side cannot pause. Large ones therefore run one after another, and each
 * spreads over the threads, unless they are LAPACK's, much of whose work would not spread. */
static bool runs_in_turn(const td_node *node) {
  const td_matrix_settings *s = node->attributes;
  return s->count == 1 || (method_of(node)->is_ours && matrix_cost(node) >= COST_OF_LARGE);
}

static size_t work_bytes(const td_matrix_settings *s) {
  return td_round_up((size_t)s->work_count * (size_t)td_dtypes[s->dtype].size, TD_ALIGNMENT);
}

static size_t real_work_bytes(const td_matrix_settings *s) {
  return td_dtype_is(s->dtype, TD_COMPLEX) ? work_bytes(s) / 2 : 0;
}

static size_t bytes_for_each_thread(const td_matrix_settings *s) {
  size_t integer_bytes = (size_t)s->integer_work_count * sizeof(int);
  return td_round_up(work_bytes(s) + real_work_bytes(s) + integer_bytes, TD_ALIGNMENT);
}

size_t td_matrix_scratch_size(const td_node *node, size_t threads) {
  return (runs_in_turn(node) ? 1 : threads) * bytes_for_each_thread(node->attributes);
}

static void point_at(const td_routine_call *call, td_matrix_problem *p, size_t index) {
  const td_matrix_settings *s = call->settings;
  for (size_t i = 0; i < call->node->operand_count; i++)
    p->operands[i] = (char *)call->inputs[i].data + index * s->operand_bytes[i];
  for (size_t i = 0; i < call->node->result_count; i++)
    p->results[i] = (char *)call->outputs[i].data + index * s->result_bytes[i];
}

static void solve_one(const td_routine_call *call, td_matrix_problem *p) {
  const td_matrix_settings *s = call->settings;
  const td_matrix_method *method = method_of(call->node);
  const char *copies = method->copies;
  size_t last = call->node->result_count - 1;
  for (size_t i = 0; i <= last; i++) {
    if (*copies)
      memcpy(p->results[i], p->operands[*copies++ - '0'], s->result_bytes[i]);
    else if (s->result_bytes[i])
      memset(p->results[i], 0, s->result_bytes[i]);
  }
  p->status = 0;
  method->solve(p, s);
  if (*method->results[last] == 's')
    memcpy(p->results[last], &p->status, sizeof p->status);
}

typedef struct {
  size_t size;   /* in matrices */
  td_pool *pool; /* for the work within one */
} grouping;

static void solve_group(const td_routine_call *call, const void *context, size_t group,
                        size_t thread_index) {
  const grouping *groups = context;
  const td_matrix_settings *s = call->settings;
  char *work = (char *)call->scratch + thread_index * bytes_for_each_thread(s);
  td_matrix_problem p;
  p.algebra = td_begin_algebra(call, groups->pool);
  p.work = work;
  p.real_work = work + work_bytes(s);
  p.integer_work = (int *)(work + work_bytes(s) + real_work_bytes(s));
  size_t end = td_min((group + 1) * groups->size, s->count);
  size_t step = s->is_interleaved ? p.algebra.kernels->algebra[s->dtype]->interleaved.lanes : 1;
  for (size_t i = group * groups->size; i < end; i += step) {
    point_at(call, &p, i);
    if (s->is_interleaved)
      method_of(call->node)->solve_many(&p, s, td_min(step, end - i));
    else
      solve_one(call, &p);
  }
  td_end_algebra(&p.algebra);
}

bool td_run_matrix_method(const td_routine_call *call, td_error *err) {
  const td_matrix_settings *s = call->settings;
  bool is_in_turn = runs_in_turn(call->node);
  grouping groups = {td_quotient(COST_OF_GROUP, matrix_cost(call->node)) + 1,
                     is_in_turn ? call->pool : NULL};
  if (s->is_interleaved)
    groups.size = td_round_up(4 * groups.size, TD_MOST_INTERLEAVED);
  td_routine_call outer = *call;
  outer.pool = is_in_turn ? NULL : call->pool;
  return td_for_each_item(&outer, td_divide_up(s->count, groups.size), COST_OF_GROUP + 1,
                          solve_group, &groups, err);
}
