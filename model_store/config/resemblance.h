/* Finds names that a list gives by position, but that look meant for another position. Callable
 * from any thread. */
#ifndef TD_MODEL_STORE_CONFIG_RESEMBLANCE_H
#define TD_MODEL_STORE_CONFIG_RESEMBLANCE_H

#include "engine/base/arena.h"

/* names has one entry for each tensor, which is NULL where the list gives none. Fails if a name
 * resembles another tensor more than the one at its position, and more than that tensor's own entry
 * does. role, such as "input", and advice go into the message. */
TD_NODISCARD bool td_check_positions(const char *const *names, const td_tensor_info *tensors,
                                     size_t count, const char *role, const char *advice,
                                     td_error *err);

#endif
