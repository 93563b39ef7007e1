/* What a dialect's binary encoding is described with. An attribute or type starts with a code,
 * which picks a row of a table, and most rows need only one of the functions here.
 *
 * Errors are sticky: after the first, which stays in *err, everything yields zero or NULL.
 */
#ifndef TD_MLIR_BYTECODE_ENCODING_H
#define TD_MLIR_BYTECODE_ENCODING_H

#include "engine/mlir/bytecode/bytecode.h"
#include "engine/mlir/print.h"

/* A cursor over a range of the file's bytes. */
typedef struct {
  struct td_bytecode *file;
  td_module *module;
  td_error *err;
  const unsigned char *at, *end;
} td_decoder;

/* ---- Tables ---------------------------------------------------------------------------------- */

/* A layout lists, between spaces, the fields of an attribute or of an op's properties:
 *
 *   name     an attribute          name:i   a signed integer     name:I   a list of them
 *   name?    one that may be       name:f   a double             name:t   a type
 *            absent                name:b   a boolean            name:3   3 segment sizes
 *
 * Layouts change between releases, and files do not say which they use. So several may be given,
 * with " | " between them, and the first that takes exactly the bytes that are there is used.
 *
 * A template is the text of a type or attribute, in which these stand for what the file holds:
 *
 *   %t  a type          %T  a list of types       %x  sizes, each with an `x` after it
 *   %a  an attribute    %i  a signed integer      %d  sizes between commas
 *   %_  an index, which is left out
 */
typedef struct td_attr_encoding td_attr_encoding;
typedef const td_attr *td_decode_attr_fn(td_decoder *in, const td_attr_encoding *row);

struct td_attr_encoding {
  td_decode_attr_fn *decode; /* NULL for a code that is not in use */
  const char *name;          /* "dialect.name" */
  const char *detail;        /* a layout, a template or words, as decode needs */
};

typedef const td_ir_type *td_decode_type_fn(td_decoder *in, const char *template);

/* A row with a template needs no function. */
typedef struct {
  const char *template;
  td_decode_type_fn *decode;
} td_type_encoding;

typedef struct {
  const char *ops; /* for td_has_word; the first row that has an op is its own */
  const char *layout;
} td_op_encoding;

struct td_dialect_encoding {
  const char *name;
  const td_attr_encoding *attributes;
  size_t attribute_count;
  const td_type_encoding *types;
  size_t type_count;
  const td_op_encoding *ops;
  size_t op_count;

  /* Only for a dialect that is translated into another as it is read, as VHLO is into StableHLO.
   * Every op of it that we know has a row. */
  const char *(*rename)(td_decoder *in, const char *op, const td_op *parent);
  void (*translate)(td_decoder *in, const char *op, const char *layout, td_fields *fields);
  const char *(*explain_unknown)(td_decoder *in, const char *producer);
};

#define TD_ATTRIBUTES(rows) .attributes = (rows), .attribute_count = TD_COUNT_OF(rows)
#define TD_TYPES(rows) .types = (rows), .type_count = TD_COUNT_OF(rows)
#define TD_OPS(rows) .ops = (rows), .op_count = TD_COUNT_OF(rows)

/* Whether word is among words, which may be a layout. One that ends in '*' matches any ending. */
bool td_has_word(const char *words, const char *word);

/* ---- Functions for rows ---------------------------------------------------------------------- */

td_decode_attr_fn td_decode_record;  /* a dictionary with the row's name and layout */
td_decode_attr_fn td_decode_enum;    /* which of the row's words */
td_decode_attr_fn td_decode_spelt;   /* whatever the text reader makes of the row's template */
td_decode_attr_fn td_decode_opaque;  /* the row's template as it is; further bytes are skipped */
td_decode_attr_fn td_decode_unknown; /* with the row's name as its dialect */
td_decode_type_fn td_decode_opaque_type; /* the same for a type, whose template has no % */

/* These are laid out as the builtin dialect has them. */
td_decode_attr_fn td_decode_list, td_decode_dictionary, td_decode_string, td_decode_number;
td_decode_attr_fn td_decode_dense, td_decode_type_attribute;
td_decode_type_fn td_decode_function, td_decode_tuple, td_decode_tensor, td_decode_encoded_tensor;

/* ---- Pieces for other functions -------------------------------------------------------------- */

static inline bool td_decoder_ok(const td_decoder *in) {
  return in->err->status == TD_OK;
}

/* Records a failure, unless there is one already. Returns NULL. */
void *td_malformed(td_decoder *in, const char *format, ...) TD_PRINTF(2, 3);

const unsigned char *td_take_bytes(td_decoder *in, uint64_t count);
unsigned td_take_byte(td_decoder *in);
uint64_t td_take_varint(td_decoder *in);
int64_t td_take_signed(td_decoder *in);
double td_take_double(td_decoder *in);

/* The number of the items that follow, checked against the bytes that are left for them. */
size_t td_take_count(td_decoder *in);

/* A few bytes can refer to a long entry again and again. To bound the memory that this takes,
 * whatever copies from an entry first charges the size to an allowance, which is a multiple of the
 * file's size. Fails once that is used up. */
bool td_charge_allowance(td_decoder *in, size_t size);

/* Each reads an index into the file's tables. An entry is decoded once, when it is first used. */
const td_attr *td_take_attribute(td_decoder *in);
const td_ir_type *td_take_type(td_decoder *in);

/* The builtin type with this spelling. */
const td_ir_type *td_type_named(td_decoder *in, const char *spelling);

/* An integer of the type with this spelling, or of none if that is NULL. */
const td_attr *td_typed_integer(td_decoder *in, int64_t integer, const char *type);

/* A copy of a string attribute as a symbol, or as a named location. */
const td_attr *td_string_as(td_decoder *in, td_attr_kind kind, const td_attr *string);

/* Both do nothing with NULL. The name is borrowed. */
void td_push_item(td_decoder *in, td_attr *list, const td_attr *item);
void td_push_field(td_decoder *in, td_fields *fields, const char *name, const td_attr *value);

/* The type that spell prints, as the text reader reads it. */
typedef void td_spell_fn(td_decoder *in, td_printer *printer, const char *template);
const td_ir_type *td_spell_type(td_decoder *in, td_spell_fn *spell, const char *template);

#endif
