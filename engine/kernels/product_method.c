#include "engine/kernels/product_method.h"

#include "engine/base/common.h"

double td_method_cost(const td_product_method *method, const td_product_form *form) {
  double rows = (double)td_round_up(form->rows, method->tile_rows);
  double terms = (double)form->taps * (double)td_round_up(form->depth, method->depth_step);
  double columns = (double)td_round_up(form->columns, method->column_step);
  return method->cost * rows * terms * columns;
}

static bool takes(const td_product_method *method, const td_product_form *form) {
  if (method->most_rows && (form->rows > method->most_rows || form->taps > 1))
    return false;
  return method->inputs == form->inputs && method->weights == form->weights &&
         method->sums == form->sums && method->takes_codes == form->has_codes &&
         (form->can_pad_depth || form->depth % method->depth_step == 0);
}

const td_product_method *td_choose_method(const td_product_method *methods,
                                          const td_product_form *form) {
  const td_product_method *best = NULL;
  for (const td_product_method *method = methods; method->name; method++) {
    if (!takes(method, form) || !td_method_is_usable(method))
      continue;
    if (!best || td_method_cost(method, form) < td_method_cost(best, form))
      best = method;
  }
  return best;
}
