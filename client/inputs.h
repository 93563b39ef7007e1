/* A model's inputs for infer and perf: from .npy, raw, text, JPEG and PNG files, or random. */
#ifndef TD_CLIENT_INPUTS_H
#define TD_CLIENT_INPUTS_H

#include "engine/base/flags.h"

typedef struct {
  const char *files, *shapes, *image_planes, *image_mean, *image_std;
  bool wants_crop; /* hrt_model_exec's --roi_infer */
} td_input_settings;

extern const td_flag td_input_flags[];

/* Start from a zeroed struct, and free it whether reading succeeds or not. */
typedef struct {
  td_tensor *tensors;
  size_t count;
  td_arena arena;
} td_inputs;

/* If the settings name no files, allows_random gives random inputs instead of an error. */
TD_NODISCARD bool td_inputs_read(td_inputs *inputs, const td_input_settings *settings,
                                 const td_signature *signature, bool allows_random, td_error *err);
void td_inputs_free(td_inputs *inputs);

#endif
