# SPDX-License-Identifier: GPL-2.0-only
"""What is measured, on which runtimes and in which machines."""

from dataclasses import dataclass, replace
from typing import Any

# The figures of one row on one runtime in one mode. The keys "row", "runtime" and "mode" say which.
Result = dict[str, Any]

SHARING_LOG = "build/bench/sharing.log"

# Each mode's options for scripts/vm. The mode "host" has no VM, and so cannot run kloom.
MODES = {
    "icount": "--icount --kernel 6.12",
    "icount-6.1": "--icount --kernel 6.1",
    "host": "",
    "parallel": "--cpus 2 --parallel",
    "scaling": f"--icount --cpus 8 --plugin build/bench/sharing.so,log={SHARING_LOG}",
    "wall": "--cpus 1",
}
# Without KVM, wall time in a guest mostly shows what the emulator finds hard.
DEFAULT_MODES = tuple(mode for mode in MODES if mode != "wall")
MOST_EXECUTORS = 8
QUICK_DISK_MS = 2

# kloom counts as several runtimes: "kloom" has default tasks, "shared" has KLOOM_SHARED_TLS,
# "exchange" calls kloom_exchange() for a write and a read, and "plain" uses files by libc's calls.
KINDS = ("kloom", "shared")
OURS = KINDS + ("exchange", "plain")
MAIN_PEERS = ("go", "tokio", "threads", "epoll")
OTHER_PEERS = ("libuv", "st", "io_uring")
PEERS = MAIN_PEERS + OTHER_PEERS
NAMES = {"exchange": "kloom_exchange", "go": "Go", "st": "State Threads"}

# The programs that a measurement may run beside the program of its runtime.
HELPERS = ("threads", "client", "entries")

# The package whose version a peer's figures depend on.
PACKAGES = {"go": "go", "tokio": "librust-tokio-dev", "libuv": "libuv1-dev", "st": "libst-dev",
            "io_uring": "liburing-dev", "threads": "libc6"}


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    method: str  # a key of measure.METHODS
    workload: str  # workload, size and operations are the program's arguments
    size: int
    operations: int
    runtimes: tuple[str, ...]
    modes: tuple[str, ...] = ("icount", "wall")
    warm_up_laps: int = 1
    megabytes: int = 4096  # the memory that the row's guest needs
    our_program: str = "kloom"
    disk_ms: int = 0  # the latency of the row's disk, or 0 for no disk

    def program_of(self, runtime: str) -> str:
        return self.our_program if runtime in OURS else runtime

    def runtimes_in(self, mode: str) -> tuple[str, ...]:
        # Go's lateness is its own doing, not the kernel's, so one kernel is enough for Go.
        left_out = {"host": OURS + OTHER_PEERS, "icount-6.1": ("go",)}.get(mode, ())
        return tuple(runtime for runtime in self.runtimes
                     if mode in self.modes and runtime not in left_out)

    def shrunk(self) -> "Row":
        """Gives the row with just enough work to show that it runs."""
        return replace(self, size=min(self.size, 10), operations=min(self.operations, 20),
                       disk_ms=min(self.disk_ms, 60))


TASKS = KINDS + ("go", "tokio")
SERVERS = KINDS + MAIN_PEERS
FILE_USERS = ("kloom", "plain", "go", "tokio", "threads", "io_uring")
COUNTED = ("icount",)
BOTH_KERNELS = ("icount", "icount-6.1")
ALSO_ON_HOST = ("icount", "wall", "host")


def kept(workload: str, count: int, what: str, runtimes: tuple[str, ...] = ("kloom",)) -> Row:
    return Row(f"kept-{workload}-{count}", f"{count:,} {what}", "kept", workload, count, 10_000,
               runtimes, COUNTED, our_program="memory")


def late(workload: str, count: int, what: str, peers: tuple[str, ...] = ()) -> Row:
    return Row(f"late-{workload}-{count}", f"{count:,} {what}", "lateness", f"late-{workload}",
               count, 300 if peers else 1000, ("kloom",) + peers, COUNTED)


def load(name: str, title: str, size: int, operations: int, method: str = "load",
         modes: tuple[str, ...] = COUNTED) -> Row:
    return Row(f"load-{name}", title, method, f"load-{name}", size, operations,
               ("kloom", "go", "threads"), modes)


def scale(workload: str, title: str, operations: int,
          runtimes: tuple[str, ...] = ("kloom",)) -> Row:
    return Row(f"scale-{workload}", title, "scaling", workload, MOST_EXECUTORS, operations,
               runtimes, ("scaling",), megabytes=1024, our_program="scaling")


def file(name: str, title: str, method: str, size: int, operations: int,
         disk_ms: int = QUICK_DISK_MS, runtimes: tuple[str, ...] = FILE_USERS) -> Row:
    return Row(f"file-{name}", title, method, f"file-{name}", size, operations, runtimes, COUNTED,
               megabytes=2048, our_program="files", disk_ms=disk_ms)


ROWS = (
    Row("ioctl", "Empty ioctl", "laps", "ioctl", 1, 50_000, ("threads",), ALSO_ON_HOST),
    Row("yield-2", "Yield, 2 tasks", "laps", "yield", 2, 50_000, TASKS + ("threads",),
        ALSO_ON_HOST),
    Row("yield-10000", "Yield, 10,000 tasks", "laps", "yield", 10_000, 50_000, TASKS),
    Row("channel", "Message", "laps", "channel", 2, 30_000, TASKS + ("st", "threads"),
        ALSO_ON_HOST),
    Row("cond", "Turn by condition variable", "laps", "cond", 2, 30_000,
        KINDS + ("go", "threads")),
    Row("timers-10000", "Message, 10,000 deadlines", "laps", "timers", 10_000, 10_000, TASKS),
    Row("spawn", "Spawn and join", "laps", "spawn", 1, 5000, TASKS + ("st", "threads"),
        ALSO_ON_HOST),
    Row("burst", "Spawn, first 5,000", "once", "burst", 5000, 1, KINDS + ("threads",)),
    Row("echo-100", "Round trip, 100 connections", "laps", "echo", 100, 2000,
        KINDS + ("exchange",) + PEERS, ALSO_ON_HOST, warm_up_laps=4),
    Row("echo-10000", "Round trip, 10,000 connections", "laps", "echo", 10_000, 10_000,
        ("kloom", "go", "tokio", "epoll"), warm_up_laps=4),
    Row("idle-trip", "Round trip, idle server", "idle_server", "trips", 4, 3000, SERVERS, COUNTED),
    Row("idle-connection", "Connection, accept to close", "idle_server", "connections", 1, 1000,
        SERVERS, COUNTED),
    Row("http", "HTTP request under wrk", "http", "http", 100, 1, ("kloom",) + MAIN_PEERS),
    load("contend-enter", "Mutex, 32 tasks", 32, 640_000, "contention"),
    load("contend-read", "Read lock, 32 tasks", 32, 640_000, "contention"),
    Row("lone", "Arithmetic, lone task", "laps", "compute", 1, 500, ("kloom", "threads"), COUNTED),
    late("spin", 4, "spinners", ("go", "threads")),
    late("read", 4, "tasks in plain `read`"),
    late("fault", 4, "tasks blocked in page faults"),
    late("flood", 1, "task whose socket is never empty"),
    late("resolver", 100, "tasks in `getaddrinfo`"),
    Row("mixed", "Quick beside slow", "mixed", "http", 4, 2, ("kloom", "go", "tokio", "threads"),
        COUNTED),
    load("nap", "Ticker beside nappers", 100, 3000, modes=BOTH_KERNELS),
    load("burst", "Ticker beside bursts", 100, 3000, modes=BOTH_KERNELS),
    load("spread", "Ticker at 125% load", 1000, 6000),
    load("usleep", "Ticker in `usleep`", 100, 3000),
    load("convoy-pthread", "Ticker beside a convoy", 1000, 2000),
    load("spawn", "Task behind new spinners", 300, 0),
    load("listener", "New connection", 1000, 20, "listener"),
    load("class", "Request beside batch work", 32, 3000),
    Row("parked-100000", "100,000 parked", "memory", "parked", 100_000, 0, KINDS, COUNTED),
    Row("parked-1000000", "1,000,000 parked", "memory", "parked", 1_000_000, 0,
        ("shared", "go", "tokio"), COUNTED, megabytes=8192),
    kept("burst", 100_000, "tasks end", KINDS),
    kept("survive", 100_000, "tasks end, except 1 in 100"),
    kept("dirty", 3000, "tasks use 64 KiB of stack, then idle"),
    Row("speedup", "8 computing tasks", "speedup", "compute", 8, 5000, ("kloom", "go", "threads"),
        ("parallel",)),
    scale("channel", "Message", 4000),
    scale("echo", "Round trip", 400),
    scale("spawn", "Spawn and join", 2000, KINDS),
    scale("counter", "Control: one common counter", 5000),
    file("cold", "Uncached read", "reads", 512, 4096),
    file("direct", "`O_DIRECT` read", "reads", 32, 4096),
    file("cached", "Cached read", "reads", 1, 10_000),
    file("append-one", "Syncs of one file", "appends", 1000, 3),
    file("append-own", "Syncs of 1,000 files", "appends", 1000, 3),
    file("slow", "Slow disk", "slow_reads", 1000, 1800, 500),
    file("deadline-read", "Read with a deadline", "giving_up", 1, 1, 2000,
         ("kloom", "go", "tokio", "io_uring")),
)
ROW_CALLED = {row.name: row for row in ROWS}


class Results:
    """The results of a run, without the failures."""

    def __init__(self, results: list[Result]) -> None:
        self.by_key = {(result["mode"], result["row"], result["runtime"]): result
                       for result in results if "error" not in result}

    def get(self, mode: str, row: str, runtime: str) -> Result:
        return self.by_key.get((mode, row, runtime), {})
