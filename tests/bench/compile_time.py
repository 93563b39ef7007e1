"""Whether ten times the ops take ten times as long to load, for programs of several builds.

It reports CPU time, so other work on the machine disturbs it little.
"""

import argparse
import resource
import tempfile
from pathlib import Path

from tests.bench.timing import children_cpu_seconds
from tests.support import programs

ADDRESS_SPACE_BYTES = 8 << 30
SQUARE, ROW, SCALAR = "tensor<8x8xf32>", "tensor<8xf32>", "tensor<f32>"
SHAPE = "tensor<2xi32>"

# Each of these is one link of a chain from %x{i} to %x{j}. A link may also go from %c{i} to %c{j},
# which are constants, and likewise for the shapes %s and the integers %n.
MATRIX = f"%w{{i}} = stablehlo.constant dense<{{i}}.5> : {SQUARE}"
CHANNELS = f"""
    %r{{i}} = stablehlo.constant dense<[1., 1., 1., 1., 1., 1., 1., 1.0{{i}}]> : {ROW}
    %w{{i}} = stablehlo.broadcast_in_dim %r{{i}}, dims = [1] : ({ROW}) -> {SQUARE}"""
NEXT_CONSTANT = f"%c{{j}} = stablehlo.sine %c{{i}} : {SQUARE}"
NEXT_INTEGER = "%n{j} = stablehlo.not %n{i} : tensor<i32>"
DOT = f"stablehlo.dot %x{{i}}, {{0}} : ({SQUARE}, {SQUARE}) -> {SQUARE}"
LINKS = {
    "elementwise": f"{MATRIX}\n%x{{j}} = stablehlo.add %x{{i}}, %w{{i}} : {SQUARE}",
    "dots": f"{MATRIX}\n%x{{j}} = {DOT.replace('{0}', '%w{i}')}",
    "constant expression": f"{NEXT_CONSTANT}\n%x{{j}} = stablehlo.negate %x{{i}} : {SQUARE}",
    "constants, each used": f"{NEXT_CONSTANT}\n%x{{j}} = stablehlo.add %x{{i}}, %c{{j}} : {SQUARE}",
    "constants as weights": f"{NEXT_CONSTANT}\n%x{{j}} = {DOT.replace('{0}', '%c{j}')}",
    "constants that branch off": f"""{NEXT_CONSTANT}
        %w{{i}} = stablehlo.cosine %c{{j}} : {SQUARE}
        %x{{j}} = stablehlo.add %x{{i}}, %w{{i}} : {SQUARE}""",
    "scales and shifts": f"""{CHANNELS}
        %y{{i}} = stablehlo.multiply %x{{i}}, %w{{i}} : {SQUARE}
        %x{{j}} = stablehlo.add %y{{i}}, %w{{i}} : {SQUARE}""",
    "views": f"""
        %y{{i}} = stablehlo.reshape %x{{i}} : ({SQUARE}) -> tensor<2x32xf32>
        %z{{i}} = stablehlo.transpose %y{{i}}, dims = [1, 0]
            : (tensor<2x32xf32>) -> tensor<32x2xf32>
        %x{{j}} = stablehlo.reshape %z{{i}} : (tensor<32x2xf32>) -> {SQUARE}""",
    "reductions": f"""
        %y{{i}} = stablehlo.reduce(%x{{i}} init: %zero) applies stablehlo.add
            across dimensions = [1] : ({SQUARE}, {SCALAR}) -> {ROW}
        %z{{i}} = stablehlo.broadcast_in_dim %y{{i}}, dims = [0] : ({ROW}) -> {SQUARE}
        %x{{j}} = stablehlo.subtract %x{{i}}, %z{{i}} : {SQUARE}""",
    "shape arithmetic": f"""
        %s{{j}} = stablehlo.abs %s{{i}} : {SHAPE}
        %x{{j}} = stablehlo.dynamic_reshape %x{{i}}, %s{{j}} : ({SQUARE}, {SHAPE}) -> {SQUARE}""",
    "updates": f"""{NEXT_INTEGER}
        %x{{j}} = stablehlo.dynamic_update_slice %x{{i}}, %corner, %n{{j}}, %n{{j}}
            : ({SQUARE}, tensor<2x2xf32>, tensor<i32>, tensor<i32>) -> {SQUARE}""",
    "known branches": f"""{NEXT_INTEGER}
        %x{{j}} = "stablehlo.case"(%n{{j}}) ({{{{ stablehlo.return %x{{i}} : {SQUARE} }}}},
            {{{{ stablehlo.return %x{{i}} : {SQUARE} }}}}) : (tensor<i32>) -> {SQUARE}""",
    "loops": f"""
        %x{{j}}, %more{{i}} = stablehlo.while(%y = %x{{i}}, %more = %true) : {SQUARE}, tensor<i1>
        cond {{{{ stablehlo.return %more : tensor<i1> }}}} do {{{{
          %z = stablehlo.add %y, %x0 : {SQUARE}
          %less = stablehlo.not %more : tensor<i1>
          stablehlo.return %z, %less : {SQUARE}, tensor<i1>
        }}}}""",
}


def chain(link: str, count: int) -> str:
    links = "\n".join(link.format(i=i, j=i + 1) for i in range(count))
    return f"""func.func @main(%x: {SQUARE}) -> ({SQUARE}, {SQUARE}) {{
        %zero = stablehlo.constant dense<0.0> : {SCALAR}
        %true = stablehlo.constant dense<true> : tensor<i1>
        %corner = stablehlo.iota dim = 0 : tensor<2x2xf32>
        %c0 = stablehlo.iota dim = 0 : {SQUARE}
        %s0 = stablehlo.constant dense<8> : {SHAPE}
        %n0 = stablehlo.constant dense<1> : tensor<i32>
        %x0 = stablehlo.dot %x, %c0 : ({SQUARE}, {SQUARE}) -> {SQUARE}
        {links}
        return %x{count}, %c{count if "%c{j}" in link else 0} : {SQUARE}, {SQUARE}
    }}"""


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE_BYTES, ADDRESS_SPACE_BYTES))


def cpu_seconds_to_load(text: str) -> tuple[float, str]:
    """And the refusal, if there is one."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.mlir").write_text(text)
        command = (programs.TENSORCTL, "model_info", "--model_file=model.mlir")
        before = children_cpu_seconds()
        result = programs.run(*command, check=False, cwd=folder, preexec_fn=cap_memory)
    seconds = children_cpu_seconds() - before
    return seconds, result.stderr.strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("chains", nargs="*", default=LINKS, help=", ".join(LINKS))
    parser.add_argument("--links", type=int, default=2000, help="in the shorter chain")
    arguments = parser.parse_args()
    print(f"{'chain':24}{arguments.links:>10}{10 * arguments.links:>10} links")
    for name in arguments.chains:
        (start, _), (short, _), (long, refusal) = (
            cpu_seconds_to_load(chain(LINKS[name], factor * arguments.links))
            for factor in (0, 1, 10)
        )
        short, long = short - start, long - start
        print(
            f"{name:24}{short:8.2f} s{long:8.2f} s{long / short:6.0f} times {refusal}", flush=True
        )


if __name__ == "__main__":
    main()
