/* The instructions of compact programs, which is how loops and branches run. Each is a function and
 * the addresses that it works on, so starting one costs a single indirect call. */
#ifndef TD_KERNELS_INSTRUCTION_H
#define TD_KERNELS_INSTRUCTION_H

#include "engine/base/scalar_op.h"

typedef struct td_instruction td_instruction;

/* Returns the instruction to run next, or NULL to stop; or else ends in td_go_on. */
typedef const td_instruction *td_instruction_fn(const td_instruction *self);

/* out overlaps none of in. What the other fields mean is up to run. */
struct td_instruction {
  td_instruction_fn *run;
  void *out;
  const void *in[3];
  union {
    const void *detail;
    size_t count;
  };
};

/* Runs the next instruction. The compiler makes this a jump, which is quicker than returning and
 * being called again. The linker ends such chains early enough for one that does not. */
static inline const td_instruction *td_go_on(const td_instruction *self) {
  return self[1].run(self + 1);
}

/* A kernel for each width: the one at index i does exactly 1 << i elements. With no count and no
 * mask, it is hardly more than a load, the op and a store. */
enum { TD_WIDTH_COUNT = 6, TD_WIDEST_PIECE = 1 << (TD_WIDTH_COUNT - 1) };
typedef td_instruction_fn *const td_fixed_widths[TD_WIDTH_COUNT];

/* `from` and `to` are as in td_block_kernel. */
typedef struct {
  td_scalar_op op;
  td_dtype from, to;
  bool ignores_sign;   /* it also serves the signed type of the same size */
  td_fixed_widths run; /* some ops have only the first */
} td_fixed_op;

/* The detail of out[rows, width] = in[0][rows, depth] times in[1][depth, width], summed in order.
 * A row of out or of in[1] is `columns` elements after the last. */
typedef struct {
  size_t rows, depth, columns;
} td_small_product;

enum { TD_ELEMENT_SIZE_COUNT = 5 }; /* 1 to 16 bytes */

typedef struct td_instruction_kernels {
  const td_fixed_op *ops; /* the commonest; the list ends in a NULL run[0] */
  /* For elements of 1 << i bytes. A splat repeats in[0]'s one element. */
  td_fixed_widths moves[TD_ELEMENT_SIZE_COUNT], splats[TD_ELEMENT_SIZE_COUNT];
  td_fixed_widths products_f32, products_f64;
} td_instruction_kernels;

/* NULL if the op is to run on its block kernel instead. */
const td_fixed_op *td_find_fixed_op(const td_instruction_kernels *kernels, td_scalar_op op,
                                    td_dtype from, td_dtype to);

#endif
