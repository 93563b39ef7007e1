#include "tests/support/trees.h"

#include <stdlib.h>
#include <string.h>

#include "engine/dialects/module.h"
#include "engine/mlir/bytecode/encoding.h"

enum { MOST_INTEGERS = 4 * TD_MAX_RANK };

/* ---- Defaults, as the StableHLO specification and op definitions give them ------------------- */

static bool all_are(const td_attr *attr, int64_t wanted) {
  int64_t integers[MOST_INTEGERS];
  size_t count;
  if (attr->kind == TD_ATTR_INTEGER)
    return attr->integer == wanted;
  bool ok = td_attr_integers(attr, integers, MOST_INTEGERS, &count);
  for (size_t i = 0; ok && i < count; i++)
    ok = integers[i] == wanted;
  return ok;
}

static bool is_default(const char *name, const td_attr *value) {
  static const char zero[] =
      "has_side_effect indices_are_sorted unique_indices is_stable is_host_transfer lower version "
      "padding window_reversal index_vector_dim operand_index ulps type";
  static const char one[] = "api_version window_strides lhs_dilation rhs_dilation base_dilations "
                            "window_dilations";
  if (value->kind == TD_ATTR_LIST && strcmp(name, "precision_config") == 0)
    for (size_t i = 0; i < value->list.count; i++)
      if (!is_default(name, value->list.items[i]))
        return false;
  if (value->kind == TD_ATTR_LIST && (!value->list.count || !strcmp(name, "precision_config")))
    return true;
  if (value->kind == TD_ATTR_DICTIONARY && strcmp(name, "result_accuracy") == 0)
    return is_default("mode", td_find_field(&value->fields, "mode"));
  if (value->kind == TD_ATTR_DICTIONARY && strcmp(name, "channel_handle") == 0)
    return all_are(td_find_field(&value->fields, "handle"), 0);
  if (value->kind == TD_ATTR_ENUM)
    return td_has_word("DEFAULT NOTYPE", value->text);
  if (value->kind == TD_ATTR_STRING)
    return !value->length || (!strcmp(name, "sym_visibility") && !strcmp(value->text, "public"));
  return (td_has_word(zero, name) && all_are(value, 0)) ||
         (td_has_word(one, name) && all_are(value, 1)) ||
         (strcmp(name, "dimension") == 0 && all_are(value, -1));
}

/* ---- Attributes and types -------------------------------------------------------------------- */

static bool same_attr(const td_attr *a, const td_attr *b);

static bool same_types(const td_ir_types *a, const td_ir_types *b);

static bool same_type(const td_ir_type *a, const td_ir_type *b) {
  return td_same_ir_type(a, b) && !a->encoding == !b->encoding &&
         (!a->encoding || same_attr(a->encoding, b->encoding)) &&
         same_types(&a->members, &b->members) && same_types(&a->results, &b->results);
}

static bool same_types(const td_ir_types *a, const td_ir_types *b) {
  for (size_t i = 0; i < a->count; i++)
    if (!same_type(a->items[i], b->items[i]))
      return false;
  return true;
}

/* The name of the first field of a that b does not match, or NULL. */
static const char *first_unmatched(const td_fields *a, const td_fields *b) {
  for (size_t i = 0; i < a->count; i++) {
    td_field field = a->items[i];
    const td_attr *other = td_find_field(b, field.name);
    if (other ? !same_attr(field.value, other) : !is_default(field.name, field.value))
      return field.name;
  }
  return NULL;
}

static const char *first_difference(const td_fields *a, const td_fields *b) {
  const char *name = first_unmatched(a, b);
  return name ? name : first_unmatched(b, a);
}

static bool same_elements(const td_attr *a, const td_attr *b) {
  size_t size = td_dtype_size(a->type->shape.dtype);
  const char *left = td_dense_as_read(&a->dense), *right = td_dense_as_read(&b->dense);
  if (!left || !right)
    return left == right;
  for (size_t i = 0, count = td_type_elements(&a->type->shape); i < count; i++)
    if (memcmp(left + (a->dense.is_splat ? 0 : i * size),
               right + (b->dense.is_splat ? 0 : i * size), size) != 0)
      return false;
  return true;
}

/* A custom form may spell a tensor of integers as a list. */
static bool same_integers(const td_attr *a, const td_attr *b) {
  int64_t left[MOST_INTEGERS], right[MOST_INTEGERS];
  size_t left_count, right_count;
  return td_attr_integers(a, left, MOST_INTEGERS, &left_count) &&
         td_attr_integers(b, right, MOST_INTEGERS, &right_count) && left_count == right_count &&
         memcmp(left, right, left_count * sizeof *left) == 0;
}

static bool same_items(const td_attr *a, const td_attr *b) {
  bool ok = a->list.count == b->list.count;
  for (size_t i = 0; ok && i < a->list.count; i++)
    ok = same_attr(a->list.items[i], b->list.items[i]);
  return ok;
}

static bool same_affine(const td_affine *a, const td_affine *b) {
  return a->kind == b->kind && a->value == b->value &&
         (!a->left || (same_affine(a->left, b->left) && same_affine(a->right, b->right)));
}

static bool same_map(const td_affine_map *a, const td_affine_map *b) {
  bool ok = a->dimension_count == b->dimension_count && a->symbol_count == b->symbol_count &&
            a->results.count == b->results.count;
  for (size_t i = 0; ok && i < a->results.count; i++)
    ok = same_affine(a->results.items[i], b->results.items[i]);
  return ok;
}

/* A custom form leaves types and dialects' names unsaid, so those count only where both have them.
 */
static bool same_attr(const td_attr *a, const td_attr *b) {
  if (a->kind != b->kind)
    return same_integers(a, b);
  if ((a->type && b->type && !same_type(a->type, b->type)) ||
      (a->name && b->name && *a->name && *b->name && a->kind != TD_ATTR_DENSE &&
       strcmp(a->name, b->name) != 0))
    return false;
  switch (a->kind) {
  case TD_ATTR_UNIT:
  case TD_ATTR_TYPE:
  case TD_ATTR_LOCATION:
    return true;
  case TD_ATTR_INTEGER:
  case TD_ATTR_FLOAT: /* by its bits */
    return a->integer == b->integer;
  case TD_ATTR_LIST:
    return same_items(a, b);
  case TD_ATTR_DICTIONARY:
    return !first_difference(&a->fields, &b->fields);
  case TD_ATTR_DENSE:
    return a->type && same_elements(a, b);
  case TD_ATTR_AFFINE_MAP:
    return same_map(a->map, b->map);
  default:
    return a->length == b->length && memcmp(a->text, b->text, a->length) == 0;
  }
}

/* ---- Ops ------------------------------------------------------------------------------------- */

typedef struct {
  const td_value **twins; /* for each value of a, by id */
  td_error *err;
} comparison;

static bool pair_values(comparison *c, const td_values *a, const td_values *b) {
  bool ok = a->count == b->count;
  for (size_t i = 0; ok && i < a->count; i++) {
    c->twins[a->items[i]->id] = b->items[i];
    ok = same_type(a->items[i]->type, b->items[i]->type);
  }
  return ok;
}

static bool same_uses(const comparison *c, const td_op *a, const td_op *b) {
  bool ok = a->operands.count == b->operands.count && a->successors.count == b->successors.count;
  for (size_t i = 0; ok && i < a->operands.count; i++)
    ok = c->twins[a->operands.items[i]->id] == b->operands.items[i];
  for (size_t i = 0; ok && i < a->successors.count; i++)
    ok = a->successors.items[i]->index == b->successors.items[i]->index;
  return ok;
}

static bool same_block(comparison *c, const td_block *a, const td_block *b, td_location place);

static bool differ(comparison *c, const td_op *op, const char *what) {
  return td_fail_at(c->err, TD_INVALID, op->location, "%s differs in its %s", op->name, what);
}

/* `return` and `func.return` are one op, with one definition. */
static bool same_op(comparison *c, const td_op *a, const td_op *b) {
  const char *attribute = first_difference(&a->attributes, &b->attributes);
  if (a->definition != b->definition || (!a->definition && strcmp(a->name, b->name) != 0))
    return differ(c, a, "name");
  if (attribute)
    return differ(c, a, attribute);
  if (!same_uses(c, a, b))
    return differ(c, a, "operands or successors");
  if (!pair_values(c, &a->results, &b->results))
    return differ(c, a, "results");
  if (a->regions.count != b->regions.count)
    return differ(c, a, "regions");
  for (size_t i = 0; i < a->regions.count; i++) {
    const td_region *left = &a->regions.items[i], *right = &b->regions.items[i];
    if (left->blocks.count != right->blocks.count)
      return differ(c, a, "blocks");
    for (size_t j = 0; j < left->blocks.count; j++)
      if (!same_block(c, left->blocks.items[j], right->blocks.items[j], a->location))
        return false;
  }
  return true;
}

static bool same_block(comparison *c, const td_block *a, const td_block *b, td_location place) {
  if (!pair_values(c, &a->arguments, &b->arguments) || a->ops.count != b->ops.count)
    return td_fail_at(c->err, TD_INVALID, place, "a block differs in its arguments or its length");
  for (size_t i = 0; i < a->ops.count; i++)
    if (!same_op(c, a->ops.items[i], b->ops.items[i]))
      return false;
  return true;
}

/* Text need not spell out the module around its functions. */
bool same_tree(const td_module *a, const td_module *b, td_error *err) {
  comparison c = {calloc(a->value_count + 1, sizeof *c.twins), err};
  bool are_wrapped = td_top_level(a) != &a->top && td_top_level(b) != &b->top;
  if (!c.twins)
    return td_out_of_memory(err);
  bool ok = same_block(&c, are_wrapped ? &a->top : td_top_level(a),
                       are_wrapped ? &b->top : td_top_level(b), (td_location){0});
  free(c.twins);
  return ok;
}
