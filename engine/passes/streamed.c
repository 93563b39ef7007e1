#include "engine/passes/streamed.h"

#include "engine/graph/intern.h"
#include "engine/graph/product_form.h"
#include "engine/graph/view.h"
#include "engine/passes/products.h"

enum {
  FEW_ROWS = 32,
  LARGE_MATRIX = 16 << 10, /* elements; a smaller one is copied in the time that a step starts in */
  MOST_OPS = 3,            /* between a repeated value and the product: conversions and scales */
  MOST_PARTS = 4,
};

/* ---- Looking behind views -------------------------------------------------------------------- */

static td_node *before_converting(td_graph *graph, td_node *x) {
  return td_is_op(td_behind_views(x), TD_OP_CONVERT) ? td_operand_behind(graph, x, 0) : x;
}

/* The rules see every product as rows times the matrix, and transpose one that is the other way. */
typedef struct {
  td_node *rows, *matrix;
  bool is_transposed;
} streamed_product;

static bool as_streamed(td_graph *graph, td_node *product, streamed_product *p) {
  size_t side = td_larger_operand(product);
  *p = (streamed_product){product->operands[1 - side], product->operands[side], side == 0};
  td_product_form form = td_form_of_product(product);
  if (td_is_constant(p->matrix) || td_min(form.rows, form.columns) > FEW_ROWS ||
      td_type_elements(&p->matrix->type) < LARGE_MATRIX)
    return false;
  if (p->is_transposed) {
    p->rows = td_transpose_matrices(graph, p->rows);
    p->matrix = td_transpose_matrices(graph, p->matrix);
  }
  return p->rows && p->matrix;
}

/* The new product may be open to a further rule. */
static td_node *multiply(td_rewriter *rewriter, td_node *rows, td_node *matrix) {
  return td_simplify(rewriter, td_build_contract(rewriter->graph, rows, matrix));
}

/* ---- Heads that share a matrix --------------------------------------------------------------- */

/* The length of a broadcast that a reshape has merged with another axis, or 1. It looks behind at
 * most so many elementwise ops. This is only a guess, which without_repeats checks. */
static int64_t find_hidden_repeats(td_node *x, int ops) {
  for (; x->kind == TD_NODE_VIEW; x = x->operands[0]) {
    const td_node *inner = x->operands[0];
    for (int axis = 0; inner->kind == TD_NODE_VIEW && axis < inner->type.rank; axis++)
      if (inner->type.dims[axis] > 1 && inner->view->strides[axis] == 0)
        return inner->type.dims[axis];
  }
  return x->kind == TD_NODE_ELEMENTWISE && ops > 0 ? find_hidden_repeats(x->operands[0], ops - 1)
                                                   : 1;
}

/* x's last batch axis is heads. If every group of so many is plainly one matrix, this keeps one of
 * each. */
static td_node *without_repeats(td_graph *graph, td_node *x, int64_t group, int ops) {
  if (!x)
    return NULL;
  int heads = x->type.rank - 3;
  td_type grouped = x->type, kept = x->type;
  kept.dims[heads] /= group;
  grouped.dims[heads] /= group;
  grouped.dims[heads + 1] = group;
  grouped.dims[heads + 2] = x->type.dims[heads + 1];
  grouped.dims[heads + 3] = x->type.dims[heads + 2];
  grouped.rank++;
  td_node *groups = td_build_reshape(graph, x, &grouped);
  if (!groups)
    return NULL;
  if (td_as_view(groups).view.strides[heads + 1] == 0)
    return td_build_reshape(graph, td_build_slice_axis(graph, groups, heads + 1, 0, 1), &kept);
  const td_node *source = td_behind_views(x);
  if (source->kind != TD_NODE_ELEMENTWISE || ops == 0)
    return NULL;
  td_node *operands[3] = {0};
  for (size_t i = 0; i < source->operand_count; i++) {
    operands[i] = without_repeats(graph, td_operand_behind(graph, x, i), group, ops - 1);
    if (!operands[i])
      return NULL;
  }
  return td_build_elementwise(graph, source->op, operands, source->type.dtype);
}

/* As in grouped-query attention. The rows of a group's heads become the rows of one product. */
static td_node *share_matrices(td_rewriter *rewriter, streamed_product p) {
  td_graph *graph = rewriter->graph;
  int rank = p.matrix->type.rank, heads = rank - 3;
  if (heads < 0 || rank == TD_MAX_RANK)
    return NULL;
  int64_t count = p.matrix->type.dims[heads];
  bool all_share = td_as_view(p.matrix).view.strides[heads] == 0;
  int64_t group = all_share ? count : find_hidden_repeats(p.matrix, MOST_OPS);
  td_node *matrix =
      group > 1 && count % group == 0 ? without_repeats(graph, p.matrix, group, MOST_OPS) : NULL;
  if (!matrix)
    return NULL;
  td_type stacked = p.rows->type, result = p.rows->type;
  stacked.dims[heads] /= group;
  stacked.dims[heads + 1] *= group;
  result.dims[rank - 1] = matrix->type.dims[rank - 1];
  td_node *sums = multiply(rewriter, td_build_reshape(graph, p.rows, &stacked), matrix);
  return td_build_reshape(graph, sums, &result);
}

/* ---- Scales ---------------------------------------------------------------------------------- */

/* Whether x may be integers on their way to being dequantised. The narrow pass needs such a value
 * to keep its scale. */
static bool may_be_quantised(td_node *x) {
  const td_node *source = td_behind_views(x);
  return td_is_op(source, TD_OP_SUBTRACT) ||
         (td_is_op(source, TD_OP_CONVERT) &&
          !td_dtype_is(source->operands[0]->type.dtype, TD_FLOAT));
}

/* PyTorch scales the keys, as well as the queries. The number is modest, so only rows near the
 * limits of f32 can overflow or vanish where the matrix would not have. */
static td_node *scale_rows_instead(td_rewriter *rewriter, streamed_product p) {
  const td_node *scaled = td_behind_views(p.matrix);
  if (scaled->type.dtype != TD_F32 || !td_is_op(scaled, TD_OP_MULTIPLY))
    return NULL;
  for (size_t side = 0; side < 2; side++) {
    double scale;
    if (td_splat_value(scaled->operands[1 - side], &scale) && scale != 0 &&
        td_are_modest_factors(&(float){(float)scale}, 1) &&
        !may_be_quantised(scaled->operands[side]))
      return multiply(rewriter,
                      td_build_with_number(rewriter->graph, TD_OP_MULTIPLY, p.rows, scale),
                      td_operand_behind(rewriter->graph, p.matrix, side));
  }
  return NULL;
}

/* ---- A cache with new rows appended ---------------------------------------------------------- */

/* The axis of a matrix that is the one along which its source is concatenated, or -1. */
static int find_joined_axis(td_node *matrix) {
  td_viewed viewed = td_as_view(matrix);
  const td_type *whole = &viewed.source->type;
  int64_t joined = *viewed.source->axis, stride = td_view_in_order(whole).strides[joined];
  int64_t order[TD_MAX_RANK];
  if (!td_view_is_permutation(&matrix->type, &viewed.view, td_type_elements(whole), order))
    return -1;
  for (int axis = matrix->type.rank - 2; axis < matrix->type.rank; axis++)
    if (whole->dims[joined] > 1 && matrix->type.dims[axis] == whole->dims[joined] &&
        viewed.view.strides[axis] == stride)
      return axis;
  return -1;
}

/* One part of a concatenated matrix, with its axes in the matrix's order. */
static td_node *view_part(td_graph *graph, td_node *matrix, int joined, td_node *part) {
  td_viewed viewed = td_as_view(matrix);
  td_type shape = matrix->type;
  shape.dims[joined] = part->type.dims[*viewed.source->axis];
  td_view view = viewed.view;
  for (int axis = 0; axis < shape.rank; axis++)
    if (view.strides[axis] > view.strides[joined])
      view.strides[axis] = view.strides[axis] / matrix->type.dims[joined] * shape.dims[joined];
  return td_build_view(graph, part, &shape, &view);
}

/* Parts of the terms give parts of the sums, so those of narrow floats are made in f32. */
static td_node *multiply_parts(td_rewriter *rewriter, streamed_product p) {
  td_graph *graph = rewriter->graph;
  td_dtype dtype = p.rows->type.dtype, wide = td_is_narrow_float(dtype) ? TD_F32 : dtype;
  td_node *matrix = before_converting(graph, p.matrix);
  const td_node *whole = matrix ? td_as_view(matrix).source : NULL;
  if (wide != TD_F32 || !whole || whole->kind != TD_NODE_CONCATENATE ||
      whole->operand_count > MOST_PARTS || !td_has_one_user(rewriter, whole) ||
      (dtype != wide && matrix != p.matrix))
    return NULL;
  int joined = find_joined_axis(matrix), last = matrix->type.rank - 1;
  if (joined < 0)
    return NULL;
  td_node *rows = td_build_convert(graph, p.rows, wide), *sums[MOST_PARTS] = {0};
  int64_t start = 0;
  for (size_t i = 0; i < whole->operand_count; i++) {
    int64_t end = start + whole->operands[i]->type.dims[*whole->axis];
    td_node *part = td_build_convert(graph, whole->operands[i], wide);
    sums[i] = multiply(rewriter,
                       joined == last ? rows : td_build_slice_axis(graph, rows, last, start, end),
                       part ? view_part(graph, matrix, joined, part) : NULL);
    start = end;
  }
  td_node *total =
      joined == last ? td_build_concatenate(graph, sums, whole->operand_count, last) : sums[0];
  for (size_t i = 1; joined != last && i < whole->operand_count; i++)
    total = td_build_binary(graph, TD_OP_ADD, total, sums[i]);
  return td_build_convert(graph, total, dtype);
}

td_node *td_multiply_uncopied(td_rewriter *rewriter, td_node *product) {
  static td_node *(*const rules[])(td_rewriter *, streamed_product) = {
      share_matrices, scale_rows_instead, multiply_parts};
  streamed_product p;
  if (rewriter->on_reference || !as_streamed(rewriter->graph, product, &p))
    return NULL;
  for (size_t i = 0; i < TD_COUNT_OF(rules); i++) {
    td_node *sums = rules[i](rewriter, p);
    if (sums)
      return p.is_transposed ? td_transpose_matrices(rewriter->graph, sums) : sums;
  }
  return NULL;
}

/* ---- Narrow matrices ------------------------------------------------------------------------- */

/* The product with one operand as it was before a conversion, if a thin kernel takes that. */
static td_node *multiply_narrow(td_graph *graph, const td_node *product, size_t side,
                                td_node *operands[2]) {
  if (!operands[0] || !operands[1])
    return NULL;
  td_node *source = td_as_view(operands[side]).source;
  if (!td_is_op(source, TD_OP_CONVERT) ||
      !td_thin_kernels_widen(source->operands[0]->type.dtype, product->type.dtype))
    return NULL;
  operands[side] = td_operand_behind(graph, operands[side], 0);
  td_node *narrow = td_build_copy(graph, product, operands, NULL);
  return narrow && td_widens_as_it_reads(narrow) ? narrow : NULL;
}

/* One line of a matrix whose lines along an axis are all the same, repeated to fill a shape. */
static td_node *repeat_line(td_graph *graph, td_node *x, int axis, const td_type *shape) {
  return td_build_broadcast(graph, td_build_slice_axis(graph, x, axis, 0, 1), shape, NULL);
}

/* A scale that is the same for all terms goes to the sums, and one that is the same for all of a
 * term's products goes to the other operand. An infinite scale may then give an infinite sum, where
 * the program has a NaN. */
static td_node *multiply_dequantised(td_graph *graph, td_node *product, size_t side,
                                     size_t factor) {
  td_node *matrix = product->operands[side], *other = product->operands[1 - side];
  td_node *integers = td_operand_behind(graph, matrix, factor);
  td_node *scale = td_operand_behind(graph, matrix, 1 - factor);
  if (!integers || !scale || !may_be_quantised(integers))
    return NULL;
  int last = product->type.rank - 1;
  int terms = side == 0 ? last : last - 1; /* the matrix's two axes */
  int kept = side == 0 ? last - 1 : last;
  td_view view = td_as_view(scale).view;
  td_node *operands[2];
  operands[side] = integers;
  operands[1 - side] = other;
  if (view.strides[terms] == 0) {
    td_node *sums = multiply_narrow(graph, product, side, operands);
    td_node *for_sums = repeat_line(graph, scale, terms, &product->type);
    return sums ? td_build_binary(graph, TD_OP_MULTIPLY, sums, for_sums) : NULL;
  }
  if (view.strides[kept] != 0)
    return NULL;
  td_node *for_terms = repeat_line(graph, td_transpose_matrices(graph, scale), terms, &other->type);
  operands[1 - side] = td_build_binary(graph, TD_OP_MULTIPLY, other, for_terms);
  return multiply_narrow(graph, product, side, operands);
}

td_node *td_widen_while_reading(td_graph *graph, td_node *product) {
  if (product->kind != TD_NODE_CONTRACT)
    return NULL;
  size_t side = td_larger_operand(product);
  td_node *narrow = multiply_narrow(graph, product, side,
                                    (td_node *[]){product->operands[0], product->operands[1]});
  bool is_scaled = product->type.dtype == TD_F32 &&
                   td_is_op(td_as_view(product->operands[side]).source, TD_OP_MULTIPLY);
  for (size_t factor = 0; is_scaled && !narrow && factor < 2; factor++)
    narrow = multiply_dequantised(graph, product, side, factor);
  return narrow;
}
