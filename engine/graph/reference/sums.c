/* Accurate sums for the reference evaluator's products and reductions, in any element type. */
#include "engine/graph/reference/sums.h"

#include "engine/base/sum.h"

static void convert(td_dtype from, td_dtype to, const void *element, void *result) {
  td_evaluate_scalar(TD_OP_CONVERT, from, to, (const void *[]){element}, result);
}

static void add(td_dtype dtype, const void *left, const void *right, void *result) {
  td_evaluate_scalar(TD_OP_ADD, dtype, dtype, (const void *[]){left, right}, result);
}

static bool has_totals(const td_sums *sums) {
  return sums->terms >= TD_SUBTOTAL_TERMS && td_dtype_is(sums->dtype, TD_INEXACT);
}

bool td_open_sums(td_evaluation *run, td_dtype dtype, int64_t length, td_sums *sums) {
  td_tensor row = {.type.dtype = td_is_narrow_float(dtype) ? TD_F32 : dtype};
  size_t size = td_dtype_size(row.type.dtype);
  *sums = (td_sums){dtype, row, row, length, 0};
  sums->subtotals.data = td_arena_alloc(&run->arena, (size_t)length, size, run->err);
  sums->totals.data = td_arena_alloc(&run->arena, (size_t)length, size, run->err);
  return sums->subtotals.data && sums->totals.data;
}

void td_start_sums(td_sums *sums, const void *initial) {
  td_dtype wide = sums->subtotals.type.dtype;
  sums->terms = 0;
  memset(sums->subtotals.data, 0, (size_t)sums->length * td_dtype_size(wide));
  for (int64_t i = 0; initial && i < sums->length; i++)
    convert(sums->dtype, wide, initial, td_element_at(&sums->subtotals, i));
}

/* A complex sum is two real ones. */
void td_count_term(td_sums *sums) {
  sums->terms++;
  if (sums->terms % TD_SUBTOTAL_TERMS || !has_totals(sums))
    return;
  td_dtype wide = sums->totals.type.dtype;
  td_dtype part = td_dtype_part(wide);
  size_t count = (size_t)sums->length * (part == wide ? 1 : 2);
  for (size_t i = 0; sums->terms == TD_SUBTOTAL_TERMS && i < count; i++)
    td_store_float(part, (char *)sums->totals.data + i * td_dtype_size(part), -0.0);
  for (size_t i = 0; i < count; i++)
    if (part == TD_F32)
      td_carry_f32((float *)sums->totals.data + i, (float *)sums->subtotals.data + i);
    else
      td_carry_f64((double *)sums->totals.data + i, (double *)sums->subtotals.data + i);
}

void td_add_to_sum(td_sums *sum, const void *term) {
  td_dtype wide = sum->subtotals.type.dtype;
  if (wide == TD_F32)
    *(float *)sum->subtotals.data += (float)td_load_float(sum->dtype, term);
  else
    add(wide, sum->subtotals.data, term, sum->subtotals.data);
  td_count_term(sum);
}

void td_store_sums(const td_sums *sums, void *results) {
  td_dtype wide = sums->subtotals.type.dtype;
  for (int64_t i = 0; i < sums->length; i++) {
    double sum[2];
    memcpy(sum, td_element_at(&sums->subtotals, i), td_dtype_size(wide));
    if (has_totals(sums))
      add(wide, td_element_at(&sums->totals, i), sum, sum);
    convert(wide, sums->dtype, sum, (char *)results + (size_t)i * td_dtype_size(sums->dtype));
  }
}
