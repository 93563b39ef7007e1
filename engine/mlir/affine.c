/* Parses `affine_map<...>` by recursive descent. */
#include "engine/mlir/grammar.h"

typedef struct {
  td_parser *parser;
  td_table variables; /* by name */
} map_reader;

static td_affine *make_leaf(td_parser *parser, td_affine_kind kind, int64_t value) {
  td_affine *leaf = TD_NEW(&parser->module->arena, td_affine, 1, parser->err);
  if (leaf)
    *leaf = (td_affine){.kind = kind, .value = value, .depth = 1};
  return leaf;
}

static const td_affine *combine(td_parser *parser, td_affine_kind kind, const td_affine *left,
                                const td_affine *right) {
  td_affine *both = left && right ? make_leaf(parser, kind, 0) : NULL;
  if (!both)
    return NULL;
  both->left = left;
  both->right = right;
  both->depth = td_max(left->depth, right->depth) + 1;
  td_location location = td_parser_location(parser);
  return td_check_nesting(parser->module, both->depth, location, parser->err) ? both : NULL;
}

static const td_affine *negate(td_parser *parser, const td_affine *term) {
  if (!term)
    return NULL;
  if (term->kind == TD_AFFINE_CONSTANT && term->value != INT64_MIN)
    return make_leaf(parser, TD_AFFINE_CONSTANT, -term->value);
  return combine(parser, TD_AFFINE_MULTIPLY, term, make_leaf(parser, TD_AFFINE_CONSTANT, -1));
}

static const td_affine *parse_sum(map_reader *reader);

/* factor ::= variable | integer | `-` factor | `(` sum `)` */
static const td_affine *parse_factor(map_reader *reader) {
  td_parser *parser = reader->parser;
  if (!td_enter(parser))
    return NULL;
  const td_affine *factor = NULL;
  td_source_span word = td_peek_word(parser);
  int64_t value;
  if (word.length) {
    factor = td_table_get(&reader->variables, word.start, word.length);
    if (factor)
      td_advance(parser, word.length);
    else
      td_expected(parser, "one of the map's dimensions or symbols");
  } else if (td_accept(parser, "-")) {
    factor = negate(parser, parse_factor(reader));
  } else if (td_accept(parser, "(")) {
    factor = parse_sum(reader);
    if (factor && !td_expect(parser, ")"))
      factor = NULL;
  } else if (td_parse_integer(parser, &value)) {
    factor = make_leaf(parser, TD_AFFINE_CONSTANT, value);
  }
  td_leave(parser);
  return factor;
}

static bool accept_product_operator(td_parser *parser, td_affine_kind *kind) {
  static const char *const tokens[] = {
      [TD_AFFINE_MULTIPLY] = "*",
      [TD_AFFINE_FLOORDIV] = "floordiv",
      [TD_AFFINE_CEILDIV] = "ceildiv",
      [TD_AFFINE_MOD] = "mod",
  };
  for (*kind = TD_AFFINE_MULTIPLY; *kind <= TD_AFFINE_MOD; ++*kind)
    if (td_accept(parser, tokens[*kind]))
      return true;
  return false;
}

/* product ::= factor ((`*` | `floordiv` | `ceildiv` | `mod`) factor)* */
static const td_affine *parse_product(map_reader *reader) {
  const td_affine *product = parse_factor(reader);
  for (td_affine_kind kind; product && accept_product_operator(reader->parser, &kind);)
    product = combine(reader->parser, kind, product, parse_factor(reader));
  return product;
}

/* sum ::= product ((`+` | `-`) product)* */
static const td_affine *parse_sum(map_reader *reader) {
  td_parser *parser = reader->parser;
  const td_affine *sum = parse_product(reader);
  while (sum) {
    if (td_accept(parser, "+"))
      sum = combine(parser, TD_AFFINE_ADD, sum, parse_product(reader));
    else if (td_accept(parser, "-"))
      sum = combine(parser, TD_AFFINE_ADD, sum, negate(parser, parse_product(reader)));
    else
      break;
  }
  return sum;
}

/* variables ::= (word (`,` word)*)? closing */
static bool parse_variables(map_reader *reader, td_affine_kind kind, size_t *count,
                            const char *closing) {
  td_parser *parser = reader->parser;
  while (!td_accept(parser, closing)) {
    if (*count && !td_expect(parser, ","))
      return false;
    td_source_span word = td_peek_word(parser);
    if (!word.length || td_table_get(&reader->variables, word.start, word.length))
      return td_expected(parser, "a new name");
    td_advance(parser, word.length);
    td_affine *variable = make_leaf(parser, kind, (int64_t)(*count)++);
    if (!variable || !td_table_put(&reader->variables, &parser->scratch, word.start, word.length,
                                   variable, parser->err))
      return false;
  }
  return true;
}

/* map ::= `(` variables (`[` variables)? `->` `(` (sum (`,` sum)*)? `)` */
static bool parse_map(map_reader *reader, td_affine_map *map) {
  td_parser *parser = reader->parser;
  if (!td_expect(parser, "(") ||
      !parse_variables(reader, TD_AFFINE_DIMENSION, &map->dimension_count, ")") ||
      (td_accept(parser, "[") &&
       !parse_variables(reader, TD_AFFINE_SYMBOL, &map->symbol_count, "]")) ||
      !td_expect(parser, "->") || !td_expect(parser, "("))
    return false;
  while (!td_accept(parser, ")")) {
    if (map->results.count && !td_expect(parser, ","))
      return false;
    const td_affine *result = parse_sum(reader);
    if (!result || !TD_PUSH(&parser->module->arena, &map->results, result, parser->err))
      return false;
  }
  return true;
}

const td_attr *td_parse_affine_map(td_parser *parser) {
  map_reader reader = {.parser = parser};
  td_affine_map *map = TD_NEW(&parser->module->arena, td_affine_map, 1, parser->err);
  td_attr *attr = map ? td_make_attr(parser->module, TD_ATTR_AFFINE_MAP, parser->err) : NULL;
  if (!attr || !td_expect(parser, "affine_map") || !td_expect(parser, "<") ||
      !parse_map(&reader, map) || !td_expect(parser, ">"))
    return NULL;
  attr->map = map;
  return attr;
}
