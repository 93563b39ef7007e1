/* Makes one transfer of a gather or scatter and the work around it: the arithmetic on its indices,
 * a fill for those out of bounds, a weight for each row, and a sum or scatter of the gathered rows.
 * Those rows are then never stored. */
#include <string.h>

#include "engine/passes/indexing_rules.h"

enum {
  MANY_INDICES = 1024, /* with fewer, a step of the plan costs less to start than a routine */
  LONGEST_SUM = 256,   /* terms that may be added one after another without drifting */
};

/* Constants are computed once, and combiners have no tuned kernels. */
static bool is_worth_fusing(const td_rewriter *rewriter, const td_node *node,
                            const td_transfer *transfer) {
  size_t indices = 1;
  for (int axis = 0; axis < transfer->rank; axis++)
    indices *= transfer->window_axes >> axis & 1 ? 1 : (size_t)transfer->dims[axis];
  return !rewriter->on_reference && !td_is_constant(node) && indices >= MANY_INDICES &&
         td_find_mover(rewriter->kernels, transfer);
}

/* ---- Gathers --------------------------------------------------------------------------------- */

/* A gather that nothing else reads, whether or not a rule has fused it. */
static bool describe_gather(const td_rewriter *rewriter, td_node *node, td_transfer_spec *spec) {
  if (!td_has_one_user(rewriter, node))
    return false;
  return node->kind == TD_NODE_GATHER ? td_describe_gather(node, spec)
                                      : td_describe_built_gather(node, spec);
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

td_node *td_fuse_gather(td_rewriter *rewriter, td_node *node) {
  td_transfer_spec spec;
  bool gains = node->kind == TD_NODE_GATHER ? td_describe_gather(node, &spec) &&
                                                  td_fold_index_arithmetic(rewriter->graph, &spec)
                                            : describe_fill(rewriter, node, &spec);
  if (!gains || !is_worth_fusing(rewriter, node, &spec.transfer))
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

/* Embedding bags, and pooling over neighbours. */
td_node *td_fuse_gather_into_reduce(td_rewriter *rewriter, td_node *node) {
  const td_node *reduce = node->operands[0];
  td_transfer_spec spec;
  td_scalar_op op;
  if (reduce->kind != TD_NODE_REDUCE || !td_combiner_op(reduce->bodies[0], &op) ||
      op == TD_OP_SUBTRACT || !describe_terms(rewriter, reduce->operands[0], &spec))
    return NULL;
  td_transfer *transfer = &spec.transfer;
  td_view result = td_view_in_order(&node->type);
  size_t terms = 1;
  for (int axis = 0, kept = 0; axis < transfer->rank; axis++) {
    bool is_reduced = td_has_axis(reduce->axes, axis);
    if (is_reduced && transfer->window_axes >> axis & 1)
      return NULL;
    terms *= is_reduced ? (size_t)transfer->dims[axis] : 1;
    transfer->sides[TD_TO].strides[axis] = is_reduced ? 0 : result.strides[kept++];
  }
  transfer->combines = true;
  transfer->op = (int32_t)op;
  bool rounds = td_dtype_is(node->type.dtype, TD_INEXACT) && op != TD_OP_MAX && op != TD_OP_MIN;
  if ((rounds && (op != TD_OP_ADD || terms > LONGEST_SUM)) ||
      !is_worth_fusing(rewriter, node, transfer))
    return NULL;
  spec.target = td_build_broadcast(rewriter->graph, reduce->operands[1], &node->type, NULL);
  return spec.target ? td_build_transfer(rewriter->graph, &spec) : NULL;
}

/* ---- Scatters -------------------------------------------------------------------------------- */

/* Has a scatter read its updates where a gather would. */
static bool take_updates_from(const td_rewriter *rewriter, td_transfer_spec *scatter,
                              const td_transfer_spec *gather) {
  td_transfer_spec both = *scatter;
  td_transfer *transfer = &both.transfer;
  if (transfer->component_count + gather->transfer.component_count > TD_MAX_COMPONENTS)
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
