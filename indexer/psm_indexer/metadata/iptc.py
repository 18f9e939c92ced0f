"""IPTC IIM: the older block of keywords and captions, which many editors still write."""

from collections import defaultdict

from psm_es.errors import PsmError
from psm_indexer.metadata.facts import Facts, first_date, legacy_text

MAX_IPTC_BYTES = 1 << 20

_MARKER = 0x1C
_CHARACTER_SET, _UTF8 = (1, 90), b"\x1b%G"
_TITLE, _KEYWORDS, _DATE, _TIME, _HEADLINE, _CAPTION = ((2, number) for number in (5, 25, 55, 60, 105, 120))
_FIELDS = {"instructions": 40, "creator": 80, "credit": 110, "copyright": 116}
_FIELDS |= {"city": 90, "sublocation": 92, "state": 95, "country": 101}


def read_iptc(block: bytes) -> Facts:
    if len(block) > MAX_IPTC_BYTES:
        raise PsmError(f"it is over the limit of {MAX_IPTC_BYTES:,} bytes")
    datasets = _datasets(block)
    is_utf8 = _UTF8 in datasets[_CHARACTER_SET]

    def texts(key: tuple[int, int]) -> list[str]:
        # Writers cut values at a length in bytes, which can fall inside a character.
        return [raw.decode("utf-8", "ignore") if is_utf8 else legacy_text(raw) for raw in datasets[key]]

    return Facts(
        keywords=texts(_KEYWORDS),
        titles=texts(_TITLE),
        headlines=texts(_HEADLINE),
        captions=texts(_CAPTION),
        date=first_date([" ".join(texts(_DATE)[:1] + texts(_TIME)[:1])] if datasets[_DATE] else []),
        fields={name: "; ".join(texts((2, number))) for name, number in _FIELDS.items()},
    )


def _datasets(block: bytes) -> defaultdict[tuple[int, int], list[bytes]]:
    if not block or block[0] not in (_MARKER, 0):
        raise PsmError("it is damaged")
    datasets = defaultdict[tuple[int, int], list[bytes]](list)
    start = 0
    while start + 5 <= len(block) and block[start] == _MARKER:
        key, size = (block[start + 1], block[start + 2]), int.from_bytes(block[start + 3 : start + 5])
        start += 5
        if size & 0x8000:  # The length of the length of a long value.
            width = size & 0x7FFF
            size, start = int.from_bytes(block[start : start + width]), start + width
        if start + size > len(block):
            raise PsmError("it is cut off")
        datasets[key].append(block[start : start + size])
        start += size
    return datasets
