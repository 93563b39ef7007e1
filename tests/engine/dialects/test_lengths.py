"""Sizes that come from data, served and compared with NumPy. Load errors are in
programs/lengths.mlir, and real exports in tests/frameworks/test_torch_mlir_exports.py."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.engine.dialects.length_cases import CASES, assert_answer, inputs_for
from tests.support import client, mlir
from tests.support.programs import Server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    repository = tmp_path_factory.mktemp("lengths")
    for name, case in CASES.items():
        mlir.write_model(repository, name, case.program())
    with Server(f"--model-repository={repository}", "--threads=1") as running:
        yield running


@pytest.mark.parametrize("name", CASES)
def test_a_case_gives_what_numpy_does_at_every_size(server, name):
    for n, m in CASES[name].sizes:
        assert_answer(server, name, n, m)


def test_the_metadata_shows_such_axes_as_open(server):
    for name, shape in [("stablehlo_pairs", [-1, -1]), ("stablehlo_growing_loop", [-1, 3])]:
        assert server.get(f"/v2/models/{name}").json()["outputs"][0]["shape"] == shape


def serve_in_batches(serve, repository, name, size):
    mlir.write_model(repository, name, CASES[name].program())
    batching = {"max_requests": size, "max_queue_delay_microseconds": 5_000_000}
    (repository / name / "config.json").write_text(json.dumps({"dynamic_batching": batching}))
    return serve(f"--model-repository={repository}")


def test_a_size_that_does_not_fit_fails_no_other_request_of_its_batch(serve, repository):
    name = "stablehlo_transpose"
    server = serve_in_batches(serve, repository, name, 3)
    with ThreadPoolExecutor(3) as pool:
        short, too_long, full = (pool.submit(assert_answer, server, name, n, 0) for n in (2, 7, 6))
    assert (short.exception(), full.exception()) == (None, None)
    assert "over its bound" in str(too_long.exception())


def test_requests_of_one_batch_each_get_their_own_lengths(serve, repository):
    name = "stablehlo_pairs"
    sizes = CASES[name].sizes
    server = serve_in_batches(serve, repository, name, len(sizes))
    with ThreadPoolExecutor(len(sizes)) as pool:
        list(pool.map(lambda size: assert_answer(server, name, *size), sizes))
    assert server.get(f"/v2/models/{name}/stats").json()["model_stats"][0]["execution_count"] == 1


@pytest.mark.parametrize(
    ("name", "n", "m", "message"),
    [
        ("stablehlo_transpose", 7, 0, "a size of 7 is over its bound of 6"),
        ("stablehlo_transpose", -1, 0, "cannot have the negative size -1"),
        ("linalg_sum", 2**40, 0, "over its bound of 6|does not fit"),
        ("stablehlo_multiply", 2, 3, "the sizes 2 and 3 must be equal"),
        ("stablehlo_assuming", 2, 3, "do not broadcast|cannot broadcast"),
        ("stablehlo_broadcast_add", 2, 3, "cannot broadcast a size of 3 to 2"),
        ("stablehlo_top_k", 1, 0, "a size of 1 is less than the 2 that it needs"),
        ("stablehlo_gather", 0, 2, "does not fit where there is room for 0"),
        ("linalg_gather", 0, 2, "an index is outside"),
        ("linalg_scatter", 1, 2, "an index is outside"),
    ],
)
def test_sizes_that_do_not_fit_fail_the_request(server, name, n, m, message):
    with pytest.raises(Exception, match=rf"\[400\].*({message})"):
        client.infer(server, name, inputs_for(n, m))


TIMES = """func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %of_a = shape.shape_of %a : tensor<?xf32> -> tensor<1xindex>
  %of_b = shape.shape_of %b : tensor<?xf32> -> tensor<1xindex>
  %fit = shape.cstr_broadcastable %of_a, %of_b : tensor<1xindex>, tensor<1xindex>
  %y = shape.assuming %fit -> (tensor<?xf32>) {
    %product = chlo.broadcast_multiply %a, %b : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    shape.assuming_yield %product : tensor<?xf32>
  }
  return %y : tensor<?xf32>
}"""


def test_inputs_that_do_not_broadcast_are_named(serve, repository):
    mlir.write_model(repository, "m", TIMES)
    server = serve(f"--model-repository={repository}")
    inputs = {"input0": np.ones(3, np.float32), "input1": np.ones(2, np.float32)}
    with pytest.raises(Exception, match=r"\[400\].*the shapes \[3\] and \[2\] do not broadcast"):
        client.infer(server, "m", inputs)
