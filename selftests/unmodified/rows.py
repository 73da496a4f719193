# SPDX-License-Identifier: GPL-2.0-only
"""What is measured, how, and the target for each figure. `rows.py ROW SIDE FILE` measures one."""

import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cpython
import daemons
import debian
import plain
import runtimes
from guest import BUILT, FEW_THREADS, TOP, Failure, Figures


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
    measure: "partial[Figures]"  # its last argument is whether to run as tasks
    figures: tuple[Figure, ...]  # empty if the row gives the outcomes of test cases instead
    built: tuple[str, ...] = ()  # what the row needs in build/unmodified/
    packages: tuple[str, ...] = ()  # purposes of scripts/packages.list
    vm: str = "--cpus 2"


ALL_TASKS = (Figure("tasks", "pthreads that were tasks", least=1),
             Figure("not_tasks", "pthreads that were not", most=0))
THREADS = Figure("threads", "most threads")
RESULT = Figure("result", "digest of the results", as_native=True)
SECONDS = Figure("milliseconds", "milliseconds")
IDLE = Figure("idle", "threads when idle", most=FEW_THREADS)
RIGHTS = Figure("rights", "digest of its threads' rights", as_native=True)
STATUS = Figure("status", "exit status", as_native=True)
COMPLAINTS = Figure("complaints", "complaints in its log", most=0)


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


def cost(measure: "partial[Figures]", *figures: Figure) -> Row:
    return Row(measure, figures, ("costs",), vm="--icount")


def growth(job: str, one: str, many: str) -> Row:
    return cost(partial(plain.growth, job), Figure("one", one), Figure("many", many),
                Figure("growth", "the second, in % of the first", most=120))


def java(measure: "partial[Figures]", *figures: Figure) -> Row:
    return Row(measure, figures, ("java",), ("unmodified-java",))


def daemon(measure: "partial[Figures]", package: str, *figures: Figure) -> Row:
    return Row(measure, (IDLE, RIGHTS, *figures), (package,), ("unmodified-servers",))


ROWS = {
    "echo-c": echo([BUILT / "echo_c"], "echo_c"),
    "echo-cxx": echo([BUILT / "echo_cxx"], "echo_cxx", packages=("build-c++",)),
    "echo-rust": echo([BUILT / "echo_rust"], "echo_rust", packages=("unmodified-rust",)),
    "echo-python": echo([sys.executable, TOP / "selftests/unmodified/programs/echo.py"]),
    "cost-connection": Row(
        partial(plain.echo, [BUILT / "echo_c"], 1000, 40, True),
        (Figure("round_trip", "instructions for a round trip", most_of_native=0.92),
         Figure("bytes", "bytes for a connection", most_of_native=0.65), THREADS),
        ("echo_client", "echo_c"), vm="--icount"),
    # A round of 1,000 connections takes about as long as TCP delays an ACK, so the side that is a
    # little slower pays for extra ACKs. With 500 neither side does.
    "cost-trip": Row(
        partial(plain.echo, [BUILT / "echo_c"], 500, 40, True),
        (Figure("round_trip", "instructions for a round trip", most_of_native=1),),
        ("echo_client", "echo_c"), vm="--icount"),
    "cost-create": Row(
        partial(plain.pthreads, "create", 1000),
        (Figure("by_thread", "instructions to create and join", most_of_native=0.45),
         Figure("by_main", "the same in the main thread")),
        ("pthreads",), vm="--icount"),
    "cost-handover": cost(partial(plain.costs, "handover"),
                          Figure("handover", "instructions for a hand-over", most_of_native=1)),
    "cost-epoll": growth("epoll", "instructions for an event", "the same with 300 waiters"),
    "cost-clock": growth("clock", "instructions for a CPU clock", "the same with 1,000 pthreads"),
    "cost-io": cost(partial(plain.costs, "io"),
                    Figure("pipe", "instructions for a pipe's trip", most_of_native=1.25),
                    Figure("file", "for a small write to a file", most_of_native=1.25),
                    Figure("poll", "for an event in a poll of 500", most_of_native=1.25),
                    Figure("select", "for an event in a select", most_of_native=1.25)),
    "cost-bystander": cost(partial(plain.bystander),
                           Figure("call", "instructions for another's call"),
                           Figure("extra", "more than with no such program", most=100)),
    "sleepers": Row(
        partial(plain.sleepers, 100_000),
        (Figure("asleep", "pthreads asleep at once", least=100_000), THREADS), ("pthreads",)),
    "memcached": outside(debian.memcached, built="memcached"),
    "compress-pigz": outside(debian.compress, "pigz --processes 4 --no-name", built="text"),
    "compress-xz": outside(debian.compress, "xz -1 --threads=4 --block-size=256K", built="text"),
    "compress-zstd": outside(debian.compress, "zstd -6 -T4 -B512K", built="text"),
    "mariadb": outside(debian.mariadb, built="mariadb.tar",
                       figures=(Figure("threads", "most threads", most=64),
                                Figure("per_second", "transactions a second"))),
    "java-overflow": java(partial(runtimes.java, "overflow", "{3=8}\n" * 4), RESULT, *ALL_TASKS),
    "java-interrupts": java(partial(runtimes.java, "interrupts", "ClosedByInterruptException"),
                            RESULT, *ALL_TASKS),
    "java-crash": java(partial(runtimes.java_crash), STATUS,
                       Figure("errors", "errors while it reported", as_native=True)),
    "java-pool": java(partial(runtimes.java_pool), IDLE, STATUS),
    "ruby": Row(partial(runtimes.ruby), (RESULT, *ALL_TASKS), packages=("unmodified-ruby",)),
    "go": Row(partial(runtimes.go),
              (Figure("ended", "goroutines that ended", least=12),
               Figure("on_tasks", "those that ran on a task", most=0)),
              ("cgo",), ("unmodified-go",)),
    "stress": Row(partial(runtimes.stress_ng), (COMPLAINTS, ALL_TASKS[0]),
                  packages=("unmodified-stress",)),
    "apache": daemon(partial(daemons.apache), "apache2-bin", COMPLAINTS),
    "latency-apache": Row(
        partial(daemons.apache_latency),
        (Figure("median", "us for a light request, median"),
         Figure("p99", "the same, p99", most_of_native=0.25),
         Figure("light", "light requests in 4 s"),
         Figure("heavy", "compressed pages a second")),
        ("apache2-bin", "text"), ("unmodified-servers",), "--icount"),
    "varnish": daemon(partial(daemons.varnish), "varnish", COMPLAINTS),
    "chrony-plain": daemon(partial(daemons.chrony, 0), "chrony"),
    "chrony-seccomp": daemon(partial(daemons.chrony, 1), "chrony"),
    # This is a kloom program on both sides. Its native side has KLOOM_SHARED_TLS.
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
    if "KLOOM_MODULE" not in os.environ:
        sys.exit("rows start servers and change the kernel's settings: use make test-unmodified")
    if "--icount" in ROWS[name].vm:
        # Let the boot's work end, or its instructions would count too.
        time.sleep(10)
    try:
        figures = ROWS[name].measure(side == "tasks")
    except Failure as failure:
        sys.exit(str(failure))
    Path(output).write_text(json.dumps(figures))


if __name__ == "__main__":
    main()
