/* Products of few rows with a large matrix that is an input: they are right, and copy nothing. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "tests/support/plans.h"

typedef struct {
  td_dtype cache, sums;
  int64_t queries;
  int64_t heads, group; /* each head of the cache serves a group of the queries' heads */
  int64_t positions, width;
  bool heads_are_inner; /* the cache is [positions, heads, width] */
  bool is_scaled, is_appended_to;
  bool has_scales; /* one for each position of each head */
} decoder;

static const decoder decoders[] = {
    {TD_F32, TD_F32, 1, 3, 1, 301, .width = 40},
    {TD_F32, TD_F32, 7, 3, 1, 301, .width = 64, .heads_are_inner = true, .is_scaled = true},
    {TD_F32, TD_F32, 1, 1, 5, 1003, .width = 70, .is_appended_to = true},
    {TD_F32, TD_F32, 2, 2, 3, 301, .width = 128, .is_scaled = true, .is_appended_to = true},
    {TD_BF16, TD_BF16, 1, 2, 4, 501, .width = 128, .heads_are_inner = true, .is_appended_to = true},
    {TD_F16, TD_F16, 3, 4, 1, 203, .width = 80},
    {TD_BF16, TD_F32, 1, 2, 2, 301, .width = 64, .is_scaled = true, .is_appended_to = true},
    {TD_I8, TD_F32, 2, 3, 1, 301, .width = 100, .has_scales = true},
    {TD_U8, TD_F32, 1, 3, 1, 301, .width = 64, .heads_are_inner = true, .is_scaled = true},
    {TD_U8, TD_I32, 1, 1, 1, 301, .width = 301},
    /* These are large enough to be prefetched, or to have more rows than a thin product usually. */
    {TD_F32, TD_F32, 1, 9, 1, 461, .width = 64, .heads_are_inner = true},
    {TD_F32, TD_F32, 1, 1, 1, 523, .width = 531},
    {TD_F32, TD_F32, 3, 2, 3, 1733, .width = 128, .heads_are_inner = true},
};

/* A seed stands for a decoder, for one of its two products, and for the side that the cache is on.
 */
enum { OF_VALUES = 1, CACHE_ON_LEFT = 2, CASES = 4 };

static td_node *build_input(td_graph *graph, td_dtype dtype, int64_t a, int64_t b, int64_t c) {
  return td_build_parameter(graph, &(td_type){dtype, 3, {a, b, c}});
}

static td_node *build_entries(td_graph *graph, const decoder *d, int64_t positions) {
  return d->heads_are_inner ? build_input(graph, d->cache, positions, d->heads, d->width)
                            : build_input(graph, d->cache, d->heads, positions, d->width);
}

/* As [heads * group, positions, width]. */
static td_node *build_cache(td_graph *graph, const decoder *d) {
  td_node *cache = build_entries(graph, d, d->positions - d->is_appended_to);
  if (d->is_appended_to)
    cache = td_build_concatenate(graph, (td_node *[]){cache, build_entries(graph, d, 1)}, 2,
                                 d->heads_are_inner ? 0 : 1);
  if (d->heads_are_inner)
    cache = td_build_transpose(graph, cache, (int64_t[]){1, 0, 2});
  cache = td_build_broadcast(graph, cache, F32_TYPE(d->heads, d->group, d->positions, d->width),
                             (int64_t[]){0, 2, 3});
  cache = td_build_reshape(graph, cache, F32_TYPE(d->heads * d->group, d->positions, d->width));
  cache = td_build_convert(graph, cache, d->sums);
  if (d->has_scales) {
    td_node *scales = build_input(graph, TD_F32, d->heads * d->group, d->positions, 1);
    cache = td_build_binary(graph, TD_OP_MULTIPLY, cache,
                            td_build_broadcast(graph, scales, &cache->type, NULL));
  }
  return d->is_scaled ? td_build_with_number(graph, TD_OP_MULTIPLY, cache, 0.5) : cache;
}

static td_node *build_product(td_graph *graph, uint64_t *seed) {
  const decoder *d = &decoders[*seed / CASES];
  bool of_values = *seed & OF_VALUES;
  td_node *rows = build_input(graph, d->sums, d->heads * d->group, d->queries,
                              of_values ? d->positions : d->width);
  td_node *cache = build_cache(graph, d);
  td_axes heads = {1, {0}}, in_rows = {1, {2}}, in_cache = {1, {of_values ? 1 : 2}};
  if (*seed & CACHE_ON_LEFT)
    return td_build_dot(graph, cache, rows, &(td_dot_axes){heads, heads, in_cache, in_rows});
  return td_build_dot(graph, rows, cache, &(td_dot_axes){heads, heads, in_rows, in_cache});
}

static void a_cache_is_neither_packed_nor_copied(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < CASES * TD_COUNT_OF(decoders); seed++) {
    const decoder *d = &decoders[seed / CASES];
    plan_summary plan = check_against_reference(build_product, seed, 0);
    size_t cache_bytes = (size_t)(d->heads * d->positions * d->width) * td_dtype_size(d->cache);
    if (strstr(plan.kernels, "pack") || plan.arena_size >= cache_bytes)
      fail_msg("case %d takes %zu bytes in: %s", (int)seed, plan.arena_size, plan.kernels);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(a_cache_is_neither_packed_nor_copied)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
