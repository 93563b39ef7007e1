/* Top-k, by sorting only the few elements that may be among the best.
 *
 * A row is taken in chunks. The first is seen as a matrix with at least 2k columns. The best
 * elements of k of those columns are k different elements, so nothing that is worse than them all
 * can be wanted. That bound leaves about 1.4k candidates. Whenever there are 2k, they are sorted,
 * and the k-th is the next bound.
 */
#include "engine/graph/routines/top_k.h"

#include <string.h>

#include "engine/graph/routines/batch.h"
#include "engine/graph/routines/routines.h"
#include "engine/kernels/radix_sort.h"

enum {
  SHORTEST_CHUNK = 1 << 13,
  CHUNK_PER_RESULT = 16,
  COLUMN_MULTIPLE = 16, /* so that the columns fill whole vectors */
  FEWEST_ROWS = 3,      /* for which a bound saves more than it costs */
};

/* A better element has a smaller key. One of eight bytes has two, the high and the low half. */
typedef struct {
  const td_kernels *kernels;
  td_dtype dtype;
  td_ranking ranking;
  bool largest;
  size_t size, length, k, chunk, columns;
} top_k;

static size_t last_size(const td_type *type) {
  return (size_t)type->dims[type->rank - 1];
}

static top_k describe(const td_node *node) {
  const td_type *type = &node->operands[0]->type;
  size_t k = last_size(node->result_types);
  return (top_k){.dtype = type->dtype,
                 .ranking = td_rank_totally(type->dtype, td_takes_largest(node)),
                 .largest = td_takes_largest(node),
                 .size = td_dtype_size(type->dtype),
                 .length = last_size(type),
                 .k = k,
                 .chunk = td_min(last_size(type), td_max(SHORTEST_CHUNK, CHUNK_PER_RESULT * k)),
                 .columns = td_round_up(2 * k, COLUMN_MULTIPLE)};
}

/* ---- Keys ------------------------------------------------------------------------------------ */

static int64_t whole_key(const top_k *job, const char *element) {
  const td_dtype_info *info = &td_dtypes[job->dtype];
  int64_t key = td_load_integer(job->dtype, element);
  if (info->class == TD_FLOAT) {
    uint64_t sign = UINT64_C(1) << (info->exponent_bits + info->mantissa_bits);
    key = (uint64_t)key & sign ? ~(int64_t)((uint64_t)key & (sign - 1)) : key;
  }
  if (job->dtype == TD_U64)
    key ^= INT64_MIN;
  return job->largest ? ~key : key;
}

static int32_t low_key(int64_t whole) {
  return (int32_t)((int64_t)(uint32_t)whole + INT32_MIN);
}

static int32_t high_key(int64_t whole) {
  return (int32_t)(whole >> 32);
}

static void make_keys(const top_k *job, const char *elements, size_t count, int32_t *keys) {
  if (job->size == sizeof(int32_t)) {
    job->kernels->reductions->make_keys(&job->ranking, elements, count, keys);
    return;
  }
  for (size_t i = 0; i < count; i++) {
    int64_t key = whole_key(job, elements + i * job->size);
    keys[i] = job->size == sizeof(int64_t) ? high_key(key) : (int32_t)key;
  }
}

static void sort_by_half(const top_k *job, const char *row, td_sort_list *list,
                         int32_t (*half)(int64_t whole)) {
  for (size_t i = 0; i < list->count; i++)
    list->entries[i].key = half(whole_key(job, row + list->entries[i].position * job->size));
  td_sort_by_key(job->kernels, list);
}

/* ---- Selecting ------------------------------------------------------------------------------- */

/* One thread's scratch. */
typedef struct {
  td_sort_list best;    /* so far, and then the candidates */
  td_sort_list columns; /* their best */
  int32_t *keys, *column_keys;
  int32_t bound; /* no key above it is wanted */
} workspace;

static size_t workspace_size(const top_k *job) {
  size_t entries = 2 * (2 * job->k + job->chunk + job->columns);
  return td_round_up(entries * sizeof(td_sort_entry) +
                         (job->chunk + job->columns) * sizeof(int32_t),
                     TD_ALIGNMENT);
}

static workspace lay_out_workspace(const top_k *job, void *memory) {
  int32_t *keys = memory;
  td_sort_entry *columns = (td_sort_entry *)(keys + job->chunk + job->columns);
  td_sort_entry *best = columns + 2 * job->columns;
  return (workspace){.best = {best, best + 2 * job->k + job->chunk, 0},
                     .columns = {columns, columns + job->columns, job->columns},
                     .keys = keys,
                     .column_keys = keys + job->chunk,
                     .bound = INT32_MAX};
}

static void lower_bound_to(workspace *work, int32_t key) {
  work->bound = key < work->bound ? key : work->bound;
}

static void bound_by_columns(const top_k *job, workspace *work, size_t count) {
  if (count < FEWEST_ROWS * job->columns)
    return;
  job->kernels->reductions->least_in_columns(work->keys, td_quotient(count, job->columns),
                                             job->columns, work->column_keys);
  for (size_t i = 0; i < job->columns; i++)
    work->columns.entries[i] = (td_sort_entry){.key = work->column_keys[i]};
  td_sort_by_key(job->kernels, &work->columns);
  lower_bound_to(work, work->columns.entries[job->k - 1].key);
}

static size_t list_candidates(const top_k *job, workspace *work, size_t first, size_t count) {
  return job->kernels->reductions->list_up_to(work->keys, count, work->bound, first,
                                              work->best.entries + work->best.count);
}

/* A later chunk needs a bound of its own only if the row is getting better as it goes. */
static void take_chunk(const top_k *job, workspace *work, const char *row, size_t first) {
  size_t count = td_min(job->length - first, job->chunk);
  make_keys(job, row + first * job->size, count, work->keys);
  size_t listed = first ? list_candidates(job, work, first, count) : SIZE_MAX;
  if (listed > 2 * job->columns) {
    bound_by_columns(job, work, count);
    listed = list_candidates(job, work, first, count);
  }
  work->best.count += listed;
}

/* A later element that only equals the k-th is not wanted, if its key tells all of its value. */
static void keep_best(const top_k *job, workspace *work, const char *row) {
  bool has_halves = job->size == sizeof(int64_t);
  if (has_halves) {
    sort_by_half(job, row, &work->best, low_key);
    sort_by_half(job, row, &work->best, high_key);
  } else {
    td_sort_by_key(job->kernels, &work->best);
  }
  work->best.count = job->k;
  int32_t worst = work->best.entries[job->k - 1].key;
  lower_bound_to(work, has_halves || worst == INT32_MIN ? worst : worst - 1);
}

static void select_row(const td_routine_call *call, const void *context, size_t item,
                       size_t thread_index) {
  const top_k *job = context;
  const char *row = (const char *)call->inputs->data + item * job->length * job->size;
  workspace work =
      lay_out_workspace(job, (char *)call->scratch + thread_index * workspace_size(job));
  for (size_t first = 0, chunks = 0; first < job->length; first += job->chunk, chunks++) {
    if (td_should_give_up(call, chunks))
      return;
    if (work.best.count >= 2 * job->k)
      keep_best(job, &work, row);
    take_chunk(job, &work, row, first);
  }
  keep_best(job, &work, row);
  char *values = (char *)call->outputs[0].data + item * job->k * job->size;
  int32_t *positions = (int32_t *)call->outputs[1].data + item * job->k;
  for (size_t place = 0; place < job->k; place++) {
    size_t position = work.best.entries[place].position;
    memcpy(values + place * job->size, row + position * job->size, job->size);
    positions[place] = (int32_t)position;
  }
}

static bool run_top_k(const td_routine_call *call, td_error *err) {
  top_k job = describe(call->node);
  job.kernels = call->kernels;
  return job.k == 0 || td_for_each_item(call, td_type_elements(&call->inputs->type) / job.length,
                                        job.length + 64 * job.k, select_row, &job, err);
}

static size_t top_k_scratch_size(const td_node *node, size_t threads) {
  top_k job = describe(node);
  return threads * workspace_size(&job);
}

const td_routine td_top_k_routine = {"top_k", run_top_k, top_k_scratch_size};

td_node *td_build_top_k(td_graph *graph, td_node *x, int64_t k, bool largest) {
  if (!x)
    return NULL;
  if (!td_dtype_is(x->type.dtype, TD_ORDERED) || x->type.rank == 0 || k < 0 ||
      (size_t)k > last_size(&x->type) || last_size(&x->type) > INT32_MAX)
    return td_build_fail(graph, TD_INVALID, "cannot take the top %lld of %s", (long long)k,
                         td_type_text(&x->type).text);
  td_type types[2] = {x->type, x->type};
  types[0].dims[x->type.rank - 1] = types[1].dims[x->type.rank - 1] = k;
  types[1].dtype = TD_I32;
  return td_build_routine(graph, &(td_routine_spec){.routine = &td_top_k_routine,
                                                    .settings = &largest,
                                                    .settings_size = sizeof largest,
                                                    .operands = &x,
                                                    .operand_count = 1,
                                                    .result_types = types,
                                                    .result_count = 2});
}
