/* The narrow pass's rule, its products of integers that fit 16 bits, and those
 * in types that have no kernel of their own. */
#include "engine/passes/narrow.h"

#include "engine/graph/intern.h"
#include "engine/graph/view.h"
#include "engine/passes/products.h"
#include "engine/passes/streamed.h"

enum { F32_DIGITS = 24, SHORT_SIDE = 16 };

td_product_form td_narrow_form(const td_node *product, td_dtype inputs, td_dtype weights,
                               td_dtype sums) {
  td_product_form form = td_form_of_product(product);
  form.inputs = inputs;
  form.weights = weights;
  form.sums = sums;
  /* Padding the summed axis would shift a convolution's later groups. */
  form.can_pad_depth = product->kind == TD_NODE_CONTRACT || product->convolution->groups == 1;
  return form;
}

const td_product_method *td_find_integer_method(const td_rewriter *rewriter, const td_node *product,
                                                td_dtype inputs, td_dtype weights) {
  td_product_form form = td_narrow_form(product, inputs, weights, TD_I32);
  return td_choose_method(rewriter->kernels->product_methods, &form);
}

static td_node *pad_axis(td_graph *graph, td_node *x, int axes_from_end, int64_t zeros) {
  if (!x)
    return NULL;
  td_padding padding = {0};
  padding.high[x->type.rank - axes_from_end] = zeros;
  return td_build_pad(graph, x, td_build_integer(graph, &(td_type){.dtype = x->type.dtype}, 0),
                      &padding);
}

/* Whether each row of a convolution's window is one run of memory, with less to pad than its taps.
 * Its padding would be real inputs with weights of zero, which only integers are sure to cancel. */
static bool should_join_taps(const td_node *product, const td_product_method *method) {
  if (product->kind != TD_NODE_CONVOLVE || product->type.rank < 3 || method->sums != TD_I32)
    return false;
  const td_window_axis *row = &product->convolution->window[product->type.rank - 3];
  size_t taps = (size_t)row->size, depth = td_form_of_product(product).depth;
  return row->dilation == 1 && row->input_dilation == 1 && !row->pad_low && !row->pad_high &&
         td_round_up(taps * depth, method->depth_step) <
             taps * td_round_up(depth, method->depth_step);
}

/* The inputs become a view in which those runs overlap, as the channels of one tap. */
static td_node *convolve_joined_taps(td_graph *graph, const td_node *product, td_node *lhs,
                                     td_node *rhs, size_t depth_step) {
  int last = product->type.rank - 1;
  td_convolution convolution = *product->convolution;
  td_window_axis *row = &convolution.window[last - 2];
  int64_t channels = lhs->type.dims[last], run = row->size * channels;
  int64_t zeros = (int64_t)td_round_up((size_t)run, depth_step) - run;

  td_type lines = lhs->type;
  lines.dims[last - 1] = 1;
  lines.dims[last] = lhs->type.dims[last - 1] * channels;
  lhs = pad_axis(graph, td_build_reshape(graph, lhs, &lines), 1, zeros);
  td_type joined = rhs->type;
  joined.dims[last - 2] = 1;
  joined.dims[last - 1] = run;
  rhs = pad_axis(graph, td_build_reshape(graph, rhs, &joined), 2, zeros);
  if (!lhs || !rhs)
    return NULL;

  td_type runs = lhs->type;
  td_view view = td_view_in_order(&runs);
  runs.dims[last - 1] = product->type.dims[last - 1];
  runs.dims[last] = run + zeros;
  view.strides[last - 1] = row->stride * channels;
  *row = td_trivial_window;
  td_node model = *product;
  model.type.dtype = TD_I32;
  model.convolution = &convolution;
  return td_build_copy(graph, &model, (td_node *[]){td_build_view(graph, lhs, &runs, &view), rhs},
                       NULL);
}

td_node *td_build_narrow_product(td_graph *graph, const td_node *product, td_node *lhs,
                                 td_node *rhs, const td_product_method *method) {
  if (!lhs || !rhs)
    return NULL;
  if (should_join_taps(product, method))
    return convolve_joined_taps(graph, product, lhs, rhs, method->depth_step);
  size_t depth = td_form_of_product(product).depth;
  int64_t zeros = (int64_t)(td_round_up(depth, method->depth_step) - depth);
  td_node model = *product;
  model.type.dtype = method->sums;
  td_node *operands[] = {pad_axis(graph, lhs, 1, zeros), pad_axis(graph, rhs, 2, zeros)};
  return td_build_copy(graph, &model, operands, NULL);
}

/* Undoes a widening if there is one, and converts beneath a view that keeps every element. */
static td_node *convert_operand(td_graph *graph, td_node *x, td_dtype dtype) {
  td_viewed viewed = td_as_view(x);
  td_node *source = viewed.source;
  if (td_is_op(source, TD_OP_CONVERT) && source->operands[0]->type.dtype == dtype)
    return td_build_view(graph, source->operands[0], &x->type, &viewed.view);
  if (td_type_elements(&source->type) > td_type_elements(&x->type))
    return td_build_convert(graph, x, dtype);
  return td_build_view(graph, td_build_convert(graph, source, dtype), &x->type, &viewed.view);
}

/* The same product of other operands, in their type. */
static td_node *multiply_like(td_graph *graph, const td_node *product, td_node *lhs, td_node *rhs) {
  return product->kind == TD_NODE_CONTRACT
             ? td_build_contract(graph, lhs, rhs)
             : td_build_convolve(graph, lhs, rhs, product->convolution);
}

td_node *td_restate_product(td_graph *graph, const td_node *product,
                            const td_product_method *method) {
  td_node *lhs = convert_operand(graph, product->operands[0], method->inputs);
  td_node *rhs = convert_operand(graph, product->operands[1], method->weights);
  return td_build_convert(graph, td_build_narrow_product(graph, product, lhs, rhs, method),
                          product->type.dtype);
}

/* ---- Integers -------------------------------------------------------------------------------- */

/* It sees through the widening of quantised values and the subtracting of their zero point. */
static int magnitude_bits(const td_node *x, int search) {
  const void *element = td_splat_element(x);
  int most = td_dtypes[x->type.dtype].bits;
  if (!td_dtype_is(x->type.dtype, TD_BITS))
    return 64;
  if (element) {
    int64_t value = td_load_integer(x->type.dtype, element);
    uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
    return 64 - __builtin_clzll(magnitude | 1);
  }
  /* An unsigned type turns a negative value into a large one. */
  if (search == 0 || !td_dtype_is(x->type.dtype, TD_SIGNED) || x->operand_count == 0)
    return most;
  bool adds = td_is_op(x, TD_OP_ADD) || td_is_op(x, TD_OP_SUBTRACT);
  if (!adds && !td_is_op(x, TD_OP_CONVERT) && x->kind != TD_NODE_VIEW && x->kind != TD_NODE_PAD)
    return most;
  size_t widest = 0;
  for (size_t i = 0; i < x->operand_count; i++)
    widest = td_max(widest, (size_t)magnitude_bits(x->operands[i], search - 1));
  return (int)td_min(widest + adds, (size_t)most);
}

int td_magnitude_bits(const td_node *x) {
  return magnitude_bits(x, TD_NARROW_SEARCH);
}

td_node *td_narrow_integers(td_rewriter *rewriter, td_node *product) {
  td_graph *graph = rewriter->graph;
  td_node *of_bytes = td_multiply_as_bytes(rewriter, product);
  if (of_bytes)
    return of_bytes;
  int lhs_bits = td_magnitude_bits(product->operands[0]);
  int rhs_bits = td_magnitude_bits(product->operands[1]);
  /* Sums wrap, so a result of 16 bits or fewer depends on no more bits of the operands. */
  bool fits_i16 = td_dtypes[product->type.dtype].bits <= 16 || (lhs_bits < 16 && rhs_bits < 16);
  const td_product_method *of_i16 = td_find_integer_method(rewriter, product, TD_I16, TD_I16);
  if (fits_i16 && of_i16)
    return td_restate_product(graph, product, of_i16);
  /* No integer method takes it, as with a depthwise convolution. f32 is still exact if every sum
   * fits in its 24 bits. */
  bool exact = product->type.dtype == TD_I32 && lhs_bits + rhs_bits <= F32_DIGITS &&
               td_terms_in(product) <= (size_t)1 << (F32_DIGITS - lhs_bits - rhs_bits);
  td_product_form in_f32 = td_narrow_form(product, TD_F32, TD_F32, TD_F32);
  const td_product_method *of_f32 = td_choose_method(rewriter->kernels->product_methods, &in_f32);
  return exact && of_f32 ? td_restate_product(graph, product, of_f32) : NULL;
}

/* Other narrow operands are packed. That still beats widening a large matrix for a thin kernel. */
static bool gains_by_narrowing(const td_node *product) {
  if (!td_is_thin(product))
    return true;
  if (product->kind == TD_NODE_CONVOLVE)
    return product->convolution->groups > 1;
  td_product_form form = td_form_of_product(product);
  return form.depth > SHORT_SIDE && td_max(form.rows, form.columns) > SHORT_SIDE;
}

/* Sums wrap, so an integer's low bits come out the same in any type that has them all. Booleans are
 * counted, in a type that has room for the count. */
static td_node *multiply_integers(td_rewriter *rewriter, td_node *product) {
  td_graph *graph = rewriter->graph;
  td_dtype dtype = product->type.dtype;
  bool needs_i64 = dtype == TD_BOOL ? td_terms_in(product) > INT32_MAX : td_dtypes[dtype].bits > 32;
  td_dtype wide = needs_i64 ? TD_I64 : TD_I32;
  td_node *in_wide = product;
  if (dtype != wide)
    in_wide = multiply_like(graph, product, convert_operand(graph, product->operands[0], wide),
                            convert_operand(graph, product->operands[1], wide));
  if (!in_wide)
    return NULL;
  td_node *thin = td_widen_while_reading(graph, in_wide);
  if (thin)
    return td_build_convert(graph, thin, dtype);
  bool may_narrow = !needs_i64 && !td_is_constant(product) && gains_by_narrowing(in_wide);
  td_node *of_integers = dtype == TD_BOOL ? in_wide : product;
  td_node *narrow = may_narrow ? td_narrow_integers(rewriter, of_integers) : NULL;
  return td_build_convert(graph, narrow ? narrow : in_wide, dtype);
}

/* ---- Complex numbers ------------------------------------------------------------------------- */

static td_node *take_part(td_graph *graph, td_scalar_op part, td_node *x) {
  td_viewed viewed = td_as_view(x);
  if (td_type_elements(&viewed.source->type) > td_type_elements(&x->type))
    return td_build_unary(graph, part, x);
  return td_build_view(graph, td_build_unary(graph, part, viewed.source), &x->type, &viewed.view);
}

/* The thin kernels take real numbers. */
static td_node *multiply_parts(td_graph *graph, const td_node *product) {
  static const td_scalar_op parts[] = {TD_OP_REAL, TD_OP_IMAG};
  td_node *sums[2][2];
  for (size_t i = 0; i < 2; i++)
    for (size_t j = 0; j < 2; j++)
      sums[i][j] = multiply_like(graph, product, take_part(graph, parts[i], product->operands[0]),
                                 take_part(graph, parts[j], product->operands[1]));
  td_node *real = td_build_binary(graph, TD_OP_SUBTRACT, sums[0][0], sums[1][1]);
  td_node *imaginary = td_build_binary(graph, TD_OP_ADD, sums[0][1], sums[1][0]);
  return td_build_binary(graph, TD_OP_COMPLEX, real, imaginary);
}

/* The kernels sum the parts of the terms apart. That rounds otherwise than a sum of complex
 * products does, which shows where the terms cancel. A few terms are as quick one by one, in a
 * vector program. */
static td_node *multiply_term_by_term(td_graph *graph, const td_node *product) {
  int last = product->type.rank - 1;
  td_node *sum = NULL;
  for (int64_t term = 0; term < product->operands[0]->type.dims[last]; term++) {
    td_node *left = td_build_slice_axis(graph, product->operands[0], last, term, term + 1);
    td_node *right = td_build_slice_axis(graph, product->operands[1], last - 1, term, term + 1);
    td_node *next = td_build_binary(graph, TD_OP_MULTIPLY,
                                    td_build_broadcast(graph, left, &product->type, NULL),
                                    td_build_broadcast(graph, right, &product->type, NULL));
    sum = td_build_binary(graph, TD_OP_ADD, term ? sum : td_build_like(graph, product, 0), next);
  }
  return sum;
}

static td_node *multiply_complex(td_graph *graph, const td_node *product) {
  enum { FEW_TERMS = 4, FEW_RESULTS = 1024 };
  int64_t terms = product->operands[0]->type.dims[product->type.rank - 1];
  bool has_few_terms = product->kind == TD_NODE_CONTRACT && terms > 0 && terms <= FEW_TERMS;
  if (has_few_terms && (td_is_thin(product) || td_type_elements(&product->type) <= FEW_RESULTS))
    return multiply_term_by_term(graph, product);
  return td_is_thin(product) ? multiply_parts(graph, product) : NULL;
}

/* ---- The rule -------------------------------------------------------------------------------- */

static td_node *narrow_product(td_rewriter *rewriter, td_node *node) {
  td_dtype dtype = node->type.dtype;
  if (rewriter->on_reference || td_has_narrow_operands(node))
    return NULL;
  if (td_dtype_is(dtype, TD_BITS))
    return multiply_integers(rewriter, node);
  if (td_dtype_is(dtype, TD_COMPLEX))
    return multiply_complex(rewriter->graph, node);
  if (dtype != TD_F32 || td_is_constant(node))
    return NULL;
  td_node *narrow = td_multiply_before_scaling(rewriter, node);
  narrow = narrow ? narrow : td_widen_while_reading(rewriter->graph, node);
  return narrow ? narrow : td_multiply_in_bf16(rewriter, node);
}

const td_rule td_narrow_rules[] = {
    {TD_NODE_CONTRACT, narrow_product},
    {TD_NODE_CONVOLVE, narrow_product},
    {TD_NODE_RESULT, td_pool_before_scaling},
    {0},
};
