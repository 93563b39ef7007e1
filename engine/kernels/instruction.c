#include "engine/kernels/instruction.h"

static td_dtype without_sign(td_dtype dtype) {
  if (td_dtype_is(dtype, TD_SIGNED))
    td_dtype_find(TD_UNSIGNED, td_dtypes[dtype].bits, &dtype);
  return dtype;
}

const td_fixed_op *td_find_fixed_op(const td_instruction_kernels *kernels, td_scalar_op op,
                                    td_dtype from, td_dtype to) {
  for (const td_fixed_op *row = kernels->ops; row->run[0]; row++) {
    if (row->op != op)
      continue;
    if (row->from == from && row->to == to)
      return row;
    if (row->ignores_sign && row->from == without_sign(from) && row->to == without_sign(to))
      return row;
  }
  return NULL;
}
