/* tensorctl infer: runs a model on input files, then shows, saves or compares its outputs. */
#include <math.h>

#include "client/command.h"
#include "client/runner.h"
#include "client/session.h"
#include "engine/base/error.h"
#include "engine/base/tensor.h"
#include "engine/formats/elements.h"
#include "engine/formats/json.h"
#include "engine/formats/json_tensor.h"

#define HALF_RULE "---------------------"

enum { CLASS_COUNT = 5, PREVIEW_COUNT = 10, LONGEST_DUMP_NAME = 200 };

typedef struct {
  td_session *session;
  const td_opened_model *model;
  const td_tensor *outputs;
  cJSON *report; /* NULL unless the output is JSON */
  bool has_failed_dump;
  td_error *err;
} infer_job;

/* ---- Files ----------------------------------------------------------------------------------- */

/* name is NULL after a failed allocation. */
static bool dump_as(infer_job *run, char *name, const td_tensor *tensor) {
  const td_output_settings *settings = &run->session->output;
  if (!name)
    return false;
  for (char *slash = strchr(name, '/'); slash; slash = strchr(slash, '/'))
    *slash = '_';
  const char *path = td_output_path(settings->dump_path, name, &run->session->arena, run->err);
  return path && td_tensor_file_write(path, tensor, settings->text, run->err);
}

static bool dump(infer_job *run, const char *role, const td_tensor_info *infos,
                 const td_tensor *tensors, size_t count) {
  for (size_t i = 0; i < count; i++) {
    char *name =
        td_arena_format(&run->session->arena, run->err, "model_infer_%s_%zu_%.*s.%s", role, i,
                        LONGEST_DUMP_NAME, infos[i].name, td_dump_extension(&run->session->output));
    if (!dump_as(run, name, &tensors[i]))
      return false;
  }
  return true;
}

/* A step's output has no name, so its type stands in: 1x64xf32, from tensor<1x64xf32>. */
static bool dump_step_as(infer_job *run, const td_step_report *step, const char *extension) {
  td_arena *arena = &run->session->arena;
  const char *type = td_arena_format(arena, run->err, "%s", td_type_text(&step->output.type).text);
  if (!type)
    return false;
  type += strlen("tensor<");
  char *name =
      td_arena_format(arena, run->err, "layer-%zu-%s-line%u-output-0-%.*s.%s", step->index,
                      step->op, step->location.line, (int)strlen(type) - 1, type, extension);
  return dump_as(run, name, &step->output);
}

static void dump_step(void *context, const td_step_report *step) {
  infer_job *run = context;
  if (step->thread == 0 && step->output.data && !run->has_failed_dump)
    run->has_failed_dump =
        !dump_step_as(run, step, "bin") ||
        (run->session->output.dump_intermediate > 1 && !dump_step_as(run, step, "txt"));
}

/* Runs one more frame, so that writing files does not count in the times that were printed. */
static bool dump_steps(infer_job *run) {
  if (!run->model->version)
    return td_fail(run->err, TD_INVALID, "--dump_intermediate needs --model_file");
  td_runner runner = {run->model, run->session->inputs.tensors,
                      .options = {.on_step = dump_step, .context = run}};
  bool ok = td_runner_start(&runner, run->err) && td_runner_run(&runner, false, run->err);
  td_runner_stop(&runner);
  return ok && !run->has_failed_dump;
}

/* An empty item leaves that output out. */
static bool split_for_outputs(infer_job *run, const char *text, const char *flag,
                              td_string_list *paths) {
  size_t count = run->model->signature.output_count;
  return td_split(text, ",", &run->session->arena, paths, run->err) &&
         (paths->count <= count ||
          td_fail(run->err, TD_INVALID, "%s names %zu files, but the model has %zu outputs", flag,
                  paths->count, count));
}

static bool write_files(infer_job *run) {
  const td_output_settings *settings = &run->session->output;
  const td_signature *s = &run->model->signature;
  td_string_list paths = {0};
  if (!split_for_outputs(run, settings->output_files, "--output_file", &paths))
    return false;
  for (size_t i = 0; i < paths.count; i++)
    if (*paths.items[i] &&
        !td_tensor_file_write(paths.items[i], &run->outputs[i], settings->text, run->err))
      return false;
  if (settings->dump_intermediate && !dump_steps(run))
    return false;
  return !settings->enable_dump ||
         (dump(run, "input", s->inputs, run->session->inputs.tensors, s->input_count) &&
          dump(run, "output", s->outputs, run->outputs, s->output_count));
}

/* ---- Showing the outputs --------------------------------------------------------------------- */

static void print_heading(const infer_job *run, size_t index) {
  printf("output[%zu] ", index);
  td_print_plain(stdout, run->model->signature.outputs[index].name);
  fputs(": ", stdout);
}

static void print_preview(const infer_job *run, size_t index) {
  const td_tensor *output = &run->outputs[index];
  size_t count = td_tensor_number_count(output);
  print_heading(run, index);
  printf("%s [", td_type_text(&output->type).text);
  for (size_t i = 0; i < td_min(count, PREVIEW_COUNT); i++)
    printf(td_dtype_is(output->type.dtype, TD_INEXACT) ? "%s%.7Lg" : "%s%.0Lf", i ? ", " : "",
           td_tensor_number(output, i));
  puts(count > PREVIEW_COUNT ? ", ...]" : "]");
}

/* The index of the largest element that ranks after the given one; count if there is none. */
static size_t next_class(const td_tensor *output, size_t count, const size_t *previous) {
  long double bound = previous ? td_tensor_number(output, *previous) : INFINITY;
  size_t best = count;
  for (size_t i = 0; i < count; i++) {
    long double score = td_tensor_number(output, i);
    bool ranks_after = score < bound || (score == bound && (!previous || i > *previous));
    if (ranks_after && (best == count || score > td_tensor_number(output, best)))
      best = i;
  }
  return best;
}

static void print_classes(const infer_job *run, size_t index) {
  const td_tensor *output = &run->outputs[index];
  const td_version *version = run->model->version;
  size_t count = td_tensor_number_count(output), class = next_class(output, count, NULL);
  for (int rank = 0; rank < CLASS_COUNT && class < count; rank++) {
    printf("class result: [id]%zu, [score]%Lf", class, td_tensor_number(output, class));
    if (version && class < version->labels[index].count) {
      fputs(", [label]", stdout);
      td_print_plain(stdout, version->labels[index].items[class]);
    }
    putchar('\n');
    class = next_class(output, count, &class);
  }
}

static bool report_output(infer_job *run, cJSON *list, size_t index) {
  const td_tensor *output = &run->outputs[index];
  td_byte_buffer text = {.err = run->err};
  td_tensor wire;
  void *copy;
  if (!td_tensor_to_wire(output, &wire, &copy, run->err))
    return false;
  td_json_write_tensor(&text, &wire);
  td_byte_buffer_append(&text, "", 1);
  cJSON *entry = td_add_tensor_json(list, run->model->signature.outputs[index].name, &wire.type);
  bool ok = !text.failed &&
            (cJSON_AddRawToObject(entry, "data", text.data) || td_out_of_memory(run->err));
  td_byte_buffer_free(&text);
  td_memory_free(copy);
  return ok;
}

static bool show_outputs(infer_job *run) {
  cJSON *list = cJSON_AddArrayToObject(run->report, "outputs");
  for (size_t i = 0; i < run->model->signature.output_count; i++) {
    if (run->report && !report_output(run, list, i))
      return false;
    if (!run->report)
      print_preview(run, i);
    if (!run->report && run->session->output.classifies)
      print_classes(run, i);
  }
  return true;
}

/* ---- Comparing ------------------------------------------------------------------------------- */

static bool compare_with_file(const td_tensor *output, const char *path, td_comparison *result,
                              td_error *err) {
  td_tensor expected = {0};
  bool ok = td_tensor_file_read(path, &output->type, &expected, err) &&
            (td_tensor_number_count(&expected) == td_tensor_number_count(output) ||
             td_fail(err, TD_INVALID, "%s holds %s, but the output is %s", path,
                     td_type_text(&expected.type).text, td_type_text(&output->type).text));
  if (ok)
    *result = td_tensor_compare(output, &expected);
  td_tensor_free(&expected);
  return ok;
}

/* Counts the outputs that are outside the tolerance. */
static bool compare_outputs(infer_job *run, size_t *misses) {
  const td_output_settings *settings = &run->session->output;
  td_string_list paths = {0};
  if (!split_for_outputs(run, settings->expected_files, "--expected_file", &paths))
    return false;
  if (settings->tolerance >= 0 && paths.count == 0)
    return td_fail(run->err, TD_INVALID, "--tolerance needs --expected_file");
  cJSON *list = paths.count ? cJSON_AddArrayToObject(run->report, "comparisons") : NULL;
  for (size_t i = 0; i < paths.count; i++) {
    td_comparison result;
    if (!*paths.items[i])
      continue;
    if (!compare_with_file(&run->outputs[i], paths.items[i], &result, run->err))
      return false;
    *misses += settings->tolerance >= 0 &&
               result.largest_error > settings->tolerance * result.largest_expected;
    cJSON *entry = td_json_append(list, cJSON_CreateObject());
    cJSON_AddStringToObject(entry, "name", run->model->signature.outputs[i].name);
    cJSON_AddNumberToObject(entry, "largest_error", result.largest_error);
    cJSON_AddNumberToObject(entry, "largest_expected", result.largest_expected);
    cJSON_AddNumberToObject(entry, "cosine_similarity", result.cosine_similarity);
    if (run->report)
      continue;
    print_heading(run, i);
    printf("largest error %g at element %zu (largest expected value %g), cosine similarity %.9f\n",
           result.largest_error, result.worst_index, result.largest_expected,
           result.cosine_similarity);
  }
  return true;
}

/* ---- The command ----------------------------------------------------------------------------- */

static bool run_frames(infer_job *run, td_runner *runner) {
  cJSON *times = cJSON_AddArrayToObject(run->report, "infer_ms");
  for (size_t frame = 0; frame < td_max(run->session->frame_count, 1); frame++) {
    uint64_t start_ns = td_now_ns();
    if (!td_runner_run(runner, true, run->err))
      return false;
    double elapsed_ms = (double)(td_now_ns() - start_ns) / 1e6;
    if (times)
      cJSON_AddItemToArray(times, cJSON_CreateNumber(elapsed_ms));
    else
      printf("\n" HALF_RULE "Frame %zu begin" HALF_RULE "\nInfer time: %.3f ms\n" HALF_RULE
             "Frame %zu end" HALF_RULE "\n",
             frame, elapsed_ms, frame);
  }
  run->outputs = runner->outputs;
  return true;
}

static bool infer(td_session *session, td_error *err) {
  infer_job run = {session, &session->opened.models.items[0], .err = err};
  run.report = session->selection.json ? cJSON_CreateObject() : NULL;
  if (session->selection.json && !run.report)
    return td_out_of_memory(err);
  cJSON_AddStringToObject(run.report, "model_name", run.model->name);
  cJSON_AddNumberToObject(run.report, "load_ms", session->opened.load_ms);
  td_runner runner = {.model = run.model, .inputs = session->inputs.tensors};
  size_t misses = 0;
  bool ok = td_runner_start(&runner, err) && run_frames(&run, &runner) && write_files(&run) &&
            show_outputs(&run) && compare_outputs(&run, &misses);
  td_runner_stop(&runner);
  if (!ok) {
    cJSON_Delete(run.report);
    return false;
  }
  if (run.report && !td_print_json(run.report, err))
    return false;
  return misses == 0 || td_fail(err, TD_INVALID, "%zu of the outputs are outside --tolerance %g",
                                misses, session->output.tolerance);
}

int td_infer_command(int count, char *const *arguments) {
  return td_session_run(
      TD_SESSION_INFER,
      "Usage: tensorctl infer --model_file PATH | --url URL --input_file PATHS [FLAGS]\n\n"
      "Runs a model on input files, and shows, saves or checks the outputs.",
      count, arguments, infer);
}
