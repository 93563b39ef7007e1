"""Ratios of times as bars, in an SVG that suits a light or a dark page."""

from html import escape

LEFT, UNIT, BAR, GAP, TOP = 150, 240, 11, 12, 34  # in pixels; a ratio of 1 is UNIT long
LONGEST = 2.2  # a longer bar is cut off
OURS = "#e8590c"
THEIRS = ["#4c6ef5", "#15aabf", "#82c91e", "#be4bdb"]


def bar(x: float, y: float, length: float, colour: str, label: str) -> str:
    return (
        f'<rect x="{x}" y="{y}" width="{length:.0f}" height="{BAR - 1}" fill="{colour}"/>'
        f'<text x="{x + length + 4:.0f}" y="{y + BAR - 2}">{escape(label)}</text>'
    )


def draw(ratios: dict[str, dict[str, float]], peer: str) -> str:
    """ratios[network][contender]"""
    names = list(next(iter(ratios.values())))
    colours = [OURS if "tensord" in n else THEIRS[i % len(THEIRS)] for i, n in enumerate(names)]
    parts = [bar(LEFT + 105 * i, 8, BAR, colours[i], name) for i, name in enumerate(names)]
    y = TOP
    for network, row in ratios.items():
        middle = y + BAR * (len(row) + 1) // 2
        parts.append(
            f'<text x="{LEFT - 8}" y="{middle}" text-anchor="end">{escape(network)}</text>'
        )
        for colour, ratio in zip(colours, row.values(), strict=True):
            parts.append(bar(LEFT, y, UNIT * min(ratio, LONGEST), colour, f"{ratio:.2f}"))
            y += BAR
        y += GAP
    caption = f"Time over {peer}'s. Shorter is better, and bars end at {LONGEST}."
    parts.append(f'<text x="{LEFT}" y="{y + 6}">{escape(caption)}</text>')
    return as_svg(parts, LEFT + UNIT * LONGEST + 50, y + 16)


def draw_one(ratios: dict[str, float], peer: str) -> str:
    """A bar for each of tensord's ratios, the shortest first, and a line at the peer's time."""
    parts, y = [], 8
    for name, ratio in sorted(ratios.items(), key=lambda item: item[1]):
        parts.append(
            f'<text x="{LEFT - 8}" y="{y + BAR - 2}" text-anchor="end">{escape(name)}</text>'
        )
        parts.append(bar(LEFT, y, UNIT * min(ratio, LONGEST), OURS, f"{ratio:.2f}"))
        y += BAR + 2
    parts.append(f'<path d="M{LEFT + UNIT} 4V{y}" stroke="#808080" stroke-dasharray="3"/>')
    caption = f"Time over {peer}'s. Shorter is better, and bars end at {LONGEST}."
    parts.append(f'<text x="{LEFT}" y="{y + 16}">{escape(caption)}</text>')
    return as_svg(parts, LEFT + UNIT * LONGEST + 50, y + 26)


def as_svg(parts: list[str], width: float, height: float) -> str:
    size = f'width="{width:.0f}" height="{height}"'
    style = 'font-family="sans-serif" font-size="11" fill="#808080"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', *parts, "</svg>\n"]
    )
