/* Contraction and convolution. Each sum starts at zero and takes its products in order, as sums.h
 * describes. Subnormals count as zero, as in the tuned kernels. */
#include "engine/base/subnormals.h"
#include "engine/graph/reference/sums.h"

/* Adds factor times each of the elements that start at others. */
static void add_products(td_sums *out, const void *factor, const char *others) {
  td_dtype dtype = out->dtype;
  size_t size = td_dtype_size(dtype);
  if (dtype == TD_F64) {
    double *sums = out->subtotals.data, x = td_load_float(dtype, factor);
    for (int64_t i = 0; i < out->length; i++)
      sums[i] += x * ((const double *)others)[i];
  } else if (td_dtype_is(dtype, TD_FLOAT)) {
    float *sums = out->subtotals.data, x = (float)td_load_float(dtype, factor);
    for (int64_t i = 0; i < out->length; i++, others += size)
      sums[i] +=
          x * (dtype == TD_F32 ? *(const float *)others : (float)td_load_float(dtype, others));
  } else {
    for (int64_t i = 0; i < out->length; i++, others += size) {
      char product[16], *sum = td_element_at(&out->subtotals, i);
      td_evaluate_scalar(TD_OP_MULTIPLY, dtype, dtype, (const void *[]){factor, others}, product);
      td_evaluate_scalar(TD_OP_ADD, dtype, dtype, (const void *[]){sum, product}, sum);
    }
  }
  td_count_term(out);
}

/* Writes the sums into the result from offset on, and starts them afresh. */
static bool finish_row(td_evaluation *run, td_sums *out, int64_t offset) {
  td_store_sums(out, td_element_at(run->results, offset));
  td_start_sums(out, NULL);
  return td_count_work(run, (size_t)out->length);
}

static bool contract(td_evaluation *run) {
  const td_tensor *lhs = &run->operands[0], *rhs = &run->operands[1];
  int rank = lhs->type.rank;
  int64_t m = lhs->type.dims[rank - 2], k = lhs->type.dims[rank - 1], n = rhs->type.dims[rank - 1];
  int64_t rows = (int64_t)td_type_elements(&run->node->type) / n;
  td_sums out;
  if (!td_open_sums(run, run->node->type.dtype, n, &out))
    return false;
  for (int64_t i = 0; i < rows; i++) {
    for (int64_t j = 0; j < k; j++) {
      add_products(&out, td_element_at(lhs, i * k + j), td_element_at(rhs, (i / m * k + j) * n));
      if (!td_count_work(run, (size_t)n))
        return false;
    }
    if (!finish_row(run, &out, i * n))
      return false;
  }
  return true;
}

/* Whether a tap falls between the places of a dilated input's elements, in the padding or not. */
static bool is_in_hole(int rank, const td_window_axis *windows, const int64_t *position,
                       const int64_t *tap) {
  for (int axis = 0; axis < rank; axis++) {
    const td_window_axis *window = &windows[axis];
    int64_t place = position[axis] * window->stride + tap[axis] * window->dilation;
    if ((place - window->pad_low) % window->input_dilation)
      return true;
  }
  return false;
}

/* Sums one group's features at position, which is [image, space...]. Padding is multiplied like
 * any other zero, so an infinite weight makes a NaN of it. Holes are skipped, as in XLA. */
static bool convolve_group(td_evaluation *run, td_sums *out, const int64_t *position,
                           int64_t group) {
  const td_tensor *x = &run->operands[0], *weights = &run->operands[1];
  int spatial_rank = x->type.rank - 2;
  int64_t channels = x->type.dims[spatial_rank + 1],
          features = weights->type.dims[spatial_rank + 1];
  int64_t group_channels = weights->type.dims[spatial_rank];
  int64_t image = position[0] * ((int64_t)td_type_elements(&x->type) / x->type.dims[0]);
  char zero[16];
  td_evaluate_scalar(TD_OP_CONVERT, TD_I64, out->dtype, (const void *[]){&(int64_t){0}}, zero);

  int64_t tap[TD_MAX_RANK] = {0}, weight = group * out->length;
  do {
    int64_t pixel = td_window_source(spatial_rank, run->node->convolution->window, x->type.dims + 1,
                                     position + 1, tap);
    int64_t first = image + pixel * channels + group * group_channels;
    bool counts = !is_in_hole(spatial_rank, run->node->convolution->window, position + 1, tap);
    for (int64_t channel = 0; counts && channel < group_channels; channel++)
      add_products(out, pixel < 0 ? zero : td_element_at(x, first + channel),
                   td_element_at(weights, weight + channel * features));
    weight += group_channels * features;
    if (!td_count_work(run, (size_t)(group_channels * out->length)))
      return false;
  } while (td_next_index(spatial_rank, weights->type.dims, tap));
  return true;
}

static bool convolve(td_evaluation *run) {
  const td_type *type = &run->node->type;
  int64_t groups = run->node->convolution->groups;
  bool has_products = td_type_elements(&run->operands[1].type) > 0;
  td_sums out;
  if (!td_open_sums(run, type->dtype, type->dims[type->rank - 1] / groups, &out))
    return false;
  int64_t position[TD_MAX_RANK] = {0}, offset = 0;
  do {
    for (int64_t group = 0; group < groups; group++, offset += out.length)
      if ((has_products && !convolve_group(run, &out, position, group)) ||
          !finish_row(run, &out, offset))
        return false;
  } while (td_next_index(type->rank - 1, type->dims, position));
  return true;
}

static bool run_flushing(td_reference_fn *product, td_evaluation *run) {
  td_float_mode mode = td_flush_subnormals();
  bool ok = product(run);
  td_restore_float_mode(mode);
  return ok;
}

bool td_reference_contract(td_evaluation *run) {
  return run_flushing(contract, run);
}

bool td_reference_convolve(td_evaluation *run) {
  return run_flushing(convolve, run);
}
