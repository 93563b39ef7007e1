/* The rows of the table of product methods that run on AMX. */
#ifndef TD_KERNELS_ISA_AMX_METHODS_H
#define TD_KERNELS_ISA_AMX_METHODS_H

#include <pthread.h>

#include "engine/kernels/cpu.h"
#include "engine/kernels/isa/amx_exports.h"
#include "engine/kernels/isa/product_exports.h"

#ifdef TD_HAS_AMX
static bool amx_works;

static void try_amx(void) {
  amx_works = td_cpu_enable_amx() && td_amx_methods_work(TD_PER_ISA(td_product_methods));
}

/* A process that never has a product for AMX never asks Linux for it. */
static bool has_amx(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, try_amx);
  return amx_works;
}

/* clang-format off */
/* Each instruction makes a subtotal, and a block adds up 40 of them. */
#define SUMS_ON_AMX                                 \
  {.subtotal_terms = 32, .thin_subtotal_terms = 32, \
   .block_terms = 40 * 32, .blocks_per_carry = 16, .carry = TD_PER_ISA(td_carry_sums_f32)}

/* The costs are twice those of the unit's peak, since operands come from the second-level cache. */
#define TD_AMX_METHODS                                                             \
    {"bf16 on AMX", TD_BF16, TD_BF16, TD_F32, TD_AMX_GEOMETRY(td_bf16_bits),       \
     .summation = SUMS_ON_AMX, .is_usable = has_amx, .cost = 0.125,                \
     .pack = TD_PER_ISA(td_pack_pairs), .unpack = TD_PER_ISA(td_unpack_pairs),     \
     .multiply = TD_PER_ISA(td_multiply_amx_bf16),                                 \
     .unit = &TD_PER_ISA(td_amx_for_bf16)},                                        \
                                                                                   \
    {"bytes on AMX", TD_U8, TD_I8, TD_I32, TD_AMX_GEOMETRY(uint8_t),               \
     .summation = EXACT_SUMS(4), .is_usable = has_amx, .cost = 0.0625,             \
     .pack = TD_PER_ISA(td_pack_bytes), .unpack = TD_PER_ISA(td_unpack_bytes),     \
     .multiply = TD_PER_ISA(td_multiply_amx_bytes),                                \
     .unit = &TD_PER_ISA(td_amx_for_bytes)},
/* clang-format on */
#else
#define TD_AMX_METHODS
#endif

#endif
