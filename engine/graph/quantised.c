#include "engine/graph/quantised.h"

#include "engine/graph/intern.h"
#include "engine/graph/view.h"

enum { FEWEST_WEIGHTS = 4096, LONGEST_SEARCH = 24, DIFFERENT_CODES = 256 };

/* ---- Matching -------------------------------------------------------------------------------- */

/* How far a search has come down from the whole value. */
typedef struct {
  size_t view_count;
  td_code_stage end;  /* only the stages before this one can still come */
  td_dtype rounds_to; /* what the next stage's result passes through */
  int depth;
} descent;

static bool match(const td_node *x, descent at, td_quantised *found);

static bool repeats(const td_node *x) {
  for (int axis = 0; x->kind == TD_NODE_VIEW && axis < x->type.rank; axis++)
    if (x->type.dims[axis] > 1 && x->view->strides[axis] == 0)
      return true;
  return x->kind == TD_NODE_VIEW && repeats(x->operands[0]);
}

static bool match_view(const td_node *view, descent at, td_quantised *found) {
  if (at.view_count == TD_MOST_QUANTISED_VIEWS || repeats(view))
    return false;
  found->views[at.view_count++] = view;
  return match(view->operands[0], at, found);
}

/* A sum can be a difference with its parameter negated, and the other way round. */
static bool match_stage(const td_node *x, td_code_stage stage, descent at, td_quantised *found) {
  static const td_scalar_op ops[TD_STAGE_COUNT] = {TD_OP_SUBTRACT, TD_OP_MULTIPLY, TD_OP_ADD};
  bool adds = x->op == TD_OP_ADD || x->op == TD_OP_SUBTRACT;
  if (stage == TD_SCALE ? x->op != TD_OP_MULTIPLY : !adds)
    return false;
  descent below = {at.view_count, stage, TD_F32, at.depth};
  for (size_t side = 0; side < (x->op == TD_OP_SUBTRACT ? 1 : 2); side++) {
    td_node *parameter = x->operands[1 - side];
    if (repeats(parameter) && match(x->operands[side], below, found)) {
      found->parameters[stage] =
          (td_quantised_part){parameter, at.view_count, x->op != ops[stage], at.rounds_to};
      return true;
    }
  }
  return false;
}

static bool keeps_integers(const td_node *x) {
  return td_is_op(x, TD_OP_CONVERT) && td_dtype_is(x->operands[0]->type.dtype, TD_INTEGER) &&
         td_range_fits(td_range_of_integers(x->operands[0]), x->type.dtype);
}

static bool match_integers(const td_node *x, descent at, td_quantised *found) {
  if (x->kind == TD_NODE_VIEW)
    return match_view(x, at, found);
  if (keeps_integers(x))
    return match(x->operands[0], at, found);
  td_integer_range range = td_range_of_integers(x);
  bool has_codes =
      td_range_is_within(range, TD_LARGEST_CODE) && range.highest - range.lowest < DIFFERENT_CODES;
  /* A difference in a type of one byte may be meant to wrap. */
  if (x->kind == TD_NODE_ELEMENTWISE && at.end > TD_ZERO_POINT &&
      !(td_dtype_size(x->type.dtype) == 1 && td_splat_element(x->operands[x->operand_count - 1])) &&
      match_stage(x, TD_ZERO_POINT, at, found))
    return true;
  if (has_codes) {
    found->codes = (td_quantised_part){.node = (td_node *)x, .view_count = at.view_count};
    found->range = range;
  }
  return has_codes;
}

/* Sets nothing but views unless it succeeds. Codes are exact in each of the three float types. */
static bool match(const td_node *x, descent at, td_quantised *found) {
  td_dtype dtype = x->type.dtype;
  if (++at.depth > LONGEST_SEARCH)
    return false;
  if (td_dtype_is(dtype, TD_INTEGER))
    return match_integers(x, at, found);
  if ((dtype == TD_F16 || dtype == TD_BF16) && at.rounds_to == TD_F32)
    at.rounds_to = dtype;
  if (dtype != TD_F32 && dtype != at.rounds_to)
    return false;
  if (x->kind == TD_NODE_VIEW)
    return match_view(x, at, found);
  if (td_is_op(x, TD_OP_CONVERT))
    return match(x->operands[0], at, found);
  for (td_code_stage stage = 0; x->kind == TD_NODE_ELEMENTWISE && stage < at.end; stage++)
    if (match_stage(x, stage, at, found))
      return true;
  return false;
}

bool td_find_quantised(const td_node *value, td_quantised *found) {
  *found = (td_quantised){0};
  return td_is_constant(value) && td_dtype_is(value->type.dtype, TD_FLOAT) &&
         td_type_elements(&value->type) >= FEWEST_WEIGHTS &&
         match(value, (descent){.end = TD_STAGE_COUNT, .rounds_to = TD_F32}, found);
}

/* ---- Its parts ------------------------------------------------------------------------------- */

td_node *td_build_quantised_part(td_graph *graph, const td_quantised *whole,
                                 const td_quantised_part *part) {
  td_node *x = part->node;
  for (size_t i = part->view_count; i-- > 0;)
    x = td_build_view(graph, x, &whole->views[i]->type, whole->views[i]->view);
  return x;
}

static td_node *as_bytes(td_graph *graph, td_node *x, int depth);

static td_node *concatenate_bytes(td_graph *graph, const td_node *x, int depth) {
  td_node **parts = td_build_alloc(graph, x->operand_count, sizeof(td_node *));
  for (size_t i = 0; parts && i < x->operand_count; i++)
    parts[i] = td_build_convert(graph, as_bytes(graph, x->operands[i], depth), TD_U8);
  return td_build_concatenate(graph, parts, x->operand_count, *x->axis);
}

/* No kernel makes types of four bits. */
static td_node *keep_nibble(td_graph *graph, td_node *bytes, bool is_signed) {
  td_node *x = td_build_with_number(graph, TD_OP_AND, td_build_convert(graph, bytes, TD_U8), 15);
  if (!is_signed)
    return x;
  return td_build_with_number(graph, TD_OP_SUBTRACT, td_build_with_number(graph, TD_OP_XOR, x, 8),
                              8);
}

/* Narrows ahead of each op that would store its operands. */
static td_node *as_bytes(td_graph *graph, td_node *x, int depth) {
  td_dtype dtype = x->type.dtype;
  td_node *from = x->operand_count && depth++ < LONGEST_SEARCH ? x->operands[0] : NULL;
  if (from && x->kind == TD_NODE_VIEW)
    return td_build_view(graph, as_bytes(graph, from, depth), &x->type, x->view);
  if (from && x->kind == TD_NODE_CONCATENATE)
    return concatenate_bytes(graph, x, depth);
  if (from && x->kind == TD_NODE_GATHER)
    return td_build_gather(graph, as_bytes(graph, from, depth), x->operands[1], x->indexing);
  bool retypes = from && td_dtype_is(from->type.dtype, TD_INTEGER) &&
                 (td_is_op(x, TD_OP_CONVERT) || td_is_op(x, TD_OP_BITCAST));
  if (retypes && td_dtypes[dtype].bits >= 8)
    return as_bytes(graph, from, depth);
  if (retypes && td_dtypes[dtype].bits == 4)
    return keep_nibble(graph, as_bytes(graph, from, depth), td_dtype_is(dtype, TD_SIGNED));
  return td_dtype_size(dtype) == 1 ? x : td_build_convert(graph, x, TD_U8);
}

td_node *td_build_code_bytes(td_graph *graph, td_node *codes) {
  return codes ? as_bytes(graph, codes, 0) : NULL;
}

/* Whether some groups of terms, from the first term on, each read only one row of parameters. */
static bool groups_repeat(const td_node *x, int64_t first, int64_t groups, int64_t terms) {
  enum { ITEMS, GROUPS, TERMS, COLUMNS };
  if (groups == 0 || terms == 0)
    return true;
  int64_t columns = x->type.dims[x->type.rank - 1];
  int64_t matrix = x->type.dims[x->type.rank - 2] * columns;
  td_type shape = {.rank = 4,
                   .dims = {(int64_t)td_type_elements(&x->type) / matrix, groups, terms, columns}};
  td_view view = {first * columns, {matrix, terms * columns, columns, 1}};
  for (int axis = ITEMS; axis <= COLUMNS; axis++)
    if (shape.dims[axis] == 1)
      view.strides[axis] = 0;
  while (x->kind == TD_NODE_VIEW && td_view_compose(&shape, &view, &x->type, x->view, &view))
    x = x->operands[0];
  return view.strides[TERMS] == 0;
}

bool td_repeats_in_groups(const td_node *parameter, size_t group_terms) {
  int64_t terms = parameter->type.dims[parameter->type.rank - 2], size = (int64_t)group_terms;
  return groups_repeat(parameter, 0, terms / size, size) &&
         groups_repeat(parameter, terms - terms % size, 1, terms % size);
}

/* ---- Tables ---------------------------------------------------------------------------------- */

bool td_gathers_rows(const td_node *gather) {
  const td_indexing *indexing = gather->indexing;
  const td_type *table = &gather->operands[0]->type;
  const td_axes *window = &indexing->window_axes;
  if (table->rank < 2 || indexing->index_to_operand.count != 1 ||
      indexing->index_to_operand.at[0] || indexing->operand_batch_axes.count ||
      indexing->slice_sizes[0] != 1 ||
      (window->count && window->at[0] != gather->type.rank - window->count))
    return false;
  for (int axis = 1; axis < table->rank; axis++)
    if (indexing->slice_sizes[axis] != table->dims[axis])
      return false;
  return true;
}

bool td_is_lookup(const td_node *node) {
  return node->kind == TD_NODE_GATHER && !td_is_constant(node) && td_gathers_rows(node) &&
         td_find_quantised(node->operands[0], &(td_quantised){0});
}
