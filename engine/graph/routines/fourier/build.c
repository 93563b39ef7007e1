/* Fourier transforms of any length, restated as passes that the kernels take. Debian's FFT
 * libraries are under the GPL, or built for f32 alone.
 *
 * A pass transforms many short lines side by side. A long or lonely line is folded into a matrix,
 * whose columns are such lines. A length with a large prime factor becomes a convolution. */
#include <math.h>

#include "engine/graph/routines/fourier/passes.h"
#include "engine/graph/routines/routines.h"
#include "engine/graph/view.h"

enum {
  FEW_LINES = 8,           /* fewer leave most lanes idle */
  FEWEST_COLUMNS = 4,      /* fewer are worth transposing into rows */
  SHORTEST_FOLDED = 128,   /* below this, a second pass costs more than idle lanes */
  LONGEST_UNFOLDED = 2048, /* beyond this, a block of lines outgrows the cache */
};

typedef struct {
  bool is_inverse;
  double scale; /* of the results */
} direction;

static int64_t last_size(const td_type *type) {
  return type->dims[type->rank - 1];
}

static td_type with_last_size(td_type type, td_dtype dtype, int64_t size) {
  type.dtype = dtype;
  type.dims[type.rank - 1] = size;
  return type;
}

static int64_t count_lines(const td_type *type, int axis) {
  return (int64_t)td_type_elements(type) / type->dims[axis];
}

static bool has_radices(int64_t length) {
  uint8_t radices[TD_MAX_FFT_STAGES];
  size_t count;
  return td_choose_radices((size_t)length, radices, &count);
}

static bool takes_one_pass(int64_t length, int64_t lines) {
  return has_radices(length) &&
         (length < SHORTEST_FOLDED || (length <= LONGEST_UNFOLDED && lines >= FEW_LINES));
}

/* ---- Complex numbers ------------------------------------------------------------------------- */

/* The four-step method. Element j of a line lies at [j / columns, j % columns] of a matrix, and
 * after two passes down columns, with a transposition between them, the results are in order. */
static td_node *transform_folded(td_graph *graph, td_node *x, int64_t lines, int64_t length,
                                 direction way, const td_type *result) {
  int64_t rows = (int64_t)sqrt((double)length);
  while (length % rows)
    rows--;
  int64_t columns = length / rows;
  td_fft_pass first = {lines, rows, columns, 1, way.is_inverse, .transposes = true};
  td_fft_pass second = {lines, columns, rows, way.scale, way.is_inverse, .has_twiddles = true};
  return td_build_fft_pass(graph, td_build_fft_pass(graph, x, first, result), second, result);
}

static td_node *transform_axis(td_graph *graph, td_node *x, int axis, direction way);

static td_node *conjugate(td_graph *graph, td_node *x) {
  td_node *imaginary = td_build_unary(graph, TD_OP_NEGATE, td_build_unary(graph, TD_OP_IMAG, x));
  return td_build_binary(graph, TD_OP_COMPLEX, td_build_unary(graph, TD_OP_REAL, x), imaginary);
}

/* x, and then all but the first element of rest's first count, in reverse. */
static td_node *append_mirror(td_graph *graph, td_node *x, td_node *rest, int64_t count) {
  if (!rest)
    return NULL;
  int last = rest->type.rank - 1;
  td_node *mirror = td_build_slice_axis(graph, rest, last, 1, count);
  mirror = td_build_reverse(graph, mirror, &(td_axes){1, {last}});
  return td_build_concatenate(graph, (td_node *[]){x, mirror}, 2, last);
}

static td_node *pad_lines(td_graph *graph, td_node *x, int64_t length) {
  if (!x)
    return NULL;
  td_padding padding = {0};
  padding.high[x->type.rank - 1] = length - last_size(&x->type);
  td_node *zero = td_build_float(graph, &(td_type){.dtype = x->type.dtype}, 0);
  return td_build_pad(graph, x, zero, &padding);
}

static td_node *multiply_lines(td_graph *graph, td_node *x, td_node *line) {
  if (!x)
    return NULL;
  line = td_build_broadcast(graph, td_build_convert(graph, line, x->type.dtype), &x->type, NULL);
  return td_build_binary(graph, TD_OP_MULTIPLY, x, line);
}

/* Bluestein's method makes a transform a convolution with a chirp, which may be padded to a quick
 * length: the least of 4, 5, 6 or 7 times a power of two that will do. */
static int64_t padded_length(int64_t length) {
  int64_t least = 2 * length - 1, step = 1;
  while (8 * step < least)
    step *= 2;
  return (int64_t)td_round_up((size_t)least, (size_t)step);
}

static td_node *build_chirp(td_graph *graph, int64_t length, bool is_conjugated) {
  td_node *chirp = td_build_chirp(graph, TD_C128, length);
  return is_conjugated ? conjugate(graph, chirp) : chirp;
}

/* The spectrum of what a line is convolved with. It is a constant, and is made in f64. */
static td_node *build_filter(td_graph *graph, int64_t length, direction way) {
  int64_t padded = padded_length(length);
  td_node *filter = build_chirp(graph, length, !way.is_inverse);
  filter = append_mirror(graph, pad_lines(graph, filter, padded - length + 1), filter, length);
  return transform_axis(graph, filter, 0, (direction){false, way.scale / (double)padded});
}

/* For lines that are too long or too few for a pass that does all this itself. */
static td_node *transform_by_chirp(td_graph *graph, td_node *x, direction way) {
  int last = x->type.rank - 1;
  int64_t length = last_size(&x->type), padded = padded_length(length);
  td_node *chirp = build_chirp(graph, length, way.is_inverse);
  td_node *filter = build_filter(graph, length, way);
  x = pad_lines(graph, multiply_lines(graph, x, chirp), padded);
  x = multiply_lines(graph, transform_axis(graph, x, last, (direction){false, 1}), filter);
  x = transform_axis(graph, x, last, (direction){true, 1});
  return multiply_lines(graph, td_build_slice_axis(graph, x, last, 0, length), chirp);
}

static td_node *swap_with_last(td_graph *graph, td_node *x, int axis) {
  if (!x)
    return NULL;
  int64_t permutation[TD_MAX_RANK];
  for (int i = 0; i < x->type.rank; i++)
    permutation[i] = i == axis ? x->type.rank - 1 : i;
  permutation[x->type.rank - 1] = axis;
  return td_build_transpose(graph, x, permutation);
}

static td_node *transform_axis(td_graph *graph, td_node *x, int axis, direction way) {
  if (!x)
    return NULL;
  int last = x->type.rank - 1;
  int64_t length = x->type.dims[axis], lines = count_lines(&x->type, axis), inner = 1;
  for (int i = axis + 1; i <= last; i++)
    inner *= x->type.dims[i];
  if (length == 1)
    return x;
  td_fft_pass pass = {lines / inner, length, inner, way.scale, .is_inverse = way.is_inverse};
  bool lies_well = inner == 1 || inner >= FEWEST_COLUMNS;
  if (lies_well && takes_one_pass(length, lines))
    return td_build_fft_pass(graph, x, pass, &x->type);
  if (lies_well && !has_radices(length) && takes_one_pass(padded_length(length), lines))
    return td_build_chirp_pass(graph, x, pass, build_filter(graph, length, (direction){false, 1}));
  if (axis != last)
    return swap_with_last(graph, transform_axis(graph, swap_with_last(graph, x, axis), last, way),
                          axis);
  return has_radices(length) ? transform_folded(graph, x, lines, length, way, &x->type)
                             : transform_by_chirp(graph, x, way);
}

/* If x is a transposition, gives its source with the sizes that its strides imply, and the axis
 * there that each of x's comes from. Otherwise NULL. */
static td_node *find_transposed(td_graph *graph, const td_node *x, int64_t *permutation) {
  if (x->kind != TD_NODE_VIEW ||
      td_type_elements(&x->type) != td_type_elements(&x->operands[0]->type))
    return NULL;
  const int64_t *strides = x->view->strides;
  td_type shape = x->type;
  for (int axis = 0; axis < shape.rank; axis++) {
    permutation[axis] = 0;
    for (int other = 0; other < shape.rank; other++)
      permutation[axis] +=
          strides[other] > strides[axis] || (strides[other] == strides[axis] && other < axis);
    shape.dims[permutation[axis]] = x->type.dims[axis];
  }
  td_node *source = td_build_reshape(graph, x->operands[0], &shape);
  return td_build_transpose(graph, source, permutation) == x ? source : NULL;
}

/* To transform another axis than the last, a program moves it there and back. A pass takes any axis
 * where it lies, so the first move is put after it, where the two cancel. */
static td_node *transform_complex(td_graph *graph, td_node *x, int axis, bool is_inverse) {
  if (!x)
    return NULL;
  direction way = {is_inverse, is_inverse ? 1 / (double)x->type.dims[axis] : 1};
  int64_t permutation[TD_MAX_RANK];
  td_node *source = find_transposed(graph, x, permutation);
  if (!source)
    return transform_axis(graph, x, axis, way);
  return td_build_transpose(graph, transform_axis(graph, source, (int)permutation[axis], way),
                            permutation);
}

/* ---- Real signals, along the last axis ------------------------------------------------------- */

/* A signal of even length is read as half as many points. Two lines could share one transform too,
 * at any length, but then a NaN in one would spoil the other. */
static td_fft_pass real_pass(const td_type *signal, direction way) {
  int64_t length = last_size(signal);
  bool is_even = length % 2 == 0;
  return (td_fft_pass){count_lines(signal, signal->rank - 1),
                       is_even ? length / 2 : length,
                       1,
                       way.scale,
                       way.is_inverse,
                       .signal = is_even ? TD_PAIRED_SIGNAL : TD_REAL_SIGNAL};
}

/* A signal's even numbers as the real parts of points, and its odd ones as the imaginary parts. */
static td_node *pair_up(td_graph *graph, td_node *signal, const td_type *points) {
  td_view view = td_view_in_order(points);
  for (int axis = 0; axis < points->rank; axis++)
    view.strides[axis] *= 2;
  td_node *even = td_build_view(graph, signal, points, &view);
  view.offset = 1;
  return td_build_binary(graph, TD_OP_COMPLEX, even, td_build_view(graph, signal, points, &view));
}

static td_node *unpair(td_graph *graph, td_node *points, const td_type *signal) {
  td_type column = {.rank = 2, .dims = {(int64_t)td_type_elements(signal) / 2, 1}};
  td_node *parts[] = {td_build_reshape(graph, td_build_unary(graph, TD_OP_REAL, points), &column),
                      td_build_reshape(graph, td_build_unary(graph, TD_OP_IMAG, points), &column)};
  return td_build_reshape(graph, td_build_concatenate(graph, parts, 2, 1), signal);
}

static int64_t half_spectrum(int64_t length) {
  return length > 0 ? length / 2 + 1 : length;
}

static td_type spectrum_type(const td_type *signal) {
  td_dtype dtype = signal->dtype == TD_F32 ? TD_C64 : TD_C128;
  return with_last_size(*signal, dtype, half_spectrum(last_size(signal)));
}

static td_node *transform_signal(td_graph *graph, td_node *x) {
  td_type spectrum = spectrum_type(&x->type);
  direction way = {false, 1};
  td_fft_pass pass = real_pass(&x->type, way);
  if (takes_one_pass(pass.length, pass.outer))
    return td_build_fft_pass(graph, x, pass, &spectrum);
  if (pass.signal == TD_PAIRED_SIGNAL) {
    td_type tangled = with_last_size(spectrum, spectrum.dtype, pass.length);
    x = has_radices(pass.length)
            ? transform_folded(graph, x, pass.outer, pass.length, way, &tangled)
            : transform_axis(graph, pair_up(graph, x, &tangled), tangled.rank - 1, way);
    return td_build_untangling(graph, x, false);
  }
  x = transform_axis(graph, td_build_convert(graph, x, spectrum.dtype), spectrum.rank - 1, way);
  return td_build_slice_axis(graph, x, spectrum.rank - 1, 0, last_size(&spectrum));
}

static td_node *restore_signal(td_graph *graph, td_node *x, const td_type *signal) {
  int64_t length = last_size(signal);
  direction way = {true, 1 / (double)length};
  td_fft_pass pass = real_pass(signal, way);
  if (takes_one_pass(pass.length, pass.outer))
    return td_build_fft_pass(graph, x, pass, signal);
  if (pass.signal == TD_PAIRED_SIGNAL) {
    x = td_build_untangling(graph, x, true);
    return has_radices(pass.length)
               ? transform_folded(graph, x, pass.outer, pass.length, way, signal)
               : unpair(graph, transform_axis(graph, x, signal->rank - 1, way), signal);
  }
  x = append_mirror(graph, x, conjugate(graph, x), length - length / 2);
  return td_build_unary(graph, TD_OP_REAL, transform_axis(graph, x, signal->rank - 1, way));
}

/* ---- All axes -------------------------------------------------------------------------------- */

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
  td_type result = kind == TD_REAL_FFT ? spectrum_type(&x->type) : x->type;
  if (kind == TD_INVERSE_REAL_FFT)
    result = with_last_size(result, td_dtype_part(result.dtype), lengths->at[lengths->count - 1]);
  if (td_type_elements(&result) == 0)
    return td_build_float(graph, &result, 0);

  bool is_inverse = kind == TD_INVERSE_FFT || kind == TD_INVERSE_REAL_FFT;
  bool is_real = kind == TD_REAL_FFT || kind == TD_INVERSE_REAL_FFT;
  if (kind == TD_REAL_FFT)
    x = transform_signal(graph, x);
  for (int axis = result.rank - (int)lengths->count; axis < result.rank - is_real; axis++)
    x = transform_complex(graph, x, axis, is_inverse);
  return kind == TD_INVERSE_REAL_FFT ? restore_signal(graph, x, &result) : x;
}
