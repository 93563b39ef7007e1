/* Ops that stand for several steps: softmax, and the three transforms of Winograd's convolution. */
#include <float.h>
#include <math.h>

#include "engine/dialects/linalg/linalg.h"
#include "engine/graph/view.h"

/* Each op has one input, and an output that says what it must give. */
static bool give_like_output(td_site *site, td_node *result) {
  const td_type *wanted = &site->operands[1]->type;
  if (result && !td_same_type(&result->type, wanted))
    return td_invalid(site, "gives %s, but its output is %s", td_type_text(&result->type).text,
                      td_type_text(wanted).text);
  return td_give(site, result);
}

/* ---- Softmax --------------------------------------------------------------------------------- */

static bool parse_softmax(td_parser *parser, td_op *op) {
  return td_parse_format(parser, op, "{} dimension ( $dimension )") &&
         td_parse_named_op(parser, op);
}

static td_node *reduce_along(td_graph *graph, td_scalar_op op, td_node *x, int64_t axis,
                             double initial) {
  if (!x || !td_check_axis(graph, "dimension", axis, x->type.rank))
    return NULL;
  td_node *start = td_build_float(graph, &(td_type){.dtype = x->type.dtype}, initial);
  td_node *total = td_build_reduce(graph, &x, &start, 1, &(td_axes){1, {axis}},
                                   td_build_combiner(graph, op, x->type.dtype));
  td_type kept = td_shape_without(&x->type, 1U << axis);
  return td_build_broadcast(graph, td_build_reshape(graph, td_build_result(graph, total, 0), &kept),
                            &x->type, NULL);
}

/* The largest element of a row contributes exp(0) = 1 to its sum. So only a row that is -infinity
 * throughout sums to less, and raising that sum to 1 makes the row zeros instead of NaN. */
td_node *td_build_softmax(td_graph *graph, td_node *x, int64_t axis, bool allows_empty_rows) {
  td_node *wide = td_widen_float(graph, x);
  if (!wide)
    return NULL;
  double lowest = wide->type.dtype == TD_F32 ? -FLT_MAX : -DBL_MAX;
  td_node *peak =
      reduce_along(graph, TD_OP_MAX, wide, axis, allows_empty_rows ? lowest : -INFINITY);
  td_node *powers =
      td_build_unary(graph, TD_OP_EXP, td_build_binary(graph, TD_OP_SUBTRACT, wide, peak));
  td_node *sum = reduce_along(graph, TD_OP_ADD, powers, axis, 0);
  if (allows_empty_rows)
    sum = td_build_with_number(graph, TD_OP_MAX, sum, 1);
  return td_build_convert(graph, td_build_binary(graph, TD_OP_DIVIDE, powers, sum), x->type.dtype);
}

static bool lower_softmax(td_site *site) {
  int64_t axis = td_get_integer(site, "dimension");
  td_type scalar = {.dtype = site->operands[0]->type.dtype};
  td_keep_lengths(site, site->operand_count, 0);
  td_fill_operand(site, 0, axis, td_build_float(site->graph, &scalar, -INFINITY));
  return give_like_output(site, td_build_softmax(site->graph, site->operands[0], axis, false));
}

/* ---- Winograd -------------------------------------------------------------------------------- */

enum { LARGEST_TILE = 6 };

typedef struct {
  int64_t rows, columns;
  double divisor;
  double entries[LARGEST_TILE][LARGEST_TILE];
} matrix;

/* F(m, r) makes m outputs of a filter with r taps. Programs can see the transformed values, so the
 * matrices are scaled just as MLIR's are. */
typedef struct {
  matrix filter, input, output;
} scheme;

/* clang-format off */
static const scheme schemes[] = {
    {{4, 3, 2, {{-2, 0, 0}, {1, -1, 1}, {1, 1, 1}, {0, 0, 2}}},
     {4, 4, 1, {{-1, 0, 1, 0}, {0, -1, 1, 0}, {0, 1, 1, 0}, {0, -1, 0, 1}}},
     {2, 4, 1, {{1, 1, 1, 0}, {0, -1, 1, 1}}}},

    {{6, 3, 12, {{12, 0, 0}, {-4, 4, -4}, {-4, -4, -4}, {1, -2, 4}, {1, 2, 4}, {0, 0, 12}}},
     {6, 6, 16, {{4, 0, -5, 0, 1, 0}, {0, 4, -4, -1, 1, 0}, {0, -4, -4, 1, 1, 0},
                 {0, 4, -2, -4, 2, 0}, {0, -4, -2, 4, 2, 0}, {0, 4, 0, -5, 0, 1}}},
     {4, 6, 1, {{4, 8, 8, 4, 4, 0}, {0, -8, 8, -8, 8, 0}, {0, 8, 8, 16, 16, 0},
                {0, -8, 8, -32, 32, 16}}}},

    {{6, 5, 60, {{60, 0, 0, 0, 0}, {10, -10, 10, -10, 10}, {-10, -10, -10, -10, -10},
                 {-16, 8, -4, 2, -1}, {1, 2, 4, 8, 16}, {0, 0, 0, 0, 60}}},
     {6, 6, 16, {{2, 3, -4, -3, 2, 0}, {0, 2, 1, -5, 2, 0}, {0, -2, -5, -1, 2, 0},
                 {0, 4, -2, -4, 2, 0}, {0, -2, -4, 2, 4, 0}, {0, 2, 3, -4, -3, 2}}},
     {2, 6, 1, {{8, 16, 16, 32, 16, 0}, {0, -16, 16, -16, 32, 8}}}},
};
/* clang-format on */

/* The scheme is `fmr(F_4_3)`, or in older programs `m(4) r(3)`. */
static bool parse_winograd(td_parser *parser, td_op *op) {
  return td_parse_format(parser, op, "{} (? fmr ( $fmr ) ?) (? m ( $m ) r ( $r ) ?)") &&
         td_parse_named_op(parser, op);
}

static const scheme *get_scheme(td_site *site, int input_rank, int output_rank) {
  static const char *const names[] = {"F_2_3", "F_4_3", "F_2_5", NULL};
  if (!td_check_rank(site, 0, input_rank) || !td_check_rank(site, 1, output_rank) ||
      !td_widen_float(site->graph, site->operands[0]))
    return NULL;
  if (!td_op_attr(site->op, "m"))
    return &schemes[td_get_enum(site, "fmr", names, -1)];
  int64_t m = td_get_integer(site, "m"), r = td_get_integer(site, "r");
  for (size_t i = 0; i < TD_COUNT_OF(schemes); i++)
    if (schemes[i].output.rows == m && schemes[i].filter.columns == r)
      return &schemes[i];
  td_unsupported(site, "m and r must be 2 and 3, 4 and 3, or 2 and 5");
  return NULL;
}

/* Multiplies each of the first two axes by a matrix. One of size 1 is not transformed. */
static td_node *transform(td_graph *graph, const matrix *by, td_node *x) {
  double entries[LARGEST_TILE * LARGEST_TILE];
  for (int64_t i = 0; i < by->rows * by->columns; i++)
    entries[i] = by->entries[i / by->columns][i % by->columns] / by->divisor;
  td_node *factor =
      td_build_constant(graph, &(td_type){TD_F64, 2, {by->rows, by->columns}}, entries);
  /* Each round brings the second axis to the front. */
  for (int round = 0; x && round < 2; round++)
    x = x->type.dims[1] == 1
            ? td_build_transpose(graph, x, (int64_t[]){1, 0, 2, 3, 4, 5})
            : td_build_dot(graph, td_build_convert(graph, factor, x->type.dtype), x,
                           &(td_dot_axes){.lhs_summed = {1, {1}}, .rhs_summed = {1, {1}}});
  return x;
}

/* From [f, h, w, c] to [h, w, c, f]. */
static bool lower_filter_transform(td_site *site) {
  const scheme *chosen = get_scheme(site, 4, 4);
  if (!chosen)
    return false;
  td_node *taps = td_build_transpose(site->graph, site->operands[0], (int64_t[]){1, 2, 3, 0});
  return give_like_output(site, transform(site->graph, &chosen->filter, taps));
}

/* From [n, h, w, c] to [h in tile, w in tile, row of tiles, column of tiles, n, c]. */
static bool lower_input_transform(td_site *site) {
  const scheme *chosen = get_scheme(site, 4, 6);
  if (!chosen)
    return false;
  const td_type *image = &site->operands[0]->type;
  td_view in_order = td_view_in_order(image);
  td_type tiles = {.rank = 6, .dims = {[4] = image->dims[0], image->dims[3]}};
  td_view view = {.strides = {[4] = in_order.strides[0], in_order.strides[3]}};
  for (int axis = 0; axis < 2; axis++) {
    bool is_tiled = site->operands[1]->type.dims[axis] != 1;
    int64_t size = is_tiled ? chosen->input.columns : 1, step = is_tiled ? chosen->output.rows : 1;
    if (image->dims[1 + axis] < size)
      return td_invalid(site, "%s is smaller than a tile", td_type_text(image).text);
    tiles.dims[axis] = size;
    tiles.dims[2 + axis] = (image->dims[1 + axis] - size) / step + 1;
    view.strides[axis] = in_order.strides[1 + axis];
    view.strides[2 + axis] = step * in_order.strides[1 + axis];
  }
  td_node *tiled = td_build_view(site->graph, site->operands[0], &tiles, &view);
  return give_like_output(site, transform(site->graph, &chosen->input, tiled));
}

/* From such tiles to [n, h, w, f], which is added to the output. */
static bool lower_output_transform(td_site *site) {
  td_graph *graph = site->graph;
  const scheme *chosen = get_scheme(site, 6, 4);
  td_node *tiles = chosen ? transform(graph, &chosen->output, site->operands[0]) : NULL;
  if (!tiles)
    return false;
  const int64_t *dims = tiles->type.dims;
  td_type image = {.rank = 4, .dims = {dims[4], dims[2] * dims[0], dims[3] * dims[1], dims[5]}};
  td_node *sums = td_build_reshape(
      graph, td_build_transpose(graph, tiles, (int64_t[]){4, 2, 0, 3, 1, 5}), &image);
  return td_give(site, td_build_binary(graph, TD_OP_ADD, sums, site->operands[1]));
}

#define ROW(name, lower, syntax, names) \
  { "linalg." name, NULL, 2, TD_ANY, 0, lower, .parse = (syntax), .attributes = (names) }

static const td_op_def rows[] = {
    ROW("softmax", lower_softmax, parse_softmax, "dimension"),
    ROW("winograd_filter_transform", lower_filter_transform, parse_winograd, "fmr m r"),
    ROW("winograd_input_transform", lower_input_transform, parse_winograd, "fmr m r"),
    ROW("winograd_output_transform", lower_output_transform, parse_winograd, "fmr m r"),
};

const td_op_table td_linalg_transform_ops = TD_OP_TABLE(rows);
