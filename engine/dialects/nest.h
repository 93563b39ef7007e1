/* Running a scalar region at every point of a loop nest at once.
 *
 * Inside a nest, a scalar value is a node of the nest's shape, or of rank 0 if it is the same
 * everywhere. A value that repeats along a loop is a view that says so, and is computed only once.
 * The passes then fuse the body into one threaded loop over blocks of elements.
 */
#ifndef TD_DIALECTS_NEST_H
#define TD_DIALECTS_NEST_H

#include "engine/dialects/length.h"

typedef struct td_nest {
  td_type shape;
  td_node *indices[TD_MAX_RANK]; /* each loop's, as i64 */
  td_node *mask;                 /* the points at which the region really runs; NULL for all */
} td_nest;

td_nest td_nest_over(td_graph *graph, const td_type *shape);

/* Masks the points that lie past the length of a loop, of which each has one or NULL. */
void td_mask_nest(td_graph *graph, td_nest *nest, td_node *const *lengths);

/* The site for lowering a region within nest. Nests cannot be nested. */
td_site td_site_within(const td_site *site, td_graph *graph, const td_nest *nest);

/* Lowers the op of such a site. */
bool td_lower_in_nest(td_site *site);

/* x op y over the site's nest, computed at only the points at which they differ. */
td_node *td_combine_pointwise(td_site *site, td_scalar_op op, td_node *x, td_node *y);

/* A corner is the part of a tensor that starts at index 0 on every axis. This is the corner of x
 * with the given sizes. */
td_node *td_cut_corner(td_graph *graph, td_node *x, const td_type *corner);

/* x with size 1 on every axis that it repeats along. */
td_node *td_compact(td_graph *graph, td_node *x);

/* Whether a value may differ from one index of this loop to the next. */
bool td_varies(const td_node *x, int loop);

/* constant + sum(steps[loop] * the loop's index) */
typedef struct {
  int64_t constant;
  int64_t steps[TD_MAX_RANK];
} td_linear;

/* *left = *left op *right, for ADD, SUBTRACT or MULTIPLY. False if that is not linear in i64. */
bool td_linear_combine(td_scalar_op op, td_linear *left, const td_linear *right);

/* Whether it is in [0, size) at every point of shape. */
bool td_linear_fits(const td_linear *index, const td_type *shape, int64_t size);

/* Fails the run if condition is false at a point that runs. The site need not be in a nest. */
void td_assert(td_site *site, td_node *condition, const char *message);

/* Asserts that 0 <= index < size. */
void td_assert_in_range(td_site *site, td_node *index, int64_t size);
void td_assert_below(td_site *site, td_node *index, td_size size);

/* The same for one coordinate of the vectors along the last axis of indices, padding aside. */
void td_assert_coordinate(td_site *site, const td_padded *indices, int64_t coordinate,
                          td_size size);

/* The element of source at an i64 index for each of its axes. Indices that are linear in the loops
 * become a view, and the others a gather, which is checked unless is_proved. */
td_node *td_read_element(td_site *site, td_node *source, td_node *const *indices, bool is_proved);

#endif
