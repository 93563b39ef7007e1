/* The table of product methods. */
#include <pthread.h>

#include "engine/kernels/cpu.h"
#include "engine/kernels/isa/amx_exports.h"
#include "engine/kernels/isa/product_exports.h"
#include "engine/kernels/isa/simd.h"

#ifdef TD_HAS_AMX
static bool amx_works;

static void try_amx(void) {
  amx_works = td_cpu_enable_amx() && td_amx_methods_work(TD_PER_ISA(td_product_methods));
}

/* A process that never has a product for AMX never asks Linux for it. */
static bool has_amx(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, try_amx);
  return amx_works;
}
#endif

/* What the products of small integers need and cost. Only x86 has instructions made for them. */
#if defined(TD_ISA_AVX512)
#define FOR_I16 .cost = 0.75
#define FOR_BYTES .is_usable = td_cpu_has_vnni, .cost = 0.25
#elif defined(TD_ISA_AVX2)
#define FOR_I16 .cost = 0.75
#define FOR_BYTES .is_usable = td_cpu_has_avx_vnni, .cost = 0.25
#else
#define FOR_I16 .cost = 2
#define FOR_BYTES .cost = 4
#endif

/* The geometry of the kernels that tile.h makes. */
#define VECTOR_TILES(input_type, sum_type)                                \
  .tile_rows = TD_REGISTER_ROWS,                                          \
  .panel_width = TD_PANEL_VECTORS * (TD_VECTOR_BYTES / sizeof(sum_type)), \
  .column_step = TD_VECTOR_BYTES / sizeof(sum_type),                      \
  .depth_step = sizeof(sum_type) / sizeof(input_type)

/* clang-format off */
/* A depth step is one instruction, so the parts of these sums have as many steps for any type. */
#define SUMS_IN_F32(step)                                               \
  {.subtotal_terms = 128 * (step), .thin_subtotal_terms = 32 * (step),  \
   .block_terms = 640 * (step), .blocks_per_carry = 16, .carry = TD_PER_ISA(td_carry_sums_f32)}

/* Each instruction makes a subtotal, and a block adds up 40 of them. */
#define SUMS_ON_AMX                                 \
  {.subtotal_terms = 32, .thin_subtotal_terms = 32, \
   .block_terms = 40 * 32, .blocks_per_carry = 16, .carry = TD_PER_ISA(td_carry_sums_f32)}

/* A block of codes is so small that starting it would otherwise count. */
#define SUMS_BY_GROUPS                                                          \
  {.subtotal_terms = TD_CODE_SUBTOTAL, .thin_subtotal_terms = TD_CODE_SUBTOTAL, \
   .block_terms = 2048, .blocks_per_carry = 8, .carry = TD_PER_ISA(td_carry_sums_f32)}

/* A program asks for f64 to have the last digits too, so these are short, and soon carried. */
#define SUMS_IN_F64                                 \
  {.subtotal_terms = 16, .thin_subtotal_terms = 16, \
   .block_terms = 512, .blocks_per_carry = 2, .carry = TD_PER_ISA(td_carry_sums_f64)}

/* A complex term adds two products to each part of its sum, so these have half as many terms. */
#define SUMS_IN_C64                                 \
  {.subtotal_terms = 64, .thin_subtotal_terms = 16, \
   .block_terms = 320, .blocks_per_carry = 16, .carry = TD_PER_ISA(td_carry_sums_c64)}

#define SUMS_IN_C128                              \
  {.subtotal_terms = 8, .thin_subtotal_terms = 8, \
   .block_terms = 256, .blocks_per_carry = 2, .carry = TD_PER_ISA(td_carry_sums_c128)}

/* These are cut into blocks only for the cache's sake. */
#define EXACT_SUMS(step) \
  {.subtotal_terms = 640 * (step), .thin_subtotal_terms = 640 * (step), .block_terms = 640 * (step)}

const td_product_method TD_PER_ISA(td_product_methods)[] = {
    {"f32", TD_F32, TD_F32, TD_F32, VECTOR_TILES(float, float),
     .summation = SUMS_IN_F32(1), .cost = 1,
     .pack = TD_PER_ISA(td_pack_32), .unpack = TD_PER_ISA(td_unpack_32),
     .multiply = TD_PER_ISA(td_multiply_f32), .stream = TD_PER_ISA(td_stream_f32)},

    {"f32 on f16 weights", TD_F32, TD_F16, TD_F32, VECTOR_TILES(float, float),
     .summation = SUMS_IN_F32(1), .cost = 1,
     .pack = TD_PER_ISA(td_pack_16), .unpack = TD_PER_ISA(td_unpack_16),
     .widen = TD_PER_ISA(td_widen_f16), .multiply = TD_PER_ISA(td_multiply_f32),
     .stream = TD_PER_ISA(td_stream_f16)},

    {"f32 on bf16 weights", TD_F32, TD_BF16, TD_F32, VECTOR_TILES(float, float),
     .summation = SUMS_IN_F32(1), .cost = 1,
     .pack = TD_PER_ISA(td_pack_16), .unpack = TD_PER_ISA(td_unpack_16),
     .widen = TD_PER_ISA(td_widen_bf16), .multiply = TD_PER_ISA(td_multiply_f32),
     .stream = TD_PER_ISA(td_stream_bf16)},

    {"f32 on codes", TD_F32, TD_I8, TD_F32, VECTOR_TILES(float, float), .takes_codes = true,
     .summation = SUMS_IN_F32(1), .cost = 1,
     .widen = TD_PER_ISA(td_widen_codes), .multiply = TD_PER_ISA(td_multiply_f32),
     .widen_column = TD_PER_ISA(td_widen_column)},

    {"few rows on codes", TD_F32, TD_I8, TD_F32, VECTOR_TILES(float, float), .takes_codes = true,
     .most_rows = 12, .summation = SUMS_BY_GROUPS, .cost = 0.5,
     .widen = TD_PER_ISA(td_widen_codes), .multiply = TD_PER_ISA(td_multiply_f32),
     .stream = TD_PER_ISA(td_stream_codes)},

    {"f64", TD_F64, TD_F64, TD_F64, VECTOR_TILES(double, double),
     .summation = SUMS_IN_F64, .cost = 2,
     .pack = TD_PER_ISA(td_pack_64), .unpack = TD_PER_ISA(td_unpack_64),
     .multiply = TD_PER_ISA(td_multiply_f64)},

    {"complex64", TD_C64, TD_C64, TD_C64, VECTOR_TILES(float _Complex, float _Complex),
     .summation = SUMS_IN_C64, .cost = 4,
     .pack = TD_PER_ISA(td_pack_64), .unpack = TD_PER_ISA(td_unpack_64),
     .multiply = TD_PER_ISA(td_multiply_c64)},

    {"complex128", TD_C128, TD_C128, TD_C128, VECTOR_TILES(double _Complex, double _Complex),
     .summation = SUMS_IN_C128, .cost = 8,
     .pack = TD_PER_ISA(td_pack_128), .unpack = TD_PER_ISA(td_unpack_128),
     .multiply = TD_PER_ISA(td_multiply_c128)},

    {"i32", TD_I32, TD_I32, TD_I32, VECTOR_TILES(int32_t, int32_t),
     .summation = EXACT_SUMS(1), .cost = 2,
     .pack = TD_PER_ISA(td_pack_32), .unpack = TD_PER_ISA(td_unpack_32),
     .multiply = TD_PER_ISA(td_multiply_i32)},

    {"i64", TD_I64, TD_I64, TD_I64, VECTOR_TILES(int64_t, int64_t),
     .summation = EXACT_SUMS(1), .cost = 6,
     .pack = TD_PER_ISA(td_pack_64), .unpack = TD_PER_ISA(td_unpack_64),
     .multiply = TD_PER_ISA(td_multiply_i64)},

#ifdef TD_HAS_BF16_PRODUCTS
    {"bf16 pairs", TD_BF16, TD_BF16, TD_F32, VECTOR_TILES(td_bf16_bits, float),
     .summation = SUMS_IN_F32(2), .is_usable = td_cpu_has_fast_bf16, .cost = 0.5,
     .pack = TD_PER_ISA(td_pack_pairs), .unpack = TD_PER_ISA(td_unpack_pairs),
     .multiply = TD_PER_ISA(td_multiply_bf16)},
#endif

    {"i16 pairs", TD_I16, TD_I16, TD_I32, VECTOR_TILES(int16_t, int32_t),
     .summation = EXACT_SUMS(2), FOR_I16,
     .pack = TD_PER_ISA(td_pack_pairs), .unpack = TD_PER_ISA(td_unpack_pairs),
     .multiply = TD_PER_ISA(td_multiply_i16)},

#ifdef TD_HAS_BYTE_PRODUCTS
    {"four bytes", TD_U8, TD_I8, TD_I32, VECTOR_TILES(uint8_t, int32_t),
     .summation = EXACT_SUMS(4), FOR_BYTES,
     .pack = TD_PER_ISA(td_pack_bytes), .unpack = TD_PER_ISA(td_unpack_bytes),
     .multiply = TD_PER_ISA(td_multiply_bytes)},
#endif

#ifdef TD_HAS_AMX
    /* Their costs are twice those of the unit's peak, since operands come from the second-level
     * cache. They stand last, so that Linux is asked for AMX only if it would be the quickest. */
    {"bf16 on AMX", TD_BF16, TD_BF16, TD_F32, TD_AMX_GEOMETRY(td_bf16_bits),
     .summation = SUMS_ON_AMX, .is_usable = has_amx, .cost = 0.125,
     .pack = TD_PER_ISA(td_pack_pairs), .unpack = TD_PER_ISA(td_unpack_pairs),
     .multiply = TD_PER_ISA(td_multiply_amx_bf16), .unit = &TD_PER_ISA(td_amx_for_bf16)},

    {"bytes on AMX", TD_U8, TD_I8, TD_I32, TD_AMX_GEOMETRY(uint8_t),
     .summation = EXACT_SUMS(4), .is_usable = has_amx, .cost = 0.0625,
     .pack = TD_PER_ISA(td_pack_bytes), .unpack = TD_PER_ISA(td_unpack_bytes),
     .multiply = TD_PER_ISA(td_multiply_amx_bytes), .unit = &TD_PER_ISA(td_amx_for_bytes)},
#endif

    {.name = NULL},
};
/* clang-format on */
