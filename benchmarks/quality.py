"""Ranking and annotation quality at default settings, through `psm-es index` and the HTTP API.

    python benchmarks/quality.py DATA [PART ...]

DATA holds corel5k, fashion, tate and flickr8k, each with manifest.jsonl (test rows have "split": "test" and no words),
answers.jsonl and, for the first three, words.txt. PSM_ES_ENGINE chooses the engine. Collections named bench-* are
made and deleted.
"""

# ruff: noqa: B019

import argparse
import random
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, cached_property
from itertools import combinations
from pathlib import Path
from unittest import mock

import numpy as np

from harness import average_precision, drop, engine, indexed, psm, rows_of, show, without_words
from psm_es import Ranker, paths
from psm_es.document.record import content_keys
from psm_es.encoders import DEFAULT_ENCODER, SPACES, load_text_encoder
from psm_es.encoders.batches import encode_words
from psm_es.engine import bulk
from psm_es.images.decoding import content_hash
from psm_es.model import metrics
from psm_es.model.fit import fit_default
from psm_es.store.collection import Collection
from psm_es.store.pointer import FRESH_SECONDS
from psm_es.text.tagger import load_tagger
from psm_es.text.words import key, singular, tokens
from psm_es.vectors import unit
from psm_indexer.evaluation.baselines import kernel_estimate, logistic_regression, with_tf_idf
from psm_indexer.evaluation.metrics import annotation_quality, interval
from psm_indexer.features.cache import open_cache
from psm_indexer.ingest.own.synchronise import IndexOptions, index_source
from psm_indexer.progress import silent
from psm_indexer.state.options import ModelOptions
from psm_indexer.training.fitting import Names, training_set
from psm_indexer.training.sample import draw_sample
from psm_indexer.training.vocabulary import choose_vocabulary
from query_sets import DEPTH, f1

SPACE = SPACES[DEFAULT_ENCODER]
SEEDS = 3
TATE_TEXT = ("title", "artist", "medium")
CONFIRMED = (1, 3, 10)
TAUGHT = "tshirts,shirts,casual shoes,sports shoes,kurtas,tops,watches,heels,handbags,sweatshirts"
# Model-chosen subjects, fixed before any measurement, that no keyword of Corel5k or fashion names.
ABSENT = (
    "smartphone,lasagne,forklift,saxophone,skateboard,microwave oven,wheelchair,bowling alley,circuit board,toaster,"
    "cupcake,escalator,vacuum cleaner,dinosaur skeleton,barcode,treadmill,drone,espresso machine,hospital bed,lego,"
    "tattoo,ice hockey,boxing match,printer,syringe,hamster,popcorn,solar panel,space station,sudoku,dishwasher,"
    "trombone,fire extinguisher,karaoke,baby stroller,shopping trolley,stapler,pancakes,video game,credit card"
)


class Data:
    def __init__(self, folder):
        self.folder = folder.resolve()
        self.rows = [row | {"path": str(self.folder / row["path"])} for row in rows_of(folder / "manifest.jsonl")]
        self.answers = {row["id"]: row for row in rows_of(folder / "answers.jsonl")}
        self.ids = list(self.answers)
        self.places = [[row["id"] for row in self.rows].index(id) for id in self.ids]

    @cached_property
    def relevant(self):
        """Each scored word that some test image has, with those images."""
        words = (self.folder / "words.txt").read_text("utf-8").splitlines()
        found = {word: {id for id, row in self.answers.items() if word in row["tags"]} for word in words}
        return {word: ids for word, ids in found.items() if ids}

    @cache
    def embeddings(self, ids):
        """An earlier `index` has put them in the cache."""
        files = {row["id"]: Path(row["path"]) for row in self.rows}
        with open_cache(paths.home()) as features:
            codes = [features.features(SPACE, content_hash(files[id].read_bytes())).codes for id in ids]
        return unit(np.array([np.frombuffer(row, np.int8) for row in codes]))

    @property
    def vectors(self):
        return self.embeddings(tuple(self.ids))

    def truth(self, relevant):
        return np.array([[id in ids for ids in relevant.values()] for id in self.ids])

    @cache
    def by_name(self, words):
        return self.vectors @ encode_words(SPACE, words).T

    def peers(self, relevant, rows=()):
        """Each simple method's average precisions. For a word without an example, all use the encoder alone."""
        scores = {"encoder alone": self.by_name(tuple(relevant))}
        if tagged := [row for row in rows if row.get("tags")]:
            known = np.array([[word in row["tags"] for word in relevant] for row in tagged])
            for name, method in (("logistic regression", logistic_regression), ("kernel estimate", kernel_estimate)):
                found = method(self.embeddings(tuple(row["id"] for row in tagged)), known, self.vectors)
                scores[name] = np.where(known.any(axis=0), found, scores["encoder alone"])
        return {name: metrics.average_precisions(each, self.truth(relevant)) for name, each in scores.items()}

    def precisions(self, api, relevant):
        ranked = (api.ids(f"{query} split:test", len(self.ids)) for query in relevant)
        return np.array(list(map(average_precision, ranked, relevant.values())))

    def mean_ap(self, api, relevant):
        return float(self.precisions(api, relevant).mean())


def compare(what, data, relevant, trials, served=None):
    """Indexes each list of rows, unless it is `served`. Intervals of 95% are over words, and over trials."""
    ours, peers = [], defaultdict(list)
    for rows in trials:
        with nullcontext((served, None)) if served else indexed(rows) as (api, _):
            ours.append(data.precisions(api, relevant))
        for name, precisions in data.peers(relevant, rows).items():
            peers[name].append(precisions)
    lead = np.array(ours) - max(peers.values(), key=np.mean)
    beside = [f"{name} {np.mean(each):.3f}" for name, each in peers.items()]
    beside.append(f"lead {lead.mean():+.3f} ± {interval(lead.mean(axis=0)):.3f}")
    beside += [f"± {interval(lead.mean(axis=1)):.3f} over seeds"] if len(trials) > 1 else []
    show(what, f"{np.mean(ours):.3f} ± {interval(np.mean(ours, axis=0)):.3f}", ", ".join(beside))


def cut_off(name, data, api):
    silent_ones = np.mean([not api.ids(subject, 1, everything=False) for subject in ABSENT.split(",")])
    found = [
        np.mean([bool(api.ids(w + within, 1, everything=False)) for w in data.relevant])
        for within in ("", " split:test")
    ]
    show(
        f"{name}: absent subjects with no results",
        silent_ones,
        f"present with results: {found[0]:.3f}, among test images {found[1]:.3f}",
    )


def corel5k(folder):
    data = Data(folder / "corel5k")
    relevant, truth = data.relevant, data.truth(data.relevant)
    with indexed(data.rows) as (api, collection):
        compare("Corel5k one-word mAP", data, relevant, [data.rows], api)
        pairs = {f"{a} {b}": relevant[a] & relevant[b] for a, b in combinations(relevant, 2)}
        show("Corel5k two-word mAP", data.mean_ap(api, {pair: ids for pair, ids in pairs.items() if len(ids) > 1}))

        def plain(word):
            query = {
                "bool": {
                    "must": engine().dialect.feature("psm.scores", word, 1),
                    "filter": {"term": {"fields.split": "test"}},
                }
            }
            hits = engine().search(collection.name, {"query": query, "size": len(data.ids), "_source": False})["hits"][
                "hits"
            ]
            return average_precision([hit["_id"] for hit in hits], relevant[word])

        show("Corel5k one-word mAP, plain DSL", np.mean([plain(word) for word in relevant]))

        shown = [api.ask("GET", "/api/image", fields={"id": id})["words"] for id in data.ids]
        given = np.array([[word in {entry["word"] for entry in words[:5]} for word in relevant] for words in shown])
        quality = annotation_quality(given, truth)
        show(
            "Corel5k F1 at 5",
            quality["f1"],
            "precision {precision:.3f}, recall {recall:.3f}, N+ {n_plus}".format(**quality),
        )
        sure = [
            (entry["probability"], entry["word"] in data.answers[id]["tags"])
            for id, words in zip(data.ids, shown, strict=True)
            for entry in words
            if entry["probability"] >= 0.5
        ]
        mean, right = np.mean(sure, axis=0)
        beside = f"right {right:.3f}, showing {right * len(sure) / truth.sum():.3f} of true tags"
        show("Corel5k words at 0.5 or more: mean probability", mean, beside)
        cut_off("Corel5k", data, api)


def fashion(folder):
    data = Data(folder / "fashion")
    with indexed(data.rows) as (api, _):
        compare("Fashion one-word mAP", data, data.relevant, [data.rows], api)
        cut_off("Fashion", data, api)


def tate(folder):
    """Test works have their title, artist, date and medium."""
    data = Data(folder / "tate")
    relevant, truth = data.relevant, data.truth(data.relevant)
    with indexed(data.rows) as (api, collection), tempfile.TemporaryDirectory() as output:
        ours = data.precisions(api, relevant)
        [file] = psm("export", "--name", collection.name, "--format", "jsonl", "--output", output)["files"]
        suggested = {row["id"]: row["predicted_words"] for row in rows_of(file)}
    peers = {name: each.mean() for name, each in data.peers(relevant, data.rows).items()}
    texts = [content_keys(" ".join(row.get(name, "") for name in TATE_TEXT), "en") for row in data.rows]
    joined, places = with_tf_idf(data.embeddings(tuple(row["id"] for row in data.rows)), texts), data.places
    tagged = [n for n, row in enumerate(data.rows) if row.get("tags")]
    known = np.array([[word in data.rows[n]["tags"] for word in relevant] for n in tagged])
    peers["with TF-IDF"] = metrics.mean_average_precision(
        logistic_regression(joined[tagged], known, joined[places]), truth
    )
    beside = ", ".join(f"{name} {value:.3f}" for name, value in peers.items())
    show("Tate one-word mAP", f"{ours.mean():.3f} ± {interval(ours):.3f}", beside)
    right = [word in data.answers[id]["tags"] for id in data.ids for word in suggested[id]]
    terms = sum(len(row["tags"]) for row in data.answers.values())
    show("Tate's exported suggestions: precision", np.mean(right), f"recall of all terms {sum(right) / terms:.3f}")


def confirmations(folder):
    """No training image has words. For each word, the first right hits are confirmed, and the model is retrained."""
    data = Data(folder / "corel5k")
    rows = [row for row in data.rows if row["split"] == "train"]
    relevant = {word: {row["id"] for row in rows if word in row["tags"]} for word in data.relevant}
    relevant = {word: ids for word, ids in relevant.items() if len(ids) >= 2 * CONFIRMED[-1]}
    with indexed(list(map(without_words, rows))) as (api, _):

        def mean_f1():
            return np.mean([f1(api.ids(word, DEPTH, everything=False), ids) for word, ids in relevant.items()])

        best = {word: [id for id in api.ids(word, len(rows)) if id in ids] for word, ids in relevant.items()}
        show(f"F1 of {len(relevant)} Corel5k words with no confirmation", mean_f1())
        for count in CONFIRMED:
            for word, ids in best.items():
                api.ask("POST", "/api/teach", json={"word": word, "ids": ids[:count]})
            at_once = mean_f1()
            retrain(api)
            show(f"... with {count}, retrained", mean_f1(), f"before retraining {at_once:.3f}")


def retrain(api):
    api.retrain()
    time.sleep(FRESH_SECONDS)


def few_words(folder):
    for name in ("corel5k", "fashion"):
        data = Data(folder / name)
        train = [row["id"] for row in data.rows if row["split"] == "train"]
        for share in (0, 0.02, 0.1):
            samples = (
                set(random.Random(n).sample(train, round(share * len(train)))) for n in range(SEEDS if share else 1)
            )
            trials = [[row if row["id"] in kept else without_words(row) for row in data.rows] for kept in samples]
            compare(f"{name} mAP with words on {share:.0%}", data, data.relevant, trials)


def article_types(folder):
    """One label a picture, and ten examples a label. The article type is a fashion row's third tag from the end."""
    data = Data(folder / "fashion")
    examples, relevant = defaultdict(list), defaultdict(set)
    for row in (row for row in data.rows if row["split"] == "train"):
        examples[row["tags"][-3]].append(row["id"])
    for id, row in data.answers.items():
        relevant[row["tags"][-3]].add(id)
    relevant = {kind: ids for kind, ids in relevant.items() if len(examples[kind]) >= 10}
    trials = []
    for rng in map(random.Random, range(SEEDS)):
        labels = {id: {"tags": [kind]} for kind in relevant for id in rng.sample(examples[kind], 10)}
        trials.append([without_words(row) | labels.get(row["id"], {}) for row in data.rows])
    compare(f"Fashion mAP, {len(relevant)} article types with ten examples each", data, relevant, trials)


def shuffled(folder):
    data = Data(folder / "corel5k")
    words = sorted({tag for row in data.rows for tag in row.get("tags", ())})
    names = dict(zip(words, random.Random(0).sample(words, len(words)), strict=True))
    with indexed([row | {"tags": [names[tag] for tag in row.get("tags", ())]} for row in data.rows]) as (
        api,
        collection,
    ):
        sample = draw_sample(engine(), collection.pointer(), SPACE, silent)
        vocabulary = choose_vocabulary(sample, ModelOptions(), "en", reads_text=False)
        textless = training_set(sample, vocabulary, Names(replace(SPACE, template=""), {}), "en", silent)
        relevant = {
            names[word]: ids for word, ids in data.relevant.items() if key(names[word], "en") in vocabulary.columns
        }
        scores = fit_default(textless).model.predict(data.vectors).log_scores
        alone = metrics.mean_average_precision(
            scores[:, [vocabulary.columns[key(w, "en")] for w in relevant]], data.truth(relevant)
        )
        show("Corel5k mAP with names shuffled", data.mean_ap(api, relevant), f"tags alone {alone:.3f}")


def flickr8k(folder):
    data = Data(folder / "flickr8k")
    nouns = Counter()
    for caption in (caption.split() for row in data.rows for caption in row.get("captions", ())):
        tags = load_tagger("en").tag(caption)
        nouns.update(
            singular(word.lower(), "en")
            for word, tag in zip(caption, tags, strict=True)
            if tag == "NOUN" and word.isalpha()
        )
    said = defaultdict(set)
    for id, row in data.answers.items():
        for token in tokens(" ".join(row["captions"])):
            said[singular(token, "en")].add(id)
    relevant = {noun: said[noun] for noun, _ in nouns.most_common(200) if said[noun]}

    with indexed(data.rows) as (api, _):
        sentences = {"first captions": {id: row["captions"][0] for id, row in data.answers.items()}}
        translations = rows_of(data.folder / "translations.jsonl")
        sentences |= {language: {row["id"]: row[language] for row in translations} for language in ("de", "cs")}
        for kind, texts in sentences.items():
            first = np.array([api.ids(f"{text} split:test", 1) == [id] for id, text in texts.items()])
            nearest = (load_text_encoder(SPACE).texts(list(texts.values()), True) @ data.vectors.T).argmax(axis=1)
            alone = np.mean([data.ids[row] == id for row, id in zip(nearest, texts, strict=True)])
            show(
                f"Flickr8k R@1, {kind}",
                f"{first.mean():.3f} ± {interval(first):.3f}",
                f"encoder alone {alone:.3f}",
            )
        some = list(sentences["first captions"].values())[:200]
        show("Flickr8k captions with no results", np.mean([not api.ids(text, 1, everything=False) for text in some]))
        alone = data.peers(relevant)["encoder alone"].mean()
        show("Flickr8k mAP, 200 nouns", data.mean_ap(api, relevant), f"encoder alone {alone:.3f}")

    def without_tagger(collection, manifest):
        with mock.patch("psm_es.text.extraction.load_tagger", return_value=None):
            index_source(collection, manifest, IndexOptions(), paths.home())

    with indexed(data.rows, index=without_tagger) as (api, _):
        show("Flickr8k mAP, 200 nouns, without the tagger", data.mean_ap(api, relevant))


def teaching(folder):
    """The ten words leave the tags together, and the titles go too, since they repeat them."""
    data, words = Data(folder / "fashion"), TAUGHT.split(",")
    invented = {word: f"zorb{chr(97 + number)}x" for number, word in enumerate(words)}
    rows = [
        without_words(row) | {"tags": [tag for tag in row.get("tags", ()) if tag not in words]} for row in data.rows
    ]
    with indexed(rows) as (api, _):
        for word in words:
            examples = random.Random(0).sample([row["id"] for row in data.rows if word in row.get("tags", ())], 5)
            api.ask("POST", "/api/teach", json={"word": invented[word], "ids": examples})
        retrain(api)
        right = {w: len(data.relevant[w].intersection(api.ids(f"{invented[w]} split:test", 20))) / 20 for w in words}
        show(
            "Taught from five examples: precision at 20",
            np.mean(list(right.values())),
            ", ".join(f"{w} {p:.2f}" for w, p in right.items()),
        )


def rescoring(folder):
    """A shop's index. Test rows get their titles after training, as new products would, and never their tags."""
    data, name = Data(folder / "fashion"), "bench-shop"
    collection = Collection(engine(), name)
    mappings = {
        "properties": {"title": {"type": "text"}} | {field: {"type": "keyword"} for field in ("tags", "split", "path")}
    }
    engine().request("PUT", f"/{name}", {"mappings": mappings})
    try:
        bulk.write(engine(), (bulk.Action("index", {"_index": name, "_id": row["id"]}, row) for row in data.rows))
        psm("attach", name, "--image-field", "path", "--image-root", data.folder, "--text-fields", "title,tags")
        titles = (({"_index": name, "_id": id}, {"doc": {"title": row["title"]}}) for id, row in data.answers.items())
        bulk.write(engine(), (bulk.Action("update", *update) for update in titles))
        engine().refresh(name)

        ranker, relevant = Ranker(engine(), name), data.relevant
        pairs = {f"{a} {b}": relevant[a] & relevant[b] for a, b in combinations(relevant, 2)}
        for kind, queries in (
            ("one word", relevant),
            ("two words", {q: ids for q, ids in pairs.items() if len(ids) >= 5}),
        ):
            figures = []
            for text, ids in queries.items():
                query = {"bool": {"must": {"match": {"title": text}}, "filter": {"term": {"split": "test"}}}}
                body = {"query": query, "size": 200, "_source": False}
                orders = [
                    [hit["_id"] for hit in engine().search(name, body | more)["hits"]["hits"]]
                    for more in ({}, {"rescore": ranker.rescore(text)})
                ]
                if among := ids.intersection(orders[0]):
                    figures.append([average_precision(order, among) for order in orders])
            before, after = np.mean(figures, axis=0)
            show(
                f"Fashion, {kind}: mAP within a match query's hits, rescored",
                after,
                f"as matched {before:.3f}; {len(figures)} queries",
            )
    finally:
        engine().request("DELETE", f"/{name}")
        drop(collection)


def chapter(folder):
    data = Data(folder / "corel5k")
    for encoder in ("classic", DEFAULT_ENCODER):
        with indexed(data.rows, "--encoder", encoder) as (_, collection):
            files = ("--answers", data.folder / "answers.jsonl", "--words", data.folder / "words.txt")
            concepts = psm("train", "--name", collection.name, "--model", "chapter")["new"]["concepts"]
            results = psm("evaluate", "--name", collection.name, *files)["methods"]
            results[f"chapter, K = {concepts} by MDL"] = results.pop("chapter")
            psm("train", "--name", collection.name, "--model", "chapter", "--concepts", 128)
            results["chapter, K = 128"] = psm("evaluate", "--name", collection.name, *files)["methods"]["chapter"]
            for method, figures in results.items():
                show(
                    f"Corel5k mAP on {encoder}: {method}",
                    figures["map"],
                    "F1 {f1:.3f}, N+ {n_plus}, hit in top 3 {hit_rate_at_3:.3f}".format(**figures),
                )


WORDS = (corel5k, fashion, tate, few_words, article_types, shuffled, flickr8k)
PARTS = {part.__name__: part for part in (*WORDS, teaching, confirmations, rescoring, chapter)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(PARTS)}")
    arguments = parser.parse_args()
    print(f"| On {engine().dialect.name} | psm-es | Beside |\n|---|--:|---|")
    for part in arguments.parts or PARTS:
        PARTS[part](arguments.data)
