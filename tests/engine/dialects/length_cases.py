"""Programs that compute with sizes that come from data, and what NumPy says that they give.

Each is given `%a`, the first n rows of an input `%x`, and `%b`, the first m rows of `%z`. The rows
past those hold NaN and infinities, which must not show. `%n` and `%m` are the two sizes."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.special

from tests.support import client
from tests.support.programs import Server

ROWS = 6
EVERY_SIZE = [(0, 0), (0, 3), (1, 1), (2, 6), (4, 1), (5, 0), (3, 3), (6, 6)]
EQUAL = [(n, m) for n, m in EVERY_SIZE if n == m]
NOT_EMPTY = [(n, m) for n, m in EVERY_SIZE if n]
SEVERAL = [(n, m) for n, m in EVERY_SIZE if n > 1]


def spell_types(text: str) -> str:
    """$?x3 is a tensor of f32, $2:i32 one of i32, and $_ one of rank 0."""

    def tensor(found: re.Match[str]) -> str:
        sizes = "" if found[1] == "_" else f"{found[1]}x"
        return f"tensor<{sizes}{found[2] or 'f32'}>"

    return re.sub(r"\$([\d?x]+|_)(?::(\w+))?", tensor, text)


STABLEHLO = """
  %n = stablehlo.convert %given_n : ($_) -> $_:i32
  %m = stablehlo.convert %given_m : ($_) -> $_:i32
  %a = stablehlo.set_dimension_size %x, %n, dim = 0 : ($6x3, $_:i32) -> $?x3
  %b = stablehlo.set_dimension_size %z, %m, dim = 0 : ($6x3, $_:i32) -> $?x3
  %zero = stablehlo.constant dense<0.0> : $_
  %seven = stablehlo.constant dense<7.0> : $_
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %a, %c0 : $?x3
"""

LINALG = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0.0 : f32
  %float_n = tensor.extract %given_n[] : $_
  %float_m = tensor.extract %given_m[] : $_
  %whole_n = arith.fptosi %float_n : f32 to i64
  %whole_m = arith.fptosi %float_m : f32 to i64
  %n = arith.index_cast %whole_n : i64 to index
  %m = arith.index_cast %whole_m : i64 to index
  %a = tensor.extract_slice %x[0, 0] [%n, 3] [1, 1] : $6x3 to $?x3
  %b = tensor.extract_slice %z[0, 0] [%m, 3] [1, 1] : $6x3 to $?x3
  %zeros = arith.constant dense<0.0> : $3
"""


@dataclass
class Case:
    """The text defines %y, whose type is result. expected takes a and b."""

    name: str
    result: str
    text: str
    expected: Callable[[np.ndarray, np.ndarray], Any]
    sizes: list[tuple[int, int]]
    opening: str

    def program(self) -> str:
        return spell_types(
            f"func.func @main(%x: $6x3, %z: $6x3, %given_n: $_, %given_m: $_) -> {self.result} {{"
            f"{self.opening}  {self.text}\n  return %y : {self.result}\n}}\n"
        )


def stablehlo(name: str, result: str, text: str, expected: Any, sizes: Any = EVERY_SIZE) -> Case:
    return Case(f"stablehlo_{name}", result, text, expected, sizes, STABLEHLO)


def linalg(name: str, result: str, text: str, expected: Any, sizes: Any = EVERY_SIZE) -> Case:
    return Case(f"linalg_{name}", result, text, expected, sizes, LINALG)


def inputs_for(n: int, m: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng([abs(n), abs(m)])
    x, z = random.integers(-5, 6, (2, ROWS, 3)).astype(np.float32)
    x[n:], z[m:] = [np.nan, np.inf, -np.inf], [np.inf, np.nan, 99]
    values = [x, z, np.array(n, np.float32), np.array(m, np.float32)]
    return {f"input{i}": value for i, value in enumerate(values)}


def assert_answer(server: Server, name: str, n: int, m: int) -> None:
    """The model has the name of its case."""
    status = server.get(f"/v2/models/{name}/ready").status
    assert status == 200, [line for line in server.log.splitlines() if f"/{name}/" in line]
    inputs = inputs_for(n, m)
    expected = np.asarray(CASES[name].expected(inputs["input0"][:n], inputs["input1"][:m]))
    actual = client.infer(server, name, inputs)["output0"]
    assert actual.shape == expected.shape, (name, n, m)
    np.testing.assert_allclose(actual, expected, 1e-5, 1e-5, err_msg=f"{name} at {n}, {m}")


def combiner(op: str) -> str:
    return f"""({{ ^bb0(%p: $_, %q: $_):
      %r = stablehlo.{op} %p, %q : $_
      stablehlo.return %r : $_ }})"""


def added_at(target: np.ndarray, rows: np.ndarray, updates: np.ndarray) -> np.ndarray:
    total, inside = target.copy(), rows < len(target)
    np.add.at(total, rows[inside], updates[inside])
    return total


def rows_of(x: np.ndarray) -> np.ndarray:
    return np.abs(x[:, 0]).astype(int)


def windows(x: np.ndarray, size: int, stride: int) -> np.ndarray:
    starts = np.arange(0, len(x) - size + 1, stride)
    return x[starts[:, None] + np.arange(size)]


# %picks is the first column of b, as indices from 0 to 5.
PICKS = """%count = tensor.dim %b, %c0 : $?x3
  %column = tensor.extract_slice %b[0, 0] [%count, 1] [1, 1] : $?x3 to $?x1
  %positive = stablehlo.abs %column : $?x1
  %picks = arith.fptosi %positive : $?x1 to $?x1:i32
"""

# ---- StableHLO -----------------------------------------------------------------------------------


def elementwise() -> Iterator[Case]:
    text = "%y = stablehlo.multiply %a, %b : $?x3"
    yield stablehlo("multiply", "$?x3", text, np.multiply, EQUAL)
    text = """%two = stablehlo.constant dense<[2.0, 3.0, 4.0]> : $3
      %y = chlo.broadcast_multiply %a, %two : ($?x3, $3) -> $?x3"""
    yield stablehlo("scale", "$?x3", text, lambda a, _: a * [2, 3, 4])
    either = [*EQUAL, (4, 1), (1, 5), (1, 0)]
    text = "%y = chlo.broadcast_add %a, %b : ($?x3, $?x3) -> $?x3"
    yield stablehlo("broadcast_add", "$?x3", text, np.add, either)
    text = """%of_a = shape.shape_of %a : $?x3 -> $2:index
      %of_b = shape.shape_of %b : $?x3 -> $2:index
      %fit = shape.cstr_broadcastable %of_a, %of_b : $2:index, $2:index
      %y = shape.assuming %fit -> ($?x3) {
        %both = shape.broadcast %of_a, %of_b : $2:index, $2:index -> $2:index
        %l = stablehlo.dynamic_broadcast_in_dim %a, %both, dims = [0, 1] : ($?x3, $2:index) -> $?x3
        %r = stablehlo.dynamic_broadcast_in_dim %b, %both, dims = [0, 1] : ($?x3, $2:index) -> $?x3
        %sum = stablehlo.subtract %l, %r : $?x3
        shape.assuming_yield %sum : $?x3 }"""
    yield stablehlo("assuming", "$?x3", text, np.subtract, either)
    text = """%y = "stablehlo.map"(%a) ({ ^bb0(%e: $_):
        %r = stablehlo.while(%left = %e) : $_
        cond { %on = stablehlo.compare GT, %left, %zero : ($_, $_) -> $_:i1
          stablehlo.return %on : $_:i1
        } do { %less = stablehlo.subtract %left, %seven : $_
          stablehlo.return %less : $_ }
        stablehlo.return %r : $_ }) {dimensions = array<i64: 0, 1>} : ($?x3) -> $?x3"""
    yield stablehlo("map_of_a_loop", "$?x3", text, lambda a, _: a - 7 * (a > 0))


def rearrangements() -> Iterator[Case]:
    text = "%y = stablehlo.transpose %a, dims = [1, 0] : ($?x3) -> $3x?"
    yield stablehlo("transpose", "$3x?", text, lambda a, _: a.T)
    text = "%y = stablehlo.reverse %a, dims = [0, 1] : $?x3"
    yield stablehlo("reverse", "$?x3", text, lambda a, _: a[::-1, ::-1])
    text = "%y = stablehlo.concatenate %a, %b, %a, dim = 0 : ($?x3, $?x3, $?x3) -> $?x3"
    yield stablehlo("concatenate", "$?x3", text, lambda a, b: np.vstack([a, b, a]))
    text = "%y = stablehlo.concatenate %a, %b, dim = 1 : ($?x3, $?x3) -> $?x6"
    yield stablehlo("side_by_side", "$?x6", text, lambda a, b: np.hstack([a, b]), EQUAL)
    text = """%y = stablehlo.pad %a, %seven, low = [1, 0], high = [2, 1], interior = [0, 0]
      : ($?x3, $_) -> $?x4"""
    yield stablehlo(
        "pad", "$?x4", text, lambda a, _: np.pad(a, [(1, 2), (0, 1)], constant_values=7)
    )
    text = """%low = stablehlo.constant dense<[-1, 1]> : $2:i64
      %high = stablehlo.constant dense<[2, -2]> : $2:i64
      %none = stablehlo.constant dense<0> : $2:i64
      %y = stablehlo.dynamic_pad %a, %seven, %low, %high, %none
        : ($?x3, $_, $2:i64, $2:i64, $2:i64) -> $?x2"""
    yield stablehlo(
        "crop", "$?x2", text, lambda a, _: np.pad(a, [(0, 2), (1, 0)], constant_values=7)[1:, :2]
    )
    bounded = "tensor<?x3xf32, #stablehlo.bounds<4, ?>>"
    text = f"%y = stablehlo.broadcast_in_dim %seven, dims = [] : ($_) -> {bounded}"
    yield stablehlo("splat_to_bound", bounded, text, lambda *_: np.full((4, 3), 7), [(1, 1)])
    bounded = "tensor<?xf32, #stablehlo.bounds<18>>"
    text = f"""%rows_of_3 = tensor.cast %a : $?x3 to tensor<?x3xf32, #stablehlo.bounds<6, ?>>
      %t = stablehlo.transpose %rows_of_3, dims = [1, 0]
        : (tensor<?x3xf32, #stablehlo.bounds<6, ?>>) -> tensor<3x?xf32, #stablehlo.bounds<?, 6>>
      %y = stablehlo.reshape %t : (tensor<3x?xf32, #stablehlo.bounds<?, 6>>) -> {bounded}"""
    yield stablehlo("flatten_columns", bounded, text, lambda a, _: a.T.ravel())
    text = """%c3 = arith.constant 3 : index
      %shape = tensor.from_elements %c3, %rows : $2:index
      %y = stablehlo.dynamic_reshape %a, %shape : ($?x3, $2:index) -> $3x?"""
    yield stablehlo("reshape", "$3x?", text, lambda a, _: a.reshape(3, len(a)))


def slices() -> Iterator[Case]:
    text = "%y = stablehlo.slice %a [0:6, 0:2] : ($?x3) -> $?x2"
    yield stablehlo("slice_of_columns", "$?x2", text, lambda a, _: a[:, :2])
    text = "%y = stablehlo.slice %a [1:5:2, 0:3] : ($?x3) -> $?x3"
    yield stablehlo("slice_of_rows", "$?x3", text, lambda a, _: a[1:5:2])
    text = (
        "%y = stablehlo.dynamic_slice %a, %n, %m, sizes = [6, 2] : ($?x3, $_:i32, $_:i32) -> $?x2"
    )
    yield stablehlo("dynamic_columns", "$?x2", text, lambda a, b: a[:, 1:] if len(b) else a[:, :2])
    text = """%c3 = arith.constant 3 : index
      %from = stablehlo.constant dense<[1, 1]> : $2:i64
      %by = stablehlo.constant dense<[2, 1]> : $2:i64
      %ends = tensor.from_elements %rows, %c3 : $2:index
      %to = arith.index_cast %ends : $2:index to $2:i64
      %y = stablehlo.real_dynamic_slice %a, %from, %to, %by
        : ($?x3, $2:i64, $2:i64, $2:i64) -> $?x2"""
    yield stablehlo("real_slice", "$?x2", text, lambda a, _: a[1::2, 1:], NOT_EMPTY)
    text = (
        "%y = stablehlo.dynamic_slice %a, %m, %m, sizes = [2, 3] : ($?x3, $_:i32, $_:i32) -> $2x3"
    )
    yield stablehlo(
        "dynamic_slice", "$2x3", text, lambda a, b: a[min(len(b), len(a) - 2) :][:2], SEVERAL
    )
    text = (
        "%y = stablehlo.dynamic_update_slice %a, %b, %n, %n : ($?x3, $?x3, $_:i32, $_:i32) -> $?x3"
    )
    fitting = [(n, m) for n, m in EVERY_SIZE if m <= n]
    yield stablehlo(
        "update", "$?x3", text, lambda a, b: np.vstack([a[: len(a) - len(b)], b]), fitting
    )
    text = """%size = stablehlo.get_dimension_size %a, dim = 0 : ($?x3) -> $_:i32
      %twice = stablehlo.add %size, %size : $_:i32
      %shape = stablehlo.reshape %twice : ($_:i32) -> $1:i32
      %y = stablehlo.dynamic_iota %shape, dim = 0 : ($1:i32) -> $?"""
    yield stablehlo("iota", "$?", text, lambda a, _: np.arange(2 * len(a)))
    text = """%six = stablehlo.constant dense<6> : $_:i32
      %y = stablehlo.set_dimension_size %a, %six, dim = 0 : ($?x3, $_:i32) -> $6x3"""
    yield stablehlo("grow", "$6x3", text, lambda a, _: np.pad(a, [(0, ROWS - len(a)), (0, 0)]))


def sums() -> Iterator[Case]:
    def reduce(op: str, axis: int, result: str) -> str:
        return f"""%y = stablehlo.reduce(%a init: %seven) applies stablehlo.{op}
          across dimensions = [{axis}] : ($?x3, $_) -> {result}"""

    yield stablehlo("sum", "$3", reduce("add", 0, "$3"), lambda a, _: 7 + a.sum(0))
    yield stablehlo("sum_of_rows", "$?", reduce("add", 1, "$?"), lambda a, _: 7 + a.sum(1))
    yield stablehlo("min", "$3", reduce("minimum", 0, "$3"), lambda a, _: a.min(0, initial=7))
    text = "%y = stablehlo.dot_general %a, %b, contracting_dims = [0] x [0] : ($?x3, $?x3) -> $3x3"
    yield stablehlo("gram", "$3x3", text, lambda a, b: a.T @ b, EQUAL)
    text = "%y = stablehlo.dot_general %a, %b, contracting_dims = [1] x [1] : ($?x3, $?x3) -> $?x?"
    yield stablehlo("pairs", "$?x?", text, lambda a, b: a @ b.T)
    text = f"""%y = "stablehlo.reduce_window"(%a, %zero) {combiner("add")}
      {{window_dimensions = array<i64: 6, 1>, padding = dense<[[5, 0], [0, 0]]> : $2x2:i64}}
      : ($?x3, $_) -> $?x3"""
    yield stablehlo("cumsum", "$?x3", text, lambda a, _: a.cumsum(0))
    text = f"""%y = "stablehlo.reduce_window"(%a, %zero) {combiner("add")}
      {{window_dimensions = array<i64: 3, 1>, window_strides = array<i64: 2, 1>,
        padding = dense<[[0, 1], [0, 0]]> : $2x2:i64}} : ($?x3, $_) -> $?x3"""
    yield stablehlo(
        "pool", "$?x3", text, lambda a, _: windows(np.pad(a, [(0, 1), (0, 0)]), 3, 2).sum(1)
    )
    text = """%line = stablehlo.broadcast %a, sizes = [1] : ($?x3) -> $1x?x3
      %ones = stablehlo.constant dense<1.0> : $2x3x1
      %y = stablehlo.convolution(%line, %ones) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f],
        window = {pad = [[1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
        : ($1x?x3, $2x3x1) -> $1x?x1"""
    yield stablehlo(
        "convolution",
        "$1x?x1",
        text,
        lambda a, _: windows(np.pad(a.sum(1), 1), 2, 1).sum(1)[None, :, None],
    )


def lookups() -> Iterator[Case]:
    text = """%y = "stablehlo.sort"(%a) ({ ^bb0(%p: $_, %q: $_):
        %r = stablehlo.compare GT, %p, %q : ($_, $_) -> $_:i1
        stablehlo.return %r : $_:i1 }) {dimension = 0 : i64} : ($?x3) -> $?x3"""
    yield stablehlo("sort", "$?x3", text, lambda a, _: -np.sort(-a, 0))
    text = """%t = stablehlo.transpose %a, dims = [1, 0] : ($?x3) -> $3x?
      %y, %at = chlo.top_k(%t, k = 2) : $3x? -> ($3x2, $3x2:i32)"""
    yield stablehlo("top_k", "$3x2", text, lambda a, _: -np.sort(-a.T)[:, :2], SEVERAL)
    text = f"""{PICKS} %y = "stablehlo.gather"(%a, %picks) {{slice_sizes = array<i64: 1, 3>,
      dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0],
        start_index_map = [0], index_vector_dim = 1>}} : ($?x3, $?x1:i32) -> $?x3"""
    yield stablehlo(
        "gather", "$?x3", text, lambda a, b: a[rows_of(b).clip(0, len(a) - 1)], [(0, 0), *NOT_EMPTY]
    )
    text = f"""{PICKS} %y = "stablehlo.torch_index_select"(%a, %picks)
      {{dim = 0 : i64, batch_dims = 0 : i64}} : ($?x3, $?x1:i32) -> $?x1x3"""
    yield stablehlo(
        "select", "$?x1x3", text, lambda a, b: a[rows_of(b).clip(0, len(a) - 1), None], NOT_EMPTY
    )
    text = f"""{PICKS} %y = "stablehlo.scatter"(%a, %picks, %b) {combiner("add")}
      {{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1],
        inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}}
      : ($?x3, $?x1:i32, $?x3) -> $?x3"""
    yield stablehlo("scatter", "$?x3", text, lambda a, b: added_at(a, rows_of(b), b))


def control() -> Iterator[Case]:
    text = """%more = stablehlo.compare GT, %n, %m : ($_:i32, $_:i32) -> $_:i1
      %y = "stablehlo.if"(%more) ({ stablehlo.return %a : $?x3 }, {
        %both = stablehlo.concatenate %b, %a, dim = 0 : ($?x3, $?x3) -> $?x3
        stablehlo.return %both : $?x3 }) : ($_:i1) -> $?x3"""
    yield stablehlo("if", "$?x3", text, lambda a, b: a if len(a) > len(b) else np.vstack([b, a]))
    bounded = "tensor<?x3xf32, #stablehlo.bounds<12, ?>>"
    text = f"""%first = tensor.cast %a : $?x3 to {bounded}
      %none = stablehlo.constant dense<0> : $_:i32
      %one = stablehlo.constant dense<1> : $_:i32
      %row = stablehlo.constant dense<1.0> : $1x3
      %end, %y = stablehlo.while(%i = %none, %all = %first) : $_:i32, {bounded}
      cond {{ %on = stablehlo.compare LT, %i, %m : ($_:i32, $_:i32) -> $_:i1
        stablehlo.return %on : $_:i1
      }} do {{ %next = stablehlo.add %i, %one : $_:i32
        %longer = stablehlo.concatenate %all, %row, dim = 0 : ({bounded}, $1x3) -> $?x3
        %kept = tensor.cast %longer : $?x3 to {bounded}
        stablehlo.return %next, %kept : $_:i32, {bounded} }}"""
    yield stablehlo("growing_loop", bounded, text, lambda a, b: np.vstack([a, np.ones_like(b)]))


# ---- Linalg --------------------------------------------------------------------------------------


def down_columns(body: str, result: str = "%y") -> str:
    """Folds each column of a into zeros. The body makes %r of the element %e and the total %t."""
    return f"""{result} = linalg.reduce ins(%a : $?x3) outs(%zeros : $3) dimensions = [0]
      (%e: f32, %t: f32) {{ {body}
        linalg.yield %r : f32 }}"""


MINUS_INFINITY = "0xFF800000"


def argmax(best: str, index: int, wins: str, candidate: str) -> str:
    """Down each column of a, from that value and index. The candidate is %e or %lowest."""
    return f"""%low = arith.constant dense<{best}> : $3
      %none = arith.constant dense<{index}> : $3:i64
      %floor = arith.constant {best} : f32
      %best, %y = linalg.generic {{iterator_types = ["reduction", "parallel"], indexing_maps = [
          affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (j)>]}}
          ins(%a : $?x3) outs(%low, %none : $3, $3:i64) {{ ^bb0(%e: f32, %t: f32, %at: i64):
        %i = linalg.index 0 : index
        %here = arith.index_cast %i : index to i64
        %lowest = arith.minnumf %e, %floor : f32
        %top = arith.maximumf {candidate}, %t : f32
        %wins = arith.cmpf {wins}, {candidate}, %t : f32
        %r = arith.select %wins, %here, %at : i64
        linalg.yield %top, %r : f32, i64 }} -> ($3, $3:i64)"""


def structured() -> Iterator[Case]:
    yield linalg("sum", "$3", down_columns("%r = arith.addf %e, %t : f32"), lambda a, _: a.sum(0))
    text = down_columns("%r = arith.maxnumf %e, %t : f32")
    yield linalg("max", "$3", text, lambda a, _: a.max(0, initial=0))
    text = down_columns("%d = arith.addf %t, %t : f32 %r = arith.subf %e, %d : f32")
    yield linalg("in_order", "$3", text, lambda a, _: (-2.0) ** np.arange(len(a))[::-1] @ a)
    text = down_columns("%r = arith.negf %e : f32")
    yield linalg("last", "$3", text, lambda a, _: -a[-1] if len(a) else np.zeros(3))
    text = argmax("-9.0", -1, "ogt", "%e")
    yield linalg("argmax", "$3:i64", text, lambda a, _: a.argmax(0) if len(a) else [-1] * 3)
    text = argmax(MINUS_INFINITY, 0, "ogt", "%e")
    yield linalg("plain_argmax", "$3:i64", text, lambda a, _: a.argmax(0) if len(a) else [0] * 3)
    text = argmax(MINUS_INFINITY, 0, "oge", "%lowest")
    yield linalg("last_of_ties", "$3:i64", text, lambda a, _: [max(len(a) - 1, 0)] * 3)
    turned = """%blank = tensor.empty(%m) : $3x?
      %t = linalg.transpose ins(%b : $?x3) outs(%blank : $3x?) permutation = [1, 0]"""
    text = f"""{turned} %start = tensor.splat %zero[%n, %m] : $?x?
      %y = linalg.matmul ins(%a, %t : $?x3, $3x?) outs(%start : $?x?) -> $?x?"""
    yield linalg("pairs", "$?x?", text, lambda a, b: a @ b.T)
    text = f"""{turned} %start = tensor.splat %zero : $3x3
      %y = linalg.matmul ins(%t, %a : $3x?, $?x3) outs(%start : $3x3) -> $3x3"""
    yield linalg("gram", "$3x3", text, lambda a, b: b.T @ a, EQUAL)
    text = """%places = arith.subi %n, %c1 : index
      %start = tensor.splat %zero[%places] : $?x1
      %ones = arith.constant dense<1.0> : $2x3
      %y = linalg.conv_2d ins(%a, %ones : $?x3, $2x3) outs(%start : $?x1) -> $?x1"""
    yield linalg(
        "convolution", "$?x1", text, lambda a, _: windows(a.sum(1), 2, 1).sum(1)[:, None], NOT_EMPTY
    )
    text = """%start = tensor.splat %zero[%m] : $?x1
      %ones = arith.constant dense<1.0> : $2x3
      %y = linalg.conv_2d ins(%a, %ones : $?x3, $2x3) outs(%start : $?x1) -> $?x1"""
    yield linalg(
        "convolution_with_room_to_spare",
        "$?x1",
        text,
        lambda a, b: windows(a.sum(1), 2, 1).sum(1)[: len(b), None],
        [(n, m) for n, m in EVERY_SIZE if m < n],
    )
    text = "%y = linalg.softmax dimension(0) ins(%a : $?x3) outs(%a : $?x3) -> $?x3"
    yield linalg("softmax", "$?x3", text, lambda a, _: scipy.special.softmax(a, 0), NOT_EMPTY)


def tensors() -> Iterator[Case]:
    text = """%pairs = tensor.generate %n, %m { ^bb0(%i: index, %j: index):
        %p = tensor.extract %a[%i, %c0] : $?x3
        %q = tensor.extract %b[%j, %c1] : $?x3
        %r = arith.subf %p, %q : f32
        tensor.yield %r : f32 } : $?x?
      %line = tensor.collapse_shape %pairs [[0, 1]] : $?x? into $?
      %y = tensor.expand_shape %line [[0, 1]] output_shape [%m, %n] : $? into $?x?"""
    yield linalg("regroup", "$?x?", text, lambda a, b: (a[:, :1] - b[:, 1]).reshape(len(b), len(a)))
    text = """%both = arith.addi %n, %m : index
      %blank = tensor.empty(%both) : $?x3
      %half = tensor.insert_slice %b into %blank[%n, 0] [%m, 3] [1, 1] : $?x3 into $?x3
      %y = tensor.insert_slice %a into %half[0, 0] [%n, 3] [1, 1] : $?x3 into $?x3"""
    yield linalg("insert", "$?x3", text, lambda a, b: np.vstack([a, b]))
    text = """%blank = arith.constant dense<0.0> : $12x3
      %y = tensor.insert_slice %a into %blank[%c1, 0] [%n, 3] [2, 1] : $?x3 into $12x3"""
    yield linalg(
        "spread",
        "$12x3",
        text,
        lambda a, _: added_at(np.zeros((12, 3)), 1 + 2 * np.arange(len(a)), a),
    )
    text = """%six = arith.constant 6 : index
      %rest = arith.subi %six, %n : index
      %y = tensor.pad %a low[%rest, 0] high[0, 0] { ^bb0(%i: index, %j: index):
        tensor.yield %zero : f32 } : $?x3 to $6x3"""
    yield linalg("pad", "$6x3", text, lambda a, _: np.pad(a, [(ROWS - len(a), 0), (0, 0)]))
    text = """%capped = arith.minsi %m, %c3 : index
      %bins = arith.addi %capped, %c1 : index
      %y = tensor.splat %zero[%bins] : $?"""
    yield linalg("capped_from_above", "$?", text, lambda _, b: np.zeros(min(len(b), 3) + 1))
    full = [(6, 0), (6, 1), (6, 4)]
    text = f"{PICKS} %y = tensor.gather %a[%picks] gather_dims([0]) : ($?x3, $?x1:i32) -> $?x3"
    yield linalg("gather", "$?x3", text, lambda a, b: a[rows_of(b)], full)
    text = """%backwards = tensor.generate %m { ^bb0(%i: index, %j: index):
        %end = arith.subi %n, %c1 : index
        %r = arith.subi %end, %i : index
        tensor.yield %r : index } : $?x1:index
      %y = tensor.scatter %b into %a[%backwards] scatter_dims([0]) unique
        : ($?x3, $?x3, $?x1:index) -> $?x3"""
    fitting = [(n, m) for n, m in EVERY_SIZE if m <= n]
    yield linalg(
        "scatter", "$?x3", text, lambda a, b: np.vstack([a[: len(a) - len(b)], b[::-1]]), fitting
    )
    text = """%y = tm_tensor.sort dimension(0) outs(%a : $?x3) { ^bb0(%p: f32, %q: f32):
        %r = arith.cmpf ole, %p, %q : f32
        tm_tensor.yield %r : i1 } -> $?x3"""
    yield linalg("sort", "$?x3", text, lambda a, _: np.sort(a, 0))
    text = """%all, %y = tm_tensor.scan dimension(0) inclusive(true) ins(%a : $?x3)
          outs(%a, %zeros : $?x3, $3) { ^bb0(%p: f32, %q: f32):
        %r = arith.addf %p, %q : f32
        tm_tensor.yield %r : f32 } -> $?x3, $3"""
    yield linalg("scan", "$3", text, lambda a, _: a.sum(0) * (len(a) > 1))
    text = """%q = tensor.expand_shape %a [[0, 1], [2]] output_shape [1, %n, 3] : $?x3 into $1x?x3
      %k = tensor.expand_shape %b [[0, 1], [2]] output_shape [1, %m, 3] : $?x3 into $1x?x3
      %y = tm_tensor.attention ins(%q, %k, %k : $1x?x3, $1x?x3, $1x?x3)
        outs(%q : $1x?x3) -> $1x?x3"""
    yield linalg(
        "attention",
        "$1x?x3",
        text,
        lambda a, b: [scipy.special.softmax(a @ b.T / 3**0.5, 1) @ b],
        [(n, m) for n, m in EVERY_SIZE if m],
    )


def loops() -> Iterator[Case]:
    text = """%y = scf.for %i = %c0 to %m step %c3 iter_args(%rest = %a) -> ($?x3) {
        %rows = tensor.dim %rest, %c0 : $?x3
        %half = arith.divui %rows, %two : index
        %odd = tensor.extract_slice %rest[1, 0] [%half, 3] [2, 1] : $?x3 to $?x3
        scf.yield %odd : $?x3 }"""
    text = f"%two = arith.constant 2 : index\n{text}"
    yield linalg(
        "shrinking_loop", "$?x3", text, lambda a, b: [a, a[1::2], a[3::4]][(len(b) + 2) // 3]
    )
    text = """%y = scf.forall (%i) = (0) to (%n) step (4) shared_outs(%out = %a) -> ($?x3) {
        %size = affine.min affine_map<(i)[n] -> (4, n - i)>(%i)[%n]
        %tile = tensor.extract_slice %a[%i, 0] [%size, 3] [1, 1] : $?x3 to $?x3
        %twice = arith.addf %tile, %tile : $?x3
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %twice into %out[%i, 0] [%size, 3] [1, 1] : $?x3 into $?x3
        } }"""
    yield linalg("tiles", "$?x3", text, lambda a, _: 2 * a)
    text = """%sum = scf.parallel (%i, %j) = (%c0, %c0) to (%n, %c3) step (%c1, %c1)
          init (%zero) -> f32 {
        %e = tensor.extract %a[%i, %j] : $?x3
        scf.reduce(%e : f32) { ^bb0(%p: f32, %q: f32):
          %r = arith.addf %p, %q : f32
          scf.reduce.return %r : f32 } }
      %y = tensor.from_elements %sum : $1"""
    yield linalg("parallel", "$1", text, lambda a, _: [a.sum()])


GROUPS = [elementwise, rearrangements, slices, sums, lookups, control, structured, tensors, loops]
CASES = {case.name: case for group in GROUPS for case in group()}
