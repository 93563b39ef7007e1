/* Where a model's time goes: the steps of its plan, summed over several runs. */
#ifndef TD_PROFILE_STEP_TABLE_H
#define TD_PROFILE_STEP_TABLE_H

#include "engine/formats/json.h"

typedef struct {
  const char *op, *kernel;
  td_location location;
  bool is_reference;
  size_t depth;   /* the loops and branches around it, whose rows come before its own */
  uint64_t calls; /* runs of the plan */
  double runs, total_ms, flops, bytes; /* over all calls */
} td_step_row;

/* A zeroed struct is an empty table. It owns its strings. One thread uses it at a time. */
typedef struct {
  TD_LIST(td_step_row) rows; /* in the plan's order */
  td_error error;            /* its status is TD_OK unless a step could not be recorded */
  td_arena arena;
} td_step_table;

/* For td_run_options.on_step, with the table as its context. */
void td_step_table_record(void *table, const td_step_report *step);
void td_step_table_free(td_step_table *table);

/* Of the outermost steps, which include the others. */
double td_step_table_total_ms(const td_step_table *table);

/* What a row comes to. Each is 0 if nothing was timed. */
typedef struct {
  double average_ms, share, gflops_per_second, gigabytes_per_second;
} td_step_rates;

td_step_rates td_step_row_rates(const td_step_row *row, double table_total_ms);

/* Adds the array "steps" to an object, and reads such an array into an empty table. A loop or
 * branch has such an array of its own. */
void td_step_table_to_json(const td_step_table *table, cJSON *object);
TD_NODISCARD bool td_step_table_from_json(td_step_table *table, const cJSON *steps, td_error *err);

#endif
