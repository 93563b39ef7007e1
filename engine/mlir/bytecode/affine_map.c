/* Affine maps, which MLIR has written in binary since LLVM 24. Before that they were text. */
#include "engine/mlir/bytecode/file.h"

/* The low bits of a map's first number. The others count its dimensions. */
enum { IDENTITY, PERMUTATION, PROJECTION, GENERAL, FORM_BITS = 2 };

static td_affine *make_term(td_decoder *in, td_affine_kind kind, int64_t value) {
  td_affine *term = td_decoder_ok(in) ? TD_NEW(&in->module->arena, td_affine, 1, in->err) : NULL;
  if (term)
    *term = (td_affine){.kind = kind, .value = value, .depth = 1};
  return term;
}

static const td_affine *make_variable(td_decoder *in, td_affine_kind kind, uint64_t index,
                                      size_t count) {
  td_check_index(in, index, count, "affine variable");
  return make_term(in, kind, (int64_t)index);
}

/* term ::= code (position | constant | term term) */
static const td_affine *take_term(td_decoder *in, const td_affine_map *map) {
  static const td_affine_kind kinds[] = {
      TD_AFFINE_DIMENSION, TD_AFFINE_SYMBOL, TD_AFFINE_CONSTANT, TD_AFFINE_ADD,
      TD_AFFINE_MULTIPLY,  TD_AFFINE_MOD,    TD_AFFINE_FLOORDIV, TD_AFFINE_CEILDIV,
  };
  uint64_t code = td_take_varint(in);
  if (!td_check_index(in, code, TD_COUNT_OF(kinds), "kind of affine term"))
    return NULL;
  td_affine_kind kind = kinds[code];
  if (kind == TD_AFFINE_CONSTANT)
    return make_term(in, kind, td_take_signed(in));
  if (kind == TD_AFFINE_DIMENSION || kind == TD_AFFINE_SYMBOL)
    return make_variable(in, kind, td_take_varint(in),
                         kind == TD_AFFINE_SYMBOL ? map->symbol_count : map->dimension_count);

  td_affine *both = make_term(in, kind, 0);
  if (!both || !td_descend(in))
    return NULL;
  both->left = take_term(in, map);
  both->right = take_term(in, map);
  td_ascend(in);
  if (!both->left || !both->right)
    return NULL;
  both->depth = td_max(both->left->depth, both->right->depth) + 1;
  return both;
}

/* Variables take no bytes to declare, but take memory in whatever uses the map, so they are charged
 * to the allowance. Returns count, or 0 on failure. */
static size_t charge_variables(td_decoder *in, uint64_t count) {
  return td_charge_allowance(in, td_min(count, SIZE_MAX / sizeof(td_affine)) * sizeof(td_affine))
             ? count
             : 0;
}

/* The short forms have only dimensions as results, and the identity does not even list them. */
static const td_affine *take_result(td_decoder *in, const td_affine_map *map, uint64_t form,
                                    size_t index) {
  if (form == GENERAL)
    return take_term(in, map);
  uint64_t dimension = form == IDENTITY ? index : td_take_varint(in);
  return make_variable(in, TD_AFFINE_DIMENSION, dimension, map->dimension_count);
}

const td_attr *td_decode_affine_map(td_decoder *in, const td_attr_encoding *row) {
  (void)row;
  td_arena *arena = &in->module->arena;
  td_attr *attr = td_make_attr(in->module, TD_ATTR_AFFINE_MAP, in->err);
  td_affine_map *map = TD_NEW(arena, td_affine_map, 1, in->err);
  if (!attr || !map)
    return NULL;
  uint64_t header = td_take_varint(in), form = header & ((1 << FORM_BITS) - 1);
  map->dimension_count = charge_variables(in, header >> FORM_BITS);
  map->symbol_count = form == GENERAL ? charge_variables(in, td_take_varint(in)) : 0;
  size_t count = form >= PROJECTION ? td_take_count(in) : map->dimension_count;
  for (size_t i = 0; i < count; i++) {
    const td_affine *term = take_result(in, map, form, i);
    if (!term || !TD_PUSH(arena, &map->results, term, in->err))
      return NULL;
  }
  attr->map = map;
  return attr;
}
