"""`psm-es fit-tagger`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import click

from psm_es.errors import PsmError
from psm_es.paths import replacing
from psm_es.text.pos import tag_counts
from psm_es.text.pos.fitting import accuracy, fit, fit_rules, fit_untagged
from psm_es.text.pos.transformations import Rule
from psm_es.text.tagger import LANGUAGE_CODE, Tagger, rules_beside, user_file
from psm_indexer.sources.tagged_text import read_possible_tags, read_tagged, read_untagged

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("fit-tagger")
@click.argument("train", type=_FILE)
@click.option("--held-out", type=_FILE, help="Tagged text, apart from TRAIN, to choose settings and report accuracy.")
@click.option("--word-list", type=_FILE, help="Each word's possible tags. TRAIN is then plain text, a sentence a line.")
@click.option("--rules", type=click.IntRange(0, 1000), default=0, help="Also learn up to this many correcting rules.")
@click.option("--language", required=True, metavar="CODE", help="The text's language, such as de.")
@click.option("--credit", default="", help="The corpus's authors and licence, kept in the file.")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write here instead of the folder where psm-es looks for your taggers.",
)
def fit_tagger(
    train: Path,
    held_out: Path | None,
    word_list: Path | None,
    rules: int,
    language: str,
    credit: str,
    output: Path | None,
) -> None:
    """Fit a part-of-speech tagger for a language.

    TRAIN is CoNLL-U, or word<TAB>tag lines with a blank line between sentences. Tags are the universal ones.
    """
    if not LANGUAGE_CODE.fullmatch(language):
        raise PsmError(f"{language!r} is not a language code. Give two or three lower-case letters, such as de.")
    if not (held_out or word_list) or (word_list and rules):
        raise click.UsageError("Give --held-out with tagged text, or --word-list with plain text and no --rules.")
    if output and output.exists():
        _refuse_unless_tagger(output)
    output, judged = output or user_file(language), read_tagged(held_out) if held_out else []
    if rules and rules_beside(output).exists():
        raise PsmError(f"{rules_beside(output)} may hold rules of your own. Move it away to learn new ones.")

    learned: list[Rule] = []
    if word_list:
        counts = fit_untagged(read_untagged(train), read_possible_tags(word_list), credit)
    else:
        counts, _ = fit(sentences := read_tagged(train), judged, credit)
        learned = fit_rules(sentences, judged, counts, rules) if rules else []
    _write(counts, learned, output)

    smoothing = ", ".join(f"{name} {value:g}" for name, value in asdict(counts.smoothing).items())
    measured = f"Held-out accuracy {accuracy(Tagger(counts).tag, judged):.2%}" if judged else "Accuracy not measured,"
    click.echo(f"{measured} with {len(counts.words):,} known words (smoothing: {smoothing}).")
    if rules:
        gained = f"{len(learned)} rules raise it to {accuracy(Tagger(counts, learned).tag, judged):.2%}."
        click.echo(f"{gained} They are in {rules_beside(output)}" if learned else "No rule raises it, so none is kept.")
    click.echo(f"Wrote {output}")


def _write(counts: tag_counts.TagCounts, rules: Sequence[Rule], output: Path) -> None:
    try:
        tag_counts.save(counts, output)
        if rules:
            with replacing(rules_beside(output)) as scratch:
                scratch.write_text("".join(f"{rule}\n" for rule in rules), "utf-8")
    except OSError as error:
        raise PsmError(f"Cannot write {output}: {error.strerror}.") from error


def _refuse_unless_tagger(path: Path) -> None:
    try:
        tag_counts.load(path)
    except PsmError as error:
        raise PsmError(f"{path} exists and is not a tagger. Choose another --output, or delete it.") from error
