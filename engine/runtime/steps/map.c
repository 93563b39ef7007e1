/* Running a vector program, and the step that is nothing else. */
#include "engine/runtime/steps/map.h"

#include <string.h>

#include "engine/base/sum.h"
#include "engine/graph/evaluate.h"
#include "engine/runtime/steps/steps.h"

enum { BLOCKS_PER_TASK = 4 };

/* One block on its way through the program. */
typedef struct {
  td_map_block block;
  const td_map_region *whole;
  td_block_input *values; /* where each instruction left its own */
} block_run;

/* Between instructions a per-row value is a column, repeated along the rows. A per-row instruction
 * sees that same column as a single dense row. */
static td_block_input as_single_row(td_block_input column) {
  return (td_block_input){column.data, 0, column.row_stride == 0};
}

static td_block_input find_seed(const block_run *run, size_t element_size) {
  const td_map_region *whole = run->whole;
  size_t first = (run->block.region.first_row - whole->first_row) * whole->columns +
                 run->block.region.first_column - whole->first_column;
  return (td_block_input){(const char *)whole->seed + first * element_size,
                          (ptrdiff_t)(whole->columns * element_size), false};
}

static void spread(const td_map *map, size_t size, const td_block_call *block) {
  td_matrix_copy copy = {.rows = block->rows,
                         .columns = block->columns,
                         .element_size = size,
                         .to_row = (ptrdiff_t)block->columns,
                         .to_column = 1,
                         .from_row = block->in[0].row_stride >> __builtin_ctzll(size)};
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

static void compute(const td_map_block *at, const td_map_instruction *instruction,
                    td_block_call *block) {
  if (instruction->action == TD_MAP_SPREAD) {
    spread(at->map, instruction->element_size, block);
  } else if (instruction->action == TD_MAP_FORMULA) {
    instruction->formula.run(&(td_row_call){instruction->formula, *block, at->work});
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

static void aim_at_output(const td_map_block *at, const td_map_instruction *instruction,
                          td_block_call *block) {
  size_t width = instruction->per_row ? 1 : at->map->columns;
  size_t first = at->region.first_row * width + at->region.first_column;
  block->out = td_address(at->frame, instruction->out, at->region.request) +
               first * instruction->element_size;
  block->out_stride = (ptrdiff_t)(width * instruction->element_size);
}

/* These two compute an instruction on the operands in block, into block->out unless it is stored,
 * and say where its value is. */

static td_block_input apply_by_rows(const td_map_block *at, const td_map_instruction *instruction,
                                    td_block_call *block) {
  size_t width = instruction->per_row ? 1 : at->region.columns;
  block->rows = at->region.rows;
  block->columns = at->region.columns;
  block->out_stride = (ptrdiff_t)(width * instruction->element_size);
  if (instruction->out)
    aim_at_output(at, instruction, block);
  td_block_input value = {block->out, block->out_stride, instruction->per_row};
  compute(at, instruction, block);
  return value;
}

/* Combines the block's columns, each of which is one row of in[0], in order. */
static void reduce_columns(const td_operation *operation, size_t count, td_block_call *block) {
  td_block_input column = block->in[0];
  block->in[0] = block->in[1];
  for (size_t i = 0; i < count; i++) {
    block->in[1] = column;
    td_operate(operation, block);
    block->in[0] = (td_block_input){.data = block->out};
    column.data = (const char *)column.data + column.row_stride;
  }
}

static td_block_input apply_by_columns(const td_map_block *at,
                                       const td_map_instruction *instruction,
                                       td_block_call *block) {
  size_t rows = at->region.rows, columns = at->region.columns, size = instruction->element_size;
  if (instruction->out && instruction->per_row)
    aim_at_output(at, instruction, block);
  block->rows = instruction->per_row ? 1 : columns;
  block->columns = rows;
  block->out_stride = (ptrdiff_t)(rows * size);
  td_block_input value = {block->out, instruction->per_row ? 0 : block->out_stride, false};
  if (instruction->action == TD_MAP_REDUCE)
    reduce_columns(&instruction->operation, columns, block);
  else
    td_operate(&instruction->operation, block);
  if (instruction->out && !instruction->per_row) {
    aim_at_output(at, instruction, block);
    td_copy_matrix(
        at->map->kernels,
        &(td_matrix_copy){rows, columns, size, (ptrdiff_t)columns, 1, 1, (ptrdiff_t)rows},
        block->out, value.data);
  }
  return value;
}

/* A field at a time. One wide load of fields that were just stored apart would wait until all the
 * last kernel's stores had reached the cache. */
static void pass_on(td_block_input *to, const volatile td_block_input *from) {
  to->data = from->data;
  to->row_stride = from->row_stride;
  to->splat = from->splat;
}

static void run_block(const block_run *run, char *registers) {
  const td_map *map = run->block.map;
  for (size_t i = 0; i < map->program.count; i++) {
    const td_map_instruction *instruction = &map->program.items[i];
    char *space = registers + instruction->out_register * map->register_size;
    if (map->streams.count)
      td_prefetch_share(&run->block, i);
    if (instruction->buffer) {
      bool is_in_region = instruction->action == TD_MAP_SEED && run->whole->seed;
      td_block_input loaded = is_in_region ? find_seed(run, instruction->element_size)
                                           : td_load_block(&run->block, instruction, space);
      pass_on(&run->values[i], &loaded);
      continue;
    }
    td_block_call block;
    block.out = space;
    for (size_t j = 0; j < TD_COUNT_OF(block.in); j++) /* unused inputs name the first load */
      pass_on(&block.in[j], &run->values[instruction->inputs[j]]);
    run->values[i] = map->layout == TD_BY_COLUMNS
                         ? apply_by_columns(&run->block, instruction, &block)
                         : apply_by_rows(&run->block, instruction, &block);
  }
}

void td_run_map(const td_map *map, const td_frame *frame, td_map_region region, char *scratch) {
  size_t table_size = td_round_up(map->program.count * sizeof(td_block_input), TD_ALIGNMENT);
  size_t axis_rows = (size_t)map->dims[map->rank - 2];
  size_t long_rows = (size_t)map->dims[map->long_axis] * map->period;
  size_t most_rows = td_quotient(map->block_elements, td_min(region.columns, map->block_columns));
  size_t end_row = region.first_row + region.rows;
  size_t end_column = region.first_column + region.columns;
  float *work = (float *)(scratch + map->scratch_size - map->work_size);
  block_run run = {
      {map, frame, .region = region, .work = work}, &region, (td_block_input *)scratch};
  td_map_region *block = &run.block.region;
  for (; block->first_row < end_row; block->first_row += block->rows) {
    run.block.outer = td_quotient(block->first_row, axis_rows);
    run.block.row = block->first_row - run.block.outer * axis_rows;
    size_t along = map->period > 1 ? td_remainder(block->first_row, long_rows) : run.block.row;
    block->rows = td_min(td_min(end_row - block->first_row, long_rows - along), most_rows);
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
