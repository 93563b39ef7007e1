/* The ops of the tensor dialect that read and write slices. */
#include <inttypes.h>

#include "engine/dialects/lowering.h"
#include "engine/dialects/nest.h"
#include "engine/dialects/registry.h"
#include "engine/dialects/upstream/arith.h"
#include "engine/graph/routines/routines.h"
#include "engine/graph/view.h"

/* Inserting into a concatenation lists its parts again, so only this many are kept apart. */
enum { MAX_PARTS = 64 };

typedef struct {
  td_type shape; /* with every axis, even those that the op drops */
  td_type box;   /* from the first element to the last */
  int64_t steps[TD_MAX_RANK];
  td_node *offsets[TD_MAX_RANK];
  bool is_fixed; /* the offsets are known */
  int64_t starts[TD_MAX_RANK], limits[TD_MAX_RANK];
  td_size sizes[TD_MAX_RANK];
  bool has_lengths; /* it or an operand does; there is then no box, and no starts or limits */
} slice;

static bool parse_lists(td_parser *parser, td_op *op) {
  return td_parse_index_list(parser, op, "static_offsets") &&
         td_parse_index_list(parser, op, "static_sizes") &&
         td_parse_index_list(parser, op, "static_strides");
}

static bool parse_extract(td_parser *parser, td_op *op) {
  return td_parse_format(parser, op, "%") && parse_lists(parser, op) &&
         td_parse_format(parser, op, "{} : @type to @results");
}

static bool parse_insert(td_parser *parser, td_op *op) {
  return td_parse_format(parser, op, "% into %") && parse_lists(parser, op) &&
         td_parse_format(parser, op, "{} : @type into @results");
}

static bool parse_parallel_insert(td_parser *parser, td_op *op) {
  return td_parse_format(parser, op, "% into %") && parse_lists(parser, op) &&
         td_parse_format(parser, op, "{} : @type into @type");
}

static bool check_step(td_site *site, int axis, slice *part) {
  if (part->shape.dims[axis] <= 1)
    part->steps[axis] = 1;
  return part->steps[axis] > 0 ||
         td_unsupported(site, "strides must be positive, not %" PRId64, part->steps[axis]);
}

static bool place_axis(td_site *site, int axis, int64_t room, slice *part) {
  int64_t size = part->shape.dims[axis], *step = &part->steps[axis], *start = &part->starts[axis];
  bool fits = room > 0 && size - 1 <= (room - 1) / *step;
  int64_t reach = part->box.dims[axis] = fits ? (size - 1) * *step + 1 : 0;
  bool is_known = td_peek_integer(site, part->offsets[axis], start);
  if (!fits || (is_known && (*start < 0 || *start > room - reach)))
    return td_invalid(site, "the slice does not fit dimension %d, of size %" PRId64, axis, room);
  if (!is_known)
    td_assert_in_range(site, part->offsets[axis], room - reach + 1);
  part->is_fixed &= is_known;
  part->limits[axis] = *start + reach;
  return true;
}

/* The tensor that is sliced is operand `place`. An empty slice has only its shape. */
static bool get_slice(td_site *site, size_t place, slice *part) {
  if (site->operand_count <= place)
    return td_invalid(site, "has too few operands");
  const td_type *whole = &site->operands[place]->type;
  size_t rank = (size_t)whole->rank, next = place + 1;
  td_node *sizes[TD_MAX_RANK], *steps[TD_MAX_RANK];
  *part = (slice){.shape = *whole, .box = *whole, .is_fixed = true};
  if (!td_get_index_list(site, "static_offsets", rank, &next, part->offsets) ||
      !td_get_index_list(site, "static_sizes", rank, &next, sizes) ||
      !td_get_index_list(site, "static_strides", rank, &next, steps))
    return false;
  part->has_lengths = td_has_lengths(site);
  for (int axis = 0; axis < whole->rank; axis++) {
    part->sizes[axis] = td_get_size(site, sizes[axis], whole->dims[axis]);
    part->shape.dims[axis] = part->sizes[axis].capacity;
    part->has_lengths |= part->sizes[axis].length != NULL;
  }
  if (!td_known_scalars(site, steps, rank, part->steps) || !td_site_ok(site) ||
      !td_check_type(site->graph, &part->shape))
    return false;
  bool is_placed = !part->has_lengths && td_type_elements(&part->shape);
  for (int axis = 0; axis < whole->rank && (is_placed || part->has_lengths); axis++)
    if (!check_step(site, axis, part) ||
        (is_placed && !place_axis(site, axis, whole->dims[axis], part)))
      return false;
  return true;
}

/* Drops axes of size 1 until shape is like wanted. Only a size that is written as 1 may go.
 * kept lists the axes that stay. */
static bool drop_unit_axes(td_site *site, const td_type *wanted, td_type *shape, td_axes *kept) {
  int64_t written[TD_MAX_RANK];
  td_type full = *shape;
  if (!td_get_integers(site, "static_sizes", written, (size_t)full.rank))
    return false;
  shape->rank = 0;
  bool fits = true;
  for (int axis = 0; axis < full.rank; axis++) {
    bool has_spare = full.rank - axis > wanted->rank - shape->rank;
    bool is_wanted = shape->rank < wanted->rank && wanted->dims[shape->rank] == 1;
    if (written[axis] != 1 || !has_spare || is_wanted) {
      shape->dims[shape->rank++] = full.dims[axis];
      td_push_axis(kept, axis);
    }
    fits &= shape->rank <= wanted->rank;
  }
  return (fits && td_types_compatible(shape, wanted)) ||
         td_invalid(site, "the slice is %s, not %s", td_type_text(&full).text,
                    td_type_text(wanted).text);
}

static td_node *cut_box(td_graph *graph, td_node *x, const slice *part) {
  return part->is_fixed ? td_build_slice(graph, x, part->starts, part->limits, NULL)
                        : td_build_dynamic_slice(graph, x, part->offsets, part->box.dims);
}

/* ---- The head of a sorted tensor, which is how torch-mlir spells top-k ----------------------- */

/* A heap pays if it keeps no more than one element in this many. */
enum { SPARSE_HEAD = 8 };

/* Whether x comes from sorting by a first source, and so whether that puts the largest first. */
static bool is_plainly_sorted(const td_node *x, bool *descends) {
  if (x->kind != TD_NODE_RESULT || x->operands[0]->kind != TD_NODE_SORT)
    return false;
  const td_graph *comparator = x->operands[0]->bodies[0];
  const td_node *test = comparator->results.items[0];
  *descends = test->op == TD_OP_GT;
  return test->kind == TD_NODE_ELEMENTWISE && (*descends || test->op == TD_OP_LT) &&
         test->operands[0] == comparator->parameters.items[0] &&
         test->operands[1] == comparator->parameters.items[1] &&
         td_dtype_is(test->operands[0]->type.dtype, TD_ORDERED);
}

/* Where the best count keys lie along an axis. Adding 0 makes the two zeros equal, as in a sort. */
static td_node *places_of_best(td_graph *graph, td_node *keys, int64_t axis, int64_t count,
                               bool descends) {
  int64_t swapped[TD_MAX_RANK], last = keys->type.rank - 1;
  for (int64_t i = 0; i <= last; i++)
    swapped[i] = i == last ? axis : i;
  swapped[axis] = last;
  if (td_dtype_is(keys->type.dtype, TD_FLOAT))
    keys = td_build_with_number(graph, TD_OP_ADD, keys, 0);
  td_node *best = td_build_top_k(graph, td_build_transpose(graph, keys, swapped), count, descends);
  td_node *places = td_build_convert(graph, td_build_result(graph, best, 1), TD_I64);
  return td_build_transpose(graph, places, swapped);
}

/* x, or as much of its start as the slice needs if that is far cheaper to make. */
static td_node *shorten_if_sorted(td_site *site, td_node *x, const slice *part) {
  bool descends;
  if (!part->is_fixed || !is_plainly_sorted(x, &descends))
    return x;
  const td_node *sort = x->operands[0];
  int64_t axis = *sort->axis, length = x->type.dims[axis];
  if (part->limits[axis] > length / SPARSE_HEAD || length > INT32_MAX ||
      2 * x->type.rank > TD_MAX_RANK)
    return x;
  td_type head = x->type;
  head.dims[axis] = part->limits[axis];
  td_nest nest = td_nest_over(site->graph, &head);
  nest.indices[axis] =
      places_of_best(site->graph, sort->operands[0], axis, head.dims[axis], descends);
  td_site within = td_site_within(site, site->graph, &nest);
  return td_read_element(&within, sort->operands[*x->index], nest.indices, true);
}

/* ---- Extracting ------------------------------------------------------------------------------ */

static bool extract_by_data(td_site *site, const slice *part, const td_type *shape,
                            const td_axes *kept) {
  td_padded x = td_take_operand(site, 0);
  for (int axis = 0; axis < part->shape.rank; axis++)
    td_padded_slice(site, &x, axis, part->offsets[axis], part->steps[axis], part->sizes[axis]);
  for (int64_t i = 0; i < kept->count; i++)
    td_give_axis(site, 0, i, x.lengths[kept->at[i]]);
  return td_give(site, td_build_reshape(site->graph, x.node, shape));
}

static bool lower_extract(td_site *site) {
  td_graph *graph = site->graph;
  slice part;
  if (!get_slice(site, 0, &part))
    return false;
  td_type declared = td_result_type(site, 0), shape = part.shape;
  td_axes kept = {0};
  if (!drop_unit_axes(site, &declared, &shape, &kept))
    return false;
  if (part.has_lengths)
    return extract_by_data(site, &part, &shape, &kept);
  if (td_type_elements(&shape) == 0)
    return td_give(site, td_build_integer(graph, &shape, 0));
  td_node *source = shorten_if_sorted(site, site->operands[0], &part);
  td_node *picked = td_build_slice(graph, cut_box(graph, source, &part), (int64_t[TD_MAX_RANK]){0},
                                   part.box.dims, part.steps);
  return td_give(site, td_build_reshape(graph, picked, &shape));
}

/* ---- Inserting ------------------------------------------------------------------------------- */

static td_padding gaps_of(const slice *part) {
  td_padding gaps = {0};
  for (int axis = 0; axis < part->shape.rank; axis++)
    gaps.interior[axis] = part->steps[axis] - 1;
  return gaps;
}

/* The one axis along which a dense slice is less than the whole, or -1. */
static int only_cut_axis(const slice *part, const td_type *whole) {
  int found = -1, count = 0;
  for (int axis = 0; axis < whole->rank; axis++)
    if (part->shape.dims[axis] != whole->dims[axis]) {
      found = axis;
      count++;
    }
  return count == 1 && part->steps[found] == 1 ? found : -1;
}

/* Exporters spell a concatenation as one insertion after another into a blank tensor. */
static td_node *splice(td_graph *graph, td_node *target, td_node *update, const slice *part,
                       int axis) {
  bool is_joined = target->kind == TD_NODE_CONCATENATE;
  td_node *const *old = is_joined ? target->operands : &target;
  td_node *parts[MAX_PARTS + 2];
  size_t count = 0;
  int64_t start = part->starts[axis], limit = part->limits[axis], at = 0;
  for (size_t i = 0; i < (is_joined ? target->operand_count : 1); i++) {
    int64_t size = old[i]->type.dims[axis];
    if (at < start)
      parts[count++] =
          td_build_slice_axis(graph, old[i], axis, 0, at + size < start ? size : start - at);
    if (at <= start && start < at + size)
      parts[count++] = update;
    if (at + size > limit)
      parts[count++] = td_build_slice_axis(graph, old[i], axis, at < limit ? limit - at : 0, size);
    at += size;
  }
  return td_build_concatenate(graph, parts, count, axis);
}

static td_node *insert_into_blank(td_graph *graph, td_node *target, td_node *update,
                                  const slice *part) {
  td_padding padding = gaps_of(part);
  for (int axis = 0; axis < target->type.rank; axis++) {
    padding.low[axis] = part->starts[axis];
    padding.high[axis] = target->type.dims[axis] - part->limits[axis];
  }
  td_type scalar = {.dtype = target->type.dtype};
  return td_build_pad(graph, update, td_build_constant(graph, &scalar, td_splat_element(target)),
                      &padding);
}

/* Spreads update over its box, with the target's elements in the gaps. */
static td_node *fill_box(td_graph *graph, td_node *target, td_node *update, const slice *part) {
  td_padding gaps = gaps_of(part);
  td_type flags = part->shape;
  flags.dtype = TD_BOOL;
  td_node *is_new = td_build_pad(graph, td_build_integer(graph, &flags, 1),
                                 td_build_integer(graph, &(td_type){.dtype = TD_BOOL}, 0), &gaps);
  td_node *zero = td_build_integer(graph, &(td_type){.dtype = target->type.dtype}, 0);
  return td_build_select(graph, is_new, td_build_pad(graph, update, zero, &gaps),
                         cut_box(graph, target, part));
}

static td_node *insert(td_graph *graph, td_node *target, td_node *update, const slice *part) {
  int axis = only_cut_axis(part, &target->type);
  bool is_blank = td_splat_element(target);
  bool is_joined = target->kind == TD_NODE_CONCATENATE && *target->axis == axis &&
                   target->operand_count <= MAX_PARTS;
  if (part->is_fixed && axis >= 0 && (is_blank || is_joined))
    return splice(graph, target, update, part, axis);
  if (part->is_fixed && is_blank)
    return insert_into_blank(graph, target, update, part);
  if (!td_same_shape(&part->box, &part->shape))
    update = fill_box(graph, target, update, part);
  return td_build_dynamic_update(graph, target, update, part->offsets);
}

static bool insert_by_data(td_site *site, const slice *part, const td_axes *kept) {
  td_padded update = {0}, target = td_take_operand(site, 1);
  td_type shape = part->shape;
  for (int64_t i = 0; i < kept->count; i++) {
    td_size size = td_same_size(site, part->sizes[kept->at[i]], td_take_axis(site, 0, i));
    td_resize_operand(site, 0, i, size);
    shape.dims[kept->at[i]] = size.capacity;
    update.lengths[kept->at[i]] = size.length;
  }
  update.node = td_build_broadcast(site->graph, site->operands[0], &shape, kept->at);
  if (update.node && td_type_elements(&shape) != td_type_elements(&site->operands[0]->type))
    return td_invalid(site, "cannot insert %s as %s", td_type_text(&site->operands[0]->type).text,
                      td_type_text(&shape).text);
  td_padded_insert(site, &target, &update, part->offsets, part->steps);
  return td_give_padded(site, &target);
}

static bool lower_insert(td_site *site) {
  slice part;
  if (!get_slice(site, 1, &part))
    return false;
  td_node *update = site->operands[0], *target = site->operands[1];
  td_type shape = part.shape;
  td_axes kept = {0};
  if (!drop_unit_axes(site, &site->op->operands.items[0]->type->shape, &shape, &kept))
    return false;
  if (part.has_lengths)
    return insert_by_data(site, &part, &kept);
  if (!td_same_type(&shape, &update->type))
    return td_invalid(site, "cannot insert %s as %s", td_type_text(&update->type).text,
                      td_type_text(&shape).text);
  if (td_type_elements(&shape) == 0)
    return td_give(site, target);
  return td_give(
      site, insert(site->graph, target, td_build_reshape(site->graph, update, &part.shape), &part));
}

/* scf.forall lowers those that are in their place, as ordinary insertions. */
static bool lower_misplaced(td_site *site) {
  return td_invalid_at_any_size(site, "must be in the region of an scf.forall.in_parallel");
}

#define LISTS "static_offsets static_sizes static_strides"

static const td_op_def rows[] = {
    {"tensor.extract_slice", NULL, TD_ANY, 1, 0, lower_extract, .parse = parse_extract,
     .attributes = LISTS},
    {"tensor.insert_slice", NULL, TD_ANY, 1, 0, lower_insert, .parse = parse_insert,
     .attributes = LISTS},
    {"tensor.parallel_insert_slice", NULL, TD_ANY, 0, 0, lower_misplaced,
     .parse = parse_parallel_insert, .attributes = LISTS},
};

const td_op_table td_tensor_slice_ops = TD_OP_TABLE(rows);
