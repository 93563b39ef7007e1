/* same_tree A B [A B]...: exits with 0 if the files of each pair read to the same op tree. */
#include "engine/base/error.h"
#include "engine/dialects/module.h"
#include "engine/formats/file.h"
#include "tests/support/trees.h"

static bool read_module(const char *path, td_module *module, td_error *err) {
  td_bytes bytes = {0};
  bool ok = td_file_read(path, SIZE_MAX, &bytes, err) &&
            td_read_module(module, bytes.data, bytes.size, NULL, err);
  td_bytes_free(&bytes);
  return ok;
}

static bool check_pair(const char *first, const char *second) {
  td_module a = {0}, b = {0};
  td_error err;
  bool ok =
      read_module(first, &a, &err) && read_module(second, &b, &err) && same_tree(&a, &b, &err);
  if (!ok) {
    td_error_in_file(&err, first);
    printf("%s (against %s)\n", err.message, second);
  }
  td_arena_free(&a.arena);
  td_arena_free(&b.arena);
  return ok;
}

int main(int argc, char **argv) {
  int pairs = (argc - 1) / 2, passed = 0;
  for (int i = 0; i < pairs; i++)
    passed += check_pair(argv[2 * i + 1], argv[2 * i + 2]);
  printf("%d of %d pairs read to the same tree\n", passed, pairs);
  return pairs == 0 || passed < pairs || argc % 2 == 0;
}
