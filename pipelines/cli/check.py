"""`newsdesk check`"""

from typing import Annotated

from typer import Argument, Exit

from newsbase.reading import DEFAULT_READING, Reading
from pipelines.cli import options as o
from pipelines.cli import show
from pipelines.cli.reading import OPTIONS, reads

LISTED_APART = "kind", "files", "problems", "skipped", "dropped", "remarks", "sampled"


def _show(report: show.Report) -> None:
    show.say(f"This is read as: {report['kind']}.")
    for file in report.get("files", ()):
        others = f" and {file['shards'] - 1:,} more" if file["shards"] > 1 else ""
        read = (k if k == name else f"{k} from '{name}'" for k, name in file["columns"].items())
        show.say(f"\n{file['file']}{others}: {file['format']}, {file['holds']}")
        show.say(f"  Columns: {', '.join(read)}")
        if file["unread"]:
            show.say(f"  Not read: {', '.join(file['unread'])}")
    facts = [(k.replace("_", " "), v) for k, v in report.items() if k not in LISTED_APART]
    show.table(["", ""], facts)
    show.notes(report)
    show.say("\n".join(f"Problem: {each}" for each in report["problems"]) or "No problems.")


@reads(*list(OPTIONS)[2:])
def check(
    path: Annotated[str, Argument(metavar="PATH", help="Logs, articles, a corpus or a model.")],
    as_json: o.Json = False,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Say how PATH is understood, and what is wrong with it. Problems give exit status 1."""
    from pipelines.common import check

    result = check(path, reading=reading)
    o.emit(result.to_dict(), as_json, _show)
    raise Exit(bool(result.problems))
