/* Widening weights into memory: a block of a panel for many rows to share, or a column to look up.
 */
#include "engine/kernels/isa/narrow_weights.h"
#include "engine/kernels/isa/product_exports.h"

TD_INLINE void widen_floats(float *out, const td_narrow_block *block, td_dtype dtype) {
  const char *first = block->panel + block->first_term * block->width * td_float_size(dtype);
  size_t vectors = block->terms * block->width / TD_LANES;
  for (size_t vector = 0; vector < vectors; vector++)
    td_store(out + vector * TD_LANES, td_load_floats(first, vector, dtype));
}

void TD_PER_ISA(td_widen_f16)(float *out, const td_narrow_block *block) {
  widen_floats(out, block, TD_F16);
}

void TD_PER_ISA(td_widen_bf16)(float *out, const td_narrow_block *block) {
  widen_floats(out, block, TD_BF16);
}

TD_INLINE void widen_codes(float *out, td_narrow_block block, td_code_format format) {
  block.format = &format;
  td_code_cursor next = td_first_code(&block);
  for (size_t left = block.terms; left > 0;) {
    size_t terms = td_min(left, format.group_terms - next.term);
    td_group_header header;
    td_load_header(&block, next.group, &header);
    for (size_t term = next.term; term < next.term + terms; term++, out += block.width) {
      td_panel_row weights;
      td_dequantise_term(&block, &header, next.group, term, weights);
      TD_FOR_EACH_VECTOR(TD_PANEL_VECTORS) {
        if (vector * TD_LANES < block.width)
          td_store(out + vector * TD_LANES, weights[vector]);
      }
    }
    td_skip_codes(&block, &next, terms);
    left -= terms;
  }
}

/* It works on copies, which no store to out can change. */
void TD_PER_ISA(td_widen_codes)(float *out, const td_narrow_block *block) {
  widen_codes(out, *block, *block->format);
}

/* ---- One column, with its terms in the lanes ------------------------------------------------- */

static void load_column_header(const td_narrow_block *block, const char *group, size_t column,
                               td_group_header *header) {
  for (td_code_stage stage = 0; stage < TD_STAGE_COUNT; stage++) {
    const td_code_parameter *parameter = &block->format->parameters[stage];
    size_t size = td_float_size(parameter->stored_as);
    const char *value = group + parameter->offset * block->width + column * size;
    td_vec *repeated = header->parameters[stage];
    if (!parameter->is_present)
      *repeated = td_splat(stage == TD_SCALE);
    else if (parameter->stored_as == TD_F32)
      *repeated = td_load_splat(value);
    else
      *repeated = td_widen_floats(td_load_repeated(value, sizeof(uint16_t)), parameter->stored_as);
  }
  td_find_offsets(block->format, header, 1);
}

/* The codes of up to a vector of terms, from the words at `top` and below it. */
TD_INLINE td_bits load_column_codes(const char *top, size_t width, size_t first, size_t count,
                                    size_t bits) {
  td_bits places =
      ((td_bits){TD_LANE_NUMBERS} + (uint32_t)(first % TD_GROUP_STEP)) * (uint32_t)bits;
  const char *word = top + first * bits / TD_WORD_BITS * TD_WORD_SIZE * width;
  uint32_t first_word = places[0] / TD_WORD_BITS;
  td_bits words = {0};
  TD_UNROLL
  for (uint32_t i = 0; i * TD_WORD_BITS < TD_LANES * bits; i++, word += TD_WORD_SIZE * width)
    if (i * TD_WORD_BITS < count * bits)
      words |= (td_bits)td_load_splat(word) & (td_bits)(places / TD_WORD_BITS == first_word + i);
  return words >> places % TD_WORD_BITS;
}

TD_INLINE void widen_column(float *out, const td_narrow_block *block, size_t column, size_t bits) {
  const td_code_format *format = block->format;
  const char *group = block->panel;
  for (size_t left = block->terms; left > 0; group += td_group_size(format) * block->width) {
    size_t terms = td_min(left, format->group_terms);
    const char *top = group + format->header_size * block->width + column * TD_WORD_SIZE;
    td_group_header header;
    load_column_header(block, group, column, &header);
    for (size_t term = 0; term < terms; term += TD_LANES) {
      size_t count = td_min(terms - term, TD_LANES);
      td_bits codes = load_column_codes(top, block->width, term, count, bits);
      td_vec weights;
      td_dequantise_codes(format, &header, &codes, &weights, 1, TD_KEEP_SUBNORMALS);
      td_store_n(out + term, weights, count);
    }
    out += terms;
    left -= terms;
  }
}

void TD_PER_ISA(td_widen_column)(float *out, const td_narrow_block *block, size_t column) {
  if (block->format->bits == 4)
    widen_column(out, block, column, 4);
  else
    widen_column(out, block, column, 8);
}
