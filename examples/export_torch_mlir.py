"""Exports a PyTorch module for tensord, through torch-mlir. docs/linalg.md explains the choices.

    python examples/export_torch_mlir.py models/resnet18/1 --model resnet18.a1_in1k

writes a pretrained image classifier there. For your own model, change main().
"""

import argparse
import gc
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
from torch_mlir import fx
from torch_mlir.compiler_utils import TorchMlirCompilerError
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # so that this also runs as a script
from examples import comparison, torch_model


def make_buffers_persistent(module: torch.nn.Module) -> None:
    """torch-mlir looks for every buffer in the state dictionary."""
    for part in module.modules():
        for name, buffer in part.named_buffers(recurse=False):
            part.register_buffer(name, buffer, persistent=True)


def find_tensorctl() -> str:
    """torch-mlir cannot run what it writes, so tensord's engine does."""
    build = Path(__file__).resolve().parents[1] / "build"
    found = shutil.which("tensorctl", path=build) or shutil.which("tensorctl")
    if not found:
        raise comparison.ExportError(
            "checking the program takes tensorctl: run make, or put it on the PATH. "
            "Pass tolerance=math.inf to write it unchecked"
        )
    return found


def run_program(path: Path, output_count: int, arrays: comparison.Arrays) -> comparison.Arrays:
    inputs = [f"input{position}.npy" for position in range(len(arrays))]
    outputs = [f"output{position}.npy" for position in range(output_count)]
    for name, array in zip(inputs, arrays, strict=True):
        is_bf16 = array.dtype.name == "bfloat16"  # which .npy lacks
        np.save(path.parent / name, array.astype(np.float32) if is_bf16 else array)
    files = [f"--input_file={','.join(inputs)}", f"--output_file={','.join(outputs)}"]
    command = [find_tensorctl(), "infer", f"--model_file={path.name}", *files]
    result = subprocess.run(command, cwd=path.parent, capture_output=True, text=True)
    if result.returncode:
        raise comparison.ExportError(f"the program does not run: {result.stderr.strip()}")
    return [np.load(path.parent / name) for name in outputs]


def export(
    module: torch.nn.Module,
    inputs: Sequence[torch.Tensor],
    folder: Path,
    *,
    dynamic_axes: Mapping[int, Sequence[int]] | None = None,
    binary: bool = False,
    tolerance: float | None = None,
) -> None:
    """Writes FOLDER/model.mlir, if it answers as the module does. Else raises ExportError.

    Its tensors are named input0, input1, ... and output0, ...

    inputs: an example for each argument of forward(), in order.
    dynamic_axes: the axes to leave open, by argument: {0: [0, 1]}. Their examples must be longer
        than 1.
    binary: write FOLDER/model.mlirbc instead, which is half the size and loads sooner.
    tolerance: how far the program may be from PyTorch, as a share of an output's largest value.
        The default is 1e-3, or more for narrow floats. math.inf skips the comparison.
    """
    make_buffers_persistent(module)
    shapes = torch.export.ShapesCollection()
    # PyTorch would take a tensor that is the example of two inputs for one input.
    examples = tuple(example.clone() for example in inputs)
    for position, axes in (dynamic_axes or {}).items():
        shapes[examples[position]] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
    program = torch.export.export(module.eval(), examples, dynamic_shapes=shapes)
    decompositions = dict(get_decomposition_table())
    if dynamic_axes:
        # These would merge open axes, all but the first of which torch-mlir then takes to be 1.
        for op in (torch.ops.aten.linear.default, torch.ops.aten.matmul.default):
            decompositions.pop(op, None)
    # torch-mlir copies weights through nested lists. Scanning those would triple the time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        lowered = fx.export_and_import(
            program, output_type="linalg-on-tensors", decomposition_table=decompositions
        )
    except TorchMlirCompilerError as error:
        message = "torch-mlir cannot convert the op that it has named on standard error"
        raise comparison.ExportError(message) from error
    finally:
        if was_collecting:
            gc.enable()

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "model.mlirbc" if binary else "model.mlir")
        if binary:
            with path.open("wb") as file:
                lowered.operation.write_bytecode(file)
        else:
            path.write_text(str(lowered))
        comparison.compare(
            partial(run_program, path, len(program.graph_signature.user_outputs)),
            partial(torch_model.run, module),
            [torch_model.to_numpy(example) for example in inputs],
            open_axes=[(dynamic_axes or {}).get(position, ()) for position in range(len(inputs))],
            weight_types=torch_model.weight_types(module),
            tolerance=tolerance,
        )
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / path.name)


def main() -> None:
    parser = argparse.ArgumentParser(description="Exports one of timm's classifiers as linalg.")
    parser.add_argument("folder", type=Path, help="the version's folder: REPOSITORY/NAME/1")
    parser.add_argument("--model", default="resnet50.a1_in1k", help="default: %(default)s")
    parser.add_argument("--any-batch", action="store_true", help="leave the batch size open")
    parser.add_argument("--binary", action="store_true", help="write model.mlirbc")
    parser.add_argument("--tolerance", type=float, help="of the comparison with PyTorch")
    options = parser.parse_args()

    model = timm.create_model(options.model, pretrained=True)
    images = torch.zeros(2 if options.any_batch else 1, *model.pretrained_cfg["input_size"])
    dynamic_axes = {0: [0]} if options.any_batch else None
    export(
        model,
        [images],
        options.folder,
        dynamic_axes=dynamic_axes,
        binary=options.binary,
        tolerance=options.tolerance,
    )


if __name__ == "__main__":
    try:
        main()
    except comparison.ExportError as error:
        sys.exit(f"{Path(__file__).name}: {error}")
