# SPDX-License-Identifier: GPL-2.0-only
"""What kloom aims for. A target whose figures were not measured is left out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from rows import NAMES, ROWS, Results


@dataclass(frozen=True)
class Target:
    title: str
    value: Callable[[], float]  # raises KeyError if a figure is missing
    bound: float
    at_least: bool = False

    def is_met(self) -> bool:
        return self.value() >= self.bound if self.at_least else self.value() <= self.bound


def ratio(results: Results, row: str, over: str, under: str, figure: str = "instructions",
          mode: str = "icount") -> Callable[[], float]:
    return lambda: (results.figure(mode, row, over, figure) /
                    results.figure(mode, row, under, figure))


def speed(results: Results) -> Iterator[Target]:
    def cost(title: str, row: str, peer: str, bound: float, ours: str = "kloom") -> Target:
        return Target(f"{title}: instructions over those of {NAMES.get(peer, peer)}",
                      ratio(results, row, ours, peer), bound)

    yield cost("Yield", "yield-2", "go", 1)
    yield cost("Yield", "yield-2", "threads", 0.2)
    yield cost("Channel", "channel", "go", 0.7)
    for count in (100, 10_000):
        row, title = f"echo-{count}", f"Echo, {count:,} connections"
        yield Target(f"{title}: rate over that of Go", ratio(results, row, "go", "kloom"), 1.25,
                     at_least=True)
        yield cost(title, row, "tokio", 1)
        yield cost(title, row, "libuv", 1)
        yield cost(f"{title}, kloom_exchange", row, "epoll", 1.02, "exchange")
    yield cost("HTTP", "http", "go", 1)
    yield cost("Spawn and join", "spawn", "go", 1.5)
    yield cost("Spawn tree", "tree", "go", 1.5)


def fairness(results: Results) -> Iterator[Target]:
    def mixed_p99(runtime: str) -> float:
        return results.figure("icount", "mixed", runtime, "p99_us")

    yield Target("Quick HTTP requests: p99 over that of the best other runtime",
                 lambda: mixed_p99("kloom") / min(map(mixed_p99, ("go", "tokio", "libuv", "st"))),
                 0.1)
    for count in (1, 4, 12):
        yield Target(f"Lateness beside {count} spinning: p99 over that of Go",
                     ratio(results, f"late-spin-{count}", "kloom", "go", "p99_us"), 0.02)
    for mode, kernel in (("icount", "6.12"), ("icount-6.1", "6.1")):
        ours = partial(results.figure, mode, runtime="kloom")
        for row in ROWS:
            if row.method == "lateness":
                stall = row.workload in ("late-batch", "late-woken", "late-flood", "late-resolver")
                yield Target(f"Lateness beside {row.title}, {kernel}: p99 in us",
                             partial(ours, row.name, name="p99_us"), 5000 if stall else 100)
        yield Target(f"Least share of 12 spinners, {kernel}", partial(ours, "shares", name="least"),
                     0.5, at_least=True)
        yield Target(f"Greatest share of 12 spinners, {kernel}",
                     partial(ours, "shares", name="most"), 2)
        yield Target(f"A lone task's instructions over those of a thread, {kernel}",
                     ratio(results, "lone", "kloom", "threads", mode=mode), 1.01)


def scale(results: Results) -> Iterator[Target]:
    ours = partial(results.figure, "icount", runtime="kloom")

    def growth(work: str, count: int) -> float:
        return (ours(f"{work}-{10 * count}", name="instructions") /
                ours(f"{work}-{count}", name="instructions"))

    yield Target("Parked task: KiB", lambda: ours("parked", name="bytes") / 1024, 5.5)
    yield Target("Parked tasks: mappings", partial(ours, "parked", name="mappings"), 199)
    for work, what, count in (("yield", "tasks", 1000), ("timers", "timers", 1000),
                              ("echo", "connections", 100), ("echo", "connections", 1000)):
        yield Target(f"Cost at {10 * count:,} {what} over that at {count:,}",
                     partial(growth, work, count), 1.25)
    yield Target("Speed-up on 2 CPUs over that of threads",
                 ratio(results, "speedup", "kloom", "threads", "speedup", "parallel"), 0.9,
                 at_least=True)


def measured(results: Results) -> Iterator[Target]:
    for target in (*speed(results), *fairness(results), *scale(results)):
        try:
            target.value()
        except KeyError:
            continue
        yield target
