/* Reads any bytes as a text tensor, for several shapes. What is read must fit the shape, and
 * survive being written and read again. */
#include <stdlib.h>
#include <string.h>

#include "client/text_tensor.h"
#include "engine/base/common.h"
#include "engine/base/tensor.h"
#include "engine/formats/elements.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void check_round_trip(const td_tensor *tensor, char separator) {
  td_bytes saved;
  FILE *out = open_memstream(&saved.data, &saved.size);
  td_text_tensor_write(tensor, separator, out);
  fclose(out);
  td_tensor again = {0};
  td_error err;
  if (!td_text_tensor_read(saved, true, &tensor->type, &again, &err) ||
      td_tensor_compare(&again, tensor).largest_error != 0)
    abort();
  td_tensor_free(&again);
  free(saved.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  static const td_type types[] = {
      {TD_F64, 2, {TD_DYNAMIC, TD_DYNAMIC}},
      {TD_F32, 2, {TD_DYNAMIC, 2}},
      {TD_BF16, 2, {2, 2}},
      {TD_I64, 1, {TD_DYNAMIC}},
      {TD_C64, 3, {TD_DYNAMIC, TD_DYNAMIC, 1}},
      {TD_U8, 2, {0, TD_DYNAMIC}},
  };
  td_bytes text = {calloc(size + 1, 1), size};
  if (!text.data)
    return 0;
  memcpy(text.data, bytes, size);
  td_looks_like_text_tensor(text);
  for (size_t i = 0; i < TD_COUNT_OF(types); i++) {
    td_tensor tensor = {0};
    td_error err;
    if (td_text_tensor_read(text, size % 2, &types[i], &tensor, &err)) {
      if (!td_types_compatible(&tensor.type, &types[i]))
        abort();
      check_round_trip(&tensor, size % 2 ? ',' : '\t');
    }
    td_tensor_free(&tensor);
  }
  free(text.data);
  return 0;
}
