/* Holds back a version that is valid, but beside the one that it would replace looks incomplete.
 * A kind adds checks of its own files when it loads. Callable from any thread. */
#ifndef TD_MODEL_STORE_LOAD_HOLDBACK_H
#define TD_MODEL_STORE_LOAD_HOLDBACK_H

#include "model_store/load/load.h"

/* Fails if a config or a part of the labels is missing. old may be NULL, or unloaded. */
TD_NODISCARD bool td_check_config_arrived(const td_loaded_version *old,
                                          const td_loaded_version *fresh, td_error *err);

/* Whether one of these older versions might hold a version back, as far as their folders tell
 * without a load. */
bool td_might_be_held_back(const td_loaded_version *version, const td_version_source *older,
                           size_t count);

#endif
