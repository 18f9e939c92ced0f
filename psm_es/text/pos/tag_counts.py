"""The counts that a tagger is made of, and their file."""

import gzip
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import orjson

from psm_es.errors import PsmError
from psm_es.paths import replacing
from psm_es.text.pos.spelling import UNTOLD, cases, endings, fold
from psm_es.text.pos.viterbi import BOUNDARY

FORMAT = 1
UNIVERSAL_TAGS = (
    *("ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM"),
    *("PART", "PRON", "PROPN", "PUNCT", "SCONJ", "SYM", "VERB", "X"),
)
OWN_STATE_WORDS = 100
"""How many of the commonest words get states of their own: "to" and "of" are followed by different things."""
RARE = 10
"""Words seen at most this often stand in for the words never seen."""

Sentence = Sequence[tuple[str, str]]
"""Words with their tags."""

Table = dict[str, str]
"""Rows of counts, packed as "NOUN 3 VERB 1". Unpacking a row on first use keeps loading quick."""


@dataclass(frozen=True)
class Smoothing:
    """Lidstone's parameter for each estimate, as the total pseudo-count added to a row."""

    transition: float = 64.0
    word: float = 0.5
    ending: float = 8.0
    case: float = 2.0


@dataclass(frozen=True)
class TagCounts:
    transitions: Table
    """History (see `histories`) -> next state. A state is a tag, or "TAG/n" for the n-th word of `own_states`."""
    words: Table
    """Folded word -> "TAG:case"."""
    endings: Table
    """Shape and suffix -> tag, over rare words."""
    cases: Table
    """Tag -> case, over rare words."""
    own_states: dict[str, int]
    smoothing: Smoothing = field(default_factory=Smoothing)
    credit: str = ""


def unpack(row: str) -> dict[str, int]:
    parts = row.split()
    return dict(zip(parts[::2], map(int, parts[1::2]), strict=True))


def state_of(tag: str, word: str, own_states: Mapping[str, int]) -> str:
    return f"{tag}/{own_states[word]}" if word in own_states else tag


def tag_of(state: str) -> str:
    return state.partition("/")[0]


def histories(before: str, last: str) -> list[str]:
    """Ever more exact descriptions of the two states before a word."""
    return ["", f"~{tag_of(last)}", last, f"{tag_of(before)} {last}"]


def count(sentences: Sequence[Sentence], credit: str = "") -> TagCounts:
    frequency = Counter(fold(token) for sentence in sentences for token, _ in sentence)
    common = [word for word, seen in frequency.most_common(OWN_STATE_WORDS) if seen > RARE]
    own_states = {word: rank for rank, word in enumerate(common)}
    words = _count_words(sentences)
    by_ending, by_case = _count_spellings({word: row for word, row in words.items() if frequency[word] <= RARE})
    transitions = _count_transitions(sentences, own_states)
    return TagCounts(_pack(transitions), _pack(words), _pack(by_ending), _pack(by_case), own_states, credit=credit)


def _count_words(sentences: Sequence[Sentence]) -> dict[str, Counter[str]]:
    rows: dict[str, Counter[str]] = defaultdict(Counter)
    for sentence in sentences:
        for (token, tag), case in zip(sentence, cases([token for token, _ in sentence]), strict=True):
            rows[fold(token)][f"{tag}:{case}"] += 1
    return rows


def _count_spellings(rare: Mapping[str, Counter[str]]) -> tuple[dict[str, Counter[str]], dict[str, Counter[str]]]:
    """Count each word once a tag, however often it was seen: a new word is a new type, not a new token."""
    by_ending: dict[str, Counter[str]] = defaultdict(Counter)
    by_case: dict[str, Counter[str]] = defaultdict(Counter)
    for word, row in rare.items():
        uses = [use.split(":") for use in row]
        for ending in endings(word):
            by_ending[ending].update({tag for tag, _ in uses})
        for tag, case in uses:
            if case != UNTOLD:
                by_case[tag][case] += 1
    # An ending that only one word has says little, and such endings are most of the table.
    return {ending: row for ending, row in by_ending.items() if row.total() > 1}, by_case


def _count_transitions(sentences: Sequence[Sentence], own_states: Mapping[str, int]) -> dict[str, Counter[str]]:
    rows: dict[str, Counter[str]] = defaultdict(Counter)
    for sentence in sentences:
        states = [BOUNDARY, BOUNDARY, *(state_of(tag, fold(token), own_states) for token, tag in sentence), BOUNDARY]
        for before, last, state in zip(states, states[1:], states[2:], strict=False):
            for history in histories(before, last):
                rows[history][state] += 1
    return rows


def _pack(rows: Mapping[str, Counter[str]]) -> Table:
    return {key: " ".join(f"{name} {n}" for name, n in sorted(row.items())) for key, row in sorted(rows.items())}


def save(counts: TagCounts, path: Path) -> None:
    with replacing(path) as scratch:
        # No timestamp, so that the same corpus gives the same bytes.
        scratch.write_bytes(gzip.compress(orjson.dumps({"format": FORMAT, **asdict(counts)}), mtime=0))


def load(path: Path) -> TagCounts:
    remedy = "Fit it again with `psm-es fit-tagger`, or delete it."
    try:
        stored = orjson.loads(gzip.decompress(path.read_bytes()))
        if (version := stored.pop("format")) != FORMAT:
            raise PsmError(f"The tagger {path} has format {version}, and this version reads {FORMAT}. {remedy}")
        return TagCounts(smoothing=Smoothing(**stored.pop("smoothing")), **stored)
    except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError, AttributeError) as error:
        raise PsmError(f"Cannot read the tagger {path} ({error}). {remedy}") from error
