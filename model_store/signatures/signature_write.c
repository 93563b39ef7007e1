#include <mbedtls/base64.h>

#include "engine/base/error.h"
#include "engine/formats/json.h"
#include "model_store/disk/source.h"
#include "model_store/signatures/signature_format.h"

static bool list_digests(const td_entries *files, td_arena *arena, td_manifest *manifest,
                         td_error *err) {
  for (size_t i = 0; i < files->count; i++) {
    const td_entry *entry = &files->items[i];
    td_signed_file file = {.name = entry->name};
    char *repaired = td_arena_format(arena, err, "%s", entry->name);
    if (!repaired)
      return false;
    td_repair_utf8(repaired, strlen(repaired));
    if (entry->kind != TD_ENTRY_FILE || strcmp(repaired, entry->name) != 0)
      return td_fail(err, TD_INVALID, "%s: only regular files with UTF-8 names can be signed",
                     entry->path);
    if (!td_digest_file(entry, NULL, NULL, &file.digest, err) ||
        !TD_PUSH(arena, &manifest->files, file, err))
      return false;
  }
  return true;
}

static bool write_statement(const char *subject, const td_entries *files, td_arena *arena,
                            td_byte_buffer *out) {
  td_manifest manifest = {0};
  td_digest root;
  if (!list_digests(files, arena, &manifest, out->err) ||
      !td_root_digest(&manifest, arena, &root, out->err))
    return false;
  td_byte_buffer_text(out, "{\"_type\":\"" TD_STATEMENT_TYPE "\",\"subject\":[{\"name\":");
  td_json_write_string(out, subject);
  td_byte_buffer_printf(out, ",\"digest\":{\"sha256\":\"%s\"}}],", td_digest_hex(&root).text);
  td_byte_buffer_text(out,
                      "\"predicateType\":\"" TD_PREDICATE_TYPE "\",\"predicate\":{\"resources\":[");
  bool has_links = false;
  for (size_t i = 0; i < manifest.files.count; i++) {
    has_links |= files->items[i].is_link;
    td_byte_buffer_text(out, i ? ",{\"name\":" : "{\"name\":");
    td_json_write_string(out, manifest.files.items[i].name);
    td_byte_buffer_printf(out, ",\"algorithm\":\"sha256\",\"digest\":\"%s\"}",
                          td_digest_hex(&manifest.files.items[i].digest).text);
  }
  td_byte_buffer_printf(out,
                        "],\"serialization\":{\"method\":\"files\",\"hash_type\":\"sha256\","
                        "\"allow_symlinks\":%s,\"ignore_paths\":[\"" TD_SIGNATURE_FILE "\"]}}}",
                        has_links ? "true" : "false");
  return !out->failed;
}

static const char *base64_of(const void *bytes, size_t size, td_arena *arena, td_error *err) {
  size_t room = td_divide_up(size, 3) * 4 + 1, length;
  unsigned char *text = td_arena_alloc(arena, room, 1, err);
  return text && mbedtls_base64_encode(text, room, &length, bytes, size) == 0 ? (char *)text : NULL;
}

static const char *sign_statement(td_bytes statement, const char *key_path, const char *password,
                                  td_arena *arena, td_error *err) {
  td_bytes message;
  td_key_signature signature;
  if (!td_signed_message(statement, arena, &message, err) ||
      !td_key_sign(key_path, password, message, &signature, err))
    return NULL;
  const char *payload = base64_of(statement.data, statement.size, arena, err);
  const char *der = base64_of(signature.der, signature.size, arena, err);
  if (!payload || !der)
    return NULL;
  return td_arena_format(
      arena, err,
      "{\"mediaType\":\"" TD_BUNDLE_TYPE_PREFIX ".v0.3+json\","
      "\"verificationMaterial\":{\"publicKey\":{\"hint\":\"%s\"},\"tlogEntries\":[]},"
      "\"dsseEnvelope\":{\"payload\":\"%s\",\"payloadType\":\"" TD_PAYLOAD_TYPE "\","
      "\"signatures\":[{\"sig\":\"%s\",\"keyid\":\"\"}]}}",
      td_digest_hex(&signature.key_hint).text, payload, der);
}

const char *td_bundle_create(const char *subject, const td_entries *files, const char *key_path,
                             const char *password, td_arena *arena, td_error *err) {
  td_byte_buffer statement = {.err = err};
  const char *bundle = NULL;
  if (write_statement(subject, files, arena, &statement))
    bundle =
        sign_statement((td_bytes){statement.data, statement.size}, key_path, password, arena, err);
  td_byte_buffer_free(&statement);
  return bundle;
}
