#include "server/calls/forecast.h"

#include "engine/base/common.h"

/* More than any machine has. Sizes are cut to this, so that sums of a few cannot overflow. */
static const size_t largest_size = (size_t)1 << 56;

static size_t bounded(size_t size) {
  return td_min(size, largest_size);
}

/* Returns false if a size is open. */
static bool measure(const td_type *type, size_t *bytes) {
  *bytes = td_dtype_size(type->dtype);
  for (int axis = 0; axis < type->rank; axis++) {
    if (type->dims[axis] == TD_DYNAMIC)
      return false;
    if (__builtin_mul_overflow(*bytes, (size_t)type->dims[axis], bytes))
      *bytes = largest_size;
  }
  return true;
}

static size_t count_fixed_bytes(const td_tensor_info *tensors, size_t count, bool *has_open) {
  size_t total = 0;
  for (size_t i = 0, bytes; i < count; i++) {
    if (measure(&tensors[i].type, &bytes))
      total = bounded(total + bounded(bytes));
    else
      *has_open = true;
  }
  return total;
}

void td_forecast_init(td_forecast *forecast, const td_signature *signature, td_last_run *last) {
  *forecast = (td_forecast){.last = last};
  forecast->fixed_inputs =
      count_fixed_bytes(signature->inputs, signature->input_count, &forecast->has_open_inputs);
  forecast->fixed_outputs =
      count_fixed_bytes(signature->outputs, signature->output_count, &forecast->has_open_outputs);
}

/* Takes a size of the latest run to grow in step with the inputs. */
static size_t scale(const td_forecast *forecast, size_t size, size_t inputs) {
  if (size == 0 || inputs == forecast->last->inputs || forecast->last->inputs == 0)
    return size;
  double scaled = (double)size * (double)inputs / (double)forecast->last->inputs;
  return scaled < (double)largest_size ? (size_t)scaled : largest_size;
}

/* A run may also have been refused through no fault of its own, so a peak is slowly forgotten. */
void td_forecast_learn(const td_forecast *forecast, size_t inputs, size_t outputs,
                       size_t retried_peak) {
  size_t peak = scale(forecast, forecast->last->peak, inputs);
  forecast->last->peak = retried_peak ? retried_peak : peak - td_divide_up(peak, 16);
  forecast->last->inputs = inputs;
  forecast->last->outputs = outputs;
  forecast->last->is_known = true;
}

static size_t guess_outputs(const td_forecast *forecast, size_t inputs) {
  if (!forecast->has_open_outputs)
    return forecast->fixed_outputs;
  if (!forecast->last->is_known)
    return forecast->fixed_outputs + inputs;
  size_t outputs = forecast->last->outputs;
  size_t open_outputs = outputs - td_min(forecast->fixed_outputs, outputs);
  return forecast->fixed_outputs + scale(forecast, open_outputs, inputs);
}

/* The engine copies the inputs into the workspace, and the outputs out of it. They may share their
 * place there. */
static size_t least_to_run(const td_forecast *forecast, size_t inputs) {
  return 2 * inputs + forecast->fixed_outputs;
}

td_memory_need td_need_to_encode(size_t outputs, size_t answer_weight) {
  return (td_memory_need){outputs, outputs, outputs + answer_weight * outputs};
}

td_memory_need td_need_to_run(const td_forecast *forecast, size_t inputs, size_t answer_weight) {
  size_t outputs = guess_outputs(forecast, inputs);
  size_t to_run = td_max(2 * (inputs + outputs), scale(forecast, forecast->last->peak, inputs));
  size_t to_encode = td_need_to_encode(outputs, answer_weight).likely_peak;
  return (td_memory_need){inputs, least_to_run(forecast, inputs), td_max(to_run, to_encode)};
}

/* Text is taken to be as large as the numbers in it, and to be answered in text. */
td_memory_need td_need_to_decode(const td_forecast *forecast, const td_body_outline *body) {
  size_t size = bounded(body->size);
  size_t plain_size = body->plain_size ? bounded(body->plain_size) : size;
  bool is_binary = body->text_size < plain_size;
  size_t least_size = body->is_size_known ? size : body->held;
  size_t inputs = forecast->fixed_inputs;
  size_t least_inputs = inputs;
  if (forecast->has_open_inputs) {
    inputs = td_max(inputs, plain_size);
    if (is_binary && body->is_size_known && !body->plain_size)
      least_inputs = td_max(least_inputs, size - body->text_size);
  }
  size_t to_decode = plain_size + td_max(inputs, body->plain_size ? size : 0);
  size_t weight = is_binary ? TD_BINARY_WEIGHT : TD_TEXT_WEIGHT;
  return (td_memory_need){
      .held = body->held,
      .least_peak = td_max(least_size + (body->plain_size ? 0 : least_inputs),
                           least_to_run(forecast, least_inputs)),
      .likely_peak = td_max(to_decode, td_need_to_run(forecast, inputs, weight).likely_peak),
  };
}
