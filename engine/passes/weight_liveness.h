/* When planning is done with each of a graph's weights. Packing copies a weight, so a load would
 * hold them all twice if the originals stayed until the end. */
#ifndef TD_PASSES_WEIGHT_LIVENESS_H
#define TD_PASSES_WEIGHT_LIVENESS_H

#include "engine/passes/fuse.h"

/* dead_after has an empty list for each group. Each constant that has a weight is
 * added to the list of the last group whose planning reads it. A group that runs inside its reader
 * counts as planned with that reader. Weights that results or bodies use are in no list. */
TD_NODISCARD bool td_list_dead_weights(td_arena *arena, const td_nodes *roots,
                                       const td_groups *groups, td_nodes *dead_after,
                                       td_error *err);

#endif
