"""A weight goes as soon as it is packed, which must not be before its last reader is planned."""

import numpy as np
from safetensors.numpy import save

from tests.support import client, serving
from tests.support.checks import constant, type_of
from tests.support.mlir import write_model
from tests.support.versions import write_files


def test_a_weight_is_multiplied_before_a_loop_and_read_inside_it(repository, serve):
    """As a language model's tied embeddings are."""
    rng = np.random.default_rng(0)
    weights = rng.integers(-3, 4, (128, 128)).astype(np.float32)
    x = rng.integers(-3, 4, (1, 128)).astype(np.float32)
    row, table, index = type_of(x), type_of(weights), "tensor<i32>"
    program = f"""func.func @main(%x: {row} loc("x")) -> {row} {{
      %w = {constant(weights)}
      %zero = stablehlo.constant dense<0> : {index}
      %one = stablehlo.constant dense<1> : {index}
      %three = stablehlo.constant dense<3> : {index}
      %first = stablehlo.dot %x, %w : ({row}, {table}) -> {row}
      %loop:2 = stablehlo.while(%i = %zero, %y = %first) : {index}, {row}
      cond {{
        %more = stablehlo.compare LT, %i, %three : ({index}, {index}) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
      }} do {{
        %picked = stablehlo.dynamic_slice %w, %i, %zero, sizes = [1, 128]
            : ({table}, {index}, {index}) -> {row}
        %sum = stablehlo.add %y, %picked : {row}
        %next = stablehlo.add %i, %one : {index}
        stablehlo.return %next, %sum : {index}, {row}
      }}
      return %loop#1 : {row}
    }}"""
    write_model(repository, "tied", program)
    (y,) = client.infer(serve(f"--model-repository={repository}"), "tied", {"x": x}).values()
    np.testing.assert_array_equal(y, x @ weights + weights[:3].sum(0))


def test_tied_embeddings_with_open_shapes(serve, tmp_path):
    """The table comes twice, as from PyTorch. The third weight differs only in its last element."""
    table = np.random.default_rng(0).integers(-3, 4, (4096, 256)).astype(np.float32)
    other = table.copy()
    other[-1, -1] += 1
    weight, rows, scores = type_of(table), "tensor<?x256xf32>", "tensor<?x4096xf32>"
    program = f"""func.func @main(%unread: {weight} loc("unread"), %table: {weight} loc("table"),
        %other: {weight} loc("other"), %ids: tensor<?xi32> loc("ids")) -> {scores} {{
      %rows = "stablehlo.gather"(%table, %ids) {{slice_sizes = array<i64: 1, 256>,
          dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0],
          start_index_map = [0], index_vector_dim = 1>}} : ({weight}, tensor<?xi32>) -> {rows}
      %a = stablehlo.dot_general %rows, %table, contracting_dims = [1] x [1]
          : ({rows}, {weight}) -> {scores}
      %b = stablehlo.dot_general %rows, %other, contracting_dims = [1] x [1]
          : ({rows}, {weight}) -> {scores}
      %sum = stablehlo.add %a, %b : {scores}
      return %sum : {scores}
    }}"""
    weights = save({"unread": table, "table": table, "other": other})
    folder = write_files(tmp_path / "tied", {"model.mlir": program, "weights.safetensors": weights})
    server = serve(folder, "--threads=2", "--max-plans=1")
    for count in (1, 7, 2):
        ids = np.arange(4096 - count, 4096, dtype=np.int32)
        (y,) = client.infer(server, "tied", {"ids": ids}).values()
        np.testing.assert_array_equal(y, table[ids] @ (table + other).T)
    # The table in rows and in panels, and the other weight in panels.
    assert serving.metric(server, "tensord_memory_in_use_bytes") < 3.5 * table.nbytes
