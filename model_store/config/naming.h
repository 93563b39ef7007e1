/* Applies a config's "input" and "output" lists to a servable's tensors. */
#ifndef TD_MODEL_STORE_CONFIG_NAMING_H
#define TD_MODEL_STORE_CONFIG_NAMING_H

#include "model_store/config/config.h"

typedef struct {
  td_tensor_info *tensors;          /* under the names that are served */
  const td_tensor_config **entries; /* the config's entry for each tensor, or NULL */
} td_served_tensors;

/* A list whose every name is a tensor's describes those tensors, in any order. Any other list has
 * one entry for each tensor, in the program's order, and renames them, unless a name looks meant
 * for another position. role is "input" or "output". With omits_first_axis, an entry's dims may
 * leave that axis out. The result is in arena. */
TD_NODISCARD bool td_name_tensors(const td_tensor_info *tensors, size_t count, const char *role,
                                  const td_tensor_configs *config, bool omits_first_axis,
                                  td_arena *arena, td_served_tensors *served, td_error *err);

/* Splits a label file's text, one label a line, into arena. */
TD_NODISCARD bool td_labels_parse(const char *text, size_t size, td_arena *arena,
                                  td_string_list *labels, td_error *err);

/* Names joined by commas for a message, cut short if there are many. */
typedef struct {
  char text[256];
} td_name_list_text;

td_name_list_text td_tensor_names(const td_tensor_info *tensors, size_t count);

/* Whether a tensor has this name. If so, *index is its position. */
bool td_find_tensor(const td_tensor_info *tensors, size_t count, const char *name, size_t *index);

/* How many labels an output takes, or TD_DYNAMIC. */
int64_t td_class_count(const td_tensor_info *output);

#endif
