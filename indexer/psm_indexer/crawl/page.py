"""From a page's HTML to its links, and its images with their words."""

import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field

from cssselect import HTMLTranslator, SelectorError
from lxml import etree, html

from psm_es.errors import PsmError
from psm_indexer.crawl.addresses import resolve
from psm_indexer.crawl.closeness import FILE_NAME, PAGE_TITLE, Closeness, Weighted
from psm_indexer.crawl.image_sources import image_sources
from psm_indexer.crawl.layout import Spot, lineage, read_layout, selected
from psm_indexer.crawl.options import AGENT, Selectors
from psm_indexer.crawl.phrases import file_words, label, title_parts
from psm_indexer.crawl.robot_rules import NO_FOLLOW, NO_INDEX, robot_rules

MAX_IMAGES = 10_000
_REFRESH = re.compile(r"url\s*=\s*['\"]?([^'\"]+)", re.IGNORECASE)


@dataclass
class Sighting:
    """One image on one page."""

    sources: list[str]
    """Its addresses, best first."""
    captions: list[str] = field(default_factory=list)
    context: list[Weighted] = field(default_factory=list)
    refusal: str = ""
    """Why it is not to be downloaded, if it is not."""


@dataclass
class Page:
    url: str
    texts: list[str]
    """Every distinct piece of text, to find what the whole site repeats."""
    sightings: list[Sighting]


def check_selectors(selectors: Selectors) -> None:
    for selector in filter(None, astuple(selectors)):
        try:
            etree.XPath(HTMLTranslator().css_to_xpath(selector))(html.Element("html"))
        except (SelectorError, etree.XPathError) as error:
            raise PsmError(f"{selector!r} is not a usable CSS selector: {error}") from error


def parse_page(url: str, markup: str) -> tuple[html.HtmlElement, str] | None:
    """Its root element, and the address from which its links count. None for an empty page."""
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    try:
        root = html.document_fromstring(markup.encode(errors="replace"), parser)
    except etree.ParserError:
        return None
    return root, resolve(url, root.xpath("string(//base/@href)")) or url


def read_page(url: str, markup: str, selectors: Selectors, headers: Sequence[str] = ()) -> tuple[Page, list[str]]:
    """The page, and the addresses that it links to. `headers` are the values of `X-Robots-Tag`."""
    if not (parsed := parse_page(url, markup)):
        return Page(url, [], []), []
    root, base = parsed
    metas = (meta.get("content", "") for meta in root.iter("meta") if meta.get("name", "").lower() in ("robots", AGENT))
    rules = robot_rules([*headers, *metas])
    layout = read_layout(root, base, selectors)
    closeness = Closeness(layout, only_chosen_text=bool(selectors.text))
    titles = title_parts(root.findtext("head/title") or "")
    wanted = selected(root, selectors.image) if selectors.image else None
    sightings = []
    for spot in layout.spots[:MAX_IMAGES]:
        sources = image_sources(spot.element, base)
        if refusal := _refusal(spot, sources, wanted, rules):
            sightings.append(Sighting(sources, refusal=refusal))
            continue
        context = [*closeness.context(spot), *((title, PAGE_TITLE) for title in titles)]
        context += [(words, FILE_NAME)] if (words := file_words(sources[0])) else []
        sightings.append(Sighting(sources, [*closeness.captions(spot), *_labels(spot)], context))
    if len(layout.spots) > MAX_IMAGES:
        sightings.append(Sighting([], refusal=f"after the first {MAX_IMAGES:,} images of its page"))
    texts = {*titles, *(block.text for block in layout.blocks), *(text for s in sightings for text in s.captions)}
    return Page(url, sorted(texts), sightings), [] if rules & NO_FOLLOW else _links(root, base)


def _refusal(spot: Spot, sources: list[str], wanted: set[html.HtmlElement] | None, rules: set[str]) -> str:
    if rules & NO_INDEX:
        return "the page asks robots not to index it"
    if not sources:
        return "no http(s) address"
    if wanted is not None:
        return "outside --image-selector" if wanted.isdisjoint(lineage(spot.element)) else ""
    return "in navigation, a footer or an ignored element" if spot.furniture else ""


def _labels(spot: Spot) -> list[str]:
    texts = [spot.element.get(name, "") for name in ("alt", "title", "aria-label", "data-caption")]
    return list(filter(None, map(label, [*texts, spot.element.text_content()])))


def _links(root: html.HtmlElement, base: str) -> list[str]:
    references = root.xpath("//a/@href | //area/@href | //link[@rel='next']/@href | //frame/@src | //iframe/@src")
    for meta in root.iter("meta"):
        if meta.get("http-equiv", "").lower() == "refresh":
            references += _REFRESH.findall(meta.get("content", ""))
    return list(dict.fromkeys(filter(None, (resolve(base, reference) for reference in references))))
