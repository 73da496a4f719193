# SPDX-License-Identifier: GPL-2.0-only
"""What is measured, how, and the target for each figure. `rows.py ROW SIDE FILE` measures one."""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cpython
import debian
import plain
from guest import BUILT, TOP, Failure, Figures


@dataclass(frozen=True)
class Figure:
    key: str
    label: str
    most: float | None = None
    least: float | None = None
    most_of_native: float | None = None
    as_native: bool = False


@dataclass(frozen=True)
class Row:
    measure: "partial[Figures]"  # takes whether to run as tasks
    figures: tuple[Figure, ...]  # none, if each is the outcome of a case
    built: tuple[str, ...] = ()  # in build/unmodified/
    packages: tuple[str, ...] = ()  # purposes of scripts/packages.list
    vm: str = "--cpus 2"


ALL_TASKS = (Figure("tasks", "pthreads that were tasks", least=1),
             Figure("not_tasks", "pthreads that were not", most=0))
THREADS = Figure("threads", "most threads")
RESULT = Figure("result", "digest of the results", as_native=True)
SECONDS = Figure("milliseconds", "milliseconds")


def echo(command: list[str | Path], *built: str, packages: tuple[str, ...] = ()) -> Row:
    return Row(partial(plain.echo, command, 10_000, 1, False),
               (Figure("connected", "connections served correctly", least=10_000),
                Figure("serving", "most threads while it serves them", most=16),
                Figure("threads", "and as they all close at once"), *ALL_TASKS),
               ("echo_client", *built), packages)


def outside(measure: Callable[..., Figures], *arguments: str, built: str,
            figures: tuple[Figure, ...] = (THREADS, SECONDS)) -> Row:
    return Row(partial(measure, *arguments), (RESULT, *ALL_TASKS, *figures), (built,),
               ("unmodified",), "--icount --cpus 2")


ROWS = {
    "echo-c": echo([BUILT / "echo_c"], "echo_c"),
    "echo-cxx": echo([BUILT / "echo_cxx"], "echo_cxx", packages=("build-c++",)),
    "echo-rust": echo([BUILT / "echo_rust"], "echo_rust", packages=("unmodified-rust",)),
    "echo-python": echo([sys.executable, TOP / "selftests/unmodified/programs/echo.py"]),
    "cost-connection": Row(
        partial(plain.echo, [BUILT / "echo_c"], 1000, 40, True),
        (Figure("round_trip", "instructions for a round trip", most_of_native=0.85),
         Figure("bytes", "bytes for a connection", most_of_native=0.45), THREADS),
        ("echo_client", "echo_c"), vm="--icount"),
    "cost-create": Row(
        partial(plain.pthreads, "create", 1000),
        (Figure("by_thread", "instructions to create and join", most_of_native=0.25),
         Figure("by_main", "the same in the main thread")),
        ("pthreads",), vm="--icount"),
    "sleepers": Row(
        partial(plain.pthreads, "sleep", 100_000),
        (Figure("asleep", "pthreads asleep at once", least=100_000), THREADS), ("pthreads",)),
    "memcached": outside(debian.memcached, built="memcached"),
    "compress-pigz": outside(debian.compress, "pigz --processes 4 --no-name", built="text"),
    "compress-xz": outside(debian.compress, "xz -1 --threads=4 --block-size=256K", built="text"),
    "compress-zstd": outside(debian.compress, "zstd -6 -T4 -B512K", built="text"),
    "mariadb": outside(debian.mariadb, built="mariadb.tar",
                       figures=(Figure("threads", "most threads", most=64),
                                Figure("per_second", "transactions a second"))),
    # Its native side is tasks too, but without KLOOM_OWN_TLS.
    "libpq": Row(
        partial(debian.libpq),
        (Figure("milliseconds", "milliseconds until all are back", most=400),
         Figure("cut_short", "queries cut short", least=16),
         Figure("threads", "most threads", most=8)),
        ("pq_deadline", "postgresql.tar"), ("unmodified",), "--icount --cpus 2"),
} | {
    f"cpython-{name}": Row(partial(cpython.run_module, f"test_{name}"), (),
                           packages=("unmodified",))
    for name in ("threading", "thread", "threading_local", "queue", "socket", "signal")
}


def main() -> None:
    name, side, output = sys.argv[1:]
    if "--icount" in ROWS[name].vm:
        # For the boot's work to end.
        time.sleep(10)
    try:
        figures = ROWS[name].measure(side == "tasks")
    except Failure as failure:
        sys.exit(str(failure))
    Path(output).write_text(json.dumps(figures))


if __name__ == "__main__":
    main()
