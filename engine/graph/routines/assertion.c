/* Routines that give no results and may fail a run. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/graph/routines/routines.h"

enum { MAX_MESSAGE_VALUES = 32 };

/* ---- Conditions ------------------------------------------------------------------------------ */

static bool run_assertion(const td_routine_call *call, td_error *err) {
  size_t count = td_type_elements(&call->inputs->type);
  if (count == 0 || !memchr(call->inputs->data, 0, count))
    return true;
  char text[sizeof err->message] = "";
  size_t length = 0;
  for (const char *at = call->settings; *at && length + 32 < sizeof text; at++) {
    char *end = NULL;
    size_t index = *at == '{' ? strtoul(at + 1, &end, 10) : SIZE_MAX;
    if (index < call->node->operand_count - 1 && end > at + 1 && *end == '}') {
      const td_tensor *value = &call->inputs[1 + index];
      length += (size_t)snprintf(text + length, sizeof text - length, "%" PRId64,
                                 td_load_integer(value->type.dtype, value->data));
      at = end;
    } else {
      text[length++] = *at;
    }
  }
  return td_fail_at(err, TD_INVALID, call->node->origin.location, "%s", text);
}

static const td_routine assertion_routine = {"assertion", run_assertion, NULL};

void td_build_assertion(td_graph *graph, td_node *condition, const char *message,
                        td_node *const *values, size_t value_count) {
  td_node *operands[1 + MAX_MESSAGE_VALUES] = {condition};
  bool fit = condition && condition->type.dtype == TD_BOOL && value_count <= MAX_MESSAGE_VALUES;
  for (size_t i = 0; fit && i < value_count; i++) {
    operands[1 + i] = values[i];
    fit = values[i] && values[i]->type.rank == 0 && td_dtype_is(values[i]->type.dtype, TD_BITS);
  }
  if (!fit) {
    td_build_fail(graph, TD_INVALID, "an assertion takes booleans and up to %d integer scalars",
                  MAX_MESSAGE_VALUES);
    return;
  }
  td_routine_spec spec = {.routine = &assertion_routine,
                          .settings = message,
                          .settings_size = strlen(message) + 1,
                          .operands = operands,
                          .operand_count = 1 + value_count};
  td_graph_add_effect(graph, td_build_routine(graph, &spec));
}

/* ---- Expected values ------------------------------------------------------------------------- */

/* How many steps from one float to the other. Both zeros are the same place. */
static uint64_t ulps_between(td_dtype dtype, const void *a, const void *b) {
  uint64_t sign = UINT64_C(1) << (td_dtypes[dtype].exponent_bits + td_dtypes[dtype].mantissa_bits);
  uint64_t x = (uint64_t)td_load_integer(dtype, a), y = (uint64_t)td_load_integer(dtype, b);
  if ((x ^ y) & sign)
    return (x & ~sign) + (y & ~sign);
  return x > y ? x - y : y - x;
}

static bool parts_match(td_dtype dtype, const void *actual, const void *expected,
                        td_tolerance tolerance) {
  if (!td_dtype_is(dtype, TD_FLOAT))
    return td_load_integer(dtype, actual) == td_load_integer(dtype, expected);
  double x = td_load_float(dtype, actual), y = td_load_float(dtype, expected);
  if (!isfinite(x) || !isfinite(y))
    return x == y || (isnan(x) && isnan(y));
  return fabs(x - y) <= tolerance.absolute + tolerance.relative * fabs(y) ||
         ulps_between(dtype, actual, expected) <= tolerance.ulps;
}

static td_short_text part_text(td_dtype dtype, const void *part) {
  td_short_text out;
  if (td_dtype_is(dtype, TD_FLOAT))
    snprintf(out.text, sizeof out.text, "%.*g", dtype == TD_F64 ? 17 : 9,
             td_load_float(dtype, part));
  else if (td_dtype_is(dtype, TD_SIGNED))
    snprintf(out.text, sizeof out.text, "%" PRId64, td_load_integer(dtype, part));
  else
    snprintf(out.text, sizeof out.text, "%" PRIu64, (uint64_t)td_load_integer(dtype, part));
  return out;
}

static td_short_text index_text(const td_type *type, size_t offset) {
  td_type index = *type;
  for (int axis = type->rank - 1; axis >= 0; axis--) {
    index.dims[axis] = (int64_t)offset % type->dims[axis];
    offset /= (size_t)type->dims[axis];
  }
  return td_shape_text(&index);
}

/* How a message names one of an element's part_count parts. */
static const char *part_prefix(size_t part, size_t part_count) {
  if (part_count == 1)
    return "";
  return part ? "the imaginary part of " : "the real part of ";
}

/* The tensors have one type. The error names the first element that differs. */
static bool tensors_match(const td_tensor *actual, const td_tensor *expected,
                          td_tolerance tolerance, td_error *err) {
  const td_type *type = &actual->type;
  td_dtype part = td_dtype_part(type->dtype);
  size_t size = td_dtype_size(part), parts = td_dtype_size(type->dtype) / size;
  uint64_t apart = 0;
  for (size_t i = 0, count = parts * td_type_elements(type); i < count; i++) {
    const char *x = (const char *)actual->data + i * size;
    const char *y = (const char *)expected->data + i * size;
    if (!parts_match(part, x, y, tolerance))
      return td_fail(err, TD_INVALID, "%selement %s of %s is %s, not %s",
                     part_prefix(i % parts, parts), index_text(type, i / parts).text,
                     td_type_text(type).text, part_text(part, x).text, part_text(part, y).text);
    if (!tolerance.fewest_ulps || !td_dtype_is(part, TD_FLOAT))
      continue;
    apart = td_max(i % parts ? apart : 0, ulps_between(part, x, y));
    if ((i + 1) % parts == 0 && apart < tolerance.fewest_ulps)
      return td_fail(err, TD_INVALID, "element %s of %s is only %" PRIu64 " ULPs off, not %" PRIu64,
                     index_text(type, i / parts).text, td_type_text(type).text, apart,
                     tolerance.fewest_ulps);
  }
  return true;
}

static bool run_expectation(const td_routine_call *call, td_error *err) {
  if (tensors_match(&call->inputs[0], &call->inputs[1], *(const td_tolerance *)call->settings, err))
    return true;
  err->location = call->node->origin.location;
  return td_wrap(err, "check failed");
}

static const td_routine expectation_routine = {"expectation", run_expectation, NULL};

void td_build_expectation(td_graph *graph, td_node *actual, td_node *expected,
                          td_tolerance tolerance) {
  if (actual && expected && !td_same_type(&actual->type, &expected->type))
    actual = td_build_fail(graph, TD_INVALID, "cannot compare %s with %s",
                           td_type_text(&actual->type).text, td_type_text(&expected->type).text);
  td_routine_spec spec = {.routine = &expectation_routine,
                          .settings = &tolerance,
                          .settings_size = sizeof tolerance,
                          .operands = (td_node *[]){actual, expected},
                          .operand_count = 2};
  td_graph_add_effect(graph, td_build_routine(graph, &spec));
}
