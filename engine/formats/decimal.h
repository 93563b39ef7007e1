/* Exact conversion between decimal text and numbers, several times as fast as the C library's and
 * independent of the locale. Callable from any thread. */
#ifndef TD_FORMATS_DECIMAL_H
#define TD_FORMATS_DECIMAL_H

#include "engine/base/dtype.h"

/* A number in JSON's grammar: about digits * 10^exponent. */
typedef struct {
  const char *start, *end;
  uint64_t digits; /* the first 19 significant ones */
  int64_t exponent;
  bool negative;
  bool truncated; /* there were more digits than that */
} td_decimal;

/* Reads the number that text starts with, if it does. */
bool td_decimal_scan(const char *text, const char *end, td_decimal *number);

/* Stores the nearest f16, bf16, f32 or f64, ties to even. Fails if that would be infinite. */
bool td_decimal_to_float(const td_decimal *number, td_dtype dtype, void *element);

/* The fast path for the commonest data: reads f32s for as long as each is easy to round and has a
 * comma after it, and moves *text past that. Returns how many it read. */
size_t td_read_f32_run(const char **text, const char *end, float *elements, size_t room);

/* Fails unless the number is whole and within the range of the integer or boolean type. */
bool td_decimal_to_integer(const td_decimal *number, td_dtype dtype, void *element);

/* The printers may write to this many bytes, and return the end of the text. */
enum { TD_NUMBER_ROOM = 48 };

char *td_print_unsigned(char *out, uint64_t value);
char *td_print_signed(char *out, int64_t value);

/* The fewest digits that read back as the same f16, bf16, f32 or f64, and of those the closest.
 * What is not finite becomes a JSON string: "NaN", "Infinity" or "-Infinity". */
char *td_print_float(char *out, td_dtype dtype, const void *element);

#endif
