"""A small news site over the store's articles. All its lists come from the script."""

import zlib
from importlib.resources import files
from typing import Annotated

import jinja2
from fastapi import FastAPI, HTTPException, Query, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from serve.http.messages import ID
from serve.store import articles
from serve.store.database import Database

DEMO = "/demo"
Id = Annotated[str, Query(max_length=1000, pattern=ID)]
PICTURE = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 160 90">
<rect width="160" height="90" fill="hsl({hue} 35% 78%)"/>
<circle cx="{x}" cy="{y}" r="22" fill="hsl({hue} 50% 92%)"/>
<path d="M0 90V70L{y} 45L{x} 75L160 {y}V90Z" fill="hsl({hue} 30% 48%)"/></svg>"""


def add_demo_site(app: FastAPI, database: Database) -> None:
    page = jinja2.Template(
        files("serve.site").joinpath("demo.html").read_text("utf-8"), autoescape=True
    )

    @app.get(DEMO)
    async def start() -> Response:
        return RedirectResponse("demo/")

    @app.get(f"{DEMO}/")
    async def front_page() -> Response:
        return HTMLResponse(page.render())

    @app.get(f"{DEMO}/article")
    def article_page(id: Id) -> Response:
        rows = [row for row in articles.get(database, [id]) if not row.deleted]
        if not rows or articles.is_embargoed(rows[0].published):
            raise HTTPException(404, "There is no such article.")
        return HTMLResponse(page.render(article=articles.described(rows[0])))

    @app.get(f"{DEMO}/image")
    async def picture(id: Id) -> Response:
        lot = zlib.crc32(id.encode())
        drawn = PICTURE.format(hue=lot % 360, x=70 + (lot >> 9) % 70, y=15 + (lot >> 18) % 40)
        return Response(drawn, 200, {"Cache-Control": "max-age=3600"}, "image/svg+xml")
