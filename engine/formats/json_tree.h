/* cJSON's trees, and the memory behind them.
 *
 * Threads: a tree is freed by the thread that parsed it. */
#ifndef TD_FORMATS_JSON_TREE_H
#define TD_FORMATS_JSON_TREE_H

#include <cJSON.h>

#include "engine/base/arena.h"

typedef struct {
  const char *start, *end;
} td_text_span;

/* cJSON's own parser, which reports a failed allocation as bad syntax, with the two told apart.
 * Fails only for lack of memory. *root is NULL for bad syntax, and *stop is where parsing ended. */
TD_NODISCARD bool td_cjson_parse(td_text_span text, cJSON **root, const char **stop, td_error *err);

/* cJSON has one allocator for the whole process, so only a program installs ours, never the
 * library. It makes a td_json_tree quicker, and count against the budget. Call it before any use of
 * cJSON. */
void td_json_install_allocator(void);

/* cJSON silently leaves out a member that it cannot allocate. With our allocator, this tells
 * whether that has happened on this thread since it was last called. */
bool td_json_was_cut_short(void);

/* A zeroed struct has no tree. */
typedef struct {
  const cJSON *root;

  /* At most one of these holds it. */
  cJSON *on_heap;
  td_arena arena;
  struct td_kept_tree *kept;
} td_json_tree;

/* As td_cjson_parse, into a zeroed struct. Free it whether this succeeds or not. */
TD_NODISCARD bool td_json_tree_parse(td_json_tree *tree, td_text_span text, const char **stop,
                                     td_error *err);
void td_json_tree_free(td_json_tree *tree);

#endif
