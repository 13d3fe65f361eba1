"""Reports, as a person reads them in a terminal."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

Report = dict[str, Any]
RANKING = {"auc": "AUC", "mrr": "MRR", "ndcg@5": "nDCG@5", "ndcg@10": "nDCG@10"}
SERVED = {"mrr@10": "MRR@10", "coverage": "Coverage", "variety": "Variety"}
KEYWORDS = {
    "f1": "F1",
    "f1@5": "F1@5",
    "present_recall": "Present recall",
    "absent_recall": "Absent recall",
    **{f"bleu{n}": f"BLEU-{n}" for n in (1, 2, 3, 4)},
}
LEFT_OUT = {
    "unlabelled": "impressions without labels",
    "no_click": "impressions without a click",
    "only_clicks": "impressions with only clicks",
    "missing_candidates": "candidates not among the articles (any scoring ranks them last)",
    "missing_history_items": "history ids not among the articles",
    "repeated_articles": "repeated article rows",
    "repeated_rows": "repeats of an article within its impression (a click on any counts)",
    "repeated_views": "views of a page that the reader had viewed or clicked within 30 minutes",
    "other_pages": "rows about pages that are no articles",
    "stray_clicks": "clicks whose impression is not in the log",
    "no_title": "rows with an empty title",
    "no_keywords": "rows with empty keywords",
    "keywords_equal_title": "rows whose keywords equal the title",
}

console = Console(markup=False, highlight=False, emoji=False)


def inert(text: str) -> str:
    """Remove the control characters by which a title could command the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def say(text: str = "") -> None:
    console.print(inert(text), soft_wrap=True)


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else inert(str(value))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], numbers_from: int = 1) -> None:
    drawn = Table(box=box.SIMPLE_HEAD, show_header=any(headers))
    for number, header in enumerate(headers):
        drawn.add_column(
            header, justify="right" if number >= numbers_from else "left", overflow="fold"
        )
    for row in rows:
        drawn.add_row(*map(cell, row))
    console.print(drawn)


def notes(report: Mapping[str, Any]) -> None:
    """Print what a reader must know beside any figure."""
    if report.get("protocol") == "replay":
        say("Protocol: replay. The log runs in time order; earlier events feed the live signals.")
    elif report.get("protocol") == "static":
        say("Protocol: static. No events of the evaluated period are used.")
    for reason, count in report.get("skipped", report.get("dropped", {})).items():
        if count:
            say(f"Left out: {count:,} {LEFT_OUT[reason]}.")
    for remark in report.get("remarks", ()):
        say(remark)
    if report.get("sampled"):
        from newsrec.data.negatives import SAMPLED

        say(SAMPLED)
    if report.get("generated"):
        say("The data is generated, so these figures say nothing about real news.")


def sample(report: Report) -> None:
    say(f"Wrote generated data to {report['train']} and {report['test']}.")


def check(report: Report) -> None:
    say(f"This is read as: {report['kind']}.")
    for file in report.get("files", ()):
        others = f" and {file['shards'] - 1:,} more" if file["shards"] > 1 else ""
        read = (k if k == name else f"{k} from '{name}'" for k, name in file["columns"].items())
        say(f"\n{file['file']}{others}: {file['format']}, {file['holds']}")
        say(f"  Columns: {', '.join(read)}")
        if file["unread"]:
            say(f"  Not read: {', '.join(file['unread'])}")
        if file["first_rows"]:
            names = list(file["first_rows"][0])
            cells = ([cell(value)[:80] for value in row.values()] for row in file["first_rows"])
            table(names, cells, numbers_from=len(names))
    for skipped in report.get("not_read", ()):
        say(f"Skipped: {skipped}")
    shown_apart = {"kind", "files", "not_read", "reading", "problems", "remarks"}
    shown_apart |= {"skipped", "dropped", "sampled"}
    table(["", ""], [(k.replace("_", " "), v) for k, v in report.items() if k not in shown_apart])
    notes(report)
    if report.get("reading") and not report["problems"]:
        from newsbase.reading_file import as_yaml

        say("\nTo type these options once, save this as FILE and give --reading FILE:\n")
        say(as_yaml(report["reading"]))
    say("\n".join(f"Problem: {each}" for each in report["problems"]) or "No problems.")


def log_summary(report: Report) -> None:
    names = "users articles impressions samples positive_samples negative_samples empty_histories"
    rows = [(name.replace("_", " "), report[name]) for name in (*names.split(), "from", "to")]
    rows += [
        ("words per title", f"{report['words_per_title']:.2f}"),
        ("topics", len(report["topics"])),
    ]
    if earlier := report["earlier_impressions"]:
        rows.append(("earlier impressions, for live signals", earlier))
    table(["", ""], rows)
    notes(report)


def corpus_summary(report: Report) -> None:
    table(["", ""], [(name, report[name]) for name in ("rows", "usable", "train", "test")])
    sizes = report["keywords_per_title"]
    table(
        ["Keywords", "Titles", "Share"],
        [(k, n, f"{n / sum(sizes.values()):.1%}") for k, n in sizes.items()],
    )
    notes(report)


def contest(report: Report, ours: Report) -> None:
    """Print the model beside its baselines. `ours` has its metrics on the shown articles."""
    rows = {report["model"]: ours | (report["catalogue"] or {})}
    for name, figures in report["baselines"].items():
        half_life = f" ({figures['half_life']})" if "half_life" in figures else ""
        rows[name.replace("_", " ") + half_life] = figures
    if served := report["catalogue"]:
        table(
            [f"Top ten at {served['clicks']:,} clicks", "hit@10", "95%", *SERVED.values()],
            [
                [name, own["hit@10"], _interval(own, "hit@10"), *(f"{own[m]:.3f}" for m in SERVED)]
                for name, own in rows.items()
            ],
        )
        say(f"The shortlist held {served['shortlist_recall']:.1%} of these clicks.")
    rows[report["model"]] = ours
    if "random" in report:
        rows["random"] = report["random"]
    table(
        [f"{ours['impressions']:,} impressions", *RANKING.values(), "AUC, 95%"],
        [[name, *(own[m] for m in RANKING), _interval(own)] for name, own in rows.items()],
    )


def training(report: Report) -> None:
    saved = f"Saved {report['model']}, version {report['version']}."
    if report.get("baselines"):
        say(f"{saved} On validation:")
        contest(report, report["validation"])
    elif validation := report["validation"]:
        metrics = (f"{KEYWORDS[k]} {v:.4f}" for k, v in validation.items() if k in KEYWORDS)
        say(f"{saved} Validation: {', '.join(metrics)}.")
    else:
        say(saved)
    if report["epochs"]:
        say(
            f"Kept epoch {report['best_epoch']} of {len(report['epochs'])}, "
            f"at {report['samples_per_second']:,.0f} samples/s."
        )
    notes(report)


def _interval(metrics: Report, name: str = "auc") -> str:
    bounds = metrics.get("intervals", {}).get(name)
    return "{:.3f} to {:.3f}".format(*bounds) if bounds else ""


def ranking(report: Report) -> None:
    contest(report, report)
    notes(report)


def evaluation(report: Report) -> None:
    rows = [
        [
            f"{kind} {name}",
            metrics["impressions"],
            metrics["auc"],
            _interval(metrics),
            metrics["ndcg@10"],
        ]
        for kind, group in report["slices"].items()
        for name, metrics in group.items()
    ]
    table(["Slice", "Impressions", "AUC", "AUC, 95%", "nDCG@10"], rows)
    if report["topic_f1"]:
        table(["Topic", f"F-score on {report['topic_f1_on']}"], report["topic_f1"].items())
    if report["topics_in_top5"] is not None:
        say(f"The top 5 hold {report['topics_in_top5']:.2f} topics on average.")
    say(f"{report['coverage_of_top5']:.1%} of the articles that are candidates reach some top 5.")
    ranking(report)


def written(report: Report) -> None:
    say(f"Wrote {report.get('impressions', report.get('titles')):,} lines to {report['out']}.")
    if report.get("missing_candidates"):
        say(f"{report['missing_candidates']:,} candidates are not among the articles: ranked last.")
    notes({"protocol": report.get("protocol")})


def batch(report: Report) -> None:
    say(f"Wrote lists for {report['readers']:,} readers, as of {report['at']}, to {report['out']}.")
    if report["short"]:
        say(f"For {report['short']:,} of them there were too few articles to fill the list.")


def transferred(verb: str, report: Report) -> None:
    say(f"{verb} {report['articles']:,} articles and {report['impressions']:,} impressions.")
    notes(report)


def deployment(report: Report) -> None:
    say(f"Now serving {report['kind']} model {report['version']}.")
    if report.get("challenger"):
        say(f"Model {report['challenger']} is being tested. The console has the verdict.")


def retraining(report: Report) -> None:
    say(f"{report['decision'].capitalize()}. {report['reason']}")


def recommendations(report: Report) -> None:
    rows = []
    for item in report["items"]:
        clicks = item["reasons"] and item["reasons"]["clicks"]
        rows.append(
            [
                item["title"],
                item["topic"],
                clicks[0]["title"] if clicks else None,
                f"{item['score']:.2f}",
            ]
        )
    table(["Recommended", "Topic", "Because of", "Score"], rows, numbers_from=3)


def keyword_metrics(report: Report) -> None:
    table(
        [f"{report['titles']:,} titles", report["model"]],
        [(n, report[k]) for k, n in KEYWORDS.items()],
    )
    if ranges := report["calibration"]:
        rows = [(f"{r['about']:.1f}", f"{r['keywords']:,}", r["score"], r["right"]) for r in ranges]
        table(["Scores around", "Keywords", "Mean score", "Right"], rows)
    if report["unreadable"]:
        say(f"{report['unreadable']:,} titles are in a script that the model was not trained on.")
    notes(report)


def generation(report: Report) -> None:
    if "out" in report:
        written(report)
        return
    rows = [(k["text"], "yes" if k["in_title"] else "no", k["score"]) for k in report["keywords"]]
    table(["Keyword", "In title", "Score"], rows)


def keyword_comparison(report: Report) -> None:
    rows = [
        [name, *(metrics[k] and f"{metrics[k]:.3f}" for k in KEYWORDS)]
        for name, metrics in report["models"].items()
    ]
    table(["Model", *KEYWORDS.values()], rows)
    for example in report["examples"][:3]:
        table(
            [example["title"], ""], [(n, ", ".join(k)) for n, k in example["keywords"].items()], 2
        )
    say(f"The report is in {report['out']}.")
    notes(report)


def comparison(report: Report) -> None:
    rows = [
        [
            r["model"],
            r["protocol"],
            r["auc"],
            r["auc_sd"],
            r["ndcg@10"],
            r["verdict"],
            round(r["training_seconds"]),
        ]
        for r in report["models"]
    ]
    table(["Model", "Protocol", "AUC", "±", "nDCG@10", "Verdict", "Seconds"], rows, numbers_from=2)
    say(f"The report is in {report['out']}.")
    notes(report)


def sweep(report: Report) -> None:
    columns = [
        name for name in report["trials"][0] if name not in ("trial", "training_seconds", "error")
    ]
    table(
        [name.replace("_", " ") for name in columns],
        [[t.get(c) for c in columns] for t in report["trials"]],
    )
    say(f"The best model is {report['model']}, and its settings are {report['model']}.yaml.")
    say(f"The report is in {report['out']}.")
    notes(report)
