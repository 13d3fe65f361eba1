import socket
import threading

import requests
import uvicorn
from fastapi import FastAPI

from serve import bootstrap, local_token
from serve.access import Access
from serve.console.app import console_api
from serve.engines import ENGINES
from serve.http.keyword_api import keyword_api
from serve.http.rec_api import rec_api
from serve.settings import ServeSettings
from serve.slot import Slot
from serve.store.database import Database
from tests.support import eventually


class Replica:
    """The three applications on a real port, without Ray."""

    def __init__(self, store, models, access, settings, demo=False):
        app, self.slots, self.database = FastAPI(openapi_url=None), {}, Database(store)
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        access = access or Access()
        self.access = access = Access.of(self.database, [self.url]) if demo else access
        for kind, model in models.items():
            bootstrap.add_model(self.database, kind, model, print)
            self.slots[kind] = Slot(ENGINES[kind], self.database, ServeSettings(**settings))
            api = rec_api if kind == "rec" else keyword_api
            app.mount(f"/{kind}", api(self.slots[kind], access))
        app.mount("/", console_api(access, self.database if demo else None))
        self.server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
        threading.Thread(target=self.server.run, args=[[listener]], daemon=True).start()
        eventually(lambda: self.server.started)

    def call(self, method, path, status=200, **options):
        options.setdefault("headers", {local_token.HEADER: local_token.token_file().read_text()})
        response = requests.request(method, self.url + path, timeout=60, **options)
        assert response.status_code == status, response.text
        return response.json()

    def post(self, path, status=200, **body):
        return self.call("POST", path, status, json=body)

    def recommended(self, **body):
        return [item["id"] for item in self.post("/rec/recommend", **{"k": 100} | body)["items"]]

    def close(self):
        self.server.should_exit = True
        for slot in self.slots.values():
            slot.close()
