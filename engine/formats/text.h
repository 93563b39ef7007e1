/* Text files as editors save them. */
#ifndef TD_FORMATS_TEXT_H
#define TD_FORMATS_TEXT_H

#include "engine/tensord.h"

/* Where the text starts, past any byte order mark. Fails with NULL if it holds a zero byte. */
const char *td_text_start(const char *bytes, size_t size, td_error *err);

#endif
