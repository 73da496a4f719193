# SPDX-License-Identifier: GPL-2.0-only
"""Measures Debian's programs, in the guest."""

import re
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from guest import (BUILT, NOBODY, PORT, POSTGRESQL, TABLE_SIZE, Failure, Figures, Program,
                   digest, numbers)

DATA = Path("/dev/shm/data")
COMPRESS_RUNS = 7


def compress_once(command: str, tasks: bool) -> Figures:
    text = (BUILT / "text").read_bytes()
    with tempfile.NamedTemporaryFile() as packed:
        start = time.monotonic()
        figures = Program(tasks, *command.split(), "-c", BUILT / "text", stdout=packed).finish()
        figures["milliseconds"] = round(1000 * (time.monotonic() - start))
        data = Path(packed.name).read_bytes()
    if subprocess.check_output([command.split()[0], "-dc"], input=data) != text:
        raise Failure("the output does not unpack to the input")
    return figures | {"result": digest(data)}


def compress(command: str, tasks: bool) -> Figures:
    """Gives the median run, since single runs vary widely and the first fetches the program."""
    runs = [compress_once(command, tasks) for _ in range(COMPRESS_RUNS)]
    if len({run["result"] for run in runs}) != 1:
        raise Failure("the output differs between runs")
    return sorted(runs, key=lambda run: run["milliseconds"])[len(runs) // 2]


def memcached(tasks: bool) -> Figures:
    server = Program(tasks, BUILT / "memcached/usr/bin/memcached", "--user=root", "--threads=4",
                     "--listen=127.0.0.1", f"--port={PORT}")
    server.wait_until()
    clients = [socket.create_connection(("127.0.0.1", PORT)).makefile("rwb") for _ in range(100)]
    replies = []
    start = time.monotonic()
    for turn in range(10):
        # All clients send at once, so that the workers contend for the counter.
        for number, client in enumerate(clients):
            value = b"%d of %d;" % (turn, number) * (1 + 5 * turn)
            client.write(b"add total 0 0 1 noreply\r\n0\r\nincr total 1 noreply\r\n"
                         b"set %d 0 0 %d noreply\r\n%b\r\nget %d\r\n"
                         % (number, len(value), value, number))
            client.flush()
        replies += [client.readline() for client in clients for _ in range(3)]
    milliseconds = round(1000 * (time.monotonic() - start))
    clients[0].write(b"incr total 0\r\n")
    clients[0].flush()
    server.check(clients[0].readline() == b"1000\r\n", "the counter is wrong")
    return server.stop() | {"result": digest(b"".join(replies)), "milliseconds": milliseconds}


def unpack(archive: str) -> None:
    subprocess.run(["tar", "-xf", BUILT / archive, "-C", DATA.parent], check=True)


def ask_mariadb(query: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["mariadb", "--no-defaults", "--host=127.0.0.1", f"--port={PORT}",
                           "--skip-column-names", "--execute", query, "sbtest"],
                          stdout=subprocess.PIPE, text=True, check=False)


def mariadb(tasks: bool) -> Figures:
    unpack("mariadb.tar")
    server = Program(tasks, "/usr/sbin/mariadbd", "--no-defaults", "--user=root",
                     f"--datadir={DATA}", f"--socket={DATA}/socket", "--bind-address=127.0.0.1",
                     f"--port={PORT}", "--skip-grant-tables", "--skip-name-resolve",
                     "--max-connections=600", "--back-log=600", "--connect-timeout=600",
                     "--innodb-log-file-size=16M")
    server.wait_until()
    server.check(ask_mariadb("DO 1").returncode == 0, "it does not answer")
    bench = subprocess.run(["sysbench", "oltp_read_write", "--mysql-host=127.0.0.1",
                            f"--mysql-port={PORT}", f"--table-size={TABLE_SIZE}", "--threads=500",
                            "--events=1000", "--time=0", "--rand-type=uniform", "--range-size=10",
                            "--db-ps-mode=disable", "run"],
                           stdout=subprocess.PIPE, text=True, check=False)
    print(bench.stdout)
    report = re.search(r"transactions: +(\d+) +\(([\d.]+) per sec", bench.stdout)
    server.check(bench.returncode == 0 and report, "sysbench failed")
    assert report
    after = ask_mariadb("SELECT COUNT(*), SUM(id) FROM sbtest1; CHECK TABLE sbtest1").stdout
    print(after)
    server.check(after.endswith("\tOK\n"), "the table is damaged")
    return server.stop() | {"result": digest((report[1] + after).encode()),
                            "per_second": float(report[2])}


def libpq(tasks: bool) -> Figures:
    unpack("postgresql.tar")
    # The server's user may not be able to reach the checkout.
    subprocess.run(["mount", "--bind", POSTGRESQL.parents[3], "/mnt"], check=True)
    subprocess.run(["chown", "-R", str(NOBODY), DATA], check=True)
    server = Program(False, "/mnt/lib/postgresql/15/bin/postgres", "-D", DATA, "-h", "127.0.0.1",
                     "-p", str(PORT), "-k", "", "-F", "-B", "128", watched=False, user=NOBODY)
    status = DATA / "postmaster.pid"
    server.wait_until(lambda: status.exists() and "ready" in status.read_text())
    client = subprocess.run([BUILT / "pq_deadline", f"host=127.0.0.1 port={PORT} user=postgres",
                             "default" if tasks else "shared"],
                            stdout=subprocess.PIPE, text=True, check=False)
    server.check(client.returncode == 0, f"pq_deadline ended with status {client.returncode}")
    return numbers(client.stdout)
