#include <malloc.h>
#include <signal.h>
#include <stdlib.h>

#include "engine/formats/json_tree.h"
#include "model_store/setting_flags.h"
#include "server/server.h"

enum { EXIT_USAGE = 2 };

static int run(const td_settings *settings) {
  if (settings->line.wants_help) {
    td_flags_print_help(&settings->line, stdout);
    return EXIT_SUCCESS;
  }
  if (settings->line.wants_version) {
    puts("tensord " TD_VERSION);
    return EXIT_SUCCESS;
  }
  signal(SIGPIPE, SIG_IGN); /* from a client, or the log's reader, that has gone */
  /* By default each large body would get fresh pages, and their faults cost more than its copy. */
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
  /* glibc sets its allocator up on first use, without a lock. Under a sanitizer, which replaces
   * malloc, that first use could be two threads trimming at once. */
  malloc_trim(0);
  td_json_install_allocator();
  td_error err;
  if (!td_log_start(&settings->log, &err)) {
    td_log(TD_LOG_ERROR, "%s", err.message);
    return EXIT_FAILURE;
  }
  return td_server_run(settings);
}

int main(int argc, char **argv) {
  signal(SIGHUP, SIG_IGN); /* until there is something to renew */
  td_settings settings;
  td_error err;
  int status = EXIT_USAGE;
  if (td_settings_read(&settings, argc - 1, argv + 1, &err))
    status = run(&settings);
  else
    fprintf(stderr, "tensord: %s\nTry 'tensord --help'.\n", td_with_flag(&err).message);
  td_flags_free(&settings.line);
  return status;
}
