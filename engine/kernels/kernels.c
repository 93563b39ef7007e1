#include "engine/kernels/kernels.h"

#include <stdio.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/kernels/cpu.h"

extern const td_kernels td_kernels_portable;

static bool always(void) {
  return true;
}

#ifdef __x86_64__
extern const td_kernels td_kernels_avx2, td_kernels_avx512;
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
    {&td_kernels_avx512, td_cpu_has_avx512},
    {&td_kernels_avx2, td_cpu_has_avx2},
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

/* ---- Stand-ins, so that the lists need not repeat themselves --------------------------------- */

/* Ops that give the same bits whichever of these classes their integers are taken to be in. */
static const td_dtype_class indifferent_to[TD_SCALAR_OP_COUNT] = {
    [TD_OP_BITCAST] = TD_ANY_CLASS,
    [TD_OP_SELECT] = TD_ANY_CLASS,
    [TD_OP_AND] = TD_BITS,
    [TD_OP_OR] = TD_BITS,
    [TD_OP_XOR] = TD_BITS,
    [TD_OP_NOT] = TD_INTEGER,
    [TD_OP_EQ] = TD_BITS,
    [TD_OP_NE] = TD_BITS,
    [TD_OP_LT] = TD_BOOLEAN,
    [TD_OP_LE] = TD_BOOLEAN,
    [TD_OP_GT] = TD_BOOLEAN,
    [TD_OP_GE] = TD_BOOLEAN,
    [TD_OP_ADD] = TD_INTEGER,
    [TD_OP_SUBTRACT] = TD_INTEGER,
    [TD_OP_MULTIPLY] = TD_INTEGER,
    [TD_OP_NEGATE] = TD_INTEGER,
    [TD_OP_POPCOUNT] = TD_INTEGER,
    [TD_OP_LEADING_ZEROS] = TD_INTEGER,
    [TD_OP_SHIFT_LEFT] = TD_INTEGER,
    [TD_OP_SHIFT_RIGHT_LOGICAL] = TD_INTEGER,
};

/* The integer type that takes as many bytes. For c128, which has none, it is itself. */
static td_dtype of_same_size(td_dtype dtype, td_dtype_class class) {
  td_dtype_find(class, 8 * td_dtypes[dtype].size, &dtype);
  return dtype;
}

/* A type of under 8 bits leaves some of its byte over, which only an op that moves it keeps right.
 */
static bool fills_its_bytes(td_dtype dtype) {
  return td_dtypes[dtype].bits >= 8 || dtype == TD_BOOL;
}

td_dtype td_kernel_type(td_scalar_op op, td_dtype dtype) {
  if (op != TD_OP_SELECT && !fills_its_bytes(dtype))
    return dtype;
  if (op == TD_OP_SHIFT_RIGHT_SIGNED)
    return of_same_size(dtype, TD_SIGNED);
  return td_dtype_is(dtype, indifferent_to[op]) ? of_same_size(dtype, TD_UNSIGNED) : dtype;
}

static td_scalar_op kernel_op(td_scalar_op op, td_dtype dtype) {
  if (dtype == TD_BOOL && (op == TD_OP_ADD || op == TD_OP_MAX))
    return TD_OP_OR;
  if (dtype == TD_BOOL && (op == TD_OP_MULTIPLY || op == TD_OP_MIN))
    return TD_OP_AND;
  bool does_nothing = (op == TD_OP_ABS && td_dtype_is(dtype, TD_UNSIGNED)) ||
                      (op == TD_OP_REAL && td_dtype_is(dtype, TD_FLOAT));
  return does_nothing ? TD_OP_BITCAST : op;
}

/* An integer's sign counts only where it is extended, or becomes a float. Booleans and integers of
 * under 8 bits lie in memory as bytes of the same value. */
static td_block_fn *find_conversion(const td_kernels *kernels, td_dtype from, td_dtype to) {
  if (!td_dtype_is(from, TD_BITS) || !fills_its_bytes(to))
    return find(kernels->conversions, TD_OP_CONVERT, from, to);
  int growth = td_dtypes[to].size - td_dtypes[from].size;
  bool needs_sign = td_dtype_is(from, TD_SIGNED) && (growth > 0 || td_dtype_is(to, TD_INEXACT));
  bool resizes = td_dtype_is(to, TD_INTEGER);
  return find(kernels->conversions, resizes && !growth ? TD_OP_BITCAST : TD_OP_CONVERT,
              of_same_size(from, needs_sign ? TD_SIGNED : TD_UNSIGNED),
              resizes ? of_same_size(to, TD_UNSIGNED) : to);
}

/* Only the lists that can hold the type are searched, the likeliest first. */
static td_block_fn *find_in_any_list(const td_kernels *kernels, td_scalar_op op, td_dtype from,
                                     td_dtype to) {
  const struct {
    bool is_for_type;
    const td_block_kernel *list;
  } lists[] = {
      {from == TD_F32, kernels->float_ops},
      {from == TD_F64, kernels->f64_ops},
      {td_dtype_is(from, TD_FLOAT), kernels->functions},
      {td_dtype_is(from, TD_INEXACT), kernels->complex_ops},
      {td_dtype_is(from, TD_BITS), kernels->integer_ops},
      {td_dtype_is(from, TD_INTEGER), kernels->divisions},
      {true, kernels->conversions},
  };
  td_block_fn *found = NULL;
  for (size_t i = 0; !found && i < TD_COUNT_OF(lists); i++)
    found = lists[i].is_for_type ? find(lists[i].list, op, from, to) : NULL;
  return found;
}

td_block_fn *td_find_elementwise(const td_kernels *kernels, td_scalar_op op, td_dtype from,
                                 td_dtype to) {
  if (op == TD_OP_CONVERT)
    return find_conversion(kernels, from, to);
  op = kernel_op(op, from);
  bool compares = td_scalar_ops[op].result == TD_GIVES_BOOL;
  return find_in_any_list(kernels, op, td_kernel_type(op, from),
                          compares ? to : td_kernel_type(op, to));
}

td_block_fn *td_find_row_reduction(const td_kernels *kernels, td_scalar_op op, td_dtype dtype) {
  op = kernel_op(op, dtype);
  return find(kernels->row_reductions, op, td_kernel_type(op, dtype), td_kernel_type(op, dtype));
}
