"""The only module that knows how the two engines' mappings and queries differ."""

import base64
from typing import Any, NamedTuple, Protocol

import numpy as np

from psm_es.vectors import Codes, quantise, unit

Json = dict[str, Any]

NOTHING: Json = {"match_none": {}}

NEIGHBOURS = 1000
"""How many nearest images a shard of Elasticsearch considers. It must not change from page to page."""

# A string is the cheapest way to hand Painless an array: lists box every number.
_BEST_COSINE = """
boolean differs = doc.containsKey(params.vector) && doc[params.vector].size() > 0;
def stored = doc[differs ? params.vector : params.embedding].value;
byte[] bytes = stored.bytes;
String query = params.query;
int size = query.length();
int end = (int) stored.offset + (int) stored.length;
double best = -1;
for (int start = (int) stored.offset; start < end; start += size) {
  int dot = 0;
  int squares = 0;
  for (int i = 0; i < size; i++) {
    int value = bytes[start + i];
    dot += value * ((int) query.charAt(i) - 384);
    squares += value * value;
  }
  best = Math.max(best, dot / Math.sqrt(squares + 1e-9) / (double) params.norm);
}
return Math.max((double) params.weight * (best - (double) params.least), 0);
"""


def less(query: Json, points: float) -> Json:
    """Scores `points` less than the query, and leaves out what would fall under zero.

    The engines refuse a negative weight, but `max_boost` may cap a function at any number. That needs no script.
    """
    if points <= 0:
        return query
    return {
        "function_score": {"query": at_least(query, points), "weight": 1, "max_boost": -points, "boost_mode": "sum"}
    }


def at_least(query: Json, points: float) -> Json:
    return {"function_score": {"query": query, "min_score": points}}


def feature_name(word: str) -> str:
    """OpenSearch indexes a feature with a dot in its name, and then never matches it."""
    return word.replace("%", "%25").replace(".", "%2E")


class VectorFields(NamedTuple):
    """The keys, in the `psm` object, of one encoder's vectors."""

    embedding: str
    """Every image's, as it was encoded."""
    vector: str
    """What the engine compares, where that is something else."""


class Similarity(NamedTuple):
    """Scores `weight * (cosine - least)`, for the documents whose cosine to `codes` is above `least`."""

    codes: Codes
    weight: float
    least: float
    good: float
    """The cosine of a good hit."""


class Dialect(Protocol):
    name: str
    sparse: Json
    """The mapping of a field of named positive numbers."""
    scans: bool
    """Whether vector similarity is an exact scan, which gains from being given few candidates."""

    def feature(self, field: str, name: str, boost: float) -> Json:
        """Scores `boost` times the stored value."""

    def vector_mapping(self, names: VectorFields, dimensions: int) -> Json: ...

    def vector_values(self, names: VectorFields, codes: Codes, images: int) -> Json:
        """What a document needs beside its embedding, to be found by `codes`: some or all of its `images`."""

    def similarity(self, names: VectorFields, asked: Similarity, among: list[Json], depth: int) -> Json:
        """Looks among the documents that pass the filters. `depth` is the most hits that a request will ask for."""


class Elasticsearch:
    name = "Elasticsearch"
    scans = False

    def __init__(self) -> None:
        self.sparse = {"type": "sparse_vector"}

    def feature(self, field: str, name: str, boost: float) -> Json:
        return {"term": {field: {"value": feature_name(name), "boost": boost}}}

    def vector_mapping(self, names: VectorFields, dimensions: int) -> Json:
        vector = {"type": "dense_vector", "dims": dimensions, "element_type": "byte", "similarity": "cosine"}
        return {names.embedding: {"type": "binary"}, names.vector: vector, "agreement": {"type": "float"}}

    def vector_values(self, names: VectorFields, codes: Codes, images: int) -> Json:
        """A field holds one vector, so several images give their mean. Its length is how far they agree."""
        if len(codes) == 1:
            return {names.vector: codes.tobytes().hex()}
        mean = unit(codes).mean(axis=0)
        return {names.vector: quantise(mean).tobytes().hex(), "agreement": round(float(np.linalg.norm(mean)), 4)}

    def similarity(self, names: VectorFields, asked: Similarity, among: list[Json], depth: int) -> Json:
        neighbours = NEIGHBOURS if depth <= NEIGHBOURS else 10_000
        knn = {"field": f"psm.{names.vector}", "query_vector": asked.codes.tobytes().hex(), "filter": among}
        # Not a boost on `knn`: the engine leaves that out of the clause's upper bound, and then skips the best hits.
        nearest = {"knn": knn | {"k": neighbours, "num_candidates": neighbours, "similarity": asked.least}}
        weighted = {"function_score": {"query": nearest, "weight": 2 * asked.weight}}
        # A mean is nearer to everything than its images are, once it is scaled to length one. This takes that back.
        inflation = asked.weight * max(asked.good, 0)
        agreement = {"field": "psm.agreement", "missing": 1, "factor": inflation}
        summed = {"function_score": {"query": weighted, "field_value_factor": agreement, "boost_mode": "sum"}}
        return less(summed, asked.weight * (1 + asked.least) + inflation)


class OpenSearch:
    name = "OpenSearch"
    scans = True

    def __init__(self) -> None:
        self.sparse = {"type": "rank_features"}

    def feature(self, field: str, name: str, boost: float) -> Json:
        return {"rank_feature": {"field": f"{field}.{feature_name(name)}", "linear": {}, "boost": boost}}

    def vector_mapping(self, names: VectorFields, dimensions: int) -> Json:
        return {name: {"type": "binary", "doc_values": True} for name in names}

    def vector_values(self, names: VectorFields, codes: Codes, images: int) -> Json:
        return {names.vector: base64.b64encode(codes.tobytes()).decode()} if len(codes) < images else {}

    def similarity(self, names: VectorFields, asked: Similarity, among: list[Json], depth: int) -> Json:
        values = asked.codes.tolist()
        parameters = {
            "query": "".join(chr(384 + value) for value in values),
            "norm": max(sum(value * value for value in values) ** 0.5, 1.0),
            "weight": float(asked.weight),
            "least": float(asked.least),
            "embedding": f"psm.{names.embedding}",
            "vector": f"psm.{names.vector}",
        }
        candidates = {"bool": {"filter": [{"exists": {"field": parameters["embedding"]}}, *among]}}
        script = {"source": _BEST_COSINE, "params": parameters}
        return {"script_score": {"query": candidates, "script": script, "min_score": 1e-12}}
