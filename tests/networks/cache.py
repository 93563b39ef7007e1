"""The catalogue's networks as files, exported when they are first asked for.

They are kept in TENSORD_NETWORKS (default: build/networks). Delete a network's folder to have it
exported again. Reading one takes nothing but NumPy.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.support import mlir
from tests.support.programs import ROOT, Server

CACHE = ROOT / os.environ.get("TENSORD_NETWORKS", "build/networks")

# How far an answer may be from the framework's, as a share of the largest output.
TOLERANCE = 1e-4
# An int8 or bf16 answer is compared with the f32 one. This only tells it from a broken one.
NARROW_TOLERANCE = 0.3


@dataclass(frozen=True)
class Network:
    name: str
    folder: Path
    input_files: dict[str, Path]  # in the program's order
    weight_bytes: int

    @property
    def program(self) -> Path:
        return self.folder / "model.mlir"

    @property
    def onnx(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def for_openvino(self) -> Path:
        """What OpenVINO runs best. In int8 that is NNCF's form, made when it is first asked for."""
        if not self.name.endswith("_int8"):
            return self.onnx
        path = self.folder / "model.openvino.xml"
        if not path.exists():
            original = self.name.removesuffix("_int8")
            command = [sys.executable, "-m", "tests.networks.for_openvino", original, str(path)]
            subprocess.run(command, cwd=ROOT, check=True, stdout=sys.stderr)
        return path

    @property
    def tolerance(self) -> float:
        return NARROW_TOLERANCE if self.name.endswith("_int8") else TOLERANCE

    @property
    def bytecode(self) -> Path:
        """The same program, converted when it is first asked for."""
        path = self.folder / "model.mlirbc"
        if not path.exists():
            command = [sys.executable, "-m", "tests.support.forms", self.program, path]
            subprocess.run(list(map(str, command)), cwd=ROOT, check=True)
        return path

    @property
    def inputs(self) -> dict[str, np.ndarray]:
        return {name: np.load(path) for name, path in self.input_files.items()}

    @property
    def onnx_inputs(self) -> dict[str, np.ndarray]:
        """The same inputs for model.onnx, which may want their axes in another order."""
        reordered = self.folder.glob("*.onnx.npy")
        return self.inputs | {path.name.split(".")[0]: np.load(path) for path in reordered}

    @property
    def expected(self) -> np.ndarray:
        """What the network's own framework answers to the inputs."""
        return np.load(self.folder / "expected.npy")

    def add_to(self, repository: Path) -> None:
        """Links the model's files into a repository."""
        version = repository / self.name / "1"
        version.mkdir(parents=True)
        for path in (self.program, *self.folder.glob("weights.safetensors")):
            (version / path.name).symlink_to(path)


def load(name: str) -> Network:
    folder = CACHE / name
    if not folder.exists():
        print(f"Exporting {name} into {folder}", file=sys.stderr)
        command = [sys.executable, "-m", "tests.networks.catalogue", str(CACHE), name]
        subprocess.run(command, cwd=ROOT, check=True)
    description = json.loads((folder / "network.json").read_text())
    input_files = {input_: folder / f"{input_}.npy" for input_ in description["inputs"]}
    return Network(name, folder, input_files, description["weight_bytes"])


@contextlib.contextmanager
def serving(networks: Sequence[Network], *flags: str, **programs: str) -> Iterator[Server]:
    """Serves these networks, and any further programs under their keywords' names."""
    with tempfile.TemporaryDirectory() as folder:
        for network in networks:
            network.add_to(Path(folder))
        for name, program in programs.items():
            mlir.write_model(Path(folder), name, program)
        with Server(f"--model-repository={folder}", *flags) as server:
            for network in networks:
                if server.get(f"/v2/models/{network.name}/ready").status != 200:
                    raise RuntimeError(f"{network.name} did not load:\n{server.log}")
            yield server


def relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference, as a share of the largest output. Infinite for NaN or a misfit."""
    if actual.shape != expected.shape or not np.isfinite(actual).all():
        return np.inf
    return float(np.abs(actual - expected).max() / np.abs(expected).max())
