/* Carries the log's lines to standard error, in order, so that its reader holds nobody up.
 *
 * A file is written at once. Anything else, such as a pipe, a socket or a terminal, is written by a
 * thread from a bounded queue. Its descriptor stays blocking, since other processes may share it.
 * Lines that find no room, or cannot be written, are dropped whole and counted.
 *
 * Threads: callable from any thread, except td_log_output_start. */
#ifndef TD_SERVER_LOG_OUTPUT_H
#define TD_SERVER_LOG_OUTPUT_H

#include "engine/base/error.h"

/* As the queue fills, the lower priorities are dropped first. */
typedef enum { TD_LINE_LOW, TD_LINE_NORMAL, TD_LINE_HIGH } td_line_priority;

/* The line that tells the reader of a gap, without its newline. */
typedef struct {
  char text[256];
} td_gap_notice;

/* Called on any thread. It must not log. */
typedef td_gap_notice td_describe_gap_fn(uint64_t dropped_lines);

/* Call this once, before there are other threads. Until it succeeds, lines are written at once. */
TD_NODISCARD bool td_log_output_start(td_describe_gap_fn *describe_gap, td_error *err);

/* Takes a copy of the line, whose last byte and no other is a newline. */
void td_log_output_write(td_line_priority priority, const char *line, size_t size);

/* Counts a line that could not even be made. */
void td_log_output_count_drop(void);

uint64_t td_log_output_dropped_lines(void);

/* Waits until the queue is written, but at most this long, and at most a second for a reader that
 * takes nothing. Call it before exiting. */
void td_log_output_flush(uint64_t most_ms);

#endif
