/* Making AMX ready for a product: configuring its tiles, and finding or packing its inputs.
 *
 * A tile's rows must lie at one stride. Most do as they are: those of a matrix, and a convolution's
 * pixels between the ends of a line. Copying a tile takes about as long as multiplying it by a
 * panel, so only the others are copied.
 */
#include "engine/base/common.h"
#include "engine/kernels/isa/amx_exports.h"
#include "engine/kernels/isa/simd.h"

#ifdef TD_HAS_AMX

#define FOR_EVERY_TILE(x) x, x, x, x, x, x, x, x

/* Every tile is whole, even at a matrix's edge: a change of shape is slow, and clears all tiles. */
static void acquire(void) {
  static const td_amx_config whole_tiles = {.palette = 1,
                                            .row_bytes = {FOR_EVERY_TILE(TD_AMX_ROW_BYTES)},
                                            .rows = {FOR_EVERY_TILE(TD_AMX_ROWS)}};
  TD_AMX_CONFIGURE(&whole_tiles);
}

/* Until this, each switch of threads would save 8 KiB of tiles. */
static void release(void) {
  TD_AMX_RELEASE();
}

/* ---- Inputs ---------------------------------------------------------------------------------- */

/* Lengths and offsets are in bytes from here on, so that one copy of the code serves both types. */
typedef struct {
  const td_panel_call *panel;
  size_t offset, depth;
  td_tile_source *next_source;
  char *next_copy;
} input_packer;

static size_t count_tiles(size_t rows, size_t length) {
  return td_divide_up(rows, TD_AMX_ROWS) * td_divide_up(length, TD_AMX_ROW_BYTES);
}

static size_t size_of_sources(size_t tiles) {
  return td_round_up(tiles * sizeof(td_tile_source), TD_AMX_ROW_BYTES);
}

static size_t packed_size(size_t rows, size_t length) {
  size_t tiles = count_tiles(rows, length);
  return size_of_sources(tiles) + tiles * TD_AMX_TILE_BYTES;
}

/* A row that straddles two cache lines would take twice as long to load, for every panel. */
static bool is_aligned(uintptr_t bytes) {
  return bytes % TD_AMX_ROW_BYTES == 0;
}

static uintptr_t gap_after(const void *const *row) {
  return (uintptr_t)row[1] - (uintptr_t)row[0];
}

static bool have_aligned_stride(const void *const rows[TD_AMX_ROWS]) {
  uintptr_t differences = 0;
  for (size_t row = 1; row + 1 < TD_AMX_ROWS; row++)
    differences |= gap_after(rows + row) ^ gap_after(rows);
  return !differences && is_aligned(gap_after(rows));
}

/* Copies up to a tile's width from each row. */
TD_INLINE void copy_columns(char *to, const void *const *rows, size_t count, size_t offset,
                            size_t length) {
  for (size_t done = 0; done < length; done += TD_VECTOR_BYTES) {
    size_t lanes = td_min(length - done, TD_VECTOR_BYTES) / sizeof(float);
#pragma GCC unroll 4
    for (size_t row = 0; row < count; row++)
      td_store_n(to + row * TD_AMX_ROW_BYTES + done,
                 td_load_n((const char *)rows[row] + offset + done, lanes), lanes);
  }
}

static char *start_copy(input_packer *packer, bool will_be_filled) {
  char *copy = packer->next_copy;
  packer->next_copy += TD_AMX_TILE_BYTES;
  *packer->next_source++ = (td_tile_source){copy, TD_AMX_ROW_BYTES};
  for (size_t at = 0; !will_be_filled && at < TD_AMX_TILE_BYTES; at += TD_VECTOR_BYTES)
    td_store(copy + at, td_splat(0));
  return copy;
}

/* Makes the tiles of up to 16 rows. Taps follow one another without a gap, as their weights do, so
 * a tile may be put together from several. */
static void pack_rows(input_packer *packer, size_t first_row, size_t count) {
  const td_panel_call *panel = packer->panel;
  bool is_whole = count == TD_AMX_ROWS;
  size_t total = panel->taps * packer->depth;
  size_t done = 0;
  char *copy = NULL;
  for (size_t tap = 0; tap < panel->taps; tap++) {
    const void *const *rows = panel->inputs + tap * panel->tap_stride + first_row;
    bool has_stride = is_whole && packer->depth >= TD_AMX_ROW_BYTES && have_aligned_stride(rows);
    for (size_t at = packer->offset, end = at + packer->depth; at < end;) {
      size_t filled = done % TD_AMX_ROW_BYTES;
      size_t length = td_min(end - at, TD_AMX_ROW_BYTES - filled);
      const char *first = (const char *)rows[0] + at;
      if (has_stride && length == TD_AMX_ROW_BYTES && is_aligned((uintptr_t)first)) {
        *packer->next_source++ = (td_tile_source){first, (ptrdiff_t)gap_after(rows)};
      } else {
        if (filled == 0)
          copy = start_copy(packer, is_whole && total - done >= TD_AMX_ROW_BYTES);
        copy_columns(copy + filled, rows, count, at, length);
      }
      at += length;
      done += length;
    }
  }
}

static void pack_inputs(void *packed, const td_panel_call *panel, size_t element_size) {
  size_t depth = panel->depth * element_size;
  size_t tiles = count_tiles(panel->rows, panel->taps * depth);
  input_packer packer = {.panel = panel,
                         .offset = panel->input_offset * element_size,
                         .depth = depth,
                         .next_source = packed,
                         .next_copy = (char *)packed + size_of_sources(tiles)};
  for (size_t row = 0; row < panel->rows; row += TD_AMX_ROWS)
    pack_rows(&packer, row, td_min(panel->rows - row, TD_AMX_ROWS));
}

/* ---- The unit, for each type ----------------------------------------------------------------- */

static void pack_bf16(void *packed, const td_panel_call *panel) {
  pack_inputs(packed, panel, sizeof(td_bf16_bits));
}

static void pack_bytes(void *packed, const td_panel_call *panel) {
  pack_inputs(packed, panel, sizeof(uint8_t));
}

static size_t packed_bf16_size(size_t rows, size_t terms) {
  return packed_size(rows, terms * sizeof(td_bf16_bits));
}

const td_matrix_unit TD_PER_ISA(td_amx_for_bf16) = {acquire, release, pack_bf16, packed_bf16_size};
const td_matrix_unit TD_PER_ISA(td_amx_for_bytes) = {acquire, release, pack_bytes, packed_size};

#endif
