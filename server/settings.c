#include "server/settings.h"

#include <stdlib.h>

#include "engine/base/error.h"
#include "server/calls/origin.h"

#define AT(field) offsetof(td_settings, field)

static const char usage[] = "Serves compiled tensor programs over the Open Inference Protocol.\n"
                            "\n"
                            "Usage: tensord --model-repository=DIR [FLAG...]\n"
                            "       tensord FILE [FLAG...]\n";

/* The tables are laid out by hand: one flag to a line, and its help below. */
/* clang-format off */
static const td_flag model_flags[] = {
    {"model-repository", TD_FLAG_PATH, AT(store.repository), "DIR",
     .help = "The folder of models, laid out as NAME/VERSION/model.mlir", .alias = "model-store"},
    {"model-control-mode", TD_FLAG_CHOICE, AT(store.mode), "poll|none|explicit", "poll",
     .help = "Follow the folder, load it once, or load only on request"},
    {"load-model", TD_FLAG_LIST, AT(store.startup_models), "NAME",
     .help = "In explicit mode, a model to load at the start; * for all"},
    {"repository-poll-secs", TD_FLAG_NUMBER, AT(store.poll_secs), "SECONDS", "1",
     .help = "Time between rescans, beside file events"},
    {"strict-readiness", TD_FLAG_BOOL, AT(strict_readiness),
     .help = "Fail readiness unless there is a model and every model is ready"},
    {"exit-on-error", TD_FLAG_BOOL, AT(exit_on_error),
     .help = "Exit if a model fails to load at the start"},
    {0},
};

static const td_flag listener_flags[] = {
    {"http-address", TD_FLAG_STRING, AT(address), "ADDRESS", "127.0.0.1",
     .help = "Where to listen; 0.0.0.0 or :: for every interface"},
    {"http-port", TD_FLAG_COUNT, AT(port), "PORT", "8000",
     .help = "0 picks a free port, which the log gives", .highest = UINT16_MAX},
    {"http-base-path", TD_FLAG_STRING, AT(base_path), "PATH",
     .help = "A prefix that paths may have, for a proxy that does not strip it"},
    {"metrics-port", TD_FLAG_COUNT, AT(metrics_port), "PORT",
     .help = "A second port, for /metrics and health without a key", .highest = UINT16_MAX},
    {"drain-delay-secs", TD_FLAG_NUMBER, AT(drain_delay_secs), "SECONDS", "0",
     .help = "After SIGTERM, keep serving this long with readiness failing"},
    {"exit-timeout-secs", TD_FLAG_NUMBER, AT(exit_timeout_secs), "SECONDS", "30",
     .help = "Then wait at most this long for the accepted requests"},
    {0},
};

static const td_flag security_flags[] = {
    {"tls-cert", TD_FLAG_PATH, AT(http.certificate_path), "PEM", .is_guard = true,
     .help = "Serve HTTPS with this certificate chain"},
    {"tls-key", TD_FLAG_PATH, AT(http.private_key_path), "PEM", .is_guard = true,
     .help = "The certificate's private key"},
    {"api-key-file", TD_FLAG_PATH, AT(access.api_key_path), "FILE", .is_guard = true,
     .help = "Keys that clients need, one to a line; or set TENSORD_API_KEYS"},
    {"admin-key-file", TD_FLAG_PATH, AT(access.admin_key_path), "FILE", .is_guard = true,
     .help = "Keys that may also load, unload and benchmark; or set TENSORD_ADMIN_KEYS"},
    {"http-allowed-host", TD_FLAG_LIST, AT(access.allowed_hosts), "HOST", .is_guard = true,
     .help = "A name by which callers without a key may reach the server, as through a proxy"},
    {"trust-loopback-admin", TD_FLAG_BOOL, AT(access.trust_loopback),
     .help = "Let any peer on loopback act as admin without a key"},
    {0},
};

static const td_flag limit_flags[] = {
    {"http-max-input-size", TD_FLAG_BYTES, AT(http.max_body_size), "SIZE", "64MiB",
     .help = "Largest request body, also after decompression", .lowest = 1},
    {"http-max-output-size", TD_FLAG_BYTES, AT(max_response_size), "SIZE", "1GiB",
     .help = "Largest inference response, before compression", .lowest = 1},
    {"max-json-size", TD_FLAG_BYTES, AT(json.max_size), "SIZE", "1MiB",
     .help = "Largest JSON in a request, leaving tensors' data aside", .lowest = 1},
    {"max-json-nesting", TD_FLAG_COUNT, AT(json.max_nesting), "N", "100",
     .help = "Deepest nesting in a request's JSON", .lowest = 1, .highest = CJSON_NESTING_LIMIT},
    {"max-connections", TD_FLAG_COUNT, AT(http.max_connections), "N", "10000",
     .help = "Most connections open at once", .lowest = 1, .highest = 1 << 24},
    {"request-timeout-secs", TD_FLAG_NUMBER, AT(http.request_timeout_secs), "SECONDS", "60",
     .help = "Time from a request's headers to its answer, and again to send it; 0 for any"},
    {"idle-timeout-secs", TD_FLAG_NUMBER, AT(http.idle_timeout_secs), "SECONDS", "75",
     .help = "Time for a connection to bring its next request's headers; 0 for any"},
    {"max-profile-secs", TD_FLAG_NUMBER, AT(max_profile_secs), "SECONDS", "10",
     .help = "Longest benchmark that a request starts"},
    {0},
};

static const td_flag log_flags[] = {
    {"log-level", TD_FLAG_CHOICE, AT(log.level), "error|warning|info|debug", "info",
     .help = "The least that is logged; debug adds the reason for each refused request"},
    {"log-format", TD_FLAG_CHOICE, AT(log.format), "text|json", "text",
     .help = "Format of the lines on standard error"},
    {"access-log", TD_FLAG_BOOL, AT(log.access),
     .help = "Log a line for each request"},
    {0},
};

static const td_flag triton_flags[] = {
    {"allow-http", TD_FLAG_BOOL, AT(allows_http), .default_value = "true",
     .help = "HTTP is always on, so false is refused"},
    {"allow-grpc", TD_FLAG_IGNORED_BOOL, .help = "There is no gRPC"},
    {"grpc-port", TD_FLAG_IGNORED, .placeholder = "PORT", .help = "There is no gRPC"},
    {0},
};
/* clang-format on */

static const char *const guard_variables[] = {"API_KEYS", "ADMIN_KEYS", NULL};

/* An unknown variable with one of these in its name stops the start. */
static const char *const guard_words[] = {
    "KEY",    "TOKEN",   "SECRET", "PASSW",   "CREDENTIAL", "AUTH",      "ADMIN",
    "TLS",    "SSL",     "HTTPS",  "CERT",    "TRUST",      "SIGNATURE", "SIGNING",
    "SIGNED", "ALLOWED", "ORIGIN", "CONTROL", "BUDGET",     "STRICT",    NULL,
};

/* KServe passes Triton's whole command line, which starts with that program's name. */
static bool take_model_path(td_settings *settings, td_error *err) {
  const td_string_list *words = &settings->line.words;
  bool names_triton = words->count > 0 && strcmp(words->items[0], "tritonserver") == 0;
  size_t first = names_triton ? 1 : 0;
  if (words->count > first + 1)
    return td_fail(err, TD_INVALID,
                   "unexpected argument '%s': to serve several models, use --model-repository",
                   words->items[first + 1]);
  if (words->count > first) {
    settings->store.model_path = words->items[first];
    /* The command line wins over the environment, where the container image names a repository. */
    if (settings->store.repository == getenv("TENSORD_MODEL_REPOSITORY"))
      settings->store.repository = NULL;
  }
  if (!settings->store.model_path == !settings->store.repository)
    return td_fail(err, TD_INVALID, "give either --model-repository=DIR or one program file");
  return true;
}

static bool check_combinations(const td_settings *settings, td_error *err) {
  if (!settings->http.certificate_path != !settings->http.private_key_path)
    return td_fail(err, TD_INVALID, "HTTPS needs both --tls-cert and --tls-key");
  if (settings->store.startup_models.count && settings->store.mode != TD_CONTROL_EXPLICIT)
    return td_fail(err, TD_INVALID, "--load-model needs --model-control-mode=explicit");
  if (settings->base_path && settings->base_path[0] != '/')
    return td_fail(err, TD_INVALID, "--http-base-path must start with a slash");
  if (!settings->allows_http)
    return td_fail(err, TD_INVALID, "--allow-http cannot be false: tensord serves only HTTP");
  const td_string_list *hosts = &settings->access.allowed_hosts;
  for (size_t i = 0; i < hosts->count; i++)
    if (!td_check_allowed_host(hosts->items[i], err))
      return td_wrap(err, "--http-allowed-host");
  return true;
}

bool td_settings_read(td_settings *settings, int count, char *const *arguments, td_error *err) {
  *settings = (td_settings){
      .metrics_port = TD_NO_PORT,
      .groups = {{"Models", model_flags, settings},
                 {"Listening and stopping", listener_flags, settings},
                 {"Security", security_flags, settings},
                 {"Limits on requests", limit_flags, settings},
                 {"Engine and loading", td_loader_flags, &settings->loader},
                 {"Logs", log_flags, settings},
                 {"Triton's, accepted without effect", triton_flags, settings}},
      .line = {usage, settings->groups, TD_COUNT_OF(settings->groups),
               .environment_prefix = "TENSORD_", .guard_variables = guard_variables,
               .guard_words = guard_words},
  };
  if (!td_flags_parse(&settings->line, count, arguments, err))
    return false;
  return settings->line.wants_help || settings->line.wants_version ||
         (take_model_path(settings, err) && check_combinations(settings, err));
}
