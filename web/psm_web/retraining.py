"""Training and re-indexing in the background, one run at a time."""

import logging
import threading

from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.ranker import Ranker
from psm_es.store.collection import Collection
from psm_indexer.training.refit import refit
from psm_indexer.writing.switch import writing_run

log = logging.getLogger(__name__)


class Retraining:
    def __init__(self, collection: Collection, ranker: Ranker) -> None:
        self.collection = collection
        self.ranker = ranker
        self.state: Json = {"state": "idle"}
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
            with writing_run(self.collection, self._report) as lease:
                result = refit(lease, self._report)
            self.ranker.live(fresh=True)
            self.state = (
                {"state": "failed", "error": result["held_back"]}
                if result["held_back"]
                else {"state": "done", **result}
            )
        except (PsmError, OSError) as error:
            self.state = {"state": "failed", "error": str(error)}
        except Exception:
            log.exception("Retraining failed")
            self.state = {"state": "failed", "error": "Retraining failed. The server's log says why."}
