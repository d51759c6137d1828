"""A model hub with one file, which stops halfway until it is released."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler

from fakes.model import _Server


class FakeHub:
    def __init__(self, data):
        self.data, self.released = data, threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        data = self.server.hub.data
        self.send_response(200)
        self.send_header("content-length", str(len(data)))
        self.send_header("etag", f'"{hashlib.sha256(data).hexdigest()}"')
        self.send_header("x-repo-commit", "0" * 40)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        hub = self.server.hub
        self.wfile.write(hub.data[: len(hub.data) // 2])
        hub.released.wait(60)
        self.wfile.write(hub.data[len(hub.data) // 2 :])
