"""Options and progress bars of the commands that write."""

import functools
import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from psm_es.commands.shared import Function, say
from psm_es.text.conventions import TEXT
from psm_indexer.progress import Progress

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
LOG_SECONDS = 15
LISTED = 20
"""Lines of one kind that a run prints."""

scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Encode and fit on this Dask cluster.")


def _encoding(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    try:
        "a".encode(value or "utf-8")
    except (LookupError, UnicodeError) as error:
        raise click.BadParameter("give one such as cp1252, cp1250, cp1251, mac-roman, shift-jis or utf-8") from error
    return value


encoding_option = click.option(
    "--encoding",
    metavar="NAME",
    callback=_encoding,
    help="Of the sheets and word lists, such as cp1252 for Excel's plain CSV. Default: UTF-8.",
)


def with_model_options(command: Function) -> Function:
    """Adds the model's options, and passes the ones that were given as `model_options`."""

    @click.option("--vocabulary", type=_FILE, help="Predict only these terms. An empty file clears it.")
    @click.option("--synonyms", type=_FILE, help="Like --vocabulary, but all other words are still learned.")
    @click.option("--never-predict", type=_FILE, help="Words, one a line, that only ever match as tags.")
    @click.option(
        "--model", type=click.Choice(["default", "chapter"]), help="The default model, or the chapter's as printed."
    )
    @click.option("--concepts", type=click.IntRange(0, 1000), help="K for the chapter's model; 0 chooses by MDL.")
    @click.option("--seed", type=click.IntRange(0, 2**32), help="The same seed and images give the same model.")
    @encoding_option
    @functools.wraps(command)
    def wrapped(never_predict: Path | None, encoding: str | None, **arguments: Any) -> None:
        from psm_indexer.sources.word_lists import read_vocabulary, read_withheld_words

        given = {name: arguments.pop(name) for name in ("model", "concepts", "seed")}
        for name in ("vocabulary", "synonyms"):
            given[name] = (path := arguments.pop(name)) and read_vocabulary(path, encoding or "")
        given["never_predict"] = never_predict and read_withheld_words(never_predict, encoding or "")
        command(model_options={name: value for name, value in given.items() if value is not None}, **arguments)

    return wrapped


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """On standard error: a bar in a terminal, and a line now and then in a log."""
    if not sys.stderr.isatty():
        yield _log_lines()
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, speed_estimate_period=120) as display:
        tasks: dict[str, bars.TaskID] = {}

        def report(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                for task in tasks.values():
                    display.remove_task(task)
                tasks.clear()
                tasks[stage] = display.add_task(stage, total=total or None, completed=done)
            display.update(tasks[stage], completed=done)

        yield report


def _log_lines() -> Progress:
    began, shown = ("", 0.0, 0), time.monotonic()

    def report(stage: str, done: int, total: int) -> None:
        nonlocal began, shown
        now = time.monotonic()
        if stage != began[0]:
            began = stage, now, done
        elif now - shown > LOG_SECONDS and total and done > began[2]:
            left = (total - done) * (now - began[1]) / (done - began[2])
            click.echo(f"{stage}: {done:,} of {total:,}, about {left // 60:.0f} min {left % 60:.0f} s left", err=True)
            shown = now

    return report


def print_run(summary: dict[str, Any]) -> None:
    if typed := [f"{each['name']} ({each['type']})" for each in summary.get("columns", ()) if each["type"] != TEXT]:
        more = f", and {len(typed) - LISTED} more" if len(typed) > LISTED else ""
        say(f"Columns that are not text: {', '.join(typed[:LISTED])}{more}.")
    if guessed := [
        f"{name} as {role}" for name, role in summary.get("roles", {}).items() if name in summary["reasons"]
    ]:
        say(f"Read by their values: {', '.join(guessed[:LISTED])}.")
    if count := summary["notes"].get("not for sale"):
        say(f"Left out as not for sale: {count:,}. --drafts indexes them too.")
    _print_problems(summary)
    say(
        f"{summary['name']}: {summary['count']:,} documents after {summary['seconds']:g} s. "
        f"{summary['written']:,} written ({summary['encoded']:,} encoded), {summary['unchanged']:,} unchanged, "
        f"{summary['removed']:,} removed, {summary['notes'].get('skipped', 0):,} skipped.",
        *(f"Matches no file: {entry['path']}: {entry['reason']}" for entry in summary["unmatched"][:LISTED]),
        *([f"Documents with text in their pictures: {summary['with_text']:,}."] if summary["with_text"] else []),
        *([f"Model {summary['generation']} is live."] if summary["refitted"] else []),
        *([summary["held_back"]] if "held_back" in summary else []),
    )
    if summary["notes"]:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in summary["notes"].items())
        say(f"`psm-es report --name {summary['name']}` lists all notes ({counts}).")


def print_facts(facts: dict[str, Any]) -> None:
    """One a line, and then how each of an attached index's fields is read."""
    roles = facts.get("fields", {})
    say(*(f"{name.replace('_', ' '):<18} {value}" for name, value in facts.items() if name != "fields"))
    say(*(f"{'field ' + path:<18} {role}" for path, role in roles.items()))


def print_preview(plan: dict[str, Any]) -> None:
    uses = {name: [role] for name, role in plan["roles"].items()}
    for column in plan["columns"]:
        uses.setdefault(column["name"], []).append(f"field: {column['type']}")
    width, why = max(map(len, uses), default=0), {name: f" ({reason})" for name, reason in plan["reasons"].items()}
    say(*(f"{name:<{width}}  {' and '.join(use)}{why.get(name, '')}" for name, use in uses.items()))
    for row in plan["rows"]:
        say("", *(f"{name:<9} {json.dumps(value, ensure_ascii=False)[:300]}" for name, value in row.items()))
    say("")
    _print_problems(plan)
    notes = "".join(f" {kind.capitalize()}: {count:,}." for kind, count in plan["notes"].items())
    say(f"{plan['count']:,} documents.{notes} Nothing was written.")


def _print_problems(summary: dict[str, Any]) -> None:
    say(*(f"Skipped {entry['path']}: {entry['reason']}" for entry in summary["skipped"][:LISTED]))
    say(*[column["problem"] for column in summary.get("columns", ()) if column["problem"]][:LISTED])
    if others := list(summary.get("passed_over", {}).items()):
        say(f"Passed over, as no images: {', '.join(f'{count:,} {kind}' for kind, count in others[:LISTED])}.")
    if "no_words" in summary:
        say(summary["no_words"])
