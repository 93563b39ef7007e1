/* Uniformly quantised types. Ops compute on the floats that the stored integers stand for, which
 * is how the StableHLO specification defines them. */
#include <math.h>
#include <stdio.h>

#include "engine/dialects/registry.h"

/* ---- Syntax ---------------------------------------------------------------------------------- */

typedef struct {
  td_dtype storage;
  td_quantisation quantisation;
  TD_LIST(double) scales;
  TD_LIST(int64_t) zero_points;
} quantised_draft;

static bool unsupported(td_parser *parser) {
  return td_fail(parser->err, TD_UNSUPPORTED, "unsupported quantised type");
}

/* storage ::= (`i` | `u` | `si` | `ui`) width (`<` lowest `:` highest `>`)? */
static bool parse_storage(td_parser *parser, quantised_draft *type) {
  static const char *const unsigned_names[] = {
      [TD_U2] = "u2", [TD_U4] = "u4", [TD_U8] = "u8", [TD_U16] = "u16", [TD_U32] = "u32"};
  td_source_span word = td_peek_word(parser);
  bool is_known = td_scalar_named(word.start, word.length, &type->storage);
  for (td_dtype dtype = TD_U2; !is_known && dtype <= TD_U32; dtype++) {
    is_known = td_span_is(word, unsigned_names[dtype]);
    type->storage = dtype;
  }
  if (!is_known || !td_dtype_is(type->storage, TD_INTEGER) || td_dtypes[type->storage].bits > 32)
    return unsupported(parser);
  td_advance(parser, word.length);

  td_quantisation *range = &type->quantisation;
  int64_t lowest = range->lowest = td_dtype_lowest(type->storage);
  int64_t highest = range->highest = (int64_t)td_dtype_highest(type->storage);
  if (td_accept(parser, "<") &&
      !(td_parse_integer(parser, &range->lowest) && td_expect(parser, ":") &&
        td_parse_integer(parser, &range->highest) && td_expect(parser, ">")))
    return false;
  return (lowest <= range->lowest && range->lowest < range->highest && range->highest <= highest) ||
         td_parse_fail(parser, "this range does not fit the storage type");
}

/* parameters ::= scale (`:` zero-point)? */
static bool parse_parameters(td_parser *parser, quantised_draft *type) {
  td_number number;
  double scale;
  int64_t zero_point = 0;
  if (!td_parse_number(parser, &number) ||
      (td_accept(parser, ":") && !td_parse_integer(parser, &zero_point)))
    return false;
  scale = number.is_hexadecimal ? td_load_float(TD_F64, &number.magnitude) : number.real;
  if (!(scale > 0) || isinf(scale))
    return td_parse_fail(parser, "a scale must be positive and finite");
  if (zero_point < td_dtype_lowest(type->storage) ||
      zero_point > (int64_t)td_dtype_highest(type->storage))
    return td_parse_fail(parser, "the zero point does not fit the storage type");
  td_arena *arena = &parser->module->arena;
  return TD_PUSH(arena, &type->scales, scale, parser->err) &&
         TD_PUSH(arena, &type->zero_points, zero_point, parser->err);
}

/* per-axis ::= axis `,` `{` parameters (`,` parameters)* `}` */
static bool parse_per_axis(td_parser *parser, quantised_draft *type) {
  if (td_peek(parser, "{")) /* blocks within axes */
    return unsupported(parser);
  if (!td_parse_integer(parser, &type->quantisation.axis))
    return false;
  if (type->quantisation.axis < 0)
    return td_parse_fail(parser, "the quantised dimension must not be negative");
  if (!td_expect(parser, ",") || !td_expect(parser, "{"))
    return false;
  do {
    if (!parse_parameters(parser, type))
      return false;
  } while (td_accept(parser, ","));
  return td_expect(parser, "}");
}

/* uniform ::= `<` storage `:` expressed (`:` per-axis | `,` parameters) `>` */
static bool parse_uniform(td_parser *parser, quantised_draft *type) {
  if (!td_expect(parser, "<") || !parse_storage(parser, type) || !td_expect(parser, ":"))
    return false;
  const td_ir_type *expressed = td_parse_type(parser);
  if (!expressed)
    return false;
  if (expressed->kind != TD_IR_SCALAR || !td_dtype_is(expressed->shape.dtype, TD_FLOAT))
    return unsupported(parser);
  type->quantisation.expressed = expressed->shape.dtype;
  return (td_accept(parser, ":") ? parse_per_axis(parser, type)
                                 : td_expect(parser, ",") && parse_parameters(parser, type)) &&
         (td_peek(parser, ">") || td_expected(parser, "'>'"));
}

const td_ir_type *td_parse_quantised_type(td_parser *parser) {
  static const char name[] = "!quant.uniform";
  const char *start = parser->cursor.at;
  quantised_draft type = {.quantisation.axis = -1};
  if (!parse_uniform(parser, &type))
    return NULL;
  td_short_text spelling;
  snprintf(spelling.text, sizeof spelling.text, "%s%.*s>", name,
           (int)td_min((size_t)(parser->cursor.at - start), 100), start);
  td_advance(parser, 1);

  type.quantisation.count = type.scales.count;
  type.quantisation.scales = type.scales.items;
  type.quantisation.zero_points = type.zero_points.items;
  td_ir_type model = {.kind = TD_IR_SCALAR, .name = spelling.text, .shape.dtype = type.storage};
  model.quantisation = td_arena_copy(&parser->module->arena, &type.quantisation,
                                     sizeof type.quantisation, parser->err);
  return model.quantisation ? td_make_type(parser->module, &model, parser->err) : NULL;
}

/* ---- Lowering -------------------------------------------------------------------------------- */

/* The scales or zero points, which are of type from, in the shape and element type of x. */
static td_node *broadcast_parameters(td_site *site, const td_quantisation *quantisation,
                                     const void *parameters, td_dtype from, const td_node *x) {
  td_graph *graph = site->graph;
  int64_t axis = quantisation->axis;
  if (!x || (axis >= 0 && !td_check_axis(graph, "quantised type", axis, x->type.rank)))
    return NULL;
  if (axis >= 0 && x->type.dims[axis] != (int64_t)quantisation->count)
    return td_build_fail(graph, TD_INVALID, "%zu scales do not fit dimension %d of %s",
                         quantisation->count, (int)axis, td_shape_text(&x->type).text);
  td_type type = {from, axis >= 0, {axis >= 0 ? (int64_t)quantisation->count : 0}};
  td_node *line =
      td_build_convert(graph, td_build_constant(graph, &type, parameters), x->type.dtype);
  return td_build_broadcast(graph, line, &x->type, &axis);
}

td_node *td_dequantise(td_site *site, td_node *x, const td_ir_type *type) {
  const td_quantisation *quantisation = type->quantisation;
  if (!quantisation)
    return x;
  td_graph *graph = site->graph;
  x = td_build_convert(graph, x, td_dtypes[type->shape.dtype].bits < 32 ? TD_I32 : TD_I64);
  x = td_build_binary(
      graph, TD_OP_SUBTRACT, x,
      broadcast_parameters(site, quantisation, quantisation->zero_points, TD_I64, x));
  x = td_build_convert(graph, x, quantisation->expressed);
  return td_build_binary(graph, TD_OP_MULTIPLY, x,
                         broadcast_parameters(site, quantisation, quantisation->scales, TD_F64, x));
}

td_node *td_quantise(td_site *site, td_node *x, const td_ir_type *type) {
  const td_quantisation *quantisation = type->quantisation;
  if (!quantisation || !x)
    return x;
  td_graph *graph = site->graph;
  if (x->type.dtype != quantisation->expressed)
    return td_build_fail(graph, TD_INVALID, "cannot quantise %s as %s", td_type_text(&x->type).text,
                         td_ir_type_text(type).text);
  x = td_build_binary(graph, TD_OP_DIVIDE, x,
                      broadcast_parameters(site, quantisation, quantisation->scales, TD_F64, x));
  x = td_build_binary(
      graph, TD_OP_ADD, x,
      broadcast_parameters(site, quantisation, quantisation->zero_points, TD_I64, x));
  x = td_build_with_number(graph, TD_OP_MAX, x, (double)quantisation->lowest);
  x = td_build_with_number(graph, TD_OP_MIN, x, (double)quantisation->highest);
  return td_build_convert(graph, td_build_unary(graph, TD_OP_ROUND_EVEN, x), type->shape.dtype);
}
