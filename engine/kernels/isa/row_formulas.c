/* Softmax and the norms, each in three passes over rows that stay in the first-level cache.
 *
 * A pass ends in combining a vector's lanes, and the next one waits for that. So each pass goes
 * over a group of rows, whose waits then overlap. The order of a sum depends on the row's length
 * alone. */
#include "engine/kernels/isa/sweep.h"

#include <float.h>

#include "engine/kernels/isa/reduction_exports.h"
#include "engine/kernels/isa/simd_round_bf16.h"

/* A turn of a loop takes four vectors. A sum longer than a block is the sum of its two halves. */
enum { VECTORS = 4, TURN = VECTORS * TD_LANES, BLOCK = 16 * TURN, FLOATS_PER_LINE = 16 };

enum { MOST_IN_GROUP = 8 }; /* rows */

#define FOR_EACH_VECTOR(i) TD_UNROLL for (size_t i = 0; (i) < VECTORS; (i)++)

TD_INLINE td_vec load_or(const float *from, size_t count, float filler) {
  td_mask is_present = (td_mask){TD_LANE_NUMBERS} < (int32_t)count;
  return td_select(is_present, td_load_n(from, count), td_splat(filler));
}

/* Gives every lane the combination of them all. */
TD_INLINE td_vec across_lanes(td_vec x, td_vec (*op)(td_vec, td_vec)) {
  TD_UNROLL
  for (size_t width = TD_LANES; width > 1; width /= 2)
    x = op(td_zip_low(x, x), td_zip_high(x, x));
  return x;
}

TD_INLINE td_vec add_in_pairs(const td_vec terms[VECTORS]) {
  return (terms[0] + terms[1]) + (terms[2] + terms[3]);
}

static size_t first_half(size_t count) {
  return td_round_up(count / 2, BLOCK);
}

static size_t rows_in_group(size_t columns) {
  return td_max(td_min(TD_ROW_WORK / td_round_up(columns, TD_LANES), MOST_IN_GROUP), 1);
}

/* ---- Softmax --------------------------------------------------------------------------------- */

/* e^x for x <= 0, within 2 units in the last place, unless that is subnormal.
 *
 * With x = n ln 2 + r for n in eighths, a table has 2^n and a cubic is enough for e^r. Each entry
 * of the table is less its own index, which comes back when n is added to the exponent. */
TD_INLINE td_vec exp_up_to_one(td_vec x) {
  enum { INDEX = 1 << 20 };
  static const uint32_t powers[] = {0x3f800000,
                                    0x3f8b95c2 - INDEX,
                                    0x3f9837f0 - 2 * INDEX,
                                    0x3fa5fed7 - 3 * INDEX,
                                    0x3fb504f3 - 4 * INDEX,
                                    0x3fc5672a - 5 * INDEX,
                                    0x3fd744fd - 6 * INDEX,
                                    0x3feac0c7 - 7 * INDEX};
  x = td_at_least(td_splat(-88.03F), x); /* where n is -127, and 2^n comes out as 0 */
  td_vec shifted = td_fma(x, td_splat(1.44269504F), td_splat(TD_SHIFTER / 8));
  td_vec n = shifted - TD_SHIFTER / 8;
  td_vec r = td_fma(n, td_splat(2.12194440e-4F), td_fma(n, td_splat(-0.693359375F), x));
  td_vec power = (td_vec)(td_look_up_8(powers, (td_bits)shifted) + (td_bits)shifted * INDEX);
  /* A correction that was rounded apart would be flushed before the result is. */
#ifdef TD_HAS_FMA
  return td_fma(power, r * TD_POLYNOMIAL(r, 0.166681081F, 0.50006485F, 1), power);
#else
  return power * TD_POLYNOMIAL(r, 0.166681081F, 0.50006485F, 1, 1);
#endif
}

/* It passes over a NaN, which will spoil the row's sum anyway. */
TD_INLINE td_vec largest_number(const float *in, size_t count) {
  td_vec largest[VECTORS];
  FOR_EACH_VECTOR(i) largest[i] = td_splat(-INFINITY);
  size_t at = 0;
  for (; at + TURN <= count; at += TURN)
    FOR_EACH_VECTOR(i) largest[i] = td_at_least(td_load(in + at + i * TD_LANES), largest[i]);
  for (; at < count; at += TD_LANES)
    largest[0] = td_at_least(load_or(in + at, td_min(count - at, TD_LANES), -INFINITY), largest[0]);
  return across_lanes(
      td_at_least(td_at_least(largest[0], largest[1]), td_at_least(largest[2], largest[3])),
      td_at_least);
}

typedef struct {
  const float *in;
  float *exps; /* with room for whole vectors */
  td_vec largest;
  /* This pass waits for arithmetic and the other two for memory, so it fetches for them. */
  const float *next_in;
  const char *out;
  size_t out_size; /* of an element */
} softmax_row;

TD_INLINE td_vec sum_exps(softmax_row row, size_t at, size_t end) {
  td_vec sum = {0};
  for (; at + TURN <= end; at += TURN) {
    td_vec exps[VECTORS];
    FOR_EACH_VECTOR(i) exps[i] = exp_up_to_one(td_load(row.in + at + i * TD_LANES) - row.largest);
    FOR_EACH_VECTOR(i) td_store(row.exps + at + i * TD_LANES, exps[i]);
    sum += add_in_pairs(exps);
    TD_UNROLL
    for (size_t i = 0; i < TURN; i += FLOATS_PER_LINE) {
      __builtin_prefetch(row.next_in + at + i);
      __builtin_prefetch(row.out + (at + i) * row.out_size);
    }
  }
  for (; at < end; at += TD_LANES) {
    td_vec x = load_or(row.in + at, td_min(end - at, TD_LANES), -INFINITY);
    td_vec exps = exp_up_to_one(x - row.largest);
    td_store(row.exps + at, exps);
    sum += exps;
  }
  return sum;
}

static td_vec sum_exps_by_halves(const softmax_row *row, size_t at, size_t end) {
  if (end - at <= BLOCK)
    return sum_exps(*row, at, end);
  size_t middle = at + first_half(end - at);
  return sum_exps_by_halves(row, at, middle) + sum_exps_by_halves(row, middle, end);
}

TD_INLINE void store_scaled(float *out, const float *in, size_t count, td_vec factor) {
  size_t at = 0;
  for (; at + TURN <= count; at += TURN)
    FOR_EACH_VECTOR(i) td_store(out + at + i * TD_LANES, td_load(in + at + i * TD_LANES) * factor);
  for (; at < count; at += TD_LANES)
    td_store_n(out + at, td_load(in + at) * factor, td_min(count - at, TD_LANES));
}

static void softmax_of_group(const td_row_call *call, size_t first, size_t count) {
  const td_block_call *block = &call->block;
  size_t columns = block->columns, work_stride = td_round_up(columns, TD_LANES);
  td_vec largest[MOST_IN_GROUP], factors[MOST_IN_GROUP];
  for (size_t i = 0; i < count; i++) {
    largest[i] = largest_number(td_input_row(block, 0, first + i), columns);
    if (call->formula.zeroes_masked_rows)
      largest[i] = td_at_least(td_splat(-FLT_MAX), largest[i]);
  }
  for (size_t i = 0; i < count; i++) {
    softmax_row row = {.in = td_input_row(block, 0, first + i),
                       .exps = call->work + i * work_stride,
                       .largest = largest[i],
                       .next_in = td_input_row(block, 0, first + count + i),
                       .out = td_output_row(block, first + i),
                       .out_size = call->formula.gives_bf16 ? sizeof(td_bf16_bits) : sizeof(float)};
    td_vec sums =
        columns <= BLOCK ? sum_exps(row, 0, columns) : sum_exps_by_halves(&row, 0, columns);
    /* Only a masked row's sum is below 1, and its zeros stay zeros. */
    factors[i] = 1.0F / td_at_least(td_splat(1), across_lanes(sums, td_add));
  }
  for (size_t i = 0; i < count; i++) {
    const float *exps = call->work + i * work_stride;
    td_vec factor = factors[i];
    if (call->formula.gives_bf16)
      td_store_row_as_bf16(td_output_row(block, first + i), exps, columns, &factor);
    else
      store_scaled(td_output_row(block, first + i), exps, columns, factor);
  }
}

void TD_PER_ISA(td_softmax_rows)(const td_row_call *call) {
  size_t rows = call->block.rows, group = rows_in_group(call->block.columns);
  for (size_t first = 0; first < rows; first += group)
    softmax_of_group(call, first, td_min(rows - first, group));
}

/* ---- Layer norm and RMS norm ----------------------------------------------------------------- */

/* Of the elements if centre is NULL, and else of the squares of their distances from it. */
TD_INLINE td_vec sum_moments(const float *in, size_t count, const td_vec *centre) {
  td_vec sums[VECTORS] = {0};
  size_t at = 0;
  for (; at + TURN <= count; at += TURN)
    FOR_EACH_VECTOR(i) {
      td_vec x = td_load(in + at + i * TD_LANES);
      sums[i] = centre ? td_fma(x - *centre, x - *centre, sums[i]) : sums[i] + x;
    }
  td_vec sum = add_in_pairs(sums);
  for (; at < count; at += TD_LANES) {
    td_vec x = load_or(in + at, td_min(count - at, TD_LANES), centre ? (*centre)[0] : 0);
    sum = centre ? td_fma(x - *centre, x - *centre, sum) : sum + x;
  }
  return sum;
}

static td_vec sum_moments_by_halves(const float *in, size_t count, const td_vec *centre) {
  if (count <= BLOCK)
    return sum_moments(in, count, centre);
  size_t half = first_half(count);
  return sum_moments_by_halves(in, half, centre) +
         sum_moments_by_halves(in + half, count - half, centre);
}

TD_INLINE td_vec find_moment(const float *in, size_t count, const td_vec *centre) {
  td_vec sums =
      count <= BLOCK ? sum_moments(in, count, centre) : sum_moments_by_halves(in, count, centre);
  return across_lanes(sums, td_add) / (float)count;
}

typedef struct {
  const float *in, *gain, *bias;
  td_vec mean, factor;
} norm_row;

TD_INLINE td_vec normalise(norm_row row, size_t at, size_t count) {
  td_vec x = (td_load_n(row.in + at, count) - row.mean) * row.factor;
  if (row.gain)
    x *= td_load_n(row.gain + at, count);
  return row.bias ? x + td_load_n(row.bias + at, count) : x;
}

TD_INLINE td_vec find_variance(const td_row_call *call, const float *in, td_vec mean) {
  size_t columns = call->block.columns;
  if (!call->formula.subtracts_squared_mean)
    return find_moment(in, columns, &mean);
  td_vec zero = td_splat(0);
  return td_at_least(zero, find_moment(in, columns, &zero) - mean * mean);
}

static void norm_of_group(const td_row_call *call, size_t first, size_t count) {
  const td_block_call *block = &call->block;
  size_t columns = block->columns, in_whole_vectors = columns - columns % TD_LANES;
  td_vec means[MOST_IN_GROUP], factors[MOST_IN_GROUP];
  for (size_t i = 0; i < count; i++) {
    const float *in = td_input_row(block, 0, first + i);
    means[i] = call->formula.subtracts_mean ? find_moment(in, columns, NULL) : td_splat(0);
  }
  for (size_t i = 0; i < count; i++) {
    td_vec variance = find_variance(call, td_input_row(block, 0, first + i), means[i]);
    factors[i] = td_splat(1 / sqrtf(variance[0] + call->formula.epsilon));
  }
  for (size_t i = 0; i < count; i++) {
    norm_row row = {.in = td_input_row(block, 0, first + i),
                    .gain = call->formula.has_gain ? td_input_row(block, 1, first + i) : NULL,
                    .bias = call->formula.has_bias ? td_input_row(block, 2, first + i) : NULL,
                    .mean = means[i],
                    .factor = factors[i]};
    const float *next_in = td_input_row(block, 0, first + count + i);
    float *out = td_output_row(block, first + i);
    for (size_t at = 0; at < in_whole_vectors; at += TD_LANES) {
      td_store(out + at, normalise(row, at, TD_LANES));
      __builtin_prefetch(next_in + at);
    }
    size_t rest = columns - in_whole_vectors;
    if (rest)
      td_store_n(out + in_whole_vectors, normalise(row, in_whole_vectors, rest), rest);
  }
}

void TD_PER_ISA(td_normalise_rows)(const td_row_call *call) {
  size_t rows = call->block.rows, group = rows_in_group(call->block.columns);
  for (size_t first = 0; first < rows; first += group)
    norm_of_group(call, first, td_min(rows - first, group));
}
