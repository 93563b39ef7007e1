/* Finding out which laws a combiner obeys, by trying it on sample values.
 *
 * StableHLO lets any combiner be applied in any grouping. But programs do rely on XLA's folding
 * from the left, with combiners such as a + b * b or a sum that saturates. A trial proves nothing,
 * so it is only for cases in which such a fold would be very slow. */
#ifndef TD_PASSES_LAWS_H
#define TD_PASSES_LAWS_H

#include "engine/passes/combiner.h"

/* To within rounding. */
typedef enum {
  TD_NOT_ASSOCIATIVE,
  TD_ASSOCIATIVE_IF_FINITE, /* as a sum that skips NaN is */
  TD_ASSOCIATIVE,
} td_associativity;

td_associativity td_test_associativity(const td_combiner *combiner);

/* Whether the initial values are known, and change nothing on either side of another. */
bool td_starts_from_identity(const td_combiner *combiner);

/* Whether the initial values are known, and combining them with themselves changes nothing. */
bool td_has_idempotent_start(const td_combiner *combiner);

/* Or an infinity. It is false of integers, and of one finite number throughout. */
bool td_may_hold_nan(const td_node *source);

#endif
