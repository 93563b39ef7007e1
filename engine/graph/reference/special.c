/* Special functions, each by a textbook series that is summed in long double so that the result is
 * good to its last bits. Section numbers are those of the NIST Digital Library of Mathematical
 * Functions. */
#include "engine/graph/reference/special.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>

#include "engine/base/common.h"

/* The Bernoulli numbers B2, B4, ..., and where series in them have converged. */
static const long double bernoulli[] = {
    1.0L / 6,       -1.0L / 30, 1.0L / 42,      -1.0L / 30,     5.0L / 66,
    -691.0L / 2730, 7.0L / 6,   -3617.0L / 510, 43867.0L / 798, -174611.0L / 330,
};
enum { ASYMPTOTIC_START = 12 };

static bool is_whole(double x) {
  return x == floor(x);
}

/* Winitzki's estimate is good to three digits, and each of Halley's steps triples that. */
double td_erf_inverse(double x) {
  double size = fabs(x);
  if (!(size < 1))
    return size == 1 ? x * INFINITY : NAN;
  const double shape = 0.147;
  double logarithm = log1p(-size) + log1p(size);
  double middle = M_2_PI / shape + logarithm / 2;
  double y = sqrt(fmax(0, sqrt(middle * middle - logarithm / shape) - middle));
  for (int i = 0; i < 3; i++) {
    double miss = size < 0.5 ? erf(y) - size : (1 - size) - erfc(y);
    y -= miss / (M_2_SQRTPI * exp(-y * y) + y * miss);
  }
  return copysign(y, x);
}

/* The recurrence 5.5.2, up to where the expansion 5.11.2 holds. */
static long double positive_digamma(long double x) {
  long double sum = 0;
  for (int i = 0; i < ASYMPTOTIC_START; i++)
    sum -= 1 / (x + i);
  x += ASYMPTOTIC_START;
  long double power = 1;
  for (size_t k = 1; k <= TD_COUNT_OF(bernoulli); k++) {
    power /= x * x;
    sum -= bernoulli[k - 1] * power / (2 * (long double)k);
  }
  return sum + logl(x) - 1 / (2 * x);
}

double td_digamma(double x) {
  if (x > 0)
    return (double)positive_digamma(x);
  if (is_whole(x))
    return NAN;
  return (double)(positive_digamma(1.0L - x) - M_PIl / tanl(M_PIl * (x - round(x)))); /* 5.5.4 */
}

/* The first terms one by one, and the rest by the Euler-Maclaurin formula 25.11.43. */
static long double positive_zeta(long double power, long double offset) {
  long double sum = 0;
  for (int i = 0; i < 2 * ASYMPTOTIC_START; i++)
    sum += powl(offset + i, -power);
  offset += 2 * ASYMPTOTIC_START;
  long double first = powl(offset, -power);
  if (first == 0)
    return sum;
  long double tail = offset / (power - 1) + 0.5L;
  long double factor = power / (2 * offset);
  for (size_t k = 1; k <= TD_COUNT_OF(bernoulli); k++) {
    long double n = 2 * (long double)k;
    tail += bernoulli[k - 1] * factor;
    factor *= (power + n - 1) * (power + n) / ((n + 1) * (n + 2) * offset * offset);
  }
  return sum + first * tail;
}

double td_zeta(double power, double offset) {
  if (power == 1)
    return INFINITY;
  if (!(power > 1) || (offset <= 0 && !is_whole(power)))
    return NAN;
  if (offset > 0)
    return (double)positive_zeta(power, offset);
  bool is_even = is_whole(power / 2);
  if (is_whole(offset))
    return is_even ? INFINITY : NAN;
  /* The terms with a negative base are, but for their sign, consecutive terms of a sum with a
   * positive offset. So they are a difference of two such sums, however many they are. */
  long double fraction = offset - floorl(offset);
  long double mirrored = positive_zeta(power, 1 - fraction) - positive_zeta(power, 1.0L - offset);
  return (double)(positive_zeta(power, fraction) + (is_even ? mirrored : -mirrored));
}

double td_polygamma(double order, double x) {
  if (order == 0)
    return td_digamma(x);
  if (order < 0 || !is_whole(order))
    return NAN;
  long double size = tgammal(order + 1) * td_zeta(order + 1, x); /* 25.11.12 */
  return (double)(is_whole(order / 2) ? -size : size);
}

/* The power series 10.25.2 near zero, and the expansion 10.40.1 further out. */
double td_bessel_i1e(double x) {
  long double size = fabs(x);
  bool is_near = size < 30;
  long double term = is_near ? size / 2 * expl(-size) : 1 / sqrtl(2 * M_PIl * size);
  long double sum = term;
  for (int k = 1; fabsl(term) > sum * (DBL_EPSILON / 64); k++) {
    term *= is_near ? size * size / (4 * k * (k + 1)) : (2 * k - 3) * (2 * k + 1) / (8 * k * size);
    sum += term;
  }
  return copysign((double)sum, x);
}
