/* AMX's instructions. They are macros, because a tile's number is a part of the instruction.
 *
 * They are written out, because gcc's intrinsics do not tell it all the memory that they read. The
 * tests define these names themselves, to build the same kernels over a model in plain C.
 */
#ifndef TD_KERNELS_ISA_SIMD_AMX_H
#define TD_KERNELS_ISA_SIMD_AMX_H

#if defined(TD_ISA_AVX512) && !defined(TD_HAS_AMX)
#define TD_HAS_AMX

#define TD_AMX_CONFIGURE(config) __asm__ volatile("ldtilecfg %0" : : "m"(*(config)))
#define TD_AMX_RELEASE() __asm__ volatile("tilerelease")
#define TD_AMX_ZERO(tile) __asm__ volatile("tilezero %%tmm%c0" : : "i"(tile))

/* The stride is in bytes. STREAM is a load that spares the first-level cache. */
#define TD_AMX_LOAD(tile, from, stride) TD_AMX_LOAD_("tileloadd", tile, from, stride)
#define TD_AMX_STREAM(tile, from, stride) TD_AMX_LOAD_("tileloaddt1", tile, from, stride)
#define TD_AMX_LOAD_(name, tile, from, stride)                      \
  __asm__ volatile(name " (%1,%2), %%tmm%c0"                        \
                   :                                                \
                   : "i"(tile), "r"(from), "r"((ptrdiff_t)(stride)) \
                   : "memory")
#define TD_AMX_STORE(tile, to, stride)                            \
  __asm__ volatile("tilestored %%tmm%c0, (%1,%2)"                 \
                   :                                              \
                   : "i"(tile), "r"(to), "r"((ptrdiff_t)(stride)) \
                   : "memory")

/* sums += inputs * weights, on three different tiles. Of bytes, only the weights are signed. */
#define TD_AMX_ADD_BF16_PRODUCTS(sums, inputs, weights) \
  TD_AMX_ADD_("tdpbf16ps", sums, inputs, weights)
#define TD_AMX_ADD_BYTE_PRODUCTS(sums, inputs, weights) \
  TD_AMX_ADD_("tdpbusd", sums, inputs, weights)
#define TD_AMX_ADD_(name, sums, inputs, weights) \
  __asm__ volatile(name " %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(sums), "i"(inputs), "i"(weights))
#endif

#endif
