"""What stands in for a model until the first pictures have been encoded. It knows no word, and reads no text."""

from dataclasses import replace

import numpy as np

from psm_es.model.estimator import Estimator
from psm_es.model.mixture import Mixture
from psm_es.model.semantic import Scale, SemanticModel
from psm_es.store.generation import Generation, parts
from psm_es.store.landmarks import Landmarks
from psm_es.store.lexicon import Lexicon
from psm_es.store.pointer import Pointer


def blank_generation(pointer: Pointer) -> Generation:
    """Under it, every term of a query is looked up among the owner's own words, fields and file names."""
    space = replace(pointer.space, template="")
    centre, none, no_rows = np.zeros(space.dimensions, np.float32), np.zeros(0, np.float32), np.zeros(0, np.int16)
    no_vectors = np.zeros((0, space.dimensions), np.float32)
    mixture = Mixture(np.ones(1), np.zeros((1, 1)), np.ones(()), np.zeros((1, 0)))
    empty = np.zeros((0, 0), np.float32)
    estimator = Estimator(
        no_vectors, 1, 1, empty, np.zeros((0, 2)), no_rows, no_vectors.T, np.zeros((3, 0)), none, 1, [], none
    )
    values = parts(
        SemanticModel(centre, centre[:, None], mixture, estimator),
        Scale(none, none, none, none, none),
        Lexicon([], {}, [], [], [], 1.0, centre, centre),
        summary={"concepts": 0},
        training={"word_counts": {"text": {}}},
    )
    values["landmarks"] = vars(Landmarks(no_vectors.astype(np.int8), no_rows, no_rows, none))
    return Generation(0, space, pointer.suffix(space), pointer.language, values.__getitem__)
