/* MLIR text, with a mutator that knows its tokens. */
#include <ctype.h>
#include <string.h>

#include "engine/mlir/ir.h"
#include "tests/fuzz/programs.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  try_program(bytes, size);
  return 0;
}

/* ---- Mutation ---------------------------------------------------------------------------------
 *
 * Changing bytes nearly always makes a syntax error. Changing a number, a value or a type, in one
 * place or in all, makes a program that reaches the lowering with something awkward in it. */

typedef struct {
  const char *start;
  size_t length;
} token;

static const char *const numbers[] = {"0",
                                      "1",
                                      "2",
                                      "3",
                                      "-1",
                                      "-2",
                                      "17",
                                      "?",
                                      "2147483648",
                                      "281474976710656",
                                      "9223372036854775807",
                                      "-9223372036854775808"};

static const char *const element_types[] = {"i1",
                                            "i2",
                                            "ui4",
                                            "i8",
                                            "i32",
                                            "ui64",
                                            "index",
                                            "bf16",
                                            "f32",
                                            "f64",
                                            "f6E2M3FN",
                                            "f8E8M0FNU",
                                            "complex<f32>",
                                            "1xf32",
                                            "0xi32",
                                            "?xf32",
                                            "!quant.uniform<i8:f32, 0.5>"};

static size_t pick(unsigned *seed, size_t count) {
  return (size_t)rand_r(seed) % count;
}

static token pick_of(unsigned *seed, const char *const *choices, size_t count) {
  const char *choice = choices[pick(seed, count)];
  return (token){choice, strlen(choice)};
}

/* Digits, a word, or one other character. An 'x' after a size counts as one of those. */
static token token_at(const char *at, const char *end, token previous) {
  token found = {at, 1};
  bool is_number = isdigit((unsigned char)*at);
  bool follows_size =
      previous.length && (isdigit((unsigned char)*previous.start) || *previous.start == '?');
  if (!is_number && ((*at == 'x' && follows_size) || (!isalpha((unsigned char)*at) && *at != '%')))
    return found;
  for (at++; at < end; at++, found.length++)
    if (is_number ? !isdigit((unsigned char)*at)
                  : !isalnum((unsigned char)*at) && *at != '_' && *at != '.')
      break;
  return found;
}

/* A random number, value or word. With a model, one that starts as it does. */
static token pick_token(unsigned *seed, const char *text, size_t size, token model) {
  token chosen = model, each = {text, 0};
  for (size_t seen = 0; each.start + each.length < text + size;) {
    each = token_at(each.start + each.length, text + size, each);
    bool fits = model.length ? *each.start == *model.start
                             : each.length > 1 || isdigit((unsigned char)*each.start);
    if (fits && pick(seed, ++seen) == 0)
      chosen = each;
  }
  return chosen;
}

static token pick_replacement(unsigned *seed, const char *text, size_t size, token old) {
  td_dtype dtype;
  if (isdigit((unsigned char)*old.start))
    return pick_of(seed, numbers, TD_COUNT_OF(numbers));
  if (td_scalar_named(old.start, old.length, &dtype))
    return pick_of(seed, element_types, TD_COUNT_OF(element_types));
  return pick_token(seed, text, size, old);
}

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t max_size, unsigned seed);

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t max_size, unsigned seed) {
  char *text = pick(&seed, 4) ? malloc(size + 1) : NULL;
  token old = text ? pick_token(&seed, memcpy(text, bytes, size), size, (token){0}) : (token){0};
  if (!old.length) {
    free(text);
    return LLVMFuzzerMutate(bytes, size, max_size);
  }
  token new = pick_replacement(&seed, text, size, old);
  bool everywhere = pick(&seed, 2);
  size_t written = 0;
  for (token each = {text, 0}; each.start + each.length < text + size;) {
    each = token_at(each.start + each.length, text + size, each);
    bool is_same = each.length == old.length && memcmp(each.start, old.start, old.length) == 0;
    bool is_replaced = everywhere ? is_same : each.start == old.start;
    token output = is_replaced ? new : each;
    size_t length = td_min(output.length, max_size - written);
    memcpy(bytes + written, output.start, length);
    written += length;
  }
  free(text);
  return written;
}
