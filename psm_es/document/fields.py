"""The paths of the `psm` object's fields, and their mapping. docs/architecture.md says what each holds."""

from psm_es.document.schema import EMBEDDING, KNN, VECTOR
from psm_es.engine import paging
from psm_es.engine.dialect import Dialect, Json, at_least
from psm_es.engine.nearness import VectorFields, nearness_of
from psm_es.store.pointer import Pointer

ID = "psm.id"
STAMP = "psm.stamp"
DRAW = paging.DRAW
EDITION = "psm.edition"
GENERATION = "psm.generation"
HASH = "psm.hash"
URLS = "psm.urls"
PICTURES = "psm.pictures"
PICTURE_IDS = "psm.picture_ids"
ORIENTATION = "psm.orientation"
UNREAD = "psm.unread"
COPIES = "psm.fold"
"""The documents that are shown as one hit share this value."""
CARD = "psm.card"
TAGS = "psm.tags"
TEXT = "psm.text"
FOUND = "psm.found"
FILED = "psm.filed"
TITLE = "psm.title"
SAID = "psm.said"
COLUMNS = "psm.columns"
WRITTEN = "psm.written"
OCR = "psm.ocr"
OCR_LENGTH = "psm.ocr_length"
MISREAD = "psm.misread"
MEDIA = "psm.media"
PLACE = "psm.place"
PLACE_NAMES = ("city", "state", "country", "sublocation")
PEOPLE = "psm.people"
REFUSED = "psm.refused"
CORRECTED = "psm.corrected"
CONCEPTS = "psm.concepts"
FURTHER = "further"
SLOTS = ("a", "b")
"""The two objects in which an attached document holds the predictions of two models."""

_GIVEN = "format id stamp images hash record corrections unread"
_WORDS = "edition tags text found filed title said written columns terms people refused"
GIVEN = [f"psm.{name}" for name in (*_GIVEN.split(), *_WORDS.split(), f"{EMBEDDING}*", f"{VECTOR}*", f"{KNN}*")]
"""What `Document.of` reads."""
WHOLE = ["*", f"psm.{VECTOR}*"]
"""All of `_source`. Elasticsearch 9.2 returns a vector only if it is named."""

OURS: Json = {"exists": {"field": ID}}
PICTURED: Json = {"exists": {"field": HASH}}
WORDED: Json = {"exists": {"field": TEXT}}
WITH_TEXT: Json = {"exists": {"field": OCR_LENGTH}}
WAITING: Json = {"exists": {"field": "psm.pending"}}
"""A query for the documents with a picture that an analyser has yet to read."""


class Predicted:
    """The paths of one model's predictions."""

    def __init__(self, prefix: str) -> None:
        self.generation = f"{prefix}.generation"
        self.scores = f"{prefix}.scores"
        self.sure = f"{prefix}.sure"
        self.likely = f"{prefix}.likely"
        self.words = f"{prefix}.words"


def vector_fields(suffix: str) -> VectorFields:
    return VectorFields(EMBEDDING + suffix, VECTOR + suffix, KNN + suffix, FURTHER + suffix)


def lacks_embedding(suffix: str) -> Json:
    """A query for the documents whose images an encoder has not read. `encoders` is left out if it is the plain one."""
    listed = [{"exists": {"field": "psm.encoders"}}] if not suffix else []
    return {"bool": {"filter": [PICTURED, *listed], "must_not": {"term": {"psm.encoders": EMBEDDING + suffix}}}}


def is_whole(dialect: Dialect) -> Json:
    """A query for the documents that still have their vectors.

    Elasticsearch 9.2 leaves vectors out of `_source`, so a document that is read and written back loses them and
    keeps the rest. `psm.whole` is a constant vector, which goes missing with the others.
    """
    return dialect.feature("psm.whole", "mark", 1.0)


def lost_vectors(dialect: Dialect) -> Json:
    """A query for the documents that are not whole. Those of format 1 have no mark to lose."""
    return {"bool": {"filter": {"exists": {"field": EDITION}}, "must_not": is_whole(dialect)}}


def concept_name(generation: int, concept: int) -> str:
    """With its generation, so that a kept query matches nothing after a switch instead of the wrong thing."""
    return f"{generation}_{concept}"


def member_name(generation: int, concept: int) -> str:
    """What marks the one concept that a document belongs to, among its posteriors."""
    return f"{concept_name(generation, concept)}_member"


def is_member(dialect: Dialect, generation: int, concept: int) -> Json:
    """A query for a concept's members. A document of format 1 has no mark, and needs a posterior of a half."""
    over_half = at_least(dialect.feature(CONCEPTS, concept_name(generation, concept), 1), 0.5)
    unmarked = {"bool": {"must": over_half, "must_not": {"exists": {"field": EDITION}}}}
    return {"bool": {"should": [dialect.feature(CONCEPTS, member_name(generation, concept), 1), unmarked]}}


def mark_of(name: str) -> str:
    """As much of a collection's name as a field's `meta` may hold."""
    return name[:50]


def mapping(dialect: Dialect, pointer: Pointer, name: str) -> Json:
    """Of the `psm` object. Fields are only ever added, so it can be put over any earlier one."""
    lookup = {"type": "keyword", "doc_values": False}
    counted = {"type": "keyword"}
    kept = {"type": "object", "enabled": False}
    positions = {"type": "text", "analyzer": "whitespace", "norms": False}
    predicted = {
        "generation": {"type": "integer"},
        "scores": dialect.sparse,
        "sure": dialect.sparse,
        "likely": lookup,
        "words": counted,
    }
    properties = {
        "id": counted | {"meta": {"psm_es": mark_of(name)}},
        "stamp": counted | {"index": False},
        "draw": {"type": "float"},
        "corrected": {"type": "boolean"},
        "pictures": {"type": "integer"},
        "unread": {"type": "integer"},
        "whole": dialect.sparse,
        "card": {"type": "binary", "doc_values": True},
        "concepts": dialect.sparse,
        "title": positions | {"copy_to": [SAID, WRITTEN]},
        "said": positions | {"copy_to": WRITTEN},
        "written": positions,
        "columns": positions,
        "ocr": positions,
        "ocr_length": {"type": "integer"},
        "place": {"properties": dict.fromkeys(PLACE_NAMES, counted)},
        **dict.fromkeys(("misread", "media", "pending"), lookup),
        **dict.fromkeys(("edition", "encoders", "refused", "hash", "urls", "found", "filed", "orientation"), lookup),
        **dict.fromkeys(("fold", "picture_ids", "tags", "text", "people"), counted),
        **dict.fromkeys(("images", "record", "terms", "corrections"), kept),
        **predicted,
    }
    nearness = nearness_of(dialect, pointer.native_vectors)
    for space in pointer.spaces:
        properties |= nearness.mapping(vector_fields(pointer.suffix(space)), space.dimensions)
    if pointer.attached:
        properties |= {slot: {"properties": predicted} for slot in SLOTS}
    return {"dynamic": False, "properties": properties}
