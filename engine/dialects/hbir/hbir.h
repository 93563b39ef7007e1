/* What the lowerings of Horizon's HBIR share. docs/hbir.md says what each op means. */
#ifndef TD_DIALECTS_HBIR_HBIR_H
#define TD_DIALECTS_HBIR_HBIR_H

#include "engine/dialects/length.h"
#include "engine/dialects/registry.h"

/* As td_verify_contract, and every operand and result must be a tensor. */
bool td_hbir_verify(td_site *site);

/* The start of a row. More fields may follow it. */
#define TD_HBIR(name, operands, results, lowering, terms) \
  name, NULL, operands, results, 0, lowering, .verify = td_hbir_verify, .contract = terms

/* ---- Attributes. An axis may count from the end; after a failure it is 0. -------------------- */

int td_hbir_axis(td_site *site, const char *what, int64_t axis, int rank);

/* The axes that an attribute lists, ascending, and as a set with one bit for each. */
td_axes td_hbir_get_axes(td_site *site, const char *name, int rank, uint32_t *set);

/* A list of integers that must be there. */
td_axes td_hbir_get_list(td_site *site, const char *name);

/* count integers from lowest to 2^31, so that sums and products of two cannot overflow. If the
 * attribute is missing they all take the value absent, unless that is below lowest. */
bool td_hbir_get_sizes(td_site *site, const char *name, int64_t *sizes, size_t count,
                       int64_t lowest, int64_t absent);

/* A list of finite numbers, and how many there are: wanted, unless that is TD_ANY. NULL on failure.
 */
double *td_hbir_get_reals(td_site *site, const char *name, int wanted, size_t *count);

/* A float or integer attribute as a scalar. An integer type takes the nearest that it can hold. */
td_node *td_hbir_get_number(td_site *site, const char *name, td_dtype dtype, double absent);

/* The padValue, or NULL if the expansionMode is border. */
td_node *td_hbir_get_filler(td_site *site, td_dtype dtype, bool is_border_by_default);

/* stride, pad and dilation for count axes. The windows' sizes are left to the caller. */
bool td_hbir_get_windows(td_site *site, td_window_axis *windows, int count);

/* ---- Element types --------------------------------------------------------------------------- */

/* The type in which PyTorch would compare these values. */
td_dtype td_hbir_common_type(td_node *const *values, size_t count);

/* The type to compute in, which holds the values and the result. It is never a float narrower than
 * f32. Fails if the result is of a lower class than all the values, such as an integer for floats.
 */
td_dtype td_hbir_working_type(td_site *site, td_node *const *values, size_t count);

/* The same for an op that has to compute in floats. */
td_dtype td_hbir_float_type(td_site *site, td_node *const *values, size_t count);

/* Converts, and takes what the type cannot hold to its nearest finite value. */
td_node *td_hbir_saturate(td_graph *graph, td_node *x, td_dtype dtype);

/* ---- Formulas -------------------------------------------------------------------------------- */

/* Widens shape to what it and other broadcast to, as in NumPy. */
bool td_hbir_join_shapes(td_graph *graph, td_type *shape, const td_type *other);

/* x op y, with y converted to the type of x and broadcast to its shape. */
td_node *td_hbir_apply(td_graph *graph, td_node *x, td_scalar_op op, td_node *y);

/* The product of the sizes from axis first up to axis end. */
int64_t td_hbir_span(const td_type *shape, int first, int end);

/* x with the axes before its last `kept` merged into one. */
td_node *td_hbir_merge_batch(td_graph *graph, td_node *x, int kept);

/* y with its first axis replaced by the first `count` of model. */
td_node *td_hbir_split_batch(td_graph *graph, td_node *y, const td_type *model, int count);

/* The windows' elements combined by ADD or MAX. Padding takes no part. */
td_node *td_hbir_pool(td_graph *graph, td_scalar_op op, td_node *x, const td_window_axis *windows);

/* Indices of any type as i64, with the sign that they had. */
td_node *td_hbir_wide_indices(td_graph *graph, td_node *indices);

/* ONNX's GatherElements, for indices that are not negative. */
td_node *td_hbir_gather_along(td_graph *graph, td_node *x, td_node *indices, int axis);

/* ---- Lengths. An op that does not take one is refused; see length.h. ------------------------- */

/* Hands an operand's length on to that axis of every result. -1 leaves it untaken. */
void td_hbir_move_length(td_site *site, size_t operand, int axis);

/* The same for an op that keeps the axes of its first operand, but works along those in a set. */
void td_hbir_keep_length(td_site *site, uint32_t worked);

/* Takes the one length, if any, that all the operands have or are broadcast along. Its axis is
 * counted in the broadcast shape. */
td_length td_hbir_shared_length(td_site *site);

/* Gives the result of an elementwise op, with that length. */
bool td_hbir_give_elements(td_site *site, td_node *y);

/* Takes an operand's length by putting the scalar filler past it in x, which has its shape. */
td_node *td_hbir_fill_past_length(td_site *site, size_t operand, td_node *x, td_node *filler);

#endif
