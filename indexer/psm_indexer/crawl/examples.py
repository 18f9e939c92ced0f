"""Learning the captions' CSS selector from images whose captions the user typed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, product

from lxml.html import HtmlElement

from psm_es.errors import PsmError
from psm_indexer.crawl.addresses import resolve
from psm_indexer.crawl.closeness import Closeness
from psm_indexer.crawl.image_sources import image_sources
from psm_indexer.crawl.layout import lineage, read_layout
from psm_indexer.crawl.options import Example, Selectors
from psm_indexer.crawl.page import parse_page
from psm_indexer.crawl.phrases import phrase

_PLAIN_NAME = re.compile(r"[A-Za-z_][\w-]*")
_NUMBERED = re.compile(r"\d\d")
"""A class such as `post-1234` belongs to one item."""
_ANCESTORS = 2
_MOST_TRIED = 200


class _Lesson:
    """One example, on the page that shows its image."""

    def __init__(self, example: Example, pages: Mapping[str, str]) -> None:
        self.caption = phrase(example.caption).casefold()
        for url, markup in pages.items():
            if parsed := parse_page(url, markup):
                self._root, self._base = parsed
                wanted = resolve(self._base, example.image)
                for spot in read_layout(self._root, self._base, Selectors()).spots:
                    if wanted in _addresses(spot.element, self._base):
                        self._image = spot.element
                        return
        raise PsmError(f"No page among the given URLs shows {example.image}. Add the page that does as a URL.")

    def holder(self) -> HtmlElement | None:
        """The smallest element that has the caption, nearest to the image."""
        for around in lineage(self._image):
            holders = [each for each in around.iterdescendants() if self._is_in(each.text_content())]
            if holders:
                return min(holders, key=lambda each: (len(each.text_content()), -len(lineage(each))))
        return None

    def surplus(self, selectors: Selectors) -> int | None:
        """How many other characters the selectors give the image as captions. None if they miss its own."""
        layout = read_layout(self._root, self._base, selectors)
        spot = next(spot for spot in layout.spots if spot.element is self._image)
        found = " ".join(Closeness(layout, only_chosen_text=False).captions(spot))
        return len(found) - len(self.caption) if self._is_in(found) else None

    def _is_in(self, text: str) -> bool:
        return bool(self.caption) and self.caption in " ".join(text.split()).casefold()


def learn_selector(examples: Sequence[Example], pages: Mapping[str, str], selectors: Selectors) -> str:
    """The simplest selector that gives every example its caption and least else. `pages` has each URL's HTML.

    Examples that are laid out differently get a selector each.
    """
    lessons = [_Lesson(example, pages) for example in examples]
    fitting = []
    for example, lesson in zip(examples, lessons, strict=True):
        holder = lesson.holder()
        tried = islice(_descriptions(holder), _MOST_TRIED) if holder is not None else ()
        scores = {each: lesson.surplus(replace(selectors, caption=each)) for each in tried}
        fits = {each: surplus for each, surplus in scores.items() if surplus is not None}
        if not fits:
            raise PsmError(
                f"{example.caption!r} is not in an element beside or just after {example.image}. Copy the caption "
                "as the page shows it. Alt text needs no example."
            )
        fitting.append([each for each, surplus in fits.items() if surplus == min(fits.values())])
    shared = [each for each in fitting[0] if all(each in others for others in fitting)]
    return shared[0] if shared else ", ".join(dict.fromkeys(each[0] for each in fitting))


def _addresses(image: HtmlElement, base: str) -> list[str | None]:
    """A browser's "copy image address" gives whichever size it showed."""
    listed = (word for value in image.attrib.values() for word in value.replace(", ", " ").split())
    return [*image_sources(image, base), *(resolve(base, word) for word in listed)]


def _descriptions(element: HtmlElement) -> Iterator[str]:
    """Selectors that match the element. Those with a class come first: a bare `p` would match most of a site."""
    line = lineage(element)[: _ANCESTORS + 1]
    place = f":nth-of-type({1 + len([*element.itersiblings(str(element.tag), preceding=True)])})"
    paths = [
        " > ".join(reversed(steps)) + end
        for end in ("", place)
        for length in range(1, len(line) + 1)
        for steps in product(*map(_steps, line[:length]))
    ]
    return iter(sorted(paths, key=lambda path: ("." not in path, ":" in path, "." not in path and ">" not in path)))


def _steps(element: HtmlElement) -> list[str]:
    tag = str(element.tag) if _PLAIN_NAME.fullmatch(str(element.tag)) else "*"
    names = [name for name in element.get("class", "").split() if _PLAIN_NAME.fullmatch(name)]
    return [*[f"{tag}.{name}" for name in names if not _NUMBERED.search(name)][:3], tag]
