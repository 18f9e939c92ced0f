"""The only module that knows how the two engines' mappings and queries differ."""

import base64
from typing import Any, NamedTuple, Protocol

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
return best < (double) params.least ? 0 : (double) params.weight * Math.max(1 + best, 1e-6);
"""


def feature_name(word: str) -> str:
    """OpenSearch indexes a feature with a dot in its name, and then never matches it."""
    return word.replace("%", "%25").replace(".", "%2E")


class VectorFields(NamedTuple):
    """The keys, in the `psm` object, of one encoder's vectors."""

    embedding: str
    """Every image's, as it was encoded."""
    vector: str
    """What the engine compares, where that is something else."""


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

    def similarity(
        self, names: VectorFields, query: Codes, weight: float, least: float, among: list[Json], depth: int
    ) -> Json:
        """Scores `weight * (1 + cosine)`, for documents that pass the filters `among` with a cosine from `least`."""

    def compared(self, codes: Codes) -> Codes:
        """The vectors (n, D) of a document whose best cosine `similarity` takes."""


class Elasticsearch:
    name = "Elasticsearch"
    scans = False

    def __init__(self) -> None:
        self.sparse = {"type": "sparse_vector"}

    def feature(self, field: str, name: str, boost: float) -> Json:
        return {"term": {field: {"value": feature_name(name), "boost": boost}}}

    def vector_mapping(self, names: VectorFields, dimensions: int) -> Json:
        vector = {"type": "dense_vector", "dims": dimensions, "element_type": "byte", "similarity": "cosine"}
        return {names.embedding: {"type": "binary"}, names.vector: vector}

    def vector_values(self, names: VectorFields, codes: Codes, images: int) -> Json:
        return {names.vector: self.compared(codes).tobytes().hex()}

    def similarity(
        self, names: VectorFields, query: Codes, weight: float, least: float, among: list[Json], depth: int
    ) -> Json:
        neighbours = NEIGHBOURS if depth <= NEIGHBOURS else 10_000
        knn = {"field": f"psm.{names.vector}", "query_vector": query.tobytes().hex(), "k": neighbours, "filter": among}
        # Not a boost on `knn`: the engine leaves that out of the clause's upper bound, and then skips the best hits.
        nearest = {"knn": knn | {"num_candidates": neighbours, "similarity": least}}
        return {"function_score": {"query": nearest, "weight": 2 * weight}}

    def compared(self, codes: Codes) -> Codes:
        return codes if len(codes) == 1 else quantise(unit(codes).mean(axis=0, keepdims=True))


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

    def similarity(
        self, names: VectorFields, query: Codes, weight: float, least: float, among: list[Json], depth: int
    ) -> Json:
        values = query.tolist()
        parameters = {
            "query": "".join(chr(384 + value) for value in values),
            "norm": max(sum(value * value for value in values) ** 0.5, 1.0),
            "weight": float(weight),
            "least": float(least),
            "embedding": f"psm.{names.embedding}",
            "vector": f"psm.{names.vector}",
        }
        candidates = {"bool": {"filter": [{"exists": {"field": parameters["embedding"]}}, *among]}}
        script = {"source": _BEST_COSINE, "params": parameters}
        return {"script_score": {"query": candidates, "script": script, "min_score": 1e-12}}

    def compared(self, codes: Codes) -> Codes:
        return codes
