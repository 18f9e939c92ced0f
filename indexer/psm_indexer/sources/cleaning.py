"""Telling people's words from the noise around them."""

import ast
import re

_BOILERPLATE = re.compile(
    r"""
    (sony\ dsc | (olympus|minolta|konica\ minolta|samsung|sanyo|kodak|pentax|casio)?\ ?digital\ (still\ )?camera
        (\ pictures)? | samsung\ (csc|camera\ pictures) | <[^<>]*(samsung|digimax|kenox)[^<>]*>
      | exif_jpeg_\w+ | lead\ technologies\ inc.* | (created|processed)\ with\ (the\ )?(gimp|vsco|snapseed).*
      | dcim[\\/]\S+ | default | untitled([ _-]?\d+)? | no\ title | image | picture | photo
      # File names as cameras and phones make them.
      | _?(img|dsc[fn]?|mg|imgp|imag|pict|cimg|sam|dji|gopr|pxl|mvimg|pano|image|photo|scan)[ _-]?e?\d{3,}[\d_-]*
        (wa\d+)?(\ ?\(\d+\)|[ _-](edit|edited|copy|hdr))*
      | p[\da-c]\d{6} | \d{8}[_-]\d{6,9} | screen\ ?shot[ _-]\d{4}[\d ._:-]*(at[\d .]+)?([ap]m)?
    )(\.(jpe?g|png|heic|tiff?|dng|cr[23]|nef|arw))?
    """,
    re.IGNORECASE | re.VERBOSE,
)
_LONGEST_BOILERPLATE = 120
_SEPARATORS = re.compile(r"[,;|\r\n]")
_QUOTED_LIST = re.compile(r"""\[\s*(['"].*)?\]""", re.DOTALL)


def is_boilerplate(text: str) -> bool:
    """Whether a whole title or caption is something that a camera or an editor wrote by itself."""
    text = tidy(text)
    return len(text) <= _LONGEST_BOILERPLATE and _BOILERPLATE.fullmatch(text) is not None


def split_tags(value: object) -> list[str]:
    """The distinct tags in a cell or a document's field, in order and as typed.

    Text is split at `,`, `;`, `|` and line ends. The items of a list are already apart, so they are split only
    into the levels of a hierarchy, at `|`.
    """
    value = as_list(value)
    if isinstance(value, list | tuple):
        parts = [level for item in value for level in as_text(item).split("|")]
    else:
        parts = _SEPARATORS.split(as_text(value))
    return distinct(parts)


def as_list(value: object) -> object:
    """Scripts save a list in a CSV cell as `['a', 'b']`. Any other value is returned as it is."""
    if isinstance(value, str) and _QUOTED_LIST.fullmatch(value.strip()):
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
