/* The helpers that lowerings use to read their op and to finish. */
#include <stdio.h>
#include <string.h>

#include "engine/dialects/length.h"
#include "engine/dialects/lowering.h"

bool td_site_ok(const td_site *site) {
  return site->graph->store->error.status == TD_OK;
}

bool td_record_error(td_site *site, const td_error *err) {
  td_error cause = *err;
  /* A timeout comes from the evaluator, which does not know that its deadline is for compiling. */
  if (cause.status == TD_TIMEOUT)
    td_fail_over(&cause, TD_SETTING_COMPILE_TIMEOUT, TD_TIMEOUT, "computing a size took too long");
  return td_build_fail_with(site->graph, &cause);
}

bool td_past_limit(td_site *site, td_setting setting, const char *format, ...) {
  td_error cause;
  va_list arguments;
  va_start(arguments, format);
  td_error_vset(&cause, TD_LIMIT, (td_location){0}, format, arguments);
  va_end(arguments);
  cause.setting = setting;
  return td_build_fail_with(site->graph, &cause);
}

bool td_fail_at_any_size(td_site *site) {
  if (site->lowering->verification)
    site->lowering->verification->fails_at_any_size = true;
  return false;
}

bool td_fail_without_op_name(td_site *site, const td_error *err) {
  site->lowering->failure_is_named = true;
  td_record_error(site, err);
  return td_fail_at_any_size(site);
}

/* Records a fault in an attribute, which no size can cure, and returns false. After an earlier
 * failure it does nothing, since that one may well be due to a guessed size. */
static TD_PRINTF(2, 3) bool fail_attribute(td_site *site, const char *format, ...) {
  if (!td_site_ok(site))
    return false;
  td_error cause;
  va_list arguments;
  va_start(arguments, format);
  td_error_vset(&cause, TD_INVALID, (td_location){0}, format, arguments);
  va_end(arguments);
  td_record_error(site, &cause);
  return td_fail_at_any_size(site);
}

void *td_site_alloc(td_site *site, size_t count, size_t size) {
  td_error err;
  void *memory = td_arena_alloc(&site->lowering->arena, count, size, &err);
  if (!memory)
    td_record_error(site, &err);
  return memory;
}

/* ---- Finishing ------------------------------------------------------------------------------- */

static bool check_result_count(td_site *site, size_t count) {
  return count == site->result_count ||
         td_invalid(site, "gives %zu results, but declares %zu", count, site->result_count);
}

bool td_give_list(td_site *site, td_node *const *results, size_t count) {
  if (!td_site_ok(site) || !check_result_count(site, count))
    return false;
  for (size_t i = 0; i < count; i++)
    site->results[i] = results[i];
  return true;
}

bool td_give(td_site *site, td_node *result) {
  return td_give_list(site, &result, 1);
}

bool td_give_converted(td_site *site, td_node *result) {
  return td_give(site, td_build_convert(site->graph, result, td_result_type(site, 0).dtype));
}

bool td_give_all(td_site *site, td_node *node) {
  if (!node || !check_result_count(site, node->result_count))
    return false;
  for (size_t i = 0; i < node->result_count; i++)
    site->results[i] = td_build_result(site->graph, node, i);
  return true;
}

bool td_lower_scalar_op(td_site *site) {
  td_scalar_op op = (td_scalar_op)site->def->variant;
  return td_give(
      site, td_build_elementwise(site->graph, op, site->operands, td_result_type(site, 0).dtype));
}

bool td_lower_dynamic_reshape(td_site *site) {
  td_size sizes[TD_MAX_RANK];
  td_padded x = td_take_operand(site, 0);
  if (!td_get_result_shape(site, site->operands[1], sizes))
    return false;
  td_padded_reshape(site, &x, sizes, td_result_type(site, 0).rank);
  return td_give_padded(site, &x);
}

bool td_lower_identity(td_site *site) {
  return td_give_list(site, site->operands, site->operand_count);
}

/* ---- Types ----------------------------------------------------------------------------------- */

td_type td_result_type(const td_site *site, size_t index) {
  const td_ir_type *declared = site->op->results.items[index]->type;
  td_type type = td_leaf_type(declared);
  if (declared->quantisation && !site->sees_storage)
    type.dtype = declared->quantisation->expressed;
  return type;
}

bool td_static_result(td_site *site, size_t index, td_type *type) {
  *type = td_result_type(site, index);
  if (!td_type_is_static(type))
    return fail_attribute(site, "the result must have a static shape, not %s",
                          td_type_text(type).text);
  return td_check_type(site->graph, type);
}

/* ---- Attributes ------------------------------------------------------------------------------ */

static const td_attr *get_required(td_site *site, const char *path) {
  const td_attr *attr = td_op_attr(site->op, path);
  if (!attr)
    fail_attribute(site, "attribute %s is missing", path);
  return attr;
}

const td_attr *td_get_attr(td_site *site, const char *path, td_attr_kind kind) {
  static const char *const kinds[] = {
      [TD_ATTR_UNIT] = "without a value",
      [TD_ATTR_INTEGER] = "an integer or a boolean",
      [TD_ATTR_FLOAT] = "a float",
      [TD_ATTR_STRING] = "a string",
      [TD_ATTR_SYMBOL] = "a symbol",
      [TD_ATTR_TYPE] = "a type",
      [TD_ATTR_LIST] = "a list",
      [TD_ATTR_DICTIONARY] = "a dictionary",
      [TD_ATTR_ENUM] = "a keyword",
      [TD_ATTR_DENSE] = "a dense tensor",
      [TD_ATTR_AFFINE_MAP] = "an affine map",
      [TD_ATTR_LOCATION] = "a location",
      [TD_ATTR_OPAQUE] = "a dialect's own",
  };
  const td_attr *attr = get_required(site, path);
  if (!attr || attr->kind == kind)
    return attr;
  fail_attribute(site, "attribute %s must be %s", path, kinds[kind]);
  return NULL;
}

int64_t td_get_integer(td_site *site, const char *path) {
  const td_attr *attr = td_get_attr(site, path, TD_ATTR_INTEGER);
  return attr ? attr->integer : 0;
}

double td_get_float(td_site *site, const char *path) {
  const td_attr *attr = td_op_attr(site->op, path);
  if (attr && attr->kind == TD_ATTR_INTEGER)
    return (double)attr->integer;
  attr = td_get_attr(site, path, TD_ATTR_FLOAT);
  return attr ? attr->real : 0;
}

const char *td_get_text(td_site *site, const char *path) {
  const char *text = td_attr_text(td_op_attr(site->op, path));
  if (!text)
    td_get_attr(site, path, TD_ATTR_STRING);
  return text ? text : "";
}

int64_t td_get_integer_or(td_site *site, const char *path, int64_t absent) {
  return td_op_attr(site->op, path) ? td_get_integer(site, path) : absent;
}

double td_get_float_or(td_site *site, const char *path, double absent) {
  return td_op_attr(site->op, path) ? td_get_float(site, path) : absent;
}

int td_get_choice(td_site *site, const char *path, const char *const *words, int absent) {
  if (absent >= 0 && !td_op_attr(site->op, path))
    return absent;
  const char *text = td_get_text(site, path);
  for (int i = 0; words[i]; i++)
    if (strcmp(words[i], text) == 0)
      return i;
  char choices[320] = "";
  for (int i = 0; words[i]; i++) {
    size_t used = strlen(choices);
    snprintf(choices + used, sizeof choices - used, "%s%s", i ? ", " : "", words[i]);
  }
  fail_attribute(site, "attribute %s must be one of %s, not %.40s", path, choices, text);
  return 0;
}

int td_get_enum(td_site *site, const char *path, const char *const *words, int absent) {
  const td_attr *attr = td_op_attr(site->op, path);
  for (int i = 0; attr && attr->kind == TD_ATTR_INTEGER && words[i]; i++)
    if (attr->integer == i)
      return i;
  return td_get_choice(site, path, words, absent);
}

td_axes td_get_axes(td_site *site, const char *path) {
  td_axes axes = {0};
  const td_attr *attr = td_op_attr(site->op, path);
  size_t count = 0;
  if (attr && !td_attr_integers(attr, axes.at, TD_MAX_RANK, &count)) {
    fail_attribute(site, "attribute %s must list at most %d integers", path, TD_MAX_RANK);
    return (td_axes){0};
  }
  axes.count = (int64_t)count;
  return axes;
}

bool td_get_integers(td_site *site, const char *path, int64_t *integers, size_t count) {
  const td_attr *attr = get_required(site, path);
  size_t found;
  if (attr && td_attr_integers(attr, integers, count, &found) && found == count)
    return true;
  memset(integers, 0, count * sizeof *integers);
  return fail_attribute(site, "attribute %s must list %zu integers", path, count);
}

bool td_get_integers_or(td_site *site, const char *path, int64_t *integers, size_t count,
                        int64_t absent) {
  const td_attr *attr = td_op_attr(site->op, path);
  size_t found;
  if (attr && !td_attr_integers(attr, integers, 0, &found))
    return td_get_integers(site, path, integers, count);
  for (size_t i = 0; i < count; i++)
    integers[i] = absent;
  return true;
}

/* ---- Constants and symbols ------------------------------------------------------------------- */

static td_node *lower_dense(td_site *site, const td_attr *attr) {
  td_graph *graph = site->graph;
  const td_type *type = &attr->type->shape;
  const td_dense *dense = &attr->dense;
  if (!dense->small && !dense->weight) {
    fail_attribute(site,
                   "the weights of %s are elided: the file has no data for "
                   "dense_resource<%.100s>; export it again with large constants in full",
                   td_type_text(type).text, attr->name);
    return NULL;
  }
  if (dense->is_splat)
    return td_build_broadcast(
        graph, td_build_constant(graph, &(td_type){.dtype = type->dtype}, dense->small), type,
        NULL);
  return dense->weight ? td_build_weight(graph, type, dense->weight)
                       : td_build_constant(graph, type, dense->small);
}

td_node *td_lower_constant(td_site *site, const td_attr *attr) {
  if (!attr)
    return NULL;
  if (attr->kind == TD_ATTR_DENSE)
    return lower_dense(site, attr);
  bool is_float = attr->kind == TD_ATTR_FLOAT;
  if (!is_float && attr->kind != TD_ATTR_INTEGER)
    return td_build_fail(site->graph, TD_UNSUPPORTED,
                         "a constant must be a number or a dense tensor of a supported type");
  td_type type = {.dtype = is_float ? TD_F64 : TD_I64};
  if (attr->type)
    type = attr->type->shape;
  return is_float ? td_build_float(site->graph, &type, attr->real)
                  : td_build_integer(site->graph, &type, attr->integer);
}

td_node *td_get_constant(td_site *site, const char *path) {
  return td_lower_constant(site, get_required(site, path));
}

const td_op *td_find_symbol(td_site *site, const td_attr *symbol) {
  const char *name = td_attr_text(symbol);
  const td_op *op =
      name ? td_table_get(&site->lowering->program->symbols, name, strlen(name)) : NULL;
  if (!op)
    fail_attribute(site, "@%.100s is not defined", name ? name : "");
  return op;
}

const td_region *td_find_function(td_site *site, const td_attr *symbol) {
  const td_op *function = td_find_symbol(site, symbol);
  td_error err;
  if (!function)
    return NULL;
  if (!td_is_function(function)) {
    fail_attribute(site, "@%.100s is not a function", symbol->text);
    return NULL;
  }
  if (td_check_function(function, &err))
    return &function->regions.items[0];
  if (td_site_ok(site)) {
    td_error_append(&err, " (line %u)", err.location.line);
    td_record_error(site, &err);
    td_fail_at_any_size(site);
  }
  return NULL;
}
