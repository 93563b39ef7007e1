#include "model_store/config/resemblance.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/base/suggest.h"

/* What each kind of likeness adds to the score of a pair of names. */
enum { SAME_NUMBER = 1, SAME_SPELLING = 1, NEAR_WORD = 2, SAME_WORD = 4, SAME_ENDING = 8 };

enum { SHORTEST_NEAR_WORD = 3, NO_NUMBER = -1 };

/* Letters in lower case, and the number that follows them: "Dense_0" is {"dense", 0}. */
typedef struct {
  const char *text;
  size_t length;
  long number;
  bool is_generic; /* such as "input", which says nothing of which tensor is meant */
} name_word;

typedef struct {
  const char *text; /* NULL if there is no name */
  TD_LIST(name_word) words;
} parsed_name;

/* ---- Words ----------------------------------------------------------------------------------- */

static bool is_letter(char c) {
  return isalpha((unsigned char)c) || (unsigned char)c >= 0x80;
}

static bool is_digit(char c) {
  return isdigit((unsigned char)c);
}

static const char *skip_separators(const char *text) {
  while (*text && !is_letter(*text) && !is_digit(*text))
    text++;
  return text;
}

/* A capital after a small letter starts a word, as in "startLogits". */
static size_t word_length(const char *text) {
  size_t length = 0;
  while (is_letter(text[length])) {
    length++;
    if (islower((unsigned char)text[length - 1]) && isupper((unsigned char)text[length]))
      break;
  }
  return length;
}

static bool is_generic(const char *text) {
  static const char *const generic[] = {"",    "arg",    "args",    "in",     "input",  "inputs",
                                        "out", "output", "outputs", "result", "results"};
  for (size_t i = 0; i < TD_COUNT_OF(generic); i++)
    if (strcmp(text, generic[i]) == 0)
      return true;
  return false;
}

static bool parse_name(const char *text, td_arena *arena, parsed_name *name, td_error *err) {
  name->text = text;
  for (text = skip_separators(text ? text : ""); *text; text = skip_separators(text)) {
    size_t length = word_length(text);
    char *lowered = td_arena_copy(arena, text, length, err);
    if (!lowered)
      return false;
    for (size_t i = 0; i < length; i++)
      lowered[i] = (char)tolower((unsigned char)lowered[i]);
    name_word found = {lowered, length, NO_NUMBER, is_generic(lowered)};
    text = skip_separators(text + length);
    if (is_digit(*text))
      found.number = strtol(text, NULL, 10);
    text += strspn(text, "0123456789");
    if (!TD_PUSH(arena, &name->words, found, err))
      return false;
  }
  return true;
}

/* ---- Scores ---------------------------------------------------------------------------------- */

static bool starts_or_ends_with(const name_word *whole, const name_word *part) {
  return whole->length > part->length &&
         (memcmp(whole->text, part->text, part->length) == 0 ||
          strcmp(whole->text + whole->length - part->length, part->text) == 0);
}

/* A typing mistake, a shortening, or words run together. */
static bool are_near(const name_word *a, const name_word *b) {
  if (td_min(a->length, b->length) < SHORTEST_NEAR_WORD)
    return false;
  /* This spares most pairs in a long list the edit distance. */
  if (a->text[0] != b->text[0] && a->text[a->length - 1] != b->text[b->length - 1])
    return false;
  td_suggestion suggestion = {.typed = a->text};
  td_suggestion_offer(&suggestion, b->text);
  return suggestion.best || starts_or_ends_with(a, b) || starts_or_ends_with(b, a);
}

static size_t score_words(const name_word *given, const name_word *own) {
  bool is_same = own->length > 0 && strcmp(given->text, own->text) == 0;
  if (!is_same && !are_near(given, own))
    return 0;
  size_t score = own->number != NO_NUMBER && own->number == given->number ? SAME_NUMBER : 0;
  if (own->is_generic)
    return score;
  return score + (is_same ? SAME_WORD : NEAR_WORD);
}

/* Whether given is own, or own without leading parts such as "result.". */
static bool has_same_ending(const char *given, const char *own) {
  size_t length = strlen(given), own_length = strlen(own);
  if (length > own_length)
    return false;
  const char *ending = own + own_length - length;
  return (ending == own || ending[-1] == '.') && strcasecmp(ending, given) == 0;
}

static size_t count_telling_words(const parsed_name *name) {
  size_t count = 0;
  for (size_t i = 0; i < name->words.count; i++)
    count += !name->words.items[i].is_generic;
  return count;
}

static size_t score_names(const parsed_name *given, const parsed_name *own) {
  if (!given->text)
    return 0;
  size_t score = has_same_ending(given->text, own->text) ? SAME_ENDING : 0;
  score += strcmp(given->text, own->text) == 0 ? SAME_SPELLING : 0;
  for (size_t i = 0; i < own->words.count; i++) {
    size_t best = 0;
    for (size_t j = 0; j < given->words.count; j++)
      best = td_max(best, score_words(&given->words.items[j], &own->words.items[i]));
    score += best;
  }
  /* One near word in a long name is chance, as with "tokens" and "token_type_ids". */
  return score >= td_min(count_telling_words(own), SAME_WORD) ? score : 0;
}

/* ---- Lists ----------------------------------------------------------------------------------- */

/* Whether the names are one word, numbered upwards from first. */
static bool counts_from(const parsed_name *names, size_t count, size_t first) {
  for (size_t i = 0; i < count; i++) {
    const name_word *only = names[i].words.items;
    if (names[i].words.count != 1 || only->number != (long)(first + i) ||
        strcmp(only->text, names[0].words.items->text) != 0)
      return false;
  }
  return true;
}

/* The position that the name at `position` looks meant for. */
static size_t find_meant(const parsed_name *given, const parsed_name *own, size_t count,
                         size_t position) {
  size_t meant = position, best = score_names(&given[position], &own[position]);
  for (size_t i = 0; given[position].text && i < count; i++) {
    size_t score = score_names(&given[position], &own[i]);
    if (score > best && score > score_names(&given[i], &own[i])) {
      best = score;
      meant = i;
    }
  }
  return meant;
}

bool td_check_positions(const char *const *names, const td_tensor_info *tensors, size_t count,
                        const char *role, const char *advice, td_error *err) {
  td_arena arena = {0};
  parsed_name *given = TD_NEW(&arena, parsed_name, count, err);
  parsed_name *own = TD_NEW(&arena, parsed_name, count, err);
  bool ok = given && own;
  for (size_t i = 0; ok && i < count; i++)
    ok = parse_name(names[i], &arena, &given[i], err) &&
         parse_name(tensors[i].name, &arena, &own[i], err);
  bool is_renumbered = ok && counts_from(own, count, 0) && counts_from(given, count, 1);
  for (size_t i = 0; ok && !is_renumbered && i < count; i++) {
    size_t meant = find_meant(given, own, count, i);
    if (meant != i)
      ok = td_fail(err, TD_INVALID,
                   "'%s' resembles the program's %s '%s', but its position in the list is that of "
                   "'%s', so tensors would be swapped; %s",
                   names[i], role, tensors[meant].name, tensors[i].name, advice);
  }
  td_arena_free(&arena);
  return ok;
}
