/* Ranks known words by their edit distance from a mistyped one. */
#include "engine/base/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "engine/base/common.h"

enum { LONGEST_WORD = 127, SHORTEST_FRAGMENT = 4 };

static int folded(char letter) {
  return letter == '-' ? '_' : tolower((unsigned char)letter);
}

/* Levenshtein's distance, in which swapping two neighbours also counts as one edit. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
  size_t rows[3][LONGEST_WORD + 1] = {0};
  for (size_t j = 0; j <= b_length; j++)
    rows[0][j] = j;
  for (size_t i = 1; i <= a_length; i++) {
    size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
    row[0] = i;
    for (size_t j = 1; j <= b_length; j++) {
      size_t replaced = above[j - 1] + (folded(a[i - 1]) != folded(b[j - 1]));
      row[j] = td_min(replaced, td_min(above[j], row[j - 1]) + 1);
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = td_min(row[j], two_above[j - 2] + 1);
    }
  }
  return rows[a_length % 3][b_length];
}

void td_suggestion_offer(td_suggestion *suggestion, const char *known) {
  const char *typed = suggestion->typed;
  size_t typed_length = strlen(typed), known_length = strlen(known);
  if (typed_length > LONGEST_WORD || known_length > LONGEST_WORD)
    return;
  size_t distance = edit_distance(typed, typed_length, known, known_length);
  bool is_fragment = td_min(typed_length, known_length) >= SHORTEST_FRAGMENT &&
                     (strstr(known, typed) || strstr(typed, known));
  bool is_near = distance <= td_max(td_max(typed_length, known_length) / 3, 1) || is_fragment;
  if (is_near && (!suggestion->best || distance < suggestion->distance)) {
    suggestion->best = known;
    suggestion->distance = distance;
  }
}
