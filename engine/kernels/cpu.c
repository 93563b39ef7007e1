#include "engine/kernels/cpu.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Older compilers' __builtin_cpu_supports knows none of F16C, AVX-VNNI and AMX. */
typedef struct {
  unsigned eax, ebx, ecx, edx;
} cpuid_leaf;

/* All zeros if the CPU has no such leaf. */
static cpuid_leaf read_cpuid(unsigned number, unsigned part) {
  cpuid_leaf leaf = {0};
  __get_cpuid_count(number, part, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
  return leaf;
}

bool td_cpu_has_avx2(void) {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         (read_cpuid(1, 0).ecx & bit_F16C);
}

bool td_cpu_has_avx512(void) {
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
}

bool td_cpu_has_vnni(void) {
  return __builtin_cpu_supports("avx512vnni");
}

static bool has_avx_vnni;

static void ask_for_avx_vnni(void) {
  enum { AVX_VNNI = 1 << 4 };
  has_avx_vnni = read_cpuid(7, 0).eax >= 1 && (read_cpuid(7, 1).eax & AVX_VNNI);
}

/* This is asked for each product, and in a virtual machine CPUID is slow. */
bool td_cpu_has_avx_vnni(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, ask_for_avx_vnni);
  return has_avx_vnni;
}

/* Intel's CPUs after Cooper Lake leave bf16 to AMX, and their vdpbf16ps has half the speed of f32.
 * They are known by their model, because a virtual machine may hide AMX. */
bool td_cpu_has_fast_bf16(void) {
  return __builtin_cpu_supports("avx512bf16") &&
         (__builtin_cpu_is("amd") || __builtin_cpu_is("cooperlake"));
}

/* ---- AMX ------------------------------------------------------------------------------------- */

enum {
  AMX_BF16 = 1 << 22, /* in EDX of leaf 7 */
  AMX_TILE = 1 << 24,
  AMX_INT8 = 1 << 25,
  TILE_CONFIG_STATE = 17, /* parts of a thread's state, as XCR0 numbers them */
  TILE_DATA_STATE = 18,
  REQUEST_STATE = 0x1023, /* ARCH_REQ_XCOMP_PERM, which headers before Linux 5.16 lack */
};

static bool has_all(unsigned bits, unsigned wanted) {
  return (bits & wanted) == wanted;
}

/* The low half of XCR0: what the kernel saves when it switches threads. */
static unsigned saved_states(void) {
  unsigned states = 0;
  if (read_cpuid(1, 0).ecx & bit_OSXSAVE)
    __asm__ volatile("xgetbv" : "=a"(states) : "c"(0) : "edx");
  return states;
}

bool td_cpu_enable_amx(void) {
  return __builtin_cpu_supports("avx512bf16") &&
         has_all(read_cpuid(7, 0).edx, AMX_TILE | AMX_BF16 | AMX_INT8) &&
         has_all(saved_states(), 1 << TILE_CONFIG_STATE | 1 << TILE_DATA_STATE) &&
         syscall(SYS_arch_prctl, (long)REQUEST_STATE, (long)TILE_DATA_STATE) == 0;
}
#endif
