"""Tries other settings of the model, one at a time, on held-out training images. Test images' words are never read.

    python benchmarks/tune.py DATA [SETTING ...]

DATA holds corel5k, fashion and tate, as for quality.py. Each trial is scored by one-word mAP on 500 training images,
with tags on 2%, 10% and all of the rest, over several seeds. A line is the mean change from today's value, with its 95%
interval over those cases. Change a setting only where the interval excludes zero.
"""

import argparse
from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from harness import collection_of, engine
from psm_es.model.estimator import Record
from psm_es.model.estimator_fit import draft
from psm_es.model.metrics import mean_average_precision
from psm_es.model.settings import DEFAULTS
from psm_indexer.evaluation.metrics import interval
from psm_indexer.progress import silent
from psm_indexer.state.options import ModelOptions
from psm_indexer.training.fitting import Names, training_set
from psm_indexer.training.sample import draw_sample
from psm_indexer.training.vocabulary import choose_vocabulary
from query_sets import manifest_of

HELD_OUT = 500
SHARES = (0.02, 0.1, 1)
SEEDS = 3
FACTORS = (0.5, 2)
SETTINGS = [field.name for field in fields(DEFAULTS) if field.name != "seed"]


def cases(folder):
    """Each is a training set, the rows of its held-out images, the columns of the tags, and their truth."""
    rows = manifest_of(folder)
    keeps_titles = any("title" in row for row in rows if row["split"] == "test")
    with collection_of("tune", [row for row in rows if row["split"] == "train"]) as collection:
        pointer = collection.pointer()
        sample = draw_sample(engine(), pointer, pointer.space, silent)
        names = Names(pointer.space, collection.generation(pointer).training)

    def untagged(picture):
        return replace(picture, terms={}, record=picture.record if keeps_titles else Record())

    for seed in range(SEEDS):
        order = np.random.default_rng(seed).permutation(len(sample.pictures))
        for share in SHARES:
            held, worded = order[:HELD_OUT], set(order[HELD_OUT:][: round(share * len(order))].tolist())
            part = replace(sample, pictures=[p if n in worded else untagged(p) for n, p in enumerate(sample.pictures)])
            vocabulary = choose_vocabulary(part, ModelOptions(), "en", reads_text=True)
            tags = {word: column for word, column in vocabulary.columns.items() if vocabulary.by_tags[column]}
            truth = np.array([[sample.pictures[row].terms.get(word) == 1 for word in tags] for row in held])
            yield training_set(part, vocabulary, names, "en", silent), held, list(tags.values()), truth


def qualities(all_cases, settings):
    found = [
        mean_average_precision(draft(data, settings).log_odds(held)[:, columns], truth)
        for data, held, columns, truth in all_cases
    ]
    return np.array(found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("settings", nargs="*", help=f"any of: {', '.join(SETTINGS)}")
    arguments = parser.parse_args()
    all_cases = [case for name in ("corel5k", "fashion", "tate") for case in cases(arguments.data / name)]
    today = qualities(all_cases, DEFAULTS)
    print(f"Today: {today.mean():.4f}")
    for name in arguments.settings or SETTINGS:
        now = getattr(DEFAULTS, name)
        for value in (type(now)(factor * now) for factor in FACTORS):
            change = qualities(all_cases, replace(DEFAULTS, **{name: value})) - today
            by_share = change.reshape(-1, len(SHARES)).mean(axis=0).round(4)
            print(f"{name} = {value}: {change.mean():+.4f} ± {interval(change):.4f} {by_share}", flush=True)
