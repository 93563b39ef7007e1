/* As in raise.c, each formula is built again on its suspected arguments, and matches if that gives
 * the very same node. */
#include "engine/passes/raise_integers.h"

#include "engine/base/threefry.h"
#include "engine/graph/view.h"

/* The op as the simplify pass has left it. */
static td_node *simplified(td_rewriter *rewriter, td_scalar_op op, td_node *x, td_node *y) {
  td_node *operands[3] = {x, y};
  return td_simplify(rewriter, td_build_elementwise(rewriter->graph, op, operands, TD_BOOL));
}

/* ---- Python's // and % ----------------------------------------------------------------------- */

/* signs differ and a remainder is left ? quotient - 1 : quotient */
static bool is_floor_divide(td_rewriter *rewriter, const td_node *choice, td_node *x, td_node *y) {
  td_graph *graph = rewriter->graph;
  td_node *differ = td_build_binary(graph, TD_OP_NE, td_build_unary(graph, TD_OP_SIGN, x),
                                    simplified(rewriter, TD_OP_SIGN, y, NULL));
  td_node *is_inexact =
      td_build_with_number(graph, TD_OP_NE, td_build_binary(graph, TD_OP_REMAINDER, x, y), 0);
  return choice->operands[0] == td_build_binary(graph, TD_OP_AND, differ, is_inexact) &&
         choice->operands[1] == td_build_with_number(graph, TD_OP_SUBTRACT, choice->operands[2], 1);
}

/* signs differ and a remainder is left ? remainder + y : remainder */
static bool is_floor_remainder(td_rewriter *rewriter, const td_node *choice, td_node *y) {
  td_graph *graph = rewriter->graph;
  td_node *rest = choice->operands[2];
  td_node *differ = td_build_binary(graph, TD_OP_NE, td_build_with_number(graph, TD_OP_LT, rest, 0),
                                    simplified(rewriter, TD_OP_LT, y, td_build_like(graph, y, 0)));
  td_node *is_inexact = td_build_with_number(graph, TD_OP_NE, rest, 0);
  return choice->operands[0] == td_build_binary(graph, TD_OP_AND, differ, is_inexact) &&
         choice->operands[1] == td_build_binary(graph, TD_OP_ADD, rest, y);
}

td_node *td_raise_floor_division(td_rewriter *rewriter, td_node *node) {
  if (node->op != TD_OP_SELECT || !td_dtype_is(node->type.dtype, TD_SIGNED) ||
      td_dtypes[node->type.dtype].bits < 8)
    return NULL;
  const td_node *truncated = node->operands[2];
  if (td_is_op(truncated, TD_OP_DIVIDE) &&
      is_floor_divide(rewriter, node, truncated->operands[0], truncated->operands[1]))
    return simplified(rewriter, TD_OP_FLOOR_DIVIDE, truncated->operands[0], truncated->operands[1]);
  if (td_is_op(truncated, TD_OP_REMAINDER) &&
      is_floor_remainder(rewriter, node, truncated->operands[1]))
    return simplified(rewriter, TD_OP_FLOOR_REMAINDER, truncated->operands[0],
                      truncated->operands[1]);
  return NULL;
}

/* ---- Powers -----------------------------------------------------------------------------------
 * JAX multiplies by the base's squares for the six lowest bits of the exponent, and ignores the
 * others. It squares and shifts before it broadcasts, so this formula is taken apart instead. */

enum { POWER_BITS = 6 };

/* An operand of x, if x is that op or a view of it, under the same view; else NULL. x may be NULL.
 */
static td_node *operand_of(td_graph *graph, td_node *x, td_scalar_op op, size_t index) {
  if (!x)
    return NULL;
  td_viewed viewed = td_as_view(x);
  return td_is_op(viewed.source, op)
             ? td_build_view(graph, viewed.source->operands[index], &x->type, &viewed.view)
             : NULL;
}

/* The y of `y op number`, or NULL. */
static td_node *without_number(td_graph *graph, td_node *x, td_scalar_op op, int64_t number) {
  const td_node *right = operand_of(graph, x, op, 1);
  const void *element =
      right && td_dtype_is(right->type.dtype, TD_INTEGER) ? td_splat_element(right) : NULL;
  bool matches = element && td_load_integer(right->type.dtype, element) == number;
  return matches ? operand_of(graph, x, op, 0) : NULL;
}

/* (exponent & 1) != 0 ? product * base : product */
typedef struct {
  td_node *product, *base, *exponent;
} power_turn;

static bool as_power_turn(td_graph *graph, const td_node *x, power_turn *turn) {
  if (!td_is_op(x, TD_OP_SELECT))
    return false;
  td_node *low_bit = without_number(graph, x->operands[0], TD_OP_NE, 0);
  *turn =
      (power_turn){x->operands[2], x->operands[1], without_number(graph, low_bit, TD_OP_AND, 1)};
  if (!turn->exponent || !td_same_type(&turn->exponent->type, &x->type))
    return false;
  if (turn->product == td_build_like(graph, x, 1)) /* and has been simplified away */
    return true;
  if (!td_is_op(turn->base, TD_OP_MULTIPLY) || turn->base->operands[0] != turn->product)
    return false;
  turn->base = turn->base->operands[1];
  return true;
}

static bool is_square(td_rewriter *rewriter, td_node *square, td_node *x) {
  if (td_splat_element(x))
    return square == simplified(rewriter, TD_OP_MULTIPLY, x, x);
  return operand_of(rewriter->graph, square, TD_OP_MULTIPLY, 0) == x &&
         operand_of(rewriter->graph, square, TD_OP_MULTIPLY, 1) == x;
}

td_node *td_raise_power(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  power_turn turn;
  if (!td_dtype_is(node->type.dtype, TD_INTEGER) || td_dtypes[node->type.dtype].bits < 8 ||
      !as_power_turn(graph, node, &turn))
    return NULL;
  for (int bit = POWER_BITS - 1; bit > 0; bit--) {
    power_turn later = turn;
    if (!as_power_turn(graph, later.product, &turn) ||
        !is_square(rewriter, later.base, turn.base) ||
        without_number(graph, later.exponent, TD_OP_SHIFT_RIGHT_LOGICAL, 1) != turn.exponent)
      return NULL;
  }
  td_node *mask = td_build_like(graph, node, (1 << POWER_BITS) - 1);
  td_node *power = td_build_binary(graph, TD_OP_POWER, turn.base,
                                   simplified(rewriter, TD_OP_AND, turn.exponent, mask));
  return simplified(rewriter, TD_OP_MULTIPLY, turn.product, power);
}

/* ---- Threefry ---------------------------------------------------------------------------------
 * JAX writes it for CPUs as a loop of five turns, each of four rounds and an injection of the key.
 * As one op it needs no memory between rounds, and joins the ops around it. */

/* What the loop carries. The keys and the two lists of rotations take each other's places. */
enum { TURN, INJECTION, X, Y, KEY_1, KEY_2, KEY_0, ROTATIONS, NEXT_ROTATIONS, CARRIED_COUNT };
enum { TURNS = 5, ROUNDS_PER_TURN = 4 };

static bool carries_threefry_types(const td_node *loop) {
  if (loop->kind != TD_NODE_WHILE || loop->result_count != CARRIED_COUNT)
    return false;
  const td_type *types = loop->result_types;
  const td_type rotations = {TD_U32, 1, {ROUNDS_PER_TURN}};
  bool fits =
      types[TURN].rank == 0 && td_dtype_is(types[TURN].dtype, TD_INTEGER) &&
      td_dtypes[types[TURN].dtype].bits >= 32 && td_same_type(&types[INJECTION], &types[TURN]) &&
      types[X].dtype == TD_U32 && td_same_type(&types[Y], &types[X]) &&
      types[KEY_0].dtype == TD_U32 && td_same_type(&types[KEY_1], &types[KEY_0]) &&
      td_same_type(&types[KEY_2], &types[KEY_0]) && td_same_type(&types[ROTATIONS], &rotations) &&
      (types[KEY_0].rank == 0 || types[KEY_0].rank == types[X].rank);
  for (int axis = 0; fits && axis < types[KEY_0].rank; axis++)
    fits = types[KEY_0].dims[axis] == 1 || types[KEY_0].dims[axis] == types[X].dims[axis];
  return fits;
}

static td_node *add_key(td_graph *graph, td_node *x, td_node *key) {
  return x ? td_build_binary(graph, TD_OP_ADD, x, td_build_broadcast(graph, key, &x->type, NULL))
           : NULL;
}

static td_node *rotate_left(td_graph *graph, td_node *x, td_node *count) {
  td_node *rest = td_build_binary(graph, TD_OP_SUBTRACT, td_build_like(graph, count, 32), count);
  return td_build_binary(graph, TD_OP_OR, td_build_binary(graph, TD_OP_SHIFT_LEFT, x, count),
                         td_build_binary(graph, TD_OP_SHIFT_RIGHT_LOGICAL, x, rest));
}

static bool is_threefry_turn(td_graph *body) {
  td_node *const *in = body->parameters.items;
  td_node *x = in[X], *y = in[Y];
  for (int64_t round = 0; round < ROUNDS_PER_TURN; round++) {
    td_node *count = td_build_reshape(
        body, td_build_slice_axis(body, in[ROTATIONS], 0, round, round + 1), &(td_type){0});
    x = td_build_binary(body, TD_OP_ADD, x, y);
    y = td_build_binary(body, TD_OP_XOR, x, rotate_left(body, y, count));
  }
  td_node *injection = td_build_with_number(body, TD_OP_ADD, in[INJECTION], 1);
  const td_node *expected[CARRIED_COUNT] = {
      [TURN] = td_build_with_number(body, TD_OP_ADD, in[TURN], 1),
      [INJECTION] = injection,
      [X] = add_key(body, x, in[KEY_1]),
      [Y] = add_key(body, add_key(body, y, in[KEY_2]), td_build_convert(body, injection, TD_U32)),
      [KEY_1] = in[KEY_2],
      [KEY_2] = in[KEY_0],
      [KEY_0] = in[KEY_1],
      [ROTATIONS] = in[NEXT_ROTATIONS],
      [NEXT_ROTATIONS] = in[ROTATIONS],
  };
  for (size_t i = 0; i < CARRIED_COUNT; i++)
    if (body->results.items[i] != expected[i])
      return false;
  return true;
}

static bool starts_threefry(td_rewriter *rewriter, td_node *const *start) {
  td_graph *graph = rewriter->graph;
  td_node *zero = td_build_like(graph, start[TURN], 0);
  const td_type *list = &start[ROTATIONS]->type;
  if (start[TURN] != zero || start[INJECTION] != zero ||
      start[ROTATIONS] != td_build_constant(graph, list, td_threefry_rotations) ||
      start[NEXT_ROTATIONS] !=
          td_build_constant(graph, list, td_threefry_rotations + ROUNDS_PER_TURN))
    return false;
  td_node *both = simplified(rewriter, TD_OP_XOR, start[KEY_0], start[KEY_1]);
  td_node *parity = td_build_like(graph, start[KEY_0], TD_THREEFRY_PARITY);
  return start[KEY_2] == simplified(rewriter, TD_OP_XOR, both, parity);
}

/* The loop starts from a counter's word plus a key's. */
static td_node *without_key(td_graph *graph, td_node *sum, td_node *key) {
  key = td_build_broadcast(graph, key, &sum->type, NULL);
  if (td_is_op(sum, TD_OP_ADD) && sum->operands[1] == key)
    return sum->operands[0];
  return sum == key ? td_build_like(graph, sum, 0)
                    : td_build_binary(graph, TD_OP_SUBTRACT, sum, key);
}

static td_node *join_words(td_rewriter *rewriter, td_node *low, td_node *high) {
  td_graph *graph = rewriter->graph;
  low = td_simplify(rewriter, td_build_convert(graph, low, TD_U64));
  high = td_simplify(rewriter, td_build_convert(graph, high, TD_U64));
  high = simplified(rewriter, TD_OP_SHIFT_LEFT, high, td_build_like(graph, high, 32));
  return simplified(rewriter, TD_OP_OR, low, high);
}

td_node *td_raise_threefry(td_rewriter *rewriter, td_node *node) {
  td_graph *graph = rewriter->graph;
  const td_node *loop = node->operands[0];
  if (!carries_threefry_types(loop) || (*node->index != X && *node->index != Y))
    return NULL;
  td_node *const *start = loop->operands;
  td_graph *condition = loop->bodies[0];
  if (!starts_threefry(rewriter, start) || !is_threefry_turn(loop->bodies[1]) ||
      condition->results.items[0] !=
          td_build_with_number(condition, TD_OP_LT, condition->parameters.items[TURN], TURNS))
    return NULL;
  td_node *key = join_words(rewriter, start[KEY_0], start[KEY_1]);
  td_node *counter = join_words(rewriter, without_key(graph, start[X], start[KEY_0]),
                                without_key(graph, start[Y], start[KEY_1]));
  td_node *words = td_build_binary(graph, TD_OP_THREEFRY,
                                   td_build_broadcast(graph, key, &node->type, NULL), counter);
  if (*node->index == Y)
    words = td_build_with_number(graph, TD_OP_SHIFT_RIGHT_LOGICAL, words, 32);
  return td_build_convert(graph, words, TD_U32);
}
