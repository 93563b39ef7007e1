#include "server/calls/versions.h"

#include "engine/formats/decimal.h"

td_version_text td_version_number_text(int64_t number) {
  td_version_text version;
  _Static_assert(sizeof version.text >= TD_NUMBER_ROOM, "td_print_signed needs this much");
  *td_print_signed(version.text, number) = '\0';
  return version;
}

typedef struct {
  int64_t number;
  void (*visit)(void *context, td_version *version);
  void *context;
} version_visitor;

static void visit_if_serving(void *context, const td_index_entry *entry) {
  const version_visitor *visitor = context;
  if (entry->version && (visitor->number == TD_LATEST_VERSION || visitor->number == entry->number))
    visitor->visit(visitor->context, entry->version);
}

void td_visit_serving(td_store *store, const char *model_name, int64_t number,
                      void (*visit)(void *context, td_version *version), void *context) {
  td_store_visit(store, model_name[0] ? model_name : NULL, visit_if_serving,
                 &(version_visitor){number, visit, context});
}
