/* Rearranging matrices: transposing, packing weights into panels, and unpacking them. */
#include "engine/base/common.h"
#include "engine/kernels/isa/product_exports.h"
#include "engine/kernels/isa/simd.h"

/* Zipping the first half of the vectors with the second rotates the bits of each element's
 * (vector, lane) number by one. Doing that once for each bit of a lane swaps the two. */
TD_INLINE void transpose_square(td_vec square[TD_LANES]) {
  TD_UNROLL
  for (size_t width = 1; width < TD_LANES; width *= 2) {
    td_vec zipped[TD_LANES];
    TD_UNROLL
    for (size_t i = 0; i < TD_LANES / 2; i++) {
      zipped[2 * i] = td_zip_low(square[i], square[i + TD_LANES / 2]);
      zipped[2 * i + 1] = td_zip_high(square[i], square[i + TD_LANES / 2]);
    }
    TD_UNROLL
    for (size_t i = 0; i < TD_LANES; i++)
      square[i] = zipped[i];
  }
}

/* The vectors only carry the elements' bits, so these may be of any type of four bytes. */
enum { LANE_BYTES = TD_VECTOR_BYTES / TD_LANES };

/* Strides are in bytes. */
TD_INLINE void transpose_corner(char *out, ptrdiff_t out_stride, const char *in,
                                ptrdiff_t in_stride, size_t rows, size_t columns) {
  td_vec square[TD_LANES];
  TD_UNROLL
  for (size_t i = 0; i < TD_LANES; i++)
    square[i] = i < columns ? td_load_n(in + (ptrdiff_t)i * in_stride, rows) : td_splat(0);
  transpose_square(square);
  TD_UNROLL
  for (size_t i = 0; i < TD_LANES; i++)
    if (i < rows)
      td_store_n(out + (ptrdiff_t)i * out_stride, square[i], columns);
}

/* in_stride is the bytes from one column to the next, and out_stride from one row to the next. */
static void transpose_lanes(char *out, ptrdiff_t out_stride, const char *in, ptrdiff_t in_stride,
                            size_t rows, size_t columns) {
  for (size_t row = 0; row < rows; row += TD_LANES)
    for (size_t column = 0; column < columns; column += TD_LANES)
      transpose_corner(out + (ptrdiff_t)row * out_stride + column * LANE_BYTES, out_stride,
                       in + row * LANE_BYTES + (ptrdiff_t)column * in_stride, in_stride,
                       td_min(rows - row, TD_LANES), td_min(columns - column, TD_LANES));
}

void TD_PER_ISA(td_transpose)(void *out, ptrdiff_t out_stride, const td_matrix *in) {
  transpose_lanes(out, out_stride * LANE_BYTES, in->data, in->column_stride * LANE_BYTES, in->rows,
                  in->columns);
}

/* ---- Packing --------------------------------------------------------------------------------- */

enum { ROWS_AT_ONCE = 32 };

/* A panel is [row / interleave][column][row % interleave], so that the weights which one sum takes
 * at once lie side by side. Both fields are constants wherever they are inlined. */
typedef struct {
  size_t element_size, interleave;
} panel_format;

TD_INLINE const char *weight_at(panel_format format, const td_matrix *weights, size_t row,
                                size_t column) {
  ptrdiff_t offset =
      (ptrdiff_t)row * weights->row_stride + (ptrdiff_t)column * weights->column_stride;
  return (const char *)weights->data + offset * (ptrdiff_t)format.element_size;
}

/* Copies one column's weights for the step that starts at a row. */
TD_INLINE void pack_step(panel_format format, char *restrict panel, size_t width,
                         const td_matrix *weights, size_t row, size_t column) {
  size_t size = format.element_size;
  char *out = panel + (row * width + column * format.interleave) * size;
  TD_UNROLL
  for (size_t i = 0; i < format.interleave; i++)
    memcpy(out + i * size, weight_at(format, weights, row + i, column), size);
}

/* Rows whose elements lie side by side need only be copied, or interleaved. */
TD_INLINE void pack_dense_rows(panel_format format, char *panel, size_t width, td_matrix weights) {
  size_t size = format.element_size;
  bool copies_vectors = format.interleave == 1 && size >= LANE_BYTES;
  size_t lanes = weights.columns * size / LANE_BYTES;
  weights.column_stride = 1; /* as it was, but the compiler can vectorise once it knows */
  for (size_t row = 0; row < weights.rows; row += format.interleave) {
    if (copies_vectors) {
      const char *in = weight_at(format, &weights, row, 0);
      for (size_t at = 0; at < lanes; at += TD_LANES)
        td_store(panel + row * width * size + at * LANE_BYTES,
                 td_load_n(in + at * LANE_BYTES, td_min(lanes - at, TD_LANES)));
    } else {
      for (size_t column = 0; column < weights.columns; column++)
        pack_step(format, panel, width, &weights, row, column);
    }
  }
}

/* It takes a few rows at a time, so that it uses whole cache lines whichever stride is small. */
TD_INLINE void pack_strided(panel_format format, char *panel, size_t width, td_matrix weights) {
  for (size_t first = 0; first < weights.rows; first += ROWS_AT_ONCE) {
    size_t end = td_min(first + ROWS_AT_ONCE, weights.rows);
    for (size_t column = 0; column < weights.columns; column++)
      for (size_t row = first; row < end; row += format.interleave)
        pack_step(format, panel, width, &weights, row, column);
  }
}

TD_INLINE void pack(panel_format format, char *panel, size_t width, const td_matrix *weights) {
  size_t size = format.element_size;
  if (width > weights->columns)
    memset(panel, 0, weights->rows * width * size);
  if (weights->column_stride == 1)
    pack_dense_rows(format, panel, width, *weights);
  else if (weights->row_stride == 1 && size * format.interleave == LANE_BYTES)
    transpose_lanes(panel, (ptrdiff_t)(width * LANE_BYTES), weights->data,
                    weights->column_stride * (ptrdiff_t)size, weights->rows / format.interleave,
                    weights->columns);
  else
    pack_strided(format, panel, width, *weights);
}

void TD_PER_ISA(td_pack_16)(void *panel, size_t width, const td_matrix *weights) {
  pack((panel_format){sizeof(uint16_t), 1}, panel, width, weights);
}

void TD_PER_ISA(td_pack_32)(void *panel, size_t width, const td_matrix *weights) {
  pack((panel_format){sizeof(uint32_t), 1}, panel, width, weights);
}

void TD_PER_ISA(td_pack_64)(void *panel, size_t width, const td_matrix *weights) {
  pack((panel_format){sizeof(uint64_t), 1}, panel, width, weights);
}

void TD_PER_ISA(td_pack_128)(void *panel, size_t width, const td_matrix *weights) {
  pack((panel_format){sizeof(uint64_t[2]), 1}, panel, width, weights);
}

void TD_PER_ISA(td_pack_pairs)(void *panel, size_t width, const td_matrix *weights) {
  pack((panel_format){sizeof(uint16_t), 2}, panel, width, weights);
}

void TD_PER_ISA(td_pack_bytes)(void *panel, size_t width, const td_matrix *weights) {
  pack((panel_format){sizeof(uint8_t), 4}, panel, width, weights);
}

/* ---- Unpacking ------------------------------------------------------------------------------- */

/* This is seldom needed, so the order of pack_strided serves all strides. */
TD_INLINE void unpack(panel_format format, const char *panel, size_t width,
                      td_writable_matrix weights) {
  ptrdiff_t size = (ptrdiff_t)format.element_size;
  for (size_t first = 0; first < weights.rows; first += ROWS_AT_ONCE) {
    size_t end = td_min(first + ROWS_AT_ONCE, weights.rows);
    for (size_t column = 0; column < weights.columns; column++) {
      char *top = (char *)weights.data + (ptrdiff_t)column * weights.column_stride * size;
      for (size_t row = first; row < end; row++) {
        size_t step = row / format.interleave * width + column;
        size_t place = step * format.interleave + row % format.interleave;
        memcpy(top + (ptrdiff_t)row * weights.row_stride * size,
               panel + place * format.element_size, format.element_size);
      }
    }
  }
}

void TD_PER_ISA(td_unpack_16)(const void *panel, size_t width, const td_writable_matrix *weights) {
  unpack((panel_format){sizeof(uint16_t), 1}, panel, width, *weights);
}

void TD_PER_ISA(td_unpack_32)(const void *panel, size_t width, const td_writable_matrix *weights) {
  unpack((panel_format){sizeof(uint32_t), 1}, panel, width, *weights);
}

void TD_PER_ISA(td_unpack_64)(const void *panel, size_t width, const td_writable_matrix *weights) {
  unpack((panel_format){sizeof(uint64_t), 1}, panel, width, *weights);
}

void TD_PER_ISA(td_unpack_128)(const void *panel, size_t width, const td_writable_matrix *weights) {
  unpack((panel_format){sizeof(uint64_t[2]), 1}, panel, width, *weights);
}

void TD_PER_ISA(td_unpack_pairs)(const void *panel, size_t width,
                                 const td_writable_matrix *weights) {
  unpack((panel_format){sizeof(uint16_t), 2}, panel, width, *weights);
}

void TD_PER_ISA(td_unpack_bytes)(const void *panel, size_t width,
                                 const td_writable_matrix *weights) {
  unpack((panel_format){sizeof(uint8_t), 4}, panel, width, *weights);
}
