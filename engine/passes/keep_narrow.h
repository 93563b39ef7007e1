/* Rules for quantised weights that are computed with in ways that their packed format does not
 * hold, and so would be kept in f32: a second scale, a division, a scale for each term, a
 * concatenation. That work moves to the other side of the product or the lookup. */
#ifndef TD_PASSES_KEEP_NARROW_H
#define TD_PASSES_KEEP_NARROW_H

#include "engine/passes/rewrite.h"

/* For the absorb pass, on contractions. */
td_node *td_keep_weights_narrow(td_rewriter *rewriter, td_node *node);

/* For the indexing pass, on gathers. It gives the one form that the lookup step takes, a gather of
 * whole rows in f32, with any further work after it. It changes no bit. */
td_node *td_keep_table_narrow(td_rewriter *rewriter, td_node *node);

#endif
