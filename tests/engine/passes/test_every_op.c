/* Walks the table of scalar ops and types. Each pair of at least 8 bits, and each boolean one, must
 * be planned onto tuned kernels and give the reference's answers, or have its reason here. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "engine/passes/passes.h"
#include "engine/runtime/planner.h"
#include "tests/support/elements.h"
#include "tests/support/plans.h"

enum { COUNT = 203 };

static bool is_any(td_dtype dtype) {
  (void)dtype;
  return true;
}

static bool is_complex(td_dtype dtype) {
  return td_dtype_is(dtype, TD_COMPLEX);
}

static bool is_c128(td_dtype dtype) {
  return dtype == TD_C128;
}

static bool is_f8(td_dtype dtype) {
  return td_dtypes[dtype].bits == 8;
}

/* A list of ops ends at the first CONVERT, which is 0. */
static const struct {
  bool (*holds_for)(td_dtype dtype);
  td_scalar_op ops[9];
  const char *reason;
} reasons[] = {
    {is_any,
     {TD_OP_ZETA, TD_OP_POLYGAMMA, TD_OP_BESSEL_I1E},
     "only CHLO's text has these, since JAX's exports spell them out in ops that have kernels"},
    {is_complex,
     {TD_OP_ASIN, TD_OP_ACOS, TD_OP_ATAN, TD_OP_ASINH, TD_OP_ACOSH, TD_OP_ATANH, TD_OP_ATAN2,
      TD_OP_CBRT},
     "they are rare, and each needs several formulas to stay accurate along its branch cuts"},
    {is_c128, {TD_OP_POWER}, "its logarithm and its angle would need more digits than f64 has"},
    {is_f8,
     {TD_OP_NEXT_AFTER, TD_OP_REDUCE_PRECISION},
     "they edit encodings, so f32 cannot stand in, and each of 8 formats would need its own"},
};

static bool has_reason(td_block_kernel kernel) {
  for (size_t i = 0; i < TD_COUNT_OF(reasons); i++)
    for (const td_scalar_op *op = reasons[i].ops; *op != TD_OP_CONVERT; op++)
      if (*op == kernel.op && reasons[i].holds_for(kernel.from))
        return true;
  return false;
}

static bool is_covered(td_dtype dtype) {
  return dtype == TD_BOOL || td_dtypes[dtype].bits >= 8;
}

/* The plan lives as long as owner. */
static const td_plan *plan_op(const td_kernels *kernels, td_block_kernel kernel, td_graph *owner) {
  td_error err;
  td_graph *graph = td_graph_create(&err);
  td_node *operands[3];
  for (size_t i = 0; i < td_scalar_ops[kernel.op].arity; i++)
    operands[i] = td_build_parameter(graph, &(td_type){operand_type(kernel, i), 1, {COUNT}});
  td_graph_add_result(graph, td_build_elementwise(graph, kernel.op, operands, kernel.to));
  td_constants constants = {0};
  td_target target = {.kernels = kernels, .constants = &constants};
  const td_plan *plan =
      td_optimise(graph, kernels, false, &err) ? td_plan_graph(&target, graph, owner, &err) : NULL;
  if (!plan)
    fail_msg("%s", err.message);
  td_graph_destroy(graph);
  td_constants_free(&constants);
  return plan;
}

static bool uses_reference(const td_plan *plan) {
  for (size_t i = 0; i < plan->steps.count; i++)
    if (plan->steps.items[i]->is_reference)
      return true;
  return false;
}

static void check_answers(const td_plan *plan, td_block_kernel kernel, const char *isa,
                          uint64_t *seed) {
  _Alignas(16) static char inputs[3][COUNT * 16];
  td_error err;
  void *memory = td_memory_alloc(td_frame_size(plan, 1, NULL), &err);
  td_frame frame = td_frame_in(memory, plan, 1, NULL);
  for (size_t i = 0; i < plan->parameter_count; i++) {
    fill_with_edges(inputs[i], operand_type(kernel, i), COUNT, seed);
    memcpy(td_slot_address(&frame, &plan->parameters[i], 0), inputs[i],
           td_type_bytes(&plan->parameters[i].type));
  }
  assert_true(td_plan_run(plan, &frame, NULL, &err));
  const char *results = td_slot_address(&frame, plan->results, 0);
  for (size_t at = 0; at < COUNT; at++) {
    const void *operands[3];
    for (size_t i = 0; i < 3; i++)
      operands[i] = inputs[i] + at * td_dtype_size(operand_type(kernel, i));
    check_element(kernel, operands, results + at * td_dtype_size(kernel.to), isa);
  }
  td_memory_free(memory);
}

static void check_op(const td_kernels *kernels, td_block_kernel kernel, uint64_t *seed) {
  td_graph *owner = td_graph_create(&(td_error){0});
  const td_plan *plan = plan_op(kernels, kernel, owner);
  if (uses_reference(plan) != has_reason(kernel))
    fail_msg("%s from %s to %s on %s has %s", td_scalar_ops[kernel.op].name,
             td_dtype_name(kernel.from), td_dtype_name(kernel.to), kernels->isa,
             has_reason(kernel) ? "a kernel, so its reason can go" : "no kernel and no reason");
  if (!has_reason(kernel))
    check_answers(plan, kernel, kernels->isa, seed);
  td_graph_destroy(owner);
}

static void every_op_and_type_is_tuned_or_has_a_reason(void **state) {
  (void)state;
  uint64_t seed = 1;
  for (size_t set = 0; td_usable_kernels(set); set++)
    for (td_scalar_op op = 0; op < TD_SCALAR_OP_COUNT; op++)
      for (size_t pair = 0; pair < (size_t)TD_DTYPE_COUNT * TD_DTYPE_COUNT; pair++) {
        td_block_kernel kernel = {op, pair / TD_DTYPE_COUNT, pair % TD_DTYPE_COUNT, NULL};
        if (is_well_typed(kernel) && is_covered(kernel.from) && is_covered(kernel.to))
          check_op(td_usable_kernels(set), kernel, &seed);
      }
}

static const td_scalar_op combiners[] = {TD_OP_ADD, TD_OP_MULTIPLY, TD_OP_MAX,
                                         TD_OP_MIN, TD_OP_AND,      TD_OP_OR};

/* The seed numbers the combiner and the type. The result's real part is what gets compared. */
static td_node *build_row_reduction(td_graph *graph, uint64_t *seed) {
  td_dtype dtype = *seed % TD_DTYPE_COUNT;
  td_node *x = td_build_parameter(graph, &(td_type){TD_I8, 2, {5, 19}});
  td_scalar_op op = combiners[*seed / TD_DTYPE_COUNT];
  if (td_is_narrow_float(dtype)) /* 1 or -1, whose products the reference does not round */
    x = td_build_unary(graph, TD_OP_SIGN, td_build_with_number(graph, TD_OP_OR, x, 1));
  td_node *totals =
      td_build_reduce_with(graph, op, td_build_convert(graph, x, dtype), &(td_axes){1, {1}});
  return td_build_convert(graph, totals, td_dtype_part(dtype));
}

/* Complex numbers have no extremes here: their order serves sorting, and NaNs make it partial. */
static void every_row_reduction_is_tuned(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < TD_COUNT_OF(combiners) * TD_DTYPE_COUNT; seed++) {
    td_scalar_op op = combiners[seed / TD_DTYPE_COUNT];
    td_dtype dtype = seed % TD_DTYPE_COUNT;
    bool is_extreme = op == TD_OP_MAX || op == TD_OP_MIN;
    if (!is_covered(dtype) || !td_dtype_is(dtype, td_scalar_ops[op].classes) ||
        (is_extreme && is_complex(dtype)))
      continue;
    if (strstr(check_against_reference(build_row_reduction, seed, 0).kernels, "reference"))
      fail_msg("%s of rows of %s has no kernel", td_scalar_ops[op].name, td_dtype_name(dtype));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_op_and_type_is_tuned_or_has_a_reason),
      cmocka_unit_test(every_row_reduction_is_tuned),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
