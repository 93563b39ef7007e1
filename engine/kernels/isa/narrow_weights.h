/* Widening weights in registers. All kernels do it here, so all see the same f32 weights. */
#ifndef TD_KERNELS_ISA_NARROW_WEIGHTS_H
#define TD_KERNELS_ISA_NARROW_WEIGHTS_H

#include "engine/kernels/code_format.h"
#include "engine/kernels/isa/narrow_floats.h"

#define TD_FOR_EACH_VECTOR(count) TD_UNROLL for (size_t vector = 0; vector < (count); vector++)

/* ---- Floats ---------------------------------------------------------------------------------- */

/* The three types here are f32, f16 and bf16. */
TD_INLINE size_t td_float_size(td_dtype dtype) {
  return dtype == TD_F32 ? sizeof(float) : sizeof(uint16_t);
}

/* From the first lanes of that type. */
TD_INLINE td_vec td_widen_floats(td_bits x, td_dtype dtype) {
  if (dtype == TD_F32)
    return (td_vec)x;
  if (dtype == TD_BF16)
    return (td_vec)(td_extend(x, 2, 4, false) << 16);
#ifdef TD_HAS_F16_CONVERSIONS
  return td_f16_to_f32(x);
#else
  return td_decode_narrow(td_extend(x, 2, 4, false), TD_NARROW_FORMAT(5, 10, 15, IEEE));
#endif
}

TD_INLINE td_vec td_load_floats(const char *row, size_t vector, td_dtype dtype) {
  size_t size = TD_LANES * td_float_size(dtype);
  return td_widen_floats(td_load_low(row + vector * size, size), dtype);
}

TD_INLINE td_vec td_round_like_f16(td_vec x) {
#ifdef TD_HAS_F16_CONVERSIONS
  return td_f16_to_f32(td_f32_to_f16(x));
#else
  td_narrow_format f16 = TD_NARROW_FORMAT(5, 10, 15, IEEE);
  return td_decode_narrow((td_bits)td_encode_narrow(x, f16), f16);
#endif
}

/* ---- Codes ----------------------------------------------------------------------------------- */

typedef td_vec td_panel_row[TD_PANEL_VECTORS];

/* A place in a panel of codes. */
typedef struct {
  const char *group;
  size_t term; /* within that group */
} td_code_cursor;

TD_INLINE td_code_cursor td_first_code(const td_narrow_block *block) {
  const td_code_format *format = block->format;
  size_t group = td_quotient(block->first_term, format->group_terms);
  return (td_code_cursor){block->panel + group * td_group_size(format) * block->width,
                          block->first_term - group * format->group_terms};
}

/* It may move to the end of its group, but no further. */
TD_INLINE void td_skip_codes(const td_narrow_block *block, td_code_cursor *cursor, size_t terms) {
  cursor->term += terms;
  if (cursor->term == block->format->group_terms)
    *cursor = (td_code_cursor){cursor->group + td_group_size(block->format) * block->width, 0};
}

TD_INLINE void td_load_parameter(const td_narrow_block *block, const char *group,
                                 td_code_stage stage, td_panel_row values) {
  const td_code_parameter *parameter = &block->format->parameters[stage];
  const char *row = group + parameter->offset * block->width;
  if (!parameter->is_present) {
    TD_FOR_EACH_VECTOR(TD_PANEL_VECTORS) values[vector] = td_splat(stage == TD_SCALE);
  } else if (parameter->stored_as == TD_F32) {
    TD_FOR_EACH_VECTOR(TD_PANEL_VECTORS) values[vector] = td_load_floats(row, vector, TD_F32);
  } else if (parameter->stored_as == TD_F16) {
    TD_FOR_EACH_VECTOR(TD_PANEL_VECTORS) values[vector] = td_load_floats(row, vector, TD_F16);
  } else {
    TD_FOR_EACH_VECTOR(TD_PANEL_VECTORS) values[vector] = td_load_floats(row, vector, TD_BF16);
  }
}

/* The float whose bits from `place` up count as a whole number. */
TD_INLINE float td_code_bias(size_t place) {
  return (float)(1U << (23 - place));
}

/* That bias plus a field of each word. Unlike a conversion, this can run on any vector port. */
TD_INLINE td_vec td_biased_field(td_bits words, size_t place, size_t bits) {
  return (td_vec)((words & ((1U << bits) - 1) << place) | (td_bits)td_splat(td_code_bias(place)));
}

/* What turns one group's codes into weights. */
typedef struct {
  td_panel_row offsets; /* from a biased field to its code, less the zero point if that is whole */
  td_panel_row parameters[TD_STAGE_COUNT];
} td_group_header;

TD_INLINE void td_find_offsets(const td_code_format *format, td_group_header *header,
                               size_t vectors) {
  TD_FOR_EACH_VECTOR(vectors) {
    header->offsets[vector] = td_splat(td_code_bias(0) - format->lowest);
    if (format->has_whole_zeros)
      header->offsets[vector] += header->parameters[TD_ZERO_POINT][vector];
  }
}

TD_INLINE void td_load_header(const td_narrow_block *block, const char *group,
                              td_group_header *header) {
  TD_UNROLL
  for (td_code_stage stage = 0; stage < TD_STAGE_COUNT; stage++)
    td_load_parameter(block, group, stage, header->parameters[stage]);
  td_find_offsets(block->format, header, TD_PANEL_VECTORS);
}

/* A lookup keeps them, and a product takes them as zero. */
typedef enum { TD_KEEP_SUBNORMALS, TD_IGNORE_SUBNORMALS } td_subnormal_weights;

/* Parameters are bounded, so there is no NaN to keep, and nothing overflows. Veltkamp's splitting
 * rounds ties to even in half the instructions, but leaves subnormals too many digits. */
TD_INLINE td_vec td_round_like_bf16(td_vec x, td_subnormal_weights subnormals) {
  if (subnormals == TD_KEEP_SUBNORMALS)
    return (td_vec)(td_round_off((td_bits)x, 16) << 16);
  td_vec large = x * (0x1p16F + 1);
  return large - (large - x);
}

TD_INLINE void td_round_stage(const td_code_parameter *stage, td_vec *weights, size_t vectors,
                              td_subnormal_weights subnormals) {
  if (stage->rounds_to == TD_BF16) {
    TD_FOR_EACH_VECTOR(vectors) weights[vector] = td_round_like_bf16(weights[vector], subnormals);
  } else if (stage->rounds_to == TD_F16) {
    TD_FOR_EACH_VECTOR(vectors) weights[vector] = td_round_like_f16(weights[vector]);
  }
}

/* The very weights that the program computes, from codes in the low bits of each lane. */
TD_INLINE void td_dequantise_codes(const td_code_format *format, const td_group_header *header,
                                   const td_bits *codes, td_vec *weights, size_t vectors,
                                   td_subnormal_weights subnormals) {
  TD_FOR_EACH_VECTOR(vectors)
  weights[vector] = td_biased_field(codes[vector], 0, format->bits) - header->offsets[vector];
  if (!format->has_whole_zeros) {
    TD_FOR_EACH_VECTOR(vectors) weights[vector] -= header->parameters[TD_ZERO_POINT][vector];
    td_round_stage(&format->parameters[TD_ZERO_POINT], weights, vectors, subnormals);
  }
  TD_FOR_EACH_VECTOR(vectors) weights[vector] *= header->parameters[TD_SCALE][vector];
  td_round_stage(&format->parameters[TD_SCALE], weights, vectors, subnormals);
  if (format->parameters[TD_MINIMUM].is_present) {
    TD_FOR_EACH_VECTOR(vectors) weights[vector] += header->parameters[TD_MINIMUM][vector];
    td_round_stage(&format->parameters[TD_MINIMUM], weights, vectors, subnormals);
  }
}

/* The same for one term of a group, in all columns. */
TD_INLINE void td_dequantise_term(const td_narrow_block *block, const td_group_header *header,
                                  const char *group, size_t term, td_panel_row weights) {
  const td_code_format *format = block->format;
  const char *words = group + td_word_offset(format, term) * block->width;
  uint32_t shift = term * format->bits % TD_WORD_BITS;
  td_bits codes[TD_PANEL_VECTORS];
  TD_FOR_EACH_VECTOR(TD_PANEL_VECTORS)
  codes[vector] = (td_bits)td_load(words + vector * TD_VECTOR_BYTES) >> ((td_bits){0} + shift);
  td_dequantise_codes(format, header, codes, weights, TD_PANEL_VECTORS, TD_IGNORE_SUBNORMALS);
}

#endif
