#include "model_store/setting_flags.h"

#include "engine/base/error.h"

static const char *const flags[TD_SETTING_COUNT] = {
    [TD_SETTING_COMPILE_TIMEOUT] = "--compile-timeout-secs",
    [TD_SETTING_DEADLINE] = "--request-timeout-secs",
    [TD_SETTING_ISA] = "--isa",
    [TD_SETTING_MAX_JSON_NESTING] = "--max-json-nesting",
    [TD_SETTING_MAX_JSON_SIZE] = "--max-json-size",
    [TD_SETTING_MAX_NESTING] = "--max-mlir-nesting",
    [TD_SETTING_MAX_OPS] = "--max-ops",
    [TD_SETTING_MAX_PROGRAM_SIZE] = "--max-program-size",
    [TD_SETTING_MAX_QUEUE_SIZE] = "--max-queue-size",
    [TD_SETTING_MAX_REQUEST_SIZE] = "--http-max-input-size",
    [TD_SETTING_MAX_RESPONSE_SIZE] = "--http-max-output-size",
    [TD_SETTING_MEMORY_BUDGET] = "--memory-budget",
    [TD_SETTING_THREADS] = "--threads",
};

td_error td_with_flag(const td_error *err) {
  td_error shown = *err;
  if (err->setting != TD_SETTING_NONE)
    td_error_append(&shown, " (%s)", flags[err->setting]);
  shown.setting = TD_SETTING_NONE;
  return shown;
}
