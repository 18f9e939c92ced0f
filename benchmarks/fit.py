"""Fits the weights of a search on the `fit` queries of all collections together, and writes them to the package.

    python benchmarks/fit.py DATA

DATA has tate, flickr8k, shoes, fashion, signs and corel5k, as query_sets.py says. From today's weights, each in
turn is moved as long as that raises the merit: nDCG at 10, with F1 where a query has a set of answers, less the share
of wrongly empty or wrongly filled results. Classes count alike within a collection, and so do collections.
"""

import argparse
import json
import multiprocessing
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import numpy as np
from joblib import cpu_count

from harness import collection_of, engine
from psm_es import Ranker
from psm_es.one_core import one_core
from psm_es.query import context, weights
from psm_es.query.compile import compile_plan
from psm_es.query.cutoff import DEFAULT_STRICTNESS, LOOSER, make_plan
from psm_es.query.examples import stored_example
from psm_es.query.reader import read
from psm_es.query.syntax import Part, parse
from query_sets import GAINS, by_class, f1, for_fitting, ndcg, typed
from replay import Replay

F1_SHARE = 0.3
EMPTY_COST = 0.5
STEPS = (0.3, 0.12)
"""By this share of itself a weight is moved, in each round."""
LEAST_GAIN = 0.0005
"""Less is noise, and the weight stays."""


def is_sound(w):
    """What the documented readings need, though few judged queries would notice."""
    return (
        (w.name + w.opening) / 2 < w.join < w.label < w.name  # `air max 90` is a name, and `under 50` a range
        and w.written < -w.opening < w.word  # a plain word that the owner once used is still described
        and w.join + w.written > 0  # `No News` is a name
        and w.example_cut < 0.95
        and 0.5 < w.read < 0.8  # text in a picture is a hit, under the owner's own words
    )


class Watched:
    """Weights that note which of them were used. A query is run again only if one of those changes."""

    def __init__(self, values):
        self.values, self.used = values, set()

    def __getattr__(self, name):
        self.used.add(name)
        return getattr(self.values, name)


class Trial:
    """One collection's queries, run by the product's own steps up to the DSL."""

    def __init__(self, collection, queries):
        ranker, self.queries = Ranker(engine(), collection.name), queries
        self.live = ranker.live()
        self.replay = Replay(engine(), self.live.pointer)
        self.examples = {}
        for id in {query["like"] for query in queries if query.get("like")}:
            document, hit = ranker.document(id, self.live)
            self.examples[id] = stored_example(document, hit["_source"]["psm"]["fold"], self.context(weights.FITTED))

    def context(self, values):
        return context.Context(self.replay, self.live.pointer, self.live.generation, weights=values)

    def ranked(self, query, values):
        """The hits, the first page, and the reading."""
        self.live.generation.synonyms.clear()
        self.live.generation.readings.clear()
        asked = self.context(values)
        found = read([*parse(typed(query)), *([Part(query["like"], "like")] if query.get("like") else [])], asked)
        examples = [(part, self.examples[part.value]) for part in found.examples]
        plan = make_plan(found, examples, asked, DEFAULT_STRICTNESS)
        hits = self._top(compile_plan(plan, asked))
        if not hits and plan.may_loosen:
            hits = self._top(compile_plan(make_plan(found, examples, asked, LOOSER), asked))
        rest = [] if len(hits) >= len(GAINS) else self._top(replace(compile_plan(plan, asked, whole=True), least=0))
        return hits, list(dict.fromkeys([*hits, *rest[: 2 * len(GAINS)]])), found.steps

    def _top(self, compiled):
        scores = self.replay.scores(compiled.query)
        rows = np.flatnonzero(scores >= compiled.least)
        return [self.replay.ids[row] for row in rows[np.argsort(-scores[rows])]]

    def figures(self, query, values):
        """nDCG, F1, and whether it has no hits."""
        (hits, page, _), relevant = self.ranked(query, values), set(query["relevant"])
        return (ndcg(page, relevant), f1(hits, relevant), not hits) if relevant else (0, 0, not hits)


TRIALS = {}
"""By name. Worker processes inherit them."""


def _run(job):
    name, number, values = job
    watched = Watched(values)
    with one_core():
        return TRIALS[name].figures(TRIALS[name].queries[number], watched), watched.used


def _reconnect():
    engine.cache_clear()
    for trial in TRIALS.values():
        trial.replay.client = engine().client


def tables(results):
    return {
        name: by_class(trial.queries, [results[name, number][0] for number in range(len(trial.queries))])
        for name, trial in TRIALS.items()
    }


def merit(results):
    merits = []
    for name, table in tables(results).items():
        sizes = by_class(TRIALS[name].queries, [len(query["relevant"]) > 2 for query in TRIALS[name].queries])
        answered = [
            n + F1_SHARE * f * (sizes[k] > 0.5) - EMPTY_COST * e for k, (n, f, e) in table.items() if k != "absent"
        ]
        merits.append(np.mean(answered) + F1_SHARE * (table["absent"][2] if "absent" in table else 0))
    return np.mean(merits)


def search(pool, values, results):
    for step in STEPS:
        for name in asdict(values):
            for factor in (1 + step, 1 / (1 + step)):
                start = values
                while is_sound(tried := replace(values, **{name: float(f"{getattr(values, name) * factor:.3g}")})):
                    keys = [key for key, (_, used) in results.items() if name in used]
                    new = results | dict(zip(keys, pool.map(_run, [(*key, tried) for key in keys], 20), strict=True))
                    if merit(new) < merit(results) + LEAST_GAIN:
                        break
                    values, results = tried, new
                    print(f"{name} {getattr(values, name)}: merit {merit(results):.4f}", flush=True)
                if values != start:
                    break
    return values, results


def report(results):
    print(f"Merit {merit(results):.4f}\n\n| Collection | Class | nDCG at 10 | F1 | No hits |\n|---|---|--:|--:|--:|")
    for name, table in tables(results).items():
        for kind, figures in table.items():
            print(f"| {name} | {kind} | " + " | ".join(f"{value:.3f}" for value in figures) + " |", flush=True)


def fit(data, keep):
    # Every text stays encoded.
    context._encode = cache(context._encode.__wrapped__)
    with ExitStack() as held:
        for name, rows, queries in for_fitting(data):
            TRIALS[name] = Trial(held.enter_context(collection_of(name, rows, keep=keep)), queries)
        keys = [(name, number) for name, trial in TRIALS.items() for number in range(len(trial.queries))]
        results = {key: _run((*key, weights.FITTED)) for key in keys}
        print(f"{len(keys):,} queries, merit {merit(results):.4f}", flush=True)
        with multiprocessing.get_context("fork").Pool(cpu_count(), _reconnect) as pool:
            values, results = search(pool, weights.FITTED, results)
    report(results)
    Path(weights.__file__).with_suffix(".json").write_text(json.dumps(asdict(values), indent=1) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--keep", action="store_true", help="keep the collections, and use any that were kept")
    fit(**vars(parser.parse_args()))
