/* Finding softmax, layer norm and RMS norm in a vector program. One kernel computes each in a third
 * of the passes that its instructions would make. Other spellings simply stay instructions.
 *
 * The functions that match take an instruction that may be NULL, and return NULL or false if it is
 * not what they look for. So a formula is followed back from its result without a test at each op.
 */
#include <math.h>
#include <string.h>

#include "engine/runtime/steps/map.h"

typedef const td_map_instruction *value;

typedef struct {
  const td_map *map;
  const size_t *uses; /* of each instruction */
} matcher;

static size_t index_of(const matcher *m, value x) {
  return (size_t)(x - m->map->program.items);
}

/* An input of x, if x applies or reduces by op. */
static value input_of(const matcher *m, value x, td_map_action action, td_scalar_op op,
                      size_t side) {
  bool fits = x && x->action == action && x->operation.op == op &&
              (x->operation.from == TD_F32 || x->operation.from == TD_BOOL);
  return fits ? &m->map->program.items[x->inputs[side]] : NULL;
}

static value operand_of(const matcher *m, value x, td_scalar_op op, size_t side) {
  return input_of(m, x, TD_MAP_APPLY, op, side);
}

/* x, if it has just the uses that the formula makes of it. Any other would keep it alive. */
static value used(const matcher *m, value x, size_t uses) {
  return x && m->uses[index_of(m, x)] == uses ? x : NULL;
}

static bool is_number(value x, float number) {
  return x && x->is_number && x->number == number;
}

/* The kernels read whole rows, and take no splat. */
static bool fills_rows(const matcher *m, value x) {
  return x && !x->per_row && (!x->strides || x->strides[m->map->rank - 1] != 0);
}

/* Different views of one node may come to the same load. */
static bool are_same(value a, value b) {
  if (!a || !b || a == b)
    return a && b;
  return a->action == TD_MAP_LOAD && b->action == TD_MAP_LOAD && a->buffer == b->buffer &&
         a->offset == b->offset && a->per_row == b->per_row &&
         memcmp(a->strides, b->strides, sizeof(td_strides)) == 0;
}

/* The rows that x reduces, from op's identity. */
static value reduced_by(const matcher *m, value x, td_scalar_op op, float identity) {
  bool starts_well = is_number(input_of(m, x, TD_MAP_REDUCE, op, 1), identity);
  return starts_well ? input_of(m, x, TD_MAP_REDUCE, op, 0) : NULL;
}

static void add_input(const matcher *m, td_map_instruction *whole, value input) {
  whole->inputs[whole->input_count++] = index_of(m, input);
}

/* ---- Softmax --------------------------------------------------------------------------------- */

/* PyTorch's guard against a row of -inf, as the simplify pass leaves it, is
 * select(!(maximum != -inf), 0, softmax). Returns that maximum. */
static value guarded_maximum(const matcher *m, value select) {
  value test = operand_of(m, operand_of(m, select, TD_OP_SELECT, 0), TD_OP_NOT, 0);
  value filler = operand_of(m, select, TD_OP_SELECT, 1);
  bool is_guard = is_number(operand_of(m, test, TD_OP_NE, 1), -INFINITY) && is_number(filler, 0) &&
                  !signbit(filler->number);
  return is_guard ? operand_of(m, test, TD_OP_NE, 0) : NULL;
}

/* exps / sum(exps), where exps = exp(x - max(x)) */
static bool match_softmax(const matcher *m, value result, td_map_instruction *whole) {
  whole->formula.gives_bf16 = result->operation.to == TD_BF16;
  if (whole->formula.gives_bf16)
    result = used(m, operand_of(m, result, TD_OP_CONVERT, 0), 1);
  value guarded = guarded_maximum(m, result);
  if (guarded)
    result = used(m, operand_of(m, result, TD_OP_SELECT, 2), 1);
  value exps = used(m, operand_of(m, result, TD_OP_DIVIDE, 0), 2);
  value sum = used(m, operand_of(m, result, TD_OP_DIVIDE, 1), 1);
  value shifted = used(m, operand_of(m, exps, TD_OP_EXP, 0), 1);
  value x = operand_of(m, shifted, TD_OP_SUBTRACT, 0);
  value maximum = operand_of(m, shifted, TD_OP_SUBTRACT, 1);
  if (!m->map->flushes_subnormals || !fills_rows(m, x) || (guarded && guarded != maximum) ||
      reduced_by(m, sum, TD_OP_ADD, 0) != exps ||
      !are_same(reduced_by(m, maximum, TD_OP_MAX, -INFINITY), x))
    return false;
  whole->formula.run = m->map->kernels->reductions->softmax;
  whole->formula.zeroes_masked_rows = guarded != NULL;
  add_input(m, whole, x);
  return true;
}

/* ---- Norms ----------------------------------------------------------------------------------- */

/* The rows whose mean x is. */
static value averaged_by(const matcher *m, value x) {
  float count = (float)m->map->columns;
  value sum = is_number(operand_of(m, x, TD_OP_DIVIDE, 1), count)
                  ? operand_of(m, x, TD_OP_DIVIDE, 0)
                  : NULL;
  return reduced_by(m, used(m, sum, 1), TD_OP_ADD, 0);
}

/* The x of which value is x - mean(x). */
static value before_centring(const matcher *m, value centred) {
  value x = operand_of(m, centred, TD_OP_SUBTRACT, 0);
  return are_same(averaged_by(m, operand_of(m, centred, TD_OP_SUBTRACT, 1)), x) ? x : NULL;
}

/* x * rsqrt(mean(x * x) + epsilon), or the same as a quotient. x may be centred. */
static bool match_plain_norm(const matcher *m, value result, td_map_instruction *whole) {
  value x = operand_of(m, result, TD_OP_DIVIDE, 0);
  value radicand = operand_of(m, used(m, operand_of(m, result, TD_OP_DIVIDE, 1), 1), TD_OP_SQRT, 0);
  for (size_t side = 0; side < 2 && !radicand; side++) {
    x = operand_of(m, result, TD_OP_MULTIPLY, side);
    value factor = used(m, operand_of(m, result, TD_OP_MULTIPLY, 1 - side), 1);
    radicand = operand_of(m, factor, TD_OP_RSQRT, 0);
  }
  value variance = used(m, operand_of(m, used(m, radicand, 1), TD_OP_ADD, 0), 1);
  value epsilon = operand_of(m, radicand, TD_OP_ADD, 1);
  value squares = used(m, averaged_by(m, variance), 1);
  value squared = operand_of(m, squares, TD_OP_MULTIPLY, 0);
  if (!fills_rows(m, x) || !squared || !epsilon || !epsilon->is_number ||
      !are_same(squared, operand_of(m, squares, TD_OP_MULTIPLY, 1)))
    return false;
  /* A program may centre x twice: once for the variance, and once for the result. */
  value uncentred = before_centring(m, x);
  whole->formula.subtracts_mean = are_same(uncentred, before_centring(m, squared));
  if (!whole->formula.subtracts_mean && !are_same(x, squared))
    return false;
  whole->formula.run = m->map->kernels->reductions->normalise;
  whole->formula.epsilon = epsilon->number;
  add_input(m, whole, whole->formula.subtracts_mean ? uncentred : x);
  return fills_rows(m, &m->map->program.items[whole->inputs[0]]);
}

typedef bool formula_matcher(const matcher *m, value result, td_map_instruction *whole);

/* Whether result is op of an inner formula and of rows, which become the next input. */
static bool match_after(const matcher *m, value result, td_scalar_op op, formula_matcher *inner,
                        td_map_instruction *whole) {
  for (size_t side = 0; side < 2; side++) {
    value other = operand_of(m, result, op, 1 - side);
    td_map_instruction tried = *whole;
    if (fills_rows(m, other) && inner(m, used(m, operand_of(m, result, op, side), 1), &tried)) {
      *whole = tried;
      add_input(m, whole, other);
      return true;
    }
  }
  return false;
}

static bool match_norm_with_gain(const matcher *m, value result, td_map_instruction *whole) {
  whole->formula.has_gain = true;
  return match_after(m, result, TD_OP_MULTIPLY, match_plain_norm, whole);
}

static bool match_norm_with_bias(const matcher *m, value result, td_map_instruction *whole) {
  whole->formula.has_bias = true;
  return match_after(m, result, TD_OP_ADD, match_norm_with_gain, whole);
}

/* ---- The search ------------------------------------------------------------------------------ */

static formula_matcher *const formulas[] = {match_softmax, match_norm_with_bias,
                                            match_norm_with_gain, match_plain_norm};

bool td_match_row_formula(td_map *map, const size_t *uses, size_t index) {
  matcher m = {map, uses};
  td_map_instruction *result = &map->program.items[index];
  if (map->rank == 0 || map->layout != TD_BY_ROWS || result->action != TD_MAP_APPLY ||
      result->per_row)
    return false;
  for (size_t i = 0; i < TD_COUNT_OF(formulas); i++) {
    td_map_instruction whole = {
        .action = TD_MAP_FORMULA, .element_size = result->element_size, .out = result->out};
    if (formulas[i](&m, result, &whole)) {
      *result = whole;
      return true;
    }
  }
  return false;
}
