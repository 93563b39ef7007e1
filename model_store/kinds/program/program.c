/* The kind's row. A loaded program is a td_model, which does all the serving. */
#include "model_store/kinds/program/program.h"

#include "model_store/kinds/program/parts.h"

static bool list_files(const td_version_source *source, const td_config *config, td_arena *arena,
                       td_kind_files *files, td_error *err) {
  (void)source;
  (void)config;
  return TD_PUSH(arena, files, ((td_kind_file){TD_WEIGHTS_FILE, TD_ROLE_WEIGHTS}), err);
}

static bool check_files(const td_version_source *source, const td_entries *files, td_error *err) {
  return td_find_program(source, files, err) != NULL;
}

static void unload(void *servable) {
  td_program_servable *program = servable;
  td_model_destroy(program->model);
  program->model = NULL;
}

static td_model *model_of(void *servable) {
  return ((td_program_servable *)servable)->model;
}

static bool submit(void *servable, td_request *request, td_error *err) {
  return td_model_submit(model_of(servable), request, err);
}

static bool withdraw(void *servable, td_request *request) {
  return td_model_withdraw(model_of(servable), request);
}

static void cancel(void *servable, td_request *request) {
  td_model_cancel(model_of(servable), request);
}

static bool run_if_tiny(void *servable, td_request *request) {
  return td_model_run_if_tiny(model_of(servable), request);
}

static size_t queue_length(void *servable) {
  return td_model_queue_length(model_of(servable));
}

static bool run(void *servable, const td_tensor *inputs, td_tensor *outputs,
                const td_run_options *options, td_error *err) {
  return td_model_run(model_of(servable), inputs, outputs, options, err);
}

static bool count_products(void *servable, const td_tensor *inputs, td_product_counts *counts,
                           td_error *err) {
  return td_model_count_products(model_of(servable), inputs, counts, err);
}

const td_servable_kind td_program_kind = {
    .main_names = (const char *const[]){"model.mlir", "model.mlirbc", "model.jaxexport", NULL},
    .recognise = td_recognise_program,
    .list_files = list_files,
    .check_files = check_files,
    .load = td_load_program,
    .warm_up = td_warm_up_program,
    .might_be_held_back = td_might_lack_weights,
    .unload = unload,
    .submit = submit,
    .withdraw = withdraw,
    .cancel = cancel,
    .run_if_tiny = run_if_tiny,
    .queue_length = queue_length,
    .run = run,
    .count_products = count_products,
};
