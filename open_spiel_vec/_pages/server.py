"""Serves one page and its requests, to this machine's browser alone."""

import contextlib
import json
import queue
import socketserver
import sys
import threading
from collections.abc import Callable, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any

from open_spiel_vec import UsageError

_MOST_BYTES = 1000


class _Handler(BaseHTTPRequestHandler):
    server: "Server"
    timeout = 30

    def _is_ours(self) -> bool:
        """Another site can send a browser here, or give its own name our address."""
        host = self.headers.get("Host")
        is_ours = (
            host in self.server.hosts
            and self.headers.get("Origin") in (None, f"http://{host}")
            and self.headers.get("Sec-Fetch-Site") in (None, "none", "same-origin")
        )
        if not is_ours:
            self.send_error(HTTPStatus.FORBIDDEN, explain="Paste the address into the address bar")
        return is_ours

    def _send(self, kind: str, text: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body := text.encode())))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Frame-Options", "DENY")
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        if not self._is_ours():
            return
        if self.path.partition("?")[0] != "/":
            return self.send_error(HTTPStatus.NOT_FOUND)
        self._send("text/html", self.server.page)

    def do_POST(self) -> None:
        if not self._is_ours():
            return
        details = None
        with contextlib.suppress(ValueError, RecursionError):
            if 0 < (length := int(self.headers.get("Content-Length", ""))) <= _MOST_BYTES:
                details = json.loads(self.rfile.read(length))
        # No form can send JSON's type, and no script of another site may.
        if not isinstance(details, dict) or self.headers.get_content_type() != "application/json":
            return self.send_error(HTTPStatus.BAD_REQUEST, explain="Send a small JSON object")
        reply: queue.SimpleQueue[object] = queue.SimpleQueue()
        self.server.requests.put((self.path[1:], details, reply))
        self._send("application/json", json.dumps(reply.get()))

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # There it would share a port that is in use.

    def __init__(self, page: str, port: int) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise UsageError(f"cannot listen on port {port}: {error}") from None
        self.page, suffix = page, f":{self.server_address[1]}" * (port != 80)
        self.hosts = [f"127.0.0.1{suffix}", f"localhost{suffix}"]
        self.address = f"http://{self.hosts[0]}/"
        self.requests: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # A reload hangs up on its request.
            super().handle_error(request, client_address)

    def answer_with(self, answer: Callable[[str, Mapping[str, Any]], object]) -> None:
        """Until it is interrupted. This thread does the work, so Ctrl-C also stops a search."""
        threading.Thread(target=self.serve_forever, args=[0.1], daemon=True).start()
        try:
            while True:
                try:  # On Windows, Ctrl-C ends no wait that has no time-out.
                    deed, details, reply = self.requests.get(timeout=0.5)
                except queue.Empty:
                    continue
                reply.put(answer(deed, details))
        finally:
            self.shutdown()
