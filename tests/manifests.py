"""Folders and manifests, and what is read from them."""

import json

from psm_indexer.sources import Source, read_source
from psm_indexer.sources.record import Note, Record

JPEG = b"\xff\xd8\xff\xe0" + bytes(20)


def create(folder, *names, content=JPEG):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / names[0]


def records(path, **options):
    return [item for item in read_source(Source(str(path), **options)) if isinstance(item, Record)]


def notes(path, **options):
    return [item for item in read_source(Source(str(path), **options)) if isinstance(item, Note)]


def json_lines(folder, *rows):
    return create(folder, "m.jsonl", content="".join(json.dumps(row) + "\n" for row in rows))
