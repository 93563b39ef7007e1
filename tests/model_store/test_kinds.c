/* Gives the real store a table with further kinds of servable, and nothing else that knows them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ftw.h>
#include <limits.h>
#include <mbedtls/pk.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "engine/base/error.h"
#include "engine/formats/npy.h"
#include "model_store/kinds/program/program.h"
#include "model_store/load/loading.h"
#include "model_store/store.h"

/* ---- The toy: y = factor * x + offset -------------------------------------------------------- */

#define FACTOR_FILE "model.toy"
#define OFFSET_FILE "parts/offset.txt" /* optional */

typedef struct {
  float factor, offset;
} toy;

static atomic_int loaded_toys;
static atomic_bool toys_fill_the_budget; /* while one is loaded, listing files fails */

static td_recognition recognise_toy(const td_version_source *source, const td_entries *entries,
                                    const td_config *config) {
  (void)source, (void)config;
  return td_find_file(entries, FACTOR_FILE) ? TD_RECOGNISED : TD_NOT_RECOGNISED;
}

static bool list_toy_files(const td_version_source *source, const td_config *config,
                           td_arena *arena, td_kind_files *files, td_error *err) {
  (void)source, (void)config;
  if (toys_fill_the_budget && loaded_toys > 0)
    return td_fail_over(err, TD_SETTING_MEMORY_BUDGET, TD_NO_MEMORY, "there is no room");
  return TD_PUSH(arena, files, ((td_kind_file){.name = OFFSET_FILE}), err);
}

static bool take_number(td_bytes *text, float *number, td_error *err) {
  char *end;
  *number = strtof(text->data, &end);
  bool is_number = end > text->data;
  td_bytes_free(text);
  return is_number || td_fail(err, TD_INVALID, "a toy's file holds a number");
}

static void *create_toy(td_loading *loading, toy numbers, td_signature *signature) {
  static const td_tensor_info x = {"x", .type = {.dtype = TD_F32}};
  static const td_tensor_info y = {"y", .type = {.dtype = TD_F32}};
  *signature = (td_signature){"scale", "toy", 1, 1, &x, &y};
  toy *servable = td_arena_copy(&loading->result->arena, &numbers, sizeof numbers, loading->err);
  loaded_toys += servable != NULL;
  return servable;
}

static void *load_toy(td_loading *loading, td_signature *signature) {
  toy numbers = {0};
  td_bytes text;
  if (!td_loading_read_main(loading, td_loading_own_file(loading, FACTOR_FILE), &text) ||
      !take_number(&text, &numbers.factor, loading->err))
    return NULL;
  const td_entry *offset = td_loading_own_file(loading, OFFSET_FILE);
  if (offset && (!td_package_read(&loading->package, offset, 100, &text, loading->err) ||
                 !take_number(&text, &numbers.offset, loading->err)))
    return NULL;
  return create_toy(loading, numbers, signature);
}

static void unload_toy(void *servable) {
  (void)servable;
  loaded_toys--;
}

static bool run_toy(void *servable, const td_tensor *inputs, td_tensor *outputs,
                    const td_run_options *options, td_error *err) {
  (void)options;
  const toy *numbers = servable;
  if (!td_tensor_alloc(&outputs[0], &inputs[0].type, err))
    return false;
  *(float *)outputs[0].data = numbers->factor * *(float *)inputs[0].data + numbers->offset;
  return true;
}

/* A toy answers at once, so it has no queue. */
static bool submit_to_toy(void *servable, td_request *request, td_error *err) {
  if (!run_toy(servable, request->inputs, request->outputs, NULL, err))
    return false;
  request->done(request);
  return true;
}

static bool decline(void *servable, td_request *request) {
  (void)servable, (void)request;
  return false;
}

static size_t toy_queue_length(void *servable) {
  (void)servable;
  return 0;
}

static void ignore(void *servable, td_request *request) {
  (void)servable;
  (void)request;
}

#define TOY_OPERATIONS                                                                             \
  .list_files = list_toy_files, .unload = unload_toy, .submit = submit_to_toy,                     \
  .withdraw = decline, .cancel = ignore, .run_if_tiny = decline, .queue_length = toy_queue_length, \
  .run = run_toy

static const td_servable_kind toy_kind = {.main_names = (const char *const[]){FACTOR_FILE, NULL},
                                          .recognise = recognise_toy,
                                          .load = load_toy,
                                          TOY_OPERATIONS};

/* ---- A toy that has only a config: y = -x ---------------------------------------------------- */

#define NEGATION_CONFIG "{\"entry_point\": \"negate\"}"

static td_recognition recognise_negation(const td_version_source *source, const td_entries *entries,
                                         const td_config *config) {
  (void)source, (void)entries;
  bool is_negation = config->entry_point && strcmp(config->entry_point, "negate") == 0;
  return is_negation ? TD_RECOGNISED : TD_NOT_RECOGNISED;
}

static void *load_negation(td_loading *loading, td_signature *signature) {
  return create_toy(loading, (toy){.factor = -1}, signature);
}

static const td_servable_kind negation_kind = {.main_names = (const char *const[]){NULL},
                                               .recognise = recognise_negation,
                                               .load = load_negation,
                                               TOY_OPERATIONS};

static const td_servable_kind *const kinds[] = {&td_program_kind, &toy_kind, &negation_kind, NULL};

/* ---- A store in a folder of its own, which is the current one -------------------------------- */

typedef struct {
  char folder[PATH_MAX];
  uv_loop_t loop;
  td_loader *loader;
  td_store *store;
  bool is_done;     /* the latest load command */
  td_error outcome; /* of that */
} store_fixture;

static int enter_folder(void **state) {
  store_fixture *f = calloc(1, sizeof *f);
  assert_non_null(f);
  const char *parent = getenv("TMPDIR");
  snprintf(f->folder, sizeof f->folder, "%s/tensord-kinds-XXXXXX", parent ? parent : "/tmp");
  assert_non_null(mkdtemp(f->folder));
  assert_int_equal(chdir(f->folder), 0);
  assert_int_equal(mkdir("models", 0700), 0);
  assert_int_equal(uv_loop_init(&f->loop), 0);
  toys_fill_the_budget = false;
  *state = f;
  return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *ftw) {
  (void)status, (void)type, (void)ftw;
  return remove(path);
}

static int leave_folder(void **state) {
  store_fixture *f = *state;
  if (f->store)
    td_store_close(f->store);
  uv_run(&f->loop, UV_RUN_DEFAULT);
  assert_int_equal(uv_loop_close(&f->loop), 0);
  td_loader_destroy(f->loader);
  assert_int_equal(nftw(f->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
  free(f);
  assert_int_equal(loaded_toys, 0);
  return 0;
}

/* Makes the folders that a path names before each of its slashes. */
static void make_folders(const char *path) {
  for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
    mkdir(folder, 0700);
  }
}

static FILE *create_file(const char *path) {
  make_folders(path);
  FILE *file = fopen(path, "w");
  assert_non_null(file);
  return file;
}

static void write_text(const char *path, const char *text) {
  FILE *file = create_file(path);
  fputs(text, file);
  assert_int_equal(fclose(file), 0);
}

/* trusted_key may be NULL. */
static void open_store(store_fixture *f, td_store_options options, const char *trusted_key) {
  td_error err;
  td_loader_settings settings = {.threads = 1, .kinds = kinds};
  if (trusted_key)
    settings.trusted_keys = (td_string_list){&trusted_key, 1, 1};
  f->loader = td_loader_create(&settings, &err);
  assert_non_null(f->loader);
  f->store = td_store_create(&f->loop, f->loader, &options, &err);
  assert_non_null(f->store);
  while (!td_store_get_status(f->store).started)
    uv_run(&f->loop, UV_RUN_ONCE);
}

static const td_store_options polling = {.repository = "models"};
static const td_store_options on_request = {.repository = "models", .mode = TD_CONTROL_EXPLICIT};

static void note_outcome(void *fixture, const td_error *err) {
  store_fixture *f = fixture;
  f->is_done = true;
  f->outcome = err ? *err : (td_error){0};
}

/* Brings the model "m" up to date. Returns the reason why that failed, or "". */
static const char *load(store_fixture *f) {
  td_error err;
  f->is_done = false;
  assert_true(td_store_load(f->store, "m", NULL, note_outcome, f, &err));
  while (!f->is_done)
    uv_run(&f->loop, UV_RUN_ONCE);
  return f->outcome.message;
}

static void assert_refused(store_fixture *f, const char *reason) {
  const char *given = load(f);
  if (!strstr(given, reason))
    fail_msg("expected \"%s\", but got \"%s\"", reason, given);
}

static td_version *acquire(store_fixture *f, const char *name) {
  td_error err;
  td_version *version = td_store_acquire(f->store, name, TD_LATEST_VERSION, &err);
  if (!version)
    fail_msg("%s", err.message);
  return version;
}

static void wake(td_request *request) {
  uv_sem_post(request->context);
}

/* What a version answers to 10. */
static int answer_of(const td_version *version) {
  td_tensor input = {{.dtype = TD_F32}, &(float){10}}, output = {0};
  uv_sem_t done;
  assert_int_equal(uv_sem_init(&done, 0), 0);
  td_request request = {&input, &output, .done = wake, .context = &done};
  td_error err;
  assert_true(td_version_submit(version, &request, &err));
  uv_sem_wait(&done);
  uv_sem_destroy(&done);
  assert_int_equal(request.error.status, TD_OK);
  int y = (int)*(float *)output.data;
  td_tensor_free(&output);
  return y;
}

static int answer(store_fixture *f, const char *name) {
  td_version *version = acquire(f, name);
  int y = answer_of(version);
  td_version_release(version);
  return y;
}

static int64_t serving_number(store_fixture *f, const char *name) {
  td_version *version = acquire(f, name);
  int64_t number = version->number;
  td_version_release(version);
  return number;
}

/* ---- Finding, loading and swapping ----------------------------------------------------------- */

static const char squaring[] = "func.func @main(%x: tensor<f32>) -> tensor<f32> {\n"
                               "  %y = stablehlo.multiply %x, %x : tensor<f32>\n"
                               "  return %y : tensor<f32>\n"
                               "}\n";

static void toys_serve_beside_programs(void **state) {
  store_fixture *f = *state;
  write_text("models/program/1/model.mlir", squaring);
  write_text("models/flat/model.toy", "2");
  write_text("models/m/7/model.toy", "3");
  write_text("models/m/7/parts/offset.txt", "4");
  write_text("models/m/config.json", "{\"input\": [\"renamed\"]}");
  open_store(f, polling, NULL);
  assert_int_equal(answer(f, "program"), 100);
  assert_int_equal(answer(f, "flat"), 20);
  assert_int_equal(answer(f, "m"), 34);

  td_version *version = acquire(f, "m");
  assert_string_equal(version->signature.inputs[0].name, "renamed");
  assert_string_equal(td_version_digest(version), /* printf 3 | sha256sum */
                      "sha256:4e07408562bedb8b60ce05c1decfe3ad16b72230967de01f640b7e4729b49fce");
  td_version_release(version);
}

static void a_main_file_stands_for_its_folder(void **state) {
  store_fixture *f = *state;
  write_text("models/m/7/model.toy", "3");
  write_text("models/m/7/parts/offset.txt", "4");
  open_store(f, (td_store_options){.model_path = "models/m/7/model.toy"}, NULL);
  assert_int_equal(answer(f, "m"), 34);
}

static void naming_a_main_file_picks_its_kind(void **state) {
  store_fixture *f = *state;
  write_text("models/m/1/model.toy", "3");
  write_text("models/m/1/model.mlir", squaring);
  open_store(f, (td_store_options){.model_path = "models/m/1/model.mlir"}, NULL);
  assert_int_equal(answer(f, "m"), 100);
}

static void polling_swaps_in_a_changed_file(void **state) {
  store_fixture *f = *state;
  write_text("models/m/1/model.toy", "3");
  open_store(f, polling, NULL);
  td_version *old = acquire(f, "m");
  write_text("models/m/1/model.toy", "30");
  uint64_t give_up_ns = td_now_ns() + UINT64_C(60000000000);
  while (answer(f, "m") == 30 && td_now_ns() < give_up_ns)
    uv_run(&f->loop, UV_RUN_ONCE);
  int old_answer = answer_of(old);
  td_version_release(old);
  assert_int_equal(old_answer, 30);
  assert_int_equal(answer(f, "m"), 300);
}

static void only_the_files_that_a_kind_lists_cause_a_reload(void **state) {
  store_fixture *f = *state;
  write_text("models/m/1/model.toy", "3");
  open_store(f, polling, NULL);
  write_text("models/m/1/parts/notes.txt", "never read");
  write_text("models/m/1/" TD_WEIGHTS_FILE, "another kind's");
  assert_string_equal(load(f), "");
  assert_int_equal(td_store_get_status(f->store).loads, 1);
  write_text("models/m/1/parts/offset.txt", "4");
  assert_string_equal(load(f), "");
  assert_int_equal(answer(f, "m"), 34);
}

static void a_newer_version_of_any_kind_takes_over_unless_it_is_broken(void **state) {
  store_fixture *f = *state;
  write_text("models/m/1/model.toy", "3");
  open_store(f, polling, NULL);
  write_text("models/m/2/model.toy", "5");
  assert_string_equal(load(f), "");
  assert_int_equal(answer(f, "m"), 50);
  write_text("models/m/3/model.mlir", squaring);
  assert_string_equal(load(f), "");
  assert_int_equal(answer(f, "m"), 100);
  write_text("models/m/4/model.toy", "six");
  assert_refused(f, "a toy's file holds a number");
  assert_int_equal(answer(f, "m"), 100);
  write_text("models/m/4/model.toy", "6");
  assert_string_equal(load(f), "");
  assert_int_equal(answer(f, "m"), 60);
}

static void a_failed_look_after_the_load_names_its_flag(void **state) {
  store_fixture *f = *state;
  write_text("models/m/1/model.toy", "3");
  toys_fill_the_budget = true;
  open_store(f, on_request, NULL);
  assert_refused(f, "there is no room (--memory-budget)");
}

static void a_config_alone_makes_a_version(void **state) {
  store_fixture *f = *state;
  write_text("models/bare/config.json", NEGATION_CONFIG);
  write_text("models/m/config.json",
             "{\"entry_point\": \"negate\", \"version_policy\": {\"all\": {}}}");
  make_folders("models/m/3/");
  open_store(f, polling, NULL);
  assert_int_equal(answer(f, "bare"), -10);
  assert_int_equal(serving_number(f, "bare"), 1);
  assert_int_equal(answer(f, "m"), -10);
  assert_int_equal(serving_number(f, "m"), 3);
  assert_int_equal(td_store_get_status(f->store).loads, 2); /* m has no version 1 */
}

/* ---- Holding back ---------------------------------------------------------------------------- */

static void an_unfinished_download_holds_a_toy_back(void **state) {
  store_fixture *f = *state;
  static const char *const signs[] = {"models/m/1/model.toy.aria2",
                                      "models/m/1/parts/offset.txt.part",
                                      "models/m/1/parts/.rsync-partial/offset.txt"};
  write_text("models/m/1/model.toy", "3");
  open_store(f, on_request, NULL);
  for (size_t i = 0; i < TD_COUNT_OF(signs); i++) {
    write_text(signs[i], "4");
    assert_refused(f, signs[i]);
    assert_int_equal(remove(signs[i]), 0);
  }
  assert_string_equal(load(f), "");
}

static void write_scalar(const char *path, float value) {
  FILE *file = create_file(path);
  td_npy_write(&(td_tensor){{.dtype = TD_F32}, &value}, file);
  assert_int_equal(fclose(file), 0);
}

static void a_toy_must_pass_its_samples(void **state) {
  store_fixture *f = *state;
  write_text("models/m/1/model.toy", "3");
  write_scalar("models/m/1/samples/x.npy", 2);
  write_scalar("models/m/1/samples/y.npy", 7);
  open_store(f, on_request, NULL);
  assert_refused(f, "is 6, but the sample expects 7");
  write_text("models/m/1/parts/offset.txt", "1");
  assert_string_equal(load(f), "");
}

/* ---- Signatures ------------------------------------------------------------------------------ */

static int random_bytes(void *context, unsigned char *bytes, size_t size) {
  (void)context;
  return getrandom(bytes, size, 0) == (ssize_t)size ? 0 : -1;
}

static void write_key_pair(void) {
  mbedtls_pk_context key;
  mbedtls_pk_init(&key);
  assert_int_equal(mbedtls_pk_setup(&key, mbedtls_pk_info_from_type(MBEDTLS_PK_ECKEY)), 0);
  assert_int_equal(
      mbedtls_ecp_gen_key(MBEDTLS_ECP_DP_SECP256R1, mbedtls_pk_ec(key), random_bytes, NULL), 0);
  unsigned char pem[1024];
  assert_int_equal(mbedtls_pk_write_key_pem(&key, pem, sizeof pem), 0);
  write_text("key.pem", (const char *)pem);
  assert_int_equal(mbedtls_pk_write_pubkey_pem(&key, pem, sizeof pem), 0);
  write_text("key.pub", (const char *)pem);
  mbedtls_pk_free(&key);
}

static void sign_version(void) {
  td_version_source source = {"m", 1, .folder = "models/m/1", .model_folder = "models/m"};
  size_t count;
  td_error err;
  if (!td_package_sign(&source, kinds, "key.pem", NULL, &count, &err))
    fail_msg("%s", err.message);
}

static void a_trusted_key_admits_only_what_was_signed(void **state) {
  store_fixture *f = *state;
  write_key_pair();
  write_text("models/m/1/model.toy", "3");
  open_store(f, on_request, "key.pub");
  assert_refused(f, "is unsigned");
  sign_version();
  assert_string_equal(load(f), "");
  assert_int_equal(answer(f, "m"), 30);

  write_text("models/m/1/parts/offset.txt", "4");
  assert_refused(f, "parts/offset.txt is not covered by the signature");
  sign_version();
  write_text("models/m/1/parts/offset.txt", "44");
  assert_refused(f, "parts/offset.txt does not match the signature");
  sign_version();
  write_text("models/m/1/model.toy", "33");
  assert_refused(f, "model.toy does not match the signature");
  assert_int_equal(answer(f, "m"), 30);

  sign_version();
  assert_string_equal(load(f), "");
  assert_int_equal(answer(f, "m"), 374);
}

static void a_config_alone_must_lie_in_the_signed_version(void **state) {
  store_fixture *f = *state;
  write_key_pair();
  write_text("models/m/config.json", NEGATION_CONFIG);
  make_folders("models/m/1/");
  sign_version();
  open_store(f, on_request, "key.pub");
  assert_refused(f, "no signature covers this config");
  assert_int_equal(rename("models/m/config.json", "models/m/1/config.json"), 0);
  sign_version();
  assert_string_equal(load(f), "");
  assert_int_equal(answer(f, "m"), -10);
}

#define STORE_TEST(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void) {
  const struct CMUnitTest tests[] = {
      STORE_TEST(toys_serve_beside_programs),
      STORE_TEST(a_main_file_stands_for_its_folder),
      STORE_TEST(naming_a_main_file_picks_its_kind),
      STORE_TEST(polling_swaps_in_a_changed_file),
      STORE_TEST(only_the_files_that_a_kind_lists_cause_a_reload),
      STORE_TEST(a_newer_version_of_any_kind_takes_over_unless_it_is_broken),
      STORE_TEST(a_failed_look_after_the_load_names_its_flag),
      STORE_TEST(a_config_alone_makes_a_version),
      STORE_TEST(an_unfinished_download_holds_a_toy_back),
      STORE_TEST(a_toy_must_pass_its_samples),
      STORE_TEST(a_trusted_key_admits_only_what_was_signed),
      STORE_TEST(a_config_alone_must_lie_in_the_signed_version),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
