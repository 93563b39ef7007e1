/* Compiling a group into a vector program. */
#include <string.h>

#include "engine/base/error.h"
#include "engine/runtime/steps/map.h"

/* A few registers of this many bytes fit the first-level cache, and spread the cost of starting
 * each instruction. An epilogue shares that cache with its product. */
enum { BLOCK_BYTES = 8 << 10, EPILOGUE_ELEMENTS = 1024, TRANSPOSED_COLUMNS = 64 };

enum {
  FEWEST_SHORT_ROWS = 16,
  WIDEST_BY_COLUMNS = 24, /* which are summed in turn, with no subtotals */
  WIDEST_FLAT = 48,
  LONGEST_PERIOD = 128 /* in elements */
};

typedef struct {
  td_planner *planner;
  const td_group *group;
  const td_node *seed;
  td_map *map;
  td_buffer *out;
  td_table values; /* the instruction for each node, by value_key */
  bool reduces;
} map_compiler;

typedef struct {
  size_t node;
  size_t use; /* a member, or loaded for each element or for each row */
} value_key;

enum { AS_MEMBER, AS_ELEMENTS, AS_ROWS };

typedef struct {
  value_key key;
  size_t instruction;
} known_value;

/* The functions that emit return the index of an instruction, or this. */
static const size_t FAILED = SIZE_MAX;

static const known_value *recall(const map_compiler *c, const td_node *node, size_t use) {
  return td_table_get(&c->values, &(value_key){node->id, use}, sizeof(value_key));
}

static size_t emit(map_compiler *c, const td_map_instruction *instruction) {
  for (size_t i = 0; i < instruction->input_count; i++)
    if (instruction->inputs[i] == FAILED)
      return FAILED;
  bool pushed = TD_PUSH(&c->planner->temporary, &c->map->program, *instruction, c->planner->err);
  return pushed ? c->map->program.count - 1 : FAILED;
}

static size_t remember(map_compiler *c, const td_node *node, size_t use, size_t instruction) {
  td_planner *planner = c->planner;
  known_value *known = TD_NEW(&planner->temporary, known_value, 1, planner->err);
  if (!known || instruction == FAILED)
    return FAILED;
  *known = (known_value){{node->id, use}, instruction};
  bool ok =
      td_table_put(&c->values, &planner->temporary, known, sizeof known->key, known, planner->err);
  return ok ? instruction : FAILED;
}

/* Blocks are read before they are written, so the output may take the place of such an input. */
static void offer_in_place(const map_compiler *c, td_buffer *input, const td_viewed *viewed) {
  const td_type *root = &c->group->root->type;
  if (!c->seed && !input->read_only && viewed->view.offset == 0 &&
      td_view_is_dense(c->group->shape, &viewed->view) &&
      td_type_elements(&viewed->source->type) == td_type_elements(root) &&
      td_type_elements(root) == td_type_elements(c->group->shape))
    c->out->in_place_input = input;
}

static size_t emit_load(map_compiler *c, const td_viewed *viewed, bool per_row) {
  td_planner *planner = c->planner;
  td_buffer *buffer =
      viewed->source == c->seed ? c->out : td_plan_read_source(planner, viewed->source);
  int64_t *strides = td_arena_alloc(planner->arena, 1, sizeof(td_strides), planner->err);
  if (!buffer || !strides)
    return FAILED;
  memcpy(strides, viewed->view.strides, sizeof viewed->view.strides);
  if (!per_row)
    offer_in_place(c, buffer, viewed);
  size_t size = td_dtype_size(viewed->source->type.dtype);
  c->map->bytes += (double)td_min(buffer->life.size, td_type_elements(c->group->shape) * size);
  double number = 0;
  bool is_number = viewed->source->type.dtype == TD_F32 && td_splat_value(viewed->source, &number);
  return emit(c,
              &(td_map_instruction){.action = viewed->source == c->seed ? TD_MAP_SEED : TD_MAP_LOAD,
                                    .per_row = per_row,
                                    .element_size = size,
                                    .buffer = buffer,
                                    .offset = viewed->view.offset,
                                    .strides = strides,
                                    .is_number = is_number,
                                    .number = (float)number});
}

static size_t emit_spread(map_compiler *c, size_t source) {
  return emit(c, &(td_map_instruction){.action = TD_MAP_SPREAD,
                                       .element_size = c->map->program.items[source].element_size,
                                       .inputs = {source},
                                       .input_count = 1});
}

static size_t operand(map_compiler *c, td_node *value, bool per_row) {
  size_t use = per_row ? AS_ROWS : AS_ELEMENTS;
  const known_value *known = recall(c, value, use);
  if (known)
    return known->instruction;
  known = recall(c, td_as_view(value).source, AS_MEMBER);
  if (known) {
    bool is_repeated = !per_row && c->map->program.items[known->instruction].per_row;
    if (is_repeated && c->map->layout == TD_FLAT)
      return remember(c, value, use, emit_spread(c, known->instruction));
    return known->instruction;
  }
  td_type shape = per_row ? td_row_shape(c->group) : *c->group->shape;
  td_viewed viewed = td_as_view(value);
  if (td_type_elements(&value->type) == 1)
    viewed.view = (td_view){.offset = viewed.view.offset};
  else
    td_view_as(value, &shape, &viewed); /* fusion has checked that this works */
  return remember(c, value, use, emit_load(c, &viewed, per_row));
}

static size_t emit_reduction(map_compiler *c, const td_node *reduce) {
  const td_kernels *kernels = c->map->kernels;
  td_dtype dtype = reduce->result_types->dtype;
  size_t source = operand(c, reduce->operands[0], false);
  if (source == FAILED)
    return FAILED;
  const td_map_instruction *made = &c->map->program.items[source];
  bool is_repeated =
      made->per_row || (made->action == TD_MAP_LOAD && !made->strides[c->group->shape->rank - 1]);
  if (is_repeated && c->map->layout == TD_BY_ROWS)
    source = emit_spread(c, source);
  td_scalar_op op;
  td_combiner_op(reduce->bodies[0], &op);
  td_map_instruction reduction = {.action = TD_MAP_REDUCE,
                                  .per_row = true,
                                  .element_size = td_dtype_size(dtype),
                                  .inputs = {source, operand(c, reduce->operands[1], true)},
                                  .input_count = 2,
                                  .operation = td_operation_for(kernels, op, dtype, dtype)};
  if (c->map->layout == TD_BY_ROWS)
    reduction.operation.kernel = td_find_row_reduction(kernels, op, dtype);
  return emit(c, &reduction);
}

static size_t emit_elementwise(map_compiler *c, const td_node *node) {
  td_dtype from = node->operands[node->op == TD_OP_SELECT ? 1 : 0]->type.dtype;
  td_map_instruction apply = {
      .action = TD_MAP_APPLY,
      .per_row = td_is_per_row(c->group, node),
      .element_size = td_dtype_size(node->type.dtype),
      .input_count = node->operand_count,
      .operation = td_operation_for(c->map->kernels, node->op, from, node->type.dtype)};
  for (size_t i = 0; i < node->operand_count; i++)
    apply.inputs[i] = operand(c, node->operands[i], apply.per_row);
  return emit(c, &apply);
}

static bool emit_member(map_compiler *c, const td_node *member) {
  const td_node *reduce = td_row_reduction(member);
  size_t made = reduce ? emit_reduction(c, reduce) : emit_elementwise(c, member);
  if (remember(c, member, AS_MEMBER, made) == FAILED)
    return false;
  c->map->uses_reference |= !c->map->program.items[made].operation.kernel;
  c->map->flops += (double)td_type_elements(reduce ? c->group->shape : &member->type);
  return true;
}

static bool store_last(map_compiler *c, const td_buffer *out) {
  if (!out || !c->map->program.items)
    return false;
  c->map->program.items[c->map->program.count - 1].out = out;
  c->map->bytes += (double)out->life.size;
  return true;
}

static bool emit_members(map_compiler *c, const td_nodes *members) {
  const td_nodes *side_outputs = &c->group->side_outputs;
  for (size_t i = 0, stored = 0; i < members->count; i++) {
    const td_node *member = members->items[i];
    if (!emit_member(c, member))
      return false;
    if (stored == side_outputs->count || side_outputs->items[stored] != member)
      continue;
    if (!store_last(c, td_plan_write(c->planner, member, 0)))
      return false;
    stored++;
  }
  return store_last(c, c->out);
}

static td_map_layout choose_layout(const map_compiler *c, size_t rows, size_t columns) {
  if (rows < FEWEST_SHORT_ROWS)
    return TD_BY_ROWS;
  if (c->reduces)
    return columns <= WIDEST_BY_COLUMNS ? TD_BY_COLUMNS : TD_BY_ROWS;
  return columns <= WIDEST_FLAT ? TD_FLAT : TD_BY_ROWS;
}

/* A block that ended with a short axis of rows would be tiny, so it takes in such axes. */
static void choose_period(td_map *map) {
  map->long_axis = map->rank - 2;
  map->period = 1;
  while (map->long_axis > 0 &&
         map->period * (size_t)map->dims[map->long_axis] * map->columns <= LONGEST_PERIOD)
    map->period *= (size_t)map->dims[map->long_axis--];
  for (size_t i = 0; i < map->program.count; i++) {
    td_map_instruction *load = &map->program.items[i];
    for (int axis = map->long_axis; load->strides && axis < map->rank - 2; axis++)
      load->is_periodic |= load->strides[axis] != load->strides[axis + 1] * map->dims[axis + 1];
  }
}

static size_t widest_element(const td_map *map) {
  size_t widest = 1;
  for (size_t i = 0; i < map->program.count; i++)
    widest = td_max(widest, map->program.items[i].element_size);
  return widest;
}

static void size_blocks(const map_compiler *c, bool has_transposed_load) {
  td_map *map = c->map;
  size_t elements = c->seed ? EPILOGUE_ELEMENTS : BLOCK_BYTES / widest_element(map);
  map->block_columns = td_min(map->columns, has_transposed_load ? TRANSPOSED_COLUMNS : elements);
  if (c->reduces) {
    map->block_columns = map->columns;
    elements = td_max(map->columns, elements);
  }
  if (map->layout != TD_BY_ROWS) /* whole vectors of bytes */
    elements = td_round_up(elements / map->columns, TD_ALIGNMENT) * map->columns;
  map->block_elements = td_min(map->rows * map->columns, elements);
}

/* Merges the axes that every load walks evenly, and sizes the blocks. */
static bool choose_blocks(map_compiler *c) {
  td_map *map = c->map;
  const td_type *shape = c->group->shape;
  int64_t **strides =
      TD_NEW(&c->planner->temporary, int64_t *, map->program.count, c->planner->err);
  if (!strides)
    return false;
  size_t loads = 0;
  for (size_t i = 0; i < map->program.count; i++)
    if (map->program.items[i].strides)
      strides[loads++] = map->program.items[i].strides;
  memcpy(map->dims, shape->dims, sizeof shape->dims);
  map->rank = td_merge_axes(shape->rank, map->dims, strides, loads, c->seed || c->group->has_rows);
  map->columns = (size_t)map->dims[map->rank - 1];
  map->rows = td_type_elements(shape) / map->columns;

  map->layout = choose_layout(c, map->rows, map->columns);
  choose_period(map);
  bool has_transposed_load = false;
  for (size_t i = 0; i < loads; i++)
    has_transposed_load |= strides[i][map->rank - 2] == 1 && strides[i][map->rank - 1] > 1;
  size_blocks(c, has_transposed_load);
  return true;
}

static size_t size_work(const td_map *map) {
  for (size_t i = 0; i < map->program.count; i++)
    if (map->program.items[i].action == TD_MAP_FORMULA)
      return td_round_up(td_max(map->columns, TD_ROW_WORK) * sizeof(float), TD_ALIGNMENT);
  return 0;
}

/* Gives each instruction a register that no value still in use has. */
static bool assign_registers(map_compiler *c) {
  td_map *map = c->map;
  size_t count = map->program.count;
  size_t *last_use = TD_NEW(&c->planner->temporary, size_t, 2 * count, c->planner->err);
  if (!last_use)
    return false;
  for (size_t i = 0; i < count; i++)
    for (size_t j = 0; j < map->program.items[i].input_count; j++)
      last_use[map->program.items[i].inputs[j]] = i;

  size_t *vacant = last_use + count;
  size_t vacant_count = 0;
  size_t registers = 0;
  for (size_t i = 0; i < count; i++) {
    td_map_instruction *instruction = &map->program.items[i];
    instruction->out_register = vacant_count ? vacant[--vacant_count] : registers++;
    for (size_t j = 0; j < instruction->input_count; j++)
      if (last_use[instruction->inputs[j]] == i) {
        last_use[instruction->inputs[j]] = 0;
        vacant[vacant_count++] = map->program.items[instruction->inputs[j]].out_register;
      }
  }
  /* The odd cache lines keep registers from all falling into the same sets of the cache. */
  map->register_size =
      td_round_up(map->block_elements * widest_element(map), TD_ALIGNMENT) + 3 * TD_ALIGNMENT;
  if (__builtin_mul_overflow(registers, map->register_size, &map->scratch_size) ||
      map->scratch_size > SIZE_MAX / 4)
    return td_out_of_memory(c->planner->err);
  map->work_size = size_work(map);
  map->scratch_size += td_round_up(count * sizeof(td_block_input), TD_ALIGNMENT) + map->work_size;
  return true;
}

const td_map *td_compile_map(td_planner *planner, const td_group *group, const td_nodes *members,
                             const td_node *seed, td_buffer *out) {
  td_map *map = TD_NEW(planner->arena, td_map, 1, planner->err);
  if (!map || !out)
    return NULL;
  *map = (td_map){.kernels = planner->target->kernels, .flushes_subnormals = group->has_softmax};
  map_compiler c = {.planner = planner, .group = group, .seed = seed, .map = map, .out = out};
  for (size_t i = 0; i < members->count; i++)
    c.reduces |= td_row_reduction(members->items[i]) != NULL;
  if (group->has_rows) { /* whose length merging axes will not change */
    map->rank = group->shape->rank;
    map->columns = (size_t)group->shape->dims[map->rank - 1];
    map->layout = choose_layout(&c, td_type_elements(group->shape) / map->columns, map->columns);
  }
  if (!emit_members(&c, members) || !td_join_instructions(map, &planner->temporary, planner->err) ||
      !choose_blocks(&c) || !assign_registers(&c))
    return NULL;
  bool works_in_cache = seed || group->producer || td_runs_inside_reader(group);
  if (!works_in_cache && !td_choose_streams(map, planner->arena, planner->err))
    return NULL;
  map->program.items = td_arena_copy(planner->arena, map->program.items,
                                     map->program.count * sizeof(td_map_instruction), planner->err);
  return map->program.items ? map : NULL;
}
