#include "server/classify.h"

#include <math.h>
#include <stdlib.h>

#include "engine/base/error.h"
#include "engine/formats/elements.h"

typedef struct {
  long double value;
  size_t index;
} candidate;

/* Larger values go first, then lower indices. NaN goes last. */
static bool goes_before(const candidate *a, const candidate *b) {
  if (!isnan(a->value) != !isnan(b->value))
    return isnan(b->value);
  return a->value > b->value || (!(a->value < b->value) && a->index < b->index);
}

static int compare_candidates(const void *a, const void *b) {
  return goes_before(b, a) - goes_before(a, b);
}

/* Leaves the best of a row at the front of pool, which has room for twice that many. Whenever it
 * fills, it is sorted and halved, and the worst that is left becomes the bar for the rest. */
static void select_best(const td_tensor *scores, size_t start, size_t length, size_t classes,
                        candidate *pool) {
  size_t count = 0;
  bool has_bar = false;
  for (size_t index = 0; index < length; index++) {
    candidate next = {td_tensor_number(scores, start + index), index};
    if (!has_bar || goes_before(&next, &pool[classes - 1]))
      pool[count++] = next;
    if (count == 2 * classes || index + 1 == length) {
      qsort(pool, count, sizeof *pool, compare_candidates);
      count = classes;
      has_bar = true;
    }
  }
}

static const char *describe(const candidate *best, td_dtype dtype, const td_string_list *labels,
                            td_arena *arena, td_error *err) {
  const char *label = best->index < labels->count ? labels->items[best->index] : "";
  td_byte_buffer text = {.err = err};
  td_byte_buffer_printf(&text, "%.*Lf:%zu%s%s", td_dtype_is(dtype, TD_FLOAT) ? 6 : 0, best->value,
                        best->index, *label ? ":" : "", label);
  const char *copy = text.failed ? NULL : td_arena_copy(arena, text.data, text.size, err);
  td_byte_buffer_free(&text);
  return copy;
}

bool td_classify(const td_tensor *scores, bool batched, size_t classes,
                 const td_string_list *labels, td_arena *arena, td_named_tensor *result,
                 td_error *err) {
  td_dtype dtype = scores->type.dtype;
  if (!td_dtype_is(dtype, TD_INTEGER | TD_FLOAT))
    return td_fail(err, TD_INVALID, "classification needs integers or floats, not %s",
                   td_dtype_name(dtype));
  size_t rows = batched ? (size_t)scores->type.dims[0] : 1;
  size_t length = rows ? td_type_elements(&scores->type) / rows : 0;
  classes = td_min(classes, length);
  result->tensor.type = (td_type){dtype, 1 + batched, {(int64_t)rows}};
  result->tensor.type.dims[batched] = (int64_t)classes;
  result->texts = TD_NEW(arena, const char *, rows *classes, err);
  candidate *pool = TD_NEW(arena, candidate, 2 * classes, err);
  if (!result->texts || !pool)
    return false;
  const char **text = result->texts;
  for (size_t row = 0; row < rows && classes > 0; row++) {
    select_best(scores, row * length, length, classes, pool);
    for (size_t i = 0; i < classes; i++, text++) {
      *text = describe(&pool[i], dtype, labels, arena, err);
      if (!*text)
        return false;
    }
  }
  return true;
}
