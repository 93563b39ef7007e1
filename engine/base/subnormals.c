/* Sets and restores the flush-to-zero bits of each architecture's control register. */
#include "engine/base/subnormals.h"

#if defined(__x86_64__)

enum { FLUSH_TO_ZERO = 1 << 15, DENORMALS_ARE_ZERO = 1 << 6 };

td_float_mode td_flush_subnormals(void) {
  unsigned control = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(control | FLUSH_TO_ZERO | DENORMALS_ARE_ZERO);
  return (td_float_mode){control};
}

void td_restore_float_mode(td_float_mode mode) {
  __builtin_ia32_ldmxcsr((unsigned)mode.control);
}

#elif defined(__aarch64__)

enum { FLUSH_TO_ZERO = 1 << 24 }; /* operands too */

td_float_mode td_flush_subnormals(void) {
  uint64_t control;
  __asm__ volatile("mrs %0, fpcr" : "=r"(control));
  __asm__ volatile("msr fpcr, %0" : : "r"(control | FLUSH_TO_ZERO) : "memory");
  return (td_float_mode){control};
}

void td_restore_float_mode(td_float_mode mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"(mode.control) : "memory");
}

#else

td_float_mode td_flush_subnormals(void) {
  return (td_float_mode){0};
}

void td_restore_float_mode(td_float_mode mode) {
  (void)mode;
}

#endif
