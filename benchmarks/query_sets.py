"""The collections with judged queries, and how a ranking is scored on them.

A folder has manifest.jsonl and perhaps queries.jsonl, with `class`, `text`, perhaps `like`, the `relevant` ids, and a
`use` of `fit` or `report`. A query without one has been seen, and serves for both.
"""

import random
import unicodedata
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from harness import rows_of, without_words
from judged import judged, make_queries, named_queries, record_queries
from psm_es import paths
from psm_es.text.tagger import load_tagger
from psm_indexer.sources import demo

REPORTED = ("tate", "flickr8k", "shoes", "fashion", "signs")
DEPTH = 1000
"""The hits that F1 counts."""
GAINS = 1 / np.log2(np.arange(2, 12))
HELD_OUT_CAPTIONS = 100
SPECIALISED_QUERIES = 250


class QuerySet(NamedTuple):
    name: str
    rows: list
    queries: list
    """One with `split` is searched among the rows of that split."""


def manifest_of(folder):
    return [row | {"path": str(folder.resolve() / row["path"])} for row in rows_of(folder / "manifest.jsonl")]


def given(folder, use):
    queries = [query for query in rows_of(folder / "queries.jsonl") if query.get("use", use) == use]
    among = {"split": "test"} if folder.name == "flickr8k" else {}
    return QuerySet(folder.name, manifest_of(folder), [query | among for query in queries])


def for_fitting(data):
    """The `fit` queries, and others made from training images alone, for kinds of search that those lack."""
    tate, flickr, shoes, fashion, signs = (given(data / name, "fit") for name in REPORTED)
    tate.queries.extend([*record_queries(tate.rows), *named_queries("tate", {})])
    return [
        tate,
        flickr,
        shoes,
        fashion,
        signs,
        *_from_captions(flickr),
        _demo(),
        *map(_from_tags, (data / "fashion", data / "corel5k")),
        _specialised("catalogue", fashion.rows, lambda row: row["title"].lower()),
        _specialised("gallery", tate.rows, lambda row: f"a picture of {_listed(row['tags'][:6])}"),
    ]


def _from_tags(folder):
    """A third of the training images lose their words."""
    rows, rng = [row for row in manifest_of(folder) if row["split"] == "train"], random.Random(0)
    queries = make_queries(folder.name, {row["id"]: row["tags"] for row in rows}, seed=1)
    return QuerySet(
        f"{folder.name}-tags", [without_words(row) if rng.random() < 1 / 3 else row for row in rows], queries
    )


def _from_captions(flickr):
    """A newsroom, where half of the photos have a caption and people describe them otherwise. An agency, where that
    half has the nouns of its caption as tags. And a bare folder.
    """
    rows = [row for row in flickr.rows if row["split"] == "train"]
    half = [without_words(row) if n % 2 else row | {"captions": row["captions"][1:2]} for n, row in enumerate(rows)]
    kinds = ("captioned", "uncaptioned")
    sentences = [
        judged(kinds[n % 2], row["captions"][0], [row["id"]]) for n, row in enumerate(rows[: 2 * HELD_OUT_CAPTIONS])
    ]
    tagged = [without_words(row) | ({"tags": _nouns(row["captions"][0])} if "captions" in row else {}) for row in half]
    texts = {row["id"]: " ".join(row["captions"]).lower() for row in rows}
    untagged = QuerySet("untagged", list(map(without_words, rows)), named_queries("flickr8k", texts))
    return QuerySet("newsroom", half, sentences), QuerySet("agency", tagged, sentences), untagged


def _specialised(name, rows, caption_of):
    """Pictures that the encoder knows less well than their owner. A third lack their caption, which is the query."""
    rows = [row for row in rows if row["split"] == "train"]
    random.Random(0).shuffle(rows)
    captions = {row["id"]: caption_of(row) for row in rows}
    pictures, third = [{"id": row["id"], "path": row["path"]} for row in rows], len(rows) // 3
    bare = [row | {"split": "test"} for row in pictures[:third]]
    captioned = [row | {"split": "train", "captions": [captions[row["id"]]]} for row in pictures[third:]]
    queries = [
        judged("sentence", text, (row["id"] for row in bare if captions[row["id"]] == text)) | {"split": "test"}
        for text in list(captions.values())[:SPECIALISED_QUERIES]
    ]
    return QuerySet(name, [*bare, *captioned], queries)


def _listed(terms):
    return ", ".join(term.split(",")[0].lower() for term in terms)


def _nouns(caption):
    words = caption.lower().split()
    return [word for word, tag in zip(words, load_tagger("en").tag(words), strict=True) if tag == "NOUN"]


def _demo():
    manifest = demo.write_demo(paths.home() / demo.FOLDER)
    rows = [row | {"id": row["path"], "path": str(manifest.parent / row["path"])} for row in rows_of(manifest)]
    names = {row["id"]: unicodedata.name(chr(int(row["id"].split(".")[0], 16))).lower() for row in rows}
    untitled = [judged("untitled", names[row["id"]], [row["id"]]) for row in rows if "title" not in row]
    return QuerySet("demo", rows, [*named_queries("demo", names), *untitled[::2]])


def typed(query):
    return f"split:{query['split']} {query['text']}" if "split" in query else query["text"]


def ndcg(ranked, relevant):
    return sum(gain for gain, id in zip(GAINS, ranked, strict=False) if id in relevant) / GAINS[: len(relevant)].sum()


def f1(hits, relevant):
    return 2 * len(relevant.intersection(hits[:DEPTH])) / (len(hits[:DEPTH]) + len(relevant))


def by_class(queries, figures):
    """The mean of each class's figures."""
    grouped = defaultdict(list)
    for query, each in zip(queries, figures, strict=True):
        grouped[query["class"]].append(each)
    return {kind: np.mean(values, axis=0) for kind, values in grouped.items()}
