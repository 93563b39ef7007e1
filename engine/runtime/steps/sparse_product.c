/* A contraction in f32 with a constant matrix that is mostly zeros, as in resizing an image or in a
 * bank of filters. Each band of rows is transposed, so that a nonzero scales whole vectors. */
#include <math.h>
#include <string.h>

#include "engine/graph/product_form.h"
#include "engine/graph/view.h"
#include "engine/kernels/product_kernels.h"
#include "engine/runtime/steps/product.h"

enum {
  BAND = TD_SPARSE_BAND,
  FEWEST_ROWS = BAND / 2,
  LONGEST_SIDE = 8 << 10,
  LONGEST_SUM = 128, /* nonzeros in a column, which make one subtotal */
  /* Rough times, where that of a dense product's multiplication is 1. */
  NONZERO_COST = 4,
  TRANSPOSING_COST = 24,
};

typedef struct {
  td_product product;
  const td_kernels *kernels;
  td_sparse_matrix matrix;
  td_place input;
} sparse_step;

/* ---- Running --------------------------------------------------------------------------------- */

/* Zero times an infinity or a NaN is a NaN. So a result is one if its sum has left out any input
 * that is not finite. inputs and sums are those of one row of a band. */
static void multiply_skipped_zeros(const td_sparse_matrix *matrix, const float *inputs,
                                   float *sums) {
  size_t in_row = 0;
  for (size_t term = 0; term < matrix->terms; term++)
    in_row += !isfinite(inputs[term * BAND]);
  for (size_t column = 0, i = 0; column < matrix->columns; column++) {
    size_t in_sum = 0;
    for (; i < matrix->ends[column]; i++)
      in_sum += !isfinite(inputs[(size_t)matrix->nonzeros[i].term * BAND]);
    if (in_sum < in_row)
      sums[column * BAND] = NAN;
  }
}

static void read_band(const sparse_step *sparse, const td_frame *frame, td_band band,
                      float *inputs) {
  const td_view *view = &sparse->input.view;
  int64_t start = view->offset + (int64_t)band.first_row * view->strides[0];
  if (band.rows < BAND)
    memset(inputs, 0, sparse->matrix.terms * BAND * sizeof(float));
  td_copy_matrix(sparse->kernels,
                 &(td_matrix_copy){sparse->matrix.terms, band.rows, sizeof(float), BAND, 1,
                                   view->strides[1], view->strides[0]},
                 inputs,
                 (const float *)td_address(frame, sparse->input.buffer, band.request) + start);
}

/* Scratch holds the band's inputs and then its sums, both transposed. */
static void multiply_band(const sparse_step *sparse, const td_frame *frame, td_band band,
                          char *scratch) {
  const td_product *product = &sparse->product;
  const td_sparse_matrix *matrix = &sparse->matrix;
  float *inputs = (float *)scratch;
  float *sums = inputs + matrix->terms * BAND;
  float by_zeros[BAND];
  read_band(sparse, frame, band, inputs);
  sparse->kernels->products->multiply_sparse(matrix, inputs, sums, by_zeros);
  for (size_t row = 0; row < band.rows; row++)
    if (isnan(by_zeros[row]))
      multiply_skipped_zeros(matrix, inputs + row, sums + row);

  float *out =
      (float *)td_address(frame, product->out, band.request) + band.first_row * matrix->columns;
  td_copy_matrix(sparse->kernels,
                 &(td_matrix_copy){band.rows, matrix->columns, sizeof(float),
                                   (ptrdiff_t)matrix->columns, 1, 1, BAND},
                 out, sums);
  if (product->map)
    td_run_map(product->map, frame,
               (td_map_region){band.request, band.first_row, band.rows, 0, matrix->columns, NULL},
               scratch + product->own_scratch_size);
}

static void run_band(const td_product *product, const td_frame *frame, td_band band,
                     char *scratch) {
  for (size_t end = band.first_row + band.rows; band.first_row < end; band.first_row += band.rows) {
    band.rows = td_min(end - band.first_row, BAND);
    multiply_band((const sparse_step *)product, frame, band, scratch);
  }
}

typedef struct {
  const sparse_step *sparse;
  const td_frame *frame;
  size_t bands; /* of one request */
} sparse_job;

static void run_task(void *context, size_t task, size_t thread_index) {
  const sparse_job *job = context;
  td_band band = {.request = task / job->bands, .first_row = task % job->bands * BAND};
  band.rows = td_min(job->sparse->product.rows - band.first_row, BAND);
  multiply_band(job->sparse, job->frame, band, td_scratch(job->frame, thread_index));
}

static bool run_sparse(const td_step *step, const td_frame *frame, td_error *err) {
  const sparse_step *sparse = (const sparse_step *)step;
  sparse_job job = {sparse, frame, td_divide_up(sparse->product.rows, BAND)};
  return td_run_tasks(step, frame, frame->requests * job.bands, run_task, &job, err);
}

/* ---- Planning -------------------------------------------------------------------------------- */

/* Counts the nonzeros of weights, whose source holds the given elements, and lists them if there
 * are lists. It gives up with SIZE_MAX once they are too many to gain anything. */
static size_t find_nonzeros(td_node *weights, const float *source, td_nonzero *nonzeros,
                            uint32_t *ends) {
  td_view view = td_as_view(weights).view;
  int64_t terms = weights->type.dims[0], columns = weights->type.dims[1];
  int64_t most = (terms * columns - TRANSPOSING_COST * (terms + columns)) / NONZERO_COST;
  int64_t count = 0;
  for (int64_t column = 0; column < columns; column++) {
    int64_t first = count;
    for (int64_t term = 0; term < terms; term++) {
      float value = source[view.offset + term * view.strides[0] + column * view.strides[1]];
      if (value != 0 && nonzeros)
        nonzeros[count] = (td_nonzero){(uint32_t)term, value};
      count += value != 0;
    }
    if (count > most || count - first > LONGEST_SUM)
      return SIZE_MAX;
    if (ends)
      ends[column] = (uint32_t)count;
  }
  return (size_t)count;
}

/* Looking must not slow the loading of a network. So a weight counts only if its bytes are at hand,
 * and nothing does that is computed from one. */
static bool is_cheap_to_look_at(td_planner *planner, td_node *constant) {
  if (constant->weight)
    return !planner->graph->store->shares_weights;
  td_arena arena = {0};
  td_nodes needed;
  bool is_cheap = td_list_needed(&arena, &constant, 1, &needed, &(td_error){0});
  for (size_t i = 0; is_cheap && i < needed.count; i++)
    is_cheap = !needed.items[i]->weight;
  td_arena_free(&arena);
  return is_cheap;
}

/* If folding fails here, it will again for the dense product, which reports it. */
bool td_runs_as_sparse(td_planner *planner, const td_node *node) {
  td_node *weights = node->operands[1];
  td_node *source = td_as_view(weights).source;
  td_product_form form = td_form_of_product(node);
  if (form.inputs != TD_F32 || node->type.rank != 2 || form.rows < FEWEST_ROWS ||
      td_max(form.depth, form.columns) > LONGEST_SIDE || !td_plan_is_folded(planner, weights) ||
      !is_cheap_to_look_at(planner, source))
    return false;
  td_blob *folded = td_plan_fold(planner, source);
  bool is_sparse = folded && find_nonzeros(weights, folded->data, NULL, NULL) != SIZE_MAX;
  td_blob_release(folded);
  return is_sparse;
}

static bool list_nonzeros(td_planner *planner, td_node *weights, const float *source,
                          td_sparse_matrix *matrix) {
  size_t count = find_nonzeros(weights, source, NULL, NULL);
  size_t columns = (size_t)weights->type.dims[1];
  td_nonzero *nonzeros = TD_NEW(planner->arena, td_nonzero, count, planner->err);
  uint32_t *ends = TD_NEW(planner->arena, uint32_t, columns, planner->err);
  if (!nonzeros || !ends)
    return false;
  find_nonzeros(weights, source, nonzeros, ends);
  *matrix = (td_sparse_matrix){(size_t)weights->type.dims[0], columns, nonzeros, ends};
  return true;
}

static bool plan_sparse(td_planner *planner, const td_node *node, td_product *product) {
  sparse_step *sparse = (sparse_step *)product;
  td_blob *folded = td_plan_fold(planner, td_as_view(node->operands[1]).source);
  bool ok = folded && list_nonzeros(planner, node->operands[1], folded->data, &sparse->matrix);
  td_blob_release(folded);
  if (!ok)
    return false;
  product->rows = (size_t)node->type.dims[0];
  product->terms = td_divide_up(sparse->matrix.ends[product->out_stride - 1], product->out_stride);
  sparse->kernels = planner->target->kernels;
  sparse->input = td_plan_read(planner, node->operands[0]);
  return sparse->input.buffer != NULL;
}

static size_t lay_out_scratch(td_product *product) {
  const td_sparse_matrix *matrix = &((const sparse_step *)product)->matrix;
  return (matrix->terms + matrix->columns) * BAND * sizeof(float);
}

const td_product_kind td_sparse_kind = {
    .name = "sparse",
    .name_with_map = "sparse+map",
    .size = sizeof(sparse_step),
    .plan = plan_sparse,
    .lay_out_scratch = lay_out_scratch,
    .run = run_sparse,
    .run_band = run_band,
};
