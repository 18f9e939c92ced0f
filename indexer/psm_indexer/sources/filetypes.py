"""Whether a file is an image, by its name where that is enough."""

import re
from pathlib import Path

from psm_es.images.media import media_by_name


def _extensions(*groups: str) -> frozenset[str]:
    return frozenset(" ".join(groups).split())


RAW = _extensions("dng cr2 cr3 nef nrw arw sr2 orf rw2 raf pef srw rwl 3fr erf iiq")
DEVELOPED = _extensions("jpg jpeg heic heif hif")
"""What a camera saves beside a RAW file."""
_IMAGES = RAW | DEVELOPED | _extensions("jpe jfif png webp gif tif tiff bmp avif jxl jp2 j2k jpf jpx psd")
_OTHERS = _extensions(
    "txt md csv tsv json jsonl ndjson xml html htm css js py yaml yml toml ini log",
    "doc docx xls xlsx ods odt ppt pptx zip gz tar 7z rar db sqlite npy npz exe dll",
    "avi mts mpg wmv mp3 wav m4a flac",
    # Editors' files, and the small previews that cameras write beside videos.
    "xmp aae pp3 dop xcf svg eps ai thm lrv lrcat",
)
_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG\r\n|GIF8[79]a|RIFF....WEBP|II[*+U]\x00|MM\x00[*+]|IIR[OS]|MMOR|FUJIFILMCCD"
    rb"|BM....\x00\x00\x00\x00|....ftyp(hei[cxms]|mif1|msf1|avi[fs]|crx )"
    rb"|\x00\x00\x00\x0c(JXL |jP  )|\xff\x0a|\xff\x4f\xff\x51|8BPS",
    re.DOTALL,
)
IMAGE_ENDING = re.compile(rf"\.({'|'.join(sorted(_IMAGES))})\b(?![./])", re.IGNORECASE)
"""Finds the end of an image's name in a cell or an address."""


def extension_of(name: str) -> str:
    """In lower case, without the dot."""
    _, dot, extension = name.rpartition("/")[2].rpartition(".")
    return extension.lower() if dot else ""


def is_image(path: str) -> bool:
    """A video or a PDF counts as one."""
    extension = extension_of(path)
    if extension in _IMAGES or extension in _OTHERS or media_by_name(path):
        return extension not in _OTHERS
    try:
        with Path(path).open("rb", buffering=0) as file:
            return _SIGNATURE.match(file.read(16)) is not None
    except OSError:
        # It may be an image that is indexed already. Reading it will fail, and report why.
        return True
