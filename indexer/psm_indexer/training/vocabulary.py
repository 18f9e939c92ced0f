"""Which words a model predicts, and which images have them."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from psm_es.model.numerics import Sparse
from psm_es.text.everyday import everyday_words
from psm_es.text.restricted import is_restricted
from psm_es.text.words import key, label
from psm_es.vectors import Mask
from psm_indexer.sources.word_lists import MAX_WORDS
from psm_indexer.state.options import ModelOptions
from psm_indexer.training.people import name_parts
from psm_indexer.training.sample import Picture, Sample

FEW_TAGGED = 20
"""Below this many images with words, every word is known from a few examples, and the everyday list is added."""
MENTIONS = 3
PHRASE_MENTIONS = 8
"""How many images a word, or a phrase, needs if it is never a tag."""
MENTION_BESIDE_TAGS = 0.25
"""What is left of a word's weight in a tagged image's text, if it is a tag and not one of that image's."""


@dataclass(frozen=True)
class Vocabulary:
    labels: list[str]
    glosses: list[str]
    """What the text tower reads for each word."""
    columns: dict[str, int]
    withheld: list[str]
    counts: Sparse
    rejected: Sparse
    taught: Mask
    is_tag: Mask
    described: Mask
    from_text: Mask
    """Words that only running text vouches for, and that must show that they can be seen."""
    phrases: dict[int, list[int]]


def choose_vocabulary(
    sample: Sample,
    options: ModelOptions,
    language: str,
    reads_text: bool,
    earlier: Sequence[str] = (),
    unseen: Collection[str] = (),
) -> Vocabulary:
    """`earlier` are the last model's labels. They stay, so that queries written against them go on working.

    `unseen` are the keys that a first fit could not see in the pictures.
    """
    pictures = sample.pictures
    listed = {key(word, language) for word in options.never_predict}
    withheld = listed | (set(sample.people) - sample.homonyms)
    of_people = name_parts(sample.people) - sample.homonyms
    tags = Counter(word for picture in pictures for word, weight in picture.terms.items() if weight == 1)
    uses = Counter(word for picture in pictures for word in picture.terms)

    def allowed(word: str) -> bool:
        parts = word.split()
        phrases = {" ".join(parts[i:j]) for i in range(len(parts)) for j in range(i + 1, len(parts) + 1)}
        named = not tags[word] and not of_people.isdisjoint(parts)
        return not named and withheld.isdisjoint(phrases) and not is_restricted(word)

    entries = {key(entry["term"], language): entry for entry in [*options.synonyms, *options.vocabulary]}
    preferred = {key(name, language): word for word, entry in entries.items() for name in entry["synonyms"]}
    preferred = {name: word for name, word in preferred.items() if name not in entries and name not in withheld}
    spellings = {word: ways[0] for word, ways in sample.spellings.items()}
    spellings |= {
        key(word, language): word for word in earlier if word in sample.spellings.get(key(word, language), [word])
    }
    spellings |= {word: label(entry["term"]) for word, entry in entries.items()}
    if options.vocabulary:
        used = {preferred.get(word, word) for word in uses}
        confirmed = sorted({word for picture in pictures for word in picture.confirmed} - preferred.keys())
        words = [word for word in dict.fromkeys([*entries, *confirmed]) if reads_text or word in used]
    else:
        least = {False: MENTIONS if len(pictures) > 200 else 2, True: PHRASE_MENTIONS}
        for name in preferred.keys() & uses.keys():
            tags[preferred[name]] += tags[name]
            uses[preferred[name]] += uses[name]
        words = [word for word in uses if tags[word] or word in entries or uses[word] >= least[" " in word]]
        words = [word for word in words if word not in preferred]
        words.sort(key=lambda word: (-uses[word] - 2 * bool(tags[word]), word))
    words = [word for word in words if allowed(word) and word not in unseen][:MAX_WORDS]

    known = {*words, *preferred}
    describing = {word for word in uses if word in known or (allowed(word) and not (tags[word] and word in unseen))}
    described = np.array([not describing.isdisjoint(p.terms.keys() - p.confirmed) for p in pictures], bool)
    few_tagged = bool(described.sum() < FEW_TAGGED or not words)
    english = {word: entry["gloss"] for word, entry in entries.items()}
    if few_tagged and reads_text and not options.vocabulary:
        everyday = {
            key(pair[0], language): pair for pair in zip(everyday_words(language), everyday_words(), strict=True)
        }
        added = {word: pair[1] for word, pair in everyday.items() if word not in known and allowed(word)}
        words += added
        english |= added
        spellings = {word: label(pair[0]) for word, pair in everyday.items()} | spellings

    columns = {word: column for column, word in enumerate(words)}
    columns |= {name: columns[word] for name, word in preferred.items() if word in columns}
    is_tag = np.array([2 * tags[word] > uses[word] for word in words], bool)
    shape = (len(pictures), len(words))
    counts = _matrix((_weights(picture, columns, is_tag) for picture in pictures), shape)
    confirmations = _matrix(
        ({columns[w]: 1.0 for w in picture.confirmed if w in columns} for picture in pictures), shape
    )
    rejected = _matrix(({columns[w]: 1.0 for w in picture.rejected if w in columns} for picture in pictures), shape)
    examples = (counts > 0).sum(axis=0)
    taught = (examples > 0) & ((2 * confirmations.sum(axis=0) > examples) | few_tagged)

    labels = [spellings.get(word) or spelled(word, spellings) for word in words]
    glosses = [english.get(word) or name for word, name in zip(words, labels, strict=True)]
    from_text = np.array([not tags[word] and word not in entries for word in words], bool) & (examples > 0) & ~taught
    phrases = {
        column: [columns[part] for part in word.split()]
        for column, word in enumerate(words)
        if from_text[column] and " " in word and all(part in columns for part in word.split())
    }
    return Vocabulary(
        labels, glosses, columns, sorted(withheld), counts, rejected, taught, is_tag, described, from_text, phrases
    )


def spelled(word: str, spellings: dict[str, str]) -> str:
    """A key of several words, with each as the owner writes it."""
    return " ".join(spellings.get(part, part) for part in word.split())


def _weights(picture: Picture, columns: dict[str, int], is_tag: Mask) -> dict[int, float]:
    has_tags = 1 in picture.terms.values()
    weights: dict[int, float] = {}
    for word, weight in picture.terms.items():
        if word in columns and word not in picture.rejected:
            # The owner tagged this image, uses this word as a tag, and chose not to: `blue` in `Navy Blue Shirt`.
            passed_over = weight < 1 and has_tags and is_tag[columns[word]]
            weights[columns[word]] = max(
                weight * (MENTION_BESIDE_TAGS if passed_over else 1), weights.get(columns[word], 0)
            )
    return weights


def _matrix(rows: Iterable[dict[int, float]], shape: tuple[int, int]) -> Sparse:
    cells = np.array([(row, *cell) for row, cells in enumerate(rows) for cell in cells.items() if cell[1]]).reshape(
        -1, 3
    )
    places = cells[:, 0].astype(np.int32), cells[:, 1].astype(np.int32)
    return csr_array((cells[:, 2].astype(np.float32), places), shape=shape)
