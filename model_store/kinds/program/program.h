/* The kind of servable that is one tensor program, with its weights in it or beside it. */
#ifndef TD_MODEL_STORE_KINDS_PROGRAM_PROGRAM_H
#define TD_MODEL_STORE_KINDS_PROGRAM_PROGRAM_H

#include "model_store/kinds/kind.h"

#define TD_WEIGHTS_FILE "weights.safetensors"

extern const td_servable_kind td_program_kind;

/* The program among a version's files. The error says what lies there instead. Callable from any
 * thread. */
const td_entry *td_find_program(const td_version_source *source, const td_entries *files,
                                td_error *err);

#endif
