"""Programs far past a limit end with a message that names it, and other models keep answering."""

import pytest

from tests.support import serving, versions
from tests.support.programs import has_sanitizer, wait_until
from tests.support.serving import count_to, output, refusal, request

SCALAR = "tensor<f32>"
MILLION = 10**6


def function(body, result=SCALAR, name="main", argument=SCALAR):
    return f"""func.func @{name}(%x: {argument} loc("x0")) -> {result} {{
      %zero = stablehlo.constant dense<0.0> : {SCALAR}
      {body}
      return %y : {result}
    }}
    """


def call(callee, argument="%x", result="%y"):
    return f"{result} = call @{callee}({argument}) : ({SCALAR}) -> {SCALAR}\n"


def spread(source, type_):
    return f"%wide = stablehlo.broadcast_in_dim {source}, dims = [] : ({SCALAR}) -> {type_}\n"


def total(value, type_):
    axes = list(range(type_.count("x")))
    return f"""%y = stablehlo.reduce({value} init: %zero) applies stablehlo.add
      across dimensions = {axes} : ({type_}, {SCALAR}) -> {SCALAR}"""


def doubling_calls(depth):
    twice = [call(f"f{i + 1}", result="%t") + call(f"f{i + 1}", "%t") for i in range(depth)]
    bodies = [*twice, f"%y = stablehlo.sine %x : {SCALAR}"]
    return function(call("f0")) + "".join(
        function(body, name=f"f{i}") for i, body in enumerate(bodies)
    )


def row_sums(source):
    """Little memory, and 10^12 operations."""
    wide, rows = f"tensor<{MILLION}x{MILLION}xf32>", f"tensor<{MILLION}xf32>"
    return f"""
      {spread(source, wide)}
      %line = stablehlo.iota dim = 0 : tensor<{MILLION}xf32>
      %across = stablehlo.broadcast_in_dim %line, dims = [1] : (tensor<{MILLION}xf32>) -> {wide}
      %column = stablehlo.iota dim = 0 : {rows}
      %down = stablehlo.broadcast_in_dim %column, dims = [0] : ({rows}) -> {wide}
      %shifted = stablehlo.add %wide, %across : {wide}
      %mixed = stablehlo.multiply %shifted, %down : {wide}
      %bent = stablehlo.tanh %mixed : {wide}
      %sums = stablehlo.reduce(%bent init: %zero) applies stablehlo.add
        across dimensions = [1] : ({wide}, {SCALAR}) -> {rows}
      {total("%sums", rows)}"""


def wide_window(source):
    """Even one block of its results takes many minutes."""
    line, half = f"tensor<{40 * MILLION}xf32>", f"tensor<{20 * MILLION}xf32>"
    return f"""
      {spread(source, line)}
      %pooled = "stablehlo.reduce_window"(%wide, %zero) ({{
        ^bb0(%a: {SCALAR}, %b: {SCALAR}):
        %angle = stablehlo.atan2 %a, %b : {SCALAR}
        stablehlo.return %angle : {SCALAR}
      }}) {{window_dimensions = array<i64: {20 * MILLION + 1}>}} : ({line}, {SCALAR}) -> {half}
      {total("%pooled", half)}"""


def long_filter(source):
    """A convolution of 10^13 operations."""
    line, taps = f"tensor<1x{6 * MILLION}x1xf32>", f"tensor<{3 * MILLION}x1x1xf32>"
    filtered = f"tensor<1x{3 * MILLION + 1}x1xf32>"
    return f"""
      {spread(source, line)}
      %taps = stablehlo.iota dim = 0 : {taps}
      %filtered = stablehlo.convolution(%wide, %taps)
        dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {{}}
        {{batch_group_count = 1 : i64, feature_group_count = 1 : i64}}
        : ({line}, {taps}) -> {filtered}
      {total("%filtered", filtered)}"""


def slow_size():
    return f"""
      {long_filter("%zero").replace("%y", "%sum")}
      %count = stablehlo.convert %sum : ({SCALAR}) -> tensor<i32>
      %shape = stablehlo.reshape %count : (tensor<i32>) -> tensor<1xi32>
      %line = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
      {total("%line", "tensor<?xf32>")}"""


def for_several_platforms(program):
    index = '%index: tensor<i32> {jax.global_constant = "_platform_index"}'
    return program.replace("@main(", f"@main({index}, ", 1)


def deep_annotation(depth):
    aliases = "".join(f"#a{i + 1} = [#a{i}]\n" for i in range(depth))
    body = f"%y = stablehlo.negate %x {{my.note = #a{depth}}} : {SCALAR}"
    return "#a0 = [1]\n" + aliases + function(body)


TERABYTE = f"tensor<{MILLION}x250000xf32>"
OVERFLOWING = f"tensor<{2**62}x4xf32>"

REFUSED_AT_LOAD = {
    "recursion": (function(call("main")), "recursive"),
    "doubling": (doubling_calls(60), "--max-ops"),
    "nesting": ("#a = " + "[" * MILLION, "--max-mlir-nesting"),
    "platforms_doubling": (for_several_platforms(doubling_calls(60)), "--compile-timeout-secs"),
    "platforms_nesting": (for_several_platforms(deep_annotation(100_000)), "--max-mlir-nesting"),
    "rank": (function(spread("%x", f"tensor<{'1x' * 1000}f32>")), "16"),
    "overflow": (
        function(spread("%x", OVERFLOWING) + total("%wide", OVERFLOWING)),
        "limit of 2^48 elements",
    ),
    "splat": (
        function(f"%y = stablehlo.constant dense<1.0> : {TERABYTE}", TERABYTE),
        "--memory-budget",
    ),
    "constant": (function(row_sums("%zero")), "--compile-timeout-secs"),
    "size": (function(slow_size()), "--compile-timeout-secs"),
}


@pytest.mark.parametrize(("program", "limit"), REFUSED_AT_LOAD.values(), ids=REFUSED_AT_LOAD)
def test_a_load_past_a_limit_is_refused(start, repository, program, limit):
    serving.add_model(repository, "hostile", program)
    server = start("--memory-budget=1GiB", "--max-ops=20000", "--compile-timeout-secs=1")
    assert limit in versions.index(server, "hostile")[1]["reason"]
    assert output(server.post("/v2/models/echo/infer", request([1, 2]))) == [1, 2]


@pytest.fixture(params=[row_sums, wide_window, long_filter])
def endless_step(request, repository):
    """Adds the model "hostile". An open size spares it the warm-up."""
    step = request.param
    start_value = total("%x", "tensor<?xf32>").replace("%y", "%start")
    serving.add_model(
        repository, "hostile", function(start_value + step("%start"), argument="tensor<?xf32>")
    )


@pytest.mark.usefixtures("endless_step")
def test_a_single_endless_step_lets_others_in_and_ends_with_its_client(start, repository):
    """The other model takes too long for the event loop or the standby to run it."""
    serving.add_model(repository, "counter", serving.COUNTER)
    server = start("--threads=1", "--request-timeout-secs=0")
    compiles = serving.metric(server, "tensord_compiles_total")
    with serving.send(server, "hostile", request([1, 2])):
        wait_until(lambda: serving.metric(server, "tensord_compiles_total") > compiles)
        serving.wait_for_queue(server, "hostile", 0)
        limit = 50_000 if has_sanitizer() else 1_000_000
        assert output(server.post("/v2/models/counter/infer", count_to(limit))) == [limit]
    failures = ("nv_inference_request_failure", "hostile", ',reason="CANCELED"')
    wait_until(lambda: serving.metric(server, *failures) == 1, "the run to end")


@pytest.mark.usefixtures("endless_step")
def test_a_single_endless_step_ends_at_the_deadline(start):
    server = start("--request-timeout-secs=1")
    response = server.post("/v2/models/hostile/infer", request([1, 2]))
    assert "--request-timeout-secs" in refusal(response, 503)
    assert output(server.post("/v2/models/echo/infer", request([1, 2]))) == [1, 2]
