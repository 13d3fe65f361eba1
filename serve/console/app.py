"""The page at /."""

import base64
import hashlib
import re
from importlib.resources import files

from fastapi import FastAPI
from fastapi.responses import HTMLResponse

from serve.access import Access
from serve.http.application import Api
from serve.site.demo import DEMO, add_demo_site
from serve.site.script import SCRIPT, add_script
from serve.store.database import Database


def console_api(access: Access, demo: Database | None = None) -> FastAPI:
    """Return the console and the script for sites, and the demo site if it is given a store."""
    app = Api(access, for_anyone=(SCRIPT, *([DEMO] if demo else [])), openapi_url=None)
    add_script(app)
    if demo:
        add_demo_site(app, demo)
    page = files("serve.console").joinpath("console.html").read_text("utf-8")
    (script,) = re.findall(r"<script>(.*?)</script>", page, re.DOTALL)
    ours = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{ours}'; style-src 'unsafe-inline'; "
        "connect-src 'self'; img-src data:; frame-ancestors 'none'"
    )

    @app.get("/")
    async def console() -> HTMLResponse:
        return HTMLResponse(page, headers={"Content-Security-Policy": policy})

    return app
