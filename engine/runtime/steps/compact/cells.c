/* Where the elements of small values lie, and bringing them together. */
#include <string.h>

#include "engine/runtime/steps/compact/compact.h"

/* With more moves than this, one instruction that follows a table is faster. */
enum { MOST_MOVES = 8 };

td_cells *td_new_cells(td_planner *planner, td_dtype dtype, size_t count) {
  td_cells *value = TD_NEW(&planner->temporary, td_cells, 1, planner->err);
  td_cell *cells = TD_NEW(&planner->temporary, td_cell, count, planner->err);
  if (!value || !cells)
    return NULL;
  *value = (td_cells){.dtype = dtype, .count = count, .cells = cells};
  return value;
}

td_cell td_assign_register(td_planner *planner, td_cells *value, size_t first, size_t count) {
  size_t size = td_dtype_size(value->dtype);
  td_cell start = {td_plan_register(planner, count * size), 0};
  if (start.buffer)
    start.buffer->is_movable = true;
  for (size_t i = 0; i < count; i++)
    value->cells[first + i] = td_cell_after(start, i * size);
  return start;
}

td_cells td_some_cells(const td_cells *value, size_t first, size_t count) {
  td_cells part = {.dtype = value->dtype, .count = count, .cells = value->cells + first};
  if (value->dense.buffer)
    part.dense = td_cell_after(value->dense, first * td_dtype_size(value->dtype));
  return part;
}

/* ---- Runs ------------------------------------------------------------------------------------ */

/* How many cells from `first` on stand `step` bytes apart. */
static size_t count_evenly_spaced(const td_cells *value, size_t first, size_t step) {
  const td_cell *cells = value->cells + first;
  size_t count = 1;
  while (first + count < value->count && cells[count].buffer == cells->buffer &&
         cells[count].offset == cells->offset + count * step)
    count++;
  return count;
}

static size_t count_in_a_row(const td_cells *value, size_t first) {
  return count_evenly_spaced(value, first, td_dtype_size(value->dtype));
}

static size_t count_repeats(const td_cells *value, size_t first) {
  return count_evenly_spaced(value, first, 0);
}

static size_t count_constants(const td_cells *value, size_t first) {
  size_t end = first;
  while (end < value->count && value->cells[end].buffer->storage == TD_IN_CONSTANT)
    end++;
  return end - first;
}

size_t td_run_length(const td_cells *value, size_t first) {
  return td_max(td_max(count_in_a_row(value, first), count_repeats(value, first)),
                count_constants(value, first));
}

bool td_is_one_cell(const td_cells *value) {
  return count_repeats(value, 0) == value->count;
}

/* ---- Following a table ----------------------------------------------------------------------- */

typedef struct {
  size_t count;
  struct {
    size_t to, from; /* in bytes */
  } pairs[];
} shuffle_table;

/* Inlined with each size as a constant, so that an element is one move. */
static inline const td_instruction *shuffle(const td_instruction *self, size_t size) {
  const shuffle_table *table = self->detail;
  char *to = self->out;
  const char *from = self->in[0];
  for (size_t i = 0, count = table->count; i < count; i++)
    memcpy(to + table->pairs[i].to, from + table->pairs[i].from, size);
  return td_go_on(self);
}

#define DEFINE_SHUFFLE(size)                                                \
  static const td_instruction *shuffle_##size(const td_instruction *self) { \
    return shuffle(self, size);                                             \
  }
DEFINE_SHUFFLE(1)
DEFINE_SHUFFLE(2)
DEFINE_SHUFFLE(4)
DEFINE_SHUFFLE(8)
DEFINE_SHUFFLE(16)

static td_instruction_fn *const shuffles[TD_ELEMENT_SIZE_COUNT] = {shuffle_1, shuffle_2, shuffle_4,
                                                                   shuffle_8, shuffle_16};

static size_t size_index(const td_cells *value) {
  return (size_t)__builtin_ctzll(td_dtype_size(value->dtype));
}

/* Copies all the elements that share a buffer with the one at `first`, and marks them as done. */
static bool shuffle_from_one_buffer(td_planner *planner, const td_cells *value, size_t first,
                                    td_cell to, bool *is_done) {
  td_buffer *buffer = value->cells[first].buffer;
  size_t count = 0;
  for (size_t i = first; i < value->count; i++)
    count += value->cells[i].buffer == buffer && !is_done[i];
  shuffle_table *table =
      td_arena_alloc(planner->arena, 1, sizeof *table + count * sizeof *table->pairs, planner->err);
  if (!table)
    return false;
  for (size_t i = first; i < value->count; i++) {
    if (value->cells[i].buffer != buffer || is_done[i])
      continue;
    table->pairs[table->count].to = i * td_dtype_size(value->dtype);
    table->pairs[table->count++].from = value->cells[i].offset;
    is_done[i] = true;
  }
  return td_emit(planner, (td_unlinked){shuffles[size_index(value)], to, {{buffer, 0}}, table});
}

/* ---- Making values dense --------------------------------------------------------------------- */

/* Whether the cells from `first` on are all of a register that can still move. One that is repeated
 * is better left where it is, and splatted. */
static bool is_whole_register(const td_cells *value, size_t first) {
  const td_buffer *buffer = value->cells[first].buffer;
  bool is_repeated =
      count_repeats(value, first > 0 ? first - 1 : 0) > 1 || count_repeats(value, first) > 1;
  return buffer->is_movable && !is_repeated &&
         count_in_a_row(value, first) * td_dtype_size(value->dtype) == buffer->life.size;
}

/* Such a register takes its place in `to`. The instruction that computes it then writes there, and
 * nothing is copied. */
static void adopt_register(const td_cells *value, size_t first, td_cell to, bool *is_done) {
  td_buffer *buffer = value->cells[first].buffer;
  buffer->life.offset = to.buffer->life.offset + first * td_dtype_size(value->dtype);
  buffer->is_movable = false;
  memset(is_done + first, true, count_in_a_row(value, first));
}

/* The one move or splat that does the most from `first` on. Returns how many elements that is. */
static size_t choose_move(const td_planner *planner, const td_cells *value, size_t first,
                          const bool *is_done, td_instruction_fn **run) {
  const td_instruction_kernels *kernels = planner->target->kernels->instructions;
  size_t repeats = count_repeats(value, first);
  size_t most = td_max(repeats, count_in_a_row(value, first));
  size_t count = 1;
  while (count < most && !is_done[first + count])
    count++;
  size_t width = td_widest_in(count);
  *run = (repeats > 1 ? kernels->splats : kernels->moves)[size_index(value)][width];
  return (size_t)1 << width;
}

static size_t count_moves(const td_planner *planner, const td_cells *value, const bool *is_done) {
  size_t moves = 0;
  td_instruction_fn *unused;
  for (size_t i = 0; i < value->count;) {
    if (is_done[i]) {
      i++;
    } else {
      i += choose_move(planner, value, i, is_done, &unused);
      moves++;
    }
  }
  return moves;
}

static bool copy_the_rest(td_planner *planner, const td_cells *value, td_cell to, bool *is_done) {
  bool follows_tables = count_moves(planner, value, is_done) > MOST_MOVES;
  for (size_t i = 0; i < value->count; i++) {
    if (is_done[i])
      continue;
    if (follows_tables) {
      if (!shuffle_from_one_buffer(planner, value, i, to, is_done))
        return false;
      continue;
    }
    td_unlinked move = {.out = td_cell_after(to, i * td_dtype_size(value->dtype)),
                        .in = {value->cells[i]}};
    memset(is_done + i, true, choose_move(planner, value, i, is_done, &move.run));
    if (!td_emit(planner, move))
      return false;
  }
  return true;
}

td_buffer *td_store_cells(td_planner *planner, td_cells *value) {
  if (is_whole_register(value, 0) && count_in_a_row(value, 0) == value->count) {
    value->cells->buffer->is_movable = false;
    return value->cells->buffer;
  }
  td_cell to = {td_plan_register(planner, value->count * td_dtype_size(value->dtype)), 0};
  bool is_done[TD_MOST_CELLS] = {0};
  if (!to.buffer)
    return NULL;
  for (size_t i = 0; i < value->count; i++)
    if (is_whole_register(value, i))
      adopt_register(value, i, to, is_done);
  if (!copy_the_rest(planner, value, to, is_done))
    return NULL;
  value->dense = to;
  return to.buffer;
}

static td_buffer *gather_constants(td_planner *planner, const td_cells *value) {
  size_t size = td_dtype_size(value->dtype);
  td_buffer *buffer = TD_NEW(planner->arena, td_buffer, 1, planner->err);
  char *bytes = td_arena_alloc(planner->arena, 1, value->count * size, planner->err);
  if (!buffer || !bytes)
    return NULL;
  for (size_t i = 0; i < value->count; i++)
    memcpy(bytes + i * size,
           (const char *)value->cells[i].buffer->constant + value->cells[i].offset, size);
  *buffer = (td_buffer){TD_IN_CONSTANT, {.size = value->count * size}, .constant = bytes};
  return buffer;
}

td_cell td_make_dense(td_planner *planner, td_cells *value) {
  if (count_in_a_row(value, 0) == value->count)
    return value->cells[0];
  if (!value->dense.buffer)
    value->dense.buffer = count_constants(value, 0) == value->count
                              ? gather_constants(planner, value)
                              : td_store_cells(planner, value);
  return value->dense;
}
