/* Top-k with a heap of the best k so far. After the first few elements, nearly every one costs a
 * single comparison against the worst in the heap. */
#include <string.h>

#include "engine/graph/routines/batch.h"
#include "engine/graph/routines/routines.h"

/* A better element has a larger key. */
typedef struct {
  uint64_t key;
  size_t index;
} heap_item;

/* How to turn an element's encoding into its key. */
typedef struct {
  td_dtype dtype;
  uint64_t sign;     /* of a float, whose negative numbers count downwards; else 0 */
  uint64_t inverted; /* bits to flip at the end */
} ranking;

static ranking rank_by(td_dtype dtype, bool largest) {
  const td_dtype_info *info = &td_dtypes[dtype];
  ranking order = {dtype, .inverted = largest ? 0 : UINT64_MAX};
  if (info->class == TD_FLOAT)
    order.sign = UINT64_C(1) << (info->exponent_bits + info->mantissa_bits);
  if (info->class == TD_SIGNED)
    order.inverted ^= UINT64_C(1) << 63;
  return order;
}

static inline uint64_t key_at(const ranking *order, const char *row, size_t index) {
  uint64_t code = 0;
  if (order->dtype == TD_F32)
    memcpy(&code, row + index * sizeof(float), sizeof(float));
  else
    code = (uint64_t)td_load_integer(order->dtype, row + index * td_dtype_size(order->dtype));
  uint64_t if_negative = -(uint64_t)((code & order->sign) != 0);
  return code ^ order->sign ^ (if_negative & (order->sign - 1)) ^ order->inverted;
}

static bool is_worse(heap_item a, heap_item b) {
  return a.key != b.key ? a.key < b.key : a.index > b.index;
}

/* Puts item into the heap's hole, or as far below it as it belongs. The worst is at the top. */
static void sift_down(heap_item *heap, size_t count, size_t hole, heap_item item) {
  while (2 * hole + 1 < count) {
    size_t child = 2 * hole + 1;
    child += child + 1 < count && is_worse(heap[child + 1], heap[child]);
    if (!is_worse(heap[child], item))
      break;
    heap[hole] = heap[child];
    hole = child;
  }
  heap[hole] = item;
}

static size_t last_size(const td_type *type) {
  return (size_t)type->dims[type->rank - 1];
}

static void select_row(const td_routine_call *call, const void *context, size_t item,
                       size_t thread_index) {
  ranking order = *(const ranking *)context;
  size_t length = last_size(&call->inputs->type), k = last_size(&call->outputs->type);
  size_t size = td_dtype_size(order.dtype);
  const char *row = (const char *)call->inputs->data + item * length * size;
  heap_item *heap = (heap_item *)call->scratch + thread_index * k;

  for (size_t i = k; i-- > 0;)
    sift_down(heap, k, i, (heap_item){key_at(&order, row, i), i});
  for (size_t i = k, replaced = 0; i < length; i++) {
    uint64_t key = key_at(&order, row, i);
    if (key <= heap->key)
      continue;
    if (td_should_give_up(call, replaced++))
      return;
    sift_down(heap, k, 0, (heap_item){key, i});
  }
  for (size_t place = k; place-- > 0 && !td_should_give_up(call, place);) {
    memcpy((char *)call->outputs[0].data + (item * k + place) * size, row + heap->index * size,
           size);
    ((int32_t *)call->outputs[1].data)[item * k + place] = (int32_t)heap->index;
    sift_down(heap, place, 0, heap[place]);
  }
}

static bool run_top_k(const td_routine_call *call, td_error *err) {
  const td_type *type = &call->inputs->type;
  ranking order = rank_by(type->dtype, *(const bool *)call->settings);
  size_t k = last_size(&call->outputs->type);
  return k == 0 || td_for_each_item(call, td_type_elements(type) / last_size(type),
                                    4 * last_size(type) + 32 * k, select_row, &order, err);
}

static size_t top_k_scratch_size(const td_node *node, size_t threads) {
  return threads * last_size(node->result_types) * sizeof(heap_item);
}

static const td_routine top_k_routine = {"top_k", run_top_k, top_k_scratch_size};

td_node *td_build_top_k(td_graph *graph, td_node *x, int64_t k, bool largest) {
  if (!x)
    return NULL;
  if (!td_dtype_is(x->type.dtype, TD_ORDERED) || x->type.rank == 0 || k < 0 ||
      (size_t)k > last_size(&x->type) || last_size(&x->type) > INT32_MAX)
    return td_build_fail(graph, TD_INVALID, "cannot take the top %lld of %s", (long long)k,
                         td_type_text(&x->type).text);
  td_type types[2] = {x->type, x->type};
  types[0].dims[x->type.rank - 1] = types[1].dims[x->type.rank - 1] = k;
  types[1].dtype = TD_I32;
  return td_build_routine(graph, &(td_routine_spec){.routine = &top_k_routine,
                                                    .settings = &largest,
                                                    .settings_size = sizeof largest,
                                                    .operands = &x,
                                                    .operand_count = 1,
                                                    .result_types = types,
                                                    .result_count = 2});
}
