"""A day of generated traffic in a store, so that the console has something to show."""

import math

import sqlalchemy as sa

from newsbase import progress
from newsbase.errors import InputError
from newsbase.io.folder import Folder
from newsbase.io.times import HOUR, MINUTE
from newsrec import Recommender, formats
from newsrec.data.context import context_text
from newsrec.data.crowd import Crowd
from newsrec.data.records import to_datetime, to_milliseconds
from newsrec.recommend.query import Query
from newsrec.recommend.rules import Rule
from newsrec.signals.readers import Event
from serve.engines.rec import RecEngine
from serve.list_ids import new_list_id
from serve.settings import POPULAR, ServeSettings
from serve.sources import opened
from serve.store import articles, experiments, models, rules, secrets, tables
from serve.store.database import Database
from serve.store.events import Recorder
from serve.store.experiments import Experiment

STEP, VISITS_PER_STEP, READERS = 10 * MINUTE, 30, 1_500
PLACEMENTS = ("front", "front", "under-article")


def _set_the_scene(database: Database, start: int) -> None:
    """Test the serving model against most read, and give the editors one rule."""
    with opened(database, POPULAR) as place:
        models.upload(database, folder := Folder(place, formats.MODEL))
    control = str(models.current(database, "rec"))
    models.challenge(database, Experiment(0, control, folder.manifest["version"], 0.2, start))
    rule = Rule.model_validate({"boost": 0.5, "where": {"topic": "food"}, "placement": "front"})
    rules.put(database, "More food on the front page", rule)


def _engine(database: Database, settings: ServeSettings) -> RecEngine:
    version, experiment = lineup = models.lineup(database, "rec")
    with (
        models.downloaded(database, version) as model,
        models.downloaded(database, experiment.challenger if experiment else version) as challenger,
    ):
        engine = RecEngine(model, database, settings, challenger)
    engine.lineup = lineup
    return engine


def _visits(engine: RecEngine, recommender: Recommender, crowd: Crowd, time: int) -> list[Event]:
    """Return the events of one step, whose visitors get the lists that the server would make."""
    busy = 1 - 0.7 * math.cos(2 * math.pi * (time / HOUR - 3) / 24)
    events = []
    for number, reader in enumerate(crowd.visitors(round(busy * VISITS_PER_STEP))):
        user, placement = f"generated-{reader}", PLACEMENTS[number % len(PLACEMENTS)]
        arm, origin = engine.origin(user, placement)
        (draft,) = recommender.draft_many(
            [Query(user=user, k=6, per_topic=2)], to_datetime(time), arm
        )
        shown, context = [item.id for item in draft.items], context_text(placement, None)
        clicked = crowd.clicks(reader, shown)
        events.append(
            Event(new_list_id(origin), user, time + number, shown, clicked, None, context)
        )
        if found := crowd.finds(reader):
            events.append(Event(f"view-{time}-{number}", user, time + MINUTE, [], found))
    return events


def add_traffic(database: Database, settings: ServeSettings) -> None:
    """Fill in the last day, from wherever the store's traffic ends."""
    if not secrets.is_generated(database):
        if database.rows(sa.select(tables.readers.c.page).limit(1)):
            raise InputError("This store has real readers, so no traffic is generated into it.")
        secrets.secret(database, secrets.GENERATED)
    now, ((last,),) = (
        to_milliseconds(None),
        database.rows(sa.select(sa.func.max(tables.hours.c.hour))),
    )
    if not (steps := range(max(now - 24 * HOUR, (last or 0) + HOUR), now - 2 * MINUTE, STEP)):
        return
    progress.say("Generating traffic for the console. None of its readers is real.")
    if not experiments.latest(database, 1):
        _set_the_scene(database, steps[0])
    engine = _engine(database, settings)
    recommender, recorder = Recommender(*engine.recommender.rankers), Recorder(database)
    for rows in articles.added_since(database, engine.mirror.horizon()):
        recommender.add_encoded(table := articles.as_table(rows), engine.mirror.encoded(table))
    topics = {card.id: card.topic for card in recommender.catalogue.cards.values()}
    crowd = Crowd(topics or {"-": None}, READERS)
    for time in steps if topics else ():
        recorder.record(events := _visits(engine, recommender, crowd, time))
        recommender.observe(
            {"user": e.reader, "shown": e.shown, "clicked": e.clicked, "time": to_datetime(e.time)}
            for e in events
        )
