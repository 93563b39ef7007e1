"""JAX programs off the path of plain networks, for tests and for `make bench-workloads`."""

from tests.workloads import everyday, loops

# The second suite has other programs of the same kinds, to show that no kernel fits just the first.
SUITES = {
    "everyday": everyday.WORKLOADS,
    "further": loops.WORKLOADS,
}
