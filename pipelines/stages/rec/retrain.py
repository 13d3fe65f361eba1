"""One round of retraining: export, train, judge, and then deploy, test or decline."""

import tempfile
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NoReturn

from newsbase import progress
from newsbase.errors import InputError
from newsbase.io.folder import Folder
from newsbase.io.location import Location, Place
from newsbase.io.times import HOUR, MINUTE
from newsbase.reading import Reading
from newsrec import formats
from newsrec.data.logs import Logs
from newsrec.data.records import to_datetime, to_milliseconds
from newsrec.data.sources import open_log
from newsrec.ranker import Ranker
from newsrec.training.job import plan
from newsrec.training.recipe import Recipe
from newsrec.training.split import Split
from pipelines.runtime.choice import runner_for
from pipelines.stages.rec.duel import duel
from pipelines.stages.train import train
from serve import stats
from serve.client import Client
from serve.exporting import export_logs
from serve.settings import IN_STORE
from serve.store import decisions, models, upkeep
from serve.store.database import Database, Unavailable
from serve.store.experiments import Experiment

DAY = 24 * HOUR
LEASE = 2 * MINUTE
"""If a round is killed, another can start this much later."""
LEAST_IMPRESSIONS, LEAST_CLICKS = 1_000, 200
JUDGED_SHARE = 0.15
LONGEST_TEST = 7 * DAY
RETRY_SECONDS = 900
Decision = dict[str, Any]


@contextmanager
def _alone(database: Database) -> Iterator[bool]:
    """Yield whether no other round is running, and keep others out for the length of the block."""
    if not upkeep.claim(database, "retrain", to_milliseconds(None), LEASE):
        yield False
        return
    ended = threading.Event()

    def hold() -> None:
        while not ended.wait(LEASE / 6000):
            with suppress(Unavailable):
                upkeep.renew(database, "retrain", to_milliseconds(None))

    (holder := threading.Thread(target=hold, daemon=True)).start()
    try:
        yield True
    finally:
        ended.set()
        holder.join()
        with suppress(Unavailable):
            upkeep.release(database, "retrain")


def _figures(found: Mapping[str, Any]) -> str:
    return (
        f"hit@10 is {found['candidate']:.3f} against {found['serving']:.3f} at {found['clicks']:,} "
        f"clicks, a lead of {found['lead'][0]:+.3f} to {found['lead'][1]:+.3f}"
    )


def decide(found: Mapping[str, Any]) -> tuple[str, str]:
    """Return the decision that a duel calls for, and the reason.

    The serving model put most of the clicked articles before their readers, so all clicks favour
    it. The clicks that none of its lists prompted do not. Each is trusted only against its bias.
    """
    enough = {kind: own for kind, own in found.items() if own["clicks"] >= LEAST_CLICKS}
    if "all" in enough and enough["all"]["lead"][0] > 0:
        return "deployed", f"The candidate is better: {_figures(enough['all'])}."
    if "unprompted" not in enough:
        return (
            "testing",
            "Too few clicks came from outside the server's lists to judge by the logs.",
        )
    if enough["unprompted"]["lead"][1] < 0:
        return "declined", f"The candidate is worse: {_figures(enough['unprompted'])}."
    return (
        "testing",
        f"The logs do not settle it. Outside our lists, {_figures(enough['unprompted'])}.",
    )


@dataclass(frozen=True)
class Retrainer:
    database: Database
    client: Client
    share: float
    days: float
    settings: Mapping[str, Any]
    scratch: Place | None
    address: str | None

    def run(self) -> Decision:
        """Do one round, unless another is running. Whatever comes of it is recorded."""
        with _alone(self.database) as is_alone:
            if not is_alone:
                return self._dated("skipped", "Another round of retraining is running.")
            try:
                return self._recorded(self._round())
            except Exception as error:
                with suppress(Unavailable):
                    self._recorded(self._dated("failed", str(error) or type(error).__name__))
                raise

    def _dated(self, decision: str, reason: str, **more: Any) -> Decision:
        now = to_datetime(to_milliseconds(None)).isoformat(timespec="seconds")
        return {"time": now, "decision": decision, "reason": reason, **more}

    def _recorded(self, decision: Decision) -> Decision:
        decisions.record(self.database, decision)
        return decision

    def _round(self) -> Decision:
        version, experiment = models.lineup(self.database, "rec")
        if self.client.serving("rec") != version:
            raise InputError(f"The server at {self.client.url} does not serve this store's model.")
        if experiment:
            if (ending := self._review(experiment))["decision"] == "waiting":
                return ending
            progress.say(f"{ending['decision'].capitalize()}. {self._recorded(ending)['reason']}")
            version = str(models.current(self.database, "rec"))
        with ExitStack() as stack:
            serving = stack.enter_context(models.downloaded(self.database, version))
            parent = self.scratch or stack.enter_context(tempfile.TemporaryDirectory())
            folder = Location.of(parent) / f"retrain-{uuid.uuid4().hex[:12]}"
            stack.callback(folder.remove_folder)  # it holds readers' histories
            return self._challenge(serving, folder) | {"serving": version}

    def _review(self, experiment: Experiment) -> Decision:
        """End an experiment that retraining began, once it has a verdict or has run too long."""
        report, earlier = (
            stats.report(self.database, experiment),
            decisions.latest(self.database, 1000),
        )
        about = {"serving": experiment.control, "candidate": experiment.challenger}
        if not any(each.get("experiment") == experiment.seq for each in earlier):
            return self._dated("waiting", "Someone else's experiment is running.", **about)
        if report["verdict"] == "better":
            self.client.promote()
            return self._dated("promoted", report["summary"], **about)
        is_overdue = to_milliseconds(None) - experiment.started > LONGEST_TEST
        if is_overdue or report["verdict"] in ("worse", "invalid"):
            self.client.roll_back("rec")
            reason = ("A week has shown no gain. " if is_overdue else "") + report["summary"]
            return self._dated("rolled back", reason, **about)
        return self._dated("waiting", report["summary"], **about)

    def _challenge(self, serving: Place, folder: Location) -> Decision:
        ranker, now = Ranker.load(serving), to_milliseconds(None)
        learns = bool(ranker.model.state_dict())  # `popular` has nothing to go on from
        recipe = Recipe.of(None, self.settings, serving if learns else None)
        since = max(ranker.counts.time, now - round(self.days * DAY))
        count = export_logs(self.database, folder / "logs", since, now, is_lean=True)["impressions"]
        if count < LEAST_IMPRESSIONS:
            reason = (
                f"There are {count:,} new impressions, and training needs {LEAST_IMPRESSIONS:,}."
            )
            return self._dated("declined", reason)
        source = open_log(folder / "logs", with_earlier=True)
        with runner_for([source], self.address) as runner:
            logs = Logs.read([source], runner)
            cut = to_datetime(logs.summary.start_of_latest(JUDGED_SHARE))
            training = [open_log(folder / "logs", Reading(until=cut))]
            split = Split.read(training, [], recipe.settings.valid_share, runner)
            train(plan(split, recipe, runner, refit=True), runner, folder / "model")
            progress.say(f"Judging both models on the clicks since {cut:%F %T} UTC.")
            candidate = Ranker.load(folder / "model")
            found = duel(candidate, ranker, replace(logs, since=to_milliseconds(cut)), runner)
        decision, reason = decide(found)
        about: dict[str, Any] = {"candidate": candidate.version, "figures": found}
        if decision != "declined":
            share = self.share if decision == "testing" else None
            self._deploy(Folder(folder / "model", formats.MODEL), share, ranker.version)
            if experiment := models.lineup(self.database, "rec").experiment:
                about["experiment"] = experiment.seq
        return self._dated(decision, reason, **about)

    def _deploy(self, model: Folder, share: float | None, replacing: str) -> None:
        """Hand the model over through the store, since the server may share no disk with us."""
        version = model.manifest["version"]
        try:
            if models.lineup(self.database, "rec").experiment:
                raise InputError("Someone has started an experiment meanwhile.")
            models.upload(self.database, model)
            self.client.deploy("rec", IN_STORE + version, share=share, replacing=replacing)
        finally:
            with self.database.transaction() as connection:
                models.discard(connection, [version])

    def repeat(self, seconds: float) -> NoReturn:
        """Run a round whenever the last one is this old. A failed one is tried again sooner."""
        while True:
            try:
                last = next(iter(decisions.latest(self.database, 1)), None)
                if last and last["decision"] != "failed":
                    due = datetime.fromisoformat(last["time"]).timestamp() + seconds
                    if (left := due - time.time()) > 0:
                        time.sleep(left)
                        continue  # another process may have done a round meanwhile
                done = self.run()
                progress.say(f"{done['decision'].capitalize()}. {done['reason']}")
                if done["decision"] != "skipped":
                    continue
            except Exception as error:  # whatever it was, the next round may do better
                progress.say(f"Retraining failed: {error}")
            time.sleep(min(seconds, RETRY_SECONDS))
