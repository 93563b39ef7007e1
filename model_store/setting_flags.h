/* The engine knows no command line. Its errors say which setting is in the way, and this names the
 * flag of tensord and tensorctl for it. Callable from any thread. */
#ifndef TD_MODEL_STORE_SETTING_FLAGS_H
#define TD_MODEL_STORE_SETTING_FLAGS_H

#include "engine/tensord.h"

/* The error as users should see it: with " (--FLAG)" after its message, in place of its setting.
 * An error without a setting comes back as it is. */
td_error td_with_flag(const td_error *err);

#endif
