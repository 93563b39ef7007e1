#include "engine/kernels/kernels.h"

#include <stdio.h>
#include <string.h>

#include "engine/base/error.h"

extern const td_kernels td_kernels_portable;

static bool always(void) {
  return true;
}

#ifdef __x86_64__
extern const td_kernels td_kernels_avx2, td_kernels_avx512;

static bool has_avx2(void) {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static bool has_avx512(void) {
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
}
#endif

#ifdef __aarch64__
extern const td_kernels td_kernels_neon;
#endif

/* Best first. */
static const struct {
  const td_kernels *kernels;
  bool (*usable)(void);
} sets[] = {
#ifdef __x86_64__
    {&td_kernels_avx512, has_avx512},
    {&td_kernels_avx2, has_avx2},
#endif
#ifdef __aarch64__
    {&td_kernels_neon, always},
#endif
    {&td_kernels_portable, always},
};

const td_kernels *td_usable_kernels(size_t index) {
  for (size_t i = 0; i < TD_COUNT_OF(sets); i++) {
    if (!sets[i].usable())
      continue;
    if (index == 0)
      return sets[i].kernels;
    index--;
  }
  return NULL;
}

const td_kernels *td_choose_kernels(const char *isa, td_error *err) {
  char choices[64] = "";
  for (size_t i = 0; td_usable_kernels(i); i++) {
    const td_kernels *kernels = td_usable_kernels(i);
    if (!isa || strcmp(isa, kernels->isa) == 0)
      return kernels;
    size_t length = strlen(choices);
    snprintf(choices + length, sizeof choices - length, "%s%s", i ? ", " : "", kernels->isa);
  }
  td_fail_over(err, TD_SETTING_ISA, TD_UNSUPPORTED,
               "no kernels for \"%s\" run on this CPU; the choices are %s", isa, choices);
  return NULL;
}

static td_block_fn *find(const td_block_kernel *list, td_scalar_op op, td_dtype from, td_dtype to) {
  while (list->run && (list->op != op || list->from != from || list->to != to))
    list++;
  return list->run;
}

/* The type whose kernel gives the same bits, so that the lists need not repeat themselves. */
static td_dtype kernel_type(td_scalar_op op, td_dtype dtype) {
  const td_dtype_info *info = &td_dtypes[dtype];
  bool ignores_sign = op == TD_OP_ADD || op == TD_OP_SUBTRACT || op == TD_OP_MULTIPLY ||
                      op == TD_OP_AND || op == TD_OP_OR || op == TD_OP_XOR || op == TD_OP_EQ ||
                      op == TD_OP_NE || op == TD_OP_SHIFT_LEFT || op == TD_OP_SHIFT_RIGHT_LOGICAL;
  if (op == TD_OP_SELECT && info->size == 4)
    return TD_F32;
  bool needs_only_bits = op == TD_OP_BITCAST || (ignores_sign && info->class == TD_SIGNED);
  if (op == TD_OP_SELECT || (needs_only_bits && info->bits >= 8))
    td_dtype_find(TD_UNSIGNED, 8 * info->size, &dtype);
  return dtype;
}

td_block_fn *td_find_elementwise(const td_kernels *kernels, td_scalar_op op, td_dtype from,
                                 td_dtype to) {
  td_block_fn *vectorised =
      find(kernels->float_ops, op, kernel_type(op, from), kernel_type(op, to));
  return vectorised ? vectorised
                    : find(kernels->plain_ops, op, kernel_type(op, from), kernel_type(op, to));
}

td_block_fn *td_find_row_reduction(const td_kernels *kernels, td_scalar_op op, td_dtype dtype) {
  return find(kernels->row_reductions, op, kernel_type(op, dtype), kernel_type(op, dtype));
}
