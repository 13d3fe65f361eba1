"""A publisher's web server on loopback, and its feeds."""

import json
import threading
import time
import zlib
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.sax.saxutils import escape


def rss(*items):
    """Return a feed of (link, title) pairs."""
    body = "".join(
        f"<item><link>{escape(a)}</link><title>{escape(b)}</title></item>" for a, b in items
    )
    return f'<?xml version="1.0"?><rss version="2.0"><channel>{body}</channel></rss>'


def json_feed(*items):
    return json.dumps({"version": "https://jsonfeed.org/version/1.1", "items": items})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        content = self.server.pages.get(path, 404)
        body = content.encode() if isinstance(content, str) else b""
        tag = f'"{zlib.crc32(body)}"'
        status = 200 if body or callable(content) else content
        status = 304 if body and self.headers["If-None-Match"] == tag else status
        self.server.statuses.append(status)
        self.send_response(status)
        self.send_header("ETag", tag)
        self.send_header(
            "Content-Type", "text/xml" if "feed" in path else "text/html; charset=utf-8"
        )
        self.end_headers()
        with suppress(ConnectionError):
            for part in content() if callable(content) else [body] * (status == 200):
                self.wfile.write(part)

    def log_message(self, *arguments):
        pass


def trickle():
    for _ in range(100):
        time.sleep(0.05)
        yield b" "


@contextmanager
def publisher():
    """Its `pages` map a path to text, to a status, or to a function that yields bytes."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.statuses = {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
