/* Every op that tensord knows, and what it tells the user about those that it does not. */
#ifndef TD_DIALECTS_REGISTRY_H
#define TD_DIALECTS_REGISTRY_H

#include "engine/dialects/sizes.h"

extern const td_op_table td_func_ops;
extern const td_op_table td_cf_ops;
extern const td_op_table td_arith_ops;
extern const td_op_table td_tensor_ops;
extern const td_op_table td_math_ops;
extern const td_op_table td_affine_ops;
extern const td_op_table td_scf_ops, td_scf_parallel_ops;
extern const td_op_table td_shape_ops;
extern const td_op_table td_tensor_slice_ops, td_tensor_indexing_ops;
extern const td_op_table td_linalg_generic_ops;
extern const td_op_table td_linalg_named_ops;
extern const td_op_table td_linalg_elementwise_ops;
extern const td_op_table td_linalg_pack_ops;
extern const td_op_table td_linalg_transform_ops;
extern const td_op_table td_tm_tensor_ops;
extern const td_op_table td_util_ops;
extern const td_op_table td_sdy_ops;
extern const td_op_table td_stablehlo_elementwise_ops;
extern const td_op_table td_stablehlo_shape_ops;
extern const td_op_table td_stablehlo_dynamic_ops;
extern const td_op_table td_stablehlo_indexing_ops;
extern const td_op_table td_stablehlo_product_ops, td_stablehlo_einsum_ops;
extern const td_op_table td_stablehlo_reduction_ops;
extern const td_op_table td_stablehlo_norm_ops;
extern const td_op_table td_stablehlo_control_ops;
extern const td_op_table td_stablehlo_collective_ops;
extern const td_op_table td_stablehlo_custom_call_ops;
extern const td_op_table td_stablehlo_library_ops;
extern const td_op_table td_lapack_ops;
extern const td_op_table td_chlo_elementwise_ops;
extern const td_op_table td_chlo_top_k_ops;
extern const td_op_table td_chlo_ragged_dot_ops;
extern const td_op_table td_chlo_scan_ops;
extern const td_op_table td_hbir_elementwise_ops;
extern const td_op_table td_hbir_activation_ops;
extern const td_op_table td_hbir_shape_ops;
extern const td_op_table td_hbir_indexing_ops;
extern const td_op_table td_hbir_reduction_ops;
extern const td_op_table td_hbir_product_ops;
extern const td_op_table td_hbir_sampling_ops;
extern const td_op_table td_hbir_perception_ops;
extern const td_op_table td_qnt_ops;
extern const td_op_table td_check_ops;
extern const td_op_table td_iree_test_ops;

/* All of the above. */
extern const td_op_table *const td_op_tables[];
extern const size_t td_op_table_count;

extern const td_grammar td_known_grammar;

/* The row whose name is prefix followed by name, or NULL. */
const td_op_def *td_find_op(const char *prefix, const char *name);

/* A kind of program, told by the ops in it. */
typedef struct {
  const char *op_prefix;
  const char *name;
  const char *unnamed_input, *unnamed_output; /* a number follows */
} td_dialect;

const td_dialect *td_dialect_of(const td_block *block);

/* Attributes and types with a syntax of their own. */
const td_attr *td_parse_convolution_axes(td_parser *parser);
const td_ir_type *td_parse_quantised_type(td_parser *parser);
const td_ir_type *td_parse_future_type(td_parser *parser);
const td_ir_type *td_parse_hbir_boolean(td_parser *parser);
const td_ir_type *td_parse_token_type(td_parser *parser);
const td_ir_type *td_parse_shape_type(td_parser *parser);
const td_ir_type *td_parse_size_type(td_parser *parser);
const td_ir_type *td_parse_witness_type(td_parser *parser);

/* Syntax that rows of several tables share. */
#define TD_RETURN_FORMAT "{} (? %* {} : @operands ?)"

#define TD_DOT_FIELDS                                                              \
  "/lhs_batching_dimensions /rhs_batching_dimensions /lhs_contracting_dimensions " \
  "/rhs_contracting_dimensions"

/* `dense<...> : type` or `number : type`, into the attribute "value", and its lowering. */
bool td_parse_constant(td_parser *parser, td_op *op);
bool td_lower_value_attribute(td_site *site);

/* `private mutable @name`, in which only the name must be there. */
bool td_parse_symbol_head(td_parser *parser, td_op *op);

/* `(%a: type, %b: type)`, added to parameters. */
bool td_parse_parameters(td_parser *parser, td_arguments *parameters);

/* Inlines the function that an attribute names. */
bool td_lower_call(td_site *site, const char *attribute);

#endif
