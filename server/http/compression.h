/* HTTP's gzip and deflate codings. Callable from any thread. */
#ifndef TD_SERVER_HTTP_COMPRESSION_H
#define TD_SERVER_HTTP_COMPRESSION_H

#include "engine/formats/byte_buffer.h"

typedef enum { TD_IDENTITY, TD_GZIP, TD_DEFLATE, TD_CODING_COUNT } td_coding;

const char *td_coding_name(td_coding coding);

/* From Content-Encoding and Accept-Encoding. Either header may be NULL. */
TD_NODISCARD bool td_coding_of_request(const char *header, td_coding *coding, td_error *err);
td_coding td_coding_preferred(const char *header);

/* Each replaces the buffer's bytes, or fills its error and leaves them as they were. Decompressing
 * takes either coding, and stops at the buffer's limit. */
TD_NODISCARD bool td_decompress(td_byte_buffer *buffer);
TD_NODISCARD bool td_compress(td_byte_buffer *buffer, td_coding coding);

#endif
