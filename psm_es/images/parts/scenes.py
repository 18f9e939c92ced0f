"""Which of a video's sampled frames are compared: one for each stretch that looks alike."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from psm_es.images.parts.contents import Part

MAX_FRAMES = 200
LEAST_ROOM = 16
SECONDS_A_FRAME = 3
"""A video may have a frame for every so many seconds, within the two numbers above."""
ALIKE = 12.0
"""Two stretches are one if their tiny pictures differ by less, in levels of 255."""
BLANK = 2.0
TINY = 16


def choose_frames(samples: Sequence[Part]) -> list[Part]:
    """Neighbouring stretches are joined, the most alike first, so that cuts are the last boundaries to go.

    A scene in which much moves keeps several. Each stretch gives its most typical frame.
    """
    looks = np.array([_tiny(sample.jpeg) for sample in samples]).reshape(-1, TINY * TINY, 3)
    if (is_shown := looks.std(axis=1).max(axis=1) > BLANK).any():
        samples, looks = [sample for sample, shown in zip(samples, is_shown, strict=True) if shown], looks[is_shown]
    stretches = [range(place, place + 1) for place in range(len(samples))]
    room = np.clip(samples[-1].position / SECONDS_A_FRAME, LEAST_ROOM, MAX_FRAMES) if samples else 0

    def difference(place: int) -> float:
        first, second = (looks[each].mean(axis=0) for each in stretches[place : place + 2])
        return float(np.sqrt(np.square(first - second).mean()))

    differences = list(map(difference, range(len(stretches) - 1)))
    while differences and (min(differences) < ALIKE or len(stretches) > room):
        place = int(np.argmin(differences))
        stretches[place : place + 2] = [range(stretches[place].start, stretches[place + 1].stop)]
        del differences[place]
        for beside in range(max(place - 1, 0), min(place + 1, len(differences))):
            differences[beside] = difference(beside)

    def typical(stretch: range) -> Part:
        unlike = np.abs(looks[stretch] - looks[stretch].mean(axis=0)).mean(axis=(1, 2))
        off_centre = np.abs(np.arange(len(stretch)) / len(stretch) - 0.5)
        return samples[stretch[int(np.argmin(unlike + BLANK * off_centre))]]

    return list(map(typical, stretches))


def _tiny(jpeg: bytes) -> "np.ndarray[tuple[int, ...], np.dtype[np.float32]]":
    with Image.open(io.BytesIO(jpeg)) as image:
        image.draft("RGB", (TINY, TINY))
        return np.asarray(image.resize((TINY, TINY), Image.Resampling.BOX), np.float32)
