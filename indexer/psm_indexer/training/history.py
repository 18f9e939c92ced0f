"""What earlier training runs left for later ones."""

from psm_es.engine.dialect import Json
from psm_es.errors import EngineError, PsmError
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer


def training_record(collection: Collection, pointer: Pointer, generation: int) -> Json:
    """Empty if there is no such model, or it is damaged: training anew is the remedy for that."""
    try:
        model = collection.generation(pointer, generation)
        # Format 1 measured all words together.
        return {"skill": dict.fromkeys(model.training["labels"], model.summary["held_out_map"] or 0)} | model.training
    except EngineError:
        raise
    except PsmError:
        return {}
