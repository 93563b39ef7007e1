/* Sampling channels-last images. A sample is a weighted sum of a few pixels, each a row of
 * channels. Taps outside the image point at a row of filler, so the kernel has no cases. */
#include <math.h>
#include <string.h>

#include "engine/graph/intern.h"
#include "engine/graph/routines/batch.h"
#include "engine/graph/routines/blend.h"
#include "engine/graph/routines/perception.h"

enum { IMAGES, POSITIONS, FILLER, FACTORS };

/* No tap of a position this far outside the image is inside it. */
enum { MARGIN = 4, MAX_TAPS = 4, SAMPLES_PER_ITEM = 64 };

typedef struct {
  double scale[2], shift[2];
  int32_t interpolation, repeats_border;
} sample_settings;

typedef struct {
  sample_settings how;
  int64_t sizes[2]; /* width, height */
  size_t groups, channels, row_bytes, samples_per_image, items_per_image;
} sample_geometry;

/* Along one axis. A pixel of -1 is the filler. */
typedef struct {
  int64_t pixels[MAX_TAPS];
  double weights[MAX_TAPS];
} taps;

static inline double cubic(double distance) {
  const double a = -0.75;
  return distance <= 1 ? ((a + 2) * distance - (a + 3)) * distance * distance + 1
                       : ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
}

static inline __attribute__((always_inline)) taps find_taps(const sample_geometry *image, int axis,
                                                            double given, int count) {
  int64_t size = image->sizes[axis];
  double position = given * image->how.scale[axis] + image->how.shift[axis];
  position = position > -MARGIN ? position : -MARGIN;
  position = position < (double)(size + MARGIN) ? position : (double)(size + MARGIN);
  int64_t below = count == 1 ? (int64_t)rint(position) : (int64_t)(position + MARGIN) - MARGIN;
  taps found;
  for (int tap = 0; tap < count; tap++) {
    int64_t pixel = below + tap - (count - 1) / 2;
    int64_t inside = td_clamp(pixel, size - 1);
    double distance = fabs(position - (double)pixel);
    found.pixels[tap] = pixel == inside || image->how.repeats_border ? inside : -1;
    found.weights[tap] = count == MAX_TAPS ? cubic(distance) : 1 - distance;
  }
  return found;
}

/* Inlined for each count of taps along an axis, so that its loops unroll. */
static inline __attribute__((always_inline)) void
sample_item(const td_routine_call *call, const sample_geometry *image, size_t item, int count) {
  const td_tensor *in = call->inputs;
  size_t index = item / image->items_per_image;
  size_t first = item % image->items_per_image * SAMPLES_PER_ITEM;
  size_t end = td_min(first + SAMPLES_PER_ITEM, image->samples_per_image);
  size_t before = index * image->samples_per_image;
  size_t positions_before = in[POSITIONS].type.dims[0] == 1 ? 0 : before;
  size_t pixel_bytes = image->groups * image->row_bytes;
  const char *pixels = (const char *)in[IMAGES].data +
                       index * (size_t)(image->sizes[0] * image->sizes[1]) * pixel_bytes;
  char *out = (char *)call->outputs->data + before * image->row_bytes;
  td_terms terms;
  terms.dtype = in[IMAGES].type.dtype;
  terms.count = 0;

  for (size_t sample = first, group = first % image->groups; sample < end; sample++) {
    size_t at = 2 * (positions_before + sample);
    taps x = find_taps(image, 0, td_real_at(&in[POSITIONS], at), count);
    taps y = find_taps(image, 1, td_real_at(&in[POSITIONS], at + 1), count);
    double factor =
        call->node->operand_count > FACTORS ? td_real_at(&in[FACTORS], before + sample) : 1;
    for (int i = 0; i < count; i++)
      for (int j = 0; j < count; j++) {
        const char *row = call->scratch;
        if ((y.pixels[i] | x.pixels[j]) >= 0)
          row = pixels + (size_t)(y.pixels[i] * image->sizes[0] + x.pixels[j]) * pixel_bytes +
                group * image->row_bytes;
        if (count == 1)
          memcpy(out + sample * image->row_bytes, row, image->row_bytes);
        else
          td_add_term(&terms, row, y.weights[i] * x.weights[j] * factor);
      }
    group = group + 1 == image->groups ? 0 : group + 1;
    if (count > 1 && (terms.count == TD_BLEND_TERMS || sample + 1 == end)) {
      td_blend_terms(call->kernels, &terms,
                     (td_blend){.points = sample + 1 - first,
                                .columns = image->channels,
                                .out = out + first * image->row_bytes});
      first = sample + 1;
    }
  }
}

static void sample_some(const td_routine_call *call, const void *context, size_t item,
                        size_t thread_index) {
  (void)thread_index;
  const sample_geometry *image = context;
  if (image->how.interpolation == TD_NEAREST)
    sample_item(call, image, item, 1);
  else if (image->how.interpolation == TD_BILINEAR)
    sample_item(call, image, item, 2);
  else
    sample_item(call, image, item, MAX_TAPS);
}

static bool run_sample(const td_routine_call *call, td_error *err) {
  const td_type *type = &call->inputs[IMAGES].type;
  size_t element_size = td_dtype_size(type->dtype);
  sample_geometry image = {.how = *(const sample_settings *)call->settings,
                           .sizes = {type->dims[2], type->dims[1]},
                           .groups = (size_t)type->dims[3],
                           .channels = (size_t)type->dims[4]};
  image.row_bytes = image.channels * element_size;
  image.samples_per_image = (size_t)call->outputs->type.dims[1] * image.groups;
  image.items_per_image = td_divide_up(image.samples_per_image, SAMPLES_PER_ITEM);
  for (size_t at = 0; at < image.row_bytes; at += element_size)
    memcpy((char *)call->scratch + at, call->inputs[FILLER].data, element_size);
  return td_for_each_item(call, (size_t)type->dims[0] * image.items_per_image,
                          SAMPLES_PER_ITEM * (64 + image.channels), sample_some, &image, err);
}

static size_t filler_row_size(const td_node *node, size_t threads) {
  (void)threads;
  return (size_t)node->result_types->dims[3] * td_dtype_size(node->result_types->dtype);
}

static const td_routine sample_routine = {"sample", run_sample, filler_row_size};

static bool can_sample(const td_sampling *sampling, const td_node *filler) {
  const td_type *images = &sampling->images->type, *positions = &sampling->positions->type;
  bool copies = sampling->interpolation == TD_NEAREST;
  td_type factors = {images->dtype, 3, {images->dims[0], positions->dims[1], images->dims[3]}};
  return images->rank == 5 && positions->rank == 4 && positions->dims[3] == 2 &&
         (positions->dims[0] == 1 || positions->dims[0] == images->dims[0]) &&
         positions->dims[2] == images->dims[3] && td_can_blend(positions->dtype) &&
         (copies || td_can_blend(images->dtype)) &&
         td_same_type(&filler->type, &(td_type){.dtype = images->dtype}) &&
         (!sampling->factors || (!copies && td_same_type(&sampling->factors->type, &factors)));
}

td_node *td_build_sample(td_graph *graph, const td_sampling *sampling) {
  td_node *operands[] = {sampling->images, sampling->positions, sampling->filler,
                         sampling->factors};
  if (!td_check_values(graph, operands, FILLER))
    return NULL;
  const td_type *images = &sampling->images->type, *positions = &sampling->positions->type;
  if (!operands[FILLER])
    operands[FILLER] = td_build_integer(graph, &(td_type){.dtype = images->dtype}, 0);
  if (!operands[FILLER] ||
      !td_require(graph, can_sample(sampling, operands[FILLER]), "cannot sample %s at %s",
                  td_type_text(images).text, td_type_text(positions).text) ||
      !td_require(graph, images->dims[1] && images->dims[2], "cannot sample an empty image"))
    return NULL;
  td_type type = {
      images->dtype, 4, {images->dims[0], positions->dims[1], images->dims[3], images->dims[4]}};
  if (!td_check_type(graph, &type))
    return NULL;
  if (td_type_elements(&type) == 0)
    return td_build_integer(graph, &type, 0);
  sample_settings how = {{sampling->scale[0], sampling->scale[1]},
                         {sampling->shift[0], sampling->shift[1]},
                         (int32_t)sampling->interpolation,
                         !sampling->filler};
  td_routine_spec spec = {
      &sample_routine,  &how, sizeof how, operands, FACTORS + (sampling->factors != NULL), &type,
      .result_count = 1};
  return td_build_result(graph, td_build_routine(graph, &spec), 0);
}
