#include "model_store/signatures/signature.h"

#include <mbedtls/base64.h>

#include "engine/base/error.h"
#include "engine/formats/json.h"
#include "model_store/signatures/signature_format.h"

/* Each costs a verification with every key. */
enum { MAX_SIGNATURES = 16 };

static const td_json_limits json_limits = {.max_size = TD_MAX_BUNDLE_SIZE};

bool td_signed_message(td_bytes payload, td_arena *arena, td_bytes *message, td_error *err) {
  char head[128];
  size_t head_size = (size_t)snprintf(head, sizeof head, "DSSEv1 %zu %s %zu ",
                                      strlen(TD_PAYLOAD_TYPE), TD_PAYLOAD_TYPE, payload.size);
  message->size = head_size + payload.size;
  message->data = td_arena_alloc(arena, message->size, 1, err);
  if (!message->data)
    return false;
  memcpy(mempcpy(message->data, head, head_size), payload.data, payload.size);
  return true;
}

bool td_root_digest(const td_manifest *manifest, td_arena *arena, td_digest *root, td_error *err) {
  td_digest *digests = TD_NEW(arena, td_digest, manifest->files.count, err);
  if (!digests)
    return false;
  for (size_t i = 0; i < manifest->files.count; i++)
    digests[i] = manifest->files.items[i].digest;
  *root = td_digest_of(digests, manifest->files.count * sizeof *digests);
  return true;
}

static bool require_text(const cJSON *object, const char *key, const char *wanted, td_error *err) {
  const cJSON *member;
  if (!td_json_required(object, key, TD_JSON_STRING, &member, err))
    return false;
  return strcmp(member->valuestring, wanted) == 0 ||
         td_fail(err, TD_UNSUPPORTED, "\"%s\" is \"%s\", but only \"%s\" is supported", key,
                 member->valuestring, wanted);
}

static bool read_digest(const cJSON *object, const char *key, td_digest *digest, td_error *err) {
  const cJSON *member;
  return td_json_required(object, key, TD_JSON_STRING, &member, err) &&
         (td_digest_parse(member->valuestring, digest) ||
          td_fail(err, TD_INVALID, "\"%s\" is not a SHA-256 digest", key));
}

/* DSSE also allows the URL-safe alphabet, and Protocol Buffers' JSON allows leaving the padding
 * out. mbedTLS takes neither. */
static const char *standard_base64(const char *text, td_arena *arena, td_error *err) {
  char *copy = td_arena_format(arena, err, "%s%.*s", text, (int)(-strlen(text) % 4), "===");
  for (char *at = copy; at && *at; at++)
    if (*at == '-' || *at == '_')
      *at = *at == '-' ? '+' : '/';
  return copy;
}

static bool read_base64(const cJSON *object, const char *key, td_arena *arena, td_bytes *bytes,
                        td_error *err) {
  const cJSON *member;
  if (!td_json_required(object, key, TD_JSON_STRING, &member, err))
    return false;
  const char *text = standard_base64(member->valuestring, arena, err);
  if (!text)
    return false;
  size_t length = strlen(text);
  bytes->data = td_arena_alloc(arena, length + 1, 1, err);
  if (!bytes->data)
    return false;
  return mbedtls_base64_decode((unsigned char *)bytes->data, length, &bytes->size,
                               (const unsigned char *)text, length) == 0 ||
         td_fail(err, TD_INVALID, "\"%s\" is not base64", key);
}

static bool read_resources(const cJSON *predicate, td_arena *arena, td_manifest *manifest,
                           td_error *err) {
  const cJSON *serialization, *resources, *name;
  if (!td_json_required(predicate, "serialization", TD_JSON_OBJECT, &serialization, err) ||
      !require_text(serialization, "method", "files", err) ||
      !require_text(serialization, "hash_type", "sha256", err) ||
      !td_json_required(predicate, "resources", TD_JSON_ARRAY, &resources, err))
    return false;
  for (const cJSON *resource = resources->child; resource; resource = resource->next) {
    td_signed_file file;
    if (!td_json_required(resource, "name", TD_JSON_STRING, &name, err) ||
        !require_text(resource, "algorithm", "sha256", err) ||
        !read_digest(resource, "digest", &file.digest, err))
      return false;
    file.name = td_arena_format(arena, err, "%s", name->valuestring);
    if (!file.name || !TD_PUSH(arena, &manifest->files, file, err))
      return false;
  }
  return true;
}

static bool read_statement(const cJSON *root, td_arena *arena, td_manifest *manifest,
                           td_error *err) {
  const cJSON *predicate, *subjects, *digests;
  td_digest stated, computed;
  return require_text(root, "_type", TD_STATEMENT_TYPE, err) &&
         require_text(root, "predicateType", TD_PREDICATE_TYPE, err) &&
         td_json_required(root, "predicate", TD_JSON_OBJECT, &predicate, err) &&
         read_resources(predicate, arena, manifest, err) &&
         td_json_required(root, "subject", TD_JSON_ARRAY, &subjects, err) &&
         td_json_required(subjects->child, "digest", TD_JSON_OBJECT, &digests, err) &&
         read_digest(digests, "sha256", &stated, err) &&
         td_root_digest(manifest, arena, &computed, err) &&
         (memcmp(&stated, &computed, sizeof stated) == 0 ||
          td_fail(err, TD_INVALID, "the subject's digest is not that of the listed files"));
}

static bool parse(td_bytes text, td_json_document *document, td_error *err) {
  return td_json_parse((td_text_span){text.data, text.data + text.size}, &json_limits, document,
                       err);
}

bool td_statement_read(td_bytes statement, td_arena *arena, td_manifest *manifest, td_error *err) {
  td_json_document document;
  bool ok = parse(statement, &document, err) && read_statement(document.root, arena, manifest, err);
  td_json_document_free(&document);
  return ok || td_wrap(err, "in the signed statement");
}

static bool check_media_type(const cJSON *root, td_error *err) {
  const cJSON *type;
  return td_json_required(root, "mediaType", TD_JSON_STRING, &type, err) &&
         (strcmp(type->valuestring, TD_BUNDLE_TYPE_PREFIX ".v0.3+json") == 0 ||
          strcmp(type->valuestring, TD_BUNDLE_TYPE_PREFIX "+json;version=0.3") == 0 ||
          td_fail(err, TD_UNSUPPORTED, "this is not a Sigstore bundle of version 0.3"));
}

/* What the bundle says of its key is ignored, and each trusted key is tried. */
static bool open_envelope(const cJSON *root, td_keyring *keyring, td_arena *arena,
                          td_bytes *payload, const char **signer, td_error *err) {
  const cJSON *envelope, *signatures;
  td_bytes message, signature;
  if (!check_media_type(root, err) ||
      !td_json_required(root, "dsseEnvelope", TD_JSON_OBJECT, &envelope, err) ||
      !require_text(envelope, "payloadType", TD_PAYLOAD_TYPE, err) ||
      !read_base64(envelope, "payload", arena, payload, err) ||
      !td_json_required(envelope, "signatures", TD_JSON_ARRAY, &signatures, err) ||
      !td_signed_message(*payload, arena, &message, err))
    return false;
  if (cJSON_GetArraySize(signatures) > MAX_SIGNATURES)
    return td_fail(err, TD_LIMIT, "a bundle may hold at most %d signatures", MAX_SIGNATURES);
  for (const cJSON *item = signatures->child; item; item = item->next) {
    if (!read_base64(item, "sig", arena, &signature, err) ||
        !td_keyring_find_signer(keyring, message, signature, signer, err))
      return false;
    if (*signer)
      return true;
  }
  return td_fail(err, TD_INVALID,
                 "the signature was not made by a trusted key (--trusted-key), or was altered");
}

bool td_bundle_verify(td_bytes bundle, td_keyring *keyring, td_arena *arena, td_manifest *manifest,
                      td_error *err) {
  td_json_document document;
  td_bytes payload;
  bool ok = parse(bundle, &document, err) &&
            open_envelope(document.root, keyring, arena, &payload, &manifest->signer, err);
  td_json_document_free(&document);
  return ok && td_statement_read(payload, arena, manifest, err);
}
