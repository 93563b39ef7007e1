"""Long runs let others in, and end when nobody waits. No timeout is there to end them instead."""

import contextlib
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support import mlir, serving, workloads
from tests.support.programs import wait_until
from tests.support.serving import count_to, output, receive, refusal, request, send
from tests.support.workloads import FOREVER, products, products_answer

NO_TIMEOUTS = ("--request-timeout-secs=0", "--compile-timeout-secs=1000")

# Compiling it for an even length folds a loop that never ends.
SLOW_TO_COMPILE = workloads.function(
    "tensor<?xf32>",
    "tensor<i32>",
    """%n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xf32>) -> tensor<i32>
  %two = stablehlo.constant dense<2> : tensor<i32>
  %three = stablehlo.constant dense<3> : tensor<i32>
  %y = stablehlo.while(%i = %n) : tensor<i32> cond {
    %more = stablehlo.compare NE, %i, %three : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %two : tensor<i32>
    stablehlo.return %next : tensor<i32>
  }""",
)


def cancelled(server, model):
    return serving.metric(server, "nv_inference_request_failure", model, ',reason="CANCELED"')


def start_running(server, stack, model, body):
    """Sends a request, and waits until it has left the queue."""
    connection = stack.enter_context(send(server, model, body))
    server.get("/v2/health/live")  # a round trip, after which the server has read the request
    serving.wait_for_queue(server, model, 0)
    return connection


def wait_for_rest(server):
    def is_resting():
        before = serving.metric(server, "process_cpu_seconds_total")
        time.sleep(0.2)
        return serving.metric(server, "process_cpu_seconds_total") - before < 0.02

    wait_until(is_resting, "the server to rest")


@pytest.mark.parametrize(("threads", "loops"), [(1, 1), (2, 12)])
def test_quick_and_slow_models_are_answered_beside_endless_loops(start, repository, threads, loops):
    names = [f"loop{i}" for i in range(loops)]
    for name in names:
        serving.add_model(repository, name, serving.COUNTER)
    counts = {"quick": 1, "slow": 30}
    for name, count in counts.items():
        serving.add_model(repository, name, products(count, 128))
    server = start(f"--threads={threads}", *NO_TIMEOUTS)

    def ask(name, x):
        answer = output(server.post(f"/v2/models/{name}/infer", request([x], [])))
        assert answer == products_answer(counts[name], 128, x)

    with contextlib.ExitStack() as stack, ThreadPoolExecutor(4) as clients:
        for name in names * threads:
            start_running(server, stack, name, count_to(FOREVER))
        list(clients.map(ask, ["slow", "quick", "quick"] * 4, range(12)))
    wait_until(lambda: all(cancelled(server, name) == threads for name in names), "loops to end")
    wait_for_rest(server)


def test_a_client_that_leaves_a_batch_does_not_fail_the_others(start, repository):
    batching = serving.held_batching(3)
    serving.add_model(repository, "counter", serving.COUNTER, dynamic_batching=batching)
    server = start(*NO_TIMEOUTS)
    with (
        send(server, "counter", count_to(5)) as before,
        send(server, "counter", count_to(FOREVER)) as endless,
    ):
        serving.wait_for_queue(server, "counter", 2)
        with contextlib.ExitStack() as stack:
            after = start_running(server, stack, "counter", count_to(7))
            endless.close()
            assert [output(receive(each)) for each in (before, after)] == [[5], [7]]
    assert cancelled(server, "counter") == 1
    wait_for_rest(server)


def test_a_client_that_only_stops_sending_is_told_of_the_cancellation(start, repository):
    serving.add_model(repository, "counter", serving.COUNTER)
    server = start(*NO_TIMEOUTS)
    with contextlib.ExitStack() as stack:
        connection = start_running(server, stack, "counter", count_to(FOREVER))
        connection.shutdown(socket.SHUT_WR)
        assert "closed the connection" in refusal(receive(connection), 499)


def test_a_running_request_is_answered_at_the_exit_timeout(start, repository):
    serving.add_model(repository, "counter", serving.COUNTER)
    server = start("--exit-timeout-secs=0.1", *NO_TIMEOUTS)
    with contextlib.ExitStack() as stack:
        connection = start_running(server, stack, "counter", count_to(FOREVER))
        server.process.terminate()
        assert "--exit-timeout-secs" in refusal(receive(connection), 503)
    assert server.process.wait() == 0


def test_a_profile_ends_with_its_client(start, repository):
    """On its invented input, 0, the loop never ends."""
    endless = serving.COUNTER.replace("compare LT", "compare GE")
    serving.add_model(repository, "endless", endless)
    server = start(*NO_TIMEOUTS)

    def is_profiling():
        return server.post("/v2/models/echo/profile", {"frame_count": 1}).status == 503

    with serving.connect(server) as connection:
        connection.sendall(serving.encode("endless", {}).replace(b"/infer", b"/profile"))
        server.get("/v2/health/live")
        assert is_profiling()
    wait_until(lambda: not is_profiling(), "the profile to end")


def test_slow_compiles_let_others_in_and_end_with_their_clients(start, repository):
    names = [f"slow{i}" for i in range(5)]
    for name in names:
        serving.add_model(repository, name, SLOW_TO_COMPILE)
    serving.add_model(repository, "open", mlir.echo_program("tensor<?xf32>"))
    server = start("--threads=2", *NO_TIMEOUTS)
    with contextlib.ExitStack() as stack:
        for name in names:
            stack.enter_context(send(server, name, request([1, 2])))
            serving.wait_for_queue(server, name, 1)
        assert output(server.post("/v2/models/open/infer", request([1, 2]))) == [1, 2]
    assert output(server.post("/v2/models/slow0/infer", request([1, 2, 3], [3]))) == [3]
    wait_for_rest(server)


def test_a_model_needs_no_thread_of_its_own(start, repository):
    names = [f"open{i}" for i in range(40)]
    for name in names:
        batching = {"max_requests": 2, "max_queue_delay_microseconds": 100}
        program = mlir.echo_program("tensor<?xf32>")
        serving.add_model(repository, name, program, dynamic_batching=batching)
    server = start("--threads=2")
    for name in names:
        assert output(server.post(f"/v2/models/{name}/infer", request([1, 2]))) == [1, 2]
    assert len(list(Path(f"/proc/{server.process.pid}/task").iterdir())) < 20
