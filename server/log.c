#include "server/log.h"

#include <stdio.h>
#include <time.h>

#include "engine/formats/json.h"

enum { MESSAGE_SIZE = 4096 };

static const char *const level_names[] = {"error", "warning", "info", "debug"};

static td_log_settings configured = {.level = TD_LOG_INFO};

void td_log_configure(const td_log_settings *settings) {
  configured = *settings;
}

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
static void write_text(td_log_level level, char *message) {
  td_repair_utf8(message, strlen(message));
  for (unsigned char *at = (unsigned char *)message; *at; at++)
    if (*at < ' ' || *at == 0x7F)
      *at = ' ';
    else if (*at == 0xC2 && at[1] < 0xA0) /* U+0080 to U+009F */
      at[0] = at[1] = ' ';
  fprintf(stderr, "%s %-7s %s\n", now().text, level_names[level], message);
}

static cJSON *start_json(td_log_level level, const char *message) {
  cJSON *line = cJSON_CreateObject();
  cJSON_AddStringToObject(line, "time", now().text);
  cJSON_AddStringToObject(line, "level", level_names[level]);
  cJSON_AddStringToObject(line, "message", message);
  return line;
}

static void write_json(cJSON *line) {
  char *text = cJSON_PrintUnformatted(line);
  if (text) {
    td_repair_utf8(text, strlen(text));
    fprintf(stderr, "%s\n", text);
  }
  cJSON_free(text);
  cJSON_Delete(line);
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
    write_json(start_json(level, message));
  else
    write_text(level, message);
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
    write_text(TD_LOG_INFO, message);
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
  write_json(line);
}
