# SPDX-License-Identifier: GPL-2.0-only
"""echo.py PORT CONNECTIONS: echo.c with Python's threading."""

import socket
import sys
import threading

HALF = 32
own = threading.local()


def serve(connection: socket.socket) -> None:
    own.previous = bytes(HALF)
    with connection:
        while message := connection.recv(2 * HALF, socket.MSG_WAITALL):
            connection.sendall(message[:HALF] + own.previous)
            own.previous = message[:HALF]


def main() -> None:
    port, count = map(int, sys.argv[1:])
    threads = []
    with socket.create_server(("127.0.0.1", port)) as listener:
        for _ in range(count):
            threads.append(threading.Thread(target=serve, args=(listener.accept()[0],)))
            threads[-1].start()
    for thread in threads:
        thread.join()


if __name__ == "__main__":
    main()
