"""Where an image element's pixels are: links to the full size, <picture>, srcset and lazy loading."""

import re
from collections.abc import Iterator
from itertools import islice

from lxml.html import HtmlElement

from psm_indexer.crawl.addresses import file_name, resolve

_SUFFIXES = {".jpg", ".jpeg", ".png", ".gif", ".webp", ".avif", ".heic", ".tif", ".tiff", ".bmp"}
_LAZY_SRCSETS = ("data-srcset", "data-lazy-srcset")
_LAZY = ("data-src", "data-lazy-src", "data-original", "data-lazy")
# An address may hold commas; only white space or a trailing comma ends it.
_CANDIDATE = re.compile(r"[\s,]*(\S*[^\s,])(?:,+(?:\s|$)|\s+([^,]*)|$)")
_SIZE = re.compile(r"(\d+(?:\.\d+)?)[wx]")
_MAX_SRCSET = 20_000
_MAX_SOURCES = 20


def linked_image(link: HtmlElement, base: str) -> str | None:
    url = resolve(base, link.get("href", ""))
    return url if url and file_name(url).suffix.lower() in _SUFFIXES else None


def image_sources(element: HtmlElement, base: str) -> list[str]:
    """Addresses of the same picture, best first. Later ones are tried only if the earlier ones fail."""
    link = element if element.tag == "a" else next(element.iterancestors("a"), None)
    full_size = linked_image(link, base) if link is not None else None
    urls = [full_size, *(resolve(base, reference) for reference in _references(element) if reference.strip())]
    return list(dict.fromkeys(filter(None, urls)))


def _references(element: HtmlElement) -> list[str]:
    lazy = [*_largest(element, _LAZY_SRCSETS), *filter(None, map(element.get, _LAZY))]
    if lazy:
        # Here `src` is a placeholder, which must not inherit the picture's words.
        return [*_largest(element, (*_LAZY_SRCSETS, "srcset")), *lazy]
    return [*_largest(element, ("srcset",)), element.get("src", "")]


def _largest(element: HtmlElement, attributes: tuple[str, ...]) -> list[str]:
    """The largest candidate, if any, of an image's own sets and those of its <picture>."""
    picture = next(element.iterancestors("picture"), None)
    holders = [*(islice(picture.iter("source"), _MAX_SOURCES) if picture is not None else ()), element]
    offered = [found for holder in holders for name in attributes for found in _srcset(holder.get(name, ""))]
    return [max(offered, key=lambda found: found[1])[0]] if offered else []


def _srcset(value: str) -> Iterator[tuple[str, float]]:
    position = 0
    while match := _CANDIDATE.match(value, position, _MAX_SRCSET):
        position = match.end()
        size = _SIZE.match(match[2] or "")
        if not match[1].startswith("data:"):
            yield match[1], float(size[1]) if size else 1.0
