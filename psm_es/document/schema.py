"""A document as Python sees it, and the part of its stored `psm` object that no model decides."""

import base64
import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal, TypedDict
from urllib.parse import unquote

import numpy as np

from psm_es.document.upgrade import DOCUMENT_FORMAT
from psm_es.engine.dialect import Json
from psm_es.images.media import PDF, VIDEO, media_by_name
from psm_es.store.versions import from_stored
from psm_es.vectors import Codes

EMBEDDING = "embedding"
VECTOR = "vector"
KNN = "knn"
"""How the keys of embeddings start, and of what the engine compares. What follows is the suffix of their encoder."""
SQUARE_TOLERANCE = 0.01
OWN_TEXT = "pdf"


class Verdict(TypedDict):
    """What a person said of one word."""

    word: str
    verdict: Literal["yes", "no"]


class Position(TypedDict, total=False):
    at_seconds: float
    """In a video: the time of the frame."""
    at_page: int
    """In a PDF: the page, counting from 1."""


@dataclass
class Image:
    hash: str
    """Of the file's bytes. Empty, like all but `location`, while the image waits to be encoded."""
    picture: str
    """What copies of one picture share."""
    location: str
    """A URL with its secrets sealed, or a percent-encoded path from the collection's root."""
    width: int
    height: int
    codes: dict[str, bytes] = field(default_factory=dict)
    """Its embedding under each encoder's suffix, one signed byte a dimension."""
    at_seconds: float | None = None
    at_page: int | None = None
    """Where it is, if it is a frame of a video or a page of a PDF. All but a file's first have a hash of their own."""
    texts: dict[str, list[str]] = field(default_factory=dict)
    """The lines that each analyser has found in it. Those under OWN_TEXT were typed into a PDF."""
    pending: list[str] = field(default_factory=list)
    """The analysers that have yet to read it."""

    @property
    def media(self) -> str:
        """Empty for a still picture."""
        return PDF if self.at_page else VIDEO * (self.at_seconds is not None)

    @property
    def position(self) -> Position:
        if self.at_seconds is not None:
            return {"at_seconds": self.at_seconds}
        return {"at_page": self.at_page} if self.at_page else {}

    @property
    def lines(self) -> list[str]:
        return list(dict.fromkeys(line for lines in self.texts.values() for line in lines))

    @property
    def orientation(self) -> str:
        if math.isclose(self.width, self.height, rel_tol=SQUARE_TOLERANCE):
            return "square"
        return "landscape" if self.width > self.height else "portrait"


@dataclass
class Description:
    """What the source says about a document, as typed."""

    title: str = ""
    tags: list[str] = field(default_factory=list)
    captions: list[str] = field(default_factory=list)
    people: list[str] = field(default_factory=list)
    context: list[tuple[str, float]] = field(default_factory=list)
    """Text near the image on a web page, with a weight for its closeness."""
    page: str = ""
    notes: list[tuple[str, str]] = field(default_factory=list)
    """What cleaning left out: each kind with its reason."""
    broader: list[tuple[str, str]] = field(default_factory=list)
    """From hierarchical keywords: a tag, and the one above it."""
    attributes: dict[str, list[str]] = field(default_factory=dict)
    """The values of its attribute fields, such as brand and colour, by the field's name."""
    place: dict[str, str] = field(default_factory=dict)
    """In an attached index, which has no room for fields of ours: where its file says that it was taken."""


@dataclass
class Words:
    """Keys derived from the description and the corrections."""

    edition: str = ""
    """The format and rules that they were derived under. Empty if they are yet to be."""
    tags: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    """Every word of the tags, title and captions."""
    found: list[str] = field(default_factory=list)
    """What else lets anyone find the document: other spellings of its text, and the words of a path that is its id."""
    filed: list[str] = field(default_factory=list)
    """The further words of its columns and file names, which a viewer does not search."""
    title: str = ""
    said: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    """The terms, in order: of the title, of the other values behind `text` and `found`, and of those behind `filed`."""
    columns: list[str] = field(default_factory=list)
    """The columns' terms again, each after its column's mark, for a viewer who is shown some of them."""
    terms: dict[str, float] = field(default_factory=dict)
    """n(w, f), from which models learn: 1 for a tag, and less for a word of running text."""
    people: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)


@dataclass
class Document:
    id: str
    stamp: str = ""
    """Changes when the source does."""
    images: list[Image] = field(default_factory=list)
    description: Description = field(default_factory=Description)
    corrections: dict[str, Verdict] = field(default_factory=dict)
    """By the word's key."""
    words: Words = field(default_factory=Words)
    columns: dict[str, list[str]] = field(default_factory=dict)
    """The values of the owner's other columns, by name. They are stored beside `psm`, not in it."""
    unread: int = 0
    """How many of its images could not be read last time. One that was read before is still among `images`."""

    @staticmethod
    def of(hit: Json) -> "Document | None":
        """From a hit whose `_source` has at least `fields.GIVEN`. None if it has no `psm` object."""
        if not (psm := psm_of(hit)):
            return None
        psm = DOCUMENT_FORMAT.read(psm, f"The document {psm.get('id')!r}")
        images = [from_stored(Image, {"picture": image["hash"]} | image) for image in psm.get("images", ())]
        for suffix, data in _embeddings(psm).items():
            size = len(data) // len(images)
            for place, image in enumerate(images):
                image.codes[suffix] = data[place * size : (place + 1) * size]
        description, words = from_stored(Description, psm.get("record", {})), from_stored(Words, psm)
        corrections, unread = psm.get("corrections", {}), psm.get("unread", 0)
        return Document(psm["id"], psm["stamp"], images, description, corrections, words, unread=unread)

    @property
    def read_images(self) -> list[Image]:
        return [image for image in self.images if image.hash]

    @property
    def files(self) -> dict[str, list[Image]]:
        """Its pictures by their location. A video or a PDF has many."""
        return by_location(self.images)

    @property
    def is_crawled(self) -> bool:
        """Its id and columns then only say where `crawl` found the file."""
        return "downloaded_from" in self.columns

    @property
    def has_own_id(self) -> bool:
        """Whether the id names something, such as a product, and is not just the image's path or address."""
        file_names = [PurePosixPath(unquote(image.location)).name for image in self.images[:1]]
        return not (is_url(self.id) or PurePosixPath(self.id).name in file_names or self.is_crawled)

    @property
    def suffixes(self) -> list[str]:
        """The encoders that have read all of its images."""
        first, *others = [image.codes for image in self.images] or [{}]
        return [suffix for suffix in first if all(suffix in codes for codes in others)]

    def codes(self, suffix: str, dimensions: int, left_out: frozenset[str] = frozenset()) -> Codes:
        """(n, D) its embeddings under one encoder, without the pictures in `left_out`."""
        rows = (image.codes.get(suffix, b"") for image in self.images if image.picture not in left_out)
        return np.frombuffer(b"".join(rows), np.int8).reshape(-1, dimensions)

    def stored(self) -> Json:
        """The start of its `psm` object. Empty values are left out, to keep documents small."""
        psm: Json = {
            "id": self.id,
            "draw": draw_of(self.id),
            "stamp": self.stamp,
            "images": [_stored_image(image) for image in self.images],
            "hash": [image.hash for image in self.read_images],
            "picture_ids": [image.picture for image in self.read_images],
            "orientation": next((image.orientation for image in self.read_images), ""),
            "media": sorted(
                {each.media or media_by_name(each.location * (not each.hash)) for each in self.images} - {""}
            ),
            "pending": sorted({name for image in self.images for name in image.pending}),
            "unread": self.unread,
            "urls": [
                url_key(location) for location, images in self.files.items() if is_url(location) and images[0].hash
            ],
            "record": {name: value for name, value in vars(self.description).items() if value},
            "place": self.description.place,
            "corrections": self.corrections,
            "corrected": bool(self.corrections),
            **vars(self.words),
        }
        for suffix in self.suffixes:
            psm[EMBEDDING + suffix] = base64.b64encode(b"".join(image.codes[suffix] for image in self.images)).decode()
        if self.read_images and self.suffixes != [""]:
            psm["encoders"] = [EMBEDDING + suffix for suffix in self.suffixes] or ["none"]
        kept = {name: value for name, value in psm.items() if value or name in ("draw", "stamp")}
        return kept | {"format": DOCUMENT_FORMAT.version, "whole": {"mark": 1}}


def _embeddings(psm: Json) -> dict[str, bytes]:
    """By their encoder's suffix. A lone image's may be held by the engine's vector alone, as hex or as numbers."""
    found = {key.removeprefix(EMBEDDING): base64.b64decode(psm[key]) for key in psm if key.startswith(EMBEDDING)}
    for key, value in psm.items():
        if key.startswith((VECTOR, KNN)) and (suffix := key.removeprefix(VECTOR).removeprefix(KNN)) not in found:
            found[suffix] = bytes.fromhex(value) if isinstance(value, str) else np.array(value, np.int8).tobytes()
    return found


def by_location(images: Iterable[Image]) -> dict[str, list[Image]]:
    found: dict[str, list[Image]] = {}
    for image in images:
        found.setdefault(image.location, []).append(image)
    return found


def _stored_image(image: Image) -> Json:
    stored = {"hash": image.hash, "location": image.location, "width": image.width, "height": image.height}
    unusual = {"picture": image.picture * (image.picture != image.hash), "texts": image.texts, "pending": image.pending}
    return {**stored, **image.position, **{name: value for name, value in unusual.items() if value}}


def psm_of(hit: Json) -> Json:
    """A hit's stored `psm` object, or an empty one.

    An attached document holds it in a list of one, because an update merges objects but replaces lists.
    """
    value = hit.get("_source", {}).get("psm")
    value = value[0] if isinstance(value, list) and value else value
    return value if isinstance(value, dict) else {}


def draw_of(id: str) -> float:
    """A fixed random number in [0, 1) for each id, which makes samples repeatable."""
    return int.from_bytes(hashlib.sha256(id.encode(errors="replace")).digest()[:3]) / (1 << 24)


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def url_key(url: str) -> str:
    return hashlib.sha256(url.encode(errors="replace")).hexdigest()[:24]
