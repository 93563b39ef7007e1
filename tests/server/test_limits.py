"""Limits, slow and vanishing clients, scheduling, overload and stopping."""

import contextlib
import gzip
import json
import re
import select
import signal
import socket

import pytest

from tests.support import mlir, serving
from tests.support.programs import Server, wait_until
from tests.support.serving import count_to, output, receive, refusal, request, send, wait_for_queue
from tests.support.workloads import FOREVER

INFER = "/v2/models/echo/infer"


def test_body_size(start):
    server = start("--http-max-input-size=1000")
    body = json.dumps(request([1, 2])).encode().ljust(1000)
    assert output(server.post(INFER, body)) == [1, 2]
    for response in [
        server.post(INFER, body + b" "),
        server.post(INFER, bytes(20_000_000)),
        server.post(INFER, iter([body, b" "])),
        server.post(INFER, gzip.compress(bytes(500_000)), {"Content-Encoding": "gzip"}),
        server.post(INFER, b"", {"Content-Length": str(10**12)}),
        server.post(INFER, b"", {"Content-Length": "1001", "Expect": "100-continue"}),
    ]:
        assert "1000 bytes (--http-max-input-size)" in refusal(response, 413)


def test_limits_on_json_and_responses(start):
    server = start("--max-json-size=300", "--max-json-nesting=5", "--http-max-output-size=200")
    padded = json.dumps(request([1, 2])).replace("1,", "1," + " " * 9999).encode()
    assert output(server.post(INFER, padded)) == [1, 2]
    assert "--max-json-size" in refusal(server.post(INFER, request([1, 2], id="x" * 300)), 413)
    assert output(server.post(INFER, request([[1, 2]]))) == [1, 2]
    assert "--max-json-nesting" in refusal(server.post(INFER, request([[[1, 2]]])), 400)
    too_long = request([1, 2], id="x" * 150)
    assert "--http-max-output-size" in refusal(server.post(INFER, too_long), 400)


def test_bodies_count_against_the_memory_budget(start):
    server = start("--memory-budget=8MiB")
    assert "--memory-budget" in refusal(server.post(INFER, bytes(10_000_000)), 503)
    assert output(server.post(INFER, request([1, 2]))) == [1, 2]


def test_connections_past_the_limit_are_told_so(start):
    server = start("--max-connections=3")
    with serving.connect(server), serving.connect(server), serving.connect(server):
        assert "--max-connections" in refusal(server.post(INFER, request([1, 2])), 503)
        assert server.get("/v2/health/live").status == 200
    wait_until(lambda: server.post(INFER, request([1, 2])).status == 200)


def test_a_place_that_comes_free_goes_to_the_connection_that_came_first(start):
    server = start("--max-connections=1")
    with serving.connect(server) as leaving, serving.connect(server) as waiting:
        leaving.shutdown(socket.SHUT_WR)
        assert leaving.recv(1) == b""
        assert "--max-connections" in refusal(server.post(INFER, request([1, 2])), 503)
        waiting.sendall(serving.encode("echo", request([1, 2])))
        assert output(receive(waiting)) == [1, 2]


def test_silent_and_dripping_clients_time_out(start):
    server = start("--idle-timeout-secs=0.3", "--request-timeout-secs=0.3", ready=False)
    server.wait_for_log("started")
    with serving.connect(server) as silent, serving.connect(server) as dripping:
        dripping.sendall(b"GET /v2 HTTP/1.1\r\nX: ")
        with contextlib.suppress(ConnectionError):
            while not select.select([dripping], [], [], 0.05)[0]:
                dripping.sendall(b"x")
            assert dripping.recv(1) == b""
        assert silent.recv(1) == b""


def test_an_upload_that_stalls_is_told_why(start):
    server = start("--request-timeout-secs=0.5")
    with serving.connect(server) as connection:
        connection.sendall(serving.encode("echo", request([1, 2]))[:-1])
        assert "--request-timeout-secs" in refusal(receive(connection), 408)


def test_clients_that_leave_halfway_cost_nothing(start, repository):
    serving.add_model(repository, "wide", mlir.echo_program("tensor<?xf32>"))
    server = start()
    whole = serving.encode("wide", request([0.123] * 10**6, [10**6]))
    for part in (whole[:20], whole[:200], whole):
        with serving.connect(server) as connection:
            connection.sendall(part)
            if part is whole:
                connection.recv(1)
    wait_until(lambda: serving.metric(server, "tensord_connections") == 1)


def test_a_runaway_loop_ends(start, repository):
    serving.add_model(repository, "counter", serving.COUNTER)
    server = start("--request-timeout-secs=1")
    response = server.post("/v2/models/counter/infer", count_to(FOREVER))
    assert "--request-timeout-secs" in refusal(response, 503)
    assert output(server.post("/v2/models/counter/infer", count_to(3))) == [3]


def test_requests_in_one_batch_keep_their_own_encodings(start, hold):
    hold(2)
    server = start()
    with send(server, "held", request([1, 2], parameters={"binary_data_output": True})) as first:
        assert output(server.post("/v2/models/held/infer", request([3, 4]))) == [3, 4]
        assert receive(first).body.endswith(b"\0\0\x80\x3f\0\0\0\x40")
    (statistics,) = server.get("/v2/models/held/stats").json()["model_stats"]
    assert (statistics["inference_count"], statistics["execution_count"]) == (2, 1)


def test_a_full_queue_refuses_at_once_and_work_whose_client_left_does_not_run(start, hold):
    hold(8)
    server = start("--max-queue-size=2")
    with send(server, "held", request([1, 2])), send(server, "held", request([1, 2])):
        wait_for_queue(server, "held", 2)
        response = server.post("/v2/models/held/infer", request([1, 2]))
        assert "--max-queue-size" in refusal(response, 503)
        assert response.headers["Retry-After"] == "1"
        assert output(server.post(INFER, request([1, 2]))) == [1, 2]
    wait_for_queue(server, "held", 0)
    failure = "nv_inference_request_failure"
    assert serving.metric(server, failure, "held", ',reason="CANCELED"') == 2
    assert serving.metric(server, failure, "held", ',reason="REJECTED"') == 1
    assert serving.metric(server, "nv_inference_exec_count", "held") == 0


@pytest.mark.parametrize(("default", "asked"), [(0, 1000), (1000, 0), (1000, 10**12)])
def test_the_shorter_queue_timeout_applies(start, hold, default, asked):
    hold(8, default_queue_policy={"default_timeout_microseconds": default})
    body = request([1, 2], parameters={"timeout": asked})
    assert "queue" in refusal(start().post("/v2/models/held/infer", body), 503)


def queue_milliseconds(response):
    return float(re.search(r"queue;dur=([\d.]+)", response.headers["Server-Timing"])[1])


def test_priority_decides_who_leaves_the_queue_first(start, repository):
    """A first request holds the one thread. It is made longer until two are seen waiting."""
    batching = {"max_requests": 1, "priority_levels": 2}
    serving.add_model(repository, "counter", serving.COUNTER, dynamic_batching=batching)
    server = start("--threads=1", "--request-timeout-secs=0")

    def waiting():
        return serving.metric(server, "nv_inference_pending_request_count", "counter")

    for length in (10_000 * 4**attempt for attempt in range(10)):
        with contextlib.ExitStack() as stack:
            connections, seen = [], []
            for count, priority in ((length, 1), (length, 2), (1, 1)):
                body = count_to(count, parameters={"priority": priority})
                connections.append(stack.enter_context(send(server, "counter", body)))
                waiting()  # a round trip, after which the server has read the request
                seen.append(waiting())
            _, earlier, urgent = [queue_milliseconds(receive(each)) for each in connections]
        if seen == [0, 1, 2]:
            assert urgent < earlier
            return
    pytest.fail("two requests were never seen waiting")


def test_sigterm_answers_every_accepted_request(start, hold):
    hold(2)
    server = start()
    late = serving.encode("held", request([3, 4]))
    with send(server, "held", request([1, 2])) as queued, serving.connect(server) as uploading:
        uploading.sendall(late[:-1])
        wait_for_queue(server, "held", 1)
        with serving.connect(server) as idle:
            server.process.terminate()
            with contextlib.suppress(ConnectionResetError):
                assert idle.recv(1) == b""
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((server.host, server.port))
        uploading.sendall(late[-1:])
        assert output(receive(queued)) == [1, 2]
        last = receive(uploading)
        assert (output(last), last.headers["Connection"]) == ([3, 4], "close")
    assert server.process.wait() == 0


def test_readiness_fails_first_while_requests_are_still_served(repository):
    serving.add_model(repository, "echo", mlir.echo_program("tensor<2xf32>"))
    flags = (f"--model-repository={repository}", "--drain-delay-secs=1000")
    with Server(*flags, exit_status=128 + signal.SIGINT) as server:
        server.process.terminate()
        wait_until(lambda: server.get("/v2/health/ready").status == 503)
        assert output(server.post(INFER, request([1, 2]))) == [1, 2]
        server.process.send_signal(signal.SIGINT)  # which cuts the delay short
        server.process.wait()


def test_the_exit_timeout_answers_what_is_still_queued(start, hold):
    hold(2)
    server = start("--exit-timeout-secs=0.2")
    with send(server, "held", request([1, 2])) as queued:
        wait_for_queue(server, "held", 1)
        server.process.terminate()
        assert "--exit-timeout-secs" in refusal(receive(queued), 503)
