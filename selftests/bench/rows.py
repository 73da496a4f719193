# SPDX-License-Identifier: GPL-2.0-only
"""What is measured, on which runtimes and in which machines."""

from dataclasses import dataclass, replace
from typing import Any

# The figures of one row on one runtime in one mode, with those three under their own names.
Result = dict[str, Any]

SHARING_LOG = "build/bench/sharing.log"

# The options of scripts/vm.
MODES = {
    "icount": "--icount --kernel 6.12",
    "icount-6.1": "--icount --kernel 6.1",
    "wall": "--cpus 1",
    "parallel": "--cpus 2 --parallel",
    "scaling": f"--icount --cpus 8 --plugin build/bench/sharing.so,log={SHARING_LOG}",
}
EXECUTORS = (1, 2, 4, 8)
QUICK_DISK_MS = 2

# Default tasks, and those of a runtime with KLOOM_SHARED_TLS.
KINDS = ("kloom", "shared")
# The same two, with kloom_exchange() in place of a write and a read.
EXCHANGING = ("exchange", "exchange-shared")
ECHOING = KINDS + EXCHANGING
# Default tasks that use files by libc's calls, and by kloom_read().
OTHER_CALLS = ("plain", "read")
OURS = ECHOING + OTHER_CALLS
SHARED = ("shared", "exchange-shared")
PEERS = ("go", "tokio", "libuv", "st", "threads", "epoll", "io_uring")
NAMES = {"shared": "kloom, shared", "exchange": "kloom_exchange",
         "exchange-shared": "kloom_exchange, shared", "plain": "kloom, plain calls",
         "read": "kloom_read", "go": "Go", "st": "State Threads"}

# The package whose version a peer's figures depend on.
PACKAGES = {"go": "go", "tokio": "librust-tokio-dev", "libuv": "libuv1-dev", "st": "libst-dev",
            "io_uring": "liburing-dev", "threads": "libc6"}


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    method: str  # a key of measure.METHODS
    workload: str  # this and the next two are the program's arguments
    size: int
    operations: int
    runtimes: tuple[str, ...]
    modes: tuple[str, ...] = ("icount", "wall")
    warm_up_laps: int = 1
    megabytes: int = 4096  # that its guest needs
    our_program: str = "kloom"
    disk_ms: int = 0  # the latency of its disk, if it has one

    def program_of(self, runtime: str) -> str:
        return self.our_program if runtime in OURS else runtime

    def runtimes_in(self, mode: str) -> tuple[str, ...]:
        # Go's lateness is its own doing, not the kernel's, and takes long to measure.
        return tuple(runtime for runtime in self.runtimes
                     if mode in self.modes and (mode, runtime) != ("icount-6.1", "go"))

    def shrunk(self) -> "Row":
        """Just enough to see that it runs."""
        return replace(self, size=min(self.size, 10), operations=min(self.operations, 20),
                       disk_ms=min(self.disk_ms, 60))


TASKS = KINDS + ("go", "tokio")
SERVERS = ("go", "tokio", "libuv", "st", "threads")
MILLIONS = ("shared", "go", "tokio")
COUNTED = ("icount",)
FILE_USERS = ("kloom", "plain", "go", "tokio", "threads", "io_uring")


def yielding(tasks: int) -> Row:
    return Row(f"yield-{tasks}", f"Yield among {tasks:,} tasks", "laps", "yield", tasks, 50_000,
               TASKS)


def timers(tasks: int) -> Row:
    return Row(f"timers-{tasks}", f"Receive with a deadline, among {tasks:,} timers", "laps",
               "timers", tasks, 10_000, TASKS)


def echo(connections: int, runtimes: tuple[str, ...]) -> Row:
    return Row(f"echo-{connections}", f"64-byte TCP round trip, {connections:,} connections",
               "laps", "echo", connections, max(connections, 2000), runtimes, warm_up_laps=4)


def scale(workload: str, title: str, operations: int) -> Row:
    return Row(f"scale-{workload}", title, "scaling", workload, max(EXECUTORS), operations,
               KINDS, ("scaling",), megabytes=1024, our_program="scaling")


def tree(leaves: int, runtimes: tuple[str, ...], megabytes: int) -> Row:
    return Row(f"tree-{leaves}", f"Leaf of a spawn tree with {leaves:,}", "once", "tree", leaves, 1,
               runtimes, megabytes=megabytes)


def parked(tasks: int, runtimes: tuple[str, ...], megabytes: int) -> Row:
    return Row(f"parked-{tasks}", f"{tasks:,} parked tasks", "memory", "parked", tasks, 0, runtimes,
               COUNTED, megabytes=megabytes)


def kept(workload: str, count: int, what: str, runtimes: tuple[str, ...] = KINDS) -> Row:
    return Row(f"kept-{workload}-{count}", f"{count:,} {what}", "kept", workload, count, 10_000,
               runtimes, COUNTED, our_program="memory")


def late(workload: str, count: int, what: str, peers: tuple[str, ...] = ()) -> Row:
    return Row(f"late-{workload}-{count}", f"{count:,} {what}", "lateness", f"late-{workload}",
               count, 300 if peers else 1000, ("kloom",) + peers, ("icount", "icount-6.1"))


def load(name: str, title: str, size: int, operations: int, method: str = "load",
         peers: tuple[str, ...] = ("go", "threads")) -> Row:
    return Row(f"load-{name}", title, method, f"load-{name}", size, operations, ("kloom",) + peers,
               ("icount", "icount-6.1"))


def convoy(name: str, lock: str, peers: tuple[str, ...] = ("go", "threads")) -> Row:
    return load(f"convoy-{name}", f"Ticker beside 1,000 tasks on {lock}", 1000, 2000, peers=peers)


def contend(name: str, lock: str, peers: tuple[str, ...] = ("go", "threads")) -> Row:
    return replace(load(f"contend-{name}", lock, 32, 640_000, "contention"), runtimes=KINDS + peers)


def file(name: str, title: str, method: str, size: int, operations: int,
         disk_ms: int = QUICK_DISK_MS, runtimes: tuple[str, ...] = FILE_USERS) -> Row:
    return Row(f"file-{name}", title, method, f"file-{name}", size, operations, runtimes, COUNTED,
               megabytes=2048, our_program="files", disk_ms=disk_ms)


def deadline(name: str, title: str) -> Row:
    return file(f"deadline-{name}", title, "giving_up", 1, 1, 2000,
                ("kloom", "go", "tokio", "io_uring"))


ROWS = (
    Row("yield-2", "Yield between two tasks", "laps", "yield", 2, 50_000, TASKS + ("threads",)),
    yielding(1000),
    yielding(10_000),
    Row("channel", "Message in a rendezvous ping-pong", "laps", "channel", 2, 30_000,
        TASKS + ("st", "threads")),
    Row("cond", "Turn by a mutex and a condition variable", "laps", "cond", 2, 30_000,
        KINDS + ("go", "threads")),
    timers(1000),
    timers(10_000),
    echo(100, ECHOING + PEERS),
    echo(1000, ECHOING + ("go", "epoll")),
    # Debian's State Threads lacks epoll, and its select() stops at 1,024 descriptors.
    echo(10_000, ECHOING + tuple(peer for peer in PEERS if peer != "st")),
    Row("http", "HTTP request under wrk, 100 connections", "http", "http", 100, 1,
        KINDS + SERVERS),
    Row("mixed", "Quick HTTP requests beside ones that compute for 50 ms", "mixed", "http", 4, 2,
        ("kloom",) + SERVERS, COUNTED),
    Row("spawn", "Spawn and join", "laps", "tree", 1, 5000, TASKS + ("st", "threads")),
    Row("member", "A group's member, from spawn to end", "laps", "member", 1, 5000,
        KINDS + ("go",)),
    Row("burst", "Spawn in a first burst of 5,000 that park", "once", "burst", 5000, 1,
        KINDS + ("threads",)),
    tree(100_000, KINDS, 4096),
    tree(1_000_000, MILLIONS, 8192),
    parked(100_000, KINDS, 4096),
    parked(1_000_000, MILLIONS, 8192),
    kept("burst", 100_000, "tasks that end"),
    kept("burst", 200_000, "tasks that end", ("shared",)),
    kept("survive", 100_000, "tasks, of which 1 in 100 stays"),
    kept("survive", 200_000, "tasks, of which 1 in 100 stays", ("shared",)),
    kept("dirty", 3000, "idle tasks that once used 64 KiB of stack"),
    kept("fds", 20_000, "sockets that get a plain close()"),
    late("spin", 1, "spinning task", ("go", "threads")),
    late("spin", 4, "spinning tasks", ("go", "threads")),
    late("spin", 12, "spinning tasks", ("go", "threads")),
    late("batch", 10_000, "tasks of five slices each, spawned at once"),
    late("read", 4, "tasks waiting in plain read()"),
    late("mutex", 4, "tasks waiting for a pthread mutex"),
    late("fault", 4, "tasks blocked in userfaultfd faults"),
    late("woken", 1, "task that I/O woke, and that then spins"),
    late("flood", 1, "task reading a socket that is never empty"),
    late("resolver", 100, "tasks in getaddrinfo(), with a silent name server"),
    load("nap", "Ticker beside 100 tasks that compute 0.9 ms and nap", 100, 3000),
    load("burst", "Ticker beside 100 tasks that wake together for 5 ms", 100, 3000),
    load("spread", "Ticker at 125% load", 1000, 6000),
    load("usleep", "Ticker in usleep() that works, beside 100 spinners", 100, 3000),
    load("wake", "Sleeper due just after 1,000 that wake and spin", 1000, 0),
    load("spawn", "Short task spawned behind 300 new spinners", 300, 0),
    load("listener", "New connection beside 1,000 that pipeline", 1000, 20, "listener"),
    load("class", "Request of 5 ms beside 32 batch spinners", 32, 3000),
    load("holder", "Request for a lock that batch work holds", 16, 3000, peers=("threads",)),
    convoy("pthread", "a pthread mutex"),
    convoy("stdio", "one FILE", ("threads",)),
    convoy("malloc", "malloc's locks", ("threads",)),
    convoy("enter", "kloom_mutex_enter"),
    contend("lock", "A mutex, by kloom_mutex_lock", ()),
    contend("enter", "A mutex, by kloom_mutex_enter"),
    contend("read", "A read-write lock, as readers"),
    Row("shares", "12 spinning tasks", "shares", "shares", 12, 1000, ("kloom",),
        ("icount", "icount-6.1")),
    Row("load-weights", "3 classes, over their weights' due", "shares", "load-weights", 32, 6000,
        ("kloom",), ("icount", "icount-6.1", "parallel")),
    Row("lone", "10,000 rounds of arithmetic in a lone task", "laps", "compute", 1, 500,
        KINDS + ("threads",), ("icount", "icount-6.1")),
    Row("speedup", "8 computing tasks, on 2 CPUs against 1", "speedup", "compute", 8, 5000,
        KINDS + ("go", "threads"), ("parallel",)),
    scale("yield", "Yield", 5000),
    scale("channel", "Message in a ping-pong", 4000),
    scale("timers", "The same with a deadline", 4000),
    scale("echo", "TCP round trip", 400),
    scale("spawn", "Spawn and join", 2000),
    scale("member", "A group's member", 2000),
    scale("counter", "Control: one counter for all", 5000),
    file("cold", "Not cached, 512 at a time", "reads", 512, 4096),
    file("direct", "O_DIRECT, 32 at a time", "reads", 32, 4096),
    file("cached", "Cached", "reads", 1, 10_000, runtimes=("kloom", "read") + FILE_USERS[1:]),
    file("append-one", "1,000 tasks, one file", "appends", 1000, 3),
    file("append-own", "1,000 tasks, a file each", "appends", 1000, 3),
    file("slow", "1,000 readers", "slow_reads", 1000, 1800, 500),
    deadline("read", "A buffered read"),
    deadline("sync", "A sync"),
)
ROW_CALLED = {row.name: row for row in ROWS}


class Results:
    """The results of a run, without the failures."""

    def __init__(self, results: list[Result]) -> None:
        self.by_key = {(result["mode"], result["row"], result["runtime"]): result
                       for result in results if "error" not in result}
        # What the wall times were taken on, if that was no emulator.
        self.hardware: Result = next((result["hardware"] for result in self.by_key.values()
                                      if "hardware" in result), {})

    def get(self, mode: str, row: str, runtime: str) -> Result:
        return self.by_key.get((mode, row, runtime), {})

    def main_cost(self) -> tuple[str, str]:
        """Its mode and the name of its figure."""
        return ("wall", "ns") if self.hardware else ("icount", "instructions")

    def figure(self, mode: str, row: str, runtime: str, name: str) -> float:
        return float(self.get(mode, row, runtime)[name])
