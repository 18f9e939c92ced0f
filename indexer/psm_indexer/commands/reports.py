"""`status`, `report`, `evaluate` and `export`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from psm_es import paths
from psm_es.commands.shared import json_option, print_json, say, with_collection
from psm_indexer.commands.shared import encoding_option, print_facts, progress_bars

if TYPE_CHECKING:
    from psm_es.store.collection import Collection

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@json_option
@with_collection
def status(collection: "Collection", as_json: bool) -> None:
    """Show the engine, the counts, the live model and what was skipped."""
    from psm_indexer.reports.status import status as read_status

    found = read_status(collection)
    if as_json:
        return print_json(found)
    skipped, model = found.pop("skipped"), found.pop("model", None) or {}
    print_facts(found | model)
    return say(*(f"Skipped {entry['path']}: {entry['reason']}" for entry in skipped[:20]))


@click.command()
@json_option
@with_collection
def report(collection: "Collection", as_json: bool) -> None:
    """List skipped files, unmatched rows, boilerplate, duplicates, images without words, and doubtful tags."""
    from psm_indexer.reports.status import findings

    collection.pointer()
    if not as_json:
        for finding in findings(collection):
            say(f"{finding['kind']:<15} {finding['path']}: {finding['reason']}")
        return
    click.echo("[", nl=False)
    for number, finding in enumerate(findings(collection)):
        click.echo("," * bool(number) + json.dumps(finding))
    click.echo("]")


@click.command()
@click.option("--answers", type=_FILE, help="JSON Lines with the true words of test images. Default: hold out a fifth.")
@click.option("--words", type=_FILE, help="The words to score, one a line.")
@click.option("--queries", type=_FILE, help="Judged queries: compare the live and newest models and your own query.")
@click.option("--baseline", type=_FILE, help="With --queries: your own query in JSON, with {{text}} for the words.")
@encoding_option
@click.option(
    "--report",
    "page",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The HTML report. Default: under PSM_ES_HOME.",
)
@json_option
@with_collection
def evaluate(
    collection: "Collection",
    answers: Path | None,
    words: Path | None,
    queries: Path | None,
    baseline: Path | None,
    page: Path | None,
    encoding: str | None,
    as_json: bool,
) -> None:
    """Measure ranking and annotation, beside the encoder alone, MBRM and the chapter's model."""
    if queries and (answers or words or page):
        raise click.UsageError("--queries cannot be combined with --answers, --words or --report.")
    if queries:
        from psm_indexer.evaluation.judged import judge, read_baseline, read_queries

        with progress_bars() as progress:
            judged = judge(collection, read_queries(queries), read_baseline(baseline) if baseline else None, progress)
        return print_json(judged) if as_json else _print_judged(judged)
    if baseline:
        raise click.UsageError("--baseline needs --queries.")

    from psm_indexer.evaluation import comparison
    from psm_indexer.evaluation.answers import read_answers
    from psm_indexer.evaluation.page import COLUMNS, check_writable, write_page
    from psm_indexer.sources.word_lists import read_word_list

    page = page or paths.home() / "reports" / f"{collection.name}.html"
    check_writable(page)
    truths = read_answers(answers, collection.pointer().language) if answers else None
    with progress_bars() as progress:
        result = comparison.evaluate(
            collection, truths, read_word_list(words, encoding or "") if words else (), progress
        )
    write_page(result, page)
    if as_json:
        return print_json(result | {"report": str(page)})
    say(
        f"{result['words']} words, {result['test_images']:,} test images, {result['training_images']:,} training images"
    )
    say(" " * 14 + "".join(f"{title:>{max(len(title) + 2, 7)}}" for title in COLUMNS.values()))
    for method, figures in result["methods"].items():
        cells = (
            f"{figures[name]:>{max(len(title) + 2, 7)}.{0 if name == 'n_plus' else 3}f}"
            for name, title in COLUMNS.items()
        )
        say(f"{method:<14}" + "".join(cells))
    weakest = ", ".join(f"{word['word']} {word['average_precision']:.2f}" for word in result["weakest_words"][:10])
    return say(f"Weakest words: {weakest}", f"Report: {page}")


def _print_judged(judged: dict[str, Any]) -> None:
    methods = judged["methods"].values()
    rows = {
        f"  {kind}": [each["classes"][kind]["ndcg"] for each in methods]
        for kind in judged["methods"]["live"]["classes"]
    }
    totals = {"Mean": "ndcg", "F1 of all hits": "f1", "Rightly empty": "rightly_empty"}
    rows |= {title: [each[name] for each in methods] for title, name in totals.items()}
    width = max(map(len, rows))
    say(f"{judged['queries']:,} queries. Model {judged['live']} is live, and {judged['newest']} is the newest.")
    say(f"{'nDCG at 10':<{width}}" + "".join(f"{name:>10}" for name in judged["methods"]))
    say(
        *(
            f"{title:<{width}}" + "".join(f"{cell:>10.3f}" for cell in row)
            for title, row in rows.items()
            if None not in row
        )
    )


@click.command()
@click.option(
    "--format",
    "kind",
    type=click.Choice(["csv", "jsonl", "xmp", "fields"]),
    default="csv",
    show_default=True,
    help="fields: our mapping and each id's psm object, for your own loader.",
)
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="psm-es-export",
    show_default=True,
    help="The folder to write to.",
)
@click.option("--lightroom-names", is_flag=True, help="Name XMP sidecars photo.xmp, and not photo.jpg.xmp.")
@click.option("--query", default="", help="Only the hits of this search.")
@click.option("--reviewed", is_flag=True, help="Only the documents that were marked as done in the page's backlog.")
@click.option("--min-probability", type=click.FloatRange(0, 1), default=0.5, show_default=True, help="Of a prediction.")
@click.option("--top", type=click.IntRange(0), help="At most this many predictions for a document.")
@json_option
@with_collection
def export(
    collection: "Collection", kind: str, output: Path, lightroom_names: bool, as_json: bool, **scope: Any
) -> None:
    """Write tags and confident predictions as files. No file of anyone else's is overwritten."""
    from psm_indexer.reports.export import Scope
    from psm_indexer.reports.export import export as write

    with progress_bars() as progress:
        result = write(collection, kind, output, Scope(**scope), progress, lightroom_names)
    if as_json:
        return print_json(result)
    say(*(f"Left as it is: {name}" for name in result["not_overwritten"]))
    return say(f"Exported {result['count']:,} documents to {', '.join(result['files']) or result['folder']}")
