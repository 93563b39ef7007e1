/* A block's loads all come at its start and its stores at its end, and the CPU does not fetch far
 * enough ahead to hide main memory behind the arithmetic between them. So a program on values too
 * large for the caches fetches its next block itself, a share with each instruction. */
#include "engine/runtime/steps/map.h"

enum { FEWEST_BYTES = 12 << 20 }; /* of all its values; below that, fetching only adds work */

/* Whether a load reads its elements in order. */
static bool is_streamed(const td_map *map, const td_map_instruction *load) {
  int64_t stride = 1;
  for (int axis = map->rank - 1; axis >= 0; axis--) {
    if (map->dims[axis] > 1 && load->strides[axis] != stride)
      return false;
    stride *= map->dims[axis];
  }
  return true;
}

bool td_choose_streams(td_map *map, td_arena *arena, td_error *err) {
  for (size_t i = 0; map->bytes >= FEWEST_BYTES && i < map->program.count; i++) {
    const td_map_instruction *each = &map->program.items[i];
    td_map_stream stream = {each->buffer ? each->buffer : each->out, each->element_size,
                            (size_t)each->offset};
    bool is_stream = stream.buffer && !each->per_row && (!each->buffer || is_streamed(map, each));
    if (is_stream && !TD_PUSH(arena, &map->streams, stream, err))
      return false;
  }
  return true;
}

void td_prefetch_share(const td_map_block *block, size_t instruction) {
  const td_map *map = block->map;
  size_t count = block->region.rows * block->region.columns;
  size_t share = td_divide_up(count, map->program.count);
  size_t first = block->region.first_row * map->columns + block->region.first_column + count +
                 instruction * share;
  if (first + share > map->rows * map->columns)
    return;
  for (size_t i = 0; i < map->streams.count; i++) {
    const td_map_stream *stream = &map->streams.items[i];
    const char *start = td_address(block->frame, stream->buffer, block->region.request) +
                        (stream->offset + first) * stream->element_size;
    for (size_t at = 0; at < share * stream->element_size; at += TD_ALIGNMENT)
      __builtin_prefetch(start + at, 0, 2);
  }
}
