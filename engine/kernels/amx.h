/* Intel's Advanced Matrix Extensions: eight tile registers, and an instruction that adds the
 * product of two tiles to a third.
 *
 * A tile is 16 rows of 64 bytes. One of sums has 16 columns of f32 or i32. One of inputs has 32
 * bf16 or 64 bytes of each row. In one of weights, each four bytes are neighbouring terms of a
 * column, just as they are packed for the vector kernels.
 */
#ifndef TD_KERNELS_AMX_H
#define TD_KERNELS_AMX_H

#include "engine/kernels/product_method.h"

enum {
  TD_AMX_TILES = 8,
  TD_AMX_ROWS = 16,
  TD_AMX_ROW_BYTES = 64,
  TD_AMX_TILE_BYTES = TD_AMX_ROWS * TD_AMX_ROW_BYTES,
  TD_AMX_COLUMNS = TD_AMX_ROW_BYTES / sizeof(uint32_t),
  TD_AMX_STRIP_ROWS = 2 * TD_AMX_ROWS, /* which the kernel takes at once */
  TD_AMX_PANEL_WIDTH = 4 * TD_AMX_COLUMNS,
};

/* The geometry of a product method on AMX. */
#define TD_AMX_GEOMETRY(input_type)                                  \
  .tile_rows = TD_AMX_STRIP_ROWS, .panel_width = TD_AMX_PANEL_WIDTH, \
  .column_step = TD_AMX_COLUMNS, .depth_step = sizeof(uint32_t) / sizeof(input_type)

/* What ldtilecfg reads. It faults unless all that is reserved or unused is zero. */
typedef struct {
  uint8_t palette;
  uint8_t start_row; /* where an interrupted load or store goes on */
  uint8_t reserved[14];
  uint16_t row_bytes[16];
  uint8_t rows[16];
} td_amx_config;

_Static_assert(sizeof(td_amx_config) == 64, "ldtilecfg reads 64 bytes");

/* Tries each method of a table that runs on a matrix unit, whether or not it says that it is
 * usable, on a small product with ragged edges. Returns whether they all agree with plain C. It
 * allocates nothing, and takes about a millisecond. */
bool td_amx_methods_work(const td_product_method *methods);

#endif
