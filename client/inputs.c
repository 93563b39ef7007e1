/* Makes each input of a model from the file that the flags name, or from random numbers. */
#include "client/inputs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "client/image.h"
#include "client/tensor_file.h"
#include "engine/base/error.h"
#include "engine/base/tensor.h"
#include "engine/formats/elements.h"
#include "model_store/config/naming.h"

#define SETTING(member) offsetof(td_input_settings, member)

const td_flag td_input_flags[] = {
    {"input_file", TD_FLAG_STRING, SETTING(files), "PATHS",
     .help = "One for each input, between commas: .npy, .csv, .tsv, .txt, .bin, .jpg or .png"},
    {"input_valid_shape", TD_FLAG_STRING, SETTING(shapes), "SHAPES",
     .help = "Sizes for dynamic inputs, such as '1,128;1,128'"},
    {"input_img_properties", TD_FLAG_STRING, SETTING(image_planes), "LIST",
     .help = "Y or UV for each image, for inputs that take the planes of NV12"},
    {"image_mean", TD_FLAG_STRING, SETTING(image_mean), "R,G,B",
     .help = "Subtracted from an image's values (0 to 1) for a float input"},
    {"image_std", TD_FLAG_STRING, SETTING(image_std), "R,G,B", .help = "Then divides them"},
    {"roi_infer", TD_FLAG_NOTED_BOOL, .offset = SETTING(wants_crop)},
    {0},
};

typedef struct {
  td_string_list files, shapes, planes;
  td_image_options image;
  size_t images_read;
  bool wants_crop;
  td_arena *arena;
  td_error *err;
} input_reader;

static bool split_settings(input_reader *r, const td_input_settings *settings) {
  return td_split(settings->files, ",", r->arena, &r->files, r->err) &&
         td_split(settings->shapes, ";", r->arena, &r->shapes, r->err) &&
         td_split(settings->image_planes, ",;", r->arena, &r->planes, r->err) &&
         td_split_numbers(settings->image_mean, "--image_mean", r->arena, &r->image.mean, r->err) &&
         td_split_numbers(settings->image_std, "--image_std", r->arena, &r->image.std, r->err);
}

static bool apply_shape(input_reader *r, const char *text, td_type *type) {
  td_number_list sizes = {0};
  if (!td_split_numbers(text, "--input_valid_shape", r->arena, &sizes, r->err))
    return false;
  td_type stated = {type->dtype, (int)td_min(sizes.count, TD_MAX_RANK), {0}};
  bool fits = sizes.count <= TD_MAX_RANK;
  for (int axis = 0; fits && axis < stated.rank; axis++) {
    double size = sizes.items[axis];
    fits = size >= 0 && size <= (double)TD_MAX_ELEMENTS && size == floor(size);
    stated.dims[axis] = fits ? (int64_t)size : 0;
  }
  if (!fits || !td_types_compatible(&stated, type))
    return td_fail(r->err, TD_INVALID, "--input_valid_shape gives [%s], but its shape is %s", text,
                   td_shape_text(type).text);
  *type = stated;
  return td_type_check(type, r->err);
}

/* Floats lie between 0 and 1. Integers are 0 or 1, which suits masks, token ids and indices. */
static bool fill_at_random(const char *name, td_type type, td_tensor *tensor, td_error *err) {
  bool was_dynamic = !td_type_is_static(&type);
  for (int axis = 0; axis < type.rank; axis++)
    type.dims[axis] = type.dims[axis] == TD_DYNAMIC ? 1 : type.dims[axis];
  if (was_dynamic)
    td_notice("input '%s' is dynamic and gets the shape %s; --input_valid_shape sets another", name,
              td_shape_text(&type).text);
  if (!td_type_check(&type, err) || !td_tensor_alloc(tensor, &type, err))
    return false;
  unsigned short seed[3] = {0x1234, 0x5678, 0x9abc};
  bool is_inexact = td_dtype_is(type.dtype, TD_INEXACT);
  for (size_t i = 0, count = td_tensor_number_count(tensor); i < count; i++) {
    double value = erand48(seed);
    if (!td_tensor_set_number(tensor, i, is_inexact ? value : round(value), err))
      return false;
  }
  return true;
}

static bool read_image(input_reader *r, const char *path, const td_type *type, td_tensor *tensor) {
  const char *plane = r->images_read < r->planes.count ? r->planes.items[r->images_read] : "";
  r->images_read++;
  if (!*plane)
    r->image.plane = TD_PLANE_ALL;
  else if (strcasecmp(plane, "Y") == 0)
    r->image.plane = TD_PLANE_Y;
  else if (strcasecmp(plane, "UV") == 0)
    r->image.plane = TD_PLANE_UV;
  else
    return td_fail(r->err, TD_INVALID, "--input_img_properties takes Y or UV, not '%s'", plane);
  return td_image_read(path, type, &r->image, tensor, r->err);
}

static bool read_input(input_reader *r, size_t index, const td_tensor_info *info,
                       td_tensor *tensor) {
  td_type type = info->type;
  if (index < r->shapes.count && *r->shapes.items[index] &&
      !apply_shape(r, r->shapes.items[index], &type))
    return false;
  if (r->files.count == 0)
    return fill_at_random(info->name, type, tensor, r->err);
  const char *path = r->files.items[index];
  bool takes_pixels = td_is_image(path) || (type.dtype == TD_U8 && type.rank >= 3);
  if (r->wants_crop && takes_pixels)
    return td_fail(r->err, TD_UNSUPPORTED,
                   "--roi_infer is not supported; crop %s first, and leave the flag out", path);
  if (td_is_image(path))
    return read_image(r, path, &type, tensor);
  return td_tensor_file_read(path, &type, tensor, r->err) &&
         (td_tensor_convert(tensor, type.dtype, r->err) || td_wrap(r->err, "%s", path));
}

bool td_inputs_read(td_inputs *inputs, const td_input_settings *settings,
                    const td_signature *signature, bool allows_random, td_error *err) {
  input_reader r = {.wants_crop = settings->wants_crop, .arena = &inputs->arena, .err = err};
  size_t count = signature->input_count;
  if (!split_settings(&r, settings))
    return false;
  inputs->tensors = TD_NEW(r.arena, td_tensor, count, err);
  if (!inputs->tensors)
    return false;
  inputs->count = count;
  if (r.files.count != count && (r.files.count > 0 || !allows_random))
    return td_fail(err, TD_INVALID,
                   "--input_file names %zu files, but the model has %zu inputs (%s)", r.files.count,
                   count, td_tensor_names(signature->inputs, count).text);
  if (r.shapes.count > count)
    return td_fail(err, TD_INVALID, "--input_valid_shape has %zu shapes for %zu inputs",
                   r.shapes.count, count);
  for (size_t i = 0; i < count; i++)
    if (!read_input(&r, i, &signature->inputs[i], &inputs->tensors[i]))
      return td_wrap(err, "input '%s'", signature->inputs[i].name);
  return true;
}

void td_inputs_free(td_inputs *inputs) {
  for (size_t i = 0; i < inputs->count; i++)
    td_tensor_free(&inputs->tensors[i]);
  td_arena_free(&inputs->arena);
}
