"""A document's pictures as image files, whether they are stills, frames or pages."""

from collections.abc import Sequence

from psm_es.document.schema import Image


def picture_files(source: str | bytes, images: Sequence[Image], side: int) -> list[bytes]:
    """Of some pictures of one file, given its path or its bytes. A frame or a page is at most `side` long."""
    from psm_es.images.decoding import read_file
    from psm_es.images.parts import read_parts

    if not images[0].media:
        return [read_file(source) if isinstance(source, str) else source]
    positions = [image.at_page or image.at_seconds or 0 for image in images]
    return [part.jpeg for part in read_parts(images[0].media, source, positions, side).parts]
