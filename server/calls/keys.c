#include "server/calls/keys.h"

#include <mbedtls/constant_time.h>
#include <stdlib.h>

#include "engine/base/error.h"
#include "engine/formats/file.h"
#include "engine/formats/json.h"
#include "engine/formats/text.h"

enum { MAX_KEY_FILE_SIZE = 1 << 20 };

static bool is_key_letter(char letter) {
  return letter > ' ' && letter <= '~';
}

static const char *skip_separator(const char *text) {
  if (strncmp(text, "\r\n", 2) == 0)
    return text + 2;
  return *text ? text + 1 : text;
}

/* Blank entries, and those that start with #, are skipped. */
static bool add_keys(td_keys *keys, const char *text, const char *separators, td_error *err) {
  size_t before = keys->digests.count;
  for (uint32_t entry = 1; *text; entry++) {
    const char *end = text + strcspn(text, separators);
    const char *key = td_json_skip_space(text, end);
    const char *key_end = key;
    while (key_end < end && is_key_letter(*key_end))
      key_end++;
    text = skip_separator(end);
    if (key == end || *key == '#')
      continue;
    if (td_json_skip_space(key_end, end) != end)
      return td_fail(err, TD_INVALID, "entry %u: a key must be printable ASCII without spaces",
                     entry);
    if (!TD_PUSH(&keys->arena, &keys->digests, td_digest_of(key, (size_t)(key_end - key)), err))
      return false;
  }
  return keys->digests.count > before || td_fail(err, TD_INVALID, "there is no key in it");
}

static bool add_variable(td_keys *keys, td_error *err) {
  const char *text = getenv(keys->variable);
  return !text || add_keys(keys, text, ",\r\n", err) || td_wrap(err, "%s", keys->variable);
}

static bool add_file(td_keys *keys, td_error *err) {
  td_bytes file;
  if (!td_file_read(keys->path, MAX_KEY_FILE_SIZE, &file, err))
    return false;
  const char *text = td_text_start(file.data, file.size, err);
  bool added = text && add_keys(keys, text, "\r\n", err);
  td_bytes_free(&file);
  return added || td_wrap(err, "%s", keys->path);
}

bool td_keys_read(td_keys *keys, td_error *err) {
  td_keys fresh = {.path = keys->path, .variable = keys->variable};
  if (!add_variable(&fresh, err) || (fresh.path && !add_file(&fresh, err))) {
    td_keys_free(&fresh);
    return false;
  }
  td_keys_free(keys);
  *keys = fresh;
  return true;
}

void td_keys_free(td_keys *keys) {
  td_arena_free(&keys->arena);
}

bool td_keys_hold(const td_keys *keys, const char *key, size_t length) {
  td_digest digest = td_digest_of(key, length);
  bool found = false;
  for (size_t i = 0; i < keys->digests.count; i++)
    found |= mbedtls_ct_memcmp(&keys->digests.items[i], &digest, sizeof digest) == 0;
  return found;
}
