#include "engine/kernels/reduction_kernels.h"

td_ranking td_rank_totally(td_dtype dtype, bool is_reversed) {
  int64_t magnitude = td_dtype_size(dtype) == sizeof(int32_t) ? INT32_MAX : INT64_MAX;
  td_ranking ranking = {.inverted = is_reversed ? -1 : 0, .infinity = magnitude};
  if (td_dtype_is(dtype, TD_FLOAT))
    ranking.inverted_if_negative = magnitude;
  if (td_dtype_is(dtype, TD_UNSIGNED))
    ranking.inverted ^= ~magnitude;
  return ranking;
}

td_ranking td_rank_by_value(td_dtype dtype, bool is_reversed) {
  const td_dtype_info *info = &td_dtypes[dtype];
  td_ranking ranking = td_rank_totally(dtype, is_reversed);
  if (info->class == TD_FLOAT) {
    ranking.added_if_negative = 1;
    ranking.infinity = ((INT64_C(1) << info->exponent_bits) - 1) << info->mantissa_bits;
  }
  return ranking;
}

td_scan_fn *td_find_scan(const td_kernels *kernels, td_scalar_op op, td_dtype dtype) {
  if (td_dtype_is(dtype, TD_SIGNED) && op != TD_OP_MAX && op != TD_OP_MIN)
    td_dtype_find(TD_UNSIGNED, td_dtypes[dtype].bits, &dtype); /* which gives the same bits */
  const td_scan_kernel *kernel = kernels->reductions->scans;
  while (kernel->run && (kernel->op != op || kernel->dtype != dtype))
    kernel++;
  return kernel->run;
}
