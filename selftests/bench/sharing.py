# SPDX-License-Identifier: GPL-2.0-only
"""Reads the log of plugin/sharing.c: whose are the lines that pass between CPUs, and who uses them."""

import subprocess
from bisect import bisect
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from rows import Result

KERNEL_START = 1 << 63

# Where Linux counts the users of a file. Only the device's is common to the executors.
FILE_COUNTERS = {"fdget", "fdget_raw", "__fget_light", "__fget_files", "fput"}

# A group of lines is listed if it passes on this often in an operation.
WORTH_LISTING = 0.001
# The spawn of a default task has hundreds of such groups.
MOST_LISTED = 8


@dataclass(frozen=True)
class Function:
    name: str
    is_ours: bool


class Symbols:
    """From lines as nm and /proc/kallsyms print them. Few are parsed, since the guest is slow."""

    def __init__(self, program: str, kernel: str) -> None:
        self.lines = sorted(program.splitlines() + kernel.splitlines())

    def function_at(self, address: int) -> Function:
        index = bisect(self.lines, f"{address:016x}~")
        _, kind, name, *module = self.lines[index - 1].split()
        name = name.partition(".")[0]
        if address < KERNEL_START:
            return Function(name if kind in "tTW" else "libc", True)
        return Function(name, module == ["[kloom]"] or name in FILE_COUNTERS)


@cache
def symbols_of(program: Path) -> Symbols:
    return Symbols(subprocess.check_output(["nm", "--defined-only", program], text=True),
                   Path("/proc/kallsyms").read_text())


@dataclass
class Line:
    writes: Counter[Function] = field(default_factory=Counter)
    reads: Counter[Function] = field(default_factory=Counter)  # that had to fetch it
    takes: int = 0

    def is_ours(self) -> bool:
        """Linux writes kloom's locks and timers too, so one writer of ours decides it."""
        return any(function.is_ours for function in self.writes or self.reads)

    def users(self) -> str:
        uses = self.writes or self.reads
        ranked = sorted(uses, key=lambda user: (not user.is_ours, -uses[user], user.name))
        return ", ".join(sorted(function.name for function in ranked[:3]))


def lines_in(log: str, symbols: Symbols) -> list[Line]:
    lines: dict[str, Line] = defaultdict(Line)
    for address, instruction, writes, takes, fetches in map(str.split, log.splitlines()):
        function = symbols.function_at(int(instruction, 16))
        line = lines[address]
        line.writes += Counter({function: int(writes)})
        line.reads += Counter({function: int(fetches)})
        line.takes += int(takes)
    return list(lines.values())


def figures(log: str, symbols: Symbols, operations: int) -> Result:
    """All are for one operation. A take mostly follows a fetch, so "reads" are those beyond."""
    groups: dict[tuple[bool, str], list[Line]] = defaultdict(list)
    for line in lines_in(log, symbols):
        groups[line.is_ours(), line.users()].append(line)
    listed: list[Result] = [
        {"ours": ours, "users": users, "count": len(lines),
         "takes": sum(line.takes for line in lines) / operations,
         "reads": sum(max(0, line.reads.total() - line.takes) for line in lines) / operations}
        for (ours, users), lines in groups.items()]
    listed.sort(key=lambda group: (-group["takes"], -group["reads"]))
    return {"our_takes": sum(group["takes"] for group in listed if group["ours"]),
            "our_reads": sum(group["reads"] for group in listed if group["ours"]),
            "linux_takes": sum(group["takes"] for group in listed if not group["ours"]),
            "lines": [group for group in listed
                      if group["takes"] + group["reads"] >= WORTH_LISTING][:MOST_LISTED]}
