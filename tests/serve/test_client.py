"""`newsdesk deploy` behind a proxy with TLS."""

import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests

from newsbase.errors import InputError
from pipelines import rec
from serve.settings import API_KEY


@pytest.fixture
def proxy(replica, sqlite, tmp_path, monkeypatch):
    """Its URL and its own certificate. It gives up on every other POST, and redirects /old."""
    server, posts = replica(sqlite, api_key="sesame"), []
    monkeypatch.setenv(API_KEY, "sesame")
    for name in "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE":
        monkeypatch.delenv(name, raising=False)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            url, headers = server.url + self.path, dict(self.headers)
            answer = requests.request(self.command, url, data=body, headers=headers, timeout=60)
            posts.extend([self.path] if self.command == "POST" else [])
            gives_up = self.command == "POST" and len(posts) % 2
            self.send_response(
                301 if "/old" in self.path else 504 if gives_up else answer.status_code
            )
            self.send_header("Location", "https://localhost" + self.path.removeprefix("/old"))
            self.end_headers()
            self.wfile.write(b"<html>" if gives_up else answer.content)

        do_POST = do_GET

    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as front:
        front.socket = context.wrap_socket(front.socket, server_side=True)
        threading.Thread(target=front.serve_forever).start()
        yield f"https://127.0.0.1:{front.server_port}", certificate
        front.shutdown()


def test_deploying_through_a_proxy_works_or_names_the_cause(
    proxy, rec_model, monkeypatch, tmp_path
):
    url, certificate = proxy
    with pytest.raises(InputError, match=r"certificate.*REQUESTS_CA_BUNDLE"):
        rec.deploy(rec_model("popular"), url=url)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
    first = rec.deploy(rec_model("popular"), url=url).version
    rec.deploy(rec_model("tanr"), url=url)
    assert rec.deploy(rollback=True, url=url).version == first
    with pytest.raises(InputError, match=r"redirects to https://localhost\. "):
        rec.deploy(rec_model("popular"), url=f"{url}/old")
