#include "engine/base/fiber.h"

#include <stddef.h>
#include <sys/mman.h>
#include <ucontext.h>

#ifndef __has_feature /* gcc before 14 */
#define __has_feature(feature) 0
#endif

/* As large as a thread's stack, since the reference evaluator recurses as deep as programs nest. */
enum { STACK_SIZE = 8 << 20, GUARD_SIZE = 64 << 10 };

/* One of the two sides of a switch. */
typedef struct {
  ucontext_t registers;
  /* For the sanitizers. */
  const void *stack;
  size_t stack_size;
  void *identity;
} context;

/* It lies just above its stack, in the same mapping. */
struct td_fiber {
  context own, caller;
  void (*function)(void *argument);
  void *argument;
  bool has_returned;
};

enum { MAPPING_SIZE = GUARD_SIZE + STACK_SIZE + sizeof(td_fiber) };

/* ---- Switching, which the sanitizers must be told of ----------------------------------------- */

#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>

static void arrive(context *from) {
  __sanitizer_finish_switch_fiber(NULL, &from->stack, &from->stack_size);
}

/* Not swapcontext, of which AddressSanitizer warns even when it is told. */
static void switch_context(context *from, context *to) {
  void *fake_stack = NULL;
  volatile bool has_left = false;
  __sanitizer_start_switch_fiber(&fake_stack, to->stack, to->stack_size);
  getcontext(&from->registers);
  if (!has_left) {
    has_left = true;
    setcontext(&to->registers);
  }
  __sanitizer_finish_switch_fiber(fake_stack, &to->stack, &to->stack_size);
}

static void forget(context *own) {
  ASAN_UNPOISON_MEMORY_REGION(own->stack, own->stack_size);
}

#elif defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#include <sanitizer/tsan_interface.h>

static void arrive(context *from) {
  (void)from;
}

static void switch_context(context *from, context *to) {
  from->identity = __tsan_get_current_fiber();
  if (!to->identity)
    to->identity = __tsan_create_fiber(0);
  __tsan_switch_to_fiber(to->identity, 0);
  swapcontext(&from->registers, &to->registers);
}

static void forget(context *own) {
  if (own->identity)
    __tsan_destroy_fiber(own->identity);
}

#else
static void arrive(context *from) {
  (void)from;
}

static void switch_context(context *from, context *to) {
  swapcontext(&from->registers, &to->registers);
}

static void forget(context *own) {
  (void)own;
}
#endif

/* ---- Fibers ---------------------------------------------------------------------------------- */

/* makecontext passes only ints. */
static _Thread_local td_fiber *starting_fiber;

static void run_functions(void) {
  td_fiber *fiber = starting_fiber;
  arrive(&fiber->caller);
  while (true) {
    fiber->function(fiber->argument);
    fiber->has_returned = true;
    td_fiber_pause(fiber);
  }
}

static void set_up(td_fiber *fiber, char *stack) {
  fiber->own.stack = stack;
  fiber->own.stack_size = STACK_SIZE;
  getcontext(&fiber->own.registers);
  fiber->own.registers.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
  makecontext(&fiber->own.registers, run_functions, 0);
}

td_fiber *td_fiber_create(void) {
  char *mapping = mmap(NULL, MAPPING_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (mapping == MAP_FAILED)
    return NULL;
  if (mprotect(mapping, GUARD_SIZE, PROT_NONE) != 0) {
    munmap(mapping, MAPPING_SIZE);
    return NULL;
  }
  madvise(mapping, MAPPING_SIZE, MADV_NOHUGEPAGE);
  td_fiber *fiber = (td_fiber *)(mapping + GUARD_SIZE + STACK_SIZE);
  set_up(fiber, mapping + GUARD_SIZE);
  return fiber;
}

void td_fiber_destroy(td_fiber *fiber) {
  if (!fiber)
    return;
  forget(&fiber->own);
  munmap((char *)fiber - STACK_SIZE - GUARD_SIZE, MAPPING_SIZE);
}

bool td_fiber_start(td_fiber *fiber, void (*function)(void *argument), void *argument) {
  fiber->function = function;
  fiber->argument = argument;
  fiber->has_returned = false;
  starting_fiber = fiber;
  return td_fiber_resume(fiber);
}

bool td_fiber_resume(td_fiber *fiber) {
  switch_context(&fiber->caller, &fiber->own);
  return fiber->has_returned;
}

void td_fiber_pause(td_fiber *fiber) {
  switch_context(&fiber->own, &fiber->caller);
}
