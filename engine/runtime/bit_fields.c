#include "engine/runtime/bit_fields.h"

#include <string.h>

#include "engine/base/dtype.h"

bool td_could_hold_codes(const td_type *words, const td_type *codes) {
  size_t count = td_type_elements(codes), size = td_type_bytes(words);
  return td_dtype_is(words->dtype, TD_INTEGER) && (count == size || count == 2 * size);
}

/* Where a field lies in its word, whose lowest byte comes first. */
typedef struct {
  size_t byte;
  unsigned shift, mask;
} field_place;

static field_place place_of(const td_bit_fields *layout, size_t field) {
  return (field_place){field * layout->bits / 8, field * layout->bits % 8,
                       (1U << layout->bits) - 1};
}

/* Takes the addend from the first word, and tries it on them all. */
static bool try_position(td_bit_fields *layout, size_t field, size_t position, const uint8_t *words,
                         const uint8_t *codes) {
  field_place at = place_of(layout, field);
  size_t inner = layout->inner, size = layout->word_size;
  words += at.byte;
  codes += position * inner;
  uint8_t addend = (uint8_t)((*words >> at.shift) - *codes);
  for (size_t first = 0; first < layout->words; first += inner, codes += layout->count * inner)
    for (size_t i = 0; i < inner; i++)
      if (((words[(first + i) * size] >> at.shift) ^ (codes[i] + addend)) & at.mask)
        return false;
  layout->fields[field].position = (uint8_t)position;
  layout->fields[field].addend = addend;
  return true;
}

static bool place_all_fields(td_bit_fields *layout, const uint8_t *words, const uint8_t *codes) {
  for (size_t field = 0; field < layout->count; field++) {
    size_t position = 0;
    while (position < layout->count && !try_position(layout, field, position, words, codes))
      position++;
    if (position == layout->count)
      return false;
  }
  return true;
}

bool td_find_bit_fields(const td_tensor *words, const td_tensor *codes, td_bit_fields *found) {
  *found = (td_bit_fields){.words = td_type_elements(&words->type),
                           .word_size = td_dtype_size(words->type.dtype)};
  found->count = td_type_elements(&codes->type) / found->words;
  found->bits = 8 * found->word_size / found->count;
  size_t trailing = 1;
  for (int axis = codes->type.rank; axis-- > 0;) {
    trailing *= (size_t)codes->type.dims[axis];
    found->inner = trailing / found->count;
    if (trailing % found->count == 0 && place_all_fields(found, words->data, codes->data))
      return true;
  }
  return false;
}

void td_join_bit_fields(const td_bit_fields *layout, const uint8_t *codes, uint8_t *words) {
  size_t inner = layout->inner, size = layout->word_size;
  memset(words, 0, layout->words * size);
  for (size_t field = 0; field < layout->count; field++) {
    field_place at = place_of(layout, field);
    const uint8_t *run = codes + layout->fields[field].position * inner;
    uint8_t addend = layout->fields[field].addend;
    for (size_t first = 0; first < layout->words; first += inner, run += layout->count * inner)
      for (size_t i = 0; i < inner; i++)
        words[(first + i) * size + at.byte] |= (uint8_t)(((run[i] + addend) & at.mask) << at.shift);
  }
}
