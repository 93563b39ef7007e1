/* When planning is done with each of a graph's weights. Packing copies a weight, so a load would
 * hold them all twice if the originals stayed until the end. */
#ifndef TD_PASSES_SPENT_H
#define TD_PASSES_SPENT_H

#include "engine/passes/fuse.h"

/* spent has an empty list for each group. That gains the constants with a blob which nothing needs
 * once the groups up to it are planned. A producer is planned with its reader. */
TD_NODISCARD bool td_list_spent_weights(td_arena *arena, const td_nodes *roots,
                                        const td_groups *groups, td_nodes *spent, td_error *err);

#endif
