"""How the two engines' mappings and queries differ. `nearness` has what concerns vectors."""

from typing import Any, Protocol

Json = dict[str, Any]

NOTHING: Json = {"match_none": {}}


def less(query: Json, points: float) -> Json:
    """Scores `points` less than the query, and leaves out what would fall under zero.

    The engines refuse a negative weight, but `max_boost` may cap a function at any number. That needs no script.
    """
    if points <= 0:
        return query
    return {
        "function_score": {"query": at_least(query, points), "weight": 1, "max_boost": -points, "boost_mode": "sum"}
    }


def more(query: Json, points: float) -> Json:
    """Scores `points` more than the query. They may be negative, as for `less`."""
    return (
        {"function_score": {"query": query, "weight": points, "boost_mode": "sum"}}
        if points > 0
        else less(query, -points)
    )


def at_least(query: Json, points: float) -> Json:
    return {"function_score": {"query": query, "min_score": points}}


def at_most(query: Json, points: float) -> Json:
    return {"function_score": {"query": query, "weight": points, "boost_mode": "min"}}


def feature_name(word: str) -> str:
    """OpenSearch indexes a feature with a dot in its name, and then never matches it."""
    return word.replace("%", "%25").replace(".", "%2E")


class Dialect(Protocol):
    name: str
    sparse: Json
    """The mapping of a field of named positive numbers."""
    own_writes: Json
    """The parameters under which a search sees all that was written before a refresh."""

    def feature(self, field: str, name: str, boost: float) -> Json:
        """Scores `boost` times the stored value."""


class Elasticsearch:
    name = "Elasticsearch"

    def __init__(self) -> None:
        self.sparse = {"type": "sparse_vector"}
        self.own_writes: Json = {}

    def feature(self, field: str, name: str, boost: float) -> Json:
        return {"term": {field: {"value": feature_name(name), "boost": boost}}}


class OpenSearch:
    name = "OpenSearch"

    def __init__(self) -> None:
        self.sparse = {"type": "rank_features"}
        # With segment replication, a refresh reaches only the primaries.
        self.own_writes: Json = {"preference": "_primary_first"}

    def feature(self, field: str, name: str, boost: float) -> Json:
        return {"rank_feature": {"field": f"{field}.{feature_name(name)}", "linear": {}, "boost": boost}}
