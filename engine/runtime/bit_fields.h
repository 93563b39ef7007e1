/* How a program's words of packed codes can be put together again from the codes that it unpacks.
 *
 * Programs spell the unpacking in many ways, so this is found from the values instead. Nearly all
 * ways give the codes as [outer, field, inner] for words of [outer, inner], with the fields in some
 * order, and with some constant added to each.
 */
#ifndef TD_RUNTIME_BIT_FIELDS_H
#define TD_RUNTIME_BIT_FIELDS_H

#include "engine/base/tensor.h"

enum { TD_MOST_FIELDS = 16 };

typedef struct {
  size_t words, word_size, inner;
  size_t count, bits; /* of the fields in a word */
  struct {
    uint8_t position;       /* among the codes */
    uint8_t addend;         /* that turns the code back into the field */
  } fields[TD_MOST_FIELDS]; /* the lowest first */
} td_bit_fields;

/* Whether the sizes are such that each word could hold a whole number of nibbles or bytes. */
bool td_could_hold_codes(const td_type *words, const td_type *codes);

/* Succeeds only if td_join_bit_fields would give back every word. Each code is a byte. */
bool td_find_bit_fields(const td_tensor *words, const td_tensor *codes, td_bit_fields *found);

void td_join_bit_fields(const td_bit_fields *layout, const uint8_t *codes, uint8_t *words);

#endif
