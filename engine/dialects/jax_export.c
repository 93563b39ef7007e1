/* Reads the few fields that we need from a JAX export's FlatBuffer: the module, the platforms, and
 * the trees that name its arguments and results. */
#include "engine/dialects/jax_export.h"

#include <string.h>

#include "engine/dialects/encodings/encodings.h"
#include "engine/dialects/module.h"
#include "engine/mlir/grammar.h"

/* The fields that we need, by their numbers in JAX's serialization.fbs. */
enum {
  VERSION = 0,
  FUNCTION_NAME = 1,
  IN_TREE = 2,
  OUT_TREE = 4,
  PLATFORMS = 9,
  MODULE = 13,
  KEPT_ARGUMENTS = 15
};
enum { TREE_KIND, TREE_CHILDREN, TREE_KEYS };
enum { LEAF = 0 };

enum { LONGEST_PATH = 255, HIGHEST_PLAUSIBLE_VERSION = 255 };

/* ---- FlatBuffers. A place is an offset into the file, and 0 stands for none. ----------------- */

typedef struct {
  const unsigned char *bytes;
  size_t size;
  bool is_damaged; /* something pointed outside, and was read as zero */
} flatbuffer;

typedef struct {
  size_t start, count;
} flat_vector;

static uint32_t load(flatbuffer *file, size_t place, size_t width) {
  uint32_t value = 0;
  if (place > file->size || width > file->size - place)
    file->is_damaged = true;
  else
    memcpy(&value, file->bytes + place, width);
  return value;
}

static size_t follow(flatbuffer *file, size_t place) {
  return place ? place + load(file, place, 4) : 0;
}

/* A table starts with the distance back to its vtable, which lists the offsets of its fields. */
static size_t find_field(flatbuffer *file, size_t table, size_t number) {
  if (!table)
    return 0;
  size_t list = table - (size_t)(int32_t)load(file, table, 4), entry = 4 + 2 * number;
  size_t offset = entry < load(file, list, 2) ? load(file, list + entry, 2) : 0;
  return offset ? table + offset : 0;
}

static uint32_t get_number(flatbuffer *file, size_t table, size_t number, size_t width) {
  size_t place = find_field(file, table, number);
  return place ? load(file, place, width) : 0;
}

/* Strings are vectors of bytes. */
static flat_vector vector_at(flatbuffer *file, size_t place, size_t item_size) {
  size_t header = follow(file, place), count = header ? load(file, header, 4) : 0;
  file->is_damaged |= count && count * item_size > file->size - header - 4;
  return count && !file->is_damaged ? (flat_vector){header + 4, count} : (flat_vector){0};
}

static flat_vector get_vector(flatbuffer *file, size_t table, size_t number, size_t item_size) {
  return vector_at(file, find_field(file, table, number), item_size);
}

/* Where a vector of tables or strings points to one. */
static size_t item_place(flat_vector items, size_t index) {
  return index < items.count ? items.start + 4 * index : 0;
}

/* ---- Trees ----------------------------------------------------------------------------------- */

typedef struct {
  flatbuffer *file;
  td_module *module;
  td_error *err;
  size_t visits_left;      /* tables can be shared, so a small file could spell a huge tree */
  const flat_vector *kept; /* the leaves that the module has, in order; NULL for all */
  size_t leaf_count, most_paths;
  td_attr *paths;
  char path[LONGEST_PATH + 1];
} tree_walk;

static bool add_string(td_module *module, td_attr *list, const void *text, size_t length,
                       td_error *err) {
  const td_attr *string = td_make_text(module, TD_ATTR_STRING, text, length, err);
  return string && TD_PUSH(&module->arena, &list->list, string, err);
}

/* A path that is too long gives no name. */
static bool add_leaf(tree_walk *walk, size_t length) {
  size_t leaf = walk->leaf_count++, next = walk->paths->list.count;
  if (walk->kept &&
      (next >= walk->kept->count || load(walk->file, walk->kept->start + 2 * next, 2) != leaf))
    return true;
  return next == walk->most_paths || add_string(walk->module, walk->paths, walk->path,
                                                length < LONGEST_PATH ? length : 0, walk->err);
}

/* Adds a subscript to the first length characters of the path, and returns the new length. */
static size_t extend_path(tree_walk *walk, size_t length, flat_vector keys, size_t index) {
  char *end = walk->path + length;
  size_t room = sizeof walk->path - length;
  flat_vector key = vector_at(walk->file, item_place(keys, index), 1);
  const char *text = (const char *)walk->file->bytes + key.start;
  int shown = (int)td_min(key.count, LONGEST_PATH);
  int added;
  if (keys.count)
    added = snprintf(end, room, length ? "['%.*s']" : "%.*s", shown, text);
  else
    added = snprintf(end, room, "[%zu]", index);
  return td_min(length + (size_t)added, LONGEST_PATH);
}

static bool walk_tree(tree_walk *walk, size_t tree, size_t length, size_t depth) {
  flatbuffer *file = walk->file;
  file->is_damaged |= !walk->visits_left--;
  if (!tree || file->is_damaged)
    return true;
  if (!td_check_nesting(walk->module, depth, (td_location){0}, walk->err))
    return false;
  if (get_number(file, tree, TREE_KIND, 1) == LEAF)
    return add_leaf(walk, length);
  flat_vector children = get_vector(file, tree, TREE_CHILDREN, 4);
  flat_vector keys = get_vector(file, tree, TREE_KEYS, 4);
  for (size_t i = 0; i < children.count && !file->is_damaged; i++)
    if (!walk_tree(walk, follow(file, item_place(children, i)), extend_path(walk, length, keys, i),
                   depth + 1))
      return false;
  return true;
}

static bool walk_from(tree_walk *walk, const char *root_name, size_t place) {
  size_t length = (size_t)snprintf(walk->path, sizeof walk->path, "%s", root_name);
  return walk_tree(walk, follow(walk->file, place), length, 1);
}

/* ---- The export ------------------------------------------------------------------------------ */

static td_attr *add_list(td_module *module, td_op *function, const char *name, td_error *err) {
  td_attr *list = td_make_attr(module, TD_ATTR_LIST, err);
  return td_add_field(module, &function->attributes, name, strlen(name), list, err) ? list : NULL;
}

/* The input tree is a pair: the positional arguments, and the keyword arguments. */
static bool add_paths(flatbuffer *file, size_t root, td_module *module, td_op *function,
                      const td_ir_type *type, td_error *err) {
  flat_vector kept = get_vector(file, root, KEPT_ARGUMENTS, 2);
  flat_vector pair =
      get_vector(file, follow(file, find_field(file, root, IN_TREE)), TREE_CHILDREN, 4);
  tree_walk inputs = {file, module, err, .visits_left = file->size / 4}, outputs = inputs;
  inputs.kept = &kept;
  inputs.most_paths = type->members.count;
  outputs.most_paths = type->results.count;
  inputs.paths = add_list(module, function, TD_JAX_INPUT_PATHS, err);
  outputs.paths = inputs.paths ? add_list(module, function, TD_JAX_OUTPUT_PATHS, err) : NULL;
  return outputs.paths && walk_from(&inputs, "args", item_place(pair, 0)) &&
         walk_from(&inputs, "", item_place(pair, 1)) &&
         walk_from(&outputs, "result", find_field(file, root, OUT_TREE));
}

static bool add_platforms(flatbuffer *file, size_t root, td_module *module, td_op *function,
                          td_error *err) {
  enum { LONGEST_NAME = 32 };
  flat_vector platforms = get_vector(file, root, PLATFORMS, 4);
  td_attr *list = add_list(module, function, TD_JAX_PLATFORMS, err);
  for (size_t i = 0; list && i < platforms.count; i++) {
    flat_vector name = vector_at(file, item_place(platforms, i), 1);
    if (!add_string(module, list, file->bytes + name.start, td_min(name.count, LONGEST_NAME), err))
      return false;
  }
  return list;
}

/* A module without a sound @main is left for the verifier to explain. */
static bool annotate_main(flatbuffer *file, size_t root, td_module *module, td_error *err) {
  const td_block *top = td_top_level(module);
  for (size_t i = 0; i < top->ops.count; i++) {
    td_op *op = top->ops.items[i];
    const td_attr *type = td_op_attr(op, "function_type");
    if (td_is_function(op) && strcmp(td_op_attr(op, "sym_name")->text, "main") == 0 && type &&
        type->kind == TD_ATTR_TYPE)
      return add_platforms(file, root, module, op, err) &&
             add_paths(file, root, module, op, type->type, err);
  }
  return true;
}

bool td_is_jax_export(const void *bytes, size_t size) {
  flatbuffer file = {.bytes = bytes, .size = size};
  size_t root = load(&file, 0, 4), version = get_number(&file, root, VERSION, 2);
  /* The root comes first, so the high bytes of its offset are zeros, which text never has. */
  return root <= UINT8_MAX && version && version <= HIGHEST_PLAUSIBLE_VERSION &&
         find_field(&file, root, MODULE) && !file.is_damaged;
}

static bool refuse_damaged(td_error *err) {
  return td_fail(err, TD_INVALID, "this JAX export is cut short or damaged");
}

bool td_read_jax_export(td_module *module, const void *bytes, size_t size, td_error *err) {
  flatbuffer file = {.bytes = bytes, .size = size};
  size_t root = load(&file, 0, 4);
  flat_vector code = get_vector(&file, root, MODULE, 1);
  if (file.is_damaged || !td_is_mlir_bytecode(file.bytes + code.start, code.count))
    return refuse_damaged(err);

  /* FlatBuffers are written back to front, so the function's name, which is written first, ends the
   * file. Reading its last byte therefore finds any file that is cut short. */
  flat_vector name = get_vector(&file, root, FUNCTION_NAME, 1);
  load(&file, td_round_up(name.start + name.count + 1, 4) - 1, 1);
  return td_read_mlir_bytecode(module, td_known_encodings, file.bytes + code.start, code.count,
                               err) &&
         annotate_main(&file, root, module, err) && (!file.is_damaged || refuse_damaged(err));
}
