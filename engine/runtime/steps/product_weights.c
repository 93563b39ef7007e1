#include "engine/runtime/steps/product_weights.h"

#include "engine/graph/view.h"
#include "engine/runtime/stand_in.h"
#include "engine/runtime/steps/block.h"
#include "engine/runtime/steps/exact_floats.h"
#include "engine/runtime/steps/quantised_weights.h"

enum {
  STREAMED_TILES = 3, /* of rows, above which widening a block only once is quicker */
  /* The bytes of f32 weights that stay in the cache, and so gain no speed by being narrower. */
  CACHED_WEIGHTS = 256 << 10,
  UNCACHED_WEIGHTS = 2 << 20, /* bytes, of which a second-level cache keeps little */
};

td_packed_weights td_describe_weights(const td_product_method *method, const td_type *weights,
                                      size_t groups) {
  size_t terms = (size_t)weights->dims[weights->rank - 2];
  size_t columns = (size_t)weights->dims[weights->rank - 1] / groups;
  return (td_packed_weights){.method = method,
                             .items = td_type_elements(weights) / terms / columns,
                             .terms = terms,
                             .columns = columns,
                             .padded_columns = td_round_up(columns, method->column_step),
                             .panel_width = method->panel_width,
                             .element_size = td_dtype_size(method->weights),
                             .column_size = terms * td_dtype_size(method->weights),
                             .term_step = method->depth_step};
}

td_fingerprint td_packing_key(const td_packed_weights *packed, td_fingerprint key) {
  td_fingerprint_add(&key, packed->items);
  td_fingerprint_add(&key, (uintptr_t)packed->method->pack);
  td_fingerprint_add(&key, packed->panel_width);
  td_fingerprint_add(&key, packed->method->column_step);
  return key;
}

static size_t packed_size(const td_packed_weights *packed) {
  return td_panel_offset(packed, packed->items, 0);
}

/* Without batch axes, the items are groups. */
td_matrix td_panel_source(const td_packed_weights *packed, const td_type *shape,
                          const td_view *view, const void *source, size_t item, size_t column) {
  int batch_rank = shape->rank - 2;
  int64_t column_stride = view->strides[batch_rank + 1];
  int64_t item_offset = batch_rank ? td_offset_of(item, batch_rank, shape->dims, view->strides)
                                   : (int64_t)(item * packed->columns) * column_stride;
  int64_t offset = view->offset + item_offset + (int64_t)column * column_stride;
  return (td_matrix){.data = (const char *)source + offset * (int64_t)td_dtype_size(shape->dtype),
                     .row_stride = view->strides[batch_rank],
                     .column_stride = column_stride,
                     .rows = (size_t)shape->dims[batch_rank],
                     .columns = td_panel_columns(packed, column)};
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
  size_t column = task % td_panel_count(packed) * packed->panel_width;
  size_t matrix = task / td_panel_count(packed); /* counted on from one request into the next */
  const char *source = job->source + matrix / packed->items * job->source_stride;
  td_matrix weights =
      td_panel_source(packed, job->shape, job->view, source, matrix % packed->items, column);
  packed->method->pack(job->out + td_panel_offset(packed, matrix, column),
                       td_padded_panel_columns(packed, column), &weights);
}

void td_unpack_weights(const td_packed_weights *packed, const void *panels, const td_type *shape,
                       const td_view *view, void *source) {
  for (size_t item = 0; item < packed->items; item++)
    for (size_t column = 0; column < packed->columns; column += packed->panel_width) {
      td_matrix at = td_panel_source(packed, shape, view, source, item, column);
      td_writable_matrix out = {(void *)at.data, at.row_stride, at.column_stride, at.rows,
                                at.columns};
      const char *panel = (const char *)panels + td_panel_offset(packed, item, column);
      size_t width = td_padded_panel_columns(packed, column);
      if (packed->method->takes_codes)
        td_unpack_plane(packed, panel, width, &out);
      else
        packed->method->unpack(panel, width, &out);
    }
}

/* ---- Multiplying ----------------------------------------------------------------------------- */

/* Such a kernel has bits of its own, so it takes a batch of any size. */
static bool always_streams(const td_packed_weights *packed) {
  return packed->method->stream && packed->format.can_scale_sums;
}

static bool streams(const td_packed_weights *packed, const td_panel_call *call, size_t width) {
  const td_product_method *method = packed->method;
  if (!method->stream || call->taps > 1)
    return false;
  if (method->takes_codes)
    return always_streams(packed) || call->rows <= method->tile_rows;
  return width == method->panel_width && call->rows <= STREAMED_TILES * method->tile_rows;
}

bool td_prefers_whole_panels(const td_packed_weights *packed, size_t rows) {
  return packed->method->stream && rows <= STREAMED_TILES * packed->method->tile_rows &&
         packed_size(packed) > UNCACHED_WEIGHTS;
}

size_t td_widening_size(const td_packed_weights *packed) {
  const td_product_method *method = packed->method;
  if (!method->widen || always_streams(packed))
    return 0;
  return method->summation.block_terms * method->panel_width * td_dtype_size(method->inputs);
}

static __attribute__((noinline)) void stream_or_widen(const td_packed_weights *packed,
                                                      const char *panels, td_weights_block block,
                                                      td_panel_call *call, void *scratch) {
  const td_product_method *method = packed->method;
  td_narrow_block narrow = {.panel = panels + td_panel_offset(packed, block.item, block.column),
                            .width = td_padded_panel_columns(packed, block.column),
                            .first_term = block.first_term,
                            .terms = block.terms,
                            .format = &packed->format};
  if (streams(packed, call, narrow.width)) {
    narrow.size = td_weights_size(packed, block.terms, narrow.width);
    method->stream(call, &narrow);
    return;
  }
  if (method->takes_codes && method->stream)
    call->subtotal_terms = td_code_subtotal(&packed->format);
  if (method->widen) {
    method->widen(scratch, &narrow);
    call->weights = scratch;
  }
  method->multiply(call);
}

void td_multiply_block(const td_packed_weights *packed, const char *panels, td_weights_block block,
                       td_panel_call *call, void *scratch) {
  call->weights = panels + td_block_offset(packed, block);
  if (packed->goes_straight_to_tiles)
    packed->method->multiply(call);
  else
    stream_or_widen(packed, panels, block, call, scratch);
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
  td_pool_for(td_pool_for_step(base, frame),
              frame->requests * packed->items * td_panel_count(packed), pack_panel, &job);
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

/* The same views of what weights were converted from, or of their conversion to a narrower type. A
 * slice is converted by itself, so that it can stand in for its part of the whole. */
static td_node *in_type(td_graph *graph, td_node *weights, td_dtype dtype) {
  if (weights->type.dtype == dtype)
    return weights;
  bool was_narrow = td_converted_from(weights) == dtype;
  if (weights->kind != TD_NODE_VIEW)
    return was_narrow ? weights->operands[0] : td_build_convert(graph, weights, dtype);
  td_node *source = weights->operands[0];
  if (!was_narrow && td_type_elements(&weights->type) < td_type_elements(&source->type))
    return td_build_convert(graph, weights, dtype);
  return td_build_view(graph, in_type(graph, source, dtype), &weights->type, weights->view);
}

static td_blob *pack_constant(td_planner *planner, const td_packed_weights *packed,
                              td_node *weights) {
  td_viewed viewed = td_as_view(weights);
  td_blob *source = td_plan_fold(planner, viewed.source);
  td_blob *out = source ? td_blob_create(packed_size(packed), planner->err) : NULL;
  if (out)
    td_pool_for(planner->target->pool, packed->items * td_panel_count(packed), pack_panel,
                &(pack_job){packed, &weights->type, &viewed.view, source->data, 0, out->data});
  td_blob_release(source);
  return out;
}

/* Plans for other shapes share the packed weights, if their methods pack alike. */
static td_blob *find_packed(const td_planner *planner, const td_packed_weights *packed,
                            const td_node *weights) {
  return td_constants_find(planner->target->constants, td_packing_key(packed, weights->fingerprint),
                           packed_size(packed));
}

static const td_blob *keep_packed(td_planner *planner, const td_packed_weights *packed,
                                  td_node *weights) {
  weights = in_type(planner->graph, weights, packed->method->weights);
  if (!td_graph_ok(planner->graph, planner->err))
    return NULL;
  td_blob *known = find_packed(planner, packed, weights);
  td_blob *panels =
      td_plan_keep(planner, td_packing_key(packed, weights->fingerprint),
                   known ? td_blob_retain(known) : pack_constant(planner, packed, weights));
  return panels && td_offer_stand_in(planner, weights, panels, packed) ? panels : NULL;
}

const void *td_plan_spare_weights(td_planner *planner, const td_product_method *method,
                                  td_node *weights) {
  if (!td_graph_ok(planner->graph, planner->err))
    return NULL;
  td_packed_weights packed = td_describe_weights(method, &weights->type, 1);
  const td_blob *panels = keep_packed(planner, &packed, weights);
  return panels ? panels->data : NULL;
}

static td_packed_weights describe_under_f32(const td_planner *planner, td_dtype dtype,
                                            const td_node *weights, size_t groups) {
  td_product_form form = {TD_F32, dtype, TD_F32, .rows = 1, .taps = 1, .depth = 1, .columns = 1};
  return td_describe_weights(td_choose_method(planner->target->kernels->product_methods, &form),
                             &weights->type, groups);
}

/* The narrowest type that holds a large weight in f32 exactly. Once the weight's own bytes have
 * gone, the form in which it was packed tells. */
static td_dtype find_exact_type(td_planner *planner, td_node *weights, size_t groups) {
  static const td_dtype narrow_types[] = {TD_BF16, TD_F16};
  const td_node *source = td_behind_views(weights);
  if (!source->weight || td_type_bytes(&weights->type) <= CACHED_WEIGHTS)
    return TD_F32;
  const float *values = td_weight_original(source->weight);
  if (values)
    return td_narrowest_float(values, td_type_elements(&source->type));
  for (size_t i = 0; i < TD_COUNT_OF(narrow_types); i++) {
    td_packed_weights packed = describe_under_f32(planner, narrow_types[i], weights, groups);
    const td_node *narrow = in_type(planner->graph, weights, narrow_types[i]);
    if (narrow && find_packed(planner, &packed, narrow))
      return narrow_types[i];
  }
  return TD_F32;
}

/* Packs in the narrowest form that changes no weight, and changes the method to suit. */
static const td_blob *keep_narrowest(td_planner *planner, td_packed_weights *packed,
                                     td_node *weights, size_t groups) {
  const td_product_method *method = packed->method;
  if (method->takes_codes) {
    const td_blob *panels;
    if (!td_keep_quantised(planner, packed, weights, &panels))
      return NULL;
    if (panels)
      return panels;
    *packed = describe_under_f32(planner, td_converted_from(weights), weights, groups);
  } else if (method->weights == TD_F32 && method->stream) {
    td_dtype exact = find_exact_type(planner, weights, groups);
    if (exact != TD_F32) {
      *packed = describe_under_f32(planner, exact, weights, groups);
      packed->is_exact_in = exact;
    }
  }
  return keep_packed(planner, packed, weights);
}

static td_buffer *add_constant_weights(td_planner *planner, td_packed_weights *packed,
                                       td_node *weights, size_t groups) {
  const td_blob *panels = keep_narrowest(planner, packed, weights, groups);
  const void *data = panels ? panels->data : NULL;
  size_t size = packed_size(packed);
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
  *packed = td_describe_weights(method, &weights->type, groups);
  td_buffer *buffer;
  if (td_plan_is_folded(planner, weights)) {
    buffer = add_constant_weights(planner, packed, weights, groups);
  } else {
    td_buffers declared = td_plan_suspend(planner);
    buffer = add_pack_step(planner, packed, weights, origin);
    planner->touched = declared;
  }
  packed->buffer = buffer;
  packed->goes_straight_to_tiles =
      !packed->method->widen &&
      (!packed->method->stream || packed_size(packed) <= UNCACHED_WEIGHTS);
  return td_plan_touch(planner, buffer);
}
