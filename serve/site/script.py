"""The route of the script."""

import gzip
import json
from importlib.resources import files

from fastapi import HTTPException, Request, Response

from serve.http.application import Api

SCRIPT = "/newsdesk.js"
HEADERS = {
    "Cache-Control": "public, max-age=600",
    "Vary": "Accept-Encoding",
    "Access-Control-Allow-Origin": "*",
    "Cross-Origin-Resource-Policy": "cross-origin",
}


def add_script(app: Api) -> None:
    """The script comes with the site key in it, so that a page needs only its address."""
    source = files("serve.site").joinpath("newsdesk.js").read_text("utf-8")
    plain = source.replace('"SITE_KEY"', json.dumps(app.access.site_key)).encode()
    packed = gzip.compress(plain)

    @app.get(SCRIPT)
    async def script(request: Request) -> Response:
        if not app.access.site_key:
            raise HTTPException(404, "This server has no site. Start it with --site ORIGIN.")
        if "gzip" in request.headers.get("accept-encoding", ""):
            return Response(packed, 200, HEADERS | {"Content-Encoding": "gzip"}, "text/javascript")
        return Response(plain, 200, HEADERS, "text/javascript")
