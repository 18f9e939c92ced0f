"""One row for each distinct image, once the whole site shows what is furniture."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from psm_indexer.crawl.closeness import CARD, Weighted
from psm_indexer.crawl.page import Page, Sighting
from psm_indexer.crawl.store import Omission

_FEW = 3
_MANY_PAGES = 20
_MANY_SHARE = 0.05
_MAX_CONTEXT = 16
_MAX_CAPTIONS = 8
_MAX_TITLE = 120


@dataclass(frozen=True)
class _Use:
    page: str
    url: str
    sighting: Sighting


def build_manifest(pages: Iterable[Page], files: Mapping[str, str]) -> tuple[list[dict[str, object]], list[Omission]]:
    """`files` maps downloaded addresses to files. Returns the rows and what was left out of them."""
    uses: dict[str, list[_Use]] = defaultdict(list)
    text_pages: Counter[str] = Counter()
    refused: dict[str, Omission] = {}
    total = 0
    for page in pages:
        total += 1
        text_pages.update(page.texts)
        for sighting in page.sightings:
            if sighting.refusal:
                url = sighting.sources[0] if sighting.sources else ""
                refused.setdefault(
                    url or f"{page.url} {sighting.refusal}", Omission("image", sighting.refusal, url, page.url)
                )
            elif url := next((url for url in sighting.sources if url in files), ""):
                uses[files[url]].append(_Use(page.url, url, sighting))
    omissions = [omission for omission in refused.values() if omission.item not in files]
    omissions += [Omission("image", "replaced by another copy", url) for url, file in files.items() if file not in uses]
    omissions += _remove_furniture(uses, total)
    repeated = {text: n for text, n in text_pages.items() if _is_repeated_text(n, total)}
    omissions += [Omission("text", "repeated across the site", t, detail=f"on {n} pages") for t, n in repeated.items()]
    # A caption that follows one image around the site still describes it.
    images_with = Counter(text for seen in uses.values() for text in {t for u in seen for t in u.sighting.captions})
    stock_captions = {text for text in repeated if images_with[text] >= _FEW}
    return [_row(file, seen, set(repeated), stock_captions) for file, seen in uses.items()], omissions


def _is_repeated_text(pages: int, total: int) -> bool:
    return pages >= _FEW and (pages > total / 2 or pages >= max(_MANY_PAGES, _MANY_SHARE * total))


def _remove_furniture(uses: dict[str, list[_Use]], total: int) -> list[Omission]:
    omissions = []
    for file, seen in list(uses.items()):
        pages = len({use.page for use in seen})
        if pages > max(_FEW, total / 2):
            del uses[file]
            omissions.append(
                Omission("image", "repeated across the site", seen[0].url, seen[0].page, f"on {pages} pages")
            )
    return omissions


def _row(file: str, uses: list[_Use], repeated: set[str], stock_captions: set[str]) -> dict[str, object]:
    def own_captions(sighting: Sighting) -> list[Weighted]:
        return [(text, CARD) for text in sighting.captions if text not in stock_captions]

    def own_context(sighting: Sighting) -> list[Weighted]:
        return [(text, weight) for text, weight in sighting.context if text not in repeated]

    # The page that says most about the image is the one to send a searcher to.
    uses = sorted(uses, key=lambda use: (-len(own_captions(use.sighting)), -len(own_context(use.sighting))))
    labels = _merge(uses, own_captions)
    captions = [text for text, weight in labels if weight >= CARD / 2][:_MAX_CAPTIONS]
    said = {text.casefold() for text in captions}
    context = _merge(uses, lambda sighting: own_captions(sighting) + own_context(sighting))
    context = [(text, weight) for text, weight in context if text.casefold() not in said][:_MAX_CONTEXT]
    title = next((text for text in [*captions, *(text for text, _ in context)] if len(text) <= _MAX_TITLE), "")
    return {
        "id": PurePosixPath(file).stem,
        "path": file,
        "page": uses[0].page,
        **({"title": title} if title else {}),
        "captions": captions,
        "context": context,
        "downloaded_from": uses[0].url,
    }


def _merge(uses: list[_Use], texts_of: Callable[[Sighting], list[Weighted]]) -> list[Weighted]:
    """Each text once, heaviest first.

    What one page says of an image that many pages show is mostly about that page, so a text's weight falls with
    the share of the image's pages that have it.
    """
    best: dict[str, Weighted] = {}
    pages: dict[str, set[str]] = defaultdict(set)
    for use in uses:
        for text, weight in texts_of(use.sighting):
            key = text.casefold()
            pages[key].add(use.page)
            if key not in best or weight > best[key][1]:
                best[key] = (text, weight)
    total = len({use.page for use in uses})
    merged = [(text, weight * (len(pages[key]) / total) ** 0.5) for key, (text, weight) in best.items()]
    return sorted(((text, max(round(weight, 2), 0.01)) for text, weight in merged), key=lambda item: -item[1])
