/* From a file to a verified program: reading it, and choosing its entry point. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/deadline.h"
#include "engine/dialects/encodings/encodings.h"
#include "engine/dialects/foreign.h"
#include "engine/dialects/jax_export.h"
#include "engine/dialects/lowering.h"
#include "engine/dialects/registry.h"

enum { DEFAULT_MAX_NESTING = 200, DEFAULT_MAX_OPS = 2000000 };

static bool is_op(const td_op *op, const char *name) {
  const td_op_def *def = op->definition;
  return def && strcmp(def->name, name) == 0;
}

static const char *symbol_name(const td_op *op) {
  return td_attr_text(td_op_attr(op, "sym_name"));
}

bool td_is_function(const td_op *op) {
  return is_op(op, "func.func") && symbol_name(op);
}

static bool is_public(const td_op *function) {
  const char *visibility = td_attr_text(td_op_attr(function, "sym_visibility"));
  return !visibility || strcmp(visibility, "public") == 0;
}

const td_block *td_top_level(const td_module *module) {
  const td_block *block = &module->top;
  while (block->ops.count == 1) {
    const td_op *op = block->ops.items[0];
    if (!is_op(op, "builtin.module") || op->regions.count != 1 ||
        op->regions.items[0].blocks.count != 1)
      break;
    block = op->regions.items[0].blocks.items[0];
  }
  return block;
}

bool td_read_module(td_module *module, const void *bytes, size_t size,
                    const td_program_options *options, td_error *err) {
  module->grammar = &td_known_grammar;
  module->max_nesting =
      options && options->max_nesting ? options->max_nesting : DEFAULT_MAX_NESTING;
  module->consumes_file = options && options->consume_bytes;
  if (td_is_mlir_bytecode(bytes, size))
    return td_read_mlir_bytecode(module, td_known_encodings, bytes, size, err);
  if (td_is_jax_export(bytes, size))
    return td_read_jax_export(module, bytes, size, err);
  if (td_read_mlir_text(module, bytes, size, err))
    return true;
  if (err->status != TD_UNSUPPORTED) /* an unknown op shows that the file is MLIR */
    td_explain_foreign_file(options ? options->file_name : NULL, bytes, size, err);
  return false;
}

static bool index_symbols(td_program *program, const td_block *top, td_error *err) {
  for (size_t i = 0; i < top->ops.count; i++) {
    td_op *op = top->ops.items[i];
    const char *name = symbol_name(op);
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

/* The public functions' names, for a message. */
static td_short_text list_public(const td_block *top, size_t *count, const td_op **last) {
  td_short_text names = {0};
  *count = 0;
  for (size_t i = 0; i < top->ops.count; i++) {
    const td_op *op = top->ops.items[i];
    if (!td_is_function(op) || !is_public(op))
      continue;
    size_t used = strlen(names.text);
    snprintf(names.text + used, sizeof names.text - used, "%s@%s", used ? ", " : "",
             symbol_name(op));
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
    if (i > 0 && is_op(op, "builtin.module"))
      return td_fail_at(err, TD_INVALID, op->location, "a file must hold only one module");
  }
  return td_fail(err, TD_INVALID,
                 top->ops.count ? "the program has no public function" : "the program is empty");
}

static bool choose_entry(td_program *program, const td_block *top, const char *wanted,
                         td_error *err) {
  const char *name = wanted ? wanted + (wanted[0] == '@') : "main";
  program->entry = td_table_get(&program->symbols, name, strlen(name));
  if (program->entry && td_is_function(program->entry))
    return true;
  size_t count;
  td_short_text names = list_public(top, &count, &program->entry);
  if (count == 0)
    return explain_no_function(top, err);
  if (wanted)
    return td_fail(err, TD_NOT_FOUND, "there is no function @%.100s; the program has %s", name,
                   names.text);
  return count == 1 || td_fail(err, TD_INVALID,
                               "there is no @main, so name the entry point: one of %s", names.text);
}

/* Everything that does not depend on the entry point. */
static bool load_module(td_program *program, const void *bytes, size_t size,
                        const td_program_options *options, td_error *err) {
  const char *file = options->file_name;
  program->max_ops = options->max_ops ? options->max_ops : DEFAULT_MAX_OPS;
  program->verify_timeout_ms = td_compile_timeout_ms(options->verify_timeout_ms);
  if (file &&
      !(program->file_name = td_arena_copy(&program->module.arena, file, strlen(file), err)))
    return false;
  return td_read_module(&program->module, bytes, size, options, err) &&
         index_symbols(program, td_top_level(&program->module), err);
}

static bool load_entry(td_program *program, td_error *err) {
  return td_check_function(program->entry, err) && td_describe_entry(program, err) &&
         td_verify_for_cpu(program, err);
}

static bool load(td_program *program, const void *bytes, size_t size,
                 const td_program_options *options, td_error *err) {
  return load_module(program, bytes, size, options, err) &&
         choose_entry(program, td_top_level(&program->module), options->entry, err) &&
         load_entry(program, err);
}

td_program *td_program_read(const void *bytes, size_t size, const td_program_options *options,
                            td_error *err) {
  const td_program_options defaults = {0};
  options = options ? options : &defaults;
  td_program *program = calloc(1, sizeof *program);
  if (program ? load(program, bytes, size, options, err) : td_out_of_memory(err))
    return program;
  td_error_in_file(err, options->file_name);
  td_program_destroy(program);
  return NULL;
}

/* A program that borrows the module of another, and has an arena of its own for the rest. */
static td_program *borrow_module(const td_program *owner, const td_op *entry, td_error *err) {
  td_program *program = malloc(sizeof *program);
  if (program) {
    *program = *owner;
    program->module.arena = (td_arena){0};
    program->entry = entry;
  }
  if (program ? load_entry(program, err) : td_out_of_memory(err))
    return program;
  td_error_in_file(err, owner->file_name);
  td_program_destroy(program);
  return NULL;
}

/* A function whose type cannot be read counts, so that the reason gets reported. */
static bool is_test(const td_op *op, const td_op *main_function) {
  if (main_function || !td_is_function(op) || !is_public(op))
    return op == main_function;
  return !td_check_function(op, &(td_error){0}) || td_function_type(op)->members.count == 0;
}

bool td_program_read_tests(const void *bytes, size_t size, const td_program_options *options,
                           td_test_visitor *visit, void *context, td_error *err) {
  const td_program_options defaults = {0};
  options = options ? options : &defaults;
  td_program owner = {0};
  bool ok = load_module(&owner, bytes, size, options, err);
  const td_block *top = ok ? td_top_level(&owner.module) : NULL;
  const td_op *main_function = td_table_get(&owner.symbols, "main", strlen("main"));
  if (main_function && !td_is_function(main_function))
    main_function = NULL;
  bool has_functions = false;
  for (size_t i = 0; ok && i < top->ops.count; i++) {
    const td_op *op = top->ops.items[i];
    has_functions |= td_is_function(op);
    if (is_test(op, main_function))
      visit(context, symbol_name(op), borrow_module(&owner, op, err), err);
  }
  if (ok && !has_functions && top->ops.count)
    ok = explain_no_function(top, err);
  if (!ok)
    td_error_in_file(err, options->file_name);
  td_arena_free(&owner.module.arena);
  return ok;
}

bool td_program_print(const void *bytes, size_t size, const td_program_options *options,
                      size_t max_elements, FILE *out, td_error *err) {
  td_module module = {0};
  bool ok = td_read_module(&module, bytes, size, options, err) &&
            td_print_module(&module, max_elements, out, err);
  if (!ok)
    td_error_in_file(err, options ? options->file_name : NULL);
  td_arena_free(&module.arena);
  return ok;
}

void td_program_destroy(td_program *program) {
  if (program)
    td_arena_free(&program->module.arena);
  free(program);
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
