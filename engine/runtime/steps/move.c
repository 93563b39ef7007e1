/* Steps that only move data: views, padding, concatenation and dynamic slices. */
#include <string.h>

#include "engine/graph/view.h"
#include "engine/runtime/linker.h"
#include "engine/runtime/steps/block.h"
#include "engine/runtime/steps/steps.h"

/* A start index that is read at run time, and moves one side of a copy along one axis. */
typedef struct {
  td_slot value;
  int64_t highest;
  int64_t to_stride, from_stride; /* in bytes */
} dynamic_start;

typedef struct {
  td_step step;
  td_copy copy;
  const td_buffer *to, *from;
  int64_t to_offset, from_offset;
  dynamic_start *starts;
  int start_count;
  size_t run_size; /* the bytes to copy, if they lie in a row on both sides; else 0 */
} copy_step;

/* Inside a loop, a copy is an instruction if it is too small for threads and the instruction has
 * room for its starts. */
enum { LARGEST_LINKED_COPY = 16 << 10, MOST_LINKED_STARTS = 2 };

static inline void move_to_start(const copy_step *step, int axis, const void *index, char **to,
                                 const char **from) {
  const dynamic_start *start = &step->starts[axis];
  int64_t clamped = td_clamp(td_load_index(start->value.type.dtype, index), start->highest);
  *to += clamped * start->to_stride;
  *from += clamped * start->from_stride;
}

static char *first_byte(const copy_step *step, const td_frame *frame, const td_buffer *buffer,
                        int64_t offset, size_t request) {
  return td_address(frame, buffer, request) + offset * (ptrdiff_t)step->copy.matrix.element_size;
}

static bool run_copy_step(const td_step *base, const td_frame *frame, td_error *err) {
  (void)err;
  const copy_step *step = (const copy_step *)base;
  for (size_t request = 0; request < frame->requests; request++) {
    char *to = first_byte(step, frame, step->to, step->to_offset, request);
    const char *from = first_byte(step, frame, step->from, step->from_offset, request);
    for (int i = 0; i < step->start_count; i++)
      move_to_start(step, i, td_slot_address(frame, &step->starts[i].value, request), &to, &from);
    if (to != from) /* equal when an update takes over its target's memory */
      td_run_copy(&step->copy, td_pool_for_step(base, frame), to, from);
  }
  return true;
}

static const td_instruction *copy_in_loop(const td_instruction *self) {
  const copy_step *step = self->detail;
  char *to = self->out;
  const char *from = self->in[0];
  for (int i = 0; i < step->start_count; i++)
    move_to_start(step, i, self->in[1 + i], &to, &from);
  if (step->run_size)
    memcpy(to, from, step->run_size);
  else
    td_run_copy(&step->copy, NULL, to, from);
  return td_go_on(self);
}

/* One number at one index, which is how a scan reads and writes. Inlined with each size. */
static inline const td_instruction *copy_number(const td_instruction *self, size_t size,
                                                int64_t index) {
  const dynamic_start *start = ((const copy_step *)self->detail)->starts;
  int64_t clamped = td_clamp(index, start->highest);
  memcpy((char *)self->out + clamped * start->to_stride,
         (const char *)self->in[0] + clamped * start->from_stride, size);
  return td_go_on(self);
}

/* size in bytes, the index's type, and that type in C */
#define AT_EACH_INDEX_TYPE(X, size) \
  X(size, I32, int32_t) X(size, U32, uint32_t) X(size, I64, int64_t)
#define NUMBER_COPIES(X) AT_EACH_INDEX_TYPE(X, 1) AT_EACH_INDEX_TYPE(X, 4) AT_EACH_INDEX_TYPE(X, 8)

#define AS_FUNCTION(size, dtype, T)                                                   \
  static const td_instruction *copy_##size##_at_##dtype(const td_instruction *self) { \
    return copy_number(self, size, *(const T *)self->in[1]);                          \
  }
NUMBER_COPIES(AS_FUNCTION)

#define AS_ROW(size, dtype, T) {size, TD_##dtype, copy_##size##_at_##dtype},
static const struct {
  size_t size;
  td_dtype index_type;
  td_instruction_fn *run;
} number_copies[] = {NUMBER_COPIES(AS_ROW)};

static td_instruction_fn *choose_instruction(const copy_step *step) {
  for (size_t i = 0; step->start_count == 1 && i < TD_COUNT_OF(number_copies); i++)
    if (number_copies[i].size == step->run_size &&
        number_copies[i].index_type == step->starts->value.type.dtype)
      return number_copies[i].run;
  return copy_in_loop;
}

static void link_copy(const td_step *base, const td_frame *frame, size_t request,
                      td_linker *linker) {
  const copy_step *step = (const copy_step *)base;
  char *to = first_byte(step, frame, step->to, step->to_offset, request);
  const char *from = first_byte(step, frame, step->from, step->from_offset, request);
  if (step->run_size && step->start_count == 0) {
    td_link_move(linker, to, from, step->run_size);
    return;
  }
  linker->cost_ns += (size_t)td_step_cost_ns(base);
  td_instruction *copy =
      td_link(linker, (td_instruction){choose_instruction(step), to, {from}, .detail = step});
  for (int i = 0; i < step->start_count; i++)
    copy->in[1 + i] = td_slot_address(frame, &step->starts[i].value, request);
}

static bool add_step(td_planner *planner, copy_step *step) {
  if (step->step.bytes <= 2 * LARGEST_LINKED_COPY && step->start_count <= MOST_LINKED_STARTS) {
    step->step.link = link_copy;
    step->step.link_size = td_size_of_instructions(1);
  }
  return td_plan_add(planner, &step->step);
}

/* Prepares, but does not yet add, a step that copies a block of the given type. */
static copy_step *new_copy(td_planner *planner, const td_node *node, const td_type *block,
                           td_place to, td_place from) {
  copy_step *step = TD_NEW(planner->arena, copy_step, 1, planner->err);
  if (!step || !to.buffer || !from.buffer)
    return NULL;
  *step = (copy_step){
      .step = {run_copy_step, "copy", node->origin, .bytes = 2.0 * (double)td_type_bytes(block)},
      .copy = td_prepare_copy(planner->target->kernels, block, to.view.strides, from.view.strides),
      .to = to.buffer,
      .from = from.buffer,
      .to_offset = to.view.offset,
      .from_offset = from.view.offset};
  if (td_view_is_dense(block, &to.view) && td_view_is_dense(block, &from.view))
    step->run_size = td_type_bytes(block);
  return step;
}

static bool add_copy(td_planner *planner, const td_node *node, const td_type *block, td_place to,
                     td_place from) {
  copy_step *step = new_copy(planner, node, block, to, from);
  return step && add_step(planner, step);
}

static td_place write_in_order(td_planner *planner, const td_node *node) {
  return (td_place){td_plan_write(planner, node, 0), td_view_in_order(&node->type)};
}

bool td_plan_view(td_planner *planner, td_node *node) {
  td_place from = td_plan_read(planner, node);
  return add_copy(planner, node, &node->type, write_in_order(planner, node), from);
}

bool td_plan_concatenate(td_planner *planner, td_node *node) {
  td_place to = write_in_order(planner, node);
  for (size_t i = 0; i < node->operand_count; i++) {
    const td_type *part = &node->operands[i]->type;
    if (!td_plan_touch(planner, to.buffer) ||
        !add_copy(planner, node, part, to, td_plan_read(planner, node->operands[i])))
      return false;
    to.view.offset += part->dims[*node->axis] * to.view.strides[*node->axis];
  }
  return true;
}

/* ---- Padding --------------------------------------------------------------------------------- */

static bool fill(td_planner *planner, const td_node *pad, const td_type *block, td_place to) {
  if (td_type_elements(block) == 0)
    return true;
  td_place filler = td_plan_read(planner, pad->operands[1]);
  return td_plan_touch(planner, to.buffer) && add_copy(planner, pad, block, to, filler);
}

/* Fills the slabs around the source, or everything if there is filler between its elements. */
static bool fill_around(td_planner *planner, const td_node *pad, const td_type *inside,
                        const int64_t *starts, td_place to) {
  bool solid = td_type_elements(inside) > 0;
  for (int axis = 0; axis < inside->rank; axis++)
    solid &= pad->padding->interior[axis] == 0;
  if (!solid)
    return fill(planner, pad, &pad->type, to);
  td_type slab = pad->type;
  for (int axis = 0; axis < inside->rank; axis++) {
    int64_t end = starts[axis] + inside->dims[axis];
    td_place after = to;
    after.view.offset += end * to.view.strides[axis];
    slab.dims[axis] = starts[axis];
    if (!fill(planner, pad, &slab, to))
      return false;
    slab.dims[axis] = pad->type.dims[axis] - end;
    if (!fill(planner, pad, &slab, after))
      return false;
    slab.dims[axis] = inside->dims[axis];
    to.view.offset += starts[axis] * to.view.strides[axis];
  }
  return true;
}

/* How many elements, standing step apart, negative padding removes. */
static int64_t cropped(int64_t padding, int64_t step) {
  return padding < 0 ? (step - 1 - padding) / step : 0;
}

bool td_plan_pad(td_planner *planner, td_node *node) {
  const td_padding *padding = node->padding;
  td_type inside = node->operands[0]->type;
  int64_t skipped[TD_MAX_RANK];
  int64_t starts[TD_MAX_RANK];
  for (int axis = 0; axis < inside.rank; axis++) {
    int64_t step = padding->interior[axis] + 1;
    skipped[axis] = cropped(padding->low[axis], step);
    starts[axis] = padding->low[axis] + skipped[axis] * step;
    inside.dims[axis] =
        td_clamp(inside.dims[axis] - skipped[axis] - cropped(padding->high[axis], step), INT64_MAX);
  }
  td_place to = write_in_order(planner, node);
  if (!fill_around(planner, node, &inside, starts, to))
    return false;
  if (td_type_elements(&inside) == 0)
    return true;
  td_place from = td_plan_read(planner, node->operands[0]);
  for (int axis = 0; axis < inside.rank; axis++) {
    from.view.offset += skipped[axis] * from.view.strides[axis];
    to.view.offset += starts[axis] * to.view.strides[axis];
    to.view.strides[axis] *= inside.dims[axis] > 1 ? padding->interior[axis] + 1 : 0;
  }
  return td_plan_touch(planner, to.buffer) && add_copy(planner, node, &inside, to, from);
}

/* ---- Dynamic slices -------------------------------------------------------------------------- */

/* start has its strides in elements. One that is a constant only moves the copy's offsets. */
static bool add_start(td_planner *planner, copy_step *step, td_node *index, dynamic_start start) {
  const void *constant = td_splat_element(index);
  if (constant) {
    int64_t clamped = td_clamp(td_load_index(index->type.dtype, constant), start.highest);
    step->to_offset += clamped * start.to_stride;
    step->from_offset += clamped * start.from_stride;
    return true;
  }
  start.value = td_plan_read_dense(planner, index);
  start.to_stride *= (int64_t)step->copy.matrix.element_size;
  start.from_stride *= (int64_t)step->copy.matrix.element_size;
  step->starts[step->start_count++] = start;
  return start.value.buffer != NULL;
}

/* Copies a block out of or into node's first operand, at the indices that its last operands give.
 */
static bool add_dynamic_copy(td_planner *planner, const td_node *node, const td_type *block,
                             td_place to, td_place from) {
  copy_step *step = new_copy(planner, node, block, to, from);
  if (!step)
    return false;
  step->starts = TD_NEW(planner->arena, dynamic_start, (size_t)block->rank, planner->err);
  if (!step->starts)
    return false;
  bool updates = node->kind == TD_NODE_DYNAMIC_UPDATE;
  td_node *const *indices = node->operands + (updates ? 2 : 1);
  for (int axis = 0; axis < block->rank; axis++) {
    int64_t highest = node->operands[0]->type.dims[axis] - block->dims[axis];
    dynamic_start start = {.highest = highest,
                           .to_stride = updates ? to.view.strides[axis] : 0,
                           .from_stride = updates ? 0 : from.view.strides[axis]};
    if (highest > 0 && !add_start(planner, step, indices[axis], start))
      return false;
  }
  step->step.kernel = updates ? "update" : "slice";
  return add_step(planner, step);
}

bool td_plan_dynamic_slice(td_planner *planner, td_node *node) {
  td_place from = td_plan_read(planner, node->operands[0]);
  return add_dynamic_copy(planner, node, &node->type, write_in_order(planner, node), from);
}

td_buffer *td_plan_take_over(td_planner *planner, td_node *node, size_t result, td_node *value) {
  td_place from = td_plan_read(planner, value);
  td_place to = {td_plan_write(planner, node, result), td_view_in_order(&value->type)};
  if (td_type_elements(&value->type) == 0)
    return from.buffer ? to.buffer : NULL;
  copy_step *step = new_copy(planner, node, &value->type, to, from);
  if (!step)
    return NULL;
  if (step->run_size) {
    to.buffer->in_place_input = from.buffer;
    /* At any size, since linking drops a move that has the same place on both sides. */
    step->step.link = link_copy;
    step->step.link_size = td_size_of_instructions(1);
  }
  return add_step(planner, step) ? to.buffer : NULL;
}

bool td_plan_dynamic_update(td_planner *planner, td_node *node) {
  td_place to = {td_plan_take_over(planner, node, 0, node->operands[0]),
                 td_view_in_order(&node->type)};
  return td_plan_touch(planner, to.buffer) &&
         add_dynamic_copy(planner, node, &node->operands[1]->type, to,
                          td_plan_read(planner, node->operands[1]));
}
