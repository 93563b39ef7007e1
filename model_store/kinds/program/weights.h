/* Decides which of a program's arguments are weights, and which tensor of the file each one is. */
#ifndef TD_MODEL_STORE_KINDS_PROGRAM_WEIGHTS_H
#define TD_MODEL_STORE_KINDS_PROGRAM_WEIGHTS_H

#include "engine/formats/file.h"
#include "engine/formats/safetensors.h"
#include "model_store/config/config.h"

/* Returns one entry for each input of the program, in arena, as td_model_options.weights takes
 * them. They point to the stored tensors' data. May add to config->notices. */
td_tensor *td_weights_bind(const td_signature *program, const td_stored_tensors *stored,
                           td_config *config, td_arena *arena, td_error *err);

/* Gives each of count bound tensors, which point into file, memory of its own, and frees the file
 * piece by piece meanwhile. Afterwards the caller frees each tensor, also if this fails. */
TD_NODISCARD bool td_weights_detach(td_tensor *weights, size_t count, td_bytes *file,
                                    td_error *err);

#endif
