/* The indexing pass: gathers, scatters, and a pool's gradient. */
#include "engine/passes/indexing_rules.h"

#include "engine/passes/keep_narrow.h"

const td_rule td_indexing_rules[] = {
    {TD_NODE_GATHER, td_keep_table_narrow},
    {TD_NODE_DYNAMIC_SLICE, td_look_up_one_row},
    {TD_NODE_ELEMENTWISE, td_look_up_nibbles_as_floats},
    {TD_NODE_GATHER, td_gather_one_window},
    {TD_NODE_GATHER, td_gather_as_views},
    {TD_NODE_GATHER, td_gather_as_repeats},
    {TD_NODE_GATHER, td_fuse_gather},
    {TD_NODE_VIEW, td_gather_only_part},
    {TD_NODE_ELEMENTWISE, td_fuse_fill},
    {TD_NODE_RESULT, td_fuse_gather_into_reduce},
    {TD_NODE_CONTRACT, td_fuse_gather_into_product},
    {TD_NODE_RESULT, td_scatter_one_window},
    {TD_NODE_RESULT, td_fuse_scatter},
    {TD_NODE_RESULT, td_pick_then_scatter},
    {0},
};
