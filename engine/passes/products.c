#include "engine/passes/products.h"

#include "engine/base/common.h"
#include "engine/graph/build.h"
#include "engine/graph/product_form.h"
#include "engine/graph/view.h"

/* For contractions. */
enum {
  FEW_COLUMNS = 4,
  NARROW = 8,              /* rows or columns */
  SHORT_SIDE = 16,         /* of a matrix */
  SHORT_SUM = 8,           /* terms */
  LONG_DOT = 16,           /* terms for each column, which repay adding up a vector's lanes */
  TINY_PRODUCT = 16 << 10, /* multiplications, which take no longer than starting a packed task */
  MANY_MATRICES = 16,
  FEW_USES = 32,               /* of each element of a matrix */
  ELEMENTS_PER_USE = 48 << 10, /* in all the matrices of a batch */

  CHAINED_SIDE = 48,
  LARGE_VALUE = 384 << 10, /* in bytes */
  HUGE_VALUE = 4 << 20,
  LONGEST_SEARCH = 64, /* nodes */
};

/* For convolutions. */
enum {
  HALF_VECTOR = 32,  /* in bytes */
  DEEP_TAP = 32,     /* channels, which repay following a pointer */
  LARGE_WINDOW = 64, /* taps */
  HUGE_WINDOW = 1024,
  LONG_LINE = 8,    /* positions */
  MOST_PADDING = 4, /* as a multiple of the operands and the result together */
};

bool td_has_narrow_operands(const td_node *product) {
  return product->operands[0]->type.dtype != product->type.dtype;
}

td_node *td_operand_behind(td_graph *graph, const td_node *x, size_t index) {
  if (x->kind != TD_NODE_VIEW)
    return x->operands[index];
  return td_build_view(graph, td_operand_behind(graph, x->operands[0], index), &x->type, x->view);
}

td_node *td_transpose_matrices(td_graph *graph, td_node *x) {
  if (!x)
    return NULL;
  int last = x->type.rank - 1;
  int64_t order[TD_MAX_RANK];
  for (int axis = 0; axis < last - 1; axis++)
    order[axis] = axis;
  order[last - 1] = last;
  order[last] = last - 1;
  return td_build_transpose(graph, x, order);
}

/* ---- Contractions ---------------------------------------------------------------------------- */

/* A contraction or a grouped convolution that x is computed from element by element, or NULL. */
static const td_node *find_producer(const td_node *x, int *allowance) {
  if (x->kind == TD_NODE_CONTRACT || (x->kind == TD_NODE_CONVOLVE && x->convolution->groups > 1))
    return x;
  if (--*allowance < 0 || (x->kind != TD_NODE_ELEMENTWISE && x->kind != TD_NODE_VIEW))
    return NULL;
  const td_node *found = NULL;
  for (size_t i = 0; !found && i < x->operand_count; i++)
    if (td_type_elements(&x->operands[i]->type) == td_type_elements(&x->type))
      found = find_producer(x->operands[i], allowance);
  return found;
}

/* Only a packed product can end a chain, in which a large value such as attention's scores never
 * exists whole. With few columns that costs time, so the value must be larger still. */
static bool is_better_in_a_chain(const td_node *node, const td_product_form *form) {
  if (form->rows < CHAINED_SIDE || form->depth < CHAINED_SIDE)
    return false;
  const td_node *producer = find_producer(node->operands[0], &(int){LONGEST_SEARCH});
  if (!producer || producer->kind == TD_NODE_CONVOLVE)
    return producer && td_type_bytes(&producer->operands[0]->type) >= LARGE_VALUE;
  size_t large = form->columns > FEW_COLUMNS ? LARGE_VALUE : HUGE_VALUE;
  return td_type_bytes(&producer->type) >= large;
}

size_t td_larger_operand(const td_node *contraction) {
  td_product_form form = td_form_of_product(contraction);
  return form.rows > form.columns ? 0 : 1;
}

/* A packed product would copy a right side, and a left one whose terms are not dense. The further
 * that copy overflows the cache, the more uses it takes to repay it. */
static bool is_better_uncopied(const td_node *node, const td_product_form *form) {
  size_t side = td_larger_operand(node);
  td_node *matrix = node->operands[side];
  bool is_copied = side == 1 || td_as_view(matrix).view.strides[matrix->type.rank - 1] != 1;
  size_t uses = td_min(form->rows, form->columns);
  return is_copied && form->sums == TD_F32 && uses <= FEW_USES &&
         td_max(form->rows, form->columns) > FEW_USES &&
         td_type_elements(&matrix->type) >= uses * ELEMENTS_PER_USE;
}

static bool is_thin_contraction(const td_node *node) {
  td_product_form form = td_form_of_product(node);
  if (is_better_in_a_chain(node, &form))
    return false;
  size_t results = form.rows * form.columns;
  bool is_tiny = results <= TINY_PRODUCT / form.depth;
  bool has_long_dots = form.columns <= NARROW && form.depth >= LONG_DOT * form.columns;
  bool has_few_columns = form.columns <= FEW_COLUMNS;
  bool has_small_weights = form.depth * form.columns <= SHORT_SIDE * SHORT_SIDE;
  /* Packing a constant costs a request nothing. */
  if (td_is_constant(node->operands[1]))
    return has_long_dots || form.columns == 1 || (has_few_columns && form.depth <= SHORT_SUM) ||
           (is_tiny && has_small_weights &&
            td_type_elements(&node->type) >= MANY_MATRICES * results);
  return is_tiny || has_long_dots || has_few_columns || form.rows <= NARROW ||
         (form.rows <= SHORT_SIDE && form.columns <= SHORT_SIDE) || is_better_uncopied(node, &form);
}

bool td_thin_kernels_widen(td_dtype operand, td_dtype sums) {
  if (operand == TD_I8 || operand == TD_U8)
    return sums == TD_I32 || sums == TD_F32;
  return (operand == TD_BF16 || operand == TD_F16) && sums == TD_F32;
}

/* A small operand is widened beforehand, and a constant one is packed. */
bool td_widens_as_it_reads(const td_node *product) {
  if (product->kind != TD_NODE_CONTRACT || td_is_constant(product->operands[1]))
    return false;
  const td_node *matrix = product->operands[td_larger_operand(product)];
  if (!td_thin_kernels_widen(matrix->type.dtype, product->type.dtype))
    return false;
  td_product_form form = td_form_of_product(product);
  return form.depth > SHORT_SIDE && td_max(form.rows, form.columns) > SHORT_SIDE &&
         is_thin_contraction(product);
}

/* ---- Convolutions ---------------------------------------------------------------------------- */

/* A later axis is the likelier to be dense already, so it need only be fairly long. */
int td_longest_position_axis(const td_node *convolution) {
  enum { LONG_ENOUGH = 48 };
  const int64_t *dims = convolution->type.dims;
  int best = convolution->type.rank - 2;
  for (int axis = best - 1; axis >= 0 && dims[best] < LONG_ENOUGH; axis--)
    if (dims[axis] > 2 * dims[best])
      best = axis;
  return best;
}

/* The thin kernels read padding like any other input, so it has to exist. */
static bool can_pad_in_memory(const td_node *node) {
  const td_type *input = &node->operands[0]->type;
  double padded = (double)input->dims[0] * (double)input->dims[input->rank - 1];
  for (int axis = 1; axis < input->rank - 1; axis++) {
    const td_window_axis *window = &node->convolution->window[axis - 1];
    if (window->input_dilation > 1)
      return false;
    padded *= (double)(input->dims[axis] + td_clamp(window->pad_low, INT64_MAX) +
                       td_clamp(window->pad_high, INT64_MAX) + window->stride - 1);
  }
  size_t elements = td_type_elements(input) + td_type_elements(&node->operands[1]->type) +
                    td_type_elements(&node->type);
  return padded <= MOST_PADDING * (double)elements;
}

/* Such weights are used too few times to repay packing, and need too many pointers. */
static bool window_is_an_image(const td_node *node, const td_product_form *form) {
  size_t positions = form->rows / (size_t)node->type.dims[0];
  return !td_is_constant(node->operands[1]) && form->taps > positions &&
         form->taps >= (form->depth < DEEP_TAP ? LARGE_WINDOW : HUGE_WINDOW);
}

td_vector_axis td_choose_vector_axis(const td_node *convolution) {
  if (!can_pad_in_memory(convolution))
    return TD_NOT_THIN;
  td_product_form form = td_form_of_product(convolution);
  size_t groups = (size_t)convolution->convolution->groups;
  size_t half_vector = HALF_VECTOR / td_dtype_size(form.sums);
  bool is_gradient = window_is_an_image(convolution, &form);
  if (form.columns == 1 && groups > 1 && groups >= half_vector) {
    bool has_depthwise_kernel = form.sums == TD_F32 && form.depth == 1;
    return has_depthwise_kernel && !is_gradient ? TD_NOT_THIN : TD_ALONG_GROUPS;
  }
  size_t line = (size_t)convolution->type.dims[td_longest_position_axis(convolution)];
  bool has_few_features = form.columns < half_vector;
  if (is_gradient)
    return has_few_features && line > form.columns ? TD_ALONG_POSITIONS : TD_ALONG_FEATURES;
  /* With one tap, moving the channels apart would take as long as the product. */
  bool is_pointwise = form.taps == 1 && form.depth >= DEEP_TAP;
  return has_few_features && line >= LONG_LINE && !is_pointwise ? TD_ALONG_POSITIONS : TD_NOT_THIN;
}

/* ---- Both ------------------------------------------------------------------------------------ */

bool td_is_thin(const td_node *product) {
  if (product->kind == TD_NODE_CONTRACT)
    return is_thin_contraction(product);
  return td_choose_vector_axis(product) != TD_NOT_THIN;
}

bool td_is_packed_product(const td_node *node) {
  if (node->kind != TD_NODE_CONTRACT && node->kind != TD_NODE_CONVOLVE)
    return false;
  td_dtype dtype = node->type.dtype;
  if (td_has_narrow_operands(node))
    return !td_widens_as_it_reads(node);
  if (td_dtype_is(dtype, TD_COMPLEX))
    return true;
  bool has_method = dtype == TD_F32 || dtype == TD_F64 || dtype == TD_I32 || dtype == TD_I64;
  return has_method && !td_is_thin(node);
}
