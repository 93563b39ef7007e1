/* tensorctl verify: loads each version as a server would, and reports those that fail. */
#include <inttypes.h>
#include <string.h>

#include "client/command.h"
#include "client/precision.h"
#include "engine/base/error.h"
#include "engine/base/tensor.h"
#include "model_store/disk/scan.h"
#include "model_store/load/load.h"
#include "model_store/setting_flags.h"

static void print_tensors(const char *role, const td_tensor_info *tensors, size_t count) {
  for (size_t i = 0; i < count; i++) {
    printf("  %-7s ", role);
    td_print_plain(stdout, tensors[i].name);
    printf(": %s\n", td_type_text(&tensors[i].type).text);
  }
}

static void print_version(const td_loaded_version *loaded) {
  const td_version *version = &loaded->version;
  const td_signature *signature = &version->signature;
  td_print_plain(stdout, version->model_name);
  printf(" version %" PRId64 ": OK\n", version->number);
  print_tensors("input", signature->inputs, signature->input_count);
  print_tensors("output", signature->outputs, signature->output_count);
  if (loaded->summary)
    printf("  %s\n", loaded->summary);
  if (loaded->sample_count)
    printf("  samples %zu passed\n", loaded->sample_count);
  if (version->signed_by)
    printf("  signed  by %s\n", version->signed_by);
  for (size_t i = 0; i < loaded->notices.count; i++)
    td_notice("warning: %s", loaded->notices.items[i]);
}

static bool has_version(const td_found_model *model, int64_t number) {
  for (size_t i = 0; i < model->versions.count; i++)
    if (model->versions.items[i].source.number == number && !model->versions.items[i].is_empty)
      return true;
  return false;
}

typedef struct {
  td_loader_settings loader;
  td_input_settings inputs;
  int precision;
} verify_settings;

typedef struct {
  const verify_settings *settings;
  const td_loader *loader;
  size_t passed, failed;
} tally;

/* Returns the version if it loads. */
static td_loaded_version *verify_version(tally *t, const td_version_source *source,
                                         const td_loaded_version *would_replace) {
  td_precision_report report = {t->loader, source, .inputs = &t->settings->inputs};
  td_load_options options = {.would_replace = would_replace,
                             .names_slow_steps = true,
                             .on_sample = td_compare_sample,
                             .context = &report};
  td_apply_precision_flag(t->settings->precision, &options);
  td_error err;
  td_loaded_version *version = td_version_load(t->loader, source, &options, &err);
  bool ok = version && td_compare_other_inputs(&report, &version->version, &err);
  if (ok)
    print_version(version);
  else
    td_notice("%s version %" PRId64 ": FAILED: %s", source->model_name, source->number,
              td_with_flag(&err).message);
  td_finish_precision_report(&report);
  t->passed += ok;
  t->failed += !ok;
  return version;
}

/* Each version is loaded as a server would that had been serving the one before. */
static void verify_model(tally *t, const td_found_model *model) {
  td_loaded_version *serving = NULL;
  for (size_t i = 0; i < model->versions.count; i++) {
    const td_found_version *found = &model->versions.items[i];
    td_loaded_version *next = found->is_empty ? NULL : verify_version(t, &found->source, serving);
    if (next) {
      td_version_release((td_version *)serving);
      serving = next;
    }
  }
  td_version_release((td_version *)serving);

  for (size_t i = 0; model->policy && i < model->policy->specific.count; i++)
    if (!has_version(model, model->policy->specific.items[i])) {
      td_notice("%s: FAILED: its version policy lists version %" PRId64 ", which is not there",
                model->name, model->policy->specific.items[i]);
      t->failed++;
    }
  if (model->error) {
    td_notice("%s: FAILED: %s", model->name, td_with_flag(model->error).message);
    t->failed++;
  }
}

static void verify_path(tally *t, const char *path) {
  td_disk_scan scan = {0};
  td_error err;
  td_scan_options options = {.kinds = td_servable_kinds};
  size_t seen_before = t->passed + t->failed;
  bool ok = td_scan_model(path, options, &scan, &err) &&
            (scan.models.count > 0 || td_scan_repository(path, options, &scan, &err));
  for (size_t i = 0; ok && i < scan.models.count; i++)
    verify_model(t, &scan.models.items[i]);
  if (ok && t->passed + t->failed == seen_before)
    ok = td_fail(&err, TD_NOT_FOUND, "%s holds no model.mlir, no version and no model", path);
  if (!ok) {
    td_notice("FAILED: %s", td_with_flag(&err).message);
    t->failed++;
  }
  td_arena_free(&scan.arena);
}

static bool verify(const td_command_line *line, void *context, td_error *err) {
  const verify_settings *settings = context;
  if (line->words.count == 0)
    return td_fail(err, TD_INVALID, "name a program, a version, a model or a repository to verify");
  td_loader *loader = td_loader_create(&settings->loader, err);
  if (!loader)
    return false;
  tally t = {.settings = settings, .loader = loader};
  for (size_t i = 0; i < line->words.count; i++)
    verify_path(&t, line->words.items[i]);
  td_loader_destroy(loader);
  if (t.passed + t.failed == 1)
    return t.passed == 1 || td_fail_silently(err);
  return t.failed == 0 ||
         td_fail(err, TD_INVALID, "%zu of %zu failed", t.failed, t.passed + t.failed);
}

int td_verify_command(int count, char *const *arguments) {
  verify_settings settings = {0};
  td_flag_group groups[] = {
      {"Arithmetic", td_precision_flags, &settings.precision},
      {"Inputs for comparing with f32 (default: the samples', or else random ones)", td_input_flags,
       &settings.inputs},
      {"Flags, as tensord has them", td_loader_flags, &settings.loader},
  };
  td_command_line line = {
      "Usage: tensorctl verify PATH... [FLAGS]\n\n"
      "Does all that a load does: checks the signature (with --trusted-key), config and weights,\n"
      "compiles, warms up and runs the samples. PATH is a program, a version's folder, a model's\n"
      "folder or a repository. Exits with 1, and gives the reasons, if any version in it fails.\n"
      "Warns of heavy steps that have no tuned kernel. For a precision of bf16 or int8, it\n"
      "reports how many products are rounded, and each output's error against f32.",
      groups, .group_count = TD_COUNT_OF(groups)};
  return td_command_run(&line, count, arguments, verify, &settings);
}
