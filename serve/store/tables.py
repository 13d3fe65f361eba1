"""The store's schema. Times are milliseconds since 1970, UTC."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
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
    Column("deleted", Boolean, nullable=False),  # kept, since logs refer to it
    Column("seq", BigInteger, nullable=False, index=True),
)

vectors = Table(
    "newsdesk_vectors",
    metadata,
    Column("model", Text, primary_key=True),
    Column("content", BigInteger, primary_key=True),  # a hash of the article's text
    Column("data", LargeBinary, nullable=False),
)

impressions = Table(
    "newsdesk_impressions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("reader", Text, primary_key=True, index=True),
    Column("time", BigInteger, nullable=False),
    Column("shown", JSON, nullable=False),
    Column("clicked", JSON, nullable=False),
    Column("history", JSON(none_as_null=True)),  # only if an imported log supplied it
    Column("context", Text),
)

reads = Table(
    "newsdesk_clicks",
    metadata,
    Column("reader", Text, primary_key=True),
    Column("article", Text, primary_key=True),
    Column("impression", Text, primary_key=True),  # empty for one from a supplied history
    Column("time", BigInteger, nullable=False),  # of the event that first reported it
)

dismissals = Table(
    "newsdesk_dismissals",
    metadata,
    Column("reader", Text, primary_key=True),
    Column("article", Text, primary_key=True),
)

# What each write changed in the counts of single articles, as VIEW records. It names no reader.
feedback = Table(
    "newsdesk_feedback",
    metadata,
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("latest", BigInteger, nullable=False, index=True),
    Column("events", LargeBinary, nullable=False),
)

# What it changed in what is read together, as TRAIL records. These go when their reader is erased.
trails = Table(
    "newsdesk_trails",
    metadata,
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("reader", Text, primary_key=True, index=True),
    Column("latest", BigInteger, nullable=False, index=True),
    Column("events", LargeBinary, nullable=False),
    Column("articles", JSON, nullable=False),  # the ids of the earlier clicks
)

# Per kind, a stack: the highest `seq` is being served, and a rollback removes it.
deployments = Table(
    "newsdesk_deployments",
    metadata,
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("kind", Text, nullable=False),
    Column("model", Text, nullable=False),
)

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
