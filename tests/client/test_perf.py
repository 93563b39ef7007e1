"""tensorctl perf. test_report.c checks its arithmetic on known samples."""

import contextlib
import csv
import json
import os
import pty
import re
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import programs
from tests.support.versions import adder, write_files

MATMUL = """\
func.func @main(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %y = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0]
      : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  return %y : tensor<64x64xf32>
}
"""


@pytest.fixture
def perf(tensorctl, tmp_path):
    def run(*flags, name="net", program=MATMUL):
        write_files(tmp_path, {"m/1/model.mlir": program})
        (tmp_path / "m").rename(tmp_path / name)
        return tensorctl("perf", f"--model_file={name}", *flags, cwd=tmp_path).stdout

    return run


def test_the_console_has_hrt_model_execs_layout(perf):
    six, three = r"\d+\.\d{6}", r"(\d+\.\d{3})"
    line = (
        f"Frame count: %d,  Thread Average: {six} ms,  thread max latency: {six} ms,  "
        f"thread min latency: {six} ms,  FPS: {six}\n"
    )
    found = re.match(
        rf"Load model to DDR cost [\d.]+ms\.\n{line % 200}{line % 400}\n"
        "Running condition:\n  Thread number is: 3\n  Frame count   is: 450\n"
        f"  Program run time: {three} ms\nPerf result:\n  Frame totally latency is: {three} ms\n"
        f"  Average    latency    is: {three} ms\n  Frame      rate       is: {three} FPS\n",
        perf("--thread_num", "3", "--frame_count", "450"),
    )
    run_time, total, average, rate = map(float, found.groups())
    assert average == pytest.approx(total / 450, abs=0.001)
    assert rate == pytest.approx(450_000 / run_time, rel=0.01)
    assert total <= 3 * run_time + 0.01


def test_a_time_overrides_the_frame_count(perf):
    report = json.loads(perf("--frame_count=1", "--perf_time_in_seconds=0.2", "--json"))
    assert report["running_condition"]["run_time"] > 100


def test_profiler_files(perf, tmp_path):
    name = '=SUM("a";1)'
    perf("--frame_count=7", "--profile_path=out", name=name)
    version, rest = (tmp_path / "out/profiler.log").read_text().split("\n", 1)
    assert re.fullmatch(r"ucp_version: [\d.]+", version)
    texts = rest.split("***\n")
    summary, latencies = map(json.loads, texts)
    for text in texts:
        as_python_writes_it = json.dumps(json.loads(text), indent=2, sort_keys=True) + "\n"
        assert re.sub(r": [\d.e-]+", "", text) == re.sub(r": [\d.e-]+", "", as_python_writes_it)
    assert list(summary["perf_result"]) == ["FPS", "average_latency"]
    assert summary["running_condition"] | {"run_time": 0} == {
        "core_id": "0",
        "frame_count": 7,
        "model_name": name,
        "run_time": 0,
        "thread_num": 1,
    }
    task = latencies["task_latency"]["TaskRunningTime"]
    assert task["min_time"] <= task["avg_time"] <= task["max_time"]
    assert task["avg_time"] == summary["perf_result"]["average_latency"]
    assert any(node.endswith("-CPU-stablehlo.dot_general") for node in latencies["model_latency"])

    with (tmp_path / "out/profiler.csv").open() as file:
        assert ["model_name", "'" + name] in list(csv.reader(file))


def test_steps_and_trace(perf, tmp_path):
    output = perf("--frame_count=3", "--steps", "--trace_file=trace.json")
    assert re.search(r"Step +Op +Line +Kernel +Time \(ms\) +Share +GFLOP/s +GB/s\n", output)
    assert re.search(
        r"\d+  stablehlo\.dot_general +2  \S+.* [\d.]+ +[\d.]+% +[\d.]+ +[\d.]+\n", output
    )
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    assert {span["tid"] for span in spans} <= {e["tid"] for e in events if e["ph"] == "M"}
    products = [span for span in spans if span["name"].endswith("dot_general") and span["tid"] == 1]
    products = [span for span in products if span["args"] == products[-1]["args"]]  # of one step
    assert len(products) == 3
    assert products[0]["ts"] + products[0]["dur"] <= products[1]["ts"]


def test_a_sweep(perf, tmp_path):
    output = perf("--concurrency=1,4", "--frame_count=20", "--csv_file=out.csv", name="@net")
    assert re.findall(r"^ +(\d+) +- +(\d+) ", output, re.MULTILINE) == [("1", "20"), ("4", "20")]
    with (tmp_path / "out.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["model_name"], row["concurrency"]) for row in rows] == [
        ("'@net", "1"),
        ("'@net", "4"),
    ]
    assert all(0 < float(row["p50_ms"]) <= float(row["p99.9_ms"]) for row in rows)


def test_against_a_server(tensorctl, serve, tmp_path):
    write_files(tmp_path, {"net.mlir": MATMUL})
    server = serve(tmp_path / "net.mlir")
    flags = ("--thread_num=4", "--frame_count=50", "--enable_warmup=false", "--steps", "--json")
    report = json.loads(tensorctl("perf", f"--url={server.url}", *flags).stdout)
    (statistics,) = server.get("/v2/models/net/stats").json()["model_stats"]
    assert statistics["inference_stats"]["success"]["count"] == 50
    assert report["running_condition"]["frame_count"] == 50
    assert "stablehlo.dot_general" in [step["op"] for step in report["steps"]]


@contextlib.contextmanager
def slow_server(seconds):
    """Takes this long over each inference."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = b'{"inputs": [], "outputs": []}'
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            time.sleep(seconds)
            with contextlib.suppress(ConnectionError):
                self.do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"--url=127.0.0.1:{server.server_port}", "--model_name=m"
        finally:
            server.shutdown()


def test_a_fixed_rate_does_not_hide_queueing(tensorctl):
    """The last of ten frames is due after 9 ms, and cannot be done before 200."""
    with slow_server(0.02) as target:
        flags = ("--request_rate=1000", "--thread_num=1", "--frame_count=10", "--json")
        report = json.loads(tensorctl("perf", *target, *flags).stdout)
    assert report["latency_ms"]["max"] >= 191


def test_a_fixed_rate_is_not_exceeded(perf):
    report = json.loads(perf("--request_rate=100", "--frame_count=11", "--json", program=adder(1)))
    assert report["running_condition"]["run_time"] >= 100


def test_task_timeout(tensorctl):
    with slow_server(0.5) as target:
        result = tensorctl("perf", *target, "--task_timeout=20", "--thread_num=2", check=False)
    assert (result.returncode, "timed out" in result.stderr) == (1, True)


def test_a_terminal_gets_a_progress_bar(tmp_path):
    write_files(tmp_path, {"net.mlir": adder(1)})
    ours, theirs = pty.openpty()
    command = [programs.TENSORCTL, "perf", "--model_file=net.mlir", "--request_rate=10"]
    result = subprocess.run(
        [*command, "--frame_count=3"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=theirs,
        check=True,
    )
    assert re.search(rb"\r\[#+ *\] +\d+%", os.read(ours, 4096))
    assert b"\r" not in result.stdout
    os.close(ours)
    os.close(theirs)
