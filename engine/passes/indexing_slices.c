/* Gathers and scatters that are slices: of one window, or at constant indices in even steps. */
#include "engine/graph/intern.h"
#include "engine/graph/reference/nodes.h"
#include "engine/passes/indexing_rules.h"

/* ---- One window ------------------------------------------------------------------------------ */

static bool has_one_window(const td_node *node, const td_type *windows) {
  const td_indexing *indexing = node->indexing;
  const td_type *indices = &node->operands[node->result_count]->type;
  for (int axis = 0; axis < indices->rank; axis++)
    if (axis != indexing->index_vector_axis && indices->dims[axis] != 1)
      return false;
  return td_type_elements(windows) > 0 && td_type_elements(&node->operands[0]->type) > 0;
}

/* One component of the one index, as a number if it is known. */
static td_node *component_of(td_graph *graph, td_node *indices, int64_t index) {
  static const td_type scalar = {0};
  td_node *start = td_build_view(graph, indices, &scalar, &(td_view){.offset = index});
  if (!start)
    return NULL;
  td_viewed viewed = td_as_view(start);
  td_unstack(&viewed, 0);
  start = td_build_view(graph, viewed.source, &scalar, &viewed.view);
  td_tensor known;
  if (start && td_evaluate_if_cheap(graph, start, &known)) {
    start = td_build_constant(graph, &known.type, known.data);
    td_tensor_free(&known);
  }
  return start;
}

static bool find_starts(td_graph *graph, const td_node *node, td_node **starts) {
  td_node *indices = node->operands[node->result_count];
  const td_axes *indexed = &node->indexing->index_to_operand;
  int rank = node->operands[0]->type.rank;
  for (int axis = 0; axis < rank; axis++)
    starts[axis] = td_build_integer(graph, &(td_type){.dtype = indices->type.dtype}, 0);
  for (int64_t i = 0; i < indexed->count; i++)
    starts[indexed->at[i]] = component_of(graph, indices, i);
  return td_check_values(graph, starts, (size_t)rank);
}

static td_node *window_of(td_rewriter *rewriter, const td_node *node, td_node *operand,
                          td_node *const *starts) {
  const int64_t *sizes = node->indexing->slice_sizes;
  return td_simplify(rewriter, td_build_dynamic_slice(rewriter->graph, operand, starts, sizes));
}

td_node *td_gather_one_window(td_rewriter *rewriter, td_node *node) {
  td_node *starts[TD_MAX_RANK];
  if (!has_one_window(node, &node->type) || !find_starts(rewriter->graph, node, starts))
    return NULL;
  td_node *window = window_of(rewriter, node, node->operands[0], starts);
  return td_build_reshape(rewriter->graph, window, &node->type);
}

static td_node *simplified(td_rewriter *rewriter, td_scalar_op op, td_node *x, td_node *y) {
  return td_simplify(rewriter, td_build_binary(rewriter->graph, op, x, y));
}

static td_node *lies_inside(td_rewriter *rewriter, const td_node *scatter, td_node *const *starts) {
  td_graph *graph = rewriter->graph;
  const td_type *target = &scatter->operands[0]->type;
  td_node *inside = td_build_integer(graph, &(td_type){.dtype = TD_BOOL}, 1);
  for (int axis = 0; axis < target->rank; axis++) {
    const td_type *type = &starts[axis]->type;
    size_t room = (size_t)(target->dims[axis] - scatter->indexing->slice_sizes[axis]);
    int64_t highest = (int64_t)td_min(room, td_dtype_highest(type->dtype));
    td_node *above = simplified(rewriter, TD_OP_GE, starts[axis], td_build_integer(graph, type, 0));
    td_node *below =
        simplified(rewriter, TD_OP_LE, starts[axis], td_build_integer(graph, type, highest));
    inside = simplified(rewriter, TD_OP_AND, inside, simplified(rewriter, TD_OP_AND, above, below));
  }
  return inside;
}

/* A dynamic update clamps a window that a scatter would skip. That one gets back what it held. */
td_node *td_scatter_one_window(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  const td_node *scatter = node->operands[0];
  size_t count = scatter->result_count, index = (size_t)*node->index;
  td_node *starts[TD_MAX_RANK];
  if (scatter->kind != TD_NODE_SCATTER ||
      !has_one_window(scatter, &scatter->operands[count + 1]->type) ||
      !td_is_scalar_body(scatter->bodies[0]) || !find_starts(graph, scatter, starts))
    return NULL;
  td_node **arguments = td_build_alloc(graph, 2 * count, sizeof(td_node *));
  for (size_t i = 0; arguments && i < count; i++) {
    arguments[i] = window_of(rewriter, scatter, scatter->operands[i], starts);
    if (!arguments[i])
      return NULL;
    arguments[count + i] =
        td_build_reshape(graph, scatter->operands[count + 1 + i], &arguments[i]->type);
  }
  td_node **combined = arguments ? td_apply_body(graph, scatter->bodies[0], arguments) : NULL;
  if (!combined)
    return NULL;
  td_node *window = td_build_select(graph, lies_inside(rewriter, scatter, starts), combined[index],
                                    arguments[index]);
  return td_build_dynamic_update(graph, scatter->operands[index], td_simplify(rewriter, window),
                                 starts);
}

/* ---- Constant indices in even steps ---------------------------------------------------------- */

enum {
  MOST_PIECES = 4,         /* a roll has two, and padding by reflection three */
  WORTH_JOINING = 1 << 12, /* elements */
  MOST_INDICES = 1 << 23   /* each is looked at, and a broadcast can make billions from a few */
};

typedef struct {
  td_transfer_spec spec;
  td_tensor indices;
  int64_t counts[TD_MAX_RANK]; /* of indices, along each axis of the result */
  int axis;                    /* the outermost with several, along which pieces are cut */
} known_gather;

/* How far the index at a position moves its window. */
static int64_t shift_at(const known_gather *gather, const int64_t *position) {
  const td_transfer *transfer = &gather->spec.transfer;
  int64_t shift = 0;
  for (int64_t i = 0; i < transfer->component_count; i++) {
    const td_view *view = &transfer->components[i].view;
    const td_index_rule *rule = &transfer->components[i].rule;
    int64_t offset = view->offset + td_strided_offset((int)transfer->rank, position, view->strides);
    shift += td_clamp(td_index_at(&gather->indices, offset), rule->highest) * rule->stride;
  }
  return shift;
}

/* Takes the shifts from `first` on along the axis as a view, and returns how far that is right. */
static int64_t fit_shifts(const known_gather *gather, int64_t first, td_view *shifts) {
  int rank = (int)gather->spec.transfer.rank;
  int64_t position[TD_MAX_RANK] = {0};
  position[gather->axis] = first;
  *shifts = (td_view){.offset = shift_at(gather, position)};
  for (int axis = 0; axis < rank; axis++) {
    position[axis]++;
    if (position[axis] < gather->counts[axis])
      shifts->strides[axis] = shift_at(gather, position) - shifts->offset;
    position[axis]--;
  }
  int64_t origin = shifts->offset - first * shifts->strides[gather->axis];
  do {
    if (shift_at(gather, position) != origin + td_strided_offset(rank, position, shifts->strides))
      return position[gather->axis] - first;
  } while (td_next_index(rank, gather->counts, position));
  return gather->counts[gather->axis] - first;
}

static td_node *join_views(td_graph *graph, const known_gather *gather) {
  const td_view *unmoved = &gather->spec.transfer.sides[TD_FROM];
  td_type shape = td_transfer_shape(&gather->spec.transfer);
  size_t most = td_type_elements(&shape) < WORTH_JOINING ? 1 : MOST_PIECES, count = 0;
  td_node *pieces[MOST_PIECES];
  for (int64_t first = 0; first < gather->counts[gather->axis]; first += shape.dims[gather->axis]) {
    td_view view;
    shape.dims[gather->axis] = count < most ? fit_shifts(gather, first, &view) : 0;
    if (shape.dims[gather->axis] == 0)
      return NULL;
    view.offset += unmoved->offset + first * unmoved->strides[gather->axis];
    for (int axis = 0; axis < shape.rank; axis++)
      view.strides[axis] += unmoved->strides[axis];
    pieces[count++] = td_build_view(graph, gather->spec.source, &shape, &view);
  }
  return count == 1 ? pieces[0] : td_build_concatenate(graph, pieces, count, gather->axis);
}

/* Frames of a signal, strided slices, flips and rolls. */
td_node *td_gather_as_views(td_rewriter *rewriter, td_node *node) {
  known_gather gather = {.axis = -1};
  if (!td_is_constant(node->operands[1]) ||
      td_type_elements(&node->operands[1]->type) > MOST_INDICES ||
      !td_describe_gather(node, &gather.spec) || !gather.spec.transfer.component_count)
    return NULL;
  for (int axis = node->type.rank - 1; axis >= 0; axis--) {
    gather.counts[axis] = gather.spec.transfer.window_axes >> axis & 1 ? 1 : node->type.dims[axis];
    gather.axis = gather.counts[axis] > 1 ? axis : gather.axis;
  }
  if (gather.axis < 0 ||
      !td_evaluate_if_cheap(rewriter->graph, gather.spec.indices[0], &gather.indices))
    return NULL;
  td_node *joined = join_views(rewriter->graph, &gather);
  td_tensor_free(&gather.indices);
  return joined;
}
