/* The constants of Fourier transforms: roots of unity, and the order in which points are taken. */
#include <math.h>

#include "engine/graph/routines/batch.h"
#include "engine/graph/routines/fourier/passes.h"

td_node *td_build_fourier_routine(td_graph *graph, td_routine_spec spec, const td_type *result) {
  spec.result_types = result;
  spec.result_count = 1;
  return td_build_result(graph, td_build_routine(graph, &spec), 0);
}

/* ---- The order of points --------------------------------------------------------------------- */

/* The first stage needs no twiddle factors, so the best radices go first. Twice 4 is quicker than 8
 * and 2. Even 2^48 elements need no more than TD_MAX_FFT_STAGES. */
bool td_choose_radices(size_t length, uint8_t radices[TD_MAX_FFT_STAGES], size_t *count) {
  *count = 0;
  while (length % 2 == 0) {
    int twos = __builtin_ctzll(length);
    size_t radix = twos == 4 ? 4 : (size_t)1 << td_min((size_t)twos, 3);
    radices[(*count)++] = (uint8_t)radix;
    length /= radix;
  }
  for (size_t radix = 3; radix <= TD_LARGEST_RADIX && length > 1; radix += 2)
    for (; length % radix == 0; length /= radix)
      radices[(*count)++] = (uint8_t)radix;
  return length == 1;
}

/* A point goes to the place that has its index's digits in reverse, in the stages' radices. */
static bool run_order(const td_routine_call *call, td_error *err) {
  (void)err;
  size_t length = td_type_elements(&call->outputs->type) - 1, stages;
  uint8_t radices[TD_MAX_FFT_STAGES];
  td_choose_radices(length, radices, &stages);
  uint32_t *order = call->outputs->data;
  order[0] = 0;
  for (size_t known = 1, span = length; stages-- > 0; known *= radices[stages]) {
    span /= radices[stages];
    for (size_t i = known; i < known * radices[stages]; i++)
      order[i] = order[i - known] + (uint32_t)span;
  }
  order[length] = (uint32_t)length;
  return true;
}

td_node *td_build_point_order(td_graph *graph, int64_t length) {
  static const td_routine routine = {"fft_order", run_order, NULL};
  td_type type = {.dtype = TD_U32, .rank = 1, .dims = {length + 1}};
  return td_build_fourier_routine(graph, (td_routine_spec){.routine = &routine}, &type);
}

/* ---- Roots of unity -------------------------------------------------------------------------- */

typedef struct {
  int64_t period;
  int64_t step; /* 0 for a chirp */
} root_settings;

/* Stores exp(-2 pi i k / period). The angle is reduced in integers to the nearest quarter turn, so
 * those are exact and the rest are as accurate as the C library. */
static void store_root(td_dtype part, char *to, size_t k, size_t period) {
  size_t quarters = (4 * k + period / 2) / period;
  double angle = M_PI_2 * ((double)(4 * k) - (double)(quarters * period)) / (double)period;
  double re = cos(angle), im = -sin(angle);
  const double turns[] = {re, im, -re, -im};
  td_store_float(part, to, turns[quarters % 4]);
  td_store_float(part, to + td_dtype_size(part), turns[(quarters + 1) % 4]);
}

static void make_root(const td_routine_call *call, const void *context, size_t item,
                      size_t thread_index) {
  (void)context;
  (void)thread_index;
  const root_settings *settings = call->settings;
  const td_type *type = &call->outputs->type;
  size_t period = (size_t)settings->period, k = item;
  if (!settings->step)
    k = (size_t)((unsigned __int128)item * item % period);
  else if (type->rank == 2)
    k = item / (size_t)type->dims[1] * (item % (size_t)type->dims[1]) * (size_t)settings->step %
        period;
  char *to = (char *)call->outputs->data + item * td_dtype_size(type->dtype);
  store_root(td_dtype_part(type->dtype), to, k, period);
}

static bool run_roots(const td_routine_call *call, td_error *err) {
  return td_for_each_item(call, td_type_elements(&call->outputs->type), 100, make_root, NULL, err);
}

static td_node *build_table(td_graph *graph, td_type type, root_settings settings) {
  static const td_routine routine = {"fft_roots", run_roots, NULL};
  td_routine_spec spec = {&routine, &settings, .settings_size = sizeof settings};
  return td_build_fourier_routine(graph, spec, &type);
}

td_node *td_build_roots(td_graph *graph, td_dtype dtype, int64_t count, int64_t period) {
  return build_table(graph, (td_type){dtype, 1, {count}}, (root_settings){period, 1});
}

td_node *td_build_twiddles(td_graph *graph, td_dtype dtype, int64_t rows, int64_t columns,
                           int64_t step, int64_t period) {
  return build_table(graph, (td_type){dtype, 2, {rows, columns}}, (root_settings){period, step});
}

td_node *td_build_chirp(td_graph *graph, td_dtype dtype, int64_t length) {
  return build_table(graph, (td_type){dtype, 1, {length}}, (root_settings){2 * length, 0});
}
