/* A version may be held back because of the one that it would replace. At a start nothing is
 * serving yet, so this finds the version that would have been. */
#include "model_store/load/load.h"

#include "model_store/load/holdback.h"
#include "model_store/load/loading.h"

/* Loads options.older[index] only to judge others by, and unloads its servable. Returns NULL if
 * that fails. */
static td_loaded_version *load_older(const td_loader *loader, td_load_options options, size_t index,
                                     const td_loaded_version *would_replace) {
  td_error ignored; /* it is reported if that version is ever wanted */
  options.would_replace = would_replace;
  td_loaded_version *version =
      td_load_one_version(loader, &options.older[index], &options, &ignored);
  if (!version || td_version_unload(version, &ignored))
    return version;
  td_version_destroy(version);
  return NULL;
}

/* The older version that would be serving had they arrived in order, or NULL. The first loop finds
 * the highest one that nothing could have held back. The second replays the arrival of the rest. */
static td_loaded_version *find_predecessor(const td_loader *loader,
                                           const td_load_options *options) {
  td_loaded_version *serving = NULL;
  size_t index = options->older_count;
  while (!serving && index > 0) {
    index--;
    serving = load_older(loader, *options, index, NULL);
    if (serving && td_might_be_held_back(serving, options->older, index)) {
      td_version_destroy(serving);
      serving = NULL;
    }
  }
  for (index++; index < options->older_count; index++) {
    td_loaded_version *next = load_older(loader, *options, index, serving);
    if (next) {
      td_version_release((td_version *)serving);
      serving = next;
    }
  }
  return serving;
}

td_loaded_version *td_version_load(const td_loader *loader, const td_version_source *source,
                                   const td_load_options *options, td_error *err) {
  td_load_options chosen = options ? *options : (td_load_options){0};
  td_loaded_version *version = td_load_one_version(loader, source, &chosen, err);
  if (!version || !td_might_be_held_back(version, chosen.older, chosen.older_count))
    return version;
  td_version_destroy(version); /* the budget may have room for only one */
  td_loaded_version *predecessor = find_predecessor(loader, &chosen);
  if (predecessor)
    chosen.would_replace = predecessor;
  version = td_load_one_version(loader, source, &chosen, err);
  td_version_release((td_version *)predecessor);
  return version;
}
