/* Renames VHLO's ops, drops attributes that have their default, and regroups the others as
 * StableHLO has them. */
#include "engine/dialects/vhlo/translate.h"

#include <string.h>

const char *td_vhlo_rename(td_decoder *in, const char *op, const td_op *parent) {
  bool ends_function = strcmp(op, "return_v1") == 0 && parent && !strcmp(parent->name, "func.func");
  const char *dialect = ends_function || td_has_word("call_v1 func_v1", op) ? "func" : "stablehlo";
  return td_arena_format(&in->module->arena, in->err, "%s.%.*s", dialect,
                         (int)(strrchr(op, '_') - op), op);
}

/* ---- Single attributes. Each rule gives NULL for one that StableHLO leaves out. -------------- */

typedef const td_attr *rule_fn(td_decoder *in, const td_attr *value);

static bool is_zero(const td_attr *value) {
  return value->kind == TD_ATTR_INTEGER && value->integer == 0;
}

static bool is_empty(const td_attr *value) {
  return (value->kind == TD_ATTR_LIST && !value->list.count) ||
         (value->kind == TD_ATTR_DICTIONARY && !value->fields.count) ||
         (value->kind == TD_ATTR_STRING && !value->length) ||
         (value->kind == TD_ATTR_DENSE && !td_type_elements(&value->type->shape));
}

static bool is_none(const td_attr *value) {
  return value->kind == TD_ATTR_TYPE && value->type->name && !strcmp(value->type->name, "none");
}

static bool is_default_word(const td_attr *value) {
  return td_attr_text(value) && td_has_word("DEFAULT NOTYPE", value->text);
}

static const td_attr *unless_empty(td_decoder *in, const td_attr *value) {
  (void)in;
  return is_empty(value) ? NULL : value;
}

/* A keyword, a pair of them, or a record whose mode is one. */
static const td_attr *unless_default(td_decoder *in, const td_attr *value) {
  (void)in;
  const td_attr *first = value, *second = value;
  if (value->kind == TD_ATTR_DICTIONARY)
    first = second = td_find_field(&value->fields, "mode");
  if (value->kind == TD_ATTR_LIST && value->list.count == 2) {
    first = value->list.items[0];
    second = value->list.items[1];
  }
  return is_empty(value) || (is_default_word(first) && is_default_word(second)) ? NULL : value;
}

static const td_attr *as_flag(td_decoder *in, const td_attr *value) {
  return is_zero(value) ? NULL : td_make_attr(in->module, TD_ATTR_UNIT, in->err);
}

static const td_attr *as_symbol(td_decoder *in, const td_attr *value) {
  return value->kind == TD_ATTR_STRING ? td_string_as(in, TD_ATTR_SYMBOL, value) : value;
}

static const td_attr *as_symbols(td_decoder *in, const td_attr *value) {
  if (value->kind != TD_ATTR_LIST || is_empty(value))
    return unless_empty(in, value);
  td_attr *symbols = td_charge_allowance(in, value->list.count * sizeof *value)
                         ? td_make_attr(in->module, TD_ATTR_LIST, in->err)
                         : NULL;
  for (size_t i = 0; symbols && i < value->list.count; i++)
    td_push_item(in, symbols, as_symbol(in, value->list.items[i]));
  return symbols;
}

/* Lists of axes and sizes are tensors. One that is too long to be valid stays a tensor. */
static const td_attr *to_list(td_decoder *in, const td_attr *value, bool is_typed) {
  int64_t integers[TD_MAX_RANK];
  size_t count;
  if (value->kind != TD_ATTR_DENSE || value->type->shape.rank != 1 ||
      !td_attr_integers(value, integers, TD_MAX_RANK, &count))
    return value;
  td_attr *list = td_make_attr(in->module, TD_ATTR_LIST, in->err);
  for (size_t i = 0; list && i < count; i++) {
    td_attr *item = td_make_integer(in->module, integers[i], in->err);
    if (item && is_typed)
      item->type = value->type->element;
    td_push_item(in, list, item);
  }
  if (list && is_typed)
    list->type = value->type->element;
  return list;
}

static const td_attr *as_array(td_decoder *in, const td_attr *value) {
  return to_list(in, value, true);
}

static const td_attr *as_optional_array(td_decoder *in, const td_attr *value) {
  return is_empty(value) ? NULL : as_array(in, value);
}

static const td_attr *as_it_is(td_decoder *in, const td_attr *value) {
  (void)in;
  return value;
}

/* The first row that has a name is its own. */
static const struct {
  const char *names;
  rule_fn *apply;
} rules[] = {
    {"value padding replica_groups", as_it_is},
    {"callee decomposition", as_symbol},
    {"called_computations", as_symbols},
    {"has_dynamic_root use_global_device_ids", as_flag},
    {"compare_type precision_config result_accuracy", unless_default},
    {"known_expanding_dimensions known_nonexpanding_dimensions", as_optional_array},
    {"arg_attrs backend_config composite_attributes infeed_config layout operand_layouts "
     "outfeed_config output_operand_aliases res_attrs result_layouts result_tilings "
     "source_target_pairs sym_visibility",
     unless_empty},
    {"*", as_array},
};

static const td_attr *apply_rule(td_decoder *in, td_field field) {
  size_t i = 0;
  while (!td_has_word(rules[i].names, field.name))
    i++;
  return rules[i].apply(in, field.value);
}

/* ---- Records, whose fields VHLO spreads among the op's attributes ---------------------------- */

static const struct {
  const char *ops, *attribute, *name, *fields;
} records[] = {
    {"convolution_* dynamic_conv_*", "dimension_numbers", "stablehlo.conv", TD_CONVOLUTION_LAYOUT},
    {"gather_* dynamic_gather_*", "dimension_numbers", "stablehlo.gather", TD_GATHER_LAYOUT},
    {"scatter_*", "scatter_dimension_numbers", "stablehlo.scatter", TD_SCATTER_LAYOUT},
    {"dot_general_*", "dot_dimension_numbers", "stablehlo.dot", TD_DOT_LAYOUT},
    {"dot_general_*", "algorithm", "stablehlo.dot_algorithm", TD_DOT_ALGORITHM_LAYOUT},
    {"*", "channel_handle", "stablehlo.channel_handle", "channel_id channel_type"},
};

enum { RECORD_COUNT = TD_COUNT_OF(records) };

static size_t find_record(const char *op, const char *field) {
  size_t i = 0;
  while (i < RECORD_COUNT &&
         !(td_has_word(records[i].ops, op) && td_has_word(records[i].fields, field)))
    i++;
  return i;
}

/* An algorithm that is not given has `none` in every field, and a collective's channel is 0. */
static bool stands_for_no_record(const char *layout, td_field field) {
  return is_none(field.value) || (strcmp(field.name, "channel_id") == 0 && is_zero(field.value) &&
                                  !td_has_word(layout, "channel_type"));
}

static void add_to_record(td_decoder *in, td_attr *record, td_field field) {
  if (strcmp(field.name, "channel_id") == 0)
    field.name = "handle";
  else if (strcmp(field.name, "channel_type") == 0)
    field.name = "type";
  if (!is_empty(field.value))
    td_push_field(in, &record->fields, field.name, to_list(in, field.value, false));
}

void td_vhlo_translate(td_decoder *in, const char *op, const char *layout, td_fields *fields) {
  td_attr *made[RECORD_COUNT] = {0};
  td_fields translated = {0};
  for (size_t i = 0; i < fields->count; i++) {
    td_field field = fields->items[i];
    size_t which = find_record(op, field.name);
    if (!td_has_word(layout, field.name)) {
      td_push_field(in, &translated, field.name, field.value);
    } else if (which == RECORD_COUNT) {
      td_push_field(in, &translated, field.name, apply_rule(in, field));
    } else if (!stands_for_no_record(layout, field)) {
      if (!made[which]) {
        made[which] = td_make_attr(in->module, TD_ATTR_DICTIONARY, in->err);
        if (!made[which])
          return;
        made[which]->name = records[which].name;
        td_push_field(in, &translated, records[which].attribute, made[which]);
      }
      add_to_record(in, made[which], field);
    }
  }
  *fields = translated;
}
