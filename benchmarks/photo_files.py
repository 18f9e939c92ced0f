"""Compares what psm-es reads from real photo files with what ExifTool reads.

    python benchmarks/photo_files.py FOLDER

FOLDER has the files and `expected.jsonl`, with `path`, `keywords`, `title`, `description`, `orientation` and `size`
(before rotation) for each. The exit status is 1 if any file disagrees.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from psm_es.images.decoding import decode, read_file
from psm_indexer.metadata import with_metadata
from psm_indexer.sources import Source, read_source
from psm_indexer.sources.cleaning import is_boilerplate, tidy
from psm_indexer.sources.record import Record


def disagreements(record: Record, expected: dict[str, Any], sidecars: list[dict[str, Any]]) -> list[str]:
    data = read_file(record.location)
    picture = decode(data)
    record, notes = with_metadata(record, data)
    problems = [note.reason for note in notes if note.kind == "metadata"]

    size = expected["size"][::-1] if (expected["orientation"] or 1) >= 5 else expected["size"]
    # ExifTool gives HEIC's coded size, which is padded to an even number.
    padding = 1 if expected["type"] == "HEIC" else 0
    if not (0 <= size[0] - picture.width <= padding and 0 <= size[1] - picture.height <= padding):
        problems.append(f"size {picture.width} x {picture.height}, expected {size}")

    for row in [expected, *sidecars]:
        problems += [f"no keyword {word!r}" for word in row["keywords"] if word not in record.tags]
        texts = [tidy(text) for text in (row["title"], row["description"]) if text and not is_boilerplate(text)]
        problems += [f"no text {text!r}" for text in texts if text not in [record.title, *record.captions]]
    # `keywords` leaves out the hierarchies, which are in ExifTool's raw output.
    known = json.dumps([expected, *sidecars], ensure_ascii=False)
    return problems + [f"unexpected keyword {tag!r}" for tag in record.tags if tag not in known]


def check(folder: Path) -> bool:
    lines = (folder / "expected.jsonl").read_text(encoding="utf-8").splitlines()
    expected = {str(folder / row["path"]): row for row in map(json.loads, lines)}
    records = {item.location: item for item in read_source(Source(str(folder))) if isinstance(item, Record)}
    images = [path for path, row in expected.items() if row["size"]]
    agreed = 0
    for path in images:
        problems = ["not found"]
        if record := records.get(path):
            problems = disagreements(record, expected[path], [expected[sidecar] for sidecar in record.sidecars])
        agreed += not problems
        for problem in problems:
            print(f"{expected[path]['path']}: {problem}")
    print(f"{agreed} of {len(images)} images agree")
    return agreed == len(images)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    sys.exit(0 if check(parser.parse_args().folder.resolve()) else 1)
