/* Kernels that turn rows of f32 into bytes, each row by a range of its own. They may run on any
 * thread. */
#ifndef TD_KERNELS_QUANTISER_KERNELS_H
#define TD_KERNELS_QUANTISER_KERNELS_H

#include <stddef.h>
#include <stdint.h>

/* A byte b stands for (b - zero) / levels of its range. Neither field is over 255. */
typedef struct {
  int32_t zero, levels;
} td_byte_encoding;

/* Rows are dense, and not empty. */
typedef struct td_quantiser_kernels {
  /* A row's range is its largest magnitude, but never so small that dividing by it could overflow.
   * It is NaN if the row has a NaN or an infinity. */
  void (*find_ranges)(const float *x, size_t rows, size_t columns, float *ranges);
  /* Rounds to nearest. No element may exceed its range. Under a NaN the bytes mean nothing. */
  void (*encode)(const float *x, size_t rows, size_t columns, const float *ranges,
                 td_byte_encoding encoding, uint8_t *bytes);
} td_quantiser_kernels;

#endif
