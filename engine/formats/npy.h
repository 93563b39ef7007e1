/* NumPy's .npy files. */
#ifndef TD_FORMATS_NPY_H
#define TD_FORMATS_NPY_H

#include <stdio.h>

#include "engine/tensord.h"

/* Reads either byte order and either axis order into a new tensor, for td_tensor_free. Two-byte
 * void elements, which is how NumPy saves bfloat16, are read as bf16. */
TD_NODISCARD bool td_npy_read(const void *bytes, size_t size, td_tensor *tensor, td_error *err);

/* An element type that NumPy lacks is widened, without loss, to float32 or to a byte. The caller
 * checks the stream for errors. */
void td_npy_write(const td_tensor *tensor, FILE *out);

#endif
