/* Reading a file in any of MLIR's formats into one op tree, and finding the functions in it. */
#ifndef TD_DIALECTS_MODULE_H
#define TD_DIALECTS_MODULE_H

#include "engine/mlir/ir.h"

/* Reads a file into a zeroed module, which the caller frees with td_arena_free even after a
 * failure. Nothing is verified. options may be NULL. */
TD_NODISCARD bool td_read_module(td_module *module, const void *bytes, size_t size,
                                 const td_program_options *options, td_error *err);

/* The block that holds a module's functions, inside any `module` op that wraps them. */
const td_block *td_top_level(const td_module *module);

bool td_is_module_op(const td_op *op);
bool td_is_function(const td_op *op);

/* The name that an op defines, without its @, or NULL. */
const char *td_symbol_name(const td_op *op);

#endif
