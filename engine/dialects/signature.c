/* The inputs and outputs of the entry point, and their names. */
#include <stdio.h>
#include <string.h>

#include "engine/dialects/foreign.h"
#include "engine/dialects/jax_export.h"
#include "engine/dialects/length.h"
#include "engine/dialects/lowering.h"
#include "engine/dialects/registry.h"

typedef TD_LIST(td_tensor_info) tensor_list;

/* The text of one attribute of an argument or result. list is "arg_attrs" or "res_attrs". */
static const char *annotation(const td_op *function, const char *list, size_t index,
                              const char *name) {
  const td_attr *all = td_op_attr(function, list);
  if (!all || all->kind != TD_ATTR_LIST || index >= all->list.count)
    return NULL;
  const td_attr *own = all->list.items[index];
  return own->kind == TD_ATTR_DICTIONARY ? td_attr_text(td_find_field(&own->fields, name)) : NULL;
}

static const td_values *arguments_of(const td_op *function) {
  return &function->regions.items[0].blocks.items[0]->arguments;
}

static const char *own_argument_name(const td_op *function, size_t index) {
  const char *name = annotation(function, "arg_attrs", index, "hbir.name");
  name = name ? name : annotation(function, "arg_attrs", index, "jax.arg_info");
  return name ? name : td_attr_text(arguments_of(function)->items[index]->loc);
}

/* With symbolic shapes, JAX wraps the user's function in a nameless @main. The wrapped function
 * takes the dimension variables, and then the same arguments. */
static const td_op *find_wrapped(const td_mlir_program *program) {
  static const char name[] = "_wrapped_jax_export_main";
  const td_op *wrapped = td_table_get(&program->symbols, name, strlen(name));
  td_error ignored;
  bool fits = wrapped && strcmp(program->base.signature.entry, "main") == 0 &&
              td_is_function(wrapped) && td_check_function(wrapped, &ignored) &&
              arguments_of(wrapped)->count >= arguments_of(program->entry)->count;
  return fits ? wrapped : NULL;
}

/* The place of one of count values in a serialised JAX export's tree. That is the last resort: the
 * tree does not know what the function's parameters are called. */
static const char *tree_path(const td_op *function, const char *list, size_t index, size_t count) {
  const td_attr *paths = td_op_attr(function, list);
  if (!paths || paths->kind != TD_ATTR_LIST || count - index > paths->list.count)
    return NULL;
  return td_attr_text(paths->list.items[paths->list.count - (count - index)]);
}

static const char *argument_name(const td_op *function, const td_op *wrapped, size_t index) {
  size_t count = arguments_of(function)->count;
  const char *name = own_argument_name(function, index);
  if (!name && wrapped)
    name = own_argument_name(wrapped, arguments_of(wrapped)->count - count + index);
  return name ? name : tree_path(function, TD_JAX_INPUT_PATHS, index, count);
}

static const char *result_name(const td_op *function, size_t index) {
  const char *name = annotation(function, "res_attrs", index, "hbir.name");
  name = name ? name : annotation(function, "res_attrs", index, "jax.result_info");
  size_t count = td_function_type(function)->results.count;
  return name ? name : tree_path(function, TD_JAX_OUTPUT_PATHS, index, count);
}

/* Turns params['dense'][0].kernel into params.dense.0.kernel. A name with a control character in
 * it becomes empty. */
static const char *dotted_path(td_arena *arena, const char *raw, td_error *err) {
  char *path = td_arena_alloc(arena, strlen(raw) + 1, 1, err);
  if (!path)
    return NULL;
  char *end = path;
  for (const char *at = raw + (raw[0] == '.'); *at; at++) {
    if ((unsigned char)*at < ' ' || *at == '\x7f')
      return "";
    bool is_quote = *at == '\'' || *at == '"';
    if (*at == '[' && end > path)
      *end++ = '.';
    else if (*at != '[' && *at != ']' &&
             !(is_quote && (at[1] == ']' || (at > raw && at[-1] == '['))))
      *end++ = *at;
  }
  return path;
}

/* Tuples are flattened, and tokens left out. */
static bool add_tensors(td_mlir_program *program, tensor_list *tensors, const td_ir_type *type,
                        const char *raw_name, td_error *err) {
  td_location location = program->entry->location;
  if (type->kind == TD_IR_TOKEN)
    return true;
  if (type->kind == TD_IR_TUPLE) {
    for (size_t i = 0; i < type->members.count; i++)
      if (!add_tensors(program, tensors, type->members.items[i], NULL, err))
        return false;
    return true;
  }
  if (type->kind != TD_IR_TENSOR && type->kind != TD_IR_SCALAR) {
    td_short_text text = td_ir_type_text(type);
    td_fail_at(err, TD_UNSUPPORTED, location, "@%.100s: unsupported type %s",
               program->base.signature.entry, text.text);
    td_explain_foreign_name(text.text, err);
    return false;
  }
  if (tensors->count >= program->max_ops) {
    td_fail_over(err, TD_SETTING_MAX_OPS, TD_LIMIT, "more than %zu inputs or outputs",
                 program->max_ops);
    err->location = location;
    return false;
  }
  td_arena *arena = &program->module.arena;
  td_tensor_info info = {raw_name ? dotted_path(arena, raw_name, err) : "", raw_name,
                         td_open_shape(type)};
  return info.name && TD_PUSH(arena, tensors, info, err) &&
         TD_PUSH(arena, &program->declared, type->shape, err);
}

/* Notes that a tensor wants a name. The table maps the name to that tensor. Once two tensors want
 * it, it maps to the table's own address, which is no tensor's. */
static bool claim(td_table *claims, td_arena *arena, const char *name, td_tensor_info *claimant,
                  td_error *err) {
  void *earlier = td_table_get(claims, name, strlen(name));
  void *holder = earlier && earlier != claimant ? (void *)claims : claimant;
  return td_table_put(claims, arena, name, strlen(name), holder, err);
}

/* A tensor takes its numbered name if its own is empty, repeated, or another's numbered one. */
static bool make_names_unique(td_arena *arena, tensor_list *tensors, const char *stem,
                              td_error *err) {
  td_table claims = {0};
  const char **numbered = TD_NEW(arena, const char *, tensors->count, err);
  if (!numbered)
    return false;
  for (size_t i = 0; i < tensors->count; i++) {
    td_tensor_info *tensor = &tensors->items[i];
    char name[48];
    int length = snprintf(name, sizeof name, "%s%zu", stem, i);
    numbered[i] = td_arena_copy(arena, name, (size_t)length, err);
    if (!numbered[i] || !claim(&claims, arena, numbered[i], tensor, err) ||
        !claim(&claims, arena, tensor->name, tensor, err))
      return false;
  }
  for (size_t i = 0; i < tensors->count; i++) {
    td_tensor_info *tensor = &tensors->items[i];
    if (!*tensor->name || td_table_get(&claims, tensor->name, strlen(tensor->name)) != tensor)
      tensor->name = numbered[i];
  }
  return true;
}

static bool takes_platform(const td_op *entry) {
  const char *constant = annotation(entry, "arg_attrs", 0, "jax.global_constant");
  const td_ir_types *inputs = &td_function_type(entry)->members;
  return constant && strcmp(constant, "_platform_index") == 0 && inputs->count &&
         inputs->items[0]->kind == TD_IR_TENSOR && inputs->items[0]->shape.rank == 0;
}

bool td_describe_entry(td_mlir_program *program, td_error *err) {
  const td_op *entry = program->entry;
  const td_ir_type *type = td_function_type(entry);
  const td_dialect *dialect = td_dialect_of(&program->module.top);
  td_signature *signature = &program->base.signature;
  td_arena *arena = &program->module.arena;
  signature->entry = td_attr_text(td_op_attr(entry, "sym_name"));
  signature->dialect = dialect->name;
  program->takes_platform = takes_platform(entry);

  const td_op *wrapped = find_wrapped(program);
  tensor_list inputs = {0}, outputs = {0};
  for (size_t i = program->takes_platform; i < type->members.count; i++)
    if (!add_tensors(program, &inputs, type->members.items[i], argument_name(entry, wrapped, i),
                     err))
      return false;
  for (size_t i = 0; i < type->results.count; i++)
    if (!add_tensors(program, &outputs, type->results.items[i], result_name(entry, i), err))
      return false;

  signature->inputs = inputs.items;
  signature->input_count = inputs.count;
  signature->outputs = outputs.items;
  signature->output_count = outputs.count;
  program->base.input_is_size = TD_NEW(arena, bool, inputs.count, err);
  return program->base.input_is_size &&
         make_names_unique(arena, &inputs, dialect->unnamed_input, err) &&
         make_names_unique(arena, &outputs, dialect->unnamed_output, err);
}
