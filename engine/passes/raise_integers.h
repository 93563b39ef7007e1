/* Rules of the simplify pass, which give the integer op that one of JAX's formulas stands for. */
#ifndef TD_PASSES_RAISE_INTEGERS_H
#define TD_PASSES_RAISE_INTEGERS_H

#include "engine/passes/rewrite.h"

td_node *td_raise_floor_division(td_rewriter *rewriter, td_node *node);
td_node *td_raise_power(td_rewriter *rewriter, td_node *node);

/* For the results of a while. */
td_node *td_raise_threefry(td_rewriter *rewriter, td_node *node);

#endif
