#include "tests/support/amx_model.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/common.h"

typedef union {
  uint8_t u8[TD_AMX_ROW_BYTES];
  int8_t i8[TD_AMX_ROW_BYTES];
  uint16_t bf16[2 * TD_AMX_COLUMNS];
  uint32_t u32[TD_AMX_COLUMNS];
  float f32[TD_AMX_COLUMNS];
} tile_row;

static _Thread_local td_amx_config shapes; /* its palette is 0 while tiles are released */
static _Thread_local tile_row tiles[TD_AMX_TILES][TD_AMX_ROWS];

amx_fault amx_model_fault;
atomic_size_t amx_model_products;

static void require(bool condition, const char *rule) {
  if (condition)
    return;
  fprintf(stderr, "AMX was misused: %s\n", rule);
  abort();
}

/* ---- Configuring, loading and storing -------------------------------------------------------- */

void amx_model_configure(const td_amx_config *config) {
  require(shapes.palette == 0, "tiles must be released before they are configured again");
  require(config->palette == 1 && config->start_row == 0, "palette 1 must start at row 0");
  for (size_t i = 0; i < sizeof config->reserved; i++)
    require(config->reserved[i] == 0, "reserved bytes must be zero");
  for (size_t tile = 0; tile < TD_COUNT_OF(config->rows); tile++) {
    size_t rows = config->rows[tile];
    size_t bytes = config->row_bytes[tile];
    require(rows <= TD_AMX_ROWS && bytes <= TD_AMX_ROW_BYTES, "a tile is at most 16 by 64 bytes");
    require((rows == 0) == (bytes == 0), "a tile has both rows and columns, or neither");
    require(tile < TD_AMX_TILES || rows == 0, "there are eight tiles");
  }
  shapes = *config;
  memset(tiles, 0, sizeof tiles);
}

void amx_model_release(void) {
  shapes = (td_amx_config){0};
}

static void check_tile(int tile) {
  require(shapes.palette != 0, "this thread must configure its tiles first");
  require(tile >= 0 && tile < TD_AMX_TILES && shapes.rows[tile], "a tile must have a shape");
  require(shapes.row_bytes[tile] % sizeof(uint32_t) == 0, "rows must be multiples of four bytes");
}

static void check_move(int tile, const void *address, ptrdiff_t stride) {
  check_tile(tile);
  require(((uintptr_t)address | (uintptr_t)stride) % TD_AMX_ROW_BYTES == 0,
          "rows must start at cache lines");
}

void amx_model_zero(int tile) {
  check_tile(tile);
  if (amx_model_fault != AMX_CANNOT_ZERO)
    memset(tiles[tile], 0, sizeof tiles[tile]);
}

void amx_model_load(int tile, const void *from, ptrdiff_t stride) {
  check_move(tile, from, stride);
  memset(tiles[tile], 0, sizeof tiles[tile]);
  ptrdiff_t rows = shapes.rows[tile] - (amx_model_fault == AMX_DROPS_LAST_ROW);
  for (ptrdiff_t row = 0; row < rows; row++)
    memcpy(&tiles[tile][row], (const char *)from + row * stride, shapes.row_bytes[tile]);
}

void amx_model_store(int tile, void *to, ptrdiff_t stride) {
  check_move(tile, to, stride);
  for (ptrdiff_t row = 0; row < shapes.rows[tile]; row++)
    memcpy((char *)to + row * stride, &tiles[tile][row], shapes.row_bytes[tile]);
}

/* ---- Products -------------------------------------------------------------------------------- */

/* The sum for one column, from a row of inputs and `depth` rows of weights. */
typedef void add_fn(tile_row *sums, size_t column, const tile_row *inputs, const tile_row *weights,
                    size_t depth);

static inline void add_products(add_fn *add, int sums, int inputs, int weights) {
  check_tile(sums);
  check_tile(inputs);
  check_tile(weights);
  require(sums != inputs && sums != weights && inputs != weights, "a product takes three tiles");
  require(shapes.rows[sums] == shapes.rows[inputs] &&
              shapes.row_bytes[sums] == shapes.row_bytes[weights] &&
              shapes.row_bytes[inputs] == shapes.rows[weights] * sizeof(uint32_t),
          "the shapes of a product must agree");
  amx_model_products++;
  for (size_t row = 0; row < shapes.rows[sums]; row++)
    for (size_t column = 0; column < shapes.row_bytes[sums] / sizeof(uint32_t); column++)
      add(&tiles[sums][row], column, &tiles[inputs][row], tiles[weights], shapes.rows[weights]);
}

/* To the nearest f32, and to zero if that would be subnormal. A sum of two f32, or of one and a
 * product of bf16, is so short that rounding it to f64 first changes nothing. */
static double round_and_flush(double x) {
  double least_normal = (1 - 0x1p-25) * FLT_MIN; /* once it is rounded */
  return fabs(x) < least_normal ? copysign(0, x) : (float)x;
}

/* A subnormal keeps only its sign. */
static double widen(uint16_t bf16) {
  enum { SIGN = 0x8000, EXPONENT = 0x7f80 };
  uint32_t bits = (uint32_t)(bf16 & EXPONENT ? bf16 : bf16 & SIGN) << 16;
  float x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

/* Even and odd terms are summed apart, each from zero. */
static void add_bf16(tile_row *sums, size_t column, const tile_row *inputs, const tile_row *weights,
                     size_t depth) {
  size_t swap = amx_model_fault == AMX_SWAPS_PAIRS;
  double halves[2] = {0};
  for (size_t k = 0; k < depth; k++)
    for (size_t i = 0; i < 2; i++) {
      double product =
          widen(inputs->bf16[2 * k + (i ^ swap)]) * widen(weights[k].bf16[2 * column + i]);
      halves[i] = round_and_flush(halves[i] + product);
    }
  double subtotal = round_and_flush(halves[0] + halves[1]);
  sums->f32[column] = (float)round_and_flush(round_and_flush(sums->f32[column]) + subtotal);
}

static void add_bytes(tile_row *sums, size_t column, const tile_row *inputs,
                      const tile_row *weights, size_t depth) {
  bool signs_inputs = amx_model_fault == AMX_SIGNS_INPUTS;
  int32_t subtotal = 0;
  for (size_t k = 0; k < depth; k++)
    for (size_t i = 0; i < 4; i++) {
      int32_t input = signs_inputs ? inputs->i8[4 * k + i] : inputs->u8[4 * k + i];
      subtotal += input * weights[k].i8[4 * column + i];
    }
  sums->u32[column] += (uint32_t)subtotal;
}

void amx_model_add_bf16_products(int sums, int inputs, int weights) {
  add_products(add_bf16, sums, inputs, weights);
}

void amx_model_add_byte_products(int sums, int inputs, int weights) {
  add_products(add_bytes, sums, inputs, weights);
}
