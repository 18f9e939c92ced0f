"""Queries as people type them, at default settings through the HTTP API, beside BM25, vector search and their fusion.

    python benchmarks/queries.py DATA [NAME ...]

It runs the `report` queries of the collections in DATA, which query_sets.py describes. `hybrid` is ours with a `match`
on the owner's text. PSM_ES_ENGINE chooses the engine.
"""

import argparse
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from harness import collection_of, engine, serving
from psm_es import Ranker
from psm_es.encoders import PHOTO_OF, load_text_encoder
from psm_es.engine import bulk
from query_sets import DEPTH, GAINS, REPORTED, by_class, f1, given, ndcg, typed
from replay import embeddings

TEXT_WEIGHT = 3
FUSION_CONSTANT = 60
COLUMNS = ("psm-es", "BM25", "Fuzzy", "Vector", "Fusion", "`query`", "`match`", "`hybrid`", "Our F1", "No hits")


class Peers:
    """One `match` on all of the owner's text, and exact search of the same embeddings."""

    def __init__(self, collection, rows, prompt):
        pointer, self.index, self.prompt = collection.pointer(), f"{collection.prefix}.peer", prompt
        self.space, (self.ids, self.vectors) = pointer.space, embeddings(engine(), pointer)
        self.splits, self.texts = {row["id"]: row.get("split") for row in rows}, {}
        for row in rows:
            values = (value for name, value in row.items() if name not in ("id", "path", "split"))
            self.texts[row["id"]] = " ".join(" ".join(v) if isinstance(v, list) else str(v) for v in values)
        engine().find("DELETE", f"/{self.index}")
        engine().request("PUT", f"/{self.index}", {"mappings": {"properties": {"text": {"type": "text"}}}})
        actions = (bulk.Action("index", {"_index": self.index, "_id": id}, {"text": t}) for id, t in self.texts.items())
        bulk.write(engine(), actions)
        engine().refresh(self.index)

    def bm25(self, query, fuzziness=0):
        """An example stands for its own text."""
        text = f"{query['text']} {self.texts.get(query.get('like'), '')}"
        return self._allowed(
            top(
                self.index,
                {"match": {"text": {"query": text, "fuzziness": fuzziness}}},
                len(self.ids) if "split" in query else DEPTH,
            ),
            query,
        )

    def vector(self, query):
        vector = self.vectors[self.ids.index(query["like"])] if query.get("like") else 0
        if query["text"]:
            vector = (
                vector + TEXT_WEIGHT * load_text_encoder(self.space).texts([self.prompt.format(query["text"])], True)[0]
            )
        return self._allowed((self.ids[row] for row in np.argsort(-self.vectors @ vector)), query)

    def _allowed(self, ids, query):
        return [id for id in ids if id != query.get("like") and query.get("split") in (None, self.splits[id])][:DEPTH]


def top(index, clause, size=GAINS.size):
    return [
        hit["_id"] for hit in engine().search(index, {"query": clause, "size": size, "_source": False})["hits"]["hits"]
    ]


def fused(*rankings):
    points = Counter()
    for ranking in rankings:
        points.update({id: 1 / (FUSION_CONSTANT + rank) for rank, id in enumerate(ranking, 1)})
    return [id for id, _ in points.most_common(DEPTH)]


def hybrid_and_its_sides(ranker, query):
    """The owner's side is BM25 on the fields of our own index."""
    filters = [{"term": {"fields.split": query["split"]}}] if "split" in query else []
    filters += [{"bool": {"must_not": {"ids": {"values": [query["like"]]}}}}] if query.get("like") else []
    theirs = {"multi_match": {"query": query["text"], "fields": ["title^2", "captions", "psm.written"]}}
    asked = query["text"], query.get("like", ())
    clauses = ranker.query(*asked, filter=filters), {"bool": {"must": theirs, "filter": filters}}
    return [top(ranker.collection.name, each) for each in (*clauses, ranker.hybrid(theirs, *asked, filter=filters))]


def run(folder, keep):
    name, rows, queries = given(folder, "report")
    figures, times = [], defaultdict(list)
    with collection_of(name, rows, keep=keep) as collection, serving(collection.name) as api:
        peers, ranker = (
            Peers(collection, rows, PHOTO_OF if name == "fashion" else "{}"),
            Ranker(engine(), collection.name),
        )
        api.ask("GET", "/api/search", fields={"q": "something to warm up with", "like": rows[0]["id"]})
        for query in queries:
            asked, relevant = {"q": typed(query), "like": query.get("like", "")}, set(query["relevant"])
            began = time.perf_counter()
            page = api.ask("GET", "/api/search", fields=asked)
            times[query["class"]].append(1000 * (time.perf_counter() - began))
            hits = api.ask("GET", "/api/search", fields=asked | {"size": DEPTH}) if page["more"] else page
            first, hits = ([hit["id"] for hit in each] for each in ([*page["hits"], *page["near"]], hits["hits"]))
            if not relevant:
                figures.append([*[0] * (len(COLUMNS) - 1), not hits])
                continue
            plain, nearest = peers.bm25(query), peers.vector(query)
            fuzzy = plain if query.get("like") or "split" in query else peers.bm25(query, "AUTO")
            rankings = (first, plain, fuzzy, nearest, fused(plain, nearest), *hybrid_and_its_sides(ranker, query))
            figures.append([*(ndcg(ranked, relevant) for ranked in rankings), f1(hits, relevant), not hits])

    means = by_class(queries, figures)
    absent = means.pop("absent", None)
    print(
        f"| {name} on {engine().dialect.name} | {' | '.join(COLUMNS)} | Median ms |\n|---{'|--:' * (len(COLUMNS) + 1)}|"
    )
    times["mean"] = [taken for each in times.values() for taken in each]
    for kind, values in (means | {"mean": np.mean(list(means.values()), axis=0)}).items():
        print(f"| {kind} | " + " | ".join(f"{value:.3f}" for value in values) + f" | {np.median(times[kind]):.0f} |")
    print("" if absent is None else f"\nAbsent subjects without hits: {absent[-1]:.0%}.\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=REPORTED)
    parser.add_argument("--keep", action="store_true", help="keep the collections, and use any that were kept")
    arguments = parser.parse_args()
    for each in arguments.names:
        run(arguments.data / each, arguments.keep)
