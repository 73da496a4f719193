# SPDX-License-Identifier: GPL-2.0-only
"""Runs Debian's daemons that start as root and then drop their rights, in the guest."""

import re
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from http.server import HTTPServer, SimpleHTTPRequestHandler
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

# Its source is itself, by a name, since it makes a pthread to look that up.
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
    """With each set of rights that any thread has, in any of its processes."""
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


def apache(tasks: bool) -> Figures:
    server = Program(tasks, BUILT / "apache2-bin/usr/sbin/apache2", "-DFOREGROUND", "-d", HOME,
                     "-f", make_home(APACHE), watched=False)
    server.wait_until()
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


def varnish(tasks: bool) -> Figures:
    make_home()
    origin = HTTPServer(("127.0.0.1", PORT + 1), partial(SimpleHTTPRequestHandler, directory=HOME))
    threading.Thread(target=origin.serve_forever, daemon=True).start()
    # The limits on time are for an emulator.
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
    # With -x it leaves the clock alone.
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
