/* The container's primitives: bytes, varints and sections, and the checks on them. */
#include <inttypes.h>
#include <string.h>

#include "engine/mlir/bytecode/file.h"
#include "engine/mlir/grammar.h"

enum { PADDING_BYTE = 0xCB, SECTION_IS_ALIGNED = 0x80 };

void *td_malformed(td_decoder *in, const char *format, ...) {
  if (!td_decoder_ok(in))
    return NULL;
  va_list arguments;
  va_start(arguments, format);
  td_error_vset(in->err, TD_INVALID, (td_location){0}, format, arguments);
  va_end(arguments);
  td_error_prefix(in->err, "the bytecode is damaged near byte %td", in->at - in->file->start);
  return NULL;
}

bool td_check_index(td_decoder *in, uint64_t index, size_t count, const char *what) {
  if (index >= count)
    td_malformed(in, "there is no %s %" PRIu64, what, index);
  return td_decoder_ok(in);
}

bool td_check_end(td_decoder *in, const char *what) {
  if (td_bytes_left(in))
    td_malformed(in, "%zu bytes are left over after %s", td_bytes_left(in), what);
  return td_decoder_ok(in);
}

bool td_descend(td_decoder *in) {
  if (!td_decoder_ok(in) ||
      !td_check_nesting(in->module, in->file->depth + 1, (td_location){0}, in->err))
    return false;
  in->file->depth++;
  return true;
}

void td_ascend(td_decoder *in) {
  in->file->depth--;
}

bool td_charge_allowance(td_decoder *in, size_t size) {
  if (size > in->file->allowance)
    td_malformed(in, "it describes far more than a file of its size can hold");
  else
    in->file->allowance -= size;
  return td_decoder_ok(in);
}

/* ---- Bytes and numbers ----------------------------------------------------------------------- */

const unsigned char *td_take_bytes(td_decoder *in, uint64_t count) {
  if (count > td_bytes_left(in))
    td_malformed(in, "it ends too soon: %" PRIu64 " bytes are called for, and %zu are left", count,
                 td_bytes_left(in));
  if (!td_decoder_ok(in))
    return NULL;
  in->at += count;
  return in->at - count;
}

td_file_span td_take_span(td_decoder *in, uint64_t size) {
  const unsigned char *start = td_take_bytes(in, size);
  return start ? (td_file_span){start, size} : (td_file_span){in->at, 0};
}

unsigned td_take_byte(td_decoder *in) {
  const unsigned char *byte = td_take_bytes(in, 1);
  return byte ? *byte : 0;
}

/* The first byte has as many low zero bits as there are further bytes. */
uint64_t td_take_varint(td_decoder *in) {
  unsigned first = td_take_byte(in);
  size_t further = first ? (size_t)__builtin_ctz(first) : sizeof(uint64_t);
  const unsigned char *bytes = td_take_bytes(in, further);
  if (!bytes)
    return 0;
  uint64_t high = 0;
  for (size_t i = 0; i < further; i++)
    high |= (uint64_t)bytes[i] << 8 * i;
  return first ? high << (7 - further) | first >> (further + 1) : high;
}

uint64_t td_take_flagged(td_decoder *in, bool *flag) {
  uint64_t both = td_take_varint(in);
  *flag = both & 1;
  return both >> 1;
}

int64_t td_take_signed(td_decoder *in) {
  bool is_negative;
  uint64_t zigzag = td_take_flagged(in, &is_negative);
  return (int64_t)(is_negative ? ~zigzag : zigzag);
}

double td_take_double(td_decoder *in) {
  int64_t bits = td_take_signed(in);
  return td_load_float(TD_F64, &bits);
}

size_t td_take_count(td_decoder *in) {
  uint64_t count = td_take_varint(in);
  if (count > td_bytes_left(in))
    td_malformed(in, "%" PRIu64 " items cannot fit in %zu bytes", count, td_bytes_left(in));
  return td_decoder_ok(in) ? count : 0;
}

int64_t td_take_size(td_decoder *in) {
  int64_t size = td_take_signed(in);
  if (size == INT64_MIN)
    return TD_DYNAMIC;
  if (size < TD_DYNAMIC)
    td_malformed(in, "a size is negative");
  return size;
}

/* ---- Sections -------------------------------------------------------------------------------- */

void td_take_padding(td_decoder *in, uint64_t alignment) {
  if (__builtin_popcountll(alignment) != 1)
    td_malformed(in, "an alignment is not a power of two");
  while (td_decoder_ok(in) && (uint64_t)(in->at - in->file->start) & (alignment - 1))
    if (td_take_byte(in) != PADDING_BYTE)
      td_malformed(in, "padding is missing");
}

/* section ::= (id | is-aligned) size (alignment padding)? byte* */
td_decoder td_take_section(td_decoder *in, td_section *id) {
  unsigned first = td_take_byte(in), number = first & ~(unsigned)SECTION_IS_ALIGNED;
  uint64_t size = td_take_varint(in);
  if (first & SECTION_IS_ALIGNED)
    td_take_padding(in, td_take_varint(in));
  *id = td_check_index(in, number, TD_SECTION_COUNT, "kind of section") ? number : 0;
  return td_decoder_of(in, td_take_span(in, size));
}
