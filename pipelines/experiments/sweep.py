"""Sweeps on Ray Tune, for either model family. Each trial directs one Ray Train run."""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import optuna
import ray
import yaml
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.basic_variant import BasicVariantGenerator
from ray.tune.search.optuna import OptunaSearch
from ray.util.placement_group import PlacementGroup, remove_placement_group

from newsbase import progress
from newsbase.errors import InputError
from newsbase.io.folder import Folder, copy_model
from newsbase.io.formats import Format
from newsbase.io.location import Location
from newsbase.runner import Runner
from newsbase.training.job import Job
from pipelines.experiments import charts
from pipelines.experiments.report import Report
from pipelines.experiments.runs import changed
from pipelines.experiments.space import Search
from pipelines.runtime.runner import RayRunner
from pipelines.runtime.session import session
from pipelines.runtime.storage import filesystem_for_ray
from pipelines.stages.train import checkpoints_of, run_name, train


@dataclass(frozen=True)
class Subject:
    """What is being tuned."""

    recipe: Any
    plan: Callable[[Any, Runner], Job[Any]]
    """Returns the training job of a recipe."""
    objective: str
    form: Format
    data: object
    """JSON that identifies the training data."""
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


def _trial(values: dict[str, Any], subject: Subject, runner: RayRunner, models: Location) -> None:
    """Train one trial. Its `score` is the best validation metric so far, which a run would keep."""
    best, seconds = -1.0, 0.0

    def on_epoch(metrics: dict[str, Any]) -> None:
        nonlocal best, seconds
        best = max(best, metrics[subject.objective])
        seconds += metrics["seconds"]
        tune.report(metrics | {"score": best, "training_seconds": seconds})

    tune.report({"epoch": 0, "score": best})  # or Tune forgets the values of a trial that fails
    with session():
        out, runner = models / tune.get_context().get_trial_id(), replace(runner, on_epoch=on_epoch)
        report = train(subject.plan(changed(subject.recipe, values), runner), runner, out)
    final = {"score": report["validation"][subject.objective], "training_seconds": seconds}
    tune.report(final | {"epochs": len(report["epochs"]), "model": out.name})


class _TrialEnds(tune.Callback):
    """Announces each trial's end, and frees the cores of one that was stopped."""

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        result = trial.last_result
        state = "finished" if "model" in result else "stopped early"
        # Ray would do this only through its dashboard, which a user's own Ray may lack.
        if group := result.get("placement_group"):
            remove_placement_group(PlacementGroup(ray.PlacementGroupID.from_hex(group)))
        progress.say(
            f"Trial {trials.index(trial) + 1} {state}: {result['score']:.4f} {trial.config}"
        )

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        progress.say(f"Trial {trials.index(trial) + 1} failed: {trial.config}")


def _run(subject: Subject, search: Search, runner: RayRunner, runs: Location) -> Any:
    seed, is_grid = subject.recipe.settings.seed, search.method == "grid"
    runner = runner.for_many(search.trials, subject.recipe.settings.runs_per_gpu)
    # A trial only directs, so it takes no core from the workers. Tune wants some resource.
    trainable = tune.with_resources(
        tune.with_parameters(_trial, subject=subject, runner=runner, models=runs / "models"),
        tune.PlacementGroupFactory([{"memory": 1 << 20}]),
    )
    if tune.Tuner.can_restore(runs.path, runs.filesystem):
        progress.say("Resuming the sweep.")
        return tune.Tuner.restore(
            runs.path, trainable, storage_filesystem=filesystem_for_ray(runs)
        ).fit()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    searcher: Any = BasicVariantGenerator(random_state=seed, max_concurrent=runner.concurrent)
    if search.method == "optuna":
        sampler = optuna.samplers.TPESampler(
            seed=seed, n_startup_trials=min(search.trials // 2, 10)
        )
        searcher = tune.search.ConcurrencyLimiter(OptunaSearch(sampler=sampler), runner.concurrent)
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
            storage_filesystem=filesystem_for_ray(runs),
            callbacks=[_TrialEnds()],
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
    """Estimate it by assuming that stopped trials would have run as long as finished ones."""
    typical = fmean(row["epochs_run"] for row in rows if row["state"] == "finished")
    stopped = (row for row in rows if row["state"] == "stopped early" and row["epochs_run"])
    return sum(max(typical / row["epochs_run"] - 1, 0) * row["training_seconds"] for row in stopped)


def sweep(subject: Subject, search: Search, runner: RayRunner, out: Location) -> dict[str, Any]:
    """Run or resume the sweep, and write its best model and its report into `out`."""
    recipe, objective = subject.recipe, subject.objective
    identity = recipe.name, recipe.settings.model_dump(), subject.data, repr(search)
    runs = out / "runs" / run_name(*identity, runner.workers)
    rows = [_row(result, objective) for result in _run(subject, search, runner, runs)]
    rows.sort(key=lambda row: (row["state"] != "finished", -(row[objective] or 0)))
    if rows[0]["state"] != "finished":
        raise InputError(f"No trial finished. {rows[0]['error']}")
    for row in rows:
        checkpoints_of(runs / "models" / row["trial"]).remove_folder()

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
    notes = {key: winner.manifest[key] for key in ("protocol", "sampled") if key in winner.manifest}
    return notes | {
        "best": {name: config[name] for name in search.space.dimensions},
        "validation": winner.manifest["validation"],
        "trials": rows,
        "seconds_saved": saved,
        "generated": subject.generated,
        "model": str(out / "best"),
        "out": str(report.save(out)),
    }
