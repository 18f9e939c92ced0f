"""Telling people's words from the noise around them."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress

_EXTENSION = r"(\.(jpe?g|png|heic|tiff?|dng|cr[23]|nef|arw))?"
_BOILERPLATE = re.compile(
    r"""
    (sony\ dsc | (olympus|minolta|konica\ minolta|samsung|sanyo|kodak|pentax|casio)?\ ?digital\ (still\ )?camera
        (\ pictures)? | samsung\ (csc|camera\ pictures) | <[^<>]*(samsung|digimax|kenox)[^<>]*>
      | \w+\ (dsc|digital\ camera)\ picture | dcf\ ?\d\.\d+ | (ascii|unicode|user\ comments?) | screenshot
      | exif_jpeg_\w+ | lead\ technologies\ inc.* | (created|processed)\ with\ (the\ )?(gimp|vsco|snapseed).*
      | dcim[\\/]\S+
      # File names as cameras and phones make them.
      | _?(img|dsc[fn]?|mg|imgp|imag|pict|cimg|sam|dji|gopr|pxl|mvimg|pano|image|photo|scan)[ _-]?e?\d{3,}[\d_-]*
        (wa\d+)?(\ ?\(\d+\)|[ _-](edit|edited|copy|hdr))*
      | p[\da-c]\d{6} | \d{8}[_-]\d{6,9} | screen\ ?shot[ _-]\d{4}[\d ._:-]*(at[\d .]+)?([ap]m)?
    )"""
    + _EXTENSION,
    re.IGNORECASE | re.VERBOSE,
)
_PLACEHOLDER = re.compile(r"(default|untitled([ _-]?\d+)?|no title|image|picture|photo)" + _EXTENSION, re.IGNORECASE)
_LONGEST_BOILERPLATE = 120
# Phones list their settings in the user comment: `filter: 0; hdrForward: 0; scene=12;`.
_SETTINGS = re.compile(r"([\w -]{1,40} ?[:=] ?[^\s;]{0,40} ?; ?){3}")
_SEPARATORS = re.compile(r"(?<!\\),|[;|\r\n]")
_LEVELS = re.compile(r"\||\s>\s")
LIFE_DATES = re.compile(r", (ca\. |approximately )?\d{4}\??-(\d{4})?")
"""They follow a person's name in a library's heading: `Curie, Marie, 1867-1934`."""
_AFTER_COMMA = re.compile(r",([^,;|]*)")
_QUOTED_LIST = re.compile(r"""\[\s*(['"].*)?\]""", re.DOTALL)


def is_boilerplate(text: str, is_listed_title: bool = False) -> bool:
    """Whether a whole title or caption is something that a camera or an editor wrote by itself.

    In the owner's own list, `Untitled` is a title like any other.
    """
    text = tidy(text)
    if _PLACEHOLDER.fullmatch(text):
        return not is_listed_title
    return bool(_SETTINGS.match(text) or (len(text) <= _LONGEST_BOILERPLATE and _BOILERPLATE.fullmatch(text)))


def split_tags(value: object) -> list[str]:
    """The distinct tags in a cell or a document's field, in order and as typed. A hierarchy gives each level."""
    return distinct([level for keyword in keywords_in(value) for level in _LEVELS.split(keyword)])


def keywords_in(value: object) -> list[str]:
    """The items of a list, or text split at `,`, `;`, `|` and line ends. A backslash keeps a comma."""
    value = as_list(value)
    if isinstance(value, list | tuple):
        return [as_text(item) for item in value]
    return [keyword.replace("\\,", ",") for keyword in _SEPARATORS.split(as_text(value))]


def has_commas_in_terms(cells: Sequence[str]) -> bool:
    """Whether `;` or `|` alone parts the terms of a column, as in `boat, sailing; river`.

    In `Animals|Birds, sky` the comma does. So `|` must be in more cells, and few may start as a comma goes on.
    """
    cells = [cell for cell in cells if as_list(cell) is cell]
    with_commas = [cell for cell in cells if re.search(r"(?<!\\),", cell)]
    if any(LIFE_DATES.search(cell) or ("--" in cell and re.search("[;|]", cell)) for cell in with_commas):
        return True
    starts = {tidy(_SEPARATORS.split(cell)[0]) for cell in cells}
    following = [tidy(piece) for cell in with_commas for piece in _AFTER_COMMA.findall(cell)]
    if 3 * sum(piece in starts for piece in following) > len(following):
        return False
    return any(
        any(mark in cell for cell in with_commas) and sum(mark in cell for cell in cells) >= len(with_commas) + lead
        for mark, lead in ((";", 0), ("|", 1))
    )


def with_commas_kept(cell: str) -> str:
    """For `keywords_in`."""
    return re.sub(r"(?<!\\),", r"\\,", cell) if as_list(cell) is cell else cell


def as_list(value: object) -> object:
    """Scripts save a list in a CSV cell as `['a', 'b']`. Any other value is returned as it is."""
    if isinstance(value, str) and _QUOTED_LIST.fullmatch(value.strip()):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
        try:
            return ast.literal_eval(value.strip())
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return value
    return value


def as_text(value: object) -> str:
    """Text or a number as a person would type it; empty for anything else."""
    if isinstance(value, float):
        return "" if value != value else repr(value).removesuffix(".0")
    return str(value) if isinstance(value, str | int) else ""


def tidy(text: str) -> str:
    return " ".join(text.replace("\0", " ").split())


def distinct(texts: list[str]) -> list[str]:
    """Tidied, without blanks and repeats."""
    return [text for text in dict.fromkeys(map(tidy, texts)) if text]
