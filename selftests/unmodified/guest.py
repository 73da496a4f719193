# SPDX-License-Identifier: GPL-2.0-only
"""What the rows share in the guest: starting a program on either side, and watching it."""

import hashlib
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

TOP = Path(__file__).resolve().parents[2]
BUILT = TOP / "build/unmodified"
POSTGRESQL = BUILT / "postgresql-15/usr/lib/postgresql/15/bin"
PORT = 7000
NOBODY = 65534
FEW_THREADS = 16
TABLE_SIZE = 10_000
STATS = re.compile(r"^kloom run: (\d+) pthreads, (\d+) as tasks, "
                   r"at most \d+ tasks and (\d+) threads at once$", re.MULTILINE)

Figures = dict[str, float | str]


class Failure(Exception):
    pass


def numbers(output: str) -> Figures:
    """Parses lines that each have a word and a number."""
    return {word: int(number) for word, number in map(str.split, output.splitlines())}


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def threads_of(pid: int) -> int:
    try:
        # The folder has a link for each thread, beside the two links that any folder has.
        return Path(f"/proc/{pid}/task").stat().st_nlink - 2
    except (FileNotFoundError, ProcessLookupError):
        return 0


def is_listening() -> bool:
    return f":{PORT:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()


class Program:
    """The program under test. Its standard error is copied to ours when it has ended.

    Watching the program's threads takes instructions, so rows that count instructions do not watch.
    """

    def __init__(self, tasks: bool, *command: str | Path, watched: bool = True,
                 stdout: IO[bytes] | int | None = None, user: int | None = None) -> None:
        options = ["--stats"] if watched else []
        prefix = [str(TOP / "build/kloom"), "run", *options, "--"] if tasks else []
        self.name = Path(command[0]).name
        self.tasks = tasks
        self.has_stats = tasks and watched
        self.threads = 0
        self.errors = tempfile.TemporaryFile("w+", errors="replace")
        self.process = subprocess.Popen([*prefix, *command], stdin=subprocess.DEVNULL,
                                        stdout=stdout, stderr=self.errors, user=user)
        if watched:
            threading.Thread(target=self.watch, daemon=True).start()

    def count_threads(self) -> None:
        self.threads = max(self.threads, threads_of(self.process.pid))

    def family(self) -> list[int]:
        """Gives the program's process id, and then those of its children."""
        children = subprocess.run(["pgrep", "--parent", str(self.process.pid)],
                                  stdout=subprocess.PIPE, check=False).stdout
        return [self.process.pid, *map(int, children.split())]

    def idle_threads(self) -> int:
        """Counts in all of the program's processes. Tasks get some time to give threads back."""
        give_up = time.monotonic() + (20 if self.tasks else 0)
        while True:
            threads = sum(map(threads_of, self.family()))
            if threads <= FEW_THREADS or time.monotonic() >= give_up:
                return threads
            time.sleep(0.5)

    def watch(self) -> None:
        while self.process.returncode is None:
            self.count_threads()
            time.sleep(0.1)

    def wait_until(self, ready: Callable[[], bool] = is_listening) -> None:
        while not ready():
            if self.process.poll() is not None:
                self.finish()
                raise Failure(f"{self.name} ended before it was ready")
            time.sleep(0.2)

    def check(self, condition: object, complaint: str) -> None:
        """Fails if a client saw something wrong, and shows the errors that may explain it."""
        if not condition:
            self.process.kill()
            self.process.wait()
            self.pass_errors_on()
            raise Failure(f"{complaint}; {self.name} has status {self.process.returncode}")

    def pass_errors_on(self) -> str:
        self.errors.seek(0)
        errors = self.errors.read()
        sys.stderr.write(errors)
        return errors

    def finish(self) -> Figures:
        status = self.process.wait()
        stats = STATS.search(self.pass_errors_on())
        if status:
            raise Failure(f"{self.name} ended with status {status}")
        if not self.has_stats:
            return {"threads": self.threads}
        if not stats:
            raise Failure(f"kloom run printed no statistics for {self.name}")
        pthreads, as_tasks, threads = map(int, stats.groups())
        return {"threads": max(self.threads, threads), "tasks": as_tasks,
                "not_tasks": pthreads - as_tasks}

    def stop(self) -> Figures:
        self.count_threads()
        self.process.terminate()
        return self.finish()
