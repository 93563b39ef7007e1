/* Times the steps of a model's plan, here or on its server, and prints them as a table or a
 * trace. */
#include "client/steps.h"

#include "client/command.h"
#include "engine/base/error.h"
#include "engine/formats/file.h"

enum { MOST_FRAMES = 200, TRACED_FRAMES = 10, MOST_SECONDS = 2 };

static bool record(td_steps *steps, const td_step_report *step, td_error *err) {
  if (step->depth > 0) /* its span is only a sum */
    return true;
  if (step->thread == 0)
    steps->next_number = step->index == 0 ? 1 : steps->next_number + 1;
  td_step_report numbered = *step;
  numbered.index = steps->next_number - 1;
  if (steps->frame_times.count < TRACED_FRAMES &&
      !TD_PUSH(&steps->arena, &steps->trace, numbered, err))
    return false;
  if (step->thread > 0)
    return true;
  while (steps->step_times.count <= numbered.index)
    if (!TD_PUSH(&steps->arena, &steps->step_times, (td_durations){0}, err))
      return false;
  td_durations_add(&steps->step_times.items[numbered.index], step->end_ns - step->start_ns);
  return true;
}

static void on_step(void *context, const td_step_report *step) {
  td_steps *steps = context;
  td_step_table_record(&steps->table, step);
  record(steps, step, &steps->table.error);
}

static bool measure_here(td_steps *steps, td_runner *runner, size_t frame_count, td_error *err) {
  runner->options =
      (td_run_options){.on_step = on_step, .context = steps, .reports_inner_steps = true};
  while (steps->frame_times.count < frame_count &&
         steps->frame_times.total_ns < MOST_SECONDS * UINT64_C(1000000000)) {
    uint64_t start_ns = td_now_ns();
    if (!td_runner_run(runner, false, err))
      return false;
    td_durations_add(&steps->frame_times, td_now_ns() - start_ns);
  }
  *err = steps->table.error;
  return err->status == TD_OK;
}

static bool measure_on_server(td_steps *steps, td_runner *runner, size_t frame_count,
                              td_error *err) {
  const td_opened_model *model = runner->model;
  cJSON *request = cJSON_CreateObject();
  cJSON_AddNumberToObject(request, "frame_count", (double)frame_count);
  cJSON_AddNumberToObject(request, "max_seconds", MOST_SECONDS);
  cJSON *shapes = cJSON_AddObjectToObject(request, "shapes");
  for (size_t i = 0; i < model->signature.input_count; i++) {
    cJSON *shape = cJSON_AddArrayToObject(shapes, model->signature.inputs[i].name);
    for (int axis = 0; shape && axis < runner->inputs[i].type.rank; axis++)
      cJSON_AddItemToArray(shape, cJSON_CreateNumber((double)runner->inputs[i].type.dims[axis]));
  }
  if (!shapes) {
    cJSON_Delete(request);
    return td_out_of_memory(err);
  }
  cJSON *answer = td_client_call_model(runner->client, model->name, model->settings->model_version,
                                       "/profile", request, err);
  const cJSON *rows;
  bool ok = answer && td_json_required(answer, "steps", TD_JSON_ARRAY, &rows, err) &&
            td_step_table_from_json(&steps->table, rows, err);
  cJSON_Delete(answer);
  cJSON_Delete(request);
  return ok;
}

bool td_steps_measure(td_steps *steps, const td_opened_model *model, const td_tensor *inputs,
                      size_t frame_count, td_error *err) {
  td_runner runner = {.model = model, .inputs = inputs};
  size_t frames = td_min(frame_count, MOST_FRAMES);
  bool ok = td_runner_start(&runner, err) &&
            (model->version ? measure_here(steps, &runner, frames, err)
                            : measure_on_server(steps, &runner, frames, err));
  td_runner_stop(&runner);
  return ok || td_wrap(err, "timing the steps");
}

void td_steps_free(td_steps *steps) {
  td_step_table_free(&steps->table);
  td_arena_free(&steps->arena);
}

static void print_padded(FILE *out, const char *text, size_t width) {
  td_print_plain(out, text);
  fprintf(out, "%*s", (int)(width + 2 - strlen(text)), "");
}

enum { INDENT = 2 };

/* Only an outermost step has a number. */
static void print_row(FILE *out, const td_step_row *row, size_t number, td_step_rates rates,
                      size_t op_width, size_t kernel_width) {
  if (row->depth == 0)
    fprintf(out, "%6zu  ", number);
  else
    fprintf(out, "%6s  %*s", "-", (int)(INDENT * row->depth), "");
  print_padded(out, row->op, op_width - INDENT * row->depth);
  fprintf(out, "%6u  ", row->location.line);
  print_padded(out, row->kernel, kernel_width);
  fprintf(out, "%10.4f %6.1f%% %9.1f %8.1f", rates.average_ms, 100 * rates.share,
          rates.gflops_per_second, rates.gigabytes_per_second);
  if (row->depth > 0 && row->calls > 0)
    fprintf(out, "  x%.0f", row->runs / (double)row->calls);
  fputs(row->is_reference ? "  (reference evaluator)\n" : "\n", out);
}

void td_steps_print(const td_step_table *table, FILE *out) {
  size_t op_width = strlen("Op"), kernel_width = strlen("Kernel");
  for (size_t i = 0; i < table->rows.count; i++) {
    const td_step_row *row = &table->rows.items[i];
    op_width = td_max(op_width, INDENT * row->depth + strlen(row->op));
    kernel_width = td_max(kernel_width, strlen(row->kernel));
  }
  fprintf(out, "\nSteps:\n%6s  %-*s  %6s  %-*s  %10s %7s %9s %8s\n", "Step", (int)op_width, "Op",
          "Line", (int)kernel_width, "Kernel", "Time (ms)", "Share", "GFLOP/s", "GB/s");
  double total_ms = td_step_table_total_ms(table), frame_ms = 0;
  for (size_t i = 0, number = 0; i < table->rows.count; i++) {
    const td_step_row *row = &table->rows.items[i];
    td_step_rates rates = td_step_row_rates(row, total_ms);
    print_row(out, row, number, rates, op_width, kernel_width);
    if (row->depth == 0) {
      frame_ms += rates.average_ms;
      number++;
    }
  }
  fprintf(out, "%6s  %*s%10.4f\n", "Total", (int)(op_width + kernel_width + 12), "", frame_ms);
}

static void write_event(td_byte_buffer *out, const td_step_report *step, uint64_t origin_ns) {
  td_byte_buffer_text(out, "{\"ph\":\"X\",\"name\":");
  td_json_write_string(out, step->op);
  td_byte_buffer_printf(
      out,
      ",\"pid\":1,\"tid\":%zu,\"ts\":%.3f,\"dur\":%.3f,\"args\":{\"kernel\":", step->thread + 1,
      (double)(step->start_ns - origin_ns) / 1e3, (double)(step->end_ns - step->start_ns) / 1e3);
  td_json_write_string(out, step->kernel);
  td_byte_buffer_printf(out, ",\"step\":%zu,\"line\":%u}},\n", step->index, step->location.line);
}

bool td_steps_write_trace(const td_steps *steps, const char *path, td_error *err) {
  uint64_t origin_ns = UINT64_MAX;
  size_t last_thread = 0;
  for (size_t i = 0; i < steps->trace.count; i++) {
    origin_ns = td_min(origin_ns, steps->trace.items[i].start_ns);
    last_thread = td_max(last_thread, steps->trace.items[i].thread);
  }
  td_byte_buffer text = {.err = err};
  td_byte_buffer_text(&text, "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n");
  for (size_t i = 0; i < steps->trace.count; i++)
    write_event(&text, &steps->trace.items[i], origin_ns);
  for (size_t thread = 0; thread <= last_thread; thread++)
    td_byte_buffer_printf(&text,
                          "{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":1,\"tid\":%zu,"
                          "\"args\":{\"name\":\"%s %zu\"}}%s\n",
                          thread + 1, thread ? "helper" : "caller", thread,
                          thread < last_thread ? "," : "]}");
  FILE *out = text.failed ? NULL : td_file_create(path, err);
  if (out)
    fwrite(text.data, 1, text.size, out);
  td_byte_buffer_free(&text);
  return out && td_file_finish(out, path, err);
}
