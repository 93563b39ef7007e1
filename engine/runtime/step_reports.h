/* Telling td_run_options.on_step about a plan's steps. */
#ifndef TD_RUNTIME_STEP_REPORTS_H
#define TD_RUNTIME_STEP_REPORTS_H

#include "engine/runtime/plan.h"

/* Runs a plan as td_plan_run does, and reports each step once it has ended. */
TD_NODISCARD bool td_run_and_report(const td_plan *plan, const td_frame *frame,
                                    const td_run_options *options, td_error *err);

/* Reports every step, inner ones too, without running any. */
void td_list_steps(const td_plan *plan, td_step_visitor *visit, void *context);

#endif
