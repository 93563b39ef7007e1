/* tensorctl's --precision, and verify's report of what a precision does to a version's answers. */
#ifndef TD_CLIENT_PRECISION_H
#define TD_CLIENT_PRECISION_H

#include "client/inputs.h"
#include "model_store/load/load.h"

/* For an int, which stays 0 if the configs are to decide. */
extern const td_flag td_precision_flags[];

void td_apply_precision_flag(int choice, td_load_options *options);

/* Compares a version with a second load of its files in f32. Set the first three fields, and leave
 * the rest zero. One thread uses it. For a version in f32, all its functions do nothing. */
typedef struct {
  const td_loader *loader;
  const td_version_source *source;
  const td_input_settings *inputs;

  td_precision precision;
  td_version *in_f32;
  td_product_counts counts;      /* for the last inputs */
  struct td_output_error *worst; /* for each output, over all the runs */
  size_t runs;
  const char *other_inputs; /* says what was run, if not the samples */
  td_error failure;         /* of the comparison, which says nothing against the version */
} td_precision_report;

/* The on_sample of the version's load, whose context is the report. */
void td_compare_sample(void *context, const td_dry_run *run);

/* Comes after the load. It takes the inputs that the flags give, or random ones if there were no
 * samples either. It fails only if the flags' inputs do not suit the version. */
TD_NODISCARD bool td_compare_other_inputs(td_precision_report *report, const td_version *version,
                                          td_error *err);

/* Prints the report and frees it, whether the load succeeded or not. */
void td_finish_precision_report(td_precision_report *report);

#endif
