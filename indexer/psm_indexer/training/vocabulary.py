"""Which words a model predicts, and which images have them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from psm_es.model.numerics import Sparse
from psm_es.text.everyday import everyday_words
from psm_es.text.restricted import is_restricted
from psm_es.text.words import is_ordinary, key, label, tokens
from psm_es.vectors import Indices, Mask
from psm_indexer.sources.word_lists import MAX_WORDS, withheld_keys
from psm_indexer.state.options import ModelOptions
from psm_indexer.training.people import name_parts
from psm_indexer.training.sample import Picture, Sample
from psm_indexer.training.thesaurus import ancestors, with_broader

FEW_TAGGED = 20
"""Below this many images with words, every word is known from a few examples, and the everyday list is added."""
MENTIONS = 3
PHRASE_MENTIONS = 8
"""How many images a word, or a phrase, needs if it is never a tag."""
TAGGED_SHARE = 0.2
"""A word is learned from tags alone if at least this share of its uses are tags."""
MENTION_BESIDE_TAGS = 0.25
"""What is left of a word's weight in a tagged image's text, if it is a tag and not one of that image's."""
_SUBDIVIDED = re.compile(r"(.*\w) ?(?:: |--)")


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
    """Each phrase of running text whose words are all in the vocabulary, with those words."""
    by_tags: Mask
    tagged: Mask
    proper: Mask
    broader: dict[str, list[str]]
    suggestions: list[str]

    @property
    def tree(self) -> Indices:
        columns = self.columns
        pairs = {(columns.get(each), columns.get(word)) for word, above in self.broader.items() for each in above}
        return np.array(sorted(pair for pair in pairs if None not in pair), int).reshape(-1, 2)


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
    entries, broader = _entries(options, language), _tree(sample, options, language)
    pictures = [with_broader(picture, broader) for picture in sample.pictures] if broader else sample.pictures
    listed = withheld_keys(options.never_predict, {*sample.typed, *entries}, language)
    listed |= {word for word, above in broader.items() if not listed.isdisjoint(above)}
    withheld = listed | (set(sample.people) - sample.homonyms)
    of_people = name_parts(sample.people) - sample.homonyms
    tags = Counter(word for picture in pictures for word, weight in picture.terms.items() if weight == 1)
    uses = Counter(word for picture in pictures for word in picture.terms)

    def allowed(word: str) -> bool:
        parts = word.split()
        phrases = {" ".join(parts[i:j]) for i in range(len(parts)) for j in range(i + 1, len(parts) + 1)}
        named = not tags[word] and not of_people.isdisjoint(parts)
        return not named and withheld.isdisjoint(phrases) and not is_restricted(word)

    preferred = {key(name, language): word for word, entry in entries.items() for name in entry["synonyms"]}
    preferred = {name: word for name, word in preferred.items() if name not in entries and name not in withheld}
    spellings = {word: ways[0] for word, ways in sample.spellings.items()}
    spellings |= {
        key(word, language): word for word in earlier if word in sample.spellings.get(key(word, language), [word])
    }
    spellings |= {word: label(entry["term"]) for word, entry in entries.items()}
    for name in preferred.keys() & uses.keys():
        tags[preferred[name]] += tags[name]
        uses[preferred[name]] += uses[name]
    if options.vocabulary:
        confirmed = sorted({word for picture in pictures for word in picture.confirmed} - preferred.keys())
        words = [word for word in dict.fromkeys([*entries, *confirmed]) if reads_text or word in uses]
    else:
        least = {False: MENTIONS if len(pictures) > 200 else 2, True: PHRASE_MENTIONS}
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
    # A tag outside the vocabulary also shows that its picture was tagged.
    tag_words = {word for word in describing if TAGGED_SHARE * uses[word] <= tags[word] > 0}
    by_tags = np.array([word in tag_words for word in words], bool)
    tagged = np.array(
        [any(p.terms[w] == 1 for w in (tag_words & p.terms.keys()) - p.confirmed) for p in pictures], bool
    )
    # Where the few tags would teach less than the text, they are only more of it.
    by_tags &= (is_tag | (tagged.sum() >= FEW_TAGGED)) & tagged.any()
    typed = [entries[word]["term"] if word in entries else sample.typed.get(word, "") for word in words]
    targets = set(preferred.values())
    is_used = np.array([word in sample.typed or word in targets for word in words], bool)
    is_suggested = is_used & (by_tags | taught) | (tagged.sum() < FEW_TAGGED)
    is_suggested |= bool(options.vocabulary) & ~np.isin(words, [each for above in broader.values() for each in above])
    return Vocabulary(
        *(labels, glosses, columns, sorted(withheld), counts, rejected, taught, is_tag, described, from_text, phrases),
        *(by_tags, tagged, _proper(typed, language), broader),
        [(name or plain) * bool(shown) for name, plain, shown in zip(typed, labels, is_suggested, strict=True)],
    )


def _given(options: ModelOptions) -> list[dict[str, Any]]:
    """A broader term such as `animals: birds` or `Animals--Birds` lies under its heading."""
    given = [*options.synonyms, *options.vocabulary]
    divided = filter(None, (_SUBDIVIDED.match(term) for entry in given for term in entry.get("broader", ())))
    headings = {found.string: found[1] for found in divided}
    return [*({"term": term, "synonyms": [], "gloss": "", "broader": [top]} for term, top in headings.items()), *given]


def _entries(options: ModelOptions, language: str) -> dict[str, dict[str, Any]]:
    """By their keys. A broader term is one too, though it has no row of its own."""
    given = _given(options)
    above = ({"term": term, "synonyms": [], "gloss": ""} for entry in given for term in entry.get("broader", ()))
    return {key(entry["term"], language): entry for entry in [*above, *given]}


def _tree(sample: Sample, options: ModelOptions, language: str) -> dict[str, list[str]]:
    """A synonym lies under all that its term does."""
    listed = (
        (key(name, language), key(above, language))
        for entry in _given(options)
        for name in [entry["term"], *entry["synonyms"]]
        for above in entry.get("broader", ())
    )
    return ancestors([*listed, *sample.broader])


def _proper(typed: Sequence[str], language: str) -> Mask:
    """Tags with a capital, where most have none; or else where no dictionary has them. German has one on every noun."""
    has_capital = np.array([term != term.lower() for term in typed], bool)
    if language != "de" and 2 * has_capital.sum() < sum(map(bool, typed)):
        return has_capital
    is_known = [all(is_ordinary(each, language) for each in tokens(term)) for term in typed]
    return np.asarray(has_capital & ~np.array(is_known, bool))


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
