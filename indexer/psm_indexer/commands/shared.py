"""Options and progress bars of the commands that write."""

import functools
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from psm_es.commands.shared import Function, say
from psm_indexer.progress import Progress

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
LOG_SECONDS = 15

scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Encode and fit on this Dask cluster.")


def with_model_options(command: Function) -> Function:
    """Adds the model's options, and passes the ones that were given as `model_options`."""

    @click.option("--vocabulary", type=_FILE, help="Predict only these terms. An empty file clears it.")
    @click.option("--never-predict", type=_FILE, help="Words, one a line, that only ever match as tags.")
    @click.option(
        "--model", type=click.Choice(["default", "chapter"]), help="The default model, or the chapter's as printed."
    )
    @click.option("--concepts", type=click.IntRange(0, 1000), help="K for the chapter's model; 0 chooses by MDL.")
    @click.option("--seed", type=click.IntRange(0, 2**32), help="The same seed and images give the same model.")
    @functools.wraps(command)
    def wrapped(vocabulary: Path | None, never_predict: Path | None, **arguments: Any) -> None:
        from psm_indexer.sources.word_lists import read_vocabulary, read_withheld_words

        given = {name: arguments.pop(name) for name in ("model", "concepts", "seed")}
        given["vocabulary"] = vocabulary and read_vocabulary(vocabulary)
        given["never_predict"] = never_predict and read_withheld_words(never_predict)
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
    say(*(f"Skipped {entry['path']}: {entry['reason']}" for entry in summary["skipped"][:20]))
    say(
        f"{summary['name']}: {summary['count']:,} documents after {summary['seconds']:g} s. "
        f"{summary['written']:,} written ({summary['encoded']:,} encoded), {summary['unchanged']:,} unchanged, "
        f"{summary['removed']:,} removed, {summary['notes'].get('skipped', 0):,} skipped.",
        *(f"Matches no file: {entry['path']}: {entry['reason']}" for entry in summary["unmatched"][:20]),
        *([f"Model {summary['generation']} is live."] if summary["refitted"] else []),
        *([summary["held_back"]] if "held_back" in summary else []),
    )
    if summary["notes"]:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in summary["notes"].items())
        say(f"`psm-es report --name {summary['name']}` lists all notes ({counts}).")
