"""Recognising what an editor copied from XMP into IPTC or EXIF, which lose accents and cut long text."""

from dataclasses import replace

from psm_indexer.metadata.facts import Facts

_SHORTEST_CUT = 32
"""Bytes. IPTC's smallest limit on a text."""
_MOST_COMPARED = 500
_LAST_LATIN = "\u024f"


def without_copies(older: Facts, newer: list[Facts]) -> Facts:
    texts = [text.strip() for each in newer for text in (*each.keywords, *each.titles, *each.headlines, *each.captions)]
    originals = [text for text in texts if not text.isascii() or len(text) > _SHORTEST_CUT][:_MOST_COMPARED]

    def kept(copies: list[str]) -> list[str]:
        return [copy for copy in copies if not any(_is_lossy_copy(copy.strip(), text) for text in originals)]

    lists = (kept(each) for each in (older.keywords, older.titles, older.headlines, older.captions))
    keywords, titles, headlines, captions = lists
    return replace(older, keywords=keywords, titles=titles, headlines=headlines, captions=captions)


def _is_lossy_copy(copy: str, original: str) -> bool:
    """`T?ebo?`, `Trebon` and `Tøeboò` are all copies of `Třeboň`."""
    is_cut = len(copy) < len(original) and len(copy.encode()) >= _SHORTEST_CUT - 1
    return (len(copy) == len(original) or is_cut) and all(
        mine == theirs or (not theirs.isascii() and (mine in "?\ufffd" or max(mine, theirs) <= _LAST_LATIN))
        for mine, theirs in zip(copy, original, strict=False)
    )
