#include "engine/runtime/steps/combiner.h"

#include <string.h>

#include "engine/base/fill.h"
#include "engine/passes/rewrite.h"

enum {
  REGISTER_BYTES = TD_COMBINER_LANES * 16,
  LONGEST_BODY = 256, /* nodes, which bound the scratch and a task's time */
  SLOT_BITS = 10,
};

/* ---- Running --------------------------------------------------------------------------------- */

static char *register_at(const td_combining *combining, size_t index) {
  return combining->registers + index * REGISTER_BYTES;
}

void td_load_combiner_constants(const td_combining *combining) {
  for (size_t i = 0; i < combining->combiner->constants.count; i++) {
    const td_combiner_constant *constant = &combining->combiner->constants.items[i];
    td_fill_elements(register_at(combining, constant->output), TD_COMBINER_LANES, constant->element,
                     constant->size);
  }
}

/* Some columns of some of a block's runs, which fit in a register. */
typedef struct {
  const td_runs *runs;
  size_t first, count, column, width;
} run_part;

static char *start_of(const td_combining *combining, const run_part *part, const td_slot *slot,
                      td_side side) {
  return td_slot_address(combining->frame, slot, combining->request) +
         (part->runs->bases[side] + (int64_t)part->column) * td_dtypes[slot->type.dtype].size;
}

static void load(const td_combining *combining, const run_part *part, const td_slot *slot,
                 td_side side, size_t into) {
  td_move_fn *copy = td_find_copy(combining->combiner->kernels, slot->type.dtype);
  copy(&(td_moves){.count = part->count,
                   .width = part->width,
                   .to = register_at(combining, into),
                   .from = start_of(combining, part, slot, side),
                   .to_offsets = combining->combiner->packed,
                   .from_offsets = part->runs->offsets[side] + part->first});
}

static void store(const td_combining *combining, const run_part *part, size_t target) {
  const td_slot *slot = &combining->targets[target];
  td_move_fn *copy = td_find_copy(combining->combiner->kernels, slot->type.dtype);
  copy(&(td_moves){.count = part->count,
                   .width = part->width,
                   .to = start_of(combining, part, slot, TD_TO),
                   .from = register_at(combining, combining->combiner->results[target]),
                   .to_offsets = part->runs->offsets[TD_TO] + part->first,
                   .from_offsets = combining->combiner->packed});
}

static void combine_part(const td_combining *combining, const run_part *part) {
  const td_combiner *combiner = combining->combiner;
  for (size_t i = 0; i < combiner->target_count; i++) {
    load(combining, part, &combining->targets[i], TD_TO, i);
    load(combining, part, &combining->updates[i], TD_FROM, combiner->target_count + i);
  }
  for (size_t i = 0; i < combiner->ops.count; i++) {
    const td_register_op *op = &combiner->ops.items[i];
    td_block_call block = {
        .rows = 1, .columns = part->count * part->width, .out = register_at(combining, op->output)};
    for (size_t j = 0; j < op->operation.arity; j++)
      block.in[j].data = register_at(combining, op->inputs[j]);
    td_operate(&op->operation, &block);
  }
  for (size_t i = 0; i < combiner->target_count; i++)
    store(combining, part, i);
}

/* How many offsets from `first` on differ from each other. slots is a hash table of positions plus
 * one, in which those before `first` count as free. */
static size_t count_distinct(const int32_t *offsets, size_t first, size_t end, uint16_t *slots) {
  for (size_t i = first; i < end; i++) {
    uint32_t slot = (uint32_t)offsets[i] * 2654435761U >> (32 - SLOT_BITS);
    for (; slots[slot] > first; slot = (slot + 1) % (1U << SLOT_BITS))
      if (offsets[slots[slot] - 1] == offsets[i])
        return i - first;
    slots[slot] = (uint16_t)(i + 1);
  }
  return end - first;
}

void td_combine_runs(const td_walk *walk, const td_runs *runs, const void *context) {
  uint16_t slots[1 << SLOT_BITS] = {0};
  bool overlap = walk->transfer->windows_overlap && walk->width > 1;
  size_t most = overlap ? 1 : td_max(TD_COMBINER_LANES / walk->width, 1);
  for (run_part part = {.runs = runs}; part.first < runs->count; part.first += part.count) {
    size_t end = td_min(part.first + most, runs->count);
    part.count = count_distinct(runs->offsets[TD_TO], part.first, end, slots);
    for (part.column = 0; part.column < walk->width; part.column += part.width) {
      part.width = td_min(walk->width - part.column, TD_COMBINER_LANES);
      combine_part(context, &part);
    }
  }
}

/* ---- Planning -------------------------------------------------------------------------------- */

bool td_can_plan_combiner(const td_graph *body) {
  td_arena arena = {0};
  td_nodes nodes;
  bool is_short =
      td_graph_list(&arena, body, &nodes, &(td_error){0}) && nodes.count <= LONGEST_BODY;
  td_arena_free(&arena);
  return is_short && td_is_scalar_body(body);
}

/* Leaves the register of the result in call->output. */
static bool emit(td_planner *planner, td_combiner *combiner, td_register_op *call) {
  call->output = combiner->register_count++;
  combiner->is_reference |= !call->operation.kernel;
  return TD_PUSH(planner->arena, &combiner->ops, *call, planner->err);
}

static bool emit_conversion(td_planner *planner, td_combiner *combiner, td_dtype from, td_dtype to,
                            size_t *value) {
  td_register_op call = {td_operation_for(combiner->kernels, TD_OP_CONVERT, from, to),
                         .inputs = {*value}};
  bool ok = emit(planner, combiner, &call);
  *value = call.output;
  return ok;
}

/* The expand pass leaves a narrow float op on two parameters as it is, for others to recognise. */
static bool emit_in_f32(td_planner *planner, td_combiner *combiner, td_register_op *call) {
  td_dtype narrow = call->operation.from;
  call->operation = td_operation_for(combiner->kernels, call->operation.op, TD_F32, TD_F32);
  return emit_conversion(planner, combiner, narrow, TD_F32, &call->inputs[0]) &&
         emit_conversion(planner, combiner, narrow, TD_F32, &call->inputs[1]) &&
         emit(planner, combiner, call) &&
         emit_conversion(planner, combiner, TD_F32, narrow, &call->output);
}

/* Sets the register of nodes->items[index], given those of the nodes before it. */
static bool compile_node(td_planner *planner, td_combiner *combiner, const td_nodes *nodes,
                         size_t index, size_t *registers) {
  const td_node *node = nodes->items[index];
  td_dtype dtype = node->type.dtype;
  if (node->kind == TD_NODE_PARAMETER) {
    registers[index] = (size_t)*node->index;
    return true;
  }
  if (node->kind == TD_NODE_CONSTANT) {
    td_combiner_constant constant = {.size = td_dtype_size(dtype)};
    const void *element = td_read_constant(node, &planner->temporary, planner->err);
    if (!element)
      return false;
    memcpy(constant.element, element, constant.size);
    registers[index] = constant.output = combiner->register_count++;
    return TD_PUSH(planner->arena, &combiner->constants, constant, planner->err);
  }
  td_dtype from = node->operands[node->op == TD_OP_SELECT]->type.dtype;
  td_register_op call = {.operation = td_operation_for(combiner->kernels, node->op, from, dtype)};
  for (size_t i = 0; i < node->operand_count; i++)
    call.inputs[i] = registers[td_position_in(nodes, node->operands[i])];
  bool widens = !call.operation.kernel && (dtype == TD_F16 || dtype == TD_BF16) &&
                node->operand_count == 2 && node->op != TD_OP_NEXT_AFTER;
  bool ok = widens ? emit_in_f32(planner, combiner, &call) : emit(planner, combiner, &call);
  registers[index] = call.output;
  return ok;
}

const td_combiner *td_plan_combiner(td_planner *planner, const td_node *scatter, size_t width) {
  const td_graph *body = scatter->bodies[0];
  size_t count = scatter->result_count;
  td_combiner *combiner = TD_NEW(planner->arena, td_combiner, 1, planner->err);
  size_t *results = TD_NEW(planner->arena, size_t, count, planner->err);
  td_nodes nodes;
  if (!combiner || !results || !td_graph_list(&planner->temporary, body, &nodes, planner->err))
    return NULL;
  *combiner = (td_combiner){.kernels = planner->target->kernels,
                            .register_count = 2 * count,
                            .target_count = count,
                            .results = results};
  size_t registers[LONGEST_BODY];
  for (size_t i = 0; i < nodes.count; i++)
    if (!compile_node(planner, combiner, &nodes, i, registers))
      return NULL;
  for (size_t i = 0; i < count; i++)
    results[i] = registers[td_position_in(&nodes, body->results.items[i])];
  for (size_t i = 0; i < TD_COMBINER_LANES / width; i++)
    combiner->packed[i] = (int32_t)(i * width);
  td_plan_scratch(planner, combiner->register_count * REGISTER_BYTES);
  return combiner;
}
