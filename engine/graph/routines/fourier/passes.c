/* The routines that hand the lines of a tensor to the Fourier kernels. A line's result does not
 * depend on its lane, so threads change no bit. */
#include "engine/graph/routines/fourier/passes.h"

#include <math.h>

#include "engine/graph/routines/batch.h"
#include "engine/graph/routines/routines.h"

static td_dtype complex_type(td_dtype dtype) {
  return td_dtype_part(dtype) == TD_F32 ? TD_C64 : TD_C128;
}

static const td_fourier_kernels *kernels_for(const td_routine_call *call) {
  return call->kernels->library->fourier[td_dtype_part(call->outputs->type.dtype)];
}

static char *point_at(const td_tensor *tensor, size_t index) {
  return (char *)tensor->data + index * td_dtype_size(complex_type(tensor->type.dtype));
}

/* ---- Transforms ------------------------------------------------------------------------------ */

/* A pass's operands. Only some have the last ones. */
enum { DATA, ROOTS, ORDER, REAL_ROOTS, TWIDDLES = REAL_ROOTS, LINE_TWIDDLES, MOST_OPERANDS };
enum { CHIRP = ORDER + 1, FILTER };

typedef struct {
  td_fft_pass pass;
  int64_t padded_length; /* which the stages transform: the pass's own, unless it has a chirp */
  size_t stage_count;
  uint8_t radices[TD_MAX_FFT_STAGES];
} pass_settings;

static bool has_chirp(const pass_settings *settings) {
  return settings->padded_length > settings->pass.length;
}

static size_t workspace_size(const pass_settings *settings) {
  size_t length = (size_t)settings->padded_length;
  return (has_chirp(settings) ? 2 * length : length + 1) * TD_FFT_BYTES_PER_POINT;
}

static size_t pass_scratch_size(const td_node *node, size_t threads) {
  return threads * workspace_size(node->attributes);
}

/* What all the blocks of a run share. Blocks of short lines are over too soon to work it out again.
 */
typedef struct {
  const td_fourier_kernels *kernels;
  td_fft_block first;
  size_t lines, blocks;                 /* in one matrix; rows all count as one */
  size_t in_line_bytes, out_line_bytes; /* from one line to the next */
  size_t matrix_bytes;
} pass_run;

static void describe_rows(const td_routine_call *call, pass_run *run) {
  const td_fft_pass *pass = call->settings;
  size_t length = (size_t)pass->length, spectrum = td_spectrum_length(pass->signal, length);
  run->lines = (size_t)pass->outer;
  run->first.in = (td_fft_lines){call->inputs->data, pass->is_inverse ? spectrum : length, 1};
  run->first.out = (td_fft_lines){call->outputs->data, pass->is_inverse ? length : spectrum, 1};
  run->in_line_bytes = td_quotient(td_type_bytes(&call->inputs->type), run->lines);
  run->out_line_bytes = td_quotient(td_type_bytes(&call->outputs->type), run->lines);
  if (pass->signal == TD_PAIRED_SIGNAL)
    run->first.real_roots = call->inputs[REAL_ROOTS].data;
}

static void describe_columns(const td_routine_call *call, pass_run *run) {
  const td_fft_pass *pass = call->settings;
  size_t length = (size_t)pass->length;
  run->lines = (size_t)pass->inner;
  run->first.in = (td_fft_lines){call->inputs->data, 1, run->lines};
  run->first.out = pass->transposes ? (td_fft_lines){call->outputs->data, length, 1}
                                    : (td_fft_lines){call->outputs->data, 1, run->lines};
  size_t point_bytes = td_dtype_size(complex_type(call->outputs->type.dtype));
  run->in_line_bytes = point_bytes;
  run->out_line_bytes = run->first.out.line_stride * point_bytes;
  run->matrix_bytes = length * run->lines * point_bytes;
}

static void transform_block(const td_routine_call *call, const void *context, size_t item,
                            size_t thread_index) {
  const pass_run *run = context;
  const td_fft_pass *pass = call->settings;
  size_t matrix = td_quotient(item, run->blocks);
  size_t line = (item - matrix * run->blocks) * run->kernels->lanes;
  td_fft_block block = run->first;
  block.lines = td_min(run->kernels->lanes, run->lines - line);
  block.in.data = (char *)block.in.data + matrix * run->matrix_bytes + line * run->in_line_bytes;
  block.out.data = (char *)block.out.data + matrix * run->matrix_bytes + line * run->out_line_bytes;
  block.workspace = (char *)call->scratch + thread_index * workspace_size(call->settings);
  if (pass->has_twiddles) {
    block.twiddles = point_at(&call->inputs[TWIDDLES], line / TD_TWIDDLE_LINES * block.length);
    block.line_twiddles = point_at(&call->inputs[LINE_TWIDDLES], line % TD_TWIDDLE_LINES);
  }
  run->kernels->transform(&block);
}

static bool run_pass(const td_routine_call *call, td_error *err) {
  enum { COST_OF_POINT = 24 };
  const pass_settings *settings = call->settings;
  const td_fft_pass *pass = &settings->pass;
  pass_run run = {kernels_for(call), .first = {.length = (size_t)settings->padded_length,
                                               .is_inverse = pass->is_inverse,
                                               .scale = pass->scale,
                                               .signal = pass->signal,
                                               .radices = settings->radices,
                                               .stage_count = settings->stage_count,
                                               .roots = call->inputs[ROOTS].data,
                                               .order = call->inputs[ORDER].data}};
  if (has_chirp(settings)) {
    run.first.chirp_length = (size_t)pass->length;
    run.first.chirp = call->inputs[CHIRP].data;
    run.first.filter = call->inputs[FILTER].data;
  }
  (pass->inner == 1 ? describe_rows : describe_columns)(call, &run);
  run.blocks = td_divide_up(run.lines, run.kernels->lanes);
  size_t matrices = pass->inner == 1 ? 1 : (size_t)pass->outer;
  return td_for_each_item(call, matrices * run.blocks, COST_OF_POINT * run.first.length,
                          transform_block, &run, err);
}

static const td_routine pass_routine = {"fft", run_pass, pass_scratch_size};

td_node *td_build_fft_pass(td_graph *graph, td_node *x, td_fft_pass pass, const td_type *result) {
  pass_settings settings = {.pass = pass, .padded_length = pass.length};
  td_choose_radices((size_t)pass.length, settings.radices, &settings.stage_count);
  td_dtype dtype = complex_type(result->dtype);
  int64_t length = pass.length, period = length * pass.inner;
  td_node *operands[MOST_OPERANDS] = {x, td_build_roots(graph, dtype, length, length),
                                      td_build_point_order(graph, length)};
  size_t count = ORDER + 1;
  if (pass.signal == TD_PAIRED_SIGNAL)
    operands[count++] = td_build_roots(graph, dtype, length, 2 * length);
  if (pass.has_twiddles) { /* as two factors, since one table would be as large as the data */
    int64_t groups = (int64_t)td_divide_up((size_t)pass.inner, TD_TWIDDLE_LINES);
    operands[count++] = td_build_twiddles(graph, dtype, groups, length, TD_TWIDDLE_LINES, period);
    operands[count++] = td_build_twiddles(graph, dtype, length, TD_TWIDDLE_LINES, 1, period);
  }
  td_routine_spec spec = {&pass_routine, &settings, sizeof settings, operands,
                          .operand_count = count};
  return td_build_fourier_routine(graph, spec, result);
}

td_node *td_build_chirp_pass(td_graph *graph, td_node *x, td_fft_pass pass, td_node *filter) {
  if (!filter)
    return NULL;
  td_dtype dtype = x->type.dtype;
  int64_t padded = filter->type.dims[0];
  pass_settings settings = {.pass = pass, .padded_length = padded};
  td_choose_radices((size_t)padded, settings.radices, &settings.stage_count);
  td_node *operands[] = {[DATA] = x,
                         [ROOTS] = td_build_roots(graph, dtype, padded, padded),
                         [ORDER] = td_build_point_order(graph, padded),
                         [CHIRP] = td_build_chirp(graph, dtype, pass.length),
                         [FILTER] = td_build_convert(graph, filter, dtype)};
  td_routine_spec spec = {&pass_routine, &settings, sizeof settings, operands,
                          .operand_count = TD_COUNT_OF(operands)};
  return td_build_fourier_routine(graph, spec, &x->type);
}

double td_fft_flops(const td_node *node) {
  if (node->routine != &pass_routine)
    return 0;
  const pass_settings *settings = node->attributes;
  double length = (double)settings->padded_length;
  double lines = (double)settings->pass.outer * (double)settings->pass.inner;
  return (has_chirp(settings) ? 10 : 5) * length * log2(length) * lines;
}

/* ---- Untangling ------------------------------------------------------------------------------ */

enum { POINTS_IN_PART = 8192 };

static size_t line_length(const td_tensor *tensor) {
  return (size_t)tensor->type.dims[tensor->type.rank - 1];
}

static size_t count_parts(size_t length) {
  return td_max(length / POINTS_IN_PART, 1); /* the last takes the rest */
}

static void untangle_part(const td_routine_call *call, const void *context, size_t item,
                          size_t thread_index) {
  (void)context;
  (void)thread_index;
  size_t given = line_length(call->inputs), wanted = line_length(call->outputs);
  size_t length = td_min(given, wanted), parts = count_parts(length);
  size_t line = item / parts, part = item % parts;
  kernels_for(call)->untangle(
      &(td_untangling){.length = length,
                       .first = part * POINTS_IN_PART,
                       .end = part + 1 < parts ? (part + 1) * POINTS_IN_PART : length,
                       .in = point_at(call->inputs, line * given),
                       .real_roots = call->inputs[1].data,
                       .out = point_at(call->outputs, line * wanted),
                       .is_inverse = wanted < given});
}

static bool run_untangling(const td_routine_call *call, td_error *err) {
  size_t lines = td_type_elements(&call->inputs->type) / line_length(call->inputs);
  size_t length = line_length(&call->inputs[1]), parts = count_parts(length);
  return td_for_each_item(call, lines * parts, 2 * length / parts, untangle_part, NULL, err);
}

td_node *td_build_untangling(td_graph *graph, td_node *x, bool is_inverse) {
  static const td_routine routine = {"fft_untangle", run_untangling, NULL};
  if (!x)
    return NULL;
  td_type type = x->type;
  int64_t length = type.dims[type.rank - 1] - is_inverse;
  type.dims[type.rank - 1] = length + !is_inverse;
  td_node *operands[] = {x, td_build_roots(graph, type.dtype, length, 2 * length)};
  td_routine_spec spec = {&routine, .operands = operands, .operand_count = 2};
  return td_build_fourier_routine(graph, spec, &type);
}
