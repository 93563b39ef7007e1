/* Recognises how a body accumulates: with an associative op such as a sum, or by picking the best
 * element as argmax does. */
#include <string.h>

#include "engine/base/error.h"
#include "engine/dialects/linalg/linalg.h"
#include "engine/dialects/lowering.h"
#include "engine/graph/pick.h"
#include "engine/graph/view.h"

/* A value may take this many elements, or this many times those of the largest operand. */
enum { MODEST_ELEMENTS = 1 << 22, MODEST_GROWTH = 16 };

bool td_is_too_wide(const td_structured *op, const td_type *shape) {
  size_t allowed = MODEST_ELEMENTS;
  for (size_t i = 0; i < op->site->operand_count; i++)
    allowed = td_max(allowed, MODEST_GROWTH * td_type_elements(&op->site->operands[i]->type));
  return td_type_elements(shape) > allowed;
}

/* ---- Markers --------------------------------------------------------------------------------- */

/* Only the working out of a shape could ask for a marker's value. */
static bool run_marker(const td_routine_call *call, td_error *err) {
  (void)call;
  return td_fail(err, TD_UNSUPPORTED, "a shape here depends on the elements of an operand");
}

static const td_routine marker_routine = {"marker", run_marker, NULL};

td_node *td_build_marker(td_graph *graph, td_dtype dtype) {
  size_t unique = graph->store->node_count;
  td_routine_spec spec = {.routine = &marker_routine,
                          .settings = &unique,
                          .settings_size = sizeof unique,
                          .result_types = &(td_type){.dtype = dtype},
                          .result_count = 1};
  return td_build_result(graph, td_build_routine(graph, &spec), 0);
}

static bool is_older(const td_node *node, const void *lowered) {
  return node->id < ((const td_lowered_body *)lowered)->first_new_id;
}

static bool is_marker(const td_node *node) {
  return node->kind == TD_NODE_RESULT && node->operands[0]->routine == &marker_routine;
}

static bool has_markers(const td_lowered_body *lowered) {
  for (size_t i = lowered->op->input_count; i < lowered->op->site->operand_count; i++)
    if (is_marker(lowered->elements[i]))
      return true;
  return false;
}

/* A marker counts as a constant, so a loop may use one without having it among its operands. */
bool td_depends_on_marker(const td_lowered_body *lowered, td_node *value) {
  if (!has_markers(lowered))
    return false;
  td_arena arena = {0};
  td_nodes needed = {0};
  td_error err;
  bool depends =
      !td_list_needed_until(&arena, &(td_nodes){&value, 1, 1}, is_older, lowered, &needed, &err);
  if (depends)
    td_record_error(lowered->op->site, &err);
  for (size_t i = 0; !depends && i < needed.count; i++) {
    const td_node *node = needed.items[i];
    depends = !is_older(node, lowered) && (is_marker(node) || node->kind == TD_NODE_WHILE);
  }
  td_arena_free(&arena);
  return depends;
}

/* ---- Matching. Values are compared without the broadcasts that extend them over the nest. ---- */

static td_node *marker_of(const td_lowered_body *lowered, size_t output) {
  return lowered->elements[lowered->op->input_count + output];
}

static bool is_same(const td_lowered_body *lowered, td_node *a, td_node *b) {
  return is_marker(b) ? td_as_view(a).source == b
                      : td_compact(lowered->graph, a) == td_compact(lowered->graph, b);
}

/* The elementwise op that gives value, if one does. */
static const td_node *elementwise_behind(const td_lowered_body *lowered, td_node *value) {
  td_node *once = td_compact(lowered->graph, value);
  if (once && once->kind == TD_NODE_VIEW && td_type_elements(&once->type) == 1 &&
      once->operands[0]->type.rank == 0)
    once = once->operands[0];
  return once && once->kind == TD_NODE_ELEMENTWISE ? once : NULL;
}

/* The operands of value, if it is the result of op. */
static td_node *const *operands_of(const td_lowered_body *lowered, td_node *value,
                                   td_scalar_op op) {
  const td_node *once = elementwise_behind(lowered, value);
  return once && once->op == op ? once->operands : NULL;
}

/* The operand of a pair that is not accumulator, if one is and the other is free of markers. */
static td_node *other_than(const td_lowered_body *lowered, td_node *const *pair,
                           td_node *accumulator) {
  for (int side = 0; pair && side < 2; side++)
    if (is_same(lowered, pair[side], accumulator) && !td_depends_on_marker(lowered, pair[!side]))
      return pair[!side];
  return NULL;
}

static td_node *broadcast_to_nest(const td_lowered_body *lowered, td_node *value) {
  return td_build_broadcast(lowered->graph, value, &lowered->op->shape, NULL);
}

bool td_find_accumulation(const td_lowered_body *lowered, size_t output, td_scalar_op *op,
                          td_node **term) {
  static const td_scalar_op associative[] = {TD_OP_ADD, TD_OP_MULTIPLY, TD_OP_MAX, TD_OP_MIN,
                                             TD_OP_AND, TD_OP_OR,       TD_OP_XOR};
  for (size_t i = 0; i < TD_COUNT_OF(associative); i++) {
    *op = associative[i];
    *term = other_than(lowered, operands_of(lowered, lowered->yielded[output], *op),
                       marker_of(lowered, output));
    if (*term) {
      *term = broadcast_to_nest(lowered, *term);
      return *term != NULL;
    }
  }
  return false;
}

/* ---- Sums that are not spelled `accumulator + term` ------------------------------------------ */

enum { DEEPEST_SUM = 8 };

typedef struct {
  const td_lowered_body *lowered;
  td_node *accumulator;
} sum_search;

static td_node *find_summand(const sum_search *search, td_node *value, int depth);

static td_node *nothing_to_add(const sum_search *search, td_dtype dtype) {
  return broadcast_to_nest(search->lowered,
                           td_build_identity(search->lowered->graph, TD_OP_ADD, dtype));
}

/* For `earlier op term`, where op adds or subtracts. */
static td_node *extend_summand(const sum_search *search, td_node *earlier, td_scalar_op op,
                               td_node *term, int depth) {
  const td_lowered_body *lowered = search->lowered;
  if (!term || td_depends_on_marker(lowered, term))
    return NULL;
  term = broadcast_to_nest(lowered, term);
  if (op == TD_OP_SUBTRACT)
    term = td_build_unary(lowered->graph, TD_OP_NEGATE, term);
  if (is_same(lowered, earlier, search->accumulator))
    return term;
  td_node *summand = find_summand(search, earlier, depth);
  return summand ? td_build_binary(lowered->graph, TD_OP_ADD, summand, term) : NULL;
}

static td_node *choose_summand(const sum_search *search, td_node *const *choice, int depth) {
  const td_lowered_body *lowered = search->lowered;
  td_node *if_true = find_summand(search, choice[1], depth);
  td_node *if_false = find_summand(search, choice[2], depth);
  if (!if_true || !if_false || td_depends_on_marker(lowered, choice[0]))
    return NULL;
  return td_build_select(lowered->graph, broadcast_to_nest(lowered, choice[0]), if_true, if_false);
}

static bool is_as_wide(td_dtype dtype, td_dtype accumulator) {
  return dtype == accumulator ||
         (td_dtype_is(dtype, TD_FLOAT) && td_dtype_size(dtype) > td_dtype_size(accumulator));
}

/* What value adds to the accumulator, or NULL if it does anything else with that. */
static td_node *find_summand(const sum_search *search, td_node *value, int depth) {
  const td_lowered_body *lowered = search->lowered;
  td_graph *graph = lowered->graph;
  if (is_same(lowered, value, search->accumulator))
    return nothing_to_add(search, value->type.dtype);
  const td_node *op = elementwise_behind(lowered, value);
  if (!op || depth == DEEPEST_SUM || !is_as_wide(op->type.dtype, search->accumulator->type.dtype))
    return NULL;
  td_node *const *x = op->operands;
  if (op->op == TD_OP_ADD || op->op == TD_OP_SUBTRACT) {
    bool is_swapped = op->op == TD_OP_ADD && td_depends_on_marker(lowered, x[1]);
    return extend_summand(search, x[is_swapped], op->op, x[!is_swapped], depth + 1);
  }
  if (op->op == TD_OP_FMA)
    return extend_summand(search, x[2], TD_OP_ADD,
                          td_build_binary(graph, TD_OP_MULTIPLY, x[0], x[1]), depth + 1);
  if (op->op == TD_OP_SELECT)
    return choose_summand(search, x, depth + 1);
  td_node *summand = op->op == TD_OP_CONVERT ? find_summand(search, x[0], depth + 1) : NULL;
  return summand ? td_build_convert(graph, summand, op->type.dtype) : NULL;
}

/* ---- Associative reductions ------------------------------------------------------------------ */

/* The result keeps x's rank. */
static td_node *reduce_loops(td_graph *graph, td_scalar_op op, td_node *x, td_loops loops,
                             td_node *initial) {
  if (!x)
    return NULL;
  td_axes axes = td_list_loops(loops);
  td_type kept = td_shape_without(&x->type, loops);
  td_node *total =
      td_build_reduce(graph, &x, &initial, 1, &axes, td_build_combiner(graph, op, x->type.dtype));
  return td_build_reshape(graph, td_build_result(graph, total, 0), &kept);
}

/* Puts a filler at the points that lie past the lengths of these loops. */
static td_node *fill_past_lengths(const td_lowered_body *lowered, td_node *value, td_loops loops,
                                  td_node *filler) {
  td_graph *graph = lowered->graph;
  const td_structured *op = lowered->op;
  for (int loop = 0; value && loop < op->shape.rank; loop++) {
    if (!op->lengths[loop] || !td_has_loop(loops, loop))
      continue;
    td_type corner = op->shape;
    for (int other = 0; other < corner.rank; other++)
      if (other != loop && !td_varies(value, other))
        corner.dims[other] = 1;
    value = td_build_select(graph, td_build_mask(graph, &corner, loop, op->lengths[loop]),
                            td_cut_corner(graph, value, &corner), filler);
    value = broadcast_to_nest(lowered, value);
  }
  return value;
}

/* A product stays one if its factors are filled with zeros. Both must be, as padding may hold
 * infinities. */
static td_node *raise_product(const td_lowered_body *lowered, td_node *term, td_loops over) {
  td_loops masked = over & td_masked_loops(lowered->op);
  if (!masked)
    return td_raise_product(lowered, term, over);
  td_node *const *factors = operands_of(lowered, term, TD_OP_MULTIPLY);
  if (!factors)
    return NULL;
  td_node *zero = td_build_integer(lowered->graph, &(td_type){.dtype = term->type.dtype}, 0);
  td_node *filled[2];
  for (int side = 0; side < 2; side++)
    filled[side] =
        fill_past_lengths(lowered, broadcast_to_nest(lowered, factors[side]), masked, zero);
  td_nest nest = {.shape = lowered->op->shape};
  td_site within = td_site_within(lowered->op->site, lowered->graph, &nest);
  term = td_combine_pointwise(&within, TD_OP_MULTIPLY, filled[0], filled[1]);
  return term ? td_raise_product(lowered, term, over) : NULL;
}

/* The total has the nest's rank. It is made only once along the loops that term ignores. */
static td_node *reduce(const td_lowered_body *lowered, td_scalar_op op, td_node *term,
                       td_loops over, td_node *initial) {
  td_graph *graph = lowered->graph;
  const td_type *shape = &lowered->op->shape;
  term = fill_past_lengths(lowered, broadcast_to_nest(lowered, term), over, initial);
  if (!term)
    return NULL;
  td_type corner = *shape, kept = td_shape_without(shape, over);
  td_loops loops = 0;
  for (int loop = 0; loop < shape->rank; loop++)
    if (td_has_loop(over, loop) && shape->dims[loop] > 1)
      loops |= 1U << loop;
    else if (!td_varies(term, loop))
      corner.dims[loop] = 1;
  term = td_cut_corner(graph, term, &corner);
  /* Only a reduction along the last axis is fused with the making of its terms. */
  td_loops fused = loops & 1U << (shape->rank - 1);
  if (loops != fused && td_is_too_wide(lowered->op, &corner)) {
    td_type rows = td_shape_without(&corner, fused);
    if (td_is_too_wide(lowered->op, &rows))
      return NULL;
    term = reduce_loops(graph, op, term, fused, initial);
    loops &= ~fused;
  }
  return td_build_broadcast(graph, reduce_loops(graph, op, term, loops, initial), &kept, NULL);
}

static td_node *accumulate(const td_lowered_body *lowered, td_scalar_op op, td_node *term,
                           td_loops over, td_node *start) {
  td_graph *graph = lowered->graph;
  if (!term || !start)
    return NULL;
  td_type scalar = {.dtype = start->type.dtype};
  const void *element = td_splat_element(start);
  td_node *everywhere = element ? td_build_constant(graph, &scalar, element) : NULL;
  bool may_repeat = op == TD_OP_MAX || op == TD_OP_MIN || op == TD_OP_AND || op == TD_OP_OR;
  td_node *initial =
      everywhere && may_repeat ? everywhere : td_build_identity(graph, op, scalar.dtype);
  td_node *total = op == TD_OP_ADD ? raise_product(lowered, term, over) : NULL;
  if (!total && !(over & td_masked_loops(lowered->op)))
    total = td_raise_pool(lowered, op, term, over, initial);
  total = total ? total : reduce(lowered, op, term, over, initial);
  return !total || initial == everywhere ? total : td_build_binary(graph, op, total, start);
}

/* arith.maxui and arith.minui work between conversions. */
static td_node *raise_unsigned(const td_lowered_body *lowered, size_t output, td_scalar_op op,
                               td_loops over, td_node *start) {
  td_graph *graph = lowered->graph;
  td_node *const *converted = operands_of(lowered, lowered->yielded[output], TD_OP_CONVERT);
  td_node *const *pair = converted ? operands_of(lowered, converted[0], op) : NULL;
  td_node *accumulator = td_read_as(graph, marker_of(lowered, output), TD_AS_UNSIGNED);
  for (int side = 0; pair && side < 2; side++) {
    if (td_as_view(pair[side]).source != accumulator ||
        td_depends_on_marker(lowered, pair[!side]) || !td_dtype_is(start->type.dtype, TD_SIGNED))
      continue;
    td_node *total = accumulate(lowered, op, broadcast_to_nest(lowered, pair[!side]), over,
                                td_read_as(graph, start, TD_AS_UNSIGNED));
    return total ? td_build_convert(graph, total, start->type.dtype) : NULL;
  }
  return NULL;
}

static td_node *reduce_with(const td_lowered_body *lowered, td_scalar_op op, td_node *term,
                            td_loops over) {
  return term ? reduce(lowered, op, term, over,
                       td_build_identity(lowered->graph, op, term->type.dtype))
              : NULL;
}

/* The reduction of those terms for which condition holds. */
static td_node *reduce_where(const td_lowered_body *lowered, td_scalar_op op, td_node *condition,
                             td_node *term, td_loops over) {
  if (!condition || !term)
    return NULL;
  td_node *identity = td_build_identity(lowered->graph, op, term->type.dtype);
  return reduce_with(lowered, op, td_build_select(lowered->graph, condition, term, identity), over);
}

/* arith.maxnumf and arith.minnumf, each side of which chooses between the same two values. */
static td_node *raise_ignoring_nan(const td_lowered_body *lowered, size_t output, td_scalar_op op,
                                   td_loops over, td_node *start) {
  td_graph *graph = lowered->graph;
  td_node *yielded = lowered->yielded[output], *marker = marker_of(lowered, output);
  td_node *const *pair = operands_of(lowered, yielded, op);
  td_node *const *choice = pair ? operands_of(lowered, pair[0], TD_OP_SELECT) : NULL;
  td_node *term = choice ? other_than(lowered, choice + 1, marker) : NULL;
  if (!term || !(is_same(lowered, yielded, td_ignoring_nan(graph, op, marker, term)) ||
                 is_same(lowered, yielded, td_ignoring_nan(graph, op, term, marker))))
    return NULL;
  term = broadcast_to_nest(lowered, term);
  td_node *is_number = td_build_binary(graph, TD_OP_EQ, term, term);
  td_node *best = reduce_where(lowered, op, is_number, term, over);
  if (!best)
    return NULL;
  return td_build_select(graph, reduce_with(lowered, TD_OP_OR, is_number, over),
                         td_ignoring_nan(graph, op, start, best), start);
}

/* ---- Picking an element, as argmax does ------------------------------------------------------ */

/* The body of an argmax or argmin. At each point it compares a candidate with the best value so
 * far, which is one of the outputs. The candidate wins if that comparison holds. */
typedef struct {
  size_t best;
  td_node *candidate;
  td_scalar_op wins;  /* candidate against best: GT, GE, LT or LE */
  td_scalar_op order; /* MAX or MIN */
  bool ends_at_nan;   /* the best becomes NaN, which nothing beats */
} arg_reduction;

static bool wins_ties(const arg_reduction *found) {
  return found->wins == TD_OP_GE || found->wins == TD_OP_LE;
}

static bool find_comparison(const td_lowered_body *lowered, td_node *test, arg_reduction *found) {
  static const td_scalar_op tests[] = {TD_OP_GT, TD_OP_GE, TD_OP_LT, TD_OP_LE};
  td_node *marker = marker_of(lowered, found->best);
  for (size_t i = 0; is_marker(marker) && i < TD_COUNT_OF(tests); i++) {
    td_node *const *pair = operands_of(lowered, test, tests[i]);
    found->candidate = other_than(lowered, pair, marker);
    if (!found->candidate)
      continue;
    size_t turned = found->candidate == pair[0] ? i : i ^ 2;
    found->wins = tests[turned];
    found->order = turned < 2 ? TD_OP_MAX : TD_OP_MIN;
    return td_dtype_is(marker->type.dtype, TD_ORDERED);
  }
  return false;
}

/* Whether the best is replaced by a candidate that wins, and only then. */
static bool keeps_the_winner(const td_lowered_body *lowered, td_node *test, arg_reduction *found) {
  td_node *yielded = lowered->yielded[found->best], *marker = marker_of(lowered, found->best);
  td_node *const *choice = operands_of(lowered, yielded, TD_OP_SELECT);
  td_node *other = other_than(lowered, operands_of(lowered, yielded, found->order), marker);
  found->ends_at_nan = other;
  return other ? is_same(lowered, other, found->candidate)
               : choice && is_same(lowered, choice[0], test) &&
                     is_same(lowered, choice[1], found->candidate) &&
                     is_same(lowered, choice[2], marker);
}

/* Counts the points in their order along the loops in `over`. */
static td_node *number_points(const td_lowered_body *lowered, td_loops over) {
  td_type reduced = td_shape_without(&lowered->op->shape, ~over);
  td_type line = {TD_I32, 1, {(int64_t)td_type_elements(&reduced)}};
  if (line.dims[0] >= INT32_MAX)
    return NULL;
  td_node *numbers = td_build_iota(lowered->graph, &line, 0);
  return broadcast_to_nest(lowered, td_build_reshape(lowered->graph, numbers, &reduced));
}

static td_node *compare_with_total(const td_lowered_body *lowered, td_scalar_op op, td_node *x,
                                   td_node *total) {
  return x && total ? td_build_binary(lowered->graph, op, x, broadcast_to_nest(lowered, total))
                    : NULL;
}

/* The number of the point with the last candidate to win. If none wins, it is no point's. */
static td_node *find_winner(const td_lowered_body *lowered, const arg_reduction *found,
                            td_loops over) {
  td_graph *graph = lowered->graph;
  td_node *candidate = broadcast_to_nest(lowered, found->candidate),
          *number = number_points(lowered, over);
  td_node *start = lowered->starts[found->best];
  td_node *beats_start = compare_with_total(lowered, found->wins, candidate, start);
  if (found->ends_at_nan && td_dtype_is(start->type.dtype, TD_FLOAT)) {
    td_node *is_nan = td_build_binary(graph, TD_OP_NE, candidate, candidate);
    td_node *is_early = compare_with_total(lowered, TD_OP_LT, number,
                                           reduce_where(lowered, TD_OP_MIN, is_nan, number, over));
    beats_start = is_early ? td_build_binary(graph, TD_OP_AND, beats_start, is_early) : NULL;
  }
  td_node *is_best =
      compare_with_total(lowered, TD_OP_EQ, candidate,
                         reduce_where(lowered, found->order, beats_start, candidate, over));
  if (!is_best)
    return NULL;
  is_best = td_build_binary(graph, TD_OP_AND, is_best, beats_start);
  return reduce_where(lowered, wins_ties(found) ? TD_OP_MAX : TD_OP_MIN, is_best, number, over);
}

/* The term at the winning point. Most often it is the index there, and takes no further search. */
static td_node *term_at(const td_lowered_body *lowered, td_node *winner, td_node *term,
                        td_loops over) {
  td_graph *graph = lowered->graph;
  const td_type *shape = &lowered->op->shape;
  if (__builtin_popcount(over) == 1 &&
      is_same(lowered, term, td_build_iota(graph, shape, __builtin_ctz(over))))
    return td_build_convert(graph, winner, shape->dtype);
  td_node *is_winner = compare_with_total(lowered, TD_OP_EQ, number_points(lowered, over), winner);
  return reduce_where(lowered, TD_OP_MAX, is_winner, broadcast_to_nest(lowered, term), over);
}

/* The identities of MAX and MIN lie outside the points' numbers. */
static td_node *is_a_point(td_graph *graph, td_node *number) {
  return td_build_binary(graph, TD_OP_AND, td_build_with_number(graph, TD_OP_GE, number, 0),
                         td_build_with_number(graph, TD_OP_LT, number, INT32_MAX));
}

static bool is_splat_of(const td_node *x, const td_node *scalar) {
  const void *element = td_splat_element(x);
  return element && scalar && !memcmp(element, scalar->data, td_dtype_size(x->type.dtype));
}

/* A plain argmax, which has a step of its own: the index along one loop, from the worst value at
 * index 0. NULL for anything else. Padding becomes that value too, so it must lose ties. */
static td_node *pick_index(const td_lowered_body *lowered, const arg_reduction *found,
                           td_node *term, td_node *start, td_loops over) {
  td_graph *graph = lowered->graph;
  const td_type *shape = &lowered->op->shape;
  td_node *best = lowered->starts[found->best];
  td_node *candidates = broadcast_to_nest(lowered, found->candidate);
  if (!candidates || __builtin_popcount(over) != 1 || td_type_elements(shape) == 0)
    return NULL;
  int loop = __builtin_ctz(over);
  if (shape->dims[loop] >= INT32_MAX || (lowered->op->lengths[loop] && wins_ties(found)))
    return NULL;
  td_node *worst = td_build_identity(graph, found->order, best->type.dtype);
  td_node *zero = td_build_integer(graph, &(td_type){.dtype = start->type.dtype}, 0);
  if (!is_same(lowered, term, td_build_iota(graph, shape, loop)) || !is_splat_of(start, zero) ||
      !is_splat_of(best, worst))
    return NULL;
  unsigned wins = found->order == TD_OP_MAX ? TD_NEXT_IS_GREATER : TD_NEXT_IS_LESS;
  if (wins_ties(found))
    wins |= TD_NEXT_IS_EQUAL;
  td_pick_rule rule = {found->ends_at_nan ? wins | TD_NEXT_IS_NAN : wins, wins};
  candidates = fill_past_lengths(lowered, candidates, over, worst);
  td_node *pick = candidates ? td_build_pick(graph, candidates, loop, rule) : NULL;
  td_type kept = td_shape_without(shape, over);
  return td_build_reshape(
      graph, td_build_convert(graph, td_build_result(graph, pick, 1), start->type.dtype), &kept);
}

/* An output that takes a new value whenever a candidate wins. */
static td_node *raise_pick(const td_lowered_body *lowered, size_t output, td_loops over) {
  const td_structured *op = lowered->op;
  td_node *start = lowered->starts[output];
  td_node *const *choice = operands_of(lowered, lowered->yielded[output], TD_OP_SELECT);
  if (!choice || !is_same(lowered, choice[2], marker_of(lowered, output)) ||
      td_depends_on_marker(lowered, choice[1]) || !td_dtype_is(start->type.dtype, TD_ORDERED))
    return NULL;
  for (arg_reduction found = {0}; found.best < op->site->result_count; found.best++) {
    if (!lowered->starts[found.best] || td_absent_loops(op, op->input_count + found.best) != over ||
        !find_comparison(lowered, choice[0], &found) ||
        !keeps_the_winner(lowered, choice[0], &found))
      continue;
    td_node *index = pick_index(lowered, &found, choice[1], start, over);
    if (index)
      return index;
    td_node *winner = find_winner(lowered, &found, over);
    td_node *picked = winner ? term_at(lowered, winner, choice[1], over) : NULL;
    return picked
               ? td_build_select(lowered->graph, is_a_point(lowered->graph, winner), picked, start)
               : NULL;
  }
  return NULL;
}

td_node *td_raise_reduction(const td_lowered_body *lowered, size_t output) {
  td_loops over = td_absent_loops(lowered->op, lowered->op->input_count + output);
  td_node *start = lowered->starts[output], *term;
  td_scalar_op op;
  if (td_find_accumulation(lowered, output, &op, &term))
    return accumulate(lowered, op, term, over, start);
  if (td_dtype_is(start->type.dtype, TD_FLOAT)) {
    term = find_summand(&(sum_search){lowered, marker_of(lowered, output)},
                        lowered->yielded[output], 0);
    if (term)
      return accumulate(lowered, TD_OP_ADD, term, over, start);
  }
  td_node *total = raise_pick(lowered, output, over);
  for (int side = 0; side < 2; side++) {
    op = side ? TD_OP_MIN : TD_OP_MAX;
    total = total ? total : raise_unsigned(lowered, output, op, over, start);
    total = total ? total : raise_ignoring_nan(lowered, output, op, over, start);
  }
  return total;
}
