/* Depthwise convolution, for a few neighbouring pixels and a vector of channels at a time. Where
 * their windows overlap, an input is loaded once for all of them. */
#include "engine/base/common.h"
#include "engine/kernels/isa/exports.h"
#include "engine/kernels/isa/simd.h"

#define FOR_EACH(index, count) TD_UNROLL for (size_t index = 0; (index) < (count); (index)++)

/* A window of more taps than this is summed in subtotals of about half as many. */
enum { LARGE_WINDOW = 64 };

typedef double wide_vec __attribute__((vector_size(8 * TD_LANES)));

/* Constants wherever they are inlined. */
typedef struct {
  size_t width, stride;
} slide;

TD_INLINE void add_line(slide s, const float *const *inputs, size_t at, size_t count,
                        const td_vec *weights, td_vec *sums) {
  _Pragma("GCC unroll 32") for (size_t j = 0; j < (TD_STRIP_PIXELS - 1) * s.stride + s.width; j++) {
    td_vec x = td_load_n(inputs[j] + at, count);
    FOR_EACH(pixel, TD_STRIP_PIXELS) {
      size_t tap = j - pixel * s.stride; /* wraps round, left of the window */
      if (tap < s.width)
        sums[pixel] = td_fma(x, weights[tap], sums[pixel]);
    }
  }
}

TD_INLINE void finish(const td_strip *strip, size_t at, size_t count, td_vec *sums) {
  const td_epilogue *epilogue = &strip->epilogue;
  if (epilogue->scale) {
    FOR_EACH(pixel, TD_STRIP_PIXELS) sums[pixel] *= td_load_n(epilogue->scale + at, count);
  }
  if (epilogue->bias) {
    FOR_EACH(pixel, TD_STRIP_PIXELS) sums[pixel] += td_load_n(epilogue->bias + at, count);
  }
  FOR_EACH(pixel, TD_STRIP_PIXELS) {
    if (pixel >= strip->pixels)
      return;
    size_t offset = pixel * strip->channels + at;
    td_vec sum = sums[pixel];
    if (epilogue->residual)
      sum += td_load_n(epilogue->residual + offset, count);
    if (epilogue->clamp)
      sum = td_at_most(td_splat(epilogue->high), td_at_least(td_splat(epilogue->low), sum));
    td_store_n(strip->out + offset, sum, count);
  }
}

TD_INLINE void sum_lines(const td_strip *strip, slide s, size_t first, size_t end, size_t at,
                         size_t count, td_vec *sums) {
  FOR_EACH(pixel, TD_STRIP_PIXELS) sums[pixel] = td_splat(0);
  const float *next = strip->weights + first * s.width * strip->channels + at;
  for (size_t line = first; line < end; line++) {
    td_vec weights[TD_WIDEST_SLIDE];
    FOR_EACH(tap, s.width) weights[tap] = td_load_n(next + tap * strip->channels, count);
    next += s.width * strip->channels;
    add_line(s, strip->inputs + line * strip->line_stride, at, count, weights, sums);
  }
}

TD_INLINE void convolve_vector(const td_strip *strip, slide s, size_t at, size_t count) {
  td_vec sums[TD_STRIP_PIXELS];
  sum_lines(strip, s, 0, strip->lines, at, count, sums);
  finish(strip, at, count, sums);
}

/* The subtotals are added up in f64, which takes any number of them. */
TD_INLINE void convolve_in_subtotals(const td_strip *strip, slide s, size_t at, size_t count) {
  size_t lines = LARGE_WINDOW / 2 / s.width;
  wide_vec totals[TD_STRIP_PIXELS] = {0};
  td_vec sums[TD_STRIP_PIXELS];
  for (size_t line = 0; line < strip->lines; line += lines) {
    sum_lines(strip, s, line, td_min(line + lines, strip->lines), at, count, sums);
    FOR_EACH(pixel, TD_STRIP_PIXELS)
    totals[pixel] += __builtin_convertvector(sums[pixel], wide_vec);
  }
  FOR_EACH(pixel, TD_STRIP_PIXELS) sums[pixel] = __builtin_convertvector(totals[pixel], td_vec);
  finish(strip, at, count, sums);
}

TD_INLINE void convolve_strip(const td_strip *strip, slide s) {
  if (strip->lines * s.width > LARGE_WINDOW) {
    for (size_t at = 0; at < strip->channels; at += TD_LANES)
      convolve_in_subtotals(strip, s, at, td_min(strip->channels - at, TD_LANES));
    return;
  }
  size_t at = 0;
  for (; at + TD_LANES <= strip->channels; at += TD_LANES)
    convolve_vector(strip, s, at, TD_LANES);
  if (at < strip->channels)
    convolve_vector(strip, s, at, strip->channels - at);
}

void TD_PER_ISA(td_depthwise)(const td_strip *shared) {
  const td_strip strip = *shared; /* a copy, which the stores cannot be taken to change */
  if (strip.width == 1)
    convolve_strip(&strip, (slide){1, 1});
  TD_UNROLL
  for (size_t width = 3; width <= TD_WIDEST_SLIDE; width += 2)
    if (strip.width == width && strip.stride == 1)
      convolve_strip(&strip, (slide){width, 1});
    else if (strip.width == width)
      convolve_strip(&strip, (slide){width, 2});
}
