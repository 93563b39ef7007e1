/* Makes one transfer of a gather or scatter and the work around it: the arithmetic on its indices,
 * a fill for those out of bounds, a weight for each row, and a sum or scatter of the gathered rows.
 * Those rows are then never stored. */
#include <string.h>

#include "engine/graph/quantised.h"
#include "engine/passes/indexing_rules.h"

enum {
  MANY_INDICES = 1024,      /* with fewer, a step of the plan costs less to start than a routine */
  LARGE_WINDOW = 16,        /* elements, beside which the arithmetic on an index costs little */
  MANY_ELEMENTS = 16 << 10, /* which take far longer to gather than a routine does to start */
  SMALL_SHARE = 16,         /* one in so many */
  SHORTEST_SUBTOTAL = 8,
  LONGEST_SUM = 256, /* terms that may be added one after another without drifting */
};

static size_t count_indices(const td_transfer *transfer) {
  size_t count = 1;
  for (int axis = 0; axis < transfer->rank; axis++)
    count *= transfer->window_axes >> axis & 1 ? 1 : (size_t)transfer->dims[axis];
  return count;
}

/* Constants are computed once, and combiners have no tuned kernels. */
static bool is_worth_fusing(const td_rewriter *rewriter, const td_node *node,
                            const td_transfer *transfer) {
  return !rewriter->on_reference && !td_is_constant(node) &&
         count_indices(transfer) >= MANY_INDICES && td_find_mover(rewriter->kernels, transfer);
}

/* ---- Gathers --------------------------------------------------------------------------------- */

/* Restates a gather as the one that gives a view of its result. */
static bool take_view(td_transfer *transfer, const td_type *shape, const td_view *view) {
  td_type gathered = td_transfer_shape(transfer);
  for (td_side side = TD_FROM; side < TD_SIDE_COUNT; side++)
    if (!td_view_compose(shape, view, &gathered, &transfer->sides[side], &transfer->sides[side]))
      return false;
  transfer->window_axes = (1U << shape->rank) - 1;
  for (int64_t i = 0; i < transfer->component_count; i++) {
    td_view *indices = &transfer->components[i].view;
    if (!td_view_compose(shape, view, &gathered, indices, indices))
      return false;
    for (int axis = 0; axis < shape->rank; axis++)
      if (indices->strides[axis] || shape->dims[axis] == 1)
        transfer->window_axes &= ~(1U << axis);
  }
  transfer->rank = shape->rank;
  for (int axis = 0; axis < TD_MAX_RANK; axis++)
    transfer->dims[axis] = axis < shape->rank ? shape->dims[axis] : 0;
  transfer->sides[TD_TO] = td_view_in_order(shape);
  return true;
}

/* Whether or not a rule has fused it. */
static bool describe_any_gather(td_graph *graph, td_node *node, td_transfer_spec *spec) {
  if (node->kind != TD_NODE_GATHER)
    return td_describe_built_gather(node, spec);
  if (td_is_lookup(node) || !td_describe_gather(node, spec))
    return false;
  td_fold_index_arithmetic(graph, spec);
  return true;
}

/* A gather that nothing else reads, or a view of all of one. */
static bool describe_gather(const td_rewriter *rewriter, td_node *node, td_transfer_spec *spec) {
  if (!td_has_one_user(rewriter, node))
    return false;
  if (node->kind == TD_NODE_VIEW)
    return td_type_elements(&node->type) == td_type_elements(&node->operands[0]->type) &&
           describe_gather(rewriter, node->operands[0], spec) &&
           take_view(&spec->transfer, &node->type, node->view);
  return describe_any_gather(rewriter->graph, node, spec);
}

/* A slice of gathered rows, as in table[indices][:, 0], is gathered by itself. If others read the
 * rows too, they may all be such slices; if they are not, a small one adds little. */
td_node *td_gather_only_part(td_rewriter *rewriter, td_node *node) {
  td_node *whole = node->operands[0];
  size_t elements = td_type_elements(&whole->type), part = td_type_elements(&node->type);
  size_t largest_part = elements / (td_has_one_user(rewriter, whole) ? 2 : SMALL_SHARE);
  td_transfer_spec spec;
  if (rewriter->on_reference || td_is_constant(node) || elements < MANY_ELEMENTS || part == 0 ||
      part > largest_part || !describe_any_gather(rewriter->graph, whole, &spec) ||
      !take_view(&spec.transfer, &node->type, node->view))
    return NULL;
  return td_build_transfer(rewriter->graph, &spec);
}

/* JAX's mode="fill": in_bounds ? gathered : filler */
static bool describe_fill(td_rewriter *rewriter, td_node *node, td_transfer_spec *spec) {
  const void *filler = td_is_op(node, TD_OP_SELECT) ? td_splat_element(node->operands[2]) : NULL;
  if (!filler || !describe_gather(rewriter, node->operands[1], spec) || spec->transfer.fills ||
      !td_is_bounds_mask(rewriter->graph, spec, node->operands[0]))
    return false;
  spec->transfer.fills = true;
  memcpy(spec->transfer.filler, filler, td_dtype_size(node->type.dtype));
  return true;
}

td_node *td_fuse_fill(td_rewriter *rewriter, td_node *node) {
  td_transfer_spec spec;
  if (!describe_fill(rewriter, node, &spec) || !is_worth_fusing(rewriter, node, &spec.transfer))
    return NULL;
  return td_build_transfer(rewriter->graph, &spec);
}

/* Large windows are left to a GATHER, which the layout pass can see into. */
td_node *td_fuse_gather(td_rewriter *rewriter, td_node *node) {
  td_transfer_spec spec;
  if (!td_describe_gather(node, &spec) || !is_worth_fusing(rewriter, node, &spec.transfer) ||
      td_type_elements(&node->type) >= LARGE_WINDOW * count_indices(&spec.transfer) ||
      !td_fold_index_arithmetic(rewriter->graph, &spec))
    return NULL;
  return td_build_transfer(rewriter->graph, &spec);
}

/* Takes weights that have one value for each window. */
static bool add_weights(td_transfer_spec *spec, td_node *weights) {
  td_viewed viewed = td_as_view(weights);
  for (int axis = 0; axis < weights->type.rank; axis++)
    if (spec->transfer.window_axes >> axis & 1 && viewed.view.strides[axis])
      return false;
  spec->transfer.is_weighted = true;
  spec->transfer.sides[TD_WEIGHTS] = viewed.view;
  spec->weights = viewed.source;
  return td_has_short_offsets(weights);
}

/* A gather, or one times weights, that nothing else reads. */
static bool describe_terms(const td_rewriter *rewriter, td_node *node, td_transfer_spec *spec) {
  if (!td_is_op(node, TD_OP_MULTIPLY))
    return describe_gather(rewriter, node, spec);
  for (size_t side = 0; side < 2 && td_has_one_user(rewriter, node); side++)
    if (describe_gather(rewriter, node->operands[side], spec) &&
        add_weights(spec, node->operands[1 - side]))
      return true;
  return false;
}

/* ---- Reductions ------------------------------------------------------------------------------ */

/* Has a gather combine its rows along some axes, none of which may lie within a window. Returns the
 * type of the result in *type. */
static bool reduce_along(td_transfer *transfer, const td_axes *axes, td_scalar_op op,
                         td_type *type) {
  *type = (td_type){.dtype = (td_dtype)transfer->dtype};
  size_t terms = 1;
  for (int axis = 0; axis < transfer->rank; axis++) {
    if (!td_has_axis(axes, axis))
      type->dims[type->rank++] = transfer->dims[axis];
    else if (transfer->window_axes >> axis & 1)
      return false;
    else
      terms *= (size_t)transfer->dims[axis];
  }
  td_view result = td_view_in_order(type);
  for (int axis = 0, kept = 0; axis < transfer->rank; axis++)
    transfer->sides[TD_TO].strides[axis] = td_has_axis(axes, axis) ? 0 : result.strides[kept++];
  transfer->combines = true;
  transfer->op = (int32_t)op;
  bool rounds = td_dtype_is(type->dtype, TD_INEXACT) && op != TD_OP_MAX && op != TD_OP_MIN;
  return !rounds || (op == TD_OP_ADD && terms <= LONGEST_SUM);
}

static td_node *build_reduction(td_rewriter *rewriter, const td_node *node, td_transfer_spec *spec,
                                const td_axes *axes, td_scalar_op op, td_node *initial) {
  td_type type;
  if (!reduce_along(&spec->transfer, axes, op, &type) ||
      !is_worth_fusing(rewriter, node, &spec->transfer))
    return NULL;
  spec->target = td_build_broadcast(rewriter->graph, initial, &type, NULL);
  return spec->target ? td_build_transfer(rewriter->graph, spec) : NULL;
}

/* Cuts one long axis of a sum in two. The gather makes subtotals, and a reduction adds those. */
static td_node *sum_in_subtotals(td_rewriter *rewriter, const td_node *node,
                                 td_transfer_spec *spec) {
  td_graph *graph = rewriter->graph;
  const td_node *reduce = node->operands[0];
  td_type cut = td_transfer_shape(&spec->transfer);
  int64_t axis = reduce->axes->at[0], terms = LONGEST_SUM;
  while (cut.dims[axis] % terms)
    terms--;
  if (terms < SHORTEST_SUBTOTAL || cut.rank == TD_MAX_RANK)
    return NULL;
  for (int64_t later = cut.rank++; later > axis; later--)
    cut.dims[later] = cut.dims[later - 1];
  cut.dims[axis] /= terms;
  cut.dims[axis + 1] = terms;
  td_view in_order = td_view_in_order(&cut);
  if (!take_view(&spec->transfer, &cut, &in_order))
    return NULL;
  td_node *zero = td_build_identity(graph, TD_OP_ADD, cut.dtype);
  td_node *subtotals =
      build_reduction(rewriter, node, spec, &(td_axes){1, {axis + 1}}, TD_OP_ADD, zero);
  if (!subtotals)
    return NULL;
  td_node *total = td_build_reduce(graph, &subtotals, &reduce->operands[1], 1, reduce->axes,
                                   td_build_combiner(graph, TD_OP_ADD, cut.dtype));
  return td_build_result(graph, total, 0);
}

/* Embedding bags, and pooling over neighbours. */
td_node *td_fuse_gather_into_reduce(td_rewriter *rewriter, td_node *node) {
  const td_node *reduce = node->operands[0];
  td_transfer_spec spec;
  td_scalar_op op;
  if (reduce->kind != TD_NODE_REDUCE || !td_combiner_op(reduce->bodies[0], &op) ||
      op == TD_OP_SUBTRACT || !describe_terms(rewriter, reduce->operands[0], &spec))
    return NULL;
  if (td_is_inexact_sum(op, node->type.dtype) && reduce->axes->count == 1 &&
      spec.transfer.dims[reduce->axes->at[0]] > LONGEST_SUM)
    return sum_in_subtotals(rewriter, node, &spec);
  return build_reduction(rewriter, node, &spec, reduce->axes, op, reduce->operands[1]);
}

static td_node *transposed_matrices(td_graph *graph, td_node *x) {
  int64_t order[TD_MAX_RANK];
  int last = x->type.rank - 1;
  for (int axis = 0; axis <= last; axis++)
    order[axis] = axis < last - 1 ? axis : 2 * last - 1 - axis;
  return td_build_transpose(graph, x, order);
}

/* A weighted bag as einsum writes it: gathered rows times one vector, on either side. */
td_node *td_fuse_gather_into_product(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  int last = node->type.rank - 1;
  size_t side = node->type.dims[last - 1] == 1; /* that has the rows */
  td_transfer_spec spec;
  if (node->type.dims[last - (int)side] != 1 ||
      !describe_gather(rewriter, node->operands[side], &spec))
    return NULL;

  /* With the summed axis before the last, the rows and their weights have one shape. */
  td_node *factors[] = {transposed_matrices(graph, node->operands[0]), node->operands[1]};
  if (!factors[0] || !describe_gather(rewriter, factors[side], &spec))
    return NULL;
  td_node *weights = td_build_broadcast(graph, factors[1 - side], &factors[side]->type, NULL);
  if (!weights || !add_weights(&spec, weights))
    return NULL;
  td_node *zero = td_build_float(graph, &(td_type){.dtype = node->type.dtype}, 0);
  td_node *sums =
      build_reduction(rewriter, node, &spec, &(td_axes){1, {last - 1}}, TD_OP_ADD, zero);
  return sums ? td_build_reshape(graph, sums, &node->type) : NULL;
}

/* ---- Scatters -------------------------------------------------------------------------------- */

/* Has a scatter read its updates where a gather would. Weights and fillers move a few columns at
 * a time, which would reorder the updates of windows that overlap. */
static bool take_updates_from(const td_rewriter *rewriter, td_transfer_spec *scatter,
                              const td_transfer_spec *gather) {
  td_transfer_spec both = *scatter;
  td_transfer *transfer = &both.transfer;
  if (transfer->windows_overlap ||
      transfer->component_count + gather->transfer.component_count > TD_MAX_COMPONENTS)
    return false;
  for (int64_t i = 0; i < gather->transfer.component_count; i++) {
    both.indices[transfer->component_count] = gather->indices[i];
    transfer->components[transfer->component_count++] = gather->transfer.components[i];
  }
  both.source = gather->source;
  both.weights = gather->weights;
  transfer->sides[TD_FROM] = gather->transfer.sides[TD_FROM];
  transfer->sides[TD_WEIGHTS] = gather->transfer.sides[TD_WEIGHTS];
  transfer->is_weighted = gather->transfer.is_weighted;
  transfer->fills = gather->transfer.fills;
  memcpy(transfer->filler, gather->transfer.filler, sizeof transfer->filler);
  if (!td_find_mover(rewriter->kernels, transfer))
    return false;
  *scatter = both;
  return true;
}

/* A routine cannot work in place, so a target that is larger than its updates is left to a step. */
td_node *td_fuse_scatter(td_rewriter *rewriter, td_node *node) {
  td_node *scatter = node->operands[0];
  td_transfer_spec spec, gather;
  if (scatter->kind != TD_NODE_SCATTER || !td_has_plain_combiner(scatter) ||
      !td_describe_scatter(rewriter->graph, scatter, &spec) ||
      !is_worth_fusing(rewriter, node, &spec.transfer))
    return NULL;
  td_node *updates = scatter->operands[2];
  if (!td_is_uniform(spec.target, -1) &&
      td_type_elements(&node->type) > td_type_elements(&updates->type))
    return NULL;
  bool gains = td_fold_index_arithmetic(rewriter->graph, &spec);
  gains |=
      describe_terms(rewriter, updates, &gather) && take_updates_from(rewriter, &spec, &gather);
  return gains ? td_build_transfer(rewriter->graph, &spec) : NULL;
}
