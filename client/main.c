/* tensorctl's entry point: finds the command among the arguments, and hands over to it. */
#include <string.h>

#include "client/command.h"
#include "engine/base/suggest.h"

static const struct {
  const char *name;
  td_command_fn *run;
  const char *summary;
} commands[] = {
    {"model_info", td_model_info_command, "Describe a model's inputs and outputs"},
    {"infer", td_infer_command, "Run a model on input files"},
    {"perf", td_perf_command, "Measure latency and throughput, and where the time goes"},
    {"verify", td_verify_command, "Do all that a load does, without serving"},
    {"check", td_check_command, "Run self-checking test programs"},
    {"print", td_print_command, "Print a program as text, without its large constants"},
    {"sign", td_sign_command, "Sign a version's folder"},
    {"list", td_list_command, "List a server's models"},
    {"load", td_load_command, "Have a server load a model"},
    {"unload", td_unload_command, "Have a server unload a model"},
    {"health", td_health_command, "Succeed if a server, or one of its models, is ready"},
};

static void print_usage(FILE *out) {
  fputs("Usage: tensorctl COMMAND [FLAGS]\n\n"
        "Runs, measures, verifies and signs tensor programs, and controls a tensord server.\n\n"
        "Commands:\n",
        out);
  for (size_t i = 0; i < TD_COUNT_OF(commands); i++)
    fprintf(out, "  %-12s%s\n", commands[i].name, commands[i].summary);
  fputs("\n`tensorctl COMMAND --help` lists a command's flags. --version prints the version.\n",
        out);
}

/* Whether argument is the word after any dashes, or its first letter after some: help, --help,
 * -h. */
static bool is_word(const char *argument, const char *word) {
  size_t dashes = strspn(argument, "-");
  return strcmp(argument + dashes, word) == 0 ||
         (dashes && argument[dashes] == *word && !argument[dashes + 1]);
}

int main(int argc, char **argv) {
  /* As with gflags, flags may also stand before the command. */
  for (int position = 1; position < argc; position++) {
    for (size_t i = 0; i < TD_COUNT_OF(commands); i++)
      if (strcmp(argv[position], commands[i].name) == 0) {
        memmove(argv + 2, argv + 1, (size_t)(position - 1) * sizeof *argv);
        return commands[i].run(argc - 2, argv + 2);
      }
    if (argv[1][0] != '-')
      break;
  }
  if (argc < 2 || is_word(argv[1], "help")) {
    print_usage(argc < 2 ? stderr : stdout);
    return argc < 2 ? TD_EXIT_USAGE : TD_EXIT_OK;
  }
  if (is_word(argv[1], "version")) {
    puts("tensorctl " TD_VERSION);
    return TD_EXIT_OK;
  }
  td_suggestion suggestion = {.typed = argv[1]};
  for (size_t i = 0; i < TD_COUNT_OF(commands); i++)
    td_suggestion_offer(&suggestion, commands[i].name);
  if (suggestion.best)
    td_notice("unknown command '%s'; did you mean '%s'?", argv[1], suggestion.best);
  else
    td_notice("unknown command '%s'; --help lists the commands", argv[1]);
  return TD_EXIT_USAGE;
}
