# SPDX-License-Identifier: GPL-2.0-only
"""measure.py [--small] MODE ROW:RUNTIME... measures each pair, and prints a line of JSON for it.

main.py runs this in the guest, except in the mode "host".
"""

import json
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path

import disk
import machine
import sharing
from rows import HELPERS, MODES, MOST_EXECUTORS, OURS, ROWS, SHARING_LOG, Result, Row

HERE = Path(__file__).resolve().parent
TOP = HERE.parent.parent
BUILT = TOP / "build/bench"
TRACEPOINT = Path("/sys/kernel/tracing/events/raw_syscalls/sys_enter/id")

# A real CPU would be through a lap in a few milliseconds.
LONGER_ON_KVM = 20

# The host has other work. Its laps are short, so that many of them escape being disturbed.
SHORTER_ON_HOST = 10
RUNS_ON_HOST = 5
LAPS_ON_HOST = 100

Numbers = dict[str, list[int]]


def parse(output: str) -> Numbers:
    numbers: Numbers = defaultdict(list)
    for word, number in re.findall(r"^(\w+) (-?\d+)$", output, re.MULTILINE):
        numbers[word].append(int(number))
    return numbers


@dataclass(frozen=True)
class Job:
    row: Row
    runtime: str
    mode: str
    small: bool
    programs: Path

    @property
    def counted(self) -> bool:
        """Whether the guest's clock counts instructions, which makes figures repeat."""
        return "--icount" in MODES[self.mode]

    @property
    def program(self) -> Path:
        return self.programs / self.row.program_of(self.runtime)

    def command(self, laps: int = 1, tracepoint: int = 0) -> list[str]:
        workload = "exchange" if self.runtime == "exchange" else self.row.workload
        options = [f"--{self.runtime}"] if self.runtime in ("shared", "plain") else []
        numbers = (self.row.size, self.row.operations, laps, tracepoint)
        return [str(self.program), *options, workload, *map(str, numbers)]

    def counting_entries(self) -> list[str]:
        """Put before a client's command, this also prints the kernel entries of the server."""
        return [str(self.programs / "entries"), TRACEPOINT.read_text().strip()]

    def run(self, laps: int = 1, tracepoint: int = 0) -> Numbers:
        return parse(subprocess.check_output(self.command(laps, tracepoint), text=True))

    @contextmanager
    def started(self) -> Iterator[tuple[int, int]]:
        """Gives the process's id and the number that it announced. Kills the process after."""
        with subprocess.Popen(self.command(), stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout
                announced = process.stdout.readline().split()
                if not announced:
                    raise subprocess.CalledProcessError(process.wait(), process.args)
                yield process.pid, int(announced[1])
            finally:
                process.kill()


def costs(job: Job, samples: list[float]) -> Result:
    if job.counted:
        return {"instructions": statistics.mean(samples)}
    return {"ns": statistics.median(samples), "ns_min": min(samples), "ns_max": max(samples)}


def laps_on_host(job: Job) -> Result:
    """Other work only ever adds time, so the lower quartile is steadier than the median."""
    job = replace(job, row=replace(job.row, operations=job.row.operations // SHORTER_ON_HOST))
    samples = [lap / job.row.operations for _ in range(RUNS_ON_HOST)
               for lap in job.run(LAPS_ON_HOST)["lap"]]
    quartile, median, _ = statistics.quantiles(samples)
    return {"ns": quartile, "median_ns": median}


def laps(job: Job) -> Result:
    if job.mode == "host":
        return laps_on_host(job)
    warm_up = job.row.warm_up_laps
    if job.counted:
        numbers = job.run(warm_up + 2, int(TRACEPOINT.read_text()))
    else:
        if machine.is_kvm_guest():
            job = replace(job, row=replace(job.row, operations=LONGER_ON_KVM * job.row.operations))
        numbers = job.run(warm_up + 5)
    result = costs(job, [lap / job.row.operations for lap in numbers["lap"][warm_up:]])
    if job.counted:
        result["entries"] = numbers["entries"][0] / job.row.operations
    return result


def once(job: Job) -> Result:
    return costs(job, [job.run()["lap"][0] / job.row.size])


def p99(samples: list[int]) -> int:
    return sorted(samples)[math.ceil(0.99 * len(samples)) - 1]


def lateness(job: Job) -> Result:
    """There is no warm-up: the neighbours start during the first sleeps."""
    late = job.run()["late"]
    return {"median_us": statistics.median(late) / 1000, "p99_us": p99(late) / 1000,
            "max_us": max(late) / 1000}


def figures_of_load(numbers: Numbers) -> Result:
    late = numbers["late"]
    result = {"median_ms": statistics.median(late) / 1e6, "p99_ms": p99(late) / 1e6,
              "max_ms": max(late) / 1e6, "waits": len(late), "threads": numbers["threads"][0]}
    if "begun" in numbers:
        result["begun"] = numbers["begun"][0]
    if "work" in numbers:
        result["work_per_s"] = 1e9 * numbers["work"][0] / numbers["elapsed"][0]
    if "heavy" in numbers:
        result["heavy_p99_ms"] = p99(numbers["heavy"]) / 1e6
    return result


def load(job: Job) -> Result:
    return figures_of_load(job.run())


def listener(job: Job) -> Result:
    clients = replace(job, row=replace(job.row, workload="load-clients"), runtime="threads")
    with job.started() as (pid, port):
        output = subprocess.check_output(clients.command(), input=f"{pid} {port}\n", text=True)
    return figures_of_load(parse(output))


def idle_server(job: Job) -> Result:
    """Counting entries slows system calls down, so it has a run of its own, which warms up too."""
    client = replace(job, runtime="client").command()
    with replace(job, row=replace(job.row, workload="http")).started() as (_, port):
        counted, timed = (parse(subprocess.check_output(command, input=str(port), text=True))
                          for command in (job.counting_entries() + client, client))
    before, after = timed["busy"]
    return {"instructions": (after - before) / job.row.operations,
            "entries": counted["entries"][0] / job.row.operations}


def contention(job: Job) -> Result:
    return {"instructions": job.run()["lap"][0] / job.row.operations}


def free_bytes() -> int:
    return os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGESIZE")


def memory(job: Job) -> Result:
    """Measures the whole machine's free memory, so page tables and kernel objects count too."""
    before = free_bytes()
    with job.started() as (pid, tasks):
        return {"bytes": (before - free_bytes()) / tasks,
                "mappings": len(Path(f"/proc/{pid}/maps").read_text().splitlines())}


def kept(job: Job) -> Result:
    numbers = job.run()
    return {"peak_mib": numbers["peak"][0] / 1024, "kept_mib": numbers["kept"][0] / 1024}


def run_on_each_executor(job: Job) -> Numbers:
    """At the start an executor may steal another's task. That spoils the run, so it is redone."""
    for _ in range(3):
        numbers = job.run()
        work = numbers["work"]
        if min(work) >= max(work) / 2:
            return numbers
    raise subprocess.SubprocessError(f"the executors were not equally busy: they did {work}")


def scaling(job: Job) -> Result:
    """The clock counts the instructions of all CPUs. The plugin's log is that of the last run."""
    result: Result = {}
    for executors in (1, MOST_EXECUTORS):
        if executors > len(os.sched_getaffinity(0)):
            return result
        numbers = run_on_each_executor(replace(job, row=replace(job.row, size=executors)))
        work = sum(numbers["work"])
        result[f"instructions_{executors}"] = numbers["elapsed"][0] / work
    log = TOP / SHARING_LOG
    result |= sharing.figures(log.read_text(), sharing.kernel_symbols(), work)
    log.unlink()
    return result


def speedup(job: Job) -> Result:
    cpus = sorted(os.sched_getaffinity(0))
    times: dict[int, list[int]] = {1: [], 2: []}
    for _ in range(1 if job.small else 9):
        for count, samples in times.items():
            os.sched_setaffinity(0, cpus[:count])
            samples.append(job.run(2)["lap"][1])
    os.sched_setaffinity(0, cpus)
    ratios = [one / two for one, two in zip(times[1], times[2])]
    return {"speedup": statistics.median(times[1]) / statistics.median(times[2]),
            "speedup_min": min(ratios), "speedup_max": max(ratios)}


def start_wrk(port: int, path: str, connections: int, seconds: int,
              prefix: Sequence[str] = ()) -> "subprocess.Popen[str]":
    return subprocess.Popen(
        [*prefix, "wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout=60", "-s",
         HERE / "wrk.lua", f"http://127.0.0.1:{port}{path}"], stdout=subprocess.PIPE, text=True)


def await_wrk(wrk: "subprocess.Popen[str]", may_starve: bool = False) -> dict[str, int]:
    output = wrk.communicate()[0]
    if wrk.returncode:
        raise subprocess.CalledProcessError(wrk.returncode, wrk.args)
    summary = {word: numbers[0] for word, numbers in parse(output).items()}
    if summary["errors"] or not (summary["requests"] or may_starve):
        raise subprocess.SubprocessError(f"requests failed:\n{output}")
    # wrk times only the requests that are answered. If their times cannot add up to the length of
    # the run, then other requests waited until the run ended.
    if summary["requests"] * summary["p99_us"] < summary["duration_us"]:
        summary["median_us"] = summary["p99_us"] = summary["duration_us"]
    return summary


def http(job: Job) -> Result:
    """The first run warms the server up, and counts its kernel entries."""
    with job.started() as (_, port):
        start = partial(start_wrk, port, "/", job.row.size, job.row.operations)
        first = await_wrk(start(job.counting_entries() if job.counted else ()))
        runs = [await_wrk(start()) for _ in range(1 if job.counted or job.small else 5)]
    result = costs(job, [1000 * run["duration_us"] / run["requests"] for run in runs])
    if job.counted:
        result["entries"] = first["entries"] / first["requests"]
    return result


def rounds_of_slow_request(job: Job) -> int:
    """Gives the rounds that take 50 ms. A small run gets very few, to pass on any slow guest."""
    row = replace(job.row, workload="compute", size=1, operations=100)
    nanoseconds = replace(job, row=row, runtime="threads").run(2)["lap"][1]
    return (50_000 if job.small else 50_000_000) * row.operations * 10_000 // nanoseconds


def mixed(job: Job) -> Result:
    server = replace(job, row=replace(job.row, size=rounds_of_slow_request(job)))
    with server.started() as (_, port):
        await_wrk(start_wrk(port, "/", 1, 1))
        slow_wrk = start_wrk(port, "/slow", job.row.size, job.row.operations)
        quick = await_wrk(start_wrk(port, "/", 10, job.row.operations), may_starve=True)
        slow = await_wrk(slow_wrk)
    return {"median_us": quick["median_us"], "p99_us": quick["p99_us"],
            "quick_per_s": 1e6 * quick["requests"] / quick["duration_us"],
            "slow_per_s": 1e6 * slow["requests"] / slow["duration_us"]}


def sync_workers() -> int:
    """While a kernel worker is busy, its name ends with a plus and the name of its workqueue."""
    count = 0
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/comm", "rb", buffering=0) as name:
            count += b"+kloom_sync" in name.read()
    return count


def most_threads(job: Job, with_workers: bool = False) -> Result:
    """Counting threads costs time, so it has a run of its own, which also warms the program up."""
    threads, workers = [], []
    disk.reset(job.row.disk_ms)
    with subprocess.Popen(job.command(), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            threads.append(int(Path(f"/proc/{process.pid}/stat").read_text().split()[19]))
            if with_workers:
                workers.append(sync_workers())
            time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return {name: max(counts) for name, counts in (("threads", threads), ("workers", workers))
            if counts}


def run_on_disk(job: Job) -> Numbers:
    disk.reset(job.row.disk_ms)
    return job.run()


def busy(job: Job) -> int:
    """The program reads the clock itself, since its exec and exit wait for the host's files."""
    before, after = run_on_disk(job)["busy"]
    return after - before


def reads(job: Job) -> Result:
    """Subtracts a short run from a long run, which leaves out making and ending the tasks."""
    longer = replace(job, row=replace(job.row, operations=3 * job.row.operations))
    return most_threads(longer) | {
        "instructions": (busy(longer) - busy(job)) / (2 * job.row.operations)}


def appends(job: Job) -> Result:
    return most_threads(job, job.runtime in OURS) | {"ms": run_on_disk(job)["lap"][0] / 1e6}


def slow_reads(job: Job) -> Result:
    result = most_threads(job)
    numbers = run_on_disk(job)
    return result | {"max_ms": max(numbers["late"]) / 1e6, "reads": numbers["work"][0]}


def giving_up(job: Job) -> Result:
    """The first run warms the program."""
    run_on_disk(job)
    return {"ms": run_on_disk(job)["lap"][0] / 1e6}


METHODS: dict[str, Callable[[Job], Result]] = {
    method.__name__: method
    for method in (laps, once, lateness, load, listener, idle_server, contention, memory,
                   kept, scaling, speedup, http, mixed, reads, appends, slow_reads, giving_up)
}


def measure(job: Job) -> Result:
    # Lets the kernel finish with the boot or the last job: sockets linger for a minute. An idle
    # --icount guest skips the time.
    if not job.small:
        time.sleep(70 if job.counted else 0.5)
    try:
        return METHODS[job.row.method](job)
    except subprocess.SubprocessError as error:
        return {"error": str(error)}


def on_their_disks(jobs: list[Job]) -> Iterator[Job]:
    """Consecutive jobs with the same latency share a disk, since making a disk takes long."""
    for latency, neighbours in groupby(jobs, lambda job: job.row.disk_ms):
        with disk.mounted(latency, megabytes=1 if jobs[0].small else 64):
            yield from neighbours


def main(arguments: list[str]) -> int:
    small = arguments[0] == "--small"
    mode, *names = arguments[small:]
    rows = {row.name: row.shrunk() if small else row for row in ROWS}
    pairs = [name.split(":") for name in names]
    failed = False
    if mode == "host":
        # The guests that count kloom's entries have one CPU too.
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    # The programs are copied, since a page fault on one of the host's files would idle the guest,
    # and an --icount clock would then leap.
    with tempfile.TemporaryDirectory() as programs:
        for program in {*HELPERS, *(rows[row].program_of(runtime) for row, runtime in pairs)}:
            shutil.copy(BUILT / program, programs)
        jobs = [Job(rows[row], runtime, mode, small, Path(programs)) for row, runtime in pairs]
        for job in on_their_disks(jobs):
            result = measure(job)
            failed |= "error" in result
            if mode == "wall" and machine.is_kvm_guest():
                result["guest"] = machine.describe()
            where = {"mode": mode, "kernel": os.uname().release, "row": job.row.name,
                     "runtime": job.runtime}
            print(json.dumps(where | result), flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
