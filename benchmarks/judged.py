"""Judged queries made from a collection's tags and records. The wording, in wording.json, is model-written.

There, `a|b` is relevant to images with either tag and `a&b` to those with both. A `modifier` is a tag that can be
changed, such as a colour or a setting. An image's subject is its rarest other tag. A query under `named` is
relevant to the images whose own text matches its pattern.
"""

import json
import random
import re
from collections import Counter, defaultdict
from pathlib import Path

EACH = 25
AROUND = ("{} by {}", "{1} {0}", "find {}", "do you have {}", "{} original", "the work named {}")
REQUESTS = (
    "we would like {} for our website",
    "{} as a present",
    "trying to find some good {}",
    "{}, if possible today",
)
LEAST_SUBJECT = 20
LEAST_RELEVANT = 5
WORDING = json.loads(Path(__file__).with_name("wording.json").read_text("utf-8"))


def judged(kind, text, relevant=()):
    return {"class": kind, "text": text, "relevant": sorted(relevant)}


def named_queries(name, texts):
    """`texts` has the true text of every id, in lower case."""
    patterns = WORDING[name].get("named", {})
    found = ((text, [id for id in texts if re.search(rf"(?:{each})\b", texts[id])]) for text, each in patterns.items())
    queries = [judged("named", text, relevant) for text, relevant in found if relevant]
    return queries + [judged("absent", text) for text in WORDING[name]["absent"]]


def record_queries(rows, seed=0):
    """What people remember of a catalogue's titles and artists."""
    rng, queries = random.Random(seed), []
    titles = {row["id"]: re.findall(r"[\w’']+", row["title"].lower()) for row in rows}
    long = rng.sample(sorted(id for id in titles if len(titles[id]) >= 5 and "".join(titles[id]).isalpha()), 3 * EACH)
    for id in long[:EACH]:
        start = rng.randrange(len(titles[id]) - 2)
        part = " ".join(titles[id][start : start + 3])
        queries.append(
            judged("part of a title", part, (i for i in titles if f" {part} " in f" {' '.join(titles[i])} "))
        )
    for id in long[EACH : 2 * EACH]:
        words = (
            rng.sample([word for word in titles[id] if len(word) > 3], 2)
            if sum(len(w) > 3 for w in titles[id]) > 1
            else titles[id]
        )
        queries.append(judged("words of a title", " ".join(words), (i for i in titles if set(words) <= set(titles[i]))))
    for id in long[2 * EACH :]:
        longest = max(titles[id], key=len)
        text = " ".join(mistyped(word, rng) if word == longest and len(word) > 5 else word for word in titles[id])
        queries.append(judged("mistyped title", text, (i for i in titles if titles[i] == titles[id])))
    common = [word for word, _ in Counter(word for words in titles.values() for word in words).most_common(200)]
    for id in rng.sample(sorted(id for id in titles if len(titles[id]) >= 4), 3 * EACH):
        words = list(titles[id])
        words[rng.randrange(len(words))] = rng.choice(common)
        queries.append(
            judged("title with another word", " ".join(words), (i for i in titles if titles[i] == titles[id]))
        )
    works = defaultdict(list)
    for row in rows:
        works[row["artist"]].append(row["id"])
    for artist in rng.sample(sorted(name for name in works if re.fullmatch(r"\w+ \w+", name)), 2 * EACH):
        if rng.random() < 1 / 2:
            queries.append(judged("artist", artist, (id for name in works if artist in name for id in works[name])))
        else:
            surname, form = artist.split()[1], rng.choice(["{}", "works by {}", "pictures by {}"])
            relevant = (id for name in works if surname in re.findall(r"\w+", name) for id in works[name])
            queries.append(judged("artist", form.format(surname), relevant))
    return [*queries, *_reworded(titles, {row["id"]: row["artist"] for row in rows}, rng)]


def _reworded(titles, artists, rng):
    """A short title as people ask for it."""

    def keywords(id):
        words = [word for word in titles[id] if len(word) > 3]
        return rng.sample(words, min(len(words), 3))

    def slip(id):
        longest = max(titles[id], key=len)
        return [mistyped(word, rng) if word == longest and len(word) > 4 else word for word in titles[id]]

    ways = {
        "title with more": lambda id: rng.choice(AROUND).format(" ".join(titles[id]), artists[id].split()[-1]).split(),
        "keywords of a title": keywords,
        "short title, mistyped": slip,
    }
    short = sorted(id for id, words in titles.items() if len(words) <= 6 and sum(len(w) > 3 for w in words) > 1)
    short = [id for id in short if "title" not in titles[id]]
    return [
        judged(kind, " ".join(words), (i for i in titles if titles[i] == titles[id] or set(words) <= set(titles[i])))
        for kind, way in ways.items()
        for id, words in ((id, way(id)) for id in rng.sample(short, 2 * EACH))
    ]


def make_queries(name, tags, seed=0):
    """`tags` has the true tags of every id."""
    wording, rng = WORDING[name], random.Random(seed)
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
    for subject, modifier in some(pairs):
        wanted = rng.choice(wording["joining"][:2]).format(subject=subject, modifier=modifier)
        add("request", rng.choice(REQUESTS).format(wanted), having[subject] & having[modifier])
    return queries


def mistyped(word, rng):
    """With one inner letter dropped, doubled, or swapped with the next."""
    at = rng.choice([n for n in range(1, len(word) - 2) if word[n : n + 2].isalpha() and word[n] != word[n + 1]])
    return word[:at] + rng.choice([word[at + 1], word[at] * 2 + word[at + 1], word[at + 1] + word[at]]) + word[at + 2 :]
