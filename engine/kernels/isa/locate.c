/* From indices to offsets, in plain loops that the compiler vectorises. */
#include "engine/kernels/isa/indexing_exports.h"
#include "engine/kernels/isa/simd.h"

TD_INLINE int32_t clamp(int32_t x, int32_t low, int32_t high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

TD_INLINE int32_t saturate(int64_t x) {
  x = x < INT32_MIN ? INT32_MIN : x;
  return (int32_t)(x > INT32_MAX ? INT32_MAX : x);
}

TD_INLINE int32_t saturate_unsigned(uint64_t x) {
  return (int32_t)(x > INT32_MAX ? INT32_MAX : x);
}

TD_INLINE int32_t index_at(td_dtype dtype, const void *from, ptrdiff_t offset) {
  switch (dtype) {
  case TD_U8:
    return ((const uint8_t *)from)[offset];
  case TD_I16:
    return ((const int16_t *)from)[offset];
  case TD_U16:
    return ((const uint16_t *)from)[offset];
  case TD_I32:
    return ((const int32_t *)from)[offset];
  case TD_U32:
    return saturate_unsigned(((const uint32_t *)from)[offset]);
  case TD_I64:
    return saturate(((const int64_t *)from)[offset]);
  case TD_U64:
    return saturate_unsigned(((const uint64_t *)from)[offset]);
  default: /* the other types of one byte hold nothing that i8 cannot */
    return (int32_t)((const int8_t *)from)[offset];
  }
}

TD_INLINE void load_as(td_dtype dtype, int32_t *restrict indices, size_t count,
                       const void *restrict from, const int32_t *restrict offsets) {
  if (offsets)
    for (size_t i = 0; i < count; i++)
      indices[i] = index_at(dtype, from, offsets[i]);
  else
    for (size_t i = 0; i < count; i++)
      indices[i] = index_at(dtype, from, (ptrdiff_t)i);
}

void TD_PER_ISA(td_load_indices)(int32_t *indices, size_t count, td_dtype dtype, const void *from,
                                 const int32_t *offsets) {
  if (dtype == TD_I32)
    load_as(TD_I32, indices, count, from, offsets);
  else if (dtype == TD_I64)
    load_as(TD_I64, indices, count, from, offsets);
  else if (dtype == TD_U8)
    load_as(TD_U8, indices, count, from, offsets);
  else if (dtype == TD_I16)
    load_as(TD_I16, indices, count, from, offsets);
  else if (dtype == TD_U16)
    load_as(TD_U16, indices, count, from, offsets);
  else if (dtype == TD_U32)
    load_as(TD_U32, indices, count, from, offsets);
  else if (dtype == TD_U64)
    load_as(TD_U64, indices, count, from, offsets);
  else
    load_as(TD_I8, indices, count, from, offsets);
}

TD_INLINE bool locate(td_locating call, bool marks) {
  td_index_rule rule = call.rule;
  int32_t lowest = 0;
  for (size_t i = 0; i < call.count; i++) {
    int32_t index = clamp(call.indices[i], rule.least, rule.most);
    index += index < 0 ? rule.wrap : 0;
    int32_t start = clamp(index, 0, rule.highest), offset = call.offsets[i];
    int32_t moved = (int32_t)((uint32_t)offset + (uint32_t)(start * rule.stride));
    if (marks) {
      moved = start != index ? TD_OUTSIDE : moved;
      moved = offset == TD_OUTSIDE ? TD_OUTSIDE : moved;
      lowest = moved < lowest ? moved : lowest;
    }
    call.moved[i] = moved;
  }
  return lowest == TD_OUTSIDE;
}

bool TD_PER_ISA(td_locate)(const td_locating *locating) {
  return locating->marks ? locate(*locating, true) : locate(*locating, false);
}
