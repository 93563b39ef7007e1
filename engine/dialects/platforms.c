/* Choosing the platform of an export for several, which takes its index as the first argument.
 *
 * A serialised JAX export lists the platforms. Text and bytecode do not, so the program is followed
 * for each index in turn, to see which libraries it calls and to take a fingerprint of what it
 * computes. The indices that may be the CPU's must all have the same fingerprint.
 */
#include <stdio.h>
#include <string.h>

#include "engine/base/deadline.h"
#include "engine/dialects/jax_export.h"
#include "engine/dialects/lowering.h"

enum { MAX_PLATFORMS = 16, STEPS_PER_CLOCK_CHECK = 1024 };

/* ---- What ops tell about their platform ------------------------------------------------------ */

/* The beginnings of custom calls' targets. */
static const char *const cpu_targets[] = {"lapack_", "blas_", "xla_ffi_python_cpu",
                                          "xla_python_cpu", NULL};
static const char *const accelerator_targets[] = {"cu_",
                                                  "cublas",
                                                  "cuda_",
                                                  "cudnn",
                                                  "cusolver",
                                                  "cusparse",
                                                  "hip_",
                                                  "hipblas",
                                                  "hipsolver",
                                                  "hipsparse",
                                                  "__cudnn",
                                                  "__gpu$",
                                                  "mosaic_gpu",
                                                  "triton_",
                                                  "tpu_custom_call",
                                                  "xla_ffi_python_gpu",
                                                  "xla_python_gpu",
                                                  NULL};

/* The primitives that JAX spells differently for each platform, with the same meaning. A user's own
 * primitive need not have one meaning. */
static const char *const primitives_with_variants[] = {"approx_top_k",
                                                       "cholesky",
                                                       "cholesky_update",
                                                       "conv_general_dilated",
                                                       "cumlogsumexp",
                                                       "cummax",
                                                       "cummin",
                                                       "cumprod",
                                                       "cumsum",
                                                       "dot_general",
                                                       "empty",
                                                       "lu_pivots_to_permutation",
                                                       "ragged_dot",
                                                       "ragged_dot_general",
                                                       "random_gamma",
                                                       "scatter-add",
                                                       "scatter-sub",
                                                       "select_and_gather_add",
                                                       "select_and_scatter_add",
                                                       "symmetric_product",
                                                       "threefry2x32",
                                                       "triangular_solve",
                                                       "tridiagonal_solve"};

/* JAX names an op's location after its scopes and its primitive, as in "jit(f)/dot_general". A
 * colon or the primitive's parameters may follow. */
static bool picks_variant(const td_op *op) {
  const char *path = td_attr_text(op->loc);
  if (!path)
    return false;
  const char *slash = strrchr(path, '/');
  const char *start = slash ? slash + 1 : path;
  td_source_span primitive = {start, strcspn(start, ":[")};
  for (size_t i = 0; i < TD_COUNT_OF(primitives_with_variants); i++)
    if (td_span_is(primitive, primitives_with_variants[i]))
      return true;
  return false;
}

static bool starts_with_any(const char *name, const char *const *beginnings) {
  for (; name && *beginnings; beginnings++)
    if (strncmp(name, *beginnings, strlen(*beginnings)) == 0)
      return true;
  return false;
}

/* ---- Following the program for one index ----------------------------------------------------- */

typedef struct {
  td_fingerprint fingerprint;
  bool is_known; /* it is a scalar integer constant */
  int64_t integer;
  int hops; /* 1 for the platform's index, 2 for what a case on that gives, and so on; else 0 */
} value_fact;

typedef struct {
  td_fingerprint fingerprint; /* of the ops without results, and at the end of the outputs too */
  bool calls_cpu, calls_accelerator;
} platform_findings;

typedef struct {
  const td_mlir_program *program;
  value_fact *facts; /* by the value's id */
  platform_findings found;
  size_t platform_count; /* the most branches of a case on the index itself */
  size_t steps, depth;
  td_deadline deadline;
  td_error *err;
} platform_walk;

static bool take_step(platform_walk *walk) {
  return ++walk->steps % STEPS_PER_CLOCK_CHECK != 0 || !td_has_passed(&walk->deadline) ||
         td_fail_over(walk->err, TD_SETTING_COMPILE_TIMEOUT, TD_TIMEOUT, "compiling took too long");
}

/* Aliases can nest attributes deeper than the text does. The caller decrements the depth. */
static bool descend(platform_walk *walk, const char *what) {
  size_t limit = walk->program->module.max_nesting;
  return ++walk->depth <= limit || td_fail_over(walk->err, TD_SETTING_MAX_NESTING, TD_LIMIT,
                                                "%s are nested more than %zu deep", what, limit);
}

static void add_part(td_fingerprint *whole, td_fingerprint part) {
  td_fingerprint_add(whole, part.low);
  td_fingerprint_add(whole, part.high);
}

static void add_text(td_fingerprint *whole, const char *text) {
  td_fingerprint_add_bytes(whole, text ? text : "", text ? strlen(text) : 0);
}

static void add_values(const platform_walk *walk, td_fingerprint *whole, const td_values *values) {
  td_fingerprint_add(whole, values->count);
  for (size_t i = 0; i < values->count; i++)
    add_part(whole, walk->facts[values->items[i]->id].fingerprint);
}

static void add_elements(td_fingerprint *whole, const td_attr *attr) {
  const td_type *type = &attr->type->shape;
  if (attr->dense.weight)
    td_fingerprint_add(whole, td_weight_id(attr->dense.weight));
  else if (attr->dense.small)
    td_fingerprint_add_bytes(whole, attr->dense.small,
                             attr->dense.is_splat ? td_dtype_size(type->dtype)
                                                  : td_type_bytes(type));
}

static bool add_attribute(platform_walk *walk, td_fingerprint *whole, const td_attr *attr) {
  bool ok = descend(walk, "calls, regions and attributes") && take_step(walk);
  td_fingerprint_add(whole, attr->kind);
  add_text(whole, td_attr_text(attr));
  if (attr->type)
    add_part(whole, attr->type->fingerprint);
  if (attr->kind == TD_ATTR_INTEGER || attr->kind == TD_ATTR_FLOAT)
    td_fingerprint_add(whole, (uint64_t)attr->integer); /* or the float's bits */
  if (attr->kind == TD_ATTR_DENSE)
    add_elements(whole, attr);
  if (attr->kind == TD_ATTR_AFFINE_MAP || attr->kind == TD_ATTR_OPAQUE)
    td_fingerprint_add(whole, (uintptr_t)attr);
  for (size_t i = 0; ok && attr->kind == TD_ATTR_LIST && i < attr->list.count; i++)
    ok = add_attribute(walk, whole, attr->list.items[i]);
  for (size_t i = 0; ok && attr->kind == TD_ATTR_DICTIONARY && i < attr->fields.count; i++) {
    add_text(whole, attr->fields.items[i].name);
    ok = add_attribute(walk, whole, attr->fields.items[i].value);
  }
  td_fingerprint_add(whole, UINT64_MAX); /* so that [[1], 2] is not [[1, 2]] */
  walk->depth--;
  return ok;
}

/* Notes that nothing is known of the values but where they come from. */
static void derive(platform_walk *walk, const td_values *values, td_fingerprint source) {
  for (size_t i = 0; i < values->count; i++) {
    value_fact *own = &walk->facts[values->items[i]->id];
    *own = (value_fact){.fingerprint = source};
    td_fingerprint_add(&own->fingerprint, i);
    add_part(&own->fingerprint, values->items[i]->type->fingerprint);
  }
}

static void copy_facts(platform_walk *walk, const td_values *to, const td_values *from) {
  for (size_t i = 0; i < to->count && i < from->count; i++)
    walk->facts[to->items[i]->id] = walk->facts[from->items[i]->id];
}

static bool follow_op(platform_walk *walk, const td_op *op);

static bool follow_block(platform_walk *walk, const td_block *block) {
  bool ok = descend(walk, "calls and regions");
  for (size_t i = 0; ok && i < block->ops.count; i++)
    ok = follow_op(walk, block->ops.items[i]);
  walk->depth--;
  return ok;
}

static const td_values *returned_by(const td_block *block) {
  static const td_values none;
  return block->ops.count ? &block->ops.items[block->ops.count - 1]->operands : &none;
}

/* The arguments of each block must have their facts, unless derives_arguments. */
static bool follow_region(platform_walk *walk, const td_region *region, bool derives_arguments,
                          td_fingerprint *whole) {
  for (size_t i = 0; i < region->blocks.count; i++) {
    const td_block *block = region->blocks.items[i];
    if (i > 0 || derives_arguments)
      derive(walk, &block->arguments, *whole);
    if (!follow_block(walk, block))
      return false;
    add_values(walk, whole, returned_by(block));
  }
  return true;
}

static void note_constant(platform_walk *walk, const td_op *op) {
  const td_attr *value = td_op_attr(op, "value");
  if (op->results.count != 1 || !value || value->kind != TD_ATTR_DENSE || !value->dense.small ||
      value->type->shape.rank != 0 || !td_dtype_is(value->type->shape.dtype, TD_INTEGER))
    return;
  value_fact *own = &walk->facts[op->results.items[0]->id];
  own->is_known = true;
  own->integer = td_load_integer(value->type->shape.dtype, value->dense.small);
}

static bool follow_plain_op(platform_walk *walk, const td_op *op, const char *name) {
  const td_op_def *def = op->definition;
  const char *target = td_attr_text(td_op_attr(op, "call_target_name"));
  walk->found.calls_cpu |= starts_with_any(target, cpu_targets);
  walk->found.calls_accelerator |= starts_with_any(target, accelerator_targets);

  td_fingerprint whole = {0};
  add_text(&whole, name);
  add_values(walk, &whole, &op->operands);
  if (!add_attribute(walk, &whole,
                     &(td_attr){.kind = TD_ATTR_DICTIONARY, .fields = op->attributes}))
    return false;
  for (size_t i = 0; i < op->regions.count; i++)
    if (!follow_region(walk, &op->regions.items[i], true, &whole))
      return false;
  for (size_t i = 0; i < op->successors.count; i++)
    td_fingerprint_add(&whole, op->successors.items[i]->index);
  derive(walk, &op->results, whole);
  if (!op->results.count && !(def && def->traits & TD_RETURNS))
    add_part(&walk->found.fingerprint, whole);
  if (strcmp(name, "stablehlo.constant") == 0)
    note_constant(walk, op);
  return true;
}

/* The one block of the function that a call or composite stands for, or NULL. */
static const td_block *find_callee(const platform_walk *walk, const td_op *op, const char *name) {
  bool is_call = strcmp(name, "func.call") == 0;
  if (!is_call && strcmp(name, "stablehlo.composite") != 0)
    return NULL;
  const char *symbol = td_attr_text(td_op_attr(op, is_call ? "callee" : "decomposition"));
  const td_op *callee =
      symbol ? td_table_get(&walk->program->symbols, symbol, strlen(symbol)) : NULL;
  if (!callee || callee->regions.count != 1 || callee->regions.items[0].blocks.count != 1)
    return NULL;
  return callee->regions.items[0].blocks.items[0];
}

static bool follow_in_place(platform_walk *walk, const td_op *op, const td_block *block) {
  copy_facts(walk, &block->arguments, &op->operands);
  if (!follow_block(walk, block))
    return false;
  copy_facts(walk, &op->results, returned_by(block));
  return true;
}

/* A case that picks one of JAX's spellings of a primitive counts as all of them together. */
static bool merge_variants(platform_walk *walk, const td_op *op) {
  platform_findings found = walk->found;
  td_fingerprint whole = {0};
  for (size_t i = 0; i < op->regions.count; i++)
    if (!follow_region(walk, &op->regions.items[i], true, &whole))
      return false;
  walk->found = found;
  derive(walk, &op->results, whole);
  return true;
}

/* JAX maps the platform's index to that of a primitive's spelling with one case, and picks that
 * spelling with another. lax.platform_dependent takes further hops. */
static bool follow_case(platform_walk *walk, const td_op *op, value_fact index) {
  size_t count = op->regions.count;
  const td_region *taken =
      &op->regions.items[(uint64_t)index.integer < count ? (size_t)index.integer : count - 1];
  if (taken->blocks.count != 1)
    return follow_plain_op(walk, op, "stablehlo.case");
  if (index.hops == 1)
    walk->platform_count = td_max(walk->platform_count, count);
  if (!follow_in_place(walk, op, taken->blocks.items[0]))
    return false;
  for (size_t i = 0; index.hops && i < op->results.count; i++)
    walk->facts[op->results.items[i]->id].hops = index.hops + 1;
  return index.hops != 2 || !picks_variant(op) || merge_variants(walk, op);
}

static bool follow_op(platform_walk *walk, const td_op *op) {
  const td_op_def *def = op->definition;
  const char *name = def ? def->name : op->name;
  if (!take_step(walk))
    return false;
  const td_block *callee = find_callee(walk, op, name);
  if (callee)
    return follow_in_place(walk, op, callee);
  value_fact first = op->operands.count ? walk->facts[op->operands.items[0]->id] : (value_fact){0};
  if (first.is_known && op->regions.count && strcmp(name, "stablehlo.case") == 0)
    return follow_case(walk, op, first);
  if (!follow_plain_op(walk, op, name))
    return false;
  /* With 64-bit types on, the index is an i64, and a case takes an i32. */
  if (first.hops && op->results.count == 1 && strcmp(name, "stablehlo.convert") == 0 &&
      op->results.items[0]->type->shape.dtype == TD_I32) {
    value_fact *own = &walk->facts[op->results.items[0]->id];
    *own = (value_fact){own->fingerprint, first.is_known, (int32_t)first.integer, first.hops};
  }
  return true;
}

static bool follow_entry(platform_walk *walk, size_t platform) {
  const td_region *body = walk->program->entry->regions.items;
  const td_values *arguments = &body->blocks.items[0]->arguments;
  walk->found = (platform_findings){0};
  derive(walk, arguments, (td_fingerprint){0});
  value_fact *index = &walk->facts[arguments->items[0]->id];
  *index = (value_fact){index->fingerprint, true, (int64_t)platform, 1};
  td_fingerprint_add(&index->fingerprint, platform);
  td_fingerprint outputs = {0};
  if (!follow_region(walk, body, false, &outputs))
    return false;
  add_part(&walk->found.fingerprint, outputs);
  return true;
}

static bool follow_each(const td_mlir_program *program, platform_findings *all, size_t *count,
                        td_error *err) {
  td_arena arena = {0};
  platform_walk walk = {.program = program,
                        .facts = TD_NEW(&arena, value_fact, program->module.value_count, err),
                        .platform_count = 2,
                        .deadline = {td_now_ns() + program->verify_timeout_ms * 1000000},
                        .err = err};
  bool ok = walk.facts;
  for (*count = 0; ok && *count < walk.platform_count; ++*count) {
    ok = follow_entry(&walk, *count) &&
         (walk.platform_count <= MAX_PLATFORMS ||
          td_fail(err, TD_LIMIT, "the program is for more than %d platforms", MAX_PLATFORMS));
    all[*count] = walk.found;
  }
  td_arena_free(&arena);
  return ok;
}

/* ---- Choosing -------------------------------------------------------------------------------- */

static int likeness_to_cpu(const platform_findings *found) {
  return found->calls_accelerator ? -1 : found->calls_cpu;
}

typedef struct {
  td_axes indices; /* those that may be the CPU's */
  bool differ, call_accelerator;
} cpu_candidates;

static bool find_candidates(const td_mlir_program *program, cpu_candidates *found, td_error *err) {
  _Static_assert((int)MAX_PLATFORMS <= (int)TD_MAX_RANK, "a td_axes holds the candidates");
  platform_findings all[MAX_PLATFORMS];
  size_t count;
  if (!follow_each(program, all, &count, err))
    return false;
  const platform_findings *best = all;
  for (size_t i = 1; i < count; i++)
    if (likeness_to_cpu(&all[i]) > likeness_to_cpu(best))
      best = &all[i];
  found->call_accelerator = best->calls_accelerator;
  for (size_t i = 0; i < count; i++) {
    if (likeness_to_cpu(&all[i]) < likeness_to_cpu(best))
      continue;
    found->differ |= !td_fingerprint_equal(all[i].fingerprint, best->fingerprint);
    td_push_axis(&found->indices, (int64_t)i);
  }
  return true;
}

/* Some candidates may use ops that we lack. The error is that of the first. */
static bool verify_any(td_mlir_program *program, const td_axes *indices, td_error *err) {
  program->platform = indices->at[0];
  if (td_verify_program(program, err))
    return true;
  bool may_try_others = err->status == TD_UNSUPPORTED || err->status == TD_INVALID;
  for (int64_t i = 1; may_try_others && i < indices->count; i++) {
    program->platform = indices->at[i];
    if (td_verify_program(program, &(td_error){0}))
      return true;
  }
  return false;
}

static bool verify_candidates(td_mlir_program *program, td_error *err) {
  cpu_candidates found = {0};
  if (!find_candidates(program, &found, err))
    return false;
  if (!found.differ)
    return verify_any(program, &found.indices, err);
  /* If none can run, the accelerator's call is the better reason. */
  if (found.call_accelerator && !verify_any(program, &found.indices, err))
    return false;
  return td_fail_at(err, TD_UNSUPPORTED, program->entry->location,
                    "this export is for several platforms that compute different things, and "
                    "does not say which is the CPU; export it with platforms=[\"cpu\"], or "
                    "save Exported.serialize() as model.jaxexport");
}

static bool choose_from_list(td_mlir_program *program, const td_attr *platforms, td_error *err) {
  td_short_text names = {0};
  for (size_t i = 0; i < platforms->list.count; i++) {
    const char *name = td_attr_text(platforms->list.items[i]);
    program->platform = (int64_t)i;
    if (name && strcmp(name, "cpu") == 0)
      return true;
    size_t used = strlen(names.text);
    snprintf(names.text + used, sizeof names.text - used, "%s%s", i ? ", " : "", name ? name : "?");
  }
  return td_fail(err, TD_UNSUPPORTED,
                 "this JAX export is for [%s], and not for the CPU; export it again with "
                 "jax.export.export(function, platforms=[\"cpu\"]), which works on any machine",
                 names.text);
}

bool td_verify_for_cpu(td_mlir_program *program, td_error *err) {
  const td_attr *platforms = td_op_attr(program->entry, TD_JAX_PLATFORMS);
  if (platforms && platforms->kind == TD_ATTR_LIST)
    return choose_from_list(program, platforms, err) && td_verify_program(program, err);
  return program->takes_platform ? verify_candidates(program, err)
                                 : td_verify_program(program, err);
}
