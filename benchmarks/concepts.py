"""How often a concept's first word fits its members, on a collection that was indexed without any words.

    python benchmarks/concepts.py FOLDER

FOLDER has the fashion pictures with `manifest.jsonl` and `answers.jsonl`, whose tags are withheld and judge the names.
"""

import sys
from pathlib import Path

from harness import indexed, rows_of, show
from psm_es.text.words import key

PICTURES = 800
SAME_THING = {
    "clothing": "apparel",
    "underwear": "innerwear",
    "perfume": "fragrance",
    "cosmetics": "personal care",
    "glasses": "eyewear",
    "sunglasses": "eyewear",
    "sandal": "flip flops",
    "hat": "caps",
}
"""Built-in words for which the shop has another tag. Model-labelled."""


def plain(word):
    return key(word, "en").replace(" ", "")


def share_named(concepts, members, tags, others):
    def fits(word, id):
        return not {plain(word), plain(others.get(word, word))}.isdisjoint(map(plain, tags[id]))

    named = [
        bool(concept["words"]) and 2 * sum(fits(concept["words"][0], id) for id in ids) > len(ids)
        for concept, ids in zip(concepts, members, strict=True)
    ]
    return sum(named) / len(named)


def main(folder, start=0):
    rows = rows_of(folder / "manifest.jsonl")[start : start + PICTURES]
    tags = {row["id"]: row["tags"] for row in [*rows, *rows_of(folder / "answers.jsonl")] if "tags" in row}
    with indexed([{"id": row["id"], "path": str(folder / row["path"])} for row in rows]) as (api, _):
        concepts = api.ask("GET", "/api/concepts?size=1000")["concepts"]
        members = [api.ids(f"concept:{each['concept']}", PICTURES, everything=False) for each in concepts]
    different = len({tuple(each["words"][:1]) for each in concepts})
    beside = f"{len(concepts)} concepts, {different} different first words"
    show("First word is a tag of most members", share_named(concepts, members, tags, {}), beside)
    show("The same, or the shop's name for it", share_named(concepts, members, tags, SAME_THING))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), *map(int, sys.argv[2:]))
