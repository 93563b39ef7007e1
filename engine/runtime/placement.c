/* Says where in memory each buffer of a finished plan lies. */
#include "engine/runtime/planner.h"

/* The step that writes buffer must be the last to use input, and must use it in only one way. */
static bool can_overwrite(const td_buffer *buffer, const td_buffer *input) {
  return input && !input->read_only && input->life.size == buffer->life.size &&
         input->life.last == buffer->life.first && input->uses_in_last_step == 1;
}

/* An input that is itself written in place passes on its owner. */
static td_buffer *owner_of(td_buffer *buffer) {
  return buffer->owner ? buffer->owner : buffer;
}

/* Takes out of the arena each result that is a whole buffer, together with those that it
 * overwrites. */
static bool set_outputs_apart(td_planner *planner) {
  td_plan *plan = planner->plan;
  plan->outputs = TD_NEW(planner->arena, td_buffer *, plan->result_count, planner->err);
  for (size_t i = 0; plan->outputs && i < plan->result_count; i++) {
    td_buffer *buffer = owner_of(plan->results[i].buffer);
    if (buffer->storage != TD_IN_ARENA ||
        buffer->life.size != td_type_bytes(&plan->results[i].type))
      continue;
    buffer->storage = TD_IN_PARAMETER;
    buffer->parameter = plan->parameter_count + i;
    plan->outputs[i] = buffer;
  }
  return plan->outputs != NULL;
}

/* Gives each buffer its offset in the arena, or the place of the input that it overwrites. */
static bool place_in_arena(td_planner *planner) {
  size_t count = planner->created.count;
  td_buffer **buffers = planner->created.items;
  td_lifetime **lifetimes = TD_NEW(&planner->temporary, td_lifetime *, count, planner->err);
  if (!lifetimes)
    return false;
  for (size_t i = 0; i < count; i++)
    if (can_overwrite(buffers[i], buffers[i]->in_place_input))
      buffers[i]->owner = owner_of(buffers[i]->in_place_input);
  if (!planner->is_nested && !set_outputs_apart(planner))
    return false;
  size_t separate = 0;
  for (size_t i = 0; i < count; i++)
    if (buffers[i]->owner) {
      buffers[i]->owner->life.last = buffers[i]->life.last;
      buffers[i]->owner->last_used_at = buffers[i]->last_used_at;
    } else if (buffers[i]->storage == TD_IN_ARENA) {
      lifetimes[separate++] = &buffers[i]->life;
    }
  if (!td_plan_memory(lifetimes, separate, &planner->plan->arena_size, planner->err))
    return false;
  size_t registers = td_round_up(planner->register_bytes, TD_ALIGNMENT);
  planner->plan->arena_size += registers;
  for (size_t i = 0; i < separate; i++)
    lifetimes[i]->offset += registers;
  for (size_t i = 0; i < count; i++)
    if (buffers[i]->owner)
      *buffers[i] = *buffers[i]->owner;
  return true;
}

/* The instruction that computes a carried value's next value writes it over the old one, if nothing
 * needs that afterwards. */
static void carry_in_place(const td_planner *planner) {
  const td_plan *plan = planner->plan;
  for (size_t i = 0; i < planner->writable; i++) {
    td_buffer *next = plan->results[i].buffer;
    const td_buffer *old = plan->parameters[i].buffer;
    if (next->written_at && old->last_used_at <= next->written_at && old->life.last != SIZE_MAX &&
        next->life.size == old->life.size)
      *next = *old;
  }
}

bool td_place_buffers(td_planner *planner) {
  if (!place_in_arena(planner))
    return false;
  carry_in_place(planner);
  return true;
}
