/* Copying a strided matrix, by the fastest of several ways that its strides allow. */
#include <string.h>

#include "engine/base/common.h"
#include "engine/base/fill.h"
#include "engine/kernels/shuffle_kernels.h"
#include "engine/runtime/steps/block.h"

enum {
  MOST_PERMUTED_COLUMNS = 4, /* with more, the kernel that transposes squares is faster */
  STRIP_COLUMNS = 1024,      /* whose cache lines last until every row has had its part of them */
  SHORT_ROW_BYTES = 64
};

static void transpose(td_matrix_copy *copy) {
  *copy = (td_matrix_copy){copy->columns, copy->rows,        copy->element_size, copy->to_column,
                           copy->to_row,  copy->from_column, copy->from_row};
}

/* An offset in bytes. */
static inline ptrdiff_t span(size_t count, ptrdiff_t stride, size_t size) {
  return (ptrdiff_t)count * stride * (ptrdiff_t)size;
}

/* ---- Whole rows ------------------------------------------------------------------------------ */

/* Each row is two moves of `half` bytes, which overlap unless it is twice that long. Inlined with
 * each size as a constant. */
static inline __attribute__((always_inline)) void copy_short_rows(td_matrix_copy copy, char *to,
                                                                  const char *from, size_t half) {
  size_t second = copy.columns * copy.element_size - half;
  for (size_t row = 0; row < copy.rows; row++) {
    ptrdiff_t written = span(row, copy.to_row, copy.element_size);
    ptrdiff_t read = span(row, copy.from_row, copy.element_size);
    memcpy(to + written, from + read, half);
    memcpy(to + written + second, from + read + second, half);
  }
}

static void copy_rows(const td_matrix_copy *copy, char *to, const char *from) {
  size_t bytes = copy->columns * copy->element_size;
  if (bytes > SHORT_ROW_BYTES || bytes < 2)
    for (size_t row = 0; row < copy->rows; row++)
      memcpy(to + span(row, copy->to_row, copy->element_size),
             from + span(row, copy->from_row, copy->element_size), bytes);
  else if (bytes > 32)
    copy_short_rows(*copy, to, from, 32);
  else if (bytes > 16)
    copy_short_rows(*copy, to, from, 16);
  else if (bytes > 8)
    copy_short_rows(*copy, to, from, 8);
  else if (bytes > 4)
    copy_short_rows(*copy, to, from, 4);
  else
    copy_short_rows(*copy, to, from, 2);
}

/* ---- Single elements ------------------------------------------------------------------------- */

/* Inlined with each size as a constant, so that an element is one move. */
static inline __attribute__((always_inline)) void copy_elements_of(td_matrix_copy copy, char *to,
                                                                   const char *from, size_t size) {
  for (size_t row = 0; row < copy.rows; row++)
#pragma GCC unroll 4
    for (size_t column = 0; column < copy.columns; column++)
      memcpy(to + span(row, copy.to_row, size) + span(column, copy.to_column, size),
             from + span(row, copy.from_row, size) + span(column, copy.from_column, size), size);
}

static void copy_elements(const td_matrix_copy *copy, char *to, const char *from) {
  size_t size = copy->element_size;
  if (size == 4)
    copy_elements_of(*copy, to, from, 4);
  else if (size == 8)
    copy_elements_of(*copy, to, from, 8);
  else if (size == 2)
    copy_elements_of(*copy, to, from, 2);
  else if (size == 1)
    copy_elements_of(*copy, to, from, 1);
  else
    copy_elements_of(*copy, to, from, size);
}

/* The kernel for this size of element, or NULL. */
static td_shuffle_fn *for_size(td_shuffle_fn *const *kernels, size_t size) {
  for (size_t i = 0; i < TD_SHUFFLED_SIZE_COUNT; i++)
    if (size == (size_t)1 << i)
      return kernels[i];
  return NULL;
}

/* Rows that are written densely, and read from one element or from every few, have kernels. */
static void copy_strip(const td_shuffle_kernels *shuffles, const td_matrix_copy *copy, char *to,
                       const char *from) {
  bool repeats = copy->from_column == 0;
  bool picks = copy->from_column > 1 && copy->from_column <= MOST_PERMUTED_COLUMNS;
  td_shuffle_fn *kernel = for_size(repeats ? shuffles->repeat : shuffles->pick, copy->element_size);
  if (!kernel || copy->to_column != 1 || !(repeats || picks)) {
    copy_elements(copy, to, from);
    return;
  }
  for (size_t row = 0; row < copy->rows; row++)
    kernel(&(td_shuffle){.rows = repeats ? 1 : copy->columns,
                         .columns = repeats ? copy->columns : (size_t)copy->from_column,
                         .out = to + span(row, copy->to_row, copy->element_size),
                         .in = from + span(row, copy->from_row, copy->element_size)});
}

/* Changes *copy. */
static void copy_in_strips(const td_kernels *kernels, td_matrix_copy *copy, char *to,
                           const char *from) {
  if (copy->columns <= MOST_PERMUTED_COLUMNS && copy->rows > copy->columns)
    transpose(copy);
  for (size_t column = 0, end = copy->columns; column < end; column += STRIP_COLUMNS) {
    copy->columns = td_min(end - column, STRIP_COLUMNS);
    copy_strip(kernels->shuffles, copy, to + span(column, copy->to_column, copy->element_size),
               from + span(column, copy->from_column, copy->element_size));
  }
}

/* ---- Choosing -------------------------------------------------------------------------------- */

/* Rows of 2, 4 or 8 bytes that stand whole rows apart are the elements of a single row. */
static bool are_rows_elements(const td_matrix_copy *copy) {
  size_t bytes = copy->columns * copy->element_size;
  ptrdiff_t low_bits = (ptrdiff_t)copy->columns - 1;
  return (bytes == 2 || bytes == 4 || bytes == 8) && copy->to_column == 1 &&
         copy->from_column == 1 && copy->rows > 1 && !((copy->to_row | copy->from_row) & low_bits);
}

static td_matrix_copy as_one_row(const td_matrix_copy *copy) {
  ptrdiff_t columns = (ptrdiff_t)copy->columns;
  return (td_matrix_copy){.rows = 1,
                          .columns = copy->rows,
                          .element_size = copy->columns * copy->element_size,
                          .to_column = columns > 1 ? copy->to_row / columns : copy->to_row,
                          .from_column = columns > 1 ? copy->from_row / columns : copy->from_row};
}

/* The kernel that fills a dense matrix from columns that are dense, or NULL. */
static td_shuffle_fn *choose_interleaver(const td_kernels *kernels, const td_matrix_copy *copy) {
  if (copy->from_row != 1)
    return NULL;
  if (copy->from_column == 0)
    return for_size(kernels->shuffles->repeat, copy->element_size);
  return copy->columns <= MOST_PERMUTED_COLUMNS
             ? for_size(kernels->shuffles->interleave, copy->element_size)
             : NULL;
}

void td_copy_matrix(const td_kernels *kernels, const td_matrix_copy *given, void *to,
                    const void *from) {
  td_matrix_copy copy =
      given->columns == 1 || are_rows_elements(given) ? as_one_row(given) : *given;
  bool fills = copy.to_column == 1 && copy.to_row == (ptrdiff_t)copy.columns && copy.rows > 1;
  td_shuffle_fn *interleaver = fills ? choose_interleaver(kernels, &copy) : NULL;
  size_t row_bytes = copy.columns * copy.element_size;
  if (fills && copy.from_row == 0) {
    copy.rows = 1;
    td_copy_matrix(kernels, &copy, to, from);
    td_repeat_start(to, row_bytes, given->rows * row_bytes);
  } else if (copy.to_column == 1 && copy.from_column == 1) {
    copy_rows(&copy, to, from);
  } else if (interleaver) {
    interleaver(&(td_shuffle){copy.rows, copy.columns, copy.from_column, to, from});
  } else if (copy.element_size == 4 && copy.to_column == 1 && copy.from_row == 1 && copy.rows > 3 &&
             (size_t)copy.from_column > MOST_PERMUTED_COLUMNS) {
    kernels->transpose(to, copy.to_row,
                       &(td_matrix){from, 1, copy.from_column, copy.rows, copy.columns});
  } else {
    copy_in_strips(kernels, &copy, to, from);
  }
}
