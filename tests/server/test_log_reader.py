"""Whatever the log's reader does, the server answers and ends, and accounts for every line."""

import contextlib
import http.client
import json
import os
import re
import select
import signal
import socket
import subprocess
import termios
import threading
import tty
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import serving
from tests.support.programs import PATIENCE_SECONDS, SANITIZER_REPORT, TENSORD, wait_until
from tests.support.versions import adder, write_files

DROPPED = "tensord_log_lines_dropped_total"
GAP = re.compile(r"log lines dropped.*: (\d+)")
TEXT_LINE = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]{12}Z (error|warning|info|debug) +(.*)")
PADDING = "x" * 2000


def socket_ends():
    return tuple(end.detach() for end in socket.socketpair())


def terminal_ends():
    reading, writing = os.openpty()
    tty.setraw(writing)
    return reading, writing


def non_blocking_pipe_ends():
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    return reading, writing


class LoggingServer:
    """Its log is read only when a test says so."""

    def __init__(self, process, reading):
        self.process, self.reading = process, reading
        self.bytes, self.requests = bytearray(), 0
        self.read_until(rb"started: .*\n")
        self.port = int(re.search(rb"http://127.0.0.1:(\d+)", self.bytes)[1])
        self._lock = threading.Lock()

    def read_some(self):
        assert select.select([self.reading], [], [], PATIENCE_SECONDS)[0], "the log is silent"
        try:
            more = os.read(self.reading, 1 << 20)
        except OSError:  # how a terminal reports its end
            more = b""
        self.bytes += more
        return more

    def read_until(self, pattern):
        start = 0
        while not re.compile(pattern).search(self.bytes, start):
            start = self.bytes.rfind(b"\n") + 1
            assert self.read_some(), self.bytes[-2000:]

    def read_to_end(self):
        while self.read_some():
            pass

    def ask(self, paths, method="GET"):
        """Returns the last response's body."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)
        with contextlib.closing(connection):
            for path in paths:
                connection.request(method, path)
                body = connection.getresponse().read()
                with self._lock:
                    self.requests += 1
        return body

    def dropped(self):
        return int(re.search(rf"^{DROPPED} (\d+)", self.ask(["/metrics"]).decode(), re.M)[1])

    def overflow(self):
        wait_until(lambda: self.ask([f"/{PADDING}"] * 200) and self.dropped())

    def lines(self):
        """Each line's level, and its message or path. Fails unless all are whole."""
        text = self.bytes.decode()
        assert not SANITIZER_REPORT.search(text)
        assert text.endswith("\n")
        if text.startswith("{"):
            objects = map(json.loads, text.splitlines())
            return [(each["level"], each.get("path", each["message"])) for each in objects]
        return [TEXT_LINE.fullmatch(line).groups() for line in text.splitlines()]


@pytest.fixture
def start(repository):
    write_files(repository, {"m/1/model.mlir": adder(1), "counter/1/model.mlir": serving.COUNTER})
    command = [TENSORD, f"--model-repository={repository}", "--http-port=0", "--access-log"]
    with contextlib.ExitStack() as stack:

        def start(ends, *flags, while_shared=lambda writing: None):
            reading, writing = ends
            stack.callback(os.close, reading)
            process = subprocess.Popen([*command, *flags], stdout=writing, stderr=writing)
            stack.enter_context(process)
            stack.callback(process.kill)
            server = LoggingServer(process, reading)
            while_shared(writing)
            os.close(writing)
            return server

        yield start


def end(server):
    server.process.terminate()
    server.read_to_end()
    assert server.process.wait(PATIENCE_SECONDS) == 0


def is_access(text):
    return text.startswith(("/", "127.0.0.1 "))


@pytest.mark.parametrize(
    ("make_ends", "log_format"),
    [
        (os.pipe, "text"),
        (socket_ends, "json"),
        (terminal_ends, "text"),
        (non_blocking_pipe_ends, "json"),
    ],
)
def test_a_stalled_reader_loses_access_lines_and_is_told(start, repository, make_ends, log_format):
    server = start(make_ends(), f"--log-format={log_format}")
    server.overflow()
    write_files(repository, {"broken/1/model.mlir": "bad"})
    assert b"failed to load" in server.ask(["/v2/repository/models/broken/load"], "POST")
    server.read_until(GAP.pattern.encode())
    server.ask(["/resumed"])
    server.read_until(rb"/resumed")
    dropped = server.dropped()
    end(server)

    lines = server.lines()
    gaps = [(level, int(gap[1])) for level, text in lines if (gap := GAP.fullmatch(text))]
    assert {level for level, _ in gaps} == {"warning"}
    assert sum(count for _, count in gaps) == dropped
    assert sum(is_access(text) for _, text in lines) == server.requests - dropped
    assert any(level == "error" and "'broken'" in text for level, text in lines)


def test_sigterm_ends_a_server_whose_reader_has_stalled(start):
    def check_blocking(writing):
        assert os.get_blocking(writing)

    server = start(os.pipe(), while_shared=check_blocking)
    server.ask([f"/{PADDING}"] * 100)
    server.process.terminate()
    assert server.process.wait(PATIENCE_SECONDS) == 0
    server.read_to_end()
    assert all(text.count(" id=") == 1 for _, text in server.lines() if is_access(text))


def test_a_terminal_that_is_stopped_and_started(start):
    reading, writing = terminal_ends()
    with os.fdopen(os.dup(writing), "wb") as terminal:
        server = start((reading, writing))
        termios.tcflow(terminal, termios.TCOOFF)
        server.ask(["/first", "/second"])
        termios.tcflow(terminal, termios.TCOON)
    server.read_until(rb"/second")
    assert server.dropped() == 0
    end(server)


def test_a_new_reader_is_told_what_was_lost_without_one(start, tmp_path):
    fifo = tmp_path / "log"
    os.mkfifo(fifo)
    reading = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
    server = start((reading, os.open(fifo, os.O_WRONLY)))

    def read_from(path):
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as file:
            os.dup2(file.fileno(), reading, inheritable=False)

    read_from(os.devnull)
    wait_until(server.dropped)
    read_from(fifo)
    end(server)
    lines = [text for _, text in server.lines()]
    dropped = sum(int(gap[1]) for gap in map(GAP.fullmatch, lines) if gap)
    assert sum(map(is_access, lines)) == server.requests - dropped


def test_a_healthy_reader_gets_every_line_in_order(start):
    server = start(os.pipe())
    clients, numbers = range(4), range(600)  # more than both buffers hold
    with ThreadPoolExecutor(len(clients) + 1) as pool:
        reading = pool.submit(server.read_to_end)
        try:
            list(pool.map(lambda c: server.ask(f"/{c}/{n}/{PADDING}" for n in numbers), clients))
        finally:
            server.process.terminate()
        reading.result()
    assert server.process.wait(PATIENCE_SECONDS) == 0
    for client in clients:
        assert list(map(int, re.findall(rb"GET /%d/(\d+)/" % client, server.bytes))) == [*numbers]
    assert server.lines()[-1][1].startswith("stopping")


def test_the_last_line_of_an_abrupt_exit_arrives(start):
    server = start(os.pipe())
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(serving.encode("counter", serving.count_to(2**62)))
        server.ask(["/v2/health/live"] * 2)
        server.process.send_signal(signal.SIGINT)
        server.read_until(rb"stopping")
        server.process.send_signal(signal.SIGINT)
        server.read_to_end()
    assert server.lines()[-1] == ("warning", "interrupted again; exiting at once")
