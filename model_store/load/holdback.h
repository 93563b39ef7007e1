/* Holds back a version that is valid, but beside the one that it would replace looks incomplete.
 * In each check old may be NULL, and need not have its model. Callable from any thread. */
#ifndef TD_MODEL_STORE_LOAD_HOLDBACK_H
#define TD_MODEL_STORE_LOAD_HOLDBACK_H

#include "model_store/load/load.h"

/* Fails if only one of a version's program and weights has been replaced in its folder. */
TD_NODISCARD bool td_check_pair_replaced(const td_loaded_version *old,
                                         const td_loaded_version *fresh, td_error *err);

/* Fails if weights would turn into inputs. weights is NULL, or has an entry for each argument. */
TD_NODISCARD bool td_check_weights_arrived(const td_loaded_version *old,
                                           const td_loaded_version *fresh,
                                           const td_signature *program, const td_tensor *weights,
                                           td_error *err);

/* Fails if a config or a part of the labels is missing. */
TD_NODISCARD bool td_check_config_arrived(const td_loaded_version *old,
                                          const td_loaded_version *fresh, td_error *err);

/* Whether one of these older versions might hold a version back, as far as their folders tell
 * without a load. */
bool td_might_be_held_back(const td_loaded_version *version, const td_version_source *older,
                           size_t count);

#endif
