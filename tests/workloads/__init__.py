"""JAX programs off the path of plain networks, for tests and for `make bench-workloads`."""

from tests.workloads import elementwise, everyday, indexing, library, loops, products, reductions

AREAS = [elementwise, products, loops, indexing, reductions, library]

# The second suite has other programs of the same kinds, to show that no kernel fits just the first.
SUITES = {
    "everyday": everyday.WORKLOADS,
    "further": {name: workload for area in AREAS for name, workload in area.WORKLOADS.items()},
}
