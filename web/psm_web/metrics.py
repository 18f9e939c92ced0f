"""What a collection's searches and requests are counted in, for Prometheus."""

from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram

from psm_es.ranker import Searched


class Metrics:
    """One collection's, in this process."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.searches = Histogram("psm_es_search_seconds", "Searches, by kind.", ["kind"], registry=registry)
        self.empty = Counter("psm_es_empty_searches", "Searches that found nothing.", ["kind"], registry=registry)
        self.requests = Histogram("psm_es_request_seconds", "HTTP requests.", ["route", "status"], registry=registry)


@cache
def metrics_of(collection: str) -> Metrics:
    return Metrics()


def count_search(searched: Searched) -> None:
    metrics = metrics_of(searched.collection)
    metrics.searches.labels(searched.kind).observe(searched.seconds)
    metrics.empty.labels(searched.kind).inc(searched.is_empty)
