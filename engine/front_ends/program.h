/* All that the runtime knows of a program, whatever file it came from: it has a signature, and it
 * lowers onto the core graph for concrete shapes.
 *
 * Threads: a program is constant once it has been read, so several lowerings may run at once.
 */
#ifndef TD_FRONT_ENDS_PROGRAM_H
#define TD_FRONT_ENDS_PROGRAM_H

#include "engine/graph/graph.h"

/* Lowers the program into graph, inlining calls and evaluating shape arithmetic.
 *
 * arguments has a node of graph for each input of the signature, of a type compatible with it: a
 * parameter, or a constant for a bound weight. One result is added to graph for each output.
 * After them comes one more for each axis of an output whose size depends on data, in order: an i64
 * vector that holds a td_output_cut. Errors carry a location, but not the file's name.
 */
TD_NODISCARD bool td_program_lower(const td_program *program, td_graph *graph,
                                   td_node *const *arguments, td_error *err);

/* Says that only the start of one axis of an output counts. */
typedef struct {
  int64_t output, axis, length;
} td_output_cut;

/* Whether a shape depends on the value of this input, which is then a few integers. Such an input
 * must be a constant when the program is lowered. */
bool td_program_input_is_size(const td_program *program, size_t input);

/* As given to td_program_read; may be NULL. Valid for as long as the program is. */
const char *td_program_file_name(const td_program *program);

#endif
