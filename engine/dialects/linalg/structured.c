/* Building a structured op.
 *
 * The body is first lowered at all points at once. If each output is then either written once or
 * accumulated in a way that reduction.c knows, that is the result. Otherwise the loops that revisit
 * outputs run in order, and each time round the body is lowered at all points of the other loops.
 */
#include <inttypes.h>

#include "engine/dialects/linalg/linalg.h"
#include "engine/dialects/lowering.h"
#include "engine/graph/view.h"

static const td_type index_type = {.dtype = TD_I64};

static int rank_of(const td_structured *op, size_t operand) {
  return op->site->operands[operand]->type.rank;
}

td_type td_shape_without(const td_type *shape, td_loops loops) {
  td_type rest = *shape;
  for (int loop = 0; loop < shape->rank; loop++)
    if (td_has_loop(loops, loop))
      rest.dims[loop] = 1;
  return rest;
}

/* ---- Sizes and bounds ------------------------------------------------------------------------ */

static bool size_loops(td_structured *op) {
  td_site *site = op->site;
  td_loops sized = 0;
  for (size_t i = 0; i < site->operand_count; i++)
    for (int axis = 0; axis < rank_of(op, i); axis++) {
      int loop = td_bare_loop(&op->subscripts[i][axis]);
      int64_t size = site->operands[i]->type.dims[axis];
      if (loop < 0)
        continue;
      if (td_has_loop(sized, loop) && op->shape.dims[loop] != size)
        return td_invalid(site, "dimension %d of operand %zu is %" PRId64 ", but must be %" PRId64,
                          axis, i, size, op->shape.dims[loop]);
      op->shape.dims[loop] = size;
      sized |= 1U << loop;
    }
  int loop = __builtin_ctz(~sized);
  if (loop < op->shape.rank)
    return td_invalid_at_any_size(site, "no operand gives loop %d its size", loop);
  return td_check_type(site->graph, &op->shape);
}

static td_node *build_linear(td_graph *graph, const td_linear *linear, td_node *const *indices) {
  td_node *sum = td_build_integer(graph, &index_type, linear->constant);
  for (int loop = 0; loop < TD_MAX_RANK; loop++)
    if (linear->steps[loop]) {
      td_node *step = td_build_integer(graph, &index_type, linear->steps[loop]);
      sum = td_build_binary(graph, TD_OP_ADD, sum,
                            td_build_binary(graph, TD_OP_MULTIPLY, indices[loop], step));
    }
  return sum;
}

/* A subscript's value at each point of the site's nest. */
static td_node *build_index(td_site *site, const td_subscript *subscript) {
  const td_nest *nest = site->nest;
  int bare = td_bare_loop(subscript);
  if (bare >= 0)
    return nest->indices[bare];
  td_type corner = td_shape_without(&nest->shape, ~subscript->loops);
  td_node *indices[TD_MAX_RANK] = {0};
  for (int loop = 0; loop < corner.rank; loop++)
    if (td_has_loop(subscript->loops, loop))
      indices[loop] = td_cut_corner(site->graph, nest->indices[loop], &corner);
  td_node *index = subscript->expression
                       ? td_build_affine(site->graph, subscript->expression, indices, NULL)
                       : build_linear(site->graph, &subscript->linear, indices);
  return index && index->type.rank ? td_build_broadcast(site->graph, index, &nest->shape, NULL)
                                   : index;
}

/* A linear subscript is proved to be in bounds, unless a size depends on data. Any other is checked
 * at every point. */
static bool check_bounds(const td_structured *op, td_site *within) {
  for (size_t i = 0; i < within->operand_count; i++)
    for (int axis = 0; axis < rank_of(op, i); axis++) {
      const td_subscript *subscript = &op->subscripts[i][axis];
      td_size size = td_take_axis(within, i, axis);
      bool is_by_data =
          (size.length || subscript->loops & td_masked_loops(op)) && td_bare_loop(subscript) < 0;
      if (subscript->expression || is_by_data)
        td_assert_below(within, build_index(within, subscript), size);
      else if (!td_linear_fits(&subscript->linear, &op->shape, size.capacity))
        return td_invalid(within, "reaches outside dimension %d of operand %zu, which is %s", axis,
                          i, td_type_text(&within->operands[i]->type).text);
    }
  return td_site_ok(within);
}

/* ---- Reading and writing at each point of the site's nest ------------------------------------ */

static td_node *read_elements(const td_structured *op, td_site *within, size_t operand,
                              td_node *tensor) {
  td_node *indices[TD_MAX_RANK] = {0};
  for (int axis = 0; axis < tensor->type.rank; axis++)
    indices[axis] = build_index(within, &op->subscripts[operand][axis]);
  return td_read_element(within, tensor, indices, true);
}

/* The loops in an output's subscripts that are more than a constant or a loop of their own. */
static td_loops coupled_loops(const td_structured *op, size_t operand) {
  td_loops seen = 0, coupled = 0;
  for (int axis = 0; axis < rank_of(op, operand); axis++) {
    const td_subscript *subscript = &op->subscripts[operand][axis];
    coupled |= td_bare_loop(subscript) < 0 ? subscript->loops : subscript->loops & seen;
    seen |= subscript->loops;
  }
  return coupled;
}

/* The loops along which an element of an output may come round again. */
static td_loops revisiting_loops(const td_structured *op, size_t operand) {
  td_loops loops = td_absent_loops(op, operand) | coupled_loops(op, operand);
  for (int loop = 0; loop < op->shape.rank; loop++)
    if (op->shape.dims[loop] == 1 && !op->lengths[loop])
      loops &= ~(1U << loop);
  return loops;
}

/* The value of a subscript that is the same all over the site's nest. */
static td_node *only_index(td_site *within, const td_subscript *subscript) {
  td_type point = td_shape_without(&within->nest->shape, ~0U);
  td_node *first = td_cut_corner(within->graph, build_index(within, subscript), &point);
  return td_build_reshape(within->graph, first, &index_type);
}

/* Writes value, which has the nest's shape and does not vary along the revisiting loops. */
static td_node *write_block(const td_structured *op, td_site *within, size_t operand,
                            td_node *target, td_node *value) {
  td_graph *graph = within->graph;
  td_type kept = td_shape_without(&within->nest->shape, revisiting_loops(op, operand));
  td_type block = target->type;
  td_view in_order = td_view_in_order(&kept), view = {0};
  td_node *starts[TD_MAX_RANK];
  for (int axis = 0; axis < block.rank; axis++) {
    const td_subscript *subscript = &op->subscripts[operand][axis];
    int loop = td_bare_loop(subscript);
    bool is_whole = loop >= 0 && kept.dims[loop] == block.dims[axis];
    block.dims[axis] = is_whole ? block.dims[axis] : 1;
    view.strides[axis] = is_whole ? in_order.strides[loop] : 0;
    starts[axis] =
        is_whole ? td_build_integer(graph, &index_type, 0) : only_index(within, subscript);
  }
  value = td_build_view(graph, td_build_broadcast(graph, value, &kept, NULL), &block, &view);
  return td_same_shape(&block, &target->type)
             ? value
             : td_build_dynamic_update(graph, target, value, starts);
}

/* Combines value into target point by point, in the loops' order. */
static td_node *scatter(const td_structured *op, td_site *within, size_t operand, td_node *value,
                        td_graph *combiner) {
  td_graph *graph = within->graph;
  td_node *target = within->operands[operand], *columns[TD_MAX_RANK];
  td_type points = {.rank = 1, .dims = {(int64_t)td_type_elements(&op->shape)}};
  td_type column = {.rank = 2, .dims = {points.dims[0], 1}};
  td_indexing indexing = {.index_vector_axis = 1};
  for (int axis = 0; axis < target->type.rank; axis++) {
    td_node *index = build_index(within, &op->subscripts[operand][axis]);
    columns[axis] =
        td_build_reshape(graph, td_build_broadcast(graph, index, &op->shape, NULL), &column);
    td_push_axis(&indexing.collapsed_axes, axis);
    td_push_axis(&indexing.index_to_operand, axis);
  }
  td_node *indices = td_build_concatenate(graph, columns, (size_t)target->type.rank, 1);
  value = td_build_reshape(graph, td_build_broadcast(graph, value, &op->shape, NULL), &points);
  return td_build_result(
      graph, td_build_scatter(graph, &target, indices, &value, 1, &indexing, combiner), 0);
}

static td_node **run_body(const td_structured *op, td_site *within, td_node *const *elements) {
  td_node **yielded = TD_SITE_NEW(within, td_node *, within->result_count);
  if (!td_site_ok(within) || !op->body(within, elements, yielded) || !td_site_ok(within))
    return NULL;
  for (size_t i = 0; i < within->result_count; i++) {
    td_dtype wanted = within->operands[op->input_count + i]->type.dtype;
    if (!td_require(within->graph, yielded[i]->type.dtype == wanted,
                    "output %zu holds %s, but is given %s", i, td_dtype_name(wanted),
                    td_dtype_name(yielded[i]->type.dtype)))
      return NULL;
  }
  return yielded;
}

/* ---- All points at once ---------------------------------------------------------------------- */

static td_node *raise_scatter(const td_lowered_body *lowered, td_site *within, size_t output) {
  size_t operand = lowered->op->input_count + output;
  td_node *term = lowered->yielded[output];
  td_dtype dtype = term->type.dtype;
  td_scalar_op combine;
  if (td_is_too_wide(lowered->op, &lowered->op->shape))
    return NULL;
  if (!td_depends_on_marker(lowered, term))
    return scatter(lowered->op, within, operand, term, td_build_replacer(lowered->graph, dtype));
  if (!td_find_accumulation(lowered, output, &combine, &term))
    return NULL;
  return scatter(lowered->op, within, operand, term,
                 td_build_combiner(lowered->graph, combine, dtype));
}

static td_node *at_last_point(td_graph *graph, td_node *value, const td_type *shape,
                              td_loops loops) {
  int64_t starts[TD_MAX_RANK];
  for (int loop = 0; loop < shape->rank; loop++)
    starts[loop] = td_has_loop(loops, loop) ? shape->dims[loop] - 1 : 0;
  return td_build_slice(graph, td_build_broadcast(graph, value, shape, NULL), starts, shape->dims,
                        NULL);
}

static td_node *raise_output(const td_lowered_body *lowered, td_site *within, size_t output) {
  const td_structured *op = lowered->op;
  size_t operand = op->input_count + output;
  td_node *target = within->operands[operand], *value = lowered->yielded[output];
  td_loops absent = td_absent_loops(op, operand);
  if (value == lowered->elements[operand])
    return target;
  td_loops masked = td_masked_loops(op);
  if (revisiting_loops(op, operand) & ~absent)
    return masked ? NULL : raise_scatter(lowered, within, output);
  if (!td_depends_on_marker(lowered, value))
    value = absent & masked ? NULL : at_last_point(lowered->graph, value, &op->shape, absent);
  else
    value = lowered->starts[output] ? td_raise_reduction(lowered, output) : NULL;
  return value ? write_block(op, within, operand, target, value) : NULL;
}

static td_lowered_body prepare_elements(const td_structured *op, td_site *within) {
  td_graph *graph = within->graph;
  td_lowered_body lowered = {.op = op,
                             .graph = graph,
                             .elements = TD_SITE_NEW(within, td_node *, within->operand_count),
                             .starts = TD_SITE_NEW(within, td_node *, within->result_count),
                             .first_new_id = graph->store->node_count};
  for (size_t i = 0; i < within->operand_count && td_site_ok(within); i++) {
    lowered.elements[i] = read_elements(op, within, i, within->operands[i]);
    td_loops revisiting = i < op->input_count ? 0 : revisiting_loops(op, i);
    if (!revisiting)
      continue;
    td_loops absent = td_absent_loops(op, i);
    if (!(revisiting & ~absent))
      lowered.starts[i - op->input_count] =
          at_last_point(graph, lowered.elements[i], &op->shape, absent);
    lowered.elements[i] = td_build_marker(graph, within->operands[i]->type.dtype);
  }
  return lowered;
}

/* Returns false, without failing, if the points must be taken in order. */
static bool lower_all_points(const td_structured *op, td_site *within) {
  td_graph *graph = within->graph;
  size_t old_effects = graph->effects.count;
  td_lowered_body lowered = prepare_elements(op, within);
  lowered.yielded = run_body(op, within, lowered.elements);
  bool is_raised = lowered.yielded != NULL;
  for (size_t i = old_effects; is_raised && i < graph->effects.count; i++)
    is_raised = !td_depends_on_marker(&lowered, graph->effects.items[i]);
  for (size_t i = 0; is_raised && i < within->result_count; i++) {
    within->results[i] = raise_output(&lowered, within, i);
    is_raised = within->results[i] != NULL;
  }
  if (!is_raised)
    graph->effects.count = old_effects;
  return is_raised;
}

/* ---- Some loops in order --------------------------------------------------------------------- */

/* The state is the outputs, and then an index for each of the ordered loops. */
static void add_next_indices(const td_structured *op, td_graph *body, const td_axes *ordered,
                             td_node *const *indices) {
  td_node *next[TD_MAX_RANK], *carry = td_build_integer(body, &index_type, 1);
  for (int64_t i = ordered->count - 1; i >= 0; i--) {
    next[i] = td_build_binary(body, TD_OP_ADD, indices[i], carry);
    td_node *size = td_build_integer(body, &index_type, op->shape.dims[ordered->at[i]]);
    td_node *wraps = td_build_binary(body, TD_OP_EQ, next[i], size);
    if (i > 0)
      next[i] = td_build_select(body, wraps, td_build_like(body, size, 0), next[i]);
    carry = td_build_convert(body, wraps, TD_I64);
  }
  for (int64_t i = 0; i < ordered->count; i++)
    td_graph_add_result(body, next[i]);
}

static bool fill_ordered_body(const td_structured *op, td_graph *body, td_loops loops,
                              const td_axes *ordered) {
  td_site *site = op->site;
  td_node **state = td_join_nodes(body, body->parameters.items, body->parameters.count, NULL, 0);
  td_node **elements = TD_SITE_NEW(site, td_node *, site->operand_count);
  if (!state || !elements)
    return false;
  td_type rest = td_shape_without(&op->shape, loops);
  td_nest nest = td_nest_over(body, &rest);
  for (int64_t i = 0; i < ordered->count; i++)
    nest.indices[ordered->at[i]] = state[site->result_count + (size_t)i];
  td_mask_nest(body, &nest, op->lengths);
  td_site within = td_site_within(site, body, &nest);
  for (size_t i = 0; i < site->operand_count; i++)
    elements[i] = read_elements(
        op, &within, i, i < op->input_count ? site->operands[i] : state[i - op->input_count]);
  td_node **yielded = run_body(op, &within, elements);
  if (!yielded)
    return false;
  for (size_t i = 0; i < site->result_count; i++) {
    size_t operand = op->input_count + i;
    td_node *value = yielded[i];
    if (nest.mask)
      value = td_build_select(body, nest.mask, value, elements[operand]);
    td_graph_add_result(body, write_block(op, &within, operand, state[i], value));
  }
  add_next_indices(op, body, ordered, state + site->result_count);
  return td_site_ok(site);
}

static bool take_points_in_order(const td_structured *op) {
  td_site *site = op->site;
  td_graph *graph = site->graph, *condition = td_build_body(graph), *body = td_build_body(graph);
  td_loops loops = 0;
  for (size_t i = op->input_count; i < site->operand_count; i++)
    loops |= revisiting_loops(op, i);
  td_axes ordered = td_list_loops(loops);
  size_t count = site->result_count + (size_t)ordered.count;
  td_node **state = TD_SITE_NEW(site, td_node *, count);
  for (size_t i = 0; i < count && td_site_ok(site); i++) {
    bool is_output = i < site->result_count;
    state[i] =
        is_output ? site->operands[op->input_count + i] : td_build_integer(graph, &index_type, 0);
    td_build_parameter(condition, is_output ? &state[i]->type : &index_type);
    td_build_parameter(body, is_output ? &state[i]->type : &index_type);
  }
  if (!td_site_ok(site) || !fill_ordered_body(op, body, loops, &ordered))
    return false;
  td_node *size = td_build_integer(graph, &index_type, op->shape.dims[ordered.at[0]]);
  td_graph_add_result(
      condition,
      td_build_binary(condition, TD_OP_LT, condition->parameters.items[site->result_count], size));
  td_node *loop = td_build_while(graph, state, count, condition, body);
  for (size_t i = 0; i < site->result_count; i++)
    site->results[i] = td_build_result(graph, loop, i);
  return td_site_ok(site);
}

/* ---- The whole op ---------------------------------------------------------------------------- */

/* Lowers the body at a single point, so that it is verified even if guessed sizes do not fit. */
static bool verify_body(const td_structured *op) {
  td_site *site = op->site;
  td_type point = td_shape_without(&op->shape, ~0U);
  td_nest nest = td_nest_over(site->graph, &point);
  td_site within = td_site_within(site, site->graph, &nest);
  td_node **elements = TD_SITE_NEW(site, td_node *, site->operand_count);
  for (size_t i = 0; elements && i < site->operand_count; i++)
    elements[i] = td_build_marker(site->graph, site->operands[i]->type.dtype);
  return run_body(op, &within, elements) || td_fail_at_any_size(site);
}

/* Refuses fixed sizes that contradict each other, whatever the open ones are. */
static bool match_sizes(const td_structured *op) {
  td_site *site = op->site;
  td_extent loops[TD_MAX_RANK];
  for (int loop = 0; loop < TD_MAX_RANK; loop++)
    loops[loop] = TD_ANY_EXTENT;
  for (size_t i = 0; i < site->operand_count; i++)
    for (int axis = 0; axis < td_operand_rank(site, i); axis++) {
      int loop = td_bare_loop(&op->subscripts[i][axis]);
      if (loop >= 0)
        loops[loop] = td_match_extents(site, loops[loop], td_operand_extent(site, i, axis));
    }
  for (size_t i = op->input_count; i < site->operand_count; i++)
    for (int axis = 0; axis < td_operand_rank(site, i); axis++)
      td_match_extents(site, td_operand_extent(site, i, axis),
                       td_result_extent(site, i - op->input_count, axis));
  return td_site_ok(site) || td_fail_at_any_size(site);
}

bool td_give_structured(td_structured *op) {
  td_site *site = op->site;
  if (site->lowering->verification && !(verify_body(op) && match_sizes(op)))
    return false;
  td_match_loop_lengths(op);
  if (!td_site_ok(site) || !size_loops(op))
    return false;
  if (td_type_elements(&op->shape) == 0)
    return td_give_list(site, site->operands + op->input_count, site->result_count);
  td_nest nest = td_nest_over(site->graph, &op->shape);
  td_mask_nest(site->graph, &nest, op->lengths);
  td_site within = td_site_within(site, site->graph, &nest);
  return td_site_ok(site) && check_bounds(op, &within) &&
         (lower_all_points(op, &within) || (td_site_ok(site) && take_points_in_order(op)));
}
