/* Depthwise convolution. A tile is a vector of channels for a few neighbouring pixels, on two lines
 * if there are registers for that. An input is loaded once for all of a tile's sums that need it.
 * Tiles differ only in how many sums they hold, never in the order of any one sum. */
#include "engine/kernels/isa/exports.h"
#include "engine/kernels/isa/simd_round_bf16.h"
#include "engine/kernels/strip.h"

#define FOR_EACH(index, count) TD_UNROLL for (size_t index = 0; (index) < (count); (index)++)

/* A row has more inputs than TD_UNROLL lets gcc unroll. */
#if defined(__clang__) || defined(TD_COMPACT_KERNELS)
#define UNROLL_ROW TD_UNROLL
#else
#define UNROLL_ROW _Pragma("GCC unroll 32")
#endif

enum {
  TILE_LINES = TD_PANEL_VECTORS > 2 ? TD_STRIP_LINES : 1, /* with 32 registers, or with 16 */
  LARGE_WINDOW = 64, /* taps, above which sums are made in subtotals of about half as many */
};

typedef double wide_vec __attribute__((vector_size(8 * TD_LANES)));

/* Constants wherever a tile is inlined. */
typedef struct {
  size_t width, stride, pixels;
  bool is_square; /* the window is as high as it is wide, and moves down as it does across */
  bool is_masked; /* there are too few channels for a vector */
} tile_shape;

typedef struct {
  const float *const *first_inputs; /* of its first line and pixel */
  size_t offset;                    /* of that pixel's results */
  size_t pixels, channel, lanes;    /* that it stores */

  /* The next row of inputs, and the weights that each line will have for it. */
  const float *const *inputs;
  const float *weights[TILE_LINES];
  td_vec sums[TILE_LINES][TD_WIDEST_TILE];
} tile;

TD_INLINE td_vec load_channels(tile_shape shape, const tile *t, const float *from) {
  return shape.is_masked ? (td_vec)td_load_some(from, sizeof *from, t->lanes) : td_load(from);
}

/* Steps a pointer by one addition. Left to itself, gcc works out every multiple of the step ahead
 * of the loops, and then has no registers to keep them in. */
TD_INLINE void *advance(const void *pointer, size_t bytes) {
  char *next = (char *)pointer + bytes;
  __asm__("" : "+r"(next));
  return next;
}

/* ---- Summing --------------------------------------------------------------------------------- */

TD_INLINE void start_sums(const td_strip *strip, tile *t) {
  t->inputs = t->first_inputs;
  FOR_EACH(line, TILE_LINES) t->weights[line] = strip->weights + t->channel;
}

TD_INLINE void clear_sums(tile_shape shape, tile *t) {
  FOR_EACH(line, TILE_LINES) FOR_EACH(pixel, shape.pixels) t->sums[line][pixel] = td_splat(0);
}

/* Adds the next row of inputs to the sums of the tile's lines from first to end. */
TD_INLINE void add_row(const td_strip *strip, tile_shape shape, tile *t, size_t first, size_t end) {
  td_vec weights[TILE_LINES][TD_WIDEST_SLIDE];
  FOR_EACH(i, end - first) FOR_EACH(tap, shape.width) {
    weights[i][tap] = load_channels(shape, t, t->weights[first + i]);
    t->weights[first + i] = advance(t->weights[first + i], strip->channels * sizeof(float));
  }
  size_t count = (shape.pixels - 1) * shape.stride + shape.width;
  UNROLL_ROW
  for (size_t at = 0; at < count; at++) {
    td_vec x = load_channels(shape, t, t->inputs[at] + t->channel);
    FOR_EACH(i, end - first) FOR_EACH(pixel, shape.pixels) {
      size_t tap = at - pixel * shape.stride; /* wraps round, left of the window */
      if (tap < shape.width)
        t->sums[first + i][pixel] = td_fma(x, weights[i][tap], t->sums[first + i][pixel]);
    }
  }
  t->inputs = advance(t->inputs, strip->input_stride * sizeof *t->inputs);
}

TD_INLINE void add_rows(const td_strip *strip, tile_shape shape, tile *t, size_t rows, size_t first,
                        size_t end) {
  if (shape.is_square) {
    FOR_EACH(row, rows) add_row(strip, shape, t, first, end);
    return;
  }
  for (size_t row = 0; row < rows; row++)
    add_row(strip, shape, t, first, end);
}

/* The rows that both lines need lie between those that only one does. */
TD_INLINE void sum_lines(const td_strip *strip, tile_shape shape, tile *t, bool has_second) {
  size_t height = shape.is_square ? shape.width : strip->height;
  size_t shift = shape.is_square ? shape.stride : strip->shift;
  start_sums(strip, t);
  clear_sums(shape, t);
  if (!has_second) {
    add_rows(strip, shape, t, height, 0, 1);
    return;
  }
  add_rows(strip, shape, t, shift, 0, 1);
  add_rows(strip, shape, t, height - shift, 0, TILE_LINES);
  add_rows(strip, shape, t, shift, 1, TILE_LINES);
}

static bool has_large_window(const td_strip *strip) {
  return strip->height * strip->width > LARGE_WINDOW;
}

/* For one line. The subtotals are added up in f64, which takes any number of them. */
TD_INLINE void sum_in_subtotals(const td_strip *strip, tile_shape shape, tile *t) {
  size_t rows = LARGE_WINDOW / 2 / shape.width;
  wide_vec totals[TD_WIDEST_TILE] = {0};
  td_vec *sums = t->sums[0];
  start_sums(strip, t);
  clear_sums(shape, t);
  for (size_t row = 0; row < strip->height; row += rows) {
    add_rows(strip, shape, t, td_min(strip->height - row, rows), 0, 1);
    FOR_EACH(pixel, shape.pixels) totals[pixel] += __builtin_convertvector(sums[pixel], wide_vec);
    clear_sums(shape, t);
  }
  FOR_EACH(pixel, shape.pixels) sums[pixel] = __builtin_convertvector(totals[pixel], td_vec);
}

/* ---- Finishing ------------------------------------------------------------------------------- */

#define FOR_EACH_STORED(pixel, shape, t) FOR_EACH(pixel, (shape).pixels) if ((pixel) < (t)->pixels)

TD_INLINE void apply_epilogue(const td_strip *strip, tile_shape shape, const tile *t, size_t offset,
                              td_vec *results) {
  const td_epilogue *epilogue = &strip->epilogue;
  if (epilogue->scale) {
    td_vec scale = load_channels(shape, t, epilogue->scale + t->channel);
    FOR_EACH(pixel, shape.pixels) results[pixel] *= scale;
  }
  if (epilogue->bias) {
    td_vec bias = load_channels(shape, t, epilogue->bias + t->channel);
    FOR_EACH(pixel, shape.pixels) results[pixel] += bias;
  }
  if (epilogue->residual) {
    const float *residual = epilogue->residual + offset;
    FOR_EACH_STORED(pixel, shape, t) {
      results[pixel] += load_channels(shape, t, residual);
      residual = advance(residual, strip->channels * sizeof *residual);
    }
  }
  if (epilogue->clamp) {
    td_vec low = td_splat(epilogue->low), high = td_splat(epilogue->high);
    FOR_EACH(pixel, shape.pixels)
    results[pixel] = td_at_most(high, td_at_least(low, results[pixel]));
  }
}

/* It is kept out of the tiles, whose code it would double. */
static __attribute__((noinline)) void store_some_lanes(const td_strip *strip, size_t offset,
                                                       size_t pixels, size_t lanes,
                                                       const td_vec *results) {
  for (size_t pixel = 0; pixel < pixels; pixel++, offset += strip->channels)
    if (strip->stores_bf16)
      td_store_some((td_bf16_bits *)strip->out + offset,
                    td_results_in_bf16(results[pixel], td_cpu_rounds_to_bf16()),
                    sizeof(td_bf16_bits), lanes);
    else
      td_store_n((float *)strip->out + offset, results[pixel], lanes);
}

TD_INLINE void finish_line(const td_strip *strip, tile_shape shape, tile *t, size_t line) {
  size_t channels = strip->channels;
  size_t offset = t->offset + line * strip->line_stride + t->channel;
  td_vec *results = t->sums[line];
  apply_epilogue(strip, shape, t, offset, results);
  if (t->lanes < TD_LANES || shape.is_masked) {
    td_vec in_memory[TD_WIDEST_TILE];
    FOR_EACH(pixel, shape.pixels) in_memory[pixel] = results[pixel];
    store_some_lanes(strip, offset, t->pixels, t->lanes, in_memory);
  } else if (strip->stores_bf16) {
    td_bf16_bits *out = (td_bf16_bits *)strip->out + offset;
    FOR_EACH_STORED(pixel, shape, t) {
      td_store_low(out, td_results_in_bf16(results[pixel], td_cpu_rounds_to_bf16()),
                   TD_LANES * sizeof *out);
      out = advance(out, channels * sizeof *out);
    }
  } else {
    float *out = (float *)strip->out + offset;
    FOR_EACH_STORED(pixel, shape, t) {
      td_store(out, results[pixel]);
      out = advance(out, channels * sizeof *out);
    }
  }
}

/* ---- Whole strips ---------------------------------------------------------------------------- */

/* The channels that fill no vector go first. Their tile can then load whole vectors like the
 * others, and only stores fewer lanes. */
TD_INLINE void convolve_channels(const td_strip *strip, tile_shape shape, tile *t, size_t lines) {
  /* The tests of the shape only keep code out of the tiles that never need it. */
  bool is_large = !shape.is_square && shape.pixels == TD_WIDEST_TILE && has_large_window(strip);
  bool has_second = TILE_LINES > 1 && !shape.is_masked && lines > 1;
  t->lanes = (strip->channels - 1) % TD_LANES + 1;
  for (t->channel = 0; t->channel < strip->channels; t->channel += t->lanes, t->lanes = TD_LANES) {
    if (is_large)
      sum_in_subtotals(strip, shape, t);
    else
      sum_lines(strip, shape, t, has_second);
    finish_line(strip, shape, t, 0);
    if (has_second)
      finish_line(strip, shape, t, TILE_LINES - 1);
  }
}

TD_INLINE void convolve_tiles(const td_strip *strip, tile_shape shape) {
  size_t lines = shape.is_masked || has_large_window(strip) ? 1 : td_min(strip->lines, TILE_LINES);
  for (size_t pixel = 0; pixel < strip->pixels; pixel += shape.pixels)
    for (size_t line = 0; line < strip->lines; line += lines) {
      tile t;
      t.first_inputs =
          strip->inputs + line * strip->shift * strip->input_stride + pixel * shape.stride;
      t.offset = line * strip->line_stride + pixel * strip->channels;
      t.pixels = td_min(strip->pixels - pixel, shape.pixels);
      convolve_channels(strip, shape, &t, lines);
    }
}

/* Only the usual windows have narrower tiles too. One of 3 by 3 has so little arithmetic that
 * counting its rows would show. */
TD_INLINE void convolve_strip(const td_strip *strip, size_t width, size_t stride) {
  bool is_square = width == 3 && strip->height == width && strip->shift == stride;
  bool is_narrow = td_tile_pixels(strip->pixels) < TD_WIDEST_TILE;
  if (strip->channels < TD_LANES)
    convolve_tiles(strip, (tile_shape){width, stride, TD_WIDEST_TILE, .is_masked = true});
  else if (is_square && is_narrow)
    convolve_tiles(strip, (tile_shape){width, stride, TD_WIDEST_TILE - 1, .is_square = true});
  else if (is_square)
    convolve_tiles(strip, (tile_shape){width, stride, TD_WIDEST_TILE, .is_square = true});
  else if (width > 3 && is_narrow && !has_large_window(strip))
    convolve_tiles(strip, (tile_shape){width, stride, .pixels = TD_WIDEST_TILE - 1});
  else
    convolve_tiles(strip, (tile_shape){width, stride, .pixels = TD_WIDEST_TILE});
}

/* A function for each width and stride compiles far sooner than one with them all. */
#define SLIDES(X) X(1, 1) X(3, 1) X(3, 2) X(5, 1) X(5, 2) X(7, 1) X(7, 2)

#define AS_FUNCTION(width, stride)                                 \
  static void slide_##width##_by_##stride(const td_strip *strip) { \
    convolve_strip(strip, width, stride);                          \
  }
SLIDES(AS_FUNCTION)

#define AS_ENTRY(width, stride) [(width) / 2][(stride)-1] = slide_##width##_by_##stride,
static void (*const slides[TD_WIDEST_SLIDE / 2 + 1][2])(const td_strip *) = {SLIDES(AS_ENTRY)};

void TD_PER_ISA(td_depthwise)(const td_strip *strip) {
  slides[strip->width / 2][strip->stride - 1](strip);
}
