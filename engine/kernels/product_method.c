#include "engine/kernels/product_method.h"

#include "engine/base/common.h"
#include "engine/kernels/product_times.h"

/* Times, in multiplications of an f32 product. */
enum {
  UNIT_START = 10000, /* configuring a matrix unit, and filling its pipeline */
  UNIT_RESULT = 4,    /* each sum leaves the unit through memory */
  UNIT_COPY = 64,     /* for a row of inputs that cannot be loaded where it lies */
  UNIT_ROW_BYTES = 64,
};

static double time_on_vectors(const td_product_method *method, const td_product_form *form,
                              double results) {
  double terms = (double)form->taps * (double)td_round_up(form->depth, method->depth_step);
  return method->cost * results * terms;
}

static double time_on_unit(const td_product_method *method, const td_product_form *form,
                           double results) {
  size_t step = UNIT_ROW_BYTES / td_dtype_size(method->inputs);
  size_t depth = td_round_up(form->depth, method->depth_step);
  double terms = (double)td_round_up(form->taps * depth, step);
  double copies = (double)form->rows * (double)form->taps * (double)td_divide_up(depth, step);
  return UNIT_START + (method->cost * terms + UNIT_RESULT) * results +
         (depth % step ? UNIT_COPY * copies : 0);
}

double td_method_cost(const td_product_method *method, const td_product_form *form) {
  /* A unit's tile is two registers high, and the lower one may be left out. */
  size_t rows = td_round_up(form->rows, method->unit ? method->tile_rows / 2 : method->tile_rows);
  double results = (double)rows * (double)td_round_up(form->columns, method->column_step);
  double weights = (double)form->taps * (double)form->depth * (double)form->columns;
  return TD_TIME_PER_WEIGHT_BIT * td_dtypes[method->weights].bits * weights +
         (method->unit ? time_on_unit : time_on_vectors)(method, form, results);
}

static bool takes(const td_product_method *method, const td_product_form *form) {
  if (method->most_rows && (form->rows > method->most_rows || form->taps > 1))
    return false;
  return method->inputs == form->inputs && method->weights == form->weights &&
         method->sums == form->sums && method->takes_codes == form->has_codes &&
         (form->can_pad_depth || form->depth % method->depth_step == 0);
}

/* Whether a row is usable is asked last, since asking may switch a matrix unit on. */
const td_product_method *td_choose_method(const td_product_method *methods,
                                          const td_product_form *form) {
  const td_product_method *best = NULL;
  for (const td_product_method *method = methods; method->name; method++) {
    if (!takes(method, form) ||
        (best && td_method_cost(method, form) >= td_method_cost(best, form)))
      continue;
    if (td_method_is_usable(method))
      best = method;
  }
  return best;
}
