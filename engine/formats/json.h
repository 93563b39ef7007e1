/* Untrusted JSON: cJSON with the checks that it lacks, and with tensors' data kept out of it.
 * Callable from any thread. */
#ifndef TD_FORMATS_JSON_H
#define TD_FORMATS_JSON_H

#include <stdalign.h>

#include "engine/formats/byte_buffer.h"
#include "engine/formats/json_tree.h"

typedef struct {
  size_t max_nesting; /* default 100 */
  size_t max_size; /* of all but tensors' data, as cJSON's tree is 40 times that; default 1 MiB */
} td_json_limits;

/* A parsed object. The "data" members of objects in its arrays are left as text, which the
 * document borrows. It must not move, and is freed by the thread that parsed it. */
typedef struct {
  const cJSON *root;
  TD_LIST(td_text_span) data;
  td_json_tree tree;
  td_arena arena;
  alignas(max_align_t) char first_bytes[64]; /* of the arena: a list of four tensors' data */
} td_json_document;

/* Skips a byte order mark. Errors give line and column. limits may be NULL. Free the document
 * whether this succeeds or not. */
TD_NODISCARD bool td_json_parse(td_text_span text, const td_json_limits *limits,
                                td_json_document *document, td_error *err);
void td_json_document_free(td_json_document *document);

/* cJSON cuts a string short at a zero character, and takes a malformed \u for one. This says what
 * is wrong with the first such escape and where it is, or returns NULL. td_json_parse checks that.
 */
const char *td_json_escape_problem(td_text_span text, const char **place);

/* The text that a "data" member stands for. */
TD_NODISCARD bool td_json_data_text(const td_json_document *document, const cJSON *member,
                                    td_text_span *text, td_error *err);

typedef enum {
  TD_JSON_BOOLEAN,
  TD_JSON_COUNT, /* a whole number that is not negative */
  TD_JSON_STRING,
  TD_JSON_ARRAY,
  TD_JSON_OBJECT,
  TD_JSON_ANY,
} td_json_kind;

/* Sets *member to NULL if the key is absent or null, or if object is NULL. Fails if the member is
 * repeated or of another kind. */
TD_NODISCARD bool td_json_optional(const cJSON *object, const char *key, td_json_kind kind,
                                   const cJSON **member, td_error *err);
TD_NODISCARD bool td_json_required(const cJSON *object, const char *key, td_json_kind kind,
                                   const cJSON **member, td_error *err);

bool td_json_is(const cJSON *value, td_json_kind kind);

/* The value of a TD_JSON_COUNT, at most 2^62; 0 for NULL. */
uint64_t td_json_count(const cJSON *value);

/* Adds a member that prints exactly, as cJSON's own numbers do not from 10^15 on. */
void td_json_add_count(cJSON *object, const char *key, uint64_t count);

/* Appends item, which it takes over, and returns it. Returns NULL if either is NULL. */
cJSON *td_json_append(cJSON *array, cJSON *item);

/* Appends text in quotes. Bytes that are not UTF-8 become question marks. */
void td_json_write_string(td_byte_buffer *out, const char *text);

/* Turns the bytes that are not UTF-8 into question marks. */
void td_repair_utf8(char *text, size_t size);

static inline const char *td_json_skip_space(const char *text, const char *end) {
  while (text < end && (*text == ' ' || *text == '\n' || *text == '\r' || *text == '\t'))
    text++;
  return text;
}

#endif
