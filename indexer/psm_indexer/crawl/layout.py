"""A page as its reader meets it: blocks of text and images, in order."""

import re
from collections import Counter
from dataclasses import dataclass, field

from lxml import etree
from lxml.html import HtmlElement

from psm_indexer.crawl.image_sources import linked_image
from psm_indexer.crawl.options import Selectors
from psm_indexer.crawl.phrases import phrase

_INLINE = {
    *("a", "abbr", "acronym", "b", "bdi", "big", "cite", "code", "del", "em", "font", "i", "img", "ins", "kbd"),
    *("mark", "picture", "q", "s", "samp", "small", "source", "span", "strong", "sub", "sup", "time", "tt", "u"),
    *("var", "wbr", "br"),
}
_UNREAD = {"head", "script", "style", "template", "noscript", "svg", "select", "textarea", "button", "iframe"}
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_FURNITURE_ROLES = {"navigation", "banner", "contentinfo", "search", "dialog"}
_FURNITURE_NAME = re.compile(r"nav(bar|header|footer|igation)?|breadcrumbs?|pagination|(site-)?footer|(site-)?logo")
_CAPTION_NAME = re.compile(r"(.*[-_])?(thumb)?caption([-_]text)?")
_CARD_LENGTH = 300


@dataclass(frozen=True)
class Setting:
    """What an element inherits from those around it."""

    block: HtmlElement
    unread: bool = False
    furniture: bool = False
    caption: bool = False
    chosen: bool = False
    heading: int = 0
    term: HtmlElement | None = None
    """The <dt> that the text is in."""


@dataclass(frozen=True)
class Block:
    text: str
    setting: Setting


@dataclass(frozen=True)
class Spot:
    """An image, which comes just before the block at `position`."""

    element: HtmlElement
    position: int
    furniture: bool


@dataclass
class Layout:
    blocks: list[Block] = field(default_factory=list)
    spots: list[Spot] = field(default_factory=list)
    images_in: Counter[HtmlElement] = field(default_factory=Counter)
    letters_in: Counter[HtmlElement] = field(default_factory=Counter)

    def owner(self, block: Block) -> HtmlElement | None:
        """The smallest element that holds both this text and an image: the text is about the images in there."""
        return next((element for element in lineage(block.setting.block) if self.images_in[element]), None)

    def is_card(self, element: HtmlElement | None) -> bool:
        """One image with a little text, like a tile in a gallery or a shop."""
        if element is None or element.tag in ("html", "body"):
            return False
        return self.images_in[element] == 1 and self.letters_in[element] <= _CARD_LENGTH


def lineage(element: HtmlElement) -> list[HtmlElement]:
    return [element, *element.iterancestors()]


def is_figure(element: HtmlElement | None) -> bool:
    return element is not None and (element.tag == "figure" or "figure" in element.get("class", "").split())


def selected(root: HtmlElement, selector: str) -> set[HtmlElement]:
    return set(root.cssselect(selector)) if selector else set()


def read_layout(root: HtmlElement, base: str, selectors: Selectors) -> Layout:
    reader = _Reader(root, base, selectors)
    # A walk without recursion, because pages with unclosed tags nest thousands deep.
    for event, element in etree.iterwalk(root, events=("start", "end")):
        (reader.enter if event == "start" else reader.leave)(element)
    return reader.layout


class _Reader:
    def __init__(self, root: HtmlElement, base: str, selectors: Selectors) -> None:
        self.layout = Layout()
        self._base = base
        self._captions = selected(root, selectors.caption) if selectors.caption else None
        self._chosen = selected(root, selectors.text)
        self._ignored = selected(root, selectors.ignore)
        self._settings = [Setting(root)]
        self._pieces: list[str] = []

    def enter(self, element: HtmlElement) -> None:
        setting = self._setting_of(element, self._settings[-1])
        if setting.block is element:
            self._end_block()
        self._settings.append(setting)
        if self._is_image(element):
            self._add_image(element, setting)
        self._add_text(" " if element.tag in ("br", "img") else element.text)

    def leave(self, element: HtmlElement) -> None:
        if self._settings[-1].block is element:
            self._end_block()
        self._settings.pop()
        self._add_text(element.tail)

    def _setting_of(self, element: HtmlElement, outer: Setting) -> Setting:
        caption = _is_caption(element) if self._captions is None else element in self._captions
        furniture = element in self._ignored or _is_furniture(element)
        chosen = element in self._chosen
        if element.tag in _INLINE and not (caption or furniture or chosen):
            return outer
        return Setting(
            block=element,
            unread=outer.unread or element.tag in _UNREAD or element.get("hidden") is not None,
            furniture=outer.furniture or furniture,
            caption=outer.caption or caption,
            chosen=outer.chosen or chosen,
            heading=_HEADINGS.get(str(element.tag), outer.heading),
            term=element if element.tag == "dt" else outer.term,
        )

    def _is_image(self, element: HtmlElement) -> bool:
        if element.tag == "a":
            return element.find(".//img") is None and linked_image(element, self._base) is not None
        return element.tag == "img"

    def _add_image(self, element: HtmlElement, setting: Setting) -> None:
        self.layout.spots.append(Spot(element, len(self.layout.blocks), setting.furniture))
        # The copy in <noscript> repeats the lazily loaded image beside it.
        if not setting.furniture and next(element.iterancestors("noscript"), None) is None:
            self.layout.images_in.update(lineage(element))

    def _add_text(self, text: str | None) -> None:
        if text and not (self._settings[-1].unread or self._settings[-1].furniture):
            self._pieces.append(text)

    def _end_block(self) -> None:
        if self._pieces and (text := phrase("".join(self._pieces))):
            setting = self._settings[-1]
            self.layout.blocks.append(Block(text, setting))
            self.layout.letters_in.update(dict.fromkeys(lineage(setting.block), len(text)))
        self._pieces.clear()


def _is_caption(element: HtmlElement) -> bool:
    names = element.get("class", "").lower().split()
    if element.tag == "figcaption" or ("title" in names and is_figure(element.getparent())):
        return True
    # Some publishing systems put the class on a wrapper around both the image and its caption.
    return any(map(_CAPTION_NAME.fullmatch, names)) and element.find(".//img") is None


def _is_furniture(element: HtmlElement) -> bool:
    if element.tag in ("html", "body"):
        return False
    if element.tag == "footer":
        return next(element.iterancestors("article", "figure", "section", "li"), None) is None
    names = [*element.get("class", "").lower().split(), element.get("id", "").lower()]
    return element.tag == "nav" or element.get("role") in _FURNITURE_ROLES or any(map(_FURNITURE_NAME.fullmatch, names))
