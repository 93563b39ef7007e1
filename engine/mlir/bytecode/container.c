/* The file's header, and the sections that are tables for the ops to refer to. */
#include <inttypes.h>
#include <string.h>

#include "engine/mlir/bytecode/file.h"

static const char magic[] = "ML\xefR";

enum {
  MAGIC_SIZE = sizeof magic - 1,
  ALLOWANCE_PER_BYTE = 64,
  LEAST_ALLOWANCE = 1 << 20,
  LONGEST_NAME = 200, /* of a dialect, an op or a resource */
  RESOURCE_BLOB = 0,
};

/* Zeroed items for one of the file's tables; NULL on failure. */
static void *new_table(td_decoder *in, size_t count, size_t item_size) {
  return td_arena_alloc(&in->file->scratch, count, item_size, in->err);
}

static bool has_more(const td_decoder *in) {
  return td_decoder_ok(in) && td_bytes_left(in);
}

/* A name is copied for each op or attribute that bears it, so a huge one is cut short. */
static const char *name_at(td_decoder *in, uint64_t index) {
  const td_attr *string = td_string_at(in, index);
  if (!string || string->length <= LONGEST_NAME)
    return string ? string->text : NULL;
  return td_charge_allowance(in, LONGEST_NAME)
             ? td_arena_copy(&in->module->arena, string->text, LONGEST_NAME, in->err)
             : NULL;
}

/* strings ::= count size* byte*, with the sizes in reverse order. Each ends in a zero byte. */
static void read_strings(td_decoder *in) {
  td_bytecode *file = in->file;
  size_t count = td_take_count(in);
  file->strings.items = new_table(in, count, sizeof(td_file_string));
  file->strings.count = file->strings.items ? count : 0;
  for (size_t i = file->strings.count; i-- > 0;) {
    uint64_t size = td_take_varint(in);
    if (size == 0 || size > td_bytes_left(in)) {
      td_malformed(in, "a string does not fit its section");
      return;
    }
    in->end -= size;
    file->strings.items[i].span = (td_file_span){in->end, size - 1};
  }
  td_check_end(in, "the strings");
}

/* ---- Dialects and op names ------------------------------------------------------------------- */

static const td_dialect_encoding *find_encoding(const td_dialect_encoding *const *known,
                                                const char *name) {
  static const td_dialect_encoding unknown = {0};
  for (; *known; known++)
    if (strcmp((*known)->name, name) == 0)
      return *known;
  return strcmp(name, td_builtin_encoding.name) == 0 ? &td_builtin_encoding : &unknown;
}

/* Reads a string's index. From the container's version `since` on, its lowest bit is a flag. */
static const char *take_flagged_name(td_decoder *in, td_container_version since, bool *flag) {
  *flag = false;
  return name_at(in, in->file->version >= since ? td_take_flagged(in, flag) : td_take_varint(in));
}

static const td_file_dialect *take_dialect(td_decoder *in) {
  uint64_t index = td_take_varint(in);
  return td_check_index(in, index, in->file->dialects.count, "dialect")
             ? &in->file->dialects.items[index]
             : NULL;
}

/* group ::= dialect count (name | was-registered)* */
static void read_op_names(td_decoder *in) {
  td_file_op_name op = {.dialect = take_dialect(in)};
  for (size_t count = td_take_count(in); count; count--) {
    op.name = take_flagged_name(in, TD_PROPERTIES, &op.was_registered);
    if (!op.name || !op.dialect)
      return;
    const td_dialect_encoding *encoding = op.dialect->encoding;
    op.row = NULL;
    for (size_t i = 0; i < encoding->op_count && !op.row; i++)
      if (td_has_word(encoding->ops[i].ops, op.name))
        op.row = &encoding->ops[i];
    if (!TD_PUSH(&in->file->scratch, &in->file->op_names, op, in->err))
      return;
  }
}

/* dialects ::= count ((name | has-version) section?)* op-count? group* */
static void read_dialects(td_decoder *in, const td_dialect_encoding *const *known) {
  td_bytecode *file = in->file;
  size_t count = td_take_count(in);
  file->dialects.items = new_table(in, count, sizeof(td_file_dialect));
  while (file->dialects.count < count) {
    bool has_version;
    const char *name = take_flagged_name(in, TD_DIALECT_VERSIONS, &has_version);
    if (!name)
      return;
    if (has_version)
      td_take_section(in, &(td_section){0});
    file->dialects.items[file->dialects.count++] =
        (td_file_dialect){name, find_encoding(known, name)};
  }
  if (file->version >= TD_OPTIONAL_LOCATIONS)
    td_take_varint(in);
  while (has_more(in))
    read_op_names(in);
}

/* ---- Attributes, types and properties -------------------------------------------------------- */

/* group ::= dialect count (size | is-binary)* */
static void read_terms(td_decoder *sizes, td_decoder *bodies, td_file_terms *terms, size_t total) {
  terms->items = new_table(sizes, total, sizeof(td_file_term));
  while (td_decoder_ok(sizes) && terms->count < total) {
    td_file_term term = {.dialect = take_dialect(sizes)};
    size_t count = td_take_count(sizes);
    if (count > total - terms->count)
      td_malformed(sizes, "there are more attributes or types than were announced");
    for (; count && td_decoder_ok(sizes); count--) {
      term.span = td_take_span(bodies, td_take_flagged(sizes, &term.is_binary));
      terms->items[terms->count++] = term;
    }
  }
}

static void read_attributes_and_types(td_decoder *sizes, td_decoder *bodies) {
  size_t attribute_count = td_take_count(sizes);
  size_t type_count = td_take_count(sizes);
  read_terms(sizes, bodies, &sizes->file->attributes, attribute_count);
  read_terms(sizes, bodies, &sizes->file->types, type_count);
  td_check_end(sizes, "the sizes of the types");
}

/* properties ::= (count (size byte*)*)? */
static void read_properties(td_decoder *in) {
  td_bytecode *file = in->file;
  size_t count = has_more(in) ? td_take_count(in) : 0;
  file->properties.items = new_table(in, count, sizeof(td_file_span));
  file->properties.count = file->properties.items ? count : 0;
  for (size_t i = 0; i < file->properties.count; i++)
    file->properties.items[i] = td_take_span(in, td_take_varint(in));
  td_check_end(in, "the properties");
}

/* ---- Resources ------------------------------------------------------------------------------- */

/* blob ::= alignment size padding byte* */
static td_file_span take_blob(td_decoder *in) {
  uint64_t alignment = td_take_varint(in), size = td_take_varint(in);
  td_take_padding(in, alignment);
  return td_take_span(in, size);
}

/* group ::= count (key size kind)*. Attributes can refer only to the resources of dialects. */
static void read_resource_group(td_decoder *sizes, td_decoder *bodies, bool is_of_dialect) {
  td_bytecode *file = sizes->file;
  for (size_t count = td_take_count(sizes); count && td_decoder_ok(sizes); count--) {
    td_file_resource resource = {.key = name_at(sizes, td_take_varint(sizes))};
    td_decoder body = td_decoder_of(bodies, td_take_span(bodies, td_take_varint(sizes)));
    if (td_take_byte(sizes) == RESOURCE_BLOB && has_more(&body))
      resource.span = take_blob(&body);
    if (is_of_dialect && !TD_PUSH(&file->scratch, &file->resources, resource, sizes->err))
      return;
  }
}

/* resources ::= count (provider group)* (dialect group)* */
static void read_resources(td_decoder *sizes, td_decoder *bodies) {
  size_t external_count = has_more(sizes) ? td_take_count(sizes) : 0;
  for (size_t i = 0; has_more(sizes); i++) {
    td_take_varint(sizes);
    read_resource_group(sizes, bodies, i >= external_count);
  }
}

/* ---- The file -------------------------------------------------------------------------------- */

bool td_is_mlir_bytecode(const void *bytes, size_t size) {
  return size >= MAGIC_SIZE && memcmp(bytes, magic, MAGIC_SIZE) == 0;
}

/* header ::= magic version producer `\0` */
static void read_header(td_decoder *in) {
  td_bytecode *file = in->file;
  td_take_bytes(in, MAGIC_SIZE);
  file->version = td_take_varint(in);
  file->producer =
      (const char *)td_take_bytes(in, strnlen((const char *)in->at, td_bytes_left(in)) + 1);
  if (td_decoder_ok(in) && file->version > TD_NEWEST_CONTAINER)
    td_fail(in->err, TD_UNSUPPORTED,
            "this is version %" PRIu64 " of MLIR bytecode, from %.40s, and tensord knows versions "
            "up to %d; " TD_PRINT_TEXT_ADVICE,
            file->version, file->producer, TD_NEWEST_CONTAINER);
}

/* A section that is absent comes as an empty one. */
static void find_sections(td_decoder *in, td_decoder sections[TD_SECTION_COUNT]) {
  bool is_present[TD_SECTION_COUNT] = {0};
  for (td_section id = 0; id < TD_SECTION_COUNT; id++)
    sections[id] = td_decoder_of(in, (td_file_span){in->end, 0});
  while (has_more(in)) {
    td_section id;
    td_decoder section = td_take_section(in, &id);
    if (is_present[id])
      td_malformed(in, "section %d comes twice", id);
    is_present[id] = true;
    sections[id] = section;
  }
  for (td_section id = 0; id < TD_SECTION_COUNT; id++) {
    bool is_required =
        id <= TD_SECTION_OPS || (id == TD_SECTION_PROPERTIES && in->file->version >= TD_PROPERTIES);
    if (is_required && !is_present[id])
      td_malformed(in, "it ends too soon: section %d is missing", id);
  }
}

bool td_read_mlir_bytecode(td_module *module, const td_dialect_encoding *const *dialects,
                           const void *bytes, size_t size, td_error *err) {
  td_error failure = {0};
  td_bytecode file = {.start = bytes, .allowance = LEAST_ALLOWANCE + ALLOWANCE_PER_BYTE * size};
  td_decoder in = {&file, module, &failure, file.start, file.start + size};
  td_decoder sections[TD_SECTION_COUNT];
  read_header(&in);
  find_sections(&in, sections);
  read_strings(&sections[TD_SECTION_STRINGS]);
  read_dialects(&sections[TD_SECTION_DIALECTS], dialects);
  read_attributes_and_types(&sections[TD_SECTION_TERM_SIZES], &sections[TD_SECTION_TERMS]);
  read_properties(&sections[TD_SECTION_PROPERTIES]);
  read_resources(&sections[TD_SECTION_RESOURCE_SIZES], &sections[TD_SECTION_RESOURCES]);
  td_take_ops(&sections[TD_SECTION_OPS]);
  td_arena_free(&file.scratch);
  if (!td_decoder_ok(&in)) {
    *err = failure;
    return false;
  }
  td_locate_as_printed(module);
  return true;
}
