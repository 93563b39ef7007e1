"""Clients that stall or are slow, and large requests that do not all fit in memory."""

import contextlib
import select
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tests.support import peers, serving, workloads
from tests.support.peers import KIB, MIB, Crowd, answer, upload
from tests.support.programs import has_sanitizer, wait_until
from tests.support.serving import output, receive, refusal, request

ECHO = "/v2/models/echo/infer"
long = pytest.mark.long


def program(argument, result, *lines):
    head = f'func.func public @main(%x: {argument} loc("x0")) -> {result} {{'
    return "\n".join([head, *lines, f"return %y : {result}", "}"])


def doubling(size="?"):
    vector = f"tensor<{size}xf32>"
    return program(vector, vector, f"%y = stablehlo.add %x, %x : {vector}")


def spreading(size):
    """From one number to size bytes of it."""
    types = "tensor<1xf32>", f"tensor<{size // 4}xf32>"
    line = "%y = stablehlo.broadcast_in_dim %x, dims = [0] : ({}) -> {}".format(*types)
    return program(*types, line)


def sorting(size):
    """From one number to itself, by sorting size bytes of it in a far larger workspace."""
    wide = f"tensor<{size // 4}xf32>"
    return program(
        "tensor<1xf32>",
        "tensor<1xf32>",
        f"%wide = stablehlo.broadcast_in_dim %x, dims = [0] : (tensor<1xf32>) -> {wide}",
        '%sorted = "stablehlo.sort"(%wide) ({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):',
        "%less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>",
        f"stablehlo.return %less : tensor<i1> }}) {{dimension = 0 : i64}} : ({wide}) -> {wide}",
        f"%y = stablehlo.slice %sorted [0:1] : ({wide}) -> tensor<1xf32>",
    )


def vector(size):
    return np.arange(size // 4, dtype=np.float32) % 7


@pytest.fixture
def limited(start, repository, tmp_path):
    """limited(MiB, *flags) serves "double" too, and returns the server and the clients' TLS."""
    serving.add_model(repository, "double", doubling())

    def start_with(budget, *flags, tls=False):
        tls_flags, context = serving.make_certificate(tmp_path) if tls else ([], None)
        # No timeout comes to the rescue, so whoever is kept out stays out.
        timeouts = "--request-timeout-secs=0", "--idle-timeout-secs=0"
        flags = f"--memory-budget={budget}MiB", "--threads=2", *timeouts, *tls_flags, *flags
        return start(*flags, tls=context), context

    return start_with


def in_use(server):
    return serving.metric(server, "tensord_memory_in_use_bytes")


def check_doubles(server, size, *forms, **options):
    x = vector(size)
    response = peers.infer(server, upload("double", x, *forms), **options)
    assert np.array_equal(answer(response), 2 * x)


def is_readable(connection, seconds=0):
    return bool(select.select([connection], [], [], seconds)[0])


# ---- Stalled clients and memory ----


@pytest.mark.parametrize(
    ("forms", "sent"),
    [
        ([], 1100 * KIB),
        pytest.param(["chunked"], 1100 * KIB, marks=long),
        pytest.param(["expect"], 10 * KIB, marks=long),
        pytest.param(["expect"], 0, marks=long),
    ],
)
def test_a_stalled_upload_costs_what_it_has_sent(limited, forms, sent):
    server, _ = limited(256)
    before, resident = in_use(server), server.resident_bytes()
    stalled = [upload("double", np.zeros(size * MIB // 4, "f4"), *forms) for size in (8, 40)]
    with Crowd(server) as crowd:
        for each in 8 * stalled:
            crowd.stall_upload(each, sent)
        wait_until(lambda: crowd.stalls == 16 and in_use(server) - before >= 16 * sent)
        assert in_use(server) - before < 16 * (1.5 * sent + 16 * KIB)
        if not has_sanitizer():
            assert server.resident_bytes() - resident < 16 * 1.5 * sent + 4 * MIB
        check_doubles(server, 16 * MIB)


@pytest.mark.parametrize(
    ("forms", "drips", "tls"),
    [
        ([], True, False),
        pytest.param([], False, True, marks=long),
        pytest.param(["chunked", "expect"], False, False, marks=long),
        pytest.param(["json"], True, False, marks=long),
    ],
)
def test_uploads_that_stop_near_their_end_give_way(limited, forms, drips, tls):
    server, context = limited(24, tls=tls)
    stalled = upload("double", vector(2 * MIB), *forms)
    with Crowd(server, context, reconnects=True) as crowd:
        for _ in range(14):
            crowd.stall_upload(stalled, len(stalled.body) - 10_000, drips)
        wait_until(lambda: crowd.stalls >= 2)
        check_doubles(server, 5 * MIB, tls=context)


@pytest.mark.parametrize(
    ("model", "drips", "tls"),
    [
        ("spread", True, False),
        pytest.param("spread", False, True, marks=long),
        pytest.param("double", False, False, marks=long),
    ],
)
def test_answers_that_are_not_read_give_way(limited, repository, model, drips, tls):
    serving.add_model(repository, "spread", spreading(8 * MIB))
    server, context = limited(64, tls=tls)
    unread = upload(model, vector(4 if model == "spread" else 8 * MIB))
    with Crowd(server, context, reconnects=True) as crowd:
        for _ in range(10):
            crowd.stall_download(unread, drips)
        wait_until(lambda: crowd.stalls >= 5)
        assert output(server.post(ECHO, request([1, 2]))) == [1, 2]
        check_doubles(server, 12 * MIB, tls=context)


@long
def test_many_small_uploads_that_stall_give_way(limited):
    server, _ = limited(8)
    stalled = upload("double", vector(30 * KIB))
    with Crowd(server) as crowd:
        for _ in range(400):
            crowd.stall_upload(stalled, 29 * KIB)
        wait_until(lambda: crowd.stalls == 400)
        check_doubles(server, 30 * KIB)
        check_doubles(server, MIB)


def test_only_the_memory_that_is_needed_is_taken_back(limited, repository):
    serving.add_model(repository, "spread", spreading(6 * MIB))
    server, _ = limited(60)
    large, small = upload("double", vector(10 * MIB)), upload("double", vector(MIB))
    unread = upload("spread", np.ones(1, "f4"))
    with contextlib.ExitStack() as stack:
        slow, reader, *stalled = (stack.enter_context(peers.connect(server)) for _ in range(4))
        slow.sendall(small.head + small.body[:-1])
        reader.sendall(unread.head + unread.body)
        assert is_readable(reader, 60)
        for each in stalled:
            each.sendall(large.head + large.body[:-1])
        check_doubles(server, 10 * MIB)
        (dropped,) = [each for each in stalled if is_readable(each)]
        assert "--memory-budget" in refusal(receive(dropped), 408)
        slow.sendall(small.body[-1:])
        assert len(answer(receive(slow))) == MIB // 4
        assert len(answer(receive(reader))) == 6 * MIB // 4


@long
def test_a_request_that_needs_more_than_it_shows_gets_it(limited, repository):
    serving.add_model(repository, "sort", sorting(2 * MIB))
    server, _ = limited(64)
    stalled = upload("double", vector(2 * MIB))
    with Crowd(server) as crowd:
        for _ in range(27):
            crowd.stall_upload(stalled, 2 * MIB - 1)
        wait_until(lambda: crowd.stalls == 27 and in_use(server) > 53 * MIB)
        assert output(server.post("/v2/models/sort/infer", request([3], [1]))) == [3]


@long
def test_a_client_that_waits_for_a_benchmark_has_not_stalled(limited, repository):
    serving.add_model(repository, "slow", workloads.products(20, 256))
    server, _ = limited(40)
    slow = upload("double", vector(8 * MIB))
    options = [b'{"max_seconds": 4, "frame_count": 1000000}']  # a list is sent in chunks
    with ThreadPoolExecutor(2) as pool, peers.connect(server) as sender:
        profile = pool.submit(server.post, "/v2/models/slow/profile", options)
        sender.sendall(slow.head + slow.body[: 7 * MIB])
        honest = pool.submit(check_doubles, server, 9 * MIB)
        with contextlib.suppress(OSError):
            while not is_readable(sender, 0.05):
                sender.sendall(bytes(2 * KIB))
        honest.result()
        assert profile.result().status == 200


# ---- Taking turns ----


@pytest.mark.parametrize(
    ("size", "forms", "seconds"),
    [
        (28 * MIB, ["expect"], 0),
        (4 * MIB, [], 0.3),
        (4 * MIB, ["chunked"], 0),
        (4 * MIB, ["gzip"], 0),
        pytest.param(4 * MIB, ["json", "expect"], 0, marks=long),
        pytest.param(4 * MIB, ["expect"], 5, marks=long),
    ],
)
def test_large_uploads_take_turns(limited, size, forms, seconds):
    server, _ = limited(size * 50 // 7 // MIB)
    x = vector(size)
    sent = upload("double", x, *forms)
    with ThreadPoolExecutor(8) as pool:
        responses = pool.map(lambda _: peers.infer(server, sent, seconds=seconds), range(8))
        assert all(np.array_equal(answer(each), 2 * x) for each in responses)


@contextlib.contextmanager
def occupied(server, size):
    """A request stays in the queue of "held", until the block ends."""
    first = upload("held", vector(size))
    with peers.connect(server) as connection:
        connection.sendall(first.head + first.body)
        serving.wait_for_queue(server, "held", 1)
        yield


@pytest.fixture
def crowded(limited, repository):
    serving.add_model(repository, "held", doubling(), dynamic_batching=serving.held_batching(2))
    return lambda *flags: limited(24, *flags)[0]


def test_uploads_wait_in_order_and_small_requests_pass(crowded):
    server = crowded()
    sent = upload("double", vector(4 * MIB), "expect")
    with contextlib.ExitStack() as stack:
        with occupied(server, 9 * MIB):
            first, leaving, last = (stack.enter_context(peers.connect(server)) for _ in range(3))
            for each in (first, leaving, last):
                each.sendall(sent.head)
                assert output(server.post(ECHO, request([1, 2]))) == [1, 2]
            assert not any(map(is_readable, (first, leaving, last)))
            leaving.close()
            canceled = "nv_inference_request_failure", "double", ',reason="CANCELED"'
            wait_until(lambda: serving.metric(server, *canceled) == 1)
        assert is_readable(last, 60)
        assert is_readable(first)
        for each in (first, last):
            assert peers.read_exactly(each, len(peers.CONTINUE)) == peers.CONTINUE
            each.sendall(sent.body)
            assert len(answer(receive(each))) == MIB


@pytest.mark.parametrize(
    ("size", "forms"), [(2 * MIB, []), pytest.param(MIB, ["gzip"], marks=long)]
)
def test_a_slow_run_keeps_out_only_what_does_not_fit_beside_it(crowded, size, forms):
    server = crowded()
    with occupied(server, 9 * MIB), peers.connect(server) as too_large:
        too_large.sendall(upload("double", vector(4 * MIB), "expect").head)
        wait_until(lambda: serving.metric(server, "tensord_requests_waiting_for_memory") == 1)
        check_doubles(server, size, *forms)
        assert not is_readable(too_large)


@long
def test_small_requests_do_not_put_a_refusal_off_for_ever(limited, repository):
    serving.add_model(repository, "smooth", workloads.SMOOTHING)
    server, _ = limited(64)
    hopeless, small = request([0] * 5000 * 16, [5000, 16]), upload("double", vector(200 * KIB))
    with ThreadPoolExecutor(25) as pool:

        def keep_sending(seconds):
            while not has_ended.is_set():
                answer(peers.infer(server, small, seconds=seconds))

        has_ended = threading.Event()
        senders = [pool.submit(keep_sending, 0.2 + i / 100) for i in range(24)]
        try:
            wait_until(lambda: in_use(server) > 2 * MIB)
            response = server.post("/v2/models/smooth/infer", hopeless)
        finally:
            has_ended.set()
        assert "--memory-budget" in refusal(response, 503)
        for each in senders:
            each.result()


def test_a_wait_ends_at_the_deadline(limited, repository):
    """An unread answer is in the way. Its own deadline starts later, once its batch has waited."""
    batching = {"max_requests": 2, "max_queue_delay_microseconds": 500_000}
    serving.add_model(repository, "spread", spreading(12 * MIB), dynamic_batching=batching)
    server, _ = limited(40, "--request-timeout-secs=1.5")
    unread = upload("spread", vector(4))
    with peers.connect(server) as reader, ThreadPoolExecutor(2) as pool:
        reader.sendall(unread.head + unread.body)
        assert output(server.post(ECHO, request([1, 2]))) == [1, 2]
        waiting = [
            upload("double", np.zeros(3 * MIB, "f4"), form) for form in ("expect", "chunked")
        ]
        for response in pool.map(lambda each: peers.infer(server, each), waiting):
            assert "--request-timeout-secs" in refusal(response, 503)


@pytest.mark.parametrize(("model", "size"), [("double", 9 * MIB), ("fixed", 6 * MIB)])
def test_what_can_never_fit_is_refused_before_its_body(limited, repository, model, size):
    serving.add_model(repository, "fixed", doubling(6 * MIB // 4))
    server, _ = limited(16)
    with peers.connect(server) as connection:
        connection.sendall(upload(model, vector(size)).head)
        message = refusal(receive(connection), 503)
    assert "can never fit" in message
    assert "--memory-budget" in message


@pytest.mark.parametrize("forms", [[], ["chunked"], ["gzip"]])
def test_what_fits_only_alone_is_served(limited, forms):
    """Its inputs and outputs share their place in the workspace, which no guess counts on."""
    server, _ = limited(13)
    check_doubles(server, 4 * MIB, *forms)


# ---- Stalled clients and connections ----


def wakeups(server):
    """How often the loop's thread has slept, and the clock ticks for which it has not."""
    task = Path(f"/proc/{server.process.pid}/task/{server.process.pid}")
    switches = (task / "status").read_text().partition("voluntary_ctxt_switches:")[2].split()[0]
    user, system = (task / "stat").read_text().rpartition(")")[2].split()[11:13]
    return int(switches) + int(user) + int(system)


def test_stalled_handshakes_let_the_loop_sleep(limited):
    server, _ = limited(64, "--model-control-mode=none", tls=True)

    def sleeps():
        before = wakeups(server)
        time.sleep(0.2)
        return wakeups(server) - before < 5

    with Crowd(server) as crowd:
        for _ in range(20):
            crowd.stall_opening(peers.HALF_A_HANDSHAKE)
        wait_until(lambda: crowd.stalls == 20)
        assert output(server.post(ECHO, request([1, 2]))) == [1, 2]
        wait_until(sleeps, "the loop to sleep")
        assert server.stop() == 0


@pytest.mark.parametrize(
    ("stage", "count"),
    [
        ("handshake", 200),
        ("upload", 8),
        pytest.param("upload", 200, marks=long),
        pytest.param("headers", 8, marks=long),
        pytest.param("headers", 200, marks=long),
    ],
)
def test_stalled_clients_do_not_use_up_the_connections(limited, stage, count):
    server, _ = limited(64, "--max-connections=8", tls=stage == "handshake")
    times = 20 if count == 8 else 3  # a large crowd makes each connection wait its turn
    openings = {"handshake": peers.HALF_A_HANDSHAKE, "headers": peers.HALF_THE_HEADERS}
    with Crowd(server, reconnects=True) as crowd:
        for _ in range(count):
            if stage == "upload":
                crowd.stall_upload(upload("double", vector(8 * KIB)), 10, drips=True)
            else:
                crowd.stall_opening(openings[stage])
        wait_until(lambda: crowd.stalls >= count)
        wait_until(
            lambda: all(server.post(ECHO, request([1, 2])).status == 200 for _ in range(times))
        )


def test_a_burst_of_newcomers_waits_for_stalled_connections_to_go(limited):
    server, _ = limited(64, "--max-connections=8")
    with contextlib.ExitStack() as stack:
        server.process.send_signal(signal.SIGSTOP)  # so that all are in the backlog at once
        try:
            for _ in range(8 + 128):
                stack.enter_context(peers.connect(server)).sendall(peers.HALF_THE_HEADERS)
            newcomer = stack.enter_context(peers.connect(server))
            newcomer.sendall(b"GET /v2/health/live HTTP/1.1\r\nHost: localhost\r\n\r\n")
        finally:
            server.process.send_signal(signal.SIGCONT)
        assert receive(newcomer).status == 200
