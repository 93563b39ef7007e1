#include "engine/runtime/step_reports.h"

typedef struct {
  td_step_visitor *visit;
  void *context;
  size_t next_index;
  uint64_t clock_ns; /* what reading the clock adds to each run of an inner step */
} reporter;

static td_step_report describe(const td_step *step, size_t index, size_t depth) {
  return (td_step_report){.index = index,
                          .depth = depth,
                          .op = step->origin.op ? step->origin.op : "",
                          .location = step->origin.location,
                          .kernel = step->kernel,
                          .is_reference = step->is_reference,
                          .flops = step->flops,
                          .bytes = step->bytes};
}

static void list_steps(reporter *r, const td_plan *plan, size_t depth) {
  for (size_t i = 0; i < plan->steps.count; i++) {
    const td_step *step = plan->steps.items[i];
    td_step_report report = describe(step, r->next_index++, depth);
    r->visit(r->context, &report);
    for (size_t body = 0; body < step->body_count; body++)
      list_steps(r, step->bodies[body], depth + 1);
  }
}

void td_list_steps(const td_plan *plan, td_step_visitor *visit, void *context) {
  list_steps(&(reporter){.visit = visit, .context = context}, plan, 0);
}

/* ---- Steps inside loops and branches --------------------------------------------------------- */

/* A step and all that are inside it, in the order in which they are listed and linked. */
typedef struct {
  td_step_report *reports;
  td_step_time *times;
  size_t count;
} step_family;

static size_t count_family(const td_step *step) {
  size_t count = 1;
  for (size_t body = 0; body < step->body_count; body++)
    for (size_t i = 0; i < step->bodies[body]->steps.count; i++)
      count += count_family(step->bodies[body]->steps.items[i]);
  return count;
}

/* Appends the reports of a step and of those inside it. A loop's figures are the sums of theirs. */
static const td_step_report *sum_up(const reporter *r, step_family *family, const td_step *step,
                                    size_t depth, uint64_t start_ns) {
  const td_step_time *time = &family->times[family->count];
  td_step_report *report = &family->reports[family->count];
  *report = describe(step, r->next_index + family->count++, depth);
  report->runs = time->runs;
  report->flops *= step->body_count ? 0 : (double)time->runs;
  report->bytes *= step->body_count ? 0 : (double)time->runs;
  report->start_ns = start_ns;
  report->end_ns = start_ns + time->total_ns - td_min(time->total_ns, time->runs * r->clock_ns);
  for (size_t body = 0; body < step->body_count; body++)
    for (size_t i = 0; i < step->bodies[body]->steps.count; i++) {
      const td_step_report *inner =
          sum_up(r, family, step->bodies[body]->steps.items[i], depth + 1, report->end_ns);
      report->end_ns = inner->end_ns;
      report->flops += inner->flops;
      report->bytes += inner->bytes;
    }
  return report;
}

static uint64_t measure_clock_ns(void) {
  enum { READINGS = 16 };
  uint64_t start_ns = td_now_ns();
  for (int i = 1; i < READINGS; i++)
    td_now_ns();
  return (td_now_ns() - start_ns) / READINGS;
}

/* ---- Running --------------------------------------------------------------------------------- */

/* family has room for just the step, unless the steps inside it are wanted too. */
static bool run_and_report(reporter *r, const td_step *step, td_frame frame, step_family *family,
                           bool has_inner_steps, td_span *spans, td_error *err) {
  frame.inner_times = has_inner_steps ? family->times + 1 : NULL;
  td_pool_record_spans(spans);
  uint64_t start_ns = td_now_ns();
  bool ok = td_check_deadline(&frame, err) && td_run_step(step, &frame, err);
  uint64_t end_ns = td_now_ns();
  td_pool_record_spans(NULL);
  if (!ok)
    return false;

  td_step_report *report = family->reports;
  if (has_inner_steps) {
    r->clock_ns = td_min(measure_clock_ns(), measure_clock_ns());
    sum_up(r, family, step, 0, start_ns);
  } else {
    *report = describe(step, r->next_index + family->count++, 0);
    report->start_ns = start_ns;
    report->end_ns = end_ns;
  }
  report->runs = 1;
  report->output = (td_tensor){
      step->output.type, step->output.buffer ? td_slot_address(&frame, &step->output, 0) : NULL};
  for (size_t i = 0; i < family->count; i++)
    r->visit(r->context, &family->reports[i]);
  for (report->thread = 1; report->thread < td_pool_threads(frame.pool); report->thread++) {
    report->start_ns = spans[report->thread].start_ns;
    report->end_ns = spans[report->thread].end_ns;
    if (report->start_ns)
      r->visit(r->context, report);
  }
  r->next_index += family->count;
  return true;
}

bool td_run_and_report(const td_plan *plan, const td_frame *frame, const td_run_options *options,
                       td_error *err) {
  reporter r = {.visit = options->on_step, .context = options->context};
  bool ok = true;
  for (size_t i = 0; ok && i < plan->steps.count; i++) {
    const td_step *step = plan->steps.items[i];
    size_t count = options->reports_inner_steps ? count_family(step) : 1;
    td_arena arena = {0};
    step_family family = {.reports = TD_NEW(&arena, td_step_report, count, err),
                          .times = TD_NEW(&arena, td_step_time, count, err)};
    td_span *spans = TD_NEW(&arena, td_span, td_pool_threads(frame->pool), err);
    ok = family.reports && family.times && spans &&
         run_and_report(&r, step, *frame, &family, count > 1, spans, err);
    td_arena_free(&arena);
  }
  return ok;
}
