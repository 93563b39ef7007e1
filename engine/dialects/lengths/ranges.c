/* Interval arithmetic on the core graph, which finds how large a size that depends on data can be.
 *
 * A float's range ignores NaN and rounding, so it serves only to choose a capacity. It says
 * nothing certain about an integer that is converted from it, and td_get_size always checks. */
#include <math.h>

#include "engine/dialects/length.h"
#include "engine/dialects/lowering.h"

/* Shared operands are visited once for each use, so a search has an allowance. */
enum { MOST_VISITS = 1 << 13, DEEPEST = 128, LARGEST_CONSTANT = 1 << 10 };

/* Up to here, a double holds every integer. */
static const double exact_limit = 0x1p53;
static const td_range anything = {-INFINITY, INFINITY};

typedef struct noted_range {
  td_range range;
  const td_graph *graph;
  const struct noted_range *earlier;
} noted_range;

typedef struct {
  td_site *site;
  bool ignores_wrapping;
  int visits, depth;
} search;

static td_range find_range(search *state, td_node *node);

/* ---- Intervals ------------------------------------------------------------------------------- */

static td_range either(td_range a, td_range b) {
  return (td_range){fmin(a.low, b.low), fmax(a.high, b.high)};
}

static td_range both(td_range a, td_range b) {
  return (td_range){fmax(a.low, b.low), fmin(a.high, b.high)};
}

static bool is_finite(td_range a) {
  return isfinite(a.low) && isfinite(a.high);
}

static td_range times(td_range a, td_range b) {
  if (!is_finite(a) || !is_finite(b))
    return anything;
  double corners[] = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
  td_range product = {corners[0], corners[0]};
  for (size_t i = 1; i < TD_COUNT_OF(corners); i++)
    product = either(product, (td_range){corners[i], corners[i]});
  return product;
}

static td_range divided(td_range a, td_range b) {
  if (b.low <= 0 || !is_finite(a))
    return anything;
  return (td_range){fmin(a.low / b.low, a.low / b.high), fmax(a.high / b.low, a.high / b.high)};
}

/* What an element type makes of exact results. Integers that do not fit wrap round. */
static td_range in_type(const search *state, td_range exact, td_dtype dtype) {
  if (dtype == TD_BOOL)
    return (td_range){0, 1};
  if (!td_dtype_is(dtype, TD_INTEGER))
    return exact.low <= exact.high ? exact : anything;
  td_range all = {(double)td_dtype_lowest(dtype), (double)td_dtype_highest(dtype)};
  if (state->ignores_wrapping)
    exact = both(exact, all);
  if (!(exact.low >= all.low && exact.high <= all.high && exact.low <= exact.high))
    return all;
  return (td_range){trunc(exact.low), trunc(exact.high)};
}

/* Of a sum or product that is too large, a double may have lost the bit that wraps it round. */
static td_range if_exact(const search *state, td_range range) {
  bool is_exact = range.low > -exact_limit && range.high < exact_limit;
  return is_exact || state->ignores_wrapping ? range : anything;
}

/* ---- Nodes ----------------------------------------------------------------------------------- */

static td_range of_constant(td_site *site, td_node *node) {
  size_t count = td_type_elements(&node->type);
  td_dtype dtype = node->type.dtype;
  bool is_readable = count && count <= LARGEST_CONSTANT && !node->weight &&
                     td_dtype_is(dtype, TD_FLOAT | TD_INTEGER);
  const char *elements = is_readable ? td_peek_elements(site, node) : NULL;
  if (!elements)
    return anything;
  td_range range = {INFINITY, -INFINITY};
  for (size_t i = 0; i < count; i++) {
    const char *element = elements + i * td_dtype_size(dtype);
    double value = td_dtype_is(dtype, TD_FLOAT) ? td_load_float(dtype, element)
                                                : (double)td_load_integer(dtype, element);
    range = either(range, (td_range){value, value});
  }
  return range;
}

/* A choice between the two sides of its own comparison is a minimum or a maximum. */
static td_range of_choice(search *state, td_node *const *operands) {
  td_range a = find_range(state, operands[1]), b = find_range(state, operands[2]);
  const td_node *test = operands[0];
  bool is_less = td_is_op(test, TD_OP_LT) || td_is_op(test, TD_OP_LE);
  if (!is_less && !td_is_op(test, TD_OP_GT) && !td_is_op(test, TD_OP_GE))
    return either(a, b);
  bool is_in_order = test->operands[0] == operands[1] && test->operands[1] == operands[2];
  bool is_swapped = test->operands[0] == operands[2] && test->operands[1] == operands[1];
  if (!is_in_order && !is_swapped)
    return either(a, b);
  return is_less == is_in_order ? (td_range){fmin(a.low, b.low), fmin(a.high, b.high)}
                                : (td_range){fmax(a.low, b.low), fmax(a.high, b.high)};
}

static td_range of_binary(const search *state, td_scalar_op op, td_range a, td_range b) {
  switch (op) {
  case TD_OP_ADD:
    return if_exact(state, (td_range){a.low + b.low, a.high + b.high});
  case TD_OP_SUBTRACT:
    return if_exact(state, (td_range){a.low - b.high, a.high - b.low});
  case TD_OP_MULTIPLY:
    return if_exact(state, times(a, b));
  case TD_OP_DIVIDE:
    return if_exact(state, divided(a, b));
  case TD_OP_REMAINDER:
    return b.low > 0 ? both(either(a, (td_range){0, 0}), (td_range){-b.high, b.high}) : anything;
  case TD_OP_MIN:
    return (td_range){fmin(a.low, b.low), fmin(a.high, b.high)};
  case TD_OP_MAX:
    return (td_range){fmax(a.low, b.low), fmax(a.high, b.high)};
  default:
    return anything;
  }
}

static td_range of_elementwise(search *state, const td_node *node) {
  if (node->op == TD_OP_SELECT)
    return of_choice(state, node->operands);
  td_range a = find_range(state, node->operands[0]);
  if (node->operand_count == 2)
    return of_binary(state, node->op, a, find_range(state, node->operands[1]));
  switch (node->op) {
  case TD_OP_CONVERT:
    return a;
  case TD_OP_NEGATE:
    return if_exact(state, (td_range){-a.high, -a.low});
  case TD_OP_ABS:
    return if_exact(state, (td_range){0, fmax(-a.low, a.high)});
  case TD_OP_FLOOR:
  case TD_OP_CEIL:
  case TD_OP_ROUND_AWAY:
  case TD_OP_ROUND_EVEN:
    return (td_range){floor(a.low), ceil(a.high)};
  default:
    return anything;
  }
}

/* The most terms that a result of a REDUCE, WINDOW or SCAN combines. */
static double count_terms(const td_node *node) {
  const td_type *source = &node->operands[0]->type;
  if (node->kind == TD_NODE_SCAN)
    return (double)source->dims[node->scan->axis];
  double terms = 1;
  for (int axis = 0; axis < source->rank; axis++)
    if (node->kind == TD_NODE_WINDOW)
      terms *= (double)node->window[axis].size;
    else if (td_has_axis(node->axes, axis))
      terms *= (double)source->dims[axis];
  return terms;
}

static td_range of_reduction(search *state, const td_node *node) {
  td_scalar_op op;
  if (node->result_count != 1 || !td_combiner_op(node->bodies[0], &op))
    return anything;
  td_range term = find_range(state, node->operands[0]);
  td_range initial = find_range(state, node->operands[1]);
  if (node->kind == TD_NODE_WINDOW)
    term = either(term, initial);
  if (op == TD_OP_ADD)
    return of_binary(state, op, initial, times(term, (td_range){0, count_terms(node)}));
  bool has_terms = count_terms(node) > 0;
  return has_terms && (op == TD_OP_MAX || op == TD_OP_MIN) ? of_binary(state, op, initial, term)
                                                           : anything;
}

/* Of the first count operands, whose elements the node only moves. */
static td_range of_operands(search *state, const td_node *node, size_t count) {
  td_range range = find_range(state, node->operands[0]);
  for (size_t i = 1; i < count; i++)
    range = either(range, find_range(state, node->operands[i]));
  return range;
}

static td_range of_result(search *state, const td_node *node, size_t index) {
  if (node->kind == TD_NODE_REDUCE || node->kind == TD_NODE_WINDOW || node->kind == TD_NODE_SCAN)
    return of_reduction(state, node);
  if (node->kind == TD_NODE_SORT)
    return find_range(state, node->operands[index]);
  if (node->kind != TD_NODE_CASE)
    return anything;
  td_range range = {INFINITY, -INFINITY};
  for (size_t i = 0; i < node->body_count; i++)
    range = either(range, find_range(state, node->bodies[i]->results.items[index]));
  return range;
}

static td_range of_kind(search *state, td_node *node) {
  if (node->kind == TD_NODE_CONSTANT || (td_is_constant(node) && node->type.rank == 0))
    return of_constant(state->site, node);
  switch (node->kind) {
  case TD_NODE_IOTA:
    return (td_range){0, (double)node->type.dims[*node->axis] - 1};
  case TD_NODE_ELEMENTWISE:
    return of_elementwise(state, node);
  case TD_NODE_VIEW:
  case TD_NODE_GATHER:
  case TD_NODE_DYNAMIC_SLICE:
    return of_operands(state, node, 1);
  case TD_NODE_PAD:
  case TD_NODE_DYNAMIC_UPDATE:
    return of_operands(state, node, 2);
  case TD_NODE_CONCATENATE:
    return of_operands(state, node, node->operand_count);
  case TD_NODE_RESULT:
    return of_result(state, node->operands[0], (size_t)*node->index);
  default:
    return anything;
  }
}

/* ---- Ranges that have been noted ------------------------------------------------------------- */

/* The latest note that holds in the site's graph. One from a branch says nothing outside it. */
static const noted_range *find_note(const td_site *site, const td_node *node) {
  const noted_range *note = td_table_get(&site->lowering->ranges, &node->id, sizeof node->id);
  for (; note; note = note->earlier)
    for (const td_graph *graph = site->graph; graph; graph = graph->parent)
      if (graph == note->graph)
        return note;
  return NULL;
}

void td_note_range(td_site *site, td_node *scalar, td_range range) {
  td_lowering *lowering = site->lowering;
  noted_range *note = scalar ? TD_SITE_NEW(site, noted_range, 1) : NULL;
  if (!note)
    return;
  scalar = td_uncaptured(scalar);
  *note = (noted_range){both(range, td_range_of(site, scalar)), site->graph,
                        td_table_get(&lowering->ranges, &scalar->id, sizeof scalar->id)};
  td_error err;
  if (!td_table_put(&lowering->ranges, &lowering->arena, &scalar->id, sizeof scalar->id, note,
                    &err))
    td_record_error(site, &err);
}

static td_range find_range(search *state, td_node *node) {
  node = td_uncaptured(node);
  const noted_range *note = find_note(state->site, node);
  td_range range = note ? note->range : anything;
  if (!note && node->type.dtype != TD_BOOL && state->depth < DEEPEST &&
      state->visits < MOST_VISITS) {
    state->visits++;
    state->depth++;
    range = of_kind(state, node);
    state->depth--;
  }
  return in_type(state, range, node->type.dtype);
}

td_range td_range_of(td_site *site, td_node *node) {
  return node ? find_range(&(search){.site = site}, node) : anything;
}

td_range td_range_without_wrapping(td_site *site, td_node *node) {
  return node ? find_range(&(search){.site = site, .ignores_wrapping = true}, node) : anything;
}
