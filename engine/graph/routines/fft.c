/* Fourier transforms of any length, one axis at a time and always in double precision: Stockham's
 * mixed-radix algorithm, and Bluestein's where the length has a large prime factor. Debian's FFT
 * libraries are under the GPL, or built for f32 alone. */
#include <complex.h>
#include <math.h>
#include <string.h>

#include "engine/graph/routines/batch.h"
#include "engine/graph/routines/routines.h"

enum { LARGEST_RADIX = 31 };

typedef struct {
  int64_t axis, length, inverse;
} fft_settings;

/* Tables that all lines share. */
typedef struct {
  size_t length;
  size_t size;            /* of the transforms that are really made: length, unless by Bluestein */
  double complex *roots;  /* exp(-2 pi i k / size) */
  double complex *chirp;  /* Bluestein: exp(-pi i k^2 / length) */
  double complex *filter; /* Bluestein: the transform of the chirp's conjugate */
  double complex *lines;  /* two of size elements for each thread */
} fft_plan;

enum { TABLE_COUNT = 3 };

/* C's own operator calls a library function, for the sake of infinities. */
static double complex times(double complex a, double complex b) {
  return __builtin_complex(creal(a) * creal(b) - cimag(a) * cimag(b),
                           creal(a) * cimag(b) + cimag(a) * creal(b));
}

/* exp(-2 pi i k / n), exact at every quarter turn. */
static double complex root_of_unity(size_t k, size_t n) {
  double angle = M_PI_2 * (double)(4 * k % n) / (double)n;
  double complex root = __builtin_complex(cos(angle), -sin(angle));
  for (size_t quarters = 4 * k / n; quarters; quarters--)
    root = __builtin_complex(cimag(root), -creal(root));
  return root;
}

/* 0 if n has no small factor. */
static size_t next_radix(size_t n) {
  if (n % 4 == 0)
    return 4;
  for (size_t radix = 2; radix <= LARGEST_RADIX; radix++)
    if (n % radix == 0)
      return radix;
  return 0;
}

static size_t transform_size(size_t length) {
  size_t rest = length, padded = 1;
  while (rest > 1 && next_radix(rest))
    rest /= next_radix(rest);
  while (padded + 1 < 2 * length)
    padded *= 2;
  return rest > 1 ? padded : length;
}

/* The transform of radix elements that lie gap apart. radix times gap is the plan's size. */
static void butterfly(const fft_plan *plan, size_t radix, const double complex *in, size_t gap,
                      double complex *out) {
  if (radix == 4) {
    double complex even_sum = in[0] + in[2 * gap], even_rest = in[0] - in[2 * gap];
    double complex odd_sum = in[gap] + in[3 * gap], odd_rest = in[gap] - in[3 * gap];
    odd_rest = __builtin_complex(cimag(odd_rest), -creal(odd_rest));
    out[0] = even_sum + odd_sum;
    out[1] = even_rest + odd_rest;
    out[2] = even_sum - odd_sum;
    out[3] = even_rest - odd_rest;
    return;
  }
  for (size_t k = 0; k < radix; k++) {
    double complex sum = in[0];
    for (size_t r = 1, turn = k; r < radix; r++) {
      sum += times(in[r * gap], plan->roots[turn * gap]);
      turn += turn + k < radix ? k : k - radix; /* r * k modulo radix */
    }
    out[k] = sum;
  }
}

/* Transforms line in place. The size elements after it are workspace. */
static void stockham(const fft_plan *plan, double complex *line) {
  double complex *from = line, *to = line + plan->size;
  for (size_t rest = plan->size, stride = 1; rest > 1;) {
    size_t radix = next_radix(rest), gap = plan->size / radix;
    rest /= radix;
    for (size_t j = 0; j < rest; j++)
      for (size_t q = 0; q < stride; q++) {
        double complex sums[LARGEST_RADIX];
        butterfly(plan, radix, from + q + stride * j, gap, sums);
        for (size_t k = 0; k < radix; k++)
          to[q + stride * (radix * j + k)] = times(sums[k], plan->roots[j * k * stride]);
      }
    stride *= radix;
    double complex *written = to;
    to = from;
    from = written;
  }
  if (from != line)
    memcpy(line, from, plan->size * sizeof *line);
}

/* A transform of any length is a convolution with a chirp, which may be padded to a good size. */
static void bluestein(const fft_plan *plan, double complex *line) {
  for (size_t i = 0; i < plan->size; i++)
    line[i] = i < plan->length ? times(line[i], plan->chirp[i]) : 0;
  stockham(plan, line);
  for (size_t i = 0; i < plan->size; i++)
    line[i] = conj(times(line[i], plan->filter[i]));
  stockham(plan, line);
  for (size_t i = 0; i < plan->length; i++)
    line[i] = times(conj(line[i]), plan->chirp[i]) / (double)plan->size;
}

static fft_plan make_plan(size_t length, double complex *scratch) {
  size_t size = transform_size(length);
  fft_plan plan = {
      length, size, scratch, scratch + size, scratch + 2 * size, scratch + TABLE_COUNT * size};
  for (size_t k = 0; k < size; k++)
    plan.roots[k] = root_of_unity(k, size);
  if (size == length)
    return plan;
  memset(plan.filter, 0, size * sizeof *plan.filter);
  for (size_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), k++) {
    plan.chirp[k] = root_of_unity(square, 2 * length);
    plan.filter[k] = plan.filter[k ? size - k : 0] = conj(plan.chirp[k]);
  }
  stockham(&plan, plan.filter); /* the first thread's line follows it, and is still free */
  return plan;
}

static double complex load(const td_tensor *tensor, size_t offset) {
  switch (tensor->type.dtype) {
  case TD_F32:
    return ((const float *)tensor->data)[offset];
  case TD_F64:
    return ((const double *)tensor->data)[offset];
  case TD_C64:
    return ((const float complex *)tensor->data)[offset];
  default:
    return ((const double complex *)tensor->data)[offset];
  }
}

static void store(const td_tensor *tensor, size_t offset, double complex value) {
  if (tensor->type.dtype == TD_F32)
    ((float *)tensor->data)[offset] = (float)creal(value);
  else if (tensor->type.dtype == TD_F64)
    ((double *)tensor->data)[offset] = creal(value);
  else if (tensor->type.dtype == TD_C64)
    ((float complex *)tensor->data)[offset] = (float complex)value;
  else
    ((double complex *)tensor->data)[offset] = value;
}

/* The inverse transform is the forward one between two conjugations. */
static void transform_line(const td_routine_call *call, const void *context, size_t item,
                           size_t thread_index) {
  const fft_plan *plan = context;
  const fft_settings *settings = call->settings;
  int64_t strides[TD_MAX_RANK];
  td_row_major_strides(&call->inputs->type, strides);
  size_t stride = (size_t)strides[settings->axis], outer = item / stride, inner = item % stride;
  size_t given = (size_t)call->inputs->type.dims[settings->axis];
  size_t wanted = (size_t)call->outputs->type.dims[settings->axis];

  double complex *line = plan->lines + 2 * plan->size * thread_index;
  for (size_t i = 0; i < given; i++) {
    double complex value = load(call->inputs, (outer * given + i) * stride + inner);
    line[i] = settings->inverse ? conj(value) : value;
  }
  for (size_t i = given; i < plan->length; i++)
    line[i] = conj(line[plan->length - i]); /* the half that a real signal's spectrum leaves out */
  (plan->size == plan->length ? stockham : bluestein)(plan, line);
  for (size_t i = 0; i < wanted; i++)
    store(call->outputs, (outer * wanted + i) * stride + inner,
          settings->inverse ? conj(line[i]) / (double)plan->length : line[i]);
}

static bool run_fft(const td_routine_call *call, td_error *err) {
  const fft_settings *settings = call->settings;
  const td_type *type = &call->outputs->type;
  fft_plan plan = make_plan((size_t)settings->length, call->scratch);
  size_t lines = td_type_elements(type) / (size_t)type->dims[settings->axis];
  return td_for_each_item(call, lines, 32 * plan.size, transform_line, &plan, err);
}

static size_t fft_scratch_size(const td_node *node, size_t threads) {
  const fft_settings *settings = node->attributes;
  size_t size = transform_size((size_t)settings->length) * sizeof(double complex), total;
  return __builtin_mul_overflow(size, TABLE_COUNT + 2 * threads, &total) ? SIZE_MAX / 4 : total;
}

static const td_routine fft_routine = {"fft", run_fft, fft_scratch_size};

static td_node *transform_axis(td_graph *graph, td_node *x, fft_settings settings,
                               const td_type *type) {
  if (td_type_elements(type) == 0)
    return td_build_float(graph, type, 0);
  td_routine_spec spec = {.routine = &fft_routine,
                          .settings = &settings,
                          .settings_size = sizeof settings,
                          .operands = &x,
                          .operand_count = 1,
                          .result_types = type,
                          .result_count = 1};
  return td_build_result(graph, td_build_routine(graph, &spec), 0);
}

static int64_t half_spectrum(int64_t length) {
  return length > 0 ? length / 2 + 1 : length;
}

static bool check_fft(td_graph *graph, const td_type *type, td_fft_kind kind,
                      const td_axes *lengths) {
  bool is_real = type->dtype == TD_F32 || type->dtype == TD_F64;
  if (kind == TD_REAL_FFT ? !is_real : !td_dtype_is(type->dtype, TD_COMPLEX))
    return td_build_fail(graph, TD_INVALID, "this Fourier transform takes %s, not %s",
                         kind == TD_REAL_FFT ? "f32 or f64" : "complex numbers",
                         td_type_text(type).text);
  if (lengths->count < 1 || lengths->count > type->rank)
    return td_build_fail(graph, TD_INVALID, "cannot transform %d axes of %s", (int)lengths->count,
                         td_type_text(type).text);
  for (int64_t i = 0; i < lengths->count; i++) {
    bool is_halved = kind == TD_INVERSE_REAL_FFT && i == lengths->count - 1;
    if (type->dims[type->rank - lengths->count + i] !=
        (is_halved ? half_spectrum(lengths->at[i]) : lengths->at[i]))
      return td_build_fail(graph, TD_INVALID, "a transform of length %lld does not fit %s",
                           (long long)lengths->at[i], td_type_text(type).text);
  }
  return true;
}

td_node *td_build_fft(td_graph *graph, td_node *x, td_fft_kind kind, const td_axes *lengths) {
  if (!x || !check_fft(graph, &x->type, kind, lengths))
    return NULL;
  td_type type = x->type;
  bool inverse = kind == TD_INVERSE_FFT || kind == TD_INVERSE_REAL_FFT;
  /* Only the last axis converts between real and complex numbers. So a forward transform takes it
   * first, and an inverse one last. */
  for (int64_t step = 0; step < lengths->count; step++) {
    int64_t i = inverse ? step : lengths->count - 1 - step;
    int64_t axis = type.rank - lengths->count + i, length = lengths->at[i];
    if (axis == type.rank - 1 && kind == TD_REAL_FFT) {
      type.dtype = type.dtype == TD_F32 ? TD_C64 : TD_C128;
      type.dims[axis] = half_spectrum(length);
    } else if (axis == type.rank - 1 && kind == TD_INVERSE_REAL_FFT) {
      type.dtype = td_dtype_part(type.dtype);
      type.dims[axis] = length;
    }
    x = transform_axis(graph, x, (fft_settings){axis, length, inverse}, &type);
  }
  return x;
}
