/* Text files as editors save them. */
#ifndef TD_ENGINE_IO_TEXT_H
#define TD_ENGINE_IO_TEXT_H

#include "engine/tensord.h"

/* Where the text starts, past any byte order mark. Fails with NULL if there is a zero byte in it.
 */
const char *td_text_start(const char *bytes, size_t size, td_error *err);

#endif
