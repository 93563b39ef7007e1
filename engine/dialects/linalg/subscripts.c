/* Describing a structured op: its operands, their subscripts and its body. */
#include "engine/dialects/linalg/linalg.h"
#include "engine/dialects/lowering.h"

/* In older programs, linalg.map has no argument for its output. */
static bool run_region(td_site *site, td_node *const *elements, td_node **yielded) {
  const td_region *region = site->op->regions.items;
  size_t count = site->operand_count;
  if (region->blocks.count && region->blocks.items[0]->arguments.count == count - 1 &&
      site->def == td_find_op("linalg.", "map"))
    count--;
  td_nodes results;
  if (!td_lower_region(site, region, site->graph, elements, count, &results))
    return false;
  if (results.count != site->result_count)
    return td_invalid(site, "the region must yield %zu values, not %zu", site->result_count,
                      results.count);
  for (size_t i = 0; i < results.count; i++)
    yielded[i] = results.items[i];
  return true;
}

bool td_start_structured(td_site *site, td_body_fn *body, td_structured *op) {
  if (site->result_count == 0 || site->result_count > site->operand_count)
    return td_invalid_at_any_size(site, "needs a result for each operand in outs");
  if (site->op->regions.count > 1)
    return td_invalid_at_any_size(site, "must not have more than 1 region");
  *op = (td_structured){.site = site,
                        .input_count = site->operand_count - site->result_count,
                        .subscripts = TD_SITE_NEW(site, td_subscript *, site->operand_count),
                        .shape.dtype = TD_I64,
                        .body = site->op->regions.count ? run_region : body};
  for (size_t i = 0; op->subscripts && i < site->operand_count; i++)
    op->subscripts[i] = TD_SITE_NEW(site, td_subscript, (size_t)site->operands[i]->type.rank);
  return td_site_ok(site);
}

bool td_check_rank(td_site *site, size_t operand, int rank) {
  int found = site->operands[operand]->type.rank;
  return found == rank || td_invalid_at_any_size(site, "operand %zu must have rank %d, not %d",
                                                 operand, rank, found);
}

void td_add_to_subscript(td_structured *op, size_t operand, int axis, int loop, int64_t step) {
  td_subscript *subscript = &op->subscripts[operand][axis];
  subscript->loops |= 1U << loop;
  subscript->linear.steps[loop] += step;
  if (loop >= op->shape.rank)
    op->shape.rank = loop + 1;
}

int td_bare_loop(const td_subscript *subscript) {
  if (subscript->expression || subscript->linear.constant ||
      __builtin_popcount(subscript->loops) != 1)
    return -1;
  int loop = __builtin_ctz(subscript->loops);
  return subscript->linear.steps[loop] == 1 ? loop : -1;
}

td_loops td_absent_loops(const td_structured *op, size_t operand) {
  td_loops absent = (1U << op->shape.rank) - 1;
  for (int axis = 0; axis < op->site->operands[operand]->type.rank; axis++)
    absent &= ~op->subscripts[operand][axis].loops;
  return absent;
}

/* An input without axes stands for all elements. */
bool td_index_alike(td_structured *op) {
  td_site *site = op->site;
  int rank = site->operands[op->input_count]->type.rank;
  for (size_t i = 0; i < site->operand_count; i++) {
    if (i < op->input_count && site->operands[i]->type.rank == 0)
      continue;
    if (!td_check_rank(site, i, rank))
      return false;
    for (int axis = 0; axis < rank; axis++)
      td_add_to_subscript(op, i, axis, axis, 1);
  }
  return true;
}

static td_subscript subscript_for(const td_affine *expression) {
  td_subscript subscript = {0};
  if (expression->kind == TD_AFFINE_CONSTANT) {
    subscript.linear.constant = expression->value;
  } else if (expression->kind == TD_AFFINE_DIMENSION) {
    subscript.loops = 1U << expression->value;
    subscript.linear.steps[expression->value] = 1;
  } else {
    subscript = subscript_for(expression->left);
    td_subscript right = subscript_for(expression->right);
    bool is_sum = expression->kind == TD_AFFINE_ADD;
    bool is_linear =
        !subscript.expression && !right.expression &&
        (is_sum || expression->kind == TD_AFFINE_MULTIPLY) &&
        td_linear_combine(is_sum ? TD_OP_ADD : TD_OP_MULTIPLY, &subscript.linear, &right.linear);
    subscript.loops |= right.loops;
    subscript.expression = is_linear ? NULL : expression;
  }
  return subscript;
}

static bool index_by_map(td_structured *op, size_t operand, const td_attr *attr) {
  td_site *site = op->site;
  if (attr->kind != TD_ATTR_AFFINE_MAP || attr->map->symbol_count)
    return td_invalid_at_any_size(site, "indexing map %zu must be an affine map without symbols",
                                  operand);
  const td_affine_map *map = attr->map;
  if (map->dimension_count > TD_MAX_RANK)
    return td_build_fail(site->graph, TD_LIMIT, "there may be at most %d loops", TD_MAX_RANK);
  if (operand == 0)
    op->shape.rank = (int)map->dimension_count;
  if (map->dimension_count != (size_t)op->shape.rank)
    return td_invalid_at_any_size(site, "its indexing maps differ in their number of loops");
  int rank = site->operands[operand]->type.rank;
  if (map->results.count != (size_t)rank)
    return td_invalid_at_any_size(site,
                                  "operand %zu has rank %d, but its indexing map has %zu results",
                                  operand, rank, map->results.count);
  for (int axis = 0; axis < rank; axis++)
    op->subscripts[operand][axis] = subscript_for(map->results.items[axis]);
  return true;
}

bool td_index_by_maps(td_structured *op) {
  td_site *site = op->site;
  const td_attr *maps = td_get_attr(site, "indexing_maps", TD_ATTR_LIST);
  if (!maps)
    return false;
  if (maps->list.count != site->operand_count)
    return td_invalid_at_any_size(site, "has %zu indexing maps for %zu operands", maps->list.count,
                                  site->operand_count);
  for (size_t i = 0; i < site->operand_count; i++)
    if (!index_by_map(op, i, maps->list.items[i]))
      return false;
  return true;
}

/* ---- For the bodies of named ops ------------------------------------------------------------- */

td_node *td_cast_element(td_site *site, td_node *element, td_signedness signedness) {
  td_dtype dtype = site->operands[site->operand_count - 1]->type.dtype;
  td_node *once = td_cast_as(site->graph, td_compact(site->graph, element), dtype, signedness);
  return td_build_broadcast(site->graph, once, &site->nest->shape, NULL);
}

td_signedness td_get_cast(td_site *site, td_signedness absent) {
  static const char *const words[] = {
      [TD_AS_SIGNED] = "cast_signed", [TD_AS_UNSIGNED] = "cast_unsigned", NULL};
  return (td_signedness)td_get_choice(site, "cast", words, (int)absent);
}
