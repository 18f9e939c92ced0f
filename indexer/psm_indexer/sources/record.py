"""What a source says about one image."""

from dataclasses import dataclass, field

Scalar = str | int | float | bool
SKIPPED = "skipped"
"""The kind of note for an image that could not be used."""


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
    """Everything else, to filter and sort by. `date` (ISO 8601) and `camera` come from photo files."""
    sidecars: list[str] = field(default_factory=list)
    """Absolute paths of the XMP files that belong to the image."""


@dataclass(frozen=True)
class Note:
    """Something that was left out or looks wrong, for the run's report."""

    kind: str
    path: str
    reason: str
