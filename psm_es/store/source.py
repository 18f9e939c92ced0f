"""What the pointer remembers of a collection's source and of its owner's fields."""

from typing import TypedDict


class SourceSpec(TypedDict, total=False):
    """Where the images come from, and how to read them. Paths are percent-encoded."""

    root: str
    """The folder from which stored image paths count."""
    hosts: list[str]
    """The hosts from which images may be fetched."""
    attribute_fields: list[str]
    """They are predicted only where they are empty."""
    skipped_analysers: list[str]
    """Those that the owner has turned off."""

    # A collection made by `index`.
    path: str
    sheet: str
    folder_tags: bool
    columns: dict[str, str]
    """The columns that the owner named for each role, as `listed_in` reads them."""
    paths_from: str
    """The folder from which the manifest's paths count, if the owner named one."""
    keeps_drafts: bool
    column_types: dict[str, str]
    """The type that the owner gave a column, by its name."""
    encoding: str
    """Of the manifest or sheet, if it has no byte order mark. Empty for UTF-8."""
    lacks_line_end: bool
    """The manifest or sheet stopped within a line when it was last read."""
    stock_texts: list[str]
    """Titles and captions that are inside most of the files, and so are not learned."""

    # An attached index.
    image_field: str
    further_image_fields: list[str]
    text_fields: list[str]
    """Those whose role follows from their name and mapping."""
    people_fields: list[str]
    tag_fields: list[str]
    title_field: str
    link_field: str
    match_fields: list[str]
    updated_field: str


def image_fields(source: SourceSpec) -> list[str]:
    """Of an attached index."""
    return [source["image_field"], *source.get("further_image_fields", ())]


class FieldSpec(TypedDict, total=False):
    """One of the owner's fields: the paths under which it can be queried, and what it holds."""

    exact: str
    """A keyword or a boolean."""
    text: str
    number: str
    date: str
    place: str
    boolean: bool
    dated: bool
    """The keyword holds ISO dates. Only release 0.1.0 wrote this; the next `index` gives the field a `date`."""
    convention: str
    """How its cells write numbers or dates, which also settles a bound such as `1.300` or `01/02/2024`."""
    units: list[str]
    """Those that its cells have. The numbers are stored in the first."""
    unclear: str
    """Why some of its cells cannot be compared, and the option that settles it."""
    words: bool
    """It holds images or words, and so makes a poor facet."""
