/* AMX's instructions in plain C, as Intel's manual defines them, so that the kernels on them can be
 * tested on any CPU. Each thread has its own tiles.
 *
 * The model aborts where the CPU would fault. It also aborts on what a kernel must not do though
 * the CPU allows it: configuring tiles that were not released, and rows that are not aligned. */
#ifndef TD_TESTS_SUPPORT_AMX_MODEL_H
#define TD_TESTS_SUPPORT_AMX_MODEL_H

#include <stdatomic.h>

#include "engine/kernels/amx.h"

void amx_model_configure(const td_amx_config *config);
void amx_model_release(void);
void amx_model_zero(int tile);
void amx_model_load(int tile, const void *from, ptrdiff_t stride);
void amx_model_store(int tile, void *to, ptrdiff_t stride);
void amx_model_add_bf16_products(int sums, int inputs, int weights);
void amx_model_add_byte_products(int sums, int inputs, int weights);

/* Ways in which a CPU or an emulator might be wrong. */
typedef enum {
  AMX_SOUND,
  AMX_SWAPS_PAIRS,
  AMX_SIGNS_INPUTS,
  AMX_DROPS_LAST_ROW,
  AMX_CANNOT_ZERO,
  AMX_FAULT_COUNT,
} amx_fault;

/* Change it only while no thread uses the model. */
extern amx_fault amx_model_fault;

/* How many products of tiles all threads have made. */
extern atomic_size_t amx_model_products;

#endif
