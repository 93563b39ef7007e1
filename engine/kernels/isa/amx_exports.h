/* What the AMX files of isa/ give to the table of product methods, and to each other. */
#ifndef TD_KERNELS_ISA_AMX_EXPORTS_H
#define TD_KERNELS_ISA_AMX_EXPORTS_H

#include "engine/kernels/amx.h"
#include "engine/kernels/isa/exports.h"
#include "engine/kernels/isa/simd_amx.h"

/* Where a tile of inputs is loaded from. A call's packed_inputs start with these: for each 16 rows,
 * one for each 64 bytes of their terms. Rows and terms past the end are zeros. */
typedef struct {
  const void *first_row;
  ptrdiff_t stride; /* in bytes */
} td_tile_source;

void TD_PER_ISA(td_multiply_amx_bf16)(const td_panel_call *panel);
void TD_PER_ISA(td_multiply_amx_bytes)(const td_panel_call *panel);
extern const td_matrix_unit TD_PER_ISA(td_amx_for_bf16), TD_PER_ISA(td_amx_for_bytes);

#endif
