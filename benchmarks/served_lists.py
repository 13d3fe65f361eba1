"""The default model's lists beside most read and `implicit`, and what each of its parts gives.

python -m benchmarks.served_lists LOGS SPLIT [ENCODER]

SPLIT is a second log to test on, or the time at which the test period starts. All contenders are
judged on the same clicks. It needs `pip install implicit`.
"""

import copy
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import implicit
import numpy as np
import pyarrow as pa
from scipy import sparse

from newsbase.reading import Reading
from newsbase.runner import LocalRunner, boxed
from newsbase.training.job import Job
from newsrec.data.logs import Logs
from newsrec.data.schema import HOUR, Outcomes, lots, milliseconds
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
PEERS = {
    "item-to-item": partial(implicit.nearest_neighbours.CosineRecommender, K=50),
    "ALS": partial(
        implicit.als.AlternatingLeastSquares, 32, alpha=10, iterations=8, random_state=0
    ),
}
PEER_HOURS = 3, 48
"""Each peer is refitted every hour, on the clicks of each of these spans."""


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


def peer_hits(logs: Logs, asked: list[tuple[int, np.ndarray, np.ndarray]]) -> dict[str, float]:
    """Return hit@10 of each peer, given the time, history and clicks of each occasion."""
    rows = pa.concat_tables(logs.rows.tables())
    clicks = Outcomes.of(rows).clicks
    clicks = clicks.where(clicks.values >= 0)
    users = rows["user"].combine_chunks().dictionary_encode().indices.to_numpy()[clicks.owner]
    times, count = milliseconds(rows["time"])[clicks.owner], len(logs.articles)
    hits: dict[str, list[bool]] = {}
    for hour in sorted({time // HOUR for time, _, _ in asked}):
        for hours in PEER_HOURS:
            past = (times < hour * HOUR) & (times >= (hour - hours) * HOUR)
            items, columns = np.unique(clicks.values[past], return_inverse=True)
            place = np.full(count, -1)
            place[items] = np.arange(len(items))
            cells = np.unique(users[past], return_inverse=True)[1], columns
            for name, make in PEERS.items():
                peer = make()
                if len(items):
                    matrix = sparse.csr_matrix((np.ones(len(columns)), cells)).sign()
                    peer.fit(matrix, show_progress=False)
                for _, history, clicked in (each for each in asked if each[0] // HOUR == hour):
                    found, read = np.empty(0, int), np.unique(place[history])
                    if len(read := read[read >= 0]):
                        own = sparse.csr_matrix(
                            (np.ones(len(read)), (read * 0, read)), (1, len(items))
                        )
                        found = peer.recommend(0, own, N=10, recalculate_user=True)[0]
                    own_hits = hits.setdefault(f"implicit {name}, {hours} h", [])
                    own_hits += np.isin(clicked, items[found]).tolist()
    return {name: float(np.mean(each)) for name, each in hits.items()}


def main(logs: str, split: str, encoder: str = "auto") -> None:
    is_log = os.path.exists(split)
    training = open_log(logs, Reading(until=None if is_log else split))
    recipe = Recipe.of(None, {"encoder": encoder})
    job = plan(Split.read([training], [], recipe.settings.valid_share, RUNNER), recipe, RUNNER)
    fresh = copy.deepcopy(job.task.model)
    ranker = job.run(RUNNER)[0]
    ablated = {group: without_group(job, fresh, group) for group in GROUPS if group != "reader"}

    test = Logs.read([open_log(split) if is_log else open_log(logs, Reading(since=split))], RUNNER)
    scorers = variants(scorer := ranker.scorer(test.articles, RUNNER.apply), ablated)
    share, asked = LISTS / test.summary.counts["impressions"], []

    def judge(window: Window) -> Iterator[pa.Table]:
        rows = window.impressions
        yield boxed(contest.Results(served=[served.judge(window, rows, scorers)]))
        occasions = (each for each in served.occasions(window, rows) if len(each.history))
        asked.extend((each.moment.time, each.history, each.clicks) for each in occasions)
        for name, other in {} if test.summary.clicks_only else scorers.items():
            for block, scores in contest.scored(window, rows, other):
                yield boxed(contest.Results.of_scores(block, {name: scores["untrained"]}))

    replay = Replay.of(
        test, lambda: scorer, ranker.counts, RUNNER, lambda block: lots(block) < share
    )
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
    for name, hit in peer_hits(test, asked).items():
        print(f"{name}: hit@10 {hit:.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
