/* A request's key is what decides its plan: the shapes of its inputs, and the values of any small
 * ones that the program takes as sizes. A key is itself a list of tensors, of which only those
 * small ones have data, so it can stand for the inputs wherever only the plan matters. */
#ifndef TD_RUNTIME_PLAN_KEY_H
#define TD_RUNTIME_PLAN_KEY_H

#include "engine/tensord.h"

/* The same for all the keys of a model. */
typedef struct {
  size_t input_count;
  const size_t *value_bytes; /* for each input: its size if its values count, else 0 */
} td_plan_key_layout;

/* The bytes that a copy takes. */
size_t td_plan_key_size(const td_plan_key_layout *layout);

/* The copy keeps no pointer into inputs. */
void td_plan_key_copy(const td_plan_key_layout *layout, const td_tensor *inputs, td_tensor *key);

bool td_plan_keys_equal(const td_plan_key_layout *layout, const td_tensor *a, const td_tensor *b);

#endif
