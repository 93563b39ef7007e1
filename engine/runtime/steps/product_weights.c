/* Packing a product's weights into panels: once if they are constant, else by a step of its own. */
#include "engine/graph/view.h"
#include "engine/runtime/steps/product.h"

typedef struct {
  td_step step;
  const td_product *product;
  td_place weights;
} pack_step;

typedef struct {
  const td_product *product;
  const td_view *view;
  const float *source; /* the first request's, and the distance to the next one's */
  size_t source_stride;
  float *packed;
} pack_job;

static size_t panel_count(const td_product *product) {
  return td_divide_up(product->columns, product->kernels->panel_width);
}

size_t td_panel_offset(const td_product *product, size_t item, size_t column) {
  size_t padded_columns = td_round_up(product->columns, product->kernels->lanes);
  return (item * padded_columns + column) * product->taps * product->depth;
}

static void pack_panel(void *context, size_t task, size_t thread_index) {
  (void)thread_index;
  const pack_job *job = context;
  const td_product *product = job->product;
  size_t column = task % panel_count(product) * product->kernels->panel_width;
  size_t matrix = task / panel_count(product); /* counted on from one request into the next */
  size_t item = matrix % product->items;
  const int64_t *strides = job->view->strides + product->batch.rank;
  int64_t start = product->batch.rank ? td_offset_of(item, product->batch.rank, product->batch.dims,
                                                     job->view->strides)
                                      : (int64_t)(item * product->columns) * strides[1];
  const float *source = job->source + matrix / product->items * job->source_stride;
  product->kernels->pack(
      job->packed + td_panel_offset(product, matrix, column),
      &(td_matrix){source + job->view->offset + start + (int64_t)column * strides[1], strides[0],
                   strides[1], product->taps * product->depth, td_panel_columns(product, column)});
}

static size_t packed_elements(const td_product *product) {
  return td_panel_offset(product, product->items, 0);
}

static size_t packed_size(const td_product *product) {
  return packed_elements(product) * td_packed_element_size(product);
}

/* From [..., k, n] to [..., k / count, count * n], with neighbours along k side by side. */
static td_node *interleave(td_graph *graph, td_node *weights, int64_t count) {
  td_type words = weights->type;
  int64_t columns = words.dims[words.rank - 1];
  td_type split = {.rank = 3,
                   .dims = {(int64_t)td_type_elements(&words) / count / columns, count, columns}};
  words.dims[words.rank - 2] /= count;
  words.dims[words.rank - 1] *= count;
  return td_build_reshape(
      graph,
      td_build_transpose(graph, td_build_reshape(graph, weights, &split), (int64_t[]){0, 2, 1}),
      &words);
}

/* ---- At run time ----------------------------------------------------------------------------- */

static bool run_pack_step(const td_step *base, const td_frame *frame, td_error *err) {
  (void)err;
  const pack_step *step = (const pack_step *)base;
  const td_product *product = step->product;
  const td_buffer *source = step->weights.buffer;
  pack_job job = {product, &step->weights.view, (const float *)td_address(frame, source, 0),
                  source->storage == TD_IN_CONSTANT ? 0 : source->life.size / sizeof(float),
                  (float *)td_address(frame, product->packed, 0)};
  td_pool_for(td_pool_for_step(base, frame),
              frame->requests * product->items * panel_count(product), pack_panel, &job);
  return true;
}

/* Rearranging the weights may have put views on views, which fusion has not seen. */
static bool store_views_behind(td_planner *planner, td_node *value) {
  td_node *source = td_as_view(value).source;
  return source->kind != TD_NODE_VIEW || td_plan_is_stored(planner, source) ||
         (store_views_behind(planner, source) && td_plan_read_dense(planner, source).buffer);
}

static td_buffer *add_pack_step(td_planner *planner, const td_product *product, td_node *weights) {
  pack_step *step = TD_NEW(planner->arena, pack_step, 1, planner->err);
  if (!step || !store_views_behind(planner, weights))
    return NULL;
  *step = (pack_step){
      {run_pack_step, "pack", product->step.origin, .bytes = 2.0 * (double)packed_size(product)},
      product,
      (product->per_word > 1 ? td_plan_read_words : td_plan_read)(planner, weights)};
  td_buffer *packed = td_plan_temporary(planner, packed_size(product));
  return step->weights.buffer && packed && td_plan_add(planner, &step->step) ? packed : NULL;
}

/* ---- Once ------------------------------------------------------------------------------------ */

/* Takes over wide, whose values all came from the narrow type. */
static td_blob *narrow_again(td_planner *planner, td_blob *wide, td_dtype narrow) {
  size_t count = wide->size / sizeof(float);
  td_blob *halves = td_blob_create(count * td_dtype_size(narrow), planner->err);
  if (halves)
    td_find_elementwise(planner->target->kernels, TD_OP_CONVERT, TD_F32, narrow)(
        &(td_block_call){1, count, halves->data, 0, {{wide->data, 0, false}}});
  td_blob_release(wide);
  return halves;
}

static td_blob *pack_constant(td_planner *planner, const td_product *product, td_node *weights) {
  td_viewed viewed = td_as_view(weights);
  if (product->per_word > 1) {
    td_type words = weights->type;
    words.dims[words.rank - 1] /= (int64_t)product->per_word;
    viewed = (td_viewed){weights, td_view_in_order(&words)};
  }
  td_blob *source = td_plan_fold(planner, viewed.source);
  td_blob *packed =
      source ? td_blob_create(packed_elements(product) * sizeof(float), planner->err) : NULL;
  if (packed)
    td_pool_for(planner->target->pool, product->items * panel_count(product), pack_panel,
                &(pack_job){product, &viewed.view, source->data, 0, packed->data});
  td_blob_release(source);
  return packed && product->widen ? narrow_again(planner, packed, td_widened_from(weights))
                                  : packed;
}

static const void *keep_packed(td_planner *planner, const td_product *product, td_node *weights) {
  td_fingerprint key = weights->fingerprint;
  td_fingerprint_add(&key, product->items);
  td_blob *known = td_constants_find(planner->target->constants, key, packed_size(product));
  return td_plan_keep(planner, key,
                      known ? td_blob_retain(known) : pack_constant(planner, product, weights));
}

const float *td_plan_spare_weights(td_planner *planner, const td_product *product,
                                   td_node *weights) {
  return td_graph_ok(planner->graph, planner->err) ? keep_packed(planner, product, weights) : NULL;
}

static td_buffer *add_constant_weights(td_planner *planner, td_product *product, td_node *weights) {
  td_dtype stored = td_widened_from(weights);
  if (stored != weights->type.dtype)
    product->widen = td_find_elementwise(product->kernels, TD_OP_CONVERT, stored, TD_F32);
  size_t size = packed_size(product);
  const void *data = keep_packed(planner, product, weights);
  td_buffer *buffer = data ? TD_NEW(planner->arena, td_buffer, 1, planner->err) : NULL;
  if (!buffer)
    return NULL;
  *buffer = (td_buffer){.storage = TD_IN_CONSTANT, .life.size = size, .constant = data};
  planner->plan->weight_bytes += size;
  if (planner->upcoming_weights)
    *planner->upcoming_weights = data;
  planner->upcoming_weights = &product->upcoming_weights;
  return buffer;
}

bool td_plan_weights(td_planner *planner, td_product *product, td_node *weights) {
  td_graph_set_origin(planner->graph, product->step.origin);
  if (weights && product->per_word > 1)
    weights = interleave(planner->graph, weights, (int64_t)product->per_word);
  if (!td_graph_ok(planner->graph, planner->err) || !weights)
    return false;
  td_buffer *packed;
  if (td_plan_is_folded(planner, weights)) {
    packed = add_constant_weights(planner, product, weights);
  } else {
    td_buffers declared = td_plan_suspend(planner);
    packed = add_pack_step(planner, product, weights);
    planner->touched = declared;
  }
  product->packed = packed;
  return td_plan_touch(planner, packed);
}
