/* Kernels that move the elements of matrices with few columns, where a row is far shorter than a
 * vector. kernels.h has the rules that all kernels keep. */
#ifndef TD_KERNELS_SHUFFLE_KERNELS_H
#define TD_KERNELS_SHUFFLE_KERNELS_H

#include <stddef.h>

enum { TD_SHUFFLED_SIZE_COUNT = 4 }; /* elements of 1 to 8 bytes */

/* One side is a dense matrix [rows][columns]. The other is one
 * or more planes, each with an element for every row. The sides do not overlap. */
typedef struct {
  size_t rows, columns;
  ptrdiff_t plane_stride; /* in elements */
  void *out;
  const void *in;
} td_shuffle;

typedef void td_shuffle_fn(const td_shuffle *shuffle);

/* Each is for elements of 1 << i bytes. */
typedef struct td_shuffle_kernels {
  td_shuffle_fn *repeat[TD_SHUFFLED_SIZE_COUNT];     /* one plane into every column */
  td_shuffle_fn *interleave[TD_SHUFFLED_SIZE_COUNT]; /* a plane into each column */
  /* The first column into a plane. It reads nothing after that column's last element. */
  td_shuffle_fn *pick[TD_SHUFFLED_SIZE_COUNT];
} td_shuffle_kernels;

#endif
