"""What the routes share."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from flask import current_app, request
from werkzeug.datastructures import FileStorage

from psm_es.document.schema import Image
from psm_es.errors import PsmError
from psm_es.query.reader import MAX_EXAMPLES
from psm_es.ranker import Ranker
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_web import capacity
from psm_web.completion import Completion
from psm_web.metrics import count_search
from psm_web.retraining import Retraining
from psm_web.security import visitor
from psm_web.uploads import Uploads


class Service:
    def __init__(
        self,
        collection: Collection,
        home: Path,
        lanes: capacity.Lanes,
        shown_fields: Sequence[str],
        read_picture: Callable[[Image, Pointer], bytes],
    ) -> None:
        self.collection = collection
        self.shown_fields = shown_fields
        self.home = home
        self.uploads = Uploads(home / "uploads" / collection.name)
        self.pictures, slow = lanes.pictures, lanes.slow
        self.writing = threading.Lock()
        """Held by a retraining or a pass of `--watch`, so that one waits for the other."""
        self.watch_error = ""
        self.watch_notes: list[str] = []
        """About pictures that the last pass kept, although their files have gone."""
        impatient = collection.engine.impatient()
        self.owners_ranker = Ranker(
            impatient,
            collection.name,
            named_examples=self.uploads.example,
            pictures=read_picture,
            slow_lane=slow.enter,
            on_search=count_search,
        )
        self._viewers_ranker = self.owners_ranker.showing(shown_fields)
        self.completion = Completion(self.owners_ranker)
        self.retraining = Retraining(collection, self.owners_ranker, self.writing)

    @property
    def ranker(self) -> Ranker:
        """For whoever sent the request."""
        return self.owners_ranker if visitor().is_owner else self._viewers_ranker


def service() -> Service:
    found: Service = current_app.extensions["psm_es"]
    return found


def number(name: str, default: int, most: int = 10_000) -> int:
    """A request's parameter."""
    text = request.values.get(name) or str(default)
    if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text) <= most):
        raise PsmError(f"{name} must be a whole number from 0 to {most:,}.")
    return int(text)


def fraction(name: str) -> float | None:
    """A request's parameter from 0 to 1, if it is given."""
    if not (text := request.values.get(name)):
        return None
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise PsmError(f"{name} must be a number from 0 to 1.")


def flag(name: str) -> bool:
    return request.values.get(name, "").lower() in ("true", "1", "yes", "on")


def pictures() -> list[FileStorage]:
    """A form's uploads, counted before any is encoded."""
    files = [file for file in request.files.getlist("image") if file.filename]
    if len(files) > MAX_EXAMPLES:
        raise PsmError(f"A query may have {MAX_EXAMPLES} example images, and this one has {len(files)}.")
    return files
