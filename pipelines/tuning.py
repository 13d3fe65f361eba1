"""Sweeps on Ray Tune, for either model family. Each trial directs one Ray Train run."""

import json
import posixpath
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import optuna
import yaml
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.basic_variant import BasicVariantGenerator
from ray.tune.search.optuna import OptunaSearch

from newsbase.errors import InputError
from newsbase.folder import Folder, Format, check_target, copy_model, digest
from newsbase.location import Location
from pipelines import charts, cluster, progress
from pipelines.execution import Execution
from pipelines.report import Report
from pipelines.space import Space


@dataclass(frozen=True)
class Search:
    space: Space
    method: str
    """`grid`, `random` or `optuna`."""
    trials: int
    asha: bool
    workers: int | None


@dataclass(frozen=True)
class Subject:
    """What is being tuned."""

    recipe: Any
    train: Callable[[dict[str, Any], Location, Execution], dict[str, Any]]
    """Trains with some settings changed."""
    objective: str
    form: Format
    data: object
    """Identifies the training data."""
    generated: bool


def _domains(search: Search) -> dict[str, Any]:
    among: Any = tune.grid_search if search.method == "grid" else tune.choice
    make: dict[str, Callable[..., Any]] = {
        "choice": lambda *values: among(list(values)),
        "log": tune.loguniform,
        "uniform": tune.uniform,
        "int": lambda low, high: tune.randint(low, high + 1),  # type: ignore[misc]
    }
    return {name: make[kind](*values) for name, (kind, values) in search.space.dimensions.items()}


def _trial(
    values: dict[str, Any], subject: Subject, execution: Execution, models: Location
) -> None:
    """`score` is the best validation figure so far, since that epoch is the one a run keeps."""
    best, seconds = -1.0, 0.0

    def on_epoch(figures: dict[str, float]) -> None:
        nonlocal best, seconds
        best, seconds = max(best, figures[subject.objective]), seconds + figures["seconds"]
        tune.report(figures | {"score": best, "training_seconds": seconds})

    tune.report({"epoch": 0, "score": best})  # or Tune forgets the values of a trial that fails
    with cluster.session():
        out = models / tune.get_context().get_trial_id()
        report = subject.train(values, out, replace(execution, on_epoch=on_epoch))
    final = {"score": report["validation"][subject.objective], "training_seconds": seconds}
    tune.report(final | {"epochs": len(report["epochs"]), "model": out.name})


class _Announcer(tune.Callback):
    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        result = trial.last_result
        state = "finished" if "model" in result else "stopped early"
        progress.say(
            f"Trial {trials.index(trial) + 1} {state}: {result['score']:.4f} {trial.config}"
        )

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        progress.say(f"Trial {trials.index(trial) + 1} failed: {trial.config}")


def _run(subject: Subject, search: Search, runs: Location) -> Any:
    seed, is_grid = subject.recipe.settings.seed, search.method == "grid"
    execution = Execution.shared(
        search.workers, search.space.grid_size() if is_grid else search.trials
    )
    execution.scaling()  # too many workers are refused once, not by every trial
    # A trial only directs, so it takes no core from the workers. Tune wants some resource.
    trainable = tune.with_resources(
        tune.with_parameters(_trial, subject=subject, execution=execution, models=runs / "models"),
        tune.PlacementGroupFactory([{"memory": 1 << 20}]),
    )
    if tune.Tuner.can_restore(runs.path, runs.filesystem):
        progress.say("Resuming the sweep.")
        return tune.Tuner.restore(runs.path, trainable, storage_filesystem=runs.filesystem).fit()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    searcher: Any = BasicVariantGenerator(random_state=seed, max_concurrent=execution.concurrent)
    if search.method == "optuna":
        sampler = optuna.samplers.TPESampler(
            seed=seed, n_startup_trials=min(search.trials // 2, 10)
        )
        searcher = tune.search.ConcurrencyLimiter(
            OptunaSearch(sampler=sampler), execution.concurrent
        )
    # Each run stops by itself, so ASHA's own limit is out of reach.
    asha = ASHAScheduler("epoch", max_t=2**20, grace_period=2, reduction_factor=2)
    return tune.Tuner(
        trainable,
        param_space=_domains(search),
        tune_config=tune.TuneConfig(
            metric="score",
            mode="max",
            search_alg=searcher,
            scheduler=asha if search.asha else None,
            num_samples=1 if is_grid else search.trials,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name=runs.name,
            storage_path=posixpath.dirname(runs.path),
            storage_filesystem=runs.filesystem,
            callbacks=[_Announcer()],
            verbose=0,
            sync_config=tune.SyncConfig(sync_period=5),
        ),
    ).fit()


def _row(result: Any, objective: str) -> dict[str, Any]:
    metrics, failure = result.metrics or {}, result.error and str(result.error).strip()
    return {
        "trial": posixpath.basename(result.path),
        **(result.config or {}),
        objective: metrics["score"] if metrics.get("score", -1) >= 0 else None,
        "state": "finished" if "model" in metrics else "failed" if failure else "stopped early",
        "epochs_run": metrics.get("epochs", metrics.get("epoch", 0)),
        "training_seconds": metrics.get("training_seconds", 0.0),
        "error": failure.splitlines()[-1] if failure else "",
    }


def _seconds_saved(rows: list[dict[str, Any]]) -> float:
    """An estimate: had they gone on, stopped trials would have run as long as finished ones."""
    usual = fmean(row["epochs_run"] for row in rows if row["state"] == "finished")
    stopped = (row for row in rows if row["state"] == "stopped early" and row["epochs_run"])
    return sum(max(usual / row["epochs_run"] - 1, 0) * row["training_seconds"] for row in stopped)


def sweep(subject: Subject, search: Search, out: Location) -> dict[str, Any]:
    check_target(out / "best", subject.form)
    recipe, objective = subject.recipe, subject.objective
    identity = [recipe.name, recipe.settings.model_dump(), subject.data, repr(search)]
    runs = out / "runs" / digest(json.dumps(identity))
    rows = [_row(result, objective) for result in _run(subject, search, runs)]
    rows.sort(key=lambda row: (row["state"] != "finished", -(row[objective] or 0)))
    if rows[0]["state"] != "finished":
        raise InputError(f"No trial finished. {rows[0]['error']}")
    for row in rows:
        (runs / "models" / row["trial"]).beside(".checkpoints").remove_folder()

    winner = Folder(runs / "models" / rows[0]["trial"], subject.form)
    copy_model(winner, out / "best")
    config = {"model": recipe.name, **winner.manifest["settings"]}
    (out / "best.yaml").write(yaml.safe_dump(config, allow_unicode=True, sort_keys=False).encode())
    saved, stopped = _seconds_saved(rows), sum(row["state"] == "stopped early" for row in rows)
    report = Report(f"Tuning {recipe.name}", subject.generated)
    note = (
        f"Validation {objective} of {len(rows)} trials, by {search.method} search. ASHA stopped "
        f"{stopped}, which saved about {saved:,.0f} s of training beside the "
        f"{sum(row['training_seconds'] for row in rows):,.0f} s spent."
    )
    report.add("trials", "Trials", note, rows, charts.dots(rows, "trial", [objective]))
    return {
        "best": {name: config[name] for name in search.space.dimensions},
        "validation": winner.manifest["validation"],
        "trials": rows,
        "seconds_saved": saved,
        "generated": subject.generated,
        "model": str(out / "best"),
        "out": str(report.save(out)),
    }
