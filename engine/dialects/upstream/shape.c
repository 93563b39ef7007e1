/* The shape dialect. A shape is a vector of i64 and a size a scalar, whichever of their two types
 * they have. They are constants when a program is lowered, unless a size depends on data.
 *
 * The dialect lets a shape be invalid, or a witness false, until it is used. Here the op that would
 * give such a value fails the request. */
#include <inttypes.h>
#include <stdio.h>

#include "engine/dialects/length.h"
#include "engine/dialects/lowering.h"
#include "engine/dialects/nest.h"
#include "engine/dialects/registry.h"
#include "engine/dialects/upstream/arith.h"

typedef struct {
  int rank;
  td_node *at[TD_MAX_RANK];
} extents;

/* ---- Types and syntax ------------------------------------------------------------------------ */

static const td_ir_type *make_scalar(td_parser *parser, const char *name, td_dtype dtype) {
  td_ir_type model = {.kind = TD_IR_SCALAR, .name = name, .shape.dtype = dtype};
  return td_make_type(parser->module, &model, parser->err);
}

const td_ir_type *td_parse_size_type(td_parser *parser) {
  return make_scalar(parser, "!shape.size", TD_I64);
}

const td_ir_type *td_parse_witness_type(td_parser *parser) {
  return make_scalar(parser, "!shape.witness", TD_BOOL);
}

const td_ir_type *td_parse_shape_type(td_parser *parser) {
  td_ir_type model = {.kind = TD_IR_TENSOR,
                      .shape = {.rank = 1, .dims = {TD_DYNAMIC}},
                      .element = make_scalar(parser, "index", TD_I64)};
  return model.element ? td_make_type(parser->module, &model, parser->err) : NULL;
}

#define UNTYPED "%* {}"
#define TYPED "%* {} : @operands"
#define FULLY_TYPED "%* {} : @operands -> @results"

/* Many ops leave out the type of their result. */
static bool parse_giving(td_parser *parser, td_op *op, const char *format,
                         const td_ir_type *result) {
  return result && td_parse_format(parser, op, format) && td_add_result(parser, op, result);
}

static bool parse_predicate(td_parser *parser, td_op *op) {
  return parse_giving(parser, op, TYPED, make_scalar(parser, "i1", TD_BOOL));
}

static bool parse_constraint(td_parser *parser, td_op *op) {
  return parse_giving(parser, op, TYPED, td_parse_witness_type(parser));
}

static bool parse_assuming_all(td_parser *parser, td_op *op) {
  return parse_giving(parser, op, UNTYPED, td_parse_witness_type(parser));
}

static bool parse_const_witness(td_parser *parser, td_op *op) {
  return parse_giving(parser, op, "$passing {}", td_parse_witness_type(parser));
}

static bool parse_require(td_parser *parser, td_op *op) {
  return parse_giving(parser, op, "% , $msg {}", td_parse_witness_type(parser));
}

static bool parse_const_size(td_parser *parser, td_op *op) {
  return parse_giving(parser, op, "$value {}", td_parse_size_type(parser));
}

static bool parse_index_to_size(td_parser *parser, td_op *op) {
  return parse_giving(parser, op, UNTYPED, td_parse_size_type(parser));
}

static bool parse_size_to_index(td_parser *parser, td_op *op) {
  return td_parse_format(parser, op, TYPED) && td_add_index_result(parser, op);
}

static bool parse_from_extents(td_parser *parser, td_op *op) {
  return parse_giving(parser, op, TYPED, td_parse_shape_type(parser));
}

/* ---- Shapes as lists of scalars -------------------------------------------------------------- */

static bool get_extents(td_site *site, size_t operand, extents *shape) {
  const td_type *type = &site->operands[operand]->type;
  shape->rank = 0;
  if (type->rank != 1 || type->dims[0] > TD_MAX_RANK)
    return td_invalid(site, "operand %zu must be a shape of up to %d sizes, not %s", operand,
                      TD_MAX_RANK, td_type_text(type).text);
  shape->rank = (int)type->dims[0];
  return td_split_integers(site, site->operands[operand], shape->at, (size_t)shape->rank);
}

static td_node *build_vector(td_graph *graph, td_node *const *sizes, size_t count) {
  td_node **parts = td_join_nodes(graph, sizes, count, NULL, 0);
  if (!count)
    return td_build_integer(graph, &(td_type){TD_I64, 1, {0}}, 0);
  for (size_t i = 0; parts && i < count; i++)
    parts[i] = td_build_reshape(graph, parts[i], &(td_type){.rank = 1, .dims = {1}});
  return parts ? td_build_concatenate(graph, parts, count, 0) : NULL;
}

static bool give_extents(td_site *site, const extents *shape) {
  return td_give_converted(site, build_vector(site->graph, shape->at, (size_t)shape->rank));
}

static extents extents_of_operand(td_site *site) {
  extents shape = {.rank = site->operands[0]->type.rank};
  for (int axis = 0; axis < shape.rank; axis++)
    shape.at[axis] = td_size_value(site->graph, td_take_axis(site, 0, axis));
  return shape;
}

static td_node *truth(td_site *site, bool value) {
  return td_build_integer(site->graph, &(td_type){.dtype = TD_BOOL}, value);
}

/* ---- Making shapes and taking them apart ----------------------------------------------------- */

static bool lower_shape_of(td_site *site) {
  extents shape = extents_of_operand(site);
  return give_extents(site, &shape);
}

static bool lower_const_shape(td_site *site) {
  if (!td_op_attr(site->op, "shape"))
    return td_invalid_at_any_size(site, "attribute shape is missing");
  td_axes sizes = td_get_axes(site, "shape");
  return td_give(site,
                 td_build_constant(site->graph, &(td_type){TD_I64, 1, {sizes.count}}, sizes.at));
}

static bool lower_const_size(td_site *site) {
  return td_give(site, td_build_index(site->graph, td_get_integer(site, "value")));
}

static bool lower_from_extents(td_site *site) {
  return td_give(site, build_vector(site->graph, site->operands, site->operand_count));
}

/* Also shape.any, whose operands are all the same where they are known. */
static bool lower_first(td_site *site) {
  return td_give_converted(site, site->operands[0]);
}

static bool lower_rank(td_site *site) {
  extents shape;
  return get_extents(site, 0, &shape) && td_give(site, td_build_index(site->graph, shape.rank));
}

static bool give_extent(td_site *site, const extents *shape) {
  td_node *index = site->operands[1];
  int64_t axis;
  if (td_peek_integer(site, index, &axis))
    return td_check_axis(site->graph, "dimension", axis, shape->rank) &&
           td_give(site, shape->at[axis]);
  td_node *vector = build_vector(site->graph, shape->at, (size_t)shape->rank);
  return vector && td_give(site, td_read_element(site, vector, &index, false));
}

static bool lower_get_extent(td_site *site) {
  extents shape;
  return get_extents(site, 0, &shape) && give_extent(site, &shape);
}

static bool lower_dim(td_site *site) {
  extents shape = extents_of_operand(site);
  return give_extent(site, &shape);
}

static bool lower_num_elements(td_site *site) {
  extents shape;
  if (!get_extents(site, 0, &shape))
    return false;
  td_node *product = td_build_index(site->graph, 1);
  for (int axis = 0; axis < shape.rank; axis++)
    product = td_build_binary(site->graph, TD_OP_MULTIPLY, product, shape.at[axis]);
  return td_give(site, product);
}

static bool lower_concat(td_site *site) {
  return td_give(site, td_build_concatenate(site->graph, site->operands, 2, 0));
}

static bool lower_split_at(td_site *site) {
  extents shape;
  int64_t at;
  if (!get_extents(site, 0, &shape) || !td_known_integers(site, site->operands[1], &at, 1))
    return false;
  if (at < -shape.rank || at > shape.rank)
    return td_invalid(site, "cannot split a shape of rank %d at %" PRId64, shape.rank, at);
  size_t head = (size_t)(at < 0 ? at + shape.rank : at);
  td_node *parts[] = {build_vector(site->graph, shape.at, head),
                      build_vector(site->graph, shape.at + head, (size_t)shape.rank - head)};
  return td_give_list(site, parts, 2);
}

/* The variant is a td_scalar_op. */
static bool lower_arithmetic(td_site *site) {
  return td_give(site, td_build_binary(site->graph, (td_scalar_op)site->def->variant,
                                       site->operands[0], site->operands[1]));
}

static bool lower_div(td_site *site) {
  return td_give(site,
                 td_rounded_quotient(site->graph, site->operands[0], site->operands[1], true));
}

/* The region takes an index, its extent and the values so far. */
static bool lower_reduce(td_site *site) {
  extents shape;
  td_nodes values = {site->operands + 1, site->operand_count - 1, 0};
  if (!get_extents(site, 0, &shape))
    return false;
  for (int axis = 0; axis < shape.rank; axis++) {
    td_node *head[] = {td_build_index(site->graph, axis), shape.at[axis]};
    td_node **arguments = td_join_nodes(site->graph, head, 2, values.items, values.count);
    if (!td_lower_region(site, site->op->regions.items, site->graph, arguments, 2 + values.count,
                         &values))
      return false;
  }
  return td_give_list(site, values.items, values.count);
}

/* ---- Comparing shapes ------------------------------------------------------------------------ */

typedef enum { EQUAL, BROADCAST } relation;

static void join_extents(td_site *site, relation wanted, extents *joined, const extents *next,
                         td_node **holds) {
  td_graph *graph = site->graph;
  if (wanted == EQUAL && joined->rank != next->rank)
    *holds = truth(site, false);
  const extents *shorter = joined->rank < next->rank ? joined : next;
  extents longer = shorter == joined ? *next : *joined;
  for (int axis = 0; axis < shorter->rank; axis++) {
    td_node **size = &longer.at[longer.rank - shorter->rank + axis];
    if (wanted == BROADCAST)
      *size = td_broadcast_sizes(site, *size, shorter->at[axis], holds);
    else if (*size != shorter->at[axis])
      *holds = td_build_binary(graph, TD_OP_AND, *holds,
                               td_build_binary(graph, TD_OP_EQ, *size, shorter->at[axis]));
  }
  *joined = longer;
}

/* Whether the operands are related as the variant says, and the shape that they then make. */
static td_node *relate_operands(td_site *site, extents *joined) {
  td_node *holds = truth(site, true);
  joined->rank = 0;
  for (size_t i = 0; i < site->operand_count; i++) {
    extents next;
    if (!get_extents(site, i, i ? &next : joined))
      return NULL;
    if (i)
      join_extents(site, (relation)site->def->variant, joined, &next, &holds);
  }
  return holds;
}

/* A size that depends on data is shown as a question mark. */
static td_short_text operands_text(td_site *site) {
  td_short_text list = {0};
  for (size_t i = 0, used = 0; i < site->operand_count && used < sizeof list.text; i++) {
    extents shape;
    td_type sizes = {.rank = get_extents(site, i, &shape) ? shape.rank : 0};
    for (int axis = 0; axis < sizes.rank; axis++)
      if (!td_peek_integer(site, shape.at[axis], &sizes.dims[axis]))
        sizes.dims[axis] = TD_DYNAMIC;
    used += (size_t)snprintf(list.text + used, sizeof list.text - used, "%s%s", i ? " and " : "",
                             td_shape_text(&sizes).text);
  }
  return list;
}

/* What is known to be false fails at once, before a later op can fail less clearly. */
static bool require(td_site *site, td_node *holds, const char *message) {
  int64_t known;
  if (td_peek_integer(site, holds, &known))
    return known || td_invalid(site, "%s", message);
  char text[400];
  snprintf(text, sizeof text, "%s: %s", site->def->name, message);
  td_assert(site, holds, text);
  return td_site_ok(site);
}

static bool require_relation(td_site *site, extents *joined) {
  td_node *holds = relate_operands(site, joined);
  const char *own = td_attr_text(td_op_attr(site->op, "error"));
  char message[360];
  snprintf(message, sizeof message, "%.100s%sthe shapes %.200s %s", own ? own : "", own ? ": " : "",
           operands_text(site).text,
           site->def->variant == EQUAL ? "are not equal" : "do not broadcast");
  return holds && require(site, holds, message);
}

static bool lower_predicate(td_site *site) {
  extents joined;
  return td_give(site, relate_operands(site, &joined));
}

static bool lower_constraint(td_site *site) {
  extents joined;
  return require_relation(site, &joined) && td_give(site, truth(site, true));
}

static bool lower_broadcast(td_site *site) {
  extents joined;
  return require_relation(site, &joined) && give_extents(site, &joined);
}

static bool lower_meet(td_site *site) {
  if (site->op->operands.items[0]->type->kind == TD_IR_TENSOR)
    return lower_broadcast(site);
  td_node *same = td_build_binary(site->graph, TD_OP_EQ, site->operands[0], site->operands[1]);
  const char *own = td_attr_text(td_op_attr(site->op, "error"));
  return require(site, same, own ? own : "the sizes are not equal") && lower_first(site);
}

/* ---- Witnesses ------------------------------------------------------------------------------- */

static bool lower_require(td_site *site) {
  return require(site, site->operands[0], td_get_text(site, "msg")) &&
         td_give(site, truth(site, true));
}

static bool lower_const_witness(td_site *site) {
  return td_give(site, truth(site, td_get_integer(site, "passing")));
}

static bool lower_assuming_all(td_site *site) {
  td_node *all = truth(site, true);
  for (size_t i = 0; i < site->operand_count; i++)
    all = td_build_binary(site->graph, TD_OP_AND, all, site->operands[i]);
  return td_give(site, all);
}

/* The custom form leaves out a yield of nothing, so the region may be empty. */
static bool lower_assuming(td_site *site) {
  const td_region *region = site->op->regions.items;
  td_nodes results = {0};
  return require(site, site->operands[0], "its constraint does not hold") &&
         (!region->blocks.count || td_lower_region(site, region, site->graph, NULL, 0, &results)) &&
         td_give_list(site, results.items, results.count);
}

#define ROW(name, format, operands, terms, ...)                                       \
  {                                                                                   \
    "shape." name, format, operands, 1, 0, __VA_ARGS__, .verify = td_verify_contract, \
                                                        .contract = (terms)           \
  }
#define ARITHMETIC(name, op) ROW(name, FULLY_TYPED, 2, "ii -> i", lower_arithmetic, TD_OP_##op)

static const td_op_def rows[] = {
    ARITHMETIC("add", ADD),
    ARITHMETIC("max", MAX),
    ARITHMETIC("min", MIN),
    ARITHMETIC("mul", MULTIPLY),
    ROW("div", FULLY_TYPED, 2, "ii -> i", lower_div),
    ROW("any", FULLY_TYPED, TD_ANY, "i+ -> i", lower_first),
    ROW("assuming_all", NULL, TD_ANY, "b+ -> b", lower_assuming_all, .parse = parse_assuming_all),
    ROW("broadcast", FULLY_TYPED, TD_ANY, "i+ -> i", lower_broadcast, BROADCAST,
        .attributes = "error"),
    ROW("concat", FULLY_TYPED, 2, "ii -> i", lower_concat),
    {"shape.const_shape", "{} $shape : @results", 0, 1, 0, .lower = lower_const_shape},
    {"shape.const_size", NULL, 0, 1, 0, lower_const_size, .parse = parse_const_size,
     .attributes = "value"},
    {"shape.const_witness", NULL, 0, 1, 0, lower_const_witness, .parse = parse_const_witness,
     .attributes = "passing"},
    ROW("cstr_broadcastable", NULL, TD_ANY, "i+ -> b", lower_constraint, BROADCAST,
        .parse = parse_constraint),
    ROW("cstr_eq", NULL, TD_ANY, "i+ -> b", lower_constraint, EQUAL, .parse = parse_constraint),
    ROW("cstr_require", NULL, 1, "b -> b", lower_require, .parse = parse_require,
        .attributes = "msg"),
    ROW("dim", FULLY_TYPED, 2, "ai -> i", lower_dim, .traits = TD_STORAGE),
    ROW("from_extent_tensor", NULL, 1, "i -> i", lower_first, .parse = parse_from_extents),
    {"shape.from_extents", NULL, TD_ANY, 1, 0, lower_from_extents, .parse = parse_from_extents},
    ROW("get_extent", FULLY_TYPED, 2, "ii -> i", lower_get_extent),
    ROW("index_to_size", NULL, 1, "i -> i", lower_first, .parse = parse_index_to_size),
    ROW("is_broadcastable", NULL, TD_ANY, "i+ -> b", lower_predicate, BROADCAST,
        .parse = parse_predicate),
    ROW("meet", "% , % (? , error = $error ?) {} : @operands -> @results", 2, "ii -> i", lower_meet,
        EQUAL),
    ROW("num_elements", FULLY_TYPED, 1, "i -> i", lower_num_elements),
    ROW("rank", FULLY_TYPED, 1, "i -> i", lower_rank),
    ROW("shape_eq", NULL, TD_ANY, "i+ -> b", lower_predicate, EQUAL, .parse = parse_predicate),
    ROW("shape_of", FULLY_TYPED, 1, "a -> i", lower_shape_of, .traits = TD_STORAGE),
    ROW("size_to_index", NULL, 1, "i -> i", lower_first, .parse = parse_size_to_index),
    ROW("to_extent_tensor", FULLY_TYPED, 1, "i -> i", lower_first),
    ROW("value_as_shape", FULLY_TYPED, 1, "i -> i", lower_first),
    {"shape.assuming", "% (? -> @returns ?) ^ {}", 1, TD_ANY, 1, lower_assuming,
     .traits = TD_ANY_VALUES},
    {"shape.assuming_yield", TD_RETURN_FORMAT, TD_ANY, 0, 0, .traits = TD_RETURNS},
    {"shape.reduce", "( %* ) : @type (? -> @returns ?) ^ {}", TD_ANY, TD_ANY, 1, lower_reduce,
     .verify = td_verify_contract, .contract = "ia+ -> a+"},
    {"shape.split_at", NULL, 2, 2, 0, lower_split_at, .verify = td_verify_contract,
     .contract = "ii -> ii"},
    {"shape.yield", TD_RETURN_FORMAT, TD_ANY, 0, 0, .traits = TD_RETURNS},
};

const td_op_table td_shape_ops = TD_OP_TABLE(rows);
