/* Finds the header and the body of a table, and checks every cell before any is stored. */
#include "client/text_table.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "engine/base/dtype.h"
#include "engine/base/error.h"
#include "engine/formats/elements.h"

enum { LONGEST_QUOTED_CELL = 40, LONGEST_COMMA_NUMBER = 127 };

/* ---- Cells ----------------------------------------------------------------------------------- */

static bool spells(td_cell cell, const char *word) {
  return cell.length == strlen(word) && strncasecmp(cell.text, word, cell.length) == 0;
}

static bool spells_count(td_cell cell, size_t count) {
  char digits[24];
  snprintf(digits, sizeof digits, "%zu", count);
  return spells(cell, digits);
}

static bool holds(td_cell cell, char letter) {
  return memchr(cell.text, letter, cell.length) != NULL;
}

/* A float is read as a double, since a long double on the way would round it once more. A number
 * that is too large leaves ERANGE in errno. */
static bool parse_number(td_cell cell, bool is_float, long double *value) {
  errno = 0;
  if (spells(cell, "true") || spells(cell, "false")) {
    *value = spells(cell, "true");
    return true;
  }
  char copy[LONGEST_COMMA_NUMBER + 1];
  const char *comma = memchr(cell.text, ',', cell.length);
  if (comma && cell.length < sizeof copy) {
    memcpy(copy, cell.text, cell.length);
    copy[comma - cell.text] = '.';
    copy[cell.length] = '\0';
    cell.text = copy;
  }
  if (cell.length == 0)
    return false;
  char *end;
  *value = is_float ? strtod(cell.text, &end) : strtold(cell.text, &end);
  return end == cell.text + cell.length;
}

static bool is_number(td_cell cell) {
  long double unused;
  return parse_number(cell, true, &unused);
}

static bool stands_for_missing_value(td_cell cell) {
  static const char *const words[] = {"na",   "n/a", "n.a.", "#n/a",   "<na>",
                                      "null", "nil", "none", "missing"};
  for (size_t i = 0; i < TD_COUNT_OF(words); i++)
    if (spells(cell, words[i]))
      return true;
  return false;
}

/* Such as 1,234, which is also how a thousand and more is written. */
static bool may_group_thousands(td_cell cell) {
  char text[sizeof "-123,456"];
  if (cell.length >= sizeof text)
    return false;
  snprintf(text, sizeof text, "%.*s", (int)cell.length, cell.text);
  return fnmatch("?([-+])[1-9]*([0-9]),[0-9][0-9][0-9]", text, FNM_EXTMATCH) == 0;
}

/* ---- Refusals -------------------------------------------------------------------------------- */

static bool refuse_cell(size_t line, td_cell cell, const char *problem, td_error *err) {
  return td_fail(err, TD_INVALID, "line %zu: '%.*s' %s", line,
                 (int)td_min(cell.length, LONGEST_QUOTED_CELL), cell.text, problem);
}

bool td_refuse_missing_value(size_t line, td_error *err) {
  return td_fail(err, TD_INVALID,
                 "line %zu: a value is missing; fill each empty cell, with nan if need be, or "
                 "remove it",
                 line);
}

static bool may_be_split_at_decimals(const td_text_table *table) {
  return table->body.separator == ',' && !table->has_points && !table->has_decimal_commas &&
         table->columns > 1;
}

const char *td_decimal_comma_hint(const td_text_table *table) {
  const char *hint = "; if its commas are decimal commas, use decimal points";
  return may_be_split_at_decimals(table) ? hint : "";
}

/* ---- Rows ------------------------------------------------------------------------------------ */

typedef struct {
  size_t line, cells;
  size_t width; /* in cells, up to the last that is not empty */
  td_cell first, last;
} row;

static row measure_row(td_cell_cursor *cursor) {
  row r = {.line = cursor->line};
  for (td_cell cell; td_next_cell(cursor, &cell);) {
    if (++r.cells == 1)
      r.first = cell;
    if (cell.length == 0)
      continue;
    r.width = r.cells;
    r.last = cell;
  }
  return r;
}

/* "Column 1" and "PM2.5" are names, but "USD 1.50" is a value with a word before it. */
static bool is_name(td_cell cell) {
  if (cell.length == 0 || !td_starts_with_letter(cell.text))
    return false;
  const char *space = memrchr(cell.text, ' ', cell.length);
  if (!space)
    return true;
  td_cell last_word = {space + 1, (size_t)(cell.text + cell.length - space - 1)};
  return !holds(last_word, '.') || !is_number(last_word);
}

/* Whether a row has names and no values. */
static bool has_only_names(td_cell_cursor cursor) {
  bool has_name = false;
  for (td_cell cell; td_next_cell(&cursor, &cell);) {
    if (is_number(cell) || stands_for_missing_value(cell))
      return false;
    has_name |= is_name(cell);
  }
  return has_name;
}

/* Whether the rest of a row is 0, 1, 2 and so on, as pandas names columns by default. */
static bool counts_from_zero(td_cell_cursor cursor) {
  size_t count = 0;
  for (td_cell cell; td_next_cell(&cursor, &cell); count++)
    if (!spells_count(cell, count))
      return false;
  return count > 0;
}

/* A heading is a row of names. It may also be pandas' default header, 0, 1, 2 and so on, but only
 * if it starts with the empty cell that stands above an index column. */
static bool is_heading(td_cell_cursor cursor) {
  if (has_only_names(cursor))
    return true;
  td_cell corner;
  return td_next_cell(&cursor, &corner) && corner.length == 0 && counts_from_zero(cursor);
}

/* ---- The table ------------------------------------------------------------------------------- */

typedef struct {
  td_text_table *table;
  row header; /* its line is 0 if there is none */
  row widest;
  bool first_row_counts;
  td_cell comma_cell; /* the first number with a comma */
  size_t comma_line;
  bool comma_is_decimal; /* in some number it can be nothing else */
  td_error *err;
} table_reader;

/* Moves the body past the headings. The last is the header, and the others are titles. A title is
 * narrower than the header, or it could be a row of values that cannot be read. */
static bool skip_headings(table_reader *r) {
  td_cell_cursor cursor = r->table->body;
  size_t title_width = 0;
  while (td_next_row(&cursor)) {
    bool is_names = is_heading(cursor);
    row current = measure_row(&cursor);
    if (current.width == 0)
      continue;
    if (!is_names)
      break;
    r->table->body = cursor;
    if (current.line == 1 && spells(current.first, "sep=")) /* a hint for Excel */
      continue;
    title_width = td_max(title_width, r->header.width);
    r->header = current;
  }
  r->table->has_header = r->header.line > 0;
  r->table->has_index = r->table->has_header && r->header.first.length == 0;
  return !r->table->has_header || title_width < r->header.width ||
         refuse_cell(r->header.line, r->header.last,
                     "is not a number, and an earlier line is the header already", r->err);
}

static void add_row(table_reader *r, const row *current) {
  td_text_table *t = r->table;
  if (t->rows == 0)
    t->first_line = current->line;
  if (current->width > r->widest.width)
    r->widest = *current;
  if (t->first_column_may_be_index)
    t->first_column_may_be_index = spells_count(current->first, t->rows);
  t->rows++;
}

/* Spreadsheets save rows of empty cells below a table, and those mean nothing. In a single column
 * such a row is one missing value, and so is a blank line between the others. */
static void measure_body(table_reader *r) {
  td_text_table *t = r->table;
  size_t most_cells = 0, blank_line = 0, inner_blank_line = 0, empty_cells_line = 0;
  r->widest = r->header;
  t->first_column_may_be_index = !t->has_index;
  for (td_cell_cursor cursor = t->body; td_next_row(&cursor);) {
    if (t->rows == 0)
      r->first_row_counts = counts_from_zero(cursor);
    row current = measure_row(&cursor);
    if (current.width > 0) {
      add_row(r, &current);
      inner_blank_line = blank_line;
      t->empty_row_line = empty_cells_line;
      most_cells = td_max(most_cells, current.cells);
    } else if (current.cells > 0) {
      empty_cells_line = current.line;
    } else if (t->rows > 0 || t->has_header) {
      blank_line = current.line;
    }
  }
  t->columns = r->widest.width - t->has_index;
  t->empty_columns = most_cells - td_min(most_cells, r->widest.width);
  if (t->columns == 1)
    t->empty_row_line = td_max(empty_cells_line, inner_blank_line);
}

static bool check_number(table_reader *r, size_t line, td_cell cell) {
  if (cell.length == 0)
    return td_refuse_missing_value(line, r->err);
  if (stands_for_missing_value(cell))
    return refuse_cell(line, cell, "is not a number; write nan for a missing value", r->err);
  if (!is_number(cell))
    return refuse_cell(line, cell,
                       "is not a number; write plain numbers, with a decimal point and one kind of "
                       "separator",
                       r->err);
  r->table->has_points |= holds(cell, '.');
  if (!holds(cell, ','))
    return true;
  r->comma_is_decimal |= !may_group_thousands(cell);
  if (!r->table->has_decimal_commas) {
    r->comma_cell = cell;
    r->comma_line = line;
  }
  r->table->has_decimal_commas = true;
  return true;
}

/* Cells of the index column are labels, and are not checked. But if a label is empty and the header
 * is all numbers, that header was really a row that lacks its first value, like this one. */
static bool check_row(table_reader *r, td_cell_cursor cursor, const row *current) {
  td_cell cell;
  for (size_t i = 0; i < r->widest.width && td_next_cell(&cursor, &cell); i++) {
    bool is_label = i == 0 && r->table->has_index;
    if (is_label && (cell.length > 0 || !is_number(r->header.last)))
      continue;
    if (!check_number(r, current->line, cell))
      return false;
  }
  return current->cells >= r->widest.width ||
         td_fail(r->err, TD_INVALID,
                 "the rows are ragged: line %zu has %zu columns, but line %zu has %zu%s",
                 r->widest.line, r->widest.width, current->line, current->cells,
                 td_decimal_comma_hint(r->table));
}

static bool check_body(table_reader *r) {
  for (td_cell_cursor cursor = r->table->body; td_next_row(&cursor);) {
    td_cell_cursor start = cursor;
    row current = measure_row(&cursor);
    if (current.width > 0 && !check_row(r, start, &current))
      return false;
  }
  return true;
}

/* One cell above several columns is a title, unless decimal commas may have split one column. */
static bool check_header(table_reader *r) {
  if (r->header.width == 1 && r->widest.width > 1 && !may_be_split_at_decimals(r->table))
    r->table->has_header = false;
  return !r->table->has_header || r->header.width == r->widest.width ||
         td_fail(r->err, TD_INVALID,
                 "the header in line %zu names %zu columns, but line %zu has %zu%s", r->header.line,
                 r->header.width, r->widest.line, r->widest.width, td_decimal_comma_hint(r->table));
}

static bool check_commas(const table_reader *r) {
  if (!r->table->has_decimal_commas || (r->comma_is_decimal && !r->table->has_points))
    return true;
  return refuse_cell(r->comma_line, r->comma_cell,
                     "is not a number with one meaning, since its comma may be decimal or a "
                     "separator; use decimal points, and no separators of thousands",
                     r->err);
}

/* Whether the table goes on counting after its first row, or repeats that row. A first row of 0, 1,
 * 2 is then data, such as a ramp or positions, and not a header. */
static bool is_all_counts(const td_text_table *table) {
  bool counts_on = true, repeats = true;
  size_t index = 0;
  for (td_cell_cursor cursor = table->body; (counts_on || repeats) && td_next_row(&cursor);) {
    for (td_cell cell; td_next_cell(&cursor, &cell) && cell.length > 0; index++) {
      counts_on &= spells_count(cell, index);
      repeats &= spells_count(cell, index % table->columns);
    }
  }
  return counts_on || repeats;
}

bool td_text_table_read(const char *text, td_text_table *table, td_error *err) {
  *table = (td_text_table){.body = td_cells_start(text)};
  table_reader r = {table, .err = err};
  if (!skip_headings(&r))
    return false;
  measure_body(&r);
  if (table->rows == 0 && table->has_header)
    return refuse_cell(r.header.line, r.header.last, "is not a number, and none follows", err);
  if (!check_body(&r) || !check_header(&r) || !check_commas(&r))
    return false;
  table->first_row_may_be_header =
      r.first_row_counts && !table->has_header && !is_all_counts(table);
  return true;
}

/* ---- Storing --------------------------------------------------------------------------------- */

static bool store_cell(size_t line, td_cell cell, td_tensor *tensor, size_t index, td_error *err) {
  td_dtype dtype = tensor->type.dtype;
  long double value = 0;
  parse_number(cell, td_dtype_is(dtype, TD_INEXACT), &value);
  if (errno == ERANGE && isinf(value))
    return td_fail(err, TD_INVALID, "line %zu: '%.*s' does not fit %s", line,
                   (int)td_min(cell.length, LONGEST_QUOTED_CELL), cell.text, td_dtype_name(dtype));
  return td_tensor_set_number(tensor, index, value, err) || td_wrap(err, "line %zu", line);
}

bool td_text_table_store(const td_text_table *table, td_tensor *tensor, td_error *err) {
  size_t index = 0;
  for (td_cell_cursor cursor = table->body; td_next_row(&cursor);) {
    td_cell cell;
    for (size_t i = 0; td_next_cell(&cursor, &cell); i++) {
      bool is_value = cell.length > 0 && (i > 0 || !table->has_index);
      if (is_value && !store_cell(cursor.line, cell, tensor, index++, err))
        return false;
    }
  }
  return true;
}
