"""Random steps for depthwise convolutions with enough channels for their own kernel."""

from tests.differential import ops
from tests.differential.products_cases import operand, some_window
from tests.differential.program import Program, Step, Value


def depthwise(p: Program, _: Value) -> Value:
    """Mostly square windows, over lines that end anywhere in a tile."""
    channels = p.random.choice([8, 13, 16, 24, 35])
    windows = [some_window(p, p.random.choice([3, 3, 3, 5, 7, 9])) for _ in range(2)]
    if p.chance(0.7):
        windows[1] = windows[0]
    sizes = [(w.size - 1) * w.dilation + p.random.randint(1, 16) for w in windows]
    layout = p.random.choice(["b01f", "bf01"])
    named = {"0": sizes[0], "1": sizes[1], "b": p.random.randint(1, 2), "f": channels}
    x = p.input([named[axis] for axis in layout], "f32")
    weights = operand(p, [windows[0].size, windows[1].size, 1, channels], "f32")
    return ops.convolve(p, x, weights, (layout, "01io", layout), windows, (channels, 1))


WEIGHTS: dict[Step, float] = {depthwise: 0.6}
