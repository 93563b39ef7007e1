/* Voxelisation in three sweeps. Threads find each point's cell, one thread numbers the cells in the
 * order of the points, and threads copy each point to its place. */
#include <string.h>

#include "engine/graph/intern.h"
#include "engine/graph/routines/batch.h"
#include "engine/graph/routines/perception.h"

enum { POINTS, FEATURES };
enum { VOXELS, COORDINATES };
enum { ITEM_SIZE = 2048, ITEM_COST = 16 * ITEM_SIZE, BYTES_PER_CLEARING = 64 << 10 };

/* An entry of the hash table of cells, which is free while voxel is 0. */
typedef struct {
  int32_t cell, voxel; /* counted from 1 */
} cell_entry;

typedef struct {
  size_t point_count, voxel_count, depth;
  int table_bits;
  uint32_t salt; /* keeps a sender from choosing cells that collide; no result depends on it */
  size_t size;
  /* In scratch memory, if there is any. */
  cell_entry *table;
  int32_t *fills;  /* for each voxel */
  int32_t *places; /* for each point: its cell, and later its row of the result; -1 for none */
} voxel_scratch;

static voxel_scratch lay_out(const td_node *node, void *scratch) {
  voxel_scratch space = {(size_t)node->operands[POINTS]->type.dims[0],
                         (size_t)node->result_types[VOXELS].dims[0],
                         (size_t)node->result_types[VOXELS].dims[1], .table_bits = 1};
  while (((size_t)1 << space.table_bits) < 2 * space.point_count)
    space.table_bits++;
  size_t entries = (size_t)1 << space.table_bits;
  space.size =
      entries * sizeof(cell_entry) + (space.voxel_count + space.point_count) * sizeof(int32_t);
  if (scratch) {
    space.table = scratch;
    space.fills = (int32_t *)(space.table + entries);
    space.places = space.fills + space.voxel_count;
  }
  return space;
}

static void find_cells(const td_routine_call *call, const void *context, size_t item,
                       size_t thread_index) {
  (void)thread_index;
  const voxel_scratch *space = context;
  size_t first = item * ITEM_SIZE, width = (size_t)call->inputs[POINTS].type.dims[1];
  td_matrix points = {(const float *)call->inputs[POINTS].data + first * width, (ptrdiff_t)width, 1,
                      td_min(space->point_count - first, ITEM_SIZE), width};
  call->kernels->find_cells(space->places + first, &points, call->settings);
}

static cell_entry *find_entry(const voxel_scratch *space, int32_t cell) {
  const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
  size_t at = ((uint32_t)cell ^ space->salt) * golden_ratio >> (64 - space->table_bits);
  while (space->table[at].voxel && space->table[at].cell != cell)
    at = (at + 1) & (((size_t)1 << space->table_bits) - 1);
  return &space->table[at];
}

static void number_voxels(const td_routine_call *call, const voxel_scratch *space) {
  const int32_t *cells = ((const td_grid *)call->settings)->cells;
  int32_t(*coordinates)[4] = call->outputs[COORDINATES].data;
  size_t used = 0;
  memset(space->table, 0, (size_t)((char *)space->places - (char *)space->table));
  for (size_t point = 0; point < space->point_count; point++) {
    int32_t cell = space->places[point];
    if (cell < 0)
      continue;
    cell_entry *known = find_entry(space, cell);
    if (!known->voxel) {
      used += used < space->voxel_count;
      *known = (cell_entry){cell, (int32_t)used};
      int32_t line = cell / cells[0];
      memcpy(coordinates[used - 1],
             (int32_t[]){0, line / cells[1], line % cells[1], cell % cells[0]},
             sizeof *coordinates);
    }
    int32_t voxel = known->voxel - 1, depth = (int32_t)space->depth;
    space->places[point] = space->fills[voxel] < depth ? voxel * depth + space->fills[voxel]++ : -1;
  }
  for (; used < space->voxel_count; used++)
    memcpy(coordinates[used], (int32_t[]){0, -1, -1, -1}, sizeof *coordinates);
}

static void clear_voxels(const td_routine_call *call, const void *context, size_t item,
                         size_t thread_index) {
  (void)context;
  (void)thread_index;
  const td_tensor *voxels = &call->outputs[VOXELS];
  size_t first = item * BYTES_PER_CLEARING;
  memset((char *)voxels->data + first, 0,
         td_min(td_type_bytes(&voxels->type) - first, BYTES_PER_CLEARING));
}

static void copy_points(const td_routine_call *call, const void *context, size_t item,
                        size_t thread_index) {
  (void)thread_index;
  const voxel_scratch *space = context;
  const td_tensor *features = &call->inputs[FEATURES];
  size_t size = (size_t)features->type.dims[1] * td_dtype_size(features->type.dtype);
  for (size_t i = item * ITEM_SIZE; i < td_min((item + 1) * ITEM_SIZE, space->point_count); i++)
    if (space->places[i] >= 0)
      memcpy((char *)call->outputs[VOXELS].data + (size_t)space->places[i] * size,
             (const char *)features->data + i * size, size);
}

static bool run_voxels(const td_routine_call *call, td_error *err) {
  voxel_scratch space = lay_out(call->node, call->scratch);
  space.salt = (uint32_t)td_now_ns();
  size_t items = td_divide_up(space.point_count, ITEM_SIZE);
  size_t clearings = td_divide_up(td_type_bytes(&call->outputs[VOXELS].type), BYTES_PER_CLEARING);
  if (!td_for_each_item(call, items, ITEM_COST, find_cells, &space, err))
    return false;
  number_voxels(call, &space);
  return td_for_each_item(call, clearings, ITEM_COST, clear_voxels, NULL, err) &&
         td_for_each_item(call, items, ITEM_COST, copy_points, &space, err);
}

static size_t voxel_scratch_size(const td_node *node, size_t threads) {
  (void)threads;
  return lay_out(node, NULL).size;
}

static const td_routine voxels_routine = {"voxels", run_voxels, voxel_scratch_size};

static bool is_valid_grid(const td_grid *grid) {
  double cells = 1;
  for (int axis = 0; axis < 3; axis++) {
    if (grid->cells[axis] < 1 || grid->cells[axis] > TD_MAX_GRID_SIDE ||
        !(grid->cell_size[axis] > 0))
      return false;
    cells *= grid->cells[axis];
  }
  return cells <= INT32_MAX;
}

td_node *td_build_voxels(td_graph *graph, td_node *points, td_node *features, const td_grid *grid,
                         int64_t voxels, int64_t depth) {
  td_node *operands[] = {points, features};
  if (!td_check_values(graph, operands, 2) ||
      !td_require(graph,
                  points->type.dtype == TD_F32 && points->type.rank == 2 &&
                      points->type.dims[1] >= 3 && features->type.rank == 2 &&
                      features->type.dims[0] == points->type.dims[0],
                  "cannot voxelise %s", td_type_text(&points->type).text) ||
      !td_require(graph, is_valid_grid(grid),
                  "the grid must have 1 to 2^24 cells along each axis, and under 2^31 in all") ||
      !td_require(graph, voxels > 0 && depth > 0 && voxels <= INT32_MAX / depth,
                  "the voxels must hold from 1 to 2^31 - 1 points in all"))
    return NULL;
  td_type types[] = {{features->type.dtype, 3, {voxels, depth, features->type.dims[1]}},
                     {TD_I32, 2, {voxels, 4}}};
  return td_build_routine(graph, &(td_routine_spec){&voxels_routine, grid, sizeof *grid, operands,
                                                    2, types, .result_count = 2});
}
