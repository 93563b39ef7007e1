/* Few rows by a panel of quantised weights. A subtotal never leaves its group.
 *
 * Dequantising each weight takes longer than fetching it. So where the format allows, the kernel
 * multiplies by the codes, less their zero points, and scales each subtotal. */
#include "engine/kernels/isa/simd_codes.h"

enum { STREAM_ROWS = 4 }; /* which leave registers for the words and their offsets */
#include "engine/kernels/isa/stream.h"

/* ---- Dequantising each weight ---------------------------------------------------------------- */

enum { WORD_ROW_SIZE = PANEL_WIDTH * TD_WORD_SIZE };

TD_INLINE void fetch_header(prefetcher *ahead, const td_code_format *format, td_code_cursor at) {
  size_t bytes = at.term ? 0 : format->header_size * PANEL_WIDTH;
#pragma GCC unroll 1
  for (size_t done = 0; done < bytes; done += 2 * PANEL_WIDTH)
    fetch_ahead(ahead, 2 * PANEL_WIDTH);
}

/* Adds the first terms of a row of words. */
TD_INLINE void add_words(const stream *s, size_t rows, const td_code_format *format,
                         const td_group_header *header, const char *words, size_t first,
                         size_t terms, td_panel_row *sums) {
  td_bits codes[TD_PANEL_VECTORS];
  TD_FOR_EACH_VECTOR(TD_PANEL_VECTORS)
  codes[vector] = (td_bits)td_load(words + vector * TD_VECTOR_BYTES);
  for (size_t term = first; term < first + terms; term++) {
    td_panel_row weights;
    td_dequantise_codes(format, header, codes, weights, TD_PANEL_VECTORS, TD_IGNORE_SUBNORMALS);
    add_term(s, rows, term, weights, sums);
    TD_FOR_EACH_VECTOR(TD_PANEL_VECTORS) codes[vector] >>= (td_bits){0} + (uint32_t)format->bits;
  }
}

TD_INLINE void add_dequantised(stream *s, size_t rows, const td_narrow_block *block, size_t first) {
  const td_code_format *format = block->format;
  size_t most = td_code_subtotal(format);
  td_narrow_block rest = *block;
  rest.first_term += first;
  td_code_cursor next = td_first_code(&rest);
  for (; first < block->terms; first += most, td_skip_codes(block, &next, most)) {
    td_group_header header;
    subtotals sums;
    td_load_header(block, next.group, &header);
    prefetcher ahead = s->fetch.ahead;
    fetch_header(&ahead, format, next);
    clear_subtotals(sums, 1, rows);
    const char *words = next.group + td_word_offset(format, next.term) * block->width;
    size_t end = td_min(first + most, block->terms), per_word = TD_WORD_BITS / format->bits;
    for (size_t term = first; term < end; term += per_word, words += TD_WORD_SIZE * block->width) {
      fetch_ahead(&ahead, WORD_ROW_SIZE);
      add_words(s, rows, format, &header, words, term, td_min(per_word, end - term), sums[0]);
    }
    add_to_totals(s, rows, sums[0]);
    keep_prefetcher(s, ahead);
  }
}

/* From one of the block's terms on, which starts a subtotal. */
static void add_dequantised_from(stream *s, size_t rows, const td_narrow_block *block,
                                 size_t first) {
  WITH_CONSTANT_ROWS(add_dequantised, s, rows, block, first);
}

static void add_weights(stream *s, size_t rows, const td_panel_call *panel,
                        const td_narrow_block *block) {
  (void)panel;
  add_dequantised_from(s, rows, block, 0);
}

/* ---- Scaling each subtotal ------------------------------------------------------------------- */

/* Both fields are constants wherever they are inlined. */
typedef struct {
  size_t bits;
  bool has_zeros; /* for each column */
} code_reader;

/* One way's part of a group. A word is shifted once for two codes, so there are two biases. */
typedef struct {
  const char *group, *words;
  td_panel_row offsets[2];
  td_bits loaded[TD_PANEL_VECTORS]; /* a row of words */
} code_run;

TD_INLINE void start_run(code_reader reader, const td_narrow_block *block, td_code_cursor at,
                         code_run *run) {
  run->group = at.group;
  run->words = at.group + (block->format->header_size + at.term * reader.bits / 8) * block->width;
  if (!reader.has_zeros)
    return;
  td_panel_row zeros;
  td_load_parameter(block, at.group, TD_ZERO_POINT, zeros);
  TD_FOR_EACH_VECTOR(TD_PANEL_VECTORS) {
    run->offsets[0][vector] = zeros[vector] + (td_code_bias(0) - block->format->lowest);
    run->offsets[1][vector] = zeros[vector] + (td_code_bias(reader.bits) - block->format->lowest);
  }
}

TD_INLINE void load_words(code_run *run, size_t width) {
  TD_FOR_EACH_VECTOR(TD_PANEL_VECTORS) {
    run->loaded[vector] = td_in_register((td_bits)td_load(run->words + vector * TD_VECTOR_BYTES));
  }
  run->words += TD_WORD_SIZE * width;
}

TD_INLINE td_vec read_code(code_reader reader, const code_run *run, float lowest, size_t vector,
                           size_t index) {
  td_bits words = run->loaded[vector];
#ifdef TD_HAS_NIBBLE_TABLE
  if (reader.bits == 4 && !reader.has_zeros)
    return td_look_up_nibbles((td_vec){TD_LANE_NUMBERS} + lowest, words >> index * reader.bits);
#endif
  size_t place = index % 2 * reader.bits;
  td_vec biased = td_biased_field(words >> (index * reader.bits - place), place, reader.bits);
  if (reader.has_zeros)
    return biased - run->offsets[index % 2][vector];
  return biased - (td_code_bias(place) - lowest);
}

TD_INLINE void pin_sums(size_t rows, td_panel_row *sums) {
  FOR_EACH_ROW(rows) {
    TD_FOR_EACH_VECTOR(TD_PANEL_VECTORS)
    sums[row][vector] = (td_vec)td_in_register((td_bits)sums[row][vector]);
  }
}

TD_INLINE void add_scaled(stream *s, size_t rows, const td_narrow_block *block, const char *group,
                          td_panel_row *sums) {
  td_panel_row scales;
  td_load_parameter(block, group, TD_SCALE, scales);
  FOR_EACH_ROW(rows) {
    TD_FOR_EACH_VECTOR(TD_PANEL_VECTORS)
    s->totals[row][vector] = td_fma(sums[row][vector], scales[vector], s->totals[row][vector]);
  }
}

/* Makes a whole subtotal in each way. */
TD_INLINE void add_subtotals_of(stream *s, size_t rows, size_t ways, code_reader reader,
                                const td_narrow_block *block, td_code_cursor *next, size_t first) {
  const td_code_format *format = block->format;
  size_t terms = td_code_subtotal(format), per_word = TD_WORD_BITS / reader.bits;
  float lowest = format->lowest;
  prefetcher ahead = s->fetch.ahead;
  code_run runs[MOST_WAYS];
  subtotals sums;
  FOR_EACH_WAY(ways) {
    fetch_header(&ahead, format, *next);
    start_run(reader, block, *next, &runs[way]);
    td_skip_codes(block, next, terms);
  }
  clear_subtotals(sums, ways, rows);
  for (size_t term = first; term < first + terms; term += per_word) {
    fetch_ahead(&ahead, ways * WORD_ROW_SIZE);
    FOR_EACH_WAY(ways) load_words(&runs[way], block->width);
    TD_UNROLL
    for (size_t i = 0; i < per_word; i++)
      FOR_EACH_WAY(ways) {
        td_panel_row codes;
        TD_FOR_EACH_VECTOR(TD_PANEL_VECTORS)
        codes[vector] = read_code(reader, &runs[way], lowest, vector, i);
        add_term(s, rows, term + way * terms + i, codes, sums[way]);
        pin_sums(rows, sums[way]);
      }
  }
  FOR_EACH_WAY(ways) add_scaled(s, rows, block, runs[way].group, sums[way]);
  keep_prefetcher(s, ahead);
}

TD_INLINE void add_codes(stream *s, size_t rows, const td_narrow_block *block, code_reader reader) {
  size_t ways = ways_for(rows), terms = td_code_subtotal(block->format), term = 0;
  td_code_cursor next = td_first_code(block);
  for (; ways > 1 && term + ways * terms <= block->terms; term += ways * terms)
    add_subtotals_of(s, rows, ways, reader, block, &next, term);
  for (; term + terms <= block->terms; term += terms)
    add_subtotals_of(s, rows, 1, reader, block, &next, term);
  if (term < block->terms)
    add_dequantised_from(s, rows, block, term);
}

TD_INLINE void add_codes_of(stream *s, size_t rows, const td_narrow_block *block, size_t bits) {
  if (block->format->parameters[TD_ZERO_POINT].is_present)
    add_codes(s, rows, block, (code_reader){bits, true});
  else
    add_codes(s, rows, block, (code_reader){bits, false});
}

static void add_bytes(stream *s, size_t rows, const td_panel_call *panel,
                      const td_narrow_block *block) {
  (void)panel;
  WITH_CONSTANT_ROWS(add_codes_of, s, rows, block, 8);
}

static void add_nibbles(stream *s, size_t rows, const td_panel_call *panel,
                        const td_narrow_block *block) {
  (void)panel;
  WITH_CONSTANT_ROWS(add_codes_of, s, rows, block, 4);
}

void TD_PER_ISA(td_stream_codes)(const td_panel_call *panel, const td_narrow_block *block) {
  enum { TURN = 4 * TD_CODE_SUBTOTAL };
  if (!block->format->can_scale_sums)
    stream_rows(add_weights, panel, block, TURN);
  else
    stream_rows(block->format->bits == 4 ? add_nibbles : add_bytes, panel, block, TURN);
}
