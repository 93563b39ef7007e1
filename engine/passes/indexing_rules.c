#include "engine/passes/rewrite.h"

const td_rule td_indexing_rules[] = {
    {0},
};
