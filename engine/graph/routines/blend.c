/* Runs a weighted sum of rows: on the tuned kernel for f32, and in plain C for f64. */
#include "engine/graph/routines/blend.h"

static void blend_doubles(const td_blend *blend) {
  const double *weights = blend->weights;
  double *out = blend->out;
  for (size_t point = 0; point < blend->points; point++)
    for (size_t column = 0; column < blend->columns; column++) {
      double sum = 0;
      for (size_t term = point * blend->taps; term < (point + 1) * blend->taps; term++)
        sum += ((const double *)blend->rows[term])[column] * weights[term];
      *out = blend->resume ? *out + sum : sum;
      out++;
    }
}

void td_blend_terms(const td_kernels *kernels, td_terms *terms, td_blend blend) {
  blend.taps = terms->count / blend.points;
  blend.rows = terms->rows;
  blend.weights = &terms->weights;
  (terms->dtype == TD_F32 ? kernels->blend_rows : blend_doubles)(&blend);
  terms->count = 0;
}
