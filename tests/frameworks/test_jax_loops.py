"""Loops as JAX writes them, on every engine and against XLA. The arithmetic is on integers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

LENGTH = 24  # too many iterations to unroll
X = np.random.default_rng(0).integers(-30, 30, LENGTH, np.int32)


def check(runner, function, x=X):
    """Returns the kernels of the plan's outermost steps."""
    jitted = jax.jit(function)
    expected = [np.asarray(y) for y in jax.tree.leaves(jitted(x))]
    text = jax.export.export(jitted)(x).mlir_module()
    seen = set()
    outputs = runner.execute(text, [x[None]], 1, [(y.shape, y.dtype) for y in expected], seen)
    for engine, requests in outputs.items():
        for actual, wanted in zip(requests[0], expected, strict=True):
            np.testing.assert_array_equal(actual, wanted, engine)
    return {name for topic, name in seen if topic == "kernel"}


@pytest.mark.parametrize(("lower", "upper"), [(0, 24), (1, 24), (3, 30), (-4, 20)])
def test_indices_wrap_clamp_and_miss_where_they_should(runner, lower, upper):
    def function(x):
        def step(i, y):
            y = y.at[i].add(x[i - 1] * x[LENGTH - 1 - i])
            return y.at[i + 1].set(y[2 * i] + x[-i] ** 2)

        return lax.fori_loop(lower, upper, step, x)

    check(runner, function)


@pytest.mark.parametrize("order", [jnp.less, jnp.less_equal, jnp.greater, jnp.greater_equal])
def test_a_test_of_the_counter_may_change_at_either_end(runner, order):
    def function(x):
        def step(i, counts):
            tests = [order(i, bound) for bound in (1, 2, 3, 22, 23, 24)]
            return counts + jnp.stack([*tests, order(25 - i, i), order(i, i + 1)])

        return lax.fori_loop(2, LENGTH, step, x[:8])

    check(runner, function)


def test_the_index_of_a_fori_loop_selects_rows_that_are_computed_ahead(runner):
    def function(x):
        return lax.fori_loop(1, LENGTH, lambda i, total: 3 * total + x[i] * x[i - 1], 0)

    assert "map" in check(runner, function)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i4"])
def test_second_counters_end_where_they_would_have(runner, dtype):
    def function(x):
        def step(state):
            i, behind, wrapping, total = state
            return i + 1, behind + 1, wrapping + 1, 3 * total + behind + wrapping

        starts = np.array([5, 0, np.iinfo(dtype).max - 3], dtype)
        return lax.while_loop(lambda state: state[0] < 40, step, (*starts, x.astype(dtype)))

    check(runner, function)


@pytest.mark.parametrize("index_type", ["i4", "u4", "i8", "u8", "u1"])
def test_single_numbers_are_read_and_written_at_any_index(runner, index_type):
    def function(x):
        def step(tables, index):
            read = [lax.dynamic_slice(table, [index], [1]) for table in tables]
            written = [
                lax.dynamic_update_slice(table, ~number, [index + 1])
                for table, number in zip(tables, read, strict=True)
            ]
            return written, read

        tables = [x > 0, *(x.astype(dtype) for dtype in ("i2", "i4", "i8"))]
        return lax.scan(step, tables, x.astype(index_type))

    with jax.enable_x64():
        check(runner, function)


@pytest.mark.parametrize("rows", [(), (3,), (40,)])
def test_branches_in_a_loop_choose_as_they_would_outside(runner, rows):
    def function(x):
        def step(state, number):
            a, b = lax.cond(number > 0, lambda a, b: (b, a + number), lambda a, b: (-a, b), *state)
            a = lax.switch(number % 5 - 1, [lambda: a ^ b, lambda: jnp.ones_like(a), lambda: 3 * a])
            return (a, b), a

        return lax.scan(step, (jnp.full(rows, x[0]), jnp.full(rows, x[1])), x)

    check(runner, function)
