#include "engine/passes/laws.h"

#include <math.h>

#include "engine/graph/evaluate.h"
#include "engine/graph/intern.h"
#include "engine/graph/view.h"

enum { SAMPLES = 512 };

/* There are few, so that ties are tried. Some are in the domain of arcsin, and some are large. */
static const double USUAL_NUMBERS[] = {-300, -7.25, -2.5, -0.5, 0, 0.25, 1, 3.75, 11.125, 200};
static const double NOT_FINITE[] = {NAN, INFINITY, -INFINITY};

/* A combiner's own constants are where its behaviour changes, so samples lie on and around them. */
static const double FACTORS_OF_CONSTANTS[] = {1, 0.75, 1.5, -0.625, -1.375};

typedef struct {
  td_combiner combiner; /* with samples for its captures */
  TD_LIST(double) constants;
  bool is_finite; /* so are all samples */
  uint32_t seed;
} trial;

/* ---- Samples --------------------------------------------------------------------------------- */

/* The real number that a value holds throughout, before any widening, or NaN. */
static double number_in(const td_node *value) {
  while (value->kind == TD_NODE_VIEW ||
         (td_is_op(value, TD_OP_CONVERT) && td_dtype_is(value->type.dtype, TD_FLOAT)))
    value = value->operands[0];
  const void *element = td_splat_element(value);
  td_dtype dtype = value->type.dtype;
  if (!element || td_dtype_is(dtype, TD_COMPLEX))
    return NAN;
  return td_dtype_is(dtype, TD_FLOAT) ? td_load_float(dtype, element)
                                      : (double)td_load_integer(dtype, element);
}

bool td_may_hold_nan(const td_node *source) {
  return td_dtype_is(source->type.dtype, TD_INEXACT) && !isfinite(number_in(source));
}

static size_t draw_below(trial *t, size_t limit) {
  t->seed = (uint32_t)(t->seed * UINT64_C(1664525) + 1013904223);
  return (t->seed >> 16) % limit;
}

#define DRAW_FROM(t, array) (array)[draw_below(t, TD_COUNT_OF(array))]

static double draw_number(trial *t, bool is_finite) {
  if (!is_finite && draw_below(t, 4) == 0)
    return DRAW_FROM(t, NOT_FINITE);
  if (t->constants.count == 0 || draw_below(t, 2) == 0)
    return DRAW_FROM(t, USUAL_NUMBERS);
  double constant = t->constants.items[draw_below(t, t->constants.count)];
  return constant * DRAW_FROM(t, FACTORS_OF_CONSTANTS);
}

static td_node *build_samples(td_graph *graph, const double numbers[SAMPLES]) {
  return td_build_constant(graph, &(td_type){TD_F64, 1, {SAMPLES}}, numbers);
}

/* A source that is one positive number throughout is a count, which a combiner may divide by. */
static td_node *draw_like(trial *t, const td_node *source, bool is_finite) {
  td_graph *graph = t->combiner.graph;
  td_dtype dtype = source->type.dtype;
  bool is_count = number_in(source) > 0;
  double numbers[2][SAMPLES];
  for (size_t part = 0; part < 2; part++)
    for (size_t i = 0; i < SAMPLES; i++) {
      double number = draw_number(t, is_finite || !td_may_hold_nan(source));
      numbers[part][i] = is_count ? fabs(number) + 1 : number;
    }
  td_node *samples = build_samples(graph, numbers[0]);
  if (dtype == TD_BOOL)
    return td_build_with_number(graph, TD_OP_GT, samples, 0);
  if (td_dtype_is(dtype, TD_COMPLEX))
    samples = td_build_binary(graph, TD_OP_COMPLEX, samples, build_samples(graph, numbers[1]));
  return td_build_convert(graph, samples, dtype);
}

static td_tuple draw_tuple(trial *t) {
  td_tuple drawn = {0};
  for (size_t i = 0; i < t->combiner.count; i++)
    drawn.at[i] = draw_like(t, t->combiner.sources.at[i], t->is_finite);
  return drawn;
}

/* The initial values as samples. Those that are not known are drawn. */
static td_tuple spread_initial(trial *t) {
  td_tuple spread = draw_tuple(t);
  for (size_t i = 0; i < t->combiner.count; i++)
    if (spread.at[i] && td_is_constant(t->combiner.initial.at[i]))
      spread.at[i] = td_build_broadcast(t->combiner.graph, t->combiner.initial.at[i],
                                        &spread.at[i]->type, NULL);
  return spread;
}

static bool open_trial(const td_combiner *combiner, trial *t) {
  td_graph *graph = combiner->graph;
  size_t capture_count = combiner->body->captures.count;
  td_node **captures = td_build_alloc(graph, capture_count + 1, sizeof(td_node *));
  *t = (trial){.combiner = *combiner, .is_finite = true, .seed = 1};
  t->combiner.captures = captures;
  for (size_t i = 0; i < combiner->nodes.count; i++) {
    double number = number_in(combiner->nodes.items[i]);
    if (isfinite(number) && number != 0 &&
        !TD_PUSH(&graph->store->arena, &t->constants, number, &(td_error){0}))
      return false;
  }
  for (size_t i = 0; captures && i < capture_count; i++)
    captures[i] = draw_like(t, combiner->captures[i], true);
  return captures != NULL;
}

/* ---- Comparing ------------------------------------------------------------------------------- */

/* Whether test is a constant, and every element of it is true. */
static bool always_holds(td_graph *graph, const td_node *test) {
  td_tensor value;
  if (!test || !td_is_constant(test) ||
      !td_evaluate_constant(test, &value, graph->store->deadline, &(td_error){0}))
    return false;
  bool holds = true;
  for (size_t i = 0; i < td_type_elements(&value.type); i++)
    holds &= ((const uint8_t *)value.data)[i];
  td_tensor_free(&value);
  return holds;
}

/* Equal, both NaN, or apart by no more than rounding. */
static td_node *are_close(td_graph *graph, td_node *a, td_node *b) {
  td_node *are_equal = td_build_binary(graph, TD_OP_EQ, a, b);
  if (!a || !td_dtype_is(a->type.dtype, TD_INEXACT))
    return are_equal;
  double rounding = td_dtype_part(a->type.dtype) == TD_F64 ? 1e-9 : 1e-5;
  td_node *gap = td_build_unary(graph, TD_OP_ABS, td_build_binary(graph, TD_OP_SUBTRACT, a, b));
  td_node *scale = td_build_with_number(graph, TD_OP_ADD, td_build_unary(graph, TD_OP_ABS, a), 1);
  td_node *are_near = td_build_binary(graph, TD_OP_LT, gap,
                                      td_build_with_number(graph, TD_OP_MULTIPLY, scale, rounding));
  td_node *are_nan = td_build_binary(graph, TD_OP_AND, td_build_binary(graph, TD_OP_NE, a, a),
                                     td_build_binary(graph, TD_OP_NE, b, b));
  return td_build_binary(graph, TD_OP_OR, are_equal,
                         td_build_binary(graph, TD_OP_OR, are_near, are_nan));
}

static bool agree(const td_combiner *combiner, td_tuple a, td_tuple b) {
  for (size_t i = 0; i < combiner->count; i++)
    if (!always_holds(combiner->graph, are_close(combiner->graph, a.at[i], b.at[i])))
      return false;
  return true;
}

/* ---- The laws -------------------------------------------------------------------------------- */

static bool regroups_after(trial *t, td_tuple a) {
  const td_combiner *combiner = &t->combiner;
  td_tuple b = draw_tuple(t);
  td_tuple c = draw_tuple(t);
  return agree(combiner, td_combine(combiner, td_combine(combiner, a, b), c),
               td_combine(combiner, a, td_combine(combiner, b, c)));
}

static bool regroups(trial *t) {
  return regroups_after(t, draw_tuple(t)) && regroups_after(t, spread_initial(t));
}

td_associativity td_test_associativity(const td_combiner *combiner) {
  trial t;
  if (!open_trial(combiner, &t) || !regroups(&t))
    return TD_NOT_ASSOCIATIVE;
  t.is_finite = false;
  bool has_floats = false;
  for (size_t i = 0; i < combiner->count; i++)
    has_floats |= td_may_hold_nan(combiner->sources.at[i]);
  return !has_floats || regroups(&t) ? TD_ASSOCIATIVE : TD_ASSOCIATIVE_IF_FINITE;
}

bool td_starts_from_identity(const td_combiner *combiner) {
  trial t;
  if (!open_trial(combiner, &t))
    return false;
  t.is_finite = false;
  td_tuple initial = spread_initial(&t);
  td_tuple x = draw_tuple(&t);
  return agree(combiner, td_combine(&t.combiner, initial, x), x) &&
         agree(combiner, td_combine(&t.combiner, x, initial), x);
}

bool td_has_idempotent_start(const td_combiner *combiner) {
  td_graph *graph = combiner->graph;
  td_tuple twice = td_combine(combiner, combiner->initial, combiner->initial);
  for (size_t i = 0; i < combiner->count; i++)
    if (!always_holds(graph,
                      td_build_binary(graph, TD_OP_EQ, twice.at[i], combiner->initial.at[i])))
      return false;
  return true;
}
