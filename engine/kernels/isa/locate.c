/* From indices to offsets. */
#include "engine/kernels/isa/indexing_exports.h"
#include "engine/kernels/isa/simd.h"

/* ---- Loading --------------------------------------------------------------------------------- */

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

TD_INLINE void load_vector(td_dtype dtype, int32_t *restrict indices, const void *restrict from,
                           ptrdiff_t offset) {
  TD_AS_VECTORS
  for (int lane = 0; lane < TD_LANES; lane++)
    indices[lane] = index_at(dtype, from, offset + lane);
}

/* A run's last vector may overlap the one before, here and in the next function. */
TD_INLINE void load_consecutive(td_dtype dtype, td_index_load load) {
  size_t last = load.width - TD_LANES;
  for (size_t run = 0; run < load.count; run += load.width) {
    ptrdiff_t offset = load.offsets[run];
    for (size_t i = 0; i < last; i += TD_LANES)
      load_vector(dtype, load.indices + run + i, load.from, offset + (ptrdiff_t)i);
    load_vector(dtype, load.indices + run + last, load.from, offset + (ptrdiff_t)last);
  }
}

static void load_repeated(td_index_load load) {
  size_t last = load.width - TD_LANES;
  for (size_t run = 0; run < load.count; run += load.width) {
    td_mask index = (td_mask){0} + index_at(load.dtype, load.from, load.offsets[run]);
    for (size_t i = 0; i < last; i += TD_LANES)
      td_store(load.indices + run + i, (td_vec)index);
    td_store(load.indices + run + last, (td_vec)index);
  }
}

TD_INLINE void load_as(td_dtype dtype, td_index_load load) {
  if (load.width >= TD_LANES) {
    load_consecutive(dtype, load);
    return;
  }
#pragma GCC unroll 4
  for (size_t i = 0; i < load.count; i++)
    load.indices[i] = index_at(dtype, load.from, load.offsets[i]);
}

void TD_PER_ISA(td_load_indices)(const td_index_load *load) {
  if (load->is_repeated && load->width >= TD_LANES)
    load_repeated(*load);
  else if (load->dtype == TD_I32)
    load_as(TD_I32, *load);
  else if (load->dtype == TD_I64)
    load_as(TD_I64, *load);
  else if (load->dtype == TD_U8)
    load_as(TD_U8, *load);
  else if (load->dtype == TD_I16)
    load_as(TD_I16, *load);
  else if (load->dtype == TD_U16)
    load_as(TD_U16, *load);
  else if (load->dtype == TD_U32)
    load_as(TD_U32, *load);
  else if (load->dtype == TD_U64)
    load_as(TD_U64, *load);
  else
    load_as(TD_I8, *load);
}

/* ---- Locating -------------------------------------------------------------------------------- */

/* Written by lanes, since C has no operator for it. Each line compiles to one instruction. */
TD_INLINE td_mask clamp(td_mask x, td_mask low, td_mask high) {
  for (int lane = 0; lane < TD_LANES; lane++)
    x[lane] = x[lane] < low[lane] ? low[lane] : x[lane];
  for (int lane = 0; lane < TD_LANES; lane++)
    x[lane] = x[lane] > high[lane] ? high[lane] : x[lane];
  return x;
}

/* Returns a mask of the lanes that it marks. */
TD_INLINE td_mask locate_lanes(const td_locating *call, size_t first, size_t lanes, bool marks) {
  const td_index_rule *rule = &call->rule;
  td_mask zero = {0};
  td_mask offset = (td_mask)td_load_n(call->offsets + first, lanes);
  td_mask index = (td_mask)td_load_n(call->indices + first, lanes);
  __builtin_prefetch(call->indices + first + call->count); /* where the next call may read */
  index = clamp(index, zero + rule->least, zero + rule->most);
  index += index >> 31 & rule->wrap;
  td_mask start = clamp(index, zero, zero + rule->highest);
  td_vec moved = (td_vec)((td_bits)offset + (td_bits)(start * rule->stride));
  td_mask is_outside = marks ? (start != index) | (offset == TD_OUTSIDE) : zero;
  td_store_n(call->moved + first, td_select(is_outside, (td_vec)(zero + TD_OUTSIDE), moved), lanes);
  return is_outside & ((td_mask){TD_LANE_NUMBERS} < (int32_t)lanes);
}

TD_INLINE bool locate(td_locating call, bool marks) {
  td_mask marked = {0};
  size_t first = 0;
  for (; call.count - first >= TD_LANES; first += TD_LANES)
    marked |= locate_lanes(&call, first, TD_LANES, marks);
  if (first < call.count)
    marked |= locate_lanes(&call, first, call.count - first, marks);
  int32_t any = 0;
  for (int lane = 0; lane < TD_LANES; lane++)
    any |= marked[lane];
  return any != 0;
}

bool TD_PER_ISA(td_locate)(const td_locating *locating) {
  return locating->marks ? locate(*locating, true) : locate(*locating, false);
}
