"""What a model reads of a document beside its pictures. Its tags are no part of that."""

from psm_es.document.schema import Document
from psm_es.model.estimator import Record
from psm_es.text.extraction import MAX_TEXT
from psm_es.text.words import function_words, stems


def record_of(document: Document, language: str) -> Record:
    """A field's value starts with its column's mark."""
    said = document.description
    text = " ".join([said.title, *said.captions, *(text for text, _ in said.context)])
    return Record(document.words.columns, content_keys(text[:MAX_TEXT], language))


def content_keys(text: str, language: str) -> list[str]:
    return sorted(set(stems(text, language)) - function_words(language))
