"""Training and re-indexing in the background, one run at a time."""

import logging
import threading
import time

from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.ranker import Ranker
from psm_es.store.collection import Collection
from psm_indexer.state.corrections import Corrections
from psm_indexer.training.refit import refit
from psm_indexer.writing.switch import writing_run

NAMED_WORDS = 5

log = logging.getLogger(__name__)


class Retraining:
    def __init__(self, collection: Collection, ranker: Ranker, writing: threading.Lock) -> None:
        self.collection = collection
        self.ranker = ranker
        self.state: Json = {"state": "idle"}
        self._writing = writing
        self._lock = threading.Lock()

    def start(self) -> Json:
        """Joins the run that is under way, if there is one."""
        with self._lock:
            if self.state["state"] != "running":
                self._report("Starting", 0, 0)
                threading.Thread(target=self._run, daemon=True).start()
            return self.state

    def _report(self, stage: str, done: int, total: int) -> None:
        self.state = {"state": "running", "stage": stage, "done": done, "total": total}

    def _run(self) -> None:
        try:
            with self._writing, writing_run(self.collection, self._report) as lease:
                started = time.time()
                result = refit(lease, self._report)
            if result["held_back"]:
                raise PsmError(result["held_back"])
            self.state = {"state": "done", **result, **self._outcome(started)}
        except (PsmError, OSError) as error:
            self.state = {"state": "failed", "error": str(error)}
        except Exception:
            log.exception("Retraining failed")
            self.state = {"state": "failed", "error": "Retraining failed. The server's log says why."}

    def _outcome(self, started: float) -> Json:
        """Which of the taught words the new model knows, and a sentence that says so."""
        live = self.ranker.live(fresh=True)
        verdicts = Corrections(self.collection, live.pointer.language).in_force()
        verdicts.sort(key=lambda each: -each.at)
        late = {each.key: each.word for each in verdicts if each.at >= started}
        taught = {each.key: each.word for each in verdicts if each.verdict == "yes" and each.key not in late}
        known = live.generation.lexicon.columns
        lists = {
            "learned": [word for key, word in taught.items() if key in known],
            "not_learned": [word for key, word in taught.items() if key not in known],
            "late": list(late.values()),
        }
        sentences = {
            "learned": "It learned {}.",
            "not_learned": "It did not learn {}: names, dates, codes and traits of people only ever match as tags.",
            "late": "Verdicts on {} came during the run: retrain again to learn from them.",
        }
        said = (sentences[kind].format(_listed(words)) for kind, words in lists.items() if words)
        return lists | {"message": " ".join(["Retrained.", *said])}


def _listed(words: list[str]) -> str:
    more = f" and {len(words) - NAMED_WORDS:,} more" if len(words) > NAMED_WORDS else ""
    return ", ".join(f"“{word}”" for word in words[:NAMED_WORDS]) + more
