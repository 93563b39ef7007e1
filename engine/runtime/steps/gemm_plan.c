/* Planning an indirect matrix product: its operands, its blocks and bands, and its scratch. */
#include "engine/graph/product_form.h"
#include "engine/runtime/steps/gemm.h"

enum {
  CACHED_WEIGHTS = 384 << 10, /* up to this many bytes, weights stay cached from band to band */
  SHORT_BAND = 48,            /* rows, when they do */
  TALL_BAND = 264,            /* rows, when each band must fetch or widen them again */
  LIGHT_BAND = 128 << 10,     /* multiplications, which repay starting a task */
  CACHED_SUMS = 4 << 10, /* of a band and a panel, which an epilogue finds in the first level */
  UNIT_BAND = 128,       /* rows, since a matrix unit overlaps no work with a band's last strip */
  BAND_POINTERS = 16 << 10,
  PARTIAL_SUM_BYTES = 256 << 10,
  THIN = 16, /* rows or columns */
};

/* ---- Cutting the work up --------------------------------------------------------------------- */

static size_t even_depth(size_t step, size_t depth, size_t most) {
  return td_even_part(depth / step, most / step) * step;
}

/* Whole taps, or even parts of one, since the kernel is fastest between the ends of taps. */
size_t td_choose_subtotal(const td_product_method *method, size_t rows, size_t columns,
                          size_t depth) {
  bool is_thin = rows <= THIN || columns <= THIN;
  size_t most = is_thin ? method->summation.thin_subtotal_terms : method->summation.subtotal_terms;
  return depth > most ? even_depth(method->depth_step, depth, most) : most / depth * depth;
}

/* Blocks start on cache lines of the inputs if they can, which a matrix unit needs. */
static size_t block_step(const td_gemm *gemm) {
  size_t step = td_max(gemm->weights.term_step, TD_ALIGNMENT / gemm->input_size);
  bool fits = step % gemm->weights.term_step == 0 && gemm->depth % step == 0;
  return fits ? step : gemm->weights.term_step;
}

static td_depth_block first_block(const td_gemm *gemm) {
  const td_product_method *method = gemm->weights.method;
  size_t most = method->summation.block_terms;
  if (gemm->depth > most)
    return (td_depth_block){.taps = 1, .depth = even_depth(block_step(gemm), gemm->depth, most)};
  return (td_depth_block){.taps = td_even_part(gemm->taps, most / gemm->depth),
                          .depth = gemm->depth};
}

static void cut_sums(td_gemm *gemm) {
  const td_product_method *method = gemm->weights.method;
  td_depth_block block = first_block(gemm);
  size_t blocks = td_divide_up(gemm->taps, block.taps) * td_divide_up(gemm->depth, block.depth);
  gemm->first_block = block;
  gemm->subtotal_terms =
      td_choose_subtotal(method, gemm->product.rows, gemm->weights.columns, block.depth);
  if (method->summation.carry && blocks > method->summation.blocks_per_carry)
    gemm->blocks_per_carry = method->summation.blocks_per_carry;
  gemm->product.sums_at_once = blocks == 1;
  gemm->most_partial_sums = blocks == 1 ? 0 : PARTIAL_SUM_BYTES / gemm->sum_size;
}

/* Rows with few terms and columns come in greater numbers. */
static size_t rows_in_short_band(const td_packed_weights *weights) {
  size_t rows = td_min(LIGHT_BAND / (weights->terms * weights->padded_columns),
                       CACHED_SUMS / td_padded_panel_columns(weights, 0));
  return td_max(td_min(rows, TALL_BAND), weights->method->unit ? UNIT_BAND : SHORT_BAND);
}

static void cut_rows(td_gemm *gemm) {
  const td_packed_weights *weights = &gemm->weights;
  size_t tile_rows = weights->method->tile_rows;
  bool stay_cached = td_weights_size(weights, weights->terms, weights->columns) <= CACHED_WEIGHTS &&
                     !td_widening_size(weights);
  size_t rows =
      td_min(stay_cached ? rows_in_short_band(weights) : TALL_BAND / tile_rows * tile_rows,
             td_divide_up(BAND_POINTERS, gemm->taps));
  gemm->tallest_band = td_round_up(rows, tile_rows);
  gemm->has_short_bands = stay_cached || rows <= SHORT_BAND;
}

static size_t lay_out_scratch(td_product *product) {
  td_gemm *gemm = (td_gemm *)product;
  const td_product_method *method = gemm->weights.method;
  size_t pointers = td_round_up(gemm->tallest_band * gemm->taps * sizeof(void *), TD_ALIGNMENT);
  size_t terms = gemm->first_block.taps * gemm->first_block.depth;
  size_t inputs = method->unit ? method->unit->packed_size(gemm->tallest_band, terms) : 0;
  size_t sum_count = gemm->tallest_band * method->panel_width + gemm->most_partial_sums;
  size_t sums = td_round_up(sum_count * gemm->sum_size, TD_ALIGNMENT);
  gemm->in_scratch.row_scales = pointers;
  gemm->in_scratch.packed_inputs =
      pointers + td_round_up(gemm->tallest_band * sizeof(float), TD_ALIGNMENT);
  gemm->in_scratch.widened_weights =
      gemm->in_scratch.packed_inputs + td_round_up(inputs, TD_ALIGNMENT);
  gemm->in_scratch.sums = gemm->in_scratch.widened_weights + td_widening_size(&gemm->weights);
  gemm->in_scratch.totals = gemm->in_scratch.sums + (product->sums_in_scratch ? sums : 0);
  return gemm->in_scratch.totals + (gemm->blocks_per_carry ? sums : 0);
}

/* ---- Operands -------------------------------------------------------------------------------- */

/* Comes once the operands are planned, and taps and depth are set. */
static void finish_plan(td_gemm *gemm, size_t rows) {
  const td_product_method *method = gemm->weights.method;
  gemm->product.rows = rows;
  gemm->input_size = td_dtype_size(method->inputs);
  gemm->sum_size = td_dtype_size(method->sums);
  cut_sums(gemm);
  cut_rows(gemm);
}

static bool plan_contraction(td_planner *planner, const td_node *node, td_product *product) {
  td_gemm *gemm = (td_gemm *)product;
  const td_product_method *method = td_plan_method(planner, node);
  if (!method)
    return false;
  gemm->input = td_plan_read_rows(planner, node->operands[0]);
  if (!gemm->input.buffer ||
      !td_plan_weights(planner, method, node->operands[1], 1, node->origin, &gemm->weights))
    return false;
  gemm->batch = node->type;
  gemm->batch.rank -= 2;
  gemm->taps = 1;
  gemm->depth = gemm->weights.terms;
  finish_plan(gemm, td_form_of_product(node).rows);
  return true;
}

static bool plan_convolution(td_planner *planner, const td_node *node, td_product *product) {
  td_gemm *gemm = (td_gemm *)product;
  const td_product_method *method = td_plan_method(planner, node);
  if (!method)
    return false;
  gemm->patches = td_plan_patches(planner, node, td_plan_read_rows(planner, node->operands[0]));
  if (!gemm->patches)
    return false;
  td_type shape = {.rank = 2, .dims = {(int64_t)td_terms_in(node), (int64_t)product->out_stride}};
  td_node *matrix = td_build_reshape(planner->graph, node->operands[1], &shape);
  size_t groups = (size_t)node->convolution->groups;
  if (!td_plan_weights(planner, method, matrix, groups, node->origin, &gemm->weights))
    return false;
  gemm->taps = gemm->patches->taps;
  gemm->depth = gemm->patches->depth;
  finish_plan(gemm, td_form_of_product(node).rows);
  return true;
}

const td_product_kind td_gemm_kind = {
    .name = "gemm",
    .name_with_epilogue = "gemm+epilogue",
    .name_with_map = "gemm+map",
    .size = sizeof(td_gemm),
    .can_sum_in_scratch = true,
    .plan = plan_contraction,
    .lay_out_scratch = lay_out_scratch,
    .run = td_run_gemm,
    .run_band = td_run_gemm_band,
};

const td_product_kind td_convolution_kind = {
    .name = "conv",
    .name_with_epilogue = "conv+epilogue",
    .name_with_map = "conv+map",
    .size = sizeof(td_gemm),
    .can_sum_in_scratch = true,
    .plan = plan_convolution,
    .lay_out_scratch = lay_out_scratch,
    .run = td_run_gemm,
    .run_band = td_run_gemm_band,
};
