/* Hands each file, and then each program, to its front end. */
#include "engine/base/deadline.h"
#include "engine/base/error.h"
#include "engine/front_ends/front_end.h"

enum { DEFAULT_MAX_NESTING = 200, DEFAULT_MAX_OPS = 2000000 };

/* A file goes to the first row that recognises it. */
typedef struct {
  bool (*recognises)(const void *bytes, size_t size); /* NULL for the last, which takes the rest */
  const td_front_end *front_end;
} front_end_row;

static const front_end_row front_ends[] = {
    {NULL, &td_mlir_front_end}, /* last, since MLIR text has no mark of its own */
};

static const td_front_end *front_end_for(const td_program_source *source) {
  const front_end_row *row = front_ends;
  while (row->recognises && !row->recognises(source->bytes, source->size))
    row++;
  return row->front_end;
}

td_program_source td_program_source_of(const void *bytes, size_t size,
                                       const td_program_options *options) {
  td_program_options chosen = options ? *options : (td_program_options){0};
  if (!chosen.max_nesting)
    chosen.max_nesting = DEFAULT_MAX_NESTING;
  if (!chosen.max_ops)
    chosen.max_ops = DEFAULT_MAX_OPS;
  chosen.verify_timeout_ms = td_compile_timeout_ms(chosen.verify_timeout_ms);
  return (td_program_source){bytes, size, chosen};
}

td_program *td_program_read(const void *bytes, size_t size, const td_program_options *options,
                            td_error *err) {
  td_program_source source = td_program_source_of(bytes, size, options);
  td_program *program = front_end_for(&source)->read(&source, err);
  if (!program)
    td_error_in_file(err, source.options.file_name);
  return program;
}

bool td_program_read_tests(const void *bytes, size_t size, const td_program_options *options,
                           td_test_visitor *visit, void *context, td_error *err) {
  td_program_source source = td_program_source_of(bytes, size, options);
  bool ok = front_end_for(&source)->read_tests(&source, visit, context, err);
  if (!ok)
    td_error_in_file(err, source.options.file_name);
  return ok;
}

bool td_program_print(const void *bytes, size_t size, const td_program_options *options,
                      size_t max_elements, FILE *out, td_error *err) {
  td_program_source source = td_program_source_of(bytes, size, options);
  bool ok = front_end_for(&source)->print(&source, max_elements, out, err);
  if (!ok)
    td_error_in_file(err, source.options.file_name);
  return ok;
}

bool td_program_lower(const td_program *program, td_graph *graph, td_node *const *arguments,
                      td_error *err) {
  return program->front_end->lower(program, graph, arguments, err);
}

void td_program_destroy(td_program *program) {
  if (program)
    program->front_end->destroy(program);
}

const td_signature *td_program_signature(const td_program *program) {
  return &program->signature;
}

const char *td_program_file_name(const td_program *program) {
  return program->file_name;
}

bool td_program_input_is_size(const td_program *program, size_t input) {
  return program->input_is_size[input];
}
