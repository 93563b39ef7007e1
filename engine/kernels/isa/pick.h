/* The kernels of argmax and argmin, for keys.h's key_type. Each lane keeps the best key that it has
 * seen, and where it saw it. */
#ifndef TD_KERNELS_ISA_PICK_H
#define TD_KERNELS_ISA_PICK_H

#include "engine/kernels/isa/keys.h"

/* So many vectors at once hide the latency of comparing. */
enum { CHAINS = 4, STRIDE = CHAINS * KEY_LANES };

typedef struct {
  key_vec keys, positions, values;
} leaders;

TD_INLINE leaders load_leaders(td_ranking ranking, const key_type *from, size_t lanes,
                               key_vec positions) {
  key_vec values = load_keys(from, lanes);
  return (leaders){keys_of(ranking, values), positions, values};
}

TD_INLINE leaders better_of(leaders earlier, leaders later, bool takes_last) {
  key_vec wins = takes_last ? later.keys >= earlier.keys : later.keys > earlier.keys;
  return (leaders){select_keys(wins, later.keys, earlier.keys),
                   select_keys(wins, later.positions, earlier.positions),
                   select_keys(wins, later.values, earlier.values)};
}

/* ---- Columns --------------------------------------------------------------------------------- */

TD_INLINE void store_positions(int32_t *to, key_vec positions, size_t lanes) {
  typedef int32_t position_vec __attribute__((vector_size(KEY_LANES * sizeof(int32_t))));
  position_vec narrow = __builtin_convertvector(positions, position_vec);
  td_vec whole = {0};
  memcpy(&whole, &narrow, sizeof narrow);
  td_store_n(to, whole, lanes);
}

TD_INLINE void pick_down(const td_pick_call *call, size_t first, size_t vectors, size_t lanes,
                         bool takes_last) {
  const key_type *row = (const key_type *)call->in + first;
  key_vec position = {0};
  leaders best[CHAINS];
  TD_UNROLL
  for (size_t i = 0; i < vectors; i++)
    best[i] = load_leaders(call->ranking, row + i * KEY_LANES, lanes, position);
  for (size_t left = call->length - 1; left; left--) {
    row += call->stride;
    position += 1;
    TD_UNROLL
    for (size_t i = 0; i < vectors; i++)
      best[i] = better_of(
          best[i], load_leaders(call->ranking, row + i * KEY_LANES, lanes, position), takes_last);
  }
  TD_UNROLL
  for (size_t i = 0; i < vectors; i++) {
    store_keys((key_type *)call->values + first + i * KEY_LANES, best[i].values, lanes);
    store_positions(call->positions + first + i * KEY_LANES, best[i].positions, lanes);
  }
}

TD_INLINE void pick_in_columns_with(const td_pick_call *call, bool takes_last) {
  size_t first = 0;
  for (; first + STRIDE <= call->lines; first += STRIDE)
    pick_down(call, first, CHAINS, KEY_LANES, takes_last);
  for (; first < call->lines; first += KEY_LANES)
    pick_down(call, first, 1, td_min(call->lines - first, KEY_LANES), takes_last);
}

static void pick_in_columns(const td_pick_call *call) {
  if (call->takes_last)
    pick_in_columns_with(call, true);
  else
    pick_in_columns_with(call, false);
}

/* ---- Rows ------------------------------------------------------------------------------------ */

TD_INLINE leaders load_along(td_ranking ranking, const key_type *row, size_t at) {
  return load_leaders(ranking, row + at, KEY_LANES, lane_numbers() + (key_type)at);
}

/* The last vector of a row overlaps the one before it. That does no harm, since each lane still
 * sees its positions in order. */
TD_INLINE leaders lead_along(const td_pick_call *call, const key_type *row, bool takes_last) {
  leaders best = load_along(call->ranking, row, 0);
  size_t at = KEY_LANES;
  for (; at + 2 * KEY_LANES <= call->length; at += 2 * KEY_LANES) {
    leaders pair = better_of(load_along(call->ranking, row, at),
                             load_along(call->ranking, row, at + KEY_LANES), takes_last);
    best = better_of(best, pair, takes_last);
  }
  for (; at < call->length; at += KEY_LANES) {
    leaders next = load_along(call->ranking, row, td_min(at, call->length - KEY_LANES));
    best = better_of(best, next, takes_last);
  }
  return best;
}

/* The largest of all lanes, in every lane. */
TD_INLINE key_vec largest_lane(key_vec keys) {
  TD_UNROLL
  for (int distance = KEY_LANES / 2; distance > 0; distance /= 2) {
    key_type swapped[KEY_LANES];
    TD_UNROLL
    for (int lane = 0; lane < KEY_LANES; lane++)
      swapped[lane] = keys[lane ^ distance];
    key_vec partners;
    memcpy(&partners, swapped, sizeof partners);
    keys = select_keys(partners > keys, partners, keys);
  }
  return keys;
}

TD_INLINE void pick_in_rows_with(const td_pick_call *call, bool takes_last) {
  const key_type flip = takes_last ? 0 : -1; /* makes the wanted position the largest */
  for (size_t line = 0; line < call->lines; line++) {
    const key_type *row = (const key_type *)call->in + (ptrdiff_t)line * call->stride;
    leaders best = lead_along(call, row, takes_last);
    key_vec tied = select_keys(best.keys == largest_lane(best.keys), best.positions ^ flip,
                               splat_key(~LARGEST_KEY));
    key_type position = largest_lane(tied)[0] ^ flip;
    memcpy((key_type *)call->values + line, row + position, sizeof(key_type));
    call->positions[line] = (int32_t)position;
  }
}

static void pick_in_rows(const td_pick_call *call) {
  if (call->takes_last)
    pick_in_rows_with(call, true);
  else
    pick_in_rows_with(call, false);
}

#endif
