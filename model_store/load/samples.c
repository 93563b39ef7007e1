/* Runs a version's samples, and compares what it answers with what they expect. */
#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"
#include "engine/base/tensor.h"
#include "engine/formats/elements.h"
#include "engine/formats/npy.h"
#include "model_store/config/naming.h"
#include "model_store/load/dry_run.h"
#include "model_store/load/loading.h"

/* Reads the index in a name such as input_0 or output0. */
static bool find_by_position(const char *stem, const char *role, size_t count, size_t *index) {
  size_t length = strlen(role);
  if (strncmp(stem, role, length) != 0)
    return false;
  const char *digits = stem + length + (stem[length] == '_');
  *index = strtoul(digits, NULL, 10);
  return *digits && !digits[strspn(digits, "0123456789")] && *index < count;
}

/* Which tensor a file gives, by the tensor's name or else by its position. */
static bool find_by_stem(const td_signature *s, const char *stem, bool *is_input, size_t *index) {
  *is_input = td_find_tensor(s->inputs, s->input_count, stem, index);
  if (*is_input || td_find_tensor(s->outputs, s->output_count, stem, index))
    return true;
  *is_input = find_by_position(stem, "input", s->input_count, index);
  return *is_input || find_by_position(stem, "output", s->output_count, index);
}

static bool read_sample_file(td_dry_run *run, td_package *package, const td_entry *file,
                             td_error *err) {
  const td_signature *s = &run->version->signature;
  const char *name = td_path_name(file->name);
  char stem[256];
  snprintf(stem, sizeof stem, "%.*s", (int)(td_path_extension(name) - name), name);
  bool is_input;
  size_t index;
  if (!find_by_stem(s, stem, &is_input, &index))
    return td_fail(err, TD_INVALID, "%s is named after no input (%s) and no output (%s)",
                   file->path, td_tensor_names(s->inputs, s->input_count).text,
                   td_tensor_names(s->outputs, s->output_count).text);
  td_tensor *tensor = is_input ? &run->inputs[index] : &run->expected[index];
  if (tensor->data)
    return td_fail(err, TD_INVALID, "%s: another file already gives this tensor", file->path);
  td_bytes bytes;
  if (!td_package_read(package, file, SIZE_MAX, &bytes, err))
    return false;
  bool ok = td_npy_read(bytes.data, bytes.size, tensor, err) &&
            (!is_input || td_tensor_convert(tensor, s->inputs[index].type.dtype, err));
  td_bytes_free(&bytes);
  return ok || td_wrap(err, "%s", file->path);
}

/* A precision does not loosen the default: how much error will do is for the model's owner to say.
 */
static double choose_tolerance(const td_loading *loading, td_dtype dtype) {
  if (!td_dtype_is(dtype, TD_INEXACT))
    return 0;
  if (loading->config.sample_tolerance >= 0)
    return loading->config.sample_tolerance;
  return td_dtype_size(dtype) >= 4 ? 1e-4 : 2e-2;
}

static void blame_precision(td_precision precision, const td_tensor *actual,
                            const td_comparison *result, td_error *err) {
  td_error_append(err, ". The likely cause is the precision \"%s\"", td_precision_names[precision]);
  if (td_dtype_is(actual->type.dtype, TD_INEXACT))
    td_error_append(err,
                    ", under which the largest error is %.2g of the largest value and the cosine "
                    "similarity %.4f. If that will do, set sample_tolerance to allow it; if not, ",
                    td_relative_error(result), result->cosine_similarity);
  else
    td_error_append(err, ", but integers must be exact. Leave this output out of the sample, or ");
  td_error_append(err, "set \"precision\" to \"f32\" in " TD_CONFIG_FILE
                       ". 'tensorctl verify' compares the two");
}

static bool check_output(const td_loading *loading, td_precision precision, const td_tensor *actual,
                         const td_tensor *expected) {
  td_error *err = loading->err;
  if (!td_same_shape(&actual->type, &expected->type) ||
      td_tensor_number_count(actual) != td_tensor_number_count(expected))
    return td_fail(err, TD_INVALID, "it is %s, but the sample expects %s",
                   td_type_text(&actual->type).text, td_type_text(&expected->type).text);
  double tolerance = choose_tolerance(loading, actual->type.dtype);
  td_comparison result = td_tensor_compare(actual, expected);
  if (result.largest_error <= tolerance * result.largest_expected)
    return true;
  td_fail(err, TD_INVALID,
          "element %zu is %.9Lg, but the sample expects %.9Lg (sample_tolerance allows %g of the "
          "largest value, %g)",
          result.worst_index, td_tensor_number(actual, result.worst_index),
          td_tensor_number(expected, result.worst_index), tolerance, result.largest_expected);
  if (precision != TD_PRECISION_F32)
    blame_precision(precision, actual, &result, err);
  return false;
}

/* A precision that rounded no product is not to blame for anything. */
static bool find_precision_used(const td_dry_run *run, td_precision *precision, td_error *err) {
  td_product_counts counts;
  if (!td_version_count_products(run->version, run->inputs, &counts, err))
    return false;
  *precision = td_may_have_rounded(&counts) ? run->version->precision : TD_PRECISION_F32;
  return true;
}

static bool check_sample(const td_loading *loading, td_dry_run *run) {
  const td_signature *s = &run->version->signature;
  td_error *err = loading->err;
  for (size_t i = 0; i < s->input_count; i++)
    if (!run->inputs[i].data)
      return td_fail(err, TD_INVALID, "the input %s.npy is missing", s->inputs[i].name);
  uint64_t deadline_ns = td_now_ns() + td_loader_timeout_ms(loading->loader) * 1000000;
  td_precision precision;
  if (!td_dry_run_compute(run, deadline_ns, err) || !find_precision_used(run, &precision, err))
    return false;
  if (loading->options.on_sample)
    loading->options.on_sample(loading->options.context, run);
  size_t checked = 0;
  for (size_t i = 0; i < s->output_count; i++) {
    checked += run->expected[i].data != NULL;
    if (run->expected[i].data &&
        !check_output(loading, precision, &run->outputs[i], &run->expected[i]))
      return td_wrap(err, "output '%s'", s->outputs[i].name);
  }
  return checked > 0 || td_fail(err, TD_INVALID, "no file gives an expected output (%s)",
                                td_tensor_names(s->outputs, s->output_count).text);
}

static bool is_sample_tensor(const td_entry *file) {
  return file->kind == TD_ENTRY_FILE && td_is_sample(file->name) &&
         strcmp(td_path_extension(file->name), ".npy") == 0;
}

static size_t folder_length(const char *path) {
  return (size_t)(td_path_name(path) - path);
}

/* A sample is the .npy files of one folder. Names are sorted, so that all of a folder's follow its
 * first, though those of subfolders may come between them. */
static bool read_sample(td_dry_run *run, td_package *package, size_t first, bool *is_taken,
                        td_error *err) {
  const td_entry *files = package->files.items;
  size_t length = folder_length(files[first].name);
  for (size_t i = first;
       i < package->files.count && strncmp(files[i].name, files[first].name, length) == 0; i++) {
    if (!is_sample_tensor(&files[i]) || folder_length(files[i].name) != length)
      continue;
    is_taken[i] = true;
    if (!read_sample_file(run, package, &files[i], err))
      return false;
  }
  return true;
}

/* Passing over samples in another format would pass them unchecked. */
static bool check_format(const td_package *package, td_error *err) {
  for (size_t i = 0; i < package->files.count; i++) {
    const td_entry *file = &package->files.items[i];
    const char *extension = td_path_extension(file->name);
    if (td_is_sample(file->name) && !is_sample_tensor(file) && strcmp(extension, ".md") != 0)
      return td_fail(err, TD_INVALID,
                     "%s: a sample is a folder with a .npy file for each input and for each "
                     "output to check, named after the tensor",
                     file->path);
  }
  return true;
}

static bool run_sample(td_loading *loading, size_t first, bool *is_taken) {
  const char *path = loading->package.files.items[first].path;
  td_error *err = loading->err;
  td_dry_run run;
  bool ok = td_dry_run_start(&run, &loading->result->version, err) &&
            read_sample(&run, &loading->package, first, is_taken, err);
  if (ok && !check_sample(loading, &run))
    ok = td_wrap(err, "sample %.*s", (int)folder_length(path) - 1, path);
  td_dry_run_end(&run);
  return ok;
}

/* A precision is worth a warning if it does nothing, or if nothing checks what it does. */
static bool notice_precision(td_loading *loading) {
  td_precision precision = loading->result->version.precision;
  const char *name = td_precision_names[precision];
  if (precision == TD_PRECISION_F32)
    return true;
  if (loading->never_rounds) {
    const char *text =
        td_arena_format(&loading->scratch, loading->err, "precision has no effect here. %s",
                        td_explain_precision(precision));
    return text && td_loading_notice(loading, name, text);
  }
  return loading->result->sample_count > 0 ||
         td_loading_notice(loading, name,
                           "precision changes answers, and the version has no samples to show by "
                           "how much; record some in f32, and put them in samples/");
}

bool td_loading_run_samples(td_loading *loading) {
  const td_entries *files = &loading->package.files;
  bool *is_taken = TD_NEW(&loading->scratch, bool, files->count, loading->err);
  if (!is_taken || !check_format(&loading->package, loading->err))
    return false;
  for (size_t i = 0; i < files->count; i++) {
    if (is_taken[i] || !is_sample_tensor(&files->items[i]))
      continue;
    if (!run_sample(loading, i, is_taken))
      return false;
    loading->result->sample_count++;
  }
  return notice_precision(loading);
}
