"""Judged queries made from a collection's tags. The wording, in wording.json, is model-written.

There, `a|b` is relevant to images with either tag and `a&b` to those with both. A `modifier` is a tag that can be
changed, such as a colour or a setting. An image's subject is its rarest other tag.
"""

import json
import random
from collections import Counter, defaultdict
from pathlib import Path

EACH = 25
LEAST_SUBJECT = 20
LEAST_RELEVANT = 5


def make_queries(name, tags, seed=0):
    """`tags` has the true tags of every id."""
    wording, rng = json.loads(Path(__file__).with_name("wording.json").read_text("utf-8"))[name], random.Random(seed)
    having = defaultdict(set)
    for id, words in tags.items():
        for word in words:
            having[word].add(id)
    modifiers, subjects = wording["modifiers"], {}
    for id, words in tags.items():
        others = [word for word in words if word not in modifiers and len(having[word]) >= LEAST_SUBJECT]
        if others:
            subjects[id] = min(others, key=lambda word: len(having[word]))
    usual = sorted(word for word, count in Counter(subjects.values()).items() if count >= LEAST_SUBJECT * 0.75)
    pairs = [(s, m) for s in usual for m in modifiers if len(having[s] & having[m]) >= LEAST_RELEVANT]
    queries = []

    def add(kind, text, relevant, like=None):
        if relevant - {like} or kind == "absent":
            example = {"like": like} if like else {}
            queries.append({"class": kind, "text": text, "relevant": sorted(relevant - {like}), **example})

    def some(items):
        return rng.sample(items, min(EACH, len(items)))

    for kind, forms in (("attribute", wording["joining"][:1]), ("phrase", wording["joining"][1:])):
        for subject, modifier in some(pairs):
            add(kind, rng.choice(forms).format(subject=subject, modifier=modifier), having[subject] & having[modifier])
    for subject, modifier in some(pairs):
        negation = rng.choice(["not ", "without ", "no ", "-"])
        add("negation", f"{subject} {negation}{modifier}", having[subject] - having[modifier])
    for subject in some([word for word in usual if len(word) > 5]):
        add("typo", mistyped(subject, rng), having[subject])
    for subject in some(usual):
        add("number", rng.choice(["3 {}", "{} 44"]).format(subject), having[subject])
    for kind in ("synonym", "language"):
        for text, meant in wording[kind].items():
            combine = set.intersection if "&" in meant else set.union
            add(kind, text, combine(*(having[word] for word in meant.replace("&", "|").split("|"))))
    for text in wording["absent"]:
        add("absent", text, set())
    for id in some(sorted(subjects)):
        add("picture", "", having[subjects[id]], id)
    for subject, modifier in some(pairs) + some(pairs):
        if others := sorted(id for id in having[subject] - having[modifier] if subjects.get(id) == subject):
            add("picture + word", modifier, having[subject] & having[modifier], rng.choice(others))
    return queries


def mistyped(word, rng):
    """With one inner letter dropped, doubled, or swapped with the next."""
    at = rng.choice([n for n in range(1, len(word) - 2) if word[n : n + 2].isalpha() and word[n] != word[n + 1]])
    return word[:at] + rng.choice([word[at + 1], word[at] * 2 + word[at + 1], word[at + 1] + word[at]]) + word[at + 2 :]
