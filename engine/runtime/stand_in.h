/* Lets the constants that a plan keeps stand in for the weights that they were made from.
 *
 * A program with open shapes keeps its weights for the shapes to come. But most constants are only
 * a weight's elements in another order, and can be turned back. Once such constants cover all of a
 * weight, the weight holds them in place of its own bytes, for as long as the model lives.
 */
#ifndef TD_RUNTIME_STAND_IN_H
#define TD_RUNTIME_STAND_IN_H

#include "engine/runtime/steps/product_weights.h"

/* The stand-ins that one compile is still collecting the parts of. A zeroed struct has none. */
typedef struct td_stand_ins {
  td_arena arena;
  td_table by_weight;
  TD_LIST(struct td_collection *) collections;
} td_stand_ins;

/* Drops the parts of those that are incomplete. */
void td_stand_ins_free(td_stand_ins *stand_ins);

/* Offers a blob that holds a constant value: as packed describes, or in order if that is NULL. A
 * stand-in takes a reference of its own. It is no failure if the blob can stand in for nothing. */
TD_NODISCARD bool td_offer_stand_in(td_planner *planner, td_node *value, td_blob *blob,
                                    const td_packed_weights *packed);

/* The same for packed codes, which may also stand in for words that the program unpacks them from.
 * source has the value of td_as_view(codes).source. */
TD_NODISCARD bool td_offer_codes(td_planner *planner, td_node *codes, const td_blob *source,
                                 td_blob *blob, const td_packed_weights *packed);

#endif
