"""How an index holds vectors and finds the near ones: either engine's graph, or a scan on OpenSearch."""

import base64
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from psm_es.engine.client import Engine, path_of
from psm_es.engine.dialect import Dialect, Elasticsearch, Json, less
from psm_es.errors import EngineError
from psm_es.vectors import Codes

NEIGHBOURS = 1000
"""How many nearest images a shard's graph gives. It must not change from page to page."""
MOST_NEIGHBOURS = 10_000
DERIVED_SOURCE = "knn.derived_source.enabled"
"""Under this, OpenSearch 3.5 closes a shard's vectors when `_source` is read in bulk, and searches then fail."""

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


class VectorFields(NamedTuple):
    """The keys, in the `psm` object, of one encoder's vectors."""

    embedding: str
    """Every image's, as it was encoded."""
    vector: str
    """What the engine compares, where that is something else."""
    knn: str
    """The same for the k-NN plugin. It has a name of its own, so that one query can serve indices with and without."""
    further: str
    """The nested objects with the vectors of a document's pictures after the first."""


class Similarity(NamedTuple):
    """Scores `weight * (cosine - least)`, for the documents whose cosine to `codes` is above `least`."""

    codes: Codes
    weight: float
    least: float


class Nearness(Protocol):
    scans: bool
    """Whether it compares every candidate, and so gains from being given few."""

    @property
    def settings(self) -> Json:
        """What an index must be created with."""

    def mapping(self, names: VectorFields, dimensions: int) -> Json: ...

    def values(self, names: VectorFields, codes: Codes, images: int) -> Json:
        """What a document needs to be found by `codes`, some or all of its `images`. None marks a needless field."""

    def query(self, names: VectorFields, asked: Similarity, among: list[Json], neighbours: int) -> Json:
        """Finds at least that many of the nearest documents that pass the filters."""


def nearness_of(dialect: Dialect, native: bool, portable: bool = False) -> Nearness:
    """`native` is the pointer's `native_vectors`. A `portable` query also works on an index with exported fields."""
    if isinstance(dialect, Elasticsearch):
        return _DenseVectors(native)
    return _KnnVectors(native, portable) if native else _Scan()


def has_graphs(engine: Engine, prefix: str) -> bool:
    """Whether the cluster has vector search. Asked of no index under `prefix`, which needs no further privilege."""
    if isinstance(engine.dialect, Elasticsearch):
        return True
    try:
        engine.request(
            "POST", path_of(f"{prefix}.none*", "_search"), {"query": {"knn": {"v": {"vector": [1], "k": 1}}}}
        )
    except EngineError as error:
        if error.status != 400:
            raise
        return False
    return True


@dataclass
class _Graph(ABC):
    holds_embedding: bool
    """A lone image's vector is its embedding, which is then not stored a second time."""
    scans = False

    @abstractmethod
    def _key(self, names: VectorFields) -> str: ...

    @abstractmethod
    def _field(self, dimensions: int) -> Json: ...

    @abstractmethod
    def _value(self, codes: Codes) -> object: ...

    @abstractmethod
    def _nearest(self, path: str, asked: Similarity, among: list[Json], neighbours: int) -> Json:
        """Scores half of one more than the cosine."""

    def mapping(self, names: VectorFields, dimensions: int) -> Json:
        vector = {self._key(names): self._field(dimensions)}
        return vector | {names.further: {"type": "nested", "properties": vector}}

    def values(self, names: VectorFields, codes: Codes, images: int) -> Json:
        """A field holds one vector, so each further picture has a nested object."""
        first, *further = ({self._key(names): self._value(each)} for each in codes)
        needless = {names.embedding: None} if self.holds_embedding and images == 1 else {}
        return {**first, **needless, names.further: further or None}

    def query(self, names: VectorFields, asked: Similarity, among: list[Json], neighbours: int) -> Json:
        """A document scores by its nearest picture."""
        # This filter also shows OpenSearch that the others are about the documents, not about their nested objects.
        several, path = [{"range": {"psm.pictures": {"gt": 1}}}, *among], f"psm.{names.further}"
        further = self._nearest(f"{path}.{self._key(names)}", asked, several, neighbours)
        nested = {"nested": {"path": path, "query": further, "score_mode": "max", "ignore_unmapped": True}}
        nearest = {"dis_max": {"queries": [self._nearest(f"psm.{self._key(names)}", asked, among, neighbours), nested]}}
        # Not a boost on `knn`: the engine leaves that out of the clause's upper bound, and then skips the best hits.
        return less(
            {"function_score": {"query": nearest, "weight": 2 * asked.weight}}, asked.weight * (1 + asked.least)
        )


class _DenseVectors(_Graph):
    @property
    def settings(self) -> Json:
        return {}

    def mapping(self, names: VectorFields, dimensions: int) -> Json:
        return {names.embedding: {"type": "binary"}} | super().mapping(names, dimensions)

    def _field(self, dimensions: int) -> Json:
        return {"type": "dense_vector", "dims": dimensions, "element_type": "byte", "similarity": "cosine"}

    def _key(self, names: VectorFields) -> str:
        return names.vector

    def _value(self, codes: Codes) -> object:
        return codes.tobytes().hex()

    def _nearest(self, path: str, asked: Similarity, among: list[Json], neighbours: int) -> Json:
        knn = {"field": path, "query_vector": self._value(asked.codes), "filter": among, "similarity": asked.least}
        return {"knn": knn | {"k": neighbours, "num_candidates": neighbours}}


@dataclass
class _KnnVectors(_Graph):
    """OpenSearch's k-NN plugin, with the Lucene engine, which needs no native library."""

    portable: bool

    @property
    def settings(self) -> Json:
        return {"knn": True, DERIVED_SOURCE: False}

    def _field(self, dimensions: int) -> Json:
        method = {"name": "hnsw", "engine": "lucene", "space_type": "cosinesimil"}
        return {"type": "knn_vector", "dimension": dimensions, "data_type": "byte", "method": method}

    def query(self, names: VectorFields, asked: Similarity, among: list[Json], neighbours: int) -> Json:
        found = super().query(names, asked, among, neighbours)
        # An index maps the fields of only one of the two, and the other then matches nothing, at no cost.
        return {"dis_max": {"queries": [found, _Scan().query(names, asked, among, 0)]}} if self.portable else found

    def _key(self, names: VectorFields) -> str:
        return names.knn

    def _value(self, codes: Codes) -> object:
        return codes.tolist()

    def _nearest(self, path: str, asked: Similarity, among: list[Json], neighbours: int) -> Json:
        passing = {"filter": {"bool": {"filter": among}}} if among else {}
        return {
            "knn": {path: {"vector": self._value(asked.codes), "k": neighbours, "ignore_unmapped": True, **passing}}
        }


class _Scan:
    scans = True

    @property
    def settings(self) -> Json:
        return {}

    def mapping(self, names: VectorFields, dimensions: int) -> Json:
        return {name: {"type": "binary", "doc_values": True} for name in (names.embedding, names.vector)}

    def values(self, names: VectorFields, codes: Codes, images: int) -> Json:
        return {names.vector: base64.b64encode(codes.tobytes()).decode()} if len(codes) < images else {}

    def query(self, names: VectorFields, asked: Similarity, among: list[Json], neighbours: int) -> Json:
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
