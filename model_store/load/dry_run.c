#include "model_store/load/dry_run.h"

#include <string.h>

static size_t tensor_count(const td_signature *signature) {
  return signature->input_count + 2 * signature->output_count;
}

bool td_dry_run_start(td_dry_run *run, const td_version *version, td_error *err) {
  size_t size = tensor_count(&version->signature) * sizeof(td_tensor);
  *run = (td_dry_run){version, .inputs = td_memory_alloc(size, err)};
  if (!run->inputs)
    return false;
  memset(run->inputs, 0, size);
  run->outputs = run->inputs + version->signature.input_count;
  run->expected = run->outputs + version->signature.output_count;
  return true;
}

void td_dry_run_end(td_dry_run *run) {
  for (size_t i = 0; run->inputs && i < tensor_count(&run->version->signature); i++)
    td_tensor_free(&run->inputs[i]);
  td_memory_free(run->inputs);
}

bool td_dry_run_compute(td_dry_run *run, uint64_t deadline_ns, td_error *err) {
  size_t output_count = run->version->signature.output_count;
  for (size_t i = 0; i < output_count; i++)
    td_tensor_free(&run->outputs[i]);
  td_run_options options = {.deadline_ns = deadline_ns};
  if (td_version_run(run->version, run->inputs, run->outputs, &options, err))
    return true;
  memset(run->outputs, 0, output_count * sizeof *run->outputs);
  return false;
}
