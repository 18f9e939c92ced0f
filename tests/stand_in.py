"""A small collection in memory, with an encoder that knows a few things, for testing the reader without a download.

It only counts documents. What a query finds is tested against real engines.
"""

from datetime import datetime

import numpy as np
from opensearchpy import OpenSearch

from psm_es.document.schema import Description, Document
from psm_es.encoders import Space
from psm_es.engine.client import Engine
from psm_es.model.semantic import Scale
from psm_es.query import context
from psm_es.store.generation import Generation
from psm_es.store.landmarks import Landmarks
from psm_es.store.lexicon import Lexicon
from psm_es.store.pointer import Pointer
from psm_es.text.matching import unaccented
from psm_es.text.words import key, tokens
from psm_es.vectors import quantise, unit
from psm_indexer.writing.given import words_of

NOW = datetime(2024, 10, 16, 12)
SUBJECTS = ["shirts", "tshirts", "watches", "wallets", "flip flops", "cars", "dog", "beach", "people", "boats", "sky"]
SUBJECTS += ["clouds", "sunset", "cyclist", "helmet", "no entry", "café", "東京", "本", "boat, sailing", "hand", "hall"]
COLOURS = ["red", "blue", "navy blue", "white", "black", "green"]
TAGS = [*SUBJECTS, *COLOURS]
LABELS = [*TAGS, "t shirt", "blue shirt", "grass", "ball", "run", "puma"]
THINGS = [*dict.fromkeys(key(word, "en") for word in LABELS), "taxi", "lighthouse", "submarine", "woman"]
OTHER_WORDS = {"hund": "dog", "uhr": "watch", "rote": "red", "timepiece": "watch", "taxi": "car"}
"""The encoder reads each like the thing beside it. `taxi` has a look of its own too."""
SPACE = Space("stand-in", "stand-in/1", 128, 224, "{}", __name__, match_cosine=0.4)
DIRECTIONS = dict(zip(THINGS, np.eye(SPACE.dimensions, dtype=np.float32), strict=False))
FIELDS = {
    "price": {"exact": "fields.price", "number": "numbers.price"},
    "weight": {"exact": "fields.weight", "number": "numbers.weight", "units": ["g"]},
    "date": {"date": "dates.date"},
    "year": {"exact": "fields.year", "number": "numbers.year"},
    **{name: {"exact": f"fields.{name}"} for name in ("brand", "artist", "sku", "sale")},
}
RECORDS = [
    ("Nike Air Max 90", ["white"], {"sku": "AB1234"}),
    ("No News", ["boats"], {"artist": "John Constable"}),
    ("Non Profit Gala", ["people"], {"artist": "John Constable"}),
    ("At the dog show", ["dog", "boats"], {"artist": "Joseph Mallord William Turner"}),
    ("Vitamin A", [], {"brand": "Next"}),
    ("HDMI cable 15 m", [], {"sale": "no"}),
    ("A lighthouse in Křivoklát", ["sky", "boats"], {"artist": "Henry Moore OM, CH"}),
    ("Shirts, not red", ["shirts"], {"brand": "Franco Leone", "year": "2011"}),
    ("Gifts under 50", ["shirts"], {"brand": "Next"}),
    ("Lederjacke", ["muslim"], {"artist": "Nigel Hall"}),
    ("A dog runs on the grass with a ball", ["dog"], {}),
    ("Puma", ["shirts", "beach", "Marie Curie"], {}),
]
encoded = []
"""Every text that the encoder has read."""


class Encoder:
    def texts(self, texts, alone=False):
        encoded.extend(texts)
        return np.array([self.vector(text) for text in texts])

    def vector(self, text):
        words = [key(word, "en") for word in tokens(text)]
        meant = {*words, *map(OTHER_WORDS.get, words), " ".join(words)} & DIRECTIONS.keys()
        return unit(
            sum(
                (DIRECTIONS[thing] * (3 if thing == "taxi" else 1) for thing in meant), np.eye(SPACE.dimensions)[-1] / 3
            )
        )

    def group_words(self, prompts):
        return [np.arange(len(prompts))]

    words = texts


def load(space):
    return Encoder()


class Counter(Engine):
    def __init__(self, documents):
        super().__init__(OpenSearch("http://127.0.0.1:9"))
        self.documents, self.requests = documents, 0

    def count_each(self, index, queries, most):
        self.requests += bool(queries)
        return [sum(passes(query, document) for document in self.documents) for query in queries]


def passes(query, document):
    [(kind, body)] = query.items()
    if kind == "bool":
        each = {name: [passes(inner, document) for inner in inners] for name, inners in body.items()}
        return all(each.get("filter", ())) and any(each.get("should", [True])) and not any(each.get("must_not", ()))
    if kind in ("match_none", "range"):
        return False
    [(path, wanted)] = body.items()
    if isinstance(wanted, dict) and "slop" in wanted:
        titles = [value.split() for value in document[path]]
        return any(
            wanted["query"].split() == [*each[:n], *each[n + 1 :]] for each in titles for n in range(len(each) + 1)
        )
    held, wanted = document.get(path, []), wanted["value"] if isinstance(wanted, dict) else wanted
    if path in ("psm.written", "psm.title"):
        return any(f" {wanted} " in f" {value} " for value in held)
    if kind == "prefix":
        return any(value.startswith(wanted) for value in held)
    return not set(held).isdisjoint(wanted if kind == "terms" else [wanted])


def _indexed(title, tags, columns):
    document = Document("", description=Description(title, tags), columns={n: [v] for n, v in columns.items()})
    words = words_of(document, "en", "")
    found = {f"psm.{name}": getattr(words, name) for name in ("tags", "text", "found", "filed")}
    found |= {"psm.title": [words.title], "psm.written": [words.title, *words.said, *words.written]}
    found |= {"psm.words": [word for word in LABELS if key(word, "en") in words.text]}
    return found | {f"fields.{name}": [value] for name, value in columns.items()}


def _landmarks():
    """Three pictures of each subject in each colour, and a few of things that have no word."""
    rng = np.random.default_rng(0)
    shown = [[subject, colour] for subject in SUBJECTS for colour in COLOURS * 3]
    shown += [["cars", "taxi"], ["lighthouse", "sky"], ["dog", "grass", "ball", "run"], ["woman", "people"]] * 2
    vectors = np.array([sum(DIRECTIONS[key(thing, "en")] for thing in things) for things in shown])
    codes = quantise(vectors + rng.normal(0, 0.02, vectors.shape))
    cells = sorted((LABELS.index(w), row) for row, things in enumerate(shown) for w in things if w in LABELS)
    words, rows = np.array(cells).T
    return Landmarks(codes, rows, words, np.ones(len(rows), np.float32))


def _generation(space):
    landmarks, size, values = _landmarks(), len(LABELS), {}
    for name, value in dict.fromkeys(pair for _, _, columns in RECORDS for pair in columns.items() if pair[0] != "sku"):
        values.setdefault(unaccented(key(value, "en")), []).append((name, value))
    names = np.array([Encoder().vector(word) for word in LABELS])
    counts = {"text": {word: 1 for document in DOCUMENTS for word in document["psm.text"]}, "tags": {}}
    generation = Generation(1, space, "", "en", lambda part: {"word_counts": counts, "names": names}, landmarks)
    generation.lexicon = Lexicon(
        labels=LABELS,
        columns={key(word, "en"): n for n, word in enumerate(LABELS)},
        jargon=[],
        withheld=["marie curie"],
        placeholders=[],
        word_level=0.5,
        text_centre=names.mean(axis=0),
        image_centre=landmarks.vectors.mean(axis=0),
        tag_words=list(range(len(TAGS))),
        values=values,
    )
    floors = -np.arange(4.0, 4 + size)
    generation.scale = Scale(*np.ones((2, size)), floors, np.zeros(size), np.full(size, 0.1), np.full(size, 0.4))
    return generation


DOCUMENTS = [_indexed(*record) for record in [*RECORDS, *[("", ["hall"], {})] * 3]]
GENERATION = _generation(SPACE)


def new_context(language="en", fields=FIELDS):
    context._encode.cache_clear()
    encoded.clear()
    GENERATION.readings.clear()
    pointer = Pointer(
        "uid", False, language, {}, "index", "classic/1", "classic/1", generation=1, fields=fields, documents=300
    )
    return context.Context(Counter(DOCUMENTS), pointer, GENERATION, now=NOW)
