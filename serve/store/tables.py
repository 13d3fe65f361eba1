"""The store's schema. Times are milliseconds since 1970, UTC, and JSON is kept as text."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()

# One row. Every write advances `clock` and stamps what it changes with the new value as `seq`.
state = Table(
    "newsdesk_state",
    metadata,
    Column("schema_version", Integer, primary_key=True, autoincrement=False),
    Column("clock", BigInteger, nullable=False),
)

# A row for each value of the clock, from a little before the snapshot on.
changes = Table(
    "newsdesk_changes",
    metadata,
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("written", BigInteger, nullable=False),  # in nanoseconds; it differs after a restore
    Column("latest", BigInteger, nullable=False),  # the time of its latest event
    Column("events", LargeBinary),  # what it adds to the counts, from `Events.packed`
)

# The counts up to one change. Part 0 is written last, so a snapshot without it is unfinished.
snapshots = Table(
    "newsdesk_snapshots",
    metadata,
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("begun", BigInteger, primary_key=True),  # tells apart two replicas' snapshots
    Column("part", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

# How far each chore has been claimed, so that only one replica does it.
chores = Table(
    "newsdesk_chores",
    metadata,
    Column("name", Text, primary_key=True),
    Column("time", BigInteger, nullable=False),
)

# A number for every article id that was ever posted or reported.
keys = Table(
    "newsdesk_keys",
    metadata,
    Column("key", Integer, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False, unique=True),
)

articles = Table(
    "newsdesk_articles",
    metadata,
    Column("id", Text, primary_key=True),
    Column("title", Text, nullable=False),
    Column("abstract", Text),
    Column("entities", Text),
    Column("topic", Text),
    Column("published", BigInteger),
    Column("added", BigInteger, nullable=False, index=True),  # `published`, else arrival
    Column("folded_title", Text, nullable=False),
    Column("posted", Boolean, nullable=False),  # through the API, so no file overwrites it
    Column("deleted", Boolean, nullable=False),  # kept, since histories refer to it
    Column("seq", BigInteger, nullable=False, index=True),
    Column("url", Text),
    Column("image", Text),
    Column("subtopic", Text),
    Column("tags", Text),
    Column("attributes", Text),
    Column("expires", BigInteger),
    Column("predicted_tags", Text),  # by the keyword model, from the title
)

# Editors' rules.
rules = Table(
    "newsdesk_rules",
    metadata,
    Column("name", Text, primary_key=True),
    Column("seq", BigInteger, nullable=False),
    Column("rule", Text, nullable=False),
)

# Random values that are made once, and that all replicas share.
secrets = Table(
    "newsdesk_secrets",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

vectors = Table(
    "newsdesk_vectors",
    metadata,
    Column("model", Text, primary_key=True),
    Column("content", BigInteger, primary_key=True),  # a hash of the article's text
    Column("stored", BigInteger, nullable=False, index=True),
    Column("data", LargeBinary, nullable=False),
)

# Each reader's record. Page 0 has all that a request needs, and pages 1, 2, ... the older entries.
readers = Table(
    "newsdesk_readers",
    metadata,
    Column("reader", LargeBinary, primary_key=True),  # a hash of the id
    Column("page", Integer, primary_key=True),
    Column("earliest", BigInteger, nullable=False),
    Column("latest", BigInteger, nullable=False),
    Column("data", LargeBinary, nullable=False),  # a `Reader`, in MessagePack
)

# Per kind, a stack: the highest `seq` is being served, and a rollback removes it.
deployments = Table(
    "newsdesk_deployments",
    metadata,
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("kind", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("time", BigInteger),  # the first release kept none
)

# At most one has not ended.
experiments = Table(
    "newsdesk_experiments",
    metadata,
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("control", Text, nullable=False),
    Column("challenger", Text, nullable=False),
    Column("share", Double, nullable=False),
    Column("started", BigInteger, nullable=False),
    Column("ended", BigInteger),
    Column("outcome", Text),
)

SUMS = ("units", "exposures", "clicks", "exposures_squared", "clicks_squared", "products")
"""The fields of `Totals`."""

# Sums over lists, and the number of page views. An unknown model or placement is empty.
hours = Table(
    "newsdesk_hours",
    metadata,
    Column("hour", BigInteger, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("placement", Text, primary_key=True),
    *(Column(name, BigInteger, nullable=False) for name in (*SUMS, "views")),
)

# Sums over the readers in each arm of an experiment.
trials = Table(
    "newsdesk_trials",
    metadata,
    Column("trial", BigInteger, primary_key=True, autoincrement=False),
    *(Column(name, BigInteger, nullable=False) for name in (*SUMS, "lists")),
)

# What retraining decided, and why.
decisions = Table(
    "newsdesk_decisions",
    metadata,
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("decision", Text, nullable=False),
)

# Models that were rolled back, and not deployed again since.
rejected = Table("newsdesk_rejected", metadata, Column("model", Text, primary_key=True))

# The model that the server was last started with.
configured = Table(
    "newsdesk_configured",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("model", Text, nullable=False),
)

model_files = Table(
    "newsdesk_model_files",
    metadata,
    Column("model", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)
