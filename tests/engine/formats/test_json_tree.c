/* Trees that are parsed with our allocator, and reused, are those that cJSON makes by itself. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "engine/formats/json_tree.h"

static td_error err;

static void parse(td_json_tree *tree, const char *text) {
  const char *stop, *expected_stop;
  td_text_span span = {text, text + strlen(text)};
  cJSON *expected;
  assert_true(td_json_tree_parse(tree, span, &stop, &err));
  assert_true(td_cjson_parse(span, &expected, &expected_stop, &err));
  assert_true(expected ? cJSON_Compare(tree->root, expected, true) : !tree->root);
  assert_ptr_equal(stop, expected_stop);
  cJSON_Delete(expected);
}

/* An array of so many digits. */
static const char *digits(char *text, size_t count) {
  for (size_t i = 0; i < count; i++) {
    text[2 * i] = i ? ',' : '[';
    text[2 * i + 1] = (char)('0' + i % 10);
  }
  memcpy(text + 2 * count, "]", 2);
  return text;
}

static void each_text_gives_its_own_tree_after_any_other(void **state) {
  (void)state;
  static char many_nodes[1024], long_text[4096];
  const char *texts[] = {"{\"a\":[1,2]}", "{\"a\":[1,3]}",         "{\"a\":[1,2]} x",
                         "{\"a\":[1,2,}", digits(many_nodes, 500), digits(long_text, 2000)};
  for (size_t i = 0; i < TD_COUNT_OF(texts); i++)
    for (size_t j = 0; j < TD_COUNT_OF(texts); j++) {
      const char *sequence[] = {texts[i], texts[j], texts[i]};
      for (size_t k = 0; k < TD_COUNT_OF(sequence); k++) {
        td_json_tree tree = {0};
        parse(&tree, sequence[k]);
        td_json_tree_free(&tree);
      }
    }
  assert_int_equal(td_memory_in_use(), 0);
}

static void a_tree_lasts_while_another_is_parsed(void **state) {
  (void)state;
  td_json_tree outer = {0}, inner = {0};
  parse(&outer, "[\"outer\"]");
  parse(&inner, "[\"inner\"]");
  td_json_tree_free(&inner);
  assert_string_equal(outer.root->child->valuestring, "outer");
  td_json_tree_free(&outer);
}

static void a_large_tree_counts_against_the_budget(void **state) {
  (void)state;
  static char text[4096];
  td_json_tree tree = {0};
  const char *stop;
  td_memory_set_budget(sizeof text);
  digits(text, 2000);
  assert_false(td_json_tree_parse(&tree, (td_text_span){text, text + strlen(text)}, &stop, &err));
  assert_int_equal(err.setting, TD_SETTING_MEMORY_BUDGET);
  td_json_tree_free(&tree);
  td_memory_set_budget(0);
}

int main(void) {
  td_json_install_allocator();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_text_gives_its_own_tree_after_any_other),
      cmocka_unit_test(a_tree_lasts_while_another_is_parsed),
      cmocka_unit_test(a_large_tree_counts_against_the_budget),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
