/* Cooley and Tukey's transform, in place and by decimation in time. Each lane of a vector belongs
 * to another line, so no stage shuffles, and all lanes share their twiddle factors. */
#ifndef TD_KERNELS_ISA_LIBRARY_BUTTERFLIES_H
#define TD_KERNELS_ISA_LIBRARY_BUTTERFLIES_H

#include <math.h>

#include "engine/kernels/isa/library/vectors.h"

typedef struct {
  vec re, im;
} point;

typedef struct {
  real re, im;
} number;

enum { POINTS_IN_CACHE = (32 << 10) / sizeof(point) };

TD_INLINE point spread(number x) {
  return (point){splat(x.re), splat(x.im)};
}

TD_INLINE point plus(point a, point b) {
  return (point){a.re + b.re, a.im + b.im};
}

TD_INLINE point minus(point a, point b) {
  return (point){a.re - b.re, a.im - b.im};
}

TD_INLINE point times(point a, point b) {
  return (point){MULTIPLY_ADD(a.re, b.re, -(a.im * b.im)), MULTIPLY_ADD(a.re, b.im, a.im * b.re)};
}

TD_INLINE point times_minus_i(point a) {
  return (point){a.im, -a.re};
}

TD_INLINE point plus_multiple(point sum, point a, real factor) {
  return (point){MULTIPLY_ADD(a.re, splat(factor), sum.re),
                 MULTIPLY_ADD(a.im, splat(factor), sum.im)};
}

/* The points that one butterfly combines. */
typedef struct {
  point *first;
  size_t span; /* from one to the next */
  const number *roots;
  size_t twiddle_step, radix_step; /* through the roots, from one leg to the next */
} butterfly;

TD_INLINE point read_leg(const butterfly *b, size_t leg) {
  point x = b->first[leg * b->span];
  return leg && b->twiddle_step ? times(x, spread(b->roots[leg * b->twiddle_step])) : x;
}

TD_INLINE void write_pair(const butterfly *b, size_t leg, size_t other_leg, point x, point y) {
  b->first[leg * b->span] = plus(x, y);
  b->first[other_leg * b->span] = minus(x, y);
}

/* The transform of every step-th leg from the given one. */
TD_INLINE void transform_four(const butterfly *b, size_t leg, size_t step, point out[4]) {
  point x0 = read_leg(b, leg), x2 = read_leg(b, leg + 2 * step);
  point x1 = read_leg(b, leg + step), x3 = read_leg(b, leg + 3 * step);
  point even_sum = plus(x0, x2), even_rest = minus(x0, x2);
  point odd_sum = plus(x1, x3), odd_rest = times_minus_i(minus(x1, x3));
  out[0] = plus(even_sum, odd_sum);
  out[1] = plus(even_rest, odd_rest);
  out[2] = minus(even_sum, odd_sum);
  out[3] = minus(even_rest, odd_rest);
}

TD_INLINE void radix_4(const butterfly *b) {
  point out[4];
  transform_four(b, 0, 1, out);
  TD_UNROLL
  for (size_t leg = 0; leg < 4; leg++)
    b->first[leg * b->span] = out[leg];
}

TD_INLINE point eighth_turn(point a) {
  return (point){(a.re + a.im) * (real)M_SQRT1_2, (a.im - a.re) * (real)M_SQRT1_2};
}

TD_INLINE void radix_8(const butterfly *b) {
  point even[4], odd[4];
  transform_four(b, 0, 2, even);
  transform_four(b, 1, 2, odd);
  write_pair(b, 0, 4, even[0], odd[0]);
  write_pair(b, 1, 5, even[1], eighth_turn(odd[1]));
  write_pair(b, 2, 6, even[2], times_minus_i(odd[2]));
  write_pair(b, 3, 7, even[3], times_minus_i(eighth_turn(odd[3])));
}

/* Legs j and radix - j meet conjugate roots. So their sum needs only the cosine, their difference
 * only the sine, and results come in pairs too. */
TD_INLINE void odd_radix(const butterfly *b, size_t radix) {
  point sums[TD_LARGEST_RADIX / 2 + 1], differences[TD_LARGEST_RADIX / 2 + 1];
  point first = read_leg(b, 0), total = first;
  for (size_t j = 1; j <= radix / 2; j++) {
    point x = read_leg(b, j), y = read_leg(b, radix - j);
    sums[j] = plus(x, y);
    differences[j] = times_minus_i(minus(y, x));
    total = plus(total, sums[j]);
  }
  *b->first = total;
  for (size_t k = 1; k <= radix / 2; k++) {
    point even = first, odd = {0};
    for (size_t j = 1, turn = k; j <= radix / 2; j++) {
      number root = b->roots[turn * b->radix_step];
      even = plus_multiple(even, sums[j], root.re);
      odd = plus_multiple(odd, differences[j], root.im);
      turn += turn + k < radix ? k : k - radix; /* j * k modulo radix */
    }
    write_pair(b, k, radix - k, even, odd);
  }
}

/* Joins each radix transforms of span points, among count points, into one. */
TD_INLINE void join(const td_fft_block *block, point *points, size_t count, size_t span,
                    size_t radix) {
  size_t radix_step = td_quotient(block->length, radix), step = td_quotient(radix_step, span);
  const number *roots = block->roots;
  for (point *group = points; group < points + count; group += radix * span)
    for (size_t j = 0; j < span; j++) {
      butterfly b = {group + j, span, roots, j * step, radix_step};
      if (radix == 2)
        write_pair(&b, 0, 1, read_leg(&b, 0), read_leg(&b, 1));
      else if (radix == 4)
        radix_4(&b);
      else if (radix == 8)
        radix_8(&b);
      else
        odd_radix(&b, radix);
    }
}

/* The common radices each get code of their own, which keeps a butterfly in registers. */
static void run_stage(const td_fft_block *block, point *points, size_t count, size_t span,
                      size_t radix) {
  if (radix == 2)
    join(block, points, count, span, 2);
  else if (radix == 3)
    join(block, points, count, span, 3);
  else if (radix == 4)
    join(block, points, count, span, 4);
  else if (radix == 5)
    join(block, points, count, span, 5);
  else if (radix == 7)
    join(block, points, count, span, 7);
  else if (radix == 8)
    join(block, points, count, span, 8);
  else
    join(block, points, count, span, radix | 1);
}

/* Runs the first stages, whose radices multiply to count. Each part that fits in the cache is
 * finished before the next is begun. */
static void run_stages(const td_fft_block *block, point *points, size_t count, size_t stages) {
  if (count <= POINTS_IN_CACHE) {
    for (size_t stage = 0, span = 1; stage < stages; span *= block->radices[stage++])
      run_stage(block, points, count, span, block->radices[stage]);
    return;
  }
  size_t radix = block->radices[stages - 1], span = count / radix;
  for (size_t part = 0; part < radix; part++)
    run_stages(block, points + part * span, span, stages - 1);
  run_stage(block, points, count, span, radix);
}

#endif
