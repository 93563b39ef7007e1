#include "engine/graph/quantised.h"

#include "engine/graph/intern.h"
#include "engine/graph/view.h"

enum {
  FEWEST_WEIGHTS = 4096,
  LONGEST_SEARCH = 24,
  DIFFERENT_CODES = 256,
  LARGEST_GROUP = 1024, /* terms, unless it has them all */
};

/* ---- Matching -------------------------------------------------------------------------------- */

/* How far a search has come down from the whole value. */
typedef struct {
  size_t view_count;
  td_code_stage end;  /* only the stages before this one can still come */
  td_dtype rounds_to; /* what the next stage's result passes through */
  int depth;
} descent;

static bool match(const td_node *x, descent at, td_quantised *found);

static bool is_view_or_conversion(const td_node *x) {
  return x->kind == TD_NODE_VIEW || td_is_op(x, TD_OP_CONVERT);
}

/* Whether there is a broadcast among the views and conversions that end in x. */
static bool repeats(const td_node *x) {
  for (int depth = 0; depth < LONGEST_SEARCH && is_view_or_conversion(x); depth++) {
    for (int axis = 0; x->kind == TD_NODE_VIEW && axis < x->type.rank; axis++)
      if (x->type.dims[axis] > 1 && x->view->strides[axis] == 0)
        return true;
    x = x->operands[0];
  }
  return false;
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

bool td_may_hold_codes(const td_node *value) {
  return td_is_constant(value) && td_dtype_is(value->type.dtype, TD_FLOAT) &&
         td_type_elements(&value->type) >= FEWEST_WEIGHTS;
}

bool td_find_quantised(const td_node *value, td_quantised *found) {
  *found = (td_quantised){.value = value};
  return td_may_hold_codes(value) &&
         match(value, (descent){.end = TD_STAGE_COUNT, .rounds_to = TD_F32}, found);
}

/* ---- Its parts ------------------------------------------------------------------------------- */

static td_node *convert_beneath_views(td_graph *graph, td_node *x, td_dtype dtype) {
  if (!x || x->kind != TD_NODE_VIEW)
    return td_build_convert(graph, x, dtype);
  return td_build_view(graph, convert_beneath_views(graph, x->operands[0], dtype), &x->type,
                       x->view);
}

/* A program may repeat a parameter, and then convert it. This gives the other order. */
static td_node *repeat_last(td_graph *graph, td_node *x, int depth) {
  if (depth == LONGEST_SEARCH || !repeats(x))
    return x;
  td_node *source = repeat_last(graph, x->operands[0], depth + 1);
  return x->kind == TD_NODE_VIEW ? td_build_view(graph, source, &x->type, x->view)
                                 : convert_beneath_views(graph, source, x->type.dtype);
}

td_node *td_build_quantised_part(td_graph *graph, const td_quantised *whole,
                                 const td_quantised_part *part) {
  td_node *x = repeat_last(graph, part->node, 0);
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

/* ---- Groups ---------------------------------------------------------------------------------- */

/* So many groups of so many terms each, from the first term on. */
typedef struct {
  int64_t first, groups, terms;
} group_run;

/* Whether each group reads only one row of a parameter, whose columns are taken in blocks. */
static bool repeats_in_blocks(const td_node *x, group_run run, int64_t block) {
  enum { ITEMS, GROUPS, TERMS, BLOCKS, COLUMNS, RANK };
  int64_t columns = x->type.dims[x->type.rank - 1];
  int64_t matrix = x->type.dims[x->type.rank - 2] * columns;
  int64_t items = (int64_t)td_type_elements(&x->type) / matrix;
  td_type shape = {.rank = RANK, .dims = {items, run.groups, run.terms, columns / block, block}};
  td_view view = {run.first * columns, {matrix, run.terms * columns, columns, block, 1}};
  for (int axis = ITEMS; axis < RANK; axis++)
    if (shape.dims[axis] == 1)
      view.strides[axis] = 0;
  while (x->kind == TD_NODE_VIEW && td_view_compose(&shape, &view, &x->type, x->view, &view))
    x = x->operands[0];
  return view.strides[TERMS] == 0;
}

/* Columns may share a value too, in heads or square blocks. Views compose only if the columns are
 * split in the same way, so this tries each size of the view beneath. */
static bool run_repeats(const td_node *x, group_run run) {
  if (run.groups == 0 || run.terms == 0 || repeats_in_blocks(x, run, 1))
    return true;
  const td_type *beneath = x->kind == TD_NODE_VIEW ? &x->operands[0]->type : &x->type;
  for (int axis = 0; axis < beneath->rank; axis++) {
    int64_t block = beneath->dims[axis];
    if (x->type.dims[x->type.rank - 1] % block == 0 && repeats_in_blocks(x, run, block))
      return true;
  }
  return false;
}

/* The last group may have fewer terms. */
static bool all_repeat(td_node *const parameters[TD_STAGE_COUNT], size_t terms, size_t group) {
  int64_t rest = (int64_t)(terms % group);
  group_run whole = {0, (int64_t)(terms / group), (int64_t)group};
  group_run last = {(int64_t)terms - rest, 1, rest};
  for (td_code_stage stage = 0; stage < TD_STAGE_COUNT; stage++) {
    const td_node *x = parameters[stage];
    if (x && !(run_repeats(x, whole) && run_repeats(x, last)))
      return false;
  }
  return true;
}

size_t td_find_group_terms(td_graph *graph, const td_quantised *whole) {
  td_node *parameters[TD_STAGE_COUNT] = {0};
  for (td_code_stage stage = 0; stage < TD_STAGE_COUNT; stage++)
    if (whole->parameters[stage].node)
      parameters[stage] = td_build_quantised_part(graph, whole, &whole->parameters[stage]);
  const td_type *shape = &whole->value->type;
  size_t terms = (size_t)shape->dims[shape->rank - 2];
  size_t group = td_round_up(terms, TD_CODE_SUBTOTAL);
  if (all_repeat(parameters, terms, group))
    return group;
  group = td_min(group, LARGEST_GROUP);
  while (group > 0 && !all_repeat(parameters, terms, group))
    group -= TD_GROUP_STEP;
  return group;
}

/* ---- Tables ---------------------------------------------------------------------------------- */

/* Axes of size 1 may lie anywhere. */
static bool has_window_last(const td_node *gather) {
  bool has_begun = false;
  for (int axis = 0; axis < gather->type.rank; axis++) {
    if (gather->type.dims[axis] == 1)
      continue;
    bool is_window = td_has_axis(&gather->indexing->window_axes, axis);
    if (has_begun && !is_window)
      return false;
    has_begun = is_window;
  }
  return true;
}

bool td_gathers_rows(const td_node *gather) {
  const td_indexing *indexing = gather->indexing;
  const td_type *table = &gather->operands[0]->type;
  if (table->rank < 2 || indexing->index_to_operand.count != 1 ||
      indexing->index_to_operand.at[0] || indexing->operand_batch_axes.count ||
      indexing->slice_sizes[0] != 1 || !has_window_last(gather))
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
