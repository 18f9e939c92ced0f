"""The true words of test images."""

import json
from pathlib import Path

from psm_es.document.schema import Description, Document
from psm_es.errors import PsmError
from psm_indexer.sources.cleaning import as_text, split_tags
from psm_indexer.sources.word_lists import read_text
from psm_indexer.writing.given import words_of

MAX_IMAGES = 10_000


def read_answers(path: Path, language: str) -> dict[str, set[str]]:
    """JSON Lines with `id`, and `tags` or `captions`. Captions count only on a line without tags."""
    answers = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict) or not as_text(row.get("id")):
            raise PsmError(f"{path}, line {number}: expected a JSON object with an id, and tags or captions.")
        tags, captions = split_tags(row.get("tags")), row.get("captions")
        texts = [] if tags else [as_text(text) for text in (captions if isinstance(captions, list) else [captions])]
        document = Document(as_text(row["id"]), description=Description(tags=tags, captions=texts))
        answers[document.id] = set(words_of(document, language, edition="").terms)
    if len(answers) > MAX_IMAGES:
        raise PsmError(f"{path} has {len(answers):,} images, and the limit is {MAX_IMAGES:,}.")
    return answers
