#include "server/log.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "engine/formats/json.h"
#include "server/log_output.h"

enum { MESSAGE_SIZE = 4096, PREFIX_SIZE = 64 };

/* Of the time, the level and the message. */
#define TEXT_LINE "%s %-7s %s"

static const char *const level_names[] = {"error", "warning", "info", "debug"};

static const td_line_priority level_priorities[] = {
    [TD_LOG_ERROR] = TD_LINE_HIGH,
    [TD_LOG_WARNING] = TD_LINE_HIGH,
    [TD_LOG_INFO] = TD_LINE_NORMAL,
    [TD_LOG_DEBUG] = TD_LINE_LOW,
};

static td_log_settings configured = {.level = TD_LOG_INFO};

/* Such as 2025-01-31T12:00:00.000Z */
typedef struct {
  char text[40];
} timestamp;

static timestamp now(void) {
  timestamp stamp;
  struct timespec time;
  struct tm parts;
  clock_gettime(CLOCK_REALTIME, &time);
  size_t length = strftime(stamp.text, sizeof stamp.text, "%FT%T", gmtime_r(&time.tv_sec, &parts));
  snprintf(stamp.text + length, sizeof stamp.text - length, ".%03dZ",
           (int)(time.tv_nsec / 1000000));
  return stamp;
}

/* Control characters could forge a line or drive a terminal. */
static void write_text(td_log_level level, td_line_priority priority, char *message) {
  td_repair_utf8(message, strlen(message));
  for (unsigned char *at = (unsigned char *)message; *at; at++)
    if (*at < ' ' || *at == 0x7F)
      *at = ' ';
    else if (*at == 0xC2 && at[1] < 0xA0) /* U+0080 to U+009F */
      at[0] = at[1] = ' ';
  char line[PREFIX_SIZE + MESSAGE_SIZE];
  int size = snprintf(line, sizeof line, TEXT_LINE "\n", now().text, level_names[level], message);
  td_log_output_write(priority, line, (size_t)size);
}

static cJSON *start_json(td_log_level level, const char *message) {
  cJSON *line = cJSON_CreateObject();
  cJSON_AddStringToObject(line, "time", now().text);
  cJSON_AddStringToObject(line, "level", level_names[level]);
  cJSON_AddStringToObject(line, "message", message);
  return line;
}

static void write_json(td_line_priority priority, cJSON *line) {
  char *text = cJSON_PrintUnformatted(line);
  if (text) {
    size_t length = strlen(text);
    td_repair_utf8(text, length);
    text[length] = '\n';
    td_log_output_write(priority, text, length + 1);
  } else {
    td_log_output_count_drop();
  }
  cJSON_free(text);
  cJSON_Delete(line);
}

/* It allocates nothing, since lines may have been dropped for lack of memory. */
static td_gap_notice describe_gap(uint64_t dropped_lines) {
  char message[96];
  snprintf(message, sizeof message,
           "log lines dropped, because they could not be written: %" PRIu64, dropped_lines);
  td_gap_notice notice;
  const char *level = level_names[TD_LOG_WARNING];
  if (configured.format == TD_LOG_JSON)
    snprintf(notice.text, sizeof notice.text,
             "{\"time\":\"%s\",\"level\":\"%s\",\"message\":\"%s\"}", now().text, level, message);
  else
    snprintf(notice.text, sizeof notice.text, TEXT_LINE, now().text, level, message);
  return notice;
}

bool td_log_start(const td_log_settings *settings, td_error *err) {
  configured = *settings;
  return td_log_output_start(describe_gap, err);
}

void td_log(td_log_level level, const char *format, ...) {
  if (level > configured.level)
    return;
  char message[MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  if (configured.format == TD_LOG_JSON)
    write_json(level_priorities[level], start_json(level, message));
  else
    write_text(level, level_priorities[level], message);
}

bool td_log_wants_access(void) {
  return configured.access;
}

void td_log_access(const td_access_entry *entry) {
  if (configured.format == TD_LOG_TEXT) {
    char message[MESSAGE_SIZE];
    snprintf(message, sizeof message, "%s %.32s %.2048s %u in=%zu out=%zu %.3fms id=%s",
             entry->peer, entry->method, entry->path, entry->status, entry->received_bytes,
             entry->sent_bytes, entry->duration_ms, entry->request_id);
    write_text(TD_LOG_INFO, TD_LINE_LOW, message);
    return;
  }
  cJSON *line = start_json(TD_LOG_INFO, "request");
  cJSON_AddStringToObject(line, "request_id", entry->request_id);
  cJSON_AddStringToObject(line, "peer", entry->peer);
  cJSON_AddStringToObject(line, "method", entry->method);
  cJSON_AddStringToObject(line, "path", entry->path);
  td_json_add_count(line, "status", entry->status);
  td_json_add_count(line, "received_bytes", entry->received_bytes);
  td_json_add_count(line, "sent_bytes", entry->sent_bytes);
  cJSON_AddNumberToObject(line, "duration_ms", entry->duration_ms);
  write_json(TD_LINE_LOW, line);
}
