"""Serves the page, and passes /api/ on to the API, so the page need not know the API's port."""

from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PAGE = Path(__file__).with_name("index.html")


class Handler(BaseHTTPRequestHandler):
    def serve(self) -> None:
        if self.path == "/":
            self.send(200, "text/html", PAGE.read_bytes())
        elif self.path.startswith("/api/"):
            self.forward(self.path.removeprefix("/api"))
        else:
            self.send_error(404)

    do_GET = do_POST = serve

    def forward(self, path: str) -> None:
        api = HTTPConnection("api", 8000, timeout=30)
        api.request(self.command, path, self.rfile.read(int(self.headers["Content-Length"] or 0)))
        with api.getresponse() as reply:
            self.send(reply.status, reply.headers["Content-Type"], reply.read())

    def send(self, status: int, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer(("", 8080), Handler).serve_forever()
