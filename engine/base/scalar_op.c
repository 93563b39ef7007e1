/* The table of scalar ops, generated from the list in scalar_op.h. */
#include "engine/base/scalar_op.h"

#define AS_INFO(kind, name, arity, classes, result) {name, arity, classes, TD_GIVES_##result},
const td_scalar_op_info td_scalar_ops[TD_SCALAR_OP_COUNT] = {TD_SCALAR_OPS(AS_INFO)};
