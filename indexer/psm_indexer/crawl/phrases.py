"""Text from a page, without the parts that describe nothing."""

import re

from psm_indexer.crawl.addresses import file_name

MAX_LENGTH = 400

_NUMBERING = re.compile(
    r"^(?:(?:fig(?:ure|\.)?|table|equation|example|chapter|plate|appendix) (?:[A-Z]\.|\d)[\d.]*[:.]? "
    r"|[A-Z]?(?:\d*\.)+\d*\. )",
    re.IGNORECASE,
)
_SECTION_NUMBER = re.compile(r"^\d{1,2}\. ")
_FILE = re.compile(r"\S+\.(jpe?g|png|gif|webp|avif|svg)|(img|dsc[nf]?|pxl|image|photo)[ _-]?\d[\d_-]*", re.IGNORECASE)
_EMPTY_WORDS = {
    *("img", "image", "images", "photo", "picture", "pic", "dsc", "dscn", "dscf", "pxl", "untitled", "figure"),
    *("thumb", "thumbnail", "scaled", "full", "orig", "jpg", "jpeg", "png", "placeholder", "default", "index"),
}
_TITLE_BREAK = re.compile(r" (?:[|•·–—»-]|::) ")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def phrase(text: str) -> str:
    """One line, without a leading "Figure 3." or "2.1.", and cut at a sentence's or word's end if it is long."""
    text = " ".join(text.split())
    if len(text) > MAX_LENGTH:
        head = text[:MAX_LENGTH]
        text = head.rpartition(". ")[0] or head.rpartition(" ")[0] or head
    text = _SECTION_NUMBER.sub("", _NUMBERING.sub("", text))
    return text if any(map(str.isalpha, text)) else ""


def label(text: str) -> str:
    """An alt or title attribute, unless a program filled it with a file name or "image"."""
    text = phrase(text)
    return "" if _FILE.fullmatch(text) or text.lower() in _EMPTY_WORDS else text


def title_parts(title: str) -> list[str]:
    """Split "Otters | The Zoo", so that the site's name can be dropped as repeated text."""
    return list(filter(None, map(phrase, _TITLE_BREAK.split(phrase(title)))))


def file_words(url: str) -> str:
    """The words of a file's name, without counters, sizes and hashes."""
    pieces = (piece.rstrip("0123456789") for piece in re.split(r"[\W_]+", file_name(url).stem))
    words = _CAMEL_HUMP.sub(" ", " ".join(piece for piece in pieces if piece.isalpha())).lower().split()
    return " ".join(word for word in words if len(word) > 2 and word not in _EMPTY_WORDS)
