/* The kinds of type and attribute that HBIR has. */
#include <inttypes.h>
#include <math.h>

#include "engine/dialects/hbir/hbir.h"

const td_ir_type *td_parse_hbir_boolean(td_parser *parser) {
  td_ir_type model = {.kind = TD_IR_SCALAR, .name = "!hbir.bool8", .shape.dtype = TD_BOOL};
  return td_make_type(parser->module, &model, parser->err);
}

static bool check_tensors(td_site *site, const char *role, const td_values *values) {
  for (size_t i = 0; i < values->count; i++) {
    const td_ir_type *type = values->items[i]->type;
    if (type->kind != TD_IR_TENSOR)
      return td_invalid(site, "%s %zu must be a tensor, not %s", role, i,
                        td_ir_type_text(type).text);
    if (!td_bounded_axes(type, &(uint32_t){0}))
      return td_invalid(site, "the dynamic_dims of %s %zu must list axes of %s", role, i,
                        td_ir_type_text(type).text);
  }
  return true;
}

bool td_hbir_verify(td_site *site) {
  return check_tensors(site, "operand", &site->op->operands) &&
         check_tensors(site, "result", &site->op->results) && td_verify_contract(site);
}

/* ---- Attributes ------------------------------------------------------------------------------ */

int td_hbir_axis(td_site *site, const char *what, int64_t axis, int rank) {
  if (axis >= -rank && axis < rank)
    return (int)(axis < 0 ? axis + rank : axis);
  td_invalid(site, "%s %" PRId64 " is out of range for rank %d", what, axis, rank);
  return 0;
}

td_axes td_hbir_get_list(td_site *site, const char *name) {
  if (!td_op_attr(site->op, name))
    td_get_attr(site, name, TD_ATTR_LIST);
  return td_get_axes(site, name);
}

td_axes td_hbir_get_axes(td_site *site, const char *name, int rank, uint32_t *set) {
  td_axes listed = td_hbir_get_list(site, name), axes = {0};
  *set = 0;
  for (int64_t i = 0; i < listed.count; i++)
    *set |= 1U << td_hbir_axis(site, name, listed.at[i], rank);
  for (int axis = 0; axis < rank; axis++)
    if (*set >> axis & 1)
      axes.at[axes.count++] = axis;
  if (axes.count != listed.count)
    td_invalid(site, "%s names an axis twice", name);
  return axes;
}

bool td_hbir_get_sizes(td_site *site, const char *name, int64_t *sizes, size_t count,
                       int64_t lowest, int64_t absent) {
  if (absent < lowest ? !td_get_integers(site, name, sizes, count)
                      : !td_get_integers_or(site, name, sizes, count, absent))
    return false;
  for (size_t i = 0; i < count; i++)
    if (sizes[i] < lowest || sizes[i] > INT32_MAX)
      return td_invalid(site, "%s holds %" PRId64 ", but must be from %" PRId64 " to 2^31 - 1",
                        name, sizes[i], lowest);
  return true;
}

/* NaN for an attribute that is no number. */
static double as_real(const td_attr *attr) {
  if (attr->kind == TD_ATTR_FLOAT)
    return attr->real;
  return attr->kind == TD_ATTR_INTEGER ? (double)attr->integer : NAN;
}

double *td_hbir_get_reals(td_site *site, const char *name, int wanted, size_t *count) {
  const td_attr *attr = td_get_attr(site, name, TD_ATTR_LIST);
  if (!attr || !td_require(site->graph, wanted == TD_ANY || attr->list.count == (size_t)wanted,
                           "attribute %s must list %d numbers", name, wanted))
    return NULL;
  double *reals = TD_SITE_NEW(site, double, attr->list.count);
  for (size_t i = 0; reals && i < attr->list.count; i++) {
    reals[i] = as_real(attr->list.items[i]);
    if (!td_require(site->graph, isfinite(reals[i]), "attribute %s must list finite numbers", name))
      return NULL;
  }
  if (count)
    *count = attr->list.count;
  return reals;
}

td_node *td_hbir_get_number(td_site *site, const char *name, td_dtype dtype, double absent) {
  td_graph *graph = site->graph;
  const td_attr *attr = td_op_attr(site->op, name);
  double real = td_get_float_or(site, name, absent);
  if (td_dtype_is(dtype, TD_FLOAT))
    return td_build_float(graph, &(td_type){.dtype = dtype}, real);
  td_node *exact = attr && attr->kind == TD_ATTR_INTEGER
                       ? td_build_integer(graph, &(td_type){.dtype = TD_I64}, attr->integer)
                       : td_build_float(graph, &(td_type){.dtype = TD_F64}, real);
  return td_hbir_saturate(graph, exact, dtype);
}

td_node *td_hbir_get_filler(td_site *site, td_dtype dtype, bool is_border_by_default) {
  static const char *const modes[] = {"constant", "border", NULL};
  td_node *filler = td_hbir_get_number(site, "padValue", dtype, 0);
  return td_get_choice(site, "expansionMode", modes, is_border_by_default) ? NULL : filler;
}

bool td_hbir_get_windows(td_site *site, td_window_axis *windows, int count) {
  int64_t stride[TD_MAX_RANK], dilation[TD_MAX_RANK], pad[2 * TD_MAX_RANK];
  if (!td_hbir_get_sizes(site, "stride", stride, (size_t)count, 1, 1) ||
      !td_hbir_get_sizes(site, "dilation", dilation, (size_t)count, 1, 1) ||
      !td_hbir_get_sizes(site, "pad", pad, 2 * (size_t)count, -INT32_MAX, 0))
    return false;
  for (int i = 0; i < count; i++)
    windows[i] = (td_window_axis){1, stride[i], dilation[i], 1, pad[i], pad[count + i]};
  return true;
}
