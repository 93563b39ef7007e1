/* Reads whole files into memory that counts against the budget, and turns errno into errors. */
#include "engine/formats/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/budget.h"
#include "engine/base/error.h"
#include "engine/base/memory.h"

enum { PIPE_CAPACITY = 64 << 10, LARGEST_READ = 4 << 20 };

void td_bytes_free(td_bytes *bytes) {
  td_memory_free(bytes->data);
  *bytes = (td_bytes){0};
}

bool td_file_fail(td_error *err, const char *path) {
  char text[128];
  td_status status = errno == ENOENT || errno == ENOTDIR ? TD_NOT_FOUND : TD_IO;
  return td_fail(err, status, "%s: %s", path, strerror_r(errno, text, sizeof text));
}

static bool refuse_size(const char *path, size_t limit, td_error *err) {
  return td_fail(err, TD_LIMIT, "%s: the file is larger than the limit of %zu bytes", path, limit);
}

static bool reserve(td_bytes *bytes, size_t capacity, td_error *err) {
  char *data = td_memory_alloc(capacity, err);
  if (!data)
    return false;
  if (bytes->size)
    memcpy(data, bytes->data, bytes->size);
  td_memory_free(bytes->data);
  bytes->data = data;
  return true;
}

static bool read_to_end(int file, const char *path, size_t limit, td_bytes *bytes, td_error *err) {
  struct stat status;
  if (fstat(file, &status) != 0)
    return td_file_fail(err, path);
  if (S_ISREG(status.st_mode) && (size_t)status.st_size > limit)
    return refuse_size(path, limit, err);
  /* One byte to spare, in which to see the end of the file and then to put the zero. */
  size_t capacity = S_ISREG(status.st_mode) ? (size_t)status.st_size + 1 : PIPE_CAPACITY;
  if (!reserve(bytes, capacity, err))
    return td_wrap(err, "%s", path);
  for (;;) {
    if (!td_budget_check_load(err))
      return false;
    ssize_t count =
        read(file, bytes->data + bytes->size, td_min(capacity - bytes->size, LARGEST_READ));
    if (count == 0)
      break;
    if (count < 0 && errno != EINTR)
      return td_file_fail(err, path);
    bytes->size += count < 0 ? 0 : (size_t)count;
    if (bytes->size > limit)
      return refuse_size(path, limit, err);
    if (bytes->size < capacity)
      continue;
    capacity *= 2;
    if (!reserve(bytes, capacity, err))
      return td_wrap(err, "%s", path);
  }
  bytes->data[bytes->size] = '\0';
  return true;
}

bool td_file_read(const char *path, size_t limit, td_bytes *bytes, td_error *err) {
  *bytes = (td_bytes){0};
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return td_file_fail(err, path);
  bool ok = read_to_end(file, path, limit, bytes, err);
  close(file);
  if (!ok)
    td_bytes_free(bytes);
  return ok;
}

FILE *td_file_create(const char *path, td_error *err) {
  FILE *file = fopen(path, "we");
  if (!file)
    td_file_fail(err, path);
  return file;
}

bool td_file_finish(FILE *file, const char *path, td_error *err) {
  bool written = !ferror(file);
  return (fclose(file) == 0 && written) || td_file_fail(err, path);
}

const char *td_path_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

const char *td_path_extension(const char *path) {
  const char *dot = strrchr(td_path_name(path), '.');
  return dot ? dot : path + strlen(path);
}
