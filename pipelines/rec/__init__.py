"""Recommending news: one function for each `newsdesk rec` command.

    from pipelines import rec

    rec.train(clicks, articles=articles, until="2026-01-12", out="model", epochs=2)
    print(rec.evaluate("model", clicks, articles=articles, since="2026-01-12").auc)

Logs and articles are paths, URIs, or pandas, polars, Arrow or Ray tables. A mistake in them raises
`InputError`. These arguments mean the same in every function:

    articles   The articles, if they are not with the logs.
    since      Earlier impressions feed only histories and live signals.
    until      Impressions from this time on are left out.
    config     Settings, as a YAML file or a mapping. Keyword arguments win over it.
    address    A Ray cluster to join, or `local` for a private Ray. Without one, small inputs run
               in this process. A Ray that is running already is used instead of any other.
    **options  The other fields of `Reading`, such as `columns`, `where` and `clicked`, and
               `reading`, a YAML file of them.
"""

# Each function imports its own stage, so that a call loads torch or Ray only if it needs them.

from pipelines.common import check, demo, deploy, serve
from pipelines.rec.data import prepare, sample
from pipelines.rec.ranking import batch, evaluate, predict, recommend
from pipelines.rec.store import export, import_logs, retrain
from pipelines.rec.training import compare, train, tune

__all__ = [
    "batch",
    "check",
    "compare",
    "demo",
    "deploy",
    "evaluate",
    "export",
    "import_logs",
    "predict",
    "prepare",
    "recommend",
    "retrain",
    "sample",
    "serve",
    "train",
    "tune",
]
