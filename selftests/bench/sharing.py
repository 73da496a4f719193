# SPDX-License-Identifier: GPL-2.0-only
"""Reads the log of plugin/sharing.c, and tells kloom's cache lines from those of Linux."""

from bisect import bisect
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from rows import Result

KERNEL_START = 1 << 63

# Linux counts a file's users in these functions. The only file that executors share is the device.
FILE_COUNTERS = {"fdget", "fdget_raw", "__fget_light", "__fget_files", "fput"}


class Symbols:
    """Holds the lines of /proc/kallsyms. It parses one only when asked, since the guest is slow."""

    def __init__(self, kallsyms: str) -> None:
        self.lines = sorted(kallsyms.splitlines())

    def is_ours(self, instruction: int) -> bool:
        """The module's code is kloom's, and so is all code in user space."""
        if instruction < KERNEL_START:
            return True
        _, _, name, *module = self.lines[bisect(self.lines, f"{instruction:016x}~") - 1].split()
        return module == ["[kloom]"] or name.partition(".")[0] in FILE_COUNTERS


@cache
def kernel_symbols() -> Symbols:
    return Symbols(Path("/proc/kallsyms").read_text())


@dataclass
class Line:
    writers: set[int] = field(default_factory=set)  # the addresses of instructions
    readers: set[int] = field(default_factory=set)
    takes: int = 0
    fetches: int = 0


def lines_in(log: str) -> list[Line]:
    lines: dict[str, Line] = defaultdict(Line)
    for address, instruction, writes, takes, fetches in map(str.split, log.splitlines()):
        line = lines[address]
        (line.writers if int(writes) else line.readers).add(int(instruction, 16))
        line.takes += int(takes)
        line.fetches += int(fetches)
    return list(lines.values())


def figures(log: str, symbols: Symbols, operations: int) -> Result:
    """Gives counts for one operation. "our_reads" are the fetches that no take followed."""
    totals = {"our_takes": 0, "our_reads": 0, "linux_takes": 0}
    for line in lines_in(log):
        # Linux writes kloom's locks and timers too, so one writer of kloom's decides the owner.
        if any(map(symbols.is_ours, line.writers or line.readers)):
            totals["our_takes"] += line.takes
            totals["our_reads"] += max(0, line.fetches - line.takes)
        else:
            totals["linux_takes"] += line.takes
    return {name: total / operations for name, total in totals.items()}
