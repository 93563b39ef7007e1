/* Versions as the protocol names them. */
#ifndef TD_SERVER_CALLS_VERSIONS_H
#define TD_SERVER_CALLS_VERSIONS_H

#include "model_store/store.h"

/* The protocol gives a version's number as a string. Callable from any thread. */
typedef struct {
  char text[48];
} td_version_text;

td_version_text td_version_number_text(int64_t number);

/* Visits the versions that are serving. An empty name stands for every model, and TD_LATEST_VERSION
 * for every version. Runs on the loop, and visit must not call the store. */
void td_visit_serving(td_store *store, const char *model_name, int64_t number,
                      void (*visit)(void *context, td_version *version), void *context);

#endif
