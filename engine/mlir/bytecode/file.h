/* What the files of the bytecode reader share among themselves. */
#ifndef TD_MLIR_BYTECODE_FILE_H
#define TD_MLIR_BYTECODE_FILE_H

#include "engine/mlir/bytecode/encoding.h"

/* What each version of the container brought. */
typedef enum {
  TD_DIALECT_VERSIONS = 1,
  TD_LAZY_REGIONS,
  TD_USE_LIST_ORDERS,
  TD_OPTIONAL_LOCATIONS,
  TD_PROPERTIES,
  TD_NATIVE_SEGMENT_SIZES,
  TD_NEWEST_CONTAINER = TD_NATIVE_SEGMENT_SIZES,
} td_container_version;

typedef enum {
  TD_SECTION_STRINGS,
  TD_SECTION_DIALECTS,
  TD_SECTION_TERMS,
  TD_SECTION_TERM_SIZES,
  TD_SECTION_OPS,
  TD_SECTION_RESOURCES,
  TD_SECTION_RESOURCE_SIZES,
  TD_SECTION_DIALECT_VERSION,
  TD_SECTION_PROPERTIES,
  TD_SECTION_COUNT
} td_section;

typedef struct {
  const unsigned char *start;
  size_t size;
} td_file_span;

typedef struct {
  td_file_span span;   /* without its zero byte */
  const td_attr *attr; /* once it has been used */
} td_file_string;

typedef struct {
  const char *name;
  const td_dialect_encoding *encoding; /* never NULL */
} td_file_dialect;

typedef struct {
  const td_file_dialect *dialect;
  const char *name;
  bool was_registered; /* else its properties are one attribute */
  const td_op_encoding *row;
} td_file_op_name;

/* An attribute or a type. */
typedef struct {
  td_file_span span;
  const td_file_dialect *dialect;
  bool is_binary, is_open;
  const void *decoded;
} td_file_term;

typedef struct {
  const char *key;
  td_file_span span; /* its start is NULL if the file leaves the data out */
  td_dense storage;  /* once it has been used */
} td_file_resource;

typedef TD_LIST(td_file_term) td_file_terms;

typedef struct td_bytecode {
  const unsigned char *start;
  uint64_t version;
  const char *producer;
  size_t depth;
  size_t allowance; /* see td_charge_allowance */

  td_arena scratch; /* for what does not outlive the read, such as these */
  TD_LIST(td_file_string) strings;
  TD_LIST(td_file_dialect) dialects;
  TD_LIST(td_file_op_name) op_names;
  td_file_terms attributes, types;
  TD_LIST(td_file_span) properties;
  TD_LIST(td_file_resource) resources;
} td_bytecode;

extern const td_dialect_encoding td_builtin_encoding;

static inline size_t td_bytes_left(const td_decoder *in) {
  return (size_t)(in->end - in->at);
}

static inline td_decoder td_decoder_of(const td_decoder *in, td_file_span span) {
  return (td_decoder){in->file, in->module, in->err, span.start, span.start + span.size};
}

/* After a failure the span is empty, and its start is not NULL. */
td_file_span td_take_span(td_decoder *in, uint64_t size);

/* A varint whose lowest bit is a flag. */
uint64_t td_take_flagged(td_decoder *in, bool *flag);

/* Fails unless index is below count. what is as in "string". */
bool td_check_index(td_decoder *in, uint64_t index, size_t count, const char *what);

/* Fails if there are bytes left. what is as in "an attribute". */
bool td_check_end(td_decoder *in, const char *what);

/* Reads a section's header, and skips its body. */
td_decoder td_take_section(td_decoder *in, td_section *id);

/* Skips the padding up to a multiple of alignment. */
void td_take_padding(td_decoder *in, uint64_t alignment);

/* Call these around whatever recurses, to enforce the nesting limit. Ascend only after success. */
bool td_descend(td_decoder *in);
void td_ascend(td_decoder *in);

/* Entries of the file's tables. A string comes as an attribute. */
const td_attr *td_string_at(td_decoder *in, uint64_t index);
const td_attr *td_attribute_at(td_decoder *in, uint64_t index);
const td_ir_type *td_type_at(td_decoder *in, uint64_t index);

/* Each reads the whole of a text, which may be NULL after a failure. */
const td_attr *td_attribute_from_text(td_decoder *in, const char *text, size_t length);
const td_ir_type *td_type_from_text(td_decoder *in, const char *text, size_t length);

td_decode_type_fn td_decode_spelt_type;
td_decode_attr_fn td_decode_affine_map;

/* The dialect of an attribute that td_decode_unknown made; NULL for any other. */
const char *td_unknown_dialect(const td_attr *attr);

/* A size of a shaped type, which may be TD_DYNAMIC. */
int64_t td_take_size(td_decoder *in);

/* Reads all that is left, and adds it to fields. Returns false, without a failure, if none of the
 * layouts fits. */
bool td_take_fields(td_decoder *in, const char *layouts, td_fields *fields);

/* Reads the section of ops into module->top. */
void td_take_ops(td_decoder *in);

#endif
