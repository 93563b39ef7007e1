/* A model's config.json. Field names are Triton's where it has one. */
#ifndef TD_MODEL_STORE_CONFIG_CONFIG_H
#define TD_MODEL_STORE_CONFIG_CONFIG_H

#include "engine/base/flags.h"
#include "engine/base/hash.h"

typedef struct {
  enum { TD_POLICY_LATEST, TD_POLICY_ALL, TD_POLICY_SPECIFIC } kind;
  size_t latest_count;
  TD_LIST(int64_t) specific;
} td_version_policy;

/* Whether a version may serve, if it is among the latest that the policy asks for. */
bool td_policy_allows(const td_version_policy *policy, int64_t number);

/* How requests wait. Priorities and timeouts are for the server to apply. */
typedef struct {
  td_scheduling scheduling;
  size_t priority_levels, default_priority_level; /* 0 if not set */
  uint64_t default_timeout_us;                    /* in the queue; 0 for none */
  bool allow_timeout_override;                    /* by a request; true unless the config says */
} td_batching_config;

typedef struct {
  const char *name; /* may be NULL */
  bool has_dtype, has_dims;
  td_type type;
  const char *label_filename; /* may be NULL */
  td_string_list labels;
} td_tensor_config;

typedef struct {
  const char *origin; /* "FILE:LINE", for messages; NULL if the config has no such list */
  TD_LIST(td_tensor_config) tensors;
} td_tensor_configs;

typedef struct {
  td_tensor_configs inputs;
  size_t batch_size, count;
} td_warmup_config;

typedef struct {
  const char *argument; /* NULL in a list, where the position says it */
  const char *tensor;   /* NULL for an argument that stays an input */
} td_weight_config;

typedef struct {
  const char *origin;    /* "FILE:LINE"; NULL if the config leaves it to the names */
  const char *file_name; /* of that config, borrowed from the caller of td_config_read */
  TD_LIST(td_weight_config) bindings;
} td_weights_config;

typedef struct {
  const char *entry_point; /* may be NULL */
  size_t max_batch_size;   /* above 0, dims leave out the first axis */
  td_tensor_configs inputs, outputs;
  td_weights_config weights;
  TD_LIST(td_warmup_config) warmups;
  double sample_tolerance; /* negative if not set */
  td_precision precision;
  td_version_policy policy;
  td_batching_config batching;

  td_string_list notices;     /* about what was read and has no effect */
  td_fingerprint fingerprint; /* of everything but the policy, which no version depends on */
} td_config;

typedef enum {
  TD_CONFIG_OF_MODEL,
  TD_CONFIG_OF_VERSION, /* cannot choose among versions */
  TD_CONFIG_UNSIGNED,   /* may set only the version policy and scheduling */
} td_config_scope;

enum { TD_MAX_CONFIG_SIZE = 8 << 20 };

/* What applies where no config says otherwise. */
td_config td_default_config(void);

/* Reads one document over what *config holds, which then points into arena. Messages start with
 * file_name. On failure *config is partly changed. Callable from any thread. */
TD_NODISCARD bool td_config_read(td_config *config, const char *text, size_t size,
                                 const char *file_name, td_config_scope scope, td_arena *arena,
                                 td_error *err);

/* The same for a file. */
TD_NODISCARD bool td_config_read_file(td_config *config, const char *path, td_config_scope scope,
                                      td_arena *arena, td_error *err);

#endif
