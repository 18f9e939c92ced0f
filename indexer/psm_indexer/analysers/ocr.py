"""The text in a picture, read by RapidOCR, whose models come with it."""

import math
import threading
from functools import cache
from typing import Any

import numpy as np
from PIL import Image as Pillow

from psm_es.document.schema import OWN_TEXT, Image
from psm_es.encoders import Space
from psm_es.text.everyday import kept_vectors
from psm_es.vectors import Floats, unit

WITH_TEXT = (
    "a sign with words on it",
    "a page of printed text",
    "a screenshot",
    "a receipt",
    "a label with a brand name",
    "a street with shop signs",
    "a poster or a book cover with a title",
)
WITHOUT_TEXT = (
    "a photo of nature",
    "a photo of an animal",
    "a photo of people",
    "a landscape",
    "a painting",
    "a drawing",
    "a product photo of clothes or shoes",
)
LEAST_LEAD = -0.02
"""A picture is read if its best cosine to the first of those, less its best to the second, is over this."""
ICON_SIDE = 128
"""No larger a picture holds text that can be read."""
LEAST_OWN_TEXT = 100
"""A page with fewer characters of its own may be a scan."""
MOST_PIXELS = 750_000
LONGEST_SIDE = 4000
MAX_LINES = 1000
_SETTINGS = {
    "Global.log_level": "critical",
    "Global.use_cls": False,
    "Global.max_side_len": LONGEST_SIDE,
    # By default it enlarges small pictures, which takes many times as long.
    "Det.limit_side_len": 32,
    "EngineConfig.onnxruntime.intra_op_num_threads": 1,
    "EngineConfig.onnxruntime.inter_op_num_threads": 1,
}


class Ocr:
    name, version, side = "ocr", 1, 720

    def __init__(self) -> None:
        self._of_thread = threading.local()

    def wants(self, image: Image, codes: bytes, space: Space) -> bool:
        if max(image.width, image.height) <= ICON_SIDE:
            return False
        if image.at_page:
            return sum(map(len, image.texts.get(OWN_TEXT, ()))) < LEAST_OWN_TEXT
        if not space.reads_text:
            return True
        cosines = _prompts(space) @ unit(np.frombuffer(codes, np.int8))
        return bool(cosines[: len(WITH_TEXT)].max() - cosines[len(WITH_TEXT) :].max() > LEAST_LEAD)

    def read(self, picture: Pillow.Image) -> list[str]:
        """The limit is on the area, so that a long receipt keeps its width."""
        scale = min(math.sqrt(MOST_PIXELS / math.prod(picture.size)), LONGEST_SIDE / max(picture.size), 1)
        width, height = (round(side * scale) for side in picture.size)
        if min(width, height) < 8:
            return []
        found = self._reader()(picture.resize((width, height), Pillow.Resampling.BICUBIC)).txts or ()
        return [line.strip() for line in found if sum(map(str.isalnum, line)) > 1][:MAX_LINES]

    def _reader(self) -> Any:
        """One for each thread, since it keeps a picture's sizes between its steps."""
        if not hasattr(self._of_thread, "reader"):
            from rapidocr import RapidOCR

            self._of_thread.reader = RapidOCR(params=_SETTINGS)
        return self._of_thread.reader


@cache
def _prompts(space: Space) -> Floats:
    return kept_vectors(space, "text-prompts", [*WITH_TEXT, *WITHOUT_TEXT])


ANALYSER = Ocr()
