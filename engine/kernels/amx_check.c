/* The product that AMX must get right before it is used. Its operands are bytes, whose sums are
 * exact in f32 too. */
#include <stdalign.h>

#include "engine/base/common.h"
#include "engine/base/dtype.h"
#include "engine/kernels/amx.h"

/* Each side has two whole tiles and a part of a third. */
enum {
  ROWS = 2 * TD_AMX_ROWS + 5,
  COLUMNS = 2 * TD_AMX_COLUMNS + 9,
  DEPTH_BYTES = 2 * TD_AMX_ROW_BYTES + 12,
  TILES_TO_A_SIDE = 3,
  PADDED_BYTES = TILES_TO_A_SIDE * TD_AMX_ROW_BYTES,
  PADDED_COLUMNS = TILES_TO_A_SIDE * TD_AMX_COLUMNS,
};

typedef struct {
  alignas(TD_AMX_ROW_BYTES) char inputs[ROWS][PADDED_BYTES];
  alignas(TD_AMX_ROW_BYTES) char weights[COLUMNS][DEPTH_BYTES];
  alignas(TD_AMX_ROW_BYTES) char panel[PADDED_COLUMNS * DEPTH_BYTES];
  alignas(TD_AMX_ROW_BYTES) char packed_inputs[(TILES_TO_A_SIDE * TILES_TO_A_SIDE + 1) *
                                               TD_AMX_TILE_BYTES];
  uint32_t sums[ROWS][COLUMNS];
} trial;

/* From 0 to 255, without a pattern that could hide a misplaced row or term. */
static int32_t input_at(size_t row, size_t term) {
  uint32_t index = (uint32_t)(row * DEPTH_BYTES + term + 1);
  return (int32_t)(index * index * 0x9e3779b1U >> 24);
}

static int32_t weight_at(size_t column, size_t term) {
  return input_at(ROWS + column, term) + INT8_MIN;
}

static void store(td_dtype dtype, char *elements, size_t index, int32_t value) {
  char *element = elements + index * td_dtype_size(dtype);
  if (td_dtype_is(dtype, TD_FLOAT))
    td_store_float(dtype, element, value);
  else
    td_store_integer(dtype, element, value);
}

static double load(td_dtype dtype, const void *element) {
  return td_dtype_is(dtype, TD_FLOAT) ? td_load_float(dtype, element)
                                      : (double)td_load_integer(dtype, element);
}

static void fill_operands(trial *t, const td_product_method *method, size_t depth) {
  for (size_t term = 0; term < depth; term++) {
    for (size_t row = 0; row < ROWS; row++)
      store(method->inputs, t->inputs[row], term, input_at(row, term));
    for (size_t column = 0; column < COLUMNS; column++)
      store(method->weights, t->weights[column], term, weight_at(column, term));
  }
  method->pack(t->panel, PADDED_COLUMNS,
               &(td_matrix){t->weights, 1, (ptrdiff_t)depth, depth, COLUMNS});
}

static void multiply(trial *t, const td_product_method *method, size_t depth) {
  const void *inputs[ROWS];
  for (size_t row = 0; row < ROWS; row++)
    inputs[row] = t->inputs[row];
  td_panel_call call = {.rows = ROWS,
                        .columns = COLUMNS,
                        .taps = 1,
                        .depth = depth,
                        .subtotal_terms = depth,
                        .inputs = inputs,
                        .packed_inputs = t->packed_inputs,
                        .weights = t->panel,
                        .out = t->sums,
                        .out_stride = COLUMNS};
  method->unit->acquire();
  method->unit->pack_inputs(t->packed_inputs, &call);
  method->multiply(&call);
  method->unit->release();
}

static int32_t expected_sum(size_t row, size_t column, size_t depth) {
  int32_t sum = 0;
  for (size_t term = 0; term < depth; term++)
    sum += input_at(row, term) * weight_at(column, term);
  return sum;
}

static bool works(const td_product_method *method) {
  trial t = {0};
  size_t depth = DEPTH_BYTES / td_dtype_size(method->inputs);
  if (method->unit->packed_size(ROWS, depth) > sizeof t.packed_inputs)
    return false;
  fill_operands(&t, method, depth);
  multiply(&t, method, depth);
  for (size_t row = 0; row < ROWS; row++)
    for (size_t column = 0; column < COLUMNS; column++)
      if (load(method->sums, &t.sums[row][column]) != expected_sum(row, column, depth))
        return false;
  return true;
}

bool td_amx_methods_work(const td_product_method *methods) {
  for (const td_product_method *method = methods; method->name; method++)
    if (method->unit && !works(method))
      return false;
  return true;
}
