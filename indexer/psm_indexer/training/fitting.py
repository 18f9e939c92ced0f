"""A training run: sample, vocabulary, fit, store."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from psm_es.document.fields import OURS
from psm_es.document.record import content_keys
from psm_es.document.sampling import draw_landmarks
from psm_es.encoders import Space
from psm_es.encoders.batches import encode_words
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.model.estimator import Record
from psm_es.model.estimator_fit import draft
from psm_es.model.fit import Fit, finish, fit_chapter
from psm_es.model.held_out import phrase_gains
from psm_es.model.settings import Settings
from psm_es.model.training_set import TrainingSet
from psm_es.store import blobs, generation
from psm_es.store.lexicon import Lexicon, lexicon_rules
from psm_es.store.pointer import Pointer
from psm_es.text.everyday import everyday_vectors, everyday_words
from psm_es.text.matching import MARK_LENGTH
from psm_es.text.words import label
from psm_es.vectors import Floats, Mask, unit
from psm_indexer.progress import Progress
from psm_indexer.state import housekeeping
from psm_indexer.state.lease import Lease
from psm_indexer.state.options import ModelOptions, save_options
from psm_indexer.training.field_values import field_values
from psm_indexer.training.history import training_record
from psm_indexer.training.sample import SENTENCES, Sample, draw_sample, word_counts
from psm_indexer.training.vocabulary import Vocabulary, choose_vocabulary
from psm_indexer.writing.reencoding import encode_missing

SHARED_VALUE = 3
DOUBTFUL_TAGS = 100
SPELLINGS = 20_000
LEAST_SKILL = 0.1
"""A word of running text is predicted only if it does this well on held-out images, where 0 is chance."""
BOOKKEEPING_SHARE = 0.6
BOOKKEEPING_LEAST = 100
"""So must a tag that is on this share of all images, and on this many: it may be what a program wrote on each."""
LEAST_PHRASE_GAIN = 0.05
"""A phrase must also do this much better than its words together."""
FEW_EXAMPLES = 10
MOST_READ_TWICE = 300
"""With more such words, that would take too long."""


class Names:
    """The text tower's vectors for words. The last model's are reused, so only new words cost anything."""

    def __init__(self, space: Space, earlier: Json) -> None:
        self.space = space
        self.vectors = dict(zip(earlier.get("glosses", ()), earlier.get("names", ()), strict=False))
        self.asked: set[str] = set()
        self._everyday: Floats | None = earlier.get("everyday")
        if earlier.get("everyday_words") != everyday_words():
            self._everyday = None

    def of(self, glosses: Sequence[str], progress: Progress) -> Floats | None:
        if not self.space.reads_text:
            return None
        if (everyday := self.everyday()) is not None:
            self.vectors = dict(zip(everyday_words(), everyday.astype(np.float16), strict=False)) | self.vectors
        self.asked.update(glosses)
        new = [gloss for gloss in dict.fromkeys(glosses) if gloss not in self.vectors]
        vectors = encode_words(self.space, new, lambda done: progress("Reading words", done, len(new)))
        self.vectors.update(zip(new, vectors.astype(np.float16), strict=True))
        return np.array([self.vectors[gloss] for gloss in glosses], np.float32).reshape(-1, self.space.dimensions)

    def everyday(self) -> Floats | None:
        if self._everyday is None and self.space.reads_text:
            self._everyday = everyday_vectors(self.space)
        return self._everyday


def training_set(
    sample: Sample, vocabulary: Vocabulary, names: Names, language: str, progress: Progress
) -> TrainingSet:
    return TrainingSet(
        embeddings=unit(np.array([picture.codes for picture in sample.pictures]).reshape(-1, names.space.dimensions)),
        counts=vocabulary.counts,
        rejected=vocabulary.rejected,
        described=vocabulary.described,
        represents=np.array([picture.represents for picture in sample.pictures], np.float32),
        taught=vocabulary.taught,
        by_tags=vocabulary.by_tags,
        tagged=vocabulary.tagged,
        proper=vocabulary.proper,
        name_keys=[content_keys(word, language) for word in vocabulary.labels],
        records=_records(sample, vocabulary.tagged),
        tree=vocabulary.tree,
        names=_read_twice(names, vocabulary, progress),
        everyday=names.everyday(),
    )


def _read_twice(names: Names, vocabulary: Vocabulary, progress: Progress) -> Floats | None:
    """A tag with few examples leans on its name, so that is also read as something that a picture has in it."""
    plain, examples = names.of(vocabulary.glosses, progress), (vocabulary.counts > 0).sum(axis=0)
    rare = np.flatnonzero(vocabulary.by_tags & ~vocabulary.taught & (examples > 0) & (examples <= FEW_EXAMPLES))
    phrases = [f"a picture with {vocabulary.glosses[word]} in it." for word in rare]
    if plain is not None and 0 < len(rare) <= MOST_READ_TWICE and (again := names.of(phrases, progress)) is not None:
        change = again - plain[rare]
        plain[rare] += (change - change.mean(axis=0)) / 2
    return plain


def _records(sample: Sample, tagged: Mask) -> list[Record]:
    """With only the values that several documents share, of fields that untagged ones have too."""
    records = [picture.record for picture in sample.pictures]
    uses, marks = Counter(value for record in records for value in record.fields), [Counter[str](), Counter[str]()]
    for record, has_tags in zip(records, tagged.tolist(), strict=True):
        marks[has_tags].update({value[:MARK_LENGTH] for value in record.fields})
    usable = {mark for mark, count in marks[0].items() if 2 * count * tagged.sum() >= marks[1][mark] * (~tagged).sum()}
    kept = {value for value, count in uses.items() if count >= SHARED_VALUE and value[:MARK_LENGTH] in usable}
    return [Record([value for value in record.fields if value in kept], record.text) for record in records]


def fit_sample(
    sample: Sample, options: ModelOptions, language: str, names: Names, progress: Progress, earlier: Sequence[str] = ()
) -> tuple[Vocabulary, TrainingSet, Fit]:
    """Chooses the words and fits a model. Words that cannot be seen are then left out."""

    def without(unseen: set[str]) -> tuple[Vocabulary, TrainingSet]:
        vocabulary = choose_vocabulary(sample, options, language, names.space.reads_text, earlier, unseen)
        data = training_set(sample, vocabulary, names, language, progress)
        progress("Fitting the model", 0, 0)
        return vocabulary, data

    vocabulary, data = without(set())
    if options.model == "chapter":
        return vocabulary, data, fit_chapter(data, options.seed, options.concepts)
    settings = Settings(seed=options.seed)
    drafted, words = draft(data, settings), np.arange(len(vocabulary.labels))
    unskilled, gains = (
        ~(drafted.skill >= LEAST_SKILL),
        phrase_gains(drafted.held_out, vocabulary.phrases, drafted.skill),
    )
    failed = vocabulary.from_text & (unskilled | (gains < LEAST_PHRASE_GAIN))
    is_everywhere = (vocabulary.counts > 0).sum(axis=0) > max(
        BOOKKEEPING_SHARE * len(sample.pictures), BOOKKEEPING_LEAST
    )
    failed |= is_everywhere & ~vocabulary.taught & unskilled & (not options.vocabulary)
    if unseen := {word for word, column in vocabulary.columns.items() if failed[column]}:
        (first, first_data), (vocabulary, data) = (vocabulary, data), without(unseen)
        places = {word: place for place, word in enumerate(first.labels)}
        is_alike = all(
            np.array_equal(*(getattr(each, n) for each in (first_data, data))) for n in ("described", "tagged")
        )
        if is_alike and places.keys() >= set(vocabulary.labels):
            words = np.array([places[word] for word in vocabulary.labels], int)
        else:
            drafted, words = draft(data, settings), np.arange(len(vocabulary.labels))
    return vocabulary, data, finish(drafted, data, words, options.seed)


def train(lease: Lease, options: ModelOptions, progress: Progress) -> Json:
    """Stores a new model without making it live. Returns its summary beside the live one's."""
    collection, pointer, space = lease.collection, lease.pointer, lease.pointer.space_of(0)
    if space != pointer.space:
        encode_missing(lease, space, progress)
    earlier = training_record(collection, pointer, pointer.trained)
    sample = draw_sample(lease.engine, pointer, space, progress)
    names = Names(space, earlier if pointer.space_of(pointer.trained) == space else {})
    vocabulary, data, fit = fit_sample(sample, options, pointer.language, names, progress, earlier.get("labels", ()))

    # With too few of the owner's sentences, their mean would be their subjects.
    sentences = names.of(sample.sentences, progress) if len(sample.sentences) == SENTENCES else None

    number = pointer.trained + 1
    summary = {
        "generation": number,
        "model": options.model,
        "trained_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "images": len(sample.pictures),
        "images_with_words": int((data.counts.sum(axis=1) > 0).sum()),
        "words": len(vocabulary.labels),
        "concepts": len(fit.model.mixture.priors),
        "held_out_map": None if fit.quality is None else round(fit.quality, 4),
    }
    training = {
        "labels": vocabulary.labels,
        "documents": lease.engine.count(pointer.index, OURS),
        "word_counts": word_counts(lease.engine, pointer.index),
        "skill": {w: round(float(s), 3) for w, s in zip(vocabulary.labels, fit.skill, strict=True) if not np.isnan(s)},
        "doubtful": _doubtful_tags(fit, sample, vocabulary),
    }
    if data.names is not None:
        # The model's words come first. Those that it dropped are kept too, or the next run would read them again.
        glosses = [*vocabulary.glosses, *sorted(names.asked.difference(vocabulary.glosses))]
        vectors = np.array([names.vectors[gloss] for gloss in glosses], np.float16).reshape(-1, space.dimensions)
        training |= {"glosses": glosses, "names": vectors, "everyday": data.everyday}
        training["everyday_words"] = everyday_words()
    seen = np.where(vocabulary.from_text, np.nan_to_num(fit.skill), 1)
    skills = {word: float(seen[column]) for word, column in vocabulary.columns.items()}
    lexicon = _lexicon(
        fit, sample, vocabulary, data, options, pointer.language, field_values(lease.engine, pointer, skills)
    )
    if sentences is not None:
        lexicon = replace(lexicon, query_centre=sentences.mean(axis=0))
    parts = generation.parts(fit.model, fit.scale, lexicon, summary, training)
    unsaved = generation.Generation(number, space, pointer.suffix(space), pointer.language, parts.__getitem__)
    parts["landmarks"] = vars(draw_landmarks(lease.engine, pointer.index, unsaved))
    for part, values in parts.items():
        lease.renew()
        blobs.save(lease.engine, collection.state_index, f"model-{number}-{part}", values)
    save_options(collection, number, options)
    lease.commit(Pointer.with_model, number)
    housekeeping.prune_models(lease)

    live = None
    with suppress(PsmError):
        live = collection.generation(pointer).summary
    return {"new": summary, "live": live}


def _lexicon(
    fit: Fit,
    sample: Sample,
    vocabulary: Vocabulary,
    data: TrainingSet,
    options: ModelOptions,
    language: str,
    values: dict[str, list[tuple[str, str]]],
) -> Lexicon:
    centre = data.embeddings.mean(axis=0)
    glossed = {label(entry["term"]) for entry in options.vocabulary if entry["gloss"]}
    usual = ((word, ways[0]) for word, ways in sample.spellings.items())
    unpredicted = (pair for pair in usual if pair[0] != pair[1] and pair[0] not in vocabulary.columns)
    return Lexicon(
        labels=vocabulary.labels,
        columns=vocabulary.columns,
        jargon=np.flatnonzero(fit.jargon & vocabulary.is_tag | np.isin(vocabulary.labels, list(glossed))).tolist(),
        withheld=vocabulary.withheld,
        people=sample.people,
        placeholders=sample.placeholders,
        spellings=dict(islice(unpredicted, SPELLINGS)),
        tag_words=np.flatnonzero(vocabulary.is_tag).tolist(),
        taught=np.flatnonzero(vocabulary.taught).tolist(),
        word_level=data.text_level,
        values=values,
        idle=sample.idle,
        broader=vocabulary.broader,
        suggestions=vocabulary.suggestions,
        text_centre=np.zeros_like(centre) if data.everyday is None else data.everyday.mean(axis=0),
        image_centre=centre,
        rules=lexicon_rules(language),
    )


def _doubtful_tags(fit: Fit, sample: Sample, vocabulary: Vocabulary) -> list[Json]:
    """The tags that look least like the other images that have them, for words that the model knows well."""
    if fit.plausibility is None:
        return []
    given = fit.plausibility.multiply(vocabulary.counts == 1).tocoo()
    uses = np.bincount(given.col, minlength=given.shape[1])
    typical = (given.sum(axis=0) / np.maximum(uses, 1))[given.col]
    ratios = np.where(uses[given.col] >= 5, given.data / typical**2, np.inf)
    return [
        {
            "id": sample.pictures[given.row[at]].ids[0],
            "tag": vocabulary.labels[given.col[at]],
            "probability": round(float(given.data[at]), 4),
        }
        for at in np.argsort(ratios)[:DOUBTFUL_TAGS]
        if given.data[at] < 0.2 * typical[at] and np.isfinite(ratios[at])
    ]
