/* Bringing a block of a strided value into the form that the kernels take. */
#include "engine/base/fill.h"
#include "engine/runtime/steps/map.h"

/* The block's part of a load, as a copy into a register that is laid out as the map has them. */
static td_matrix_copy describe_load(const td_map_block *block, const td_map_instruction *load) {
  const td_map *map = block->map;
  td_matrix_copy copy = {.rows = block->region.rows,
                         .columns = load->per_row ? 1 : block->region.columns,
                         .element_size = load->element_size,
                         .from_row = load->strides[map->rank - 2],
                         .from_column = load->strides[map->rank - 1]};
  bool by_columns = map->layout == TD_BY_COLUMNS;
  copy.to_row = by_columns ? 1 : (ptrdiff_t)copy.columns;
  copy.to_column = by_columns ? (ptrdiff_t)copy.rows : 1;
  return copy;
}

/* Where the block's part of a load starts, or the part from a later row on. */
static const char *find_start(const td_map_block *block, const td_map_instruction *load,
                              size_t later) {
  const td_map *map = block->map;
  ptrdiff_t offset =
      later ? td_offset_of(block->region.first_row + later, map->rank - 1, map->dims, load->strides)
            : td_offset_of(block->outer, map->rank - 2, map->dims, load->strides) +
                  (ptrdiff_t)block->row * load->strides[map->rank - 2];
  offset += load->offset + (ptrdiff_t)block->region.first_column * load->strides[map->rank - 1];
  return td_address(block->frame, load->buffer, block->region.request) +
         offset * (ptrdiff_t)load->element_size;
}

/* Rows that are a period apart are evenly spaced, so each such set is one matrix. */
static void gather_by_periods(const td_map_block *block, const td_map_instruction *load,
                              td_matrix_copy copy, char *space) {
  const td_map *map = block->map;
  size_t rows = copy.rows, row_bytes = (size_t)copy.to_row * copy.element_size;
  copy.from_row = load->strides[map->long_axis];
  copy.to_row *= (ptrdiff_t)map->period;
  bool repeats = copy.from_row == 0 && map->layout != TD_BY_COLUMNS;
  for (size_t row = 0; row < td_min(rows, map->period); row++) {
    copy.rows = repeats ? 1 : td_divide_up(rows - row, map->period);
    td_copy_matrix(map->kernels, &copy, space + row * row_bytes, find_start(block, load, row));
  }
  if (repeats)
    td_repeat_start(space, map->period * row_bytes, rows * row_bytes);
}

static bool is_dense_or_splat(ptrdiff_t stride) {
  return stride == 0 || stride == 1;
}

static td_block_input load_by_columns(const td_map *map, td_matrix_copy copy, const char *first,
                                      void *space) {
  ptrdiff_t size = (ptrdiff_t)copy.element_size;
  if (is_dense_or_splat(copy.from_row))
    return (td_block_input){first, copy.from_column * size, copy.from_row == 0};
  size_t columns = copy.from_column == 0 ? 1 : copy.columns;
  td_copy_matrix(map->kernels,
                 &(td_matrix_copy){columns, copy.rows, copy.element_size, copy.to_column, 1,
                                   copy.from_column, copy.from_row},
                 space, first);
  return (td_block_input){space, columns > 1 ? copy.to_column * size : 0, false};
}

static bool can_read_in_place(const td_map *map, const td_map_instruction *load,
                              const td_matrix_copy *copy) {
  if (load->per_row)
    return is_dense_or_splat(copy->from_row);
  return is_dense_or_splat(copy->from_column) &&
         (map->layout != TD_FLAT || copy->from_row == copy->from_column * copy->to_row);
}

td_block_input td_load_block(const td_map_block *block, const td_map_instruction *load,
                             void *space) {
  const td_map *map = block->map;
  td_matrix_copy copy = describe_load(block, load);
  ptrdiff_t size = (ptrdiff_t)copy.element_size;
  const char *first = find_start(block, load, 0);
  if (load->is_periodic) {
    gather_by_periods(block, load, copy, space);
    if (map->layout == TD_BY_COLUMNS)
      return (td_block_input){space, load->per_row ? 0 : copy.to_column * size, false};
  } else if (map->layout == TD_BY_COLUMNS) {
    return load_by_columns(map, copy, first, space);
  } else if (can_read_in_place(map, load, &copy)) {
    return (td_block_input){first, copy.from_row * size, copy.from_column == 0};
  } else {
    td_copy_matrix(map->kernels, &copy, space, first);
  }
  return (td_block_input){space, copy.to_row * size, load->per_row};
}
