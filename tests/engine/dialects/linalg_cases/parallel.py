"""Parallel loops, tensor.gather and tensor.scatter, and the shape dialect."""

from collections.abc import Iterator

import numpy as np

from tests.engine.dialects.linalg_cases.around import fixed
from tests.engine.dialects.linalg_cases.case import Case, whole


def reducer(op: str, type_: str) -> str:
    return f"""{{ ^bb0(%p: {type_}, %q: {type_}):
        %r = arith.{op} %p, %q : {type_}
        scf.reduce.return %r : {type_} }}"""


def foralls() -> Iterator[Case]:
    x, w, start = whole(5, 4), whole(4, 7), whole(5, 7)
    text = """%y0 = scf.forall (%i, %j) = (0, 0) to (5, 7) step (2, 3)
          shared_outs(%out = %x2) -> ($y0) {
        %m = affine.min affine_map<(i) -> (2, 5 - i)>(%i)
        %n = affine.min affine_map<(j) -> (3, 7 - j)>(%j)
        %a = tensor.extract_slice %x0[%i, 0] [%m, 4] [1, 1] : $x0 to tensor<?x4xf32>
        %b = tensor.extract_slice %x1[0, %j] [4, %n] [1, 1] : $x1 to tensor<4x?xf32>
        %c = tensor.extract_slice %out[%i, %j] [%m, %n] [1, 1] : $y0 to tensor<?x?xf32>
        %tile = linalg.matmul ins(%a, %b : tensor<?x4xf32>, tensor<4x?xf32>)
          outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %tile into %out[%i, %j] [%m, %n] [1, 1]
            : tensor<?x?xf32> into $y0 } }"""
    yield fixed("forall_of_uneven_tiles", text, [x, w, start], start + x @ w)
    text = """%blank = tensor.empty() : $y1
      %y0, %y1 = scf.forall (%i) in (%c2)
          shared_outs(%same = %x0, %turned = %blank) -> ($y0, $y1) {
        %row = tensor.extract_slice %x0[%i, 0] [1, 4] [1, 1] : $x0 to tensor<4xf32>
        %last = arith.constant 4 : index
        %far = arith.subi %last, %i : index
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %row into %turned[0, %i] [4, 1] [1, 1]
            : tensor<4xf32> into $y1
          tensor.parallel_insert_slice %row into %same[%far, 0] [1, 4] [1, 1]
            : tensor<4xf32> into $y0
        } }
      scf.forall (%i) in (3) { }"""
    yield fixed("forall_of_two_outputs", text, [x], x[[0, 1, 2, 1, 0]], x[:2].T)


def parallels() -> Iterator[Case]:
    x = whole(5, 7)
    head = """%ten = arith.constant 10.0 : f32
      %c5 = arith.constant 5 : index
      %c7 = arith.constant 7 : index
      %a, %b = scf.parallel (%i, %j) = (%c1, %c0) to (%c5, %c7) step (%c1, %c3)
          init (%ten, %c1) -> (f32, index) {
        %e = tensor.extract %x0[%i, %j] : $x0"""
    tail = """} %y0 = tensor.from_elements %a : $y0
      %whole = arith.index_cast %b : index to i64
      %y1 = tensor.from_elements %whole : $y1"""
    for name, op, expected in [("at_once", "maxsi", 6), ("in_order", "xori", 1)]:
        text = f"""{head} scf.reduce(%e, %j : f32, index)
          {reducer("addf", "f32")}, {reducer(op, "index")} {tail}"""
        total = 10 + x[1:, ::3].sum().reshape(1)
        yield fixed(f"parallel_{name}", text, [x], total, np.array([expected]))
    text = f"""%zero = arith.constant 0.0 : f32
      %y0 = tensor.generate {{ ^bb0(%row: index):
        %sum = scf.parallel (%j) = (%c0) to (%row) step (%c1) init (%zero) -> f32 {{
          %e = tensor.extract %x0[%row, %j] : $x0
          scf.reduce(%e : f32) {reducer("addf", "f32")} }}
        tensor.yield %sum : f32 }} : $y0"""
    yield fixed("parallel_in_a_body", text, [x], np.tril(x, -1).sum(1))


def lookups() -> Iterator[Case]:
    x, at = whole(3, 4, 5, limit=99), np.array([[[2, 4], [0, 0]], [[1, 3], [2, 1]]])
    slices = x[at[..., 0], :, at[..., 1]]
    for name, y in [("dropping", slices), ("keeping", slices[:, :, None, :, None])]:
        text = "%y0 = tensor.gather %x0[%x1] gather_dims([0, 2]) : ($x0, $x1) -> $y0"
        yield Case(f"gather_{name}_axes", text, [x, at], [y], may_be_open=False)
        text = """%y0 = tensor.scatter %x0 into %x1[%x2] scatter_dims([0, 2]) unique
          : ($x0, $x1, $x2) -> $y0"""
        changed = x.copy()
        changed[at[..., 0], :, at[..., 1]] = -slices
        yield Case(f"scatter_{name}_axes", text, [-y, x, at], [changed], may_be_open=False)


def shapes() -> Iterator[Case]:
    inputs = [whole(2, 1, 5), whole(4, 1)]
    head = """%c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      %a = shape.shape_of %x0 : $x0 -> !shape.shape
      %b = shape.shape_of %x1 : $x1 -> tensor<2xindex>
      %fixed = shape.const_shape [2, 1, 5] : !shape.shape
      %seven = shape.const_size 7\n"""

    def shape(name: str, text: str, *expected: int) -> Case:
        vector = f"tensor<{len(expected)}xindex>"
        tail = f"""%sizes = shape.to_extent_tensor %r : !shape.shape -> {vector}
          %whole = arith.index_cast %sizes : {vector} to tensor<{len(expected)}xi64>
          %y0 = tensor.cast %whole : tensor<{len(expected)}xi64> to $y0"""
        return Case(f"shape_{name}", f"{head}{text}\n{tail}", inputs, [np.array(expected)])

    text = "%r = shape.broadcast %a, %b : !shape.shape, tensor<2xindex> -> !shape.shape"
    yield shape("broadcast", text, 2, 4, 5)
    text = """%minus = arith.constant -1 : index
      %head, %tail = "shape.split_at"(%a, %minus)
        : (!shape.shape, index) -> (!shape.shape, !shape.shape)
      %r = shape.concat %tail, %head : !shape.shape, !shape.shape -> !shape.shape"""
    yield shape("split_and_concat", text, 5, 2, 1)
    text = """%met = shape.meet %a, %fixed, error = "no"
        : !shape.shape, !shape.shape -> !shape.shape
      %r = shape.any %met, %a : !shape.shape, !shape.shape -> !shape.shape"""
    yield shape("meet", text, 2, 1, 5)
    yield shape("from_tensor", "%r = shape.from_extent_tensor %b : tensor<2xindex>", 4, 1)
    text = """%values = arith.constant dense<[3, 0]> : tensor<2xi32>
      %r = shape.value_as_shape %values : tensor<2xi32> -> !shape.shape"""
    yield shape("value", text, 3, 0)
    text = """%rank = shape.rank %a : !shape.shape -> !shape.size
      %all = shape.num_elements %a : !shape.shape -> !shape.size
      %last = shape.get_extent %a, %c2 : !shape.shape, index -> !shape.size
      %first = shape.dim %x1, %c0 : $x1, index -> index
      %size = shape.index_to_size %first
      %index = shape.size_to_index %rank : !shape.size
      %sum = shape.reduce(%a, %seven) : !shape.shape -> !shape.size {
        ^bb0(%axis: index, %extent: !shape.size, %total: !shape.size):
          %next = shape.add %total, %extent : !shape.size, !shape.size -> !shape.size
          shape.yield %next : !shape.size }
      %r = shape.from_extents %index, %all, %last, %size, %sum
        : index, !shape.size, !shape.size, !shape.size, !shape.size"""
    yield shape("measures", text, 3, 10, 5, 4, 15)
    ops = ["add", "mul", "div", "min", "max"]
    text = "%two = shape.const_size 2\n" + "".join(
        f"%{op} = shape.{op} %seven, %two : !shape.size, !shape.size -> !shape.size\n" for op in ops
    )
    text += f"%r = shape.from_extents %{', %'.join(ops)} : {', '.join(['!shape.size'] * len(ops))}"
    yield shape("arithmetic", text, 9, 14, 3, 2, 7)
    text = """%same = shape.shape_eq %a, %fixed : !shape.shape, !shape.shape
      %w0 = shape.cstr_require %same, "must be the same"
      %w1 = shape.cstr_eq %a, %fixed, %a : !shape.shape, !shape.shape, !shape.shape
      %w2 = shape.cstr_broadcastable %a, %b : !shape.shape, tensor<2xindex>
      %w3 = shape.const_witness true
      %all = shape.assuming_all %w0, %w1, %w2, %w3
      shape.assuming %w0 { }
      %r = shape.assuming %all -> (!shape.shape) {
        %other = shape.const_shape [3] : tensor<1xindex>
        %t0 = shape.shape_eq %a, %b : !shape.shape, tensor<2xindex>
        %t1 = shape.is_broadcastable %a, %b : !shape.shape, tensor<2xindex>
        %t2 = shape.is_broadcastable %a, %other : !shape.shape, tensor<1xindex>
        %e0 = arith.index_castui %t0 : i1 to index
        %e1 = arith.index_castui %t1 : i1 to index
        %e2 = arith.index_castui %t2 : i1 to index
        %truths = shape.from_extents %e0, %e1, %e2 : index, index, index
        shape.assuming_yield %truths : !shape.shape }"""
    yield shape("constraints", text, 0, 1, 0)


CASES = [*foralls(), *parallels(), *lookups(), *shapes()]
