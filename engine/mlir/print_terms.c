/* Printing types and attributes. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/mlir/print.h"

/* Longer constants are written in hexadecimal, as MLIR does. */
enum { MOST_DECIMAL_ELEMENTS = 100, MOST_DIGITS = 17 };

void td_print(td_printer *printer, const char *format, ...) {
  if (printer->has_stopped)
    return;
  va_list arguments;
  va_start(arguments, format);
  int length = vfprintf(printer->out, format, arguments);
  va_end(arguments);
  printer->has_stopped = length < 0 || (size_t)length > printer->room;
  printer->room -= printer->has_stopped ? 0 : (size_t)length;
}

static void separate(td_printer *printer, size_t index) {
  if (index)
    td_print(printer, ", ");
}

/* Enters one level of nesting. The caller decrements depth afterwards, even if this fails. */
static bool descend(td_printer *printer) {
  printer->has_stopped |= ++printer->depth > printer->module->max_nesting;
  return !printer->has_stopped;
}

/* ---- Numbers and strings --------------------------------------------------------------------- */

static int64_t bits_of(td_dtype dtype, double value) {
  char element[sizeof value];
  td_store_float(dtype, element, value);
  return td_load_integer(dtype, element);
}

static void print_float_bits(td_printer *printer, td_dtype dtype, int64_t bits) {
  double value = td_load_float(dtype, &bits);
  if (!isfinite(value)) {
    td_print(printer, "0x%" PRIX64, (uint64_t)bits & UINT64_MAX >> (64 - td_dtypes[dtype].bits));
    return;
  }
  char text[MOST_DIGITS + 16];
  int digits = 6; /* with fewer, %g would write 100 as 1e+02 */
  do
    snprintf(text, sizeof text, "%.*g", digits, value);
  while (bits_of(dtype, strtod(text, NULL)) != bits && digits++ < MOST_DIGITS);
  int mantissa = (int)strcspn(text, "e");
  td_print(printer, "%.*s%s%s", mantissa, text, strchr(text, '.') ? "" : ".0", text + mantissa);
}

/* With as few digits as give the same value back. */
static void print_real(td_printer *printer, td_dtype dtype, double value) {
  print_float_bits(printer, dtype, bits_of(dtype, value));
}

static void print_integer(td_printer *printer, td_dtype dtype, int64_t value) {
  if (dtype == TD_BOOL)
    td_print(printer, "%s", value ? "true" : "false");
  else if (td_dtype_is(dtype, TD_UNSIGNED))
    td_print(printer, "%" PRIu64, (uint64_t)value);
  else
    td_print(printer, "%" PRId64, value);
}

static void print_number(td_printer *printer, const td_attr *number, bool with_type) {
  bool is_float = number->kind == TD_ATTR_FLOAT;
  td_dtype dtype = is_float ? TD_F64 : TD_I64;
  if (number->type && number->type->kind == TD_IR_SCALAR)
    dtype = number->type->shape.dtype;
  if (is_float)
    print_real(printer, dtype, number->real);
  else
    print_integer(printer, dtype, number->integer);
  if (with_type && number->type && dtype != TD_BOOL) {
    td_print(printer, " : ");
    td_print_type(printer, number->type);
  }
}

static void print_string(td_printer *printer, const char *text, size_t length) {
  td_print(printer, "\"");
  for (size_t i = 0; i < length && !printer->has_stopped; i++) {
    unsigned char c = (unsigned char)text[i];
    bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    td_print(printer, is_plain ? "%c" : "\\%02X", c);
  }
  td_print(printer, "\"");
}

/* In quotes, unless it is a bare word. */
static void print_name(td_printer *printer, const char *name) {
  size_t length = 0;
  while (isalpha((unsigned char)name[length]) || name[length] == '_' ||
         (length && (isdigit((unsigned char)name[length]) || name[length] == '.')))
    length++;
  if (length && !name[length])
    td_print(printer, "%s", name);
  else
    print_string(printer, name, strlen(name));
}

/* What is known only by its spelling goes on one line, and cannot steer a terminal. */
static void print_spelling(td_printer *printer, const char *text) {
  for (; *text && !printer->has_stopped; text++)
    td_print(printer, "%c", iscntrl((unsigned char)*text) ? ' ' : *text);
}

/* ---- Types ----------------------------------------------------------------------------------- */

void td_print_quantised(td_printer *printer, td_dtype storage,
                        const td_quantisation *quantisation) {
  td_print(printer, "!quant.uniform<%c%d", td_dtype_is(storage, TD_SIGNED) ? 'i' : 'u',
           td_dtypes[storage].bits);
  if (quantisation->lowest != td_dtype_lowest(storage) ||
      (uint64_t)quantisation->highest != td_dtype_highest(storage))
    td_print(printer, "<%" PRId64 ":%" PRId64 ">", quantisation->lowest, quantisation->highest);
  td_print(printer, ":%s", td_dtype_name(quantisation->expressed));
  if (quantisation->axis >= 0)
    td_print(printer, ":%" PRId64, quantisation->axis);
  td_print(printer, ", %s", quantisation->axis >= 0 ? "{" : "");
  for (size_t i = 0; i < quantisation->count && !printer->has_stopped; i++) {
    separate(printer, i);
    print_real(printer, TD_F64, quantisation->scales[i]);
    if (quantisation->zero_points[i])
      td_print(printer, ":%" PRId64, quantisation->zero_points[i]);
  }
  td_print(printer, "%s>", quantisation->axis >= 0 ? "}" : "");
}

static void print_types(td_printer *printer, const char *opening, const td_ir_types *types,
                        const char *closing) {
  td_print(printer, "%s", opening);
  for (size_t i = 0; i < types->count && !printer->has_stopped; i++) {
    separate(printer, i);
    td_print_type(printer, types->items[i]);
  }
  td_print(printer, "%s", closing);
}

static void print_shaped(td_printer *printer, const td_ir_type *type) {
  td_print(printer, "%s<", type->kind == TD_IR_TENSOR ? "tensor" : "vector");
  for (int axis = 0; axis < type->shape.rank; axis++)
    if (type->shape.dims[axis] == TD_DYNAMIC)
      td_print(printer, "?x");
    else
      td_print(printer, "%" PRId64 "x", type->shape.dims[axis]);
  td_print_type(printer, type->element);
  if (type->encoding) {
    td_print(printer, ", ");
    td_print_attribute(printer, type->encoding);
  }
  td_print(printer, ">");
}

void td_print_type(td_printer *printer, const td_ir_type *type) {
  if (type->element) {
    print_shaped(printer, type);
  } else if (type->quantisation) {
    td_print_quantised(printer, type->shape.dtype, type->quantisation);
  } else if (type->name) {
    print_spelling(printer, type->name);
  } else if (type->kind == TD_IR_TUPLE) {
    print_types(printer, "tuple<", &type->members, ">");
  } else {
    print_types(printer, "(", &type->members, ") -> ");
    print_types(printer, "(", &type->results, ")");
  }
}

/* ---- Constants ------------------------------------------------------------------------------- */

static void print_element(td_printer *printer, td_dtype dtype, const char *element) {
  td_dtype part = td_dtype_part(dtype);
  if (part != dtype) {
    td_print(printer, "(");
    print_element(printer, part, element);
    td_print(printer, ", ");
    print_element(printer, part, element + td_dtype_size(part));
    td_print(printer, ")");
  } else if (td_dtype_is(dtype, TD_FLOAT)) {
    print_float_bits(printer, dtype, td_load_integer(dtype, element));
  } else {
    print_integer(printer, dtype, td_load_integer(dtype, element));
  }
}

/* Returns the element after those that it printed. */
static const char *print_elements(td_printer *printer, const td_type *type, int axis,
                                  const char *next) {
  if (axis == type->rank) {
    print_element(printer, type->dtype, next);
    return next + td_dtype_size(type->dtype);
  }
  td_print(printer, "[");
  for (size_t i = 0; i < (size_t)type->dims[axis]; i++) {
    separate(printer, i);
    next = print_elements(printer, type, axis + 1, next);
  }
  td_print(printer, "]");
  return next;
}

static void print_hexadecimal(td_printer *printer, const unsigned char *bytes, size_t size) {
  static const char digits[] = "0123456789ABCDEF";
  td_print(printer, "\"0x");
  for (size_t i = 0; i < size; i++) {
    putc_unlocked(digits[bytes[i] >> 4], printer->out);
    putc_unlocked(digits[bytes[i] & 0xF], printer->out);
  }
  td_print(printer, "\"");
}

static void print_dense(td_printer *printer, const td_attr *attr) {
  const td_type *type = &attr->type->shape;
  size_t count = td_type_elements(type);
  const void *data = td_dense_as_read(&attr->dense);
  if (!data || (!attr->dense.is_splat && count > printer->max_elements)) {
    td_print(printer, "dense_resource<__elided__");
  } else {
    td_print(printer, "dense<");
    if (attr->dense.is_splat)
      print_element(printer, type->dtype, data);
    else if (count > MOST_DECIMAL_ELEMENTS)
      print_hexadecimal(printer, data, td_type_bytes(type));
    else if (count)
      print_elements(printer, type, 0, data);
  }
  td_print(printer, "> : ");
  td_print_type(printer, attr->type);
}

/* ---- Affine maps ----------------------------------------------------------------------------- */

static void print_affine(td_printer *printer, const td_affine *term, bool is_operand) {
  static const char *const spellings[] = {
      [TD_AFFINE_CONSTANT] = "",       [TD_AFFINE_DIMENSION] = "d",
      [TD_AFFINE_SYMBOL] = "s",        [TD_AFFINE_ADD] = "+",
      [TD_AFFINE_MULTIPLY] = "*",      [TD_AFFINE_FLOORDIV] = "floordiv",
      [TD_AFFINE_CEILDIV] = "ceildiv", [TD_AFFINE_MOD] = "mod",
  };
  if (!term->left) {
    td_print(printer, "%s%" PRId64, spellings[term->kind], term->value);
    return;
  }
  td_print(printer, "%s", is_operand ? "(" : "");
  print_affine(printer, term->left, term->kind != TD_AFFINE_ADD);
  td_print(printer, " %s ", spellings[term->kind]);
  print_affine(printer, term->right, true);
  td_print(printer, "%s", is_operand ? ")" : "");
}

static void print_variables(td_printer *printer, const char *brackets, char letter, size_t count) {
  td_print(printer, "%c", brackets[0]);
  for (size_t i = 0; i < count && !printer->has_stopped; i++)
    td_print(printer, "%s%c%zu", i ? ", " : "", letter, i);
  td_print(printer, "%c", brackets[1]);
}

static void print_affine_map(td_printer *printer, const td_attr *attr) {
  const td_affine_map *map = attr->map;
  td_print(printer, "affine_map<");
  print_variables(printer, "()", 'd', map->dimension_count);
  if (map->symbol_count)
    print_variables(printer, "[]", 's', map->symbol_count);
  td_print(printer, " -> (");
  for (size_t i = 0; i < map->results.count; i++) {
    separate(printer, i);
    print_affine(printer, map->results.items[i], false);
  }
  td_print(printer, ")>");
}

/* ---- Other attributes ------------------------------------------------------------------------ */

static void print_list(td_printer *printer, const td_attr *list) {
  td_print(printer, list->type ? "array<" : "[");
  if (list->type) {
    td_print_type(printer, list->type);
    td_print(printer, "%s", list->list.count ? ": " : "");
  }
  for (size_t i = 0; i < list->list.count && !printer->has_stopped; i++) {
    separate(printer, i);
    if (list->type)
      print_number(printer, list->list.items[i], false);
    else
      td_print_attribute(printer, list->list.items[i]);
  }
  td_print(printer, list->type ? ">" : "]");
}

void td_print_fields(td_printer *printer, const td_fields *fields) {
  for (size_t i = 0; i < fields->count && !printer->has_stopped; i++) {
    separate(printer, i);
    print_name(printer, fields->items[i].name);
    if (fields->items[i].value->kind != TD_ATTR_UNIT) {
      td_print(printer, " = ");
      td_print_attribute(printer, fields->items[i].value);
    }
  }
}

/* A name with a syntax of its own would not be read back with fields after it, so it is left out.
 */
static bool shows_name(const td_printer *printer, const td_attr *attr) {
  const td_grammar *grammar = printer->module->grammar;
  if (!attr->name || !strchr(attr->name, '.'))
    return false;
  for (size_t i = 0; i < grammar->term_count; i++)
    if (strcmp(grammar->terms[i].name + 1, attr->name) == 0)
      return false;
  return true;
}

static void print_dictionary(td_printer *printer, const td_attr *attr) {
  bool is_named = shows_name(printer, attr);
  if (is_named)
    td_print(printer, "#%s", attr->name);
  td_print(printer, is_named ? "<" : "{");
  td_print_fields(printer, &attr->fields);
  td_print(printer, is_named ? ">" : "}");
}

static void print_enum(td_printer *printer, const td_attr *attr) {
  if (shows_name(printer, attr))
    td_print(printer, "#%s<%s>", attr->name, attr->text);
  else
    print_name(printer, attr->text);
}

static void print_location(td_printer *printer, const td_attr *loc) {
  td_print(printer, "loc(");
  if (loc->text)
    print_string(printer, loc->text, loc->length);
  else
    td_print(printer, "unknown");
  td_print(printer, ")");
}

static void print_opaque(td_printer *printer, const td_attr *attr) {
  print_spelling(printer, attr->text);
  if (attr->type) {
    td_print(printer, " : ");
    td_print_type(printer, attr->type);
  }
}

static void print_any(td_printer *printer, const td_attr *attr) {
  switch (attr->kind) {
  case TD_ATTR_UNIT:
    td_print(printer, "unit");
    break;
  case TD_ATTR_INTEGER:
  case TD_ATTR_FLOAT:
    print_number(printer, attr, true);
    break;
  case TD_ATTR_STRING:
    print_string(printer, attr->text, attr->length);
    break;
  case TD_ATTR_SYMBOL:
    td_print(printer, "@");
    print_name(printer, attr->text);
    break;
  case TD_ATTR_TYPE:
    td_print_type(printer, attr->type);
    break;
  case TD_ATTR_LIST:
    print_list(printer, attr);
    break;
  case TD_ATTR_DICTIONARY:
    print_dictionary(printer, attr);
    break;
  case TD_ATTR_ENUM:
    print_enum(printer, attr);
    break;
  case TD_ATTR_DENSE:
    print_dense(printer, attr);
    break;
  case TD_ATTR_AFFINE_MAP:
    print_affine_map(printer, attr);
    break;
  case TD_ATTR_LOCATION:
    print_location(printer, attr);
    break;
  case TD_ATTR_OPAQUE:
    print_opaque(printer, attr);
    break;
  }
}

void td_print_attribute(td_printer *printer, const td_attr *attr) {
  if (descend(printer))
    print_any(printer, attr);
  printer->depth--;
}
