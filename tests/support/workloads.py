"""Programs that take much time or memory, from an input x0, and the answers that they must give."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save

from tests.support import mlir, versions

SCALAR = "tensor<f32>"
FOREVER = 2**62  # as a limit for serving.COUNTER


def function(argument: str, result: str, body: str) -> str:
    return f"""\
func.func public @main(%x: {argument} loc("x0")) -> ({result} {{jax.result_info = "y0"}}) {{
  %zero = stablehlo.constant dense<0.0> : {SCALAR}
  {body}
  return %y : {result}
}}
"""


def products(count: int, size: int) -> str:
    """Square products without a loop. Each rotates the columns of a matrix of x0 + column.
    Specks that are lost in rounding keep the rotation from running as a sparse product."""
    square, row = mlir.tensor_type([size, size]), mlir.tensor_type([size])
    lines = [
        f"%w = {mlir.constant(np.roll(np.eye(size, dtype=np.float32), 1, 1) + 2**-60)}",
        f"%wide = stablehlo.broadcast_in_dim %x, dims = [] : ({SCALAR}) -> {square}",
        f"%column = stablehlo.iota dim = 1 : {square}",
        f"%h0 = stablehlo.add %wide, %column : {square}",
        *(
            f"%h{i + 1} = stablehlo.dot %h{i}, %w : ({square}, {square}) -> {square}"
            for i in range(count)
        ),
        f"%whole = stablehlo.round_nearest_even %h{count} : {square}",
        "%y = stablehlo.reduce(%whole init: %zero) applies stablehlo.add",
        f"  across dimensions = [0] : ({square}, {SCALAR}) -> {row}",
    ]
    return function(SCALAR, row, "\n  ".join(lines))


def products_answer(count: int, size: int, x: int) -> list[float]:
    return [float(size * (x + (column - count) % size)) for column in range(size)]


def large_workspace(size: int) -> str:
    """Carries `size` bytes through a loop, which goes round x0 times. y0 is x0 again."""
    table, count, cell = mlir.tensor_type([size // 8], np.int64), "tensor<i64>", "tensor<1xi64>"
    return function(
        count,
        cell,
        f"""%start = stablehlo.constant dense<0> : {count}
  %filled = stablehlo.broadcast_in_dim %x, dims = [] : ({count}) -> {table}
  %end:2 = stablehlo.while(%i = %start, %table = %filled) : {count}, {table}
  cond {{
    %more = stablehlo.compare LT, %i, %x : ({count}, {count}) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  }} do {{
    %one = stablehlo.constant dense<1> : {count}
    %next = stablehlo.add %i, %one : {count}
    %cell = stablehlo.reshape %next : ({count}) -> {cell}
    %new = stablehlo.dynamic_update_slice %table, %cell, %next
      : ({table}, {cell}, {count}) -> {table}
    stablehlo.return %next, %new : {count}, {table}
  }}
  %y = stablehlo.dynamic_slice %end#1, %x, sizes = [1] : ({table}, {count}) -> {cell}""",
    )


# For n numbers, its plan holds a constant of n by n.
SMOOTHING = function(
    "tensor<?x16xf32>",
    "tensor<?x16xf32>",
    """%n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x16xf32>) -> tensor<i32>
  %side = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
  %shape = stablehlo.concatenate %side, %side, dim = 0
    : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %i = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<2xi32>) -> tensor<?x?xf32>
  %j = stablehlo.dynamic_iota %shape, dim = 1 : (tensor<2xi32>) -> tensor<?x?xf32>
  %unit = stablehlo.constant dense<1.0> : tensor<f32>
  %one = stablehlo.dynamic_broadcast_in_dim %unit, %shape, dims = []
    : (tensor<f32>, tensor<2xi32>) -> tensor<?x?xf32>
  %offset = stablehlo.subtract %i, %j : tensor<?x?xf32>
  %distance = stablehlo.abs %offset : tensor<?x?xf32>
  %divisor = stablehlo.add %one, %distance : tensor<?x?xf32>
  %weights = stablehlo.divide %one, %divisor : tensor<?x?xf32>
  %y = stablehlo.dot %weights, %x : (tensor<?x?xf32>, tensor<?x16xf32>) -> tensor<?x16xf32>""",
)


def smoothing_answer(x: np.ndarray) -> np.ndarray:
    i = np.arange(len(x))
    return np.asarray(1 / (1 + abs(i[:, None] - i)) @ x)


def add_tables(repository: Path, name: str, tables: int) -> None:
    """A model with so many weights of 1 MiB. It adds up element x0 of each, which is 1."""
    ones = np.ones(1 << 17, np.int64)
    table, cell = mlir.tensor_type(ones.shape, np.int64), "tensor<1xi64>"
    arguments = "".join(f'%w{i}: {table} loc("w{i}"), ' for i in range(tables))
    lines = [
        f'func.func public @main({arguments}%x: tensor<i64> loc("x0")) -> {cell} {{',
        f"%sum0 = stablehlo.constant dense<0> : {cell}",
    ]
    for i in range(tables):
        lines += [
            f"%c{i} = stablehlo.dynamic_slice %w{i}, %x, sizes = [1]",
            f"  : ({table}, tensor<i64>) -> {cell}",
            f"%sum{i + 1} = stablehlo.add %sum{i}, %c{i} : {cell}",
        ]
    files = {
        "model.mlir": "\n".join([*lines, f"return %sum{tables} : {cell}", "}"]),
        "weights.safetensors": save({f"w{i}": ones for i in range(tables)}),
    }
    versions.write_files(repository / name / "1", files)
