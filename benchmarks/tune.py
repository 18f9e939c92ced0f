"""Tunes the model's constants, one at a time, on held-out training images. Test images' words are never read.

    python benchmarks/tune.py DATA [CONSTANT ...]

DATA holds corel5k and fashion, as for quality.py. Each trial is scored by one-word mAP on 500 training images, with
words on 2%, 10% and all of the rest, over several seeds. A line is the mean change from today's value, with its 95%
interval over those cases. Change a constant only where the interval excludes zero.
"""

import argparse
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from unittest import mock

import numpy as np

from harness import engine, indexed, rows_of
from psm_es.model.fit import fit_default
from psm_es.model.metrics import interval, mean_average_precision
from psm_indexer.progress import silent
from psm_indexer.state.options import ModelOptions
from psm_indexer.training.fitting import Names, training_set
from psm_indexer.training.sample import draw_sample
from psm_indexer.training.vocabulary import choose_vocabulary

HELD_OUT = 500
SHARES = (0.02, 0.1, 1)
SEEDS = 3
TRIALS = {
    "blend.KERNEL_SHARPNESS": (8, 25),
    "blend.KERNEL_FLOOR": (0.01, 0.15),
    "fit.PROJECTION_SHRINKAGE": (0.3, 0.9),
    "blend_fit.SHRINKAGES": ((0.6, 0.3, 0.85), (0.85, 0.3, 0.6)),
    "names.EVERYDAY_WEIGHT": (5, 200),
    "names.RIVAL_SHARE": (0, 0.65),
    "names.WHITENING": (0, 0.25),
    "names.FEEDBACK_SHARE": (0, 0.35),
    "regression.SHARE": (0, 0.5, 0.85),
    "regression.NAME_WEIGHT": (0.8, 1.5),
    "regression.PENALTY": (0.01, 0.04),
    "regression.MOST_CENTRES": (500, 2000),
    "stacking.WORD_PRECISION": tuple(np.array([10 * k, 20 * k, 20 * k, 20 * k, 0.5]) for k in (0.3, 4)),
    "stacking.PRIOR_PRECISION": tuple(np.array([[40 * k, 200 * k]] * 4 + [[1, 4]]) for k in (0.2, 5)),
}


def cases(folder):
    """Each is a training set, the rows of its held-out images, the columns of the tags, and their truth."""
    rows = [row | {"path": str(folder.resolve() / row["path"])} for row in rows_of(folder / "manifest.jsonl")]
    with indexed([row for row in rows if row["split"] == "train"]) as (_, collection):
        pointer = collection.pointer()
        sample = draw_sample(engine(), pointer, pointer.space, silent)
        names = Names(pointer.space, collection.generation(pointer).training)
    for seed in range(SEEDS):
        order = np.random.default_rng(seed).permutation(len(sample.pictures))
        for share in SHARES:
            held, worded = order[:HELD_OUT], set(order[HELD_OUT:][: round(share * len(order))].tolist())
            pictures = [p if row in worded else replace(p, terms={}) for row, p in enumerate(sample.pictures)]
            part = replace(sample, pictures=pictures)
            vocabulary = choose_vocabulary(part, ModelOptions(), "en", reads_text=True)
            tags = {word: column for word, column in vocabulary.columns.items() if vocabulary.is_tag[column]}
            truth = np.array([[sample.pictures[row].terms.get(word) == 1 for word in tags] for row in held])
            yield training_set(part, vocabulary, names, silent), held, list(tags.values()), truth


def qualities(all_cases):
    found = []
    for data, held, columns, truth in all_cases:
        scores = fit_default(data).model.predict(data.embeddings[held]).log_scores
        found.append(mean_average_precision(scores[:, columns], truth))
    return np.array(found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("constants", nargs="*", help=f"any of: {', '.join(TRIALS)}")
    arguments = parser.parse_args()
    all_cases = [case for name in ("corel5k", "fashion") for case in cases(arguments.data / name)]
    today = qualities(all_cases)
    print(f"Today: {today.mean():.4f}")
    for constant in arguments.constants or TRIALS:
        module, name = constant.split(".")
        for value in TRIALS[constant]:
            with mock.patch.object(import_module(f"psm_es.model.{module}"), name, value):
                change = qualities(all_cases) - today
            by_share = change.reshape(-1, len(SHARES)).mean(axis=0).round(4)
            print(
                f"{constant} = {np.ravel(value)}: {change.mean():+.4f} ± {interval(change):.4f} {by_share}", flush=True
            )
