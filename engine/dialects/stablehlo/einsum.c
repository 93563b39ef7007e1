/* einsum and unary_einsum, which the specification has dropped but TensorFlow still exports. */
#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "engine/dialects/stablehlo/stablehlo.h"
#include "engine/graph/view.h"

/* A tensor, and a letter for each of its axes. There is room for twice the highest rank, since a
 * product gets its letters before its rank is checked. */
typedef struct {
  td_node *value;
  char letters[2 * TD_MAX_RANK + 1];
} term;

static int64_t axis_of(const term *x, char letter) {
  const char *found = strchr(x->letters, letter);
  return found ? found - x->letters : -1;
}

static bool has(const term *x, char letter) {
  return axis_of(x, letter) >= 0;
}

static void add_letter(term *x, char letter) {
  x->letters[strlen(x->letters)] = letter;
}

/* Reads rank letters and then the text in after. */
static bool read_letters(const char **config, int rank, const char *after, term *x) {
  for (int axis = 0; axis < rank; axis++) {
    if (!isalpha((unsigned char)**config))
      return false;
    add_letter(x, *(*config)++);
  }
  if (strncmp(*config, after, strlen(after)) != 0)
    return false;
  *config += strlen(after);
  return true;
}

/* A letter that stands twice asks for the diagonal. */
static term take_diagonals(td_site *site, const term *x) {
  const td_type *type = &x->value->type;
  td_view whole = td_view_in_order(type), diagonal = {0};
  td_type shape = {0};
  term result = {0};
  for (int axis = 0; axis < type->rank; axis++) {
    if (!has(&result, x->letters[axis])) {
      add_letter(&result, x->letters[axis]);
      shape.dims[shape.rank++] = type->dims[axis];
    }
    int64_t place = axis_of(&result, x->letters[axis]);
    diagonal.strides[place] += whole.strides[axis];
    if (shape.dims[place] != type->dims[axis])
      td_build_fail(site->graph, TD_INVALID, "%c stands for two sizes", x->letters[axis]);
  }
  result.value = td_build_view(site->graph, x->value, &shape, &diagonal);
  return result;
}

static term sum_own_axes(td_graph *graph, const term *x, const term *other, const term *output) {
  td_axes summed = {0};
  term result = {0};
  for (int64_t axis = 0; x->letters[axis]; axis++)
    if (has(other, x->letters[axis]) || has(output, x->letters[axis]))
      add_letter(&result, x->letters[axis]);
    else
      summed.at[summed.count++] = axis;
  result.value =
      summed.count ? td_build_reduce_with(graph, TD_OP_ADD, x->value, &summed) : x->value;
  return result;
}

static term multiply(td_graph *graph, const term *lhs, const term *rhs, const term *output) {
  td_dot_axes axes = {0};
  term result = {0};
  for (const char *letter = lhs->letters; *letter; letter++) {
    if (!has(rhs, *letter))
      continue;
    bool is_batch = has(output, *letter);
    td_axes *left = is_batch ? &axes.lhs_batch : &axes.lhs_summed;
    td_axes *right = is_batch ? &axes.rhs_batch : &axes.rhs_summed;
    left->at[left->count++] = axis_of(lhs, *letter);
    right->at[right->count++] = axis_of(rhs, *letter);
    if (is_batch)
      add_letter(&result, *letter);
  }
  const term *sides[] = {lhs, rhs};
  for (int side = 0; side < 2; side++)
    for (const char *letter = sides[side]->letters; *letter; letter++)
      if (!has(sides[!side], *letter))
        add_letter(&result, *letter);
  result.value = td_build_dot(graph, lhs->value, rhs->value, &axes);
  return result;
}

static bool lower_einsum(td_site *site) {
  td_graph *graph = site->graph;
  const char *config = td_get_text(site, "einsum_config"), *rest = config;
  td_type declared = td_result_type(site, 0);
  size_t count = site->operand_count;
  term inputs[2] = {0}, output = {0};
  bool fits = true;
  for (size_t i = 0; fits && i < count; i++)
    fits =
        read_letters(&rest, site->operands[i]->type.rank, i + 1 < count ? "," : "->", &inputs[i]);
  if (!fits || !read_letters(&rest, declared.rank, "", &output) || *rest)
    return td_unsupported(site, "\"%.100s\" must have a letter for each dimension, as in ab,bc->ac",
                          config);
  for (size_t i = 0; i < count; i++) {
    inputs[i].value = td_build_convert(graph, site->operands[i], declared.dtype);
    if (!inputs[i].value)
      return false;
    inputs[i] = take_diagonals(site, &inputs[i]);
  }
  term result = sum_own_axes(graph, &inputs[0], &inputs[1], &output);
  if (count == 2) {
    term rhs = sum_own_axes(graph, &inputs[1], &inputs[0], &output);
    result = multiply(graph, &result, &rhs, &output);
  }
  if (strlen(result.letters) != (size_t)declared.rank)
    return td_invalid(site, "the result of \"%.100s\" has a new or repeated letter", config);
  int64_t permutation[TD_MAX_RANK];
  for (int axis = 0; axis < declared.rank; axis++)
    permutation[axis] = axis_of(&result, output.letters[axis]);
  return td_give(site, td_build_transpose(graph, result.value, permutation));
}

static void match_sizes(td_site *site) {
  td_extent letters[UCHAR_MAX + 1];
  for (size_t i = 0; i < TD_COUNT_OF(letters); i++)
    letters[i] = TD_ANY_EXTENT;
  const char *config = td_get_text(site, "einsum_config");
  for (size_t i = 0; i <= site->operand_count; i++, config += strspn(config, ",->"))
    for (int axis = 0; isalpha((unsigned char)*config); axis++) {
      td_extent *all = &letters[(unsigned char)*config++];
      *all = td_match_extents(site, *all,
                              i < site->operand_count ? td_operand_extent(site, i, axis)
                                                      : td_result_extent(site, 0, axis));
    }
}

#define FORMAT "%* , config = $einsum_config {} : @function"

static const td_op_def rows[] = {
    {"stablehlo.einsum", FORMAT, 2, 1, 0, .lower = lower_einsum, .match_sizes = match_sizes},
    {"stablehlo.unary_einsum", FORMAT, 1, 1, 0, .lower = lower_einsum, .match_sizes = match_sizes},
};

const td_op_table td_stablehlo_einsum_ops = TD_OP_TABLE(rows);
