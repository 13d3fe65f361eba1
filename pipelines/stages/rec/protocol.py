"""What a model may know while it is run over a log."""

from typing import Any

from newsbase import progress
from newsbase.io.times import NEVER
from newsbase.runner import Runner, Shared
from newsrec.data.logs import Logs
from newsrec.ranker import Ranker
from newsrec.scorer import Scorer
from newsrec.signals.replay import Marks, Replay, no_rows


def replay_under_protocol(
    logs: Logs, ranker: Ranker, scorer: Shared[Scorer], runner: Runner, listed: Marks = no_rows
) -> Replay:
    """Return the replay. With `live=false`, or without labels, its counts stop at its start."""
    is_live = ranker.settings.live and logs.summary.labelled
    frozen_at = NEVER if is_live else logs.summary.start
    return Replay.of(logs, scorer, ranker.counts, runner, listed, frozen_at)


def about_protocol(logs: Logs, ranker: Ranker) -> dict[str, Any]:
    """Return what a report says of the model and the protocol."""
    protocol = ranker.protocol(labelled=logs.summary.labelled > 0)
    if protocol != ranker.protocol():
        progress.say(f"{logs.name} has no labels, so none of its events feed the live signals.")
    about = {"model": ranker.name, "version": ranker.version, "protocol": protocol}
    if protocol == "replay":
        return about | ranker.settings.model_dump(include={"feedback_delay", "feedback_share"})
    return about
