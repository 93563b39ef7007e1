import contextlib
import functools

import pytest

from tests.support import programs


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the slow repetitions")


def pytest_collection_modifyitems(config, items):
    if not config.option.long:
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.fixture(scope="session")
def is_long(pytestconfig):
    """Whether a test is to make all of its repetitions, rather than a quick share of them."""
    return pytestconfig.option.long


@pytest.fixture(scope="session")
def tensorctl():
    """tensorctl("infer", ...) runs the client. It must succeed, unless check=False."""
    return functools.partial(programs.run, programs.TENSORCTL)


@pytest.fixture(scope="module")
def runner():
    """Runs a program on every engine, and sees that threads and batching change no bit."""
    from tests.differential.compare import Runner  # not every job's environment has its packages

    runner = Runner()
    yield runner
    assert runner.close() == 0


@pytest.fixture
def repository(tmp_path):
    """An empty model repository, for tests.support.mlir.write_model to fill."""
    path = tmp_path / "models"
    path.mkdir()
    return path


@pytest.fixture
def serve():
    """serve(*arguments) starts a Server, which must end cleanly once the test is over."""
    with contextlib.ExitStack() as servers:
        yield lambda *arguments, **options: servers.enter_context(
            programs.Server(*arguments, **options)
        )
