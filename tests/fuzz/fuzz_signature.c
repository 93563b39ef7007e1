/* Reads any bytes as a bundle, which must fail without a trusted key, and as a signed statement,
 * which no fuzzer could otherwise reach. */
#include <stdlib.h>

#include "model_store/signatures/signature.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  td_bytes text = {(char *)bytes, size};
  td_arena arena = {0};
  td_manifest manifest = {0};
  td_error err;
  td_keyring *no_keys = td_keyring_create(&(td_string_list){0}, &err);
  if (!no_keys || td_bundle_verify(text, no_keys, &arena, &manifest, &err))
    abort();
  if (!td_statement_read(text, &arena, &manifest, &err) && !err.message[0])
    abort();
  td_keyring_destroy(no_keys);
  td_arena_free(&arena);
  return 0;
}
