/* Finding softmax, layer norm, RMS norm and hardswish in a vector program. One kernel computes each
 * in a third of the passes that its instructions would make, or fewer. Other spellings simply stay
 * instructions.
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
  bool fits = x && x->action == action && x->operation.op == op && !x->is_joined &&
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
  return x && x->is_number && x->number == number && !signbit(x->number) == !signbit(number);
}

/* The operand of x that op combines with a number. op is a division, or commutes. */
static value beside_number(const matcher *m, value x, td_scalar_op op, float number) {
  value left = operand_of(m, x, op, 0), right = operand_of(m, x, op, 1);
  if (is_number(right, number))
    return left;
  return op != TD_OP_DIVIDE && is_number(left, number) ? right : NULL;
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
  value initial = input_of(m, x, TD_MAP_REDUCE, op, 1);
  bool starts_well = initial && initial->is_number && initial->number == identity;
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
  return is_number(filler, 0) ? beside_number(m, test, TD_OP_NE, -INFINITY) : NULL;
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
  value sum = beside_number(m, x, TD_OP_DIVIDE, (float)m->map->columns);
  return reduced_by(m, used(m, sum, 1), TD_OP_ADD, 0);
}

/* The x of which centred is x - mean(x). */
static value before_centring(const matcher *m, value centred) {
  value x = operand_of(m, centred, TD_OP_SUBTRACT, 0);
  return are_same(averaged_by(m, operand_of(m, centred, TD_OP_SUBTRACT, 1)), x) ? x : NULL;
}

/* The x of which square is x * x. */
static value before_squaring(const matcher *m, value square) {
  value x = operand_of(m, used(m, square, 1), TD_OP_MULTIPLY, 0);
  return are_same(x, operand_of(m, square, TD_OP_MULTIPLY, 1)) ? x : NULL;
}

/* Whether variance is max(0, mean(x * x) - mean(x) * mean(x)), as Flax has it. */
static bool is_one_pass_variance(const matcher *m, value variance, value x) {
  value difference = used(m, beside_number(m, variance, TD_OP_MAX, 0), 1);
  value squares = averaged_by(m, used(m, operand_of(m, difference, TD_OP_SUBTRACT, 0), 1));
  value mean = before_squaring(m, operand_of(m, difference, TD_OP_SUBTRACT, 1));
  return are_same(before_squaring(m, squares), x) && are_same(averaged_by(m, mean), x);
}

/* Whether radicand is epsilon plus the mean of x * x. x may be centred, and a program may centre it
 * twice: once for the variance, and once for the result. */
static bool match_radicand(const matcher *m, value radicand, value x, td_map_instruction *whole) {
  value variance = used(m, operand_of(m, used(m, radicand, 1), TD_OP_ADD, 0), 1);
  value epsilon = operand_of(m, radicand, TD_OP_ADD, 1);
  value squared = before_squaring(m, averaged_by(m, variance));
  value uncentred = before_centring(m, x);
  bool is_one_pass = is_one_pass_variance(m, variance, uncentred);
  bool is_centred = is_one_pass || are_same(uncentred, before_centring(m, squared));
  value input = is_centred ? uncentred : x;
  if (!fills_rows(m, input) || !epsilon || !epsilon->is_number ||
      !(is_centred || are_same(x, squared)))
    return false;
  whole->formula.run = m->map->kernels->reductions->normalise;
  whole->formula.subtracts_mean = is_centred;
  whole->formula.subtracts_squared_mean = is_one_pass;
  whole->formula.epsilon = epsilon->number;
  add_input(m, whole, input);
  return true;
}

/* An operand of a product, if nothing else uses it. */
static value own_factor(const matcher *m, value product, size_t side) {
  return used(m, operand_of(m, product, TD_OP_MULTIPLY, side), 1);
}

/* x * rsqrt(radicand), or x / sqrt(radicand) */
static bool match_plain_norm(const matcher *m, value result, td_map_instruction *whole) {
  for (size_t side = 0; side < 2; side++)
    if (match_radicand(m, operand_of(m, own_factor(m, result, side), TD_OP_RSQRT, 0),
                       operand_of(m, result, TD_OP_MULTIPLY, 1 - side), whole))
      return true;
  value root = used(m, operand_of(m, result, TD_OP_DIVIDE, 1), 1);
  return match_radicand(m, operand_of(m, root, TD_OP_SQRT, 0),
                        operand_of(m, result, TD_OP_DIVIDE, 0), whole);
}

/* x * (rsqrt(radicand) * gain), as Flax has it. */
static bool match_gain_in_factor(const matcher *m, value result, td_map_instruction *whole) {
  value factor = own_factor(m, result, 1);
  value gain = operand_of(m, factor, TD_OP_MULTIPLY, 1);
  value radicand = operand_of(m, own_factor(m, factor, 0), TD_OP_RSQRT, 0);
  if (!fills_rows(m, gain) ||
      !match_radicand(m, radicand, operand_of(m, result, TD_OP_MULTIPLY, 0), whole))
    return false;
  add_input(m, whole, gain);
  return true;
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
  return match_after(m, result, TD_OP_MULTIPLY, match_plain_norm, whole) ||
         match_gain_in_factor(m, result, whole);
}

static bool match_norm_with_bias(const matcher *m, value result, td_map_instruction *whole) {
  whole->formula.has_bias = true;
  return match_after(m, result, TD_OP_ADD, match_norm_with_gain, whole);
}

/* ---- Hardswish ------------------------------------------------------------------------------- */

/* These look at no uses, since the kernel costs little more than the one op that it replaces. */

static const float SIXTH = 1.0F / 6;

/* The v of which x is op(v, bound), or select(!holds(v, bound), bound, v) as torch-mlir's linalg
 * has it. That loses a NaN, but hardswish multiplies by the NaN again. */
static value before_bounding(const matcher *m, value x, td_scalar_op op, float bound) {
  td_scalar_op holds = op == TD_OP_MAX ? TD_OP_GE : TD_OP_LE;
  value test = operand_of(m, operand_of(m, x, TD_OP_SELECT, 0), TD_OP_NOT, 0);
  value v = operand_of(m, x, TD_OP_SELECT, 2);
  bool selects = is_number(operand_of(m, x, TD_OP_SELECT, 1), bound) &&
                 is_number(operand_of(m, test, holds, 1), bound) &&
                 are_same(operand_of(m, test, holds, 0), v);
  return selects ? v : beside_number(m, x, op, bound);
}

/* The value that x clamps between 0 and high. Exporters may apply a bound more than once. */
static value before_clamping(const matcher *m, value x, float high) {
  enum { MOST_BOUNDS = 4 };
  bool has_low = false, has_high = false;
  for (int i = 0; i < MOST_BOUNDS; i++) {
    value raised = before_bounding(m, x, TD_OP_MAX, 0);
    value lowered = before_bounding(m, x, TD_OP_MIN, high);
    if (!raised && !lowered)
      break;
    has_low |= raised != NULL;
    has_high |= lowered != NULL;
    x = raised ? raised : lowered;
  }
  return has_low && has_high ? x : NULL;
}

static value before_dividing(const matcher *m, value x) {
  return beside_number(m, x, TD_OP_DIVIDE, 6);
}

static value before_scaling(const matcher *m, value x) {
  return beside_number(m, x, TD_OP_MULTIPLY, SIXTH);
}

/* Each of these gives the x of one spelling of the gate. */

/* clamp(x + 3, 0, 6) */
static value in_plain_gate(const matcher *m, value gate) {
  return beside_number(m, before_clamping(m, gate, 6), TD_OP_ADD, 3);
}

/* clamp(x + 3, 0, 6) / 6, or clamp((x + 3) / 6, 0, 1), which has the same bits. */
static value in_divided_gate(const matcher *m, value gate) {
  value quotient = before_clamping(m, gate, 1);
  return quotient ? beside_number(m, before_dividing(m, quotient), TD_OP_ADD, 3)
                  : in_plain_gate(m, before_dividing(m, gate));
}

/* clamp(x + 3, 0, 6) * (1 / 6) */
static value in_scaled_gate(const matcher *m, value gate) {
  return in_plain_gate(m, before_scaling(m, gate));
}

/* clamp(x * (1 / 6) + 0.5, 0, 1) */
static value in_sloped_gate(const matcher *m, value gate) {
  return before_scaling(m, beside_number(m, before_clamping(m, gate, 1), TD_OP_ADD, 0.5F));
}

typedef value operand_finder(const matcher *m, value result);

static const struct {
  operand_finder *in_gate;
  operand_finder *find_product; /* of x and the gate; NULL if that is the result */
} hardswishes[TD_HARDSWISH_SPELLINGS] = {
    [TD_HARDSWISH_DIVIDING_PRODUCT] = {in_plain_gate, before_dividing},
    [TD_HARDSWISH_SCALING_PRODUCT] = {in_plain_gate, before_scaling},
    [TD_HARDSWISH_DIVIDING_GATE] = {in_divided_gate, NULL},
    [TD_HARDSWISH_SCALING_GATE] = {in_scaled_gate, NULL},
    [TD_HARDSWISH_SCALING_INPUT] = {in_sloped_gate, NULL},
};

/* The x of which product is x * gate(x). */
static value before_gating(const matcher *m, value product, operand_finder *in_gate) {
  for (size_t side = 0; side < 2; side++) {
    value x = operand_of(m, product, TD_OP_MULTIPLY, side);
    if (are_same(x, in_gate(m, operand_of(m, product, TD_OP_MULTIPLY, 1 - side))))
      return x;
  }
  return NULL;
}

/* It stays an elementwise instruction, with another kernel and one input. */
static bool join_hardswish(const matcher *m, td_map_instruction *result) {
  for (size_t i = 0; i < TD_COUNT_OF(hardswishes); i++) {
    operand_finder *find_product = hardswishes[i].find_product;
    value product = find_product ? find_product(m, result) : result;
    value x = before_gating(m, product, hardswishes[i].in_gate);
    if (!x)
      continue;
    result->operation.kernel = m->map->kernels->reductions->hardswish[i];
    result->operation.arity = result->input_count = 1;
    result->inputs[0] = index_of(m, x);
    result->is_joined = true;
    return true;
  }
  return false;
}

/* ---- The search ------------------------------------------------------------------------------ */

static formula_matcher *const formulas[] = {match_softmax, match_norm_with_bias,
                                            match_norm_with_gain, match_plain_norm};

static bool join_row_formula(const matcher *m, td_map_instruction *result) {
  if (m->map->rank == 0 || m->map->layout != TD_BY_ROWS || result->per_row)
    return false;
  for (size_t i = 0; i < TD_COUNT_OF(formulas); i++) {
    td_map_instruction whole = {
        .action = TD_MAP_FORMULA, .element_size = result->element_size, .out = result->out};
    if (formulas[i](m, result, &whole)) {
      *result = whole;
      return true;
    }
  }
  return false;
}

bool td_match_formula(td_map *map, const size_t *uses, size_t index) {
  matcher m = {map, uses};
  td_map_instruction *result = &map->program.items[index];
  return result->action == TD_MAP_APPLY &&
         (join_row_formula(&m, result) || join_hardswish(&m, result));
}
