/* Ops, blocks and regions, and the numbering of values. */
#include <inttypes.h>
#include <string.h>

#include "engine/mlir/bytecode/file.h"

/* The parts that an op has. */
enum {
  HAS_ATTRIBUTES = 1,
  HAS_RESULTS = 2,
  HAS_OPERANDS = 4,
  HAS_SUCCESSORS = 8,
  HAS_REGIONS = 16,
  HAS_USE_LIST_ORDERS = 32,
  HAS_PROPERTIES = 64,
  ALL_PARTS = 127,
};

typedef struct {
  /* A stack with a slot for each value of the open regions; NULL until the value is defined. */
  td_values values;
  size_t unclaimed; /* bytes; every block and value takes at least one */
  td_table headers;
} op_reader;

/* A region that is being read. An operand's number counts from base. */
typedef struct {
  op_reader *reader;
  const td_op *owner;
  const td_region *region;
  size_t base, next_value, value_end;
} scope;

/* ---- Names and attributes -------------------------------------------------------------------- */

/* Indices into the file's tables. Ops that agree in them share their list of attributes. */
typedef struct {
  uint64_t name, parts, dictionary, properties;
} op_header_key;

typedef struct {
  op_header_key key;
  td_fields fields;
  const char *unknown; /* whose encoding it is, if the op depends on one that we do not know */
} op_header;

static void add_dictionary(td_decoder *in, td_fields *fields, const td_attr *dictionary) {
  if (!dictionary || dictionary->kind != TD_ATTR_DICTIONARY) {
    td_malformed(in, "an op's attributes are not a dictionary");
  } else if (td_charge_allowance(in, dictionary->fields.count * sizeof(td_field))) {
    for (size_t i = 0; i < dictionary->fields.count; i++)
      td_push_field(in, fields, dictionary->fields.items[i].name,
                    dictionary->fields.items[i].value);
  }
}

static void add_properties(td_decoder *in, const td_file_op_name *name, op_header *op) {
  if (!td_check_index(in, op->key.properties, in->file->properties.count, "set of properties"))
    return;
  td_decoder body = td_decoder_of(in, in->file->properties.items[op->key.properties]);
  if (!name->was_registered) {
    const td_attr *all = td_take_attribute(&body);
    if (all && all->kind == TD_ATTR_DICTIONARY)
      add_dictionary(in, &op->fields, all);
    else
      td_push_field(in, &op->fields, "properties", all);
  } else if (!name->row || !td_take_fields(&body, name->row->layout, &op->fields)) {
    td_push_field(in, &op->fields, "properties",
                  td_decode_unknown(&body, &(td_attr_encoding){.name = name->dialect->name}));
  }
}

/* An attribute with a dot in its name is another dialect's note, on which no op depends. */
static const char *find_unknown(const td_fields *fields) {
  for (size_t i = 0; i < fields->count; i++) {
    const char *dialect = td_unknown_dialect(fields->items[i].value);
    if (dialect && !strchr(fields->items[i].name, '.'))
      return dialect;
  }
  return NULL;
}

static const op_header *find_header(td_decoder *in, op_reader *reader, op_header_key key) {
  op_header *op = td_table_get(&reader->headers, &key, sizeof key);
  if (op)
    return op;
  op = TD_NEW(&in->file->scratch, op_header, 1, in->err);
  if (!op)
    return NULL;
  const td_file_op_name *name = &in->file->op_names.items[key.name];
  const td_dialect_encoding *dialect = name->dialect->encoding;
  op->key = key;
  if (key.parts & HAS_PROPERTIES)
    add_properties(in, name, op);
  if (key.parts & HAS_ATTRIBUTES)
    add_dictionary(in, &op->fields, td_attribute_at(in, key.dictionary));
  op->unknown = find_unknown(&op->fields);
  if (dialect->translate && name->row && td_decoder_ok(in))
    dialect->translate(in, name->name, name->row->layout, &op->fields);
  op->fields.capacity = op->fields.count; /* so that adding to one op's list copies it */
  bool ok = td_decoder_ok(in) &&
            td_table_put(&reader->headers, &in->file->scratch, &op->key, sizeof key, op, in->err);
  return ok ? op : NULL;
}

static td_op *make_named_op(td_decoder *in, const td_file_op_name *name, const td_op *parent) {
  const td_dialect_encoding *dialect = name->dialect->encoding;
  if (dialect->rename && name->row) {
    const char *renamed = dialect->rename(in, name->name, parent);
    return renamed ? td_make_op(in->module, renamed, strlen(renamed), NULL, in->err) : NULL;
  }
  char whole[512];
  snprintf(whole, sizeof whole, "%s.%s", name->dialect->name, name->name);
  return td_make_op(in->module, whole, strlen(whole), NULL, in->err);
}

/* Refuses an op that depends on an encoding that we do not know. An op without a definition is left
 * alone, since it is refused by its name anyway. */
static void refuse_if_unknown(td_decoder *in, td_op *op, const td_file_op_name *name,
                              const char *unknown) {
  const td_dialect_encoding *dialect = name->dialect->encoding;
  if (dialect->explain_unknown && (unknown || !name->row))
    op->refusal = dialect->explain_unknown(in, in->file->producer);
  else if (unknown && op->definition)
    op->refusal = td_arena_format(&in->module->arena, in->err,
                                  "tensord does not know the binary encoding of %.40s that %.40s "
                                  "wrote; " TD_PRINT_TEXT_ADVICE,
                                  unknown, in->file->producer);
  if (op->refusal)
    op->definition = NULL;
}

/* header ::= name parts location dictionary? properties? */
static td_op *take_header(td_decoder *in, scope *here, unsigned *parts) {
  op_header_key key = {.name = td_take_varint(in)};
  *parts = td_take_byte(in);
  key.parts = *parts & (HAS_ATTRIBUTES | HAS_PROPERTIES);
  uint64_t location = td_take_varint(in);
  td_check_index(in, location, in->file->attributes.count, "location");
  key.dictionary = *parts & HAS_ATTRIBUTES ? td_take_varint(in) : 0;
  key.properties = *parts & HAS_PROPERTIES ? td_take_varint(in) : 0;
  if (*parts > ALL_PARTS)
    td_malformed(in, "an op has a part of an unknown kind");
  if (!td_check_index(in, key.name, in->file->op_names.count, "op name"))
    return NULL;

  const td_file_op_name *name = &in->file->op_names.items[key.name];
  const op_header *shared = find_header(in, here->reader, key);
  td_op *op = shared ? make_named_op(in, name, here->owner) : NULL;
  if (op) {
    op->attributes = shared->fields;
    refuse_if_unknown(in, op, name, shared->unknown);
    const td_attr *loc = *parts & HAS_REGIONS ? td_attribute_at(in, location) : NULL;
    op->loc = loc && loc->kind == TD_ATTR_LOCATION ? loc : NULL;
  }
  return op;
}

/* ---- Values ---------------------------------------------------------------------------------- */

static td_value *add_value(td_decoder *in, td_values *values, const td_ir_type *type) {
  td_value *value = td_make_value(in->module, type, in->err);
  return value && TD_PUSH(&in->module->arena, values, value, in->err) ? value : NULL;
}

static void define_values(td_decoder *in, scope *here, const td_values *values) {
  if (values->count > here->value_end - here->next_value)
    td_malformed(in, "a region has more values than it announced");
  td_value **slots = here->reader->values.items;
  for (size_t i = 0; slots && i < values->count && td_decoder_ok(in); i++)
    slots[here->next_value++] = values->items[i];
}

static void take_results(td_decoder *in, td_op *op) {
  for (size_t count = td_take_count(in); count; count--) {
    td_value *result = add_value(in, &op->results, td_take_type(in));
    if (!result)
      return;
    result->op = op;
  }
}

static void take_operands(td_decoder *in, const scope *here, td_op *op) {
  const td_values *values = &here->reader->values;
  for (size_t count = td_take_count(in); count; count--) {
    uint64_t number = td_take_varint(in);
    if (!td_check_index(in, number, values->count - here->base, "value") || !values->items)
      return;
    td_value *operand = values->items[here->base + number];
    if (!operand)
      td_fail(in->err, TD_INVALID, "%.100s uses a value above its definition", op->name);
    if (!operand || !TD_PUSH(&in->module->arena, &op->operands, operand, in->err))
      return;
  }
}

static void take_successors(td_decoder *in, const scope *here, td_op *op) {
  for (size_t count = td_take_count(in); count; count--) {
    uint64_t index = td_take_varint(in);
    if (!td_check_index(in, index, here->region->blocks.count, "block") ||
        !TD_PUSH(&in->module->arena, &op->successors, here->region->blocks.items[index], in->err))
      return;
  }
}

/* The order of a value's uses matters only to compiler passes, so it is skipped.
 * orders ::= count? (which-value? (length | is-in-pairs) index*)*, where a lone value has no count.
 */
static void skip_use_list_orders(td_decoder *in, size_t value_count) {
  for (size_t count = value_count > 1 ? td_take_count(in) : 1; count; count--) {
    if (value_count > 1)
      td_check_index(in, td_take_varint(in), value_count, "value to order the uses of");
    for (uint64_t length = td_take_varint(in) >> 1; length && td_decoder_ok(in); length--)
      td_take_varint(in);
  }
}

/* ---- Blocks and regions ---------------------------------------------------------------------- */

static void take_op(td_decoder *in, scope *here, td_block *block);

/* arguments ::= count ((type | has-location) location?)* (has-orders orders?) */
static void take_arguments(td_decoder *in, td_block *block) {
  for (size_t count = td_take_count(in); count; count--) {
    bool has_location = true;
    uint64_t type = in->file->version >= TD_OPTIONAL_LOCATIONS ? td_take_flagged(in, &has_location)
                                                               : td_take_varint(in);
    td_value *argument = add_value(in, &block->arguments, td_type_at(in, type));
    if (!argument)
      return;
    const td_attr *loc = has_location ? td_take_attribute(in) : NULL;
    argument->loc = loc && loc->kind == TD_ATTR_LOCATION ? loc : NULL;
  }
  if (in->file->version >= TD_USE_LIST_ORDERS && td_take_byte(in))
    skip_use_list_orders(in, block->arguments.count);
}

/* block ::= (op-count | has-arguments) arguments? op* */
static void take_block(td_decoder *in, scope *here, td_block *block) {
  bool has_arguments;
  uint64_t op_count = td_take_flagged(in, &has_arguments);
  if (has_arguments)
    take_arguments(in, block);
  define_values(in, here, &block->arguments);
  for (; op_count && td_decoder_ok(in); op_count--)
    take_op(in, here, block);
}

/* Room for blocks and values is made before they are read. Checking each count against the bytes
 * that are left would let every level of nesting claim the same bytes again. */
static size_t take_announced_count(td_decoder *in, op_reader *reader) {
  uint64_t count = td_take_varint(in);
  if (count > reader->unclaimed)
    td_malformed(in, "%" PRIu64 " blocks or values cannot fit in the file", count);
  if (!td_decoder_ok(in))
    return 0;
  reader->unclaimed -= count;
  return count;
}

/* region ::= block-count (value-count block*)? */
static void take_region(td_decoder *in, op_reader *reader, td_op *owner, size_t base) {
  td_arena *arena = &in->module->arena;
  size_t block_count = take_announced_count(in, reader), first_value = reader->values.count;
  size_t value_count = block_count ? take_announced_count(in, reader) : 0;
  td_region region = {0};
  for (size_t i = 0; i < block_count; i++) {
    td_block *block = TD_NEW(arena, td_block, 1, in->err);
    if (!block || !TD_PUSH(arena, &region.blocks, block, in->err))
      return;
    block->index = i;
  }
  for (size_t i = 0; i < value_count; i++)
    if (!TD_PUSH(&in->file->scratch, &reader->values, NULL, in->err))
      return;

  scope inner = {reader, owner, &region, base, first_value, reader->values.count};
  for (size_t i = 0; i < block_count; i++)
    take_block(in, &inner, region.blocks.items[i]);
  reader->values.count = first_value;
  (void)TD_PUSH(arena, &owner->regions, region, in->err);
}

/* regions ::= (count | is-isolated) region*. Isolated ones number their values from 0, and stand in
 * a section of their own. */
static void take_regions(td_decoder *in, const scope *here, td_op *op) {
  bool is_isolated;
  uint64_t count = td_take_flagged(in, &is_isolated);
  td_decoder section, *body = in;
  if (is_isolated && in->file->version >= TD_LAZY_REGIONS) {
    section = td_take_section(in, &(td_section){0});
    body = &section;
  }
  if (!td_descend(in))
    return;
  for (; count && td_decoder_ok(in); count--)
    take_region(body, here->reader, op, is_isolated ? here->reader->values.count : here->base);
  td_ascend(in);
  if (body != in)
    td_check_end(body, "an op's regions");
}

/* op ::= header results? operands? successors? orders? regions? */
static void take_op(td_decoder *in, scope *here, td_block *block) {
  unsigned parts;
  td_op *op = take_header(in, here, &parts);
  if (!op || !TD_PUSH(&in->module->arena, &block->ops, op, in->err))
    return;
  if (parts & HAS_RESULTS)
    take_results(in, op);
  if (parts & HAS_OPERANDS)
    take_operands(in, here, op);
  if (parts & HAS_SUCCESSORS)
    take_successors(in, here, op);
  if (parts & HAS_USE_LIST_ORDERS)
    skip_use_list_orders(in, op->results.count);
  if (parts & HAS_REGIONS)
    take_regions(in, here, op);
  define_values(in, here, &op->results);
}

void td_take_ops(td_decoder *in) {
  op_reader reader = {.unclaimed = td_bytes_left(in)};
  static const td_region no_blocks;
  scope top = {.reader = &reader, .region = &no_blocks};
  take_block(in, &top, &in->module->top);
  td_check_end(in, "the ops");
}
