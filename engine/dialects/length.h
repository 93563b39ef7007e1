/* Sizes that depend on data, such as that of nonzero's result.
 *
 * The core graph is static. So such an axis has a capacity, which is its size in the node, and a
 * length: an i64 scalar that says how much of it counts. What lies past the length is padding,
 * which is defined but meaningless. An op is refused unless its lowering takes every length of its
 * operands, and so promises that their padding reaches nothing but its results' padding.
 *
 * A type may state a capacity, as tensor<4096x2xui8, {dynamic_dims = [0]}> does. An input may be
 * shorter than that, and the program is lowered for the size that it has. Elsewhere the capacity
 * is the most that the arithmetic behind the size can give.
 *
 * Errors are sticky, as in dialect.h. Sizes that turn out not to fit fail the request.
 */
#ifndef TD_DIALECTS_LENGTH_H
#define TD_DIALECTS_LENGTH_H

#include "engine/dialects/dialect.h"

/* The size of an axis. Without a length it is the capacity. */
typedef struct {
  int64_t capacity;
  td_node *length;
} td_size;

/* A tensor at its capacity, with the length of each axis or NULL. */
typedef struct {
  td_node *node;
  td_node *lengths[TD_MAX_RANK];
} td_padded;

/* ---- Declared capacities --------------------------------------------------------------------- */

/* The axes that have a capacity, one bit each. Yields false if dynamic_dims is malformed. */
bool td_bounded_axes(const td_ir_type *type, uint32_t *axes);

/* A type's shape, with TD_DYNAMIC for each capacity. */
td_type td_open_shape(const td_ir_type *type);

/* Whether a tensor has that shape, and is within the capacities. */
bool td_fits_capacity(const td_type *tensor, const td_ir_type *type);

/* The most that a type allows along an axis: its size, its bound, or else TD_UNBOUNDED. */
#define TD_UNBOUNDED INT64_MAX
int64_t td_declared_bound(const td_ir_type *type, int axis);

/* ---- An op's operands and results ------------------------------------------------------------ */

/* Whether any operand has a length, and the length of one axis or NULL. These take nothing. */
bool td_has_lengths(const td_site *site);
td_node *td_length_along(const td_site *site, size_t operand, int64_t axis);

/* These take the length of one axis, and those of all. An axis that is not there has size 0. */
td_size td_take_axis(td_site *site, size_t operand, int64_t axis);
td_padded td_take_operand(td_site *site, size_t operand);

/* Replaces an operand, whose lengths have been taken. */
void td_set_operand(td_site *site, size_t operand, const td_padded *x);

/* Requires axes to be equally long, gives them one capacity and takes them. These are for two
 * axes, and for the same axis of those operands from first up to end that have it. Fixed sizes
 * that differ are left for the builders to refuse. */
td_node *td_match_pair(td_site *site, size_t a, int64_t axis_a, size_t b, int64_t axis_b);
td_node *td_match_axis(td_site *site, size_t first, size_t end, int64_t axis);

/* Gives an operand's axis a size that td_same_size has found for it. */
void td_resize_operand(td_site *site, size_t operand, int64_t axis, td_size size);

/* Takes an axis by putting the scalar filler in its padding. */
void td_fill_operand(td_site *site, size_t operand, int64_t axis, td_node *filler);

/* Takes a scatter's indices, and returns them with those in the padding far out of bounds. */
td_node *td_hide_padded_indices(td_site *site, size_t operand);

/* Gives an axis of a result its length, which may be NULL. */
void td_give_axis(td_site *site, size_t result, int64_t axis, td_node *length);

/* Gives the op's one result. */
bool td_give_padded(td_site *site, const td_padded *result);

/* For an op that treats alike all places along its axes, except the worked ones (a bit each).
 * Matches those axes of the operands before end, and gives their lengths to every result. */
void td_keep_lengths(td_site *site, size_t end, uint32_t worked);

/* HBIR's ops know of only one length in a value, and their results must declare it. */
typedef struct {
  td_node *count; /* NULL for a value that fills its node */
  int axis;
} td_length;

td_length td_operand_length(const td_site *site, size_t operand);
void td_take_length(td_site *site, size_t operand);
void td_give_length(td_site *site, size_t result, td_node *count, int axis);

/* ---- Sizes (lengths/sizes.c) ----------------------------------------------------------------- */

td_size td_size_along(const td_padded *x, int64_t axis);

/* A size, and any number, as an i64 scalar. */
td_node *td_size_value(td_graph *graph, td_size size);
td_node *td_build_index(td_graph *graph, int64_t number);

/* Splits a vector of count integers into i64 scalars. Those that depend on no data become
 * constants, even if others do. */
TD_NODISCARD bool td_split_integers(td_site *site, td_node *vector, td_node **scalars,
                                    size_t count);

/* The size that an integer scalar gives. If it depends on data, its capacity is at most limit. */
td_size td_get_size(td_site *site, td_node *scalar, int64_t limit);

/* The same for each axis of the op's first result, within the bounds that its type declares. */
TD_NODISCARD bool td_get_result_sizes(td_site *site, td_node *const *scalars, td_size *sizes);

/* The same from a vector. */
TD_NODISCARD bool td_get_result_shape(td_site *site, td_node *vector, td_size *sizes);

/* Requires two sizes to be equal, and returns the one that is known best. */
td_size td_same_size(td_site *site, td_size a, td_size b);

/* Fails the run unless `a comparison b`. The message follows the op's name, and may show the two
 * as {0} and {1}. */
void td_assert_sizes(td_site *site, td_node *a, td_scalar_op comparison, td_node *b,
                     const char *message);

/* The size that two broadcast to. *fits, a boolean scalar, is cleared where they do not. */
td_node *td_broadcast_sizes(td_site *site, td_node *a, td_node *b, td_node **fits);

/* ---- Ranges (lengths/ranges.c) --------------------------------------------------------------- */

/* What all the elements of a node lie within, whatever the data. The ends may be infinite. */
typedef struct {
  double low, high;
} td_range;

td_range td_range_of(td_site *site, td_node *node);

/* The same, as long as no integer wraps round. So min(n, 8) - 1 is at most 7. */
td_range td_range_without_wrapping(td_site *site, td_node *node);

/* Records that a scalar lies in a range wherever the site's graph runs. */
void td_note_range(td_site *site, td_node *scalar, td_range range);

/* ---- Rearranging padded tensors (lengths/moves.c). A node that is NULL stays so. ------------- */

/* A tensor full of one scalar. */
td_padded td_padded_splat(td_graph *graph, td_node *scalar, const td_size *sizes, int rank);

/* Booleans of this shape that hold before the length of one axis. */
td_node *td_build_mask(td_graph *graph, const td_type *shape, int64_t axis, td_node *length);

/* The number of elements that count. */
td_node *td_count_elements(td_graph *graph, const td_padded *x);

/* Crops an axis, or adds padding to it, and sets its length. */
void td_padded_resize(td_graph *graph, td_padded *x, int64_t axis, td_size size);

/* Keeps size elements of an axis, a step apart, from the scalar start on. */
void td_padded_slice(td_site *site, td_padded *x, int64_t axis, td_node *start, int64_t step,
                     td_size size);

/* Writes an update of the same rank over such a slice of every axis. */
void td_padded_insert(td_site *site, td_padded *target, const td_padded *update,
                      td_node *const *starts, const int64_t *steps);

/* Axis i of x becomes axis axes[i] of the result. */
void td_padded_broadcast(td_site *site, td_padded *x, const td_size *sizes, int rank,
                         const int64_t *axes);

/* Surrounds x with a scalar filler. The amounts are i64 scalars, and the site's result is the type
 * that bounds the sizes. */
void td_padded_pad(td_site *site, td_padded *x, td_node *filler, td_node *const *low,
                   td_node *const *high);

void td_padded_reverse(td_graph *graph, td_padded *x, int64_t axis);
void td_padded_reshape(td_site *site, td_padded *x, const td_size *sizes, int rank);

/* Gives the concatenation of the site's operands. */
bool td_give_concatenation(td_site *site, int64_t axis);

/* Sorts the site's operands along an axis, and gives them. sort is to sort count sources by the
 * site's operands, which come first among them. */
typedef td_node *td_sort_fn(td_site *site, td_node *const *sources, size_t count, int64_t axis);
bool td_give_sorted(td_site *site, int64_t axis, td_sort_fn *sort);

/* ---- For the framework ----------------------------------------------------------------------- */

/* Between ops, a value with lengths is a bundle: one node that holds the tensor and its lengths,
 * and is never computed. So it passes through calls and tuples as any other value does. */
td_node *td_bundle(td_site *site, const td_padded *x);
td_padded td_unbundle(td_node *value);
bool td_is_bundle(const td_node *value);

/* The value that a body has captured as this parameter. Any other node is returned as it is. */
td_node *td_uncaptured(td_node *node);

/* The lengths of one op's values. An array is NULL while none of its values has any. */
typedef struct td_op_lengths {
  struct td_value_lengths *operands, *results;
} td_op_lengths;

/* Replaces the bundles among the site's operands by their tensors. */
TD_NODISCARD bool td_unbundle_operands(td_site *site);

/* Refuses an op that has not taken a length. Otherwise bundles its results with theirs. */
TD_NODISCARD bool td_bundle_results(td_site *site);

/* Refuses bundles where a lowering cannot take them. */
TD_NODISCARD bool td_refuse_bundles(td_site *site, td_node *const *values, size_t count);

/* Adds the cuts of one output, as td_program_lower describes. site is the entry function's. */
void td_add_cuts(td_site *site, size_t output, td_node *value, const td_ir_type *declared);

/* Whether the site's op only hands values on, so that it is given bundles as they are. */
bool td_passes_bundles(const td_site *site);

/* Lowers an op whose operands have lengths, by its rule in lengths/rules.c if it has one. */
bool td_lower_with_lengths(td_site *site);

#endif
