"""Fits each method to the same features without the test images' words, and scores them alike."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.model import metrics
from psm_es.model.estimator import Record
from psm_es.model.fit import fit_chapter
from psm_es.model.semantic import CONFIDENT
from psm_es.model.training_set import STATED
from psm_es.store.collection import Collection
from psm_es.text.restricted import is_restricted
from psm_es.text.words import key
from psm_es.vectors import Floats, Mask
from psm_indexer.evaluation.baselines import kernel_estimate, logistic_regression, mbrm, with_tf_idf
from psm_indexer.evaluation.metrics import annotation_quality, interval, precision_curve
from psm_indexer.progress import Progress, silent
from psm_indexer.state.options import options_of
from psm_indexer.training.fitting import Names, fit_sample
from psm_indexer.training.history import training_record
from psm_indexer.training.sample import Picture, Sample, draw_sample

HELD_OUT_SHARE = 0.2
MOST_HELD_OUT = 1000
MOST_WORDS = 1000
DEPTH = 50
BASELINES = {"logistic": logistic_regression, "kernel": kernel_estimate, "MBRM": mbrm}


def evaluate(
    collection: Collection,
    answers: Mapping[str, set[str]] | None = None,
    words: Sequence[str] = (),
    progress: Progress = silent,
) -> Json:
    pointer = collection.pointer()
    options = options_of(collection, pointer, pointer.trained)
    sample = draw_sample(collection.engine, pointer, pointer.space, progress, also=list(answers or ()))
    truths = _truths(sample, answers)
    pictures = [_unlabelled(p, truths[row]) if row in truths else p for row, p in enumerate(sample.pictures)]
    sample = replace(sample, pictures=pictures)
    names = Names(pointer.space, training_record(collection, pointer, pointer.generation))
    vocabulary, data, fit = fit_sample(sample, replace(options, model="default"), pointer.language, names, progress)

    scored = _scored_words(truths, words, vocabulary.columns, pointer.language)
    columns = np.array([vocabulary.columns.get(word, -1) for word in scored])
    labels = [
        given or (vocabulary.labels[c] if c >= 0 else word)
        for (word, given), c in zip(scored.items(), columns, strict=True)
    ]
    as_columns = [{vocabulary.columns.get(word, word) for word in found} for found in truths.values()]
    truth = np.array([[vocabulary.columns.get(word, word) in found for word in scored] for found in as_columns])
    test = data.embeddings[list(truths)]

    def spread(values: Floats, elsewhere: Floats | float = 0.0) -> Floats:
        """From the model's words to the scored ones."""
        return np.where(columns >= 0, np.pad(values, ((0, 0), (0, 1)))[:, columns], elsewhere)

    progress("Fitting the models", 0, 0)
    texts = names.of(
        [vocabulary.glosses[c] if c >= 0 else name for name, c in zip(labels, columns, strict=True)], progress
    )
    unknown: Floats | float = 0.0
    methods: dict[str, tuple[Floats, Floats]] = {}
    if texts is not None and data.everyday is not None:
        # As in a search: the text tower ranks a word that the model lacks, unless it may not be predicted.
        allowed = [not is_restricted(word) and word not in vocabulary.withheld for word in scored]
        unknown = test @ (texts - data.everyday.mean(axis=0)).T * allowed
        methods["encoder alone"] = (test @ texts.T, test @ texts.T)
    default = fit.model.predict(test, [data.records[row] for row in truths])
    probabilities = spread(default.probabilities)
    methods = {"psm-es": (spread(default.log_scores, unknown), probabilities)} | methods
    is_of_tags = data.by_tags[columns[columns >= 0]].all() and data.tagged.any()
    if (labelled := data.tagged if is_of_tags else data.counts.sum(axis=1) > 0).sum() >= 2:
        known = data.counts[labelled][:, np.maximum(columns, 0)].toarray() >= STATED
        for name, baseline in BASELINES.items():
            estimates = baseline(data.embeddings[labelled], known, test)
            methods[name] = (np.where(columns >= 0, estimates, unknown), estimates * (columns >= 0))
        if any(data.records[row].text for row in truths) and is_of_tags:
            joined = with_tf_idf(data.embeddings, [record.text for record in data.records])
            estimates = logistic_regression(joined[labelled], known, joined[list(truths)])
            methods["logistic with text"] = (np.where(columns >= 0, estimates, unknown), estimates * (columns >= 0))
        chapter = fit_chapter(data, options.seed, options.concepts).model.predict(test)
        methods["chapter"] = (spread(chapter.log_scores), spread(chapter.probabilities))

    examples = np.append((data.counts > 0).sum(axis=0), 0)[columns]
    precisions = metrics.average_precisions(methods["psm-es"][0], truth)
    each = [
        {"word": labels[w], "average_precision": round(float(precisions[w]), 4), "examples": int(examples[w])}
        for w in np.argsort(precisions, kind="stable")
    ]
    return {
        "name": collection.name,
        "encoder": pointer.space.name,
        "training_images": int(labelled.sum()),
        "test_images": len(test),
        "words": len(scored),
        "methods": {name: _quality(*method, truth) for name, method in methods.items()},
        "calibration": _calibration(probabilities, truth),
        "weakest_words": each[:15],
        "each_word": each,
    }


def _unlabelled(picture: Picture, truth: set[str]) -> Picture:
    """Its text stays, unless that is where its true words come from."""
    is_from_text = any(0 < picture.terms.get(word, 0) < 1 for word in truth) and truth == picture.terms.keys()
    record = Record(picture.record.fields) if is_from_text else picture.record
    return replace(picture, terms={}, confirmed=set(), rejected=set(), record=record)


def _truths(sample: Sample, answers: Mapping[str, set[str]] | None) -> dict[int, set[str]]:
    """The test images' rows, each with its true words."""
    if answers is not None:
        found = {
            row: [answers[id] for id in picture.ids if id in answers] for row, picture in enumerate(sample.pictures)
        }
        if not any(found.values()):
            raise PsmError("None of the answers' ids is in the collection.")
        return {row: set().union(*lists) for row, lists in found.items() if lists}
    worded = [row for row, picture in enumerate(sample.pictures) if picture.terms]
    if len(worded) < 10:
        raise PsmError(
            f"Evaluation needs 10 images with words, and there are {len(worded)}. Tag more, or give --answers."
        )
    # The sample is in a fixed random order. Where an image has tags, they alone are its truth.
    held = {row: sample.pictures[row].terms for row in worded[: min(int(HELD_OUT_SHARE * len(worded)), MOST_HELD_OUT)]}
    return {row: {w for w in terms if terms[w] == 1} or set(terms) for row, terms in held.items()}


def _scored_words(
    truths: Mapping[int, set[str]], listed: Sequence[str], columns: Mapping[str, int], language: str
) -> dict[str, str]:
    """Keys that some test image has, each with the spelling that was listed, if any."""
    uses = Counter(word for found in truths.values() for word in sorted(found))
    if listed:
        scored = {key(word, language): word for word in listed if key(word, language) in uses}
    else:
        known = [word for word, _ in uses.most_common() if word in columns]
        scored = dict.fromkeys((known or [word for word, _ in uses.most_common()])[:MOST_WORDS], "")
    if not scored:
        raise PsmError("No test image has any of the words to be scored.")
    return scored


def _quality(ranking: Floats, annotation: Floats, truth: Mask) -> Json:
    curve = precision_curve(ranking, truth, DEPTH)
    figures = {
        "map": metrics.mean_average_precision(ranking, truth),
        "map_interval": interval(metrics.average_precisions(ranking, truth)[truth.any(axis=0)]),
        **{f"precision_at_{n}": float(curve[min(n, len(curve)) - 1]) for n in (1, 5, 10, 20)},
        **annotation_quality(metrics.top_mask(annotation, 5), truth),
        "hit_rate_at_3": float((metrics.top_mask(annotation, 3) & truth)[truth.any(axis=1)].any(axis=1).mean()),
    }
    return {name: round(value, 4) for name, value in figures.items()} | {"precision_curve": curve.round(4).tolist()}


def _calibration(probabilities: Floats, truth: Mask) -> Json:
    def share(chosen: Mask) -> Json:
        count = int(chosen.sum())
        means = (round(float(values[chosen].sum() / max(count, 1)), 4) for values in (probabilities, truth))
        return dict(zip(("mean_probability", "right"), means, strict=True)) | {"count": count}

    shown = probabilities >= CONFIDENT
    bins = [share(np.minimum(probabilities * 10, 9).astype(int) == tenth) for tenth in range(10)]
    return share(shown) | {
        "true_tags_shown": round(float(shown[truth].mean()), 4),
        "bins": [b for b in bins if b["count"]],
    }
