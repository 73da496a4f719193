# SPDX-License-Identifier: GPL-2.0-only
"""A run's results as Markdown, lined up so that it reads well in a terminal too."""

from collections.abc import Iterable, Iterator

from rows import (FILE_USERS, KINDS, MAIN_PEERS, MOST_EXECUTORS, NAMES, OTHER_PEERS, ROW_CALLED,
                  ROWS, SERVERS, TASKS, Result, Results, Row)

CAVEAT = """Instruction counts leave out what entering the kernel costs in hardware, and cache misses.
Times are an emulator's, except for those on the host and for wall time."""

# The methods that give the cost of one operation.
COSTS = "laps once idle_server http contention"

# Each line of the table of files is a row, a figure and the figure's label.
FILE_LINES = (
    ("file-cold", "instructions", "instructions"),
    ("file-direct", "instructions", "instructions"),
    ("file-cached", "instructions", "instructions"),
    ("file-slow", "threads", "threads"),
    ("file-slow", "max_ms", "ticker's worst, ms"),
    ("file-deadline-read", "ms", "ms"),
    ("file-append-one", "ms", "ms"),
    ("file-append-own", "ms", "ms"),
    ("file-append-own", "threads", "threads"),
    ("file-append-own", "workers", "sync workers"),
)

Table = list[list[str]]


def number(value: float) -> str:
    if abs(value) >= 100 or value == int(value):
        return f"{value:,.0f}"
    return f"{value:.3g}" if abs(value) >= 0.001 else "0"


def cell(result: Result, name: str) -> str:
    """Gives a figure, with any range, and with its peer's version if that is not the newest."""
    if name not in result:
        return ""
    text = number(round(result[name], 1) if name == "entries" else result[name])
    if f"{name}_min" in result:
        text += f" ({number(result[f'{name}_min'])} to {number(result[f'{name}_max'])})"
    return f"{text} ({result['version']})" if "version" in result else text


def ratio(over: Result, under: Result, name: str) -> str:
    return f"{over[name] / under[name]:.2f}" if name in over and under.get(name) else ""


def rows_of(methods: str) -> list[Row]:
    return [row for row in ROWS if row.method in methods.split()]


def names_of(runtimes: Iterable[str]) -> list[str]:
    return [NAMES.get(runtime, runtime) for runtime in runtimes]


def across(results: Results, subject: str, rows: Iterable[Row], runtimes: tuple[str, ...],
           name: str, mode: str = "icount") -> Table:
    """Gives one figure, with a line for each row and a column for each runtime."""
    return [[subject, *names_of(runtimes)],
            *([row.title, *(cell(results.get(mode, row.name, who), name) for who in runtimes)]
              for row in rows)]


def instructions(results: Results) -> Table:
    rows = rows_of(COSTS)
    ratios = (ratio(results.get("icount", row.name, "kloom"), results.get("icount", row.name, "go"),
                    "instructions") for row in rows)
    table = across(results, "Instructions", rows, SERVERS, "instructions")
    return [[*line, text] for line, text in zip(table, ["kloom/Go", *ratios])]


def other_runtimes(results: Results) -> Table:
    others = ("exchange",) + OTHER_PEERS
    rows = [row for row in rows_of(COSTS) if set(row.runtimes) & set(others)]
    return across(results, "Instructions elsewhere", rows, others, "instructions")


def entries(results: Results) -> Table:
    names = ("yield-2", "channel", "spawn", "echo-100", "idle-trip", "idle-connection", "http")
    return across(results, "Kernel entries", (ROW_CALLED[name] for name in names), SERVERS,
                  "entries")


def floor(results: Results, row: Row, kind: str) -> str:
    """Prices each of kloom's counted kernel entries as an empty ioctl on the host."""
    counted, ioctl = results.get("icount", row.name, kind), results.get("host", "ioctl", "threads")
    if "entries" not in counted or not ioctl:
        return ""
    return "≥" + number(round(counted["entries"] * ioctl["ns"]))


def on_host(results: Results) -> Table:
    rows = [row for row in ROWS if "host" in row.modes]
    floors = [names_of(KINDS), *([floor(results, row, kind) for kind in KINDS] for row in rows)]
    table = across(results, "Nanoseconds on the host", rows, MAIN_PEERS, "ns", "host")
    return [[title, *ours, *theirs] for ours, (title, *theirs) in zip(floors, table)]


def files(results: Results) -> Table:
    table = [["Files", *names_of(FILE_USERS)]]
    for row, name, label in FILE_LINES:
        table.append([f"{ROW_CALLED[row].title}: {label}",
                      *(cell(results.get("icount", row, who), name) for who in FILE_USERS)])
    return table


def lines_of(results: Results, methods: str) -> Iterator[tuple[Row, str, list[str]]]:
    """Gives each row and runtime that has a result, with the first two cells of its line."""
    for row in rows_of(methods):
        title = row.title
        for runtime in row.runtimes:
            if any(results.get(mode, row.name, runtime) for mode in row.modes):
                yield row, runtime, [title, NAMES.get(runtime, runtime)]
                title = ""


def down(results: Results, methods: str, subject: str, columns: dict[str, str],
         mode: str = "icount") -> Table:
    """Gives a line for each row and runtime. The columns map headings to the names of figures."""
    table = [[subject, "Runtime", *columns]]
    for row, runtime, line in lines_of(results, methods):
        result = results.get(mode, row.name, runtime)
        table.append(line + [cell(result, name) for name in columns.values()])
    return table


def loads(results: Results) -> Table:
    table = [["Wait in ms", "Runtime", "Median", "p99", "Worst", "p99, 6.1", "Work"]]
    for row, runtime, line in lines_of(results, "load listener"):
        result, threads = (results.get("icount", row.name, who) for who in (runtime, "threads"))
        table.append([*line, *(cell(result, name) for name in ("median_ms", "p99_ms", "max_ms")),
                      cell(results.get("icount-6.1", row.name, runtime), "p99_ms"),
                      ratio(result, threads, "work_per_s")])
    return table


def mitigations(hardware: Result) -> Table:
    guest, host = (hardware[side]["mitigations"] for side in ("guest", "host"))
    return [["Vulnerability", "Guest", "Host"],
            *([name, guest.get(name, ""), host.get(name, "")] for name in sorted(guest | host))]


def lay_out(table: Table, words: int = 1) -> str:
    """The first columns hold words, and the rest numbers. Empty lines and columns are left out."""
    table = [line for line in table if any(line[words:] or line)]
    if len(table) < 2:
        return ""
    table = [list(line) for line in zip(*(column for column in zip(*table) if any(column[1:])))]
    widths = [max(3, *map(len, column)) for column in zip(*table)]
    rule = ["-" * (width - 1) + ("-" if i < words else ":") for i, width in enumerate(widths)]
    return "\n".join(
        "| " + " | ".join(text.ljust(width) if i < words else text.rjust(width)
                          for i, (text, width) in enumerate(zip(line, widths))) + " |"
        for line in [table[0], rule, *table[1:]])


def versions_used(run: Result) -> str:
    kernels = sorted({result["kernel"] for result in run["results"] if result["mode"] != "host"})
    used = [f"{name} {version}" for name, version in run["versions"].items()]
    return "Versions: " + ", ".join(used + [f"linux {kernel}" for kernel in kernels]) + "."


def real_times(results: Results, machines: Result) -> Iterator[str]:
    """Gives the times on the host and in a guest, each after the name of its machine."""
    if "host" in machines:
        host = machines["host"]["host"]
        yield f"Host: {host['cpu']}, with Linux {host['kernel']}."
        yield lay_out(on_host(results))
    if "wall" in machines:
        yield f"Wall time is from KVM, on {machines['wall']['host']['cpu']}."
        yield lay_out(mitigations(machines["wall"]), words=3)
    subject = "Wall time, ns" if "wall" in machines else "Emulated time, ns"
    yield lay_out(across(results, subject, rows_of(COSTS), SERVERS, "ns", "wall"))


def render(run: Result) -> str:
    results = Results(run["results"])
    by_column = (
        instructions(results),
        other_runtimes(results),
        entries(results),
        across(results, "Bytes for each task", rows_of("memory"), TASKS, "bytes"),
        files(results),
    )
    by_line = (
        down(results, "lateness", "Lateness in µs, beside",
             {"Median": "median_us", "p99": "p99_us", "Worst": "max_us"}),
        down(results, "mixed", "HTTP requests",
             {"Median, µs": "median_us", "p99, µs": "p99_us", "Quick/s": "quick_per_s",
              "Slow/s": "slow_per_s"}),
        loads(results),
        down(results, "kept", "Memory in MiB", {"Peak": "peak_mib", "10 s later": "kept_mib"}),
        down(results, "speedup", "On 2 CPUs", {"Speed-up": "speedup"}, "parallel"),
        down(results, "scaling", "On each executor",
             {"1 executor": "instructions_1",
              f"{MOST_EXECUTORS} executors": f"instructions_{MOST_EXECUTORS}", "Takes": "our_takes",
              "Fetches": "our_reads", "Linux's takes": "linux_takes"}, "scaling"),
    )
    parts = [versions_used(run), *real_times(results, run["machines"]), *map(lay_out, by_column),
             *(lay_out(table, words=2) for table in by_line), CAVEAT]
    return "\n\n".join(filter(None, parts)) + "\n"
