/* Plain loops, which the compiler turns into permutes when it knows that there are 2, 3 or 4
 * columns. */
#include "engine/kernels/isa/exports.h"
#include "engine/kernels/isa/simd.h"
#include "engine/kernels/shuffle_kernels.h"

/* An element is moved with memcpy of a constant size, since it may be a row of smaller ones, and
 * then is not aligned. */
typedef void loop_fn(char *restrict out, const char *restrict in, td_shuffle shape, size_t size);

TD_INLINE void repeat_each(char *restrict out, const char *restrict in, td_shuffle shape,
                           size_t size) {
  for (size_t row = 0; row < shape.rows; row++)
    for (size_t column = 0; column < shape.columns; column++)
      memcpy(out + (row * shape.columns + column) * size, in + row * size, size);
}

/* A row of 5 to 16 columns is written as 16, and the next ones overwrite the excess. */
TD_INLINE void repeat(char *restrict out, const char *restrict in, td_shuffle shape, size_t size) {
  enum { WIDTH = 16 };
  bool overwrites = shape.columns > 4 && shape.columns <= WIDTH;
  size_t row = 0;
  for (; overwrites && (shape.rows - row) * shape.columns >= WIDTH; row++)
    repeat_each(out + row * shape.columns * size, in + row * size,
                (td_shuffle){.rows = 1, .columns = WIDTH}, size);
  shape.rows -= row;
  repeat_each(out + row * shape.columns * size, in + row * size, shape, size);
}

TD_INLINE ptrdiff_t in_planes(td_shuffle shape, size_t row, size_t column, size_t size) {
  return ((ptrdiff_t)column * shape.plane_stride + (ptrdiff_t)row) * (ptrdiff_t)size;
}

TD_INLINE void interleave(char *restrict out, const char *restrict in, td_shuffle shape,
                          size_t size) {
  for (size_t row = 0; row < shape.rows; row++)
    for (size_t column = 0; column < shape.columns; column++)
      memcpy(out + (row * shape.columns + column) * size, in + in_planes(shape, row, column, size),
             size);
}

TD_INLINE void pick(char *restrict out, const char *restrict in, td_shuffle shape, size_t size) {
  for (size_t row = 0; row < shape.rows; row++)
    memcpy(out + row * size, in + row * shape.columns * size, size);
}

TD_INLINE void run_with(loop_fn *loop, td_shuffle shape, size_t columns, size_t size) {
  shape.columns = columns;
  loop(shape.out, shape.in, shape, size);
}

TD_INLINE void run(loop_fn *loop, td_shuffle shape, size_t size) {
  if (shape.columns == 2)
    run_with(loop, shape, 2, size);
  else if (shape.columns == 3)
    run_with(loop, shape, 3, size);
  else if (shape.columns == 4)
    run_with(loop, shape, 4, size);
  else
    run_with(loop, shape, shape.columns, size);
}

#define AT_SIZE(loop, size)                              \
  static void loop##_##size(const td_shuffle *shuffle) { \
    run(loop, *shuffle, size);                           \
  }
#define AT_EACH_SIZE(loop) AT_SIZE(loop, 1) AT_SIZE(loop, 2) AT_SIZE(loop, 4) AT_SIZE(loop, 8)
#define SIZES(loop) \
  { loop##_1, loop##_2, loop##_4, loop##_8 }

AT_EACH_SIZE(repeat)
AT_EACH_SIZE(interleave)
AT_EACH_SIZE(pick)

const td_shuffle_kernels TD_PER_ISA(td_shuffle_kernels) = {SIZES(repeat), SIZES(interleave),
                                                           SIZES(pick)};
