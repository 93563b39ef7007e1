/* The binary readers and the printer, on files that MLIR's and JAX's own writers made. */
#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "engine/dialects/module.h"
#include "engine/formats/file.h"
#include "engine/mlir/print.h"
#include "tests/support/trees.h"

#define BYTECODE "tests/fuzz/seeds/bytecode/*"
#define SOME_BYTECODE "tests/fuzz/seeds/bytecode/*[!1-5].mlirbc" /* not containers 1 to 5 */
#define JAX_EXPORTS "tests/fuzz/seeds/jax_export/*"
#define SOURCES "tests/engine/mlir/bytecode/"

/* Hundreds of times the size of a seed, and a sixteenth of the count that is slipped into them. */
enum { MEMORY_BUDGET = 4 << 20 };

static td_error err;

typedef void file_check(const char *path, const td_bytes *file);

static void for_each_file(const char *pattern, file_check *check) {
  glob_t found;
  assert_int_equal(glob(pattern, 0, NULL, &found), 0);
  for (size_t i = 0; i < found.gl_pathc; i++) {
    td_bytes file;
    assert_true(td_file_read(found.gl_pathv[i], SIZE_MAX, &file, &err));
    check(found.gl_pathv[i], &file);
    td_bytes_free(&file);
  }
  globfree(&found);
}

/* From an exact copy that is gone afterwards, so that a sanitiser sees any pointer into it. */
static bool read_copy(td_module *module, const char *bytes, size_t size) {
  char *copy = malloc(size);
  assert_non_null(copy);
  *module = (td_module){0};
  err = (td_error){0};
  bool ok = td_read_module(module, memcpy(copy, bytes, size), size, NULL, &err);
  free(copy);
  return ok;
}

static bool can_read(const char *bytes, size_t size) {
  td_module module;
  bool ok = read_copy(&module, bytes, size);
  td_arena_free(&module.arena);
  return ok;
}

/* The source of a seed called NAME.VARIANT.mlirbc. */
static td_bytes read_source(const char *seed) {
  const char *name = td_path_name(seed);
  char path[200];
  snprintf(path, sizeof path, SOURCES "%.*s.mlir", (int)strcspn(name, "."), name);
  td_bytes source;
  assert_true(td_file_read(path, SIZE_MAX, &source, &err));
  return source;
}

static bool read_alike(const td_bytes *text, const td_bytes *binary) {
  td_module a, b;
  if (!read_copy(&a, text->data, text->size) || !read_copy(&b, binary->data, binary->size))
    fail_msg("%u: %s", err.location.line, err.message);
  bool ok = same_tree(&a, &b, &err);
  td_arena_free(&a.arena);
  td_arena_free(&b.arena);
  return ok;
}

static void check_against_source(const char *path, const td_bytes *file) {
  td_bytes source = read_source(path);
  if (!read_alike(&source, file))
    fail_msg("%s, against line %u of its source: %s", path, err.location.line, err.message);
  td_bytes_free(&source);
}

static void bytecode_reads_to_the_tree_of_its_text(void **state) {
  (void)state;
  for_each_file(BYTECODE, check_against_source);
}

static void check_against_changed_sources(const char *path, const td_bytes *file) {
  static const char *const changes[][2] = {
      {"stride = [2, 2]", "stride = [2, 1]"},
      {"[3.0, 4.0]", "[3.0, 4.5]"},
      {"maximum %a, %b", "maximum %b, %a"},
      {"maximum", "minimum"},
      {"compare GE", "compare GT"},
      {"bounds = [8]", "bounds = [9]"},
      {"0.5:-3", "0.5:-4"},
      {"x[0, 1, i, o]", "x[0, 1, o, i]"},
      {"[HIGHEST,", "[DEFAULT,"},
      {"handle = 3", "handle = 0"},
  };
  for (size_t i = 0; i < TD_COUNT_OF(changes); i++) {
    td_bytes source = read_source(path);
    char *place = strstr(source.data, changes[i][0]);
    assert_non_null(place);
    memcpy(place, changes[i][1], strlen(changes[i][0]));
    if (read_alike(&source, file))
      fail_msg("%s: %s goes unnoticed", path, changes[i][1]);
    td_bytes_free(&source);
  }
}

static void the_comparison_notices_a_change(void **state) {
  (void)state;
  for_each_file("tests/fuzz/seeds/bytecode/stablehlo.*", check_against_changed_sources);
}

static void check_argument_names(const char *path, const td_bytes *file) {
  (void)path;
  td_module module;
  assert_true(read_copy(&module, file->data, file->size));
  const td_block *top = td_top_level(&module);
  const td_op *function = top->ops.items[top->ops.count - 1];
  td_value *const *arguments = function->regions.items[0].blocks.items[0]->arguments.items;
  assert_string_equal(td_attr_text(arguments[0]->loc), "flag");
  assert_string_equal(td_attr_text(arguments[1]->loc), "x");
  assert_null(td_attr_text(arguments[2]->loc));
  td_arena_free(&module.arena);
}

static void locations_name_arguments_in_every_version(void **state) {
  (void)state;
  for_each_file("tests/fuzz/seeds/bytecode/builtin.*", check_argument_names);
}

static void assert_same_lines(const td_block *a, const td_block *b) {
  for (size_t i = 0; i < a->ops.count; i++) {
    const td_op *left = a->ops.items[i], *right = b->ops.items[i];
    assert_int_equal(left->location.line, right->location.line);
    for (size_t j = 0; j < left->regions.count; j++)
      for (size_t k = 0; k < left->regions.items[j].blocks.count; k++)
        assert_same_lines(left->regions.items[j].blocks.items[k],
                          right->regions.items[j].blocks.items[k]);
  }
}

static void check_printing(const char *path, const td_bytes *file) {
  td_module module = {0}, again;
  td_bytes text = {0};
  FILE *out = open_memstream(&text.data, &text.size);
  assert_true(out && read_copy(&module, file->data, file->size));
  assert_true(td_print_module(&module, SIZE_MAX, out, &err));
  assert_int_equal(fclose(out), 0);
  if (!read_copy(&again, text.data, text.size) || !same_tree(&again, &module, &err))
    fail_msg("%s, in line %u as printed: %s", path, err.location.line, err.message);
  assert_same_lines(&module.top, &again.top);
  free(text.data);
  td_arena_free(&module.arena);
  td_arena_free(&again.arena);
}

static void printed_text_reads_back_with_each_op_on_its_line(void **state) {
  (void)state;
  for_each_file(BYTECODE, check_printing);
  for_each_file(JAX_EXPORTS, check_printing);
}

/* The first byte or two of a file may be blank, which is text without a program. */
static void check_truncations(const char *path, const td_bytes *file) {
  for (size_t size = 1; size < file->size; size++) {
    char *copy = malloc(size);
    assert_non_null(copy);
    err = (td_error){0};
    if (size > 2 ? can_read(file->data, size)
                 : td_program_read(memcpy(copy, file->data, size), size, NULL, &err) != NULL)
      fail_msg("%s: %zu of its %zu bytes are taken for a whole file", path, size, file->size);
    if (err.status != TD_INVALID || !*err.message)
      fail_msg("%s, cut to %zu bytes: status %d, %s", path, size, err.status, err.message);
    free(copy);
  }
}

static void every_truncation_is_refused(void **state) {
  (void)state;
  for_each_file(BYTECODE, check_truncations);
  for_each_file(JAX_EXPORTS, check_truncations);
}

/* Sizes of sections stay as they are, so that the reader gets as far as the count. As a varint it
 * is 2^26, and as a FlatBuffer's length 2^30. */
static void check_huge_counts(const char *path, const td_bytes *file) {
  static const char count[] = {0x08, 0, 0, 0x40};
  for (size_t place = 0; place + sizeof count <= file->size; place++) {
    char saved[sizeof count];
    memcpy(saved, file->data + place, sizeof count);
    memcpy(file->data + place, count, sizeof count);
    if (!can_read(file->data, file->size) && strstr(err.message, "memory"))
      fail_msg("%s, with a huge count at byte %zu: %s", path, place, err.message);
    memcpy(file->data + place, saved, sizeof count);
  }
}

static void no_count_causes_a_large_allocation(void **state) {
  (void)state;
  td_memory_set_budget(MEMORY_BUDGET);
  assert_null(td_memory_alloc(MEMORY_BUDGET + 1, &err));
  assert_non_null(strstr(err.message, "memory"));
  for_each_file(SOME_BYTECODE, check_huge_counts);
  for_each_file(JAX_EXPORTS, check_huge_counts);
  assert_int_equal(td_memory_in_use(), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(bytecode_reads_to_the_tree_of_its_text),
      cmocka_unit_test(the_comparison_notices_a_change),
      cmocka_unit_test(locations_name_arguments_in_every_version),
      cmocka_unit_test(printed_text_reads_back_with_each_op_on_its_line),
      cmocka_unit_test(every_truncation_is_refused),
      cmocka_unit_test(no_count_causes_a_large_allocation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
