/* Routines whose results have as many rows as their data calls for. */
#include <string.h>

#include "engine/graph/intern.h"
#include "engine/graph/routines/batch.h"
#include "engine/graph/routines/perception.h"
#include "engine/graph/routines/routines.h"

enum { ROWS, COUNT };

static void finish_list(const td_routine_call *call, size_t count) {
  const td_tensor *rows = &call->outputs[ROWS];
  size_t used = count * (size_t)rows->type.dims[1] * sizeof(int64_t);
  memset((char *)rows->data + used, 0, td_type_bytes(&rows->type) - used);
  *(int64_t *)call->outputs[COUNT].data = (int64_t)count;
}

static td_node *build_list(td_graph *graph, td_routine_spec spec, int64_t rows, int64_t columns) {
  td_type types[] = {{TD_I64, 2, {rows, columns}}, {.dtype = TD_I64}};
  spec.result_types = types;
  spec.result_count = 2;
  return td_build_routine(graph, &spec);
}

/* ---- Nonzero --------------------------------------------------------------------------------- */

static bool run_nonzero(const td_routine_call *call, td_error *err) {
  (void)err;
  const td_type *type = &call->inputs->type;
  const uint8_t *mask = call->inputs->data, *end = mask + td_type_elements(type);
  int64_t *row = call->outputs[ROWS].data;
  size_t count = 0;
  for (const uint8_t *at = mask; at < end; at++) {
    at = memchr(at, 1, (size_t)(end - at));
    if (!at)
      break;
    int64_t position = at - mask;
    for (int axis = type->rank - 1; axis >= 0; position /= type->dims[axis--])
      row[axis] = position % type->dims[axis];
    row += type->rank;
    count++;
  }
  finish_list(call, count);
  return true;
}

static const td_routine nonzero_routine = {"nonzero", run_nonzero, NULL};

td_node *td_build_nonzero(td_graph *graph, td_node *mask) {
  if (!mask || !td_require(graph, mask->type.dtype == TD_BOOL, "a mask must be boolean"))
    return NULL;
  return build_list(graph,
                    (td_routine_spec){&nonzero_routine, .operands = &mask, .operand_count = 1},
                    (int64_t)td_type_elements(&mask->type), mask->type.rank);
}

/* ---- Non-maximum suppression ----------------------------------------------------------------- */

/* The routine's operands. SCORES is sorted, and ORDER has the index of the box for each score. */
enum { BOXES, SCORES, ORDER };

typedef struct {
  float low[2], high[2], area;
} box;

static float lesser(float a, float b) {
  return a < b ? a : b;
}

static float greater(float a, float b) {
  return a > b ? a : b;
}

static box read_box(const float *corners) {
  box read = {.area = 1};
  for (int axis = 0; axis < 2; axis++) {
    read.low[axis] = lesser(corners[axis], corners[axis + 2]);
    read.high[axis] = greater(corners[axis], corners[axis + 2]);
    read.area *= read.high[axis] - read.low[axis];
  }
  return read;
}

static bool overlaps_any(const box *candidate, const box *kept, size_t count, float limit) {
  for (const box *other = kept; other < kept + count; other++) {
    float shared = 1;
    for (int axis = 0; axis < 2; axis++)
      shared *= greater(lesser(candidate->high[axis], other->high[axis]) -
                            greater(candidate->low[axis], other->low[axis]),
                        0);
    if (shared > 0 && shared / (candidate->area + other->area - shared) > limit)
      return true;
  }
  return false;
}

/* Each batch and class fills its own part of the result, and ends it with -1 unless it is full. */
static void suppress(const td_routine_call *call, const void *context, size_t item,
                     size_t thread_index) {
  const td_suppression *settings = context;
  const int64_t *dims = call->inputs[SCORES].type.dims;
  size_t classes = (size_t)dims[1], boxes = (size_t)dims[2], most = (size_t)settings->most;
  const float *corners = (const float *)call->inputs[BOXES].data + item / classes * boxes * 4;
  const float *scores = (const float *)call->inputs[SCORES].data + item * boxes;
  const int32_t *order = (const int32_t *)call->inputs[ORDER].data + item * boxes;
  int64_t(*rows)[3] = (int64_t(*)[3])call->outputs[ROWS].data + item * most;
  box *kept = (box *)call->scratch + thread_index * most;
  size_t count = 0;
  for (size_t i = 0; i < boxes && count < most && !td_should_give_up(call, i); i++) {
    kept[count] = read_box(corners + 4 * (size_t)order[i]);
    if (scores[i] > settings->score && !overlaps_any(&kept[count], kept, count, settings->overlap))
      memcpy(rows[count++],
             (int64_t[]){(int64_t)(item / classes), (int64_t)(item % classes), order[i]},
             sizeof *rows);
  }
  if (count < most)
    rows[count][0] = -1;
}

static bool run_suppression(const td_routine_call *call, td_error *err) {
  const td_suppression *settings = call->settings;
  const int64_t *dims = call->inputs[SCORES].type.dims;
  size_t most = (size_t)settings->most, parts = most ? (size_t)(dims[0] * dims[1]) : 0, count = 0;
  if (!td_for_each_item(call, parts, (size_t)dims[2] * most, suppress, settings, err))
    return false;
  int64_t(*rows)[3] = call->outputs[ROWS].data;
  for (size_t part = 0; part < parts; part++)
    for (size_t i = part * most; i < (part + 1) * most && rows[i][0] >= 0; i++)
      memmove(rows[count++], rows[i], sizeof *rows);
  finish_list(call, count);
  return true;
}

static size_t kept_boxes_size(const td_node *node, size_t threads) {
  return threads * (size_t)((const td_suppression *)node->attributes)->most * sizeof(box);
}

static const td_routine suppression_routine = {"suppression", run_suppression, kept_boxes_size};

td_node *td_build_suppression(td_graph *graph, td_node *boxes, td_node *scores,
                              td_suppression settings) {
  if (!td_check_values(graph, (td_node *[]){boxes, scores}, 2))
    return NULL;
  const int64_t *dims = scores->type.dims;
  if (!td_require(graph,
                  scores->type.dtype == TD_F32 && scores->type.rank == 3 &&
                      td_same_type(&boxes->type, &(td_type){TD_F32, 3, {dims[0], dims[2], 4}}),
                  "boxes %s and scores %s must be [batches, n, 4] and [batches, classes, n]",
                  td_shape_text(&boxes->type).text, td_shape_text(&scores->type).text) ||
      !td_require(graph, settings.most >= 0, "cannot keep a negative number of boxes"))
    return NULL;
  settings.most = settings.most < dims[2] ? settings.most : dims[2];
  td_node *sorted = td_build_top_k(graph, scores, dims[2], true);
  td_node *operands[] = {boxes, td_build_result(graph, sorted, 0),
                         td_build_result(graph, sorted, 1)};
  return build_list(graph,
                    (td_routine_spec){&suppression_routine, &settings, sizeof settings, operands,
                                      .operand_count = 3},
                    dims[0] * dims[1] * settings.most, 3);
}
