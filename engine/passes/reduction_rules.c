#include "engine/passes/rewrite.h"

const td_rule td_reduction_rules[] = {
    {0},
};
