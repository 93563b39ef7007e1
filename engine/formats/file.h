/* Whole files in and out of memory. Errors start with the file's path. */
#ifndef TD_FORMATS_FILE_H
#define TD_FORMATS_FILE_H

#include <stdio.h>

#include "engine/tensord.h"

/* A zero byte follows the data, so that it also serves as text. */
typedef struct {
  char *data;
  size_t size;
} td_bytes;

/* Accepts a zeroed struct, and leaves one. */
void td_bytes_free(td_bytes *bytes);

/* Reads a file or a pipe. It is copied, not mapped, so that nothing done to the file later can
 * touch the bytes. A file of more than limit bytes fails with TD_LIMIT. */
TD_NODISCARD bool td_file_read(const char *path, size_t limit, td_bytes *bytes, td_error *err);

/* td_file_create opens a file for writing. td_file_finish closes it, and fails if any write did. */
FILE *td_file_create(const char *path, td_error *err);
TD_NODISCARD bool td_file_finish(FILE *file, const char *path, td_error *err);

/* Fills *err from errno, and returns false. */
bool td_file_fail(td_error *err, const char *path);

/* The last component of a path, and the part of that from its last dot on ("" if it has none). */
const char *td_path_name(const char *path);
const char *td_path_extension(const char *path);

#endif
