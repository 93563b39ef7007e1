/* tensorctl sign: writes the signature of each named version's folder. */
#include "client/command.h"
#include "engine/base/error.h"
#include "model_store/disk/scan.h"
#include "model_store/kinds/kind.h"
#include "model_store/signatures/package.h"

typedef struct {
  const char *key, *password;
} sign_settings;

static const td_version_source *only_version(const char *path, td_disk_scan *scan, td_error *err) {
  if (!td_scan_model(path, (td_scan_options){.kinds = td_servable_kinds}, scan, err))
    return NULL;
  const td_found_model *model = scan->models.count ? &scan->models.items[0] : NULL;
  if (model && model->versions.count == 1)
    return &model->versions.items[0].source;
  td_error_set(err, TD_INVALID, (td_location){0}, "%s holds %s; name the folder of one version",
               path, model ? "several versions" : "no model.mlir");
  return NULL;
}

static bool sign(const td_command_line *line, void *context, td_error *err) {
  const sign_settings *settings = context;
  if (!settings->key || line->words.count == 0)
    return td_fail(err, TD_INVALID, "usage: tensorctl sign --key PEM VERSION_DIR");
  bool ok = true;
  for (size_t i = 0; ok && i < line->words.count; i++) {
    td_disk_scan scan = {0};
    size_t count;
    const td_version_source *source = only_version(line->words.items[i], &scan, err);
    ok = source &&
         td_package_sign(source, td_servable_kinds, settings->key, settings->password, &count, err);
    if (ok)
      printf("Signed %zu file%s in %s/" TD_SIGNATURE_FILE ".\n", count, count == 1 ? "" : "s",
             source->folder);
    td_arena_free(&scan.arena);
  }
  return ok;
}

int td_sign_command(int count, char *const *arguments) {
  static const td_flag flags[] = {
      {"key", TD_FLAG_STRING, offsetof(sign_settings, key), "PEM", .alias = "private_key",
       .help = "The private key: ECDSA on P-256, P-384 or P-521"},
      {"password", TD_FLAG_STRING, offsetof(sign_settings, password), "TEXT",
       .help = "For an encrypted key; safer in TENSORCTL_PASSWORD"},
      {0},
  };
  sign_settings settings = {0};
  td_flag_group groups[] = {{"Flags", flags, &settings}};
  td_command_line line = {
      "Usage: tensorctl sign --key PEM VERSION_DIR...\n\n"
      "Signs every file of a version into its model.sig, in the OpenSSF Model Signing format.\n"
      "To make a key:\n"
      "  openssl ecparam -name prime256v1 -genkey -noout -out key.pem\n"
      "  openssl pkey -in key.pem -pubout -out key.pub",
      groups, .group_count = TD_COUNT_OF(groups)};
  return td_command_run(&line, count, arguments, sign, &settings);
}
