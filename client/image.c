/* Decodes an image with stb_image, scales it to an input's size, and fills the tensor. */
#include "client/image.h"

#include <limits.h>
#include <math.h>
#include <stb_image.h>
#include <stb_image_resize.h>
#include <strings.h>

#include "engine/base/error.h"
#include "engine/base/tensor.h"
#include "engine/formats/elements.h"
#include "engine/formats/file.h"

enum { RGB = 3, MAX_SIDE = 16384 };

typedef struct {
  unsigned char *pixels; /* RGB, row by row */
  int width, height;
} picture;

typedef struct {
  int channel_axis; /* -1 if there is none */
  int height_axis, width_axis;
  size_t channels;
} image_layout;

bool td_is_image(const char *path) {
  const char *extension = td_path_extension(path);
  return !strcasecmp(extension, ".jpg") || !strcasecmp(extension, ".jpeg") ||
         !strcasecmp(extension, ".png");
}

static bool is_channel_count(int64_t size, const td_image_options *options) {
  if (options->plane == TD_PLANE_ALL)
    return size == 1 || size == RGB;
  return size == (options->plane == TD_PLANE_Y ? 1 : 2);
}

static bool find_layout(const td_type *type, const td_image_options *options, image_layout *layout,
                        td_error *err) {
  int last = type->rank - 1;
  bool has_channels = type->rank == 3 || type->rank == 4;
  if (has_channels && is_channel_count(type->dims[last], options))
    *layout = (image_layout){last, last - 2, last - 1, (size_t)type->dims[last]};
  else if (has_channels && is_channel_count(type->dims[last - 2], options))
    *layout = (image_layout){last - 2, last - 1, last, (size_t)type->dims[last - 2]};
  else if (type->rank == 2 && type->dims[0] > 1 && is_channel_count(1, options))
    *layout = (image_layout){-1, 0, 1, 1};
  else
    return td_fail(err, TD_INVALID, "an image needs an NHWC or NCHW input with %s, not %s",
                   options->plane == TD_PLANE_ALL ? "1 or 3 channels" : "1 channel for Y, 2 for UV",
                   td_type_text(type).text);
  for (size_t i = 0; i < options->std.count; i++)
    if (options->std.items[i] == 0)
      return td_fail(err, TD_INVALID, "--image_std divides, so it cannot be 0");
  const td_number_list *lists[] = {&options->mean, &options->std};
  for (size_t i = 0; i < TD_COUNT_OF(lists); i++)
    if (lists[i]->count > 1 && lists[i]->count != layout->channels)
      return td_fail(err, TD_INVALID, "--image_mean and --image_std take 1 or %zu numbers",
                     layout->channels);
  return true;
}

static bool decode(const char *path, picture *image, td_error *err) {
  td_bytes file;
  if (!td_file_read(path, INT_MAX, &file, err))
    return false;
  int channels;
  stbi_convert_iphone_png_to_rgb(true);
  stbi_set_unpremultiply_on_load(true);
  image->pixels = stbi_load_from_memory((const stbi_uc *)file.data, (int)file.size, &image->width,
                                        &image->height, &channels, RGB);
  td_bytes_free(&file);
  const char *reason = stbi_failure_reason();
  return image->pixels || td_fail(err, TD_INVALID, "%s cannot be read as an image: %s", path,
                                  reason && *reason ? reason : "it is cut short");
}

/* Dynamic sizes become those of the picture. */
static bool resolve_dynamic_sizes(td_type *type, const image_layout *layout, const picture *image,
                                  const td_image_options *options, td_error *err) {
  size_t shrink = options->plane == TD_PLANE_UV ? 2 : 1;
  for (int axis = 0; axis < type->rank; axis++) {
    size_t side = 1;
    if (axis == layout->height_axis)
      side = td_divide_up(image->height, shrink);
    else if (axis == layout->width_axis)
      side = td_divide_up(image->width, shrink);
    if (type->dims[axis] == TD_DYNAMIC)
      type->dims[axis] = (int64_t)side;
    if (type->dims[axis] == 0 || type->dims[axis] > MAX_SIDE)
      return td_fail(err, TD_LIMIT, "an image's sizes must be between 1 and %d", MAX_SIDE);
  }
  return td_type_check(type, err);
}

/* From 0 to 255. The planes are those of BT.601, with studio swing, as NV12 has them. */
static double channel_value(const unsigned char *pixel, size_t channel, size_t channels,
                            const td_image_options *options) {
  static const double grey[] = {0.299, 0.587, 0.114, 0};
  static const double yuv[][4] = {{0.256788, 0.504129, 0.097906, 16},
                                  {-0.148223, -0.290993, 0.439216, 128},
                                  {0.439216, -0.367788, -0.071427, 128}};
  if (channels == RGB)
    return pixel[channel];
  size_t yuv_row = options->plane == TD_PLANE_UV ? 1 + channel : 0;
  const double *weights = options->plane == TD_PLANE_ALL ? grey : yuv[yuv_row];
  return round(weights[0] * pixel[0] + weights[1] * pixel[1] + weights[2] * pixel[2] + weights[3]);
}

static double for_channel(const td_number_list *numbers, size_t channel, double fallback) {
  return numbers->count ? numbers->items[td_min(channel, numbers->count - 1)] : fallback;
}

static bool fill(td_tensor *tensor, const image_layout *layout, const unsigned char *pixels,
                 const td_image_options *options, td_error *err) {
  const td_type *type = &tensor->type;
  int64_t index[TD_MAX_RANK] = {0};
  size_t position = 0;
  do {
    size_t channel = layout->channel_axis < 0 ? 0 : (size_t)index[layout->channel_axis];
    int64_t pixel =
        index[layout->height_axis] * type->dims[layout->width_axis] + index[layout->width_axis];
    double value = channel_value(pixels + pixel * RGB, channel, layout->channels, options);
    if (td_dtype_is(type->dtype, TD_FLOAT))
      value = (value / 255 - for_channel(&options->mean, channel, 0)) /
              for_channel(&options->std, channel, 1);
    if (!td_tensor_set_number(tensor, position++, type->dtype == TD_I8 ? value - 128 : value, err))
      return false;
  } while (td_next_index(type->rank, type->dims, index));
  return true;
}

static bool scale_and_fill(td_tensor *tensor, const image_layout *layout, const picture *image,
                           const td_image_options *options, td_error *err) {
  int height = (int)tensor->type.dims[layout->height_axis];
  int width = (int)tensor->type.dims[layout->width_axis];
  if (height == image->height && width == image->width)
    return fill(tensor, layout, image->pixels, options, err);
  unsigned char *scaled = td_memory_alloc((size_t)height * width * RGB, err);
  bool ok = scaled &&
            (stbir_resize_uint8(image->pixels, image->width, image->height, 0, scaled, width,
                                height, 0, RGB) ||
             td_out_of_memory(err)) &&
            fill(tensor, layout, scaled, options, err);
  td_memory_free(scaled);
  return ok;
}

bool td_image_read(const char *path, const td_type *wanted, const td_image_options *options,
                   td_tensor *tensor, td_error *err) {
  td_type type = *wanted;
  image_layout layout;
  picture image = {0};
  if (td_dtype_is(type.dtype, TD_COMPLEX))
    return td_fail(err, TD_INVALID, "an image cannot fill %s", td_type_text(&type).text);
  bool ok = find_layout(&type, options, &layout, err) && decode(path, &image, err) &&
            resolve_dynamic_sizes(&type, &layout, &image, options, err) &&
            td_tensor_alloc(tensor, &type, err) &&
            scale_and_fill(tensor, &layout, &image, options, err);
  stbi_image_free(image.pixels);
  return ok;
}
