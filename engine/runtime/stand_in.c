#include "engine/runtime/stand_in.h"

#include <string.h>

#include "engine/graph/view.h"
#include "engine/runtime/bit_fields.h"
#include "engine/runtime/steps/block.h"

enum {
  SMALLEST_WEIGHT = 2 << 10, /* in bytes; the record of a smaller one would save little */
  MOST_INVERSES = 8,
  MOST_GROWTH = 2, /* by padding, which might otherwise keep one huge shape's zeros for good */
};

/* Turns the value of a node back into that of its operand. It outlives the graph. */
typedef struct part part;
typedef struct inverse {
  void (*apply)(const part *owner, const struct inverse *self, const void *from, void *to);
  td_type from, to;
  union {
    td_view view; /* where the elements of the smaller value lie in the other */
    td_bit_fields fields;
  };
} inverse;

/* A blob, and how it turns back into a stripe of the weight. */
struct part {
  part *next;
  td_stripe stripe;
  td_blob *blob;
  td_packed_weights packed;
  const td_kernels *kernels;
  size_t inverse_count;
  inverse inverses[]; /* only the last may write less than all of its result */
};

typedef struct {
  td_stand_in base;
  part *parts; /* their stripes cover the weight */
} stand_in;

/* ---- Restoring ------------------------------------------------------------------------------- */

static void undo_packing(const part *owner, const inverse *self, const void *from, void *to) {
  td_unpack_weights(&owner->packed, from, &self->from, &self->view, to);
}

static void undo_view(const part *owner, const inverse *self, const void *from, void *to) {
  td_view in_order = td_view_in_order(&self->from);
  td_copy copy = td_prepare_copy(owner->kernels, &self->from, self->view.strides, in_order.strides);
  size_t offset = (size_t)self->view.offset * td_dtype_size(self->to.dtype);
  td_run_copy(&copy, NULL, (char *)to + offset, from);
}

static void undo_pad(const part *owner, const inverse *self, const void *from, void *to) {
  td_view in_order = td_view_in_order(&self->to);
  td_copy copy = td_prepare_copy(owner->kernels, &self->to, in_order.strides, self->view.strides);
  td_run_copy(&copy, NULL, to, from);
}

static void undo_convert(const part *owner, const inverse *self, const void *from, void *to) {
  td_operation convert =
      td_operation_for(owner->kernels, TD_OP_CONVERT, self->from.dtype, self->to.dtype);
  td_operate(&convert, &(td_block_call){.rows = 1,
                                        .columns = td_type_elements(&self->to),
                                        .out = to,
                                        .in = {{.data = from}}});
}

static void undo_splitting(const part *owner, const inverse *self, const void *from, void *to) {
  (void)owner;
  td_join_bit_fields(&self->fields, from, to);
}

static bool restore_part(const part *source, void *bytes, td_error *err) {
  const inverse *last = &source->inverses[source->inverse_count - 1];
  td_blob *value = td_blob_retain(source->blob);
  for (const inverse *step = source->inverses; value && step != last; step++) {
    td_blob *operand = td_blob_create(td_type_bytes(&step->to), err);
    if (operand)
      step->apply(source, step, value->data, operand->data);
    td_blob_release(value);
    value = operand;
  }
  if (!value)
    return false;
  last->apply(source, last, value->data, bytes);
  td_blob_release(value);
  return true;
}

static bool restore(const td_stand_in *base, void *bytes, td_error *err) {
  for (const part *each = ((const stand_in *)base)->parts; each; each = each->next)
    if (!restore_part(each, bytes, err))
      return false;
  return true;
}

static void free_parts(part *parts) {
  while (parts) {
    part *next = parts->next;
    td_blob_release(parts->blob);
    td_memory_free(parts);
    parts = next;
  }
}

static void destroy(td_stand_in *base) {
  free_parts(((stand_in *)base)->parts);
  td_memory_free(base);
}

/* ---- Tracing a value back to a weight -------------------------------------------------------- */

typedef struct {
  const td_node *node; /* that the inverses so far give */
  td_stripe stripe;    /* of that node */
  inverse inverses[MOST_INVERSES];
  size_t count;
  td_dtype is_exact_in; /* as in td_packed_weights */
} trace;

static td_stripe all_of(const td_node *node) {
  int64_t elements = (int64_t)td_type_elements(&node->type);
  return (td_stripe){.period = elements, .length = elements};
}

static void step_back(trace *back, const td_node *operand, inverse step) {
  step.from = back->node->type;
  step.to = operand->type;
  back->inverses[back->count++] = step;
  back->node = operand;
  back->stripe = all_of(operand);
}

static bool trace_strides(trace *back, const td_node *source, inverse step) {
  const td_type *shape = &back->node->type;
  step_back(back, source, step);
  return td_view_is_stripe(shape, &step.view, td_type_elements(&source->type), &back->stripe);
}

static bool trace_packing(trace *back, td_node *value) {
  td_viewed viewed = td_as_view(value);
  return trace_strides(back, viewed.source, (inverse){undo_packing, .view = viewed.view});
}

static bool trace_view(trace *back, const td_node *view) {
  return trace_strides(back, view->operands[0], (inverse){undo_view, .view = *view->view});
}

/* Only padding at the ends of axes, which is how a depth is rounded up. */
static bool trace_pad(trace *back, const td_node *pad) {
  const td_padding *padding = pad->padding;
  for (int axis = 0; axis < pad->type.rank; axis++)
    if (padding->low[axis] || padding->interior[axis] || padding->high[axis] < 0)
      return false;
  if (td_type_elements(&pad->type) > MOST_GROWTH * td_type_elements(&pad->operands[0]->type))
    return false;
  step_back(back, pad->operands[0], (inverse){undo_pad, .view = td_view_in_order(&pad->type)});
  return true;
}

/* Whether it loses anything depends on the weight's own type: see keeps_every_value. */
static bool trace_convert(trace *back, const td_node *node) {
  if (node->op != TD_OP_CONVERT)
    return false;
  step_back(back, node->operands[0], (inverse){.apply = undo_convert});
  return true;
}

static bool (*const tracers[TD_NODE_KIND_COUNT])(trace *back, const td_node *node) = {
    [TD_NODE_VIEW] = trace_view,
    [TD_NODE_PAD] = trace_pad,
    [TD_NODE_ELEMENTWISE] = trace_convert,
};

/* A float is converted back only if it has no NaN, whose bits the way there may have changed. */
static bool keeps_every_value(const trace *back, td_dtype wide) {
  td_dtype narrow = back->node->type.dtype;
  if (wide == narrow)
    return true;
  if (narrow == TD_F32 || narrow == TD_F16 || narrow == TD_BF16)
    return wide == back->is_exact_in && wide != TD_BOOL;
  if (!td_dtype_is(narrow, TD_INTEGER))
    return false;
  if (wide == TD_F32)
    return td_dtypes[narrow].bits <= td_dtypes[wide].mantissa_bits;
  return td_dtype_is(wide, TD_SIGNED) && td_dtypes[wide].bits > td_dtypes[narrow].bits;
}

static bool is_whole(td_stripe stripe) {
  return stripe.length == stripe.period;
}

/* Whether the trace ends at a weight, and loses nothing of its stripe on the way. */
static bool trace_to_weight(trace *back) {
  while (!back->node->weight) {
    const td_node *node = back->node;
    if (!is_whole(back->stripe) || back->count == MOST_INVERSES || !tracers[node->kind] ||
        !tracers[node->kind](back, node))
      return false;
  }
  for (size_t i = 0; i < back->count; i++)
    if (!keeps_every_value(back, back->inverses[i].from.dtype))
      return false;
  return back->count > 0;
}

static bool is_worth_replacing(const td_weight *weight) {
  return td_weight_original(weight) && td_weight_size(weight) >= SMALLEST_WEIGHT;
}

/* The weight that codes may have been unpacked from, or NULL. */
static const td_node *find_words(td_node *codes) {
  td_arena arena = {0};
  td_nodes needed;
  const td_node *words = NULL;
  bool is_listed = td_list_needed(&arena, &codes, 1, &needed, &(td_error){0});
  for (size_t i = 0; is_listed && i < needed.count; i++) {
    const td_node *node = needed.items[i];
    if (node->weight && is_worth_replacing(node->weight) &&
        td_could_hold_codes(&node->type, &codes->type))
      words = node;
  }
  td_arena_free(&arena);
  return words;
}

/* Goes on from codes that a program computes, whose values are given, to the words they were in. */
static bool trace_to_words(trace *back, const td_blob *values) {
  td_node *codes = (td_node *)back->node;
  const td_node *words = is_whole(back->stripe) ? find_words(codes) : NULL;
  if (!words)
    return false;
  inverse step = {.apply = undo_splitting};
  td_tensor original = {words->type, (void *)td_weight_original(words->weight)};
  if (!td_find_bit_fields(&original, &(td_tensor){codes->type, values->data}, &step.fields))
    return false;
  step_back(back, words, step);
  return true;
}

/* ---- Collecting the parts of a weight -------------------------------------------------------- */

/* Stripes of one period, of which no two overlap. A whole weight is collected apart from any
 * slices, under a period of 0. Constants of several types may share a weight. */
typedef struct td_collection {
  struct {
    uint64_t weight, dtype;
    int64_t period;
  } key;
  part *parts;
  int64_t covered; /* the sum of their lengths */
} collection;

static collection *find_collection(td_stand_ins *all, const trace *back, td_error *err) {
  collection wanted = {.key = {td_weight_id(back->node->weight), back->node->type.dtype,
                               is_whole(back->stripe) ? 0 : back->stripe.period}};
  collection *found = td_table_get(&all->by_weight, &wanted.key, sizeof wanted.key);
  if (found)
    return found;
  found = td_arena_copy(&all->arena, &wanted, sizeof wanted, err);
  bool ok = found && TD_PUSH(&all->arena, &all->collections, found, err) &&
            td_table_put(&all->by_weight, &all->arena, &found->key, sizeof found->key, found, err);
  return ok ? found : NULL;
}

static bool overlaps(const part *parts, td_stripe stripe) {
  for (const part *each = parts; each; each = each->next)
    if (each->stripe.start < stripe.start + stripe.length &&
        stripe.start < each->stripe.start + each->stripe.length)
      return true;
  return false;
}

static bool add_part(const td_planner *planner, collection *collected, const trace *back,
                     td_blob *blob, const td_packed_weights *packed) {
  size_t size = back->count * sizeof(inverse);
  part *added = td_memory_alloc(sizeof *added + size, planner->err);
  if (!added)
    return false;
  *added = (part){.next = collected->parts,
                  .stripe = back->stripe,
                  .blob = td_blob_retain(blob),
                  .packed = packed ? *packed : (td_packed_weights){0},
                  .kernels = planner->target->kernels,
                  .inverse_count = back->count};
  memcpy(added->inverses, back->inverses, size);
  collected->parts = added;
  collected->covered += back->stripe.length;
  return true;
}

static bool replace_weight(td_weight *weight, collection *collected, td_error *err) {
  stand_in *whole = td_memory_alloc(sizeof *whole, err);
  if (!whole)
    return false;
  *whole = (stand_in){{restore, destroy}, collected->parts};
  collected->parts = NULL;
  td_weight_replace(weight, &whole->base);
  return true;
}

static bool collect(td_planner *planner, const trace *back, td_blob *blob,
                    const td_packed_weights *packed) {
  if (!is_worth_replacing(back->node->weight))
    return true;
  collection *collected = find_collection(planner->stand_ins, back, planner->err);
  if (!collected)
    return false;
  if (overlaps(collected->parts, back->stripe))
    return true;
  if (!add_part(planner, collected, back, blob, packed))
    return false;
  return collected->covered < back->stripe.period ||
         replace_weight(back->node->weight, collected, planner->err);
}

bool td_offer_stand_in(td_planner *planner, td_node *value, td_blob *blob,
                       const td_packed_weights *packed) {
  trace back = {.node = value, .stripe = all_of(value)};
  back.is_exact_in = packed ? packed->is_exact_in : TD_BOOL;
  if (!planner->stand_ins || (packed && !trace_packing(&back, value)) || !trace_to_weight(&back))
    return true;
  return collect(planner, &back, blob, packed);
}

bool td_offer_codes(td_planner *planner, td_node *codes, const td_blob *source, td_blob *blob,
                    const td_packed_weights *packed) {
  trace back = {.node = codes, .stripe = all_of(codes)};
  if (planner->stand_ins && trace_packing(&back, codes) && !back.node->weight &&
      trace_to_words(&back, source))
    return collect(planner, &back, blob, packed);
  return td_offer_stand_in(planner, codes, blob, packed);
}

void td_stand_ins_free(td_stand_ins *stand_ins) {
  for (size_t i = 0; i < stand_ins->collections.count; i++)
    free_parts(stand_ins->collections.items[i]->parts);
  td_arena_free(&stand_ins->arena);
}
