/* The syntax that arith.h shares. */
#include <string.h>

#include "engine/dialects/upstream/arith.h"

/* ---- Scalar ops ------------------------------------------------------------------------------ */

/* flags ::= (`exact` | `nneg` | rounding-mode | (`fastmath` | `overflow`) `<` ... `>`)*
 *
 * All but the rounding mode only permit a compiler to do something. */
static bool parse_flags(td_parser *parser, td_op *op) {
  while (td_peek_word(parser).length) {
    bool ok = true;
    if (td_accept(parser, "fastmath") || td_accept(parser, "overflow"))
      ok = td_peek(parser, "<") ? td_skip_brackets(parser, NULL) : td_expected(parser, "'<'");
    else if (!td_accept(parser, "exact") && !td_accept(parser, "nneg"))
      ok = td_add_attribute(parser, op, "roundingmode", td_parse_text(parser, TD_ATTR_ENUM));
    if (!ok)
      return false;
  }
  return true;
}

static bool parse_head(td_parser *parser, td_op *op) {
  return td_parse_format(parser, op, "%*") && parse_flags(parser, op) &&
         td_parse_format(parser, op, "{} :");
}

bool td_parse_alike(td_parser *parser, td_op *op) {
  return parse_head(parser, op) && td_parse_format(parser, op, "@same");
}

bool td_parse_cast(td_parser *parser, td_op *op) {
  return parse_head(parser, op) && td_parse_format(parser, op, "@operands to @results");
}

/* A type that is known only by its spelling, such as vector<[8]xi64>, with elements of i1. */
static const td_ir_type *respell_as_booleans(td_parser *parser, const td_ir_type *type) {
  static const char booleans[] = "i1>";
  size_t length = strcspn(type->name, "<");
  if (!type->name[length])
    return type;
  length += 1 + strspn(type->name + length + 1, "0123456789?*x[]");
  char *name = td_arena_alloc(&parser->scratch, length + sizeof booleans, 1, parser->err);
  if (!name)
    return NULL;
  memcpy(name, type->name, length);
  memcpy(name + length, booleans, sizeof booleans);
  return td_make_type(parser->module, &(td_ir_type){.kind = TD_IR_OPAQUE, .name = name},
                      parser->err);
}

static const td_ir_type *with_elements(td_parser *parser, const td_ir_type *type, td_dtype dtype) {
  td_ir_type scalar = {.kind = TD_IR_SCALAR, .name = td_dtype_name(dtype), .shape.dtype = dtype};
  const td_ir_type *element = td_make_type(parser->module, &scalar, parser->err);
  if (!element || !type->element)
    return element;
  td_ir_type model = {.kind = type->kind, .shape = type->shape, .element = element};
  return td_make_type(parser->module, &model, parser->err);
}

/* Reads the op as if its result had the operands' type, and then changes the elements. */
static bool parse_with_elements(td_parser *parser, td_op *op, bool is_test) {
  if (!td_parse_alike(parser, op))
    return false;
  for (size_t i = 0; i < op->results.count; i++) {
    const td_ir_type **type = &op->results.items[i]->type;
    if ((*type)->kind == TD_IR_SCALAR || (*type)->element)
      *type = with_elements(parser, *type, is_test ? TD_BOOL : td_dtype_part((*type)->shape.dtype));
    else if ((*type)->kind == TD_IR_OPAQUE && is_test)
      *type = respell_as_booleans(parser, *type);
    if (!*type)
      return false;
  }
  return true;
}

bool td_parse_test(td_parser *parser, td_op *op) {
  return parse_with_elements(parser, op, true);
}

bool td_parse_part(td_parser *parser, td_op *op) {
  return parse_with_elements(parser, op, false);
}

bool td_add_index_result(td_parser *parser, td_op *op) {
  td_ir_type index = {.kind = TD_IR_SCALAR, .name = "index", .shape.dtype = TD_I64};
  return td_add_result(parser, op, td_make_type(parser->module, &index, parser->err));
}

/* ---- Lists of indices ------------------------------------------------------------------------ */

bool td_parse_index_list(td_parser *parser, td_op *op, const char *attribute) {
  return td_parse_indices_in(parser, op, attribute, "[", "]");
}

bool td_parse_indices_in(td_parser *parser, td_op *op, const char *attribute, const char *opening,
                         const char *closing) {
  td_attr *list = td_make_attr(parser->module, TD_ATTR_LIST, parser->err);
  if (!list || !td_expect(parser, opening))
    return false;
  while (!td_accept(parser, closing)) {
    int64_t number = TD_IS_OPERAND;
    if ((list->list.count && !td_expect(parser, ",")) ||
        !(td_next_char(parser) == '%' ? td_parse_format(parser, op, "%")
                                      : td_parse_integer(parser, &number)))
      return false;
    const td_attr *entry = td_make_integer(parser->module, number, parser->err);
    if (!entry || !TD_PUSH(&parser->module->arena, &list->list, entry, parser->err))
      return false;
  }
  return td_add_attribute(parser, op, attribute, list);
}

bool td_get_index_list(td_site *site, const char *attribute, size_t count, size_t *next,
                       td_node **entries) {
  static const td_type index_type = {.dtype = TD_I64};
  int64_t numbers[TD_MAX_RANK];
  if (!td_get_integers(site, attribute, numbers, count))
    return false;
  for (size_t i = 0; i < count; i++) {
    if (numbers[i] != TD_IS_OPERAND)
      entries[i] = td_build_integer(site->graph, &index_type, numbers[i]);
    else if (*next < site->operand_count && td_same_type(&site->operands[*next]->type, &index_type))
      entries[i] = site->operands[(*next)++];
    else
      return td_invalid(site, "entry %zu of %s needs an operand of type index", i, attribute);
  }
  return td_site_ok(site);
}

bool td_known_scalars(td_site *site, td_node *const *scalars, size_t count, int64_t *integers) {
  bool ok = true;
  for (size_t i = 0; i < count; i++)
    ok &= td_known_integers(site, scalars[i], &integers[i], 1);
  return ok;
}
