/* Reads the limits on CPUs and memory from the kernel and from cgroups, and reads the clock. */
#include "engine/base/machine.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "engine/base/common.h"
#include "engine/tensord.h"

/* The number in the given field of a control file, or 0 for "max", -1 or a missing file. */
static size_t read_limit(const char *folder, const char *name, int field) {
  char path[PATH_MAX + 32];
  char line[64] = "";
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  if (!file)
    return 0;
  char *cursor = fgets(line, sizeof line, file);
  fclose(file);
  long long value = 0;
  for (int i = 0; cursor && i <= field; i++)
    value = strtoll(cursor, &cursor, 10);
  return value > 0 ? (size_t)value : 0;
}

static void tighten(size_t *limit, size_t amount, size_t unit) {
  if (amount && unit)
    *limit = td_min(*limit, td_divide_up(amount, unit));
}

static void read_folder(const char *folder, td_cgroup_limits *limits) {
  tighten(&limits->cpus, read_limit(folder, "cpu.max", 0), read_limit(folder, "cpu.max", 1));
  tighten(&limits->cpus, read_limit(folder, "cpu.cfs_quota_us", 0),
          read_limit(folder, "cpu.cfs_period_us", 0));
  tighten(&limits->memory, read_limit(folder, "memory.max", 0), 1);
  tighten(&limits->memory, read_limit(folder, "memory.limit_in_bytes", 0), 1);
}

/* A line reads "ID:CONTROLLERS:PATH". Version 1 mounts a hierarchy under its controllers' names,
 * and version 2, which names none, at the root. */
static void read_hierarchy(const char *root, char *line, td_cgroup_limits *limits) {
  strsep(&line, ":");
  const char *controllers = strsep(&line, ":");
  char *group = strsep(&line, "\n");
  for (char *end = group ? strchr(group, '\0') : NULL; end; end = strrchr(group, '/')) {
    char folder[PATH_MAX];
    *end = '\0';
    snprintf(folder, sizeof folder, "%s/%s%s", root, controllers, group);
    read_folder(folder, limits);
  }
}

td_cgroup_limits td_read_cgroup_limits(const char *root, const char *membership) {
  td_cgroup_limits limits = {SIZE_MAX, SIZE_MAX};
  FILE *file = fopen(membership, "re");
  if (!file)
    return limits;
  char line[PATH_MAX];
  while (fgets(line, sizeof line, file))
    read_hierarchy(root, line, &limits);
  fclose(file);
  return limits;
}

static td_cgroup_limits own_limits(void) {
  return td_read_cgroup_limits("/sys/fs/cgroup", "/proc/self/cgroup");
}

size_t td_machine_cpus(void) {
  cpu_set_t allowed;
  long cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                  : sysconf(_SC_NPROCESSORS_ONLN);
  return td_min(cpus > 0 ? (size_t)cpus : 1, own_limits().cpus);
}

size_t td_machine_memory(void) {
  size_t physical = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
  return td_min(physical, own_limits().memory);
}

uint64_t td_now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
