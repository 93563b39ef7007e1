/* The commands that control a server: list, load, unload and health. */
#include "client/command.h"
#include "client/opened_model.h"
#include "engine/base/error.h"
#include "engine/formats/file.h"
#include "model_store/config/config.h"

#define DEFAULT_URL "http://127.0.0.1:8000"

typedef struct control_settings {
  td_client_options server;
  const char *config_file;
  bool json;
  bool (*act)(td_client *client, const struct control_settings *s, const td_string_list *models,
              td_error *err);
} control_settings;

static bool connect_and_act(const td_command_line *line, void *context, td_error *err) {
  control_settings *s = context;
  if (!s->server.url)
    s->server.url = DEFAULT_URL;
  td_client *client = td_client_create(&s->server, err);
  bool ok = client && s->act(client, s, &line->words, err);
  td_client_destroy(client);
  return ok;
}

static int run_command(control_settings s, const char *usage, const td_flag *flags, int count,
                       char *const *arguments) {
  static const td_flag no_flags[] = {{0}};
  td_flag_group groups[] = {{"Flags", flags ? flags : no_flags, &s},
                            {"Server (default: " DEFAULT_URL ")", td_server_flags, &s.server}};
  td_command_line line = {usage, groups, .group_count = TD_COUNT_OF(groups)};
  return td_command_run(&line, count, arguments, connect_and_act, &s);
}

/* ---- list ------------------------------------------------------------------------------------ */

static const struct {
  const char *key, *heading;
} columns[] = {{"name", "NAME"}, {"version", "VERSION"}, {"state", "STATE"}, {"reason", "REASON"}};

/* A NULL entry stands for the row of headings. */
static const char *cell(const cJSON *entry, size_t column) {
  if (!entry)
    return columns[column].heading;
  const char *text = cJSON_GetStringValue(cJSON_GetObjectItem(entry, columns[column].key));
  return text ? text : "";
}

static void print_row(const cJSON *entry, const size_t *widths) {
  size_t padding = 0;
  for (size_t column = 0; column < TD_COUNT_OF(columns); column++) {
    const char *text = cell(entry, column);
    if (*text) {
      printf("%*s", (int)padding, "");
      td_print_plain(stdout, text);
      padding = 0;
    }
    padding += widths[column] - strlen(text) + 2;
  }
  putchar('\n');
}

static bool list_models(td_client *client, const control_settings *s, const td_string_list *models,
                        td_error *err) {
  if (models->count)
    return td_fail(err, TD_INVALID, "list takes no arguments; a server's address goes in --url");
  cJSON *index = td_client_index(client, err);
  if (!index || s->json)
    return index && td_print_json(index, err);
  size_t widths[TD_COUNT_OF(columns)];
  for (size_t column = 0; column < TD_COUNT_OF(columns); column++) {
    widths[column] = strlen(cell(NULL, column));
    for (const cJSON *entry = index->child; entry; entry = entry->next)
      widths[column] = td_max(widths[column], strlen(cell(entry, column)));
  }
  print_row(NULL, widths);
  for (const cJSON *entry = index->child; entry; entry = entry->next)
    print_row(entry, widths);
  cJSON_Delete(index);
  return true;
}

int td_list_command(int count, char *const *arguments) {
  static const td_flag flags[] = {
      {"json", TD_FLAG_BOOL, offsetof(control_settings, json),
       .help = "Print the server's index as it is, with digests and signatures"},
      {0}};
  return run_command((control_settings){.act = list_models},
                     "Usage: tensorctl list [FLAGS]\n\n"
                     "Lists each version of a server's models, with its state and the reason.",
                     flags, count, arguments);
}

/* ---- load and unload ------------------------------------------------------------------------- */

static bool require_models(const td_string_list *models, td_error *err) {
  return models->count > 0 || td_fail(err, TD_INVALID, "name a model; `tensorctl list` shows them");
}

static bool load_models(td_client *client, const control_settings *s, const td_string_list *models,
                        td_error *err) {
  td_bytes config = {0};
  bool ok = require_models(models, err) &&
            (!s->config_file || td_file_read(s->config_file, TD_MAX_CONFIG_SIZE, &config, err));
  if (ok && config.data && strlen(config.data) != config.size)
    ok = td_fail(err, TD_INVALID, "%s is UTF-16 or binary; save it as UTF-8", s->config_file);
  for (size_t i = 0; ok && i < models->count; i++) {
    ok = td_client_load(client, models->items[i], config.data, err);
    if (ok)
      printf("Loaded %s.\n", models->items[i]);
  }
  td_bytes_free(&config);
  return ok;
}

int td_load_command(int count, char *const *arguments) {
  static const td_flag flags[] = {
      {"config", TD_FLAG_STRING, offsetof(control_settings, config_file), "FILE",
       .help = "Stands in for the model's config.json until its next load"},
      {0}};
  return run_command((control_settings){.act = load_models},
                     "Usage: tensorctl load MODEL... [FLAGS]\n\n"
                     "Has a server load models, or bring them up to date, and waits until it has.",
                     flags, count, arguments);
}

static bool unload_models(td_client *client, const control_settings *s,
                          const td_string_list *models, td_error *err) {
  (void)s;
  if (!require_models(models, err))
    return false;
  for (size_t i = 0; i < models->count; i++) {
    if (!td_client_unload(client, models->items[i], err))
      return false;
    printf("Unloaded %s.\n", models->items[i]);
  }
  return true;
}

int td_unload_command(int count, char *const *arguments) {
  return run_command((control_settings){.act = unload_models},
                     "Usage: tensorctl unload MODEL... [FLAGS]\n\n"
                     "Has a server stop serving models until they are loaded again.",
                     NULL, count, arguments);
}

/* ---- health ---------------------------------------------------------------------------------- */

static bool check_health(td_client *client, const control_settings *s, const td_string_list *models,
                         td_error *err) {
  (void)s;
  if (!td_client_check_server(client, err))
    return td_wrap(err, "not ready");
  for (size_t i = 0; i < models->count; i++)
    if (!td_client_check_model(client, models->items[i], NULL, err))
      return td_wrap(err, "model '%s' is not ready", models->items[i]);
  puts("Ready.");
  return true;
}

int td_health_command(int count, char *const *arguments) {
  return run_command((control_settings){.act = check_health, .server.timeout_ms = 10000},
                     "Usage: tensorctl health [MODEL...] [FLAGS]\n\n"
                     "Exits with 0 if the server, and each named model, is ready.",
                     NULL, count, arguments);
}
