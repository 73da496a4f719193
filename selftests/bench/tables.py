# SPDX-License-Identifier: GPL-2.0-only
"""A run's results as Markdown, lined up so that it reads well in a terminal too."""

from collections.abc import Iterator

from rows import EXECUTORS, NAMES, ROWS, Result, Results, Row

CAVEAT = """Instruction counts leave out what entering the kernel costs in hardware, and cache misses.
Times are an emulator's and not a real machine's, unless they are called wall time."""

Table = list[list[str]]


def number(value: float) -> str:
    if abs(value) >= 100 or value == int(value):
        return f"{value:,.0f}"
    return f"{value:.3g}" if abs(value) >= 0.001 else "0"


def cell(result: Result, name: str) -> str:
    if name not in result:
        return ""
    if f"{name}_min" not in result:
        return number(result[name])
    low, high = result[f"{name}_min"], result[f"{name}_max"]
    return f"{number(result[name])} ({number(low)} to {number(high)})"


def lines_of(results: Results, methods: str,
             only_mode: str = "") -> Iterator[tuple[Row, str, list[str]]]:
    """Each row and runtime that has a result, with the first two cells of its line."""
    for row in ROWS:
        title = row.title
        modes = (only_mode,) if only_mode else row.modes
        for runtime in row.runtimes if row.method in methods.split() else ():
            found = [result for mode in modes if (result := results.get(mode, row.name, runtime))]
            if found:
                older = sorted({f" ({one['version']})" for one in found if "version" in one})
                yield row, runtime, [title, NAMES.get(runtime, runtime) + "".join(older)]
                title = ""


def cost_cells(results: Results, row: Row, runtime: str) -> dict[str, str]:
    """The main figure comes first, and has the ratio: on hardware that is wall time."""
    counted, timed = (results.get(mode, row.name, runtime) for mode in ("icount", "wall"))
    mode, name = results.main_cost()
    theirs, ours = (results.get(mode, row.name, who) for who in (runtime, row.runtimes[0]))
    ratio = {"Over kloom's": f"{theirs[name] / ours[name]:.2f}" if theirs and ours else ""}
    instructions = {"Instructions": cell(counted, "instructions")}
    entries = {"Kernel entries": f"{counted['entries']:.2f}" if "entries" in counted else ""}
    if results.hardware:
        return {"Wall time, ns": cell(timed, "ns")} | ratio | instructions | entries
    return instructions | ratio | entries | {"Emulated time, ns": cell(timed, "ns")}


def costs(results: Results) -> Table:
    table = [["Operation", "Runtime", *cost_cells(results, ROWS[0], "kloom")]]
    for row, runtime, line in lines_of(results, "laps once http"):
        table.append([*line, *cost_cells(results, row, runtime).values()])
    return table


def figures(results: Results, method: str, subject: str, *columns: tuple[str, str, str]) -> Table:
    """Each column is a heading, a mode and the name of a figure."""
    table = [[subject, "Runtime", *(heading for heading, _, _ in columns)]]
    for row, runtime, line in lines_of(results, method):
        table.append(line + [cell(results.get(mode, row.name, runtime), name)
                             for _, mode, name in columns])
    return table


def loads(results: Results, mode: str, kernel: str) -> Table:
    columns = {"Median, ms": "median_ms", "p99, ms": "p99_ms", "Worst, ms": "max_ms",
               "Waits": "waits", "Threads": "threads", "Heavy begun": "begun",
               "Heavy p99, ms": "heavy_p99_ms", "Work per s": "work_per_s"}
    table = [[f"Load, on {kernel}", "Runtime", *columns, "Over threads'"]]
    for row, runtime, line in lines_of(results, "load listener", mode):
        result = results.get(mode, row.name, runtime)
        theirs = results.get(mode, row.name, "threads").get("work_per_s")
        ratio = f"{result['work_per_s'] / theirs:.2f}" if theirs else ""
        table.append(line + [cell(result, name) for name in columns.values()] + [ratio])
    return table


def file_reads(results: Results) -> Table:
    table = [["Read of 4 KiB", "Runtime", "Instructions", "Over io_uring's", "Over threads'",
              "Threads"]]
    for row, runtime, line in lines_of(results, "reads"):
        result, *others = (results.get("icount", row.name, who)
                           for who in (runtime, "io_uring", "threads"))
        ratios = (f"{result['instructions'] / other['instructions']:.2f}" if other else ""
                  for other in others)
        table.append([*line, cell(result, "instructions"), *ratios, cell(result, "threads")])
    return table


def shared_lines(results: Results) -> Table:
    """Those of default tasks. The lines of shared tasks are only in the JSON."""
    table = [["Shared in", "Whose, and the main users", "Lines", "Takes", "Other fetches"]]
    for row in ROWS:
        title = row.title
        for group in results.get("scaling", row.name, "kloom").get("lines", ()):
            whose = "kloom's" if group["ours"] else "Linux's"
            table.append([title, f"{whose}: `{group['users']}`", str(group["count"]),
                          number(group["takes"]), number(group["reads"])])
            title = ""
    return table


def mitigations(hardware: Result) -> Table:
    guest, host = (hardware[side]["mitigations"] for side in ("guest", "host"))
    return [["Vulnerability", "Guest", "Host"],
            *([name, guest.get(name, ""), host.get(name, "")] for name in sorted(guest | host))]


def lay_out(table: Table, words: int = 2) -> str:
    """The first columns are words, and the rest are numbers. An empty one is left out."""
    table = [list(line) for line in zip(*(column for column in zip(*table) if any(column[1:])))]
    widths = [max(3, *map(len, column)) for column in zip(*table)]
    rule = ["-" * (width - 1) + ("-" if i < words else ":") for i, width in enumerate(widths)]
    return "\n".join(
        "| " + " | ".join(text.ljust(width) if i < words else text.rjust(width)
                          for i, (text, width) in enumerate(zip(line, widths))) + " |"
        for line in [table[0], rule, *table[1:]])


def render(versions: dict[str, str], results: Results) -> str:
    tables = [
        costs(results),
        figures(results, "lateness", "Lateness of a 1 ms sleep beside",
                ("Median, us", "icount", "median_us"), ("p99, us", "icount", "p99_us"),
                ("Worst, us", "icount", "max_us"), ("p99 on 6.1, us", "icount-6.1", "p99_us")),
        loads(results, "icount", "6.12"),
        loads(results, "icount-6.1", "6.1"),
        figures(results, "contention", "Brief uses of",
                ("Instructions, 1 task", "icount", "alone"), ("32 tasks", "icount", "together"),
                ("Ratio", "icount", "ratio"), ("Ratio on 6.1", "icount-6.1", "ratio")),
        figures(results, "mixed", "Load", ("Median, us", "icount", "median_us"),
                ("p99, us", "icount", "p99_us"), ("Quick per s", "icount", "quick_per_s"),
                ("Slow per s", "icount", "slow_per_s")),
        figures(results, "shares", "Share of the CPU among", ("Least", "icount", "least"),
                ("Greatest", "icount", "most"), ("Least on 6.1", "icount-6.1", "least"),
                ("Greatest on 6.1", "icount-6.1", "most"),
                ("Least on 2 CPUs", "parallel", "least"),
                ("Greatest on 2 CPUs", "parallel", "most")),
        figures(results, "memory", "Memory", ("Bytes each", "icount", "bytes"),
                ("Mappings", "icount", "mappings")),
        figures(results, "kept", "Memory after", ("Peak, MiB", "icount", "peak_mib"),
                ("10 s later, MiB", "icount", "kept_mib"), ("KiB each", "icount", "kept_kib_each")),
        file_reads(results),
        figures(results, "slow_reads", "On a 500 ms disk", ("Threads", "icount", "threads"),
                ("Ticker's worst, ms", "icount", "max_ms"), ("Reads done", "icount", "reads")),
        figures(results, "giving_up", "With a 10 ms deadline, on a 2 s disk",
                ("Back after, ms", "icount", "ms")),
        figures(results, "appends", "Append and sync", ("Time, ms", "icount", "ms"),
                ("Threads", "icount", "threads"), ("kloom's sync workers", "icount", "workers")),
        figures(results, "speedup", "Work", ("Speed-up", "parallel", "speedup")),
        figures(results, "scaling", "On each executor",
                *((f"Instructions, {count}" if count == 1 else str(count), "scaling",
                   f"instructions_{count}") for count in EXECUTORS),
                ("Takes, kloom's", "scaling", "our_takes"), ("Linux's", "scaling", "linux_takes"),
                ("Other fetches, kloom's", "scaling", "our_reads")),
        shared_lines(results),
    ]
    used = ", ".join(f"{name} {version}" for name, version in versions.items())
    parts = [f"Versions: {used}.", *(lay_out(table) for table in tables if len(table) > 1), CAVEAT]
    if results.hardware:
        parts[1:1] = [f"Wall time is from KVM, on {results.hardware['host']['cpu']}.",
                      lay_out(mitigations(results.hardware), words=3)]
    return "\n\n".join(parts) + "\n"
