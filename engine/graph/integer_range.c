#include "engine/graph/integer_range.h"

#include "engine/base/common.h"
#include "engine/graph/view.h"

enum { LONGEST_SEARCH = 128 }; /* nodes */

typedef td_integer_range range;

typedef struct {
  int *allowance;
  bool is_broadcast;
} search;

static range find_range(const td_node *x, search how);

static range range_of_type(td_dtype dtype) {
  if (dtype == TD_U64)
    return (range){INT64_MIN, INT64_MAX};
  return (range){td_dtype_lowest(dtype), (int64_t)td_dtype_highest(dtype)};
}

bool td_range_fits(range values, td_dtype dtype) {
  return values.lowest >= td_dtype_lowest(dtype) && values.highest <= range_of_type(dtype).highest;
}

static range join(range a, range b) {
  return (range){a.lowest < b.lowest ? a.lowest : b.lowest,
                 a.highest > b.highest ? a.highest : b.highest};
}

/* Each of these functions gives this if it knows nothing. */
static const range unknown = {INT64_MIN, INT64_MAX};

static range read_range(const td_node *constant) {
  td_dtype dtype = constant->type.dtype;
  td_arena holder = {0};
  const char *data = td_read_constant(constant, &holder, &(td_error){0});
  range found = unknown;
  for (size_t i = 0; data && i < td_type_elements(&constant->type); i++) {
    int64_t value = td_load_integer(dtype, data + i * td_dtype_size(dtype));
    found = i ? join(found, (range){value, value}) : (range){value, value};
  }
  td_arena_free(&holder);
  return found;
}

static range join_operands(const td_node *x, size_t first, search how) {
  range joined = find_range(x->operands[first], how);
  for (size_t i = first + 1; i < x->operand_count; i++)
    joined = join(joined, find_range(x->operands[i], how));
  return joined;
}

static range range_of_sum(range a, range b, bool subtracts) {
  int64_t bound = INT64_MAX / 2;
  if (!td_range_is_within(a, bound) || !td_range_is_within(b, bound))
    return unknown;
  if (subtracts)
    b = (range){-b.highest, -b.lowest};
  return (range){a.lowest + b.lowest, a.highest + b.highest};
}

static range range_of_and(range a, range b) {
  if (a.lowest >= 0 && (b.lowest < 0 || a.highest < b.highest))
    return (range){0, a.highest};
  return b.lowest >= 0 ? (range){0, b.highest} : unknown;
}

static range range_of_or(range a, range b) {
  if (a.lowest < 0 || b.lowest < 0)
    return unknown;
  return (range){0, INT64_MAX >> (__builtin_clzll((uint64_t)(a.highest | b.highest | 1)) - 1)};
}

static range range_of_shift(const td_node *x, range a, range count) {
  int bits = td_dtypes[x->type.dtype].bits;
  if (count.lowest < 0 || count.lowest >= bits)
    return unknown;
  int least = (int)count.lowest;
  if (x->op == TD_OP_SHIFT_RIGHT_LOGICAL) {
    uint64_t highest = a.lowest >= 0 ? (uint64_t)a.highest : UINT64_MAX >> (64 - bits);
    return highest >> least <= INT64_MAX ? (range){0, (int64_t)(highest >> least)} : unknown;
  }
  if (!td_dtype_is(x->type.dtype, TD_SIGNED))
    return unknown;
  return join((range){0, 0}, (range){a.lowest >> least, a.highest >> least});
}

static range range_of_elementwise(const td_node *x, search how) {
  if (x->op == TD_OP_SELECT)
    return join_operands(x, 1, how);
  if (!td_dtype_is(x->operands[0]->type.dtype, TD_INTEGER))
    return unknown;
  range a = find_range(x->operands[0], how);
  if (x->op == TD_OP_CONVERT)
    return a;
  range b = x->operand_count == 2 ? find_range(x->operands[1], how) : unknown;
  switch (x->op) {
  case TD_OP_ADD:
  case TD_OP_SUBTRACT:
    return range_of_sum(a, b, x->op == TD_OP_SUBTRACT);
  case TD_OP_AND:
    return range_of_and(a, b);
  case TD_OP_OR:
  case TD_OP_XOR:
    return range_of_or(a, b);
  case TD_OP_SHIFT_RIGHT_LOGICAL:
  case TD_OP_SHIFT_RIGHT_SIGNED:
    return range_of_shift(x, a, b);
  default:
    return unknown;
  }
}

static range range_before_wrapping(const td_node *x, search how) {
  switch (x->kind) {
  case TD_NODE_CONSTANT:
    return how.is_broadcast || td_splat_element(x) ? read_range(x) : unknown;
  case TD_NODE_VIEW:
    /* Words that are broadcast to be unpacked repeat only a few times. */
    how.is_broadcast |= td_type_elements(&x->type) / 16 >= td_type_elements(&x->operands[0]->type);
    return find_range(x->operands[0], how);
  case TD_NODE_GATHER:
    return find_range(x->operands[0], how);
  case TD_NODE_PAD:
  case TD_NODE_CONCATENATE:
    return join_operands(x, 0, how);
  case TD_NODE_ELEMENTWISE:
    return range_of_elementwise(x, how);
  default:
    return unknown;
  }
}

static range find_range(const td_node *x, search how) {
  range found = --*how.allowance > 0 ? range_before_wrapping(x, how) : unknown;
  return td_range_fits(found, x->type.dtype) ? found : range_of_type(x->type.dtype);
}

range td_range_of_integers(const td_node *x) {
  return find_range(x, (search){.allowance = &(int){LONGEST_SEARCH}});
}
