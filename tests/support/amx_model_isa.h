/* mk/amx.mk puts this ahead of the sources of the AMX kernels, to build them over the model. */
#ifndef TD_TESTS_SUPPORT_AMX_MODEL_ISA_H
#define TD_TESTS_SUPPORT_AMX_MODEL_ISA_H

#include "engine/kernels/isa/simd.h"
#include "tests/support/amx_model.h"

#undef TD_HAS_BF16_PRODUCTS /* which a CPU with AMX has, but this one might not */
#define TD_HAS_AMX
#define TD_AMX_CONFIGURE amx_model_configure
#define TD_AMX_RELEASE amx_model_release
#define TD_AMX_ZERO amx_model_zero
#define TD_AMX_LOAD amx_model_load
#define TD_AMX_STREAM amx_model_load
#define TD_AMX_STORE amx_model_store
#define TD_AMX_ADD_BF16_PRODUCTS amx_model_add_bf16_products
#define TD_AMX_ADD_BYTE_PRODUCTS amx_model_add_byte_products

/* A panel is as wide as on AVX-512, however short the vectors that finish it. */
#define TD_PANEL_VECTORS (TD_AMX_PANEL_WIDTH / TD_LANES)

#endif
