"""The rows of the speed table that search."""

import io
import random
import subprocess
import threading
import time
from collections import Counter, defaultdict
from functools import partial

import numpy as np
import psutil
from PIL import Image

from harness import COMMAND, compare, rows_of, serving, show
from peer import HITS, nearest
from psm_es.document.shown import CARDS
from psm_es.encoders import PHOTO_OF, load_encoder, load_text_encoder
from psm_es.query import context
from psm_es.query.cutoff import DEFAULT_STRICTNESS, make_plan
from psm_es.store.landmarks import LEAST_PROBABILITY
from psm_es.vectors import unit

CLIENTS = 16


class Queries:
    """Each is used once in a comparison, so that no cache answers it. Words are among the `known` ones."""

    def __init__(self, data, mixer, count):
        known = {tag for rows, _ in mixer.batches(10_000) for row in rows for tag in row["tags"]}
        rng, tags = random.Random(0), [row["tags"] for row in rows_of(data / "corel5k/answers.jsonl")]
        tags = [[tag for tag in row if tag in known] for row in tags]
        self.words = rng.sample(sorted({tag for row in tags for tag in row}), count)
        self.warming = sorted({tag for row in tags for tag in row} - set(self.words))[: 2 * count]
        self.pairs = [" ".join(row[:2]) for row in rng.sample([row for row in tags if len(row) > 1], count)]
        self.sentences = [row["captions"][0] for row in rng.sample(rows_of(data / "flickr8k/answers.jsonl"), 2 * count)]
        self.files = [file.read_bytes() for file in rng.sample(sorted((data / "flickr8k/images").iterdir()), count)]
        self.ids = [str(rng.randrange(1000)) for _ in range(count)]
        self.count = count
        self.judged = [
            (row["text"], [mixer.ids["fashion", row["like"]]] if row.get("like") else [])
            for row in rows_of(data / "fashion/queries.jsonl")
        ]
        rng.shuffle(self.judged)

    def warm(self, ranker):
        for _ in range(10):
            for text in self.warming:
                ranker.search(text, size=HITS)
        for text, id in zip(self.sentences[self.count :], self.ids, strict=True):
            ranker.search(text, size=HITS), ranker.search(like=id, size=HITS)


def against_peer(ranker, peer, index, queries):
    engine = ranker.engine
    for vector in np.random.default_rng(0).normal(size=(500, 768)):
        nearest(engine, index, vector)
    space = ranker.live().generation.space
    texts, images = load_text_encoder(space), load_encoder(space)

    def opened(file):
        return Image.open(io.BytesIO(file)).convert("RGB")

    def search_by(encode):
        return lambda item: nearest(engine, index, encode(item))

    def cached(word):
        return vectors[word]

    def mixed(query):
        """An example's vector is fetched, as a service would have to."""
        text, like = query
        stored = (ranker.document(id, ranker.live())[0].codes("", space.dimensions)[0] for id in like)
        return sum(map(unit, stored), 3 * fast(PHOTO_OF.format(text)) if text else 0)

    slow, fast = (lambda text: peer.texts([text])[0]), (lambda text: texts.texts([text], alone=True)[0])
    vectors, ours = {word: fast(PHOTO_OF.format(word)) for word in queries.words}, "our int8 encoder"
    by_word = {"transformers": lambda w: slow(PHOTO_OF.format(w)), ours: lambda w: fast(PHOTO_OF.format(w))}
    by_file = {
        "transformers": lambda file: peer.pictures([opened(file)])[0],
        ours: lambda file: images.image(opened(file), alone=True),
    }
    kinds = {
        "Judged": (queries.judged, {ours: mixed}),
        "Known-word": (queries.words, by_word | {"cached word vectors": cached}),
        "Sentence": (queries.sentences[: queries.count], {"transformers": slow, ours: fast}),
        "Uploaded-image": (queries.files, by_file),
    }
    for kind, (asked, encoders) in kinds.items():
        times = compare(asked, partial(_search, ranker), *map(search_by, encoders.values()))
        (own, *theirs), tails = np.median(times, axis=1), np.percentile(times, 95, axis=1)
        for name, taken, tail in zip(encoders, theirs, tails[1:], strict=True):
            what = f"{kind} query on Elasticsearch, median, against kNN behind {name}"
            show(
                what,
                f"{taken / own:.2f}x as fast",
                f"{own:.1f} ms against {taken:.1f}; p95 {tails[0]:.0f} against {tail:.0f}",
            )


def _search(ranker, item):
    """A text, a file, or a text with examples. No text's vector is remembered from an earlier query."""
    context._encode.cache_clear()
    text, like = item if isinstance(item, tuple) else ("", item) if isinstance(item, bytes) else (item, ())
    return ranker.search(text, like, size=HITS)


def _kinds(queries):
    sentences = queries.sentences[: queries.count]
    return {
        "Judged": queries.judged,
        "Known-word": queries.words,
        "Sentence": sentences,
        "Uploaded-image": queries.files,
    }


def latencies(ranker, queries):
    for kind, asked in _kinds(queries).items():
        [times] = compare(asked, partial(_search, ranker))
        show(f"{kind} query on {ranker.engine.dialect.name}, median", f"{np.median(times):.1f} ms")


def against_smaller(large, small, queries):
    sizes = " against ".join(f"{ranker.live().pointer.documents:,}" for ranker in (large, small))
    for kind, asked in _kinds(queries).items():
        more, fewer = np.median(compare(asked, partial(_search, large), partial(_search, small)), axis=1)
        what = f"{kind} query on {large.engine.dialect.name}, median at {sizes}"
        show(what, f"{more / fewer:.2f}x the time", f"{more:.1f} ms against {fewer:.1f}")


def against_match(ranker, queries):
    def match(fetch):
        return lambda text: ranker.engine.search(
            ranker.live().pointer.index, {"query": {"match": {"title": text}}, "size": HITS} | fetch
        )

    asked = queries.words + queries.pairs
    methods = (lambda text: _search(ranker, text), match({"_source": ["title", "tags"]}), match(CARDS))
    compare(asked * 10, *methods)
    ours, usual, lean = np.percentile(compare(asked * 10, *methods), 95, axis=1)
    for what, theirs in (
        (f"One or two words at {ranker.live().pointer.documents:,}, p95, against `match`", usual),
        ("... against one that fetches its hits from doc values, as we do", lean),
    ):
        show(what, f"{ours / theirs:.1f}x the time", f"{ours:.1f} ms against {theirs:.1f}")


def recall(mixed, queries):
    """Against scoring every document in NumPy. Words that tie at the stored precision count as the same."""
    ranker = mixed.ranker
    kinds = {
        "word": [(word, ()) for word in queries.words],
        "two words": [(pair, ()) for pair in queries.pairs],
        "sentence": [(text, ()) for text in queries.sentences[: queries.count]],
        "example": [("", id) for id in queries.ids],
        "upload": [("", ranker.example(file)) for file in queries.files],
        "example and word": list(zip(queries.words, queries.ids, strict=True)),
    }

    def planned(query, examples, context):
        return make_plan(query, examples, context, DEFAULT_STRICTNESS)

    plans = [
        (kind, query, ranker._reading(query[0], ranker._parts(query[1], None), False, planned))
        for kind, each in kinds.items()
        for query in each
    ]
    # Only those with one reading, of plain words.
    asked = [
        (kind, query, plan, wanted)
        for kind, query, plan in plans
        if len(plan.branches) == len(plan.branches[0].requirements) == 1 and not plan.branches[0].unwanted
        for wanted in plan.branches[0].requirements
        if all(len(term.words) == 1 and not term.stated for term in wanted.terms)
    ]
    looks = [wanted.look for *_, wanted in asked if wanted.look]
    required = (column for *_, wanted in asked for term in wanted.terms for column in term.words)
    columns = sorted({*required, *(column for look in looks for column in look.words)})
    floors = ranker.live().generation.scale.floors[columns]
    log_probabilities = dict(zip(columns, np.ascontiguousarray((mixed.scores(columns) + floors).T), strict=True))
    cosines = iter(mixed.cosines(unit([look.similarity.codes for look in looks])).T)

    shares = defaultdict(list)
    for kind, query, plan, wanted in asked:
        exact = sum((log_probabilities[column] for term in wanted.terms for column in term.words), np.zeros(mixed.size))
        allowed, tolerance = exact >= -wanted.allowance, 0.03 * len(wanted.terms)
        allowed[[int(example.id) for _, example in plan.examples if example.id]] = False
        if look := wanted.look:
            exact += look.similarity.weight * (next(cosines) - look.similarity.least) - look.good
            most = np.log(look.surest / LEAST_PROBABILITY) if look.surest < 1 else None
            for column, weight in look.words.items():
                exact += weight * np.clip(log_probabilities[column] - np.log(LEAST_PROBABILITY), 0, most)
            allowed &= exact >= -wanted.allowance
            tolerance += 0.03 * sum(look.words.values())
        # An upload's copy comes first, whatever its points.
        copies = [int(id) for _, each in plan.examples for part in each.itself for id in _ids_in(part)]
        exact[copies], allowed[copies] = np.inf, True
        if allowed.sum() >= 10:
            good = allowed & (exact >= np.sort(exact[allowed])[-10] - tolerance)
            shares[kind].append(good[[int(hit["id"]) for hit in ranker.search(*query, size=10)["hits"]]].sum() / 10)
    show(
        f"Share of the exhaustive top 10 at {mixed.size:,} on {ranker.engine.dialect.name}, worst kind",
        f"{min(map(np.mean, shares.values())):.3f}",
        ", ".join(f"{kind} {np.mean(each):.2f}" for kind, each in shares.items()),
    )


def _ids_in(clause):
    return clause.get("ids", {}).get("values", ())


def under_load(name, queries, seconds):
    """Sixteen clients on loopback, while one re-index follows another. Then a burst past the stated capacity."""
    times, statuses, memory, switches = defaultdict(list), Counter(), [], 0
    with serving(name) as api:

        def send(rng):
            kind = rng.choices(["word", "sentence", "upload"], [8, 1, 1])[0]
            fields = {
                "word": {"q": rng.choice(queries.words + queries.pairs)},
                "sentence": {"q": rng.choice(queries.sentences)},
                "upload": {"image": ("x.jpg", rng.choice(queries.files))},
            }[kind]
            return post(kind, fields)

        def post(kind, fields):
            began = time.perf_counter()
            status = api.http.request("POST", f"{api.url}api/search", fields=fields).status
            times[kind if status == 200 else "refused"].append(1000 * (time.perf_counter() - began))
            statuses[status] += 1

        def client(seed):
            rng = random.Random(seed)
            for _ in range(100_000):
                if time.monotonic() > deadline:
                    return
                send(rng)

        deadline, run = time.monotonic() + seconds, None
        clients = [threading.Thread(target=client, args=[seed]) for seed in range(CLIENTS)]
        for thread in clients:
            thread.start()
        while time.monotonic() < deadline:
            if run is None or run.poll() is not None:
                assert run is None or run.returncode == 0
                switches += run is not None
                run = subprocess.Popen(
                    [*COMMAND, "reindex", "--name", name], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
                )
            memory.append(psutil.Process(api.pid).memory_info().rss / 2**20)
            time.sleep(1)
        for thread in clients:
            thread.join()
        assert run.wait() == 0
        medians = ", ".join(f"{kind} {np.median(times[kind]):.0f} ms" for kind in ("word", "sentence", "upload"))
        beside = f"{statuses.total():,} requests, {switches} switches; medians: {medians}"
        beside += f"; word p95 {np.percentile(times['word'], 95):.0f} ms"
        show(
            f"Errors with {CLIENTS} clients for {seconds} s during `reindex`",
            str(statuses.total() - statuses[200]),
            beside,
        )
        show(
            "... the server's memory, end against halfway",
            f"{memory[-1] / memory[len(memory) // 2]:.2f}x",
            f"{memory[-1]:.0f} MB",
        )

        statuses.clear()
        burst = [
            threading.Thread(target=post, args=["upload", {"image": ("x.jpg", queries.files[0])}]) for _ in range(100)
        ]
        for thread in burst:
            thread.start()
        for thread in burst:
            thread.join()
        show(
            "... 100 uploads at once: time to refuse, median",
            f"{np.median(times['refused']):.0f} ms",
            f"statuses {dict(statuses)}",
        )
