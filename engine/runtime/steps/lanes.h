/* Running a combiner or a comparator on many sets of scalars at once, each in a lane of its own.
 * Every op of the body is then one call of its kernel. */
#ifndef TD_RUNTIME_STEPS_LANES_H
#define TD_RUNTIME_STEPS_LANES_H

#include <string.h>

#include "engine/runtime/planner.h"
#include "engine/runtime/steps/block.h"

enum {
  TD_MOST_LANES = 128,
  TD_LANE_REGISTER_BYTES = TD_MOST_LANES * sizeof(double _Complex),
};

/* Values are numbered: first the body's parameters, then its other nodes. */
typedef struct {
  const void *constant; /* or NULL for an op */
  td_operation operation;
  size_t inputs[3];
} td_lane_instruction;

/* It lives in the plan's arena, and any number of threads may run it. */
typedef struct {
  size_t parameter_count, instruction_count;
  bool *is_read; /* for each parameter */
  td_lane_instruction *instructions;
  size_t *results;
  bool uses_reference;
} td_lane_program;

/* The body must be elementwise. */
TD_NODISCARD bool td_compile_lane_program(td_planner *planner, const td_graph *body,
                                          td_lane_program *program);

/* One thread's run of a program. The caller sets the values of the parameters, and may keep their
 * elements in the registers of the same numbers. */
typedef struct {
  const td_lane_program *program;
  char *registers;
  td_block_input *values;
} td_lanes;

/* The size is a multiple of TD_ALIGNMENT. */
size_t td_lanes_scratch_size(const td_lane_program *program);
td_lanes td_open_lanes(const td_lane_program *program, char *scratch);

void td_run_lanes(const td_lanes *lanes, size_t count);

static inline char *td_lane_register(const td_lanes *lanes, size_t value) {
  return lanes->registers + value * TD_LANE_REGISTER_BYTES;
}

static inline td_block_input td_lane_result(const td_lanes *lanes, size_t result) {
  return lanes->values[lanes->program->results[result]];
}

/* The common sizes are one move each. */
static inline void td_copy_lane(char *to, const char *from, size_t size) {
  if (size == sizeof(float))
    memcpy(to, from, sizeof(float));
  else if (size == sizeof(double))
    memcpy(to, from, sizeof(double));
  else
    memcpy(to, from, size);
}

#endif
