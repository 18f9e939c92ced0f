"""`GET /metrics`, and the request log."""

import json
import logging
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from logging.handlers import WatchedFileHandler
from pathlib import Path

from flask import Blueprint, Response, g, request
from flask.blueprints import BlueprintSetupState
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily

from psm_es.errors import PsmError
from psm_es.store.collection import Collection
from psm_indexer.reports.status import status
from psm_web.metrics import metrics_of
from psm_web.security import owner, visitor
from psm_web.service import service

LOG_VARIABLE = "PSM_ES_REQUEST_LOG"
GAUGES = {
    "documents": ("documents", "Documents in the index."),
    "ranked": ("ranked_documents", "Documents that the live model ranks."),
    "coverage": ("coverage_ratio", "The share of the documents that the live model ranks."),
    "generation": ("live_model", "The number of the live model."),
    "trained": ("newest_model", "The number of the newest model."),
    "lag_seconds": ("lag_seconds", "Time since the last complete pass over an attached index began."),
}
"""By their keys in `status`."""

monitoring = Blueprint("monitoring", __name__)


@dataclass(frozen=True)
class _Gauges:
    collection: Collection

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """The counters matter most while the engine is down, so that is a value and not an error."""
        try:
            found = status(self.collection)
        except PsmError:
            found = {}
        yield GaugeMetricFamily("psm_es_engine_up", "Whether the engine gave the collection's status.", bool(found))
        for key, (name, meaning) in GAUGES.items():
            if key in found:
                yield GaugeMetricFamily(f"psm_es_{name}", meaning, found[key])


@monitoring.get("/metrics")
def metrics() -> Response:
    if visitor().is_anonymous:
        owner()
    collection = service().ranker.collection
    text = generate_latest(metrics_of(collection.name).registry) + generate_latest(_Gauges(collection))
    return Response(text, content_type=CONTENT_TYPE_LATEST)


@cache
def _log(target: str) -> logging.Handler:
    """Standard error for `-`. Otherwise a file that only its owner can read, and that may be rotated."""
    if target == "-":
        return logging.StreamHandler()
    try:
        Path(target).touch(0o600)
        return WatchedFileHandler(target, encoding="utf-8")
    except OSError as error:
        raise PsmError(f"{LOG_VARIABLE} names {target}, which cannot be written: {error.strerror}.") from error


@monitoring.record_once
def _watch_requests(state: BlueprintSetupState) -> None:
    log = _log(target) if (target := os.environ.get(LOG_VARIABLE)) else None

    def start() -> None:
        g.began = time.perf_counter()

    def finish(response: Response) -> Response:
        seconds, name = time.perf_counter() - g.began, service().collection.name
        # The route's pattern, since a label for every path that is asked for would grow without end.
        route = request.url_rule.rule if request.url_rule else "unknown"
        metrics_of(name).requests.labels(route, response.status_code).observe(seconds)
        if log:
            line = {
                "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
                "collection": name,
                "client": request.remote_addr,
                "method": request.method,
                "path": request.script_root + request.path,
                "q": request.args.get("q"),
                "status": response.status_code,
                "ms": round(1000 * seconds, 1),
            }
            log.handle(logging.makeLogRecord({"msg": json.dumps(line)}))
        return response

    # Before the guards, so that what they refuse, and the wait for a lane, are counted too.
    state.app.before_request_funcs.setdefault(None, []).insert(0, start)
    state.app.after_request_funcs.setdefault(None, []).append(finish)
