#include "server/log_output.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

#include "engine/base/thread.h"

enum {
  BUFFER_SIZE = 2 << 20,
  BURST_NS = 250000000,  /* a buffer that fills sooner than this says nothing about the reader */
  STALL_NS = 1000000000, /* at exit, a reader that takes nothing for this long is given up */
  GATHER_MS = 1,
};

static const size_t fill_limits[] = {
    [TD_LINE_LOW] = BUFFER_SIZE - BUFFER_SIZE / 4,
    [TD_LINE_NORMAL] = BUFFER_SIZE - BUFFER_SIZE / 8,
    [TD_LINE_HIGH] = BUFFER_SIZE,
};

typedef struct {
  size_t size;
  uint64_t first_line_ns;
  char bytes[BUFFER_SIZE];
} line_buffer;

static td_describe_gap_fn *describe;
static bool has_thread;

static _Atomic uint64_t dropped_lines;
static _Atomic uint64_t written_at_ns;

/* These belong to whoever writes: the thread, or without one the holder of the lock. */
static uint64_t reported_lines; /* of dropped_lines */
static bool is_mid_line;        /* a write failed after part of a line */

/* Lines gather in one buffer while the thread writes the other. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_lines = PTHREAD_COND_INITIALIZER;
static pthread_cond_t has_progressed = PTHREAD_COND_INITIALIZER;
static line_buffer buffers[2];
static line_buffer *filling = &buffers[0];
static bool is_writing;
static bool is_behind; /* lines were dropped while the previous buffer filled */
static uint64_t dropped_at_swap;

/* ---- Writing --------------------------------------------------------------------------------- */

/* Returns how much was written before an error. */
static size_t write_bytes(const char *bytes, size_t size) {
  size_t done = 0;
  while (done < size) {
    ssize_t count = write(STDERR_FILENO, bytes + done, size - done);
    if (count > 0)
      done += (size_t)count;
    else if (count < 0 && errno == EAGAIN) /* another process has made it non-blocking */
      poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
    else if (count == 0 || errno != EINTR)
      break;
  }
  if (done > 0)
    is_mid_line = bytes[done - 1] != '\n';
  return done;
}

/* The same, but a line that was cut short, as by a full disk, does not run into these. */
static size_t write_on_new_line(const char *lines, size_t size) {
  if (is_mid_line && write_bytes("\n", 1) == 0)
    return 0;
  return write_bytes(lines, size);
}

/* A pipe takes up to PIPE_BUF bytes whole or not at all. So whole lines up to that size neither mix
 * with another process's output, nor are cut short by an exit. */
static size_t next_write_size(const char *lines, size_t size) {
  const char *end = memrchr(lines, '\n', td_min(size, PIPE_BUF));
  if (!end)
    end = memchr(lines, '\n', size);
  return (size_t)(end - lines) + 1;
}

static bool write_lines(const char *lines, size_t size) {
  for (size_t done = 0; done < size;) {
    size_t wanted = next_write_size(lines + done, size - done);
    size_t written = write_on_new_line(lines + done, wanted);
    done += written;
    if (written < wanted) {
      for (; done < size; done++)
        dropped_lines += lines[done] == '\n';
      return false;
    }
    written_at_ns = td_now_ns();
  }
  return true;
}

/* Writes lines, and then tells of those that were dropped before they were taken from the queue. */
static void write_and_report(const char *lines, size_t size, uint64_t dropped) {
  if (dropped == reported_lines || !describe) {
    write_lines(lines, size);
    return;
  }
  td_gap_notice notice = describe(dropped - reported_lines); /* now, so that times stay in order */
  size_t length = strlen(notice.text);
  notice.text[length++] = '\n';
  if (write_lines(lines, size) && write_on_new_line(notice.text, length) == length)
    reported_lines = dropped;
}

/* ---- The thread ------------------------------------------------------------------------------ */

static void write_next_buffer(void) {
  pthread_mutex_lock(&lock);
  while (filling->size == 0)
    pthread_cond_wait(&has_lines, &lock);
  line_buffer *taken = filling;
  filling = taken == &buffers[0] ? &buffers[1] : &buffers[0];
  uint64_t dropped = dropped_lines;
  is_behind = dropped > dropped_at_swap;
  dropped_at_swap = dropped;
  is_writing = true;
  pthread_cond_broadcast(&has_progressed);
  pthread_mutex_unlock(&lock);

  write_and_report(taken->bytes, taken->size, dropped);

  pthread_mutex_lock(&lock);
  taken->size = 0;
  is_writing = false;
  pthread_cond_broadcast(&has_progressed);
  pthread_mutex_unlock(&lock);
}

static void *run_thread(void *unused) {
  (void)unused;
  for (;;) {
    write_next_buffer();
    uv_sleep(GATHER_MS); /* so that a busy server need not wake this thread for each line */
  }
  return NULL;
}

/* The thread blocks all signals. That also keeps a terminal from answering its writes with SIGTTOU,
 * which would stop the whole process. */
static bool start_thread(td_error *err) {
  pthread_t thread;
  if (!td_thread_start(&thread, run_thread, NULL, err))
    return td_fail(err, TD_NO_MEMORY, "cannot start the log's thread");
  pthread_detach(thread); /* it may be stuck in a write when the process ends */
  return true;
}

bool td_log_output_start(td_describe_gap_fn *describe_gap, td_error *err) {
  describe = describe_gap;
  struct stat status;
  if (fstat(STDERR_FILENO, &status) != 0 || S_ISREG(status.st_mode))
    return true;
  has_thread = start_thread(err);
  return has_thread;
}

/* ---- The queue ------------------------------------------------------------------------------- */

/* Call these three with the lock held. This returns false if the deadline has passed. */
static bool wait_for_progress(uint64_t deadline_ns) {
  if (td_now_ns() >= deadline_ns)
    return false;
  td_wait_until(&has_progressed, &lock, deadline_ns);
  return true;
}

/* A burst can fill the buffer before a healthy reader has had its turn on a CPU. So unless the
 * reader is known to be slow, it has until the buffer's first line is BURST_NS old. */
static bool find_room(td_line_priority priority, size_t size) {
  while (filling->size + size > fill_limits[priority])
    if (is_behind || !wait_for_progress(filling->first_line_ns + BURST_NS))
      return false;
  return true;
}

static void enqueue(const char *line, size_t size) {
  if (filling->size == 0) {
    filling->first_line_ns = td_now_ns();
    pthread_cond_signal(&has_lines);
  }
  memcpy(filling->bytes + filling->size, line, size);
  filling->size += size;
}

void td_log_output_write(td_line_priority priority, const char *line, size_t size) {
  pthread_mutex_lock(&lock);
  if (!has_thread)
    write_and_report(line, size, dropped_lines);
  else if (find_room(priority, size))
    enqueue(line, size);
  else
    dropped_lines++;
  pthread_mutex_unlock(&lock);
}

void td_log_output_count_drop(void) {
  dropped_lines++;
}

uint64_t td_log_output_dropped_lines(void) {
  return dropped_lines;
}

void td_log_output_flush(uint64_t most_ms) {
  uint64_t start_ns = td_now_ns();
  pthread_mutex_lock(&lock);
  while (filling->size > 0 || is_writing) {
    uint64_t stalled_at_ns = td_max(start_ns, written_at_ns) + STALL_NS;
    if (!wait_for_progress(td_min(stalled_at_ns, start_ns + most_ms * 1000000)))
      break;
  }
  pthread_mutex_unlock(&lock);
}
