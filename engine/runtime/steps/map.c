/* Running a vector program, and the step that is nothing else. */
#include "engine/runtime/steps/map.h"

#include <string.h>

#include "engine/base/sum.h"
#include "engine/graph/evaluate.h"
#include "engine/runtime/steps/steps.h"

enum { BLOCKS_PER_TASK = 4 };

/* One block on its way through the program. Its rows lie along the last axis but one. */
typedef struct {
  const td_map *map;
  const td_frame *frame;
  const td_map_region *whole;
  td_map_region region;
  size_t outer, row;      /* the block's first row, as an index of the outer axes and of that one */
  td_block_input *values; /* where each instruction left its own */
} block_run;

/* Between instructions a per-row value is a column, repeated along the rows. A per-row instruction
 * sees that same column as a single dense row. */
static td_block_input as_single_row(td_block_input column) {
  return (td_block_input){column.data, 0, column.row_stride == 0};
}

static td_block_input load(const block_run *run, const td_map_instruction *instruction,
                           void *space) {
  const td_map *map = run->map;
  ptrdiff_t size = (ptrdiff_t)instruction->element_size;
  ptrdiff_t row_stride = instruction->strides[map->rank - 2];
  ptrdiff_t column_stride = instruction->strides[map->rank - 1];
  ptrdiff_t offset = instruction->offset + (ptrdiff_t)run->row * row_stride +
                     (ptrdiff_t)run->region.first_column * column_stride +
                     td_offset_of(run->outer, map->rank - 2, map->dims, instruction->strides);
  const char *first =
      td_address(run->frame, instruction->buffer, run->region.request) + offset * size;
  ptrdiff_t inner_stride = instruction->per_row ? row_stride : column_stride;
  if (inner_stride == 0 || inner_stride == 1)
    return (td_block_input){first, row_stride * size, column_stride == 0};
  size_t columns = instruction->per_row ? 1 : run->region.columns;
  td_copy_matrix(map->kernels,
                 &(td_matrix_copy){run->region.rows, columns, (size_t)size, (ptrdiff_t)columns, 1,
                                   row_stride, column_stride},
                 space, first);
  return (td_block_input){space, (ptrdiff_t)columns * size, instruction->per_row};
}

static td_block_input find_seed(const block_run *run, size_t element_size) {
  const td_map_region *whole = run->whole;
  size_t first = (run->region.first_row - whole->first_row) * whole->columns +
                 run->region.first_column - whole->first_column;
  return (td_block_input){(const char *)whole->seed + first * element_size,
                          (ptrdiff_t)(whole->columns * element_size), false};
}

static void spread(const td_map *map, size_t size, const td_block_call *block) {
  td_matrix_copy copy = {block->rows,
                         block->columns,
                         size,
                         (ptrdiff_t)block->columns,
                         1,
                         block->in[0].row_stride / (ptrdiff_t)size,
                         0};
  td_copy_matrix(map->kernels, &copy, block->out, block->in[0].data);
}

static void combine_scalars(const td_operation *operation, void *total, const void *next) {
  td_evaluate_scalar(operation->op, operation->from, operation->to, (const void *[]){total, next},
                     total);
}

/* A long sum of floats is the sum of its halves, lest it drift. */
static void combine_row(const td_operation *operation, void *total, const char *next,
                        size_t count) {
  size_t size = operation->output_size;
  if (count <= TD_SUBTOTAL_TERMS || !td_is_inexact_sum(operation->op, operation->to)) {
    for (size_t i = 0; i < count; i++)
      combine_scalars(operation, total, next + i * size);
    return;
  }
  size_t half = count / 2;
  double second[2];
  memcpy(second, next + half * size, size);
  combine_row(operation, total, next, half);
  combine_row(operation, second, next + (half + 1) * size, count - half - 1);
  combine_scalars(operation, total, second);
}

static void reduce_by_reference(const td_operation *operation, const td_block_call *block) {
  for (ptrdiff_t row = 0; row < (ptrdiff_t)block->rows; row++) {
    char *total = (char *)block->out + row * block->out_stride;
    memcpy(total, block->in[1].data, operation->output_size);
    combine_row(operation, total, (const char *)block->in[0].data + row * block->in[0].row_stride,
                block->columns);
  }
}

static void compute(const td_map *map, const td_map_instruction *instruction,
                    td_block_call *block) {
  if (instruction->action == TD_MAP_SPREAD) {
    spread(map, instruction->element_size, block);
  } else if (instruction->action == TD_MAP_REDUCE) {
    if (instruction->operation.kernel)
      instruction->operation.kernel(block);
    else
      reduce_by_reference(&instruction->operation, block);
  } else {
    if (instruction->per_row) {
      block->columns = block->rows;
      block->rows = 1;
      for (size_t i = 0; i < instruction->input_count; i++)
        block->in[i] = as_single_row(block->in[i]);
    }
    td_operate(&instruction->operation, block);
  }
}

static void aim_at_output(const block_run *run, const td_map_instruction *last,
                          td_block_call *block) {
  size_t width = last->per_row ? 1 : run->map->columns;
  size_t first = run->region.first_row * width + run->region.first_column;
  block->out =
      td_address(run->frame, run->map->out, run->region.request) + first * last->element_size;
  block->out_stride = (ptrdiff_t)(width * last->element_size);
}

static void run_block(const block_run *run, char *registers) {
  const td_map *map = run->map;
  for (size_t i = 0; i < map->program.count; i++) {
    const td_map_instruction *instruction = &map->program.items[i];
    char *space = registers + instruction->out_register * map->register_size;
    if (instruction->buffer) {
      bool is_in_region = instruction->action == TD_MAP_SEED && run->whole->seed;
      run->values[i] =
          is_in_region ? find_seed(run, instruction->element_size) : load(run, instruction, space);
      continue;
    }
    size_t width = instruction->per_row ? 1 : run->region.columns;
    td_block_call block;
    block.rows = run->region.rows;
    block.columns = run->region.columns;
    block.out = space;
    block.out_stride = (ptrdiff_t)(width * instruction->element_size);
    for (size_t j = 0; j < TD_COUNT_OF(block.in); j++) /* unused inputs name the first load */
      block.in[j] = run->values[instruction->inputs[j]];
    if (i + 1 == map->program.count)
      aim_at_output(run, instruction, &block);
    run->values[i] = (td_block_input){block.out, block.out_stride, instruction->per_row};
    compute(map, instruction, &block);
  }
}

void td_run_map(const td_map *map, const td_frame *frame, td_map_region region, char *scratch) {
  size_t table_size = td_round_up(map->program.count * sizeof(td_block_input), TD_ALIGNMENT);
  size_t axis_rows = (size_t)map->dims[map->rank - 2];
  size_t most_rows = td_quotient(map->block_elements, td_min(region.columns, map->block_columns));
  size_t end_row = region.first_row + region.rows;
  size_t end_column = region.first_column + region.columns;
  block_run run = {.map = map,
                   .frame = frame,
                   .whole = &region,
                   .region = region,
                   .values = (td_block_input *)scratch};
  td_map_region *block = &run.region;
  for (; block->first_row < end_row; block->first_row += block->rows) {
    run.outer = td_quotient(block->first_row, axis_rows);
    run.row = block->first_row - run.outer * axis_rows;
    block->rows = td_min(td_min(end_row - block->first_row, axis_rows - run.row), most_rows);
    for (block->first_column = region.first_column; block->first_column < end_column;
         block->first_column += block->columns) {
      block->columns = td_min(end_column - block->first_column, map->block_columns);
      run_block(&run, scratch + table_size);
    }
  }
}

/* ---- The step -------------------------------------------------------------------------------- */

typedef struct {
  td_step step;
  const td_map *map;
  size_t task_rows, task_columns;
  size_t row_tasks, column_tasks;
} map_step;

typedef struct {
  const map_step *step;
  const td_frame *frame;
} map_job;

static void run_task(void *context, size_t task, size_t thread_index) {
  const map_job *job = context;
  const map_step *step = job->step;
  size_t band = task / step->column_tasks;
  td_map_region region = {.request = band / step->row_tasks,
                          .first_row = band % step->row_tasks * step->task_rows,
                          .first_column = task % step->column_tasks * step->task_columns};
  region.rows = td_min(step->map->rows - region.first_row, step->task_rows);
  region.columns = td_min(step->map->columns - region.first_column, step->task_columns);
  td_run_map(step->map, job->frame, region, td_scratch(job->frame, thread_index));
}

static bool run_map_step(const td_step *base, const td_frame *frame, td_error *err) {
  const map_step *step = (const map_step *)base;
  return td_run_tasks(base, frame, frame->requests * step->row_tasks * step->column_tasks, run_task,
                      &(map_job){step, frame}, err);
}

bool td_plan_map(td_planner *planner, const td_group *group) {
  map_step *step = TD_NEW(planner->arena, map_step, 1, planner->err);
  const td_map *map =
      td_compile_map(planner, group, &group->members, NULL, td_plan_write(planner, group->root, 0));
  if (!step || !map)
    return false;
  step->step = (td_step){.run = run_map_step,
                         .kernel = group->has_rows ? "map_rows" : "map",
                         .origin = group->root->origin,
                         .is_reference = map->uses_reference,
                         .flushes_subnormals = map->flushes_subnormals,
                         .flops = map->flops,
                         .bytes = map->bytes};
  step->map = map;
  step->task_columns = td_min(map->columns, BLOCKS_PER_TASK * map->block_columns);
  step->task_rows = map->block_elements / map->block_columns *
                    td_divide_up(BLOCKS_PER_TASK * map->block_columns, step->task_columns);
  step->row_tasks = td_divide_up(map->rows, step->task_rows);
  step->column_tasks = td_divide_up(map->columns, step->task_columns);
  td_plan_scratch(planner, map->scratch_size);
  return td_plan_add(planner, &step->step);
}
