/* Picks the reader for a file's format, and recognises modules and functions in the op tree. */
#include "engine/dialects/module.h"

#include <string.h>

#include "engine/dialects/encodings/encodings.h"
#include "engine/dialects/foreign.h"
#include "engine/dialects/jax_export.h"
#include "engine/dialects/registry.h"
#include "engine/front_ends/front_end.h"

/* ---- Formats --------------------------------------------------------------------------------- */

static bool read_bytecode(td_module *module, const td_program_source *source, td_error *err) {
  return td_read_mlir_bytecode(module, td_known_encodings, source->bytes, source->size, err);
}

static bool read_jax_export(td_module *module, const td_program_source *source, td_error *err) {
  return td_read_jax_export(module, source->bytes, source->size, err);
}

static bool read_text(td_module *module, const td_program_source *source, td_error *err) {
  if (td_read_mlir_text(module, source->bytes, source->size, err))
    return true;
  if (err->status != TD_UNSUPPORTED) /* an unknown op shows that the file is MLIR */
    td_explain_foreign_file(source->options.file_name, source->bytes, source->size, err);
  return false;
}

typedef struct {
  bool (*recognises)(const void *bytes, size_t size); /* NULL for the last, which takes the rest */
  bool (*read)(td_module *module, const td_program_source *source, td_error *err);
} module_format;

static const module_format formats[] = {
    {td_is_mlir_bytecode, read_bytecode},
    {td_is_jax_export, read_jax_export},
    {NULL, read_text},
};

bool td_read_module(td_module *module, const void *bytes, size_t size,
                    const td_program_options *options, td_error *err) {
  td_program_source source = td_program_source_of(bytes, size, options);
  module->grammar = &td_known_grammar;
  module->max_nesting = source.options.max_nesting;
  module->consumes_file = source.options.consume_bytes;
  const module_format *format = formats;
  while (format->recognises && !format->recognises(bytes, size))
    format++;
  return format->read(module, &source, err);
}

/* ---- Functions ------------------------------------------------------------------------------- */

static bool is_op(const td_op *op, const char *name) {
  const td_op_def *def = op->definition;
  return def && strcmp(def->name, name) == 0;
}

const char *td_symbol_name(const td_op *op) {
  return td_attr_text(td_op_attr(op, "sym_name"));
}

bool td_is_module_op(const td_op *op) {
  return is_op(op, "builtin.module");
}

bool td_is_function(const td_op *op) {
  return is_op(op, "func.func") && td_symbol_name(op);
}

const td_block *td_top_level(const td_module *module) {
  const td_block *block = &module->top;
  while (block->ops.count == 1) {
    const td_op *op = block->ops.items[0];
    if (!td_is_module_op(op) || op->regions.count != 1 || op->regions.items[0].blocks.count != 1)
      break;
    block = op->regions.items[0].blocks.items[0];
  }
  return block;
}
