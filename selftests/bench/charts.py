# SPDX-License-Identifier: GPL-2.0-only
"""A run's headline results as SVG bar charts."""

from collections.abc import Iterator
from xml.sax.saxutils import escape

from rows import NAMES, OURS, ROW_CALLED, Results
from tables import number

# Each file's name gives the row, the figure and the title of its chart.
CHARTS = {
    "echo": ("echo-100", "instructions", "Instructions per 64-byte TCP round trip"),
    "lateness": ("late-spin-4", "p99_us",
                 "Microseconds that a 1 ms sleep is late beside 4 spinning tasks, p99"),
    "mixed": ("mixed", "p99_us", "Microseconds for a quick HTTP request beside 50 ms ones, p99"),
}
CAPTION = "Shorter is better. One emulated CPU, at one instruction per nanosecond."

WIDTH, TOP, STEP, LEFT, LONGEST = 640, 58, 26, 170, 400


def bar(index: int, runtime: str, value: float, greatest: float) -> str:
    top = TOP + index * STEP
    length = max(1.0, LONGEST * value / (greatest or 1))
    colour = "#0b6bcb" if runtime in OURS else "#a8b0b9"
    name = "kloom, shared" if runtime == "shared" else NAMES.get(runtime, runtime)
    return (f'<text x="{LEFT - 8}" y="{top + 14}" text-anchor="end">'
            f'{escape(name)}</text>'
            f'<rect x="{LEFT}" y="{top}" width="{length:.1f}" height="18" fill="{colour}"/>'
            f'<text x="{LEFT + length + 6:.1f}" y="{top + 14}">{number(value)}</text>')


def chart(title: str, values: list[tuple[float, str]]) -> str:
    height = TOP + len(values) * STEP + 8
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" role="img" '
        'font-family="sans-serif" font-size="13" fill="#1f2328">',
        f'<title>{escape(title)}</title>',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="12" y="24" font-size="15" font-weight="bold">{escape(title)}</text>',
        f'<text x="12" y="43" fill="#59636e">{CAPTION}</text>',
        *(bar(index, runtime, value, max(values)[0])
          for index, (value, runtime) in enumerate(sorted(values))),
        "</svg>\n"])


def render(results: Results) -> Iterator[tuple[str, str]]:
    for name, (row, figure, title) in CHARTS.items():
        values = [(result[figure], runtime) for runtime in ROW_CALLED[row].runtimes
                  if (result := results.get("icount", row, runtime))]
        if values:
            yield name, chart(title, values)
