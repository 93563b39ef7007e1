import subprocess
import sys

import pytest

from tests.support.programs import ROOT


def check(folder, source, header, library="stdio.h"):
    path = folder / source
    path.parent.mkdir(parents=True)
    path.write_text(f'#include <{library}>\n#include "{header}"\n')
    command = [sys.executable, ROOT / "scripts/check_includes.py"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def test_an_include_may_point_down(tmp_path):
    assert check(tmp_path, "server/http/routes.c", "model_store/store.h").returncode == 0


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("engine/base/error.c", "engine/graph/graph.h"),
        ("engine/mlir/reader.c", "engine/kernels/kernels.h"),
        ("server/http/routes.c", "engine/runtime/plan.h"),
        ("server/calls/call.c", "server/http/exchange.h"),
        ("server/calls/call.c", "server/server.h"),
        ("client/main.c", "server/http/routes.h"),
        ("engine/formats/npy.c", "engine/formats/../graph/graph.h"),
    ],
)
def test_an_include_that_points_up_or_sideways_is_named(tmp_path, source, header):
    result = check(tmp_path, source, header)
    assert result.returncode == 1
    assert f"{source}:2:" in result.stderr
    assert header in result.stderr


def test_only_the_http_folder_may_include_its_library(tmp_path):
    header = "server/calls/call.h"
    assert check(tmp_path, "server/http/http.c", header, "microhttpd.h").returncode == 0
    result = check(tmp_path, "server/calls/call.c", header, "microhttpd.h")
    assert result.returncode == 1
    assert "server/calls/call.c:1: only server/http/ may include microhttpd.h" in result.stderr
