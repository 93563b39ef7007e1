/* A table is packed as the weights of a product with its transpose, so its rows are the columns of
 * panels. If the program has such a product too, as with tied embeddings, the two share them. Else
 * each panel is one column wide, which keeps a row together.
 *
 * A program may also gather the codes of tied embeddings, and dequantise those itself. They are
 * then read back from the product's panels. */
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
  bool gives_codes;            /* as bytes, and not the weights that they stand for */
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

/* Writes a row of the table as the one at a position of the result. */
static void copy_row(const lookup_step *step, size_t row, void *out, size_t position) {
  const td_packed_weights *table = &step->table;
  size_t column = td_remainder(row, table->panel_width), first = position * table->terms;
  td_narrow_block block = {.panel = step->panels + td_panel_offset(table, 0, row - column),
                           .width = td_padded_panel_columns(table, row - column),
                           .terms = table->terms,
                           .format = &table->format};
  if (step->gives_codes)
    td_unpack_column((uint8_t *)out + first, &block, column);
  else
    table->method->widen_column((float *)out + first, &block, column);
}

static void run_task(void *context, size_t task, size_t thread_index) {
  (void)thread_index;
  const lookup_job *job = context;
  const lookup_step *step = job->step;
  const td_packed_weights *table = &step->table;
  size_t request = task / step->tasks, first = task % step->tasks * step->rows_per_task;
  td_tensor indices = {step->indices.type, td_slot_address(job->frame, &step->indices, request)};
  size_t end = td_min(first + step->rows_per_task, td_type_elements(&indices.type));
  void *out = td_address(job->frame, step->out, request);
  for (size_t i = first; i < end; i++) {
    if (i + ROWS_AHEAD < end) {
      const char *later =
          step->panels + td_panel_offset(table, 0, row_at(step, &indices, i + ROWS_AHEAD));
      __builtin_prefetch(later);
      __builtin_prefetch(later + table->column_size - 1);
    }
    copy_row(step, row_at(step, &indices, i), out, i);
  }
}

static bool run_lookup(const td_step *base, const td_frame *frame, td_error *err) {
  const lookup_step *step = (const lookup_step *)base;
  return td_run_tasks(base, frame, frame->requests * step->tasks, run_task,
                      &(lookup_job){step, frame}, err);
}

/* ---- Planning -------------------------------------------------------------------------------- */

/* NULL unless the weights are quantised. */
static td_node *codes_of(td_graph *graph, const td_node *weights) {
  td_quantised found;
  return td_find_quantised(weights, &found) ? td_build_quantised_part(graph, &found, &found.codes)
                                            : NULL;
}

/* The weights of a product in a graph or its bodies that have these codes, or NULL. A wrong answer,
 * as when memory runs out, only costs memory or time. */
static td_node *find_weights_in(td_planner *planner, const td_graph *graph, const td_node *codes) {
  td_arena arena = {0};
  td_nodes nodes;
  td_node *found = NULL;
  bool is_listed = td_graph_list(&arena, graph, &nodes, &(td_error){0});
  for (size_t i = 0; is_listed && !found && i < nodes.count; i++) {
    const td_node *node = nodes.items[i];
    if (node->kind == TD_NODE_CONTRACT && td_same_shape(&node->operands[1]->type, &codes->type) &&
        codes_of(planner->graph, node->operands[1]) == codes)
      found = node->operands[1];
    for (size_t j = 0; !found && j < node->body_count; j++)
      found = find_weights_in(planner, node->bodies[j], codes);
  }
  td_arena_free(&arena);
  return found;
}

static td_node *find_tied_weights(td_planner *planner, const td_node *codes) {
  const td_graph *outermost = planner->graph;
  while (outermost->parent)
    outermost = outermost->parent;
  return codes ? find_weights_in(planner, outermost, codes) : NULL;
}

static td_node *as_columns(td_graph *graph, td_node *table) {
  int64_t rows = table->type.dims[0];
  td_type matrix = {.rank = 2, .dims = {rows, (int64_t)td_type_elements(&table->type) / rows}};
  return td_build_transpose(graph, td_build_reshape(graph, table, &matrix), (int64_t[]){1, 0});
}

static bool gathers_bytes(const td_node *gather) {
  return (gather->type.dtype == TD_I8 || gather->type.dtype == TD_U8) &&
         td_is_constant(gather->operands[0]) && td_gathers_rows(gather);
}

/* Leaves *panels NULL if the gather is no lookup. */
static bool pack_table(td_planner *planner, const td_node *gather, td_packed_weights *packed,
                       const td_blob **panels) {
  bool gives_codes = gathers_bytes(gather);
  if (!gives_codes && !(gather->type.dtype == TD_F32 && td_is_lookup(gather)))
    return true;
  td_graph *graph = planner->graph;
  td_node *table = as_columns(graph, gather->operands[0]);
  if (!table)
    return td_graph_ok(graph, planner->err);
  td_node *tied = find_tied_weights(planner, gives_codes ? table : codes_of(graph, table));
  td_node *weights = gives_codes ? tied : table;
  if (!weights)
    return true;
  const td_product_method *method = planner->target->kernels->product_methods;
  while (!method->widen_column)
    method++;
  *packed = td_describe_weights(method, &weights->type, 1);
  if (!tied) {
    packed->panel_width = 1;
    packed->padded_columns = packed->columns;
  }
  return td_keep_quantised(planner, packed, weights, panels);
}

bool td_plan_lookup_or_gather(td_planner *planner, td_node *node) {
  td_packed_weights table;
  const td_blob *panels = NULL;
  if (!pack_table(planner, node, &table, &panels))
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
                        .gives_codes = node->type.dtype != TD_F32,
                        .rows_per_task = rows_per_task,
                        .tasks = td_divide_up(rows, rows_per_task)};
  step->out = step->indices.buffer ? td_plan_write(planner, node, 0) : NULL;
  return step->out && td_plan_add(planner, &step->step);
}
