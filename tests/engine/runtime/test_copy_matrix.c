/* Copies of strided matrices against the plain loop, between buffers that have no byte to spare. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "engine/runtime/steps/block.h"
#include "tests/support/seeded.h"

typedef struct {
  ptrdiff_t row, column;
} strides;

static size_t draw_size(uint64_t *seed) {
  static const size_t sizes[] = {1, 2, 2, 3, 3, 4, 4, 5, 8, 11, 16, 17, 40, 67};
  return sizes[next_random(seed) % TD_COUNT_OF(sizes)];
}

/* By rows or by columns, with gaps or without; a source may also repeat or run backwards. */
static strides draw_strides(size_t rows, size_t columns, bool is_source, uint64_t *seed) {
  bool by_rows = next_random(seed) % 3;
  ptrdiff_t inner = next_random(seed) % 4 ? 1 : (ptrdiff_t)(2 + next_random(seed) % 4);
  ptrdiff_t outer = inner * (ptrdiff_t)(by_rows ? columns : rows);
  outer += next_random(seed) % 3 ? 0 : (ptrdiff_t)(next_random(seed) % 5);
  static const int factors[] = {1, 1, 1, 1, 0, 0, -1};
  if (is_source) {
    outer *= factors[next_random(seed) % TD_COUNT_OF(factors)];
    inner *= factors[next_random(seed) % TD_COUNT_OF(factors)];
  }
  if (is_source && inner == 0 && outer > 0)
    outer = 1;
  return by_rows ? (strides){outer, inner} : (strides){inner, outer};
}

typedef struct {
  char *bytes, *first;
  size_t size;
} matrix;

static matrix make_matrix(const td_matrix_copy *copy, strides by, uint64_t seed) {
  ptrdiff_t down = (ptrdiff_t)(copy->rows - 1) * by.row;
  ptrdiff_t across = (ptrdiff_t)(copy->columns - 1) * by.column;
  matrix m = {.size = (size_t)(labs(down) + labs(across) + 1) * copy->element_size};
  m.bytes = malloc(m.size);
  assert_non_null(m.bytes);
  for (size_t i = 0; i < m.size; i++)
    m.bytes[i] = (char)next_random(&seed);
  m.first = m.bytes + (size_t)(labs(down) - down + labs(across) - across) / 2 * copy->element_size;
  return m;
}

static void check_one(const td_kernels *kernels, uint64_t *seed) {
  size_t rows = next_random(seed) % 50 ? draw_size(seed) : 1100, columns = draw_size(seed);
  strides to = draw_strides(rows, columns, false, seed),
          from = draw_strides(rows, columns, true, seed);
  ptrdiff_t size = 1 << next_random(seed) % 5;
  td_matrix_copy copy = {rows, columns, (size_t)size, to.row, to.column, from.row, from.column};
  matrix source = make_matrix(&copy, from, 1);
  matrix actual = make_matrix(&copy, to, 2), expected = make_matrix(&copy, to, 2);
  for (ptrdiff_t row = 0; row < (ptrdiff_t)rows; row++)
    for (ptrdiff_t column = 0; column < (ptrdiff_t)columns; column++)
      memcpy(expected.first + (row * to.row + column * to.column) * size,
             source.first + (row * from.row + column * from.column) * size, (size_t)size);
  td_copy_matrix(kernels, &copy, actual.first, source.first);
  assert_memory_equal(actual.bytes, expected.bytes, actual.size);
  free(source.bytes);
  free(actual.bytes);
  free(expected.bytes);
}

static void any_strides_copy_as_the_plain_loop_does(void **state) {
  (void)state;
  uint64_t seed = 1;
  for (size_t set = 0; td_usable_kernels(set); set++)
    for (int i = 0; i < 4000; i++)
      check_one(td_usable_kernels(set), &seed);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(any_strides_copy_as_the_plain_loop_does)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
