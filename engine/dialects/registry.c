/* Lists every table of ops, and finds an op's row by any of its spellings. */
#include "engine/dialects/registry.h"
#include "engine/dialects/foreign.h"

#include <string.h>

const td_op_table *const td_op_tables[] = {
    &td_stablehlo_elementwise_ops,
    &td_stablehlo_shape_ops,
    &td_stablehlo_dynamic_ops,
    &td_stablehlo_indexing_ops,
    &td_stablehlo_product_ops,
    &td_stablehlo_einsum_ops,
    &td_stablehlo_reduction_ops,
    &td_stablehlo_norm_ops,
    &td_stablehlo_control_ops,
    &td_stablehlo_collective_ops,
    &td_stablehlo_custom_call_ops,
    &td_stablehlo_library_ops,
    &td_lapack_ops,
    &td_chlo_elementwise_ops,
    &td_chlo_top_k_ops,
    &td_chlo_ragged_dot_ops,
    &td_chlo_scan_ops,
    &td_hbir_elementwise_ops,
    &td_hbir_activation_ops,
    &td_hbir_shape_ops,
    &td_hbir_indexing_ops,
    &td_hbir_reduction_ops,
    &td_hbir_product_ops,
    &td_hbir_sampling_ops,
    &td_hbir_perception_ops,
    &td_qnt_ops,
    &td_func_ops,
    &td_cf_ops,
    &td_arith_ops,
    &td_tensor_ops,
    &td_math_ops,
    &td_affine_ops,
    &td_scf_ops,
    &td_scf_parallel_ops,
    &td_shape_ops,
    &td_tensor_slice_ops,
    &td_tensor_indexing_ops,
    &td_linalg_generic_ops,
    &td_linalg_named_ops,
    &td_linalg_elementwise_ops,
    &td_linalg_pack_ops,
    &td_linalg_transform_ops,
    &td_tm_tensor_ops,
    &td_util_ops,
    &td_sdy_ops,
    &td_check_ops,
    &td_iree_test_ops,
};

const size_t td_op_table_count = TD_COUNT_OF(td_op_tables);

static const td_term_syntax terms[] = {
    {"#stablehlo.conv", .parse_attribute = td_parse_convolution_axes},
    {"#mhlo.conv", .parse_attribute = td_parse_convolution_axes},
    {"!stablehlo.token", .parse_type = td_parse_token_type},
    {"!stablehlo.future", .parse_type = td_parse_future_type},
    {"!mhlo.token", .parse_type = td_parse_token_type},
    {"!shape.shape", .parse_type = td_parse_shape_type},
    {"!shape.size", .parse_type = td_parse_size_type},
    {"!shape.witness", .parse_type = td_parse_witness_type},
    {"!hbir.bool8", .parse_type = td_parse_hbir_boolean},
    {"!qnt.uniform", .parse_type = td_parse_quantised_type},
    {"!quant.uniform", .parse_type = td_parse_quantised_type},
};

/* The last is also that of a program with none of these ops. */
static const td_dialect dialects[] = {
    {"hbir.", "hbir", "_input_", "_output_"},
    {"qnt.", "hbir", "_input_", "_output_"},
    {"linalg.", "linalg", "input", "output"},
    {"stablehlo.", "stablehlo", "input", "output"},
};

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

const td_op_def *td_find_op(const char *prefix, const char *name) {
  size_t length = strlen(prefix);
  for (size_t table = 0; table < td_op_table_count; table++) {
    for (size_t i = 0; i < td_op_tables[table]->count; i++) {
      const td_op_def *row = &td_op_tables[table]->rows[i];
      if (strncmp(row->name, prefix, length) == 0 && strcmp(row->name + length, name) == 0)
        return row;
    }
  }
  return NULL;
}

static const td_op_def *find_by_any_spelling(const char *name) {
  const td_op_def *def = name[0] == '@' ? NULL : td_find_op("", name);
  if (!def && starts_with(name, "mhlo."))
    def = td_find_op("stablehlo.", name + strlen("mhlo."));
  if (!def)
    def = td_find_op("func.", name);
  return def ? def : td_find_op("builtin.", name);
}

static td_op_syntax find_syntax(const char *name) {
  const td_op_def *def = find_by_any_spelling(name);
  return def ? (td_op_syntax){def, def->format, def->parse} : (td_op_syntax){0};
}

const td_grammar td_known_grammar = {find_syntax, terms, TD_COUNT_OF(terms),
                                     td_explain_foreign_name};

static const td_dialect *find_dialect(const td_block *block) {
  for (size_t i = 0; i < block->ops.count; i++) {
    const td_op *op = block->ops.items[i];
    for (size_t j = 0; j < TD_COUNT_OF(dialects); j++)
      if (starts_with(op->name, dialects[j].op_prefix))
        return &dialects[j];
    const td_region *region = op->regions.count ? op->regions.items : NULL;
    const td_dialect *inner =
        region && region->blocks.count ? find_dialect(region->blocks.items[0]) : NULL;
    if (inner)
      return inner;
  }
  return NULL;
}

const td_dialect *td_dialect_of(const td_block *block) {
  const td_dialect *found = find_dialect(block);
  return found ? found : &dialects[TD_COUNT_OF(dialects) - 1];
}
