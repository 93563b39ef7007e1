/* The gradient of max pooling, with any bodies, on the reference evaluator. The indexing pass
 * restates the usual ones for the tuned kernels. */
#include "engine/graph/reference/nodes.h"
#include "engine/graph/routines/routines.h"
#include "engine/graph/routines/window_picks.h"

/* Sets *picked to the offset of the element that wins the window at position, or to -1. */
static bool pick(td_evaluation *run, td_closure *select, const int64_t *position, int64_t *picked) {
  const td_window_axis *window = run->node->attributes;
  const td_tensor *x = run->operands;
  int64_t sizes[TD_MAX_RANK], tap[TD_MAX_RANK] = {0};
  for (int axis = 0; axis < x->type.rank; axis++)
    sizes[axis] = window[axis].size;
  *picked = -1;
  do {
    int64_t other = td_window_source(x->type.rank, window, x->type.dims, position, tap);
    uint8_t stays = other < 0;
    if (*picked >= 0 && other >= 0) {
      select->arguments[0] = td_element_at(x, *picked);
      select->arguments[1] = td_element_at(x, other);
      select->results[0] = &stays;
      if (!td_closure_call(select, run->err))
        return false;
    }
    *picked = stays ? *picked : other;
    if (!td_count_work(run, 1))
      return false;
  } while (td_next_index(x->type.rank, sizes, tap));
  return true;
}

static bool run_select_and_scatter(const td_routine_call *call, td_error *err) {
  td_timer timer = {.deadline = call->deadline};
  td_evaluation run = {call->node, call->inputs, call->outputs, .timer = &timer, .err = err};
  const td_tensor *source = &call->inputs[1];
  for (int64_t i = 0, count = (int64_t)td_type_elements(&run.results->type); i < count; i++)
    td_copy_element(run.results, i, &call->inputs[2], 0);

  td_closure *select = td_open_body(&run, 0), *combiner = td_open_body(&run, 1);
  bool ok = select && combiner;
  int64_t position[TD_MAX_RANK] = {0}, picked;
  for (int64_t i = 0, count = (int64_t)td_type_elements(&source->type); ok && i < count; i++) {
    ok = pick(&run, select, position, &picked) &&
         (picked < 0 || td_combine_into(&run, combiner, picked, source, i));
    td_next_index(source->type.rank, source->type.dims, position);
  }
  td_arena_free(&run.arena);
  return ok;
}

static const td_routine select_and_scatter_routine = {"select_and_scatter", run_select_and_scatter,
                                                      NULL};

bool td_is_select_and_scatter(const td_node *node) {
  return node->routine == &select_and_scatter_routine;
}

/* Whether body takes two scalars of one type, and gives one scalar of the other. */
static bool is_binary_body(const td_graph *body, td_dtype takes, td_dtype gives) {
  return body->parameters.count == 2 + body->captures.count && body->results.count == 1 &&
         td_same_type(&body->parameters.items[0]->type, &(td_type){.dtype = takes}) &&
         td_same_type(&body->parameters.items[1]->type, &(td_type){.dtype = takes}) &&
         td_same_type(&body->results.items[0]->type, &(td_type){.dtype = gives});
}

td_node *td_build_select_and_scatter(td_graph *graph, td_node *x, td_node *source, td_node *initial,
                                     const td_window_axis *window, td_graph *select,
                                     td_graph *combiner) {
  if (!x || !source || !initial || !select || !combiner)
    return NULL;
  td_dtype dtype = source->type.dtype;
  if (!td_same_type(&initial->type, &(td_type){.dtype = dtype}) ||
      !is_binary_body(select, x->type.dtype, TD_BOOL) || !is_binary_body(combiner, dtype, dtype))
    return td_build_fail(graph, TD_INVALID, "the bodies or the initial value do not suit %s and %s",
                         td_type_text(&x->type).text, td_type_text(&source->type).text);

  /* A max pool is built and never run. Building it checks the window, and its shape is the one that
   * source must have. */
  td_node *zero = td_build_float(graph, &(td_type){.dtype = x->type.dtype}, 0);
  td_graph *maximum = td_build_combiner(graph, TD_OP_MAX, x->type.dtype);
  td_node *pooled =
      td_build_result(graph, td_build_window(graph, &x, &zero, 1, window, maximum), 0);
  if (!pooled)
    return NULL;
  if (!td_same_shape(&pooled->type, &source->type))
    return td_build_fail(graph, TD_INVALID, "the windows form the shape %s, but the source is %s",
                         td_shape_text(&pooled->type).text, td_type_text(&source->type).text);

  td_type type = x->type;
  type.dtype = dtype;
  td_routine_spec spec = {.routine = &select_and_scatter_routine,
                          .settings = window,
                          .settings_size = (size_t)type.rank * sizeof *window,
                          .operands = (td_node *[]){x, source, initial},
                          .operand_count = 3,
                          .result_types = &type,
                          .result_count = 1,
                          .bodies = (td_graph *[]){select, combiner},
                          .body_count = 2};
  return td_build_result(graph, td_build_routine(graph, &spec), 0);
}
