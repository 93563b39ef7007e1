"""Public programs that come without expected values, served and compared with XLA.

CORPUS names the folder that holds conformance/ and exports/. Without one these are skipped.
"""

import itertools
import os
import re
from pathlib import Path

# Otherwise XLA keeps bf16 intermediates in f32, which the specification does not. And each program
# runs once, so LLVM's optimising would only take time.
os.environ["XLA_FLAGS"] = "--xla_allow_excess_precision=false --xla_backend_optimization_level=0"

import ml_dtypes
import numpy as np
import pytest
from jax._src.interpreters import mlir
from jaxlib.mlir import ir

from tests.differential.xla import compile_program
from tests.support import programs

CORPUS = Path(os.environ.get("CORPUS", programs.ROOT.parent / "shared"))
DYNAMIC = sorted(CORPUS.glob("conformance/stablehlo/dynamic/*.mlir"))
EXPORTS = sorted(
    path
    for folder in ("r-xla", "jax-exports", "iree-stablehlo-models", "tf-iree-mnist")
    for path in CORPUS.glob(f"exports/{folder}/*.mlir")
)

REFUSED = {
    "conv_general_dilated_1d_stride_2_even_dynamic": "window_strides must list 1 integers",
    "conv_general_dilated_1d_stride_2_odd_dynamic": "window_strides must list 1 integers",
    "jax_resnet_50": "are elided",
    "op-custom_call": "unsupported target @print_tensor",
}

DTYPES = {
    "i1": np.bool_,
    "bf16": ml_dtypes.bfloat16,
    "complex<f32>": np.complex64,
    "complex<f64>": np.complex128,
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
}
TENSOR = r"tensor<(?:[\d?]+x)*(?:complex<\w+>|\w+)>"


def entry_types(text):
    """The types of @main's arguments and of its results."""
    header = re.search(r"func\.func (?:public )?@main ?\((.*)", text)[1]
    return [re.findall(TENSOR, side) for side in header.split("->", 1)]


def seeded(type_, rng, scale=1.0):
    sizes, element = re.fullmatch(r"tensor<((?:\d+x)*)(.*)>", type_).groups()
    shape, dtype = tuple(map(int, sizes.split("x")[:-1])), np.dtype(DTYPES[element])
    if dtype.kind in "biu":
        return np.asarray(rng.integers(0, 2 if dtype.kind == "b" else 5, shape), dtype)
    values = rng.normal(0, scale, shape)
    return np.asarray(values + 1j * rng.normal(0, 1, shape) if dtype.kind == "c" else values, dtype)


def run(tensorctl, folder, model, inputs, like):
    """The model's outputs, read as arrays of the types in like."""
    files = [folder / f"input{i}.npy" for i in range(len(inputs))]
    for file, array in zip(files, inputs, strict=True):
        np.save(file, array)
    given = [f"--input_file={','.join(map(str, files))}"] if files else []
    dump = ["--enable_dump=true", "--dump_format=npy", f"--dump_path={folder}"]
    tensorctl("infer", f"--model_file={model}", *given, *dump)
    found = [next(folder.glob(f"*output_{i}_*.npy")) for i in range(len(like))]
    return [np.load(file).astype(array.dtype) for file, array in zip(found, like, strict=True)]


def assert_agree(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours.shape == theirs.shape
        if theirs.dtype.kind in "biu":
            np.testing.assert_array_equal(ours, theirs)
            continue
        # Two roundings of a narrow type; for the others, 1e-4 of the largest output.
        narrow = theirs.dtype.itemsize == 2
        wide = np.complex128 if theirs.dtype.kind == "c" else np.float64
        relative = 2 * float(ml_dtypes.finfo(theirs.dtype).eps) if narrow else 0
        ours, theirs = ours.astype(wide), theirs.astype(wide)
        largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        np.testing.assert_allclose(ours, theirs, rtol=relative, atol=1e-4 * largest)


def assert_refused(tensorctl, path):
    result = tensorctl("model_info", f"--model_file={path}", check=False)
    assert result.returncode != 0
    assert re.search(rf"{path.name}:\d+:\d+: .*{REFUSED[path.stem]}", result.stderr)


# ---- Symbolic shapes ----


def refine(text, variables, static_types):
    """The program for these sizes, with its shapes refined by JAX."""
    declared, results = entry_types(text)
    lines = [
        f"%v{i} = stablehlo.constant dense<{size}> : tensor<i64>"
        for i, size in enumerate(variables)
    ]
    for i, static in enumerate(static_types, len(variables)):
        lines.append(f"%v{i} = stablehlo.convert %x{i} : ({static}) -> {declared[i]}")
    values = ", ".join(f"%v{i}" for i in range(len(declared)))
    outputs, types = ", ".join(f"%y{i}" for i in range(len(results))), ", ".join(results)
    lines.append(f"{outputs} = call @inner({values}) : ({', '.join(declared)}) -> ({types})")
    lines.append(f"return {outputs} : {types}")
    arguments = ", ".join(f"%x{i}: {t}" for i, t in enumerate(static_types, len(variables)))
    main = f"func.func public @main({arguments}) -> ({types}) {{\n" + "\n".join(lines) + "\n}\n"
    wrapped = text.replace("func.func public @main", main + "func.func private @inner")
    with mlir.make_ir_context():
        return str(mlir.refine_polymorphic_shapes(ir.Module.parse(wrapped)))


def compile_for_some_shapes(text, size):
    """The files do not say how each `?` follows from the dimension variables, so this searches."""
    declared, _ = entry_types(text)
    count = len(list(itertools.takewhile("tensor<i64>".__eq__, declared)))
    tensors, variables = "\n".join(declared[count:]), [size + i for i in range(count)]
    candidates = [*variables, 2 * size, size + 1, size - 1, size + 2, 3 * size, size * size]
    for sizes in itertools.product(candidates, repeat=tensors.count("?")):
        static_types = tensors.replace("?", "{}").format(*sizes).split()
        try:
            return variables, static_types, compile_program(refine(text, variables, static_types))
        except Exception:  # XLA and MLIR raise many kinds
            continue
    pytest.fail("XLA accepts none of the shapes that were tried")


@pytest.mark.parametrize("path", DYNAMIC, ids=lambda path: path.stem)
def test_symbolic_shapes_agree_with_xla(path, tensorctl, tmp_path, is_long):
    if path.stem in REFUSED:
        assert_refused(tensorctl, path)
        return
    for size in (4, 7) if is_long else (7,):
        variables, static_types, on_xla = compile_for_some_shapes(path.read_text(), size)
        rng = np.random.default_rng(size)
        tensors = [seeded(type_, rng) for type_ in static_types]
        expected = on_xla(tensors)
        inputs = [np.asarray(variable, np.int64) for variable in variables] + tensors
        folder = tmp_path / str(size)
        folder.mkdir()
        assert_agree(run(tensorctl, folder, path, inputs, expected), expected)


# ---- Exports ----


def for_xla(text):
    """Respells what XLA does not read: IREE's constants and globals, and other entry points."""
    text = re.sub(r"(util\.unfoldable_|arith\.)constant", "stablehlo.constant", text)
    weights = dict(re.findall(r'util\.global private (@"[^"]+") = (.*)', text))
    pointers = dict(re.findall(r'(%\S+) = util\.global\.address (@"[^"]+")', text))
    text = re.sub(r"(?m)^.*util\.global(\.address| private) .*$", "", text)
    text = re.sub(
        r"util\.global\.load\.indirect (%\S+) .*",
        lambda load: f"stablehlo.constant {weights[pointers[load[1]]]}",
        text,
    )
    return text if "@main" in text else re.sub(r"func\.func @\w+", "func.func @main", text, count=1)


# XLA has no branches between blocks. These inputs and results are from the files' comments.
WITH_BRANCHES = {
    "collatz": ([], np.float32(31), 0),
    "unidirectional_lstm": (
        [np.float32([[0, 1, 0, 3, 4]]), np.arange(1, 21, dtype=np.float32).reshape(1, 5, 2, 2)],
        np.broadcast_to(np.float32([0.75, 0.75, 0.95, 0, 0]).reshape(5, 1, 1), (5, 1, 10)),
        0.05,  # only the first decimal is given
    ),
}


@pytest.mark.parametrize("path", EXPORTS, ids=lambda path: path.stem)
def test_exports_run_or_are_refused_for_a_true_reason(path, tensorctl, tmp_path):
    if path.stem in REFUSED:
        assert_refused(tensorctl, path)
    elif path.stem in WITH_BRANCHES:
        inputs, expected, tolerance = WITH_BRANCHES[path.stem]
        (actual,) = run(tensorctl, tmp_path, path, inputs, [expected])
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, strict=True)
    else:
        text = for_xla(path.read_text())
        rng = np.random.default_rng(0)
        inputs = [seeded(type_, rng, scale=0.1) for type_ in entry_types(text)[0]]
        expected = compile_program(text)(inputs)
        assert_agree(run(tensorctl, tmp_path, path, inputs, expected), expected)
