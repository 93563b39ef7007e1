/* Picking an element of each window, in plain loops that the compiler vectorises. best holds the
 * values negated if the least is wanted, so that one comparison serves both. */
#include "engine/kernels/isa/indexing_exports.h"
#include "engine/kernels/isa/simd.h"

TD_INLINE void offer_f32(td_offer offer, ptrdiff_t step) {
  const float *restrict x = (const float *)offer.x + offer.first;
  float *restrict best = offer.best;
  int32_t *restrict picked = offer.picked;
  float sign = offer.preference.if_less ? -1 : 1;
  int if_equal = offer.preference.if_equal;
  for (int32_t i = 0; i < (int32_t)offer.count; i++) {
    float held = best[i], other = sign * x[i * step];
    int32_t place = picked[i];
    int stays = (place >= 0) & ((held > other) | ((held == other) & if_equal));
    best[i] = stays ? held : other;
    picked[i] = stays ? place : offer.first + i * offer.step;
  }
}

void TD_PER_ISA(td_offer_f32)(const td_offer *offer) {
  if (offer->step == 1)
    offer_f32(*offer, 1);
  else if (offer->step == 2)
    offer_f32(*offer, 2);
  else
    offer_f32(*offer, offer->step);
}

void TD_PER_ISA(td_offer_f64)(const td_offer *offer) {
  const double *restrict x = (const double *)offer->x + offer->first;
  double *restrict best = offer->best;
  int32_t *restrict picked = offer->picked;
  double sign = offer->preference.if_less ? -1 : 1;
  int if_equal = offer->preference.if_equal;
  int32_t count = (int32_t)offer->count, first = offer->first, step = offer->step;
  for (int32_t i = 0; i < count; i++) {
    double held = best[i], other = sign * x[(ptrdiff_t)i * step];
    int32_t place = picked[i];
    int stays = (place >= 0) & ((held > other) | ((held == other) & if_equal));
    best[i] = stays ? held : other;
    picked[i] = stays ? place : first + i * step;
  }
}
