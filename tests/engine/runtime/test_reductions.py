"""Picks, sorts, top-k, scans and windows give NumPy's answers, on the steps that are meant to."""

from itertools import accumulate

import ml_dtypes
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tests.support.engines import constant, run_everywhere, type_of

BF16 = ml_dtypes.bfloat16


def draw(shape, dtype, specials=(np.nan, np.inf, -np.inf, -0.0)):
    """Many ties, some values with all their digits, and a few at the edges."""
    rng = np.random.default_rng(np.prod(shape))
    if np.issubdtype(dtype, np.integer):
        specials = (np.iinfo(dtype).min, np.iinfo(dtype).max)
        varied = rng.integers(*specials, shape, dtype)
    else:
        varied = rng.standard_normal(shape).astype(dtype)
    x = np.where(rng.random(shape) < 0.5, rng.integers(-3, 4, shape).astype(dtype), varied)
    places = rng.integers(0, x.size, min(x.size // 20, 40))
    x.flat[places] = rng.choice(np.array(specials, dtype), len(places))
    return x


def scalar(dtype):
    return type_of(np.zeros((), dtype))


def compare(name, direction, a, b, dtype):
    types = f"({scalar(dtype)}, {scalar(dtype)}) -> tensor<i1>"
    return f"%{name} = stablehlo.compare {direction}, %{a}, %{b} : {types}\n"


def select(name, condition, a, b, dtype):
    return f"%{name} = stablehlo.select %{condition}, %{a}, %{b} : tensor<i1>, {scalar(dtype)}\n"


def logic(name, op, a, b):
    return f"%{name} = stablehlo.{op} %{a}, %{b} : tensor<i1>\n"


def check(runner, body, inputs, expected, kernel, rtol=0.0):
    for engine, actual in run_everywhere(runner, body, inputs, expected, kernel).items():
        if rtol:
            np.testing.assert_allclose(actual, expected, rtol, err_msg=engine)
        else:
            np.testing.assert_array_equal(actual, expected, engine)


# ---- Picks


def pick(x, axis, start, choices):
    """choices makes %value and %index from the best, %a at %i, and the next, %b at %j."""
    value, index = scalar(x.dtype), "tensor<i32>"
    positions, best = type_of(np.empty(x.shape, "i4")), type_of(np.take(x, [0], axis).squeeze(axis))
    return f"""
      %start = {constant(np.array(start, x.dtype))}
      %zero = stablehlo.constant dense<0> : {index}
      %positions = stablehlo.iota dim = {axis} : {positions}
      %best, %y = "stablehlo.reduce"(%x0, %positions, %start, %zero) ({{
        ^bb0(%a: {value}, %i: {index}, %b: {value}, %j: {index}):
        {choices}
        stablehlo.return %value, %index : {value}, {index}
      }}) {{dimensions = array<i64: {axis}>}}
        : (!x0, {positions}, {value}, {index}) -> ({best}, !y)"""


def as_jax_picks(direction, dtype):
    return (
        compare("beats", direction, "a", "b", dtype)
        + compare("nan", "NE", "a", "a", dtype)
        + compare("equal", "EQ", "a", "b", dtype)
        + compare("earlier", "LT", "i", "j", "i4")
        + logic("wins", "or", "beats", "nan")
        + logic("ties", "and", "equal", "earlier")
        + logic("stays", "or", "wins", "ties")
        + select("value", "wins", "a", "b", dtype)
        + select("index", "stays", "i", "j", "i4")
    )


PICKED = [((1,), 0), ((15,), 0), ((203,), 0), ((150, 5), 1), ((17, 47), 1), ((24, 83), 0)]
PICKED += [((3, 9, 2), 1), ((2, 3, 40, 1), 2)]


@pytest.mark.parametrize("dtype", ["f4", "f8", BF16, "i1", "u4", "i8", "u8"])
def test_argmax_and_argmin(runner, dtype):
    is_integer = np.issubdtype(dtype, np.integer)
    lowest, highest = (
        (np.iinfo(dtype).min, np.iinfo(dtype).max) if is_integer else (-np.inf, np.inf)
    )
    for shape, axis in PICKED:
        x = draw(shape, dtype)
        plain = x if is_integer else x.astype("f8")
        for direction, start, oracle in ("GT", lowest, np.argmax), ("LT", highest, np.argmin):
            body = pick(x, axis, start, as_jax_picks(direction, dtype))
            check(runner, body, [x], np.asarray(oracle(plain, axis), "i4"), "pick")


def last_after_any_nan(line):
    """`a > b ? a : b` forgets all that came before a NaN."""
    start = max(np.flatnonzero(np.isnan(line)), default=-1) + 1
    return len(line) - 1 - (np.argmax(line[start:][::-1]) if start < len(line) else 0)


def first_without_nans(line):
    return np.argmax(np.where(np.isnan(line), -np.inf, line))


@pytest.mark.parametrize(
    ("first", "second", "oracle"),
    [("ai", "bj", last_after_any_nan), ("bj", "ai", first_without_nans)],
)
def test_a_pick_treats_ties_and_nan_as_its_combiner_does(runner, first, second, oracle):
    choices = (
        compare("wins", "GT", first[0], second[0], "f4")
        + select("value", "wins", first[0], second[0], "f4")
        + select("index", "wins", first[1], second[1], "i4")
    )
    for shape, axis in [*PICKED, ((4200, 65), 0)]:
        x = draw(shape, "f4")
        expected = np.apply_along_axis(oracle, axis, x).astype("i4")
        check(runner, pick(x, axis, -np.inf, choices), [x], expected, "pick")


def test_a_row_that_is_picked_from_in_segments(runner):
    x = np.zeros(270_001, "i4")
    x[[200_000, -1]] = 1
    body = pick(x, 0, np.iinfo("i4").min, as_jax_picks("GT", "i4"))
    check(runner, body, [x], np.array(200_000, "i4"), "pick")


# ---- Sorts


def argsort(keys, axis, test):
    """test makes %first from each key's %left0 and %right0, and so on."""
    types = [*map(type_of, keys), "!y"]
    parameters = [
        f"%{side}{i}: {scalar(dtype)}"
        for i, dtype in enumerate([*(key.dtype for key in keys), "i4"])
        for side in ("left", "right")
    ]
    operands = "".join(f"%x{i}, " for i in range(len(keys)))
    return f"""
      %positions = stablehlo.iota dim = {axis} : !y
      %keys:{len(keys)}, %y = "stablehlo.sort"({operands}%positions) ({{
        ^bb0({", ".join(parameters)}):
        {test}
        stablehlo.return %first : tensor<i1>
      }}) {{dimension = {axis} : i64}} : ({", ".join(types)}) -> ({", ".join(types)})"""


SORTED = [((1,), 0), ((30, 9), 1), ((128, 3), 0), ((2, 129, 2), 1), ((1500,), 0)]
NUMBERS = (np.inf, -np.inf, -0.0)


@pytest.mark.parametrize("dtype", ["f4", "f8", "f2", "i1", "u2", "i4", "u4", "i8", "u8"])
def test_sorts_are_stable_both_ways(runner, dtype):
    for shape, axis in SORTED:
        x = draw(shape, dtype, NUMBERS)
        negated = ~x if np.issubdtype(dtype, np.integer) else -x
        for direction, keys in ("LT", x), ("GT", negated):
            body = argsort([x], axis, compare("first", direction, "left0", "right0", dtype))
            check(runner, body, [x], np.argsort(keys, axis, "stable").astype("i4"), "sort")


def test_complex_numbers_sort_by_their_parts(runner):
    x = (draw((300,), "f8", (0,)) + 1j * draw((301,), "f8", (0,))[1:]).astype("c16")
    body = argsort([x], 0, compare("first", "LT", "left0", "right0", "c16"))
    check(runner, body, [x], np.argsort(x, kind="stable").astype("i4"), "sort")


def by_two_keys(tie):
    return (
        compare("less", "LT", "left0", "right0", "i8")
        + compare("then", "LT", "left1", "right1", "f8")
        + compare("equal", tie, "left0", "right0", "i8")
        + logic("breaks", "and", "equal", "then")
        + logic("first", "or", "less", "breaks")
    )


@pytest.mark.parametrize(
    ("tie", "kernel", "shapes"),
    [("EQ", "sort", [*SORTED, ((33_000,), 0)]), ("LE", "merge_sort", [*SORTED, ((700, 4), 1)])],
)
def test_sorts_on_two_keys(runner, tie, kernel, shapes):
    for shape, axis in shapes:
        keys = [draw(shape, "i8"), np.flip(draw(shape, "f8", NUMBERS))]
        expected = np.lexsort(keys[::-1], axis).astype("i4")
        check(runner, argsort(keys, axis, by_two_keys(tie)), keys, expected, kernel)


@pytest.mark.parametrize("dtype", ["f4", "f8", BF16, "u1", "u4", "i8", "u8"])
def test_top_k(runner, dtype):
    for length, k in (8, 2), (70, 1), (300, 5), (300, 300), (20_000, 37), (5000, 4100):
        x = draw((3, length), dtype, (np.inf, -np.inf))
        x[1], x[2] = np.sort(x[1]), x[2, 0]
        worse = ~x if np.issubdtype(dtype, np.integer) else -x.astype("f8")
        places = np.argsort(worse, 1, "stable")[:, :k].astype("i4")
        values = np.take_along_axis(x, places, 1)
        op = f"chlo.top_k(%x0, k = {k}) : !x0 -> ({type_of(values)}, {type_of(places)})"
        check(runner, f"%values, %y = {op}", [x], places, None)
        check(runner, f"%y, %places = {op}", [x], values, None)


# ---- Scans, windows and reductions


def window(x, start, combine, axis, size, padding=(0, 0), stride=1):
    """combine makes %c from %a and %b, which are of type !s."""

    def each(value, otherwise):
        return [value if other == axis else otherwise for other in range(x.ndim)]

    return f"""
      %start = {constant(np.array(start, x.dtype))}
      %y = "stablehlo.reduce_window"(%x0, %start) ({{
        ^bb0(%a: !s, %b: !s):
        {combine}
        stablehlo.return %c : !s
      }}) {{window_dimensions = array<i64: {str(each(size, 1))[1:-1]}>,
          window_strides = array<i64: {str(each(stride, 1))[1:-1]}>,
          padding = dense<{each(list(padding), [0, 0])}> : tensor<{x.ndim}x2xi64>}}
        : (!x0, !s) -> !y""".replace("!s", scalar(x.dtype))


def check_scan(runner, x, axis, start, combine, ufunc, kernel, rtol=0.0):
    reach = x.shape[axis] - 1
    wide = x.astype(np.longdouble) if rtol else x
    forward = ufunc.accumulate(wide, axis, wide.dtype)
    backward = np.flip(ufunc.accumulate(np.flip(wide, axis), axis, wide.dtype), axis)
    for padding, expected in ((reach, 0), forward), ((0, reach), backward):
        body = window(x, start, combine, axis, reach + 1, padding)
        check(runner, body, [x], expected.astype(x.dtype), kernel, rtol)


def plain(op):
    return f"%c = stablehlo.{op} %a, %b : !s"


@pytest.mark.parametrize(
    ("op", "ufunc", "start", "dtype"),
    [
        ("add", np.add, 0, "i1"),
        ("add", np.add, 0, "i8"),
        ("multiply", np.multiply, 1, "u4"),
        ("xor", np.bitwise_xor, 0, "u2"),
        ("maximum", np.maximum, -np.inf, "f4"),
        ("minimum", np.minimum, np.inf, "f8"),
    ],
)
def test_plain_scans(runner, op, ufunc, start, dtype):
    for shape, axis in ((50,), 0), ((3, 40, 3), 1), ((9, 530), 0):
        check_scan(runner, draw(shape, dtype), axis, start, plain(op), ufunc, "scan")


@pytest.mark.parametrize(("shape", "axis"), [((530_001,), 0), ((1, 1030, 513), 1)])
def test_scans_in_segments(runner, shape, axis):
    x = np.random.default_rng(0).integers(-3, 4, shape).astype("f4")
    check_scan(runner, x, axis, 0, plain("add"), np.add, "scan")


def test_a_long_product_in_f64_does_not_drift(runner):
    x = np.full(20_000, 1 + 2.0**-30 + 2.0**-52)
    expected = np.cumprod(x.astype(np.longdouble)).astype("f8")
    body = window(x, 1, plain("multiply"), 0, len(x), (len(x) - 1, 0))
    for engine, actual in run_everywhere(runner, body, [x], x, "scan").items():
        if engine != "reference":
            np.testing.assert_allclose(actual, expected, 1e-14, err_msg=engine)


@pytest.mark.parametrize("dtype", ["f2", BF16])
def test_a_running_product_of_narrow_floats(runner, dtype):
    x = np.resize([2, -0.5, 4, 0.5], 20).astype(dtype)
    body = window(x, 1, plain("multiply"), 0, len(x), (len(x) - 1, 0))
    check(runner, body, [x], np.cumprod(x.astype("f8")).astype(dtype), "scan")


HYPOT = """%p = stablehlo.multiply %a, %a : !s
           %q = stablehlo.multiply %b, %b : !s
           %r = stablehlo.add %p, %q : !s
           %c = stablehlo.sqrt %r : !s"""


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((201,), 0), ((20, 137), 1), ((2, 7, 3), 1), ((20, 150), 0), ((3, 40, 5), 1)],
)
def test_a_scan_with_any_combiner(runner, shape, axis):
    check_scan(runner, abs(draw(shape, "f4", (0,))), axis, 0, HYPOT, np.hypot, None, 1e-5)


@pytest.mark.parametrize(("size", "kernel"), [(9, "map"), (40, "map"), (129, "accumulate")])
def test_a_combiner_that_is_not_associative_folds_from_the_left(runner, size, kernel):
    x = np.random.default_rng(0).integers(-9, 9, 130).astype("i4")
    horner = with_number("p", "multiply", "a", 3) + "%c = stablehlo.add %p, %b : !s"
    expected = sliding_window_view(x, size) @ 3 ** np.arange(size, dtype="i4")[::-1]
    check(runner, window(x, 0, horner, 0, size), [x], expected, kernel)


def test_a_sum_of_squares_squares_its_padding_too(runner):
    x = np.random.default_rng(0).integers(-9, 9, 130).astype("i4")
    squares = "%q = stablehlo.multiply %b, %b : !s\n%c = stablehlo.add %a, %q : !s"
    expected = 2 + sliding_window_view(np.pad(x, 3, constant_values=2) ** 2, 10).sum(1, "i4")
    check(runner, window(x, 2, squares, 0, 10, (3, 3)), [x], expected, "pool")


def with_number(name, op, a, number):
    return f"""%{name}_n = stablehlo.constant dense<{number}> : !s
               %{name} = stablehlo.{op} %{a}, %{name}_n : !s\n"""


ADD_P = "%c = stablehlo.add %a, %p : !s"

# Each is associative on small, finite numbers other than zero, or nearly so.
DECEPTIVE = {
    "saturating": (
        "%p = stablehlo.add %a, %b : !s\n" + with_number("c", "minimum", "p", 5000.0),
        lambda a, b: min(a + b, 5000),
    ),
    "reset_at_zero": (
        "%zero = stablehlo.constant dense<0.0> : !s\n"
        + compare("resets", "EQ", "b", "zero", "f8")
        + "%p = stablehlo.add %a, %b : !s\n"
        + select("c", "resets", "b", "p", "f8"),
        lambda a, b: a + b if b else 0,
    ),
    "small_steps": (with_number("p", "divide", "b", 2.0**23) + ADD_P, lambda a, b: a + b / 2**23),
    "narrow_domain": (
        with_number("q", "subtract", "b", 2000.0) + "%p = stablehlo.sqrt %q : !s\n" + ADD_P,
        lambda a, b: a + np.sqrt(b - 2000),
    ),
    "skipping_nan": (
        compare("skips", "NE", "b", "b", "f8")
        + "%p = stablehlo.add %a, %b : !s\n"
        + select("c", "skips", "a", "p", "f8"),
        lambda a, b: a if np.isnan(b) else a + b,
    ),
}


@np.errstate(invalid="ignore")
@pytest.mark.parametrize("name", DECEPTIVE)
@pytest.mark.parametrize("shape", [(2, 300), (40, 150)])
def test_a_combiner_that_only_seems_associative_folds_from_the_left(runner, name, shape):
    combine, oracle = DECEPTIVE[name]
    x = np.random.default_rng(0).integers(-3, 4, shape) * 1000.0
    x += 5000 * (name == "narrow_domain")
    for hole in [2000, np.nan] if name == "skipping_nan" else [2000]:
        x[0, 100] = hole
        running = np.array([list(accumulate(line, oracle, initial=0))[1:] for line in x])
        body = window(x, 0, combine, 1, shape[1])
        check(runner, body, [x], running[:, -1:], None, 1e-12)
        body = window(x, 0, combine, 1, shape[1], (shape[1] - 1, 0))
        if name != "narrow_domain":  # in which the padding is NaN
            check(runner, body, [x], running, None, 1e-12)


def test_a_window_to_the_end_meets_its_initial_value_first(runner):
    x = -np.arange(40, 0, -1, "i4")
    largest_size = "%p = stablehlo.abs %b : !s\n%c = stablehlo.maximum %a, %p : !s"
    check(runner, window(x, 0, largest_size, 0, 40, (0, 39)), [x], -x, None)


@pytest.mark.parametrize(("size", "stride"), [(20, 1), (55, 2), (127, 1), (24, 24), (3, 2)])
def test_a_moving_sum_keeps_nan_to_its_windows(runner, size, stride):
    x = np.random.default_rng(0).integers(-9, 9, (700, 2)).astype("f4")
    x[300, 0], x[500, 1] = np.nan, np.inf
    expected = sliding_window_view(np.pad(x, ((2, 1), (0, 0))), size, 0)[::stride].sum(-1)
    check(runner, window(x, 0, plain("add"), 0, size, (2, 1), stride), [x], expected, None)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((2111, 3), (0,)),
        ((2, 2100, 33), (1,)),
        ((40, 10, 3), (1,)),
        ((300, 20, 16), (1,)),
        ((2, 300, 8, 4), (1, 3)),
        ((5, 9, 70), (0, 2)),
        ((6, 7), ()),
    ],
)
def test_a_sum_in_stages_takes_its_initial_value_once(runner, shape, axes):
    x = np.random.default_rng(0).integers(-9, 9, shape).astype("f4")
    body = f"""
      %start = stablehlo.constant dense<5.0> : tensor<f32>
      %y = stablehlo.reduce(%x0 init: %start) applies stablehlo.add
        across dimensions = {list(axes)} : (!x0, tensor<f32>) -> !y"""
    check(runner, body, [x], x.sum(axes) + 5, "pool" if axes else "map")


@pytest.mark.parametrize(("shape", "kernel"), [((3, 333), "map"), ((270, 300), "accumulate")])
def test_a_reduction_with_any_combiner(runner, shape, kernel):
    x, s = np.random.default_rng(0).integers(-(2**31), 2**31, shape, "i4") * 2, "tensor<i32>"
    body = f"""
      %zero = stablehlo.constant dense<0> : {s}
      %y = "stablehlo.reduce"(%x0, %zero) ({{
        ^bb0(%a: {s}, %b: {s}):
        %sum = stablehlo.add %a, %b : {s}
        %product = stablehlo.multiply %a, %b : {s}
        %c = stablehlo.add %sum, %product : {s}
        stablehlo.return %c : {s}
      }}) {{dimensions = array<i64: 1>}} : (!x0, {s}) -> !y"""
    check(runner, body, [x], (x + 1).prod(1, "i4") - 1, kernel)
