/* The text reader on its own, with a grammar of one op. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "engine/mlir/grammar.h"
#include "model_store/setting_flags.h"

static td_op_syntax find_op(const char *name) {
  static const char format[] = "%* (? , from = $range/low (? to $range/high ?) ?) {} : @same";
  return strcmp(name, "toy.op") == 0 ? (td_op_syntax){format, format, NULL} : (td_op_syntax){0};
}

static const td_grammar grammar = {.find_op = find_op};
static td_module module;
static td_error err;

static int free_module(void **state) {
  (void)state;
  td_arena_free(&module.arena);
  return 0;
}

/* From an exact copy that is gone afterwards, so that a sanitiser sees any pointer into it. */
static bool read_bytes(const char *text, size_t size) {
  free_module(NULL);
  module = (td_module){.grammar = &grammar, .max_nesting = 50};
  char *copy = malloc(size + !size);
  assert_non_null(copy);
  bool ok = td_read_mlir_text(&module, memcpy(copy, text, size), size, &err);
  free(copy);
  return ok;
}

static const td_op *read_last_op(const char *text) {
  if (!read_bytes(text, strlen(text)))
    fail_msg("%u:%u: %s", err.location.line, err.location.column, err.message);
  return module.top.ops.items[module.top.ops.count - 1];
}

static const td_attr *read_attribute(const char *attribute) {
  char text[1000];
  snprintf(text, sizeof text, "\"a.b\"() {it = %s} : () -> ()", attribute);
  return td_op_attr(read_last_op(text), "it");
}

static void expect_integers(const char *attribute, size_t count, const int64_t *wanted) {
  int64_t integers[16];
  size_t found;
  assert_true(td_attr_integers(read_attribute(attribute), integers, 16, &found));
  assert_int_equal(found, count);
  assert_memory_equal(integers, wanted, count * sizeof *wanted);
}

static void types_print_as_they_were_written(void **state) {
  (void)state;
  static const char *const types[] = {"tensor<0x?x3xcomplex<f64>>",
                                      "tensor<0xf32>",
                                      "tuple<si8, tuple<>, index>",
                                      "(vector<2xbf16>) -> (i1, tensor<f8E4M3FN>)",
                                      "tensor<*xf32>",
                                      "tensor<2x!my.type<(a) -> \">\">>",
                                      "memref<4xf32, strided<[1]>>"};
  for (size_t i = 0; i < TD_COUNT_OF(types); i++)
    assert_string_equal(td_ir_type_text(read_attribute(types[i])->type).text, types[i]);
}

static void encodings_are_kept_but_do_not_tell_types_apart(void **state) {
  (void)state;
  const td_attr *both = read_attribute("[tensor<4xui8, {dynamic_dims = [0]}>, tensor<4xui8>]");
  const td_ir_type *with = both->list.items[0]->type, *without = both->list.items[1]->type;
  assert_non_null(td_find_field(&with->encoding->fields, "dynamic_dims"));
  assert_null(without->encoding);
  assert_true(td_same_ir_type(with, without));
}

static void numbers_take_their_type(void **state) {
  (void)state;
  assert_true(read_attribute("0.1 : f32")->real == (double)0.1F);
  assert_true(read_attribute("-1.5E+2")->real == -150);
  assert_true(read_attribute("0xC000 : f16")->real == -2);
  assert_int_equal(read_attribute("255 : i8")->integer, -1);
  assert_int_equal(read_attribute("-9223372036854775808")->integer, INT64_MIN);
  assert_int_equal(read_attribute("true")->integer, 1);
}

static void integer_lists_have_many_spellings(void **state) {
  (void)state;
  const int64_t wanted[] = {1, -2, 3, 4};
  expect_integers("array<i64: 1, -2, 3, 4>", 4, wanted);
  expect_integers("[[1, -2 : i32], [3, 4]]", 4, wanted);
  expect_integers("dense<[[1, -2], // >\n [03, 4]]> : tensor<2x2xi16>", 4, wanted);
  expect_integers("dense<\"0x010E0304\"> : tensor<4xi4>", 4, wanted);
  expect_integers("dense<7> : vector<2xi64>", 2, (int64_t[]){7, 7});
  expect_integers("dense<\"0x0700\"> : tensor<2xi16>", 2, (int64_t[]){7, 7});
  expect_integers("array<i64>", 0, wanted);
  expect_integers("dense<> : tensor<0xi64>", 0, wanted);
}

static void booleans_come_as_bits_or_bytes(void **state) {
  (void)state;
  expect_integers("dense<\"0x0501\"> : tensor<9xi1>", 9, (int64_t[]){1, 0, 1, 0, 0, 0, 0, 0, 1});
  expect_integers("dense<\"0x010001\"> : tensor<3xi1>", 3, (int64_t[]){1, 0, 1});
  expect_integers("dense<\"0xFF\"> : tensor<9xi1>", 9, (int64_t[]){1, 1, 1, 1, 1, 1, 1, 1, 1});
}

static void hexadecimal_is_decoded_at_every_length_and_checked_at_every_place(void **state) {
  (void)state;
  enum { LONGEST = 40 };
  unsigned char wanted[LONGEST], decoded[LONGEST];
  char digits[2 * LONGEST + 1];
  for (size_t i = 0; i < LONGEST; i++) {
    wanted[i] = (unsigned char)(i * 77 + 171);
    snprintf(digits + 2 * i, 3, i % 2 ? "%02x" : "%02X", wanted[i]);
  }
  for (size_t size = 1; size <= LONGEST; size++) {
    assert_true(td_decode_hexadecimal(digits, size, decoded));
    assert_memory_equal(decoded, wanted, size);
    for (int c = 0; c < 256; c++) {
      char saved = digits[2 * size - 1];
      digits[2 * size - 1] = (char)c;
      bool is_digit = c && strchr("0123456789abcdefABCDEF", c);
      assert_int_equal(td_decode_hexadecimal(digits, LONGEST, decoded), is_digit);
      digits[2 * size - 1] = saved;
    }
  }
}

static void dialect_attributes_are_read_as_far_as_they_are_regular(void **state) {
  (void)state;
  const td_attr *attr = read_attribute("#hbdk<InterpolationMode bilinear>");
  assert_string_equal(attr->name, "hbdk.InterpolationMode");
  assert_string_equal(td_attr_text(attr), "bilinear");
  assert_string_equal(td_attr_text(read_attribute("#linalg.iterator_type<parallel>")), "parallel");
  attr = read_attribute("#my.numbers<axes = [1], last = 2,>");
  assert_int_equal(td_find_field(&attr->fields, "last")->integer, 2);
  attr = read_attribute("#hbdk.track<map = [(d0) -> (d0)]>");
  assert_int_equal(attr->kind, TD_ATTR_OPAQUE);
  assert_string_equal(attr->text, "#hbdk.track<map = [(d0) -> (d0)]>");
}

/* Of positive values only, for which C's division will do. */
static int64_t evaluate(const td_affine *term, const int64_t *dimensions, int64_t symbol) {
  if (term->kind == TD_AFFINE_CONSTANT)
    return term->value;
  if (!term->left)
    return term->kind == TD_AFFINE_SYMBOL ? symbol : dimensions[term->value];
  int64_t a = evaluate(term->left, dimensions, symbol),
          b = evaluate(term->right, dimensions, symbol);
  int64_t results[] = {[TD_AFFINE_ADD] = a + b,
                       [TD_AFFINE_MULTIPLY] = a * b,
                       [TD_AFFINE_FLOORDIV] = a / b,
                       [TD_AFFINE_CEILDIV] = (a + b - 1) / b,
                       [TD_AFFINE_MOD] = a % b};
  return results[term->kind];
}

static void affine_maps_follow_precedence(void **state) {
  (void)state;
  const td_affine_map *map =
      read_attribute("affine_map<(i, j)[s] -> (i - j * 2 - 1, (i + s) floordiv 4 mod 3, "
                     "-j + i ceildiv 3)>")
          ->map;
  const int64_t wanted[] = {13, 1, 4};
  assert_int_equal(map->dimension_count, 2);
  assert_int_equal(map->symbol_count, 1);
  assert_int_equal(map->results.count, 3);
  for (size_t i = 0; i < 3; i++)
    assert_int_equal(evaluate(map->results.items[i], (int64_t[]){20, 3}, 9), wanted[i]);
}

static const char *const whole_file =
    "#w = dense_resource<\"w 1\"> : tensor<2xi8>\n"
    "%a:2, %b = \"a.source\"() <{weights = #w}> : () -> (f32, i8, i8) loc(\"x\":1:1)\n"
    "\"a.loop\"() ({\n"
    "  \"a.jump\"(%b)[^next] : (i8) -> ()\n"
    "^next(%c: i8):\n"
    "  %d = toy.op %c, %a#1 : i8\n"
    "}, {}) : () -> ()\n"
    "%d = toy.op %b, from = 1 to 5 {flag} : i8\n"
    "{-# dialect_resources: {builtin: {\"w 1\": \"0x010000000506\"}} #-}";

static void ops_are_linked_to_their_values_blocks_and_resources(void **state) {
  (void)state;
  const td_op *last = read_last_op(whole_file);
  const td_op *source = module.top.ops.items[0], *loop = module.top.ops.items[1];
  assert_memory_equal(td_op_attr(source, "weights")->dense.small, "\5\6", 2);
  td_block *const *blocks = loop->regions.items[0].blocks.items;
  assert_ptr_equal(blocks[0]->ops.items[0]->successors.items[0], blocks[1]);
  assert_ptr_equal(blocks[1]->ops.items[0]->operands.items[1], source->results.items[1]);
  assert_int_equal(loop->regions.items[1].blocks.count, 0);
  assert_ptr_equal(last->operands.items[0], source->results.items[2]);
  assert_int_equal(td_op_attr(last, "range/low")->integer, 1);
  assert_int_equal(td_op_attr(last, "range/high")->integer, 5);
  assert_int_equal(td_op_attr(last, "flag")->kind, TD_ATTR_UNIT);
  assert_int_equal(last->location.line, 8);
  assert_int_equal(last->location.column, 6);
}

static void a_file_cut_inside_an_op_is_refused_with_a_place(void **state) {
  (void)state;
  const char *first = strstr(whole_file, "\"a.loop"), *last = strstr(whole_file, ")\n%d");
  for (const char *cut = whole_file; *cut; cut++) {
    if (read_bytes(whole_file, (size_t)(cut - whole_file)))
      assert_true(cut <= first || cut > last);
    else
      assert_int_not_equal(err.location.line, 0);
  }
}

static void nesting_is_bounded(void **state) {
  (void)state;
  static const struct {
    const char *head, *repeated;
  } cases[] = {{"#a = ", "["},
               {"#a = ", "{a = "},
               {"#a = ", "#b.c<d = "},
               {"!a = ", "tuple<"},
               {"", "\"a.b\"() ({"},
               {"#a = affine_map<(d) -> (", "-("},
               {"#a = affine_map<(d) -> (", "d + "}};
  for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
    char text[2000];
    int size = snprintf(text, sizeof text, "%s", cases[i].head);
    for (int depth = 0; depth < 100; depth++)
      size += snprintf(text + size, sizeof text - (size_t)size, "%s", cases[i].repeated);
    assert_false(read_bytes(text, (size_t)size));
    assert_string_equal(td_with_flag(&err).message,
                        "nested more than 50 deep (--max-mlir-nesting)");
  }
}

static void aliases_cannot_make_a_type_explode(void **state) {
  (void)state;
  char text[2000] = "!t0 = f32\n";
  for (int i = 1; i < 40; i++)
    snprintf(text + strlen(text), sizeof text - strlen(text), "!t%d = tuple<!t%d, !t%d>\n", i,
             i - 1, i - 1);
  assert_false(read_bytes(text, strlen(text)));
  assert_int_equal(err.status, TD_LIMIT);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(types_print_as_they_were_written),
      cmocka_unit_test(encodings_are_kept_but_do_not_tell_types_apart),
      cmocka_unit_test(numbers_take_their_type),
      cmocka_unit_test(integer_lists_have_many_spellings),
      cmocka_unit_test(booleans_come_as_bits_or_bytes),
      cmocka_unit_test(hexadecimal_is_decoded_at_every_length_and_checked_at_every_place),
      cmocka_unit_test(dialect_attributes_are_read_as_far_as_they_are_regular),
      cmocka_unit_test(affine_maps_follow_precedence),
      cmocka_unit_test(ops_are_linked_to_their_values_blocks_and_resources),
      cmocka_unit_test(a_file_cut_inside_an_op_is_refused_with_a_place),
      cmocka_unit_test(nesting_is_bounded),
      cmocka_unit_test(aliases_cannot_make_a_type_explode),
  };
  return cmocka_run_group_tests(tests, NULL, free_module);
}
