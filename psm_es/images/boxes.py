"""What Pillow's plugins do not tell about the formats that are made of boxes: HEIC, JPEG XL and JPEG 2000."""

import re
from collections.abc import Iterator
from itertools import islice

JXL_STREAM = b"\xff\x0a"
JXL_STARTS = (JXL_STREAM, b"\0\0\0\x0cJXL ")
BOXED_STARTS = (JXL_STARTS[1], b"\0\0\0\x0cjP  ")

_HEIF_TURN = re.compile(rb"\x00\x00\x00\x09(irot[\x01-\x03]|imir)")
_JXL_SIDE_BITS = (9, 13, 18, 30)
_JXL_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))


def boxes(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Each outermost box's type and content."""
    view, start = memoryview(data), 0
    while start + 8 <= len(data):
        size, header = int.from_bytes(view[start : start + 4]) or len(data) - start, 8
        if size == 1:
            size, header = int.from_bytes(view[start + 8 : start + 16]), 16
        if size < header:
            return
        yield data[start + 4 : start + 8], view[start + header : start + size]
        start += size


def heif_turns_itself(data: bytes) -> bool:
    """Whether the file rotates or mirrors its picture by HEIF's own means, which its decoder obeys."""
    return any(kind == b"meta" and _HEIF_TURN.search(body) for kind, body in boxes(data))


def jxl_size(data: bytes) -> tuple[int, int]:
    """Width and height from the header. The plugin tells them only after it has decoded every pixel."""
    streams = (body[4:] if kind == b"jxlp" else body for kind, body in boxes(data) if kind in (b"jxlc", b"jxlp"))
    stream = data if data.startswith(JXL_STREAM) else b"".join(piece[:12] for piece in islice(streams, 12))
    bits = int.from_bytes(stream[2:12], "little")
    if len(stream) < 12:
        raise ValueError("its header is cut off")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if is_small else take(_JXL_SIDE_BITS[take(2)]) + 1

    is_small = take(1)
    height, ratio = side(), take(3)
    return height * _JXL_RATIOS[ratio - 1][0] // _JXL_RATIOS[ratio - 1][1] if ratio else side(), height
