"""What a source says about one document."""

from dataclasses import dataclass, field

from psm_es.document.fields import PLACE_NAMES
from psm_es.fieldtypes.base import Scalar as Scalar
from psm_es.text.conventions import DATE, NUMBER, PLACE, TEXT
from psm_indexer.sources.cleaning import distinct

SKIPPED = "skipped"
"""The kind of note for an image that could not be used."""
NOT_FOR_SALE = "not for sale"
PASSED_OVER = "passed over"
"""The kind of note for a file that is no image. Its reason is its extension."""
COORDINATES = "coordinates"
FILE_FIELDS = {
    "date": DATE,
    **dict.fromkeys((*PLACE_NAMES, "camera", "lens", "creator", "credit", "copyright"), TEXT),
    **dict.fromkeys(("rating", "focal_length", "iso"), NUMBER),
    **dict.fromkeys(("usage_terms", "instructions", "comment"), TEXT),
    COORDINATES: PLACE,
}
"""The fields that are read from inside files, with their types."""


@dataclass
class Record:
    id: str
    location: str = ""
    """An absolute path or an http(s) URL; empty for a document that has words and no image."""
    title: str = ""
    tags: list[str] = field(default_factory=list)
    captions: list[str] = field(default_factory=list)
    people: list[str] = field(default_factory=list)
    """Names from person fields. They are in `tags` too, and are never predicted."""
    context: list[tuple[str, float]] = field(default_factory=list)
    """Text found near the image on a web page, each with a weight in (0, 1] for its closeness."""
    page: str = ""
    """The http(s) address of the page that the image came from."""
    fields: dict[str, Scalar | list[Scalar]] = field(default_factory=dict)
    """Everything else, to filter and sort by."""
    sidecars: list[str] = field(default_factory=list)
    """Absolute paths of the files that describe the first image: XMP, Takeout's JSON, a caption, its RAW twin."""
    further: list[str] = field(default_factory=list)
    """The locations of its images after the first."""
    broader: list[tuple[str, str]] = field(default_factory=list)
    """From hierarchical keywords: a tag, and the one above it."""
    attributes: dict[str, list[str]] = field(default_factory=dict)
    """The values of the columns that are predicted where they are empty."""

    @property
    def facts(self) -> dict[str, object]:
        """For its stamp, which a kind of fact that it lacks does not change."""
        return {name: value for name, value in vars(self).items() if value or name not in ("broader", "attributes")}

    @property
    def locations(self) -> list[str]:
        return [self.location, *self.further] if self.location else []

    @locations.setter
    def locations(self, locations: list[str]) -> None:
        self.location, *self.further = locations or [""]


@dataclass(frozen=True)
class Note:
    """Something that was left out or looks wrong, for the run's report."""

    kind: str
    path: str
    reason: str


def items_of(value: Scalar | list[Scalar]) -> list[Scalar]:
    return value if isinstance(value, list) else [value]


def united(records: list[Record]) -> Record:
    """One record with the images, words and values of several. Where only one fits, the first that has it wins."""
    if len(records) == 1:
        return records[0]
    values: dict[str, dict[Scalar, None]] = {}
    for name, value in (item for record in records for item in record.fields.items()):
        values.setdefault(name, {}).update(dict.fromkeys(items_of(value)))
    whole = Record(
        next((record.id for record in records if record.id), ""),
        title=next((record.title for record in records if record.title), ""),
        tags=distinct([tag for record in records for tag in record.tags]),
        captions=list(dict.fromkeys(caption for record in records for caption in record.captions)),
        people=distinct([name for record in records for name in record.people]),
        context=list(dict.fromkeys(text for record in records for text in record.context)),
        broader=list(dict.fromkeys(pair for record in records for pair in record.broader)),
        page=next((record.page for record in records if record.page), ""),
        fields={name: list(items) if len(items) > 1 else next(iter(items)) for name, items in values.items()},
        sidecars=next((record.sidecars for record in records if record.location), []),
    )
    for name, held in (item for record in records for item in record.attributes.items()):
        whole.attributes[name] = distinct(whole.attributes.get(name, []) + held)
    whole.locations = list(dict.fromkeys(location for record in records for location in record.locations))
    return whole
