"""Asking a running server to change its model."""

import os
import time
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import requests

from newsbase.errors import InputError
from serve import local_token
from serve.settings import API_KEY, is_loopback

AGREEING = 30
"""This many answers in a row from the new version mean that the replicas have it."""
PATIENCE = 300
GAVE_UP = (502, 504, 524)
"""What a proxy answers when the server takes too long."""
MOST_TRIES = 30
CA_FILES = ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE")


def _versions(answer: dict[str, Any]) -> dict[str, Any]:
    challenger = answer.get("challenger")
    return {"version": answer["model"]} | ({"challenger": challenger} if challenger else {})


class Client:
    def __init__(self, url: str) -> None:
        self.url, self.session = url.rstrip("/"), requests.Session()
        self.session.trust_env = False  # neither a proxy nor .netrc may take over the key
        self.session.verify = next(filter(None, map(os.environ.get, CA_FILES)), True)
        if key := os.environ.get(API_KEY):
            self.session.headers["Authorization"] = f"Bearer {key}"

    def _request(self, method: str, path: str, body: Any = None) -> requests.Response:
        try:
            response = self.session.request(
                method, f"{self.url}/{path}", json=body, timeout=(5, 3600), allow_redirects=False
            )
        except requests.exceptions.SSLError as error:
            cause = getattr(error.args[0], "reason", error)
            raise InputError(
                f"TLS with {self.url} failed: {cause}. If a private CA signed its certificate, "
                f"name the CA's file in {CA_FILES[0]}."
            ) from None
        except requests.RequestException:
            raise InputError(f"No server answers at {self.url}. Name it with --url.") from None
        except OSError as error:  # the file of the CA is missing
            raise InputError(str(error)) from None
        if response.is_redirect:
            target = response.headers["Location"].removesuffix(f"/{path}")
            raise InputError(f"{self.url} redirects to {target}. Give that with --url.")
        return response

    def _json(self, response: requests.Response, kind: str) -> Any:
        """Return a good answer's content, or else raise with its cause."""
        try:
            content = response.json()
            if response.status_code == 422:
                raise InputError(f"{content['detail'][0]['msg']} The running model still serves.")
            if response.ok:
                return content
        except requests.JSONDecodeError:
            pass
        causes = {401: f"wants its API key in {API_KEY}", 404: f"runs no {kind} application"}
        other = f"answered {response.status_code}: {response.text[:300]}"
        raise InputError(f"The server at {self.url} {causes.get(response.status_code, other)}.")

    def _take_local_token(self, response: requests.Response) -> bool:
        """Read the file that a server without a key asks for, and return whether there is one."""
        file = Path(unquote(response.headers.get(local_token.FILE_HEADER, "")))
        is_local = is_loopback(urlsplit(self.url).hostname) and file.name == local_token.FILE_NAME
        if (
            not (is_local and os.access(file, os.R_OK))
            or local_token.HEADER in self.session.headers
        ):
            return False
        self.session.headers[local_token.HEADER] = file.read_text()
        return True

    def _post(self, path: str, body: Any) -> requests.Response:
        """Ask again when a proxy gives up. The server goes on, and does the work only once."""
        for _ in range(MOST_TRIES):
            response = self._request("POST", path, body)
            if response.status_code in GAVE_UP:
                time.sleep(1)
            elif not self._take_local_token(response):
                break
        return response

    def last_deployed(self) -> str:
        """Return the kind of model that changed last."""
        answers = {kind: self._request("GET", f"{kind}/rollback") for kind in ("rec", "keywords")}
        changes = {kind: self._json(each, kind) for kind, each in answers.items() if each.ok}
        return max(changes, key=changes.__getitem__, default="rec")

    def serving(self, kind: str) -> str:
        """Return the version that serves, having checked that the key allows a deployment."""
        self._json(self._request("GET", f"{kind}/rollback"), kind)
        return self._json(self._request("GET", f"{kind}/health"), kind)["model"]

    def deploy(self, kind: str, model: str, **options: Any) -> dict[str, Any]:
        return self._change(kind, "deploy", {"model": model, **options})

    def promote(self) -> dict[str, Any]:
        return self._change("rec", "promote", None)

    def roll_back(self, kind: str) -> dict[str, Any]:
        last = self._json(self._request("GET", f"{kind}/rollback"), kind)
        return self._change(kind, "rollback", {"undo": last})

    def _change(self, kind: str, route: str, body: Any) -> dict[str, Any]:
        """Ask for a change, and wait until the replicas have it."""
        wanted, agreeing = _versions(self._json(self._post(f"{kind}/{route}", body), kind)), 0
        deadline = time.monotonic() + PATIENCE
        while agreeing < AGREEING:
            if time.monotonic() > deadline:
                raise InputError("Some replicas still serve the earlier model. See Serve's logs.")
            health = self._request("GET", f"{kind}/health")
            agreeing = agreeing + 1 if health.ok and _versions(health.json()) == wanted else 0
            time.sleep(0.02 if agreeing else 0.2)
        return {"kind": kind} | wanted
