/* A plan: the steps that compute a graph for one set of input shapes.
 *
 * Every value in a plan has a leading axis of independent requests, whose length is chosen for
 * each run. A step either merges that axis into its rows or loops over it, so one plan serves all
 * batch sizes, and nothing that it does to one request depends on the others.
 *
 * Threads: a plan is immutable, and any number of threads may run it, each with its own frame.
 */
#ifndef TD_RUNTIME_PLAN_H
#define TD_RUNTIME_PLAN_H

#include "engine/graph/graph.h"
#include "engine/kernels/kernels.h"
#include "engine/passes/memory.h"

typedef enum {
  TD_IN_ARENA,
  TD_IN_PARAMETER,
  TD_IN_CONSTANT,
  TD_IN_BAND, /* only the rows that a thread is working on exist; see steps/chain.c */
} td_storage;

typedef struct td_buffer {
  td_storage storage;
  /* Its size and offset are for one request. Its last step is the last to read it, so a step with
   * several results need not write one whose life ends where it begins. */
  td_lifetime life;
  size_t parameter;
  size_t band, row_size; /* which of the frame's two bands it is in, and the bytes of a row */
  const void *constant;  /* shared by all requests */

  /* Only for planning. */
  bool read_only;
  bool is_movable; /* a register whose place is not final; see steps/compact/cells.c */
  size_t uses_in_last_step;
  /* On the planner's clock. written_at is 0 unless this is a register that one instruction fills,
   * and that instruction could write over its own operands. */
  size_t written_at, last_used_at;
  /* An input that the step which writes this buffer could safely write over. The planner lets it if
   * nothing needs that input afterwards, and owner is then the buffer whose memory both use. */
  struct td_buffer *in_place_input;
  struct td_buffer *owner;
} td_buffer;

/* What a profile finds of a step inside a loop or branch. */
typedef struct {
  uint64_t runs, total_ns;
} td_step_time;

/* The memory and threads of one run. */
typedef struct {
  size_t requests;
  void *
      *parameters; /* each holds all the requests' values, one after another. See td_plan.outputs */
  char *arena;     /* requests * arena_size bytes */
  char *scratch;   /* scratch_stride bytes for each of the pool's threads */
  size_t scratch_stride;
  td_pool *pool;
  const td_deadline *deadline; /* NULL for none */
  bool is_odd_iteration;       /* of the loop whose body this runs */
  char *bands;                 /* the memory of TD_IN_BAND buffers, while a chain runs */
  size_t band_rows[2];         /* the first row that each band holds, counted over all requests */
  td_step_time *inner_times;   /* for the steps inside the one that runs; NULL unless profiling */
} td_frame;

static inline char *td_address(const td_frame *frame, const td_buffer *buffer, size_t request) {
  if (buffer->storage == TD_IN_CONSTANT)
    return (char *)buffer->constant;
  if (buffer->storage == TD_IN_BAND) /* where row 0 would be, if there were room for it */
    return frame->bands + (ptrdiff_t)(buffer->life.offset + request * buffer->life.size -
                                      frame->band_rows[buffer->band] * buffer->row_size);
  char *first = buffer->storage == TD_IN_ARENA
                    ? frame->arena + buffer->life.offset * frame->requests
                    : frame->parameters[buffer->parameter];
  return first + request * buffer->life.size;
}

static inline char *td_scratch(const td_frame *frame, size_t thread_index) {
  return frame->scratch + thread_index * frame->scratch_stride;
}

/* A dense value somewhere in a buffer. */
typedef struct {
  td_buffer *buffer;
  size_t offset; /* in bytes */
  td_type type;
} td_slot;

static inline char *td_slot_address(const td_frame *frame, const td_slot *slot, size_t request) {
  return td_address(frame, slot->buffer, request) + slot->offset;
}

struct td_linker;

/* The first member of each kind of step. */
typedef struct td_step {
  bool (*run)(const struct td_step *step, const td_frame *frame, td_error *err);
  const char *kernel;
  td_origin origin;
  bool is_reference;
  double flops, bytes; /* for one request */
  td_slot output;      /* only for reports; its buffer is NULL unless the step completes a value */
  bool flushes_subnormals; /* in the tasks that it gives to td_run_tasks */

  /* If it has a link function, then inside a loop or branch it becomes instructions, which take at
   * most link_size bytes. See linker.h. */
  void (*link)(const struct td_step *step, const td_frame *frame, size_t request,
               struct td_linker *linker);
  size_t link_size;
  const struct td_plan *const *bodies; /* of a loop or branch */
  size_t body_count;
} td_step;

enum { TD_BYTES_PER_NS = 40 }; /* roughly, for one core */

/* Reading the clock costs as much as a small step, so it waits until this much work has passed. */
enum { TD_NS_PER_CLOCK_CHECK = 20000 };

/* A rough time for one request on one core: enough to choose whether to use threads or to batch. */
static inline double td_step_cost_ns(const td_step *step) {
  return step->flops / (step->is_reference ? 0.5 : 100) + step->bytes / TD_BYTES_PER_NS;
}

/* Runs all of a step's tasks as td_pool_for does, on the pool that td_pool_for_step gives. A long
 * step checks the deadline as it goes. */
TD_NODISCARD bool td_run_tasks(const td_step *step, const td_frame *frame, size_t count,
                               td_task_fn *task, void *context, td_error *err);

/* The pool, if the step is long enough to gain from waking its threads; else NULL. */
static inline td_pool *td_pool_for_step(const td_step *step, const td_frame *frame) {
  return td_step_cost_ns(step) * (double)frame->requests > 4000 ? frame->pool : NULL;
}

typedef struct td_plan {
  TD_LIST(td_step *) steps;
  td_slot *parameters, *results;
  size_t parameter_count, result_count;
  /* For each result: its buffer if that lies outside the arena, so that a lone request's output can
   * be computed in place; else NULL. A frame has their addresses after its parameters'. The array
   * is NULL in a nested plan. */
  td_buffer **outputs;
  size_t arena_size;            /* for each request */
  size_t scratch_size;          /* for each thread */
  size_t weight_bytes;          /* that a run streams through, however many requests it has */
  bool has_loops, has_branches; /* either makes its time depend on its inputs */
  bool has_library_steps;       /* whose costs are not known */
} td_plan;

/* Leaves the results in their slots. options may be NULL. */
TD_NODISCARD bool td_plan_run(const td_plan *plan, const td_frame *frame,
                              const td_run_options *options, td_error *err);

/* Runs one step, and gives an error that step's location. */
TD_NODISCARD bool td_run_step(const td_step *step, const td_frame *frame, td_error *err);

/* Lets other jobs have their turn, and then fails if the frame's deadline has passed. A step that
 * takes long outside td_run_tasks calls this every millisecond or so. */
TD_NODISCARD bool td_check_deadline(const td_frame *frame, td_error *err);

/* Fills in that error, and returns false. */
bool td_fail_past_deadline(td_location location, td_error *err);

/* The bytes that td_frame_in needs, for a plan whose parameters the frame is to hold too. The
 * outputs come last, and need no room if they are all given other addresses. */
size_t td_frame_size(const td_plan *plan, size_t requests, const td_pool *pool);
size_t td_frame_size_without_outputs(const td_plan *plan, size_t requests, const td_pool *pool);
td_frame td_frame_in(void *memory, const td_plan *plan, size_t requests, td_pool *pool);

#endif
