/* The rules that the files of the text reader share among themselves. */
#ifndef TD_MLIR_GRAMMAR_H
#define TD_MLIR_GRAMMAR_H

#include "engine/mlir/parser.h"

/* Fails with TD_LIMIT if depth is past the module's limit. */
TD_NODISCARD bool td_check_nesting(const td_module *module, size_t depth, td_location location,
                                   td_error *err);

/* Skips a name and the `<...>` that may follow it at once, and gives their whole spelling. */
TD_NODISCARD bool td_skip_term(td_parser *parser, size_t name_length, td_source_span *spelling);

/* The grammar's syntax for an attribute or type, or NULL. */
const td_term_syntax *td_find_term(const td_parser *parser, td_source_span name);

/* Fails if a name that has just been read, from start, can only be an alias that is not defined. */
TD_NODISCARD bool td_check_dialect_name(td_parser *parser, td_cursor start, td_source_span name);

/* Whether word starts a builtin type that has no td_dtype, such as i7. */
bool td_is_other_builtin_type(td_source_span word);

/* `#name = attribute` or `!name = type`. */
TD_NODISCARD bool td_parse_alias(td_parser *parser);

/* Encodes a number as one element of a boolean, integer or float type. */
TD_NODISCARD bool td_store_number(td_parser *parser, const td_number *number, td_dtype dtype,
                                  void *element);

/* Each of these starts at its keyword. */
const td_attr *td_parse_dense(td_parser *parser);
const td_attr *td_parse_dense_resource(td_parser *parser);
const td_attr *td_parse_affine_map(td_parser *parser);

/* The section between `{-#` and `#-}`. */
TD_NODISCARD bool td_parse_resources(td_parser *parser);

/* At the end of the file, gives each dense_resource its elements. */
TD_NODISCARD bool td_link_resources(td_parser *parser);

/* Decodes 2 * size hexadecimal digits. Returns whether that is what they all were. */
bool td_decode_hexadecimal(const char *digits, size_t size, unsigned char *bytes);

#endif
