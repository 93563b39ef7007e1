/* What the choice of kernels needs to know of an x86-64 CPU. Any thread may ask. */
#ifndef TD_KERNELS_CPU_H
#define TD_KERNELS_CPU_H

#include <stdbool.h>

#ifdef __x86_64__
bool td_cpu_has_avx2(void);     /* with FMA and F16C */
bool td_cpu_has_avx512(void);   /* F, DQ, BW and VL */
bool td_cpu_has_vnni(void);     /* for AVX-512 */
bool td_cpu_has_avx_vnni(void); /* the same for AVX2 */

/* Whether it has vdpbf16ps, and that is faster than the two FMAs in f32 that it stands for. */
bool td_cpu_has_fast_bf16(void);

/* Whether it has AMX for bf16 and bytes, and Linux lets this process use it.
 *
 * Asking changes the process for good: a signal's frame may then be 8 KiB larger, and sigaltstack
 * refuses a stack that could not hold it. Linux says no if a thread already has such a stack. */
bool td_cpu_enable_amx(void);
#endif

#endif
