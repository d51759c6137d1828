"""A proxy like Clash's mixed port: HTTP and SOCKS5 at once. It reaches this machine alone.

It knows each name in `hosts` as a port on loopback, so a request that skips it finds nothing.
On port 443 it ends TLS itself, with a certificate for `*.fake.test`.
"""

import re
import select
import socket
import socketserver
import ssl
import threading
from contextlib import suppress
from urllib.parse import urlsplit

import trustme


class FakeProxy:
    def __init__(self):
        self.hosts, self.asked = {}, []
        """`asked` has the protocol and the host of each connection."""
        self.authority, self.tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.authority.issue_cert("*.fake.test").configure_cert(self.tls)
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Handler)
        self._server.daemon_threads, self._server.proxy = True, self
        self.address = f"127.0.0.1:{self._server.server_address[1]}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def name(self, host, url):
        """The URL of a loopback server, under a name that only this proxy knows."""
        self.hosts[host] = urlsplit(url).port
        return url.replace(urlsplit(url).netloc, host)

    def secure_name(self, label, url):
        return re.sub("^(http|ws)", r"\1s", self.name(f"{label}.fake.test", url))

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError, KeyError):
            is_socks = self.request.recv(1, socket.MSG_PEEK) == b"\x05"
            with self._socks() if is_socks else self._http() as onward:
                if self.port == 443:
                    self.request = self.server.proxy.tls.wrap_socket(self.request, server_side=True)
                other = {self.request: onward, onward: self.request}
                ends = {end.fileno(): end for end in other}
                waiting = select.poll()  # `select.select` fails past 1,024 open files
                for number in ends:
                    waiting.register(number, select.POLLIN)
                while True:
                    for end in (ends[number] for number, _ in waiting.poll()):
                        if not (data := end.recv(65536)):
                            return
                        other[end].sendall(data)

    def _connect(self, protocol, host, port):
        self.port = port
        self.server.proxy.asked.append((protocol, host))
        return socket.create_connection(("127.0.0.1", self.server.proxy.hosts[host]))

    def _socks(self):
        """RFC 1928, without a password. Only a name will do: an address has been looked up."""
        self._take(self._take(2)[1])
        self.request.sendall(b"\x05\x00")
        if self._take(4)[3] != 3:
            raise KeyError("an address")
        host = self._take(self._take(1)[0]).decode()
        onward = self._connect("socks", host, int.from_bytes(self._take(2)))
        self.request.sendall(b"\x05\x00\x00\x01" + bytes(6))
        return onward

    def _http(self):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            head += self._take(1)
        method, target, _ = head.decode().split(" ", 2)
        if method == "CONNECT":
            host, _, port = target.rpartition(":")
            onward = self._connect("http", host, int(port))
            self.request.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            return onward
        url = urlsplit(target)
        onward = self._connect("http", url.hostname, url.port)
        onward.sendall(head.replace(f"http://{url.netloc}".encode(), b"", 1))
        return onward

    def _take(self, count):
        data = self.request.recv(count, socket.MSG_WAITALL)
        if len(data) < count:
            raise ConnectionError
        return data
