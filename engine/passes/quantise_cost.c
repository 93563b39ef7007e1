/* Which products are worth quantising. Times are rough, and in the unit of td_method_cost: that of
 * one multiplication in an f32 product. */
#include <math.h>

#include "engine/graph/view.h"
#include "engine/passes/narrow.h"
#include "engine/passes/products.h"
#include "engine/passes/quantise.h"
#include "engine/passes/winograd_choice.h"

/* What quantising adds to a product. */
enum {
  INPUT_COST = 8,     /* for each element: finding its range, and rounding it */
  ROW_COST = 300,     /* for each range */
  RESULT_COST = 12,   /* for scaling each sum */
  PANEL_COST = 5000,  /* for starting to, which shows with few rows */
  FIXED_COST = 40000, /* for the further step */
};

/* Quantising needs its inputs whole. In f32 a chain might have kept large ones in the cache. */
enum { LARGE_INPUT_COST = 24, LARGE_INPUT = 384 << 10 /* bytes */ };

enum {
  FEWEST_TERMS = 16,  /* in a tap. This leaves out depthwise convolutions, and those of an image */
  LONGEST_SEARCH = 64 /* nodes */
};

static const double worthwhile_share = 0.85; /* a smaller gain is not worth its error */

bool td_sums_within_rows(const td_node *product) {
  for (int axis = 0; product->kind == TD_NODE_CONVOLVE && axis < product->type.rank - 2; axis++)
    if (!td_window_is_trivial(&product->convolution->window[axis]))
      return false;
  return true;
}

/* ---- Weights --------------------------------------------------------------------------------- */

/* A constant that x is computed from and that has a good share of its elements,
 * or NULL. A matrix with none comes from a formula, as those for resizing do. */
static const td_node *find_stored(const td_node *x, size_t elements, int *allowance) {
  enum { MOST_PARTS = 16 };
  if (x->kind == TD_NODE_CONSTANT)
    return td_type_elements(&x->type) >= elements / MOST_PARTS ? x : NULL;
  const td_node *found = NULL;
  for (size_t i = 0; !found && i < x->operand_count && --*allowance >= 0; i++)
    found = find_stored(x->operands[i], elements, allowance);
  return found;
}

/* Such a matrix may run on the sparse kernel. A sample of its elements is enough to tell. */
static bool is_mostly_zeros(td_graph *graph, const td_node *stored) {
  enum { SAMPLES = 512, PRIME = 1000003 };
  td_arena holder = {0};
  td_error err;
  const float *elements = td_read_constant(stored, &holder, &err);
  if (!elements)
    td_build_fail_with(graph, &err);
  size_t count = td_type_elements(&stored->type), nonzeros = 0;
  for (size_t i = 0; elements && i < SAMPLES; i++)
    nonzeros += elements[i * PRIME % count] != 0;
  td_arena_free(&holder);
  return nonzeros < SAMPLES / 8;
}

/* ---- Times ----------------------------------------------------------------------------------- */

/* Of one matrix or group, as the later passes would have it run. */
static double time_in_floats(const td_rewriter *rewriter, const td_node *product) {
  const td_product_method *methods = rewriter->kernels->product_methods;
  td_product_form form = td_form_as_stored(product);
  double time = td_method_cost(td_choose_method(methods, &form), &form);
  form.inputs = td_widened_from(product->operands[0]);
  const td_product_method *narrower = td_choose_method(methods, &form);
  return td_winograd_share(product) *
         (narrower ? fmin(time, td_method_cost(narrower, &form)) : time);
}

static double time_in_integers(const td_rewriter *rewriter, const td_node *product) {
  const td_product_method *method = td_find_integer_method(rewriter, product, TD_U8, TD_I8);
  if (!method)
    method = td_find_integer_method(rewriter, product, TD_I16, TD_I16);
  if (!method)
    return INFINITY;
  td_product_form form = td_form_of_product(product);
  return td_method_cost(method, &form) +
         PANEL_COST * (double)td_divide_up(form.columns, method->panel_width);
}

static double time_to_quantise(const td_node *product) {
  const td_type *inputs = &product->operands[0]->type;
  double elements = (double)td_type_elements(inputs);
  double rows =
      td_sums_within_rows(product) ? elements / (double)inputs->dims[inputs->rank - 1] : 0;
  double input_cost = td_type_bytes(inputs) >= LARGE_INPUT ? LARGE_INPUT_COST : INPUT_COST;
  return FIXED_COST + input_cost * elements + ROW_COST * rows +
         RESULT_COST * (double)td_type_elements(&product->type);
}

bool td_gains_by_quantising(const td_rewriter *rewriter, const td_node *product) {
  td_product_form form = td_form_of_product(product);
  const td_node *weights = product->operands[1];
  if (form.depth < FEWEST_TERMS || !td_type_elements(&product->type) || td_is_thin(product))
    return false;
  size_t matrix = form.taps * form.depth * form.columns;
  const td_node *stored = find_stored(weights, matrix, &(int){LONGEST_SEARCH});
  if (!stored)
    return false;
  double matrices = (double)td_type_elements(&product->type) / (double)(form.rows * form.columns);
  double before = matrices * time_in_floats(rewriter, product);
  double after = matrices * time_in_integers(rewriter, product) + time_to_quantise(product);
  if (after > worthwhile_share * before)
    return false;
  bool may_be_sparse = product->kind == TD_NODE_CONTRACT && stored->type.dtype == TD_F32;
  return !may_be_sparse || !is_mostly_zeros(rewriter->graph, stored);
}
