/* tensorctl check: runs programs that check their own results, and counts those that pass. */
#include <stdlib.h>
#include <string.h>

#include "client/command.h"
#include "engine/base/error.h"
#include "engine/formats/file.h"
#include "model_store/loader.h"
#include "model_store/setting_flags.h"

typedef struct {
  td_loader_settings loader;
  bool reference, verbose;
} check_settings;

typedef struct {
  const check_settings *settings;
  const td_loader *loader;
  const char *path; /* of the file being checked */
  size_t passed, failed;
} checker;

/* function is NULL for a failure of a whole file or module. */
static void report(checker *c, bool passed, const char *message, const char *function) {
  if (passed)
    c->passed++;
  else
    c->failed++;
  if (passed && !c->settings->verbose)
    return;
  fputs(passed ? "ok   " : "FAIL ", stdout);
  td_print_plain(stdout, message);
  if (function) {
    fputs(" (in @", stdout);
    td_print_plain(stdout, function);
    putchar(')');
  }
  putchar('\n');
}

/* A function without arguments is mostly computed while it compiles, so the timeout for compiling
 * also bounds its run. */
static bool run_model(const checker *c, td_model *model, td_error *err) {
  const td_signature *signature = td_model_signature(model);
  td_tensor *outputs = calloc(signature->output_count + 1, sizeof *outputs);
  td_run_options options = {.deadline_ns = td_now_ns() + td_loader_timeout_ms(c->loader) * 1000000};
  bool ok = outputs ? td_model_run(model, NULL, outputs, &options, err) : td_out_of_memory(err);
  for (size_t i = 0; ok && i < signature->output_count; i++)
    td_tensor_free(&outputs[i]);
  free(outputs);
  if (!ok && err->status == TD_TIMEOUT)
    td_wrap(err, "over --compile-timeout-secs");
  return ok;
}

static bool run_program(const checker *c, td_program *program, td_error *err) {
  if (td_program_signature(program)->input_count) {
    td_program_destroy(program);
    return td_fail(err, TD_INVALID, "%s: it takes arguments, so it cannot check itself", c->path);
  }
  td_model_options options = {
      .compile_timeout_ms = td_loader_timeout_ms(c->loader),
      .reference = c->settings->reference,
  };
  td_model *model = td_model_create(c->loader->engine, program, &options, err);
  bool ok = model && run_model(c, model, err);
  td_model_destroy(model);
  return ok;
}

static void check_function(void *context, const char *name, td_program *program,
                           const td_error *read_error) {
  checker *c = context;
  td_error err;
  bool passed = program && run_program(c, program, &err);
  if (passed)
    report(c, true, c->path, name);
  else
    report(c, false, td_with_flag(program ? &err : read_error).message, name);
}

/* The end of the module that starts at text: the next line that is a separator, if there is one.
 * Adds the module's lines to *line_count. */
static char *find_module_end(char *text, char *end, size_t *line_count) {
  static const char separator[] = "// -----";
  for (;;) {
    char *newline = memchr(text, '\n', (size_t)(end - text));
    if (!newline)
      return end;
    ++*line_count;
    text = newline + 1;
    if (strncmp(text + strspn(text, " \t"), separator, strlen(separator)) == 0)
      return text;
  }
}

/* Each module is read after as many empty lines as the file has before it, so that messages give
 * the file's own line numbers. Those lines are written over the modules already checked. */
static void check_modules(checker *c, td_bytes file) {
  const td_loader_settings *limits = &c->loader->settings;
  td_program_options options = {.file_name = c->path,
                                .max_nesting = limits->max_mlir_nesting,
                                .max_ops = limits->max_ops,
                                .verify_timeout_ms = td_loader_timeout_ms(c->loader)};
  size_t lines_before = 0;
  for (char *module = file.data, *end = file.data + file.size; module < end;) {
    char *start = memset(module - lines_before, '\n', lines_before);
    module = find_module_end(module, end, &lines_before);
    td_error err;
    if (!td_program_read_tests(start, (size_t)(module - start), &options, check_function, c, &err))
      report(c, false, td_with_flag(&err).message, NULL);
  }
}

static bool check_file(checker *c) {
  size_t passed_before = c->passed, failed_before = c->failed;
  td_bytes file = {0};
  td_error err;
  bool ok = td_file_read(c->path, c->loader->settings.max_program_size, &file, &err);
  if (!ok && err.status == TD_LIMIT)
    td_wrap(&err, "over --max-program-size");
  if (ok)
    check_modules(c, file);
  if (ok && c->passed == passed_before && c->failed == failed_before)
    ok = td_fail(
        &err, TD_INVALID,
        "%s: no function to run: there is no @main, and no public function without arguments",
        c->path);
  if (!ok)
    report(c, false, td_with_flag(&err).message, NULL);
  td_bytes_free(&file);
  return c->failed == failed_before;
}

static bool check(const td_command_line *line, void *context, td_error *err) {
  const check_settings *settings = context;
  if (line->words.count == 0)
    return td_fail(err, TD_INVALID, "name at least one file to check");
  if (settings->loader.trusted_keys.count)
    return td_fail(err, TD_INVALID, "check does not look at signatures; use verify --trusted-key");
  td_loader *loader = td_loader_create(&settings->loader, err);
  if (!loader)
    return false;
  checker c = {settings, .loader = loader};
  size_t clean_files = 0;
  for (size_t i = 0; i < line->words.count; i++) {
    c.path = line->words.items[i];
    clean_files += check_file(&c);
  }
  td_loader_destroy(loader);
  printf("%zu of %zu functions passed, and %zu of %zu files\n", c.passed, c.passed + c.failed,
         clean_files, line->words.count);
  return c.failed == 0 || td_fail_silently(err);
}

int td_check_command(int count, char *const *arguments) {
  static const td_flag flags[] = {
      {"reference", TD_FLAG_BOOL, offsetof(check_settings, reference),
       .help = "Run on the reference evaluator instead of the optimised engine"},
      {"verbose", TD_FLAG_BOOL, offsetof(check_settings, verbose),
       .help = "Also list the functions that pass"},
      {0},
  };
  check_settings settings = {0};
  td_flag_group groups[] = {{"Flags", flags, &settings},
                            {"Flags, as tensord has them", td_loader_flags, &settings.loader}};
  td_command_line line = {
      "Usage: tensorctl check FILE... [FLAGS]\n\n"
      "Runs programs that check themselves with check.* ops, as StableHLO's and IREE's tests do.\n"
      "A line '// -----' separates modules. Of each, it runs @main, or without that every public\n"
      "function that takes no arguments. Exits with 1 if a check fails or an op cannot run.",
      groups, .group_count = TD_COUNT_OF(groups)};
  return td_command_run(&line, count, arguments, check, &settings);
}
