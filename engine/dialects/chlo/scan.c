/* chlo.scan, as a loop. Its region takes a slice of each input and then the carries, and returns a
 * slice of each output and then the next carries. */
#include "engine/dialects/registry.h"

typedef struct {
  td_site *site;
  size_t input_count, carry_count, output_count;
  int64_t axis, length;
  bool is_reverse;
} scan;

static const td_type counter_type = {.dtype = TD_I64};

/* chlo.scan(inputs) inits(carries) dimension = axis [attributes {...}] region : type */
static bool parse_scan(td_parser *parser, td_op *op) {
  if (!td_parse_format(parser, op, "( %* )"))
    return false;
  td_attr *input_count = td_make_integer(parser->module, (int64_t)op->operands.count, parser->err);
  return td_add_attribute(parser, op, "input_count", input_count) &&
         td_parse_format(parser, op,
                         "inits ( %* ) dimension = $dimension (? attributes {} ?) ^ : @function");
}

/* The starts of slice `position` along the scanned axis. */
static void start_at(const scan *loop, td_graph *graph, td_node *position, td_node **starts) {
  for (int axis = 0; axis < TD_MAX_RANK; axis++)
    starts[axis] = axis == loop->axis ? position : td_build_integer(graph, &counter_type, 0);
}

static td_node *read_slice(const scan *loop, td_graph *graph, td_node *input, td_node *position) {
  td_type box = input->type, slice = {0};
  box.dims[loop->axis] = 1;
  for (int axis = 0; axis < box.rank; axis++)
    if (axis != loop->axis)
      slice.dims[slice.rank++] = box.dims[axis];
  if (loop->length == 0)
    return td_build_broadcast(graph, td_build_float(graph, &(td_type){.dtype = box.dtype}, 0),
                              &slice, NULL);
  td_node *starts[TD_MAX_RANK];
  start_at(loop, graph, position, starts);
  return td_build_reshape(graph, td_build_dynamic_slice(graph, input, starts, box.dims), &slice);
}

/* The type of `length` slices side by side. */
static td_type stacked(const scan *loop, const td_node *slice, int64_t length) {
  td_type type = {slice->type.dtype, slice->type.rank + 1, {0}};
  for (int axis = 0; axis < type.rank; axis++)
    type.dims[axis] = axis == loop->axis ? length : slice->type.dims[axis - (axis > loop->axis)];
  return type;
}

static bool lower_step(const scan *loop, td_graph *graph, td_node *position,
                       td_node *const *carries, td_nodes *results) {
  td_site *site = loop->site;
  td_node **arguments = TD_SITE_NEW(site, td_node *, site->operand_count);
  for (size_t i = 0; arguments && i < site->operand_count; i++)
    arguments[i] = i < loop->input_count ? read_slice(loop, graph, site->operands[i], position)
                                         : carries[i - loop->input_count];
  if (!td_site_ok(site) || !td_lower_region(site, site->op->regions.items, graph, arguments,
                                            site->operand_count, results))
    return false;
  if (results->count != site->result_count)
    return td_invalid(site, "the region must return %zu values", site->result_count);
  for (size_t i = 0; i < loop->output_count; i++)
    if (results->items[i]->type.rank < loop->axis || results->items[i]->type.rank == TD_MAX_RANK)
      return td_invalid(site, "output %zu cannot have dimension %d", i, (int)loop->axis);
  return true;
}

/* The loop's values are the outputs, the carries and a counter. */
static td_graph *open_body(const scan *loop, td_node *const *initial, td_node **parameters) {
  td_graph *body = td_build_body(loop->site->graph);
  for (size_t i = 0; i <= loop->site->result_count; i++)
    parameters[i] = td_build_parameter(body, &initial[i]->type);
  return body;
}

static td_graph *build_condition(const scan *loop, td_node *const *initial, td_node **values) {
  td_graph *body = open_body(loop, initial, values);
  td_graph_add_result(body, td_build_binary(body, TD_OP_LT, values[loop->site->result_count],
                                            td_build_integer(body, &counter_type, loop->length)));
  return body;
}

static td_graph *build_next(const scan *loop, td_node *const *initial, td_node **values) {
  td_graph *body = open_body(loop, initial, values);
  td_node *counter = values[loop->site->result_count], *starts[TD_MAX_RANK];
  td_node *last = td_build_integer(body, &counter_type, loop->length - 1);
  td_node *position =
      loop->is_reverse ? td_build_binary(body, TD_OP_SUBTRACT, last, counter) : counter;
  td_nodes step;
  if (!lower_step(loop, body, position, values + loop->output_count, &step))
    return NULL;
  start_at(loop, body, position, starts);
  for (size_t i = 0; i < step.count; i++) {
    td_node *next = step.items[i];
    if (i < loop->output_count) {
      td_type box = stacked(loop, next, 1);
      next = td_build_dynamic_update(body, values[i], td_build_reshape(body, next, &box), starts);
    }
    td_graph_add_result(body, next);
  }
  td_graph_add_result(body, td_build_with_number(body, TD_OP_ADD, counter, 1));
  return body;
}

static bool read_scan(td_site *site, scan *loop) {
  int64_t counts[2] = {td_get_integer_or(site, "input_count", -1)};
  if (counts[0] < 0 && !td_get_integers(site, "operandSegmentSizes", counts, 2))
    return false;
  size_t inputs = (size_t)counts[0], carries = site->operand_count - inputs;
  if (inputs == 0 || inputs > site->operand_count || carries > site->result_count)
    return td_invalid(site, "expected at least one input, and a result for each carry");
  *loop = (scan){site,
                 inputs,
                 carries,
                 site->result_count - carries,
                 .axis = td_get_integer(site, "dimension"),
                 .is_reverse = td_get_integer_or(site, "is_reverse", false)};
  for (size_t i = 0; i < inputs; i++) {
    const td_type *type = &site->operands[i]->type;
    if (!td_check_axis(site->graph, "dimension", loop->axis, type->rank))
      return false;
    if (i && type->dims[loop->axis] != loop->length)
      return td_invalid(site, "the inputs differ in the size of the scanned dimension");
    loop->length = type->dims[loop->axis];
  }
  return true;
}

static bool lower_scan(td_site *site) {
  td_graph *graph = site->graph;
  size_t count = site->result_count;
  td_node **initial = TD_SITE_NEW(site, td_node *, 2 * (count + 1));
  td_node *zero = td_build_integer(graph, &counter_type, 0);
  scan loop;
  td_nodes probe; /* a step in a body that is thrown away, to learn the outputs' shapes */
  if (!initial || !read_scan(site, &loop) ||
      !lower_step(&loop, td_build_body(graph), zero, site->operands + loop.input_count, &probe))
    return false;
  for (size_t i = 0; i < loop.output_count; i++) {
    td_type type = stacked(&loop, probe.items[i], loop.length);
    initial[i] = td_build_float(graph, &type, 0);
  }
  for (size_t i = 0; i < loop.carry_count; i++)
    initial[loop.output_count + i] = site->operands[loop.input_count + i];
  initial[count] = zero;
  if (loop.length == 0 || !td_site_ok(site))
    return td_give_list(site, initial, count);

  td_graph *condition = build_condition(&loop, initial, initial + count + 1);
  td_graph *next = build_next(&loop, initial, initial + count + 1);
  td_node *node = td_build_while(graph, initial, count + 1, condition, next);
  for (size_t i = 0; i < count; i++)
    site->results[i] = td_build_result(graph, node, i);
  return td_site_ok(site);
}

static const td_op_def rows[] = {
    {"chlo.scan", NULL, TD_ANY, TD_ANY, 1, .lower = lower_scan, .parse = parse_scan,
     .attributes = "dimension is_reverse is_associative scan_dim_size input_count"},
};

const td_op_table td_chlo_scan_ops = TD_OP_TABLE(rows);
