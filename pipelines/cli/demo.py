"""`newsdesk demo`"""

import shlex
import sys
from pathlib import Path

from pipelines.cli import keywords, rec, show
from pipelines.cli import options as o


def demo(out: o.Out = "demo") -> None:
    """Prepare, train and evaluate both kinds of model on generated data, with no download."""
    logs, data, model = (f"{out}/{name}" for name in ("logs", "data", "rec"))
    corpus, keyword_model = f"{out}/corpus", f"{out}/keywords"
    rec.sample(logs)
    keywords.sample(corpus)
    from newsrec.ranker import Ranker
    from pipelines import cluster

    with cluster.session():
        from pipelines.rec.evaluate import evaluate
        from pipelines.rec.prepare import open_logs

        rec.prepare(f"{logs}/train", data)
        rec.train([data], model, assignments=["encoder=words", "epochs=2"])
        keywords.train(corpus, keyword_model, assignments=["epochs=3"])
        keywords.evaluate(keyword_model, corpus)
        test = open_logs(f"{logs}/test")
        show.say()
        show.ranking(evaluate(Ranker.load(model), test))

    topic = test.articles["topic"][0].as_py()
    read = [a for a in test.articles[:200].to_pylist() if a["topic"] == topic][:3]
    ids, title = [article["id"] for article in read], read[0]["title"]
    show.say("\nA reader has clicked:" + "".join(f"\n  {article['title']}" for article in read))
    rec.recommend(model, f"{logs}/test", ids, k=4)
    show.say(f"Keywords for: {title}")
    keywords.generate(keyword_model, title=title)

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
