"""A SOCKS5 proxy on loopback that relays every connection to one mock index."""

import contextlib
import select
import socket
from socketserver import BaseRequestHandler, ThreadingTCPServer


class SocksProxy(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target_address):
        super().__init__(("127.0.0.1", 0), SocksHandler)
        self.url = f"socks5://127.0.0.1:{self.server_address[1]}"
        self.target_address, self.connection_count = target_address, 0


class SocksHandler(BaseRequestHandler):
    def handle(self):
        client = self.request
        _, method_count = client.recv(2, socket.MSG_WAITALL)
        client.recv(method_count, socket.MSG_WAITALL)
        client.sendall(b"\x05\x00")  # No authentication.
        client.recv(10, socket.MSG_WAITALL)  # CONNECT, with an IPv4 address and a port.
        client.sendall(b"\x05\x00\x00\x01" + bytes(6))
        self.server.connection_count += 1
        with (
            socket.create_connection(self.server.target_address) as target,
            contextlib.suppress(ConnectionError),
        ):
            peers = {client: target, target: client}
            while data := (source := select.select(peers, [], [])[0][0]).recv(65536):
                peers[source].sendall(data)
