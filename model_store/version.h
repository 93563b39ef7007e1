/* One version of a model, ready to serve. It never changes, and lives for as long as anyone holds
 * a reference. Everything here is callable from any thread. */
#ifndef TD_MODEL_STORE_VERSION_H
#define TD_MODEL_STORE_VERSION_H

#include "model_store/config/config.h"

typedef struct {
  const char *model_name;
  int64_t number;
  td_signature signature;       /* the servable's tensors, in its order, under their served names */
  const td_string_list *labels; /* one list for each output, empty if it has no labels */
  size_t max_batch_size;        /* to report: 0 unless every tensor's first axis is dynamic */
  td_batching_config batching;
  td_precision precision;
  const char *signed_by; /* the path of the trusted key that verified it; NULL if none is set */
  void *statistics;      /* see td_store_options.create_statistics */
} td_version;

td_version *td_version_retain(td_version *version);

/* Accepts NULL. For a store's version this never blocks and is safe in a request's done call: the
 * store frees the version in the background. */
void td_version_release(td_version *version);

/* What the td_model functions of the same names do, for the version's servable. */
TD_NODISCARD bool td_version_submit(const td_version *version, td_request *request, td_error *err);
bool td_version_withdraw(const td_version *version, td_request *request);
void td_version_cancel(const td_version *version, td_request *request);
bool td_version_run_if_tiny(const td_version *version, td_request *request);
size_t td_version_queue_length(const td_version *version);
TD_NODISCARD bool td_version_run(const td_version *version, const td_tensor *inputs,
                                 td_tensor *outputs, const td_run_options *options, td_error *err);

/* Likewise. A kind that does not count products has none. */
TD_NODISCARD bool td_version_count_products(const td_version *version, const td_tensor *inputs,
                                            td_product_counts *counts, td_error *err);

/* Whether a precision may have changed a run, unless the program asked for these products. */
static inline bool td_may_have_rounded(const td_product_counts *counts) {
  return counts->bf16_products > 0 || counts->integer_products > 0;
}

/* A sentence for users, which says why bf16 or int8 may leave a product as it is. */
const char *td_explain_precision(td_precision precision);

/* The main file's digest as "sha256:HEX". NULL while it is still being computed, or if the version
 * has no such file. */
const char *td_version_digest(const td_version *version);

#endif
