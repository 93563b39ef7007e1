#include "server/calls/classify.h"

#include <math.h>
#include <stdlib.h>

#include "engine/base/error.h"
#include "engine/formats/elements.h"

typedef struct {
  long double value;
  size_t index;
} class_score;

/* Larger values go first, then lower indices. NaN goes last. */
static bool goes_before(const class_score *a, const class_score *b) {
  bool a_is_nan = isnan(a->value);
  bool b_is_nan = isnan(b->value);
  if (a_is_nan != b_is_nan)
    return b_is_nan;
  if (a_is_nan || a->value == b->value)
    return a->index < b->index;
  return a->value > b->value;
}

static int compare_scores(const void *a, const void *b) {
  return goes_before(b, a) - goes_before(a, b);
}

/* Leaves the best of a row at the front of pool, which has room for twice that many. Whenever it
 * fills, it is sorted and halved, and the worst that is left becomes the threshold for the rest. */
static void select_best(const td_tensor *scores, size_t start, size_t length, size_t classes,
                        class_score *pool) {
  size_t count = 0;
  bool has_threshold = false;
  for (size_t index = 0; index < length; index++) {
    class_score next = {td_tensor_number(scores, start + index), index};
    if (!has_threshold || goes_before(&next, &pool[classes - 1]))
      pool[count++] = next;
    if (count == 2 * classes || index + 1 == length) {
      qsort(pool, count, sizeof *pool, compare_scores);
      count = classes;
      has_threshold = true;
    }
  }
}

static const char *describe(const class_score *best, td_dtype dtype, const td_string_list *labels,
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
  result->tensor.type = batched ? (td_type){dtype, 2, {(int64_t)rows, (int64_t)classes}}
                                : (td_type){dtype, 1, {(int64_t)classes}};
  size_t text_count = rows * classes;
  result->texts = TD_NEW(arena, const char *, text_count, err);
  class_score *pool = TD_NEW(arena, class_score, 2 * classes, err);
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
