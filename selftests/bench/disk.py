# SPDX-License-Identifier: GPL-2.0-only
"""Runs in the guest: ext4 on a disk that is kept in memory, and answers as late as a row asks."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path

from rows import QUICK_DISK_MS

SECTORS = 1 << 21


def run(*command: str) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL,
                   env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "DM_DISABLE_UDEV": "1"})


def table(delay_ms: int) -> str:
    return f"0 {SECTORS} " + (f"delay /dev/nullb0 0 {delay_ms}" if delay_ms else
                              "linear /dev/nullb0 0")


def delay_by(delay_ms: int) -> None:
    run("dmsetup", "reload", "bench", "--table", table(delay_ms))
    run("dmsetup", "resume", "--nolockfs", "bench")


@contextmanager
def mounted(latency_ms: int, megabytes: int) -> Iterator[None]:
    """Changes to a new disk with a file "data" of that size. A latency of 0 asks for no disk."""
    with ExitStack() as undo:
        if latency_ms:
            mount(undo, latency_ms, megabytes)
        yield


def mount(undo: ExitStack, latency_ms: int, megabytes: int) -> None:
    """A quick disk has no dm-delay, which spins through short delays."""
    delay_ms = latency_ms - QUICK_DISK_MS
    device = "/dev/mapper/bench" if delay_ms else "/dev/nullb0"
    run("modprobe", "null_blk", "gb=1", "bs=4096", "memory_backed=1", "irqmode=2",
        f"completion_nsec={QUICK_DISK_MS * 1_000_000}", "hw_queue_depth=1024")
    undo.callback(run, "rmmod", "null_blk")
    Path("/sys/block/nullb0/queue/scheduler").write_text("none")
    if delay_ms:
        run("modprobe", "dm-delay")
        run("dmsetup", "create", "bench", "--table", table(0))
        undo.callback(run, "dmsetup", "remove", "--retry", "bench")
    run("mkfs.ext4", "-q", "-N", "4096", "-J", "size=16", "-E",
        "nodiscard,assume_storage_prezeroed=1", device)
    directory = undo.enter_context(tempfile.TemporaryDirectory())
    run("mount", "-t", "ext4", "-o", "noatime", device, directory)
    undo.callback(run, "umount", directory)
    undo.enter_context(chdir(directory))
    with open("data", "wb") as data:
        data.writelines([bytes(1 << 20)] * megabytes)
    os.sync()
    undo.callback(reset, latency_ms)
    if delay_ms:
        delay_by(delay_ms)
        undo.callback(delay_by, 0)


def reset(latency_ms: int) -> None:
    """Waits for I/O that a program has left in flight, removes the logs, and empties the cache."""
    time.sleep(4 * latency_ms / 1000)
    for log in Path().glob("log-*"):
        log.unlink()
    os.sync()
    with open("data", "rb") as data:
        os.posix_fadvise(data.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
