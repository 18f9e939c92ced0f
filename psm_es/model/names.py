"""The words' names as the text tower reads them, and whether it means by them what the owner does."""

import numpy as np
from scipy.special import ndtri

from psm_es.model.numerics import Sparse
from psm_es.model.settings import Settings
from psm_es.model.training_set import Geometry, TrainingSet
from psm_es.vectors import Floats, unit


def name_directions(data: TrainingSet, geometry: Geometry, settings: Settings) -> Floats:
    """(D, M) directions along which the images have unit variance."""
    if data.names is None or data.everyday is None:
        return np.zeros((len(geometry.mean), len(data.taught)), np.float32)
    # What all names share only measures how much an image looks like a captioned photo.
    texts = data.names - data.everyday.mean(axis=0)
    # And what many share, such as being a garment, does not tell them apart.
    known = unit(np.concatenate([texts, data.everyday - data.everyday.mean(axis=0)]))
    shared = settings.contrast * known.T @ known / len(known)
    texts = np.linalg.solve(shared + np.eye(len(shared), dtype=np.float32), texts.T).T
    return np.ascontiguousarray(texts.T / geometry.spread(texts), np.float32)


def name_fits(names: Floats, centred: Floats, labels: Sparse, images: int) -> Floats:
    """(M,) how far a word's images stand out by its name: about 1 if that fits, and 0 for jargon.

    The vocabulary's mean counts as one more example, so a foreign vocabulary loses on its rare words too.
    """
    counts = labels.sum(axis=0)
    fits = ((labels.T @ centred) * names.T).sum(axis=1) / top_mean(counts / max(images, 1))
    return np.asarray((fits + fits.sum() / max(counts.sum(), 1)) / (counts + 1))


def top_mean(share: Floats) -> Floats:
    """The mean of the top share of a standard normal: how far a word's images can stand out, given how common it is."""
    share = np.clip(share, 0.01, 0.99)
    return np.asarray(np.exp(-(ndtri(share) ** 2) / 2) / np.sqrt(2 * np.pi) / share)
