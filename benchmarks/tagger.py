"""Accuracy and speed of the shipped tagger on UD English EWT, beside NLTK's taggers trained on the same data.

    uv pip install nltk
    python benchmarks/tagger.py UD_EWT_FOLDER

The folder holds train.tsv and test.tsv. Rates are by CPU time.
"""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import click
import nltk

from psm_es.text.pos import tag_counts
from psm_es.text.pos.fitting import accuracy, fit_untagged
from psm_es.text.pos.spelling import fold
from psm_es.text.pos.tag_counts import Sentence
from psm_es.text.pos.transformations import read_rules
from psm_es.text.tagger import SHIPPED, Tagger
from psm_indexer.sources.tagged_text import read_tagged

Tag = Callable[[list[str]], Sequence[str]]


def taggers(train: list[Sentence]) -> Iterator[tuple[str, Tag]]:
    counts, possible = tag_counts.load(SHIPPED / "en.json.gz"), defaultdict(set)
    yield "psm-es", Tagger(counts, read_rules(SHIPPED / "en.rules")).tag
    yield "... without its rules", Tagger(counts).tag
    for token, tag in (pair for sentence in train for pair in sentence):
        possible[fold(token)].add(tag)
    texts = [[token for token, _ in sentence] for sentence in train]
    yield "... by Baum-Welch, from a word list", Tagger(fit_untagged(texts, possible, "")).tag
    nouns = nltk.DefaultTagger("NOUN")
    yield "Most frequent tag", tags_only(nltk.UnigramTagger(train, backoff=nouns))
    yield "NLTK HMM", tags_only(nltk.HiddenMarkovModelTagger.train(train))
    # Brill's rules correct a first guess, which needs a guesser for unknown words to be a fair rival.
    first_guess = nltk.UnigramTagger(train, backoff=nltk.AffixTagger(train, backoff=nouns))
    yield "NLTK Brill", tags_only(nltk.BrillTaggerTrainer(first_guess, nltk.brill.fntbl37()).train(train, 300))
    random.seed(0)
    perceptron = nltk.PerceptronTagger(load=False)
    perceptron.train(train, nr_iter=5)
    yield "NLTK perceptron", tags_only(perceptron)


def tags_only(tagger: nltk.TaggerI) -> Tag:
    return lambda tokens: [tag for _, tag in tagger.tag(tokens)]


def timed(tag: Tag, test: list[Sentence]) -> tuple[float, float]:
    """Accuracy and words a second."""
    start = time.process_time()
    share = accuracy(tag, test)
    return share, sum(map(len, test)) / (time.process_time() - start)


def recased(sentences: list[Sentence], change: Callable[[str], str]) -> list[Sentence]:
    return [[(change(token), tag) for token, tag in sentence] for sentence in sentences]


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    test = read_tagged(folder / "test.tsv")
    print(
        "| Tagger | Accuracy | All lower case | Every Word Capitalised | Words/s, first pass | Words/s, second pass |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    for name, tag in taggers(read_tagged(folder / "train.tsv")):
        (share, first), (_, second) = timed(tag, test), timed(tag, test)
        lower, title = (accuracy(tag, recased(test, change)) for change in (str.lower, str.capitalize))
        print(f"| {name} | {share:.1%} | {lower:.1%} | {title:.1%} | {first:,.0f} | {second:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
