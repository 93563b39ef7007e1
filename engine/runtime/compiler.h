/* A program with its bound weights, and the plans compiled from it: one for each set of input
 * shapes, least recently used first out. Callable from any thread. */
#ifndef TD_RUNTIME_COMPILER_H
#define TD_RUNTIME_COMPILER_H

#include "engine/runtime/plan.h"

/* A plan and what keeps it alive. */
typedef struct {
  const td_plan *plan;
  const td_tensor *key;
  size_t preferred_batch_size; /* the most requests that are worth running together */
  _Atomic uint64_t typical_ns; /* measured for one request; 0 until then */
  atomic_bool has_served;      /* see td_model_recent_inputs */
  atomic_size_t references;
  td_graph *owner;
} td_compiled;

td_compiled *td_compiled_retain(td_compiled *compiled);
void td_compiled_release(td_compiled *compiled); /* accepts NULL */

typedef struct td_compiler td_compiler;

/* Takes over program, whether it succeeds or not. A static program is compiled now, and then freed
 * together with the weights that its plan has no use for. */
td_compiler *td_compiler_create(const td_engine *engine, td_program *program,
                                const td_model_options *options, td_error *err);
void td_compiler_destroy(td_compiler *compiler);

/* Without the bound inputs. */
const td_signature *td_compiler_signature(const td_compiler *compiler);

bool td_compiler_has_loops(const td_compiler *compiler);

/* Checks the types of a request's inputs against the signature. */
TD_NODISCARD bool td_compiler_check_inputs(const td_compiler *compiler, const td_tensor *inputs,
                                           td_error *err);

/* A request's key is what decides its plan: its inputs' shapes, and the values of any small ones
 * that the program takes as sizes. A copy of it stands for the inputs in the functions below, and
 * takes td_compiler_key_size bytes. */
size_t td_compiler_key_size(const td_compiler *compiler);
void td_compiler_copy_key(const td_compiler *compiler, const td_tensor *inputs, td_tensor *key);
bool td_compiler_same_key(const td_compiler *compiler, const td_tensor *a, const td_tensor *b);

/* The plan for inputs that have been checked. The caller gets a reference. td_compiler_find never
 * waits for a compile, and gives NULL if it would take one. */
td_compiled *td_compiler_find(td_compiler *compiler, const td_tensor *inputs);
td_compiled *td_compiler_get(td_compiler *compiler, const td_tensor *inputs, td_error *err);

/* As td_model_recent_inputs. */
void td_compiler_recent_inputs(td_compiler *compiler, size_t most, td_inputs_visitor *visit,
                               void *context);

/* Puts the program's file name, and the error's line in it, before a message. */
void td_compiler_locate(const td_compiler *compiler, td_error *err);

#endif
