/* Checks that the op tables are sound and that docs/ops.md describes them. With --print, which is
 * what `make op-table` uses, it prints that page instead. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "engine/dialects/stablehlo/stablehlo.h"
#include "engine/formats/wire_type.h"

enum { MAX_ROWS = 2000, MAX_PAGE = 1 << 18 };

static const td_op_def *rows[MAX_ROWS];
static size_t row_count;

static int compare_rows(const void *a, const void *b) {
  const char *left = (*(const td_op_def *const *)a)->name;
  const char *right = (*(const td_op_def *const *)b)->name;
  int by_kind = (left[0] == '@') - (right[0] == '@');
  return by_kind ? by_kind : strcmp(left, right);
}

static void collect_rows(void) {
  for (size_t table = 0; table < td_op_table_count; table++)
    for (size_t i = 0; i < td_op_tables[table]->count && row_count < MAX_ROWS; i++)
      rows[row_count++] = &td_op_tables[table]->rows[i];
  qsort(rows, row_count, sizeof *rows, compare_rows);
}

static void print_classes(FILE *page, td_dtype_class classes) {
  static const struct {
    td_dtype_class class;
    const char *name;
  } names[] = {{TD_BOOLEAN, "boolean"},
               {TD_INTEGER, "integer"},
               {TD_FLOAT, "float"},
               {TD_COMPLEX, "complex"}};
  const char *separator = "";
  for (size_t i = 0; i < TD_COUNT_OF(names); i++) {
    if (classes & names[i].class) {
      fprintf(page, "%s%s", separator, names[i].name);
      separator = ", ";
    }
  }
}

static void print_types(FILE *page) {
  fputs("## Element types\n\n| Type | Class | Bits | On the wire |\n|---|---|---|---|\n", page);
  for (td_dtype dtype = 0; dtype < TD_DTYPE_COUNT; dtype++) {
    fprintf(page, "| `%s` | ", td_dtype_name(dtype));
    print_classes(page, td_dtypes[dtype].class);
    fprintf(page, " | %d | `%s`%s |\n", td_dtypes[dtype].bits, td_datatype_name(dtype),
            td_dtype_is(dtype, TD_COMPLEX) ? ", with a last axis of size 2" : "");
  }
}

static bool is_scalar_op(const td_op_def *row) {
  return row->lower == td_lower_scalar_op || row->lower == td_lower_function;
}

static void print_count(FILE *page, int count) {
  if (count == TD_ANY)
    fputs(" any |", page);
  else
    fprintf(page, " %d |", count);
}

/* How much of a name says which section it is in. */
static size_t section_length(const char *name) {
  return name[0] == '@' ? 1 : strcspn(name, ".") + 1;
}

static void print_row(FILE *page, const td_op_def *row, const td_op_def *previous) {
  size_t length = section_length(row->name);
  if (!previous || strncmp(previous->name, row->name, length) != 0) {
    if (row->name[0] == '@')
      fputs("\n## Targets of stablehlo.custom_call\n", page);
    else
      fprintf(page, "\n## %.*s\n", (int)length - 1, row->name);
    fputs("\n| Op | Operands | Results | Elementwise on |\n|---|---|---|---|\n", page);
  }
  fprintf(page, "| `%s` |", row->name);
  print_count(page, row->operands);
  print_count(page, row->results);
  fputc(' ', page);
  if (is_scalar_op(row))
    print_classes(page, td_scalar_ops[row->variant].classes);
  fputs(" |\n", page);
}

static void print_page(FILE *page) {
  fputs("# Ops and types\n\n"
        "Every op and element type that tensord accepts. Any other is refused by name when a\n"
        "program loads. [Programs](programs.md) has the rules that apply to all of them.\n\n"
        "`make op-table` writes this page from the engine's tables.\n\n",
        page);
  print_types(page);
  for (size_t i = 0; i < row_count; i++)
    print_row(page, rows[i], i ? rows[i - 1] : NULL);
}

static void the_page_is_current(void **state) {
  (void)state;
  static char wanted[MAX_PAGE], found[MAX_PAGE];
  FILE *page = fmemopen(wanted, sizeof wanted, "w"), *file = fopen("docs/ops.md", "r");
  assert_true(page && file);
  print_page(page);
  assert_in_range(fread(found, 1, sizeof found, file), 1, sizeof found - 1);
  fclose(page);
  fclose(file);
  if (strcmp(wanted, found) != 0)
    fail_msg("docs/ops.md is out of date: run `make op-table`");
}

static void no_op_has_two_rows(void **state) {
  (void)state;
  assert_in_range(row_count, 1, MAX_ROWS - 1);
  for (size_t i = 1; i < row_count; i++)
    assert_string_not_equal(rows[i - 1]->name, rows[i]->name);
}

static void scalar_ops_are_given_their_number_of_operands(void **state) {
  (void)state;
  for (size_t i = 0; i < row_count; i++)
    if (is_scalar_op(rows[i]) &&
        (rows[i]->results != 1 ||
         (size_t)rows[i]->operands != td_scalar_ops[rows[i]->variant].arity))
      fail_msg("%s has the wrong arity", rows[i]->name);
}

int main(int argc, char **argv) {
  collect_rows();
  if (argc > 1 && strcmp(argv[1], "--print") == 0) {
    print_page(stdout);
    return 0;
  }
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_page_is_current),
      cmocka_unit_test(no_op_has_two_rows),
      cmocka_unit_test(scalar_ops_are_given_their_number_of_operands),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
