"""Checks that includes point one way, as docs/architecture.md describes. Run it from the root."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

BASE = ("engine/tensord.h", "engine/base/")
PUBLIC = (*BASE, "engine/formats/", "engine/profile/")
GRAPH = (*BASE, "engine/kernels/", "engine/graph/")
DIALECTS = (*GRAPH, "engine/passes/", "engine/front_ends/", "engine/mlir/")
# The runtime sees a program through one header, and so nothing of any front end.
RUNTIME = (*GRAPH, "engine/passes/", "engine/front_ends/program.h")

# What the files under each path may include, besides each other. The first match counts.
ALLOWED: dict[str, tuple[str, ...]] = {
    "engine/tensord.h": (),
    "engine/base/": BASE,
    "engine/formats/": BASE,
    "engine/profile/": (*BASE, "engine/formats/"),
    "engine/kernels/": BASE,
    "engine/mlir/": BASE,
    "engine/graph/": GRAPH,
    "engine/passes/": GRAPH,
    "engine/front_ends/": GRAPH,
    "engine/dialects/": DIALECTS,
    "engine/runtime/": RUNTIME,
    "model_store/": PUBLIC,
    "server/calls/": (*PUBLIC, "model_store/"),
    "server/": (*PUBLIC, "model_store/"),
    "client/": (*PUBLIC, "model_store/"),
}

# Libraries' headers that only the files under one path may include.
CONFINED = {"microhttpd.h": "server/http/"}

INCLUDE = re.compile(r'\s*#\s*include\s*"([^"]+)"')
LIBRARY_INCLUDE = re.compile(r"\s*#\s*include\s*<([^>]+)>")


def faults_of(path: Path) -> Iterator[str]:
    layer = next((layer for layer in ALLOWED if path.as_posix().startswith(layer)), None)
    if layer is None:
        yield f"{path}: belongs to no layer; add its folder to scripts/check_includes.py"
        return
    for number, line in enumerate(path.read_text().splitlines(), start=1):
        match = INCLUDE.match(line)
        if match and (".." in match[1] or not match[1].startswith((layer, *ALLOWED[layer]))):
            yield f"{path}:{number}: {layer} may not include {match[1]}"
        library = LIBRARY_INCLUDE.match(line)
        if library and not path.as_posix().startswith(CONFINED.get(library[1], "")):
            yield f"{path}:{number}: only {CONFINED[library[1]]} may include {library[1]}"


def main() -> int:
    folders = sorted({Path(layer).parts[0] for layer in ALLOWED})
    paths = [path for folder in folders for path in sorted(Path(folder).rglob("*.[ch]"))]
    faults = [fault for path in paths for fault in faults_of(path)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
