"""Asking a running server to change its model."""

import os
import time
from typing import Any

import requests

from newsbase.errors import InputError
from serve.settings import API_KEY

AGREEING = 30
"""This many answers in a row from the new version mean that the replicas have it."""
PATIENCE = 300


class Client:
    def __init__(self, url: str) -> None:
        self.url, self.session = url.rstrip("/"), requests.Session()
        self.session.trust_env = False  # neither a proxy nor .netrc may take over the key
        if key := os.environ.get(API_KEY):
            self.session.headers["Authorization"] = f"Bearer {key}"

    def _request(self, method: str, path: str, body: Any = None) -> requests.Response:
        try:
            return self.session.request(method, f"{self.url}/{path}", json=body, timeout=(5, 3600))
        except requests.RequestException:
            raise InputError(f"No server answers at {self.url}. Name it with --url.") from None

    def last_deployed(self) -> str:
        """Return the kind of model that changed last."""
        answers = {kind: self._request("GET", f"{kind}/rollback") for kind in ("rec", "keywords")}
        changes = {kind: answer.json() for kind, answer in answers.items() if answer.ok}
        return max(changes, key=changes.__getitem__, default="rec")

    def change(self, kind: str, model: str | None) -> dict[str, Any]:
        """Deploy a model, or with None roll back, and wait for the replicas."""
        route, body = ("rollback", None) if model is None else ("deploy", {"model": model})
        response = self._request("POST", f"{kind}/{route}", body)
        if response.status_code == 422:
            raise InputError(
                f"{response.json()['detail'][0]['msg']} The running model still serves."
            )
        if not response.ok:
            causes = {401: f"wants its API key in {API_KEY}", 404: f"runs no {kind} application"}
            cause = causes.get(
                response.status_code, f"answered {response.status_code}: {response.text[:200]}"
            )
            raise InputError(f"The server at {self.url} {cause}.")
        version, agreeing, deadline = response.json()["model"], 0, time.monotonic() + PATIENCE
        while agreeing < AGREEING:
            if time.monotonic() > deadline:
                raise InputError(f"Some replicas still do not serve {version}. See Serve's logs.")
            health = self._request("GET", f"{kind}/health")
            agreeing = agreeing + 1 if health.ok and health.json()["model"] == version else 0
            time.sleep(0.02 if agreeing else 0.2)
        return {"kind": kind, "version": version}
