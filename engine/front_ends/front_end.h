/* A front end reads one family of files as programs. To add one, fill in a td_front_end, declare it
 * below, and list it in program.c. Nothing after the core graph needs to know. */
#ifndef TD_FRONT_ENDS_FRONT_END_H
#define TD_FRONT_ENDS_FRONT_END_H

#include "engine/front_ends/program.h"

/* A file in memory. A front end borrows it only for the length of a call. */
typedef struct {
  const void *bytes;
  size_t size;
  td_program_options options; /* with every default filled in, except for entry and file_name */
} td_program_source;

/* options may be NULL. */
td_program_source td_program_source_of(const void *bytes, size_t size,
                                       const td_program_options *options);

/* The functions do what their td_program_ namesakes promise, and are callable from any thread.
 * They leave the file's name out of the errors that they return. */
typedef struct {
  td_program *(*read)(const td_program_source *source, td_error *err);
  bool (*read_tests)(const td_program_source *source, td_test_visitor *visit, void *context,
                     td_error *err);
  bool (*print)(const td_program_source *source, size_t max_elements, FILE *out, td_error *err);
  bool (*lower)(const td_program *program, td_graph *graph, td_node *const *arguments,
                td_error *err);
  void (*destroy)(td_program *program);
} td_front_end;

/* The first member of each front end's own kind of program, which owns what it points to. */
struct td_program {
  const td_front_end *front_end;
  const char *file_name;
  td_signature signature;
  bool *input_is_size; /* for each input of the signature */
};

extern const td_front_end td_mlir_front_end; /* engine/dialects/program.c */

#endif
