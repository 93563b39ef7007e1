/* The values that leave a branch, or go round a loop. Their sizes may differ from one branch or
 * round to the next, while the graph needs one type for each. So every axis that differs gets the
 * largest capacity, and its length is carried as one more value.
 *
 * The values have the declared types of the site's results, and only open axes may differ. Errors
 * are sticky, as in dialect.h.
 */
#ifndef TD_DIALECTS_LENGTHS_CARRIED_H
#define TD_DIALECTS_LENGTHS_CARRIED_H

#include "engine/dialects/length.h"

/* Gives the results of one of count branches. Each has a body, and values in it for the results. */
bool td_give_case(td_site *site, td_node *index, td_graph *const *branches, td_node **const *values,
                  size_t count);

/* A loop's state is some values of its own, such as a counter, and then one for each result. */
typedef struct {
  td_node *const *first;
  size_t count;
  const bool *changes; /* a value that does not change is not carried; NULL if all do */

  /* These are given a site in their own graph, and may be called more than once. */
  td_node *(*test)(td_site *site, td_node *const *state, void *context);
  bool (*step)(td_site *site, td_node *const *state, td_node **next, void *context);
  void *context;
} td_loop;

/* Gives the results that the last state holds. */
bool td_give_loop(td_site *site, const td_loop *loop);

#endif
