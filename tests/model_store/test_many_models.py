"""A load or unload looks at its own model alone, and still sees all that concerns that model."""

import contextlib
import ctypes
import os
import select
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.serving import metric
from tests.support.versions import adder, ask, index, write_files

IN_OPEN = 0x20


@contextlib.contextmanager
def watching_opens(folder):
    """Yields a function that tells whether the folder, or anything in it, has been opened."""
    libc = ctypes.CDLL(None)
    with os.fdopen(libc.inotify_init1(os.O_CLOEXEC), "rb") as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(folder), IN_OPEN) >= 0
        yield lambda: bool(select.select([events], [], [], 0)[0])


@pytest.fixture
def start(serve, repository, tmp_path):
    """The repository is a link, and so is the model 'late', to a folder that is yet to be made. So
    a test can change either without the file event that would cause a scan."""
    write_files(repository, {"a/1/model.mlir": adder(1), "b/1/model.mlir": adder(2)})
    (repository / "late").symlink_to(tmp_path / "late")
    (tmp_path / "current").symlink_to(repository)

    def start(mode):
        flags = ["--load-model=*"] if mode == "explicit" else []
        flags += [f"--model-control-mode={mode}", "--repository-poll-secs=3600"]
        return serve(f"--model-repository={tmp_path}/current", *flags)

    return start


def post(server, model, action):
    return server.post(f"/v2/repository/models/{model}/{action}")


@pytest.mark.parametrize("mode", ["explicit", "poll"])
def test_a_command_opens_no_other_models_folder(start, repository, tmp_path, mode):
    server = start(mode)
    with watching_opens(repository / "b") as was_opened:
        assert post(server, "a", "unload").status == 200
        assert ask(server, "a") is None
        assert post(server, "a", "load").status == 200
        assert ask(server, "a") == (1, 1)
        for name in ("unknown", "late"):
            assert post(server, name, "load").status == 404
        write_files(tmp_path, {"late/1/model.mlir": adder(3)})
        with ThreadPoolExecutor(4) as pool:
            responses = pool.map(lambda name: post(server, name, "load"), ["late", "a"] * 4)
        assert {response.status for response in responses} == {200}
        assert ask(server, "late") == (1, 3)
        assert not was_opened()
        list((repository / "b").iterdir())
        assert was_opened()
    assert metric(server, "tensord_models_ready") == 3


def test_a_load_takes_no_name_that_a_scan_would_ignore(start, repository):
    server = start("explicit")
    write_files(repository, {"c.tmp/1/model.mlir": adder(3), "ab/1/model.mlir": adder(3)})
    for name in ("c.tmp", "*", "a*", "AB"):
        assert post(server, name, "load").status == 404


def test_a_name_that_holds_no_model_stays_unknown(start, repository):
    server = start("poll")
    write_files(repository, {"notes": "text", "empty/readme.txt": "text"})
    for name in ("notes", "empty"):
        for action in ("load", "unload"):
            assert b"unknown model" in post(server, name, action).body
    assert {entry["name"] for entry in server.post("/v2/repository/index").json()} == {"a", "b"}
    assert metric(server, "tensord_models_not_ready") == 0


def test_a_load_sees_that_the_repository_is_lost_and_back(start, repository, tmp_path):
    server = start("explicit")

    def point_at(target):
        (tmp_path / "next").symlink_to(target)
        (tmp_path / "next").rename(tmp_path / "current")

    point_at(write_files(tmp_path / "empty", {}))
    assert b"storage seems to be lost" in post(server, "a", "load").body
    assert (ask(server, "a"), metric(server, "tensord_models_without_storage")) == ((1, 1), 2)
    point_at(repository)
    assert post(server, "a", "load").status == 200
    assert metric(server, "tensord_models_without_storage") == 0


def test_a_load_tells_a_models_lost_storage_from_its_deletion(start, repository, tmp_path):
    server = start("explicit")
    write_files(tmp_path, {"late/1/model.mlir": adder(3)})
    assert post(server, "late", "load").status == 200
    shutil.rmtree(tmp_path / "late")
    for _ in range(2):
        assert b"broken link" in post(server, "late", "load").body
    assert ask(server, "late") == (1, 3)
    shutil.rmtree(repository / "a")
    assert post(server, "a", "load").status == 404
    assert index(server, "a").get(1, {}).get("state") != "READY"
    assert server.get("/v2/health/ready").status == 200


def test_commands_may_overlap_the_timed_scans(serve, repository):
    """A scan that began before a version was copied must not undo that version's load."""
    write_files(repository, {f"m{i}/1/model.mlir": adder(1) for i in range(200)})
    flags = ("--model-control-mode=explicit", "--repository-poll-secs=0.001")
    server = serve(f"--model-repository={repository}", *flags)
    for version in range(2, 30):
        for name in ("m0", f"a{version}"):
            write_files(repository, {f"{name}/{version}/model.mlir": adder(version)})
            assert post(server, name, "load").status == 200
            assert ask(server, name) == (version, version)
    assert metric(server, "tensord_models_ready") == 29
