/* A program with weights bound to some of its inputs. The others are what a request brings.
 *
 * Threads: one thread at a time may lower it. Others may meanwhile check inputs, and read the
 * fields that are marked as constant. */
#ifndef TD_RUNTIME_BOUND_PROGRAM_H
#define TD_RUNTIME_BOUND_PROGRAM_H

#include "engine/front_ends/program.h"
#include "engine/runtime/plan_key.h"

typedef struct {
  td_type type;
  td_weight *weight; /* NULL for an input that requests bring */
} td_bound_weight;

typedef struct {
  /* Constant. They are copies, and so outlive the program. */
  td_signature signature; /* without the bound inputs */
  const char *file_name;  /* may be NULL */
  td_plan_key_layout key_layout;
  bool is_static; /* every request has the same key */

  td_program *program;      /* NULL once a static one has been lowered */
  td_bound_weight *weights; /* for each of the program's inputs */
  td_arena arena;
} td_bound_program;

/* Binds the weights of options, as td_model_create describes. bound takes over program, and the
 * caller frees bound, whether this succeeds or not. */
TD_NODISCARD bool td_bind_program(td_bound_program *bound, td_program *program,
                                  const td_model_options *options, td_error *err);
void td_bound_program_free(td_bound_program *bound);

/* Checks the types of a request's inputs against the signature. */
TD_NODISCARD bool td_check_inputs(const td_bound_program *bound, const td_tensor *inputs,
                                  td_error *err);

/* Lowers it for a key from td_plan_key_copy into an empty graph, which gets a parameter for each
 * input. A static program can be lowered only once. It then leaves its weights to the graph alone,
 * so that each can be freed as soon as it is packed. Any other shares them with the graph. */
TD_NODISCARD bool td_lower_for_key(td_bound_program *bound, const td_tensor *key, td_graph *graph,
                                   td_error *err);

#endif
