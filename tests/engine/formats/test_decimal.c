/* The C library's strtof, strtod and printf are the oracles. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

#include "engine/base/common.h"
#include "engine/formats/decimal.h"

static uint64_t next_random(uint64_t *state) {
  *state = *state * 6364136223846793005 + 1442695040888963407;
  return *state ^ *state >> 32;
}

static bool read_as(td_dtype dtype, const char *text, uint64_t *element) {
  const char *end = text + strlen(text);
  td_decimal number;
  *element = 0;
  return td_decimal_scan(text, end, &number) && number.end == end &&
         (td_dtype_is(dtype, TD_FLOAT) ? td_decimal_to_float(&number, dtype, element)
                                       : td_decimal_to_integer(&number, dtype, element));
}

static uint64_t library_reads(td_dtype dtype, const char *text) {
  uint64_t element = 0;
  td_store_float(dtype, &element, dtype == TD_F32 ? strtof(text, NULL) : strtod(text, NULL));
  return element;
}

/* The fast path may decline a number, but not misread it. */
static void check_fast_path(const char *text) {
  char list[1200];
  const char *at = list;
  const char *end = list + snprintf(list, sizeof list, "%s, 0]", text);
  float value;
  if (td_read_f32_run(&at, end, &value, 1) &&
      (isinf(value) || (uint64_t)td_load_integer(TD_F32, &value) != library_reads(TD_F32, text)))
    fail_msg("%s is misread on the fast path", text);
}

static void check_reading(const char *text) {
  check_fast_path(text);
  for (td_dtype dtype = TD_F32; dtype <= TD_F64; dtype++) {
    uint64_t expected = library_reads(dtype, text);
    uint64_t actual;
    bool read = read_as(dtype, text, &actual);
    if (isinf(td_load_float(dtype, &expected)) ? read : !read || actual != expected)
      fail_msg("%s is misread as %s", text, td_dtype_name(dtype));
  }
}

static void reads_like_the_library(void **state) {
  (void)state;
  static const char *const cases[] = {"0",
                                      "-0.0",
                                      "0e999999999999999999999",
                                      "1e-999999999999999999999",
                                      "1e999999999999999999999",
                                      "16777217",
                                      "9007199254740993",
                                      "9007199254740993.000000000000000000001",
                                      "1e23",
                                      "4.9e-324",
                                      "2.4703282292062327e-324",
                                      "2.4703282292062328e-324",
                                      "2.2250738585072011e-308",
                                      "1.7976931348623158e308",
                                      "1.7976931348623159e308",
                                      "3.4028235677973366e38",
                                      "7.006e-46",
                                      "340282356779733661637539395458142568448",
                                      "7.038531e-26",
                                      "0.00000000000000000000000000012"};
  for (size_t i = 0; i < TD_COUNT_OF(cases); i++)
    check_reading(cases[i]);
  uint64_t seed = 1;
  for (int i = 0; i < 100000; i++) {
    char text[64];
    int scale = (int)(next_random(&seed) % (i % 2 ? 2200 : 60)) - (i % 2 ? 1160 : 90);
    snprintf(text, sizeof text, "%.*Lg", 1 + i % 25, ldexpl(next_random(&seed), scale));
    check_reading(text);
  }
}

static void reads_ties_and_their_neighbours(void **state) {
  (void)state;
  uint64_t seed = 2;
  for (int i = 0; i < 4000; i++) {
    int bits = i % 2 ? 24 : 53;
    uint64_t tie = (next_random(&seed) | UINT64_C(1) << 63) >> (63 - bits) | 1;
    char text[1100];
    snprintf(text, sizeof text, "%.1000Lf", ldexpl(tie, (int)(next_random(&seed) % 200) - 150));
    check_reading(text);
    text[strlen(text) - 1] = '1';
    check_reading(text);
    snprintf(text, sizeof text, "%.*Lg", 17 + i % 5, strtold(text, NULL));
    check_reading(text);
  }
}

static void narrow_floats_round_once(void **state) {
  (void)state;
  uint64_t half;
  assert_true(read_as(TD_F16, "2049", &half) && half == 0x6800);
  assert_true(read_as(TD_F16, "2049.00000000000000000001", &half) && half == 0x6801);
  assert_true(read_as(TD_F16, "65519.99999999999999999999", &half) && half == 0x7BFF);
  assert_false(read_as(TD_F16, "65520", &half));
}

static void refuses_what_json_does(void **state) {
  (void)state;
  static const char *const cases[] = {"", "-", "+1", "01", ".5", "5.", "1e", "1e+", "0x10", "1,5"};
  for (size_t i = 0; i < TD_COUNT_OF(cases); i++)
    assert_false(read_as(TD_F32, cases[i], &(uint64_t){0}));
}

static void integers_are_exact_or_refused(void **state) {
  (void)state;
  static const struct {
    td_dtype dtype;
    const char *text;
    bool fits;
    uint64_t element;
  } cases[] = {
      {TD_U64, "18446744073709551615", true, UINT64_MAX},
      {TD_U64, "1.8446744073709551615000e19", true, UINT64_MAX},
      {TD_U64, "18446744073709551616", false, 0},
      {TD_U64, "18446744073709551614.5", false, 0},
      {TD_U64, "-1", false, 0},
      {TD_I64, "-9223372036854775808", true, UINT64_C(1) << 63},
      {TD_I64, "9223372036854775808", false, 0},
      {TD_I64, "1.0000000000000000000000001", false, 0},
      {TD_I32, "1.5e3", true, 1500},
      {TD_I32, "7.000000000000000000000000", true, 7},
      {TD_I32, "1e-1", false, 0},
      {TD_I8, "-128", true, 0x80},
      {TD_I8, "128", false, 0},
      {TD_U8, "-0", true, 0},
      {TD_BOOL, "2", false, 0},
  };
  for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
    uint64_t element;
    if (read_as(cases[i].dtype, cases[i].text, &element) != cases[i].fits ||
        element != cases[i].element)
      fail_msg("%s is misread", cases[i].text);
  }
}

static int significant_digits(const char *text) {
  int count = 0;
  int zeros = 0;
  for (text += strspn(text, "-0."); *text && *text != 'e'; text++)
    if (*text != '.') {
      count++;
      zeros = *text == '0' ? zeros + 1 : 0;
    }
  return count - zeros;
}

/* It must read back, no rounding to fewer digits may, and of its length it must be the closest. */
static void check_printing(td_dtype dtype, uint64_t element) {
  double value = td_load_float(dtype, &element);
  if (!isfinite(value) || value == 0)
    return;
  char text[TD_NUMBER_ROOM];
  char shorter[400];
  char closest[400];
  *td_print_float(text, dtype, &element) = '\0';
  int digits = significant_digits(text);
  snprintf(shorter, sizeof shorter, "%.*g", digits - 1, value);
  snprintf(closest, sizeof closest, "%.*g", digits, value);
  uint64_t read;
  if (library_reads(dtype, text) != element || !read_as(dtype, text, &read) || read != element ||
      (digits > 1 && library_reads(dtype, shorter) == element) ||
      (library_reads(dtype, closest) == element && strtold(closest, NULL) != strtold(text, NULL)))
    fail_msg("%a as %s is printed %s", value, td_dtype_name(dtype), text);
}

static void prints_the_shortest_form(void **state) {
  (void)state;
  uint64_t seed = 3;
  for (uint64_t i = 0; i <= UINT16_MAX; i++) {
    check_printing(TD_F16, i);
    check_printing(TD_BF16, i);
    check_printing(TD_F32, next_random(&seed) >> 32);
    check_printing(TD_F64, next_random(&seed));
  }
  for (uint64_t i = 1; i < 2048; i++) { /* powers of two, and the smallest numbers */
    check_printing(TD_F64, i << 52);
    check_printing(TD_F64, i);
    check_printing(TD_F32, i % 256 << 23);
    check_printing(TD_F32, i);
  }
}

static void prints_as_documented(void **state) {
  (void)state;
  static const char *const cases[] = {"0",   "-0.0",         "1",     "-1.5",
                                      "0.1", "0.0001",       "1e-5",  "100000000",
                                      "1e9", "3.4028235e38", "1e-45", "7.0385307e-26"};
  char text[TD_NUMBER_ROOM];
  for (size_t i = 0; i < TD_COUNT_OF(cases); i++) {
    *td_print_float(text, TD_F32, &(float){strtof(cases[i], NULL)}) = '\0';
    assert_string_equal(text, cases[i]);
  }
  *td_print_signed(text, INT64_MIN) = '\0';
  assert_string_equal(text, "-9223372036854775808");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(reads_like_the_library),
      cmocka_unit_test(reads_ties_and_their_neighbours),
      cmocka_unit_test(narrow_floats_round_once),
      cmocka_unit_test(refuses_what_json_does),
      cmocka_unit_test(integers_are_exact_or_refused),
      cmocka_unit_test(prints_the_shortest_form),
      cmocka_unit_test(prints_as_documented),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
