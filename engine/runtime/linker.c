#include "engine/runtime/linker.h"

#include <math.h>
#include <string.h>

enum { INSTRUCTION_NS = 2, STEP_START_NS = 100 };

/* Of instructions that call one another, which bounds the stack if those calls are not jumps. */
enum { LONGEST_CHAIN = 64 };

/* What the instructions of one run share. */
typedef struct td_linked_run {
  size_t unchecked_ns; /* the work that is thought to have been done since the last check */
  const td_frame *frame;
  uint64_t last_tick_ns;
  bool has_failed;
  td_error *err;
} td_linked_run;

/* ---- Instructions ---------------------------------------------------------------------------- */

static const td_instruction *fail(td_linked_run *run) {
  run->has_failed = true;
  return NULL;
}

static __attribute__((noinline)) const td_instruction *check_deadline(td_linked_run *run,
                                                                      const td_instruction *next) {
  run->unchecked_ns = 0;
  return td_check_deadline(run->frame, run->err) ? next : fail(run);
}

static const td_instruction *go_on_after(td_linked_run *run, size_t cost_ns,
                                         const td_instruction *next) {
  run->unchecked_ns += cost_ns;
  return run->unchecked_ns < TD_NS_PER_CLOCK_CHECK ? next : check_deadline(run, next);
}

static const td_instruction *call_step(const td_instruction *self) {
  td_linked_run *run = self->out;
  if (!td_run_step(self->in[0], self->in[1], run->err))
    return fail(run);
  return go_on_after(run, self->count, self + 1);
}

static const td_instruction *repeat(const td_instruction *self) {
  td_frame *body = (td_frame *)self->in[1];
  body->is_odd_iteration = !body->is_odd_iteration;
  return go_on_after(self->out, self->count, self->in[0]);
}

static const td_instruction *jump(const td_instruction *self) {
  return self->detail;
}

static const td_instruction *move_bytes(const td_instruction *self) {
  memcpy(self->out, self->in[0], self->count);
  return td_go_on(self);
}

/* Ends a step, which gets the time since the last one ended. */
static const td_instruction *tick(const td_instruction *self) {
  td_linked_run *run = self->out;
  td_step_time *time = (td_step_time *)self->detail;
  uint64_t now_ns = td_now_ns();
  time->total_ns += now_ns - run->last_tick_ns;
  time->runs++;
  run->last_tick_ns = now_ns;
  return td_go_on(self);
}

static const td_instruction *end_chain(const td_instruction *self) {
  return self + 1;
}

static const td_instruction *stop(const td_instruction *self) {
  (void)self;
  return NULL;
}

/* ---- Linking --------------------------------------------------------------------------------- */

static size_t whole_ns(double cost_ns) {
  return (size_t)fmin(cost_ns, TD_NS_PER_CLOCK_CHECK);
}

td_instruction *td_link(td_linker *linker, td_instruction instruction) {
  if (++linker->count % LONGEST_CHAIN == 0)
    *linker->next++ = (td_instruction){.run = end_chain};
  linker->cost_ns += INSTRUCTION_NS;
  *linker->next = instruction;
  return linker->next++;
}

size_t td_size_of_linked_data(size_t size) {
  return td_round_up(size, _Alignof(td_instruction));
}

void *td_link_data(td_linker *linker, size_t size) {
  linker->data -= td_size_of_linked_data(size);
  return linker->data;
}

/* Each step may also be followed by a tick. */
size_t td_size_of_linked_plan(const td_plan *plan) {
  size_t size = 0;
  for (size_t i = 0; i < plan->steps.count; i++) {
    const td_step *step = plan->steps.items[i];
    size +=
        (step->link ? step->link_size : td_size_of_instructions(1)) + td_size_of_instructions(1);
  }
  return size;
}

void td_link_plan(td_linker *linker, const td_plan *plan, const td_frame *frame) {
  for (size_t i = 0; i < plan->steps.count; i++) {
    const td_step *step = plan->steps.items[i];
    td_step_time *time = linker->times ? linker->times++ : NULL;
    if (step->link)
      step->link(step, frame, 0, linker);
    else
      td_link(linker, (td_instruction){call_step,
                                       linker->run,
                                       {step, frame},
                                       .count = whole_ns(STEP_START_NS + td_step_cost_ns(step))});
    if (time)
      td_link(linker, (td_instruction){tick, linker->run, .detail = time});
  }
}

/* A move of fixed size spares a call of memcpy, and that call's choice among sizes. */
static td_instruction_fn *choose_move(const td_instruction_kernels *kernels, size_t size) {
  size_t doublings = (size_t)__builtin_ctzll(size);
  size_t element = td_min(doublings, TD_ELEMENT_SIZE_COUNT - 1);
  bool fits = size == (size_t)1 << doublings && doublings - element < TD_WIDTH_COUNT;
  return fits ? kernels->moves[element][doublings - element] : move_bytes;
}

void td_link_move(td_linker *linker, void *to, const void *from, size_t size) {
  if (to == from || size == 0)
    return;
  linker->cost_ns += size / TD_BYTES_PER_NS;
  td_link(linker, (td_instruction){choose_move(linker->kernels, size), to, {from}, .count = size});
}

td_instruction *td_link_jump(td_linker *linker) {
  return td_link(linker, (td_instruction){.run = jump});
}

void td_link_loop_end(td_linker *linker, const td_instruction *start, td_frame *body,
                      size_t iteration_ns) {
  td_link(linker, (td_instruction){repeat, linker->run, {start, body}, .count = iteration_ns});
}

/* ---- Running --------------------------------------------------------------------------------- */

size_t td_size_of_program(const td_step *step) {
  size_t chains = step->link_size / sizeof(td_instruction) / LONGEST_CHAIN + 1;
  return step->link_size + td_size_of_instructions(chains + 1);
}

bool td_link_and_run(const td_step *step, const td_frame *frame, size_t request,
                     const td_instruction_kernels *kernels, void *memory, td_error *err) {
  td_linked_run run = {.frame = frame, .err = err};
  td_linker linker = {.next = memory,
                      .data = (char *)memory + td_size_of_program(step),
                      .kernels = kernels,
                      .run = &run,
                      .times = frame->inner_times};
  step->link(step, frame, request, &linker);
  td_link(&linker, (td_instruction){.run = stop});
  if (frame->inner_times)
    run.last_tick_ns = td_now_ns();
  for (const td_instruction *next = memory; next;)
    next = next->run(next);
  return !run.has_failed;
}
