/* A table is packed as the weights of a product with its transpose, so its rows are the columns of
 * panels. If the program has such a product too, as with tied embeddings, the two share them. Else
 * each panel is one column wide, which keeps a row together. */
#include "engine/runtime/steps/lookup.h"

#include "engine/graph/quantised.h"
#include "engine/graph/reference/nodes.h"
#include "engine/runtime/steps/quantised_weights.h"
#include "engine/runtime/steps/steps.h"

enum { ELEMENTS_PER_TASK = 16 << 10, ROWS_AHEAD = 8 };

typedef struct {
  td_step step;
  td_packed_weights table;
  const char *panels;
  td_slot indices;
  const td_buffer *out;
  size_t rows_per_task, tasks; /* of one request */
} lookup_step;

typedef struct {
  const lookup_step *step;
  const td_frame *frame;
} lookup_job;

static size_t row_at(const lookup_step *step, const td_tensor *indices, size_t position) {
  return (size_t)td_clamp(td_index_at(indices, (int64_t)position),
                          (int64_t)step->table.columns - 1);
}

static void run_task(void *context, size_t task, size_t thread_index) {
  (void)thread_index;
  const lookup_job *job = context;
  const lookup_step *step = job->step;
  const td_packed_weights *table = &step->table;
  size_t request = task / step->tasks, first = task % step->tasks * step->rows_per_task;
  td_tensor indices = {step->indices.type, td_slot_address(job->frame, &step->indices, request)};
  size_t end = td_min(first + step->rows_per_task, td_type_elements(&indices.type));
  float *out = (float *)td_address(job->frame, step->out, request);
  for (size_t i = first; i < end; i++) {
    if (i + ROWS_AHEAD < end) {
      const char *later =
          step->panels + td_panel_offset(table, 0, row_at(step, &indices, i + ROWS_AHEAD));
      __builtin_prefetch(later);
      __builtin_prefetch(later + table->column_size - 1);
    }
    size_t row = row_at(step, &indices, i), column = td_remainder(row, table->panel_width);
    td_narrow_block block = {.panel = step->panels + td_panel_offset(table, 0, row - column),
                             .width = td_padded_panel_columns(table, row - column),
                             .terms = table->terms,
                             .format = &table->format};
    table->method->widen_column(out + i * table->terms, &block, column);
  }
}

static bool run_lookup(const td_step *base, const td_frame *frame, td_error *err) {
  const lookup_step *step = (const lookup_step *)base;
  return td_run_tasks(base, frame, frame->requests * step->tasks, run_task,
                      &(lookup_job){step, frame}, err);
}

/* ---- Planning -------------------------------------------------------------------------------- */

static bool has_same_codes(const td_node *weights, const td_node *table) {
  td_quantised ours, theirs;
  return td_same_shape(&weights->type, &table->type) && td_find_quantised(weights, &theirs) &&
         td_find_quantised(table, &ours) && ours.codes.node == theirs.codes.node;
}

/* A wrong guess, as when memory runs out, only costs memory or time. */
static bool is_multiplied_in(const td_graph *graph, const td_node *table) {
  td_arena arena = {0};
  td_nodes nodes;
  bool found = false, is_listed = td_graph_list(&arena, graph, &nodes, &(td_error){0});
  for (size_t i = 0; is_listed && !found && i < nodes.count; i++) {
    const td_node *node = nodes.items[i];
    found = node->kind == TD_NODE_CONTRACT && has_same_codes(node->operands[1], table);
    for (size_t j = 0; !found && j < node->body_count; j++)
      found = is_multiplied_in(node->bodies[j], table);
  }
  td_arena_free(&arena);
  return found;
}

static bool is_tied(const td_graph *graph, const td_node *table) {
  return graph->parent ? is_tied(graph->parent, table) : is_multiplied_in(graph, table);
}

static bool pack_table(td_planner *planner, td_node *table, td_packed_weights *packed,
                       const td_blob **panels) {
  td_graph *graph = planner->graph;
  int64_t rows = table->type.dims[0];
  td_type matrix = {.rank = 2, .dims = {rows, (int64_t)td_type_elements(&table->type) / rows}};
  td_node *weights =
      td_build_transpose(graph, td_build_reshape(graph, table, &matrix), (int64_t[]){1, 0});
  if (!td_graph_ok(graph, planner->err))
    return false;
  const td_product_method *method = planner->target->kernels->product_methods;
  while (!method->widen_column)
    method++;
  *packed = td_describe_weights(method, &weights->type, 1);
  if (!is_tied(graph, weights)) {
    packed->panel_width = 1;
    packed->padded_columns = packed->columns;
  }
  return td_keep_quantised(planner, packed, weights, panels);
}

bool td_plan_lookup_or_gather(td_planner *planner, td_node *node) {
  td_packed_weights table;
  const td_blob *panels = NULL;
  if (node->type.dtype == TD_F32 && td_is_lookup(node) &&
      !pack_table(planner, node->operands[0], &table, &panels))
    return false;
  if (!panels)
    return td_plan_gather(planner, node);
  lookup_step *step = TD_NEW(planner->arena, lookup_step, 1, planner->err);
  if (!step)
    return false;
  size_t rows = td_type_elements(&node->operands[1]->type);
  size_t rows_per_task = td_divide_up(ELEMENTS_PER_TASK, table.terms);
  double bytes = (double)td_type_bytes(&node->type) + (double)rows * (double)table.column_size;
  *step = (lookup_step){.step = {run_lookup, "lookup", node->origin, .bytes = bytes,
                                 .flops = 2 * (double)td_type_elements(&node->type)},
                        .table = table,
                        .panels = panels->data,
                        .indices = td_plan_read_dense(planner, node->operands[1]),
                        .rows_per_task = rows_per_task,
                        .tasks = td_divide_up(rows, rows_per_task)};
  step->out = step->indices.buffer ? td_plan_write(planner, node, 0) : NULL;
  return step->out && td_plan_add(planner, &step->step);
}
