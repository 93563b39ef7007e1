"""A load does not hold its weights twice."""

import numpy as np
import pytest
from safetensors.numpy import save

from tests.support import serving
from tests.support.programs import has_sanitizer
from tests.support.versions import adder, write_files


def layers(count, width, element, axis):
    """x0 times each of the weights w0, w1 and so on, summed over their given axis."""
    row, matrix = f"tensor<1x{width}xf32>", f"tensor<{width}x{width}x{element}>"
    wide = f"tensor<{width}x{width}xf32>"
    arguments = "".join(f'%w{i}: {matrix} loc("w{i}"), ' for i in range(count))
    lines = [f'func.func public @main({arguments}%h0: {row} loc("x0")) -> {row} {{']
    for i in range(count):
        lines += [
            f"%v{i} = stablehlo.convert %w{i} : ({matrix}) -> {wide}",
            f"%h{i + 1} = stablehlo.dot_general %h{i}, %v{i}, contracting_dims = [1] x [{axis}]"
            f" : ({row}, {wide}) -> {row}",
        ]
    return "\n".join([*lines, f"return %h{count} : {row}", "}"])


@pytest.mark.parametrize(
    ("count", "width", "element", "axis"),
    [(32, 1024, "f32", 0), (32, 1024, "f32", 1), (512, 256, "f32", 0), (64, 1024, "f16", 0)],
)
def test_many_tensors_load_in_little_more_than_their_size(
    serve, tmp_path, count, width, element, axis
):
    """Each layer rotates the row, by another number of places."""
    identity = np.eye(width, dtype={"f32": np.float32, "f16": np.float16}[element])
    weights = save({f"w{i}": np.roll(identity, i, 1 - axis) for i in range(count)})
    files = {"model.mlir": layers(count, width, element, axis), "weights.safetensors": weights}
    idle = serve(write_files(tmp_path / "idle", {"model.mlir": adder(1)}), "--threads=2")
    budget = f"--memory-budget={len(weights) * 3 // 2}"
    server = serve(write_files(tmp_path / "m", files), budget, "--threads=2")
    response = server.post("/v2/models/m/infer", serving.request(list(range(width)), [1, width]))
    assert serving.output(response) == np.roll(np.arange(width), sum(range(count))).tolist()
    if not has_sanitizer():
        assert server.peak_resident_bytes() - idle.peak_resident_bytes() < 1.3 * len(weights)
