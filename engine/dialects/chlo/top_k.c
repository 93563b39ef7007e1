/* chlo.top_k, and the custom calls that JAX writes for exact and approximate top-k. */
#include "engine/dialects/registry.h"
#include "engine/graph/routines/routines.h"

static bool give_top_k(td_site *site, int64_t k, bool largest) {
  return td_give_all(site, td_build_top_k(site->graph, site->operands[0], k, largest));
}

static bool lower_top_k(td_site *site) {
  return give_top_k(site, td_get_integer(site, "k"), td_get_integer_or(site, "largest", true));
}

static bool lower_portable_top_k(td_site *site) {
  return give_top_k(site, td_get_integer(site, "mhlo.attributes/k"),
                    td_get_integer_or(site, "mhlo.attributes/largest", true));
}

static bool lower_dynamic_top_k(td_site *site) {
  int64_t k;
  return td_known_integers(site, site->operands[1], &k, 1) && give_top_k(site, k, true);
}

/* Whether the comparator is < or > on the values, and the only other source is their positions. */
static bool ranks_plainly(const td_node *sort, bool *largest) {
  const td_graph *comparator = sort->bodies[0];
  const td_node *test = comparator->results.items[0];
  if (sort->result_count != 2 || (!td_is_op(test, TD_OP_GT) && !td_is_op(test, TD_OP_LT)))
    return false;
  const td_node *positions = sort->operands[1];
  *largest = test->op == TD_OP_GT;
  return test->operands[0] == comparator->parameters.items[0] &&
         test->operands[1] == comparator->parameters.items[1] &&
         td_dtype_is(sort->result_types->dtype, TD_ORDERED) && positions->type.dtype == TD_I32 &&
         positions == td_build_iota(comparator->parent, &positions->type, *sort->axis);
}

/* The first k along the axis of each of a sort's results. */
static bool give_head(td_site *site, td_node *sort, int64_t k) {
  td_graph *graph = site->graph;
  int64_t axis = *sort->axis, last = sort->result_types->rank - 1;
  bool largest;
  if (!ranks_plainly(sort, &largest)) {
    for (size_t i = 0; i < site->result_count; i++)
      site->results[i] = td_build_slice_axis(graph, td_build_result(graph, sort, i), axis, 0, k);
    return td_site_ok(site);
  }
  int64_t swapped[TD_MAX_RANK];
  for (int64_t i = 0; i <= last; i++)
    swapped[i] = i == last ? axis : i;
  swapped[axis] = last;
  td_node *best =
      td_build_top_k(graph, td_build_transpose(graph, site->operands[0], swapped), k, largest);
  for (size_t i = 0; i < site->result_count; i++)
    site->results[i] = td_build_transpose(graph, td_build_result(graph, best, i), swapped);
  return td_site_ok(site);
}

/* The operands are n sources, n initial values and, if variant is set, k. The exact answer meets
 * any recall target, and is what XLA gives on a CPU too. */
static bool lower_approximate_top_k(td_site *site) {
  size_t count = site->result_count;
  const td_attr *called = td_get_attr(site, "called_computations", TD_ATTR_LIST);
  if (!called || called->list.count != 1 || count == 0 ||
      site->operand_count < 2 * count + (size_t)site->def->variant)
    return td_invalid(site,
                      "expected a comparator, and a source and initial value for each result");
  int64_t axis = td_get_integer(site, "mhlo.backend_config/reduction_dim"), k = 0;
  td_type declared = td_result_type(site, 0);
  if (!td_check_axis(site->graph, "reduction_dim", axis, declared.rank))
    return false;
  if (declared.dims[axis] != TD_DYNAMIC)
    k = declared.dims[axis]; /* more than top_k, if the caller wants to finish the job itself */
  else if (!site->def->variant)
    k = td_get_integer(site, "mhlo.backend_config/top_k");
  else if (!td_known_integers(site, site->operands[2 * count], &k, 1))
    return false;

  const td_region *function = td_find_function(site, called->list.items[0]);
  td_graph *comparator = function ? td_lower_body(site, function, NULL, 2 * count) : NULL;
  td_node *sorted = td_build_sort(site->graph, site->operands, count, axis, comparator);
  return sorted && give_head(site, sorted, k);
}

static void match_top_k(td_site *site) {
  int last = td_operand_rank(site, 0) - 1;
  int64_t k = td_get_integer(site, "k");
  td_expect_at_least(site, td_operand_extent(site, 0, last), k);
  for (size_t i = 0; i < site->result_count; i++) {
    td_expect_size(site, td_result_extent(site, i, last), k);
    for (int axis = 0; axis < last; axis++)
      td_match_extents(site, td_operand_extent(site, 0, axis), td_result_extent(site, i, axis));
  }
}

#define FORMAT "( % , k = $k (? , largest = $largest ?) ) {} : @operands -> @returns"
#define APPROXIMATE                                                              \
  "mhlo.backend_config /top_k /reduction_dim /recall_target /aggregate_to_topk " \
  "/reduction_input_size_override /is_fallback"

static const td_op_def rows[] = {
    {"chlo.top_k", FORMAT, 1, 2, 0, .lower = lower_top_k, .attributes = "is_stable",
     .match_sizes = match_top_k},
    {"mhlo.topk", FORMAT, 1, 2, 0, .lower = lower_top_k, .attributes = "is_stable",
     .match_sizes = match_top_k},
    {"@mhlo.topk", NULL, 1, 2, 0, .lower = lower_portable_top_k,
     .attributes = "mhlo.attributes /k /largest /is_stable"},
    {"@stablehlo.dynamic_top_k", NULL, 2, 2, 0, .lower = lower_dynamic_top_k},
    {"@ApproxTopK", NULL, TD_ANY, TD_ANY, 0, .lower = lower_approximate_top_k,
     .attributes = APPROXIMATE},
    {"@stablehlo.dynamic_approx_top_k", NULL, TD_ANY, TD_ANY, 0, .lower = lower_approximate_top_k,
     .variant = 1, .attributes = APPROXIMATE},
};

const td_op_table td_chlo_top_k_ops = TD_OP_TABLE(rows);
