/* The step that holds instructions. It is only ever linked, never run on its own. */
#include "engine/runtime/linker.h"
#include "engine/runtime/steps/compact/compact.h"

typedef struct {
  td_step step;
  TD_LIST(td_unlinked) instructions;
  double most_flops; /* of one node, after which the step is named */
} compact_step;

static char *address_of(const td_frame *frame, td_cell cell) {
  return cell.buffer ? td_address(frame, cell.buffer, 0) + cell.offset : NULL;
}

static void link_instructions(const td_step *base, const td_frame *frame, size_t request,
                              td_linker *linker) {
  (void)request;
  const compact_step *step = (const compact_step *)base;
  linker->cost_ns += (size_t)td_step_cost_ns(base);
  for (size_t i = 0; i < step->instructions.count; i++) {
    const td_unlinked *unlinked = &step->instructions.items[i];
    td_instruction *linked =
        td_link(linker, (td_instruction){unlinked->run, address_of(frame, unlinked->out),
                                         .detail = unlinked->detail});
    for (size_t j = 0; j < TD_COUNT_OF(linked->in); j++)
      linked->in[j] = address_of(frame, unlinked->in[j]);
  }
}

static compact_step *last_step_if_compact(const td_planner *planner) {
  size_t count = planner->plan->steps.count;
  td_step *last = count ? planner->plan->steps.items[count - 1] : NULL;
  return last && last->link == link_instructions ? (compact_step *)last : NULL;
}

static compact_step *open_step(td_planner *planner) {
  compact_step *step = last_step_if_compact(planner);
  if (step)
    return step;
  step = TD_NEW(planner->arena, compact_step, 1, planner->err);
  if (!step)
    return NULL;
  step->step = (td_step){.kernel = "compact", .link = link_instructions};
  return td_plan_add(planner, &step->step) ? step : NULL;
}

bool td_emit(td_planner *planner, td_unlinked instruction) {
  td_buffers declared = td_plan_suspend(planner);
  compact_step *step = instruction.out.buffer ? open_step(planner) : NULL;
  planner->touched = declared;
  if (!step)
    return false;
  planner->clock++;
  for (size_t i = 0; i < TD_COUNT_OF(instruction.in); i++)
    if (instruction.in[i].buffer)
      td_plan_read_in_last_step(planner, instruction.in[i].buffer);
  step->step.link_size += td_size_of_instructions(1);
  return TD_PUSH(planner->arena, &step->instructions, instruction, planner->err);
}

void td_count_emitted(td_planner *planner, const td_node *node, double flops, bool is_reference) {
  compact_step *step = last_step_if_compact(planner);
  if (!step)
    return;
  step->step.flops += flops;
  step->step.is_reference |= is_reference;
  if (flops >= step->most_flops) {
    step->most_flops = flops;
    step->step.origin = node->origin;
  }
}
