"""Everyday JAX programs give XLA's answers, with no step on the reference evaluator."""

import numpy as np
import pytest

from tests.support import programs
from tests.workloads import SUITES

CASES = [
    pytest.param(workload, id=name, marks=[] if suite == "everyday" else [pytest.mark.long])
    for suite, workloads in SUITES.items()
    for name, workload in workloads.items()
]


@pytest.mark.parametrize("workload", CASES)
def test_a_workload_runs_on_tuned_kernels_and_agrees_with_xla(workload, tmp_path):
    prepared = workload.prepare()
    program, *inputs = prepared.save(tmp_path)
    flags = [f"--model_file={program}", f"--input_file={','.join(map(str, inputs))}"]
    dumping = ["--enable_dump", "--dump_format=npy", f"--dump_path={tmp_path}"]
    programs.run(programs.TENSORCTL, "infer", *flags, *dumping)
    prepared.check([np.load(path) for path in sorted(tmp_path.glob("model_infer_output_*"))])
    table = programs.run(programs.TENSORCTL, "perf", "--steps", "--frame_count=1", *flags).stdout
    assert "Steps:" in table
    assert "reference evaluator" not in table
