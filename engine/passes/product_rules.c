#include "engine/passes/rewrite.h"

const td_rule td_product_rules[] = {
    {0},
};
