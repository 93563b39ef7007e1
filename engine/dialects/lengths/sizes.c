/* Turns the integers that a program computes into sizes, and relates sizes to each other. */
#include <inttypes.h>
#include <stdio.h>

#include "engine/dialects/length.h"
#include "engine/dialects/lowering.h"
#include "engine/graph/routines/routines.h"

/* How many nodes are followed in search of one element of a vector. */
enum { MOST_VISITS = 256 };

td_node *td_build_index(td_graph *graph, int64_t number) {
  return td_build_integer(graph, &(td_type){.dtype = TD_I64}, number);
}

td_size td_size_along(const td_padded *x, int64_t axis) {
  return x->node ? (td_size){x->node->type.dims[axis], x->lengths[axis]} : (td_size){0};
}

td_node *td_size_value(td_graph *graph, td_size size) {
  return size.length ? size.length : td_build_index(graph, size.capacity);
}

/* ---- Elements of shapes ---------------------------------------------------------------------- */

static int64_t source_index(const td_node *view, int64_t index) {
  int64_t source = view->view->offset;
  for (int axis = view->type.rank - 1; axis >= 0; axis--) {
    source += index % view->type.dims[axis] * view->view->strides[axis];
    index /= view->type.dims[axis];
  }
  return source;
}

static td_node *pick(td_site *site, td_node *node, int64_t index, int *visits);

static td_node *pick_from_parts(td_site *site, const td_node *node, int64_t index, int *visits) {
  td_node *const *part = node->operands;
  for (; index >= (int64_t)td_type_elements(&(*part)->type); part++)
    index -= (int64_t)td_type_elements(&(*part)->type);
  return pick(site, *part, index, visits);
}

static td_node *pick_elementwise(td_site *site, const td_node *node, int64_t index, int *visits) {
  td_node *operands[3] = {0};
  for (size_t i = 0; i < node->operand_count; i++)
    operands[i] = pick(site, node->operands[i], index, visits);
  return td_build_elementwise(site->graph, node->op, operands, node->type.dtype);
}

/* One element, counted in row-major order, as a scalar that depends on no other element. */
static td_node *pick(td_site *site, td_node *node, int64_t index, int *visits) {
  node = td_uncaptured(node);
  if (!td_is_constant(node) && ++*visits < MOST_VISITS) {
    if (node->kind == TD_NODE_VIEW)
      return pick(site, node->operands[0], source_index(node, index), visits);
    if (node->kind == TD_NODE_CONCATENATE && *node->axis == 0)
      return pick_from_parts(site, node, index, visits);
    bool is_shape = node->type.rank && td_type_elements(&node->type) <= TD_MAX_RANK;
    if (node->kind == TD_NODE_ELEMENTWISE && is_shape)
      return pick_elementwise(site, node, index, visits);
  }
  return td_build_view(site->graph, node, &(td_type){0}, &(td_view){.offset = index});
}

/* An integer as an i64, without the conversions that change nothing. Sizes go round through i32,
 * and are far easier to match if they come back as the same node. */
static td_node *as_index(td_site *site, td_node *scalar) {
  scalar = td_uncaptured(scalar);
  while (scalar && td_is_op(scalar, TD_OP_CONVERT) && !td_is_constant(scalar) &&
         td_dtype_is(scalar->type.dtype, TD_INTEGER) &&
         td_dtype_is(scalar->operands[0]->type.dtype, TD_INTEGER)) {
    td_range range = td_range_of(site, scalar->operands[0]);
    if (range.low < (double)td_dtype_lowest(scalar->type.dtype) ||
        range.high > (double)td_dtype_highest(scalar->type.dtype))
      break;
    scalar = td_uncaptured(scalar->operands[0]);
  }
  return scalar && scalar->type.dtype != TD_I64 ? td_build_convert(site->graph, scalar, TD_I64)
                                                : scalar;
}

bool td_split_integers(td_site *site, td_node *vector, td_node **scalars, size_t count) {
  if (!vector)
    return false;
  if (!td_dtype_is(vector->type.dtype, TD_BITS) || td_type_elements(&vector->type) != count)
    return td_invalid(site, "needs %zu integers, not %s", count, td_type_text(&vector->type).text);
  td_dtype dtype = vector->type.dtype;
  const char *known = td_peek_elements(site, vector);
  for (size_t i = 0; i < count; i++) {
    scalars[i] = known ? td_build_index(site->graph,
                                        td_load_integer(dtype, known + i * td_dtype_size(dtype)))
                       : as_index(site, pick(site, vector, (int64_t)i, &(int){0}));
    if (!scalars[i])
      return false;
  }
  return true;
}

/* ---- Checking -------------------------------------------------------------------------------- */

void td_assert_sizes(td_site *site, td_node *a, td_scalar_op comparison, td_node *b,
                     const char *message) {
  if (a == b)
    return;
  td_node *holds = td_build_binary(site->graph, comparison, a, b);
  int64_t known;
  if (!holds || (td_peek_integer(site, holds, &known) && known))
    return;
  char text[200];
  snprintf(text, sizeof text, "%.40s: %s", site->op->name, message);
  td_build_assertion(site->graph, holds, text, (td_node *[]){a, b}, 2);
}

td_size td_same_size(td_site *site, td_size a, td_size b) {
  if (!a.length && !b.length)
    return a;
  td_assert_sizes(site, td_size_value(site->graph, a), TD_OP_EQ, td_size_value(site->graph, b),
                  "the sizes {0} and {1} must be equal");
  if (!a.length || !b.length)
    return a.length ? b : a;
  return b.capacity < a.capacity ? b : a;
}

td_node *td_broadcast_sizes(td_site *site, td_node *a, td_node *b, td_node **fits) {
  td_graph *graph = site->graph;
  int64_t known_a = 0, known_b = 0;
  bool a_is_known = td_peek_integer(site, a, &known_a);
  bool b_is_known = td_peek_integer(site, b, &known_b);
  if (a == b || known_b == 1)
    return a;
  if (known_a == 1)
    return b;
  td_node *a_is_one = td_build_with_number(graph, TD_OP_EQ, a, 1);
  td_node *one_is_one =
      td_build_binary(graph, TD_OP_OR, a_is_one, td_build_with_number(graph, TD_OP_EQ, b, 1));
  td_node *agree =
      td_build_binary(graph, TD_OP_OR, one_is_one, td_build_binary(graph, TD_OP_EQ, a, b));
  *fits = td_build_binary(graph, TD_OP_AND, *fits, agree);
  if (a_is_known || b_is_known)
    return a_is_known ? a : b;
  return td_build_select(graph, a_is_one, b, a);
}

/* ---- Sizes ----------------------------------------------------------------------------------- */

/* A size that does wrap round may be over the capacity, and then fails its request. While
 * verifying, a bound may yet follow from the inputs' shapes, or from inputs that are sizes. */
static int64_t find_capacity(td_site *site, td_node *length, int64_t limit) {
  double highest = td_range_of(site, length).high;
  if (highest >= INT32_MAX && limit == TD_UNBOUNDED)
    highest = td_range_without_wrapping(site, length).high;
  if (highest < (double)limit && highest < INT32_MAX)
    return highest > 0 ? (int64_t)highest : 0;
  if (limit != TD_UNBOUNDED)
    return limit;
  if (site->lowering->verification)
    td_note_size_inputs(site, length);
  else
    td_unsupported(site, "a size here depends on data, and nothing bounds it; take its minimum "
                         "with a constant");
  return 1;
}

/* Verifying guesses a size that a request will give, if the result's is open anyway. The op then
 * goes on to give its lengths, and the ops that cannot honour those are found at load. */
static td_size get_fixed_size(td_site *site, td_node *scalar) {
  bool is_open =
      site->op->results.count && !td_type_is_static(&site->op->results.items[0]->type->shape);
  if (site->lowering->verification && is_open && scalar && !td_is_constant(scalar) &&
      td_split_integers(site, scalar, &scalar, 1)) {
    td_note_size_inputs(site, scalar);
    return (td_size){.capacity = 1};
  }
  td_size size = {0};
  if (td_known_integers(site, scalar, &size.capacity, 1) && size.capacity < 0)
    td_invalid(site, "cannot have the negative size %" PRId64, size.capacity);
  return td_site_ok(site) ? size : (td_size){0};
}

td_size td_get_size(td_site *site, td_node *scalar, int64_t limit) {
  td_graph *graph = site->graph;
  td_size size = {0};
  if (!td_depends_on_data(site, scalar))
    return get_fixed_size(site, scalar);
  if (!td_split_integers(site, scalar, &size.length, 1))
    return (td_size){0};
  size.capacity = find_capacity(site, size.length, limit);
  td_assert_sizes(site, size.length, TD_OP_GE, td_build_index(graph, 0),
                  "cannot have the negative size {0}");
  td_assert_sizes(site, size.length, TD_OP_LE, td_build_index(graph, size.capacity),
                  "a size of {0} is over its bound of {1}");
  td_note_range(site, size.length, (td_range){0, (double)size.capacity});
  return size.capacity ? size : (td_size){0};
}

/* It goes on after a failure, so that verifying notes the inputs of every size. */
bool td_get_result_sizes(td_site *site, td_node *const *scalars, td_size *sizes) {
  const td_ir_type *declared = site->op->results.items[0]->type;
  td_type shape = td_result_type(site, 0);
  for (int axis = 0; axis < shape.rank; axis++) {
    sizes[axis] = td_get_size(site, scalars[axis], td_declared_bound(declared, axis));
    if (sizes[axis].length && shape.dims[axis] != TD_DYNAMIC)
      sizes[axis] = td_same_size(site, sizes[axis], (td_size){.capacity = shape.dims[axis]});
    shape.dims[axis] = sizes[axis].capacity;
  }
  return td_site_ok(site) && td_check_type(site->graph, &shape);
}

bool td_get_result_shape(td_site *site, td_node *vector, td_size *sizes) {
  td_type shape = td_result_type(site, 0);
  td_node *scalars[TD_MAX_RANK] = {0};
  if (td_depends_on_data(site, vector))
    return td_split_integers(site, vector, scalars, (size_t)shape.rank) &&
           td_get_result_sizes(site, scalars, sizes);
  if (!td_known_shape(site, vector, &shape))
    return false;
  for (int axis = 0; axis < shape.rank; axis++)
    sizes[axis] = (td_size){.capacity = shape.dims[axis]};
  return true;
}
