/* Compact programs. A loop or a branch, with all that is nested in it, runs as one flat list of
 * instructions. Linking makes that list once the frame is known, so that no iteration has to look
 * up an address, copy a frame or walk a plan.
 *
 * A step that has a link function becomes instructions. Any other is called by one.
 */
#ifndef TD_RUNTIME_LINKER_H
#define TD_RUNTIME_LINKER_H

#include "engine/kernels/instruction.h"
#include "engine/runtime/plan.h"

/* Fills a block of memory with instructions from its start, and with their data from its end. */
typedef struct td_linker {
  td_instruction *next;
  char *data;
  size_t count; /* of the instructions that were asked for */
  const td_instruction_kernels *kernels;
  struct td_linked_run *run;
  td_step_time *times; /* of the steps that are still to be linked; NULL unless they are timed */
  /* Roughly what the instructions so far take, apart from the steps that they call. A link function
   * adds what is more than a few nanoseconds for each. */
  size_t cost_ns;
} td_linker;

/* A step's link_size is a sum of these. */
static inline size_t td_size_of_instructions(size_t count) {
  return count * sizeof(td_instruction);
}
size_t td_size_of_linked_plan(const td_plan *plan);
size_t td_size_of_linked_data(size_t size);

/* Returns where the instruction was put, so that a jump can be aimed later. */
td_instruction *td_link(td_linker *linker, td_instruction instruction);

/* Uninitialised memory that lasts as long as the program does. */
void *td_link_data(td_linker *linker, size_t size);

/* The frame is for one request, and must last as long as the program. */
void td_link_plan(td_linker *linker, const td_plan *plan, const td_frame *frame);

/* At most one instruction each. A jump goes to its detail, and a loop's end goes back to its start
 * after it has seen to the deadline and to other jobs' turns. */
void td_link_move(td_linker *linker, void *to, const void *from, size_t size);
td_instruction *td_link_jump(td_linker *linker);
void td_link_loop_end(td_linker *linker, const td_instruction *start, td_frame *body,
                      size_t iteration_ns);

/* Links a step for one request into memory of td_size_of_program, and runs it. */
size_t td_size_of_program(const td_step *step);
TD_NODISCARD bool td_link_and_run(const td_step *step, const td_frame *frame, size_t request,
                                  const td_instruction_kernels *kernels, void *memory,
                                  td_error *err);

#endif
