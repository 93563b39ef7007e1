/* Finding, in a vector program, the instructions that one kernel can do together. */
#include "engine/runtime/steps/map.h"

typedef struct {
  td_map_instruction *program;
  size_t *uses; /* of each instruction, and 0 for one that has been joined to its user */
} joiner;

static bool applies(const td_map_instruction *instruction, td_scalar_op op, td_dtype dtype) {
  return instruction->action == TD_MAP_APPLY && !instruction->per_row && !instruction->is_joined &&
         instruction->operation.op == op &&
         td_kernel_type(op, instruction->operation.from) == dtype;
}

static bool commutes(td_scalar_op op) {
  return op == TD_OP_ADD || op == TD_OP_MULTIPLY || op == TD_OP_MIN || op == TD_OP_AND ||
         op == TD_OP_OR || op == TD_OP_XOR;
}

/* Whether the compound's first `count` ops lead to instruction `last`. If so, appends their inputs
 * to joined and their instructions to links. */
static bool match(const joiner *j, const td_compound_kernel *compound, size_t count, size_t last,
                  td_map_instruction *joined, size_t *links) {
  const td_map_instruction *link = &j->program[last];
  td_scalar_op op = compound->ops[count - 1];
  if (!applies(link, op, count == 1 ? compound->from : td_working_type(compound)))
    return false;
  links[count - 1] = last;
  size_t sides = commutes(op) ? 2 : 1; /* on which the chain may arrive */
  for (size_t side = 0; side < sides; side++) {
    size_t earlier = link->inputs[side];
    if (count == 1)
      joined->inputs[joined->input_count++] = earlier;
    else if (j->uses[earlier] > 1 || !match(j, compound, count - 1, earlier, joined, links))
      continue;
    if (link->input_count == 2)
      joined->inputs[joined->input_count++] = link->inputs[1 - side];
    return true;
  }
  return false;
}

static bool join_at(const joiner *j, const td_compound_kernel *compound, size_t last) {
  td_map_instruction joined = j->program[last];
  size_t links[TD_COUNT_OF(compound->ops)];
  joined.input_count = 0;
  if (!match(j, compound, compound->op_count, last, &joined, links) ||
      td_kernel_type(joined.operation.op, joined.operation.to) != compound->to)
    return false;
  joined.is_joined = true;
  joined.operation.kernel = compound->run;
  joined.operation.arity = joined.input_count;
  joined.operation.input_sizes[0] = td_dtype_size(compound->from);
  j->program[last] = joined;
  for (size_t i = 0; i + 1 < compound->op_count; i++)
    j->uses[links[i]] = 0;
  return true;
}

/* Removes the instructions that have no use any more, and returns how many are left. On the
 * way, each entry of uses is replaced by its instruction's index in the shorter program. */
static size_t close_gaps(const joiner *j, size_t count) {
  size_t kept = 0;
  for (size_t i = 0; i < count; i++) {
    if (!j->uses[i])
      continue;
    td_map_instruction moved = j->program[i];
    for (size_t input = 0; input < TD_COUNT_OF(moved.inputs); input++)
      moved.inputs[input] = input < moved.input_count ? j->uses[moved.inputs[input]] : 0;
    j->uses[i] = kept;
    j->program[kept++] = moved;
  }
  return kept;
}

/* Only by instructions that are used themselves. */
static void count_uses(const joiner *j, size_t count) {
  for (size_t i = 0; i < count; i++)
    j->uses[i] = j->program[i].out != NULL;
  for (size_t i = count; i-- > 0;)
    for (size_t input = 0; j->uses[i] && input < j->program[i].input_count; input++)
      j->uses[j->program[i].inputs[input]]++;
}

/* Both searches go from the last instruction to the first, so that the longest match wins. */
bool td_join_instructions(td_map *map, td_arena *arena, td_error *err) {
  size_t count = map->program.count;
  joiner j = {map->program.items, TD_NEW(arena, size_t, count, err)};
  if (!j.uses)
    return false;
  count_uses(&j, count);
  for (size_t i = count; i-- > 0;)
    if (j.uses[i] && td_match_formula(map, j.uses, i))
      count_uses(&j, count);
  for (size_t i = count; i-- > 0;) {
    if (j.uses[i] == 0)
      continue;
    for (const td_compound_kernel *compound = map->kernels->compounds; compound->run; compound++)
      if (join_at(&j, compound, i))
        break;
  }
  map->program.count = close_gaps(&j, count);
  return true;
}
