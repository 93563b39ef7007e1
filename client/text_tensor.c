/* Fits a table of numbers to a tensor's shape, and writes tensors as such tables. */
#include "client/text_tensor.h"

#include <ctype.h>
#include <iconv.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/text_table.h"
#include "engine/base/error.h"
#include "engine/base/tensor.h"
#include "engine/formats/decimal.h"
#include "engine/formats/elements.h"
#include "engine/formats/text.h"

static size_t numbers_in_element(td_dtype dtype) {
  return td_dtype_is(dtype, TD_COMPLEX) ? 2 : 1;
}

/* ---- Fitting rows and columns to a shape ----------------------------------------------------- */

/* In order from worst to best. */
typedef enum { NO_FIT, SEVERAL_FITS, ONE_FIT } fit;

/* Sizes a dynamic axis among those from first up to end, so that their sizes multiply to count. */
static fit fit_axes(td_type *type, int first, int end, size_t count) {
  size_t fixed = 1, open_count = 0;
  int64_t *open_size = NULL;
  for (int axis = first; axis < end; axis++) {
    if (type->dims[axis] == TD_DYNAMIC) {
      open_size = &type->dims[axis];
      open_count++;
    } else if (__builtin_mul_overflow(fixed, type->dims[axis], &fixed)) {
      return NO_FIT;
    }
  }
  if (!open_size)
    return fixed == count ? ONE_FIT : NO_FIT;
  size_t size = fixed ? count / fixed : 1;
  if (size == 0 || size * fixed != count)
    return NO_FIT;
  *open_size = (int64_t)size;
  return open_count == 1 ? ONE_FIT : SEVERAL_FITS;
}

static fit fit_table(const td_type *wanted, size_t rows, size_t columns, td_type *type) {
  size_t parts = numbers_in_element(wanted->dtype);
  *type = *wanted;
  if (rows <= 1 || columns <= 1)
    return rows * columns % parts ? NO_FIT : fit_axes(type, 0, type->rank, rows * columns / parts);
  if (columns % parts)
    return NO_FIT;
  fit found = NO_FIT;
  for (int split = 1; split <= wanted->rank; split++) {
    td_type candidate = *wanted;
    fit own = (fit)td_min(fit_axes(&candidate, 0, split, rows),
                          fit_axes(&candidate, split, wanted->rank, columns / parts));
    if (own == NO_FIT)
      continue;
    if (own == SEVERAL_FITS || (found == ONE_FIT && !td_same_shape(type, &candidate)))
      return SEVERAL_FITS;
    found = ONE_FIT;
    *type = candidate;
  }
  return found;
}

static bool would_fit(const td_type *wanted, size_t rows, size_t columns) {
  td_type unused;
  return rows > 0 && columns > 0 && fit_table(wanted, rows, columns, &unused) != NO_FIT;
}

/* ---- Reading --------------------------------------------------------------------------------- */

/* pandas can be told to save with spaces, but lists that are typed by hand are far likelier. */
static bool may_be_from_pandas(const td_text_table *table, bool is_table) {
  return is_table || (table->columns > 1 && table->body.separator != ' ');
}

static bool fits_without_first_row(const td_text_table *table, const td_type *wanted) {
  return table->first_row_may_be_header && would_fit(wanted, table->rows - 1, table->columns);
}

static bool fits_without_first_column(const td_text_table *table, const td_type *wanted) {
  return table->first_column_may_be_index && would_fit(wanted, table->rows, table->columns - 1);
}

static const char *hint_for_misfit(const td_text_table *table, const td_type *wanted) {
  if (fits_without_first_row(table, wanted))
    return "; if the first row is pandas' header, save with header=False";
  if (fits_without_first_column(table, wanted))
    return "; if the first column is pandas' index, save with index=False";
  if (would_fit(wanted, table->columns, table->rows))
    return "; transposed, they would";
  return td_decimal_comma_hint(table);
}

static bool refuse_misfit(const td_text_table *table, const td_type *wanted, td_error *err) {
  if (table->empty_row_line)
    return td_refuse_missing_value(table->empty_row_line, err);
  if (table->rows == 0)
    return td_fail(err, TD_INVALID, "the file is empty");
  return td_fail(err, TD_INVALID,
                 "the file has %zu numbers in %zu rows and %zu columns%s, which do not fit %s%s",
                 table->rows * table->columns, table->rows, table->columns,
                 table->has_index ? " beside its header and index" : "", td_type_text(wanted).text,
                 hint_for_misfit(table, wanted));
}

static bool refuse_doubt(size_t line, const char *doubt, td_error *err) {
  return td_fail(err, TD_INVALID, "line %zu: %s, or give --input_valid_shape", line, doubt);
}

/* A static shape that the table fits rules out every other reading. A dynamic one may not. */
static bool check_one_meaning(const td_text_table *table, bool is_table, const td_type *wanted,
                              td_error *err) {
  if (table->empty_row_line)
    return refuse_doubt(table->empty_row_line,
                        "the row is empty, so a value is missing; write nan, remove the row", err);
  if (may_be_from_pandas(table, is_table) && fits_without_first_row(table, wanted))
    return refuse_doubt(table->first_line,
                        "the row counts from 0, so it may be pandas' header; save with "
                        "header=False, write 0.0 if it is data",
                        err);
  if (may_be_from_pandas(table, is_table) && table->rows > 1 && table->columns > 2 &&
      fits_without_first_column(table, wanted))
    return refuse_doubt(table->first_line,
                        "the first column counts from 0, so it may be pandas' index; save with "
                        "index=False, write 0.0 if it is data",
                        err);
  bool may_be_matlab = table->body.separator == ';' && !table->has_header &&
                       (table->rows == 1 || table->columns == 1);
  if (table->has_decimal_commas && may_be_matlab)
    return refuse_doubt(table->first_line,
                        "the commas may be decimal commas, or the semicolons may end rows; use "
                        "decimal points and one kind of separator",
                        err);
  return true;
}

static bool find_shape(const td_text_table *table, bool is_table, td_type wanted, td_type *type,
                       td_error *err) {
  size_t full_width = table->columns + table->empty_columns;
  if (table->empty_columns && would_fit(&wanted, table->rows, full_width))
    return td_refuse_missing_value(table->first_line, err);
  bool is_one_record = table->has_header && table->rows == 1;
  if (is_one_record && wanted.rank > 1 && wanted.dims[0] == TD_DYNAMIC)
    wanted.dims[0] = 1;
  fit found = fit_table(&wanted, table->rows, table->columns, type);
  if (found == NO_FIT)
    return refuse_misfit(table, &wanted, err);
  if (found == SEVERAL_FITS)
    return td_fail(err, TD_INVALID,
                   "the file cannot tell the sizes of %s; give --input_valid_shape",
                   td_type_text(&wanted).text);
  return td_type_is_static(&wanted) || check_one_meaning(table, is_table, &wanted, err);
}

static bool read_table(td_bytes bytes, bool is_table, const td_type *wanted, td_tensor *tensor,
                       td_error *err) {
  const char *text = td_text_start(bytes.data, bytes.size, err);
  td_text_table table;
  td_type type;
  return text && td_text_table_read(text, &table, err) &&
         find_shape(&table, is_table, *wanted, &type, err) && td_type_check(&type, err) &&
         td_tensor_alloc(tensor, &type, err) && td_text_table_store(&table, tensor, err);
}

/* Excel's "Unicode Text" and PowerShell's redirections are UTF-16, with this byte order mark. */
static bool is_utf16(td_bytes bytes) {
  return bytes.size >= 2 && memcmp(bytes.data, "\xFF\xFE", 2) == 0;
}

/* text->size is the room in text->data, and becomes the length. */
static bool convert_utf16(td_bytes bytes, td_bytes *text, td_error *err) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  char *next = text->data;
  size_t room = text->size;
  bool is_open = (intptr_t)converter != -1;
  bool ok = is_open && iconv(converter, &bytes.data, &bytes.size, &next, &room) != (size_t)-1;
  if (is_open)
    iconv_close(converter);
  text->size -= room;
  return ok || td_fail(err, TD_INVALID, "the file cannot be read as UTF-16; save it as UTF-8");
}

bool td_text_tensor_read(td_bytes bytes, bool is_table, const td_type *wanted, td_tensor *tensor,
                         td_error *err) {
  if (!is_utf16(bytes))
    return read_table(bytes, is_table, wanted, tensor, err);
  /* Two bytes become at most three, and a zero must follow them. */
  td_bytes text = {.data = calloc(bytes.size / 2 + 1, 3), .size = bytes.size / 2 * 3};
  if (!text.data)
    return td_out_of_memory(err);
  bool ok = convert_utf16(bytes, &text, err) && read_table(text, is_table, wanted, tensor, err);
  free(text.data);
  return ok;
}

static bool is_line_of_numbers(const char *line) {
  size_t length = strcspn(line, "\r\n");
  return strspn(line, "0123456789+-.eE,;\"[] \t") == length && strcspn(line, "0123456789") < length;
}

bool td_looks_like_text_tensor(td_bytes bytes) {
  const char *end = bytes.data + bytes.size, *last_line = bytes.data;
  for (const char *at = bytes.data; at < end; at++) {
    if (*at == '\r' || *at == '\n') {
      if (at + 1 < end && !iscntrl((unsigned char)at[1]))
        last_line = at + 1;
    } else if (iscntrl((unsigned char)*at) && *at != '\t') {
      return false;
    }
  }
  return strpbrk(bytes.data, ",; \t\n") && is_line_of_numbers(last_line);
}

/* ---- Writing --------------------------------------------------------------------------------- */

static size_t numbers_in_line(const td_tensor *tensor, size_t line_axis) {
  const td_type *type = &tensor->type;
  size_t count = numbers_in_element(type->dtype);
  for (size_t axis = line_axis; axis < (size_t)type->rank; axis++)
    count *= (size_t)type->dims[axis];
  return count;
}

/* A whole number keeps its point, so that readers take the column for floats. Narrow floats are
 * written as the f32 that they equal, as in .npy. */
static void write_float(double value, bool is_double, FILE *out) {
  if (!isfinite(value)) {
    fprintf(out, "%f", isnan(value) ? NAN : value); /* a NaN's sign means nothing */
    return;
  }
  char text[TD_NUMBER_ROOM + 1];
  float single = (float)value;
  char *end =
      is_double ? td_print_float(text, TD_F64, &value) : td_print_float(text, TD_F32, &single);
  *end = '\0';
  fprintf(out, "%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}

void td_text_tensor_write(const td_tensor *tensor, char separator, FILE *out) {
  td_dtype dtype = td_dtype_part(tensor->type.dtype);
  size_t per_line = numbers_in_line(tensor, td_max((size_t)tensor->type.rank, 2) - 1);
  for (size_t i = 0, count = td_tensor_number_count(tensor); i < count; i++) {
    long double value = td_tensor_number(tensor, i);
    if (td_dtype_is(dtype, TD_FLOAT))
      write_float((double)value, dtype == TD_F64, out);
    else
      fprintf(out, "%.0Lf", value);
    fputc((i + 1) % per_line ? separator : '\n', out);
  }
}

void td_text_tensor_dump(const td_tensor *tensor, td_text_format format, FILE *out) {
  size_t per_line = numbers_in_line(tensor, format.line_axis);
  int decimals = td_dtype_is(tensor->type.dtype, TD_INEXACT) ? (int)format.decimals : 0;
  for (size_t i = 0, count = td_tensor_number_count(tensor); i < count; i++)
    fprintf(out, "%.*Lf%c", decimals, td_tensor_number(tensor, i), (i + 1) % per_line ? ' ' : '\n');
}
