#include "engine/runtime/steps/product_weights.h"

#include "engine/graph/view.h"
#include "engine/runtime/stand_in.h"
#include "engine/runtime/steps/block.h"

static td_packed_weights describe(const td_product_method *method, const td_type *weights,
                                  size_t groups) {
  size_t terms = (size_t)weights->dims[weights->rank - 2];
  size_t columns = (size_t)weights->dims[weights->rank - 1] / groups;
  return (td_packed_weights){.method = method,
                             .items = td_type_elements(weights) / terms / columns,
                             .terms = terms,
                             .columns = columns,
                             .padded_columns = td_round_up(columns, method->column_step),
                             .element_size = td_dtype_size(method->weights),
                             .term_step = method->depth_step};
}

static size_t packed_size(const td_packed_weights *packed) {
  return td_panel_offset(packed, packed->items, 0);
}

static size_t panel_count(const td_packed_weights *packed) {
  return td_divide_up(packed->columns, packed->method->panel_width);
}

/* Where a column of an item starts in a view's source, in bytes. Without batch axes, the items are
 * groups. */
static int64_t source_offset(const td_packed_weights *packed, const td_type *shape,
                             const td_view *view, size_t item, size_t column) {
  int batch_rank = shape->rank - 2;
  int64_t column_stride = view->strides[batch_rank + 1];
  int64_t item_offset = batch_rank ? td_offset_of(item, batch_rank, shape->dims, view->strides)
                                   : (int64_t)(item * packed->columns) * column_stride;
  return (view->offset + item_offset + (int64_t)column * column_stride) *
         (int64_t)packed->element_size;
}

/* Each task packs one panel. */
typedef struct {
  const td_packed_weights *packed;
  const td_type *shape;
  const td_view *view;
  const char *source;   /* the first request's */
  size_t source_stride; /* the bytes from there to the next one's */
  char *out;
} pack_job;

static void pack_panel(void *context, size_t task, size_t thread_index) {
  (void)thread_index;
  const pack_job *job = context;
  const td_packed_weights *packed = job->packed;
  size_t column = task % panel_count(packed) * packed->method->panel_width;
  size_t matrix = task / panel_count(packed); /* counted on from one request into the next */
  const char *source = job->source + matrix / packed->items * job->source_stride;
  const int64_t *strides = job->view->strides + job->shape->rank - 2;
  td_matrix weights = {
      .data = source + source_offset(packed, job->shape, job->view, matrix % packed->items, column),
      .row_stride = strides[0],
      .column_stride = strides[1],
      .rows = packed->terms,
      .columns = td_panel_columns(packed, column)};
  packed->method->pack(job->out + td_panel_offset(packed, matrix, column),
                       td_padded_panel_columns(packed, column), &weights);
}

void td_unpack_weights(const td_packed_weights *packed, const void *panels, const td_type *shape,
                       const td_view *view, void *source) {
  const int64_t *strides = view->strides + shape->rank - 2;
  for (size_t item = 0; item < packed->items; item++)
    for (size_t column = 0; column < packed->columns; column += packed->method->panel_width) {
      td_writable_matrix weights = {.data = (char *)source +
                                            source_offset(packed, shape, view, item, column),
                                    .row_stride = strides[0],
                                    .column_stride = strides[1],
                                    .rows = packed->terms,
                                    .columns = td_panel_columns(packed, column)};
      packed->method->unpack((const char *)panels + td_panel_offset(packed, item, column),
                             td_padded_panel_columns(packed, column), &weights);
    }
}

size_t td_widening_size(const td_packed_weights *packed) {
  const td_product_method *method = packed->method;
  size_t count = packed->widen ? method->summation.block_terms * method->panel_width : 0;
  return count * td_dtype_size(method->inputs);
}

void td_multiply_block(const td_packed_weights *packed, const char *panels, td_weights_block block,
                       td_panel_call *call, void *scratch) {
  call->weights = panels + td_block_offset(packed, block);
  if (packed->widen) {
    size_t count = block.terms * td_padded_panel_columns(packed, block.column);
    packed->widen(&(td_block_call){
        .rows = 1, .columns = count, .out = scratch, .in = {{.data = call->weights}}});
    call->weights = scratch;
  }
  packed->method->multiply(call);
}

/* ---- In each run ----------------------------------------------------------------------------- */

typedef struct {
  td_step step;
  const td_packed_weights *packed;
  td_type shape;
  td_place weights;
} pack_step;

static bool run_pack_step(const td_step *base, const td_frame *frame, td_error *err) {
  (void)err;
  const pack_step *step = (const pack_step *)base;
  const td_packed_weights *packed = step->packed;
  const td_buffer *source = step->weights.buffer;
  pack_job job = {.packed = packed,
                  .shape = &step->shape,
                  .view = &step->weights.view,
                  .source = td_address(frame, source, 0),
                  .source_stride = source->storage == TD_IN_CONSTANT ? 0 : source->life.size,
                  .out = td_address(frame, packed->buffer, 0)};
  td_pool_for(td_pool_for_step(base, frame), frame->requests * packed->items * panel_count(packed),
              pack_panel, &job);
  return true;
}

/* Reshaping a convolution's weights may have put a view on a view, which fusion has not seen. */
static bool store_views_behind(td_planner *planner, td_node *value) {
  td_node *source = td_as_view(value).source;
  if (source->kind != TD_NODE_VIEW || td_plan_is_stored(planner, source))
    return true;
  return store_views_behind(planner, source) && td_plan_read_dense(planner, source).buffer;
}

static td_buffer *add_pack_step(td_planner *planner, const td_packed_weights *packed,
                                td_node *weights, td_origin origin) {
  pack_step *step = TD_NEW(planner->arena, pack_step, 1, planner->err);
  if (!step || !store_views_behind(planner, weights))
    return NULL;
  *step = (pack_step){
      .step = {run_pack_step, "pack", origin, .bytes = 2.0 * (double)packed_size(packed)},
      .packed = packed,
      .shape = weights->type,
      .weights = td_plan_read(planner, weights)};
  td_buffer *buffer = td_plan_temporary(planner, packed_size(packed));
  return step->weights.buffer && buffer && td_plan_add(planner, &step->step) ? buffer : NULL;
}

/* ---- Once ------------------------------------------------------------------------------------ */

/* The same views of what weights were converted from. */
static td_node *before_widening(td_graph *graph, td_node *weights) {
  if (weights->kind != TD_NODE_VIEW)
    return weights->operands[0];
  return td_build_view(graph, before_widening(graph, weights->operands[0]), &weights->type,
                       weights->view);
}

static td_blob *pack_constant(td_planner *planner, const td_packed_weights *packed,
                              td_node *weights) {
  td_viewed viewed = td_as_view(weights);
  td_blob *source = td_plan_fold(planner, viewed.source);
  td_blob *out = source ? td_blob_create(packed_size(packed), planner->err) : NULL;
  if (out)
    td_pool_for(planner->target->pool, packed->items * panel_count(packed), pack_panel,
                &(pack_job){packed, &weights->type, &viewed.view, source->data, 0, out->data});
  td_blob_release(source);
  return out;
}

/* Plans for other shapes share the packed weights, if their methods pack alike. */
static const void *keep_packed(td_planner *planner, const td_packed_weights *packed,
                               td_node *weights) {
  if (weights->type.dtype != packed->method->weights)
    weights = before_widening(planner->graph, weights);
  if (!td_graph_ok(planner->graph, planner->err))
    return NULL;
  td_fingerprint key = weights->fingerprint;
  td_fingerprint_add(&key, packed->items);
  td_fingerprint_add(&key, (uintptr_t)packed->method->pack);
  td_fingerprint_add(&key, packed->method->panel_width);
  td_fingerprint_add(&key, packed->method->column_step);
  td_blob *known = td_constants_find(planner->target->constants, key, packed_size(packed));
  td_blob *panels = td_plan_keep(
      planner, key, known ? td_blob_retain(known) : pack_constant(planner, packed, weights));
  return panels && td_offer_stand_in(planner, weights, panels, packed) ? panels->data : NULL;
}

const void *td_plan_spare_weights(td_planner *planner, const td_product_method *method,
                                  td_node *weights) {
  if (!td_graph_ok(planner->graph, planner->err))
    return NULL;
  td_packed_weights packed = describe(method, &weights->type, 1);
  return keep_packed(planner, &packed, weights);
}

static td_buffer *add_constant_weights(td_planner *planner, td_packed_weights *packed,
                                       td_node *weights) {
  size_t size = packed_size(packed);
  const void *data = keep_packed(planner, packed, weights);
  td_buffer *buffer = data ? TD_NEW(planner->arena, td_buffer, 1, planner->err) : NULL;
  if (!buffer)
    return NULL;
  *buffer = (td_buffer){.storage = TD_IN_CONSTANT, .life.size = size, .constant = data};
  planner->plan->weight_bytes += size;
  if (planner->upcoming_weights)
    *planner->upcoming_weights = data;
  planner->upcoming_weights = &packed->upcoming;
  return buffer;
}

bool td_plan_weights(td_planner *planner, const td_product_method *method, td_node *weights,
                     size_t groups, td_origin origin, td_packed_weights *packed) {
  td_graph_set_origin(planner->graph, origin);
  if (!td_graph_ok(planner->graph, planner->err) || !weights)
    return false;
  *packed = describe(method, &weights->type, groups);
  if (method->widens_weights)
    packed->widen = td_find_elementwise(planner->target->kernels, TD_OP_CONVERT, method->weights,
                                        method->inputs);
  td_buffer *buffer;
  if (td_plan_is_folded(planner, weights)) {
    buffer = add_constant_weights(planner, packed, weights);
  } else {
    td_buffers declared = td_plan_suspend(planner);
    buffer = add_pack_step(planner, packed, weights, origin);
    planner->touched = declared;
  }
  packed->buffer = buffer;
  return td_plan_touch(planner, buffer);
}
