#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/machine.h"

/* Each test lays out a cgroup file system in a folder of its own. */
static int enter_folder(void **state) {
  char folder[] = "/tmp/tensord-cgroup-XXXXXX";
  if (!mkdtemp(folder) || chdir(folder) != 0)
    return -1;
  *state = getcwd(NULL, 0);
  return *state ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
  (void)status, (void)kind, (void)walk;
  return remove(path);
}

static int remove_folder(void **state) {
  int status = nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  free(*state);
  return status;
}

static void put(const char *path, const char *text) {
  FILE *file = fopen(path, "w");
  assert_non_null(file);
  fputs(text, file);
  assert_int_equal(fclose(file), 0);
}

static void assert_limits(size_t cpus, size_t memory) {
  td_cgroup_limits limits = td_read_cgroup_limits(".", "membership");
  assert_int_equal(limits.cpus, cpus);
  assert_int_equal(limits.memory, memory);
}

static void version_2_takes_the_tightest_ancestor(void **state) {
  (void)state;
  assert_false(mkdir("pod", 0700) || mkdir("pod/app", 0700));
  put("membership", "0::/pod/app\n");
  put("pod/app/cpu.max", "max 100000\n");
  put("pod/app/memory.max", "max\n");
  assert_limits(SIZE_MAX, SIZE_MAX);
  put("pod/cpu.max", "250000 100000\n");
  put("pod/app/memory.max", "8589934592\n");
  assert_limits(3, 8589934592);
  put("memory.max", "1048576\n");
  put("pod/app/cpu.max", "10000 100000\n");
  assert_limits(1, 1048576);
}

/* Inside a container the group's own folder is the root, whatever the path says. */
static void version_1_has_a_folder_for_each_controller(void **state) {
  (void)state;
  assert_false(mkdir("cpu,cpuacct", 0700) || mkdir("memory", 0700));
  put("membership", "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc\n1:name=systemd:/\n");
  put("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  put("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  put("memory/memory.limit_in_bytes", "536870912\n");
  assert_limits(SIZE_MAX, 536870912);
  put("cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
  assert_limits(2, 536870912);
}

static void anything_else_is_no_limit(void **state) {
  (void)state;
  assert_limits(SIZE_MAX, SIZE_MAX);
  put("membership", "nonsense\n\n0:\n0::/\n");
  put("cpu.max", "100000 0\n");
  put("memory.max", "");
  assert_limits(SIZE_MAX, SIZE_MAX);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup_teardown(version_2_takes_the_tightest_ancestor, enter_folder,
                                      remove_folder),
      cmocka_unit_test_setup_teardown(version_1_has_a_folder_for_each_controller, enter_folder,
                                      remove_folder),
      cmocka_unit_test_setup_teardown(anything_else_is_no_limit, enter_folder, remove_folder),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
