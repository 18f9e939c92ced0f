"""What `Ranker` returns. These are plain dictionaries, and the same JSON that the HTTP API sends."""

from typing import Any, Literal, NotRequired, TypedDict

from psm_es.document.schema import Position, Verdict


class Summary(TypedDict):
    id: str
    title: str
    tags: list[str]
    width: int | None
    height: int | None
    page: str | None


class ConceptShare(TypedDict):
    concept: int
    share: float


class Reason(TypedDict):
    """One part of a hit's score."""

    kind: str
    name: str
    points: float
    probability: NotRequired[float]
    concepts: NotRequired[list[ConceptShare]]


class Hit(Summary, Position):
    score: float
    picture: NotRequired[int]
    """For a document with several pictures: which of them matched, counting from 0."""
    why: NotRequired[list[Reason]]
    fields: NotRequired[dict[str, Any]]
    """Over HTTP: those in `--show-fields`, or those that the request names."""


class Step(TypedDict):
    """How one part of a query was read."""

    kind: str
    """`spelling`, `synonym`, `filter`, `either`, `negation`, `description`, `set aside`, `withheld` or `loosened`."""
    typed: str
    read: str
    """What it was taken for. Empty if it was set aside."""


class ValueCount(TypedDict):
    value: str
    count: int


class Span(TypedDict):
    """The least and the greatest value of a field of numbers or dates."""

    kind: str
    """`number` or `date`."""
    least: str
    most: str


class Facets(TypedDict):
    words: list[ValueCount]
    fields: dict[str, list[ValueCount]]
    ranges: dict[str, Span]


class Results(TypedDict):
    hits: list[Hit]
    near: list[Hit]
    """The next best, under the cut-off, as far as the first page has room for them."""
    more: bool
    generation: int
    read_as: list[Step]
    total: NotRequired[int]
    total_relation: NotRequired[Literal["eq", "gte"]]
    """`gte` if there are more hits than were counted."""
    digest: NotRequired[str]
    """Changes when the set of all hits does."""
    facets: NotRequired[Facets]


class PredictedWord(TypedDict):
    word: str
    probability: float


class ImageConcept(TypedDict):
    concept: int
    probability: float
    words: list[str]


class PictureText(Position):
    """The text that stands in one of a document's pictures."""

    picture: int
    lines: list[str]


class Details(Summary):
    captions: list[str]
    ocr: list[PictureText]
    words: list[PredictedWord]
    concepts: list[ImageConcept]
    corrections: list[Verdict]
    fields: dict[str, Any]
    generation: int
