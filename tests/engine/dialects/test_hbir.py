"""HBIR without PyTorch: recorded answers, the text's conventions, sizes that depend on data, and
indices that point anywhere. tests/frameworks/test_hbir_ops.py goes through each op in depth."""

import json
import re

import numpy as np
import pytest

from tests.support import client, hbir, mlir, serving
from tests.support.hbir import tensor
from tests.support.programs import ROOT

RECORDED = ROOT / "tests/engine/dialects/programs/hbir_recorded.mlir"
SEPARATOR = "// -----\n"


def op_under_test(module):
    return re.search(r"func\.func @([\w.]+)", module)[1]


def test_every_op_of_the_table_is_recorded():
    assert set(map(op_under_test, RECORDED.read_text().split(SEPARATOR))) == hbir.table_of_ops()


@pytest.mark.parametrize("flags", [[], ["--reference"], ["--isa=portable"]])
def test_every_op_gives_what_its_oracle_did(tensorctl, flags):
    count = len(hbir.table_of_ops())
    assert f"{count} of {count} functions" in tensorctl("check", *flags, RECORDED).stdout


def misspell_an_attribute(line):
    return re.sub(
        r"\) (<\{|(?=:))", lambda m: ") <{strides = 1" + (", " if m[1] else "}> "), line, count=1
    )


@pytest.mark.parametrize(
    ("spoil", "cause", "exempt"),
    [
        (lambda line: re.sub(r"(-> \(?tensor<)", r"\g<1>1x", line), "is declared as", []),
        (
            lambda line: re.sub(r"(-> \(?tensor<(\d+x)*)[^>]+", r"\1complex<f32>", line),
            "must hold",
            [],
        ),
        # The names of these two ops' attributes are not known.
        (
            misspell_an_attribute,
            "unknown attribute",
            ["hbir.embedding", "hbir.point_pillar_scatter"],
        ),
    ],
    ids=["shape", "type", "attribute"],
)
def test_a_fault_in_any_op_is_refused_with_op_line_and_cause(
    tensorctl, tmp_path, spoil, cause, exempt
):
    lines, wanted = [], []
    for module in RECORDED.read_text().split(SEPARATOR):
        op = op_under_test(module)
        if op not in exempt:
            before, line = re.match(rf'(.*?\n)([^\n]*"{op}"[^\n]*)', module, re.DOTALL).groups()
            lines += [*before.splitlines(), spoil(line)]
            wanted.append(rf"spoilt\.mlir:{len(lines)}:\d+: {op}: .*{cause}")
            lines += ["return }", SEPARATOR.strip()]
    (tmp_path / "spoilt.mlir").write_text("\n".join(lines[:-1]))
    output = tensorctl("check", tmp_path / "spoilt.mlir", check=False).stdout
    assert [pattern for pattern in wanted if not re.search(pattern, output)] == []


def test_a_compiled_model_is_refused_with_advice(tensorctl, tmp_path):
    (tmp_path / "net.hbm").write_bytes(bytes(range(256)))
    result = tensorctl("model_info", "--model_file", tmp_path / "net.hbm", check=False)
    assert result.returncode == 1
    assert "compiled for a Horizon chip; print the model as it was exported" in result.stderr


@pytest.fixture
def start(serve, repository):
    """Serves a program as the model m."""

    def start(text):
        mlir.write_model(repository, "m", text)
        server = serve(f"--model-repository={repository}")
        assert server.get("/v2/models/m/ready").status == 200, server.log
        return server

    return start


AS_PRINTED = """\
#loc1 = loc("-":4:10)
module attributes {hbdk.perf_stage = 1 : i64} {
  func.func @detector(%arg0: tensor<1x1x2x2xsi8> {hbir.desc = "{\\22a\\22: 1}", hbir.id = 1 : i64, hbir.name = "img"} loc(unknown), %arg1: tensor<2x!hbir.bool8> loc(#loc1)) -> (tensor<1x1x2x2xf32> {hbir.id = -1 : i64, hbir.name = "pred", hbir.scale = !qnt.uniform<si8:f32, 0.25>}, tensor<2x!hbir.bool8>) attributes {hbir.desc = "x"} {
    %0 = "hbir.constant"() <{values = dense<3.> : tensor<f32>}> : () -> tensor<f32> loc(#loc1)
    %1 = "hbir.mul"(%arg0, %0) : (tensor<1x1x2x2xsi8>, tensor<f32>) -> tensor<1x1x2x2xf32> loc(#loc2)
    %2 = "hbir.clip"(%1) <{max = 0x7FF0000000000000 : f64, min = -4 : i64}> : (tensor<1x1x2x2xf32>) -> tensor<1x1x2x2xf32> loc(fused<#hbdk.track<layerName = "head.clip">>["net.py":145:19, "head"])
    %3 = "hbir.constant"() <{values = dense<[true, false]> : tensor<2xi1>}> : () -> tensor<2x!hbir.bool8>
    %4 = "hbir.logical_xor"(%arg1, %3) : (tensor<2x!hbir.bool8>, tensor<2x!hbir.bool8>) -> tensor<2x!hbir.bool8>
    return %2, %4 : tensor<1x1x2x2xf32>, tensor<2x!hbir.bool8> loc(#loc1)
  } loc(#loc1)
} loc(#loc1)
#loc2 = loc(fused<#hbdk.track<resultMap = [(d0, d1) -> (d0, d1)], resultType = [!qnt.uniform<si8:f32, 0.0024>]>>[unknown])
"""  # noqa: E501


def test_text_as_the_vendors_tools_print_it(start):
    inputs = {"img": np.int8([[[[1, -1], [-100, 100]]]]), "_input_1": np.array([True, True])}
    outputs = client.infer(start(AS_PRINTED), "m", inputs)
    assert {name: y.flatten().tolist() for name, y in outputs.items()} == {
        "pred": [3, -3, -4, 300],
        "_output_1": [False, True],
    }


# ---- Sizes that vary -----------------------------------------------------------------------------


def test_an_input_may_be_shorter_than_its_capacity(start):
    f = hbir.Function()
    x = f.input("x0", tensor([6, 2], dynamic_dims=[-2]))
    flat = f.op("reshape", [x], tensor([12], dynamic_dims=[0]), shape=[12])
    mean = f.op("reduce_mean", [x], tensor([2]), dims=[0], keepDim=False)
    server = start(f.text(flat=flat, mean=mean))
    assert server.get("/v2/models/m").json()["inputs"][0]["shape"] == [-1, 2]
    for rows in (6, 1, 4):
        points = np.arange(2 * rows, dtype=np.float32).reshape(rows, 2)
        outputs = client.infer(server, "m", {"x0": points})
        np.testing.assert_array_equal(outputs["flat"], points.flatten())
        np.testing.assert_array_equal(outputs["mean"], points.mean(0))
    response = server.post("/v2/models/m/infer", serving.request([0] * 14, [7, 2]))
    assert "capacity is tensor<6x2xf32" in serving.refusal(response, 400)


def filtering_program():
    """Finds the positive elements of x0, and goes on with only those."""
    f = hbir.Function()

    def rows(*shape, dtype=np.float32, axis=0):
        return tensor(shape, dtype, [axis])

    x = f.input("x0", tensor([3, 4]))
    mask = f.op("greater", [x, f.constant(np.zeros([], np.float32))], tensor([3, 4], bool))
    places = f.op("nonzero", [mask], rows(12, 2, dtype=np.int64))
    found = f.op("gather_nd", [x, places], rows(12))
    negated = f.op("neg", [found], rows(12))
    shifted = f.op("add", [negated, f.constant(np.float32([9]))], rows(12))
    columns = f.op("select", [places], rows(12, dtype=np.int64), dim=1, index=1)
    return f.text(
        places=places,
        across=f.op("transpose", [places], rows(2, 12, dtype=np.int64, axis=1), dims=[1, 0]),
        flat=f.op("reshape", [places], rows(24, dtype=np.int64), shape=[-1]),
        chosen=f.op("masked_select", [x, mask], rows(12)),
        first=f.op("slice", [found], rows(2), begin=[0], end=[2], step=[1]),
        pairs=f.op("stack", [found, shifted], rows(12, 2), dim=1),
        columns=f.op("index", [x, columns], rows(3, 12, axis=1), dim=1),
        total=f.op("reduce_sum", [shifted], tensor([1]), dims=[0]),
        mean=f.op("reduce_mean", [shifted], tensor([1]), dims=[0]),
        running=f.op("cumsum", [shifted], rows(12), axis=0),
        replaced=f.op("scatter_nd", [x, places, shifted], tensor([3, 4])),
    )


def filter_with_numpy(x):
    places, found = np.argwhere(x > 0), x[x > 0]
    return {
        "places": places,
        "across": places.T,
        "flat": places.flatten(),
        "chosen": found,
        "first": found[:2],
        "pairs": np.stack([found, 9 - found], 1),
        "columns": x[:, places[:, 1]],
        "total": [(9 - found).sum()],
        "mean": [(9 - found).mean() if found.size else np.nan],
        "running": np.cumsum(9 - found),
        "replaced": np.where(x > 0, 9 - x, x),
    }


def test_each_request_of_a_batch_has_its_own_lengths(serve, repository):
    numbers = np.random.default_rng(0).permutation(12).astype(np.float32).reshape(3, 4)
    requests = [numbers - shift for shift in (-1, 5, 10, 11)]
    batching = serving.held_batching(len(requests))
    serving.add_model(repository, "m", filtering_program(), dynamic_batching=batching)
    server = serve(f"--model-repository={repository}")
    connections = [
        serving.send(server, "m", serving.request(x.tolist(), x.shape)) for x in requests
    ]
    for x, connection in zip(requests, connections, strict=True):
        with connection:
            outputs = json.loads(serving.receive(connection).body)["outputs"]
        for output, (name, expected) in zip(outputs, filter_with_numpy(x).items(), strict=True):
            assert (output["name"], tuple(output["shape"])) == (name, np.shape(expected))
            np.testing.assert_array_equal(np.float32(output["data"]), np.ravel(expected), name)


# ---- Indices and positions that point anywhere ---------------------------------------------------

WILD = np.array([-(2**63), -(2**31) - 1, -5, 4, 2**31, 2**32 + 1, 2**63 - 1])


def test_a_gather_clamps_and_a_scatter_skips(start):
    f, x = hbir.Function(), np.float32([1, 2, 3, 4])
    data, flat = f.input("x", tensor([4])), f.input("i", hbir.type_of(WILD))
    column = f.op("reshape", [flat], tensor([7, 1], np.int64), shape=[7, 1])
    updates = f.constant(np.zeros(7, np.float32))
    gathers = {"index": flat, "gather_elements": flat, "gather_nd": column}
    scatters = {"scatter_elements": flat, "scatter_nd": column}
    text = f.text(
        **{op: f.op(op, [data, indices], tensor([7])) for op, indices in gathers.items()},
        **{op: f.op(op, [data, indices, updates], tensor([4])) for op, indices in scatters.items()},
    )
    for op, y in client.infer(start(text), "m", {"x": x, "i": WILD}).items():
        np.testing.assert_array_equal(y, x if op in scatters else np.where(WILD < 0, 1, 4), op)


def test_positions_far_outside_an_image_give_the_filler(start):
    far = np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38, 2**31, -(2**31), 99])
    f, grid = (
        hbir.Function(),
        np.stack([[far, 0 * np.ones(8)], [0 * np.ones(8), far]], -1, dtype=np.float32)[None],
    )
    operands = f.constant(np.ones([1, 3, 3, 2], np.float32)), f.input("grid", hbir.type_of(grid))
    outputs = {
        f"{op}_{mode}": f.op(
            op, operands, tensor([1, 2, 8, 2]), mode=hbir.interpolation(mode), padValue=7
        )
        for op in ("grid_sample", "warp")
        for mode in ("nearest", "bilinear", "bicubic")
    }
    for name, y in client.infer(start(f.text(**outputs)), "m", {"grid": grid}).items():
        np.testing.assert_allclose(y, 7, rtol=1e-6, err_msg=name)


def test_a_convolution_may_have_four_axes(start):
    random = np.random.default_rng(0)
    x = random.integers(-3, 4, (2, 5, 4, 3, 4, 2)).astype(np.float32)
    weight = random.integers(-3, 4, (3, 2, 3, 2, 2, 2)).astype(np.float32)
    padded = np.pad(x, [(0, 0), (1, 0), (0, 0), (0, 1), (0, 0), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, weight.shape[1:5], (1, 2, 3, 4))
    expected = np.einsum("nabcdkpqrs,fpqrsk->nabcdf", windows[:, ::2], weight)
    f = hbir.Function()
    operands = [f.input("x", tensor(x.shape)), f.constant(weight)]
    pad = [1, 0, 0, 0, 0, 0, 1, 0]
    y = f.op("conv", operands, tensor(expected.shape), stride=[2, 1, 1, 1], pad=pad)
    np.testing.assert_array_equal(client.infer(start(f.text(y=y)), "m", {"x": x})["y"], expected)


def test_bev_pooling_skips_what_is_out_of_range(start):
    f, names = hbir.Function(), ["of_depth", "of_feat", "of_bev", "starts", "lengths"]
    weights = [f.constant(np.float32([2])), f.constant(np.float32([[1, 10]]))]
    indices = [f.input(name, tensor([8], np.int64)) for name in names]
    pooled = f.op(
        "bev_pool_v2", weights + indices, tensor([1, 1, 1, 2]), bev_feat_shape=[1, 1, 1, 2]
    )
    server = start(f.text(pooled=pooled))
    zeros, ones = np.zeros(8, np.int64), np.ones(8, np.int64)
    sound = dict(zip(names, [zeros, zeros, zeros, np.arange(8), ones], strict=True))

    def pool(**changes):
        return client.infer(server, "m", sound | changes)["pooled"].flatten().tolist()

    assert pool() == [16, 160]
    for name in names[:4]:
        assert pool(**{name: np.append(0, np.where(WILD == 4, 8, WILD))}) == [2, 20], name
    assert pool(lengths=np.array([-1, -(2**63), 0, 0, 0, 0, 2**63 - 1, 0])) == [4, 40]
    with pytest.raises(Exception, match=r"hbir\.bev_pool_v2: the intervals overlap"):
        pool(lengths=8 * ones)
