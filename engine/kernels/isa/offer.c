/* Picking an element of each window. best holds the values negated if the least is wanted, so that
 * one comparison serves both. */
#include "engine/kernels/isa/indexing_exports.h"
#include "engine/kernels/isa/simd.h"

TD_INLINE td_vec load_spaced(const float *x, ptrdiff_t step, size_t lanes) {
  if (step == 1)
    return td_load_n(x, lanes);
  td_vec values = {0};
  TD_UNROLL
  for (size_t lane = 0; lane < TD_LANES; lane++) /* further lanes repeat the last */
    values[lane] = x[(ptrdiff_t)(lane < lanes ? lane : lanes - 1) * step];
  return values;
}

TD_INLINE void offer_lanes(const td_offer *offer, size_t window, size_t lanes) {
  int32_t first = offer->first + (int32_t)window * offer->step;
  td_bits places = (uint32_t)first + (td_bits){TD_LANE_NUMBERS} * (uint32_t)offer->step;
  td_vec other = load_spaced((const float *)offer->x + first, offer->step, lanes);
  other = offer->preference.if_less ? -other : other;
  float *best = (float *)offer->best + window;
  td_vec held = td_load(best), picked = td_load(offer->picked + window);
  td_mask stays = offer->preference.if_equal ? held >= other : held > other;
  stays &= (td_mask)picked >= 0;
  stays |= (td_mask){TD_LANE_NUMBERS} >= (int32_t)lanes;
  td_store(best, td_select(stays, held, other));
  td_store(offer->picked + window, td_select(stays, picked, (td_vec)places));
}

void TD_PER_ISA(td_offer_f32)(const td_offer *shared) {
  td_offer offer = *shared;
  size_t window = 0;
  for (; offer.count - window >= TD_LANES; window += TD_LANES)
    offer_lanes(&offer, window, TD_LANES);
  if (window < offer.count)
    offer_lanes(&offer, window, offer.count - window);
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
