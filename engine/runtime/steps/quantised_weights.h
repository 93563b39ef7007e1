/* Packing quantised weights, in the format of kernels/code_format.h. */
#ifndef TD_RUNTIME_STEPS_QUANTISED_WEIGHTS_H
#define TD_RUNTIME_STEPS_QUANTISED_WEIGHTS_H

#include "engine/runtime/steps/product_weights.h"

/* Packs a constant for a method that takes codes, or finds it packed, and has the plan hold it.
 * Sets packed->format and *panels. *panels is NULL, and that is no failure, if the weights turn out
 * not to fit the format. */
TD_NODISCARD bool td_keep_quantised(td_planner *planner, td_packed_weights *packed,
                                    td_node *weights, const td_blob **panels);

/* Writes one panel's part of packed->plane: its codes as bytes, or a parameter in f32 with a row
 * for each group. */
void td_unpack_plane(const td_packed_weights *packed, const char *panel, size_t width,
                     const td_writable_matrix *out);

/* Writes the codes of one column of a whole panel as bytes. */
void td_unpack_column(uint8_t *out, const td_narrow_block *block, size_t column);

#endif
