"""A load balancer on loopback that can lose a reply after the server has sent it, or cut every connection."""

import itertools
import select
import socket
import socketserver
import threading
from collections.abc import Sequence
from contextlib import suppress


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, ports: Sequence[int]) -> None:
        super().__init__(("127.0.0.1", 0), _Relay)
        self.ports = itertools.cycle(ports)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.to_drop = threading.Semaphore(0)
        self.dropped = 0
        self.clients: set[socket.socket] = set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def cut(self) -> None:
        for client in list(self.clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    server: Proxy

    def setup(self) -> None:
        self.server.clients.add(self.request)

    def finish(self) -> None:
        self.server.clients.discard(self.request)

    def handle(self) -> None:
        client = self.request
        with suppress(OSError), socket.create_connection(("127.0.0.1", next(self.server.ports))) as replica:
            for end in (client, replica):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for source in select.select([client, replica], [], [])[0]:
                    if not (data := source.recv(65_536)):
                        return
                    if source is replica and data.startswith(b"HTTP/1.1 2") and self.server.to_drop.acquire(False):
                        self.server.dropped += 1
                        return
                    (client if source is replica else replica).sendall(data)
