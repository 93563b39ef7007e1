/* Reads safetensors files: an 8-byte length, a JSON header of that length, then the elements. */
#ifndef TD_FORMATS_SAFETENSORS_H
#define TD_FORMATS_SAFETENSORS_H

#include "engine/base/arena.h"
#include "engine/base/hash.h"

typedef struct {
  const char *name;
  td_tensor tensor; /* its data points into the file's bytes, and may be unaligned */
} td_stored_tensor;

typedef TD_LIST(td_stored_tensor) td_stored_tensors;

/* Adds the file's tensors to a list in arena. The file must be exactly as long as its header says,
 * so one that is still being copied is refused. */
TD_NODISCARD bool td_safetensors_read(const void *bytes, size_t size, td_arena *arena,
                                      td_stored_tensors *tensors, td_error *err);

/* Whether the bytes could be the start of a longer file. */
bool td_safetensors_is_cut_short(const void *bytes, size_t size);

/* Tells whether two files name the same tensors, in whatever order. Start from a zeroed struct. */
typedef struct {
  size_t count;
  td_fingerprint all;
} td_stored_names;

void td_stored_names_add(td_stored_names *names, const char *name);

/* Adds the names of a file's tensors. It reads only the header. */
TD_NODISCARD bool td_safetensors_read_names(const char *path, td_stored_names *names,
                                            td_error *err);

#endif
