/* A call is one inference, with no transport in it. A transport takes it through four steps:
 *
 *   td_call_open    when it knows who is calling     checks access
 *   td_call_admit   when it knows the model's name   finds the version, and room in its queue
 *   td_call_start   when the whole body has come     decodes, runs, encodes, and calls the sink
 *   td_call_close   when it is done with the call
 *
 * The first two need no body, so a transport can refuse a request before it reads one. The call
 * keeps the version's statistics, and the transport only supplies a codec and a ticket for memory.
 *
 * Threads: every function here runs on the loop's thread.
 */
#ifndef TD_SERVER_CALLS_CALL_H
#define TD_SERVER_CALLS_CALL_H

#include "engine/formats/protocol.h"
#include "server/calls/dispatcher.h"
#include "server/calls/statistics.h"

typedef struct td_call td_call;

/* decode and encode run on the loop if their work is small, and else on a background thread. They
 * may read the call's version, and use its context. If the memory budget refuses one of them, it
 * may be called again, so a failure must leave the body in place and no part of a response. */
typedef struct {
  /* Fills a zeroed message as td_request_read does: with the inputs in the signature's order, and
   * every output that is wanted. The call frees it, whether this succeeds or not. */
  bool (*decode)(const td_call *call, td_message *request, td_error *err);
  /* The response and its tensors are freed as soon as this returns. */
  bool (*encode)(const td_call *call, const td_message *response, td_error *err);
  /* Gets the outcome exactly once, on the loop, possibly before td_call_start returns. err is NULL
   * if encode succeeded. It may close the call, after which err is no longer valid. */
  void (*sink)(td_call *call, const td_error *err);
} td_codec;

/* What a codec has to do. From this the call judges whether the work would hold up the loop. */
typedef struct {
  size_t size;      /* of the request's body */
  size_t text_size; /* of the part that must be parsed, where the rest is only copied */
  bool decompresses, compresses;
} td_codec_work;

typedef struct {
  const td_codec *codec;
  void *context;        /* the codec's */
  uint64_t deadline_ns; /* 0 for none */
  td_codec_work codec_work;
  /* The call waits on the ticket for its memory. The transport interrupts it at the deadline, and
   * closes it afterwards. */
  td_ticket *ticket;
  td_memory_need need; /* from td_call_need */
} td_call_options;

/* The transport owns the memory, and must not move it while the call is open. */
struct td_call {
  td_submission submission; /* first, so that a pointer to it is a pointer to the call */

  /* For the transport to read. */
  td_version *version;    /* from td_call_admit on */
  bool found_short_queue; /* no more than half full, when it was admitted */
  td_call_options options;
  td_sample sample; /* complete when the sink is called */

  /* The call's own. */
  td_dispatcher *dispatcher;
  td_message request;
  uint64_t decoded_ns;
  td_forecast forecast;
  size_t input_bytes;
  void (*stage)(td_call *call); /* that is under way, or waits for memory */
  bool is_cancelled;
  uv_work_t background_work;
};

/* Checks that the caller may run models. Close the call whether it is allowed or not. */
TD_NODISCARD td_verdict td_call_open(td_call *call, td_dispatcher *dispatcher,
                                     const td_caller *caller);

/* For a call that was allowed. Fails as td_store_acquire does, and with TD_OVERLOADED if the
 * version's queue is full. */
TD_NODISCARD bool td_call_admit(td_call *call, const char *model_name, int64_t version_number,
                                td_error *err);

/* For a call that was admitted: the memory that it will need with such a body. */
td_memory_need td_call_need(const td_call *call, const td_body_outline *body);

/* For a call that was admitted. Every outcome goes to the codec's sink. */
void td_call_start(td_call *call, const td_call_options *options);

/* In place of td_call_start, for a request that the transport refuses by itself. */
void td_call_count_failure(td_call *call, const td_error *err);

/* Says that the caller has gone. Unless the model is about to finish with the call, it fails with
 * TD_CANCELLED. Either way the sink is still called, but never from here. */
void td_call_cancel(td_call *call);

/* A call that was started must have reached its sink. */
void td_call_close(td_call *call);

/* How many calls wait to run on a version: in its queue, or being decoded in the background. */
size_t td_calls_waiting(const td_version *version);

#endif
