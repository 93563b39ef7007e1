/* Triton's classification extension. Callable from any thread. */
#ifndef TD_SERVER_CALLS_CLASSIFY_H
#define TD_SERVER_CALLS_CLASSIFY_H

#include "engine/base/flags.h"
#include "engine/formats/protocol.h"

/* Sets the texts and shape of result to the largest elements of scores, as "value:index[:label]".
 * If batched, each row of the first axis is ranked by itself. The texts live in the arena. */
TD_NODISCARD bool td_classify(const td_tensor *scores, bool batched, size_t classes,
                              const td_string_list *labels, td_arena *arena,
                              td_named_tensor *result, td_error *err);

#endif
