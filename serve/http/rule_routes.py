"""The routes for editors' rules."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Path, Response

from newsbase.io.times import zone
from newsrec.data.records import parsed, to_datetime
from newsrec.recommend.rules import Rule
from serve.engines.rec import RecEngine
from serve.http import messages as m
from serve.http import results
from serve.http.answers import answer
from serve.slot import Slot
from serve.store import articles, rules
from serve.store.database import Unavailable

Name = Annotated[str, Path(max_length=200, pattern=m.TEXT)]


def add_rule_routes(app: FastAPI, slot: Slot[RecEngine]) -> None:
    database, timezone = slot.database, zone(slot.settings.timezone)

    def catch_up() -> None:
        """Let this replica's next list follow a change. If it cannot, it will by itself soon."""
        with suppress(Unavailable):
            slot.engine.mirror.follow_rules()

    def in_utc(time: datetime | None, name: str) -> datetime | None:
        return time and to_datetime(m.time_of(time, timezone, f"Rule '{name}'", may_be_future=True))

    def described(name: str, rule: Rule) -> dict[str, Any]:
        return {"name": name} | rule.model_dump(by_alias=True, exclude_defaults=True)

    @app.get("/rules", response_model=results.Rules)
    def get_rules() -> Response:
        """All rules, whether or not they are in force now."""
        return answer({"rules": [described(*each) for each in rules.everything(database).items()]})

    @app.put("/rules/{name}", response_model=results.StoredRule)
    def put_rule(name: Name, request: m.PostedRule) -> Response:
        """Add or replace a rule. It reaches every replica within two seconds."""
        ids = request.articles and m.cleaned(request.articles, slot.settings)
        period = {"start": in_utc(request.start, name), "until": in_utc(request.until, name)}
        (rule,) = parsed(Rule, [request.model_dump() | period | {"articles": ids}])
        rules.put(database, name, rule)
        catch_up()
        stored = {row.id for row in articles.get(database, ids or ()) if not row.deleted}
        return answer(
            described(name, rule) | {"unknown": [e for e in ids or () if e not in stored]}
        )

    @app.delete("/rules/{name}", responses={404: {"description": "No such rule"}})
    def delete_rule(name: Name) -> results.Deleted:
        if not rules.delete(database, name):
            raise HTTPException(404, "There is no such rule.")
        catch_up()
        return results.Deleted(deleted=name)
