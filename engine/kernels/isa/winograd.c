/* The input and output transforms of Winograd's F(2,3) and F(4,3), at the points 0, 1, -1, 2, -2
 * and infinity (Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks"). A transform
 * of a square is the transform of a line, applied to its columns and then to its rows. */
#include "engine/base/common.h"
#include "engine/kernels/isa/exports.h"
#include "engine/kernels/isa/vector_math.h"

enum { MAX_SIDE = 6 };

TD_INLINE td_vec plus_times(td_vec a, float factor, td_vec b) {
  return td_fma(td_splat(factor), b, a);
}

TD_INLINE void line_to_points(size_t size, const td_vec *in, td_vec *out) {
  if (size == 2) {
    out[0] = in[0] - in[2];
    out[1] = in[1] + in[2];
    out[2] = in[2] - in[1];
    out[3] = in[1] - in[3];
    return;
  }
  td_vec even_1 = plus_times(in[4], -4, in[2]);
  td_vec odd_1 = plus_times(in[3], -4, in[1]);
  td_vec even_2 = in[4] - in[2];
  td_vec odd_2 = in[3] - in[1];
  out[0] = plus_times(even_2, 4, in[0] - in[2]);
  out[1] = even_1 + odd_1;
  out[2] = even_1 - odd_1;
  out[3] = plus_times(even_2, 2, odd_2);
  out[4] = plus_times(even_2, -2, odd_2);
  out[5] = plus_times(in[5] - in[3], -4, odd_2);
}

TD_INLINE void line_from_points(size_t size, const td_vec *in, td_vec *out) {
  td_vec even_1 = in[1] + in[2];
  td_vec odd_1 = in[1] - in[2];
  if (size == 2) {
    out[0] = in[0] + even_1;
    out[1] = odd_1 - in[3];
    return;
  }
  td_vec even_2 = in[3] + in[4];
  td_vec odd_2 = in[3] - in[4];
  out[0] = in[0] + even_1 + even_2;
  out[1] = plus_times(odd_1, 2, odd_2);
  out[2] = plus_times(even_1, 4, even_2);
  out[3] = plus_times(odd_1, 8, odd_2) + in[5];
}

#define FOR_EACH(index, count) TD_UNROLL for (size_t index = 0; (index) < (count); (index)++)

/* Without their signs, floats are in the order of their bits, with NaN above infinity. */
TD_INLINE td_vec larger_magnitude(td_vec a, td_vec b) {
  return td_select((td_mask)a > (td_mask)b, a, b);
}

void TD_PER_ISA(td_measure_pixels)(const float *const *pixels, size_t count, const float *scales,
                                   size_t channels, float *magnitudes) {
  for (size_t pixel = 0; pixel < count; pixel++) {
    td_vec largest = td_splat(0);
    for (size_t at = 0; at < channels; at += TD_LANES) {
      size_t lanes = td_min(channels - at, TD_LANES);
      td_vec scaled = td_load_n(pixels[pixel] + at, lanes) * td_load_n(scales + at, lanes);
      largest = larger_magnitude(largest, td_abs(scaled));
    }
    TD_UNROLL
    for (size_t width = TD_LANES; width > 1; width /= 2)
      largest = larger_magnitude(td_zip_low(largest, largest), td_zip_high(largest, largest));
    magnitudes[pixel] = largest[0];
  }
}

TD_INLINE void square_to_points(size_t size, const float *const *pixels, size_t at, size_t count,
                                size_t channels, float *points) {
  size_t side = size + 2;
  td_vec columns[MAX_SIDE][MAX_SIDE];
  td_vec line[MAX_SIDE];
  FOR_EACH(x, side) {
    FOR_EACH(y, side) line[y] = td_load_n(pixels[y * side + x] + at, count);
    line_to_points(size, line, columns[x]);
  }
  FOR_EACH(y, side) {
    td_vec row[MAX_SIDE];
    FOR_EACH(x, side) line[x] = columns[x][y];
    line_to_points(size, line, row);
    FOR_EACH(x, side) td_store_n(points + (y * side + x) * channels + at, row[x], count);
  }
}

void TD_PER_ISA(td_to_points)(size_t size, const float *const *pixels, size_t channels,
                              float *points) {
  for (size_t at = 0; at < channels; at += TD_LANES)
    if (size == 2)
      square_to_points(2, pixels, at, td_min(channels - at, TD_LANES), channels, points);
    else
      square_to_points(4, pixels, at, td_min(channels - at, TD_LANES), channels, points);
}

TD_INLINE void store_pixel(const td_square *square, size_t pixel, size_t at, size_t count,
                           td_vec sum) {
  const td_epilogue *epilogue = &square->epilogue;
  if (epilogue->scale)
    sum *= td_load_n(epilogue->scale + at, count);
  if (epilogue->bias)
    sum += td_load_n(epilogue->bias + at, count);
  if (epilogue->residual)
    sum += td_load_n(epilogue->residual + pixel + at, count);
  if (epilogue->clamp)
    sum = td_at_most(td_splat(epilogue->high), td_at_least(td_splat(epilogue->low), sum));
  td_store_n(square->out + pixel + at, sum, count);
}

TD_INLINE void square_from_points(size_t size, const td_square *square, size_t at, size_t count) {
  size_t side = size + 2;
  td_vec columns[MAX_SIDE][MAX_SIDE];
  td_vec line[MAX_SIDE];
  FOR_EACH(x, side) {
    FOR_EACH(y, side)
    line[y] = td_load_n(square->points + (y * side + x) * square->point_stride + at, count);
    line_from_points(size, line, columns[x]);
  }
  FOR_EACH(y, size) {
    td_vec row[MAX_SIDE];
    FOR_EACH(x, side) line[x] = columns[x][y];
    line_from_points(size, line, row);
    FOR_EACH(x, size) {
      td_vec sum = square->zero_sums >> (y * size + x) & 1 ? td_splat(0) : row[x];
      if (y < square->height && x < square->width)
        store_pixel(square, y * square->line_stride + x * square->pixel_stride, at, count, sum);
    }
  }
}

void TD_PER_ISA(td_from_points)(const td_square *square) {
  const td_square copy = *square; /* which the stores cannot be taken to change */
  for (size_t at = 0; at < copy.channels; at += TD_LANES)
    if (copy.size == 2)
      square_from_points(2, &copy, at, td_min(copy.channels - at, TD_LANES));
    else
      square_from_points(4, &copy, at, td_min(copy.channels - at, TD_LANES));
}
