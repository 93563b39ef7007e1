/* Guesses a text's separator from its lines of data, and then reads it cell by cell. */
#include "client/text_cells.h"

#include <ctype.h>
#include <string.h>

/* ---- Letters and lines ----------------------------------------------------------------------- */

/* In UTF-8, these three bytes start the signs that come with numbers: the no-break space, the
 * minus, currencies and wide digits. */
bool td_starts_with_letter(const char *text) {
  unsigned char first = (unsigned char)*text;
  return isalpha(first) || first == '_' || (first >= 0xC0 && !strchr("\xC2\xE2\xEF", first));
}

static bool is_blank(char letter) {
  return letter == ' ' || letter == '\t';
}

static bool is_line_end(char letter) {
  return letter == '\0' || letter == '\r' || letter == '\n';
}

/* A comment starts with "# ", as numpy.savetxt writes it. A spreadsheet's #N/A is not one. */
static bool starts_comment(const char *at) {
  return at[0] == '#' && (is_blank(at[1]) || is_line_end(at[1]));
}

static bool is_before_comment(const char *at) {
  return starts_comment(at + strspn(at, " \t"));
}

/* Python's csv module ends lines with CR CR LF on Windows. */
static const char *next_line(const char *at) {
  at += strcspn(at, "\r\n");
  if (strncmp(at, "\r\r\n", 3) == 0)
    return at + 3;
  if (strncmp(at, "\r\n", 2) == 0)
    return at + 2;
  return at + (*at != '\0');
}

/* ---- Finding the separator ------------------------------------------------------------------- */

enum {
  HAS_CONTENT = 1,
  HAS_SEMICOLON = 2,
  HAS_COMMA = 4,
  HAS_LOOSE_COMMA = 8, /* no digit follows, so it is no decimal comma */
  HAS_TAB = 16,
  HAS_INNER_TAB = 32, /* with content on both sides */
  HAS_INNER_SPACE = 64,
};

static unsigned marks_of_blanks(const char *at, size_t length, bool follows_content) {
  bool is_inner = follows_content && !is_line_end(at[length]);
  if (memchr(at, '\t', length))
    return is_inner ? HAS_TAB | HAS_INNER_TAB : HAS_TAB;
  return is_inner ? HAS_INNER_SPACE : 0;
}

static unsigned marks_of_letter(const char *at) {
  if (*at == ',')
    return isdigit((unsigned char)at[1]) ? HAS_COMMA : HAS_COMMA | HAS_LOOSE_COMMA;
  return *at == ';' ? HAS_SEMICOLON : 0;
}

static unsigned marks_of_line(const char *at) {
  unsigned marks = 0;
  bool is_quoted = false;
  while (!is_line_end(*at) && (is_quoted || !is_before_comment(at))) {
    size_t blanks = strspn(at, " \t");
    is_quoted ^= *at == '"';
    if (!is_quoted && blanks)
      marks |= marks_of_blanks(at, blanks, marks & HAS_CONTENT);
    else if (!is_quoted)
      marks |= HAS_CONTENT | marks_of_letter(at);
    at += blanks ? blanks : 1;
  }
  return marks;
}

/* Titles and names may hold any punctuation, so lines that start with a word do not count. The
 * last line always does, since every row may have a label. */
static unsigned marks_of_data(const char *text) {
  unsigned marks = 0, last = 0;
  for (const char *line = text; *line; line = next_line(line)) {
    unsigned own = marks_of_line(line);
    if (own & HAS_CONTENT)
      last = own;
    if (own & HAS_CONTENT && !td_starts_with_letter(line + strspn(line, " \t,;\"")))
      marks |= own;
  }
  return marks | last;
}

static char find_separator(const char *text) {
  static const struct {
    unsigned needed, excluded;
    char separator;
  } rules[] = {
      {HAS_SEMICOLON, 0, ';'}, {HAS_INNER_TAB, HAS_LOOSE_COMMA, '\t'},
      {HAS_COMMA, 0, ','},     {HAS_INNER_SPACE, 0, ' '},
      {HAS_TAB, 0, '\t'},
  };
  unsigned marks = marks_of_data(text);
  for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
    if (marks & rules[i].needed && !(marks & rules[i].excluded))
      return rules[i].separator;
  return ','; /* there is one column */
}

td_cell_cursor td_cells_start(const char *text) {
  return (td_cell_cursor){text, .separator = find_separator(text)};
}

/* ---- Rows and cells -------------------------------------------------------------------------- */

static const char *skip_padding(const td_cell_cursor *cursor, const char *at) {
  return at + strspn(at, cursor->separator == '\t' ? " " : " \t");
}

static bool ends_cell(const td_cell_cursor *cursor, const char *at) {
  if (cursor->separator == ' ' && is_blank(*at))
    return true;
  return *at == cursor->separator || is_line_end(*at) || starts_comment(at);
}

/* Between quotes anything may stand, and two quotes stand for one. */
static bool take_quoted(td_cell_cursor *cursor, td_cell *cell) {
  if (*cursor->at != '"')
    return false;
  const char *start = cursor->at + 1, *end = strchr(start, '"');
  while (end && end[1] == '"')
    end = strchr(end + 2, '"');
  if (!end || !(ends_cell(cursor, end + 1) || ends_cell(cursor, skip_padding(cursor, end + 1))))
    return false;
  for (const char *at = start; at < end; at++)
    cursor->line += *at == '\n';
  start += strspn(start, " \t");
  *cell = (td_cell){start, (size_t)(end - start)};
  cursor->at = end + 1;
  return true;
}

static void take_plain(td_cell_cursor *cursor, td_cell *cell) {
  const char *start = cursor->at;
  while (!ends_cell(cursor, cursor->at))
    cursor->at++;
  *cell = (td_cell){start, (size_t)(cursor->at - start)};
}

bool td_next_cell(td_cell_cursor *cursor, td_cell *cell) {
  if (!cursor->has_cell)
    return false;
  cursor->at = skip_padding(cursor, cursor->at);
  if (!take_quoted(cursor, cell))
    take_plain(cursor, cell);
  while (cell->length > 0 && is_blank(cell->text[cell->length - 1]))
    cell->length--;

  const char *next = skip_padding(cursor, cursor->at);
  bool is_separator = *next == cursor->separator;
  cursor->has_cell = !is_line_end(*next) && !starts_comment(next);
  cursor->at = next + is_separator;
  return true;
}

bool td_next_row(td_cell_cursor *cursor) {
  td_cell unread;
  while (td_next_cell(cursor, &unread))
    continue;
  do {
    if (cursor->line++ > 0)
      cursor->at = next_line(cursor->at);
  } while (is_before_comment(cursor->at));
  cursor->has_cell = !is_line_end(*skip_padding(cursor, cursor->at));
  return *cursor->at != '\0';
}
