/* What the files of this kind share. Those that the kind's row names are described in kind.h. */
#ifndef TD_MODEL_STORE_KINDS_PROGRAM_PARTS_H
#define TD_MODEL_STORE_KINDS_PROGRAM_PARTS_H

#include "engine/formats/safetensors.h"
#include "model_store/kinds/program/program.h"
#include "model_store/load/loading.h"

/* Tells later whether a file was written again, and whether with other bytes. */
typedef struct {
  td_fingerprint write_stamp, contents;
} td_file_state;

typedef struct {
  td_model *model; /* NULL once it is unloaded */

  /* For judging whether this version, or one that follows it, is complete. */
  td_file_state program_state, weights_state; /* of a version that has both files */
  uint64_t weights_size;                      /* of the file; 0 if there is none */
  td_stored_names weight_names;               /* of all the tensors in that file */
  size_t weight_count;                        /* of the arguments that are bound */
  bool own_config_lists_weights;
} td_program_servable;

/* files.c */
td_recognition td_recognise_program(const td_version_source *source, const td_entries *entries,
                                    const td_config *config);

/* compile.c */
void *td_load_program(td_loading *loading, td_signature *signature);

/* warmup.c: compiles the shapes that requests are likely to have, checks that a run would fit in
 * memory, and runs them on zeros. What a run on zeros does is never an error. */
bool td_warm_up_program(td_loading *loading, void *servable);

/* holdback.c: fails if the program and its weights have not both arrived. arguments is the
 * program's signature before binding. weights is NULL, or has an entry for each argument. */
TD_NODISCARD bool td_check_weights_arrived(const td_loading *loading,
                                           const td_program_servable *fresh,
                                           const td_signature *arguments, const td_tensor *weights);
bool td_might_lack_weights(const td_loaded_version *version, const td_version_source *older);

/* Adds a notice for each heavy step that runs on the reference evaluator. */
TD_NODISCARD bool td_name_slow_steps(td_loading *loading, td_model *model);

#endif
