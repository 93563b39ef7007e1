"""The recipes, run as a user runs them, give models that answer as their frameworks do."""

import itertools
import subprocess
import sys

import jax
import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

from examples import comparison, export_jax, export_pytorch, export_torch_mlir, torch_model
from examples.digits import train
from tests.networks import cache, samples, torch_networks
from tests.support import client
from tests.support.programs import ROOT
from tests.support.repetitions import mostly_long

FLAGS = [
    [],
    ["--any-batch", "--binary"],
    ["--separate-weights", "--binary"],
    ["--any-batch", "--separate-weights"],
]


@pytest.fixture
def check_recipe(monkeypatch, serve, repository):
    def check(recipe, flags, images, expected):
        batch = len(images) if "--any-batch" in flags else 1
        monkeypatch.setattr(sys, "argv", ["recipe", str(repository / "net/1"), *flags])
        recipe.main()
        assert (repository / "net/1/weights.safetensors").exists() == (
            "--separate-weights" in flags
        )
        assert (repository / "net/1/model.jaxexport").exists() == ("--binary" in flags)
        server = serve(f"--model-repository={repository}")
        logits = client.infer(server, "net", {"images": images[:batch]})["result.logits"]
        assert cache.relative_error(logits, expected[:batch]) <= cache.TOLERANCE

    return check


@pytest.mark.parametrize("flags", FLAGS, ids=" ".join)
def test_jax_recipe(check_recipe, flags):
    images = np.random.default_rng(0).standard_normal((3, 32, 32, 3), np.float32)
    logits, _ = export_jax.ConvNet().init_with_output(jax.random.key(0), images)
    check_recipe(export_jax, flags, images, np.asarray(logits))


@pytest.mark.parametrize("flags", mostly_long(FLAGS, quick=FLAGS[1:3]), ids=" ".join)
def test_pytorch_recipe(check_recipe, flags):
    name = "resnet18.a1_in1k"
    images = np.concatenate([samples.photograph(name) for name in samples.PHOTOGRAPHS])
    logits = torch_networks.evaluate(torch_networks.pretrained_classifier(name), {"images": images})
    check_recipe(export_pytorch, [*flags, f"--model={name}"], images, logits)


@pytest.mark.parametrize(
    "flags", [pytest.param([], marks=pytest.mark.long), ["--any-batch"]], ids=" ".join
)
def test_torch_mlir_recipe(monkeypatch, serve, repository, flags):
    name = "resnet18.a1_in1k"
    monkeypatch.setattr(
        sys, "argv", ["recipe", str(repository / "net/1"), f"--model={name}", *flags]
    )
    export_torch_mlir.main()
    server = serve(f"--model-repository={repository}")
    for batch in (1, 2) if flags else (1,):
        images = np.concatenate([samples.photograph(file) for file in samples.PHOTOGRAPHS])[:batch]
        logits = torch_networks.evaluate(
            torch_networks.pretrained_classifier(name), {"images": images}
        )
        answer = client.infer(server, "net", {"input0": images})["output0"]
        assert cache.relative_error(answer, logits) <= cache.TOLERANCE


class Awkward(torch.nn.Module):
    """Has tied weights, a buffer that checkpoints omit, a plain tensor, later buffers of the same
    shape, and two results."""

    def __init__(self):
        super().__init__()
        self.embedding = torch.nn.Embedding(11, 4)
        self.head = torch.nn.Linear(4, 11)
        self.head.weight = self.embedding.weight
        self.register_buffer("scale", torch.rand(4), persistent=False)
        self.shift = torch.rand(4)
        self.norm = torch.nn.BatchNorm1d(4)

    def forward(self, tokens):
        hidden = self.embedding(tokens) * self.scale + self.shift
        return self.head(hidden), self.norm(hidden.sum(1))


@pytest.mark.parametrize("separate_weights", [False, True])
def test_pytorch_recipe_keeps_all_state_and_names(serve, repository, separate_weights):
    torch.manual_seed(0)
    module = Awkward()
    export_pytorch.export(
        module,
        {"tokens": torch.zeros(2, 3, dtype=torch.int32)},
        ["scores", "pooled"],
        repository / "net/1",
        dynamic_axes={"tokens": {0: "batch", 1: "length"}},
        separate_weights=separate_weights,
    )
    tokens = torch.randint(11, (1, 6), dtype=torch.int32)
    server = serve(f"--model-repository={repository}")
    outputs = client.infer(server, "net", {"tokens": tokens.numpy()})
    for name, expected in zip(["result.scores", "result.pooled"], module(tokens), strict=True):
        assert cache.relative_error(outputs[name], expected.detach().numpy()) <= cache.TOLERANCE


def test_torch_mlir_recipe_keeps_all_state(serve, repository):
    torch.manual_seed(0)
    module, tokens = Awkward(), torch.randint(11, (1, 6))
    example = torch.zeros(2, 3, dtype=torch.int64)
    export_torch_mlir.export(module, [example], repository / "net/1", dynamic_axes={0: [0, 1]})
    server = serve(f"--model-repository={repository}")
    outputs = client.infer(server, "net", {"input0": tokens.numpy()})
    for actual, expected in zip(outputs.values(), module(tokens), strict=True):
        assert cache.relative_error(actual, expected.detach().numpy()) <= cache.TOLERANCE


class Applied(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def through_torchax(module, example, folder, **options):
    export_pytorch.export(module, {"x": example}, ["y"], folder, **options)


def through_torch_mlir(module, example, folder, **options):
    export_torch_mlir.export(module, [example], folder, **options)


TORCH_RECIPES = [through_torchax, through_torch_mlir]


@pytest.mark.parametrize(
    ("module", "shape"),
    [
        (torch.nn.ConvTranspose2d(4, 4, 1, groups=2, bias=False), (1, 4, 1, 1)),
        (torch.nn.AvgPool2d(2, ceil_mode=True), (1, 1, 3, 3)),
    ],
)
def test_what_torchax_gets_wrong_is_not_written_though_zeros_hide_it(tmp_path, module, shape):
    with pytest.raises(comparison.ExportError, match="On random inputs, output 0 differs"):
        through_torchax(module, torch.zeros(shape), tmp_path / "1", separate_weights=True)
    assert not (tmp_path / "1").exists()


@pytest.mark.parametrize("recipe", TORCH_RECIPES)
def test_a_module_that_the_capture_misrepresents_is_not_written(tmp_path, recipe):
    module = Applied(lambda x: x * (2 if torch.compiler.is_exporting() else 3))
    (tmp_path / "model.mlir").write_text("the old program")
    with pytest.raises(comparison.ExportError, match="On random inputs"):
        recipe(module, torch.zeros(4), tmp_path)
    assert (tmp_path / "model.mlir").read_text() == "the old program"
    recipe(module, torch.zeros(4), tmp_path, tolerance=0.5)
    assert "func.func" in (tmp_path / "model.mlir").read_text()


@pytest.mark.parametrize("recipe", TORCH_RECIPES)
@pytest.mark.parametrize(
    "last", [torch.nn.InstanceNorm2d(4), Applied(lambda x: x.flatten().topk(2).indices)]
)
def test_an_example_of_zeros_may_leave_only_rounding_or_ties(tmp_path, recipe, last):
    torch.manual_seed(0)
    recipe(torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), last), torch.zeros(1, 3, 12, 12), tmp_path)
    assert (tmp_path / "model.mlir").exists()


@pytest.mark.parametrize("example", [[0, 0], [0, 0.5]])
def test_a_fault_that_only_the_example_shows_is_found(example):
    with pytest.raises(comparison.ExportError, match="On the example"):
        comparison.compare(
            lambda xs: [xs[0] + 1 + (xs[0] == 0)], lambda xs: [xs[0] + 1], [np.float32(example)]
        )


def test_open_axes_are_compared_at_another_size(tmp_path):
    module = Applied(lambda x: x / (4 if torch.compiler.is_exporting() else len(x)))
    with pytest.raises(comparison.ExportError, match="another size"):
        through_torchax(module, torch.ones(4), tmp_path, dynamic_axes={"x": {0: "n"}})
    with pytest.raises(comparison.ExportError, match="another size"):
        through_torch_mlir(module, torch.ones(4), tmp_path, dynamic_axes={0: [0]})


def test_a_jax_function_with_python_state_is_not_written(tmp_path):
    calls = itertools.count(1)
    with pytest.raises(comparison.ExportError, match="On random inputs"):
        export_jax.export(lambda x: x * next(calls), np.zeros(3, "f4"), folder=tmp_path / "1")
    assert not (tmp_path / "1").exists()


def test_the_jax_recipe_finds_sizes_that_meet_constraints(tmp_path):
    shape = jax.export.symbolic_shape("a, 2 * b", constraints=["a >= b + 5"])
    arguments = jax.ShapeDtypeStruct(shape, np.float32), jax.random.key(0), 2.0
    export_jax.export(
        lambda x, key, scale: x[5] * scale + jax.random.normal(key), *arguments, folder=tmp_path
    )
    assert "tensor<?x?xf32>" in (tmp_path / "model.mlir").read_text()


@pytest.mark.parametrize(
    ("module", "example", "cause"),
    [
        (
            torch.nn.Sequential(torch.nn.EmbeddingBag(9, 4)),
            torch.zeros(2, 3, dtype=torch.int64),
            r"aten._embedding_bag.* in 0 \(.*EmbeddingBag\)",
        ),
        (Applied(lambda x: x * torch.hann_window(8)), torch.zeros(8), "aten.hann_window"),
    ],
)
def test_what_torchax_cannot_convert_is_named(tmp_path, module, example, cause):
    with pytest.raises(comparison.ExportError, match=f"cannot convert {cause}"):
        through_torchax(module, example, tmp_path / "1")
    assert not (tmp_path / "1").exists()


@pytest.mark.parametrize(
    ("recipe", "options"),
    [
        (through_torchax, {}),
        (through_torchax, {"separate_weights": True}),
        (through_torch_mlir, {}),
    ],
)
def test_bf16_weights_stay_bf16(serve, repository, recipe, options):
    torch.manual_seed(0)
    layers = torch.nn.Linear(8, 16), torch.nn.LayerNorm(16), torch.nn.GELU(), torch.nn.Linear(16, 4)
    module, x = torch.nn.Sequential(*layers).bfloat16(), torch.randn(2, 8).bfloat16()
    recipe(module, torch.zeros_like(x), repository / "net/1", **options)
    server = serve(f"--model-repository={repository}")
    metadata = server.get("/v2/models/net").json()
    assert [each["datatype"] for each in metadata["inputs"] + metadata["outputs"]] == ["BF16"] * 2
    inputs = {metadata["inputs"][0]["name"]: torch_model.to_numpy(x)}
    (actual,) = client.infer(server, "net", inputs).values()
    expected = module.float()(x.float()).detach().numpy()
    assert cache.relative_error(actual.astype(np.float32), expected) <= 4 * 2**-7


def test_no_recipe_asks_for_the_highest_precision(tmp_path):
    """That would keep Winograd's method from convolutions."""
    through_torchax(torch.nn.Conv2d(4, 4, 3), torch.zeros(1, 4, 8, 8), tmp_path / "torch")
    command = [sys.executable, ROOT / "examples/export_jax.py", "jax"]
    subprocess.run(command, cwd=tmp_path, check=True)
    for name in ("torch", "jax"):
        text = (tmp_path / name / "model.mlir").read_text()
        assert "stablehlo.convolution" in text
        assert "HIGHEST" not in text


def test_the_committed_digit_classifier_reads_held_out_digits(serve):
    digits = load_digits()
    images = digits.images[-train.HELD_OUT :].astype(np.float32)
    server = serve(f"--model-repository={ROOT / 'examples/models'}")
    answers = [client.infer(server, "digits", {"image": image})["result.digit"] for image in images]
    assert np.mean(np.array(answers) == digits.target[-train.HELD_OUT :]) > 0.95
