/* Functions of complex numbers that the C library lacks, or has in another form. They define the
 * scalar ops of the same names, for the reference evaluator and for kernels' extreme arguments. */
#ifndef TD_BASE_COMPLEX_MATH_H
#define TD_BASE_COMPLEX_MATH_H

#include <complex.h>

double complex td_complex_abs(double complex z);
double complex td_complex_sign(double complex z);
double complex td_complex_rsqrt(double complex z);
double complex td_complex_expm1(double complex z);
double complex td_complex_log1p(double complex z);
double complex td_complex_logistic(double complex z);
double complex td_complex_divide(double complex z, double complex w);
double complex td_complex_power(double complex z, double complex w);

#endif
