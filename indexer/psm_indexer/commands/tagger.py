"""`psm-es fit-tagger`."""

from dataclasses import asdict
from pathlib import Path

import click

from psm_es.errors import PsmError
from psm_es.text.pos import tag_counts
from psm_es.text.pos.fitting import fit
from psm_es.text.tagger import LANGUAGE_CODE, user_file
from psm_indexer.sources.tagged_text import read_tagged

_CORPUS = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("fit-tagger")
@click.argument("train", type=_CORPUS)
@click.option("--held-out", type=_CORPUS, required=True, help="Tagged text, apart from TRAIN, to choose the smoothing.")
@click.option("--language", required=True, metavar="CODE", help="The text's language, such as de.")
@click.option("--credit", default="", help="The corpus's authors and licence, kept in the file.")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write here instead of the folder where psm-es looks for your taggers.",
)
def fit_tagger(train: Path, held_out: Path, language: str, credit: str, output: Path | None) -> None:
    """Fit a part-of-speech tagger for a language.

    TRAIN is CoNLL-U, or word<TAB>tag lines with a blank line between sentences. Tags are the universal ones.
    """
    if not LANGUAGE_CODE.fullmatch(language):
        raise PsmError(f"{language!r} is not a language code. Give two or three lower-case letters, such as de.")
    if output and output.exists():
        _refuse_unless_tagger(output)
    output = output or user_file(language)
    counts, accuracy = fit(read_tagged(train), read_tagged(held_out), credit)
    try:
        tag_counts.save(counts, output)
    except OSError as error:
        raise PsmError(f"Cannot write {output}: {error.strerror}.") from error
    smoothing = ", ".join(f"{name} {value:g}" for name, value in asdict(counts.smoothing).items())
    click.echo(f"Held-out accuracy {accuracy:.2%} with {len(counts.words):,} known words (smoothing: {smoothing}).")
    click.echo(f"Wrote {output}")


def _refuse_unless_tagger(path: Path) -> None:
    try:
        tag_counts.load(path)
    except PsmError as error:
        raise PsmError(f"{path} exists and is not a tagger. Choose another --output, or delete it.") from error
