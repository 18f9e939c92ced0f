"""A video's frames: samples along its length, from which `scenes` chooses."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO

import av
from av.container import InputContainer
from av.video.stream import VideoStream
from ftfy.fixes import fix_surrogates
from PIL import Image

from psm_es.errors import BadImage
from psm_es.images.parts.contents import Contents, Part, as_jpeg
from psm_es.images.parts.scenes import choose_frames

MAX_SECONDS = 6 * 3600
MAX_PIXELS = 8192 * 4608
STEP = 0.5
MOST_SAMPLES = 900
"""There is one each STEP seconds, or so many in all."""
FEW_PIXELS = 500_000_000
"""In all its frames together. So small a video is decoded whole."""
KEYFRAME_GAP = 2.1
KEYFRAME_SHARE = 1 / 30
"""Where keyframes are closer than so many seconds, or this share of the video, nothing between them is decoded."""
THREADS = 2
# Some other formats are lists of files or addresses.
_OPTIONS = {"format_whitelist": "mov,matroska", "protocol_whitelist": "none", "export_xmp": "1"}


def read(file: IO[bytes], seconds: Sequence[float], side: int) -> Contents:
    with av.open(file, "r", container_options=_OPTIONS) as container:
        # A song's cover is a stream too.
        moving = (each for each in container.streams.video if not each.disposition & av.stream.Disposition.attached_pic)
        if not (stream := next(moving, None)):
            raise BadImage("this video has no picture")
        length = (container.duration or 0) / av.time_base
        if length > MAX_SECONDS or stream.cctx.width * stream.cctx.height > MAX_PIXELS:
            raise BadImage(f"too large: over the limit of {MAX_SECONDS // 3600} hours or 8K")
        stream.cctx.thread_type, stream.cctx.thread_count = "AUTO", THREADS
        said = {name.lower(): fix_surrogates(value) for name, value in container.metadata.items()}
        if seconds:
            return Contents([part for at in seconds for part in _frame_at(container, stream, at, side)], said)
        return Contents(choose_frames(_samples(container, stream, length, side)), said)


def _samples(container: InputContainer, stream: VideoStream, length: float, side: int) -> list[Part]:
    """A recording that was never finished does not state its length, so the step also grows as it is read."""
    found, step = list[Part](), max(STEP, length / MOST_SAMPLES)
    for frame in _frames(container, stream, length):
        if (at := _time_of(frame, container)) > MAX_SECONDS:
            raise BadImage(f"too large: over the limit of {MAX_SECONDS // 3600} hours")
        if not found or at >= found[-1].position + step - 0.01:
            found.append(_part(frame, stream, at, side))
        if len(found) > 2 * MOST_SAMPLES:
            found, step = found[::2], 2 * step
    return found


def _frames(container: InputContainer, stream: VideoStream, length: float) -> Iterator[av.VideoFrame]:
    """Packets are held back until it is known how soon the next keyframe comes."""
    is_small = length * float(stream.average_rate or 30) * stream.cctx.width * stream.cctx.height <= FEW_PIXELS
    gap = max(KEYFRAME_GAP, KEYFRAME_SHARE * length) / float(stream.time_base or 1)
    held: list[av.Packet[VideoStream]] = []
    start = 0

    def decoded(skipping: str) -> Iterator[av.VideoFrame]:
        stream.cctx.skip_frame = "DEFAULT" if is_small else skipping  # type: ignore[assignment]
        for each in held if is_small or skipping != "NONKEY" else held[:1]:
            with suppress(av.InvalidDataError):
                yield from stream.decode(each)
        held.clear()

    for packet in (each for each in container.demux(stream) if each.size):
        if packet.is_keyframe:
            yield from decoded("NONKEY" if held and held[0].is_keyframe else "NONREF")
            start = packet.pts or 0
        held.append(packet)
        if (packet.pts or 0) - start > gap or is_small:
            yield from decoded("NONREF")
    yield from decoded("NONREF")
    yield from stream.decode(None)


def _frame_at(container: InputContainer, stream: VideoStream, at: float, side: int) -> Iterator[Part]:
    container.seek(round(at * av.time_base) + (container.start_time or 0) + 1000)
    for frame in container.decode(stream):
        if _time_of(frame, container) >= at - 0.002:
            yield _part(frame, stream, at, side)
            return
    raise BadImage("this video has changed")


def _time_of(frame: av.VideoFrame, container: InputContainer) -> float:
    return round(max((frame.time or 0) - (container.start_time or 0) / av.time_base, 0), 3)


def _part(frame: av.VideoFrame, stream: VideoStream, at: float, side: int) -> Part:
    width, height = round(frame.width * (stream.sample_aspect_ratio or 1)), frame.height
    scale = min(side / max(width, height), 1)
    small = frame.reformat(max(round(width * scale), 1), max(round(height * scale), 1), "rgb24", interpolation="AREA")
    image = Image.fromarray(small.to_ndarray())
    if round(frame.rotation / 90) % 2:
        width, height = height, width
    return Part(at, width, height, as_jpeg(image.rotate(90 * round(frame.rotation / 90), expand=True)))
