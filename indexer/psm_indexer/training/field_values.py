"""The usual values of the owner's fields, so that a query's word can be read as one of them."""

from collections.abc import Mapping

from psm_es.document import fields
from psm_es.engine.client import Engine
from psm_es.engine.dialect import Json
from psm_es.model.numerics import blocks
from psm_es.query.clauses import all_of
from psm_es.query.filters import has_field, has_value
from psm_es.store.pointer import Pointer
from psm_es.text.matching import unaccented
from psm_es.text.words import key
from psm_indexer.sources.cleaning import as_text

ALL = 2**31 - 1
"""The engines count no further."""
MOST_FIELDS = 60
MOST_VALUES = 2000
"""Of one field."""
LONGEST_VALUE = 6
"""In words. A longer one is running text."""
LIST_LENGTH = 1.05
"""A field with more values than this on the average document is a list."""
AGREEMENT = 0.5
LIFT = 1.5
"""A field decides a word if at least AGREEMENT of the documents that say the word have it as their value, and that is
LIFT times as many as chance would give. `brand` decides `clarks`, but `split` does not decide `train`."""
OFTEN_SAID = 0.05
"""A value that nearly all documents have agrees with any word. This share of them must also say it."""
FAINT_SKILL = 0.3
"""A word of running text that is seen less well than this is left to a field that has it as a value."""


def field_values(engine: Engine, pointer: Pointer, skills: Mapping[str, float]) -> dict[str, list[tuple[str, str]]]:
    """Each unaccented key with its fields and values. `skills` has the keys that the model predicts."""
    paths = {
        name: path
        for name, field in pointer.fields.items()
        if not (field.get("dated") or field.get("boolean")) and (path := field.get("exact") or field.get("number"))
    }
    found: list[tuple[str, str, str]] = []
    # The owner has said that these decide their values, so they come first and need not show it.
    attributes = pointer.source.get("attribute_fields", [])
    for name in sorted(paths, key=lambda name: name not in attributes)[:MOST_FIELDS]:
        terms = {"terms": {"field": paths[name], "size": MOST_VALUES}}
        body = {"size": 0, "aggs": {"values": terms, "filled": {"filter": has_field(pointer.fields[name])}}}
        counted = engine.search(pointer.index, body)["aggregations"]
        buckets = counted["values"]["buckets"]
        # Where most documents share their value, as with artists, a value that only one has is a name too.
        shared = [bucket for bucket in buckets if bucket["doc_count"] > 1]
        is_category = 2 * sum(bucket["doc_count"] for bucket in shared) > counted["filled"]["doc_count"]
        buckets = buckets if is_category and not pointer.fields[name].get("words") else shared
        # A list, such as one of tags, does not deny what it leaves out.
        is_list = sum(bucket["doc_count"] for bucket in buckets) > LIST_LENGTH * counted["filled"]["doc_count"]
        for value in filter(str.strip, (as_text(bucket["key"]) for bucket in buckets)):
            word = key(value, pointer.language)
            is_spoken_for = is_list and name not in attributes and (word in skills or pointer.fields[name].get("words"))
            if len(word.split()) <= LONGEST_VALUE and not is_spoken_for:
                found.append((word, name, value))

    contested = [entry for entry in found if skills.get(entry[0], 0) >= FAINT_SKILL and entry[1] not in attributes]
    lost = {entry for part in blocks(len(contested), 100) for entry in _undecided(engine, pointer, contested[part])}
    by_key: dict[str, list[tuple[str, str]]] = {}
    for word, name, value in (entry for entry in found if entry not in lost):
        by_key.setdefault(unaccented(word), []).append((name, value))
    return by_key


def _undecided(engine: Engine, pointer: Pointer, entries: list[tuple[str, str, str]]) -> list[tuple[str, str, str]]:
    """Those in which a word of the model and a field's value are only spelled alike."""
    filters: list[Json] = []
    for word, name, value in entries:
        field = pointer.fields[name]
        for holds in (has_field(field), has_value(field, value)):
            said_it = ({"term": {fields.TEXT: stem}} for stem in word.split())
            filters += [all_of([fields.OURS, holds]), all_of([holds, *said_it])]
    counts, lost = engine.count_each(pointer.index, filters, ALL), []
    for place, entry in enumerate(entries):
        filled, said, valued, both = counts[4 * place : 4 * place + 4]
        is_by_chance = LIFT * valued > filled and both < OFTEN_SAID * valued
        if said and (is_by_chance or both / said < max(AGREEMENT, min(LIFT * valued / filled, 1))):
            lost.append(entry)
    return lost
