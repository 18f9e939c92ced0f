"""Scores the product's DSL in NumPy, so that a fit can try thousands of weights.

Only the arithmetic is repeated here. Each filter and each stored score comes from the engine, once.
"""

import numpy as np

from psm_es.document.fields import GIVEN, ID
from psm_es.document.schema import Document
from psm_es.engine.client import Engine, to_json
from psm_es.vectors import unit


def embeddings(engine, pointer):
    """The ids of a collection's documents, and their first pictures' vectors."""
    documents = [Document.of(hit) for hits in engine.scan(pointer.index, {"_source": GIVEN}) for hit in hits]
    codes = [each.codes(pointer.suffix(pointer.space), pointer.space.dimensions)[0] for each in documents]
    return [document.id for document in documents], unit(np.array(codes))


class Replay(Engine):
    """An engine with one small index that does not change."""

    def __init__(self, engine, pointer):
        super().__init__(engine.client)
        self.index, (self.ids, self.vectors) = pointer.index, embeddings(engine, pointer)
        self.rows, self._known = {id: row for row, id in enumerate(self.ids)}, {}

    def count_each(self, index, queries, most):
        return [min(int(np.count_nonzero(self._passes(query))), most) for query in queries]

    def scores(self, query):
        """(N,) with NaN for a document that does not match."""
        [(kind, body)] = query.items()
        if kind == "bool":
            return self._bool(**{name: each if isinstance(each, list) else [each] for name, each in body.items()})
        if kind == "dis_max":
            return np.fmax.reduce([self.scores(each) for each in body["queries"]])
        if kind == "constant_score":
            return np.where(self._passes(body["filter"]), body["boost"], np.nan)
        if kind == "function_score":
            return self._function_score(**body)
        if kind == "nested":  # Each document has one picture.
            return np.full(len(self.ids), np.nan)
        if kind == "knn":
            return self._nearest(**(body if "field" in body else next(iter(body.values()))))
        if kind == "rank_feature":
            return body["boost"] * self._asked({kind: body | {"boost": 1}})
        if kind == "term" and isinstance(inner := next(iter(body.values())), dict) and "boost" in inner:
            return inner["boost"] * self._asked({kind: dict.fromkeys(body, inner["value"])})
        return self._asked(query)

    def _passes(self, query):
        return ~np.isnan(self.scores(query))

    def _bool(self, must=(), should=(), filter=(), must_not=()):
        total, optional = sum(map(self.scores, must), np.zeros(len(self.ids))), [*map(self.scores, should)]
        barred = [*(~self._passes(each) for each in filter), *map(self._passes, must_not)]
        if optional:
            total += np.nansum(optional, axis=0)
            barred += [] if must or filter else [np.isnan(optional).all(axis=0)]
        return np.where(np.any(barred, axis=0), np.nan, total)

    def _function_score(self, query, weight=1, max_boost=np.inf, boost_mode="multiply", min_score=-np.inf):
        factor = min(weight, max_boost)
        scores = {"multiply": np.multiply, "sum": np.add, "min": np.minimum}[boost_mode](self.scores(query), factor)
        return np.where(scores >= min_score, scores, np.nan)

    def _nearest(self, k, vector=None, query_vector=None, filter=(), **_):
        asked = unit(np.frombuffer(bytes.fromhex(query_vector), np.int8) if query_vector else vector)
        scores = (1 + self.vectors @ asked) / 2 + self._bool(filter=[filter] if isinstance(filter, dict) else filter)
        scores[np.argsort(-scores)[k:]] = np.nan
        return scores

    def _asked(self, query):
        if (key := to_json(query)) not in self._known:
            body = {"query": query, "size": len(self.ids), "stored_fields": "_none_", "docvalue_fields": [ID]}
            hits = self.search(self.index, body)["hits"]["hits"]
            self._known[key] = [self.rows[hit["fields"][ID][0]] for hit in hits], [hit["_score"] for hit in hits]
            self._known[key] = np.array(self._known[key][0], int), np.array(self._known[key][1])
        scores = np.full(len(self.ids), np.nan)
        np.put(scores, *self._known[key])
        return scores
