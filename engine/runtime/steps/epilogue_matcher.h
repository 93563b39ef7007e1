/* Takes the ops that a product's kernel can apply from the front of its group, one by one. Matching
 * changes nothing but the matcher, so a copy of one is a place to go back to. */
#ifndef TD_RUNTIME_STEPS_EPILOGUE_MATCHER_H
#define TD_RUNTIME_STEPS_EPILOGUE_MATCHER_H

#include "engine/runtime/planner.h"

typedef struct {
  const td_group *group;
  const td_node *value; /* the last member that was taken, or the product: what the kernel has */
  size_t taken;         /* members */
} td_epilogue_matcher;

bool td_is_member(const td_group *group, const td_node *node);

/* The member that uses a value, if there is just one and it does so once; else NULL. */
const td_node *td_only_user(const td_group *group, const td_node *value);

/* Each takes the value's only user if that applies op, and says whether it did. The second and
 * third need an op with another operand, which they give. */
bool td_take_op(td_epilogue_matcher *m, td_scalar_op op);
bool td_take_pairing(td_epilogue_matcher *m, td_scalar_op op, td_viewed *other);
bool td_take_splat(td_epilogue_matcher *m, td_scalar_op op, double *other);

/* Whether a value is made ahead of the group, for each request, and laid out like its results. */
bool td_can_be_residual(const td_group *group, const td_viewed *value);

/* As td_splat_value, for integers too. */
bool td_splat_number(const td_node *node, double *value);

#endif
