"""The text that stands in a document's pictures: how it is indexed, and which of its lines a query found."""

from collections.abc import Collection
from typing import NamedTuple

from psm_es.document.schema import OWN_TEXT, Document, Image
from psm_es.engine.dialect import Json
from psm_es.text.matching import sequence
from psm_es.text.misreadings import misread_keys, sought_keys

LONGEST_QUOTE = 200
SIFTED = 8
FEW_PAGES = 5
MOST_PAGES = 50


class Line(NamedTuple):
    picture: int
    text: str
    share: float
    """Of the words sought, that its picture has."""


def text_fields(document: Document, language: str) -> Json:
    """No model learns from these. Each picture's terms are one value, so a phrase may run over its lines."""
    if not (terms := [found for image in document.images if (found := sequence("\n".join(image.lines), language))]):
        return {}
    keys = {key for image in document.images for key in misread_keys(_read_lines(image), language)}
    values = list(dict.fromkeys(map(" ".join, terms)))
    return {"ocr": values, "ocr_length": sum(len(each.split()) for each in values), "misread": sorted(keys) or None}


def read_words(document: Document, language: str) -> set[str]:
    return {term for image in document.images for term in sequence("\n".join(_read_lines(image)), language)}


def best_line(document: Document, words: Collection[str], language: str) -> Line | None:
    """Of the picture that has most of the words, the fewest lines that have most. A misread word counts half."""

    def matched(lines: list[str], read: list[str]) -> float:
        terms, keys = set(sequence("\n".join(lines), language)), misread_keys(read, language)
        return sum(1 if word in terms else 0.5 * bool(sought_keys(word) & keys) for word in words)

    # Taking a page apart is slow, so the pages are first sifted for the words' starts.
    texts = [" ".join(image.lines).lower() for image in document.images]
    seen = {place: sum(word[:SIFTED] in text for word in words) for place, text in enumerate(texts) if text}
    places = sorted(seen, key=lambda place: -seen[place])[: FEW_PAGES if any(seen.values()) else MOST_PAGES]
    counts = {place: matched(document.images[place].lines, _read_lines(document.images[place])) for place in places}
    if not any(counts.values()):
        return None
    image = document.images[place := max(counts, key=counts.__getitem__)]
    lines, read = image.lines, set(_read_lines(image))
    runs = [lines[start : start + length] for length in range(1, min(len(words), 3) + 1) for start in range(len(lines))]
    best = max(runs, key=lambda run: matched(run, [line for line in run if line in read]))
    return Line(place, " ".join(best)[:LONGEST_QUOTE], counts[place] / len(words))


def _read_lines(image: Image) -> list[str]:
    """A PDF's own text cannot have been misread."""
    return [line for name, lines in image.texts.items() if name != OWN_TEXT for line in lines]
