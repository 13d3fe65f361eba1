"""The options of all commands. Each has the name of its argument in the Python API."""

from functools import partial
from typing import Any, Literal, NamedTuple

from typer import Option


class Declared(NamedTuple):
    kind: Any
    default: Any
    """`...` if the option is required. None leaves the default to the API."""
    option: Any


def option(kind: Any, default: Any, *flags: str, **details: Any) -> Declared:
    return Declared(kind, default, Option(*flags, **details))


text = partial(option, str, None)
count = partial(option, int, min=1)
reading = partial(option, rich_help_panel="Reading files")

OPTIONS = {
    "out": option(str, ..., metavar="PATH", help="Where to write: a path or a URI."),
    "as_json": option(bool, False, "--json", help="Print only one JSON object on stdout."),
    "address": text(help="Run on this Ray cluster, or with 'local' on a private Ray."),
    "config": text(metavar="FILE", help="Settings, as YAML."),
    "settings": option(
        list[str], None, "--set", metavar="KEY=VALUE", help="A setting; repeatable."
    ),
    # Generating data
    "language": option(Literal["en", "zh"], "en"),
    "seed": option(int, 0, min=0),
    # Training
    "model": text(metavar="NAME", help="Which model."),
    "valid": text(metavar="PATH", help="Validate on this, not on a cut of the training data."),
    "workers": count(None, help="Training workers of each run. Several always run on Ray."),
    # Sweeps and comparisons
    "space": text(metavar="FILE", help="What to search, as YAML."),
    "search": option(Literal["grid", "random", "optuna"], "optuna"),
    "trials": count(12, help="How many; a grid runs all of its own."),
    "asha": option(bool, True, help="Stop poor trials early."),
    "models": text(metavar="A,B", help="By default, all."),
    # Serving
    "store": text(
        envvar="NEWSDESK_STORE",
        metavar="URL",
        help="sqlite:///FILE or postgresql://... By default, newsdesk.db in this folder.",
    ),
    "url": text(envvar="NEWSDESK_URL", help="The server. By default, http://127.0.0.1:8000."),
    # The fields of `Reading`
    "reading": reading(
        str, None, metavar="FILE", help="These options as YAML, which check prints."
    ),
    "columns": reading(
        list[str],
        None,
        "--column",
        metavar="OURS=THEIRS",
        help="Such as title=headline, or views:time=ts for one input; repeatable.",
    ),
    "where": reading(
        list[str], None, metavar="COLUMN=A,B", help="Keep only these rows; repeatable."
    ),
    "clicked": reading(
        list[str], None, metavar="COLUMN=A,B", help="These values are clicks, and no others are."
    ),
    "clicks": reading(str, None, metavar="PATH", help="The clicks, if not with the impressions."),
    "views": reading(str, None, metavar="PATH", help="Page views, for histories and popularity."),
    "skip_other_pages": reading(
        bool, None, "--skip-other-pages", help="Drop rows about pages that are no articles."
    ),
    "last_title": reading(bool, None, "--last-title", help="An id's last title always counts."),
    "verbatim": reading(bool, None, "--verbatim", help="HTML and marks like NULL stay as text."),
    "escapes": reading(Literal["backslash", "none"], None, help="What \\ means in CSV and TSV."),
    "encoding": reading(
        list[str], None, metavar="[FILE=]NAME", help="Such as gb18030. By default, UTF-8."
    ),
    "timezone": reading(str, None, help="The zone of times that name none. By default, UTC."),
    "date_order": reading(Literal["dmy", "mdy"], None, help="For dates like 01/02/2026."),
    "keyword_separator": reading(
        str, None, metavar="TEXT", help="By default, any comma, semicolon or bar."
    ),
    "attributes": reading(
        list[str], None, "--attribute", metavar="COLUMN", help="Keep it for filters; repeatable."
    ),
    "clean_urls": reading(
        bool, None, "--clean-urls", help="Ids are URLs: drop tracking parameters and fragments."
    ),
    "articles": reading(str, None, metavar="FILE", help="The articles, if not with the logs."),
    "since": reading(
        str,
        None,
        metavar="TIME",
        help="Earlier rows are left out, except from histories and signals.",
    ),
    "until": reading(str, None, metavar="TIME", help="Rows from then on are left out."),
}

SETTINGS = "config", "settings"
TRAINING = "out", "model", "valid", "workers", *SETTINGS, "address"
SWEEP = *TRAINING, "space", "search", "trials", "asha"
COMPARISON = "out", "models", "workers", *SETTINGS, "address"
TEXT = "reading", "columns", "where", "encoding", "escapes", "verbatim"
CORPUS = *TEXT, "keyword_separator", "timezone", "date_order", "since", "until"
ARTICLES = *TEXT, "timezone", "date_order", "attributes", "clean_urls", "last_title"
LOGS = *ARTICLES, "articles", "clicked", "clicks", "views", "skip_other_pages", "since", "until"
