"""Which of a page's text is about an image, and how closely."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from lxml.html import HtmlElement

from psm_indexer.crawl.layout import Layout, Spot, is_figure, lineage

Weighted = tuple[str, float]

CARD = 0.8
TERM = 0.7
HEADING = 0.6
NEARBY = 0.5
PAGE_TITLE = 0.5
FILE_NAME = 0.4

_HEADING_DECAY = 0.7
_NEARBY_DECAY = 0.6
_NEARBY_BLOCKS = 3
_REACH = 12
_MAX_CAPTIONS = 5


def _term_of(image: HtmlElement) -> HtmlElement | None:
    """In a definition list, a term acts as the heading of its definition."""
    definition = next(image.iterancestors("dd"), None)
    return None if definition is None else next(definition.itersiblings("dt", preceding=True), None)


class Closeness:
    def __init__(self, layout: Layout, only_chosen_text: bool) -> None:
        self._layout = layout
        self._only_chosen = only_chosen_text
        self._owners = [layout.owner(block) for block in layout.blocks]
        self._owned: dict[HtmlElement | None, list[int]] = defaultdict(list)
        self._captions: dict[HtmlElement | None, list[int]] = defaultdict(list)
        for index, owner in enumerate(self._owners):
            self._owned[owner].append(index)
            if layout.blocks[index].setting.caption:
                self._captions[owner].append(index)
        self._terms = {block.setting.term: block.text for block in layout.blocks if block.setting.term is not None}
        self._outlines = list(self._read_outlines())
        self._image_before = self._read_images_before()

    def captions(self, spot: Spot) -> list[str]:
        """The captions that only this image can have, those of its figure, and one that directly follows it."""
        found: list[int] = []
        for element in lineage(spot.element):
            if self._layout.images_in[element] == 1 or self._shares_captions(element):
                found += self._captions.get(element, [])[:_MAX_CAPTIONS]
            elif self._image_before.get(spot.position) is spot and self._is_caption_in(spot.position, element):
                found.append(spot.position)
        return [self._layout.blocks[index].text for index in found]

    def context(self, spot: Spot) -> Iterator[Weighted]:
        around = set(lineage(spot.element))
        cards = filter(self._layout.is_card, lineage(spot.element))
        in_card = [index for card in cards for index in self._owned.get(card, [])]
        yield from ((self._text(index), CARD) for index in in_card if self._is_prose(index))
        term = _term_of(spot.element)
        if term in self._terms:
            yield self._terms[term], TERM
        for rank, index in enumerate(self._headings(spot, in_card)):
            yield self._text(index), HEADING * _HEADING_DECAY**rank
        before = range(spot.position - 1, -1, -1)
        after = range(spot.position, len(self._owners))
        for side in (before, after):
            for rank, index in enumerate(islice(self._nearby(side, around, term is not None), _NEARBY_BLOCKS)):
                yield self._text(index), NEARBY * _NEARBY_DECAY**rank

    def _headings(self, spot: Spot, in_card: list[int]) -> list[int]:
        """Nearest first. A card with its own heading is not under an earlier heading of the same level."""
        blocks = self._layout.blocks
        own = min(filter(None, (blocks[index].setting.heading for index in in_card)), default=math.inf)
        return [index for index in reversed(self._outlines[spot.position]) if blocks[index].setting.heading < own]

    def _nearby(self, side: range, around: set[HtmlElement], in_definition: bool) -> Iterator[int]:
        """Text up to the next heading or defined term, leaving out what sits closer to another image."""
        for index in side[:_REACH]:
            setting = self._layout.blocks[index].setting
            if (setting.heading or (in_definition and setting.term is not None)) and not setting.chosen:
                return
            if self._owners[index] in around and self._is_prose(index):
                yield index

    def _text(self, index: int) -> str:
        return self._layout.blocks[index].text

    def _is_prose(self, index: int) -> bool:
        setting = self._layout.blocks[index].setting
        return not setting.caption and (setting.chosen or not self._only_chosen)

    def _is_caption_in(self, index: int, owner: HtmlElement) -> bool:
        return index < len(self._owners) and self._owners[index] is owner and self._layout.blocks[index].setting.caption

    def _shares_captions(self, element: HtmlElement) -> bool:
        return is_figure(element) and len(self._captions.get(element, [])) == 1

    def _read_images_before(self) -> dict[int, Spot]:
        """For each block, the last image since the block before it."""
        return {spot.position: spot for spot in self._layout.spots if self._layout.images_in[spot.element]}

    def _read_outlines(self) -> Iterator[tuple[int, ...]]:
        """For each position, the headings in force, outermost first. A card's heading holds inside the card only."""
        blocks = self._layout.blocks
        outline: tuple[int, ...] = ()
        yield outline
        for index, block in enumerate(blocks):
            if (level := block.setting.heading) and not self._layout.is_card(self._owners[index]):
                outline = (*(outer for outer in outline if blocks[outer].setting.heading < level), index)
            yield outline
