"""The part of a document's `psm` object that comes from its owner: pictures, words and corrections."""

import base64
import hashlib
from collections.abc import Mapping, Sequence

from psm_es.engine.dialect import Json
from psm_es.store.pointer import FORMAT
from psm_es.text.extraction import MAX_TEXT, words_from
from psm_es.text.words import key, stems
from psm_indexer.cache import Features
from psm_indexer.encoding import url_key
from psm_indexer.fetch import is_url
from psm_indexer.record import Note, Record

CAPTION = 0.7
CONTEXT = 0.6
"""The weights of running text, against 1 for a tag."""
MAX_TERMS = 2000


def draw_of(id: str) -> float:
    """A fixed random number in [0, 1) for each id, which makes samples repeatable."""
    return int.from_bytes(hashlib.sha256(id.encode(errors="replace")).digest()[:3]) / (1 << 24)


def describe(
    record: Record, pictures: Mapping[str, Features], stamp: str, language: str, notes: Sequence[Note] = ()
) -> Json:
    """`pictures` has each usable image under its stored reference."""
    features = list(pictures.values())
    kept = {name: getattr(record, name) for name in ("title", "tags", "captions", "people", "context", "page")}
    kept |= {"locations": list(pictures), "groups": [picture.group for picture in features]}
    kept["notes"] = [[note.kind, note.reason] for note in notes]
    psm: Json = {"format": FORMAT, "id": record.id, "draw": draw_of(record.id), "stamp": stamp}
    if features:
        kept |= {"width": features[0].width, "height": features[0].height}
        psm["hash"] = [picture.hash for picture in features]
        psm["embedding"] = base64.b64encode(b"".join(picture.codes for picture in features)).decode()
    if urls := [url_key(location) for location in pictures if is_url(location)]:
        psm["urls"] = urls
    # `locations` is always there, so that the object is never empty.
    psm["record"] = {name: value for name, value in kept.items() if value or name == "locations"}
    return with_words(psm, {}, language)


def with_words(psm: Json, corrections: Json, language: str) -> Json:
    """Derives `tags`, `text` and `terms` from the record and the corrections, which can therefore be undone."""
    record = psm["record"]
    refused = {word for word, correction in corrections.items() if correction["verdict"] == "no"}
    given = [*record.get("tags", ()), *(correction["word"] for correction in corrections.values())]
    tags = [tag for tag in given if key(tag, language) not in refused][:MAX_TERMS]
    title = record.get("title", "")
    texts = [(text, CAPTION) for text in record.get("captions", ())]
    texts += [(text, CONTEXT * weight) for text, weight in record.get("context", ())]
    texts += [(title, CAPTION)] if title and all(title != text for text, _ in texts) else []

    terms: dict[str, float] = {}
    for text, weight in texts:
        for word, share in words_from(text, language).items():
            # Each further mention removes some of the doubt that is left, and none equals a tag.
            terms[word] = round(min(1 - (1 - terms.get(word, 0)) * (1 - weight * share), 0.95), 2)
    terms = {
        word: terms[word] for word in sorted(terms, key=lambda word: -terms[word])[:MAX_TERMS] if word not in refused
    }
    keys = list(dict.fromkeys(key(tag, language) for tag in tags))
    said = (stem for text in [*tags, *(text for text, _ in texts)] for stem in stems(text[:MAX_TEXT], language))
    words = {
        "tags": keys,
        "text": [stem for stem in dict.fromkeys(said) if stem not in refused],
        "terms": terms | dict.fromkeys(keys, 1.0),
        "people": [key(name, language) for name in record.get("people", ())],
        "corrections": corrections,
        "refused": sorted(refused),
    }
    return {name: value for name, value in (psm | words).items() if name not in words or value}
