"""The application at /: the console, and what a site's pages load."""

from importlib.resources import files
from pathlib import PurePath

from fastapi import FastAPI, HTTPException, Response

from serve.access import Access
from serve.http.application import Api
from serve.site.demo import DEMO, add_demo_site
from serve.site.script import SCRIPT, add_script
from serve.store.database import Database

TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}


def console_api(access: Access, demo: Database | None = None) -> FastAPI:
    """Return the console and the script for sites, and the demo site if it is given a store."""
    app = Api(access, for_anyone=("/console/", SCRIPT, *([DEMO] if demo else [])))
    pages = {each.name: each.read_bytes() for each in (files("serve.console") / "pages").iterdir()}

    @app.get("/console/{name}")
    async def page(name: str) -> Response:
        if name not in pages:
            raise HTTPException(404)
        return Response(pages[name], 200, HEADERS, TYPES[PurePath(name).suffix])

    @app.get("/")
    async def console() -> Response:
        return await page("index.html")

    add_script(app)
    if demo:
        add_demo_site(app, demo)
    return app
