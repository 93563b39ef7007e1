/* Finds a version's program, and explains what lies in a folder that has none. */
#include <fnmatch.h>
#include <string.h>

#include "engine/base/error.h"
#include "model_store/kinds/program/parts.h"

#define EXPORT_ADVICE ", which tensord does not read; export the model as StableHLO (see examples/)"
#define HBIR_ADVICE "; print the exported model as HBIR text instead (see docs/hbir.md)"
#define RENAME_ADVICE "a program under another name; rename it"

/* Files that show a folder to be meant as a model, with the most telling first. */
static const struct {
  const char *pattern, *description;
} model_like_files[] = {
    {"*.mlir", RENAME_ADVICE},
    {"*.mlir.*", RENAME_ADVICE},
    {"*.mlirbc", RENAME_ADVICE},
    {"*.jaxexport", RENAME_ADVICE},
    {"*.bytecode", RENAME_ADVICE},
    {"*.onnx", "an ONNX model" EXPORT_ADVICE},
    {"*.pt", "a PyTorch file" EXPORT_ADVICE},
    {"*.pt[h2]", "a PyTorch file" EXPORT_ADVICE},
    {"pytorch_model*.bin", "a PyTorch file" EXPORT_ADVICE},
    {"*.pb", "a TensorFlow model" EXPORT_ADVICE},
    {"*.plan", "a TensorRT engine" EXPORT_ADVICE},
    {"*.hbm", "a model compiled for a Horizon chip" HBIR_ADVICE},
    {"*.bc", "perhaps a model that Horizon's tools have saved" HBIR_ADVICE},
    {"model*.safetensors", "a Hugging Face checkpoint, which has weights but no program"},
    {"*.safetensors", "only the weights"},
    {"config.pbtxt", "a Triton config"},
};

/* Looks either among the folders, or among all the other entries. */
static const td_entry *find_model_like(const td_entries *entries, bool wants_folder,
                                       const char **description) {
  for (size_t row = 0; row < TD_COUNT_OF(model_like_files); row++)
    for (size_t i = 0; i < entries->count; i++) {
      const td_entry *file = &entries->items[i];
      if ((file->kind == TD_ENTRY_FOLDER) == wants_folder &&
          fnmatch(model_like_files[row].pattern, file->name, FNM_CASEFOLD | FNM_PATHNAME) == 0 &&
          !td_is_leftover(file->name)) {
        *description = model_like_files[row].description;
        return file;
      }
    }
  return NULL;
}

td_recognition td_recognise_program(const td_version_source *source, const td_entries *entries,
                                    const td_config *config) {
  (void)config;
  if (!source->folder) /* a lone file may have any name, since its bytes tell its format */
    return TD_RECOGNISED;
  for (const char *const *name = td_program_kind.main_names; *name; name++)
    if (td_find_file(entries, *name))
      return TD_RECOGNISED;
  const char *description;
  if (find_model_like(entries, false, &description))
    return TD_LOOKS_MEANT;
  return find_model_like(entries, true, &description) ? TD_NOTHING_YET : TD_NOT_RECOGNISED;
}

static void explain_absence(const char *folder, const td_entries *files, td_error *err) {
  td_error_set(err, TD_INVALID, (td_location){0}, "%s holds no %s", folder,
               td_kind_main_names(&td_program_kind).text);
  const char *description;
  const td_entry *other = find_model_like(files, false, &description);
  if (!other)
    return;
  if (other->kind == TD_ENTRY_OTHER)
    description = "a broken link, or not a regular file";
  td_error_append(err, "; %s is %s", other->name, description);
}

const td_entry *td_find_program(const td_version_source *source, const td_entries *files,
                                td_error *err) {
  if (!source->folder)
    return &files->items[0];
  const td_entry *program = NULL;
  for (const char *const *name = td_program_kind.main_names; *name; name++) {
    const td_entry *file = td_find_file(files, *name);
    bool is_another_named = source->file && strcmp(*name, td_path_name(source->file)) != 0;
    if (!file || is_another_named)
      continue;
    if (program) {
      td_error_set(err, TD_INVALID, (td_location){0}, "%s holds both %s and %s; keep one of them",
                   source->folder, program->name, file->name);
      return NULL;
    }
    program = file;
  }
  if (!program)
    explain_absence(source->folder, files, err);
  return program;
}
