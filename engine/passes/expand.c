/* Restates nodes that no tuned kernel takes in terms of nodes that one does. */
#include "engine/passes/rewrite.h"

const td_rule td_expand_rules[] = {
    {TD_NODE_CONTRACT, td_widen_product},        {TD_NODE_CONVOLVE, td_widen_product},
    {TD_NODE_ELEMENTWISE, td_widen_elementwise}, {TD_NODE_RESULT, td_widen_reduction},
    {TD_NODE_RESULT, td_widen_scatter},          {0},
};
