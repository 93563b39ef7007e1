/* What tensorctl's commands share. */
#ifndef TD_CLIENT_COMMAND_H
#define TD_CLIENT_COMMAND_H

#include <cJSON.h>

#include "engine/base/flags.h"

enum { TD_EXIT_OK, TD_EXIT_FAILED, TD_EXIT_USAGE };

/* A command takes the arguments after its own name, and returns the exit status. */
typedef int td_command_fn(int count, char *const *arguments);

td_command_fn td_model_info_command, td_infer_command, td_perf_command;
td_command_fn td_verify_command, td_sign_command, td_check_command, td_print_command;
td_command_fn td_list_command, td_load_command, td_unload_command, td_health_command;

/* Parses the arguments, sees to --help and --version, calls run and prints its error. Returns the
 * exit status. */
int td_command_run(td_command_line *line, int count, char *const *arguments,
                   bool (*run)(const td_command_line *line, void *settings, td_error *err),
                   void *settings);

/* For a command that has already printed why it fails. Sets an error that td_command_run does not
 * print, and returns false. */
bool td_fail_silently(td_error *err);

/* Flushes standard output, and fails if any write to it did. */
TD_NODISCARD bool td_flush_output(td_error *err);

/* Prints a line on standard error, after the program's name. */
void td_notice(const char *format, ...) TD_PRINTF(1, 2);

/* Text from files and servers must not steer the terminal, so control characters become '?'. */
void td_print_plain(FILE *out, const char *text);

/* Prints a document on standard output and deletes it. NULL stands for a failed allocation. */
TD_NODISCARD bool td_print_json(cJSON *document, td_error *err);

/* Appends a tensor's name, datatype and shape to an array, which may be NULL. Returns that object,
 * or NULL. */
cJSON *td_add_tensor_json(cJSON *array, const char *name, const td_type *type);

/* Splits text, which may be NULL or empty for no items, and trims the items' spaces. */
TD_NODISCARD bool td_split(const char *text, const char *separators, td_arena *arena,
                           td_string_list *items, td_error *err);

/* The same for numbers between commas. flag is for the error. */
typedef TD_LIST(double) td_number_list;
TD_NODISCARD bool td_split_numbers(const char *text, const char *flag, td_arena *arena,
                                   td_number_list *numbers, td_error *err);

/* Makes a folder and those above it, and returns FOLDER/NAME in arena. */
const char *td_output_path(const char *folder, const char *name, td_arena *arena, td_error *err);

#endif
