/* Hands the runs of a transfer to the kernel that moves them. */
#include "engine/base/fill.h"
#include "engine/graph/transfer/walk.h"

enum { FILLER_BYTES = 256, PREFETCHED_BYTES = 256 };

td_move_fn *td_find_mover(const td_kernels *kernels, const td_transfer *transfer) {
  td_dtype dtype = (td_dtype)transfer->dtype;
  td_scalar_op op = (td_scalar_op)transfer->op;
  if (transfer->combines && op == TD_OP_ADD && dtype == TD_F32 && !transfer->windows_overlap)
    return kernels->indexing->sum_runs;
  if (transfer->is_weighted)
    return NULL;
  if (!transfer->combines)
    return td_find_copy(kernels, dtype);
  const td_combining_kernel *row = kernels->indexing->combiners;
  while (row->run && (row->op != op || row->dtype != dtype))
    row++;
  return row->run;
}

static td_moves some_of(td_moves moves, size_t first, size_t count) {
  moves.count = count;
  moves.bag_size = 0;
  moves.to_offsets += first;
  moves.from_offsets += first;
  moves.weight_offsets += first;
  return moves;
}

/* Moves the filler in place of the source's runs. */
static void move_filler(const td_transfer *transfer, td_move_fn *mover, td_moves moves) {
  static const int32_t zeros[TD_BLOCK_RUNS];
  _Alignas(TD_ALIGNMENT) char filler[FILLER_BYTES];
  size_t size = td_dtype_size((td_dtype)transfer->dtype), left = moves.width;
  td_fill_elements(filler, td_min(left, FILLER_BYTES / size), transfer->filler, size);
  moves.from = filler;
  moves.from_offsets = zeros;
  while (left) {
    moves.width = td_min(left, FILLER_BYTES / size);
    mover(&moves);
    moves.to = (char *)moves.to + moves.width * size;
    left -= moves.width;
  }
}

/* Moves the runs in parts that lie wholly inside the source or wholly outside it. */
static void move_in_parts(const td_transfer *transfer, td_move_fn *mover, const td_moves *moves) {
  for (size_t first = 0, count; first < moves->count; first += count) {
    const int32_t *from = moves->from_offsets + first;
    bool is_outside = from[0] == TD_OUTSIDE;
    count = 1;
    while (count < moves->count - first && (from[count] == TD_OUTSIDE) == is_outside)
      count++;
    td_moves part = some_of(*moves, first, count);
    if (is_outside)
      move_filler(transfer, mover, part);
    else
      mover(&part);
  }
}

/* Asks for the start of all the runs at once. A load that misses the cache holds up the
 * instructions behind it, so the loads themselves would have only a few misses under way. */
static void prefetch_runs(const void *base, const int32_t *offsets, const td_moves *moves,
                          int64_t size) {
  size_t bytes = td_min(moves->width * (size_t)size, PREFETCHED_BYTES);
  for (size_t i = 0; i < moves->count; i++)
    for (size_t line = 0; line < bytes; line += TD_ALIGNMENT)
      __builtin_prefetch((const char *)base + offsets[i] * size + line);
}

void td_move_runs(const td_walk *walk, const td_runs *runs, const void *context) {
  const td_transfer_data *data = context;
  const td_transfer *transfer = walk->transfer;
  int64_t size = td_dtypes[transfer->dtype].size;
  td_moves moves = {.count = runs->count,
                    .width = walk->width,
                    .to = (char *)data->target + runs->bases[TD_TO] * size,
                    .from = (const char *)data->source + runs->bases[TD_FROM] * size,
                    .to_offsets = runs->offsets[TD_TO],
                    .from_offsets = runs->offsets[TD_FROM],
                    .is_to_even = runs->is_even[TD_TO],
                    .is_from_even = runs->is_even[TD_FROM],
                    .bag_size = runs->bag_size,
                    .weight_offsets = runs->offsets[TD_WEIGHTS]};
  if (transfer->is_weighted)
    moves.weights = (const float *)data->weights + runs->bases[TD_WEIGHTS];
  if (walk->is_far[TD_TO])
    prefetch_runs(moves.to, moves.to_offsets, &moves, size);
  if (walk->is_far[TD_FROM] && !runs->needs_filler)
    prefetch_runs(moves.from, moves.from_offsets, &moves, size);
  if (runs->needs_filler)
    move_in_parts(transfer, data->mover, &moves);
  else
    data->mover(&moves);
}
