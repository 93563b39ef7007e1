#include "model_store/kinds/kind.h"

#include <string.h>

#include "engine/formats/file.h"

static bool has_main_name(const td_servable_kind *kind, const char *name) {
  for (const char *const *main_name = kind->main_names; *main_name; main_name++)
    if (strcmp(*main_name, name) == 0)
      return true;
  return false;
}

bool td_kinds_have_main_name(const td_servable_kind *const *kinds, const char *name) {
  for (; *kinds; kinds++)
    if (has_main_name(*kinds, name))
      return true;
  return false;
}

/* Whoever names a main file means that one, whatever else its folder holds. */
static bool is_ruled_out(const td_servable_kind *kind, const td_version_source *source) {
  return source->folder && source->file && !has_main_name(kind, td_path_name(source->file));
}

td_recognition td_kinds_recognise(const td_servable_kind *const *kinds,
                                  const td_version_source *source, const td_entries *entries,
                                  const td_config *config, const td_servable_kind **kind) {
  td_recognition best = TD_NOT_RECOGNISED;
  *kind = kinds[0];
  for (; *kinds; kinds++) {
    if (is_ruled_out(*kinds, source))
      continue;
    td_recognition recognition = (*kinds)->recognise(source, entries, config);
    if (recognition != TD_NOT_RECOGNISED && recognition >= best) {
      best = recognition;
      *kind = *kinds;
    }
  }
  return best;
}

td_main_names_text td_kind_main_names(const td_servable_kind *kind) {
  td_main_names_text list = {""};
  const char *separator = "";
  for (const char *const *name = kind->main_names; *name; name++) {
    size_t length = strlen(list.text);
    snprintf(list.text + length, sizeof list.text - length, "%s%s", separator, *name);
    bool is_next_last = name[1] && !name[2];
    separator = is_next_last ? " or " : ", ";
  }
  return list;
}
