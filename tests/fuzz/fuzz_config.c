/* Reads any bytes as a config.json, and applies what it says to a model's tensors. */
#include "model_store/config/naming.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  static const td_tensor_info tensors[] = {{"x", .type = {TD_F32, 2, {TD_DYNAMIC, 3}}},
                                           {"y", .type = {TD_C64, 0, {0}}}};
  td_arena arena = {0};
  td_error err;
  for (td_config_scope scope = TD_CONFIG_OF_MODEL; scope <= TD_CONFIG_UNSIGNED; scope++) {
    td_config config = td_default_config();
    td_served_tensors served;
    if (td_config_read(&config, (const char *)bytes, size, "config.json", scope, &arena, &err) &&
        !td_name_tensors(tensors, TD_COUNT_OF(tensors), "input", &config.inputs,
                         config.max_batch_size > 0, &arena, &served, &err))
      break;
  }
  td_arena_free(&arena);
  return 0;
}
