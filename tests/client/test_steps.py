"""What tensorctl tells of the steps inside loops, and of those that have no tuned kernel."""

import json
import re

import pytest

from tests.support.versions import write_files

# Seven turns, of which the four with an even count multiply.
LOOP = """\
!m = tensor<64x64xf32>
!n = tensor<i32>
func.func @main(%x: !m) -> !m {
  %zero = stablehlo.constant dense<0> : !n
  %one = stablehlo.constant dense<1> : !n
  %seven = stablehlo.constant dense<7> : !n
  %end:2 = stablehlo.while(%i = %zero, %y = %x) : !n, !m
  cond {
    %more = stablehlo.compare LT, %i, %seven : (!n, !n) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %parity = stablehlo.and %i, %one : !n
    %z = "stablehlo.case"(%parity) ({
      %p = stablehlo.dot_general %y, %x, contracting_dims = [1] x [0] : (!m, !m) -> !m
      stablehlo.return %p : !m
    }, {
      %t = stablehlo.tanh %y : !m
      stablehlo.return %t : !m
    }) : (!n) -> !m
    %next = stablehlo.add %i, %one : !n
    stablehlo.return %next, %z : !n, !m
  }
  %negated = stablehlo.negate %end#1 : !m
  return %negated : !m
}
"""

# Integers of four bits have no kernels.
NIBBLES = """\
%narrow = stablehlo.convert %y : (!m) -> tensor<64x64xi4>
      %t = stablehlo.convert %narrow : (tensor<64x64xi4>) -> !m"""
SLOW_LOOP = LOOP.replace("%t = stablehlo.tanh %y : !m", NIBBLES)


def test_the_table_indents_inner_steps_and_counts_their_runs(tensorctl, tmp_path):
    write_files(tmp_path, {"net.mlir": LOOP})
    flags = ["--model_file=net.mlir", "--frame_count=3", "--steps", "--profile_path=."]
    table = tensorctl("perf", *flags, cwd=tmp_path).stdout
    assert re.search(r"^ +-    stablehlo\.compare +9  compact .* x8$", table, re.MULTILINE)
    assert re.search(r"^ +-      stablehlo\.dot_general +14  gemm .* x4$", table, re.MULTILINE)
    assert re.search(r"^ +-      stablehlo\.tanh +17  map .* x3$", table, re.MULTILINE)

    outermost = re.findall(r"^ +(\d+)  (\S+) .* ([\d.]+)% ", table, re.MULTILINE)
    assert [int(number) for number, _, _ in outermost] == list(range(len(outermost)))
    assert sum(float(share) for _, _, share in outermost) == pytest.approx(100, abs=0.3)
    keys = re.findall(r"Node-(\d+)-CPU-([\w.]+)", (tmp_path / "profiler.log").read_text())
    assert keys == [(number, op) for number, op, _ in outermost]


def only(steps, kernel):
    (step,) = (step for step in steps if step["kernel"] == kernel)
    return step


def test_the_profile_route_nests_them(tensorctl, serve, tmp_path):
    write_files(tmp_path, {"net.mlir": LOOP})
    server = serve(tmp_path / "net.mlir")
    direct = server.post("/v2/models/net/profile", {"frame_count": 2}).json()
    flags = [f"--url={server.url}", "--frame_count=2", "--steps", "--json"]
    for report in direct, json.loads(tensorctl("perf", *flags).stdout):
        loop = only(report["steps"], "while")
        branch = only(loop["steps"], "case")
        product = only(branch["steps"], "gemm")
        assert [step["runs_per_call"] for step in (loop, branch, product)] == [1, 7, 4]
        assert loop["avg_time"] >= branch["avg_time"] >= product["avg_time"] > 0
        flops = product["gflops_per_second"] * product["avg_time"] * 1e6
        assert flops == pytest.approx(4 * 2 * 64**3, rel=0.05)
        assert sum(step["share"] for step in report["steps"]) == pytest.approx(1)


def test_steps_on_the_reference_evaluator_are_marked(tensorctl, tmp_path):
    write_files(tmp_path, {"net.mlir": SLOW_LOOP})
    flags = ["--model_file=net.mlir", "--frame_count=1", "--steps"]
    table = tensorctl("perf", *flags, cwd=tmp_path).stdout
    marked = re.findall(r"stablehlo\.(\w+) .*\(reference evaluator\)", table)
    assert marked == ["while", "case", "convert"]


def outside_a_loop(size):
    return f"""\
func.func @main(%x: tensor<{size}xi32>) -> tensor<{size}xi32> {{
  %narrow = stablehlo.convert %x : (tensor<{size}xi32>) -> tensor<{size}xi4>
  %y = stablehlo.convert %narrow : (tensor<{size}xi4>) -> tensor<{size}xi32>
  return %y : tensor<{size}xi32>
}}
"""


@pytest.mark.parametrize(
    ("program", "lines"),
    [
        (LOOP, []),
        (SLOW_LOOP, ["18"]),
        (outside_a_loop("10"), []),
        (outside_a_loop("100000"), ["3"]),
        (outside_a_loop("?x1000"), ["3"]),
        (outside_a_loop("?x?x?x?x?x?x?"), ["3"]),
    ],
    ids=["tuned", "in a branch", "light", "heavy", "open size", "many open sizes"],
)
def test_verify_names_heavy_steps_without_a_kernel(tensorctl, tmp_path, program, lines):
    write_files(tmp_path, {"net.mlir": program})
    result = tensorctl("verify", tmp_path / "net.mlir")
    assert "OK" in result.stdout
    assert re.findall(r"stablehlo\.\w+ at line (\d+) has no tuned kernel", result.stderr) == lines
