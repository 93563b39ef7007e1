"""A model multiplies in bf16 or int8 only if its config says so, and its samples guard that."""

import json
import re

import ml_dtypes
import numpy as np
import pytest

from tests.support import client, mlir
from tests.support.cpu import HAS_FAST_BF16, needs_avx2
from tests.support.versions import write_files

FEW_ROWS, DEPTH, COLUMNS = 12, 384, 200


def product_program(rows, weights):
    """x @ weights and x @ y, of which the second is packed for each request."""
    x, w = mlir.tensor_type((rows, len(weights))), mlir.tensor_type(weights.shape)
    result = mlir.tensor_type((rows, weights.shape[1]))
    product = f"contracting_dims = [1] x [0] : ({x}, {w}) -> {result}"
    return f"""
func.func @main(%x: {x} loc("x"), %y: {w} loc("y")) -> ({result}, {result}) {{
  %w = {mlir.constant(weights)}
  %0 = stablehlo.dot_general %x, %w, {product}
  %1 = stablehlo.dot_general %x, %y, {product}
  return %0, %1 : {result}, {result}
}}"""


@pytest.mark.parametrize("config", [{}, {"precision": "f32"}, {"precision": "bf16"}])
def test_operands_are_rounded_only_on_request(serve, tensorctl, repository, config):
    """Whatever the CPU, the answers are rounded just if verify says so."""
    random = np.random.default_rng(0)
    x = random.standard_normal((256, 96), np.float32)
    weights = random.standard_normal((96, COLUMNS), np.float32)
    program = mlir.write_model(repository, "net", product_program(len(x), weights))
    program.with_name("config.json").write_text(json.dumps(config))
    server = serve(f"--model-repository={repository}")
    outputs = client.infer(server, "net", {"x": x, "y": weights})

    is_rounded = "2 of 2 products are rounded" in tensorctl("verify", repository).stdout
    if config.get("precision") != "bf16":
        assert not is_rounded
    elif HAS_FAST_BF16:
        assert is_rounded
    operands = ml_dtypes.bfloat16 if is_rounded else np.float32
    expected = x.astype(operands).astype(float) @ weights.astype(operands).astype(float)
    assert len(outputs) == 2
    for output in outputs.values():
        np.testing.assert_allclose(output, expected, atol=5e-5, rtol=0)


def test_an_unknown_precision_is_refused_with_the_choices(verify):
    files = {
        "model.mlir": mlir.add_program(np.ones(2, np.float32)),
        "config.json": '{"precision": "fp16"}',
    }
    assert '"f32", "bf16" or "int8"' in verify(files, fails=True)


INT8 = {"precision": "int8", "sample_tolerance": 0.05}


def version(config, outlier=0.0, has_sample=True, depth=DEPTH):
    """The outlier meets weights of zero. It changes nothing in f32, but widens int8's steps."""
    random = np.random.default_rng(0)
    x = random.standard_normal((FEW_ROWS, depth), np.float32)
    weights = random.standard_normal((depth, COLUMNS), np.float32)
    x[:, 0], weights[0] = outlier, 0
    files = {"model.mlir": product_program(FEW_ROWS, weights), "config.json": config}
    sample = {"x": x, "y": weights, "output_0": x @ weights}
    return files | {f"samples/{name}.npy": array for name, array in sample.items() if has_sample}


def errors_in(report):
    return [float(error) for error in re.findall(r": largest error (\S+) of", report)]


@pytest.mark.parametrize("precision", ["bf16", "int8"])
def test_samples_from_f32_pass_within_a_stated_tolerance(verify, precision):
    report = verify(version({"precision": precision, "sample_tolerance": 0.05}))
    assert "samples 1 passed" in report
    assert f"precision {precision}:" in report
    assert "against f32, on 1 sample:" in report
    assert ("warning" in report) == ("0 of 2 products" in report)


def test_a_precision_that_rounds_nothing_says_why(verify, serve, repository):
    files = version(INT8, has_sample=False, depth=4)
    report = verify(files)
    assert "changes answers" not in report
    assert "0 of 2 products are quantised" in report
    assert "quantised only if its weights are constant and that is clearly faster" in report
    write_files(repository / "net/1", files)
    serve(f"--model-repository={repository}").wait_for_log("int8 precision has no effect here")


def test_a_precision_that_rounds_nothing_is_not_blamed(verify):
    files = version({"precision": "int8"}, depth=4)
    files["samples/output_0.npy"] *= 1.01
    report = verify(files, fails=True)
    assert "sample_tolerance allows 0.0001" in report
    assert "likely cause" not in report


@needs_avx2
def test_verify_reports_each_output_against_f32(verify, tensorctl, tmp_path):
    files = version(INT8)
    report = verify(files)
    assert "1 of 2 products are quantised, with 50% of the multiplications" in report
    assert "quantised only if" in report
    assert "warning" not in report
    folder = tmp_path / "m"
    inputs = f"--input_file={folder}/samples/x.npy,{folder}/samples/y.npy"
    outputs = f"--output_file={tmp_path}/0.npy,{tmp_path}/1.npy"
    tensorctl("infer", f"--model_file={folder}", inputs, outputs)
    expected = files["samples/output_0.npy"]
    error = np.abs(np.load(tmp_path / "0.npy") - expected).max() / np.abs(expected).max()
    second_error = pytest.approx(0.003, abs=0.002) if "bf16 takes 1" in report else 0
    assert errors_in(report) == [pytest.approx(error, rel=0.06), second_error]

    given = verify(files, inputs)
    assert "on the given inputs" in given
    assert errors_in(given) == errors_in(report)
    assert "missing.npy" in verify(files, "--input_file=missing.npy,missing.npy", fails=True)


def test_the_flag_stands_in_for_the_config(verify):
    assert "precision" not in verify(version(INT8, outlier=1e4), "--precision=f32")
    assert "precision int8:" in verify(version(INT8 | {"precision": "f32"}), "--precision=int8")


def test_the_flag_is_refused_for_a_server(tensorctl):
    result = tensorctl("perf", "--url=127.0.0.1:1", "--precision=int8", check=False)
    assert "--precision needs --model_file" in result.stderr


@needs_avx2
@pytest.mark.parametrize("outlier", [1e4, 66])
def test_a_model_that_quantising_breaks_is_refused(verify, outlier):
    report = verify(version(INT8, outlier), fails=True)
    assert "sample_tolerance allows 0.05" in report
    assert 'The likely cause is the precision "int8"' in report
    assert errors_in(report)[0] > 0.1


@needs_avx2
def test_only_a_stated_tolerance_allows_for_quantising(verify):
    strict = verify(version({"precision": "int8"}), fails=True)
    assert "sample_tolerance allows 0.0001" in strict
    assert "If that will do, set sample_tolerance" in strict
    verify(version(INT8 | {"sample_tolerance": 1.5}, outlier=1e4))


@needs_avx2
def test_without_samples_verify_warns_and_makes_inputs_up(verify):
    report = verify(version(INT8, has_sample=False))
    assert "has no samples" in report
    assert "on random inputs" in report
    assert 0 < errors_in(report)[0] < 0.02


@needs_avx2
def test_the_old_version_serves_on_if_the_samples_fail(serve, repository):
    write_files(repository / "net/1", version(INT8, has_sample=False))
    server = serve(f"--model-repository={repository}")
    server.wait_for_log("version 1: int8 precision changes answers, and the version has no samples")
    server.wait_for_log(r"version 1 in \d+ ms, with precision int8")
    write_files(repository / "net/2.tmp", version(INT8, outlier=1e4)).rename(repository / "net/2")
    server.wait_for_log("likely cause is the precision")
    assert server.get("/v2/models/net/versions/1/config").json()["precision"] == "int8"
    assert server.get("/v2/models/net/versions/2/ready").status != 200
