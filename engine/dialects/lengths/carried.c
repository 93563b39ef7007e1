#include "engine/dialects/lengths/carried.h"

#include "engine/dialects/lowering.h"
#include "engine/dialects/nest.h"

/* A loop's body is lowered again each time that it turns out to need more room. */
enum { MOST_ATTEMPTS = 6 };

/* How one value is carried. */
typedef struct {
  const td_ir_type *declared; /* NULL for a loop's own value */
  td_type capacity;
  uint32_t varying; /* a bit for each axis whose length is carried too */
  td_node *fixed;   /* the value, if it never changes */
} layout;

typedef struct {
  layout *values;
  size_t count;
} layouts;

/* ---- Layouts --------------------------------------------------------------------------------- */

/* Makes room for a value. Returns whether that changed anything. */
static bool widen(layout *own, td_node *value) {
  td_padded x = td_unbundle(value);
  if (!own->declared || own->fixed || value->type.rank != own->capacity.rank)
    return false;
  td_type open = td_open_shape(own->declared);
  bool has_changed = false;
  for (int axis = 0; axis < open.rank && axis < own->capacity.rank; axis++) {
    int64_t size = value->type.dims[axis], *capacity = &own->capacity.dims[axis];
    bool fits =
        own->varying >> axis & 1 ? size <= *capacity : size == *capacity && !x.lengths[axis];
    if (fits || open.dims[axis] != TD_DYNAMIC)
      continue;
    int64_t bound = td_declared_bound(own->declared, axis);
    has_changed |= !(own->varying >> axis & 1) || *capacity < bound;
    own->varying |= 1U << axis;
    if (size > *capacity)
      *capacity = bound == TD_UNBOUNDED ? size : bound;
  }
  return has_changed;
}

static bool widen_all(const layouts *all, td_node *const *values) {
  bool has_changed = false;
  for (size_t i = 0; i < all->count; i++)
    has_changed |= widen(&all->values[i], values[i]);
  return has_changed;
}

/* The last of the values are the site's results. */
static bool lay_out(td_site *site, td_node *const *values, size_t count, const bool *changes,
                    layouts *all) {
  td_ir_types leaves;
  *all = (layouts){TD_SITE_NEW(site, layout, count), count};
  if (!all->values || !td_check_values(site->graph, values, count) ||
      !td_list_leaves(site, &site->op->results, &leaves))
    return false;
  if (count < leaves.count)
    return td_invalid(site, "gives %zu results, but declares %zu", count, leaves.count);
  for (size_t i = 0, own = count - leaves.count; i < count; i++)
    all->values[i] = (layout){.declared = i < own ? NULL : leaves.items[i - own],
                              .capacity = values[i]->type,
                              .fixed = changes && !changes[i] ? values[i] : NULL};
  widen_all(all, values);
  return true;
}

/* Lists what is carried: each tensor at its capacity, followed by its lengths. */
static td_nodes flatten(td_site *site, const layouts *all, td_node *const *values) {
  td_graph *graph = site->graph;
  size_t most = all->count;
  for (size_t i = 0; i < all->count; i++)
    most += (size_t)__builtin_popcount(all->values[i].varying);
  td_nodes flat = {.items = TD_SITE_NEW(site, td_node *, most)};
  for (size_t i = 0; flat.items && i < all->count; i++) {
    const layout *own = &all->values[i];
    if (own->fixed)
      continue;
    td_padded x = td_unbundle(values[i]);
    td_node **tensor = &flat.items[flat.count++];
    for (int axis = 0; axis < own->capacity.rank && axis < values[i]->type.rank; axis++) {
      td_size size = {.capacity = own->capacity.dims[axis]}, given = td_size_along(&x, axis);
      if (own->varying >> axis & 1) {
        size.length = flat.items[flat.count++] = td_size_value(graph, given);
        if (given.capacity > size.capacity)
          td_assert_sizes(site, size.length, TD_OP_LE, td_build_index(graph, size.capacity),
                          "a size of {0} is over its bound of {1}");
        td_padded_resize(graph, &x, axis, size);
      } else if (given.length) {
        td_padded_resize(graph, &x, axis, td_same_size(site, given, size));
      }
    }
    *tensor = x.node;
  }
  return flat;
}

/* The inverse, from nodes of the types that flatten gave. */
static td_node **unflatten(td_site *site, const layouts *all, td_node *const *flat) {
  td_node **values = TD_SITE_NEW(site, td_node *, all->count);
  for (size_t i = 0; i < all->count && td_site_ok(site); i++) {
    const layout *own = &all->values[i];
    td_padded x = own->fixed ? td_unbundle(own->fixed) : (td_padded){.node = *flat++};
    for (uint32_t axes = own->varying; axes; axes &= axes - 1) {
      int axis = __builtin_ctz(axes);
      x.lengths[axis] = *flat++;
      td_note_range(site, x.lengths[axis], (td_range){0, (double)own->capacity.dims[axis]});
    }
    values[i] = td_bundle(site, &x);
  }
  return td_site_ok(site) ? values : NULL;
}

static void add_results(td_site *site, td_graph *body, const layouts *all, td_node *const *values) {
  td_site inner = td_site_within(site, body, site->nest);
  td_nodes flat = flatten(&inner, all, values);
  for (size_t i = 0; i < flat.count; i++)
    td_graph_add_result(body, flat.items[i]);
}

static bool give_results(td_site *site, const layouts *all, td_node *node) {
  td_node **flat = node ? TD_SITE_NEW(site, td_node *, node->result_count) : NULL;
  for (size_t i = 0; flat && i < node->result_count; i++)
    flat[i] = td_build_result(site->graph, node, i);
  td_node **values = flat ? unflatten(site, all, flat) : NULL;
  return values && td_give_list(site, values + all->count - site->result_count, site->result_count);
}

/* ---- Branches -------------------------------------------------------------------------------- */

bool td_give_case(td_site *site, td_node *index, td_graph *const *branches, td_node **const *values,
                  size_t count) {
  layouts all;
  if (!lay_out(site, values[0], site->result_count, NULL, &all))
    return false;
  for (size_t i = 1; i < count; i++)
    widen_all(&all, values[i]);
  for (size_t i = 0; i < count; i++)
    add_results(site, branches[i], &all, values[i]);
  return give_results(site, &all, td_build_case(site->graph, index, branches, count));
}

/* ---- Loops ----------------------------------------------------------------------------------- */

/* Starts a body that takes the state. Returns the state as the body sees it. */
static td_node **enter_body(td_site *site, const layouts *all, const td_nodes *first,
                            td_site *inner) {
  *inner = td_site_within(site, td_build_body(site->graph), site->nest);
  td_node **parameters = TD_SITE_NEW(site, td_node *, first->count);
  for (size_t i = 0; i < first->count && td_site_ok(site); i++)
    parameters[i] = td_build_parameter(inner->graph, &first->items[i]->type);
  return td_site_ok(site) ? unflatten(inner, all, parameters) : NULL;
}

bool td_give_loop(td_site *site, const td_loop *loop) {
  layouts all;
  td_node **next = TD_SITE_NEW(site, td_node *, loop->count);
  if (!next || !lay_out(site, loop->first, loop->count, loop->changes, &all))
    return false;
  for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
    td_nodes first = flatten(site, &all, loop->first);
    td_site condition, body;
    td_node **state = enter_body(site, &all, &first, &condition);
    if (!state)
      return false;
    td_graph_add_result(condition.graph, loop->test(&condition, state, loop->context));
    state = enter_body(site, &all, &first, &body);
    if (!state || !loop->step(&body, state, next, loop->context) ||
        !td_check_values(site->graph, next, loop->count))
      return false;
    if (widen_all(&all, next))
      continue;
    add_results(site, body.graph, &all, next);
    return give_results(
        site, &all,
        td_build_while(site->graph, first.items, first.count, condition.graph, body.graph));
  }
  return td_unsupported(site, "a size grows as the loop goes round, and nothing bounds it");
}
