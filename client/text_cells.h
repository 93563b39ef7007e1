/* Splits text into rows and cells, as CSV files, tab-separated files and numpy.savetxt have them.
 * Nothing is allocated: cells point into the text. */
#ifndef TD_CLIENT_TEXT_CELLS_H
#define TD_CLIENT_TEXT_CELLS_H

#include <stdbool.h>
#include <stddef.h>

/* Without the spaces and quotes around it. */
typedef struct {
  const char *text;
  size_t length;
} td_cell;

/* A place in the text. A copy goes on from the same place. */
typedef struct {
  const char *at;
  size_t line;    /* from 1; 0 before the first row */
  char separator; /* ',', ';', '\t', or ' ' for any run of spaces */
  bool has_cell;  /* the row has another one */
} td_cell_cursor;

/* A cursor before the first row of text, which ends with a zero byte. The separator is guessed from
 * the text. */
td_cell_cursor td_cells_start(const char *text);

/* Each returns false at the end. A blank line is a row without cells. A comment is no row. */
bool td_next_row(td_cell_cursor *cursor);
bool td_next_cell(td_cell_cursor *cursor, td_cell *cell);

/* Whether text starts as a word does, in any script, and not as a number, sign or symbol. */
bool td_starts_with_letter(const char *text);

#endif
