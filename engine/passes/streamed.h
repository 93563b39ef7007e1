/* Products of a few rows or columns with a large matrix that is known only at run time, such as a
 * decoder's cache of keys and values. Their time is that of reading the matrix, so these rules keep
 * it from being copied first. */
#ifndef TD_PASSES_STREAMED_H
#define TD_PASSES_STREAMED_H

#include "engine/passes/rewrite.h"

/* A rule of the simplify pass, for contractions whose matrix is repeated for several heads, scaled
 * by a number, or concatenated. */
td_node *td_multiply_uncopied(td_rewriter *rewriter, td_node *product);

/* For the narrow pass: a thin product in f32 or i32 that reads its matrix as it was before it was
 * widened, or dequantised by scales alone. NULL if there is no such product. */
td_node *td_widen_while_reading(td_graph *graph, td_node *product);

#endif
