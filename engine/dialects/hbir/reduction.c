/* Reductions, running sums, ranking and pooling. */
#include <inttypes.h>
#include <math.h>

#include "engine/dialects/hbir/hbir.h"
#include "engine/graph/pick.h"
#include "engine/graph/routines/routines.h"

/* ---- Reductions ------------------------------------------------------------------------------ */

typedef struct {
  td_axes axes;
  uint32_t set;
  int64_t count;  /* of the elements that go into each result */
  td_type shape;  /* the result's */
  bool is_padded; /* the operand's length lies along one of the axes */
} reduction;

/* No dims means all, as in ONNX. A length along another axis goes on to the result. */
static reduction read_reduction(td_site *site) {
  const td_type *input = &site->operands[0]->type;
  bool keeps_axes = td_get_integer_or(site, "keepDim", true);
  td_length length = td_operand_length(site, 0);
  reduction read = {.count = 1};
  bool takes_all = td_hbir_get_axes(site, "dims", input->rank, &read.set).count == 0;
  read.set = takes_all ? UINT32_MAX : read.set;
  for (int axis = 0; axis < input->rank; axis++) {
    bool is_reduced = read.set >> axis & 1;
    if (is_reduced) {
      read.axes.at[read.axes.count++] = axis;
      read.count *= input->dims[axis];
    } else if (axis == length.axis) {
      td_hbir_move_length(site, 0, read.shape.rank);
    }
    if (!is_reduced || keeps_axes)
      read.shape.dims[read.shape.rank++] = is_reduced ? 1 : input->dims[axis];
  }
  read.is_padded = length.count && read.set >> length.axis & 1;
  return read;
}

static td_node *reduce(td_site *site, const reduction *how, td_scalar_op op, td_node *x) {
  td_graph *graph = site->graph;
  if (x && how->is_padded)
    x = td_hbir_fill_past_length(site, 0, x, td_build_identity(graph, op, x->type.dtype));
  return td_build_reshape(graph, td_build_reduce_with(graph, op, x, &how->axes), &how->shape);
}

static bool lower_reduction(td_site *site) {
  td_scalar_op op = (td_scalar_op)site->def->variant;
  td_dtype dtype = op == TD_OP_AND ? TD_BOOL : td_hbir_working_type(site, site->operands, 1);
  reduction how = read_reduction(site);
  return td_give_converted(
      site, reduce(site, &how, op, td_build_convert(site->graph, site->operands[0], dtype)));
}

static bool lower_mean(td_site *site) {
  td_graph *graph = site->graph;
  reduction how = read_reduction(site);
  td_dtype dtype = td_hbir_float_type(site, site->operands, 1);
  if (!td_dtype_is(td_result_type(site, 0).dtype, TD_FLOAT))
    dtype = TD_F64; /* in which the sum is exact */
  td_node *x = td_build_convert(graph, site->operands[0], dtype);
  td_node *sum = reduce(site, &how, TD_OP_ADD, x);
  td_node *count = how.is_padded ? reduce(site, &how, TD_OP_ADD, td_build_like(graph, x, 1))
                                 : td_build_like(graph, sum, (double)how.count);
  return td_give_converted(site, td_build_binary(graph, TD_OP_DIVIDE, sum, count));
}

static bool lower_cumsum(td_site *site) {
  td_graph *graph = site->graph;
  int axis = td_hbir_axis(site, "axis", td_get_integer(site, "axis"), site->operands[0]->type.rank);
  int64_t exclusive = td_get_integer_or(site, "exclusive", 0);
  int64_t reverse = td_get_integer_or(site, "reverse", 0);
  if ((exclusive | reverse) & ~INT64_C(1))
    return td_invalid(site, "exclusive and reverse must each be 0 or 1");
  td_dtype dtype = td_hbir_working_type(site, site->operands, 1);
  td_node *zero = td_build_identity(graph, TD_OP_ADD, dtype);
  td_padding shift = {0};
  shift.low[axis] = reverse ? -exclusive : exclusive;
  shift.high[axis] = -shift.low[axis];
  td_node *x = td_build_pad(graph, td_build_convert(graph, site->operands[0], dtype), zero, &shift);
  td_node *sums = td_build_scan(graph, &x, &zero, 1, (td_scan){axis, reverse},
                                td_build_combiner(graph, TD_OP_ADD, dtype));
  td_hbir_keep_length(site, reverse ? 1U << axis : 0);
  return td_give_converted(site, td_build_result(graph, sums, 0));
}

/* ---- Ranking --------------------------------------------------------------------------------- */

/* The indices of the best k along the last axis. As in PyTorch, any NaN is the largest number, the
 * zeros are equal, and the earlier of two equals comes first. */
static td_node *rank_rows(td_graph *graph, td_node *x, int64_t k, bool largest) {
  if (x && td_dtype_is(x->type.dtype, TD_FLOAT))
    x = td_build_select(graph, td_build_binary(graph, TD_OP_EQ, x, x),
                        td_build_with_number(graph, TD_OP_ADD, x, 0), td_build_like(graph, x, NAN));
  return td_build_result(graph, td_build_top_k(graph, x, k, largest), 1);
}

static td_node *as_indices(td_site *site, td_node *indices, size_t result, int64_t count) {
  td_dtype dtype = td_result_type(site, result).dtype;
  if (count > 0 && (uint64_t)count - 1 > td_dtype_highest(dtype))
    return td_build_fail(site->graph, TD_INVALID, "%s cannot index %" PRId64 " elements",
                         td_dtype_name(dtype), count);
  return td_build_convert(site->graph, indices, dtype);
}

/* Several axes count as one, in row-major order. A NaN wins either way. */
static bool lower_arg_reduction(td_site *site) {
  td_graph *graph = site->graph;
  td_node *x = site->operands[0];
  reduction how = read_reduction(site);
  int64_t order[TD_MAX_RANK];
  for (int axis = 0, kept = 0, moved = x->type.rank - (int)how.axes.count; axis < x->type.rank;
       axis++)
    order[how.set >> axis & 1 ? moved++ : kept++] = axis;
  if (how.count == 0 || how.count > INT32_MAX || !td_dtype_is(x->type.dtype, TD_ORDERED))
    return td_invalid(site, "cannot pick from %s", td_type_text(&x->type).text);
  unsigned wins = site->def->variant == TD_OP_MAX ? TD_NEXT_IS_GREATER : TD_NEXT_IS_LESS;
  td_pick_rule rule = {wins | TD_NEXT_IS_NAN, wins | TD_NEXT_IS_NAN};
  td_type rows = {.rank = 2, .dims = {(int64_t)td_type_elements(&how.shape), how.count}};
  x = td_build_reshape(graph, td_build_transpose(graph, x, order), &rows);
  td_node *pick = td_build_pick(graph, x, 1, rule);
  td_node *best = td_build_reshape(graph, td_build_result(graph, pick, 1), &how.shape);
  return td_give(site, as_indices(site, best, 0, how.count));
}

static bool give_ranking(td_site *site, int axis, int64_t k, bool largest) {
  td_graph *graph = site->graph;
  td_node *x = site->operands[0];
  int64_t swap[TD_MAX_RANK];
  int last = x->type.rank - 1;
  for (int i = 0; i <= last; i++)
    swap[i] = i == last ? axis : i;
  swap[axis] = last;
  td_node *indices = rank_rows(graph, td_build_transpose(graph, x, swap), k, largest);
  indices = td_build_transpose(graph, indices, swap);
  td_node *results[] = {td_hbir_gather_along(graph, x, indices, axis),
                        as_indices(site, indices, 1, x->type.dims[axis])};
  td_hbir_keep_length(site, 1U << axis);
  return td_give_list(site, results, 2);
}

static int get_ranked_axis(td_site *site) {
  return td_hbir_axis(site, "dim", td_get_integer_or(site, "dim", -1),
                      site->operands[0]->type.rank);
}

/* The order is always sorted and stable, which is right whether or not that is asked for. */
static bool lower_topk(td_site *site) {
  td_get_integer_or(site, "sorted", true);
  return give_ranking(site, get_ranked_axis(site), td_get_integer(site, "k"),
                      td_get_integer_or(site, "largest", true));
}

static bool lower_sort(td_site *site) {
  int axis = get_ranked_axis(site);
  td_get_integer_or(site, "stable", true);
  return give_ranking(site, axis, site->operands[0]->type.dims[axis],
                      td_get_integer_or(site, "descending", false));
}

/* ---- Pooling --------------------------------------------------------------------------------- */

td_node *td_hbir_pool(td_graph *graph, td_scalar_op op, td_node *x, const td_window_axis *windows) {
  if (!x)
    return NULL;
  td_node *initial = td_build_identity(graph, op, x->type.dtype);
  td_graph *combiner = td_build_combiner(graph, op, x->type.dtype);
  return td_build_result(graph, td_build_window(graph, &x, &initial, 1, windows, combiner), 0);
}

/* How far ceilMode's last window reaches past the padding. PyTorch leaves out one that would start
 * beyond the input and the op's definition does not, so the declared size decides. */
static int64_t find_overhang(const td_window_axis *window, int64_t size, int64_t declared) {
  int64_t slack =
      window->pad_low + size + window->pad_high - (window->size - 1) * window->dilation - 1;
  int64_t overhang = (window->stride - slack % window->stride) % window->stride;
  int64_t last_start = slack + overhang;
  bool is_left_out =
      last_start >= window->pad_low + size && declared == last_start / window->stride;
  return is_left_out ? overhang - window->stride : overhang;
}

/* Padding counts in the divisor, but an overhang does not. */
static td_node *average(td_graph *graph, td_node *x, const td_window_axis *windows,
                        const int64_t *overhangs) {
  td_node *sum = td_hbir_pool(graph, TD_OP_ADD, x, windows);
  if (!sum)
    return NULL;
  td_type padded = x->type;
  td_window_axis over_padded[TD_MAX_RANK];
  double area = 1;
  bool overhangs_any = false;
  for (int axis = 0; axis < padded.rank; axis++) {
    const td_window_axis *window = &windows[axis];
    padded.dims[axis] += window->pad_low + window->pad_high - overhangs[axis];
    padded.dims[axis] = td_window_is_trivial(window) ? 1 : padded.dims[axis];
    over_padded[axis] = *window;
    over_padded[axis].pad_low = 0;
    over_padded[axis].pad_high = td_window_is_trivial(window) ? 0 : overhangs[axis];
    overhangs_any |= overhangs[axis] > 0;
    area *= (double)window->size;
  }
  if (!overhangs_any)
    return td_build_with_number(graph, TD_OP_DIVIDE, sum, area);
  td_node *areas = td_hbir_pool(graph, TD_OP_ADD, td_build_float(graph, &padded, 1), over_padded);
  return td_hbir_apply(graph, sum, TD_OP_DIVIDE, td_build_with_number(graph, TD_OP_MAX, areas, 1));
}

static bool lower_pool(td_site *site) {
  td_graph *graph = site->graph;
  td_node *x = site->operands[0];
  int count = (int)td_hbir_get_list(site, "kernel").count, first = x->type.rank - 1 - count;
  if (count == 0 || first < 0)
    return td_invalid(site, "a kernel with %d axes cannot pool %s, whose last axis is channels",
                      count, td_shape_text(&x->type).text);
  int64_t kernel[TD_MAX_RANK], overhangs[TD_MAX_RANK] = {0};
  td_window_axis windows[TD_MAX_RANK];
  for (int axis = 0; axis < x->type.rank; axis++)
    windows[axis] = td_trivial_window;
  if (!td_hbir_get_sizes(site, "kernel", kernel, (size_t)count, 1, 0) ||
      !td_hbir_get_windows(site, windows + first, count))
    return false;
  for (int axis = first; axis < first + count; axis++) {
    windows[axis].size = kernel[axis - first];
    if (td_get_integer_or(site, "ceilMode", false))
      overhangs[axis] =
          find_overhang(&windows[axis], x->type.dims[axis], td_result_type(site, 0).dims[axis]);
    windows[axis].pad_high += overhangs[axis];
  }
  x = td_build_convert(graph, x, td_hbir_float_type(site, &x, 1));
  td_hbir_keep_length(site, UINT32_MAX << first);
  return td_give_converted(site, site->def->variant == TD_OP_MAX
                                     ? td_hbir_pool(graph, TD_OP_MAX, x, windows)
                                     : average(graph, x, windows, overhangs));
}

#define REDUCTION(name, lowering, result, op)                                                   \
  {                                                                                             \
    TD_HBIR("hbir.reduce_" name, 1, 1, lowering, "x -> " result), .attributes = "dims keepDim", \
                                                                  .variant = TD_OP_##op         \
  }
#define POOL(name, op)                                                             \
  {                                                                                \
    TD_HBIR("hbir." name, 1, 1, lower_pool, "f -> f"),                             \
        .attributes = "kernel stride pad dilation ceilMode", .variant = TD_OP_##op \
  }

static const td_op_def rows[] = {
    REDUCTION("sum", lower_reduction, "x", ADD),
    REDUCTION("max", lower_reduction, "x", MAX),
    REDUCTION("min", lower_reduction, "x", MIN),
    REDUCTION("all", lower_reduction, "b", AND),
    REDUCTION("mean", lower_mean, "x", ADD),
    REDUCTION("argmax", lower_arg_reduction, "i", MAX),
    REDUCTION("argmin", lower_arg_reduction, "i", MIN),
    {TD_HBIR("hbir.cumsum", 1, 1, lower_cumsum, "x -> x"), .attributes = "axis exclusive reverse"},
    {TD_HBIR("hbir.topk", 1, 2, lower_topk, "x -> xi"), .attributes = "k dim largest sorted"},
    {TD_HBIR("hbir.sort", 1, 2, lower_sort, "x -> xi"), .attributes = "dim descending stable"},
    POOL("max_pool", MAX),
    POOL("avg_pool", ADD),
};

const td_op_table td_hbir_reduction_ops = TD_OP_TABLE(rows);
