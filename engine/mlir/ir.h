/* The generic op tree: what an MLIR file says, whatever its dialects mean.
 *
 * Ownership: everything lives in the module's arena, and nothing points into the file.
 * Threads: one thread builds a module; any number may then read it.
 */
#ifndef TD_MLIR_IR_H
#define TD_MLIR_IR_H

#include "engine/base/hash.h"
#include "engine/base/tensor.h"

typedef struct td_ir_type td_ir_type;
typedef struct td_attr td_attr;
typedef struct td_op td_op;
typedef struct td_block td_block;
typedef struct td_parser td_parser;

/* ---- Types ----------------------------------------------------------------------------------- */

typedef enum {
  TD_IR_SCALAR, /* one that has a td_dtype; index is TD_I64 */
  TD_IR_TENSOR, /* ranked, of such scalars */
  TD_IR_VECTOR, /* likewise */
  TD_IR_TUPLE,
  TD_IR_FUNCTION,
  TD_IR_TOKEN,
  TD_IR_OPAQUE, /* anything else, known only by its spelling */
} td_ir_type_kind;

/* A stored integer q stands for (q - zero_point) * scale. */
typedef struct {
  td_dtype expressed;
  int64_t lowest, highest; /* of q */
  int64_t axis;            /* that scales and zero points run along; -1 if there is one of each */
  size_t count;
  const double *scales;
  const int64_t *zero_points;
} td_quantisation;

typedef TD_LIST(const td_ir_type *) td_ir_types;

struct td_ir_type {
  td_ir_type_kind kind;
  const char *name; /* SCALAR, TOKEN, OPAQUE: the whole spelling */
  td_type shape;    /* SCALAR, TENSOR, VECTOR; a quantised type has its storage's dtype */
  const td_quantisation *quantisation; /* SCALAR, TENSOR; usually NULL */
  const td_ir_type *element;           /* TENSOR, VECTOR */
  const td_attr *encoding;             /* TENSOR; usually NULL */
  td_ir_types members;                 /* TUPLE; a FUNCTION's inputs */
  td_ir_types results;                 /* FUNCTION */

  /* Filled in by td_make_type. */
  size_t leaf_count; /* 1, or what a tuple holds once flattened */
  size_t part_count; /* how many types this one is made of */
  size_t depth;
  bool has_encoding; /* itself, or in any part */
  td_fingerprint fingerprint;
};

/* Encodings do not count. */
static inline bool td_same_ir_type(const td_ir_type *a, const td_ir_type *b) {
  return td_fingerprint_equal(a->fingerprint, b->fingerprint);
}

/* For messages: a very long spelling is cut short. */
td_short_text td_ir_type_text(const td_ir_type *type);

/* ---- Affine maps ----------------------------------------------------------------------------- */

typedef enum {
  TD_AFFINE_CONSTANT,
  TD_AFFINE_DIMENSION,
  TD_AFFINE_SYMBOL,
  TD_AFFINE_ADD, /* a - b is a + b * -1 */
  TD_AFFINE_MULTIPLY,
  TD_AFFINE_FLOORDIV,
  TD_AFFINE_CEILDIV,
  TD_AFFINE_MOD,
} td_affine_kind;

typedef struct td_affine {
  td_affine_kind kind;
  int64_t value; /* the constant, or which dimension or symbol */
  const struct td_affine *left, *right;
  size_t depth; /* within the nesting limit, so that walks may recurse */
} td_affine;

typedef struct {
  size_t dimension_count, symbol_count;
  TD_LIST(const td_affine *) results;
} td_affine_map;

/* ---- Attributes ------------------------------------------------------------------------------ */

typedef enum {
  TD_ATTR_UNIT,
  TD_ATTR_INTEGER, /* booleans too */
  TD_ATTR_FLOAT,
  TD_ATTR_STRING,
  TD_ATTR_SYMBOL, /* @text */
  TD_ATTR_TYPE,
  TD_ATTR_LIST,       /* [a, b] and array<i64: a, b> */
  TD_ATTR_DICTIONARY, /* {key = value} and #dialect.name<key = value> */
  TD_ATTR_ENUM,       /* a bare word, #dialect<name word> and #dialect.name<word> */
  TD_ATTR_DENSE,      /* dense<> and dense_resource<> */
  TD_ATTR_AFFINE_MAP,
  TD_ATTR_LOCATION, /* text is the name of a named location, else NULL */
  TD_ATTR_OPAQUE,   /* anything else; text is the spelling, less any elements or digits */
} td_attr_kind;

typedef struct {
  const char *name;
  const td_attr *value;
} td_field;

typedef TD_LIST(td_field) td_fields;

/* Elements obey the rules of tensord.h. A few are in small, and more are a weight. Both are NULL if
 * the file leaves them out. */
typedef struct {
  const void *small;
  td_weight *weight;
  bool is_splat; /* small is one element, which stands for all */
} td_dense;

/* The elements, or NULL if the file leaves them out. Only for a module that has not been compiled,
 * since that may take a weight's bytes away. */
static inline const void *td_dense_as_read(const td_dense *dense) {
  return dense->weight ? td_weight_original(dense->weight) : dense->small;
}

struct td_attr {
  td_attr_kind kind;
  const char *name;       /* "dialect.name" where a dialect defines it; a DENSE's resource */
  const td_ir_type *type; /* TYPE, DENSE, an array<>'s elements; a number's, or NULL if unsaid */
  union {
    int64_t integer;
    double real;
    struct {
      const char *text; /* has a zero byte after it */
      size_t length;
    };
    TD_LIST(const td_attr *) list;
    td_fields fields;
    td_dense dense;
    const td_affine_map *map;
  };
};

/* NULL if it is absent. A path such as "dimension_numbers/offset_dims" looks inside a field. */
const td_attr *td_find_field(const td_fields *fields, const char *path);

/* The text of a string, symbol, enum or named location. NULL for anything else, and for NULL. */
const char *td_attr_text(const td_attr *attr);

/* Reads a list of integers, which may be nested one level or dense, in row-major order. Returns
 * false if attr is something else or has more than capacity. */
bool td_attr_integers(const td_attr *attr, int64_t *integers, size_t capacity, size_t *count);

/* ---- Ops ------------------------------------------------------------------------------------- */

typedef struct {
  const td_ir_type *type;
  size_t id;          /* below the module's value_count */
  const td_op *op;    /* that it is a result of; NULL for an argument */
  const td_attr *loc; /* an argument's; may be NULL */
} td_value;

typedef TD_LIST(td_value *) td_values;

struct td_block {
  td_values arguments;
  TD_LIST(td_op *) ops;
  size_t index; /* in its region */
};

typedef struct {
  TD_LIST(td_block *) blocks;
} td_region;

struct td_op {
  const char *name;
  const void *definition; /* from the grammar; NULL for an op that it does not know */
  const char *refusal;    /* why it has no definition, where its name does not tell; or NULL */
  td_location location;
  const td_attr *loc; /* its `loc(...)`, which is kept only if it has regions; may be NULL */
  td_values operands; /* those passed to successors come last, in the successors' order */
  td_values results;
  td_fields attributes; /* properties too */
  TD_LIST(td_region) regions;
  TD_LIST(td_block *) successors;
};

static inline const td_attr *td_op_attr(const td_op *op, const char *path) {
  return td_find_field(&op->attributes, path);
}

/* ---- What a reader is told about dialects ---------------------------------------------------- */

/* Reads what follows the op's name. */
typedef bool td_parse_fn(td_parser *parser, td_op *op);

/* An op with neither a format nor a function has only the generic form. */
typedef struct {
  const void *definition;
  const char *format; /* see td_parse_format */
  td_parse_fn *parse;
} td_op_syntax;

/* A term is an attribute or a type. This describes one with a syntax of its own, whose function
 * reads what follows the name. */
typedef struct {
  const char *name; /* "#stablehlo.conv" or "!quant.uniform" */
  const td_attr *(*parse_attribute)(td_parser *parser);
  const td_ir_type *(*parse_type)(td_parser *parser);
} td_term_syntax;

typedef struct {
  td_op_syntax (*find_op)(const char *name); /* all zeros for an unknown op */
  const td_term_syntax *terms;
  size_t term_count;
  /* May be NULL. Adds advice to the error for an op in an unknown custom form. */
  void (*explain_unknown_op)(const char *name, td_error *err);
} td_grammar;

/* ---- Modules --------------------------------------------------------------------------------- */

/* Start from a zeroed struct with grammar and max_nesting set; finish with td_arena_free. */
typedef struct {
  const td_grammar *grammar;
  size_t max_nesting;
  bool consumes_file; /* as td_program_options.consume_bytes */

  td_arena arena;
  td_block top; /* the ops of the file */
  size_t value_count;
  td_table types, op_names;
} td_module;

/* The module's one copy of the type that model describes. A tensor or vector takes its dtype and
 * quantisation from its element, which must be a scalar. Names are copied; lists are borrowed. */
const td_ir_type *td_make_type(td_module *module, const td_ir_type *model, td_error *err);

/* The builtin scalar with this spelling, such as "si8" or "index". */
bool td_scalar_named(const char *name, size_t length, td_dtype *dtype);

td_attr *td_make_attr(td_module *module, td_attr_kind kind, td_error *err);
td_attr *td_make_integer(td_module *module, int64_t integer, td_error *err);
td_attr *td_make_text(td_module *module, td_attr_kind kind, const char *text, size_t length,
                      td_error *err);
td_value *td_make_value(td_module *module, const td_ir_type *type, td_error *err);

/* An op with only its name and definition. syntax, which may be NULL, receives the grammar's. */
td_op *td_make_op(td_module *module, const char *name, size_t length, td_op_syntax *syntax,
                  td_error *err);

/* Adds a field, and the dictionaries on its path. The path is copied. A NULL value stands for an
 * earlier failure, and yields false. */
TD_NODISCARD bool td_add_field(td_module *module, td_fields *fields, const char *path,
                               size_t length, const td_attr *value, td_error *err);

/* Room for the bytes of a dense attribute or a resource, which lives as long as the module. */
void *td_make_storage(td_module *module, size_t size, td_dense *storage, td_error *err);

/* Decodes size bytes into such room from the file, where each takes `width` bytes. If the module
 * consumes its file, the pages that were read are discarded, so no part can be transferred twice.
 * Returns false as soon as decode does. */
typedef bool td_decode_fn(const char *from, size_t size, unsigned char *to);
bool td_transfer(const td_module *module, const char *from, size_t width, td_decode_fn *decode,
                 size_t size, unsigned char *to);

/* Gives a DENSE attribute, whose type is set, its elements from storage that holds them as MLIR
 * does: all of them, one that stands for all, or booleans packed into bits. */
TD_NODISCARD bool td_set_dense_bytes(td_module *module, td_attr *attr, td_dense storage,
                                     size_t size, td_error *err);

#endif
