/* The MLIR front end: from a module to a verified program with an entry point. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/dialects/foreign.h"
#include "engine/dialects/lowering.h"
#include "engine/mlir/print.h"

/* ---- The entry point ------------------------------------------------------------------------- */

static bool is_public(const td_op *function) {
  const char *visibility = td_attr_text(td_op_attr(function, "sym_visibility"));
  return !visibility || strcmp(visibility, "public") == 0;
}

static bool index_symbols(td_mlir_program *program, const td_block *top, td_error *err) {
  for (size_t i = 0; i < top->ops.count; i++) {
    td_op *op = top->ops.items[i];
    const char *name = td_symbol_name(op);
    /* No call reaches it, so it would be skipped in silence. */
    if (strcmp(op->name, "util.initializer") == 0)
      return td_fail_at(err, TD_UNSUPPORTED, op->location, "unsupported op %s", op->name);
    if (name && td_table_get(&program->symbols, name, strlen(name)))
      return td_fail_at(err, TD_INVALID, op->location, "@%.100s is defined twice", name);
    if (name &&
        !td_table_put(&program->symbols, &program->module.arena, name, strlen(name), op, err))
      return false;
  }
  return true;
}

/* Returns the public functions' names, for a message. Also counts them, and finds the last. */
static td_short_text list_public(const td_block *top, size_t *count, const td_op **last) {
  td_short_text names = {0};
  *count = 0;
  for (size_t i = 0; i < top->ops.count; i++) {
    const td_op *op = top->ops.items[i];
    if (!td_is_function(op) || !is_public(op))
      continue;
    size_t used = strlen(names.text);
    snprintf(names.text + used, sizeof names.text - used, "%s@%s", used ? ", " : "",
             td_symbol_name(op));
    ++*count;
    *last = op;
  }
  return names;
}

static bool explain_no_function(const td_block *top, td_error *err) {
  for (size_t i = 0; i < top->ops.count; i++) {
    const td_op *op = top->ops.items[i];
    if (!op->definition) {
      td_fail_at(err, TD_UNSUPPORTED, op->location, "unsupported op %.100s", op->name);
      td_explain_foreign_op(op, err);
      return false;
    }
    if (i > 0 && td_is_module_op(op))
      return td_fail_at(err, TD_INVALID, op->location, "a file must hold only one module");
  }
  return td_fail(err, TD_INVALID,
                 top->ops.count ? "the program has no public function" : "the program is empty");
}

static bool choose_entry(td_mlir_program *program, const td_block *top, const char *wanted,
                         td_error *err) {
  const char *name = wanted ? wanted + (wanted[0] == '@') : "main";
  program->entry = td_table_get(&program->symbols, name, strlen(name));
  if (program->entry && td_is_function(program->entry))
    return true;
  size_t count;
  const td_op *last_public = NULL;
  td_short_text names = list_public(top, &count, &last_public);
  if (count == 0)
    return explain_no_function(top, err);
  if (wanted)
    return td_fail(err, TD_NOT_FOUND, "there is no function @%.100s; the program has %s", name,
                   names.text);
  if (count > 1)
    return td_fail(err, TD_INVALID, "there is no @main, so name the entry point: one of %s",
                   names.text);
  program->entry = last_public;
  return true;
}

/* ---- Programs -------------------------------------------------------------------------------- */

/* Everything that does not depend on the entry point. */
static bool load_module(td_mlir_program *program, const td_program_source *source, td_error *err) {
  const td_program_options *options = &source->options;
  program->base.front_end = &td_mlir_front_end;
  program->max_ops = options->max_ops;
  program->verify_timeout_ms = options->verify_timeout_ms;
  if (options->file_name) {
    program->base.file_name =
        td_arena_copy(&program->module.arena, options->file_name, strlen(options->file_name), err);
    if (!program->base.file_name)
      return false;
  }
  return td_read_module(&program->module, source->bytes, source->size, options, err) &&
         index_symbols(program, td_top_level(&program->module), err);
}

static bool load_entry(td_mlir_program *program, td_error *err) {
  return td_check_function(program->entry, err) && td_describe_entry(program, err) &&
         td_verify_for_cpu(program, err);
}

static td_mlir_program *new_program(td_error *err) {
  td_mlir_program *program = calloc(1, sizeof *program);
  if (!program)
    td_out_of_memory(err);
  return program;
}

static void destroy_program(td_program *base) {
  td_mlir_program *program = (td_mlir_program *)base;
  td_arena_free(&program->module.arena);
  free(program);
}

static td_program *read_program(const td_program_source *source, td_error *err) {
  td_mlir_program *program = new_program(err);
  if (!program)
    return NULL;
  if (load_module(program, source, err) &&
      choose_entry(program, td_top_level(&program->module), source->options.entry, err) &&
      load_entry(program, err))
    return &program->base;
  destroy_program(&program->base);
  return NULL;
}

static bool lower_program(const td_program *base, td_graph *graph, td_node *const *arguments,
                          td_error *err) {
  return td_lower_mlir_program((const td_mlir_program *)base, graph, arguments, err);
}

static bool print_program(const td_program_source *source, size_t max_elements, FILE *out,
                          td_error *err) {
  td_module module = {0};
  bool ok = td_read_module(&module, source->bytes, source->size, &source->options, err) &&
            td_print_module(&module, max_elements, out, err);
  td_arena_free(&module.arena);
  return ok;
}

/* ---- Modules of tests ------------------------------------------------------------------------ */

/* A program that borrows the module of another, and has an arena of its own for the rest. */
static td_program *borrow_module(const td_mlir_program *owner, const td_op *entry, td_error *err) {
  td_mlir_program *program = new_program(err);
  if (!program)
    return NULL;
  *program = *owner;
  program->module.arena = (td_arena){0};
  program->entry = entry;
  if (load_entry(program, err))
    return &program->base;
  destroy_program(&program->base);
  return NULL;
}

/* With a @main, that is the only test. Otherwise every public function without arguments is one.
 * So is a function whose type cannot be read, so that the reason gets reported. */
static bool is_test(const td_op *op, const td_op *main_function) {
  if (main_function)
    return op == main_function;
  if (!td_is_function(op) || !is_public(op))
    return false;
  return !td_check_function(op, &(td_error){0}) || td_function_type(op)->members.count == 0;
}

static bool visit_tests(const td_mlir_program *owner, td_test_visitor *visit, void *context,
                        td_error *err) {
  const td_block *top = td_top_level(&owner->module);
  const td_op *main_function = td_table_get(&owner->symbols, "main", strlen("main"));
  if (main_function && !td_is_function(main_function))
    main_function = NULL;
  bool has_functions = false;
  for (size_t i = 0; i < top->ops.count; i++) {
    const td_op *op = top->ops.items[i];
    has_functions |= td_is_function(op);
    if (!is_test(op, main_function))
      continue;
    td_program *test = borrow_module(owner, op, err);
    if (!test)
      td_error_in_file(err, owner->base.file_name);
    visit(context, td_symbol_name(op), test, err);
  }
  if (!has_functions && top->ops.count > 0)
    return explain_no_function(top, err);
  return true;
}

static bool read_tests(const td_program_source *source, td_test_visitor *visit, void *context,
                       td_error *err) {
  td_mlir_program owner = {0};
  bool ok = load_module(&owner, source, err) && visit_tests(&owner, visit, context, err);
  td_arena_free(&owner.module.arena);
  return ok;
}

const td_front_end td_mlir_front_end = {.read = read_program,
                                        .read_tests = read_tests,
                                        .print = print_program,
                                        .lower = lower_program,
                                        .destroy = destroy_program};
