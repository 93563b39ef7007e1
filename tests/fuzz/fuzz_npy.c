/* Reads any bytes as a .npy file. What is read must survive being written and read again. */
#include <stdlib.h>

#include "engine/base/tensor.h"
#include "engine/formats/elements.h"
#include "engine/formats/npy.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void check_round_trip(const td_tensor *tensor) {
  char *saved;
  size_t size;
  FILE *out = open_memstream(&saved, &size);
  td_npy_write(tensor, out);
  fclose(out);
  td_tensor again;
  td_error err;
  if (!td_npy_read(saved, size, &again, &err) || !td_same_shape(&again.type, &tensor->type) ||
      td_tensor_compare(&again, tensor).largest_error != 0)
    abort();
  td_tensor_free(&again);
  free(saved);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  td_tensor tensor;
  td_error err;
  if (!td_npy_read(bytes, size, &tensor, &err))
    return 0;
  check_round_trip(&tensor);
  if (td_tensor_convert(&tensor, (td_dtype)(bytes[size - 1] % TD_DTYPE_COUNT), &err))
    check_round_trip(&tensor);
  td_tensor_free(&tensor);
  return 0;
}
