/* What the rules that compute in wider types share. Errors are sticky, as in build.h. */
#ifndef TD_PASSES_WIDEN_H
#define TD_PASSES_WIDEN_H

#include "engine/passes/rewrite.h"

/* As td_build_convert, but in several steps if no one kernel does it. It still rounds only once. */
td_node *td_convert_by_kernels(td_rewriter *rewriter, td_node *x, td_dtype dtype);

/* The same beneath a view, so that what is broadcast or transposed stays so. */
td_node *td_widen(td_rewriter *rewriter, td_node *x, td_dtype dtype);

/* Whether op works on a float's encoding, and so means something else in another type. */
bool td_depends_on_format(td_scalar_op op);

/* A REDUCE, WINDOW or SCAN like old in a wider float type, or NULL if it needs none. */
td_node *td_build_wide_reduction(td_rewriter *rewriter, const td_node *old);

#endif
