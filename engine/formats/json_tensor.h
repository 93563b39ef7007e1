/* A tensor's "data" array, read straight into its elements and printed straight from them. The
 * element type is one that the protocol has. Callable from any thread. */
#ifndef TD_FORMATS_JSON_TENSOR_H
#define TD_FORMATS_JSON_TENSOR_H

#include "engine/formats/json.h"

/* Reads flat or nested arrays into a new tensor of a checked type. Nothing is allocated for more
 * elements than the text could hold. */
TD_NODISCARD bool td_json_read_tensor(td_text_span text, const td_type *type, td_tensor *tensor,
                                      td_error *err);

/* Appends a flat array. */
void td_json_write_tensor(td_byte_buffer *out, const td_tensor *tensor);

#endif
