# SPDX-License-Identifier: GPL-2.0-only
"""Runs in the guest: measure.py [--small] MODE ROW:RUNTIME... prints a line of JSON for each."""

import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import disk
import machine
import sharing
from rows import (EXCHANGING, EXECUTORS, MODES, OTHER_CALLS, OURS, ROWS, SHARED, SHARING_LOG, Result,
                  Row)

HERE = Path(__file__).resolve().parent
TOP = HERE.parent.parent
BUILT = TOP / "build/bench"
TRACEPOINT = Path("/sys/kernel/tracing/events/raw_syscalls/sys_enter/id")

# A real CPU would be through a lap in a few milliseconds.
LONGER_ON_KVM = 20

Numbers = dict[str, list[int]]


def parse(output: str) -> Numbers:
    numbers: Numbers = defaultdict(list)
    for line in output.splitlines():
        word, number = line.split()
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
        """Under --icount, where figures repeat."""
        return "--icount" in MODES[self.mode]

    @property
    def program(self) -> Path:
        return self.programs / self.row.program_of(self.runtime)

    def command(self, laps: int = 1, tracepoint: int = 0) -> list[str]:
        workload = "exchange" if self.runtime in EXCHANGING else self.row.workload
        kind = ["--shared"] if self.runtime in SHARED else []
        calls = [f"--{self.runtime}"] if self.runtime in OTHER_CALLS else []
        numbers = (self.row.size, self.row.operations, laps, tracepoint)
        return [str(self.program), *kind, *calls, workload, *map(str, numbers)]

    def run(self, laps: int = 1, tracepoint: int = 0) -> Numbers:
        return parse(subprocess.check_output(self.command(laps, tracepoint), text=True))

    @contextmanager
    def started(self) -> Iterator[tuple[int, int]]:
        """Gives the id of the process and the number that it announced, and kills it afterwards."""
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


def laps(job: Job) -> Result:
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


def contention(job: Job) -> Result:
    alone = replace(job, row=replace(job.row, size=1)).run()["lap"][0] / job.row.operations
    together = job.run()["lap"][0] / job.row.operations
    return {"alone": alone, "together": together, "ratio": together / alone}


def shares(job: Job) -> Result:
    work = job.run()["work"]
    return {"least": min(work) / statistics.mean(work), "most": max(work) / statistics.mean(work)}


def free_bytes() -> int:
    return os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGESIZE")


def memory(job: Job) -> Result:
    """What the whole machine lost, so page tables and the kernel's own objects count."""
    before = free_bytes()
    with job.started() as (pid, tasks):
        return {"bytes": (before - free_bytes()) / tasks,
                "mappings": len(Path(f"/proc/{pid}/maps").read_text().splitlines())}


def kept(job: Job) -> Result:
    numbers = job.run()
    return {"peak_mib": numbers["peak"][0] / 1024, "kept_mib": numbers["kept"][0] / 1024,
            "kept_kib_each": numbers["kept"][0] / job.row.size}


def scaling(job: Job) -> Result:
    """The clock counts the instructions of all CPUs. The plugin's log is that of the last run."""
    result: Result = {}
    for executors in EXECUTORS:
        if executors > len(os.sched_getaffinity(0)):
            return result
        numbers = replace(job, row=replace(job.row, size=executors)).run()
        work = numbers["work"]
        if min(work) < max(work) / 2:
            raise subprocess.SubprocessError(f"the executors were not all busy: they did {work}")
        result[f"instructions_{executors}"] = numbers["elapsed"][0] / sum(work)
    log = TOP / SHARING_LOG
    result |= sharing.figures(log.read_text(), sharing.symbols_of(job.program), sum(work))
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


def start_wrk(port: int, path: str, connections: int, seconds: int) -> "subprocess.Popen[str]":
    return subprocess.Popen(
        ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout=60", "-s", HERE / "wrk.lua",
         f"http://127.0.0.1:{port}{path}"], stdout=subprocess.PIPE, text=True)


def await_wrk(wrk: "subprocess.Popen[str]", may_starve: bool = False) -> dict[str, int]:
    output = wrk.communicate()[0]
    if wrk.returncode:
        raise subprocess.CalledProcessError(wrk.returncode, wrk.args)
    summary: dict[str, int] = json.loads(output.splitlines()[-1])
    if summary["errors"] or not (summary["requests"] or may_starve):
        raise subprocess.SubprocessError(f"requests failed:\n{output}")
    # wrk times only what is answered. If that cannot fill the run, the rest waited until its end.
    if summary["requests"] * summary["p99_us"] < summary["duration_us"]:
        summary["median_us"] = summary["p99_us"] = summary["duration_us"]
    return summary


def http(job: Job) -> Result:
    with job.started() as (_, port):
        runs = [await_wrk(start_wrk(port, "/", job.row.size, job.row.operations))
                for _ in range(2 if job.counted or job.small else 6)]
    return costs(job, [1000 * run["duration_us"] / run["requests"] for run in runs[1:]])


def rounds_of_slow_request(job: Job) -> int:
    """For 50 ms. A small run takes next to none, so that it passes however slow the guest is."""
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
    """Linux puts a plus and the queue's name after that of a worker who is busy."""
    count = 0
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/comm", "rb", buffering=0) as name:
            count += b"+kloom_sync" in name.read()
    return count


def most_threads(job: Job, with_workers: bool = False) -> Result:
    """Looking costs time, so it has a run of its own. That comes first, and warms the program."""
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
    """The program looks for itself, since its exec and its exit wait for the host's files."""
    before, after = run_on_disk(job)["busy"]
    return after - before


def reads(job: Job) -> Result:
    """What a longer run adds to a shorter one, which leaves out making and ending the tasks."""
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
    for method in (laps, once, lateness, load, listener, contention, shares, memory, kept, scaling,
                   speedup, http, mixed, reads, appends, slow_reads, giving_up)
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
    """Neighbours share a disk, since one takes long to make."""
    for latency, neighbours in groupby(jobs, lambda job: job.row.disk_ms):
        with disk.mounted(latency, megabytes=1 if jobs[0].small else 64):
            yield from neighbours


def main(arguments: list[str]) -> int:
    small = arguments[0] == "--small"
    mode, *names = arguments[small:]
    rows = {row.name: row.shrunk() if small else row for row in ROWS}
    pairs = [name.split(":") for name in names]
    failed = False
    # A page fault on a shared file would idle the guest, and make an --icount clock leap.
    with tempfile.TemporaryDirectory() as programs:
        for program in {"threads"} | {rows[row].program_of(runtime) for row, runtime in pairs}:
            shutil.copy(BUILT / program, programs)
        jobs = [Job(rows[row], runtime, mode, small, Path(programs)) for row, runtime in pairs]
        for job in on_their_disks(jobs):
            result = measure(job)
            failed |= "error" in result
            if mode == "wall" and machine.is_kvm_guest():
                result["hardware"] = {"guest": machine.describe()}
            where = {"mode": mode, "kernel": os.uname().release, "row": job.row.name,
                     "runtime": job.runtime}
            print(json.dumps(where | result), flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
