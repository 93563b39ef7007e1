#include "engine/base/complex_math.h"

#include <math.h>

double complex td_complex_abs(double complex z) {
  return cabs(z);
}

double complex td_complex_sign(double complex z) {
  return z == 0 ? z : z / cabs(z);
}

double complex td_complex_rsqrt(double complex z) {
  return (double complex)(1 / csqrtl(z));
}

/* These two avoid adding 1 to something small. */
double complex td_complex_expm1(double complex z) {
  long double x = creal(z), y = cimag(z), half_sine = sinl(y / 2);
  return __builtin_complex((double)(expm1l(x) * cosl(y) - 2 * half_sine * half_sine),
                           (double)(y == 0 ? y : expl(x) * sinl(y)));
}

double complex td_complex_log1p(double complex z) {
  long double x = creal(z), y = cimag(z);
  long double size = cabs(z) < 0.5 ? log1pl(x * (2 + x) + y * y) / 2 : logl(hypotl(1 + x, y));
  return __builtin_complex((double)size, (double)atan2l(y, 1 + x));
}

double complex td_complex_logistic(double complex z) {
  return 1 / (1 + cexp(-z));
}

double complex td_complex_divide(double complex z, double complex w) {
  return z / w;
}

double complex td_complex_power(double complex z, double complex w) {
  return w == 0 ? 1 : (double complex)cpowl(z, w);
}
