/* The kernel for thin products that puts several whole matrices in a vector. It takes the same
 * definitions as thin.h, with operands as wide as their sums. */
#ifndef TD_KERNELS_ISA_TINY_ITEMS_H
#define TD_KERNELS_ISA_TINY_ITEMS_H

#include "engine/kernels/isa/simd_pick.h"
#include "engine/kernels/isa/thin.h"

/* How one operand's elements get into the lanes of their results. */
typedef struct {
  const element *data;
  size_t item_stride;
  size_t item_span; /* the elements from an item's first to its last */
  td_mask lanes[TD_MOST_TINY_TERMS];
} shuffle;

/* An item that all share is read from a copy, which has room for two whole vectors. */
TD_INLINE void describe_items(const td_thin_call *call, const td_thin_tensor *tensor,
                              element copy[2 * LANES], shuffle *plan) {
  plan->data = (const element *)tensor->data;
  plan->item_stride = (size_t)tensor->item_stride;
  plan->item_span = (call->rows - 1) * (size_t)tensor->row_stride +
                    (call->columns - 1) * (size_t)tensor->column_stride +
                    (size_t)tensor->term_offsets[call->terms - 1] + 1;
  if (plan->item_stride == 0)
    plan->data = memcpy(copy, plan->data, plan->item_span * sizeof(element));
}

TD_INLINE void number_lanes(const td_thin_call *call, const td_thin_tensor *tensor, size_t items,
                            shuffle *plan) {
  enum { WORDS = TD_LANES / LANES }; /* the lanes of td_mask that an element takes */
  td_mask first = {0};
  size_t lane = 0;
  for (size_t item = 0; item < items; item++)
    for (size_t row = 0; row < call->rows; row++)
      for (size_t column = 0; column < call->columns; column++) {
        ptrdiff_t offset = offset_in(tensor, item, row, column);
        FOR_EACH(word, WORDS) first[lane++] = (int32_t)(offset * WORDS + (ptrdiff_t)word);
      }
  for (size_t term = 0; term < call->terms; term++)
    plan->lanes[term] = first + (int32_t)(tensor->term_offsets[term] * WORDS);
}

typedef struct {
  td_vec low, high;
} vector_pair;

/* With 0 for items, it takes two whole vectors. */
TD_INLINE vector_pair load_items(const shuffle *plan, size_t first, size_t items) {
  const element *from = plan->data + first * plan->item_stride;
  if (items == 0) {
    /* Without volatile, gcc would load them again for each term, across cache lines. */
    typedef td_vec unaligned __attribute__((aligned(1), may_alias));
    const volatile unaligned *whole = (const volatile unaligned *)from;
    return (vector_pair){whole[0], whole[1]};
  }
  size_t span = (items - 1) * plan->item_stride + plan->item_span;
  vector_pair pair = {.low = (td_vec)load(from, td_min(span, LANES))};
  if (span > LANES)
    pair.high = (td_vec)load(from + LANES, span - LANES);
  return pair;
}

TD_INLINE vector sum_group(const shuffle plans[2], size_t first, size_t items, size_t terms) {
  vector_pair a = load_items(&plans[0], first, items);
  vector_pair b = load_items(&plans[1], first, items);
  vector sums = {0};
  for (size_t term = 0; term < terms; term++)
    sums = MULTIPLY_ADD((vector)td_pick_from_pair(a.low, a.high, plans[0].lanes[term]),
                        (vector)td_pick_from_pair(b.low, b.high, plans[1].lanes[term]), sums);
  return sums;
}

/* A group is as many items as fit one vector of results, and two of each operand. Whole vectors are
 * quicker to load, so all groups but those in a margin at the end reach into the next. */
static void sum_tiny_items(const td_thin_call *call) {
  const td_thin_tensor *operands[] = {&call->left, &call->right};
  size_t items = call->items, terms = call->terms, results = call->rows * call->columns;
  size_t group = td_min(LANES / results, items);
  size_t margin = group;
  shuffle plans[2];
  _Alignas(TD_VECTOR_BYTES) element copies[2][2 * LANES] = {0};
  FOR_EACH(i, 2) {
    describe_items(call, operands[i], copies[i], &plans[i]);
    if (plans[i].item_stride) {
      group = td_min(group, (2 * LANES - plans[i].item_span) / plans[i].item_stride + 1);
      margin = td_max(margin, td_divide_up(2 * LANES, plans[i].item_stride));
    }
  }
  FOR_EACH(i, 2) number_lanes(call, operands[i], group, &plans[i]);
  element *out = (element *)call->out.data;
  size_t item = 0;
  TD_UNROLL
  for (size_t constant_terms = 1; constant_terms <= TD_MOST_TINY_TERMS; constant_terms++)
    for (; terms == constant_terms && item + margin < items; item += group)
      store(out + item * results, sum_group(plans, item, 0, constant_terms), group * results);
  for (; item < items; item += group) {
    group = td_min(group, items - item);
    store(out + item * results, sum_group(plans, item, group, terms), group * results);
  }
}

#define TINY_ITEM_KERNEL .forms[TD_THIN_TINY_ITEMS] = {sum_tiny_items, TD_MOST_TINY_TERMS, 1}

#endif
