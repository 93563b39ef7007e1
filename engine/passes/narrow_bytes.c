/* Products of bytes. The method takes u8 on the left and i8 on the right, with no zero point. So a
 * zero point z is taken off afterwards: sum((x - z) * w) = sum(x * w) - z * sum(w). The last term
 * is called the excess. */
#include "engine/graph/intern.h"
#include "engine/graph/view.h"
#include "engine/passes/narrow.h"

/* x in a type of one byte, if it was widened from that; else NULL. */
static td_node *as_byte_type(td_graph *graph, td_node *x, td_dtype dtype, int search) {
  if (x->type.dtype == dtype)
    return x;
  if (search == 0 || !td_dtype_is(x->type.dtype, TD_SIGNED) || td_dtype_size(x->type.dtype) == 1)
    return NULL;
  if (td_splat_element(x)) {
    int64_t value = td_load_integer(x->type.dtype, td_splat_element(x));
    td_type type = x->type;
    type.dtype = dtype;
    bool fits = value >= td_dtype_lowest(dtype) && value <= (int64_t)td_dtype_highest(dtype);
    return fits ? td_build_integer(graph, &type, value) : NULL;
  }
  if (x->kind != TD_NODE_VIEW && x->kind != TD_NODE_PAD && !td_is_op(x, TD_OP_CONVERT))
    return NULL;
  td_node *source = as_byte_type(graph, x->operands[0], dtype, search - 1);
  if (!source || x->kind == TD_NODE_ELEMENTWISE)
    return source;
  if (x->kind == TD_NODE_VIEW)
    return td_build_view(graph, source, &x->type, x->view);
  td_node *filler = as_byte_type(graph, x->operands[1], dtype, search - 1);
  return filler ? td_build_pad(graph, source, filler, x->padding) : NULL;
}

/* The value bytes - zero. Both are u8, and zero is a scalar. */
typedef struct {
  td_node *bytes, *zero;
} offset_bytes;

/* Adds 128 to an i8, which leaves differences as they were. */
static td_node *make_unsigned(td_graph *graph, td_node *x) {
  if (x->type.dtype == TD_U8)
    return x;
  td_viewed viewed = td_as_view(x);
  td_node *bits = td_build_elementwise(graph, TD_OP_BITCAST, &viewed.source, TD_U8);
  bits = td_build_binary(graph, TD_OP_XOR, bits, td_build_like(graph, bits, 128));
  return td_build_view(graph, bits, &x->type, &viewed.view);
}

static offset_bytes from_difference(td_graph *graph, td_node *x) {
  static const td_dtype byte_types[] = {TD_U8, TD_I8};
  td_node *zero = td_build_integer(graph, &(td_type){.dtype = x->type.dtype}, 0);
  if (td_is_op(x, TD_OP_SUBTRACT) && td_is_uniform(x->operands[1], -1)) {
    zero = td_build_view(graph, x->operands[1], &(td_type){0}, &(td_view){0});
    x = x->operands[0];
  }
  for (size_t i = 0; zero && i < TD_COUNT_OF(byte_types); i++) {
    td_node *bytes = as_byte_type(graph, x, byte_types[i], TD_NARROW_SEARCH);
    td_node *zero_byte = as_byte_type(graph, zero, byte_types[i], TD_NARROW_SEARCH);
    if (bytes && zero_byte)
      return (offset_bytes){make_unsigned(graph, bytes), make_unsigned(graph, zero_byte)};
  }
  return (offset_bytes){0};
}

static bool is_zero(const td_node *x) {
  return td_splat_element(x) && td_load_integer(x->type.dtype, td_splat_element(x)) == 0;
}

static offset_bytes as_offset_bytes(td_graph *graph, td_node *x, int search) {
  bool pads = x->kind == TD_NODE_PAD && is_zero(x->operands[1]);
  if (search == 0 || !(pads || x->kind == TD_NODE_VIEW))
    return from_difference(graph, x);
  offset_bytes found = as_offset_bytes(graph, x->operands[0], search - 1);
  if (found.bytes)
    found.bytes = pads ? td_build_pad(graph, found.bytes, found.zero, x->padding)
                       : td_build_view(graph, found.bytes, &x->type, x->view);
  return found;
}

/* A convolution's own padding reads bytes of 0, so any other zero point has to be written out. */
static td_node *pad_in_memory(td_graph *graph, offset_bytes x, td_convolution *convolution) {
  td_padding padding = {0};
  for (int axis = 1; axis < x.bytes->type.rank - 1; axis++) {
    td_window_axis *window = &convolution->window[axis - 1];
    padding.low[axis] = window->pad_low;
    padding.high[axis] = window->pad_high;
    padding.interior[axis] = window->input_dilation - 1;
    *window = (td_window_axis){window->size, window->stride, window->dilation, .input_dilation = 1};
  }
  return td_build_pad(graph, x.bytes, x.zero, &padding);
}

/* zero times the sum of each column of weights, in the product's shape. */
static td_node *build_excess(td_graph *graph, const td_node *product, td_node *zero,
                             td_node *weights) {
  int last = product->type.rank - 1;
  td_type sums = product->type;
  for (int axis = product->kind == TD_NODE_CONTRACT ? last - 1 : 0; axis < last; axis++)
    sums.dims[axis] = 1;
  int64_t columns = sums.dims[last];
  int64_t items = (int64_t)td_type_elements(&sums) / columns;
  td_type matrices = {.rank = 3, .dims = {items, (int64_t)td_terms_in(product), columns}};
  td_node *x = td_build_reshape(graph, weights, &matrices);
  x = td_build_convert(graph, td_build_transpose(graph, x, (int64_t[]){0, 2, 1}), TD_I32);
  x = td_build_reduce_with(graph, TD_OP_ADD, x, &(td_axes){1, {2}});
  x = td_build_binary(graph, TD_OP_MULTIPLY, x, td_build_convert(graph, zero, TD_I32));
  return td_build_broadcast(graph, td_build_reshape(graph, x, &sums), &product->type, NULL);
}

td_node *td_multiply_as_bytes(const td_rewriter *rewriter, const td_node *product) {
  td_graph *graph = rewriter->graph;
  const td_product_method *method = td_find_integer_method(rewriter, product, TD_U8, TD_I8);
  if (product->type.dtype != TD_I32 || !method)
    return NULL;
  td_node *weights = as_byte_type(graph, product->operands[1], TD_I8, TD_NARROW_SEARCH);
  offset_bytes x = as_offset_bytes(graph, product->operands[0], TD_NARROW_SEARCH);
  if (!weights || !x.bytes || !x.zero)
    return NULL;
  if (is_zero(x.zero))
    return td_build_narrow_product(graph, product, x.bytes, weights, method);
  td_node padded = *product;
  td_convolution convolution;
  if (product->kind == TD_NODE_CONVOLVE) {
    convolution = *product->convolution;
    x.bytes = pad_in_memory(graph, x, &convolution);
    padded.convolution = &convolution;
  }
  /* Fusion visits the newest node first, and a group can start from only one product. Building the
   * excess first lets the group of the subtraction start from these sums. */
  td_node *excess = build_excess(graph, product, x.zero, weights);
  td_node *sums = td_build_narrow_product(graph, &padded, x.bytes, weights, method);
  return td_build_binary(graph, TD_OP_SUBTRACT, sums, excess);
}
