"""`newsdesk demo`"""

import shlex
import sys
from dataclasses import asdict
from pathlib import Path

from pipelines.cli import options as o
from pipelines.cli import show


def demo(out: o.Out = "demo") -> None:
    """Prepare, train and evaluate both kinds of model on Ray, on generated data."""
    from pipelines.common import demo

    result = demo(out)
    logs, model, keyword_model = (f"{out}/{name}" for name in ("logs", "rec", "keywords"))
    ids, titles = list(result.history), list(result.history.values())
    title = titles[0]
    show.keyword_metrics(result.tagging.to_dict())
    show.ranking(result.ranking.to_dict())
    show.say("\nA reader has clicked:" + "".join(f"\n  {each}" for each in titles))
    show.recommendations({"items": list(map(asdict, result.recommended))})
    show.say(f"Keywords for: {title}")
    show.keywords({"keywords": list(map(asdict, result.keywords))})

    program = sys.argv[0] if Path(sys.argv[0]).stem == "newsdesk" else "newsdesk"
    show.say("Next:")
    for command in (
        ["rec", "evaluate", model, f"{logs}/test"],
        ["rec", "predict", model, f"{logs}/test", "--out", f"{out}/prediction.txt"],
        ["rec", "recommend", model, f"{logs}/test", *ids],
        ["keywords", "generate", keyword_model, "--title", title],
        ["serve", "--rec", model, "--keywords", keyword_model, "--articles", f"{logs}/test"],
    ):
        show.say(f"  {shlex.join([program, *command])}")
