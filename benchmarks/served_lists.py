"""The default model's lists beside most read, and what each of its parts gives.

python -m benchmarks.served_lists LOGS SPLIT [ENCODER]

SPLIT is a second log to test on, or the time at which the test period starts. All contenders are
judged on the same clicks.
"""

import copy
import os
import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from newsbase.reading import Reading
from newsbase.runner import LocalRunner, boxed
from newsbase.training.job import Job
from newsrec.data.logs import Logs
from newsrec.data.schema import lots
from newsrec.data.sources import open_log
from newsrec.evaluation import contest, served
from newsrec.models.tanr_live import TanrLive
from newsrec.ranker import Ranker
from newsrec.scorer import Scorer
from newsrec.signals.definitions import GROUPS
from newsrec.signals.replay import Replay, Window
from newsrec.training.job import plan
from newsrec.training.recipe import Recipe
from newsrec.training.signal_rows import signals_of
from newsrec.training.signal_task import SignalTask, solve_weights
from newsrec.training.split import Split

LISTS = int(os.environ.get("LISTS", 6000))
RUNNER = LocalRunner()


def without_group(job: Job[Ranker], fresh: TanrLive, group: str) -> TanrLive:
    """Train again on the same rows, with one group's signals set to 0."""
    model = copy.deepcopy(fresh)
    kept = np.array([name not in GROUPS[group] for name in model.signals])

    def masked(rows: pa.Table) -> pa.Table:
        signals = signals_of(rows, len(kept))
        column = signals.like((signals.values * kept).astype(np.float16)).to_arrow()
        return rows.set_column(rows.column_names.index("signals"), "signals", column)

    train, valid = job.train.map(masked).cache(), job.valid.map(masked).cache()
    model.weights = model.starting_weights() * model.weights.new_tensor(kept)
    solve_weights(model, model.weights.clone(), train)
    model.scale[:, ~kept] = 0
    job = replace(job, task=SignalTask(model), train=train, valid=valid, finish=lambda _: model)
    return job.run(RUNNER)[0]


def variants(scorer: Scorer, ablated: dict[str, TanrLive]) -> dict[str, Scorer]:
    models = {f"without {group}": model for group, model in ablated.items()}
    models["linear"] = copy.deepcopy(scorer.model)
    models["linear"].networks = None
    models["untrained"] = scorer.model.untrained()
    for rule in "variety", "fatigue", "explore":
        model = models[f"{rule}=0"] = copy.deepcopy(scorer.model)
        model.settings = model.settings.model_copy(update={rule: 0})
    return {"model": scorer} | {name: replace(scorer, model=m) for name, m in models.items()}


def test_log(logs: str, split: str) -> Logs:
    source = open_log(split) if os.path.exists(split) else open_log(logs, Reading(since=split))
    return Logs.read([source], RUNNER)


def replay_of(test: Logs, ranker: Ranker, scorer: Scorer) -> Replay:
    share = LISTS / test.summary.counts["impressions"]
    return Replay.of(test, lambda: scorer, ranker.counts, RUNNER, lambda rows: lots(rows) < share)


def main(logs: str, split: str, encoder: str = "auto") -> None:
    training = open_log(logs, Reading(until=None if os.path.exists(split) else split))
    recipe = Recipe.of(None, {"encoder": encoder})
    job = plan(Split.read([training], [], recipe.settings.valid_share, RUNNER), recipe, RUNNER)
    fresh = copy.deepcopy(job.task.model)
    ranker = job.run(RUNNER)[0]
    ablated = {group: without_group(job, fresh, group) for group in GROUPS if group != "reader"}

    test = test_log(logs, split)
    scorers = variants(scorer := ranker.scorer(test.articles, RUNNER.apply), ablated)

    def judge(window: Window) -> Iterator[pa.Table]:
        rows = window.impressions
        yield boxed(contest.Results(served=[served.judge(window, rows, scorers)]))
        for name, other in {} if test.summary.clicks_only else scorers.items():
            for block, scores in contest.scored(window, rows, other):
                yield boxed(contest.Results.of_scores(block, {name: scores["untrained"]}))

    replay = replay_of(test, ranker, scorer)
    results = sum(replay.map(judge, lambda: scorer).unboxed(), contest.Results())
    print(f"Most read did best on validation at {ranker.most_read}.")
    for name, own in served.served_report(results.served).items():
        figures = {key: own[key] for key in (*served.FIGURES, "coverage")}
        if (sums := results.shown.get(name)) is not None:
            figures["auc"] = sums[:, 0].sum() / sums[:, -1].sum()
        bounds = own["intervals"].get("lead_in_hit@10", own["intervals"]["hit@10"])
        text = ", ".join(f"{key} {value:.4f}" for key, value in figures.items())
        interval = "hit@10" if name == "model" else "the model's lead"
        print(
            f"{name}: {text}; {interval} {bounds[0]:.3f} to {bounds[1]:.3f}; {own['clicks']} clicks"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
