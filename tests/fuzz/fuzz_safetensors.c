/* Reads any bytes as weights, touches every element, and binds them to a program by name. */
#include "model_store/kinds/program/weights.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  static const td_tensor_info inputs[] = {{"p.w", "p['w']", {TD_F32, 1, {2}}},
                                          {"p.b.value", NULL, {TD_I8, 2, {1, TD_DYNAMIC}}},
                                          {"q.v", NULL, {TD_F32, 1, {2}}},
                                          {"args.0.v", NULL, {TD_F32, 1, {2}}}};
  static const td_signature program = {.input_count = TD_COUNT_OF(inputs), .inputs = inputs};
  static td_fingerprint touched;
  td_arena arena = {0};
  td_stored_tensors stored = {0};
  td_config config = td_default_config();
  td_error err;
  if (td_safetensors_read(bytes, size, &arena, &stored, &err)) {
    for (size_t i = 0; i < stored.count; i++) {
      const td_tensor *tensor = &stored.items[i].tensor;
      td_fingerprint_add_bytes(&touched, tensor->data, td_type_bytes(&tensor->type));
    }
    td_weights_bind(&program, &stored, &config, &arena, &err);
  } else {
    td_fingerprint_add(&touched, td_safetensors_is_cut_short(bytes, size));
  }
  td_arena_free(&arena);
  return 0;
}
