#include "engine/formats/json_tree.h"

#include <errno.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"

bool td_cjson_parse(td_text_span text, cJSON **root, const char **stop, td_error *err) {
  errno = 0;
  *stop = text.start;
  *root = cJSON_ParseWithLengthOpts(text.start, (size_t)(text.end - text.start), stop, false);
  return *root || errno != ENOMEM || td_out_of_memory(err);
}

/* ---- The allocator --------------------------------------------------------------------------- */

static bool is_installed;

static _Thread_local struct {
  td_arena *arena; /* NULL for the heap */
  td_error *err;
  bool was_cut_short;
} allocator;

static void *allocate(size_t size) {
  if (allocator.arena)
    return td_arena_alloc(allocator.arena, size, 1, allocator.err);
  void *memory = malloc(size);
  allocator.was_cut_short |= !memory;
  return memory;
}

static void release(void *memory) {
  if (!allocator.arena)
    free(memory);
}

void td_json_install_allocator(void) {
  cJSON_InitHooks(&(cJSON_Hooks){allocate, release});
  is_installed = true;
}

bool td_json_was_cut_short(void) {
  bool was_cut_short = allocator.was_cut_short;
  allocator.was_cut_short = false;
  return was_cut_short;
}

static bool parse_in_arena(td_json_tree *tree, td_text_span text, const char **stop,
                           td_error *err) {
  err->status = TD_OK;
  allocator.arena = &tree->arena;
  allocator.err = err;
  *stop = text.start;
  tree->root = cJSON_ParseWithLengthOpts(text.start, (size_t)(text.end - text.start), stop, false);
  allocator.arena = NULL;
  allocator.err = NULL;
  return err->status == TD_OK;
}

/* ---- The kept tree --------------------------------------------------------------------------- */

/* Once its tensors' data is set aside, a client's request is mostly the same text as its last. So
 * each thread keeps its latest small tree. */
typedef struct td_kept_tree {
  bool is_lent;
  const cJSON *root; /* NULL if there is none */
  size_t size, stop;
  char text[1024];
  alignas(max_align_t) char nodes[8192];
} kept_tree;

static _Thread_local kept_tree this_threads_tree;

static bool parse_or_reuse(td_json_tree *tree, td_text_span text, const char **stop,
                           td_error *err) {
  kept_tree *kept = tree->kept;
  size_t size = (size_t)(text.end - text.start);
  if (kept->root && size == kept->size && memcmp(text.start, kept->text, size) == 0) {
    tree->root = kept->root;
    *stop = text.start + kept->stop;
    return true;
  }
  td_arena_lend(&tree->arena, kept->nodes, sizeof kept->nodes);
  bool ok = parse_in_arena(tree, text, stop, err);
  bool has_outgrown_nodes = tree->arena.total > 0;
  kept->root = has_outgrown_nodes ? NULL : tree->root;
  kept->size = size;
  kept->stop = (size_t)(*stop - text.start);
  memcpy(kept->text, text.start, size);
  return ok;
}

bool td_json_tree_parse(td_json_tree *tree, td_text_span text, const char **stop, td_error *err) {
  if (!is_installed) {
    bool ok = td_cjson_parse(text, &tree->on_heap, stop, err);
    tree->root = tree->on_heap;
    return ok;
  }
  kept_tree *kept = &this_threads_tree;
  if (kept->is_lent || (size_t)(text.end - text.start) > sizeof kept->text)
    return parse_in_arena(tree, text, stop, err);
  kept->is_lent = true;
  tree->kept = kept;
  return parse_or_reuse(tree, text, stop, err);
}

void td_json_tree_free(td_json_tree *tree) {
  if (tree->on_heap)
    cJSON_Delete(tree->on_heap);
  td_arena_free(&tree->arena);
  if (tree->kept)
    tree->kept->is_lent = false;
  *tree = (td_json_tree){0};
}
