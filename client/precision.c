#include "client/precision.h"

#include <math.h>
#include <string.h>

#include "client/command.h"
#include "engine/base/error.h"
#include "engine/base/tensor.h"
#include "engine/formats/elements.h"
#include "model_store/setting_flags.h"

/* After "config", the choices are in td_precision's order. */
const td_flag td_precision_flags[] = {
    {"precision", TD_FLAG_CHOICE, 0, "config|f32|bf16|int8",
     .help = "What products round their operands to (default: as the model's config says)"},
    {0},
};

void td_apply_precision_flag(int choice, td_load_options *options) {
  options->has_precision = choice > 0;
  if (options->has_precision)
    options->precision = (td_precision)(choice - 1);
}

/* ---- Comparing ------------------------------------------------------------------------------- */

typedef struct td_output_error {
  double largest_share; /* of the largest value */
  double least_cosine;
  size_t changed, numbers; /* which say more of integers */
  bool has_other_shape;    /* as one whose size depends on values may */
} output_error;

static void add_errors(output_error *worst, const td_tensor *rounded, const td_tensor *in_f32) {
  if (!td_same_shape(&rounded->type, &in_f32->type)) {
    worst->has_other_shape = true;
    return;
  }
  td_comparison result = td_tensor_compare(rounded, in_f32);
  worst->largest_share = fmax(worst->largest_share, td_relative_error(&result));
  worst->least_cosine = fmin(worst->least_cosine, result.cosine_similarity);
  size_t count = td_tensor_number_count(rounded);
  worst->numbers += count;
  for (size_t i = 0; i < count; i++)
    worst->changed += td_tensor_number(rounded, i) != td_tensor_number(in_f32, i);
}

static bool load_in_f32(td_precision_report *report) {
  td_load_options options = {
      .skips_dry_runs = true, .has_precision = true, .precision = TD_PRECISION_F32};
  report->in_f32 =
      (td_version *)td_version_load(report->loader, report->source, &options, &report->failure);
  if (!report->in_f32)
    return false;
  size_t count = report->in_f32->signature.output_count;
  report->worst = td_memory_alloc(count * sizeof *report->worst, &report->failure);
  for (size_t i = 0; report->worst && i < count; i++)
    report->worst[i] = (output_error){.least_cosine = 1};
  return report->worst != NULL;
}

/* Computes run's outputs for inputs that it does not own. */
static bool compute(const td_precision_report *report, td_dry_run *run, const td_tensor *inputs,
                    td_error *err) {
  td_dry_run borrowing = *run;
  borrowing.inputs = (td_tensor *)inputs;
  uint64_t deadline_ns = td_now_ns() + td_loader_timeout_ms(report->loader) * 1000000;
  return td_dry_run_compute(&borrowing, deadline_ns, err);
}

static void compare(td_precision_report *report, const td_version *version, const td_tensor *inputs,
                    const td_tensor *outputs) {
  td_error *err = &report->failure;
  report->precision = version->precision;
  if (err->status != TD_OK || (!report->in_f32 && !load_in_f32(report)))
    return;
  td_dry_run run;
  if (td_dry_run_start(&run, report->in_f32, err) && compute(report, &run, inputs, err) &&
      td_version_count_products(version, inputs, &report->counts, err)) {
    for (size_t i = 0; i < version->signature.output_count; i++)
      add_errors(&report->worst[i], &outputs[i], &run.outputs[i]);
    report->runs++;
    err->status = TD_OK; /* a call that succeeds may leave an error that it got over */
  }
  td_dry_run_end(&run);
}

static bool are_given(const td_input_settings *inputs) {
  return inputs->files || inputs->shapes;
}

void td_compare_sample(void *context, const td_dry_run *run) {
  td_precision_report *report = context;
  if (run->version->precision != TD_PRECISION_F32 && !are_given(report->inputs))
    compare(report, run->version, run->inputs, run->outputs);
}

bool td_compare_other_inputs(td_precision_report *report, const td_version *version,
                             td_error *err) {
  bool has_had_samples = report->precision != TD_PRECISION_F32;
  if (version->precision == TD_PRECISION_F32 || has_had_samples)
    return true;
  report->precision = version->precision;
  report->other_inputs = report->inputs->files ? "the given inputs" : "random inputs";
  td_inputs inputs = {0};
  td_dry_run run;
  bool ok = td_dry_run_start(&run, version, err) &&
            td_inputs_read(&inputs, report->inputs, &version->signature, true, err) &&
            compute(report, &run, inputs.tensors, err);
  if (ok)
    compare(report, version, inputs.tensors, run.outputs);
  td_inputs_free(&inputs);
  td_dry_run_end(&run);
  if (ok || are_given(report->inputs))
    return ok;
  report->failure = *err; /* a program may refuse inputs that were made up */
  return true;
}

/* ---- Printing -------------------------------------------------------------------------------- */

static void print_counts(const td_precision_report *report) {
  const td_product_counts *counts = &report->counts;
  bool is_int8 = report->precision == TD_PRECISION_INT8;
  size_t products = is_int8 ? counts->integer_products : counts->bf16_products;
  double flops = is_int8 ? counts->integer_flops : counts->bf16_flops;
  printf("  precision %s: %zu of %zu products are %s, with %.0f%% of the multiplications\n",
         td_precision_names[report->precision], products, counts->products,
         is_int8 ? "quantised" : "rounded", counts->flops > 0 ? 100 * flops / counts->flops : 0);
  if (is_int8 && counts->bf16_products > 0)
    printf("    bf16 takes %zu of the others\n", counts->bf16_products);
  if (products < counts->products)
    printf("    %s\n", td_explain_precision(report->precision));
}

static void print_error(const td_tensor_info *output, const output_error *worst) {
  printf("    ");
  td_print_plain(stdout, output->name);
  if (worst->has_other_shape)
    printf(": has another shape\n");
  else if (td_dtype_is(output->type.dtype, TD_INEXACT))
    printf(": largest error %.2g of the largest value, cosine similarity %.6f\n",
           worst->largest_share, worst->least_cosine);
  else
    printf(": %zu of %zu elements differ\n", worst->changed, worst->numbers);
}

static void print_report(const td_precision_report *report) {
  print_counts(report);
  if (report->other_inputs)
    printf("  against f32, on %s:\n", report->other_inputs);
  else
    printf("  against f32, on %zu sample%s:\n", report->runs, report->runs == 1 ? "" : "s");
  const td_signature *signature = &report->in_f32->signature;
  for (size_t i = 0; i < signature->output_count; i++)
    print_error(&signature->outputs[i], &report->worst[i]);
}

void td_finish_precision_report(td_precision_report *report) {
  if (report->failure.status != TD_OK)
    td_notice("warning: %s could not be compared with f32: %s",
              td_precision_names[report->precision], td_with_flag(&report->failure).message);
  else if (report->runs > 0)
    print_report(report);
  td_memory_free(report->worst);
  td_version_release(report->in_f32);
}
