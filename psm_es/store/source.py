"""What the pointer remembers of a collection's source and of its owner's fields."""

from typing import TypedDict


class SourceSpec(TypedDict, total=False):
    """Where the images come from, and how to read them. Paths are percent-encoded."""

    root: str
    """The folder from which stored image paths count."""
    hosts: list[str]
    """The hosts from which images may be fetched."""

    # A collection made by `index`.
    path: str
    sheet: str
    folder_tags: bool
    columns: dict[str, str]

    # An attached index.
    image_field: str
    text_fields: list[str]
    people_fields: list[str]


class FieldSpec(TypedDict, total=False):
    """One of the owner's fields: the paths under which it can be queried, and what it holds."""

    exact: str
    """A keyword or a boolean."""
    text: str
    number: str
    date: str
    boolean: bool
    dated: bool
    """The keyword holds ISO dates."""
    words: bool
    """It holds images or words, and so makes a poor facet."""
