"""Small PyTorch modules, exported by the torch-mlir recipe and not edited, answer as PyTorch does.

Each uses something that the networks of tests/networks do not."""

import io

import numpy as np
import pytest
import torch
import torchvision
import transformers
from torch import nn
from torch.nn import functional
from torch_mlir import fx

from examples import export_torch_mlir
from tests.support import client, forms


class Applied(nn.Module):
    """function(*parts, *inputs) as a module."""

    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, *inputs):
        return self.function(*self.parts, *inputs)


def floats(*shape):
    return torch.randn(shape)


def integers(limit, *shape):
    return torch.randint(limit, shape)


def first_result(module):
    return Applied(lambda part, *inputs: part(*inputs)[0], module)


def with_statistics(norm):
    norm.running_mean.normal_()
    norm.running_var.uniform_(0.5, 2)
    return norm


def rotary(x):
    turns = torch.arange(x.shape[1])[:, None] * 0.1 ** (torch.arange(4) / 4)
    left, right = x.chunk(2, -1)
    return x * turns.cos().repeat(1, 2) + torch.cat([-right, left], -1) * turns.sin().repeat(1, 2)


def attend_to_itself(norm, project, x):
    heads = project(norm(x)).unflatten(2, (3, 2, 4)).permute(2, 0, 3, 1, 4)
    mixed = functional.scaled_dot_product_attention(*heads, is_causal=True)
    return x + mixed.transpose(1, 2).flatten(2)


def overwrite_parts(x, y):
    x = x.clone()
    x[:, 1::2] = y
    x[0] += 1
    return x


def resize(**options):
    return Applied(lambda x: functional.interpolate(x, **options))


def attend(**options):
    return Applied(lambda *inputs: functional.scaled_dot_product_attention(*inputs, **options))


torch.manual_seed(0)
IMAGE, SEQUENCE, ROWS = floats(2, 4, 9, 7), floats(2, 5, 8), floats(5, 6)
HEADS = [floats(2, 4, 5, 8) for _ in range(3)]

# name: a module, and then its inputs
CASES = {
    "lstm": (first_result(nn.LSTM(8, 6, bidirectional=True, batch_first=True)), SEQUENCE),
    "gru": (nn.GRU(8, 6, num_layers=2), SEQUENCE),
    "encoder_layer": (
        nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True),
        SEQUENCE,
    ),
    "causal_attention": (attend(is_causal=True), *HEADS),
    "masked_attention": (attend(), *HEADS, torch.rand(2, 1, 5, 5) > 0.6),
    "grouped_attention": (attend(enable_gqa=True), HEADS[0], *(x[:, :2] for x in HEADS[1:])),
    "rotary": (Applied(rotary), SEQUENCE),
    "embedding": (nn.Embedding(11, 4), integers(11, 2, 5)),
    "norms": (
        Applied(
            lambda group, instance, rms, x: (group(x), instance(x), rms(x), x.std(1)),
            nn.GroupNorm(2, 4),
            nn.InstanceNorm2d(4, affine=True),
            nn.RMSNorm(7),
        ),
        IMAGE,
    ),
    "convolutions": (
        nn.Sequential(
            nn.Conv2d(4, 6, (3, 2), (2, 1), (2, 1), (1, 2), groups=2),
            with_statistics(nn.BatchNorm2d(6)),
            nn.ReLU6(),
            nn.Conv2d(6, 12, 3, padding=1, groups=6),
            nn.PReLU(12),
            nn.Conv2d(12, 12, 3, padding=1, groups=12, padding_mode="reflect"),
            nn.PixelShuffle(2),
        ),
        IMAGE,
    ),
    "transposed_convolution": (nn.ConvTranspose2d(4, 3, 3, 2, 1, output_padding=1), IMAGE),
    "convolution_1d": (nn.Sequential(nn.Conv1d(5, 4, 3, 2, 1), nn.MaxPool1d(2)), SEQUENCE),
    "convolution_3d": (nn.Sequential(nn.Conv3d(2, 3, 2), nn.MaxPool3d(2)), IMAGE[None]),
    "pools": (
        Applied(
            lambda x: (
                functional.max_pool2d(x, 2, ceil_mode=True),
                functional.avg_pool2d(x, 3, 2, 1),
                functional.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
            )
        ),
        IMAGE,
    ),
    "pool_with_indices": (nn.MaxPool2d(3, 2, 1, return_indices=True), IMAGE),
    "adaptive_average_pool": (nn.AdaptiveAvgPool2d((4, 3)), IMAGE),
    "adaptive_max_pool": (nn.AdaptiveMaxPool2d((4, 3)), IMAGE),
    "nearest": (resize(scale_factor=2), IMAGE),
    "bilinear": (resize(size=(13, 5), mode="bilinear"), IMAGE),
    "bicubic": (resize(size=(11, 12), mode="bicubic"), IMAGE),
    "grid_sample": (
        Applied(lambda x, grid: functional.grid_sample(x, grid, align_corners=False)),
        IMAGE,
        floats(2, 3, 5, 2),
    ),
    "paddings": (
        Applied(
            lambda x: tuple(
                functional.pad(x, (1, 2, 3, 0), mode) for mode in ("replicate", "constant")
            )
        ),
        IMAGE,
    ),
    "activations": (
        Applied(
            lambda x: (
                *(f(x) for f in (functional.silu, functional.mish, functional.hardswish)),
                *(f(x) for f in (functional.elu, functional.softplus, functional.leaky_relu)),
                x.log_softmax(0),
                functional.normalize(x),
            )
        ),
        ROWS,
    ),
    "scans": (Applied(lambda x: (x.cumsum(1), x.cumprod(0), (x > 0).cumsum(1))), ROWS),
    "sorts": (Applied(lambda x: (*x.topk(3), *x.sort(0), x.argsort(descending=True))), ROWS),
    "extremes": (
        Applied(lambda x: (*x.max(1), x.argmin(0), x.argmax(), x.amin(), (x > 1).any(1))),
        ROWS,
    ),
    "gathers": (
        Applied(lambda x, i: (x.gather(1, i), x[i[0]], x[i[0], i[1]], x.index_select(1, i[2]))),
        ROWS,
        integers(5, 5, 3),
    ),
    "scatters": (
        Applied(
            lambda x, i: (x.scatter_add(1, i, x), x.index_put((i[0],), x[:3], accumulate=True))
        ),
        ROWS,
        integers(5, 5, 3),
    ),
    "moves": (
        Applied(lambda x: (x.flip(1), x.roll(2, 0), x.tril(), x.diagonal(), x.unfold(1, 3, 2))),
        ROWS,
    ),
    "overwriting": (Applied(overwrite_parts), ROWS, floats(5, 3)),
    "integers": (
        Applied(lambda i: (functional.one_hot(i, 9), (i - 4) % 3, (i - 4) // 3, (i << 2) ^ i)),
        integers(9, 7),
    ),
    "einsum": (
        Applied(lambda x, y: torch.einsum("bhqd,bhkd->bqk", x, y)),
        *HEADS[:2],
    ),
    "spectrum": (Applied(lambda x: torch.view_as_real(torch.fft.rfft(x))), ROWS),
}

# name: a module, its open axes, and then the shapes to export with and to try
OPEN_CASES = {
    "convolutions": (
        nn.Sequential(
            nn.Conv2d(3, 4, 3, 2, 1),
            with_statistics(nn.BatchNorm2d(4)),
            nn.MaxPool2d(2),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(4, 2),
        ),
        [0, 2, 3],
        [(2, 3, 16, 20), (1, 3, 9, 13), (3, 3, 12, 8)],
    ),
    "attention": (
        Applied(attend_to_itself, nn.LayerNorm(8), nn.Linear(8, 24)),
        [0, 1],
        [(2, 5, 8), (1, 1, 8), (3, 17, 8)],
    ),
    "rotary": (Applied(rotary), [0, 1], [(2, 5, 8), (3, 2, 8)]),
    "slices": (
        Applied(lambda x: torch.cat([x[:, 1:], x[:, :1].cumsum(0)], 1).mean(0)),
        [0, 1],
        [(3, 5), (2, 9)],
    ),
}


def assert_same_answers(server, module, inputs):
    arrays = {f"input{i}": x.contiguous().numpy() for i, x in enumerate(inputs)}
    with torch.no_grad():
        expected = module(*inputs)
    expected = [expected] if isinstance(expected, torch.Tensor) else expected
    outputs = client.infer(server, "m", arrays)
    for (name, actual), wanted in zip(outputs.items(), expected, strict=True):
        np.testing.assert_allclose(actual, wanted.numpy(), 1e-5, 1e-5, err_msg=name, strict=True)
    for name, from_bytecode in client.infer(server, "bytecode", arrays).items():
        assert from_bytecode.tobytes() == outputs[name].tobytes(), name


@pytest.fixture
def export_and_serve(serve, repository):
    def start(module, inputs, **options):
        export_torch_mlir.export(module, inputs, repository / "m/1", **options)
        bytecode = forms.torch_mlir_bytecode((repository / "m/1/model.mlir").read_text())
        forms.write_models(repository, {"bytecode/model.mlirbc": bytecode})
        server = serve(f"--model-repository={repository}")
        assert server.get("/v2/models/m/ready").status == 200, server.log
        return server

    return start


@pytest.mark.parametrize("name", CASES)
def test_a_module_answers_as_in_pytorch(export_and_serve, name):
    module, *inputs = CASES[name]
    assert_same_answers(export_and_serve(module, inputs), module, inputs)


@pytest.mark.parametrize("name", OPEN_CASES)
def test_one_export_serves_every_shape(export_and_serve, name):
    module, axes, shapes = OPEN_CASES[name]
    server = export_and_serve(module, [floats(*shapes[0])], dynamic_axes={0: axes})
    for shape in shapes:
        assert_same_answers(server, module, [floats(*shape)])


def positive(x):
    """torch-mlir cannot convert x[mask] or masked_select."""
    return torch.nonzero(x[:, 0] > 0)[:, 0]


def best_boxes(x):
    corners = x[:, :2].abs() * 10
    boxes = torch.cat([corners, corners + 2], 1)
    return boxes[torchvision.ops.nms(boxes, x[:, 2], 0.3)]


SIZES_FROM_DATA = {
    "nonzero": lambda x: torch.nonzero(x > 0),
    "masked_put": lambda x: x.index_put((x > 0,), torch.tensor(7.0)),
    "masked_put_of_integers": lambda x: x.long()[:4].index_put(
        (x.long()[:4] > 0,), torch.tensor(7)
    ),
    "nms": best_boxes,
    "sums": lambda x: (x[positive(x)].exp().sum(0), x[positive(x)].softmax(0).mean(1)),
    "pairs": lambda x: x[positive(x)] @ x[positive(-x)].T,
    "ranks": lambda x: torch.cat([x[positive(x)], x]).sort(0)[0].cumsum(0),
}


@pytest.mark.parametrize("name", SIZES_FROM_DATA)
def test_a_size_may_come_from_data(export_and_serve, name):
    module, x = Applied(SIZES_FROM_DATA[name]), floats(9, 3)
    server = export_and_serve(module, [x])
    for other in (x, -x, x.abs(), -x.abs()):
        assert_same_answers(server, module, [other])


def test_nms_may_keep_a_single_box(export_and_serve):
    module = Applied(best_boxes)
    server = export_and_serve(module, [floats(9, 3)])
    assert_same_answers(server, module, [floats(9, 3) / 100])


def test_such_a_size_may_be_bounded_by_an_open_one(export_and_serve):
    module = Applied(lambda x: x[positive(x)] * 2)
    server = export_and_serve(module, [floats(5, 3)], dynamic_axes={0: [0]})
    for x in (floats(40, 3), floats(1, 3).abs(), -floats(2, 3).abs()):
        assert_same_answers(server, module, [x])


SEQUENCES = [0, 1], [(3, 5, 8), (1, 1, 8), (2, 7, 8)]
STABLEHLO_CASES = {
    "classifier": (
        nn.Sequential(nn.Linear(8, 6), nn.LayerNorm(6), nn.GELU(), nn.Linear(6, 4), nn.Softmax(-1)),
        *SEQUENCES,
    ),
    "convolutions": (OPEN_CASES["convolutions"][0], [0], [(2, 3, 9, 9), (1, 3, 9, 9)]),
    "attention": (
        Applied(lambda part, x: part(x, x, x)[0], nn.MultiheadAttention(8, 2, batch_first=True)),
        *SEQUENCES,
    ),
    "embedding": (Applied(lambda part, x: part(x.argmax(2)), nn.Embedding(8, 3)), *SEQUENCES),
    "reshapes": (
        Applied(lambda x: x.reshape(x.shape[0], -1, 2, 4).permute(0, 2, 1, 3).flatten(2)[:, -1]),
        *SEQUENCES,
    ),
}


@pytest.mark.parametrize("name", STABLEHLO_CASES)
def test_stablehlo_with_open_axes_serves_every_shape(serve, repository, name):
    module, axes, shapes = STABLEHLO_CASES[name]
    example, sizes = floats(*shapes[0]), torch.export.ShapesCollection()
    sizes[example] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
    program = torch.export.export(module.eval(), (example,), dynamic_shapes=sizes)
    lowered, bytecode = fx.export_and_import(program, output_type="stablehlo"), io.BytesIO()
    lowered.operation.write_bytecode(bytecode)
    files = {"m/model.mlir": str(lowered).encode(), "bytecode/model.mlirbc": bytecode.getvalue()}
    forms.write_models(repository, files)
    server = serve(f"--model-repository={repository}")
    for shape in shapes:
        assert_same_answers(server, module, [floats(*shape)])


def test_the_recipe_writes_bytecode_too(export_and_serve, repository):
    module, *inputs = CASES["causal_attention"]
    export_torch_mlir.export(module, inputs, repository / "binary/1", binary=True)
    assert (repository / "binary/1/model.mlirbc").read_bytes().startswith(b"ML\xefR")
    server = export_and_serve(module, inputs)
    arrays = {f"input{i}": x.numpy() for i, x in enumerate(inputs)}
    text, binary = (client.infer(server, name, arrays)["output0"] for name in ("m", "binary"))
    assert binary.tobytes() == text.tobytes()


def test_one_bert_serves_every_batch_and_length(export_and_serve):
    sizes = {"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 16}
    bert = transformers.BertModel(
        transformers.BertConfig(vocab_size=9, num_hidden_layers=1, **sizes)
    )
    module = Applied(lambda part, tokens: part(tokens, (tokens > 2).long())[:2], bert)
    server = export_and_serve(module, [integers(9, 2, 3)], dynamic_axes={0: [0, 1]})
    for shape in [(1, 1), (1, 7), (3, 20)]:
        tokens = integers(9, *shape)
        tokens[:, 0] = 8
        assert_same_answers(server, module, [tokens])


def test_a_token_outside_the_vocabulary_fails_its_request_alone(export_and_serve):
    module, tokens = CASES["embedding"]
    server = export_and_serve(module, [tokens])
    with pytest.raises(Exception, match=r"\[400\].*index must be smaller"):
        client.infer(server, "m", {"input0": tokens.numpy() + 11})
    assert_same_answers(server, module, [tokens])
