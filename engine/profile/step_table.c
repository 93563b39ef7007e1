/* Adds up the reports of a plan's steps, and converts the table to and from JSON. */
#include "engine/profile/step_table.h"

#include "engine/base/error.h"

static bool name_row(td_step_table *table, td_step_row *row, const char *op, const char *kernel,
                     td_error *err) {
  row->op = td_arena_copy(&table->arena, op, op ? strlen(op) : 0, err);
  row->kernel = td_arena_copy(&table->arena, kernel, kernel ? strlen(kernel) : 0, err);
  return row->op && row->kernel;
}

static bool record(td_step_table *table, const td_step_report *step, td_error *err) {
  while (table->rows.count <= step->index)
    if (!TD_PUSH(&table->arena, &table->rows, ((td_step_row){.op = "", .kernel = ""}), err))
      return false;
  td_step_row *row = &table->rows.items[step->index];
  if (row->calls == 0) {
    td_step_row first = {
        .location = step->location, .is_reference = step->is_reference, .depth = step->depth};
    if (!name_row(table, &first, step->op, step->kernel, err))
      return false;
    *row = first;
  }
  row->calls++;
  row->runs += (double)step->runs;
  row->total_ms += (double)(step->end_ns - step->start_ns) / 1e6;
  row->flops += step->flops;
  row->bytes += step->bytes;
  return true;
}

void td_step_table_record(void *table, const td_step_report *step) {
  if (step->thread == 0)
    record(table, step, &((td_step_table *)table)->error);
}

void td_step_table_free(td_step_table *table) {
  td_arena_free(&table->arena);
  *table = (td_step_table){0};
}

double td_step_table_total_ms(const td_step_table *table) {
  double total = 0;
  for (size_t i = 0; i < table->rows.count; i++)
    total += table->rows.items[i].depth == 0 ? table->rows.items[i].total_ms : 0;
  return total;
}

td_step_rates td_step_row_rates(const td_step_row *row, double table_total_ms) {
  if (row->calls == 0 || row->total_ms <= 0)
    return (td_step_rates){0};
  return (td_step_rates){row->total_ms / (double)row->calls, row->total_ms / table_total_ms,
                         row->flops / row->total_ms / 1e6, row->bytes / row->total_ms / 1e6};
}

static void write_row(const td_step_row *row, double total_ms, cJSON *step) {
  td_step_rates rates = td_step_row_rates(row, total_ms);
  cJSON_AddStringToObject(step, "op", row->op);
  cJSON_AddNumberToObject(step, "line", row->location.line);
  cJSON_AddStringToObject(step, "kernel", row->kernel);
  cJSON_AddBoolToObject(step, "reference", row->is_reference);
  td_json_add_count(step, "calls", row->calls);
  cJSON_AddNumberToObject(step, "runs_per_call", row->calls ? row->runs / (double)row->calls : 0);
  cJSON_AddNumberToObject(step, "avg_time", rates.average_ms);
  cJSON_AddNumberToObject(step, "share", rates.share);
  cJSON_AddNumberToObject(step, "gflops_per_second", rates.gflops_per_second);
  cJSON_AddNumberToObject(step, "gigabytes_per_second", rates.gigabytes_per_second);
}

/* Writes the rows from `next` on that lie at this depth or deeper, and returns the one after. */
static size_t write_rows(const td_step_table *table, size_t next, size_t depth, double total_ms,
                         cJSON *object) {
  cJSON *steps = cJSON_AddArrayToObject(object, "steps");
  while (next < table->rows.count && table->rows.items[next].depth >= depth) {
    cJSON *step = td_json_append(steps, cJSON_CreateObject());
    write_row(&table->rows.items[next++], total_ms, step);
    if (next < table->rows.count && table->rows.items[next].depth > depth)
      next = write_rows(table, next, depth + 1, total_ms, step);
  }
  return next;
}

void td_step_table_to_json(const td_step_table *table, cJSON *object) {
  write_rows(table, 0, 0, td_step_table_total_ms(table), object);
}

static double number_at(const cJSON *object, const char *key) {
  const cJSON *member = cJSON_GetObjectItemCaseSensitive(object, key);
  return cJSON_IsNumber(member) ? member->valuedouble : 0;
}

static bool read_row(td_step_table *table, const cJSON *step, size_t depth, td_error *err) {
  const cJSON *op;
  const cJSON *kernel;
  const cJSON *line;
  const cJSON *calls;
  if (!td_json_required(step, "op", TD_JSON_STRING, &op, err) ||
      !td_json_required(step, "kernel", TD_JSON_STRING, &kernel, err) ||
      !td_json_required(step, "line", TD_JSON_COUNT, &line, err) ||
      !td_json_required(step, "calls", TD_JSON_COUNT, &calls, err))
    return false;
  td_step_row row = {.location.line = (uint32_t)td_json_count(line), .calls = td_json_count(calls)};
  row.is_reference = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(step, "reference"));
  row.depth = depth;
  row.runs = number_at(step, "runs_per_call") * (double)row.calls;
  row.total_ms = number_at(step, "avg_time") * (double)row.calls;
  row.flops = number_at(step, "gflops_per_second") * row.total_ms * 1e6;
  row.bytes = number_at(step, "gigabytes_per_second") * row.total_ms * 1e6;
  return name_row(table, &row, op->valuestring, kernel->valuestring, err) &&
         TD_PUSH(&table->arena, &table->rows, row, err);
}

static bool read_rows(td_step_table *table, const cJSON *steps, size_t depth, td_error *err) {
  if (!td_json_is(steps, TD_JSON_ARRAY))
    return td_fail(err, TD_INVALID, "expected an array of steps");
  for (const cJSON *step = steps->child; step; step = step->next) {
    if (!read_row(table, step, depth, err))
      return td_wrap(err, "step %zu", table->rows.count);
    const cJSON *inner = cJSON_GetObjectItemCaseSensitive(step, "steps");
    if (inner && !read_rows(table, inner, depth + 1, err))
      return false;
  }
  return true;
}

bool td_step_table_from_json(td_step_table *table, const cJSON *steps, td_error *err) {
  return read_rows(table, steps, 0, err);
}
