"""A PDF's pages, each with its own text."""

from collections.abc import Sequence
from contextlib import closing
from typing import IO

import pypdfium2

from psm_es.errors import BadImage
from psm_es.images.parts.contents import Contents, Part, as_jpeg

MAX_PAGES = 300
MAX_CHARACTERS = 20_000
"""Of one page."""
PIXELS_A_POINT = 150 / 72
_SOFT_HYPHENS = dict.fromkeys(map(ord, "\ufffe\x02\xad"))


def read(file: IO[bytes], numbers: Sequence[float], side: int) -> Contents:
    try:
        document = pypdfium2.PdfDocument(file)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise BadImage("this PDF is encrypted") from error
        raise
    document.init_forms()
    wanted = map(int, numbers) if numbers else range(1, min(len(document), MAX_PAGES) + 1)
    said = {name.lower(): value for name, value in document.get_metadata_dict(skip_empty=True).items()}
    rest = f"only the first {MAX_PAGES} of its {len(document):,} pages are read" * (len(document) > MAX_PAGES)
    return Contents([_page(document, number, side) for number in wanted], said, rest)


def _page(document: pypdfium2.PdfDocument, number: int, side: int) -> Part:
    with closing(document[number - 1]) as page, closing(page.get_textpage()) as text:
        width, height = page.get_size()
        typed = text.get_text_range(0, min(text.count_chars(), MAX_CHARACTERS)).translate(_SOFT_HYPHENS)
        lines = [" ".join(line.split()) for line in typed.splitlines() if line.strip()]
        jpeg = as_jpeg(page.render(side / max(width, height)).to_pil())
    return Part(number, max(round(width * PIXELS_A_POINT), 1), max(round(height * PIXELS_A_POINT), 1), jpeg, lines)
