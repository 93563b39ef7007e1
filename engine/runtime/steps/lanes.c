#include "engine/runtime/steps/lanes.h"

/* ---- Running --------------------------------------------------------------------------------- */

static size_t count_values(const td_lane_program *program) {
  return program->parameter_count + program->instruction_count;
}

size_t td_lanes_scratch_size(const td_lane_program *program) {
  return td_round_up(count_values(program) * (TD_LANE_REGISTER_BYTES + sizeof(td_block_input)),
                     TD_ALIGNMENT);
}

td_lanes td_open_lanes(const td_lane_program *program, char *scratch) {
  size_t count = count_values(program);
  td_lanes lanes = {program, scratch, (td_block_input *)(scratch + count * TD_LANE_REGISTER_BYTES)};
  for (size_t value = 0; value < count; value++)
    lanes.values[value] = (td_block_input){.data = td_lane_register(&lanes, value)};
  for (size_t i = 0; i < program->instruction_count; i++)
    if (program->instructions[i].constant)
      lanes.values[program->parameter_count + i] =
          (td_block_input){program->instructions[i].constant, .splat = true};
  return lanes;
}

void td_run_lanes(const td_lanes *lanes, size_t count) {
  const td_lane_program *program = lanes->program;
  for (size_t i = 0; i < program->instruction_count; i++) {
    const td_lane_instruction *next = &program->instructions[i];
    if (next->constant)
      continue;
    /* An input that the op does not have is value 0, and is ignored. */
    td_block_call block = {.rows = 1,
                           .columns = count,
                           .out = td_lane_register(lanes, program->parameter_count + i),
                           .out_stride = 0,
                           .in = {lanes->values[next->inputs[0]], lanes->values[next->inputs[1]],
                                  lanes->values[next->inputs[2]]}};
    td_operate(&next->operation, &block);
  }
}

/* ---- Compiling ------------------------------------------------------------------------------- */

typedef struct {
  td_planner *planner;
  td_lane_program *program;
  td_nodes nodes;
  size_t *numbers; /* of each of those nodes' values */
} compiler;

static size_t number_of(const compiler *c, const td_node *node) {
  return c->numbers[td_position_in(&c->nodes, node)];
}

static bool compile_node(const compiler *c, size_t position) {
  td_lane_program *program = c->program;
  td_node *node = c->nodes.items[position];
  if (node->kind == TD_NODE_PARAMETER) {
    c->numbers[position] = (size_t)*node->index;
    program->is_read[*node->index] = true;
    return true;
  }
  c->numbers[position] = count_values(program);
  td_lane_instruction *made = &program->instructions[program->instruction_count++];
  if (node->kind == TD_NODE_CONSTANT) {
    const td_buffer *buffer = td_plan_read_source(c->planner, node);
    made->constant = buffer ? buffer->constant : NULL;
    return buffer != NULL;
  }
  td_dtype from = node->operands[node->op == TD_OP_SELECT]->type.dtype;
  made->operation = td_operation_for(c->planner->target->kernels, node->op, from, node->type.dtype);
  for (size_t i = 0; i < node->operand_count; i++)
    made->inputs[i] = number_of(c, node->operands[i]);
  program->uses_reference |= !made->operation.kernel;
  return true;
}

bool td_compile_lane_program(td_planner *planner, const td_graph *body, td_lane_program *program) {
  compiler c = {.planner = planner, .program = program};
  td_error *err = planner->err;
  if (!td_graph_list(&planner->temporary, body, &c.nodes, err))
    return false;
  c.numbers = TD_NEW(&planner->temporary, size_t, c.nodes.count, err);
  *program = (td_lane_program){.parameter_count = body->parameters.count,
                               .is_read = TD_NEW(planner->arena, bool, body->parameters.count, err),
                               .instructions =
                                   TD_NEW(planner->arena, td_lane_instruction, c.nodes.count, err),
                               .results = TD_NEW(planner->arena, size_t, body->results.count, err)};
  if (!c.numbers || !program->is_read || !program->instructions || !program->results)
    return false;
  for (size_t i = 0; i < c.nodes.count; i++)
    if (!compile_node(&c, i))
      return false;
  for (size_t i = 0; i < body->results.count; i++)
    program->results[i] = number_of(&c, body->results.items[i]);
  return true;
}
