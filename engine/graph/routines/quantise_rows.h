/* Quantising at run time. The builder behaves as those of build.h do. */
#ifndef TD_GRAPH_ROUTINES_QUANTISE_ROWS_H
#define TD_GRAPH_ROUTINES_QUANTISE_ROWS_H

#include "engine/graph/build.h"
#include "engine/kernels/quantiser_kernels.h"

/* Both are NULL after a failure. */
typedef struct {
  td_node *bytes;  /* in the source's shape */
  td_node *ranges; /* f32, in the same rank, with a size of 1 on each axis that shares a range */
} td_quantised_rows;

/* x is f32 and not empty. Each index of its first few axes has a range, as quantiser_kernels.h
 * describes, which the other axes share. The bytes are u8 or i8. */
td_quantised_rows td_build_quantise_rows(td_graph *graph, td_node *x, int leading_axes,
                                         td_byte_encoding encoding, td_dtype dtype);

#endif
