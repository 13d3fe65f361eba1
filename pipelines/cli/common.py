"""`newsdesk serve`, `deploy`, `check` and `demo`"""

import shlex
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option, Typer

import pipelines
from newsbase import progress
from pipelines.cli import show
from pipelines.cli.command import command
from pipelines.cli.options import ARTICLES, LOGS, SETTINGS

app = Typer()


@app.command()
@command("store", *SETTINGS, *ARTICLES)
def serve(
    rec: Annotated[str | None, Option(metavar="MODEL", help="A recommender.")] = None,
    keywords: Annotated[str | None, Option(metavar="MODEL", help="A keyword model.")] = None,
    articles: Annotated[
        list[str] | None, Option(metavar="FILE|FEED", help="A table or a feed; repeatable.")
    ] = None,
    site: Annotated[
        list[str] | None, Option(metavar="ORIGIN", help="Its pages may use the script; repeatable.")
    ] = None,
    demo_site: Annotated[bool, Option("--demo-site", help="Serve a news site at /demo/.")] = False,
    demo_traffic: Annotated[
        bool, Option("--demo-traffic", help="Fill the store with generated readers.")
    ] = False,
    host: Annotated[str, Option(help="Any but loopback needs NEWSDESK_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535)] = 8000,
    metrics_port: Annotated[int | None, Option(min=1, max=65535, help="For Prometheus.")] = None,
    **options: Any,
) -> None:
    """Serve either model or both, with a console at /, until Ctrl-C."""
    models = {"rec": rec, "keywords": keywords}
    options |= models | {
        "articles": articles,
        "site": site or (),
        "demo_site": demo_site,
        "demo_traffic": demo_traffic,
        "host": host,
        "port": port,
        "metrics_port": metrics_port,
    }
    with suppress(KeyboardInterrupt), pipelines.rec.serve(**options) as url:
        served = {"rec": rec or articles, "keywords": keywords}
        docs = " and ".join(f"{url}/{kind}/docs" for kind, model in served.items() if model)
        if demo_site:
            progress.say(f"The demo site is at {url}/demo/.")
        progress.say(f"Ready. The console is at {url}/, and the API's docs at {docs}.")
        while True:  # an endless wait would miss Ctrl-C, once Ray has started its threads
            time.sleep(0.5)


@app.command()
@command("url", show=show.deployment)
def deploy(
    model: Annotated[str | None, Argument(metavar="[MODEL]", help="A folder, or popular.")] = None,
    share: Annotated[float | None, Option(help="Test it on this share of the readers.")] = None,
    promote: Annotated[bool, Option("--promote", help="Let the challenger serve all.")] = False,
    rollback: Annotated[bool, Option("--rollback", help="End the test, or else go back.")] = False,
    kind: Annotated[
        Literal["rec", "keywords"] | None,
        Option(help="Which to roll back. By default, the last deployed."),
    ] = None,
    **options: Any,
) -> object:
    """Replace or test a running server's model, or roll it back, without failing a request."""
    return pipelines.rec.deploy(
        model, share=share, promote=promote, rollback=rollback, kind=kind, **options
    )


@app.command()
@command(*LOGS, "keyword_separator", show=show.check)
def check(
    path: Annotated[str, Argument(metavar="PATH", help="Logs, articles, a corpus or a model.")],
    **options: Any,
) -> object:
    """Say how PATH is understood, and what is wrong with it. Problems give exit status 1."""
    return pipelines.rec.check(path, **options)


@app.command()
def demo(out: Annotated[str, Option(metavar="PATH", help="Where to write.")] = "demo") -> None:
    """Prepare, train and evaluate both kinds of model on Ray, on generated data."""
    result = pipelines.rec.demo(out)
    ids, titles = list(result.history), list(result.history.values())
    show.keyword_metrics(result.tagging.to_dict())
    show.ranking(result.ranking.to_dict())
    show.say("\nA reader has clicked:" + "".join(f"\n  {title}" for title in titles))
    show.recommendations({"items": list(map(asdict, result.recommended))})
    show.say(f"Keywords for: {titles[0]}")
    show.generation({"keywords": list(map(asdict, result.keywords))})

    logs, model, keywords = (f"{out}/{name}" for name in ("logs/test", "rec", "keywords"))
    articles = f"{out}/articles.csv"
    program = sys.argv[0] if Path(sys.argv[0]).stem == "newsdesk" else "newsdesk"
    show.say("Next:")
    for arguments in (
        ["rec", "evaluate", model, logs],
        ["rec", "predict", model, logs, "--out", f"{out}/prediction.txt"],
        ["rec", "recommend", model, logs, *ids],
        ["keywords", "generate", keywords, "--title", titles[0]],
        ["serve", "--rec", model, "--keywords", keywords, "--articles", articles, "--demo-site"],
    ):
        show.say(f"  {shlex.join([program, *arguments])}")
