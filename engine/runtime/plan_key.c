#include "engine/runtime/plan_key.h"

#include <string.h>

#include "engine/base/dtype.h"
#include "engine/base/tensor.h"

size_t td_plan_key_size(const td_plan_key_layout *layout) {
  size_t size = 0;
  for (size_t i = 0; i < layout->input_count; i++)
    size += sizeof(td_tensor) + layout->value_bytes[i];
  return size;
}

void td_plan_key_copy(const td_plan_key_layout *layout, const td_tensor *inputs, td_tensor *key) {
  char *values = (char *)(key + layout->input_count);
  for (size_t i = 0; i < layout->input_count; i++) {
    const td_type *type = &inputs[i].type;
    key[i] = (td_tensor){*type, NULL};
    if (layout->value_bytes[i]) {
      td_copy_normalised(type->dtype, values, inputs[i].data, td_type_elements(type));
      key[i].data = values;
      values += layout->value_bytes[i];
    }
  }
}

/* Only the low bits count in an element of less than a byte. */
static bool same_values(const td_tensor *a, const td_tensor *b, size_t bytes) {
  if (td_dtypes[a->type.dtype].bits >= 8)
    return memcmp(a->data, b->data, bytes) == 0;
  for (size_t i = 0; i < bytes; i++) {
    uint8_t pair[] = {((const uint8_t *)a->data)[i], ((const uint8_t *)b->data)[i]};
    td_copy_normalised(a->type.dtype, pair, pair, 2);
    if (pair[0] != pair[1])
      return false;
  }
  return true;
}

bool td_plan_keys_equal(const td_plan_key_layout *layout, const td_tensor *a, const td_tensor *b) {
  for (size_t i = 0; i < layout->input_count; i++) {
    if (!td_same_shape(&a[i].type, &b[i].type))
      return false;
    if (layout->value_bytes[i] && !same_values(&a[i], &b[i], layout->value_bytes[i]))
      return false;
  }
  return true;
}
