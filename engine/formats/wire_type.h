/* How element types travel in the Open Inference Protocol. A type that it lacks goes as one that it
 * has: narrow integers as INT8 or UINT8, floats of 8 bits and fewer as FP32, and complex numbers as
 * FP32 or FP64 with one more axis, of size 2. */
#ifndef TD_FORMATS_WIRE_TYPE_H
#define TD_FORMATS_WIRE_TYPE_H

#include "engine/base/tensor.h"

/* The protocol's name, such as "FP32", of the type that carries dtype. */
const char *td_datatype_name(td_dtype dtype);
bool td_datatype_find(const char *name, td_dtype *dtype);

/* Fails only for a complex tensor whose rank leaves no room for another axis. */
TD_NODISCARD bool td_wire_type(const td_type *type, td_type *wire, td_error *err);

/* Points *wire at the tensor's elements in their wire form. If that takes a copy, *copy is set to
 * it, for the caller to give to td_memory_free; otherwise to NULL. */
TD_NODISCARD bool td_tensor_to_wire(const td_tensor *tensor, td_tensor *wire, void **copy,
                                    td_error *err);

/* Converts a tensor in place, from the wire form of dtype to dtype itself. Floats are rounded; a
 * value outside the type's range is an error. */
TD_NODISCARD bool td_tensor_from_wire(td_tensor *tensor, td_dtype dtype, td_error *err);

#endif
