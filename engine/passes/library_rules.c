#include "engine/passes/rewrite.h"

const td_rule td_library_rules[] = {
    {0},
};
