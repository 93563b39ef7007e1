/* Finds each row's range and encodes it, while the row is in the cache if it is short enough. */
#include "engine/graph/routines/quantise_rows.h"

#include "engine/graph/routines/batch.h"
#include "engine/kernels/library_kernels.h"

enum {
  PIECE = 4096,        /* elements */
  COST_OF_ELEMENT = 8, /* high, so that threads share even small inputs, each those in its cache */
};

/* A piece is a band of whole rows, or a part of one long row. */
typedef struct {
  const td_quantiser_kernels *kernels;
  td_byte_encoding encoding;
  const float *x;
  uint8_t *bytes;
  float *ranges, *ranges_of_parts;
  size_t rows, columns;
  size_t band_rows, parts; /* of each row */
} quantiser_job;

static quantiser_job measure(const td_node *node) {
  size_t rows = td_type_elements(&node->result_types[1]);
  size_t columns = td_type_elements(&node->result_types[0]) / rows;
  return (quantiser_job){.rows = rows,
                         .columns = columns,
                         .band_rows = td_divide_up(PIECE, columns),
                         .parts = td_divide_up(columns, PIECE)};
}

static void quantise_band(const td_routine_call *call, const void *context, size_t band,
                          size_t thread_index) {
  (void)call, (void)thread_index;
  const quantiser_job *job = context;
  size_t row = band * job->band_rows, start = row * job->columns;
  size_t rows = td_min(job->rows - row, job->band_rows);
  job->kernels->find_ranges(job->x + start, rows, job->columns, job->ranges + row);
  job->kernels->encode(job->x + start, rows, job->columns, job->ranges + row, job->encoding,
                       job->bytes + start);
}

typedef struct {
  size_t row, start, length;
} row_part;

static row_part locate(const quantiser_job *job, size_t index) {
  size_t row = index / job->parts, column = index % job->parts * PIECE;
  return (row_part){row, row * job->columns + column, td_min(job->columns - column, PIECE)};
}

static void measure_part(const td_routine_call *call, const void *context, size_t index,
                         size_t thread_index) {
  (void)call, (void)thread_index;
  const quantiser_job *job = context;
  row_part part = locate(job, index);
  job->kernels->find_ranges(job->x + part.start, 1, part.length, job->ranges_of_parts + index);
}

static void encode_part(const td_routine_call *call, const void *context, size_t index,
                        size_t thread_index) {
  (void)call, (void)thread_index;
  const quantiser_job *job = context;
  row_part part = locate(job, index);
  job->kernels->encode(job->x + part.start, 1, part.length, job->ranges + part.row, job->encoding,
                       job->bytes + part.start);
}

static bool run_quantiser(const td_routine_call *call, td_error *err) {
  quantiser_job job = measure(call->node);
  job.kernels = call->kernels->library->quantiser;
  job.encoding = *(const td_byte_encoding *)call->settings;
  job.x = call->inputs[0].data;
  job.bytes = call->outputs[0].data;
  job.ranges = call->outputs[1].data;
  job.ranges_of_parts = call->scratch;
  size_t cost = COST_OF_ELEMENT * PIECE;
  if (job.parts == 1)
    return td_for_each_item(call, td_divide_up(job.rows, job.band_rows), cost, quantise_band, &job,
                            err);
  if (!td_for_each_item(call, job.rows * job.parts, cost, measure_part, &job, err))
    return false;
  job.kernels->find_ranges(job.ranges_of_parts, job.rows, job.parts, job.ranges);
  return td_for_each_item(call, job.rows * job.parts, cost, encode_part, &job, err);
}

static size_t scratch_size(const td_node *node, size_t threads) {
  (void)threads;
  quantiser_job job = measure(node);
  return job.parts > 1 ? job.rows * job.parts * sizeof(float) : 0;
}

static const td_routine quantiser = {"quantise", run_quantiser, scratch_size};

td_quantised_rows td_build_quantise_rows(td_graph *graph, td_node *x, int leading_axes,
                                         td_byte_encoding encoding, td_dtype dtype) {
  if (!x)
    return (td_quantised_rows){0};
  td_type types[] = {x->type, x->type};
  types[0].dtype = dtype;
  for (int axis = leading_axes; axis < x->type.rank; axis++)
    types[1].dims[axis] = 1;
  td_routine_spec spec = {.routine = &quantiser,
                          .settings = &encoding,
                          .settings_size = sizeof encoding,
                          .operands = &x,
                          .operand_count = 1,
                          .result_types = types,
                          .result_count = TD_COUNT_OF(types)};
  td_node *node = td_build_routine(graph, &spec);
  td_quantised_rows both = {td_build_result(graph, node, 0), td_build_result(graph, node, 1)};
  return both.bytes && both.ranges ? both : (td_quantised_rows){0};
}
