"""The options that say how to read files. A command takes them as one argument, `reading`."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import partial, wraps
from typing import Annotated, Any

from typer import Option

from newsbase.reading import Reading
from pipelines.cli.options import pairs

Command = Callable[..., None]
option = partial(Option, rich_help_panel="Reading files")


class DateOrder(StrEnum):
    dmy = "dmy"
    mdy = "mdy"


OPTIONS: dict[str, Any] = {
    "columns": Annotated[
        list[str] | None,
        option("--column", metavar="OURS=THEIRS", help="Such as title=headline; may be repeated."),
    ],
    "encoding": Annotated[str, option(help="Of text files, such as gb18030 or cp1252.")],
    "timezone": Annotated[str, option(help="Of times that name no zone, such as Asia/Shanghai.")],
    "date_order": Annotated[DateOrder | None, option(help="For dates like 01/02/2026.")],
    "keyword_separator": Annotated[
        str | None, option(metavar="TEXT", help="By default, any comma, semicolon or bar.")
    ],
    "articles": Annotated[
        str | None, option(metavar="FILE", help="The articles, if they are not with the logs.")
    ],
    "since": Annotated[
        str | None,
        option(metavar="TIME", help="Earlier rows feed only histories and live signals."),
    ],
    "until": Annotated[str | None, option(metavar="TIME", help="Rows from then on are left out.")],
}


def reads(*more: str) -> Callable[[Command], Command]:
    """Give a command --column, --encoding and the `more` options."""
    names = "columns", "encoding", *more

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(*arguments: Any, **values: Any) -> None:
            given = {name: values.pop(name) for name in names if name in values}
            given["columns"] = pairs("--column", "OURS=THEIRS", given.get("columns"))
            command(*arguments, **values, reading=Reading(**given))

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
        added = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=getattr(Reading, name, None),
                annotation=OPTIONS[name],
            )
            for name in names
        ]
        run.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in own + added}
        return run

    return decorate


reads_articles = reads("timezone", "date_order")
reads_logs = reads("articles", "since", "until", "timezone", "date_order")
reads_corpus = reads("keyword_separator")
