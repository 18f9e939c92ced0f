"""Pictures as a ZIP that is sent while it is made, with a table of their titles and credits."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from zipfile import ZipFile

from psm_es.errors import BadImage, NotFound
from psm_es.model.numerics import blocks
from psm_es.store.pointer import Pointer
from psm_indexer.reports.export import spreadsheet_text
from psm_web import media
from psm_web.records import as_text
from psm_web.security import visitor
from psm_web.service import service

CREDITS = re.compile("credit|copyright|rights|licen[cs]e|usage|creator|artist|author|photographer", re.IGNORECASE)
AT_ONCE = 200
LONGEST_NAME = 100


class _Pipe(io.RawIOBase):
    """It cannot seek, so `zipfile` writes each file's size after it."""

    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self.pieces.append(bytes(data))
        return len(data)

    def drained(self) -> list[bytes]:
        pieces, self.pieces = self.pieces, []
        return pieces


def zipped(ids: Sequence[str]) -> Iterator[bytes]:
    """Whoever may not have originals gets the pictures as the page shows them."""
    ranker, pipe, table = service().ranker, _Pipe(), io.StringIO("\ufeff")
    pointer = ranker.live().pointer
    credits = [name for name in pointer.fields if CREDITS.search(name)]
    table.seek(1)
    rows = csv.writer(table)
    rows.writerow(map(spreadsheet_text, ["file", "id", "title", *credits, "note"]))
    with ZipFile(pipe, "w") as archive:
        for part in blocks(len(ids), AT_ONCE):
            fields = ranker.fields_of(ids[part], credits)
            for number, id in enumerate(ids[part], part.start + 1):
                name = title = note = ""
                try:
                    title, name, data = _picture(id, pointer)
                    archive.writestr(name := f"{number:0{len(str(len(ids)))}}-{name}", data)
                except (BadImage, NotFound):
                    note = "The picture could not be read."
                cells = (as_text(fields.get(id, {}).get(field, "")) for field in credits)
                rows.writerow(map(spreadsheet_text, [name, id, title, *cells, note]))
                yield from pipe.drained()
        archive.writestr("pictures.csv", table.getvalue())
    yield from pipe.drained()


def _picture(id: str, pointer: Pointer) -> tuple[str, str, bytes]:
    """Its title, a file name that any system takes, and its bytes."""
    ranker = service().ranker
    document = ranker.consistently(lambda live: ranker.document(id, live)[0])
    if not document.images:
        raise NotFound(id)
    image, title = document.images[0], document.description.title
    if visitor().may_download:
        name, data = PurePosixPath(media.file_name(image)), media.original_of(image, pointer)
    else:
        name, data = PurePosixPath(f"{PurePosixPath(id).stem}.jpg"), media.large(image, pointer)
    return title, re.sub(r"[^\w .-]", "_", name.stem[:LONGEST_NAME] + name.suffix[:10]), data
