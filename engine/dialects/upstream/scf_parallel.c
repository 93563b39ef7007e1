/* scf.forall and scf.parallel, whose iterations may run in any order. Each becomes one loop that
 * takes them in row-major order, unless it only reduces scalars and can take all at once. */
#include <string.h>

#include "engine/dialects/length.h"
#include "engine/dialects/lowering.h"
#include "engine/dialects/nest.h"
#include "engine/dialects/registry.h"
#include "engine/dialects/upstream/arith.h"
#include "engine/dialects/upstream/scf.h"

/* More iterations than this would take too much memory at once. */
enum { MOST_POINTS = 1 << 24 };

enum { LOWER, UPPER, STEP, BOUND_COUNT };

static const char *const bound_names[] = {"staticLowerBound", "staticUpperBound", "staticStep"};

/* An scf.parallel's body: for each result a term and the region that reduces it, and the rest. */
typedef struct {
  td_values terms;
  td_region *reducers;
  td_block rest;
} parallel_body;

typedef struct space {
  size_t rank;
  td_node *bounds[BOUND_COUNT][TD_MAX_RANK];
  td_node *const *first; /* a value for each result */
  parallel_body *body;   /* NULL for scf.forall */

  /* Given the indices and then the op's results so far, this makes the next results. */
  bool (*iterate)(td_site *site, const struct space *loops, td_node *const *arguments,
                  td_node **next);
} space;

static const td_block *block_of(const td_op *op) {
  const td_region *region = op->regions.items;
  return region->blocks.count == 1 ? region->blocks.items[0] : NULL;
}

/* ---- Syntax ---------------------------------------------------------------------------------- */

/* indices ::= `(` (`%` name (`,` `%` name)*)? `)` */
static bool parse_indices(td_parser *parser, td_arguments *arguments) {
  td_ir_type model = {.kind = TD_IR_SCALAR, .name = "index", .shape.dtype = TD_I64};
  td_argument index = {.type = td_make_type(parser->module, &model, parser->err)};
  if (!index.type || !td_expect(parser, "("))
    return false;
  while (!td_accept(parser, ")"))
    if ((arguments->count && !td_expect(parser, ",")) || !td_parse_name(parser, '%', &index.name) ||
        !TD_PUSH(&parser->scratch, arguments, index, parser->err))
      return false;
  return true;
}

static bool add_uniform_list(td_parser *parser, td_op *op, const char *name, size_t count,
                             int64_t value) {
  td_attr *list = td_make_attr(parser->module, TD_ATTR_LIST, parser->err);
  const td_attr *entry = td_make_integer(parser->module, value, parser->err);
  for (size_t i = 0; list && entry && i < count; i++)
    if (!TD_PUSH(&parser->module->arena, &list->list, entry, parser->err))
      return false;
  return entry && td_add_attribute(parser, op, name, list);
}

static bool parse_bound(td_parser *parser, td_op *op, const char *keyword, int bound) {
  return td_expect(parser, keyword) &&
         td_parse_indices_in(parser, op, bound_names[bound], "(", ")");
}

/* forall ::= indices (`in` list | `=` list `to` list `step` list)
 *            (`shared_outs` assignments `->` types)? region */
static bool parse_forall(td_parser *parser, td_op *op) {
  td_arguments arguments = {0};
  if (!parse_indices(parser, &arguments))
    return false;
  bool has_bounds =
      td_peek(parser, "in")
          ? parse_bound(parser, op, "in", UPPER) &&
                add_uniform_list(parser, op, bound_names[LOWER], arguments.count, 0) &&
                add_uniform_list(parser, op, bound_names[STEP], arguments.count, 1)
          : parse_bound(parser, op, "=", LOWER) && parse_bound(parser, op, "to", UPPER) &&
                parse_bound(parser, op, "step", STEP);
  return has_bounds &&
         (!td_accept(parser, "shared_outs") || td_parse_assignments(parser, op, &arguments)) &&
         td_parse_format(parser, op, "(? -> @returns ?)") &&
         td_parse_region(parser, op, &arguments) && td_parse_format(parser, op, "{}");
}

/* parallel ::= indices `=` values `to` values `step` values (`init` values `->` types)? region */
static bool parse_parallel(td_parser *parser, td_op *op) {
  td_arguments arguments = {0};
  if (!parse_indices(parser, &arguments))
    return false;
  static const char *const lists[] = {"= ( %* )", "to ( %* )", "step ( %* )"};
  for (size_t i = 0; i < TD_COUNT_OF(lists); i++) {
    if (!td_parse_format(parser, op, lists[i]))
      return false;
    if (op->operands.count != (i + 1) * arguments.count)
      return td_parse_fail(parser, "scf.parallel needs two bounds and a step for each index");
  }
  return td_parse_format(parser, op, "(? init ( %* ) ?) (? -> @returns ?)") &&
         td_parse_region(parser, op, &arguments) && td_parse_format(parser, op, "{}");
}

/* reduce ::= (`(` values `:` types `)` region (`,` region)*)?
 *          | `(` value `)` `:` type region */
static bool parse_reduce(td_parser *parser, td_op *op) {
  if (!td_accept(parser, "("))
    return td_parse_format(parser, op, "{}");
  if (!td_parse_format(parser, op, "%*") ||
      !td_parse_format(parser, op, td_peek(parser, ")") ? ") : @operands" : ": @operands )"))
    return false;
  for (size_t i = 0; i < op->operands.count; i++)
    if (!td_parse_format(parser, op, i ? ", ^" : "^"))
      return false;
  return td_parse_format(parser, op, "{}");
}

/* ---- One iteration after another ------------------------------------------------------------- */

/* The state is whether to go on, the indices, and the results. The indices advance as a counter's
 * digits do. The test is on the distance left, because the next index may wrap round. */
static bool step(td_site *site, td_node *const *state, td_node **next, const void *context) {
  const space *loops = context;
  td_graph *graph = site->graph;
  td_node *carries = td_build_integer(graph, &(td_type){.dtype = TD_BOOL}, true);
  for (size_t i = loops->rank; i-- > 0;) {
    td_node *index = state[1 + i], *lower = loops->bounds[LOWER][i];
    td_node *upper = loops->bounds[UPPER][i], *stride = loops->bounds[STEP][i];
    td_note_range(site, index,
                  (td_range){td_range_of(site, lower).low, td_range_of(site, upper).high - 1});
    td_node *left = td_build_binary(graph, TD_OP_SUBTRACT, upper, index);
    td_node *wraps = td_binary_as(graph, TD_OP_GE, stride, left, TD_AS_UNSIGNED);
    td_node *moved =
        td_build_select(graph, wraps, lower, td_build_binary(graph, TD_OP_ADD, index, stride));
    next[1 + i] = td_build_select(graph, carries, moved, index);
    carries = td_build_binary(graph, TD_OP_AND, carries, wraps);
  }
  next[0] = td_build_unary(graph, TD_OP_NOT, carries);
  return td_site_ok(site) && loops->iterate(site, loops, state + 1, next + 1 + loops->rank);
}

static bool give_in_order(td_site *site, const space *loops) {
  td_graph *graph = site->graph;
  td_node *head[1 + TD_MAX_RANK] = {td_build_integer(graph, &(td_type){.dtype = TD_BOOL}, true)};
  for (size_t i = 0; i < loops->rank; i++) {
    td_assert(site, td_build_with_number(graph, TD_OP_GT, loops->bounds[STEP][i], 0),
              "the step of a parallel loop must be positive");
    head[1 + i] = loops->bounds[LOWER][i];
    head[0] =
        td_build_binary(graph, TD_OP_AND, head[0],
                        td_build_binary(graph, TD_OP_LT, head[1 + i], loops->bounds[UPPER][i]));
  }
  td_node **state = td_join_nodes(graph, head, 1 + loops->rank, loops->first, site->result_count);
  return state && td_give_scf_loop(site, state, 1 + loops->rank + site->result_count, step, loops);
}

/* ---- scf.forall ------------------------------------------------------------------------------ */

/* The scf.forall.in_parallel that ends the body. The custom form leaves out one that is empty. */
static const td_op *find_end(const td_site *site) {
  const td_block *block = block_of(site->op);
  const td_op *last = block->ops.count ? block->ops.items[block->ops.count - 1] : NULL;
  return last && strcmp(last->name, "scf.forall.in_parallel") == 0 ? last : NULL;
}

static bool is_shared_output(const td_site *site, const td_value *value) {
  const td_values *arguments = &block_of(site->op)->arguments;
  for (size_t i = arguments->count - site->result_count; i < arguments->count; i++)
    if (arguments->items[i] == value)
      return true;
  return false;
}

/* A parallel insertion is an ordinary one whose result takes the place of its target. */
static bool insert_in_place(td_site *site, const td_op *insertion) {
  if (strcmp(insertion->name, "tensor.parallel_insert_slice") != 0 || insertion->results.count ||
      insertion->operands.count < 2 || !is_shared_output(site, insertion->operands.items[1]))
    return td_invalid_at_any_size(site,
                                  "the op on line %u must insert a slice into a shared output",
                                  insertion->location.line);
  td_op op = *insertion, *ops[] = {&op};
  op.definition = td_find_op("tensor.", "insert_slice");
  op.results = (td_values){insertion->operands.items + 1, 1, 1};
  const td_op *terminator;
  return td_lower_block(site, &(td_block){.ops = {ops, 1, 1}}, site->graph, &terminator);
}

static bool iterate_forall(td_site *site, const space *loops, td_node *const *arguments,
                           td_node **next) {
  size_t rank = loops->rank, count = site->result_count;
  td_nodes values;
  if (!td_lower_region(site, site->op->regions.items, site->graph, arguments, rank + count,
                       &values))
    return false;
  const td_op *end = find_end(site);
  const td_block *insertions = end ? block_of(end) : NULL;
  for (size_t i = 0; insertions && i < insertions->ops.count; i++)
    if (!insert_in_place(site, insertions->ops.items[i]))
      return false;
  if (!td_read_values(site, &block_of(site->op)->arguments, &values))
    return false;
  for (size_t i = 0; i < count; i++)
    next[i] = values.items[rank + i];
  return true;
}

static bool verify_forall(td_site *site) {
  if (!block_of(site->op))
    return td_invalid(site, "its region must be a single block");
  const td_op *end = find_end(site);
  bool fits = end ? end->regions.count == 1 && end->regions.items[0].blocks.count <= 1
                  : site->op->results.count == 0;
  return fits || td_invalid(site, "its region must end in an scf.forall.in_parallel of one block");
}

static bool lower_forall(td_site *site) {
  space loops = {.rank = (size_t)td_get_axes(site, bound_names[UPPER]).count,
                 .iterate = iterate_forall};
  size_t next = 0;
  for (int bound = 0; bound < BOUND_COUNT; bound++)
    if (!td_get_index_list(site, bound_names[bound], loops.rank, &next, loops.bounds[bound]))
      return false;
  if (site->operand_count != next + site->result_count)
    return td_invalid_at_any_size(site, "needs a shared output for each result");
  loops.first = site->operands + next;
  return give_in_order(site, &loops);
}

/* ---- scf.parallel ---------------------------------------------------------------------------- */

/* Until LLVM 18, each result had an scf.reduce of its own, anywhere in the body. Now one ends the
 * body for all. Either way they are taken out of it. */
static bool split_body(td_site *site, parallel_body *body) {
  const td_block *block = block_of(site->op);
  size_t count = site->result_count, found = 0;
  *body = (parallel_body){.rest = {.arguments = block->arguments},
                          .terms = {TD_SITE_NEW(site, td_value *, count), count, count},
                          .reducers = TD_SITE_NEW(site, td_region, count)};
  body->rest.ops.items = TD_SITE_NEW(site, td_op *, block->ops.count);
  bool fits = td_site_ok(site);
  for (size_t i = 0; fits && i < block->ops.count; i++) {
    td_op *op = block->ops.items[i];
    if (strcmp(op->name, "scf.reduce") != 0) {
      body->rest.ops.items[body->rest.ops.count++] = op;
      continue;
    }
    fits = op->operands.count == op->regions.count && op->operands.count <= count - found;
    for (size_t j = 0; fits && j < op->operands.count; j++, found++) {
      body->terms.items[found] = op->operands.items[j];
      body->reducers[found] = op->regions.items[j];
      fits = td_same_ir_type(op->operands.items[j]->type, site->op->results.items[found]->type);
    }
  }
  return (fits && found == count) ||
         td_invalid_at_any_size(site, "its region must have an scf.reduce of each result");
}

static bool lower_terms(td_site *site, const space *loops, td_node *const *indices,
                        td_nodes *terms) {
  td_block *rest = &loops->body->rest;
  td_region region = {.blocks = {&rest, 1, 1}};
  td_nodes yielded;
  return td_lower_region(site, &region, site->graph, indices, loops->rank, &yielded) &&
         td_read_values(site, &loops->body->terms, terms);
}

static bool iterate_parallel(td_site *site, const space *loops, td_node *const *arguments,
                             td_node **next) {
  td_nodes terms, total;
  if (!lower_terms(site, loops, arguments, &terms))
    return false;
  for (size_t i = 0; i < site->result_count; i++) {
    td_node *pair[] = {arguments[loops->rank + i], terms.items[i]};
    if (!td_lower_region(site, &loops->body->reducers[i], site->graph, pair, 2, &total) ||
        !td_require(site->graph, total.count == 1, "a reduction must return one value"))
      return false;
    next[i] = total.items[0];
  }
  return true;
}

static bool has_only_scalar_ops(const td_block *block) {
  for (size_t i = 0; i < block->ops.count; i++) {
    const td_op *op = block->ops.items[i];
    const td_op_def *def = op->definition;
    if (!def || op->regions.count || def->traits & TD_ANY_VALUES)
      return false;
    for (size_t j = 0; j < op->results.count; j++)
      if (op->results.items[j]->type->kind != TD_IR_SCALAR)
        return false;
  }
  return true;
}

/* Finds the number of iterations of each loop, if all are known and there are not too many. */
static bool count_iterations(td_site *site, const space *loops, td_type *shape) {
  *shape = (td_type){.rank = (int)loops->rank};
  int64_t points = 1;
  for (size_t i = 0; i < loops->rank; i++) {
    int64_t at[BOUND_COUNT], span;
    for (int bound = 0; bound < BOUND_COUNT; bound++)
      if (!td_peek_integer(site, loops->bounds[bound][i], &at[bound]))
        return false;
    if (__builtin_sub_overflow(at[UPPER], at[LOWER], &span) || span < 1 || at[STEP] < 1)
      return false;
    shape->dims[i] = (span - 1) / at[STEP] + 1;
    if (shape->dims[i] > MOST_POINTS / points)
      return false;
    points *= shape->dims[i];
  }
  return true;
}

static bool is_plain_reduction(td_site *site, const space *loops, size_t result, td_scalar_op *op) {
  if (site->op->results.items[result]->type->kind != TD_IR_SCALAR)
    return false;
  td_node *first = loops->first[result];
  td_graph *reducer =
      td_lower_body(site, &loops->body->reducers[result], (td_node *[]){first, first}, 2);
  return reducer && reducer->results.count == 1 && td_combiner_op(reducer, op) &&
         (*op == TD_OP_ADD || *op == TD_OP_MULTIPLY || *op == TD_OP_MAX || *op == TD_OP_MIN ||
          *op == TD_OP_AND || *op == TD_OP_OR);
}

static bool give_all_at_once(td_site *site, const space *loops, const td_type *shape,
                             const td_scalar_op *ops) {
  td_graph *graph = site->graph;
  td_nest nest = td_nest_over(graph, shape);
  td_site within = td_site_within(site, graph, &nest);
  td_node *indices[TD_MAX_RANK];
  td_axes all = {0};
  for (size_t i = 0; i < loops->rank; i++) {
    td_node *offset =
        td_combine_pointwise(&within, TD_OP_MULTIPLY, nest.indices[i], loops->bounds[STEP][i]);
    indices[i] = td_combine_pointwise(&within, TD_OP_ADD, offset, loops->bounds[LOWER][i]);
    td_push_axis(&all, (int64_t)i);
  }
  td_nodes terms;
  if (!lower_terms(&within, loops, indices, &terms))
    return false;
  for (size_t i = 0; i < site->result_count; i++) {
    td_node *everywhere = td_build_broadcast(graph, terms.items[i], shape, NULL);
    site->results[i] = td_build_binary(graph, ops[i], loops->first[i],
                                       td_build_reduce_with(graph, ops[i], everywhere, &all));
  }
  return td_site_ok(site);
}

static bool verify_parallel(td_site *site) {
  const td_op *op = site->op;
  if (!block_of(op))
    return td_invalid(site, "its region must be a single block");
  size_t rank = block_of(op)->arguments.count, count = op->results.count;
  bool fits = rank && rank <= TD_MAX_RANK && op->operands.count == BOUND_COUNT * rank + count;
  for (size_t i = 0; fits && i < BOUND_COUNT * rank; i++)
    fits = op->operands.items[i]->type->kind == TD_IR_SCALAR;
  return fits || td_invalid(site,
                            "needs two bounds and a step for each of 1 to %d indices, and a first "
                            "value for each result",
                            TD_MAX_RANK);
}

static bool lower_parallel(td_site *site) {
  parallel_body body;
  if (!split_body(site, &body))
    return false;
  space loops = {.rank = body.rest.arguments.count, .body = &body, .iterate = iterate_parallel};
  for (size_t i = 0; i < BOUND_COUNT * loops.rank; i++)
    loops.bounds[i / loops.rank][i % loops.rank] = site->operands[i];
  loops.first = site->operands + BOUND_COUNT * loops.rank;
  td_scalar_op *ops = TD_SITE_NEW(site, td_scalar_op, site->result_count);
  td_type shape;
  bool is_simple = ops && site->result_count && !site->nest && has_only_scalar_ops(&body.rest) &&
                   count_iterations(site, &loops, &shape);
  for (size_t i = 0; is_simple && i < site->result_count; i++)
    is_simple = is_plain_reduction(site, &loops, i, &ops[i]);
  return is_simple ? give_all_at_once(site, &loops, &shape, ops) : give_in_order(site, &loops);
}

static const td_op_def rows[] = {
    {"scf.forall", NULL, TD_ANY, TD_ANY, 1, lower_forall, .parse = parse_forall,
     .verify = verify_forall, .attributes = "staticLowerBound staticUpperBound staticStep mapping"},
    {"scf.forall.in_parallel", "^ {}", 0, 0, 1, .traits = TD_RETURNS},
    {"scf.parallel", NULL, TD_ANY, TD_ANY, 1, lower_parallel, .parse = parse_parallel,
     .verify = verify_parallel, .attributes = "mapping"},
    {"scf.reduce", NULL, TD_ANY, 0, TD_ANY, .traits = TD_RETURNS, .parse = parse_reduce},
    {"scf.reduce.return", "% {} : @operands", 1, 0, 0, .traits = TD_RETURNS},
};

const td_op_table td_scf_parallel_ops = TD_OP_TABLE(rows);
