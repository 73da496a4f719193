# SPDX-License-Identifier: GPL-2.0-only
"""Runs Debian's daemons that start as root and then drop their rights, in the guest."""

import gzip
import os
import re
import signal
import socket
import statistics
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import cycle
from pathlib import Path

from guest import BUILT, NOBODY, PORT, Figures, Program, digest

HOME = Path("/tmp/daemon")
CLIENTS = 40
# The larger page does not fit in a socket's buffers.
PAGES = {"small": b"hello\n", "large": bytes(range(251)) * 20_000}

APACHE = f"""
LoadModule mpm_worker_module {BUILT}/apache2-bin/usr/lib/apache2/modules/mod_mpm_worker.so
LoadModule authz_core_module {BUILT}/apache2-bin/usr/lib/apache2/modules/mod_authz_core.so
ServerName localhost
Listen 127.0.0.1:{PORT}
User #{NOBODY}
Group #{NOBODY}
DocumentRoot {HOME}
PidFile {HOME}/pid
ErrorLog {HOME}/errors
KeepAliveTimeout 600
ServerLimit 2
StartServers 1
ThreadLimit 200
ThreadsPerChild 200
MaxRequestWorkers 200
MinSpareThreads 1
"""

# Apache compresses the page "text", and keeps each connection for as long as its client does.
DEFLATING = f"""
LoadModule deflate_module {BUILT}/apache2-bin/usr/lib/apache2/modules/mod_deflate.so
MaxKeepAliveRequests 0
<Files text>
SetOutputFilter DEFLATE
</Files>
"""
TEXT_SIZE = 256 << 10
HEAVY_CLIENTS = 16
LIGHT_CLIENTS = 10

# chronyd's time source is chronyd itself. It is given by name, so that a pthread must look it up.
CHRONY = f"""
server localhost port {PORT}
local stratum 8
allow 127.0.0.1
bindaddress 127.0.0.1
port {PORT}
bindcmdaddress 127.0.0.1
bindcmdaddress /
cmdport {PORT + 1}
pidfile {HOME}/pid
"""


def make_home(configuration: str = "") -> Path:
    HOME.mkdir()
    for name, page in PAGES.items():
        (HOME / name).write_bytes(page)
    (HOME / "configuration").write_text(configuration)
    return HOME / "configuration"


def fetch(client: HTTPConnection, page: str) -> bool:
    client.request("GET", f"/{page}")
    return client.getresponse().read() == PAGES[page]


def browse(server: Program) -> None:
    """All connections are open at once, and each is used twice."""
    clients = [HTTPConnection("127.0.0.1", PORT, timeout=300) for _ in range(CLIENTS)]
    with ThreadPoolExecutor(4) as pool:
        for pages in (["small"] * CLIENTS, ["large"] * 2 + ["small"] * (CLIENTS - 2)):
            server.check(all(pool.map(fetch, clients, pages)), "a page came out wrong")
    for client in clients:
        client.close()


def at_rest(server: Program) -> Figures:
    """Gives the idle server's threads, and a digest of all the credentials that they have."""
    idle = server.idle_threads()
    rights = set()
    for pid in server.family():
        for status in Path(f"/proc/{pid}/task").glob("*/status"):
            try:
                rights.add(" ".join(re.findall(r"^(?:[UG]id|Cap(?:Prm|Eff)|NoNewPrivs|Seccomp):.*",
                                               status.read_text(), re.MULTILINE)))
            except (FileNotFoundError, ProcessLookupError):
                continue
    print(*sorted(rights), sep="\n")
    return {"idle": idle, "rights": digest("\n".join(sorted(rights)).encode())}


def start_apache(tasks: bool, configuration: str) -> Program:
    server = Program(tasks, BUILT / "apache2-bin/usr/sbin/apache2", "-DFOREGROUND", "-d", HOME,
                     "-f", make_home(configuration), watched=False)
    server.wait_until()
    return server


def apache(tasks: bool) -> Figures:
    server = start_apache(tasks, APACHE)
    browse(server)
    # A graceful restart signals the listener, and joins every worker.
    old = set(server.family()[1:])
    server.process.send_signal(signal.SIGUSR1)
    server.wait_until(lambda: not old & set(server.family()))
    browse(server)
    figures = at_rest(server)
    server.stop()
    errors = (HOME / "errors").read_text()
    print(errors)
    return figures | {"complaints": len(re.findall(r":(warn|error|crit|alert|emerg)]|exit signal",
                                                   errors))}


def start_heavy_clients(seconds: int) -> "subprocess.Popen[str]":
    return subprocess.Popen(["wrk", "-t1", f"-c{HEAVY_CLIENTS}", f"-d{seconds}", "--timeout=60",
                             "-H", "Accept-Encoding: gzip", f"http://127.0.0.1:{PORT}/text"],
                            stdout=subprocess.PIPE, text=True)


def time_light_request(server: Program, client: socket.socket) -> float:
    """Gives microseconds. This does without http.client, whose own work would hide the server's."""
    start = time.monotonic_ns()
    client.sendall(b"GET /small HTTP/1.1\r\nHost: localhost\r\n\r\n")
    reply = b""
    while not reply.endswith(PAGES["small"]):
        piece = client.recv(4096)
        server.check(piece, "a light request got no page")
        reply += piece
    return (time.monotonic_ns() - start) / 1000


def apache_latency(tasks: bool) -> Figures:
    """Times light requests, 2 ms apart, while other connections keep Apache compressing."""
    server = start_apache(tasks, APACHE + DEFLATING)
    text = (BUILT / "text").read_bytes()[:TEXT_SIZE]
    (HOME / "text").write_bytes(text)
    probe = HTTPConnection("127.0.0.1", PORT)
    probe.request("GET", "/text", headers={"Accept-Encoding": "gzip"})
    server.check(gzip.decompress(probe.getresponse().read()) == text, "the text came out wrong")
    probe.close()

    # The clients stand for other machines, so the server must not be able to delay them.
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    clients = [socket.create_connection(("127.0.0.1", PORT)) for _ in range(LIGHT_CLIENTS)]
    # A first round fetches all code from the host, since the clock leaps while the guest waits.
    for seconds in (1, 4):
        heavy = start_heavy_clients(seconds)
        waits = []
        for client in cycle(clients):
            time.sleep(0.002)
            if heavy.poll() is not None:
                break
            waits.append(time_light_request(server, client))
        report = heavy.communicate()[0]
    print(report)
    rate = re.search(r"^Requests/sec: +([\d.]+)$", report, re.MULTILINE)
    server.check(rate and not re.search("Socket errors|Non-2xx", report), "heavy requests failed")
    assert rate
    for client in clients:
        client.close()
    server.stop()
    return {"median": round(statistics.median(waits)),
            "p99": round(statistics.quantiles(waits, n=100, method="inclusive")[-1]),
            "light": len(waits), "heavy": float(rate[1])}


def varnish(tasks: bool) -> Figures:
    make_home()
    origin = HTTPServer(("127.0.0.1", PORT + 1), partial(SimpleHTTPRequestHandler, directory=HOME))
    threading.Thread(target=origin.serve_forever, daemon=True).start()
    # The time-outs are long enough for an emulator.
    settings = ("thread_pool_min=100", "timeout_idle=600", "cli_timeout=600", "connect_timeout=600",
                "auto_restart=off")
    server = Program(tasks, BUILT / "varnish/usr/sbin/varnishd", "-F", "-j", "unix,user=nobody",
                     "-n", HOME / "work", "-a", f"127.0.0.1:{PORT}", "-b", f"127.0.0.1:{PORT + 1}",
                     "-T", "none", "-s", "malloc,32m", *(f"-p{each}" for each in settings),
                     watched=False)
    server.wait_until()
    browse(server)
    figures = at_rest(server)
    server.stop()
    server.errors.seek(0)
    return figures | {"complaints": len(re.findall(r"Panic|died|Assert", server.errors.read()))}


def has_resolved_source() -> bool:
    answer = subprocess.run([BUILT / "chrony/usr/bin/chronyc", "-n", "-h", "127.0.0.1", "-p",
                             str(PORT + 1), "sources"], capture_output=True, check=False)
    return b" 127.0.0.1 " in answer.stdout


def chrony(filter_level: int, tasks: bool) -> Figures:
    # With -x, chronyd leaves the clock alone.
    server = Program(tasks, BUILT / "chrony/usr/sbin/chronyd", "-x", "-d", "-4", "-u", "nobody",
                     "-F", str(filter_level), "-f", make_home(CHRONY), watched=False)
    server.wait_until(has_resolved_source)
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(60)
        # A request of NTP's version 4. The second byte of the answer is the stratum.
        client.sendto(b"\x23".ljust(48, b"\1"), ("127.0.0.1", PORT))
        server.check(client.recv(48)[1] == 8, "it gave the wrong stratum")
    figures = at_rest(server)
    server.stop()
    return figures
