# SPDX-License-Identifier: GPL-2.0-only
"""Measures the threaded programs of programs/, in the guest."""

import os
import re
import subprocess
import time
from pathlib import Path

from guest import BUILT, PORT, Figures, Program, numbers


def free_bytes() -> int:
    """Includes the pages that each CPU keeps at hand, which the kernel does not count as free."""
    zones = Path("/proc/zoneinfo").read_text()
    pages = re.findall(r"^ +(?:pages free|count:) +(\d+)$", zones, re.MULTILINE)
    return sum(map(int, pages)) * os.sysconf("SC_PAGESIZE")


def echo(command: list[str | Path], connections: int, rounds: int, counted: bool,
         tasks: bool) -> Figures:
    server = Program(tasks, *command, str(PORT), str(connections), watched=not counted)
    server.wait_until()
    figures: Figures = {}
    free = []
    with subprocess.Popen([BUILT / "echo_client", str(PORT), str(connections), str(rounds)],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as client:
        assert client.stdin and client.stdout
        for line in client.stdout:
            figures |= numbers(line)
            server.count_threads()
            figures["serving"] = server.threads
            if counted:
                # The kernel frees some memory a little later.
                time.sleep(1)
            free.append(free_bytes())
            print(file=client.stdin, flush=True)
    server.check(client.returncode == 0, "the client failed")
    return figures | server.finish() | {"bytes": (free[0] - free[-1]) / (connections - 1)}


def costs(job: str, tasks: bool) -> Figures:
    program = Program(tasks, BUILT / "costs", job, watched=False, stdout=subprocess.PIPE)
    output, _ = program.process.communicate()
    program.finish()
    return numbers(output.decode())


def growth(job: str, tasks: bool) -> Figures:
    figures = costs(job, tasks)
    return figures | {"growth": round(100 * float(figures["many"]) / float(figures["one"]))}


def bystander(tasks: bool) -> Figures:
    """The process that is measured is never under `kloom run`."""
    alone = float(costs("call", False)["call"])
    other = Program(tasks, BUILT / "costs", "linger", watched=False, stdout=subprocess.PIPE)
    other.check(other.process.stdout and other.process.stdout.readline(), "it made no pthread")
    beside = float(costs("call", False)["call"])
    other.process.kill()
    other.process.wait()
    return {"call": beside, "extra": beside - alone}


def sleepers(count: int, tasks: bool) -> Figures:
    # glibc makes two mappings for each stack.
    Path("/proc/sys/vm/max_map_count").write_text(str(3 * count))
    return pthreads("sleep", count, tasks)


def pthreads(job: str, count: int, tasks: bool) -> Figures:
    program = Program(tasks, BUILT / "pthreads", job, str(count), watched=job == "sleep",
                      stdout=subprocess.PIPE)
    output, _ = program.process.communicate()
    return program.finish() | numbers(output.decode())
