"""linalg.generic: each form that is raised, near misses of those, and what is left as loops.

The oracle is the op's definition: it visits every point in order, with the body in Python."""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tests.engine.dialects.linalg_cases.case import Case, element_type, maps, operands, whole

IN_PYTHON = {"floordiv": "//", r"(\w) ceildiv (\d)": r"-(-\1 // \2)", "mod": "%"}


def evaluate(subscripts: str, point: dict[str, int]) -> tuple[int, ...]:
    for pattern, replacement in IN_PYTHON.items():
        subscripts = re.sub(pattern, replacement, subscripts)
    return tuple(eval(f"[{subscripts}]", {}, point))


def generic(
    name: str,
    loops: dict[str, int],
    ins: Sequence[tuple[str, np.ndarray]],
    outs: Sequence[tuple[str, np.ndarray]],
    body: str,
    function: Callable[..., Any],
) -> Case:
    """The body takes %a, %b and so on. The function takes the same, and then the loops' indices."""
    results = [x.copy() for _, x in outs]
    subscripts = [own for own, _ in (*ins, *outs)]
    arrays = [x for _, x in (*ins, *outs)]
    for indices in np.ndindex(*loops.values()):
        places = [evaluate(own, dict(zip(loops, indices, strict=True))) for own in subscripts]
        elements = (x[at] for x, at in zip(arrays[: len(ins)] + results, places, strict=True))
        values = function(*elements, *indices)
        for y, at, value in zip(results, places[len(ins) :], values, strict=True):
            y[at] = value
    kinds = ", ".join(
        '"parallel"' if all(loop in own.split(", ") for own, _ in outs) else '"reduction"'
        for loop in loops
    )
    arguments = ", ".join(f"%{'abcde'[i]}: {element_type(x)}" for i, x in enumerate(arrays))
    names, types = (", ".join(f"{sign}y{i}" for i in range(len(outs))) for sign in "%$")
    text = f"""{names} = linalg.generic {{{maps("".join(loops), *subscripts)},
        iterator_types = [{kinds}]}} {operands(len(ins), len(outs))} {{
        ^bb0({arguments}): {body} }} -> ({types})"""
    return Case(f"generic_{name}", text, arrays, results)


def along_rows(
    name: str, x: np.ndarray, body: str, function: Callable[..., Any], *starts: Any
) -> Case:
    loops = dict(zip("ij", x.shape, strict=True))
    return generic(name, loops, [("i, j", x)], [("i", y) for y in starts], body, function)


COPY = "linalg.yield %a : f32"
ADD = "%s = arith.addf %a, %b : f32 linalg.yield %s : f32"
MULTIPLY_ADD = "%p = arith.mulf %a, %b : f32 %s = arith.addf %c, %p : f32 linalg.yield %s : f32"


def subscripts() -> Iterator[Case]:
    loops, plane = {"i": 4, "j": 5}, whole(4, 5)
    reads = {
        "reversed": "8 - i, 2 * j + 1",
        "diagonal": "i, i",
        "constant": "3, i + j",
        "divided": "(i + j) floordiv 2, (j - 3) mod 4",
        "rounded_up": "i ceildiv 2, (j - 4) floordiv 3 + 2",
    }
    for name, read in reads.items():
        ins = [(read, whole(4, 4) if name == "diagonal" else whole(9, 11))]
        outs = [("j, i", plane.T)]
        yield generic(name, loops, ins, outs, ADD, lambda a, b, *_: [a + b])
    writes = {
        "overlapping": "i + j",
        "spaced": "10 * i + j",
        "folded": "(i * 5 + j) mod 3",
        "one": "2",
    }
    for name, write in writes.items():
        ins, outs = [("i, j", plane)], [(write, whole(40))]
        yield generic(f"add_to_{name}", loops, ins, outs, ADD, lambda a, b, *_: [a + b])
        yield generic(f"write_to_{name}", loops, ins, outs, COPY, lambda a, *_: [a])
        body = "%s = arith.subf %a, %b : f32 linalg.yield %s : f32"
        yield generic(f"alternate_in_{name}", loops, ins, outs, body, lambda a, b, *_: [a - b])
    yield generic(
        "write_diagonal",
        {"i": 4},
        [("i", whole(4))],
        [("i, i", whole(4, 4))],
        COPY,
        lambda a, *_: [a],
    )


def products() -> Iterator[Case]:
    # name: loops, and then the subscripts and shape of each operand
    rows: dict[str, Any] = {
        "matmul": ("i3 k4 j5", "k, i", (4, 3), "j, k", (5, 4), "j, i", (5, 3)),
        "outer": ("i3 j5", "i", (3,), "j", (5,), "i, j", (3, 5)),
        "row_dots": ("i3 k4", "i, k", (3, 4), "i, k", (3, 4), "i", (3,)),
        "one_sided_sum": ("i3 j2 k4 l5", "i, k, l", (3, 4, 5), "k, j", (4, 2), "i, j", (3, 2)),
        "shifted_window": ("i4 k3 f2", "2 * i + 3 * k + 1", (16,), "f, k", (2, 3), "f, i", (2, 4)),
        "flipped_taps": ("i4 k3", "i + 2 - k", (6,), "k", (3,), "i", (4,)),
        "local_weights": ("i4 k3", "i + k", (6,), "i, k", (4, 3), "i", (4,)),
        "two_windows": ("i4 j2 k3", "i + k, k", (6, 3), "j + k", (4,), "i, j", (4, 2)),
        "spaced_channels": ("i4 k2 c3", "i + k, 2 * c", (5, 6), "c, k", (3, 2), "i", (4,)),
        "shared_weights": ("i4 k2 c3", "i + k, c", (5, 3), "k", (2,), "i, c", (4, 3)),
        "four_axes": (
            "i2 j2 k2 l2 f2 p2 q2 r2 s2 c2",
            *("2 * i + p, j + 2 * q, k + r, l + s, c", (4, 4, 3, 3, 2)),
            *("p, q, r, s, c, f", (2,) * 6),
            *("i, j, k, l, f", (2,) * 5),
        ),
    }
    for name, (loops, *rest) in rows.items():
        sizes = {word[0]: int(word[1:]) for word in loops.split()}
        *ins, out = ((own, whole(*shape)) for own, shape in zip(rest[::2], rest[1::2], strict=True))
        yield generic(name, sizes, ins, [out], MULTIPLY_ADD, lambda a, b, c, *_: [c + a * b])


WITH_NAN = whole(12, 6, limit=2)
WITH_NAN[[1, 2, 3, 3], [0, 3, 2, 5]] = WITH_NAN[4] = np.nan
STARTS = np.array([-np.inf, np.inf, 0, 1, 0, np.nan] * 2, np.float32)


def reductions() -> Iterator[Case]:
    bytes_ = whole(12, 3, dtype=np.int8, limit=127)
    combiners: dict[str, Any] = {
        "mulf": (np.multiply, whole(12, 6)),
        "maximumf": (np.maximum, WITH_NAN),
        "minimumf": (np.minimum, WITH_NAN),
        "maxnumf": (np.fmax, WITH_NAN),
        "minnumf": (np.fmin, WITH_NAN),
        "addf": (np.add, whole(12, 37, dtype=np.float64)),
        "addi": (np.add, bytes_),
        "maxsi": (np.maximum, bytes_),
        "maxui": (lambda a, b: max(a, b, key=lambda x: int(x) % 256), bytes_),
        "minui": (lambda a, b: min(a, b, key=lambda x: int(x) % 256), bytes_),
        "xori": (np.bitwise_xor, bytes_),
        "andi": (np.bitwise_and, bytes_ > -80),
        "ori": (np.bitwise_or, bytes_ > 80),
    }
    for op, (combine, x) in combiners.items():
        type_ = element_type(x)
        body = f"%s = arith.{op} %a, %b : {type_} linalg.yield %s : {type_}"
        start = STARTS if x is WITH_NAN else x[::-1, 0]
        yield along_rows(op, x, body, lambda a, b, *_, f=combine: [f(a, b)], start)
    body = "%p = arith.addf %b, %b : f32 %s = arith.addf %p, %a : f32 linalg.yield %s : f32"
    yield along_rows("horner", whole(3, 17), body, lambda a, b, *_: [2 * b + a], whole(3))
    body = (
        "%s = arith.addf %a, %b : f32 %t = arith.addf %c, %s : f32 linalg.yield %s, %t : f32, f32"
    )
    yield along_rows(
        "sum_of_sums", whole(3, 6), body, lambda a, b, c, *_: [a + b, a + b + c], whole(3), whole(3)
    )
    yield along_rows("of_nothing", whole(3, 0), ADD, lambda a, b, *_: [a + b], whole(3))
    outs = [("i", whole(3)), ("i, j", whole(3, 6))]
    body = "%s = arith.addf %a, %b : f32 linalg.yield %s, %s : f32, f32"
    yield generic(
        "running_sum",
        {"i": 3, "j": 6},
        [("i, j", whole(3, 6))],
        outs,
        body,
        lambda a, b, *_: [a + b] * 2,
    )


def all_pairs() -> Case:
    """Has more points than are worth keeping in memory, and than the oracle's loops could visit."""
    x, y = whole(2100, dtype=np.int32), whole(2000, dtype=np.int32)
    body = "%d = arith.maxsi %a, %b : i32 %s = arith.addi %d, %c : i32 linalg.yield %s : i32"
    case = generic("all_pairs", {"i": 0, "j": 0}, [("i", x), ("j", y)], [("0", x[:1])], body, max)
    case.expected = [x[:1] + np.maximum.outer(x, y).sum(dtype=np.int32)]
    return case


def searches() -> Iterator[Case]:
    """The best element and its index, with ties, NaN, and starts that nothing beats."""
    tests: dict[str, Any] = {
        "ogt": np.greater,
        "oge": np.greater_equal,
        "olt": np.less,
        "ugt": lambda a, b: not a <= b,
    }
    keepers: dict[str, Any] = {
        "select %wins,": lambda a, b, wins: a if wins else b,
        "maximumf": lambda a, b, _: np.maximum(a, b),
        "minimumf": lambda a, b, _: np.minimum(a, b),
        "maxnumf": lambda a, b, _: np.fmax(a, b),
    }
    for predicate, test in tests.items():
        for op, keep in keepers.items():
            body = f"""%j = linalg.index 1 : index
                %place = arith.index_cast %j : index to i64
                %wins = arith.cmpf {predicate}, %a, %b : f32
                %best = arith.{op} %a, %b : f32
                %at = arith.select %wins, %place, %c : i64
                linalg.yield %best, %at : f32, i64"""

            def step(
                a: Any, b: Any, c: Any, _: int, j: int, test: Any = test, keep: Any = keep
            ) -> Any:
                return keep(a, b, test(a, b)), j if test(a, b) else c

            name = f"search_{predicate}_{op.split()[0]}"
            yield along_rows(name, WITH_NAN, body, step, STARTS, np.full(12, -1))
    body = """%wins = arith.cmpf ogt, %a, %b : f32
        %best = arith.select %wins, %a, %b : f32
        %label = arith.negf %a : f32
        %kept = arith.select %wins, %label, %c : f32
        linalg.yield %best, %kept : f32, f32"""
    yield along_rows(
        "search_for_label",
        WITH_NAN,
        body,
        lambda a, b, c, *_: (a, -a) if a > b else (b, c),
        STARTS,
        whole(12),
    )


def bodies() -> Iterator[Case]:
    counts = np.abs(whole(3, 4, dtype=np.int64))
    loops, ins, outs = {"i": 3, "j": 4}, [("i, j", counts)], [("i, j", counts + 1)]
    head = """%i = linalg.index 0 : index
        %j = linalg.index 1 : index
        %n = arith.index_cast %a : i64 to index"""
    rows: dict[str, Any] = {
        "lookup": (
            """%three = arith.constant 3 : index
            %row = arith.remui %n, %three : index
            %r = tensor.extract %x1[%row, %j] : $x1""",
            lambda a, _b, _i, j: counts[a % 3, j] + 1,
        ),
        "guarded_lookup": (
            """%four = arith.constant 4 : index
            %fits = arith.cmpi ult, %n, %four : index
            %r = scf.if %fits -> i64 {
              %found = tensor.extract %x0[%i, %n] : $x0
              scf.yield %found : i64
            } else { scf.yield %b : i64 }""",
            lambda a, b, i, _: counts[i, a] if a < 4 else b,
        ),
        "uneven_loop": (
            """%one = arith.constant 1 : index
            %r = scf.for %k = %j to %n step %one iter_args(%p = %b) -> i64 {
              %q = arith.addi %p, %p : i64
              scf.yield %q : i64 }""",
            lambda a, b, _, j: b << max(a - j, 0),
        ),
    }
    for name, (text, function) in rows.items():
        body = f"{head} {text} linalg.yield %r : i64"
        yield generic(name, loops, ins, outs, body, lambda *x, f=function: [f(*x)])


# ---- Random nests --------------------------------------------------------------------------------

# Of two inputs and an output. Each keeps small whole numbers small.
RANDOM_BODIES: list[tuple[str, Callable[..., Any]]] = [
    ("%p = arith.mulf %a, %b : f32 %s = arith.addf %c, %p", lambda a, b, c: c + a * b),
    ("%p = arith.mulf %b, %a : f32 %s = arith.addf %p, %c", lambda a, b, c: c + a * b),
    (
        "%n = arith.negf %a : f32 %p = arith.mulf %n, %b : f32 %s = arith.addf %p, %c",
        lambda a, b, c: c - a * b,
    ),
    ("%p = arith.mulf %a, %a : f32 %s = arith.addf %c, %p", lambda a, _, c: c + a * a),
    ("%s = arith.addf %a, %c", lambda a, _, c: a + c),
    ("%s = arith.maximumf %c, %a", lambda a, _, c: max(a, c)),
    ("%p = arith.addf %a, %b : f32 %s = arith.minnumf %c, %p", lambda a, b, c: min(a + b, c)),
    ("%s = arith.subf %a, %b", lambda a, b, _: a - b),
    ("%s = arith.subf %b, %c", lambda _, b, c: b - c),
]


def random_operand(draw: random.Random, loops: dict[str, int], names: list[str]) -> Any:
    """Each of the loops in names is bare in it, and the other subscripts are whatever fits."""
    axes = [(name, loops[name]) for name in names]
    for _ in range(draw.choice([0, 0, 1, 1, 2])):
        terms = draw.sample(list(loops), min(draw.choice([0, 1, 2, 2]), len(loops)))
        steps = {name: draw.choice([1, 1, 1, 2, 3, -1]) for name in terms}
        reaches = [step * (loops[name] - 1) for name, step in steps.items()]
        start = draw.choice([0, 0, 1]) - sum(min(reach, 0) for reach in reaches)
        size = start + sum(max(reach, 0) for reach in reaches) + draw.choice([1, 1, 2, 4])
        text = " + ".join([*(f"{name} * {step}" for name, step in steps.items()), str(start)])
        if not start and list(steps.values()) == [1]:
            size = loops[terms[0]]
        axes.append((draw.choice([text] * 7 + [f"({text} + 1) mod {size}"]), size))
    draw.shuffle(axes)
    axes = axes or [("0", 1)]
    return ", ".join(text for text, _ in axes), whole(*(size for _, size in axes))


def random_nest(seed: int) -> Case:
    draw = random.Random(seed)
    loops = {name: draw.choice([1, 2, 3, 3, 4]) for name in "ijklm"[: draw.randint(1, 5)]}
    owners = {name: draw.sample(range(3), draw.choice([1, 1, 2])) for name in loops}
    *ins, out = (
        random_operand(draw, loops, [name for name in loops if place in owners[name]])
        for place in range(3)
    )
    text, function = draw.choice(RANDOM_BODIES)
    body = f"{text} : f32 linalg.yield %s : f32"
    return generic(f"random_{seed}", loops, ins, [out], body, lambda *x: [function(*x[:3])])


CASES = [*subscripts(), *products(), *reductions(), all_pairs(), *searches(), *bodies()]
