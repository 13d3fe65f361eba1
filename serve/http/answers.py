"""JSON answers, and the one that each kind of error gets."""

from collections.abc import Sequence
from typing import Any

import msgspec
from fastapi import Response
from fastapi.exceptions import RequestValidationError

from newsbase.errors import InputError
from newsrec.recommend.edition import UnknownArticle
from serve.access import Forbidden
from serve.http.batcher import Overloaded
from serve.store.database import Unavailable

EXPECTED = (RequestValidationError, InputError, Overloaded, Forbidden)
RETRY = {"Retry-After": "1"}


def answer(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """Return JSON directly, which skips FastAPI's second validation of what we built ourselves."""
    return Response(msgspec.json.encode(content), status, headers, "application/json")


def _problems(problems: Sequence[Any]) -> Response:
    """Return a 422 answer. It leaves out the input, which can be huge or not encodable."""

    def safe(value: object) -> object:
        return value.encode(errors="replace").decode()[:500] if isinstance(value, str) else value

    listed = [
        {"loc": list(map(safe, p["loc"])), "msg": safe(p["msg"]), "type": p["type"]}
        for p in problems[:10]
    ]
    return answer({"detail": listed}, 422)


def refusal(error: Exception) -> Response:
    """Return the answer to one of the EXPECTED errors."""
    if isinstance(error, RequestValidationError):
        return _problems(error.errors())
    if isinstance(error, Forbidden):
        return answer({"detail": str(error)}, 403)
    if isinstance(error, UnknownArticle):
        return answer({"detail": "There is no such article."}, 404)
    if isinstance(error, Overloaded):
        return answer({"detail": "Too many requests are waiting."}, 429, RETRY)
    if isinstance(error, Unavailable):
        return answer({"detail": str(error)}, 503, RETRY)
    return _problems([{"loc": ["body"], "msg": str(error), "type": "value_error"}])
