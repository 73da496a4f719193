# SPDX-License-Identifier: GPL-2.0-only
"""A run's headline results as SVG bar charts."""

from collections.abc import Iterator
from xml.sax.saxutils import escape

from rows import NAMES, OURS, ROW_CALLED, Results
from tables import number

# The file's name, the rows, the figure and the title. That of a cost follows its unit.
CHARTS = (
    ("echo", "echo-100", "cost", "64-byte TCP round trip"),
    ("yield", "yield-2", "cost", "yield"),
    ("lateness", "late-spin-4", "p99_us",
     "Microseconds that a 1 ms sleep is late beside 4 spinning tasks, p99"),
    ("mixed", "mixed", "p99_us", "Microseconds for a quick HTTP request beside 50 ms ones, p99"),
    ("parked", "parked-100000 parked-1000000", "bytes",
     "Bytes for each parked task: 100,000 default ones, 1,000,000 of the rest"),
)

UNITS = {"instructions": "Instructions", "ns": "Nanoseconds"}
EMULATED = "One emulated CPU, at one instruction per nanosecond"

WIDTH, TOP, STEP, LEFT, LONGEST = 640, 58, 26, 170, 400


def bar(index: int, runtime: str, value: float, greatest: float) -> str:
    top = TOP + index * STEP
    length = max(1.0, LONGEST * value / (greatest or 1))
    colour = "#0b6bcb" if runtime in OURS else "#a8b0b9"
    return (f'<text x="{LEFT - 8}" y="{top + 14}" text-anchor="end">'
            f'{escape(NAMES.get(runtime, runtime))}</text>'
            f'<rect x="{LEFT}" y="{top}" width="{length:.1f}" height="18" fill="{colour}"/>'
            f'<text x="{LEFT + length + 6:.1f}" y="{top + 14}">{number(value)}</text>')


def chart(title: str, cpu: str, values: list[tuple[float, str]]) -> str:
    height = TOP + len(values) * STEP + 8
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" role="img" '
        'font-family="sans-serif" font-size="13" fill="#1f2328">',
        f'<title>{escape(title)}</title>',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="12" y="24" font-size="15" font-weight="bold">{escape(title)}</text>',
        f'<text x="12" y="43" fill="#59636e">Shorter is better. {escape(cpu)}.</text>',
        *(bar(index, runtime, value, max(values)[0])
          for index, (value, runtime) in enumerate(sorted(values))),
        "</svg>\n"])


def render(results: Results) -> Iterator[tuple[str, str]]:
    for name, rows, figure, title in CHARTS:
        mode = "icount"
        if figure == "cost":
            mode, figure = results.main_cost()
            title = f"{UNITS[figure]} per {title}"
        cpu = f"One CPU of {results.hardware['host']['cpu']}" if mode == "wall" else EMULATED
        # A runtime that is in several of the rows has one bar, from the last of them.
        row_of = {runtime: row for row in rows.split() for runtime in ROW_CALLED[row].runtimes
                  if results.get(mode, row, runtime)}
        values = [(results.figure(mode, row, runtime, figure), runtime)
                  for runtime, row in row_of.items()]
        if values:
            yield name, chart(title, cpu, values)
