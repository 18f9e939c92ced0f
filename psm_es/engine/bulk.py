"""Bulk writes that wait out a busy engine and lose no item silently."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from psm_es.engine.client import BACK_OFF, Engine, refusal, to_json
from psm_es.engine.dialect import Json
from psm_es.errors import EngineError

MAX_BYTES = 8 << 20


@dataclass(frozen=True)
class Action:
    kind: str
    target: Json
    body: Json | None = None

    @staticmethod
    def on(hit: Json, kind: str, body: Json) -> "Action":
        """Applies only if nobody has written the document since `hit` was read."""
        target = {"_index": hit["_index"], "_id": hit["_id"]}
        target |= {"if_seq_no": hit["_seq_no"], "if_primary_term": hit["_primary_term"]}
        return Action(kind, target | ({"routing": hit["_routing"]} if "_routing" in hit else {}), body)

    def lines(self) -> bytes:
        return to_json({self.kind: self.target}) + b"\n" + (b"" if self.body is None else to_json(self.body) + b"\n")


def write(
    engine: Engine, actions: Iterable[Action], on_refused: Callable[[str, EngineError], None] | None = None
) -> list[Action]:
    """Returns the actions that lost to another writer. A document that has gone is skipped.

    A document that the engine finds malformed is handed to `on_refused` by its id. Without that, it raises.
    """
    lost = []
    for chunk in _chunks(actions):
        for wait in (*BACK_OFF, None):
            body = b"".join(lines for _, lines in chunk)
            shown = "items.*.status,items.*.error"
            items = engine.request("POST", "/_bulk", body, pipeline="_none", filter_path=shown)["items"]
            again = []
            for (action, lines), item in zip(chunk, items, strict=True):
                result = item[action.kind]
                if result["status"] == 409:
                    lost.append(action)
                elif "error" in result and result["error"].get("type") != "document_missing_exception":
                    error = refusal(result["status"], result)
                    if result["status"] == 400 and on_refused:
                        on_refused(action.target["_id"], error)
                    elif result["status"] == 400:
                        raise EngineError(f"{error} (document {action.target['_id']!r})", 400, error.reply)
                    elif result["status"] not in (429, 503) or error.disk_is_full or wait is None:
                        raise error
                    else:
                        again.append((action, lines))
            if not (chunk := again):
                break
            time.sleep(wait or 0)
    return lost


def _chunks(actions: Iterable[Action]) -> Iterator[list[tuple[Action, bytes]]]:
    chunk: list[tuple[Action, bytes]] = []
    size = 0
    for action in actions:
        lines = action.lines()
        if chunk and size + len(lines) > MAX_BYTES:
            yield chunk
            chunk, size = [], 0
        chunk.append((action, lines))
        size += len(lines)
    if chunk:
        yield chunk
