"""Gathers, scatters and pools' gradients against NumPy, whose ufunc.at also works in order."""

import itertools

import ml_dtypes
import numpy as np
import pytest

from tests.support.engines import NAMES, constant, run_everywhere

ROWS = 37
WIDTHS = [1, 2, 3, 4, 7, 8, 16, 31, 48, 100, 300]
INTEGERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]
EDGES = [np.nan, np.inf, -np.inf, 0.0, -0.0]


@pytest.fixture
def rng():
    return np.random.default_rng(19)


def numbers(rng, shape, dtype):
    if np.dtype(dtype).kind == "c":
        return (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(dtype)
    if np.dtype(dtype).kind in "iu":
        return rng.integers(-100, 100, shape).astype(dtype)
    return rng.random(shape) < 0.01 if dtype is bool else rng.normal(size=shape).astype(dtype)


def check(runner, body, inputs, expected, kernel):
    """The same bits as expected, except that any NaN will do for another."""
    for engine, got in run_everywhere(runner, body, inputs, expected, kernel).items():
        known = ~np.isnan(expected)
        assert np.array_equal(~np.isnan(got), known), engine
        assert got[known].tobytes() == expected[known].tobytes(), engine


def region(dtype, lines):
    scalar = f"tensor<{NAMES[np.dtype(dtype)]}>"
    text = f"{{ ^bb0(%a: !s, %b: !s):\n{lines}\nstablehlo.return %c : !s }}"
    return text.replace("!s", scalar)


def combiner(op, dtype):
    if op == "replace":
        return region(dtype, "%c = stablehlo.reshape %b : (!s) -> !s")
    return region(dtype, f"%c = stablehlo.{op} %a, %b : !s")


def wrapped(name, argument, size):
    """JAX's treatment of negative indices."""
    return f"""
    %{name}_0 = stablehlo.constant dense<0> : !{argument}
    %{name}_n = stablehlo.constant dense<{size}> : !{argument}
    %{name}_sum = stablehlo.add %{argument}, %{name}_n : !{argument}
    %{name}_low = stablehlo.compare LT, %{argument}, %{name}_0 : (!{argument}, !{argument}) -> !mask
    %{name} = stablehlo.select %{name}_low, %{name}_sum, %{argument} : !mask, !{argument}
    """


def with_masks(body, indices):
    return body.replace("!mask", f"tensor<{'x'.join(map(str, indices.shape))}xi1>")


def gather_rows(result, indices, rank, width, result_type):
    return f"""%{result} = "stablehlo.gather"(%x0, %{indices}) {{
      dimension_numbers = #stablehlo.gather<offset_dims = [{rank}], collapsed_slice_dims = [0],
        start_index_map = [0], index_vector_dim = {rank}>,
      slice_sizes = array<i64: 1, {width}>}} : (!x0, !x1) -> {result_type}
    """


def scatter_rows(operands, types, body, inserted=(0,)):
    return f"""%y = "stablehlo.scatter"({operands}) ({body}) {{
      scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1],
        inserted_window_dims = {list(inserted)},
        scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}} : ({types}) -> !y
    """


def hostile_indices(rng, count, dtype):
    limits = np.iinfo(dtype)
    indices = rng.integers(-ROWS - 3, ROWS + 3, count).astype(dtype)
    indices[:4] = np.array([limits.min, limits.max, limits.max // 2 + 1, limits.min // 2], dtype)
    return indices


# ---- Gathers


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8", "c16"])
def test_rows_of_any_size_are_gathered(runner, rng, dtype):
    for width in WIDTHS:
        table, indices = numbers(rng, (ROWS, width), dtype), hostile_indices(rng, 70, "i4")
        body = gather_rows("y", "x1", 1, width, "!y")
        check(runner, body, [table, indices], table[indices.clip(0, ROWS - 1)], "gather")


@pytest.mark.parametrize("dtype", INTEGERS)
def test_indices_of_any_type_are_wrapped_and_clamped(runner, rng, dtype):
    table, indices = numbers(rng, (ROWS, 1), "f4"), hostile_indices(rng, 2100, dtype)
    places = [min(max(i + ROWS * (i < 0), 0), ROWS - 1) for i in indices.tolist()]
    body = with_masks(wrapped("i", "x1", ROWS) + gather_rows("y", "i", 1, 1, "!y"), indices)
    check(runner, body, [table, indices], table[places], "gather")


@pytest.mark.parametrize(("bags", "terms"), [(70, 19), (3, 600)])
def test_bags_are_summed_without_storing_their_rows(runner, rng, bags, terms):
    for width in [1, 2, 5, 16, 115]:
        table = rng.integers(-9, 9, (ROWS, width)).astype("f4")
        indices = rng.integers(0, ROWS, (bags, terms)).astype("i4")
        rows = f"tensor<{bags}x{terms}x{width}xf32>"
        body = f"""{gather_rows("rows", "x1", 2, width, rows)}
        %one = stablehlo.constant dense<1.0> : tensor<f32>
        %y = stablehlo.reduce(%rows init: %one) applies stablehlo.add across dimensions = [1]
          : ({rows}, tensor<f32>) -> !y"""
        check(runner, body, [table, indices], 1 + table[indices].sum(1), "gather+reduce")


@pytest.mark.parametrize(("bags", "terms"), [(300, 7), (6, 300)])
def test_each_row_of_a_bag_has_its_own_weight(runner, rng, bags, terms):
    """The longer bags are cut into subtotals, and their weights with them."""
    table = rng.integers(-9, 9, (ROWS, 17)).astype("f4")
    indices = rng.integers(0, ROWS, (bags, terms)).astype("i4")
    weights = rng.integers(-9, 9, (bags, terms)).astype("f4")
    rows = f"tensor<{bags}x{terms}x17xf32>"
    body = f"""{gather_rows("rows", "x1", 2, 17, rows)}
    %weights = stablehlo.broadcast_in_dim %x2, dims = [0, 1] : (!x2) -> {rows}
    %terms = stablehlo.multiply %rows, %weights : {rows}
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %y = stablehlo.reduce(%terms init: %zero) applies stablehlo.add across dimensions = [1]
      : ({rows}, tensor<f32>) -> !y"""
    expected = (table[indices] * weights[..., None]).sum(1)
    check(runner, body, [table, indices, weights], expected, "gather+reduce")


@pytest.mark.parametrize(("bags", "terms"), [(300, 7), (3, 2500)])
@pytest.mark.parametrize(("op", "dtype"), [("add", "i8"), ("maximum", "f4"), ("maximum", bool)])
def test_bags_of_single_elements_are_reduced(runner, rng, op, dtype, bags, terms):
    table, indices = numbers(rng, (3000, 1), dtype), rng.integers(0, 3000, (bags, terms), "i4")
    rows, scalar = (f"tensor<{shape}{NAMES[table.dtype]}>" for shape in (f"{bags}x{terms}x1x", ""))
    body = f"""{gather_rows("rows", "x1", 2, 1, rows)}
    %y = stablehlo.reduce(%rows init: %x2) applies stablehlo.{op} across dimensions = [1]
      : ({rows}, {scalar}) -> !y"""
    zero = np.zeros((), dtype)
    expected = getattr(np, op).reduce(table[indices], 1, initial=zero)
    check(runner, body, [table, indices, zero], expected, "gather+reduce")


@pytest.mark.parametrize("dtype", ["i4", "u8"])
@pytest.mark.parametrize(("rows", "columns"), [(70, 41), (4, 1100)])
def test_a_grid_repeats_each_of_its_row_indices(runner, rng, rows, columns, dtype):
    table = numbers(rng, (ROWS, ROWS), "f4")
    i, j = hostile_indices(rng, rows, dtype), hostile_indices(rng, columns, dtype)
    part, both = (f"tensor<{rows}x{columns}x{n}x{NAMES[i.dtype]}>" for n in (1, 2))
    body = f"""
    %i = stablehlo.broadcast_in_dim %x1, dims = [0] : (!x1) -> {part}
    %j = stablehlo.broadcast_in_dim %x2, dims = [1] : (!x2) -> {part}
    %both = stablehlo.concatenate %i, %j, dim = 2 : ({part}, {part}) -> {both}
    %y = "stablehlo.gather"(%x0, %both) {{
      dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0, 1],
        start_index_map = [0, 1], index_vector_dim = 2>,
      slice_sizes = array<i64: 1, 1>}} : (!x0, {both}) -> !y"""
    expected = table[np.ix_(i.clip(0, ROWS - 1), j.clip(0, ROWS - 1))]
    check(runner, body, [table, i, j], expected, "gather")


@pytest.mark.parametrize(
    "part", [np.s_[0:300:1, 5:6:1], np.s_[7:290:3, 1:99:2], np.s_[4:5:1, 0:100:1]]
)
def test_a_slice_of_gathered_rows_is_gathered_alone(runner, rng, part):
    table, indices = numbers(rng, (ROWS, 100), "f4"), hostile_indices(rng, 300, "i8")
    rows, ranges = "tensor<300x100xf32>", (f"{s.start}:{s.stop}:{s.step}" for s in part)
    body = f"""{gather_rows("rows", "x1", 1, 100, rows)}
    %y = stablehlo.slice %rows [{", ".join(ranges)}] : ({rows}) -> !y"""
    check(runner, body, [table, indices], table[indices.clip(0, ROWS - 1)][part], "gather")


def test_a_source_beyond_the_cache_is_gathered_from(runner, rng):
    table, indices = numbers(rng, (9000, 70), "f4"), rng.integers(0, 9000, 500).astype("i4")
    check(runner, gather_rows("y", "x1", 1, 70, "!y"), [table, indices], table[indices], "gather")


@pytest.mark.parametrize(
    "indices", [np.arange(99, -1, -1), np.arange(0, 100, 2), np.roll(np.arange(100), 7)]
)
def test_constant_indices_in_even_steps_are_views(runner, rng, indices):
    table, indices = numbers(rng, (100, 50), "f4"), indices.astype("i4")
    body = f"%i = {constant(indices)}\n{gather_rows('y', 'i', 1, 50, '!y')}"
    check(runner, body, [table, indices], table[indices], "copy")


# ---- Scatters


def replace_at(target, places, updates):
    for place, row in zip(places, updates, strict=True):
        target[place] = row


COMBINERS = [
    *(("add", np.add.at, dtype) for dtype in ["i1", "u2", "i4", "i8", "f4", "f8", "c8", "c16"]),
    *(("multiply", np.multiply.at, dtype) for dtype in ["i2", "i4", "u8", "f4", "f8", bool]),
    *(("maximum", np.maximum.at, dtype) for dtype in [*INTEGERS, "f2", bool]),
    *(("minimum", np.minimum.at, dtype) for dtype in [*INTEGERS, ml_dtypes.bfloat16]),
    *(("subtract", np.subtract.at, dtype) for dtype in ["i4", "f4", "f8"]),
    ("xor", np.bitwise_xor.at, "u4"),
    ("replace", replace_at, "i2"),
]


def check_scatter(runner, op, at, target, indices, updates):
    inside = (indices >= 0) & (indices < len(target))
    expected = target.copy()
    at(expected, indices[inside], updates[inside])
    body = scatter_rows("%x0, %x1, %x2", "!x0, !x1, !x2", combiner(op, target.dtype))
    check(runner, body, [target, indices, updates], expected, None)


@pytest.mark.parametrize(("op", "at", "dtype"), COMBINERS)
def test_updates_are_combined_in_order(runner, rng, op, at, dtype):
    for width in [1, 2, 3, 4, 8, 16, 31, 64, 300]:
        target, updates = numbers(rng, (ROWS, width), dtype), numbers(rng, (150, width), dtype)
        check_scatter(runner, op, at, target, hostile_indices(rng, 150, "i4"), updates)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("op", "join"), [("maximum", np.logical_and), ("minimum", np.logical_or)])
def test_extremes_keep_nans_and_order_zeros(runner, rng, op, join, dtype):
    def at(target, places, updates):
        held = target[places]
        zeros = np.where(join(np.signbit(held), np.signbit(updates)), -0.0, 0.0)
        target[places] = np.where(
            (held == 0) & (updates == 0), zeros, getattr(np, op)(held, updates)
        )

    for width in [1, 23]:
        target, updates = (rng.choice([*EDGES, 1, -1], (300, width)).astype(dtype) for _ in "ab")
        check_scatter(runner, op, at, target, rng.permutation(300).astype("i4"), updates)


@pytest.mark.parametrize(("count", "width"), [(600_000, 1), (12_000, 100)])
def test_a_long_scatter_keeps_its_order_over_rounds(runner, rng, count, width):
    target, updates = numbers(rng, (ROWS, width), "f4"), numbers(rng, (count, width), "f4")
    indices = hostile_indices(rng, count, "i4")
    indices[count // 2 :].sort()
    check_scatter(runner, "add", np.add.at, target, indices, updates)


@pytest.mark.parametrize("count", [100, 700, 1500])
def test_columns_have_the_same_indices_in_every_row(runner, rng, count):
    target, updates = numbers(rng, (53, ROWS), "f4"), numbers(rng, (53, count), "f4")
    indices = hostile_indices(rng, count, "i4")
    inside = (indices >= 0) & (indices < ROWS)
    expected = target.copy()
    np.add.at(expected.T, indices[inside], updates.T[inside])
    body = f"""%y = "stablehlo.scatter"(%x0, %x1, %x2) ({combiner("add", "f4")}) {{
      scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0],
        inserted_window_dims = [1], scatter_dims_to_operand_dims = [1], index_vector_dim = 1>
    }} : (!x0, !x1, !x2) -> !y"""
    check(runner, body, [target, indices, updates], expected, "scatter")


def test_threads_count_apart(runner, rng):
    indices = hostile_indices(rng, 200_000, "i4")
    target = numbers(rng, (ROWS, 1), "i4")
    inside = indices[(indices >= -ROWS) & (indices < ROWS)]
    expected = target + np.bincount(inside % ROWS).astype("i4")[:, None]
    ones = "tensor<200000x1xi32>"
    body = f"""{wrapped("i", "x1", ROWS)}
    %ones = stablehlo.constant dense<1> : {ones}
    {scatter_rows("%x0, %i, %ones", f"!x0, !x1, {ones}", combiner("add", "i4"))}"""
    check(runner, with_masks(body, indices), [target, indices], expected, "scatter")


@pytest.mark.parametrize("op", ["add", "divide"])
def test_windows_that_overlap_are_applied_one_after_another(runner, rng, op):
    target, updates = numbers(rng, 120, "f4"), 1 + numbers(rng, (200, 21), "f4") / 9
    indices = rng.integers(-3, 104, 200).astype("i4")
    expected = target.copy()
    for start, row in zip(indices, updates, strict=True):
        if 0 <= start < 100:
            window = expected[start : start + 21]
            getattr(np, op)(window, row, out=window)
    body = scatter_rows("%x0, %x1, %x2", "!x0, !x1, !x2", combiner(op, "f4"), inserted=())
    check(runner, body, [target, indices, updates], expected, None)


@pytest.mark.parametrize("width", [1, 6, 80])
def test_weighted_messages_are_passed_without_being_stored(runner, rng, width):
    x, weights = numbers(rng, (ROWS, width), "f4"), numbers(rng, 1500, "f4")
    senders, receivers = (hostile_indices(rng, 1500, "i4") for _ in "ab")
    inside = (receivers >= 0) & (receivers < ROWS)
    messages = x[senders.clip(0, ROWS - 1)] * weights[:, None]
    expected = x.copy()
    np.add.at(expected, receivers[inside], messages[inside])
    rows = f"tensor<1500x{width}xf32>"
    body = f"""{gather_rows("rows", "x1", 1, width, rows)}
    %weights = stablehlo.broadcast_in_dim %x3, dims = [0] : (!x3) -> {rows}
    %messages = stablehlo.multiply %weights, %rows : {rows}
    {scatter_rows("%x0, %x2, %messages", f"!x0, !x2, {rows}", combiner("add", "f4"))}"""
    check(runner, body, [x, senders, receivers, weights], expected, "gather+scatter")


def test_several_targets_take_a_general_combiner(runner, rng):
    """Each segment's largest score, and twice the label that came with it."""
    scores, labels = numbers(rng, 900, "f4"), numbers(rng, 900, "i4")
    indices = rng.integers(0, ROWS, 900).astype("i4")
    expected = np.array(
        [2 * labels[np.where(indices == i, scores, -9).argmax()] for i in range(37)]
    )
    body = """
    %low = stablehlo.constant dense<-9.0> : tensor<37xf32>
    %none = stablehlo.constant dense<0> : !y
    %best, %y = "stablehlo.scatter"(%low, %none, %x0, %x1, %x2) ({
    ^bb0(%a: tensor<f32>, %i: tensor<i32>, %b: tensor<f32>, %j: tensor<i32>):
      %wins = stablehlo.compare GT, %b, %a : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %two = stablehlo.constant dense<2> : tensor<i32>
      %twice = stablehlo.multiply %j, %two : tensor<i32>
      %c = stablehlo.select %wins, %b, %a : tensor<i1>, tensor<f32>
      %k = stablehlo.select %wins, %twice, %i : tensor<i1>, tensor<i32>
      stablehlo.return %c, %k : tensor<f32>, tensor<i32>
    }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0],
        scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<37xf32>, !y, !x0, !x1, !x2) -> (tensor<37xf32>, !y)"""
    check(runner, body, [indices, scores, labels], expected.astype("i4"), "scatter+map")


@pytest.mark.parametrize("dtype", ["i1", "i4", "u8"])
@pytest.mark.parametrize("start", [-1, 0, 127, 199, 200])
def test_one_window_is_an_update_that_is_skipped_out_of_bounds(runner, rng, start, dtype):
    target, updates = numbers(rng, (200, 5), "f4"), numbers(rng, (1, 5), "f4")
    index = np.array([start]).astype(dtype)
    expected = target.copy()
    if 0 <= index[0] < 200:
        expected[index[0]] += updates[0]
    body = scatter_rows("%x0, %x1, %x2", "!x0, !x1, !x2", combiner("add", "f4"))
    check(runner, body, [target, index, updates], expected, "update")


@pytest.mark.parametrize(("count", "width"), [(0, 4), (5, 0)])
def test_no_updates_leave_the_target(runner, rng, count, width):
    target, updates = numbers(rng, (ROWS, width), "f4"), numbers(rng, (count, width), "f4")
    check_scatter(runner, "add", np.add.at, target, np.zeros(count, "i4"), updates)


# ---- A pool's gradient

STAYS = {"GE": np.greater_equal, "GT": np.greater, "LE": np.less_equal, "LT": np.less}


def pool_gradient(x, source, windows, stays):
    """As StableHLO's specification has it. Each window is a size, a stride and padding."""
    result = np.zeros(x.shape, source.dtype)
    for position in np.ndindex(source.shape):
        reaches = [
            range(max(i * stride - low, 0), min(i * stride - low + size, length))
            for i, length, (size, stride, low, _) in zip(position, x.shape, windows, strict=True)
        ]
        picked = None
        for place in itertools.product(*reaches):
            picked = picked if picked is not None and stays(x[picked], x[place]) else place
        if picked is not None:
            result[picked] += source[position]
    return result


@pytest.mark.parametrize(
    ("shape", "windows", "direction", "dtype"),
    [
        ((6, 6, 19), [(2, 2, 0, 0), (2, 2, 0, 0), (1, 1, 0, 0)], "GE", "f4"),
        ((2, 7, 45), [(1, 1, 0, 0), (3, 2, 1, 1), (3, 2, 1, 1)], "GE", "f4"),
        ((40, 3), [(3, 1, 4, 5), (2, 1, 0, 1)], "LE", "f8"),
        ((2, 70, 11), [(2, 1, 1, 0), (3, 2, 4, 3), (1, 1, 0, 0)], "GE", "f4"),
        ((45, 32), [(4, 3, -1, 2), (1, 1, 0, 0)], "LT", "f8"),
        ((900,), [(5, 3, -2, 2)], "GT", "f2"),
        ((30, 5), [(2, 50, 1, 40), (9, 1, 4, 4)], "LT", "f4"),
        ((9, 20), [(2, 2, 0, 1), (3, 1, 1, 1)], "GE", "i4"),
    ],
)
def test_a_pool_gives_its_gradient_to_the_element_that_it_picks(
    runner, rng, shape, windows, direction, dtype
):
    values = [2**24, 2**24 + 1, -3] if dtype == "i4" else [*EDGES, 1, 1, 2, 2, -1]
    x = rng.choice(values, shape).astype(dtype)
    pooled = [
        (length + low + high - size) // stride + 1
        for length, (size, stride, low, high) in zip(shape, windows, strict=True)
    ]
    source = rng.integers(1, 9, pooled).astype(dtype)
    sizes, strides = (", ".join(str(window[i]) for window in windows) for i in (0, 1))
    scalar = f"tensor<{NAMES[x.dtype]}>"
    body = f"""
    %zero = stablehlo.constant dense<{x.dtype.type(0)}> : {scalar}
    %y = "stablehlo.select_and_scatter"(%x0, %x1, %zero) ({{
    ^bb0(%a: {scalar}, %b: {scalar}):
      %c = stablehlo.compare {direction}, %a, %b : ({scalar}, {scalar}) -> tensor<i1>
      stablehlo.return %c : tensor<i1>
    }}, {combiner("add", dtype)}) {{
      window_dimensions = array<i64: {sizes}>, window_strides = array<i64: {strides}>,
      padding = dense<{[list(window[2:]) for window in windows]}> : tensor<{len(shape)}x2xi64>
    }} : (!x0, !x1, {scalar}) -> !y"""
    expected = pool_gradient(x, source, windows, STAYS[direction])
    check(runner, body, [x, source], expected, "window_picks")
