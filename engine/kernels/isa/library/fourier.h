/* The Fourier kernels, for the type that vectors.h describes. It defines the table named KERNELS.
 *
 * An inverse transform is the forward one between two conjugations, which happen as the points are
 * read and written. */
#ifndef TD_KERNELS_ISA_LIBRARY_FOURIER_H
#define TD_KERNELS_ISA_LIBRARY_FOURIER_H

#include "engine/kernels/isa/library/butterflies.h"

#define EVEN(lane) (2 * (lane))
#define ODD(lane) (2 * (lane) + 1)
#define REVERSED(lane) (LANES - 1 - (lane))

enum { HALF = LANES / 2 }; /* the numbers that a vector holds as they lie in memory */

/* ---- Reading and writing --------------------------------------------------------------------- */

/* Up to LANES neighbouring numbers, one for each lane. */
TD_INLINE point read_numbers(const number *from, size_t count) {
  vec low = load_some(from, 2 * td_min(count, HALF));
  vec high = count > HALF ? load_some(from + HALF, 2 * (count - HALF)) : (vec){0};
  return (point){SHUFFLE(low, high, EVEN), SHUFFLE(low, high, ODD)};
}

TD_INLINE void write_numbers(number *to, point x, size_t count) {
  store_some(to, SHUFFLE(x.re, x.im, ZIP_LOW), 2 * td_min(count, HALF));
  if (count > HALF)
    store_some(to + HALF, SHUFFLE(x.re, x.im, ZIP_HIGH), 2 * (count - HALF));
}

TD_INLINE real imaginary_sign(bool is_inverse) {
  return is_inverse ? -1 : 1;
}

TD_INLINE point conjugate(point x) {
  return (point){x.re, -x.im};
}

/* Adding zero turns -0 into 0, so that the angle of a negative real number is pi. */
TD_INLINE point scaled(point x, real scale, real sign) {
  return (point){x.re * scale, MULTIPLY_ADD(x.im, splat(sign * scale), (vec){0})};
}

TD_INLINE void read_columns(td_fft_block block, size_t count) {
  const number *twiddles = block.twiddles, *line_twiddles = block.line_twiddles;
  point *points = block.workspace;
  for (size_t i = 0; i < count; i++) {
    const number *in = (const number *)block.in.data + i * block.in.point_stride;
    point x = read_numbers(in, block.lines);
    x.im *= imaginary_sign(block.is_inverse);
    if (twiddles)
      x = times(times(x, spread(twiddles[i])),
                read_numbers(line_twiddles + i * TD_TWIDDLE_LINES, LANES));
    points[block.order[i]] = x;
  }
}

TD_INLINE void write_columns(td_fft_block block, size_t count, real scale) {
  const point *points = block.workspace;
  for (size_t i = 0; i < count; i++) {
    number *out = (number *)block.out.data + i * block.out.point_stride;
    write_numbers(out, scaled(points[i], scale, imaginary_sign(block.is_inverse)), block.lines);
  }
}

/* parts is 2 for rows of points, and 1 for rows of real numbers. Lanes without a line of their own
 * repeat the last. */
TD_INLINE void read_rows(td_fft_block block, size_t count, size_t parts) {
  point *points = block.workspace;
  real sign = imaginary_sign(block.is_inverse);
  size_t stride = parts * block.in.line_stride;
  for (size_t first = 0; first < count; first += LANES / parts) {
    size_t taken = td_min(LANES / parts, count - first);
    const real *in = (const real *)block.in.data + parts * first;
    vec square[LANES];
    TD_UNROLL
    for (size_t line = 0; line < LANES; line++) {
      square[line] = load_some(in, parts * taken);
      in += line + 1 < block.lines ? stride : 0;
    }
    transpose(square);
    TD_UNROLL
    for (size_t i = 0; i < LANES / parts; i++)
      if (i < taken)
        points[block.order[first + i]] =
            (point){square[parts * i], parts == 2 ? square[2 * i + 1] * sign : (vec){0}};
  }
}

TD_INLINE void write_rows(td_fft_block block, size_t count, real scale, size_t parts) {
  const point *points = block.workspace;
  real sign = imaginary_sign(block.is_inverse);
  size_t stride = parts * block.out.line_stride;
  for (size_t first = 0; first < count; first += LANES / parts) {
    size_t taken = td_min(LANES / parts, count - first);
    vec square[LANES];
    TD_UNROLL
    for (size_t i = 0; i < LANES; i++) {
      point x = scaled(points[first + td_min(i / parts, taken - 1)], scale, sign);
      square[i] = i % parts ? x.im : x.re;
    }
    transpose(square);
    real *out = (real *)block.out.data + parts * first;
    TD_UNROLL
    for (size_t line = 0; line < LANES; line++)
      if (line < block.lines)
        store_some(out + line * stride, square[line], parts * taken);
  }
}

static void read_block(const td_fft_block *block, size_t count) {
  if (block->signal == TD_REAL_SIGNAL && !block->is_inverse)
    read_rows(*block, count, 1);
  else if (block->in.point_stride == 1)
    read_rows(*block, count, 2);
  else
    read_columns(*block, count);
}

static void write_block(const td_fft_block *block, size_t count, real scale) {
  if (block->signal == TD_REAL_SIGNAL && block->is_inverse)
    write_rows(*block, count, scale, 1);
  else if (block->out.point_stride == 1)
    write_rows(*block, count, scale, 2);
  else
    write_columns(*block, count, scale);
}

/* ---- Real signals ---------------------------------------------------------------------------- */

/* A signal's even and odd numbers were the real and imaginary parts of one transform. Its points k
 * and length - k together give both of theirs, and so twice the spectrum at those two places. On
 * conjugates, the same formula leads back. */
TD_INLINE void untangle_pair(point *low, point *high, point root) {
  point mirrored = conjugate(*high);
  point even = plus(*low, mirrored), odd = times(times_minus_i(minus(*low, mirrored)), root);
  *low = plus(even, odd);
  *high = (point){even.re - odd.re, odd.im - even.im};
}

/* order is NULL if the points are in their natural order. */
static void untangle_block(const td_fft_block *block, const uint32_t *order) {
  point *points = block->workspace;
  const number *roots = block->real_roots;
  for (size_t k = 0, other = block->length; k <= other; k++, other--) {
    point *low = &points[order ? order[k] : k], *high = &points[order ? order[other] : other];
    point x = *low, y = *high;
    untangle_pair(&x, &y, spread(roots[k]));
    *high = y;
    *low = x;
  }
}

static void untangle_ends(const td_untangling *part) {
  const number *in = part->in;
  number *out = part->out;
  if (part->is_inverse) {
    out[0] = (number){in[0].re + in[part->length].re, in[0].re - in[part->length].re};
  } else {
    out[0] = (number){in[0].re + in[0].im, 0};
    out[part->length] = (number){in[0].re - in[0].im, 0};
  }
}

/* Here the lanes are neighbours in one line. The last vector overlaps the one before. */
static void untangle(const td_untangling *part) {
  const number *in = part->in, *roots = part->real_roots;
  real sign = imaginary_sign(part->is_inverse), scale = part->is_inverse ? 1 : 0.5;
  if (part->first == 0)
    untangle_ends(part);
  for (size_t next = td_max(part->first, 1); next < part->end; next += LANES) {
    size_t k = td_min(next, part->end - LANES);
    point low = read_numbers(in + k, LANES);
    point high = read_numbers(in + (part->length - k - (LANES - 1)), LANES);
    low.im *= sign;
    high = (point){SHUFFLE(high.re, high.re, REVERSED), SHUFFLE(high.im, high.im, REVERSED) * sign};
    untangle_pair(&low, &high, read_numbers(roots + k, LANES));
    write_numbers((number *)part->out + k, scaled(low, scale, sign), LANES);
  }
}

/* ---- A block --------------------------------------------------------------------------------- */

/* Turns half a spectrum into the points whose transform is the signal. A real signal's spectrum has
 * no imaginary part at either end, so what stands there is ignored. */
static void complete_spectrum(const td_fft_block *block) {
  point *points = block->workspace;
  points[0].im = (vec){0};
  if (block->signal == TD_PAIRED_SIGNAL) {
    points[block->length].im = (vec){0};
    untangle_block(block, block->order);
    return;
  }
  for (size_t k = 1; k <= block->length / 2; k++)
    points[block->order[block->length - k]] = conjugate(points[block->order[k]]);
}

static void transform_by_chirp(const td_fft_block *block) {
  const number *chirp = block->chirp, *filter = block->filter;
  const uint32_t *order = block->order;
  size_t length = block->length, count = block->chirp_length;
  point *points = block->workspace, *products = points + length;
  read_block(block, count);
  for (size_t i = 0; i < length; i++)
    points[order[i]] = i < count ? times(points[order[i]], spread(chirp[i])) : (point){0};
  run_stages(block, points, length, block->stage_count);
  for (size_t i = 0; i < length; i++)
    products[order[i]] = conjugate(times(points[i], spread(filter[i])));
  run_stages(block, products, length, block->stage_count);
  for (size_t i = 0; i < count; i++)
    points[i] = times(conjugate(products[i]), spread(chirp[i]));
  write_block(block, count, (real)block->scale);
}

static void transform_directly(const td_fft_block *block) {
  point *points = block->workspace;
  size_t length = block->length, spectrum = td_spectrum_length(block->signal, length);
  real scale = (real)block->scale;
  read_block(block, block->is_inverse ? spectrum : length);
  if (block->is_inverse && block->signal != TD_COMPLEX_SIGNAL)
    complete_spectrum(block);
  run_stages(block, points, length, block->stage_count);
  if (!block->is_inverse && block->signal == TD_PAIRED_SIGNAL) {
    points[length] = points[0];
    untangle_block(block, NULL);
    scale /= 2;
  }
  write_block(block, block->is_inverse ? length : spectrum, scale);
}

static void transform(const td_fft_block *block) {
  (block->chirp ? transform_by_chirp : transform_directly)(block);
}

const td_fourier_kernels TD_PER_ISA(KERNELS) = {LANES, transform, untangle};

#endif
