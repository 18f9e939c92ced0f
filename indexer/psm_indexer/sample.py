"""The images that a model is trained on, streamed from the engine. The engine draws the sample."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from psm_es.documents import PICTURED, WORDED, psm_of
from psm_es.engine.client import Engine
from psm_es.engine.dialect import Json
from psm_es.model.numerics import blocks
from psm_es.store.pointer import Pointer
from psm_es.text.words import key, label
from psm_es.vectors import Codes, unpack
from psm_indexer.progress import Progress

WITH_WORDS = 20_000
WITHOUT_WORDS = 8_000
RARE_EXAMPLES = 3
"""A tag that the sample would miss gets about this many images of its own."""
COUNTED_WORDS = 10_000
_SOURCE = [
    f"psm.{name}" for name in ("embedding", "terms", "corrections", "draw", "record.groups", "record.tags", "text")
]


@dataclass
class Picture:
    """One distinct image, with the words of every document that shows it."""

    ids: list[str]
    codes: Codes
    represents: float
    terms: dict[str, float] = field(default_factory=dict)
    confirmed: set[str] = field(default_factory=set)
    rejected: set[str] = field(default_factory=set)


@dataclass
class Sample:
    pictures: list[Picture]
    spellings: dict[str, str]
    """The usual spelling of each key that is used as a tag."""
    people: list[str]
    placeholders: list[str]


def word_counts(engine: Engine, index: str, fields: Sequence[str] = ("tags", "text")) -> dict[str, dict[str, int]]:
    aggregations = {name: {"terms": {"field": f"psm.{name}", "size": COUNTED_WORDS}} for name in fields}
    found = engine.search(index, {"size": 0, "aggs": aggregations})["aggregations"]
    return {name: {bucket["key"]: bucket["doc_count"] for bucket in found[name]["buckets"]} for name in fields}


def draw_sample(engine: Engine, pointer: Pointer, progress: Progress, also: Sequence[str] = ()) -> Sample:
    """Every image up to the caps, a repeatable sample past them, and the ids in `also`."""
    index = pointer.index
    engine.refresh(index)
    with_words = engine.count(index, {"bool": {"filter": [PICTURED, WORDED]}})
    rate = min(1, WITH_WORDS / max(with_words, 1))
    wordless_rate = min(1, WITHOUT_WORDS / max(engine.count(index, PICTURED) - with_words, 1))
    counts = word_counts(engine, index, ("tags", "people"))
    # Rounded to powers of two, so that the query has a few clauses and not one for each word.
    boosts = {word: 2.0 ** -max(0, (count // RARE_EXAMPLES).bit_length() - 1) for word, count in counts["tags"].items()}
    boosts = {word: boost for word, boost in boosts.items() if boost > rate}

    def drawn(query: Json, chance: float) -> Json:
        return {"bool": {"filter": [query, {"range": {"psm.draw": {"lt": chance}}}]}}

    either = [
        drawn(WORDED, rate),
        drawn({"bool": {"must_not": WORDED}}, wordless_rate),
        {"term": {"psm.corrected": True}},
    ]
    for chance in set(boosts.values()):
        either.append(drawn({"terms": {"psm.tags": [word for word in boosts if boosts[word] == chance]}}, chance))
    either += [{"ids": {"values": list(also[rows])}} for rows in blocks(len(also), 10_000)]
    query = {"bool": {"filter": [PICTURED, {"bool": {"should": either}}]}}

    total = engine.count(index, query)
    documents: list[Json] = []
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    # Filtering `_source` takes the engine longer than sending it, unless it is an owner's and may be huge.
    for hits in engine.quick.scan(index, {"query": query, "_source": _SOURCE if pointer.attached else True}):
        for hit in hits:
            psm = psm_of(hit)
            for tag in [*psm["record"].get("tags", ()), *(c["word"] for c in psm.get("corrections", {}).values())]:
                spellings[key(tag, pointer.language)][label(tag)] += 1
            chances = [rate if psm.get("text") else wordless_rate, *(boosts.get(w, 0) for w in psm.get("terms", ()))]
            document: Json = {name: psm[name] for name in ("draw", "terms", "corrections") if name in psm}
            document |= {"id": hit["_id"], "groups": psm["record"]["groups"]}
            document["codes"] = unpack(psm["embedding"], pointer.space.dimensions)
            documents.append(document | {"chance": 1 if "corrections" in psm else max(chances)})
        progress("Reading features", len(documents), total)

    # The engine's order is arbitrary, and a model must be repeatable.
    documents.sort(key=lambda psm: (psm["draw"], psm["id"]))
    placeholders = _placeholders(documents)
    usual = {word: min(found, key=lambda spelling: (-found[spelling], spelling)) for word, found in spellings.items()}
    pictures = _distinct(documents, placeholders)
    return Sample(pictures, usual, sorted(counts["people"]), sorted(placeholders) if pointer.attached else [])


def _placeholders(documents: list[Json]) -> set[str]:
    """A picture on many documents whose words disagree. A product's sizes share a picture too, but they agree."""
    words: defaultdict[str, list[Json]] = defaultdict(list)
    for psm in documents:
        for group in set(psm["groups"]):
            words[group].append(psm.get("terms", {}))
    found = set()
    for group, lists in words.items():
        uses, worded = Counter(word for terms in lists for word in terms), sum(map(bool, lists))
        agreement = sum(count * count for count in uses.values()) / max(uses.total() * worded, 1)
        if (worded >= 5 and agreement < 0.5) or (len(lists) >= 50 and agreement < 0.75):
            found.add(group)
    return found


def _distinct(documents: list[Json], placeholders: set[str]) -> list[Picture]:
    pictures: dict[str, Picture] = {}
    for psm in documents:
        groups = psm["groups"]
        # A document's words are about its first real image.
        place = next((place for place, group in enumerate(groups) if group not in placeholders), 0)
        picture = pictures.setdefault(groups[place], Picture([], psm["codes"][place], 1 / psm["chance"]))
        picture.ids.append(psm["id"])
        if groups[place] not in placeholders:
            for word, weight in psm.get("terms", {}).items():
                picture.terms[word] = max(weight, picture.terms.get(word, 0))
            for word, correction in psm.get("corrections", {}).items():
                (picture.confirmed if correction["verdict"] == "yes" else picture.rejected).add(word)
    return list(pictures.values())
