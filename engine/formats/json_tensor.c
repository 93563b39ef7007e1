/* Converts between a JSON array of numbers and a tensor's elements, without building a tree. */
#include "engine/formats/json_tensor.h"

#include <inttypes.h>
#include <math.h>
#include <strings.h>

#include "engine/base/error.h"
#include "engine/formats/decimal.h"
#include "engine/formats/wire_type.h"

/* ---- Reading --------------------------------------------------------------------------------- */

typedef struct {
  const char *end;
  const td_type *type;
  char *elements;
  size_t room, count; /* elements past the room are only counted, for the message */
  int depth;
  size_t row_starts[TD_MAX_RANK + 1];
  td_error *err;
} array_reader;

/* What may stand for an element besides a number, in any case. JSON has no spelling for numbers
 * that are not finite, so each client has its own; some write null for them all. */
static const struct {
  const char *text;
  td_dtype_class class;
  double value;
} words[] = {
    {"true", TD_BOOLEAN, 1},          {"false", TD_BOOLEAN, 0},
    {"nan", TD_FLOAT, NAN},           {"null", TD_FLOAT, NAN},
    {"infinity", TD_FLOAT, INFINITY}, {"-infinity", TD_FLOAT, -INFINITY},
    {"inf", TD_FLOAT, INFINITY},      {"-inf", TD_FLOAT, -INFINITY},
};

static int token_length(const char *at, const char *end) {
  enum { LONGEST_SHOWN = 40 };
  int length = 0;
  while (length < end - at && length < LONGEST_SHOWN && !strchr(",] \t\r\n", at[length]))
    length++;
  return length;
}

static bool reject_element(const array_reader *in, const char *at) {
  td_dtype dtype = in->type->dtype;
  int length = token_length(at, in->end);
  if (length == 0)
    return td_fail(in->err, TD_INVALID, "element %zu is missing; is there a stray comma?",
                   in->count);
  if (td_dtype_is(dtype, TD_INTEGER))
    return td_fail(in->err, TD_INVALID,
                   "element %zu is %.*s, but %s takes whole numbers from %" PRId64 " to %" PRIu64,
                   in->count, length, at, td_datatype_name(dtype), td_dtype_lowest(dtype),
                   td_dtype_highest(dtype));
  return td_fail(in->err, TD_INVALID, "element %zu is %.*s, but %s takes %s", in->count, length, at,
                 td_datatype_name(dtype),
                 dtype == TD_BOOL ? "true or false" : "JSON numbers within its range");
}

static const char *read_word(const array_reader *in, const char *at, void *element) {
  td_dtype dtype = in->type->dtype;
  size_t length = (size_t)token_length(at, in->end);
  size_t quotes = dtype != TD_BOOL && length > 2 && *at == '"' && at[length - 1] == '"';
  for (size_t i = 0; i < TD_COUNT_OF(words); i++) {
    if (!td_dtype_is(dtype, words[i].class) || strlen(words[i].text) != length - 2 * quotes ||
        strncasecmp(at + quotes, words[i].text, length - 2 * quotes) != 0)
      continue;
    if (dtype == TD_BOOL)
      td_store_integer(dtype, element, (int64_t)words[i].value);
    else
      td_store_float(dtype, element, words[i].value);
    return at + length;
  }
  return NULL;
}

/* Returns where the element ends, or NULL. */
static const char *read_element(array_reader *in, const char *at) {
  td_dtype dtype = in->type->dtype;
  uint64_t surplus;
  void *element = &surplus;
  if (in->count < in->room)
    element = in->elements + in->count * (size_t)td_dtypes[dtype].size;
  td_decimal number;
  const char *after = NULL;
  if (!td_decimal_scan(at, in->end, &number))
    after = read_word(in, at, element);
  else if (td_dtype_is(dtype, TD_FLOAT) ? td_decimal_to_float(&number, dtype, element)
                                        : td_decimal_to_integer(&number, dtype, element))
    after = number.end;
  if (!after)
    reject_element(in, at);
  in->count++;
  return after;
}

/* Reads at least one element, and more if that is quick. */
static const char *read_elements(array_reader *in, const char *at) {
  if (in->type->dtype == TD_F32 && in->count < in->room)
    in->count +=
        td_read_f32_run(&at, in->end, (float *)in->elements + in->count, in->room - in->count);
  return read_element(in, td_json_skip_space(at, in->end));
}

/* An inner array must hold whole trailing axes. That catches ragged and transposed data. */
static bool check_row(const array_reader *in, size_t start) {
  size_t length = in->count - start;
  size_t span = 1;
  for (int axis = in->type->rank; span != length && span && axis > 0;)
    span *= (size_t)in->type->dims[--axis];
  if (span == length && (length == 0 || start % length == 0))
    return true;
  return td_fail(in->err, TD_INVALID,
                 "the inner array at element %zu holds %zu elements, which does not fit shape %s",
                 start, length, td_shape_text(in->type).text);
}

/* value = element | "[" [value ("," value)*] "]", without recursion */
static bool read_arrays(array_reader *in, const char *at) {
  const char *end = in->end;
  for (;;) {
    bool just_opened = false;
    for (; at < end && *at == '['; at = td_json_skip_space(at + 1, end)) {
      if (in->depth > TD_MAX_RANK)
        return td_fail(in->err, TD_INVALID, "\"data\" is nested deeper than any shape");
      in->row_starts[in->depth++] = in->count;
      just_opened = true;
    }
    bool is_empty = just_opened && at < end && *at == ']';
    at = is_empty ? at : read_elements(in, at);
    if (!at)
      return false;
    at = td_json_skip_space(at, end);
    for (; in->depth > 0 && at < end && *at == ']'; at = td_json_skip_space(at + 1, end))
      if (--in->depth > 0 && !check_row(in, in->row_starts[in->depth]))
        return false;
    if (in->depth == 0 && at == end)
      return true;
    if (in->depth == 0 || at == end || *at != ',')
      return td_fail(in->err, TD_INVALID, "expected , or ] after %zu elements, but found '%.*s'",
                     in->count, token_length(at, end), at);
    at = td_json_skip_space(at + 1, end);
  }
}

bool td_json_read_tensor(td_text_span text, const td_type *type, td_tensor *tensor, td_error *err) {
  size_t expected = td_type_elements(type);
  bool could_fit = expected <= (size_t)(text.end - text.start + 1) / 2;
  tensor->data = NULL;
  if (could_fit && !td_tensor_alloc(tensor, type, err))
    return false;
  array_reader in = {text.end, type, tensor->data, .room = could_fit ? expected : 0, .err = err};
  bool read = read_arrays(&in, text.start);
  if (read && in.count != expected)
    read = td_fail(err, TD_INVALID, "shape %s takes %zu elements, but \"data\" has %zu",
                   td_shape_text(type).text, expected, in.count);
  if (!read)
    td_tensor_free(tensor);
  return read;
}

/* ---- Writing --------------------------------------------------------------------------------- */

static char *print_element(char *out, td_dtype dtype, const void *element) {
  if (td_dtype_is(dtype, TD_FLOAT))
    return td_print_float(out, dtype, element);
  int64_t value = td_load_integer(dtype, element);
  if (dtype == TD_BOOL)
    return stpcpy(out, value ? "true" : "false");
  return dtype == TD_U64 ? td_print_unsigned(out, (uint64_t)value) : td_print_signed(out, value);
}

void td_json_write_tensor(td_byte_buffer *out, const td_tensor *tensor) {
  enum { BLOCK = 4096, USUAL_CHARACTERS_PER_BYTE = 3 };
  td_dtype dtype = tensor->type.dtype;
  size_t size = td_dtype_size(dtype);
  size_t bytes = td_type_bytes(&tensor->type);
  size_t guess = bytes * USUAL_CHARACTERS_PER_BYTE;
  if (!out->limit || out->size + guess < out->limit)
    td_byte_buffer_reserve(out, guess);
  td_byte_buffer_text(out, "[");
  for (size_t offset = 0; offset < bytes && !out->failed;) {
    char block[BLOCK + TD_NUMBER_ROOM];
    char *at = block;
    for (; offset < bytes && at < block + BLOCK; offset += size) {
      *at = ',';
      at = print_element(at + (offset != 0), dtype, (const char *)tensor->data + offset);
    }
    td_byte_buffer_append(out, block, (size_t)(at - block));
  }
  td_byte_buffer_text(out, "]");
}
