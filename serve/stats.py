"""Click rates from the store's sums, and an experiment's verdict in words."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from newsbase.io.times import HOUR
from newsrec.data.records import to_datetime
from newsrec.evaluation.ab_test import LEAST_CLICKS, LEAST_READERS, Comparison, Totals, compare
from serve.store.database import Database
from serve.store.experiments import ARMS, Experiment
from serve.store.tables import SUMS, hours, trials

GROUPINGS = ("hour", "model", "placement")
MOST_ROWS = 20_000


def _figures(totals: Totals) -> dict[str, Any]:
    return {"exposures": totals.exposures, "clicks": totals.clicks, "click_rate": totals.rate}


def rows(database: Database, since: int, until: int, by: Sequence[str]) -> list[dict[str, Any]]:
    """Return the newest and then the busiest groups of the hours that touch a period."""
    keys = [hours.c[name] for name in by]
    sums = [
        sa.func.coalesce(sa.func.sum(hours.c[n]), 0).cast(sa.BigInteger) for n in (*SUMS, "views")
    ]
    query = sa.select(*keys, *sums).where(hours.c.hour > since - HOUR, hours.c.hour < until)
    order = [hours.c.hour.desc()] if "hour" in by else []
    found = []
    for row in database.rows(
        query.group_by(*keys).order_by(*order, sums[0].desc()).limit(MOST_ROWS)
    ):
        named = {name: value or None for name, value in zip(by, row, strict=False)}
        named |= {"hour": to_datetime(row.hour)} if "hour" in by else {}
        totals = Totals(*row[len(by) : -1])
        more = {"lists": totals.units, "interval": totals.interval(), "page_views": row[-1]}
        found.append(named | _figures(totals) | more)
    return found


def _in_words(found: Comparison, control: Totals, challenger: Totals, share: float) -> str:
    if found.verdict == "invalid":
        actual = challenger.units / (control.units + challenger.units)
        return (
            f"The challenger has {actual:.1%} of the readers, and should have {share:.1%}. One "
            "arm's lists or events are being lost or cached, so no difference can be trusted."
        )
    if not (found.interval and found.difference is not None):
        return (
            f"Too early to say: each arm needs {LEAST_READERS} readers and {LEAST_CLICKS} clicks."
        )
    is_open = found.verdict == "undecided"
    start = "There is no winner yet" if is_open else f"The challenger is {found.verdict}"
    if not control.rate:
        return f"{start}: the serving model has had no click."
    change, low, high = (each / control.rate for each in (found.difference, *found.interval))
    way = "lower" if change < 0 else "higher"
    return (
        f"{start}. The challenger's click rate is {abs(change):.1%} {way} so far, and "
        f"the true difference is between {low:+.1%} and {high:+.1%}."
    )


def report(database: Database, experiment: Experiment) -> dict[str, Any]:
    """Return an experiment with its arms' figures, their difference and the verdict."""
    query = sa.select(trials).where(
        trials.c.trial.between(experiment.trial(0), experiment.trial(1))
    )
    stored = {row.trial % 2: row[1:] for row in database.rows(query)}
    sums = [stored.get(arm, (0,) * 7) for arm in (0, 1)]
    control, challenger = arms = [Totals(*own[:-1]) for own in sums]
    found, versions = compare(control, challenger, experiment.share), experiment[1:3]
    return {
        "id": experiment.seq,
        "share": experiment.share,
        "started": to_datetime(experiment.started),
        "ended": experiment.ended and to_datetime(experiment.ended),
        "outcome": experiment.outcome,
        **{
            name: {"model": version, "readers": arm.units, "lists": own[-1], **_figures(arm)}
            for name, version, arm, own in zip(ARMS, versions, arms, sums, strict=True)
        },
        **found._asdict(),
        "summary": _in_words(found, control, challenger, experiment.share),
    }
