/* Foretells the memory that a call will need, from its version's signature and earlier calls.
 *
 * A call holds its body and inputs while it decodes; its inputs, a workspace and its outputs while
 * it runs; and its outputs and answer while it encodes. Its peak is the largest of the three.
 *
 * Threads: the loop's alone.
 */
#ifndef TD_SERVER_CALLS_FORECAST_H
#define TD_SERVER_CALLS_FORECAST_H

#include "server/calls/memory_queue.h"

/* One for each version, starting from zeros. Sizes are in bytes. */
typedef struct {
  bool is_known;
  size_t inputs, outputs;
  size_t peak; /* 0 unless runs have lately needed more than was foretold */
} td_last_run;

/* One for each call. */
typedef struct {
  size_t fixed_inputs, fixed_outputs; /* of the tensors that have no open size */
  bool has_open_inputs, has_open_outputs;
  td_last_run *last; /* borrowed */
} td_forecast;

void td_forecast_init(td_forecast *forecast, const td_signature *signature, td_last_run *last);

/* retried_peak is the room with which a run succeeded after it had been refused; else 0. */
void td_forecast_learn(const td_forecast *forecast, size_t inputs, size_t outputs,
                       size_t retried_peak);

/* What a transport knows of a body, from its headers on. */
typedef struct {
  size_t held;
  size_t size;       /* as it is sent; a guess unless is_size_known */
  size_t plain_size; /* a guess at what it decompresses to; 0 if it is not compressed */
  size_t text_size;  /* of the part that is not raw tensors, once decompressed */
  bool is_size_known;
} td_body_outline;

td_memory_need td_need_to_decode(const td_forecast *forecast, const td_body_outline *body);

/* answer_weight is the answer's size over the outputs'. */
td_memory_need td_need_to_run(const td_forecast *forecast, size_t inputs, size_t answer_weight);
td_memory_need td_need_to_encode(size_t outputs, size_t answer_weight);

enum { TD_BINARY_WEIGHT = 1, TD_TEXT_WEIGHT = 3 };

#endif
