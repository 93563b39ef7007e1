/* Reads JSON that people write by hand into structs, by tables of fields. Each error gives a line
 * and a cause. */
#ifndef TD_MODEL_STORE_CONFIG_READER_H
#define TD_MODEL_STORE_CONFIG_READER_H

#include <cJSON.h>

#include "engine/base/flags.h"

typedef struct {
  const char *file_name;
  const char *text;
  size_t size;
  cJSON *root; /* set by td_reader_parse, for the caller to delete */
  td_arena *arena;
  td_string_list *notices;
  td_error *err;
} td_config_reader;

typedef bool td_config_field_fn(td_config_reader *reader, const cJSON *value, void *field);

typedef struct {
  const char *key; /* NULL ends a table */
  td_config_field_fn *read;
  size_t offset;
} td_config_field;

/* Parses the text, which must be an object. */
TD_NODISCARD bool td_reader_parse(td_config_reader *reader);

/* Hands each member of an object to its field's function. null counts as absent. An unknown or
 * repeated key is an error. */
TD_NODISCARD bool td_reader_fields(td_config_reader *reader, const cJSON *object,
                                   const td_config_field *fields, void *target);

/* "FILE:LINE" of a value's key, in the arena. It takes a pass over the text. */
const char *td_reader_origin(td_config_reader *reader, const cJSON *value);

/* Reports an error at a value's key, and returns false. */
bool td_reader_fail(td_config_reader *reader, const cJSON *value, const char *format, ...)
    TD_PRINTF(3, 4);
bool td_reader_expected(td_config_reader *reader, const cJSON *value, const char *what);

/* Protocol Buffers write 64-bit integers as strings, so both forms are read. */
bool td_json_whole_number(const cJSON *value, int64_t *number);

td_config_field_fn td_reader_text;      /* const char *, not empty */
td_config_field_fn td_reader_count;     /* size_t */
td_config_field_fn td_reader_flag;      /* bool */
td_config_field_fn td_reader_ignored;   /* any value */
td_config_field_fn td_reader_no_effect; /* any value; adds a notice */

#endif
