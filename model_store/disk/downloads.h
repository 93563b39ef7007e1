/* Recognises, by the names that downloading and copying tools use, that a file of a version is
 * unfinished or has yet to come. Callable from any thread. */
#ifndef TD_MODEL_STORE_DISK_DOWNLOADS_H
#define TD_MODEL_STORE_DISK_DOWNLOADS_H

#include "model_store/disk/source.h"

/* Changes whenever such a sign comes, changes or goes. It looks for those of a kind's files, of
 * configs, of samples, and of the label files that config names. */
td_fingerprint td_stamp_downloads(const td_version_source *source, const td_kind_files *files,
                                  const td_config *config);

/* Fails with TD_CANCELLED, and names the sign, if a download is unfinished. */
TD_NODISCARD bool td_check_downloads(const td_version_source *source, const td_kind_files *files,
                                     const td_config *config, td_error *err);

#endif
